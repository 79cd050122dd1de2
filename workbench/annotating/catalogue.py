"""How a project's examples group into frames, videos and the rows of the list, and in what order those are."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from workbench.data.example import Key
from workbench.data.images import natural_order


class Catalogue:
    """A row is one object of a picture, or a whole video, which goes by its first key. A stack counts as a video."""

    def __init__(self, keys: Iterable[Key]) -> None:
        self.rows: list[Key] = []  # in the chosen order, hidden or not
        self.shown: list[Key] = []  # those that the filter lets through
        self._hidden: set[Key] = set()
        self._is_sorted = False
        self.update(keys)

    def update(self, keys: Iterable[Key]) -> None:
        """Take the project's keys, in their natural order. In a sorted list, a new row joins those of its image."""
        self._objects: dict[tuple[str, int], list[Key]] = {}
        for key in keys:
            self._objects.setdefault(key[:2], []).append(key)
        self.videos: dict[str, list[int]] = {image: [] for image, frame in self._objects if frame}
        names: dict[str, set[str]] = {image: set() for image in self.videos}
        self._natural: list[Key] = []
        for (image, frame), own in self._objects.items():
            if image not in self.videos:
                self._natural += own
                continue
            if not self.videos[image]:
                self._natural.append(own[0])
            self.videos[image].append(frame)
            names[image].update(key.object for key in own if key.object)
        self._names = {image: sorted(own, key=natural_order) for image, own in names.items()}
        rows = self._natural
        if self._is_sorted:
            places = self._places
            of_image = {key.image: place for key, place in places.items()}
            rows = sorted(rows, key=lambda key: places.get(key, of_image.get(key.image, len(places))))
        self._arrange(rows)

    def sort(self, rank: Callable[[Key], Any] | None, reverse: bool = False) -> None:
        """Order the rows by a rank, or by name with None."""
        self._is_sorted = bool(rank or reverse)
        if rank:
            self._arrange(sorted(self._natural, key=rank, reverse=reverse))
        else:
            self._arrange(self._natural[:: -1 if reverse else 1])

    def hide(self, rows: Iterable[Key]) -> None:
        """Leave these rows out of `shown`, in place of the last ones."""
        self._hidden = set(rows)
        self._arrange(self.rows)

    def _arrange(self, rows: list[Key]) -> None:
        self.rows = rows
        self._places = {key: place for place, key in enumerate(rows)}
        self.shown = [key for key in rows if key not in self._hidden] if self._hidden else rows

    def objects(self, image: str, frame: int) -> list[Key]:
        """The keys in one frame; none if the project lacks it."""
        return self._objects.get((image, frame), [])

    def individuals(self, image: str) -> list[str]:
        """The names of a video's objects. A lone one has none, and nor has a frame that is not yet annotated."""
        return self._names.get(image, [])

    def row_of(self, key: Key) -> Key:
        """The row that holds an example."""
        frames = self.videos.get(key.image)
        return self._objects[key.image, frames[0]][0] if frames else key

    def keys_of(self, row: Key) -> list[Key]:
        """The examples that a row holds."""
        frames = self.videos.get(row.image)
        return [key for frame in frames for key in self._objects[row.image, frame]] if frames else [row]

    def nearest(self, key: Key) -> Key | None:
        """`key` if the project has it, and otherwise what is nearest to it in its image or video."""
        frames = self.videos.get(key.image, [0])
        own = self.objects(key.image, key.frame)
        own = own or self.objects(key.image, frames[np.abs(np.subtract(frames, key.frame)).argmin()])
        return next((each for each in own if each.object == key.object), own[0] if own else None)

    def neighbour(self, key: Key, step: int) -> Key | None:
        """The next (1) or previous (-1) frame of a video, or else row that is shown."""
        if frames := self.videos.get(key.image):
            place = frames.index(key.frame) + step
            if 0 <= place < len(frames):
                return self.nearest(key._replace(frame=frames[place]))
        places = range(self._places[self.row_of(key)] + step, len(self.rows) if step > 0 else -1, step)
        return next((self.rows[each] for each in places if self.rows[each] not in self._hidden), None)

    def onward(self, key: Key) -> Iterator[Key]:
        """Every other example that is shown: those of the same frame first, and then round the end of the list."""
        beside = self.objects(key.image, key.frame)
        place = beside.index(key)
        yield from beside[place + 1 :] + beside[:place]
        row = self.row_of(key)
        own = self.keys_of(row)
        place = self._places[row]
        yield from (each for each in own if each.frame > key.frame)
        for other in chain(self.rows[place + 1 :], self.rows[:place]):
            if other not in self._hidden and other not in beside:
                yield from self.keys_of(other)
        yield from (each for each in own if each.frame < key.frame)

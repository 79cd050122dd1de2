"""How a project's examples group into frames, videos and the rows of the list, and in what order those are."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench.data.example import Key
from workbench.data.images import natural_order
from workbench.data.store import ExampleStore


def _in_order(frames: np.ndarray) -> Sequence[int]:
    """Each of the frames once, in rising order. Where none is skipped they are a range, which is quick to search."""
    present = np.flatnonzero(np.bincount(frames))
    span = range(present[0], present[-1] + 1)
    return span if len(span) == len(present) else present.tolist()


class Catalogue:
    """A row is one object of a picture, or a whole video, which goes by its first key. A stack counts as a video."""

    def __init__(self, examples: ExampleStore) -> None:
        self.rows: list[Key] = []  # in the chosen order, hidden or not
        self.shown: list[Key] = []  # those that the filter lets through
        self._hidden: set[Key] = set()
        self._is_sorted = False
        self.update(examples)

    def update(self, examples: ExampleStore) -> None:
        """Take in that the project's keys have changed. In a sorted list, a new row joins those of its image."""
        self._examples = examples
        frames: dict[str, list[ArrayLike]] = {key.image: [] for key in examples.singles if key.frame}
        names: dict[str, set[str]] = defaultdict(set)
        for (image, _), block in examples.blocks.items():
            frames.setdefault(image, []).append(block.distinct_frames)
            names[image].update(each.key.object for each in block.templates)
        self._natural: list[Key] = []
        for key in examples.singles:
            if key.image in frames:
                frames[key.image].append([key.frame])
                names[key.image].add(key.object)
            else:
                self._natural.append(key)
        self.videos = {
            image: _in_order(np.concatenate(parts)) for image, parts in frames.items()
        }  # frames of each
        self._names = {image: sorted(own - {""}, key=natural_order) for image, own in names.items()}
        for image, own in self.videos.items():
            first = self.objects(image, own[0])[0]
            insort(self._natural, first, key=lambda key: natural_order(key.image))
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
        return self._examples.keys_in(image, frame)

    def individuals(self, image: str) -> list[str]:
        """The names of a video's objects. A lone one has none, and nor has a frame that is not yet annotated."""
        return self._names.get(image, [])

    def row_of(self, key: Key) -> Key:
        """The row that holds an example."""
        frames = self.videos.get(key.image)
        return self.objects(key.image, frames[0])[0] if frames else key

    def keys_of(self, row: Key) -> list[Key]:
        """The examples that a row holds. For a long video that is very many."""
        frames = self.videos.get(row.image)
        return list(self._keys_in(row.image, frames)) if frames else [row]

    def _keys_in(self, video: str, frames: Iterable[int]) -> Iterator[Key]:
        return (key for frame in frames for key in self.objects(video, frame))

    def nearest(self, key: Key) -> Key | None:
        """`key` if the project has it, and otherwise what is nearest to it in its image or video."""
        frames = self.videos.get(key.image, [0])
        place = bisect_left(frames, key.frame)
        frame = min(frames[max(place - 1, 0) : place + 1], key=lambda each: abs(each - key.frame))
        own = self.objects(key.image, frame)
        return next((each for each in own if each.object == key.object), own[0] if own else None)

    def neighbour(self, key: Key, step: int) -> Key | None:
        """The next (1) or previous (-1) frame of a video, or else row that is shown."""
        if frames := self.videos.get(key.image):
            place = bisect_left(frames, key.frame) + step
            if 0 <= place < len(frames):
                return self.nearest(key._replace(frame=frames[place]))
        places = range(self._places[self.row_of(key)] + step, len(self.rows) if step > 0 else -1, step)
        return next((self.rows[each] for each in places if self.rows[each] not in self._hidden), None)

    def onward(self, key: Key) -> Iterator[Key]:
        """Every other example that is shown: those of the same frame first, and then round the end of the list."""
        beside = self.objects(key.image, key.frame)
        place = beside.index(key)
        yield from beside[place + 1 :] + beside[:place]
        frames = self.videos.get(key.image, [0])
        here = bisect_left(frames, key.frame)
        yield from self._keys_in(key.image, frames[here + 1 :])
        place = self._places[self.row_of(key)]
        for other in chain(self.rows[place + 1 :], self.rows[:place]):
            if other in self._hidden or other in beside:
                continue
            yield from (
                self._keys_in(other.image, self.videos[other.image])
                if other.image in self.videos
                else [other]
            )
        yield from self._keys_in(key.image, frames[:here])

"""A model's run over some files, for `fit` and the library. It is a stream, so a long video takes no more memory."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Literal

import numpy as np

from workbench.batch.engine import Done, Engine, Task
from workbench.batch.films import Film, track_films
from workbench.batch.proposing import SchemeFit
from workbench.batch.stills import fit_frames
from workbench.data.example import Example, Key, State
from workbench.data.files import relative_path
from workbench.data.images import frame_count
from workbench.errors import WorkbenchError
from workbench.geometry.pins import Pins
from workbench.io.read.side_tables import read_points
from workbench.io.write.proposals import WrittenFit
from workbench.model.fit import Fit
from workbench.model.model import Model
from workbench.parallel import Progress
from workbench.tracking import Anchor

log = logging.getLogger("workbench")

ALL_FRAMES = slice(None)


class FitRun:
    """A model's fits of every object in the frames that are added to it. Images are named from `root`.

    `objects` is how many to fit in a frame, or "all". None leaves that to the model, and to the starts and pins.
    `frames` is the part of each video to take, and with `track`, of each run of stills too.
    """

    def __init__(
        self,
        model: Model,
        root: Path,
        track: bool = False,
        objects: int | Literal["all"] | None = None,
        frames: slice = ALL_FRAMES,
    ) -> None:
        self.root = root
        self.faults: list[str] = []  # a sentence for each image that has no fit
        self.fitted = 0
        self.marked = 0  # fits whose status is not ok, or that have a flag
        self.crowded: list[str] = []  # images in which a second object fitted as well
        self._model = model
        self._track = track
        self._part = frames
        self._only_known = objects is None
        objects = objects or ("all" if model.most_objects > 1 else 1)
        self._objects = None if objects == "all" else objects
        self._names: dict[Path, str] = {}
        self._frames: dict[Path, Sequence[int]] = {}  # the numbers of those to fit
        self._videos: set[Path] = set()  # the files that have several frames
        self._arrays: dict[Path, np.ndarray] = {}
        self._starts: Mapping[tuple[Path, int], list[Example]] = {}
        self._pins: Mapping[tuple[Path, int], list[Example]] = {}

    def add_file(self, path: Path, frames: Sequence[int] | None = None) -> None:
        """Take in an image, a video or a stack, or only some of its `frames`. One that cannot be read is a fault."""
        name = relative_path(path, self.root)
        try:
            name.encode()
            count = frame_count(path)
        except UnicodeEncodeError:
            shown = os.fsencode(path).decode(errors="backslashreplace")
            self.faults.append(f"{shown} has a name that is not UTF-8, which no table can hold; rename it.")
            return
        except WorkbenchError as error:
            self.faults.append(str(error))
            return
        chosen = range(count)[self._part] if count > 1 else range(count)
        if frames is not None:
            frames = [frame for frame in frames if frame in chosen]
        self._frames[path] = chosen if frames is None else frames
        self._names[path] = name
        if count > 1:
            self._videos.add(path)
        if not self._frames[path]:
            self.faults.append(f"{path} has {count} frames, and none of them is among those asked for.")

    def add_array(self, name: str, pixels: np.ndarray) -> None:
        """Take in an image that has no file."""
        path = self.root / name
        self._frames[path] = range(1)
        self._names[path] = name
        self._arrays[path] = pixels

    def read_known(self, start: Path | None, pins: Path | None) -> None:
        """Read the tables of starts and of pins for the files that have been added."""
        paths = list(self._names)
        if start and paths:
            self._starts = read_points(start, self._model.scheme, paths)
            frames = () if self._track else self._all_frames()
            if unstarted := sum(not self._starts.get(each) for each in frames):
                log.warning(
                    "%s has no start for %d images, so the object is searched for in those.",
                    start.name,
                    unstarted,
                )
        if pins and paths:
            self._pins = read_points(pins, self._model.scheme, paths)
            if proposed := sum(each.count(State.PROPOSED) for each in chain(*self._pins.values())):
                log.warning(
                    "%d points of %s are proposals, and are not pinned; give a point the state placed to pin it.",
                    proposed,
                    pins.name,
                )

    @property
    def videos(self) -> dict[Path, int]:
        """The files that have several frames, and how many of those are to be fitted."""
        return {path: len(self._frames[path]) for path in self._videos}

    @property
    def file_count(self) -> int:
        """How many files can be read."""
        return len(self._frames)

    def _task(self, path: Path, frame: int) -> Task:
        starts = {each.key.object: each for each in self._starts.get((path, frame), [])}
        pins = {each.key.object: each for each in self._pins.get((path, frame), [])}
        known = {}
        for name in starts | pins:
            start = starts.get(name)
            pinned = pins.get(name)
            known[name] = Anchor(
                start.points if start else None,
                Pins.where_known(pinned.truth) if pinned and pinned.confirmed.any() else None,
                any(each.mirrored for each in (start, pinned) if each) or None,
            )
        return Task(path.absolute(), Key(self._names[path], frame), known, self._arrays.get(path))

    def _all_frames(self) -> Iterator[tuple[Path, int]]:
        return ((path, frame) for path, frames in self._frames.items() for frame in frames)

    def films(self) -> list[Film]:
        """What is tracked: each video is a film of its own, and so is each run of stills."""
        films = []
        for are_videos, paths in groupby(self._frames, self._videos.__contains__):
            if are_videos:
                films += [
                    self._film(partial(self._video_task, path), len(self._frames[path])) for path in paths
                ]
            else:
                stills = [self._task(path, 0) for path in paths][self._part]
                films.append(self._film(stills.__getitem__, len(stills)))
        return [film for film in films if film.length]

    def _video_task(self, path: Path, index: int) -> Task:
        return self._task(path, self._frames[path][index])

    def _film(self, task_at: Callable[[int], Task], length: int) -> Film:
        anchors = {}
        for index in range(length) if self._starts or self._pins else ():
            known = task_at(index).known
            if given := {name: each for name, each in known.items() if each.pins or each.start is not None}:
                anchors[index] = given
        return Film(task_at, length, anchors, 1 if self._only_known and anchors else self._objects)

    def _tracked(self, engine: Engine, progress: Progress) -> Iterator[Done]:
        films = self.films()
        frames = track_films(engine, films, progress)
        for film in films:
            is_empty = True
            for done in chain.from_iterable(islice(frames, film.length)):
                is_empty = False
                yield done
            if is_empty:
                self.faults.append(f"Tracking found nothing in {film.task_at(0).key.image}.")

    def _fitted(self, engine: Engine, progress: Progress) -> Iterator[Done]:
        total = sum(map(len, self._frames.values()))
        tasks = (self._task(path, frame) for path, frame in self._all_frames())
        for count, results in enumerate(fit_frames(engine, tasks, self._objects, self._only_known), 1):
            progress(count / total, str(results[0].task.key))
            yield from results

    def results(self, engine: Engine, progress: Progress) -> Iterator[tuple[Fit, WrittenFit]]:
        """Each object's fit, and the same as it is written. The work is done as they are taken."""
        scheme = self._model.scheme
        for done in (self._tracked if self._track else self._fitted)(engine, progress):
            fit = done.fit
            if fit is None:
                self.faults.append(done.fault)
                continue
            self.fitted += 1
            self.marked += fit.status != "ok" or bool(done.flag)
            wants_one = self._objects == 1 and not self._track
            if wants_one and fit.second_object:
                self.crowded.append(str(done.key))
            written = WrittenFit(
                SchemeFit.of(fit, self._model, scheme).given_to(Example.blank(done.key, len(scheme))),
                str(fit.status),
                flag=str(done.flag or "") if self._track else None,
                second_object=fit.second_object if wants_one else None,
                predicted=done.predicted,
            )
            yield fit, written

"""The work of `fit`, as a stream from image files to proposals, so that a long video takes no more memory."""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, starmap
from pathlib import Path
from typing import Any, Literal

from workbench.batch.engine import Batch, Done, Film, Task
from workbench.data.decoders import Header
from workbench.data.example import Example, Key, State
from workbench.data.files import relative_path
from workbench.data.images import frame_count, read_header
from workbench.errors import WorkbenchError
from workbench.geometry.pins import Pins
from workbench.io.read.reading import may_state_spacing, with_spacing
from workbench.io.read.side_tables import read_points
from workbench.io.write.earlier_work import PREDICTED
from workbench.io.write.proposals import FLAG, SECOND_OBJECT, WrittenFit
from workbench.model.model import Model
from workbench.parallel import Progress
from workbench.tracking import Anchor

log = logging.getLogger("workbench")


class FitRun:
    """A model's fits of every object in every frame of some files. Images are named from `root`.

    `objects` is how many to fit in a frame, or "all". None leaves that to the model, and to the starts and pins.
    """

    def __init__(
        self,
        model: Model,
        paths: list[Path],
        root: Path,
        start: Path | None,
        pins: Path | None,
        track: bool,
        objects: int | Literal["all"] | None = None,
    ) -> None:
        self.faults: list[str] = []  # a sentence for each image that has no fit
        self.fitted = 0
        self.marked = 0  # fits whose status is not ok, or that have a flag
        self.crowded: list[str] = []  # images in which a second object fitted as well
        self._model = model
        self._track = track
        self._only_known = objects is None
        objects = objects or ("all" if model.most_objects > 1 else 1)
        self._objects = None if objects == "all" else objects
        self._names: dict[Path, str] = {}
        self._frames: dict[Path, int] = {}
        self._headers: dict[Path, Header] = {}
        for path in paths:
            self._admit(path, root)
        self._starts = read_points(start, model.scheme, paths) if start else {}
        self._pins = read_points(pins, model.scheme, paths) if pins else {}
        frames = self._all_frames() if start and not track else ()
        unstarted = sum(not self._starts.get(each) for each in frames)
        if start and unstarted:
            log.warning(
                "%s has no start for %d images, so the object is searched for in those.",
                start.name,
                unstarted,
            )
        proposed = sum(each.count(State.PROPOSED) for examples in self._pins.values() for each in examples)
        if pins and proposed:
            log.warning(
                "%d points of %s are proposals, and are not pinned; give a point the state placed to pin it.",
                proposed,
                pins.name,
            )

    def _admit(self, path: Path, root: Path) -> None:
        name = relative_path(path, root)
        try:
            name.encode()
            if may_state_spacing(name):
                self._headers[path.absolute()] = read_header(path)
            self._frames[path] = frame_count(path)
        except UnicodeEncodeError:
            shown = os.fsencode(path).decode(errors="backslashreplace")
            self.faults.append(f"{shown} has a name that is not UTF-8, which no table can hold; rename it.")
        except WorkbenchError as error:
            self.faults.append(str(error))
        self._names[path] = name

    @property
    def frame_counts(self) -> list[int]:
        """Of each file that can be read."""
        return list(self._frames.values())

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
        return Task(path.absolute(), Key(self._names[path], frame), known)

    def _all_frames(self) -> Iterator[tuple[Path, int]]:
        return ((path, frame) for path, frames in self._frames.items() for frame in range(frames))

    def _films(self) -> Iterator[Film]:
        """Each video is a film of its own, and so is each run of single pictures."""
        for are_stills, paths in groupby(self._frames, lambda path: self._frames[path] == 1):
            if are_stills:
                stills = [self._task(path, 0) for path in paths]
                yield self._film(stills.__getitem__, len(stills))
            else:
                yield from (self._film(partial(self._task, path), self._frames[path]) for path in paths)

    def _film(self, task_at: Callable[[int], Task], length: int) -> Film:
        anchors = {}
        for index in range(length) if self._starts or self._pins else ():
            known = task_at(index).known
            if given := {name: each for name, each in known.items() if each.pins or each.start is not None}:
                anchors[index] = given
        return Film(task_at, length, anchors, 1 if self._only_known and anchors else self._objects)

    def _results(self, batch: Batch, progress: Progress) -> Iterator[Done]:
        if self._track:
            yield from chain.from_iterable(batch.track_all(list(self._films()), progress))
            return
        total = sum(self._frames.values())
        tasks = starmap(self._task, self._all_frames())
        for count, results in enumerate(batch.fit_all(tasks, self._objects, self._only_known), 1):
            progress(count / total, str(results[0].task.key))
            yield from results

    def proposals(self, batch: Batch, progress: Progress) -> Iterator[WrittenFit]:
        """Fit as the results are taken, and keep count."""
        for done in self._results(batch, progress):
            if done.fit is None:
                self.faults.append(done.fault)
                continue
            self.fitted += 1
            if done.fit.status != "ok" or done.flag:
                self.marked += 1
            columns: dict[str, Any] = {
                "status": str(done.fit.status),
                "doubt": round(done.fit.doubt, 3),
                "radius90": done.fit.radius90.round(3),
            }
            if self._track:
                columns[FLAG] = str(done.flag or "")
            elif self._objects == 1:
                columns[SECOND_OBJECT] = "yes" if done.fit.second_object else ""
                if done.fit.second_object:
                    self.crowded.append(str(done.key))
            if done.predicted:
                columns[PREDICTED] = done.predicted
            blank = Example.blank(done.key, len(self._model.scheme))
            example = replace(
                blank.with_proposal(done.fit.points, columns["doubt"]), mirrored=done.fit.mirrored
            )
            yield WrittenFit(with_spacing(example, self._headers.get(done.task.path)), columns)

"""The work of `fit`, as a stream from image files to proposals, so that a long video takes no more memory."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from workbench.data.decoders import Header
from workbench.data.example import Example, Key, State
from workbench.data.files import relative_path
from workbench.data.images import frame_count, read_header
from workbench.errors import WorkbenchError
from workbench.exchange.earlier_work import PREDICTED
from workbench.exchange.proposals import SECOND_OBJECT, Proposal
from workbench.exchange.reading import may_state_spacing, with_spacing
from workbench.exchange.side_tables import read_points
from workbench.geometry.pins import Pins
from workbench.modelling.batch import Done, Task, fit_all
from workbench.modelling.model import Model
from workbench.parallel import Progress

_BATCH = 512  # tasks given to the cores at once: enough that they seldom wait for the last of one

log = logging.getLogger("workbench")


class FitRun:
    """A model's fits of every object in every frame of some files. Images are named from `root`."""

    def __init__(
        self, model: Model, paths: list[Path], root: Path, start: Path | None, pins: Path | None, track: bool
    ) -> None:
        self.faults: list[str] = []  # a sentence for each image that has no fit
        self.fitted = 0
        self.marked = 0  # fits whose status is not ok
        self.crowded: list[str] = []  # images in which a second object fitted as well
        self._model = model
        self._track = track
        self._names: dict[Path, str] = {}
        self._frames: dict[Path, int] = {}
        self._headers: dict[Path, Header] = {}
        for path in paths:
            self._admit(path, root)
        self._starts = read_points(start, model.scheme, paths) if start else {}
        self._pins = read_points(pins, model.scheme, paths) if pins else {}
        if start and not track and (unstarted := sum(task.start is None for task in self._tasks())):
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
                self._headers[path] = read_header(path)
            self._frames[path] = frame_count(path)
        except UnicodeEncodeError:
            shown = os.fsencode(path).decode(errors="backslashreplace")
            self.faults.append(f"{shown} has a name that is not UTF-8, which no table can hold; rename it.")
        except WorkbenchError as error:
            self.faults.append(str(error))
        self._names[path] = name

    def _tasks(self) -> Iterator[Task]:
        for path, frames in self._frames.items():
            for frame in range(frames):
                starts = {each.key.object: each for each in self._starts.get((path, frame), [])}
                pins = {each.key.object: each for each in self._pins.get((path, frame), [])}
                for name in (starts | pins) or [""]:
                    start = starts.get(name)
                    known = pins.get(name)
                    yield Task(
                        path,
                        Key(self._names[path], frame, name),
                        start.points if start else None,
                        Pins.where_known(known.truth) if known and known.confirmed.any() else None,
                        any(each.mirrored for each in (start, known) if each) or None,
                    )

    def _results(self) -> Iterator[Done]:
        tasks = self._tasks()
        if self._track:
            yield from fit_all(self._model, tasks, track=True)
        else:
            while batch := list(islice(tasks, _BATCH)):
                yield from fit_all(self._model, batch)

    def proposals(self, progress: Progress) -> Iterator[Proposal]:
        """Fit as the results are taken, and keep count."""
        total = sum(1 for _ in self._tasks())
        for count, done in enumerate(self._results(), 1):
            progress(count / total, str(done.task.key))
            if done.fit is None:
                self.faults.append(done.fault)
                continue
            self.fitted += 1
            if done.fit.status != "ok":
                self.marked += 1
            columns: dict[str, Any] = {
                "status": str(done.fit.status),
                "doubt": round(done.fit.doubt, 3),
                "radius90": done.fit.radius90.round(3),
            }
            columns[SECOND_OBJECT] = "yes" if done.fit.second_object else ""
            if done.fit.second_object:
                self.crowded.append(str(done.task.key))
            if done.predicted:
                columns[PREDICTED] = done.predicted
            blank = Example.blank(done.task.key, len(self._model.scheme))
            example = replace(
                blank.with_proposal(done.fit.points, columns["doubt"]), mirrored=done.fit.mirrored
            )
            yield Proposal(with_spacing(example, self._headers.get(done.task.path)), columns)

"""Fitting many images and videos, as jobs that can run anywhere and be kept. A bad image stops no other."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from itertools import count, groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.batch.journal import Journal, digest, versions_of
from workbench.batch.workers import Workers
from workbench.contracts.image import ImageLike, PreparedImage
from workbench.data.example import Key
from workbench.data.images import load_image
from workbench.errors import Cancelled, WorkbenchError
from workbench.model.fit import Fit
from workbench.model.model import Model
from workbench.parallel import Progress
from workbench.tracking.anchors import Anchors, Tracked, track_in_legs
from workbench.tracking.flags import Flag
from workbench.tracking.legs import Leg, LegResult, run_leg
from workbench.tracking.state import HINDSIGHT, Anchor

_FRAMES_A_JOB = 8  # of one video, since the next frame costs much less to read than one elsewhere
_JOBS_A_SLOT = 4  # are under way, so that a slow one seldom keeps the workers waiting


@dataclass(frozen=True)
class Task:
    """One frame of an image file, with what is known of its objects, by name."""

    path: Path
    key: Key  # which names no object
    known: Mapping[str, Anchor] = field(default_factory=dict)

    def pixels(self) -> np.ndarray:
        """Read the frame."""
        return load_image(self.path, self.key.frame)


@dataclass(frozen=True)
class Done:
    """One object's fit, or the reason why it or its frame has none."""

    task: Task
    object: str = ""
    fit: Fit | None = None
    predicted: str = ""  # the class, if the model knows any
    flag: Flag | None = None
    fault: str = ""

    @property
    def key(self) -> Key:
        """Of the object."""
        return self.task.key._replace(object=self.object)


class Film(NamedTuple):
    """Frames in which individuals are tracked: a video, or a run of single pictures."""

    task_at: Callable[[int], Task]
    length: int
    anchors: Anchors  # by their places in it
    objects: int | None


class Batch:
    """Work for some `workers`, which share the `model`. What is in the `journal` is not done again."""

    def __init__(self, model: Model, workers: Workers, journal: Journal) -> None:
        self._model = model
        self._workers = workers
        self._journal = journal

    def fit_all(self, tasks: Iterable[Task], objects: int | None, only_known: bool) -> Iterator[list[Done]]:
        """Yield each task's results, in order: its known objects, and others up to `objects` in all, or None for any.

        With `only_known`, a frame that has known objects is not searched for more.
        """
        under_way: deque[Callable[[], list[list[Done]]]] = deque()
        for _, own in groupby(tasks, lambda task: task.path):
            while job := list(islice(own, _FRAMES_A_JOB)):
                under_way.append(self._start(job, objects, only_known))
                if len(under_way) >= _JOBS_A_SLOT * self._workers.slots:
                    yield from under_way.popleft()()
        for finish in under_way:
            yield from finish()

    def _start(
        self, tasks: list[Task], objects: int | None, only_known: bool
    ) -> Callable[[], list[list[Done]]]:
        key = digest(tasks, objects, only_known, versions_of(task.path for task in tasks))
        if (kept := self._journal.get(key)) is not None:
            return lambda: kept
        wait = self._workers.submit(_fit_frames, tasks, objects, only_known)

        def finish() -> list[list[Done]]:
            results = wait()
            # A file that could not be read may be there the next time.
            self._journal.put(key, results, lasting=not any(done.fault for each in results for done in each))
            return results

        return finish

    def track_all(self, films: Sequence[Film], progress: Progress) -> Iterator[list[Done]]:
        """Yield the results of each frame of each film, in order. Films are tracked side by side."""
        total = sum(film.length for film in films)
        visited = [0] * len(films)
        stopped = threading.Event()

        def tracked(number: int, alone: bool) -> Iterator[Tracked]:
            film = films[number]

            def report(leg: Leg) -> None:
                if stopped.is_set():
                    raise Cancelled
                progress(sum(visited) / total, str(film.task_at(leg.frames[0]).key))
                visited[number] = min(visited[number] + len(leg.frames), film.length)

            return self._tracked(film, alone, report)

        if len(films) > 1:
            # Each film's results go to the journal, where they wait for their turn.
            pool = ThreadPoolExecutor(self._workers.slots)
            try:
                passes = [pool.submit(deque, tracked(number, False), 0) for number in range(len(films))]
                for finished in as_completed(passes):
                    finished.result()
            except BaseException:
                stopped.set()
                raise
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
        for number, film in enumerate(films):
            for each in tracked(number, True):
                yield self._results(film.task_at(each.frame), each)

    def _tracked(self, film: Film, alone: bool, report: Callable[[Leg], None]) -> Iterator[Tracked]:
        # A leg depends on all those before it, so each key is made from the last.
        chain = digest(film.length, film.objects)

        def run(leg: Leg) -> LegResult:
            nonlocal chain
            report(leg)
            near = range(
                max(min(leg.frames) - HINDSIGHT, 0), min(max(leg.frames) + HINDSIGHT + 1, film.length)
            )
            tasks = {index: replace(film.task_at(index), known={}) for index in near}
            files = versions_of(task.path for task in tasks.values())
            key = digest(chain, leg.frames, leg.anchors, leg.is_last, files)
            result = self._journal.get(key)
            is_new = result is None
            if is_new and alone:
                result = self._workers.run_alone(_track_leg, tasks, leg)
            elif is_new:
                result = self._workers.submit(_track_leg, tasks, leg)()
            faulty = [seen.frame for seen in (*result.seen, *result.after.waiting) if seen.fault]
            if is_new:
                self._journal.put(key, result, lasting=not faulty)
            chain = digest(key, faulty)
            return result

        return track_in_legs(run, range(film.length), film.anchors, film.objects)

    def _results(self, task: Task, tracked: Tracked) -> list[Done]:
        if tracked.fault:
            named = tracked.fault if task.path.name in tracked.fault else f"{task.key}: {tracked.fault}"
            return [Done(task, fault=named)]
        pixels = task.pixels() if self._model.identity else None
        results = []
        for name, fit in tracked.fits.items():
            predicted = "" if pixels is None else _class_of(self._model, pixels, fit)
            results.append(Done(task, name, fit, predicted, tracked.flags.get(name)))
        return results


def _track_leg(model: Model, tasks: Mapping[int, Task], leg: Leg) -> LegResult:
    return run_leg(model, lambda index: tasks[index].pixels(), leg)


def _fit_frames(model: Model, tasks: list[Task], objects: int | None, only_known: bool) -> list[list[Done]]:
    # The frames are read together, before another thread moves the video on.
    frames: list[PreparedImage | Done] = []
    for task in tasks:
        try:
            frames.append(PreparedImage(task.pixels()))
        except WorkbenchError as error:
            frames.append(Done(task, fault=str(error)))
    return [
        [frame] if isinstance(frame, Done) else _fit_frame(model, task, frame, objects, only_known)
        for task, frame in zip(tasks, frames, strict=True)
    ]


def _fit_frame(
    model: Model, task: Task, image: PreparedImage, objects: int | None, only_known: bool
) -> list[Done]:
    results = []
    for name, known in task.known.items():
        try:
            fit = model.fit(image, known.start, known.pins, known.mirrored)
            results.append(_done(model, task, image, name, fit))
        except WorkbenchError as error:
            results.append(Done(task, name, fault=f"{task.key._replace(object=name)}: {error}"))
    if results and (only_known or len(results) >= (objects or np.inf)):
        return results
    try:
        return results + _search(model, task, image, objects, results)
    except WorkbenchError as error:
        return [*results, Done(task, fault=f"{task.key}: {error}")]


def _search(
    model: Model, task: Task, image: PreparedImage, objects: int | None, known: list[Done]
) -> list[Done]:
    """The objects besides those `known`. A frame with none at all gives its best guess, which says so."""
    fits = []
    if objects != 1:
        fits = model.find(
            image, objects and objects - len(known), [each.fit.points for each in known if each.fit]
        )
    if not (fits or known):
        fits = [model.fit(image)]
    names = (str(number) for number in count(1) if str(number) not in task.known)
    return [_done(model, task, image, "" if objects == 1 else next(names), fit) for fit in fits]


def _done(model: Model, task: Task, image: PreparedImage, name: str, fit: Fit) -> Done:
    return Done(task, name, replace(fit, steps=()), _class_of(model, image, fit))


def _class_of(model: Model, image: ImageLike, fit: Fit) -> str:
    return model.classify(image, fit.points, fit.mirrored) if model.identity else ""

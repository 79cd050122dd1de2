"""Tracking as the engine's jobs, in videos, stacks and runs of stills alike."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from workbench.batch.engine import Done, Engine, Task, naming
from workbench.batch.journal import digest, versions_of
from workbench.batch.stills import class_of
from workbench.data.decoders.video import reading_alone
from workbench.data.images import natural_order
from workbench.errors import Cancelled
from workbench.model.model import Model
from workbench.parallel import Progress
from workbench.tracking.anchors import Anchors
from workbench.tracking.passes import Tracked, track_in_stretches
from workbench.tracking.stretch import Stretch, StretchResult, track_stretch

log = logging.getLogger("workbench")


class Film(NamedTuple):
    """Frames in which individuals are tracked: all or part of a video, or a run of stills."""

    task_at: Callable[[int], Task]  # by its place in the film, from 0
    length: int
    anchors: Anchors  # by place in the film
    objects: int | None  # how many individuals there are, or None if they may come and go


class _Witness:
    """Is told of each frame that a job reads, and may stop it. In another process it does nothing."""

    def __init__(self, on_frame: Callable[[int], None] | None = None) -> None:
        self.on_frame = on_frame or (lambda _: None)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Witness, ()


def track_films(
    engine: Engine,
    films: Sequence[Film],
    progress: Progress,
    preview: Callable[[int, list[Tracked]], None] | None = None,
) -> Iterator[list[Done]]:
    """Yield the results of each frame of each film, in order. Films, and stretches of one, are tracked side by side.

    `preview` is shown a film's index and each stretch of it as soon as that is done, from any thread.
    """
    total = sum(film.length for film in films)
    visited = [np.zeros(film.length, bool) for film in films]
    count = 0
    counting = threading.Lock()
    stopped = threading.Event()

    def visit(number: int, place: int) -> None:
        nonlocal count
        if stopped.is_set():
            raise Cancelled
        with counting:
            if not visited[number][place]:
                visited[number][place] = True
                count += 1
            progress(count / total, str(films[number].task_at(place).key))

    def tracked(number: int, is_shown: bool) -> Iterator[Tracked]:
        film = films[number]
        submit = partial(_submit, engine, film, partial(visit, number))
        # One more than can run, so that a core does not wait while results are written.
        ahead = -(-engine.workers.slots // len(films)) + 1
        shown = partial(preview, number) if preview and is_shown else None
        return track_in_stretches(
            submit, engine.model, range(film.length), film.anchors, film.objects, ahead, shown
        )

    pool = ThreadPoolExecutor(engine.workers.slots)
    try:
        if len(films) > 1:
            # Each film's results go to the journal, where they wait for their turn.
            passes = [pool.submit(deque, tracked(number, True), 0) for number in range(len(films))]
            for finished in as_completed(passes):
                finished.result()
        for number, film in enumerate(films):
            expected = film.objects or engine.model.most_objects
            most_seen = 0
            for each in tracked(number, len(films) == 1):
                most_seen = max(most_seen, sum(not fit.lost for fit in each.fits.values()))
                yield _results(engine.model, film.task_at(each.frame), each)
            if 0 < most_seen < expected:
                log.warning(
                    "No frame of %s showed more than %d of the %d individuals that were expected. "
                    "If more are there, annotate them in one of its frames.",
                    film.task_at(0).key.image,
                    most_seen,
                    expected,
                )
    finally:
        stopped.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _submit(
    engine: Engine, film: Film, visit: Callable[[int], None], stretch: Stretch
) -> Callable[[], StretchResult]:
    """Start a stretch, unless the journal has its result. Returns what waits for that."""
    tasks = {place: replace(film.task_at(place), known={}) for place in stretch.frames}
    key = digest(stretch, tasks, versions_of(task.path for task in tasks.values()))
    kept = engine.journal.get(key)
    wait = (lambda: kept) if kept else engine.workers.submit(_track_stretch, tasks, stretch, _Witness(visit))

    def finish() -> StretchResult:
        result: StretchResult = wait()
        if not kept:
            # A file that could not be read may be readable when the run is resumed.
            engine.journal.put(key, result, lasting=not result.faults)
        for place in stretch.frames:
            visit(place)
        return result

    return finish


def _results(model: Model, task: Task, tracked: Tracked) -> list[Done]:
    if tracked.fault:
        return [Done(task, fault=naming(task, tracked.fault))]
    pixels = task.pixels() if model.identity else None
    results = []
    for name in sorted(tracked.fits, key=natural_order):
        fit = tracked.fits[name]
        predicted = "" if pixels is None else class_of(model, pixels, fit)
        results.append(Done(task, name, fit, predicted, tracked.flags.get(name)))
    return results


def _track_stretch(
    model: Model, tasks: Mapping[int, Task], stretch: Stretch, witness: _Witness
) -> StretchResult:
    def read(place: int) -> np.ndarray:
        witness.on_frame(place)
        return tasks[place].pixels()

    with reading_alone():
        return track_stretch(model, read, stretch)

"""Tracking as the engine's jobs, in videos, stacks and runs of stills alike."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from typing import NamedTuple

from workbench.batch.engine import Done, Engine, Task, naming
from workbench.batch.journal import digest, versions_of
from workbench.batch.stills import class_of
from workbench.data.images import natural_order
from workbench.errors import Cancelled
from workbench.model.model import Model
from workbench.parallel import Progress
from workbench.tracking.anchors import Anchors, Tracked, track_in_legs
from workbench.tracking.legs import Leg, LegResult, run_leg
from workbench.tracking.state import HINDSIGHT


class Film(NamedTuple):
    """Frames in which individuals are tracked: all or part of a video, or a run of stills."""

    task_at: Callable[[int], Task]  # by its place in the film, from 0
    length: int
    anchors: Anchors  # by place in the film
    objects: int | None  # how many individuals there are, or None if they may come and go


def track_films(engine: Engine, films: Sequence[Film], progress: Progress) -> Iterator[list[Done]]:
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

        return _tracked(engine, film, alone, report)

    if len(films) > 1:
        # Each film's results go to the journal, where they wait for their turn.
        pool = ThreadPoolExecutor(engine.workers.slots)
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
            yield _results(engine.model, film.task_at(each.frame), each)


def _tracked(engine: Engine, film: Film, alone: bool, report: Callable[[Leg], None]) -> Iterator[Tracked]:
    # A leg depends on all those before it, so each key is made from the last.
    names = sorted({name for each in film.anchors.values() for name in each})
    chain = digest(film.length, film.objects, names)

    def run(leg: Leg) -> LegResult:
        nonlocal chain
        report(leg)
        near = range(max(min(leg.frames) - HINDSIGHT, 0), min(max(leg.frames) + HINDSIGHT + 1, film.length))
        tasks = {index: replace(film.task_at(index), known={}) for index in near}
        files = versions_of(task.path for task in tasks.values())
        key = digest(chain, leg.frames, leg.anchors, leg.is_last, files)
        result = engine.journal.get(key)
        is_new = result is None
        if is_new and alone:
            result = engine.workers.run_alone(_track_leg, tasks, leg)
        elif is_new:
            result = engine.workers.submit(_track_leg, tasks, leg)()
        faulty = [seen.frame for seen in (*result.seen, *result.after.waiting) if seen.fault]
        if is_new:
            engine.journal.put(key, result, lasting=not faulty)
        chain = digest(key, faulty)
        return result

    return track_in_legs(run, range(film.length), film.anchors, film.objects)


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


def _track_leg(model: Model, tasks: Mapping[int, Task], leg: Leg) -> LegResult:
    return run_leg(model, lambda index: tasks[index].pixels(), leg)

"""The engine that does a model's work on many frames: on every core or on a cluster, and never twice.

The window, the commands and the library all get one from `engine_for`. `stills` has the work on frames that are fitted
one by one, and `films` the work of tracking.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from workbench.batch.journal import Journal, digest, journal_for, versions_of
from workbench.batch.workers import Workers, workers_for
from workbench.contracts.image import PreparedImage
from workbench.data.example import Key
from workbench.data.images import load_image
from workbench.errors import WorkbenchError
from workbench.model.fit import Fit
from workbench.model.model import LazyAppearance, Model
from workbench.model.networks import NoWeightsError, network_of
from workbench.model.recipe import Recipe
from workbench.registry import installed
from workbench.tracking import Anchor, Flag

# Frames of one video in a job. With fewer, time goes on seeking; with more, a short video leaves cores idle.
_FRAMES_A_JOB = 8
# Jobs under way for each worker. With fewer, one slow job keeps the others waiting; with more, a crash loses more.
_JOBS_A_SLOT = 4


@dataclass(frozen=True)
class Task:
    """One frame to work on, with what is known of its objects, by their names."""

    path: Path  # absolute, since a cluster's workers are in other folders
    key: Key  # of the frame, so it names no object
    known: Mapping[str, Anchor] = field(default_factory=dict)
    array: np.ndarray | None = None  # the pixels of an image that has no file

    def pixels(self) -> np.ndarray:
        """Read the frame."""
        return load_image(self.path, self.key.frame) if self.array is None else self.array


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
        """The key of the object."""
        return self.task.key._replace(object=self.object)


class FrameFault(NamedTuple):
    """Why a frame has no result, as a sentence that names it."""

    message: str


AnyTask = TypeVar("AnyTask", bound=Task)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Engine:
    """A model, the workers that share it, and the journal of the jobs that they have finished."""

    model: Model
    workers: Workers
    journal: Journal

    def each_frame(
        self, work: Callable[[Model, PreparedImage, AnyTask], Result], tasks: Iterable[AnyTask]
    ) -> Iterator[tuple[AnyTask, Result | FrameFault]]:
        """Yield each task with what `work` makes of its frame, in order. A bad image stops no other.

        `work` is a module's function, or a partial of one, and depends on nothing but its arguments.
        """
        under_way: deque[Callable[[], Iterable[tuple[AnyTask, Result | FrameFault]]]] = deque()
        for _, own in groupby(tasks, lambda task: task.path):
            while job := list(islice(own, _FRAMES_A_JOB)):
                under_way.append(self._start(work, job))
                if len(under_way) >= _JOBS_A_SLOT * self.workers.slots:
                    yield from under_way.popleft()()
        while under_way:
            yield from under_way.popleft()()

    def _start(
        self, work: Callable[[Model, PreparedImage, AnyTask], Result], tasks: list[AnyTask]
    ) -> Callable[[], Iterable[tuple[AnyTask, Result | FrameFault]]]:
        """Start a job, unless the journal has its results. Returns what waits for them."""
        key = digest(work, tasks, versions_of(task.path for task in tasks))
        if (kept := self.journal.get(key)) is not None:
            return lambda: zip(tasks, kept, strict=True)
        wait = self.workers.submit(_work_on_frames, work, tasks)

        def finish() -> Iterable[tuple[AnyTask, Result | FrameFault]]:
            results = wait()
            # A file that could not be read may be readable when the run is resumed.
            self.journal.put(key, results, lasting=not any(isinstance(each, FrameFault) for each in results))
            return zip(tasks, results, strict=True)

        return finish


@contextmanager
def engine_for(model: Model, resume: Path | None = None, scheduler: str | None = None) -> Iterator[Engine]:
    """An engine on this computer's cores, or on the Dask cluster whose `scheduler` is at an address.

    `resume` names the work, by its output or its project. If the block is interrupted, the next engine for that path
    and model takes up the jobs that were finished.
    """
    run = _fingerprint(model) if resume else b""
    with workers_for(model, scheduler) as workers, journal_for(resume, run) as journal:
        if scheduler is None and model.recipe.encoder.weights:
            # Reading the network takes half a second, in which the first job can load its image and its kernels.
            workers.submit(_load_network)
        yield Engine(model, workers, journal)


def _load_network(model: Model) -> None:
    """Run the model's network on one cell. Nothing waits for this, and a job that needs it meets any fault again."""
    if network := network_of(model.recipe.encoder):
        network.encode(np.zeros((network.stride, network.stride, 3), np.float32))


def _fingerprint(model: Model) -> bytes:
    """A digest of all that every result depends on, apart from its own task: the model, and the code that runs it."""
    # The appearance model follows from the rest, and asking for it could mean learning it.
    bare = replace(model, lazy_appearance=LazyAppearance(None))
    recipe = Recipe.from_dict(model.recipe.to_dict())  # as a model's file gives it back, with 1.0 for 1
    contents = replace(bare, recipe=recipe).contents()
    packages = sorted({(entry.package, entry.version) for entry in installed().entries()})
    settings = sorted(each for each in os.environ.items() if each[0].startswith("AAM_WORKBENCH_"))
    return digest(contents, packages, settings)


def _work_on_frames(
    model: Model, work: Callable[[Model, PreparedImage, AnyTask], Result], tasks: list[AnyTask]
) -> list[Result | FrameFault]:
    # All the frames are read first, before another thread seeks elsewhere in the same video.
    images: list[PreparedImage | FrameFault] = []
    for task in tasks:
        try:
            images.append(PreparedImage(task.pixels()))
        except WorkbenchError as error:
            images.append(FrameFault(naming(task, error)))
    results: list[Result | FrameFault] = []
    for task, image in zip(tasks, images, strict=True):
        try:
            results.append(image if isinstance(image, FrameFault) else work(model, image, task))
        except NoWeightsError:
            raise  # no image is to blame, and none can be fitted
        except WorkbenchError as error:
            results.append(FrameFault(naming(task, error)))
    return results


def naming(task: Task, fault: object) -> str:
    """A fault's message, with the frame's name in front unless it names the file already."""
    return str(fault) if task.path.name in str(fault) else f"{task.key}: {fault}"

"""Fitting many images: each is read when a core is free for it, and a bad one stops no other."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from workbench.contracts.image import PreparedImage
from workbench.data.example import Key
from workbench.data.images import load_image
from workbench.errors import WorkbenchError
from workbench.geometry.pins import Pins
from workbench.modelling.fit import Fit
from workbench.modelling.model import Model
from workbench.parallel import core_pool


@dataclass(frozen=True)
class Task:
    """One object to fit, in one frame of an image file."""

    path: Path
    key: Key
    start: np.ndarray | None = None
    pins: Pins | None = None
    mirrored: bool | None = None  # None leaves the hand to the model


@dataclass(frozen=True)
class Done:
    """A task, with its fit or the reason why it has none."""

    task: Task
    fit: Fit | None = None
    predicted: str = ""  # the class, if the model knows any
    fault: str = ""  # why there is no fit


def fit_all(model: Model, tasks: Iterable[Task], track: bool = False) -> Iterator[Done]:
    """Yield each task's result, in order. With `track`, each starts where its object last was."""
    last: dict[str, np.ndarray] = {}

    def run(task: Task) -> Done:
        try:
            pixels = PreparedImage(load_image(task.path, task.key.frame))
        except WorkbenchError as error:
            return Done(task, fault=str(error))
        try:
            if track and task.start is None:
                fit = model.track(pixels, last.get(task.key.object), task.pins, task.mirrored)
            else:
                fit = model.fit(pixels, task.start, task.pins, task.mirrored)
        except WorkbenchError as error:
            return Done(task, fault=f"{task.key}: {error}")
        if track and not fit.lost:
            last[task.key.object] = fit.points
        return Done(task, fit, model.classify(pixels, fit.points, fit.mirrored) if model.identity else "")

    if track:
        yield from map(run, tasks)
    else:
        with core_pool() as pool:
            yield from pool.map(run, tasks)

"""Fitting many images: each is read when a core is free for it, and a bad one stops no other."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

from workbench.contracts.image import ImageLike, PreparedImage
from workbench.data.example import Key
from workbench.data.images import load_image
from workbench.errors import WorkbenchError
from workbench.modelling.fit import Fit
from workbench.modelling.model import Model
from workbench.modelling.tracking import Anchor, Flag, track
from workbench.parallel import core_pool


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


def fit_all(
    model: Model, tasks: Iterable[Task], objects: int | None = 1, only_known: bool = False
) -> Iterator[list[Done]]:
    """Yield each task's results, in order: its known objects, and others up to `objects` in all, or None for any.

    With `only_known`, a frame that has known objects is not searched for more.
    """

    def run(task: Task) -> list[Done]:
        try:
            image = PreparedImage(task.pixels())
        except WorkbenchError as error:
            return [Done(task, fault=str(error))]
        results = []
        for name, known in task.known.items():
            try:
                fit = model.fit(image, known.start, known.pins, known.mirrored)
                results.append(Done(task, name, fit, _class_of(model, image, fit)))
            except WorkbenchError as error:
                results.append(Done(task, name, fault=f"{task.key._replace(object=name)}: {error}"))
        if results and (only_known or len(results) >= (objects or np.inf)):
            return results
        try:
            return results + _search(model, task, image, objects, results)
        except WorkbenchError as error:
            return [*results, Done(task, fault=f"{task.key}: {error}")]

    with core_pool() as pool:
        yield from pool.map(run, tasks)


def track_all(
    model: Model,
    task_at: Callable[[int], Task],
    length: int,
    anchors: Mapping[int, Mapping[str, Anchor]],
    objects: int | None,
) -> Iterator[list[Done]]:
    """Yield the results of each of `length` frames in a sequence, whose `anchors` go by their places in it."""
    for tracked in track(model, lambda index: task_at(index).pixels(), range(length), anchors, objects):
        task = task_at(tracked.frame)
        if tracked.fault:
            named = tracked.fault if task.path.name in tracked.fault else f"{task.key}: {tracked.fault}"
            yield [Done(task, fault=named)]
            continue
        pixels = task.pixels() if model.identity else None
        yield [
            Done(
                task,
                name,
                fit,
                "" if pixels is None else _class_of(model, pixels, fit),
                tracked.flags.get(name),
            )
            for name, fit in tracked.fits.items()
        ]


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
    return [
        Done(task, "" if objects == 1 else next(names), fit, _class_of(model, image, fit)) for fit in fits
    ]


def _class_of(model: Model, image: ImageLike, fit: Fit) -> str:
    return model.classify(image, fit.points, fit.mirrored) if model.identity else ""

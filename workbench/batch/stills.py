"""Fitting frames one by one, each without regard to its neighbours."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from workbench.batch.engine import Done, Engine, FrameFault, Task
from workbench.contracts.image import ImageLike, PreparedImage
from workbench.errors import WorkbenchError
from workbench.model.fit import Fit
from workbench.model.model import Model
from workbench.model.networks import NoWeightsError


def fit_frames(
    engine: Engine, tasks: Iterable[Task], objects: int | None, only_known: bool
) -> Iterator[list[Done]]:
    """Yield each task's results, in order: its known objects, and others up to `objects` in all, or None for any.

    With `only_known`, a frame that has known objects is not searched for more.
    """
    for task, results in engine.each_frame(
        partial(_fit_frame, objects=objects, only_known=only_known), tasks
    ):
        yield [Done(task, fault=results.message)] if isinstance(results, FrameFault) else results


def find_objects(model: Model, image: ImageLike, most: int | None, taken: Sequence[np.ndarray]) -> list[Fit]:
    """Up to `most` objects, best first, besides those at the shapes (n, 2) that are `taken`.

    An image with no object at all gets the model's best guess, whose status says so.
    """
    fits = model.find(image, most, taken)
    return fits if fits or taken else [model.fit(image)]


def class_of(model: Model, image: ImageLike, fit: Fit) -> str:
    """The class of a fitted object, or "" if the model knows none."""
    return model.classify(image, fit.points, fit.mirrored) if model.identity else ""


def _fit_frame(
    model: Model, image: PreparedImage, task: Task, objects: int | None, only_known: bool
) -> list[Done]:
    bare = replace(task, array=None)  # results are kept and sent, and have no use for the pixels

    def done(name: str, fit: Fit) -> Done:
        return Done(bare, name, replace(fit, steps=()), class_of(model, image, fit))

    results = []
    for name, known in task.known.items():
        try:
            results.append(done(name, model.fit(image, known.start, known.pins, known.mirrored)))
        except NoWeightsError:
            raise
        except WorkbenchError as error:
            results.append(Done(bare, name, fault=f"{task.key._replace(object=name)}: {error}"))
    if results and (only_known or len(results) >= (objects or np.inf)):
        return results
    if objects == 1:
        return [done("", model.fit(image))]
    taken = [each.fit.points for each in results if each.fit]
    names = (str(number) for number in count(1) if str(number) not in task.known)
    fits = find_objects(model, image, objects and objects - len(results), taken)
    return results + [done(next(names), fit) for fit in fits]

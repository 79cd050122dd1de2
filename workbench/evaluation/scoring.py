"""Comparing a model's fits with the points that a person placed."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np

from workbench.data.example import Example, State
from workbench.data.image_set import ImageSet
from workbench.evaluation.outcome import Outcome, mean_of_known
from workbench.evaluation.protocol import Protocol
from workbench.evaluation.results import ObjectCounts
from workbench.geometry.pose import object_size, perturb_pose, reflected
from workbench.geometry.procrustes import align
from workbench.model.fit import Fit
from workbench.model.model import Model
from workbench.parallel import map_on_cores, one_blas_thread

_FOUND = 0.25  # of an object's size: it counts as found if a fit's mean error is no more than this


def placed_points(example: Example) -> np.ndarray:
    """The only points that a fit may be scored against: (n, 2), NaN where a person placed none."""
    return np.where((example.states == State.PLACED)[:, None], example.points, np.nan)


def by_frame(examples: Sequence[Example]) -> dict[tuple[str, int], list[int]]:
    """The indices of the examples on each (image, frame)."""
    frames = defaultdict(list)
    for index, example in enumerate(examples):
        frames[example.key[:2]].append(index)
    return frames


def start_near(model: Model, points: np.ndarray, mirrored: bool) -> np.ndarray:
    """The model's mean shape, posed on `points`."""
    return align(reflected(model.prior.mean, mirrored), points)


def score_each(
    model: Model,
    images: ImageSet,
    indices: Sequence[int],
    protocol: Protocol,
    checkpoint: Callable[[], None],
    unseen_only: bool = False,
) -> list[Outcome | None]:
    """An outcome for each index; None where the model has none of the example's placed landmarks."""

    def test(index: int) -> Outcome | None:
        checkpoint()
        example = images[index]
        confirmed = model.scheme.take(images.scheme, example.truth)
        if not _can_score(model, images, example):
            return None
        pixels = images.pixels(example)
        if unseen_only and model.trained_on(pixels):
            return None
        mirrored = model.hand_of(confirmed, example.mirrored)
        start = None
        if protocol.start == "perturbed":
            rng = np.random.default_rng([protocol.seed, index])
            near = start_near(model, confirmed, mirrored)
            start = perturb_pose(near, object_size(confirmed), rng, protocol.displacement / 100)
        began = time.thread_time()
        # With no start, the model must also work out whether the object is mirrored.
        fit = model.fit(pixels, start, mirrored=None if start is None else mirrored)
        return _outcome(model, images, example, pixels, fit, time.thread_time() - began)

    with one_blas_thread():
        return map_on_cores(test, indices)


def score_search(
    model: Model, images: ImageSet, indices: Sequence[int], tested: Collection[int]
) -> tuple[dict[int, Outcome], ObjectCounts]:
    """Search the one image of the examples `indices`, and score those of them that are `tested` and found."""
    pixels = images.pixels(images[indices[0]])
    began = time.thread_time()
    fits = model.find(pixels)
    seconds = (time.thread_time() - began) / max(len(fits), 1)
    gaps = []
    for index in indices:
        truth = model.scheme.take(images.scheme, images[index].truth)
        for number, fit in enumerate(fits):
            gap = mean_of_known(np.linalg.norm(fit.points - truth, axis=1)) / object_size(images[index].truth)
            if gap <= _FOUND:
                gaps.append((gap, index, number))
    paired: dict[int, int] = {}
    for _, index, number in sorted(gaps):
        if index not in paired and number not in paired.values():
            paired[index] = number
    scored = [index for index in indices if index in tested and _can_score(model, images, images[index])]
    outcomes = {
        index: _outcome(model, images, images[index], pixels, fits[paired[index]], seconds)
        for index in scored
        if index in paired
    }
    return outcomes, ObjectCounts(len(scored), len(outcomes), len(fits) - len(paired))


def _can_score(model: Model, images: ImageSet, example: Example) -> bool:
    """Whether the model has two of the example's confirmed landmarks, and one that was placed."""
    confirmed = model.scheme.take(images.scheme, example.truth)
    placed = model.scheme.take(images.scheme, placed_points(example))
    return bool(np.isfinite(confirmed[:, 0]).sum() > 1 and np.isfinite(placed).any())


def _outcome(
    model: Model, images: ImageSet, example: Example, pixels: np.ndarray, fit: Fit, seconds: float
) -> Outcome:
    in_set_order = partial(images.scheme.take, model.scheme)
    appearance_error = np.nan
    if model.has_appearance:
        appearance_error = model.appearance.interpret(pixels, fit.points, fit.mirrored).error
    return Outcome(
        key=example.key,
        mirrored=model.hand_of(model.scheme.take(images.scheme, example.truth), example.mirrored),
        fold=0,
        group=str(example.key),
        truth=placed_points(example),
        hidden=example.states == State.MISSING,
        size=object_size(example.truth),
        start=in_set_order(fit.start),
        points=in_set_order(fit.points),
        radius90=in_set_order(fit.radius90),
        likelihood=in_set_order(fit.likelihood),
        status=fit.status,
        doubt=fit.doubt,
        appearance_error=appearance_error,
        seconds=seconds,
    )

"""Finding mistakes in annotations, by comparing each with a model that was not trained on it.

The differences between people's points and held-out fits have a covariance, which knows that
neighbours err together. A mistake is a simple repair that makes those differences far likelier.
"""

import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.evaluation.repairs import Repair
from workbench.evaluation.scoring import start_near
from workbench.evaluation.screening import without_bad
from workbench.geometry.pose import object_size, reflected, similarity, transform
from workbench.geometry.procrustes import align, procrustes_mean, thinness
from workbench.geometry.shape_prior import smooth_covariance
from workbench.model.fit import Fit
from workbench.model.hands import find_mirrored_shapes
from workbench.model.model import Model
from workbench.model.recipe import Recipe
from workbench.model.training.crops import CropCache
from workbench.model.training.placement import check_placement
from workbench.model.training.train import train
from workbench.parallel import Progress, map_on_cores, part_of, silent

FEWEST_IMAGES = 4
_FOLDS = 3
_REPORTED = 5.0  # standard deviations
_GROSS = 7.0  # such an image is kept out of the second round's training
_BOTH_HANDS = 0.2  # of the examples: so many mirror images are left and right specimens
_ROUNDS = 2
_MANY_OUTSIDE = 1 / 3  # of an example's points; fewer may be an object that the image's edge cuts off
_ALWAYS_TRUSTED = 0.75  # this share of the images is trained on, however odd the set
_ODD_SHAPE = 3.0  # times the median distance from the mean shape; so odd a shape would spoil a model
_GOOD_MISMATCH = 0.15  # a fit from the points that is this good needs no search, and wins by this margin

_CLICK_ERROR = 0.5  # pixels: no one places a point more exactly, so no usual difference is smaller
_LEAST_USUAL = 1e-3  # of the object's size: the same floor, for very large images
_CLIP_USUAL = 3.0  # the covariance learns from differences clipped at this many times the usual,
_CLIP_TAIL = 1.5  # or at this many times their 90th percentile, if that is more
_NEIGHBOUR_SHARE = 0.6  # of the prior's variance, which nearby landmarks have in common
_NEIGHBOUR_REACH = 0.2  # of the object's size
_PRIOR_IMAGES = 20  # the prior counts as this many images, and one more for each landmark

# A swap or a reordering has nothing to adjust, so the same gain is stronger evidence than a stray point's.
_SWAP_EVIDENCE = 1.5
_ORDER_EVIDENCE = 1.4
_EXPLAINED = 4  # times a right annotation's misfit, which is about 1 for each coordinate
_FLAT = 0.02  # a shape this thin is its own mirror image

log = logging.getLogger("workbench")


@dataclass(frozen=True)
class Suspect:
    """An annotation that looks wrong, why, and the landmark to look at."""

    key: Key
    reason: str
    landmark: str
    score: float  # how far it is from the usual, in standard deviations
    repair: Repair = field(compare=False)


class _Explanation(NamedTuple):
    reason: str
    landmark: str
    repair: Repair
    gain: float  # the fall in squared Mahalanobis distance
    points: float  # how many points share that gain
    evidence: float = 1.0  # weighs the gain when repairs compete


def check(
    images: ImageSet, recipe: Recipe | None = None, progress: Progress = silent, skip_bad: bool = False
) -> list[Suspect]:
    """Annotations that look wrong, most suspect first.

    Raises MisplacedPointsError, which names the cause, if the whole set's points miss their images.
    With `skip_bad`, an image that cannot be used is left out and named in the log.
    """
    images = images.annotated()
    check_placement(images)
    if skip_bad:
        images, notes = without_bad(images, progress, keep_outside=True)
        for note in notes:
            log.warning("%s", note)
    if len(images) < FEWEST_IMAGES:
        raise WorkbenchError(
            f"{images.name} has too few annotations: checking needs {FEWEST_IMAGES} annotated images."
        )
    suspects = _compare_with_fits(_with_hands(images), recipe or Recipe.preset("light"), progress)
    return sorted((each for each in suspects if each.score >= _REPORTED), key=lambda each: -each.score)


def _with_hands(images: ImageSet) -> ImageSet:
    """The set with its mirror images marked, if they are too many to be mistakes."""
    turned = find_mirrored_shapes(
        np.array([reflected(example.truth, example.mirrored) for example in images])
    )
    if turned.mean() < _BOTH_HANDS or turned.sum() < 2:
        return images
    return images.subset(
        replace(example, mirrored=example.mirrored != flip)
        for example, flip in zip(images, turned.tolist(), strict=True)
    )


def _compare_with_fits(images: ImageSet, recipe: Recipe, progress: Progress) -> list[Suspect]:
    """The best repair of every example. If the models learned from gross mistakes, a second round omits them."""
    shapes = np.array([reflected(example.truth, example.mirrored) for example in images])
    astray = np.array(map_on_cores(partial(_misses_image, images, progress), images))
    trusted = _ordinary(shapes) & ~astray
    if trusted.sum() < 2:
        raise WorkbenchError(f"Too few annotations in {images.name} lie on their images to check any.")
    cache = CropCache()
    suspects: list[Suspect] = []
    for number in range(_ROUNDS):
        fitted = _held_out_fits(
            images, trusted, recipe, part_of(progress, number, _ROUNDS, "Checking"), cache
        )
        suspects = _diagnose_all(images, shapes, fitted, trusted)
        scores = np.array([each.score for each in suspects])
        cleaner = scores <= max(_GROSS, np.quantile(scores, _ALWAYS_TRUSTED))
        if not (trusted & ~cleaner).any():
            break
        trusted = cleaner & ~astray
    return [
        _as_outside(each, images, reflected(fit, example.mirrored)) if outside else each
        for each, example, fit, outside in zip(suspects, images, fitted, astray, strict=True)
    ]


def _as_outside(suspect: Suspect, images: ImageSet, fit: np.ndarray) -> Suspect:
    points = {
        name: point for name, point in zip(images.scheme.names, fit, strict=True) if np.isfinite(point[0])
    }
    repair = Repair("Refit", proposed=points)
    return replace(
        suspect, reason="points outside the image", score=max(suspect.score, _GROSS), repair=repair
    )


def _misses_image(images: ImageSet, progress: Progress, example: Example) -> bool:
    progress(0.0, "Reading images")
    edges = np.array(images.pixels(example).shape[:2]) - 0.5
    points = example.points[example.confirmed]
    return bool(((points < -0.5) | (points > edges)).any(axis=1).mean() > _MANY_OUTSIDE)


def _ordinary(shapes: np.ndarray) -> np.ndarray:
    """Which shapes are not so far from the rest that they would spoil a model."""
    mean = procrustes_mean(shapes)
    gaps = np.array([np.nanmax(np.linalg.norm(align(shape, mean) - mean, axis=1)) for shape in shapes])
    return gaps <= max(_ODD_SHAPE * np.median(gaps), np.quantile(gaps, _ALWAYS_TRUSTED), _LEAST_USUAL)


def _held_out_fits(
    images: ImageSet, trusted: np.ndarray, recipe: Recipe, progress: Progress, cache: CropCache
) -> np.ndarray:
    """Each example's fit (count, n, 2), with mirrored ones reflected."""
    folds = np.empty(len(images), int)
    for group in (trusted, ~trusted):
        folds[group] = np.arange(group.sum()) % _FOLDS
    fitted = np.empty((len(images), len(images.scheme), 2))
    for fold in np.unique(folds).tolist():
        report = part_of(progress, fold, _FOLDS, f"Part {fold + 1} of {_FOLDS}")
        model = train(images.subset(compress(images, trusted & (folds != fold))), recipe, report, cache)
        held_out = compress(images, folds == fold)
        fitted[folds == fold] = map_on_cores(partial(_refit, model, images, report), held_out)
    return fitted


def _refit(model: Model, images: ImageSet, progress: Progress, example: Example) -> np.ndarray:
    progress(1.0, "Fitting")
    pixels = images.pixels(example)
    truth = model.scheme.take(images.scheme, example.truth)
    best: Fit | None = None
    # Points in the wrong order can give no usable pose; the locator needs none.
    with suppress(WorkbenchError):
        best = model.fit(pixels, start_near(model, truth, example.mirrored), mirrored=example.mirrored)
    if best is None or best.mismatch > _GOOD_MISMATCH:
        found = model.fit(pixels, mirrored=example.mirrored)
        # The object under the points wins a near tie, since an image may hold several.
        if best is None or found.mismatch < best.mismatch - _GOOD_MISMATCH:
            best = found
    return reflected(images.scheme.take(model.scheme, best.points), example.mirrored)


def _diagnose_all(
    images: ImageSet, shapes: np.ndarray, fitted: np.ndarray, trusted: np.ndarray
) -> list[Suspect]:
    """Judge each example's differences from its fit by the covariance of all the others'."""
    mean = procrustes_mean(shapes[trusted])
    mean = np.where(np.isnan(mean), procrustes_mean(shapes), mean)
    annotated = np.empty_like(shapes)
    expected = np.empty_like(shapes)
    for index, fit in enumerate(fitted):
        known = np.isfinite(fit[:, 0])
        to_mean = np.linalg.inv(similarity(mean[known], fit[known]))
        annotated[index] = transform(to_mean, shapes[index])
        expected[index] = transform(to_mean, fit)

    # An accepted point is a model's own answer, so it agrees with a fit far better than a person can.
    accepted = np.array([example.states == State.ACCEPTED for example in images])
    known = np.isfinite(annotated + expected).all(axis=2)
    teaching = known & trusted[:, None]
    if (teaching & ~accepted).sum() >= FEWEST_IMAGES:
        teaching &= ~accepted
    least = max(_CLICK_ERROR / np.median([object_size(shape) for shape in shapes]), _LEAST_USUAL)
    gaps, usual = _clipped(np.where(teaching[..., None], annotated - expected, np.nan), least)

    spread = np.repeat(usual, 2)
    neighbours = smooth_covariance(np.nan_to_num(mean), _NEIGHBOUR_REACH)
    correlation = _NEIGHBOUR_SHARE * neighbours + (1 - _NEIGHBOUR_SHARE) * np.eye(mean.size)
    prior_weight = _PRIOR_IMAGES + len(mean)
    scatter = gaps.T @ gaps + prior_weight * np.outer(spread, spread) * correlation
    counts = teaching.sum(axis=0) + prior_weight

    suspects = []
    for index, example in enumerate(images):
        others = np.repeat(counts - teaching[index], 2)
        covariance = (scatter - np.outer(gaps[index], gaps[index])) / np.sqrt(np.outer(others, others))
        # A corrected point does not err together with the accepted points around it.
        origin = np.repeat(accepted[index], 2)
        covariance[origin[:, None] != origin] = 0
        present = known[index]
        coordinates = np.repeat(present, 2)
        precision = np.linalg.inv(covariance[np.ix_(coordinates, coordinates)])
        names = list(compress(images.scheme.names, present))
        on_image = dict(zip(names, reflected(fitted[index, present], example.mirrored), strict=True))
        best = _best_explanation(
            annotated[index, present], expected[index, present], precision, on_image, example.mirrored
        )
        score = float(np.sqrt(max(best.gain, 0) / best.points))
        suspects.append(Suspect(example.key, best.reason, best.landmark, score, best.repair))
    return suspects


def _clipped(gaps: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Gaps (count, n, 2) shortened so that mistakes do not teach the covariance to expect them.

    Returns them as (count, 2n) with 0 for NaN, and each landmark's usual length, which is `least` or more.
    """
    lengths = np.linalg.norm(gaps, axis=2)
    # A landmark that too few people placed is taken to be like the rest.
    seen = np.isfinite(lengths).sum(axis=0) >= _FOLDS
    medians, tails = (np.full(len(seen), each) for each in np.nanquantile(lengths, [0.5, 0.9]))
    if seen.any():
        medians[seen], tails[seen] = np.nanquantile(lengths[:, seen], [0.5, 0.9], axis=0)
    usual = np.maximum((medians + np.median(medians)) / 2, least)
    limits = np.maximum(_CLIP_USUAL * usual, _CLIP_TAIL * tails)
    clipped = gaps * (limits / np.maximum(lengths, limits))[..., None]
    return np.nan_to_num(clipped).reshape(len(gaps), -1), usual


def _best_explanation(
    annotated: np.ndarray,
    expected: np.ndarray,
    precision: np.ndarray,
    fit: dict[str, np.ndarray],
    mirrored: bool,
) -> _Explanation:
    """The repair that helps most, for points (n, 2) whose differences have this precision (2n, 2n).

    `fit` has the expected points on the image itself, by name, and `mirrored` is the example's hand.
    """
    names = list(fit)

    def misfit(points: np.ndarray) -> float:
        gap = (points - expected).ravel()
        return float(gap @ precision @ gap)

    count = len(annotated)
    in_order = np.arange(count)
    before = misfit(annotated)
    gradients = (precision @ (annotated - expected).ravel()).reshape(count, 2)
    blocks = precision.reshape(count, 2, count, 2).transpose(0, 2, 1, 3)
    diagonal = blocks[in_order, in_order]
    farthest = names[int(np.linalg.norm(annotated - expected, axis=1).argmax())]

    strays = np.einsum("ia,iab,ib->i", gradients, np.linalg.inv(diagonal), gradients)
    stray = names[int(strays.argmax())]
    found = [
        _Explanation("a stray point", stray, Repair("Move", proposed={stray: fit[stray]}), strays.max(), 1)
    ]

    moves = annotated - annotated[:, None]  # [i, j] takes i to j's place
    curvature = diagonal[:, None] + diagonal - blocks - blocks.transpose(1, 0, 2, 3)
    swaps = -2 * np.einsum("ija,ija->ij", moves, gradients[:, None] - gradients)
    swaps -= np.einsum("ija,ijab,ijb->ij", moves, curvature, moves)
    first, second = (names[each] for each in np.unravel_index(swaps.argmax(), swaps.shape))
    swap = Repair("Swap", {first: second, second: first})
    found.append(_Explanation(f"swapped with {second}", first, swap, swaps.max(), 2, _SWAP_EVIDENCE))

    if count > 2:  # a pose takes any two points anywhere
        nearest = linear_sum_assignment(cdist(expected, annotated, "sqeuclidean"))[1]
        orders = [order for order in (nearest, in_order[::-1]) if (order != in_order).sum() > 2]
        posed = misfit(align(annotated, expected))
        flipped = misfit(align(reflected(annotated, True), expected))
        is_flipped = flipped < posed / 2 and thinness(expected) > _FLAT
        refit = Repair("Refit", proposed=fit)
        remedy = Repair("Mirror", mirrored=not mirrored) if is_flipped else refit
        # A symmetric object's left and right may be swapped, so an order that explains it all comes first.
        order = min(orders, key=lambda order: misfit(annotated[order]), default=in_order)
        if misfit(annotated[order]) < _EXPLAINED * max(2 * count, flipped if is_flipped else 0):
            remedy = Repair("Reorder", dict(zip(names, (names[each] for each in order), strict=True)))
        misordered = partial(
            _Explanation, "mirrored or reversed order", farthest, remedy, evidence=_ORDER_EVIDENCE
        )
        for order in orders:
            # Reordered neighbours move against each other, which counts each about twice.
            found.append(misordered(before - misfit(annotated[order]), 2 * (order != in_order).sum()))
        if is_flipped:
            found.append(misordered(before - flipped, count))
        found.append(_Explanation("a good shape in the wrong place", farthest, refit, before - posed, 2))
    return max(found, key=lambda each: each.gain * each.evidence)

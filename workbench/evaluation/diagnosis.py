"""Explaining how an annotation differs from a held-out fit.

The differences between people's points and held-out fits have a covariance, which captures that neighbouring
points err together. A mistake is a simple repair, such as a swap, that makes those differences far likelier.
"""

from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from workbench.data.example import Key, State
from workbench.data.image_set import ImageSet
from workbench.evaluation.repairs import Repair
from workbench.geometry.pose import object_size, reflected, similarity, transform
from workbench.geometry.procrustes import align, procrustes_mean, thinness
from workbench.geometry.shape_prior import smooth_covariance

LEAST_USUAL = 1e-3
"""The smallest difference that can count as usual, as a share of the object's size. It keeps scores finite."""
_CLICK_ERROR = 0.5  # pixels: the same floor for small objects, since no one places a point more exactly
_FEWEST_PLACED = 4  # points in all; with fewer, the covariance must learn from accepted points too
_FEWEST_SEEN = 3  # placements of a landmark, from which its own usual difference can be measured

# Before the covariance is learned, each difference is clipped to the larger of these two lengths. With higher
# limits the mistakes would teach it to expect mistakes; with lower ones, hard images would look wrong.
_CLIP_USUAL = 3.0  # times the landmark's usual difference
_CLIP_TAIL = 1.5  # times its 90th percentile

# A few images cannot fill a covariance, so it starts from a prior in which nearby landmarks err together.
_NEIGHBOUR_SHARE = 0.6  # of the prior's variance, which nearby landmarks have in common
_NEIGHBOUR_REACH = 0.2  # of the object's size: how near those are
_PRIOR_IMAGES = 20  # the prior counts as this many images, and one more for each landmark

# Moving a stray point can explain any difference there, while a swap or a reordering fits only if it is the real
# cause. So when repairs compete, the gains of those two are multiplied by these factors.
_SWAP_EVIDENCE = 1.5
_ORDER_EVIDENCE = 1.4
_EXPLAINED = 4  # a reordering is offered if it leaves less than this many times a right annotation's misfit
_FLAT = 0.02  # of `thinness`: a thinner shape looks like its own mirror image, so it is never called mirrored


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


def diagnose_all(
    images: ImageSet, shapes: np.ndarray, fitted: np.ndarray, trusted: np.ndarray
) -> list[Suspect]:
    """The best repair of every example, scored by the covariance of all the other examples' differences.

    `shapes` and `fitted` (count, n, 2) are the annotations and their held-out fits, with mirrored ones reflected.
    The covariance learns only from those that are `trusted` (count,).
    """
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
    if (teaching & ~accepted).sum() >= _FEWEST_PLACED:
        teaching &= ~accepted
    least = max(_CLICK_ERROR / np.median([object_size(shape) for shape in shapes]), LEAST_USUAL)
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
    seen = np.isfinite(lengths).sum(axis=0) >= _FEWEST_SEEN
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

    `fit` has the expected points on the image itself, by name, and `mirrored` says whether the example is marked so.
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

    moves = annotated - annotated[:, None]  # [i, j] is the move that takes point i to point j's place
    curvature = diagonal[:, None] + diagonal - blocks - blocks.transpose(1, 0, 2, 3)
    swaps = -2 * np.einsum("ija,ija->ij", moves, gradients[:, None] - gradients)
    swaps -= np.einsum("ija,ijab,ijb->ij", moves, curvature, moves)
    first, second = (names[each] for each in np.unravel_index(swaps.argmax(), swaps.shape))
    swap = Repair("Swap", {first: second, second: first})
    found.append(_Explanation(f"swapped with {second}", first, swap, swaps.max(), 2, _SWAP_EVIDENCE))

    if count > 2:  # any two points can be posed onto any other two, so they have no order to get wrong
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

"""Animals seen from either side, whose landmarks have left and right names, and whose far side is hidden.

An animal that faces the other way is the mirror image of the same picture, with the names exchanged. So the model
learns a near side from all the images, and gives it the left or the right names by the hand that it finds.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.contracts.search import Start
from workbench.contracts.training import TrainingSet
from workbench.data.scheme import Scheme
from workbench.geometry.mirror_images import find_mirrored_shapes
from workbench.geometry.pins import Pins
from workbench.geometry.pose import as_complex, make_pose, reflected, similarity, transform
from workbench.geometry.procrustes import procrustes_mean
from workbench.model.search import Search

_SAME_PLACE = 0.15  # of the object's size: twins in two mean shapes are nearer than this, though limbs move
_TURNS = np.linspace(0, 2 * np.pi, 12, endpoint=False)  # from which two shapes are matched
# Twins are usually listed in the same order, so that pairing wins unless it is this much worse.
_IN_ORDER = 1.5


class BodySides(NamedTuple):
    """Which of n landmarks are each other's twins. A model file uses these names."""

    twins: np.ndarray  # (n,): each landmark's name in the mirror image; its own if it has no twin
    seen: np.ndarray  # (m,), in rising order: the landmarks that ever show in the model's own hand

    def chosen(self, mirrored: bool) -> np.ndarray:
        """The landmarks (m,) that are fitted in this hand."""
        return self.twins[self.seen] if mirrored else self.seen

    def filled(self, points: np.ndarray) -> np.ndarray:
        """`points` (n, 2), with each that is NaN at the place of its twin."""
        return np.where(np.isnan(points), points[self.twins], points)

    def training_set(self, examples: TrainingSet, mirrored: np.ndarray) -> TrainingSet:
        """The examples under the names of the model's own hand. The `mirrored` (count,) are already turned over."""
        images = [
            each.of_landmarks(self.twins) if flip else each
            for each, flip in zip(examples.images, mirrored, strict=True)
        ]
        unpaired = examples.scheme.model_copy(update={"mirror_pairs": ()})
        return replace(examples, images=images, scheme=unpaired).of_landmarks(self.seen)

    def lead(self, search: Callable[[Start, Pins], Search], start: Start, pins: Pins) -> Search:
        """A `search` of the landmarks that can show. Each of the others lies on its twin, and does not show."""
        chosen = self.chosen(start.mirrored)
        sources = np.full(len(self.twins), -1)
        sources[chosen] = np.arange(len(chosen))
        is_fitted = sources >= 0
        sources = np.where(is_fitted, sources, sources[self.twins])

        own_pins = pins.subset(is_fitted[pins.indices])
        own = search(
            Start(start.points[chosen], start.pose), replace(own_pins, indices=sources[own_pins.indices])
        )
        found = own.widened(lambda points: points[sources], sources)
        shows = is_fitted * (1.0 if found.certainty.shows is None else found.certainty.shows)
        estimate = found.estimate and replace(found.estimate, shows=is_fitted * found.estimate.shows)
        return replace(found, certainty=replace(found.certainty, shows=shows), estimate=estimate)


def find_sides(scheme: Scheme, shapes: np.ndarray, marked: np.ndarray) -> tuple[BodySides, np.ndarray] | None:
    """The sides of `shapes` (count, n, 2), which are NaN where unknown, and which shapes (count,) are mirrored.

    It is None unless the shapes fall into two groups that show different landmarks, and are then mirror images.
    The mirrored group is the one that agrees best with those already `marked` (count,) so.
    """
    known = np.isfinite(shapes[..., 0])
    if known.all() or len(shapes) < 2:
        return None
    by_landmarks = np.linalg.svd(known - known.mean(axis=0), full_matrices=False)[0][:, 0] > 0
    for group in (by_landmarks, find_mirrored_shapes(shapes)):
        unmarked = group ^ marked
        mirrored = group ^ (unmarked.mean() > 0.5 or (unmarked.mean() == 0.5 and unmarked[0]))
        if (
            0 < mirrored.mean() < 1
            and (twins := _twins(scheme, shapes[~mirrored], shapes[mirrored])) is not None
        ):
            seen = known[~mirrored].any(axis=0) | known[mirrored].any(axis=0)[twins]
            return BodySides(twins, np.flatnonzero(seen)), mirrored
    return None


def _twins(scheme: Scheme, own: np.ndarray, others: np.ndarray) -> np.ndarray | None:
    """Each landmark's twin (n,), if the shapes `others` are the mirror images of `own` under other names."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    own_rates, other_rates = (np.isfinite(each[..., 0]).mean(axis=0) for each in (own, others))
    left = np.flatnonzero(own_rates - other_rates >= 0.5)
    right = np.flatnonzero(other_rates - own_rates >= 0.5)
    if not (len(left) and len(right)):
        return None
    first = procrustes_mean(own)
    second = procrustes_mean(others)
    placed = np.isfinite(first[:, 0])
    also_placed = np.isfinite(second[:, 0])
    left = left[placed[left]]
    right = right[also_placed[right]]
    shared = np.setdiff1d(np.flatnonzero(placed & also_placed), [*left, *right])
    if len(shared) + min(len(left), len(right)) < 3 or not (len(left) and len(right)):
        return None

    def misfit(pairs: np.ndarray, shape: np.ndarray) -> tuple[float, np.ndarray]:
        """The root mean square gap once `shape` is aligned by the `pairs` (2, k), and the aligned shape."""
        ours, theirs = (np.concatenate([shared, each]) for each in pairs)
        aligned = transform(similarity(shape[theirs], first[ours]), shape)
        return float(np.sqrt(np.square(aligned[theirs] - first[ours]).sum(axis=1).mean())), aligned

    def matched(shape: np.ndarray) -> tuple[float, np.ndarray]:
        """The misfit and the pairs (2, k) of the best matching: iterated closest points, from every turn."""
        found = []
        for turn in _TURNS:
            aligned = transform(make_pose(angle=turn), shape)
            for _ in range(4):
                gaps = np.abs(as_complex(first)[left, None] - as_complex(aligned)[right])
                rows, columns = linear_sum_assignment(gaps**2)
                pairs = np.array([left[rows], right[columns]])
                cost, aligned = misfit(pairs, shape)
            found.append((cost, pairs))
        cost, pairs = min(found, key=lambda each: each[0])
        if (
            len(left) == len(right)
            and (in_order := misfit(np.array([left, right]), shape)[0]) < _IN_ORDER * cost
        ):
            return min(cost, in_order), np.array([left, right])
        return cost, pairs

    flipped = reflected(second, True)
    cost, pairs = matched(flipped)
    if not cost < min(_SAME_PLACE, matched(second)[0]):
        return None
    declared = scheme.mirror_order()
    if declared is not None and np.isin(declared[left], right).any():
        return declared
    gaps = np.linalg.norm(misfit(pairs, flipped)[1][pairs[1]] - first[pairs[0]], axis=1)
    ours, theirs = pairs[:, gaps < 2 * _SAME_PLACE]
    twins = np.arange(len(first))
    twins[ours] = theirs
    twins[theirs] = ours
    return twins if len(ours) else None

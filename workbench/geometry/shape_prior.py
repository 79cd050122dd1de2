"""A Gaussian over whole shapes that is usable from one example upward."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from workbench.geometry.pins import Pins
from workbench.geometry.pose import invert, similarity, transform
from workbench.geometry.procrustes import procrustes_mean, similarity_modes, to_tangent

# Lengths are shares of the object's size.
_ASSUMED_DEVIATION = 0.03  # of a coordinate between specimens; it counts as one more shape
_UNSEEN_REACH = 0.3  # over which deformations that the sample has not shown are smooth
_UNSEEN_ROUGHNESS = 0.05  # the variance of a landmark on its own, where theirs is 1
_UNSEEN_FLOOR = 0.05  # their variance as a share of the sample's, however many shapes there are
_UNSEEN_SHAPES = 2  # that share is raised by this over the number of shapes
_JOINTED_DEVIATION = 0.02  # replaces the assumed deviation for an object with limbs
_POOLED_SHAPES = 3  # each landmark's own variance takes this many shapes' worth of the mean of all
_LONE = 0.3  # a landmark this far from its nearest moves on its own as much as with the others
_IMPUTATION_ROUNDS = 3  # of estimating unknown points and the covariance in turn
_AT_PIN = 1e-3  # pixels: points this near their pins need no solve
_MOST_CONDITIONS = 300  # known points that the others are estimated from; the time grows with the cube


def smooth_correlation(points: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    """How alike (points, others) a deformation that is smooth over `reach` is at two places: Matérn's 3/2 kernel."""
    distances = cdist(points, others) * (np.sqrt(3) / reach)
    return (1 + distances) * np.exp(-distances)


def smooth_covariance(shape: np.ndarray, reach: float) -> np.ndarray:
    """The covariance (2n, 2n), of unit variance, of deformations that are smooth over `reach`."""
    covariance = np.zeros((2 * len(shape), 2 * len(shape)))
    covariance[::2, ::2] = covariance[1::2, 1::2] = smooth_correlation(shape, shape, reach)
    return covariance


@dataclass(frozen=True)
class ShapePrior:
    """The sample covariance, plus smooth deformations that the sample is too small to have shown."""

    mean: np.ndarray  # (n, 2), centred, of size 1
    covariance: np.ndarray  # (2n, 2n), with some freedom of pose

    @classmethod
    def learn(
        cls,
        shapes: np.ndarray,
        mean: np.ndarray | None = None,
        widening: float = 1.0,
        steadiness: np.ndarray | None = None,
    ) -> Self:
        """From shapes (count, n, 2), in which unknown points are NaN.

        It is centred on `mean` if one is given. `widening` scales the variance of unseen deformations.
        With a `steadiness` (n,), the object is taken to have limbs: shapes are aligned by those weights, unseen
        deformations are as large at each landmark as its own variation, and a lone landmark moves alone.
        """
        if mean is None:
            mean = procrustes_mean(shapes)
        offsets = np.array([to_tangent(shape, mean, steadiness) - mean for shape in shapes]).reshape(
            len(shapes), -1
        )
        unknown = np.isnan(offsets)
        offsets = np.nan_to_num(offsets)
        squares = np.square(offsets).sum() + _ASSUMED_DEVIATION**2 * mean.size
        variance = squares / ((~unknown).sum() + mean.size)
        pose = similarity_modes(mean)
        unseen = smooth_covariance(mean, _UNSEEN_REACH) + _UNSEEN_ROUGHNESS * np.eye(mean.size)
        if steadiness is not None:
            unseen = _jointed(unseen, mean, offsets, unknown)
            variance = (np.square(offsets).sum() + _JOINTED_DEVIATION**2 * mean.size) / max(
                (~unknown).sum() - mean.size, mean.size
            )
        unseen += len(mean) * pose.T @ pose
        unseen *= widening * variance * (_UNSEEN_FLOOR + _UNSEEN_SHAPES / len(shapes))
        covariance = unseen + offsets.T @ offsets / len(shapes)
        for _ in range(_IMPUTATION_ROUNDS if unknown.any() else 0):
            for offset, gaps in zip(offsets, unknown, strict=True):
                if gaps.any():
                    known = np.flatnonzero(~gaps[::2])
                    seen = (2 * known[_telling(mean, known), None] + (0, 1)).ravel()
                    links = covariance[seen].T
                    offset[gaps] = links[gaps] @ np.linalg.solve(links[seen], offset[seen])
            covariance = unseen + offsets.T @ offsets / len(shapes)
        return cls(mean, covariance)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Its arrays, under the names that a model file gives them."""
        return {"mean": self.mean, "covariance": self.covariance}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `to_arrays`."""
        return cls(arrays["mean"], arrays["covariance"])

    def precision(self) -> np.ndarray:
        """The inverse covariance (2n, 2n) with pose left free, to weigh against other evidence."""
        pose = similarity_modes(self.mean)
        return np.linalg.inv(self.covariance + self.mean.size * pose.T @ pose)

    def pull(self, points: np.ndarray, pins: Pins, mirrored: bool = False) -> np.ndarray:
        """Move pinned points to their pins, and the others as they would follow."""
        if not len(pins):
            return points
        pulled = points.copy()
        if np.abs(points[pins.indices] - pins.positions).max() > _AT_PIN:
            pose = similarity(self.mean, points, mirrored)
            undo = invert(pose)
            telling = pins.subset(_telling(self.mean, pins.indices))
            pulled = transform(pose, telling.moved(undo).pull(transform(undo, points), self.covariance))
        exact = pins.exact()
        pulled[exact.indices] = exact.positions
        return pulled

    def through(self, pins: Pins, mirrored: bool = False) -> np.ndarray:
        """The likeliest shape (n, 2) through two or more pins, in closed form."""
        pose = similarity(self.mean[pins.indices], pins.positions, mirrored)
        return self.pull(transform(pose, self.mean), pins, mirrored)

    def complete(self, points: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """`points` with each NaN filled in."""
        return self.through(Pins.where_known(points), mirrored) if np.isnan(points).any() else points


def _telling(mean: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which of the landmarks `known` (k,) to estimate the others from, as a mask.

    All, unless there are hundreds. Then those nearest an unknown landmark, which say most, and a spread of the rest.
    """
    if len(known) <= _MOST_CONDITIONS:
        return np.ones(len(known), bool)
    gaps = cdist(mean[known], np.delete(mean, known, axis=0)).min(axis=1, initial=np.inf)
    chosen = np.zeros(len(known), bool)
    chosen[np.argsort(gaps)[: _MOST_CONDITIONS // 2]] = True
    chosen[np.linspace(0, len(known) - 1, _MOST_CONDITIONS // 2).astype(int)] = True
    return chosen


def _jointed(unseen: np.ndarray, mean: np.ndarray, offsets: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Unseen deformations (2n, 2n) of about unit variance, reshaped for an object with limbs."""
    squares = np.square(offsets).sum(axis=0).reshape(-1, 2).sum(axis=1)
    counts = (~unknown).sum(axis=0).reshape(-1, 2).sum(axis=1)
    overall = squares.sum() / counts.sum() + 1e-12
    ratios = (squares / overall + 2 * _POOLED_SHAPES) / (counts + 2 * _POOLED_SHAPES)
    gaps = np.sort(np.linalg.norm(mean[:, None] - mean, axis=2), axis=1)[:, 1]
    alone = np.minimum(gaps / _LONE, 0.5) - _UNSEEN_ROUGHNESS + 0.01
    deviations = np.repeat(np.sqrt(ratios), 2)
    return np.outer(deviations, deviations) * (unseen + np.diag(np.repeat(alone, 2)))

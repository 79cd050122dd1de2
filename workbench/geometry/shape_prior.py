"""A Gaussian over whole shapes that is usable from one example upward."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.geometry.pins import Pins
from workbench.geometry.pose import invert, similarity, transform
from workbench.geometry.procrustes import procrustes_mean, similarity_modes, to_tangent


def smooth_covariance(shape: np.ndarray, reach: float) -> np.ndarray:
    """The covariance (2n, 2n), of unit variance, of deformations that are smooth over `reach`."""
    distances = np.linalg.norm(shape[:, None] - shape, axis=2) * np.sqrt(3) / reach
    return np.kron((1 + distances) * np.exp(-distances), np.eye(2))


@dataclass(frozen=True)
class ShapePrior:
    """The sample covariance, plus smooth deformations that the sample is too small to have shown."""

    mean: np.ndarray  # (n, 2), centred, of size 1
    covariance: np.ndarray  # (2n, 2n), with some freedom of pose

    @classmethod
    def learn(cls, shapes: np.ndarray) -> Self:
        """From shapes (count, n, 2), in which unknown points are NaN."""
        mean = procrustes_mean(shapes)
        offsets = np.array([to_tangent(shape, mean) - mean for shape in shapes]).reshape(len(shapes), -1)
        unknown, offsets = np.isnan(offsets), np.nan_to_num(offsets)
        pose = similarity_modes(mean)
        spread = (np.square(offsets).sum() + 0.03**2 * mean.size) / ((~unknown).sum() + mean.size)
        unseen = smooth_covariance(mean, 0.3) + 0.05 * np.eye(mean.size) + len(mean) * pose.T @ pose
        unseen *= spread * (0.05 + 2 / len(shapes))
        covariance = unseen + offsets.T @ offsets / len(shapes)
        for _ in range(3 * unknown.any()):
            for offset, gaps in zip(offsets, unknown, strict=True):
                if gaps.any():
                    seen = covariance[:, ~gaps]
                    offset[gaps] = seen[gaps] @ np.linalg.solve(seen[~gaps], offset[~gaps])
            covariance = unseen + offsets.T @ offsets / len(shapes)
        return cls(mean, covariance)

    def pull(self, points: np.ndarray, pins: Pins) -> np.ndarray:
        """Move pinned points to their pins, and the others as they would follow."""
        if not len(pins):
            return points
        pulled = points.copy()
        if np.abs(points[pins.indices] - pins.positions).max() > 1e-3:
            pose = similarity(self.mean, points)
            undo = invert(pose)
            pulled = transform(pose, pins.moved(undo).pull(transform(undo, points), self.covariance))
        exact = pins.exact()
        pulled[exact.indices] = exact.positions
        return pulled

    def through(self, pins: Pins) -> np.ndarray:
        """The likeliest shape through two or more pins, in closed form."""
        return self.pull(transform(similarity(self.mean[pins.indices], pins.positions), self.mean), pins)

    def complete(self, points: np.ndarray) -> np.ndarray:
        """`points` with each NaN filled in."""
        return self.through(Pins.where_known(points)) if np.isnan(points).any() else points

"""The area that an object covers, as a Gaussian. Unlike its points, that is the same if a fit is turned end for end."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

SAME_OBJECT = 0.7
"""Two shapes with more overlap than this lie on one object. A lower limit would merge long objects that touch."""

_LEAST_WIDTH = 0.25  # of a shape's radius, added on every side, so that points in a line still cover an area
_BODY = 2.0  # standard deviations from the centre of a footprint to the edge of the object
_SAMPLES = 48  # places on an object at which `covered_by` looks; more are slower and more exact

# Those places, in the spiral of a sunflower's seeds, which fills the unit disc evenly.
_SEEDS = np.sqrt((np.arange(_SAMPLES) + 0.5) / _SAMPLES) * np.exp(
    1j * np.pi * (3 - 5**0.5) * np.arange(_SAMPLES)
)
_DISC = np.column_stack([_SEEDS.real, _SEEDS.imag])


class Footprints(NamedTuple):
    """The footprints of several shapes."""

    centres: np.ndarray  # (count, 2)
    covariances: np.ndarray  # (count, 2, 2)

    @classmethod
    def of(cls, shapes: Sequence[np.ndarray]) -> Self:
        """From shapes (n, 2) with no NaN."""
        points = np.array(shapes)
        centres = points.mean(axis=1)
        offsets = points - centres[:, None]
        covariances = offsets.swapaxes(1, 2) @ offsets / points.shape[1]
        widths = _LEAST_WIDTH**2 * np.trace(covariances, axis1=1, axis2=2) + 1e-6
        return cls(centres, covariances + widths[:, None, None] * np.eye(2))

    def overlaps(self, others: "Footprints") -> np.ndarray:
        """Bhattacharyya coefficients (count, others): 1 for the same area, and near 0 for shapes apart."""
        joint = (self.covariances[:, None] + others.covariances) / 2
        squares = _mahalanobis(self.centres[:, None] - others.centres, joint)
        areas = np.sqrt(np.outer(_determinants(self.covariances), _determinants(others.covariances)))
        return np.exp(-squares / 8) * np.sqrt(areas / _determinants(joint))

    def covered_by(self, others: "Footprints") -> np.ndarray:
        """The share (count,) of each body that lies on any of the `others`."""
        places = self.centres[:, None] + _BODY * _DISC @ np.linalg.cholesky(self.covariances).swapaxes(1, 2)
        return (others.distances(places) < _BODY).any(axis=2).mean(axis=1)

    def distances(self, places: np.ndarray) -> np.ndarray:
        """How many deviations (..., count) places (..., 2) lie from each centre. A body reaches to about 2."""
        return np.sqrt(_mahalanobis(places[..., None, :] - self.centres, self.covariances))


def radius(points: np.ndarray) -> float:
    """The root mean square distance of points (n, 2) from their centre. Unlike a box, it ignores turning."""
    offsets = points - points.sum(axis=0) / len(points)
    return float(np.vdot(offsets, offsets) / len(points)) ** 0.5


def _mahalanobis(gaps: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Squared lengths (...) of `gaps` (..., 2) under `covariances` (..., 2, 2)."""
    down = gaps[..., 0]
    across = gaps[..., 1]
    products = (
        covariances[..., 1, 1] * down**2
        - 2 * covariances[..., 0, 1] * down * across
        + covariances[..., 0, 0] * across**2
    )
    return products / _determinants(covariances)


def _determinants(covariances: np.ndarray) -> np.ndarray:
    """Written out, as a tracker asks for these at every frame, and LAPACK is slow on such small matrices."""
    return covariances[..., 0, 0] * covariances[..., 1, 1] - covariances[..., 0, 1] ** 2

"""Pins: landmarks whose positions are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.geometry.pose import transform

_IDENTITY = np.eye(2)


@dataclass(frozen=True)
class Pins:
    """Known landmarks. A zero covariance, as for a person's click, makes a pin exact."""

    indices: np.ndarray  # (k,)
    positions: np.ndarray  # (k, 2)
    covariances: np.ndarray  # (k, 2, 2)

    @classmethod
    def at(cls, positions: Mapping[int, Sequence[float] | np.ndarray], spread: float = 0.0) -> Self:
        """Pins from {landmark index: (row, column)}, with a standard deviation of `spread` pixels."""
        return cls(
            np.array(list(positions), dtype=np.intp),
            np.array(list(positions.values()), dtype=np.float64).reshape(len(positions), 2),
            np.full((len(positions), 1, 1), spread**2) * _IDENTITY,
        )

    @classmethod
    def where_known(cls, points: np.ndarray) -> Self:
        """Exact pins on every point that is not NaN."""
        return cls.at(
            {int(index): points[index] for index in np.flatnonzero(np.isfinite(points).all(axis=1))}
        )

    def __len__(self) -> int:
        return len(self.indices)

    def moved(self, pose: np.ndarray) -> "Pins":
        """These pins, with their covariances, where `pose` takes them."""
        if not len(self):
            return self
        linear = pose[:2, :2]
        return Pins(
            self.indices,
            transform(pose, self.positions),
            linear @ self.covariances @ linear.T if self.covariances.any() else self.covariances,
        )

    def exact(self) -> "Pins":
        """Those with no spread."""
        if not self.covariances.any():
            return self
        return self.subset(np.flatnonzero(~self.covariances.any(axis=(1, 2))))

    def subset(self, chosen: np.ndarray) -> "Pins":
        """Those that a mask or indices choose."""
        return Pins(self.indices[chosen], self.positions[chosen], self.covariances[chosen])

    def distances(self, points: np.ndarray) -> np.ndarray:
        """How far (k,) each is from its landmark in `points` (n, 2)."""
        return np.linalg.norm(points[self.indices] - self.positions, axis=1)

    def mostly_beyond(self, points: np.ndarray, distance: float) -> bool:
        """Whether most are over `distance` from their landmarks in `points` (n, 2), which then have the wrong pose.

        One far pin may be one wrong point, such as the other paw, and says nothing of the pose.
        """
        return len(self) > 1 and bool(np.mean(self.distances(points) > distance) > 0.5)

    def covariance(self) -> np.ndarray:
        """The joint covariance (2k, 2k)."""
        each = np.arange(len(self))
        joint = np.zeros((len(self), 2, len(self), 2))
        joint[each, :, each] = self.covariances
        return joint.reshape(2 * len(self), 2 * len(self))

    def gains(self, covariance: np.ndarray, unit: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """For shapes with a `covariance` (2n, 2n), in multiples of `unit` squared: the pins' covariance with
        every coordinate (2k, 2n), and how far each coordinate follows a pin's gap (2k, 2n)."""
        links = covariance.reshape(-1, 2, len(covariance))[self.indices].reshape(2 * len(self), -1)
        among = links.reshape(len(links), -1, 2)[:, self.indices].reshape(len(links), -1)
        return links, np.linalg.inv(among + self.covariance() / unit**2) @ links

    def pull(self, points: np.ndarray, covariance: np.ndarray, unit: float = 1.0) -> np.ndarray:
        """`points` conditioned on the pins, as the mean of a Gaussian."""
        gaps = (self.positions - points[self.indices]).ravel()
        return points + (gaps @ self.gains(covariance, unit)[1]).reshape(-1, 2)

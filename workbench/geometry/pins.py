"""Pins: landmarks whose positions are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.geometry.pose import transform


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
            np.tile(spread**2 * np.eye(2), (len(positions), 1, 1)),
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
        if not len(self):
            return self
        linear = pose[:2, :2]
        return Pins(self.indices, transform(pose, self.positions), linear @ self.covariances @ linear.T)

    def exact(self) -> "Pins":
        chosen = ~self.covariances.any(axis=(1, 2))
        return Pins(self.indices[chosen], self.positions[chosen], self.covariances[chosen])

    def coordinates(self) -> np.ndarray:
        """Where the pins' rows and columns stand in a flattened shape."""
        return (2 * self.indices[:, None] + (0, 1)).ravel()

    def covariance(self) -> np.ndarray:
        """The joint covariance (2k, 2k)."""
        return np.einsum("ij,iab->iajb", np.eye(len(self)), self.covariances).reshape(
            2 * len(self), 2 * len(self)
        )

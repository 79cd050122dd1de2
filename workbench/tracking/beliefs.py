"""What is believed of where each landmark is: a few Gaussians, and some chance that it is at none of them."""

from typing import NamedTuple, Self

import numpy as np

from workbench.geometry.sampling import kernel

_HYPOTHESES = 4  # places kept for each landmark. With two, a limb that passes another is not won back.
_ANYWHERE = 0.5  # object sizes: the side of the square in which a landmark that has gone astray may be


class Belief(NamedTuple):
    """For each of n landmarks, k places where it may be. A row of `weights` and its `astray` sum to 1."""

    places: np.ndarray  # (n, k, 2), in pixels
    variances: np.ndarray  # (n, k), on each axis, in square pixels
    weights: np.ndarray  # (n, k)
    astray: np.ndarray  # (n,): the chance that the landmark is at none of its places

    @classmethod
    def at(cls, points: np.ndarray, variances: np.ndarray | float, astray: np.ndarray | float = 0.0) -> Self:
        """One place for each landmark, at `points` (n, 2)."""
        each = np.ones(len(points))
        return cls(points[:, None], (variances * each)[:, None], (each - astray)[:, None], astray * each)

    @classmethod
    def of(cls, places: np.ndarray, variances: np.ndarray, weights: np.ndarray, astray: np.ndarray) -> Self:
        """From any number of places, whose weights need not sum to 1. Those that overlap are merged."""
        count = len(places)
        merged = np.empty((count, _HYPOTHESES, 2))
        spreads = np.empty((count, _HYPOTHESES))
        masses = np.empty((count, _HYPOTHESES))
        # The tiny weight keeps a landmark's places when all of them have been ruled out.
        weights = weights.astype(np.float64) + 1e-100
        _merge(places.astype(np.float64), variances.astype(np.float64), weights, merged, spreads, masses)
        totals = masses.sum(axis=1) + astray
        return cls(merged, spreads, masses / totals[:, None], astray / totals)

    def times(self, other: "Belief", size: float) -> "Belief":
        """What follows from this belief and an independent one, about an object `size` pixels across."""
        count = len(self.places)
        variances = self.variances[:, :, None] + other.variances[:, None]
        gaps = other.places[:, None] - self.places[:, :, None]
        gains = self.variances[:, :, None] / variances
        densities = np.exp(-np.square(gaps).sum(axis=3) / (2 * variances)) / (2 * np.pi * variances)
        agreements = self.weights[:, :, None] * other.weights[:, None] * densities * (_ANYWHERE * size) ** 2
        between = self.places[:, :, None] + gains[..., None] * gaps
        # Either both are right, or one is and the other has gone astray, or both have.
        return Belief.of(
            np.hstack([between.reshape(count, -1, 2), self.places, other.places]),
            np.hstack(
                [(gains * other.variances[:, None]).reshape(count, -1), self.variances, other.variances]
            ),
            np.hstack(
                [
                    agreements.reshape(count, -1),
                    self.weights * other.astray[:, None],
                    other.weights * self.astray[:, None],
                ]
            ),
            self.astray * other.astray,
        )

    def mean(self) -> np.ndarray:
        """The mean (n, 2) of each landmark's places."""
        weights = self.weights + 1e-100
        return (weights[..., None] * self.places).sum(axis=1) / weights.sum(axis=1, keepdims=True)

    def variance_about(self, points: np.ndarray, size: float) -> np.ndarray:
        """The expected squared error (n,), on each axis, of `points` (n, 2)."""
        squares = self.variances + np.square(self.places - points[:, None]).sum(axis=2) / 2
        return (self.weights * squares).sum(axis=1) + self.astray * (_ANYWHERE * size) ** 2 / 12


@kernel
def _merge(
    places: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
    merged: np.ndarray,
    spreads: np.ndarray,
    masses: np.ndarray,
) -> None:
    """Fill the last three arrays with each landmark's heaviest places. This uses up `weights`.

    Each takes in the places that are within a deviation of it, and keeps their mean and variance.
    """
    for landmark in range(len(places)):
        for slot in range(merged.shape[1]):
            best = 0
            for index in range(places.shape[1]):
                if weights[landmark, index] > weights[landmark, best]:
                    best = index
            mass = 0.0
            down = 0.0
            across = 0.0
            squares = 0.0
            for index in range(places.shape[1]):
                below = places[landmark, index, 0] - places[landmark, best, 0]
                beside = places[landmark, index, 1] - places[landmark, best, 1]
                square = below * below + beside * beside
                if square <= variances[landmark, index] + variances[landmark, best]:
                    weight = weights[landmark, index]
                    weights[landmark, index] = 0
                    mass += weight
                    down += weight * below
                    across += weight * beside
                    squares += weight * (variances[landmark, index] + square / 2)
            spread = variances[landmark, best]
            if mass > 0:
                down /= mass
                across /= mass
                spread = squares / mass - (down * down + across * across) / 2
            merged[landmark, slot, 0] = places[landmark, best, 0] + down
            merged[landmark, slot, 1] = places[landmark, best, 1] + across
            spreads[landmark, slot] = spread
            masses[landmark, slot] = mass

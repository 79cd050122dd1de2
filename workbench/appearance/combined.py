"""The combined appearance model of Edwards, Taylor and Cootes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.geometry.subspace import principal_subspace


@dataclass(frozen=True)
class Combined:
    """One more PCA over weighted shape parameters and texture parameters, which vary together."""

    mean: np.ndarray  # (shape modes + texture modes,)
    basis: np.ndarray  # (modes, shape modes + texture modes)
    variances: np.ndarray
    explained: np.ndarray  # each mode's share of the variance of both
    shape_modes: int
    shape_weight: float  # makes shape and texture vary equally in total

    @classmethod
    def learn(
        cls, shapes: np.ndarray, textures: np.ndarray, weights: np.ndarray, modes: int | None, variance: float
    ) -> Self:
        """From each training image's shape parameters and texture parameters."""
        shape_total, texture_total = (weights @ np.square(each).sum(axis=1) for each in (shapes, textures))
        shape_weight = float(np.sqrt(texture_total / shape_total)) if shape_total and texture_total else 1.0
        joined = np.hstack([shape_weight * shapes, textures])
        if not joined.size:
            return cls(np.zeros(0), np.zeros((0, 0)), np.zeros(0), np.zeros(0), 0, 1.0)
        subspace = principal_subspace(joined, weights, modes, variance)
        return cls(
            subspace.mean,
            subspace.basis,
            subspace.variances,
            subspace.explained(),
            shapes.shape[1],
            shape_weight,
        )

    def join(self, shape: np.ndarray, texture: np.ndarray) -> np.ndarray:
        """Combined parameters from shape and texture parameters."""
        return (np.concatenate([self.shape_weight * shape, texture], axis=-1) - self.mean) @ self.basis.T

    def split(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Shape parameters and texture parameters from combined ones."""
        joined = self.mean + parameters @ self.basis
        return joined[..., : self.shape_modes] / self.shape_weight, joined[..., self.shape_modes :]

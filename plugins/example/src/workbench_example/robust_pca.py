"""A texture model that dust, glare and labels in training images do not spoil."""

import numpy as np
from pydantic import Field

from workbench.api import Subspace, TextureModel, principal_subspace


class RobustPca(TextureModel):
    """PCA of textures whose outlying pixels are drawn in towards what the others predict."""

    name = "robust-pca"
    modes: int = Field(30, ge=1, le=1000, description="The most modes to keep.")
    cutoff: float = Field(3.0, gt=0, le=20, description="A pixel is an outlier past this many deviations.")
    rounds: int = Field(3, ge=1, le=50, description="How often outliers are sought afresh.")

    def learn(self, samples: np.ndarray, weights: np.ndarray) -> Subspace:
        expected = np.median(samples, axis=0)
        for _ in range(self.rounds):
            cleaned = expected + self._clipped(samples - expected)
            # Few modes here: with many, an outlier would get one of its own and look expected.
            rough = principal_subspace(cleaned, weights, max(1, min(self.modes, len(samples) // 8)))
            expected = rough.rebuild(rough.project(cleaned))
        return principal_subspace(expected + self._clipped(samples - expected), weights, self.modes)

    def _clipped(self, residuals: np.ndarray) -> np.ndarray:
        deviations = 1.4826 * np.median(np.abs(residuals), axis=0)  # a Gaussian's, from its median
        limits = self.cutoff * np.maximum(deviations, np.median(deviations))
        return np.clip(residuals, -limits, limits)

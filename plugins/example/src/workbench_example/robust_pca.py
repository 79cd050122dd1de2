"""A texture model that dust, glare and labels in training images do not spoil."""

import numpy as np
from pydantic import Field

from workbench.api import Subspace, TextureModel, principal_subspace

MEDIAN_TO_DEVIATION = 1.4826  # a Gaussian's standard deviation, over its median absolute deviation
# Outliers are sought with few modes. With many, an outlier would get one of its own and look expected.
SAMPLES_PER_ROUGH_MODE = 8


class RobustPca(TextureModel):
    """PCA of textures whose outlying pixels are drawn in towards what the others predict."""

    name = "robust-pca"
    modes: int = Field(30, ge=1, le=1000, description="The most modes to keep.")
    cutoff: float = Field(3.0, gt=0, le=20, description="A pixel is an outlier past this many deviations.")
    rounds: int = Field(3, ge=1, le=50, description="How often outliers are sought afresh.")

    def learn(self, samples: np.ndarray, weights: np.ndarray) -> Subspace:
        """The subspace of textures (count, pixels) with weights (count,), once they are cleaned."""
        rough_modes = max(1, min(self.modes, len(samples) // SAMPLES_PER_ROUGH_MODE))
        cleaned = self._clean(samples, expected=np.median(samples, axis=0))
        for _ in range(self.rounds):
            rough = principal_subspace(cleaned, weights, rough_modes)
            cleaned = self._clean(samples, expected=rough.rebuild(rough.project(cleaned)))
        return principal_subspace(cleaned, weights, self.modes)

    def _clean(self, samples: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """The samples, with each pixel brought within `cutoff` deviations of what is expected of it."""
        residuals = samples - expected
        deviations = MEDIAN_TO_DEVIATION * np.median(np.abs(residuals), axis=0)
        # A pixel that happens to vary little is still allowed the usual deviation.
        limits = self.cutoff * np.maximum(deviations, np.median(deviations))
        return expected + np.clip(residuals, -limits, limits)

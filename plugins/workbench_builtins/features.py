"""Features: what an appearance model sees of an image."""

import numpy as np
from pydantic import Field
from scipy.ndimage import gaussian_filter

from workbench.api import Feature
from workbench_builtins.histograms import orientation_histograms


class Grey(Feature):
    """Grey levels."""

    name = "grey"
    intensities = True

    def compute(self, image: np.ndarray) -> np.ndarray:
        return image


class Colour(Grey):
    """Red, green and blue."""

    name = "colour"
    colour = True


class GradientOrientations(Feature):
    """The direction of the gradient, which light changes little (Tzimiropoulos and others, 2012)."""

    name = "orientations"

    def compute(self, image: np.ndarray) -> np.ndarray:
        gradient = np.dstack(np.gradient(gaussian_filter(image[..., 0], 0.6)))
        strength = np.linalg.norm(gradient, axis=2, keepdims=True)
        # Where the image is flat the direction is noise, and it fades out.
        return gradient / (strength + strength.mean() + 1e-12)


class DenseHistograms(Feature):
    """A histogram of gradient directions around every pixel, in eight bins."""

    name = "histograms"
    smoothing: float = Field(
        1.0, ge=0, le=10, description="The radius that a histogram gathers over, in pixels."
    )

    def compute(self, image: np.ndarray) -> np.ndarray:
        histograms = gaussian_filter(orientation_histograms(image), self.smoothing, axes=(0, 1))
        strength = np.linalg.norm(histograms, axis=2, keepdims=True)
        return histograms / (strength + strength.mean() + 1e-12)

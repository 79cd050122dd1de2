"""Features: what an appearance model sees of an image."""

import numpy as np
from pydantic import Field
from skimage import filters

from workbench.api import Feature
from workbench_builtins.histograms import orientation_histograms

_GRADIENT_BLUR = 0.6  # in pixels: enough to calm the noise of a difference, without merging thin lines
_TINY = 1e-12  # keeps a blank image from dividing by zero


def _normalise_contrast(vectors: np.ndarray) -> np.ndarray:
    """Bring each pixel's vector (rows, columns, channels) towards unit length.

    Where the image is flat the direction is noise, so vectors weaker than the image's mean fade out.
    """
    strength = np.linalg.norm(vectors, axis=2, keepdims=True)
    return vectors / (strength + strength.mean() + _TINY)


class Grey(Feature):
    """Grey levels."""

    name = "grey"
    intensities = True

    def compute(self, image: np.ndarray) -> np.ndarray:
        """The intensities (rows, columns, channels) as they are."""
        return image


class Colour(Grey):
    """Red, green and blue."""

    name = "colour"
    colour = True


class GradientOrientations(Feature):
    """The direction of the gradient, which light changes little (Tzimiropoulos and others, 2012)."""

    name = "orientations"

    def compute(self, image: np.ndarray) -> np.ndarray:
        """The gradient's parts down and across (rows, columns, 2), from grey (rows, columns, 1)."""
        blurred = filters.gaussian(image[..., 0], _GRADIENT_BLUR, mode="reflect")
        return _normalise_contrast(np.dstack(np.gradient(blurred)))


class DenseHistograms(Feature):
    """A histogram of gradient directions around every pixel, in eight bins."""

    name = "histograms"
    smoothing: float = Field(
        1.0, ge=0, le=10, description="The radius that a histogram gathers over, in pixels."
    )

    def compute(self, image: np.ndarray) -> np.ndarray:
        """Histograms (rows, columns, 8), from grey (rows, columns, 1)."""
        histograms = filters.gaussian(
            orientation_histograms(image), self.smoothing, mode="reflect", channel_axis=-1
        )
        return _normalise_contrast(histograms)

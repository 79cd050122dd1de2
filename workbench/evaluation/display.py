"""The intensities that show as black and white, the same on the canvas, in overlays and in figures."""

import numpy as np

_SAMPLED_ROWS = 500  # enough to find a range, and quick on any image


def display_limits(pixels: np.ndarray) -> tuple[float, float]:
    """Black and white in the image's own units: 0 and 255 for bytes, and otherwise the range that it uses."""
    if pixels.dtype == np.uint8:
        return 0.0, 255.0
    some = pixels[:: max(1, len(pixels) // _SAMPLED_ROWS)]
    some = some[np.isfinite(some)]
    low = float(some.min()) if some.size else 0.0
    high = float(some.max()) if some.size else 0.0
    return low, high if high > low else low + 1


def stretched(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Intensities from 0 at the first limit to 1 at the second, clipped to that range. NaN stays."""
    low, high = limits
    return np.clip((values.astype(np.float32) - low) / (high - low), 0, 1)

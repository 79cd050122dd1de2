"""What the cascade sees of an image at one scale."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import RBFInterpolator

from workbench.api import Annotated, crop, make_pose, similarity
from workbench_builtins.histograms import BINS, describe, describe_sites, mean_strength, smoothed_histograms

_SIDE, _HUE_SIDE = 4, 3  # histograms across a patch; colour is seen at half the resolution
GREY_LENGTH = BINS * _SIDE**2
_HUE_WEIGHT = 0.8
_FLOOR = 0.4  # of the crop's mean gradient
_SITES = 100  # over the whole object
_HALVED = make_pose(2, shift=(0.5, 0.5))
NO_HUE = np.zeros((0, 3), np.float32)


def placed(mean_shape: np.ndarray, size: float) -> np.ndarray:
    """The mean shape at a size, with room around it for patches and for errors."""
    return (mean_shape - mean_shape.min(axis=0)) * size + 12 + 0.07 * size


def main_hue(mean_shape: np.ndarray, images: Sequence[Annotated]) -> np.ndarray:
    """The mix (1, 3) along which colour, apart from brightness, changes most; none for grey images."""
    landmarks, changes = placed(mean_shape, 32), []
    for each in images[:: max(1, len(images) // 30)]:
        picture = crop(
            each.image, similarity(landmarks, each.points), _extent(landmarks), np.eye(3, dtype=np.float32)
        )
        changes += [np.diff(picture, axis=axis).reshape(-1, 3) for axis in (0, 1)]
    colour = np.concatenate(changes)
    brightness = colour.mean(axis=1, keepdims=True)
    variances, directions = np.linalg.eigh(np.cov((colour - brightness).T))
    return directions.T[-1:].astype(np.float32).copy() if variances[-1] > 0.02 * brightness.var() else NO_HUE


def site_weights(mean_shape: np.ndarray) -> np.ndarray:
    """Complex weights (sites, n) of a grid over and around the object, which bends with the landmarks."""
    low, high = mean_shape.min(axis=0) - 0.15, mean_shape.max(axis=0) + 0.15
    spacing = np.sqrt(np.prod(high - low) / _SITES)
    axes = (np.arange(first + spacing / 2, last, spacing) for first, last in zip(low, high, strict=True))
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    weights = RBFInterpolator(mean_shape, np.eye(len(mean_shape)), smoothing=0.02)(grid)
    if np.abs(weights).sum(axis=1).max() > 8:
        # Beside a thin shape a spline magnifies every wobble, so the grid follows the pose alone.
        turned = mean_shape @ [1, 1j]
        return np.outer(grid @ [1, 1j], turned.conj()) / np.vdot(turned, turned) + 1 / len(turned)
    return weights.astype(np.complex128)


def _extent(landmarks: np.ndarray) -> tuple[int, int]:
    rows, columns = (int(max(each) + min(each)) + 1 for each in landmarks.T.tolist())
    return rows, columns


class Sight:
    """Gradient histograms of the crop that `pose` gives, in which the object lies near `landmarks`."""

    def __init__(
        self, image: np.ndarray, pose: np.ndarray, landmarks: np.ndarray, hue: np.ndarray, grey: bool = False
    ) -> None:
        rows, columns = _extent(landmarks)
        if not 24 <= min(rows, columns) <= max(rows, columns) <= 4096:
            raise ValueError("a stage's crop is too small for a patch, or too large")
        self._cells = smoothed_histograms(crop(image, pose, (rows, columns)))
        self._floor = _FLOOR * mean_strength(self._cells)
        self._coloured, self._hue_cells = bool(len(hue)), None
        if self._coloured and image.shape[2] >= 3 and not grey:
            self._hue_cells = smoothed_histograms(crop(image, pose @ _HALVED, (rows // 2, columns // 2), hue))

    def patches(self, points: np.ndarray) -> np.ndarray:
        """Descriptors (..., length) at points (..., 2). The last entry is 1, for a regressor's offset."""
        centres, length = points.reshape(-1, 2), GREY_LENGTH
        out = np.zeros((len(centres), length + BINS * _HUE_SIDE**2 * self._coloured + 1), np.float32)
        describe(self._cells, centres, _SIDE, self._floor, 1.0, out, 0)
        if self._hue_cells is not None:
            describe(
                self._hue_cells, (centres - 0.5) / 2, _HUE_SIDE, 0.25 * self._floor, _HUE_WEIGHT, out, length
            )
        out[:, -1] = 1
        return out.reshape(*points.shape[:-1], -1)

    def whole(self, shapes: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """One descriptor (count, length) of the whole object for each of `shapes` (count, n, 2)."""
        places = (shapes.view(np.complex128)[..., 0] @ sites.T)[..., None].view(np.float64)
        return describe_sites(self._cells, places)

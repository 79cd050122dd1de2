"""What the cascade sees of an image at one scale: gradient histograms, in grey and in the set's main hue."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.api import COLOUR, Annotated, brief_kernel, crop, kernel_part, make_pose, similarity, thinness
from workbench_builtins.histograms import BINS, describe, describe_sites, mean_strength, smoothed_histograms

_SIDE = 4  # histograms across a patch, as in SIFT
_HUE_SIDE = 3  # colour is seen at half the resolution, so fewer cover more
GREY_LENGTH = BINS * _SIDE**2
_HALVED = make_pose(2, shift=(0.5, 0.5))

_PATCH_ROOM = 12  # pixels around the shape, for the patches of its outermost landmarks
_ERROR_ROOM = 0.07  # of the object's size more, for a search that is still off
_LARGEST_CROP = 4096  # pixels a side; only a damaged model asks for more

_HUE_SIZE = 32  # pixels across the object, at which regions of colour show and noise does not
_HUE_IMAGES = 30  # are enough to find one direction in colour
_LEAST_HUE = 0.02  # of brightness's variance: images with less are grey but for noise
_NO_HUE = np.zeros((0, 3), np.float32)

_SITES = 100  # over the whole object: about a histogram's width apart at the coarse stages
_SITE_MARGIN = 0.15  # of the object's size, so that sites see its outline from both sides
_SITE_SMOOTHING = 0.02  # keeps the spline from bending sharply between close landmarks
_MOST_LEVERAGE = 8  # how far a site may move when every landmark moves by 1
_THINNEST = 1e-6  # a shape that is any thinner has no spline at all


class Descriptor(NamedTuple):
    """The numbers that a patch's descriptor depends on. A model file keeps them, under these names."""

    hue: np.ndarray  # (1, 3): the mix of colours whose gradients are described too; (0, 3) for grey
    hue_weight: float = 0.8  # beside grey's 1, as colour varies more between cameras
    floor: float = 0.4  # of the crop's mean gradient: added to a patch's contrast, lest noise be magnified
    hue_floor: float = 0.25  # of grey's floor, as hue has less contrast


def placed(mean_shape: np.ndarray, size: float) -> np.ndarray:
    """The mean shape (n, 2) at a size, with room around it for patches and for errors."""
    return (mean_shape - mean_shape.min(axis=0)) * size + _PATCH_ROOM + _ERROR_ROOM * size


def main_hue(mean_shape: np.ndarray, images: Sequence[Annotated]) -> np.ndarray:
    """The mix (1, 3) along which colour, apart from brightness, changes most; none (0, 3) for grey images."""
    landmarks = placed(mean_shape, _HUE_SIZE)
    rows, _ = _span(landmarks, landmarks, 0)
    columns, _ = _span(landmarks, landmarks, 1)
    changes = []
    for each in images[:: max(1, len(images) // _HUE_IMAGES)]:
        picture = crop(each.image, similarity(landmarks, each.points), (rows, columns), COLOUR)
        changes += [np.diff(picture, axis=axis).reshape(-1, 3) for axis in (0, 1)]
    colour = np.concatenate(changes)
    brightness = colour.mean(axis=1, keepdims=True)
    variances, directions = np.linalg.eigh(np.cov((colour - brightness).T))
    if variances[-1] <= _LEAST_HUE * brightness.var():
        return _NO_HUE
    return directions.T[-1:].astype(np.float32).copy()


def site_weights(mean_shape: np.ndarray) -> np.ndarray:
    """Complex weights (sites, n) of a grid over and around the object, which bends with the landmarks."""
    from scipy.interpolate import RBFInterpolator  # slow to import

    low = mean_shape.min(axis=0) - _SITE_MARGIN
    high = mean_shape.max(axis=0) + _SITE_MARGIN
    spacing = np.sqrt(np.prod(high - low) / _SITES)
    axes = (np.arange(first + spacing / 2, last, spacing) for first, last in zip(low, high, strict=True))
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    if thinness(mean_shape) > _THINNEST:
        weights = RBFInterpolator(mean_shape, np.eye(len(mean_shape)), smoothing=_SITE_SMOOTHING)(grid)
        if np.abs(weights).sum(axis=1).max() <= _MOST_LEVERAGE:
            return weights.astype(np.complex128)
    # Beside a thin shape a spline magnifies every wobble, so the grid follows the pose alone.
    shape = mean_shape @ [1, 1j]
    return np.outer(grid @ [1, 1j], shape.conj()) / np.vdot(shape, shape) + 1 / len(shape)


@brief_kernel
def _span(landmarks: np.ndarray, points: np.ndarray, axis: int) -> tuple[int, int]:
    """A crop's length along an axis, and how many of those pixels were added before its start.

    It has as much room after `landmarks` (n, 2) as before them, and grows to hold the patches at `points` (n, 2).
    """
    first, last = _bounds(landmarks, axis)
    low, high = _bounds(points, axis)
    if not 2 * _PATCH_ROOM - 1 <= first + last < _LARGEST_CROP:
        raise ValueError("a stage's crop is too small for a patch, or too large")
    length = int(first + last) + 1
    # It grows in whole cells of the histograms, and by no more than its own length.
    before = 4 * math.ceil(min(max(_PATCH_ROOM - low, 0.0), length) / 4)
    after = 4 * math.ceil(min(max(high + _PATCH_ROOM - length, 0.0), length) / 4)
    return before + length + after, before


@kernel_part
def _bounds(points: np.ndarray, axis: int) -> tuple[float, float]:
    """The least and the greatest coordinate along an axis, leaving out NaN."""
    low = np.inf
    high = -np.inf
    for i in range(len(points)):
        low = points[i, axis] if points[i, axis] < low else low
        high = points[i, axis] if points[i, axis] > high else high
    return low, high


class FeatureMap:
    """Gradient histograms of the crop that `pose` gives, in which the mean shape is `landmarks` (n, 2).

    The crop grows if the object's own `points` (n, 2) reach beyond that, as a limb or a curling tail does.
    """

    def __init__(
        self,
        image: np.ndarray,
        pose: np.ndarray,
        landmarks: np.ndarray,
        descriptor: Descriptor,
        points: np.ndarray,
        grey: bool = False,
    ) -> None:
        rows, above = _span(landmarks, points, 0)
        columns, beside = _span(landmarks, points, 1)
        self._origin = (above, beside)  # where the pose's own origin lies in the grown crop
        if above or beside:
            pose = pose @ make_pose(shift=(-above, -beside))

        hue = descriptor.hue
        self._descriptor = descriptor
        self._cells = smoothed_histograms(crop(image, pose, (rows, columns)))
        self._floor = descriptor.floor * mean_strength(self._cells)
        self._hue_length = BINS * _HUE_SIDE**2 if len(hue) else 0
        self._hue_cells = None
        if len(hue) and image.shape[2] >= 3 and not grey:
            self._hue_cells = smoothed_histograms(crop(image, pose @ _HALVED, (rows // 2, columns // 2), hue))

    def patches(self, points: np.ndarray) -> np.ndarray:
        """Descriptors (..., length) at points (..., 2). The last entry is 1, for a regressor's offset."""
        centres = self._in_crop(points).reshape(-1, 2)
        out = np.zeros((len(centres), GREY_LENGTH + self._hue_length + 1), np.float32)
        describe(self._cells, centres, _SIDE, self._floor, 1.0, out, 0)
        if self._hue_cells is not None:
            floor = self._descriptor.hue_floor * self._floor
            weight = self._descriptor.hue_weight
            describe(self._hue_cells, (centres - 0.5) / 2, _HUE_SIDE, floor, weight, out, GREY_LENGTH)
        out[:, -1] = 1
        return out.reshape(*points.shape[:-1], -1)

    def whole(self, shapes: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """One descriptor (count, length) of the whole object for each of `shapes` (count, n, 2)."""
        places = (shapes.view(np.complex128)[..., 0] @ sites.T)[..., None].view(np.float64)
        return describe_sites(self._cells, self._in_crop(places))

    def _in_crop(self, points: np.ndarray) -> np.ndarray:
        """Where points (..., 2) lie once the crop has grown, which it seldom has."""
        return points + self._origin if any(self._origin) else np.ascontiguousarray(points, np.float64)

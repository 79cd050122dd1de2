"""Carrying an object's points to another frame by matching blocks of pixels. It needs no model."""

from functools import cached_property

import numpy as np

from workbench.geometry.footprint import Footprints, radius
from workbench.geometry.pose import make_pose, similarity, transform
from workbench.geometry.sampling import crop, kernel, sample_points

_RADIUS = 20  # of the object in a snapshot, in pixels
_HALF_PATCH = 4  # pixels on each side of a landmark
_PATCH_REACH = 4  # pixels that a landmark may move beside the whole object
_COARSER = 4  # the whole object is matched in a picture this many times smaller,
_WHOLE_REACH = 7  # and may lie this many of its pixels from where it was expected
_BODY = 1.5  # deviations of the footprint, past which pixels count less and less
# A move to the end of the reach costs this share of the picture's variance, so that flat patches stay put.
_WHOLE_STIFFNESS = 0.15
_PATCH_STIFFNESS = 0.05
_STILL = 0.06  # of the object's contrast: no patch of a still object changes by more

_PATCH = np.moveaxis(np.mgrid[-_HALF_PATCH : _HALF_PATCH + 1, -_HALF_PATCH : _HALF_PATCH + 1], 0, -1)
_WIDE = _HALF_PATCH + _PATCH_REACH
_WIDE_PATCH = np.moveaxis(np.mgrid[-_WIDE : _WIDE + 1, -_WIDE : _WIDE + 1], 0, -1)


class Snapshot:
    """A small grey picture of an object whose points (n, 2) are known, in an `as_image` array."""

    def __init__(self, image: np.ndarray, points: np.ndarray) -> None:
        self.points = points
        scale = max(radius(points), 1) / _RADIUS
        corner = points.min(axis=0) - _WIDE * scale
        self._pose = make_pose(scale, shift=corner)
        self._inside = (points - corner) / scale
        rows, columns = (np.ceil((self._inside.max(axis=0) + _WIDE) / _COARSER) * _COARSER).astype(int)
        self._picture = crop(image, self._pose, (rows, columns))
        self._variance = float(self._picture.var()) + 1e-12
        self._patches = sample_points(self._picture, self._inside[:, None, None] + _PATCH)[..., 0]

    def is_still_in(self, image: np.ndarray) -> bool:
        """Whether another frame shows the same around every landmark."""
        picture = crop(image, self._pose, self._picture.shape[:2])
        patches = sample_points(picture, self._inside[:, None, None] + _PATCH)[..., 0]
        return bool(np.square(patches - self._patches).mean(axis=(1, 2)).max() < _STILL**2 * self._variance)

    def carried_to(self, image: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """The points (n, 2) in another frame, where the object is `expected` to have moved by (2,) pixels."""
        pose = make_pose(shift=expected) @ self._pose
        pose = pose @ make_pose(shift=self._whole_shift(image, pose))
        # The first round finds the turn, and the second what each landmark does on its own.
        pose = pose @ similarity(self._inside, self._inside + self._patch_shifts(image, pose))
        return transform(pose, self._inside + self._patch_shifts(image, pose))

    @cached_property
    def _coarse(self) -> tuple[np.ndarray, np.ndarray]:
        """The reduced picture, and how much each of its pixels belongs to the object."""
        picture = _reduced(self._picture[..., 0])
        places = np.moveaxis(np.indices(picture.shape), 0, -1) * _COARSER + (_COARSER - 1) / 2
        weights = np.exp(-((Footprints.of([self._inside]).distances(places)[..., 0] / _BODY) ** 2) / 2)
        return picture, (weights / weights.sum()).astype(np.float32)

    def _whole_shift(self, image: np.ndarray, pose: np.ndarray) -> np.ndarray:
        template, weights = self._coarse
        to_fine = make_pose(_COARSER, shift=np.full(2, (_COARSER - 1) / 2 - _WHOLE_REACH * _COARSER))
        rows, columns = np.array(template.shape) + 2 * _WHOLE_REACH
        picture = crop(image, pose @ to_fine, (rows, columns))[..., 0]
        costs = _costs(picture[None], template[None], weights)
        return _COARSER * _best_shifts(costs / self._variance, _WHOLE_STIFFNESS)[0]

    def _patch_shifts(self, image: np.ndarray, pose: np.ndarray) -> np.ndarray:
        picture = crop(image, pose, self._picture.shape[:2])
        wide = sample_points(picture, self._inside[:, None, None] + _WIDE_PATCH)[..., 0]
        weights = np.full(_PATCH.shape[:2], 1 / _PATCH[..., 0].size, np.float32)
        return _best_shifts(_costs(wide, self._patches, weights) / self._variance, _PATCH_STIFFNESS)


def _reduced(picture: np.ndarray) -> np.ndarray:
    return picture.reshape(len(picture) // _COARSER, _COARSER, -1, _COARSER).mean(axis=(1, 3))


@kernel
def _costs(pictures: np.ndarray, templates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted variance (count, shifts, shifts) of each template's difference from each window of its picture."""
    rows, columns = weights.shape
    shifts = pictures.shape[1] - rows + 1
    costs = np.empty((len(pictures), shifts, shifts), np.float32)
    sums = np.empty(shifts, np.float32)
    squares = np.empty(shifts, np.float32)
    for index in range(len(pictures)):
        for down in range(shifts):
            for across in range(shifts):
                sums[across] = 0
                squares[across] = 0
            for row in range(rows):
                line = pictures[index, down + row]
                for column in range(columns):
                    value = templates[index, row, column]
                    weight = weights[row, column]
                    for across in range(np.uint64(shifts)):
                        difference = line[np.uint64(column) + across] - value
                        sums[across] += weight * difference
                        squares[across] += weight * difference * difference
            for across in range(shifts):
                costs[index, down, across] = squares[across] - sums[across] ** 2
    return costs


def _best_shifts(costs: np.ndarray, stiffness: float) -> np.ndarray:
    """The shift (count, 2) from the middle at which each of `costs` (count, side, side) is least, between pixels."""
    count, side, _ = costs.shape
    reach = side // 2
    squares = (np.arange(-reach, reach + 1) / reach) ** 2
    costs = costs + stiffness * (squares[:, None] + squares)
    best = np.column_stack(np.unravel_index(costs.reshape(count, -1).argmin(axis=1), (side, side)))
    rows, columns = np.clip(best, 1, side - 2).T
    each = np.arange(count)
    middle = costs[each, rows, columns][:, None]
    before = np.column_stack([costs[each, rows - 1, columns], costs[each, rows, columns - 1]])
    after = np.column_stack([costs[each, rows + 1, columns], costs[each, rows, columns + 1]])
    offsets = (before - after) / (2 * np.maximum(before + after - 2 * middle, 1e-9))
    return np.column_stack([rows, columns]) + np.clip(offsets, -1, 1) - reach

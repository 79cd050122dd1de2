"""How the pixels around an object move from one frame to another, by dense optical flow. It needs no model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.geometry.pose import make_pose, object_size
from workbench.geometry.sampling import crop, sample_points
from workbench.tracking.beliefs import Belief

# Flow is computed on small grey pictures, and its cost grows with their area.
# The object is at most this many pixels across. In a smaller picture, thin legs move with the ground.
_PICTURE_SIZE = 150
_LEAST_SHRINK = 2.0  # small objects are halved, which loses little but the noise of compression
_MARGIN = 0.25  # object sizes around the landmarks: as far as a limb can be followed in one frame
_LEAST_SIDE = 32  # pixels of a picture, for the pyramid of the flow
_PATCH = (7, 7)  # pixels of a picture that are compared around a landmark

# A patch that changes by less than this share of the contrast has not moved. With less, noise is motion.
_STILL = 0.06

# How wrong the flow may be at a place, as a variance. Too little, and a point that has slipped is trusted over
# the model; too much, and neighbouring frames do not help each other.
_ROUND_TRIP = 1.5  # times the squared gap that is left by going to the other frame and back
_CHANGE = 0.03  # object sizes of deviation, where the moved patch differs by the picture's whole contrast
_CREEP = 0.003  # object sizes of deviation in any frame in which something moves
_SLIP = 0.03  # the chance, in any such frame, that a landmark does not go with the flow at all


class Snapshot:
    """A small grey picture around an object whose points (n, 2) are known, in an `as_image` array."""

    def __init__(self, image: np.ndarray, points: np.ndarray) -> None:
        self._size = max(object_size(points), 1)
        self._scale = max(self._size / _PICTURE_SIZE, min(_LEAST_SHRINK, self._size / _LEAST_SIDE))
        extent = np.ptp(points, axis=0) + 2 * _MARGIN * self._size
        rows, columns = 2 * np.ceil(np.maximum(extent / self._scale, _LEAST_SIDE) / 2).astype(int)
        self._shape = (rows, columns)
        self._corner = points.min(axis=0) - _MARGIN * self._size
        self._inside = (points - self._corner) / self._scale
        self._picture = self._crop(image, self._corner)
        self._variance = float(self._picture.var()) + 1e-12

    def is_still_in(self, image: np.ndarray) -> bool:
        """Whether another frame shows the same around every landmark."""
        import cv2  # slow to import

        changes = cv2.blur(np.square(self._crop(image, self._corner) - self._picture), _PATCH)
        return bool(sample_points(changes[..., None], self._inside).max() < _STILL**2 * self._variance)

    def motion_to(self, image: np.ndarray, expected: np.ndarray) -> "TwoWayFlow":
        """The motion to another frame, in which the object is `expected` to have moved by (2,) pixels."""
        shift = np.round(expected / self._scale) * self._scale
        pictures = (self._picture, self._crop(image, self._corner + shift))
        low = self._picture.min()
        gain = 255 / max(self._picture.max() - low, 1e-6)
        first, second = (np.clip((each - low) * gain, 0, 255).astype(np.uint8) for each in pictures)
        there = _optical_flow(first, second)
        back = _optical_flow(second, first)
        return TwoWayFlow(
            self._flow(there, back, *pictures, self._corner, shift),
            self._flow(back, there, *pictures[::-1], self._corner + shift, -shift),
        )

    def _crop(self, image: np.ndarray, corner: np.ndarray) -> np.ndarray:
        return crop(image, make_pose(self._scale, shift=corner), self._shape)[..., 0]

    def _flow(
        self,
        there: np.ndarray,
        back: np.ndarray,
        source: np.ndarray,
        target: np.ndarray,
        corner: np.ndarray,
        shift: np.ndarray,
    ) -> "Flow":
        """The flow `there` from the `source` picture to the `target`, with how wrong it may be at each place."""
        import cv2  # slow to import

        rows, columns = np.indices(self._shape, np.float32)
        ends = (columns + there[..., 0], rows + there[..., 1])
        gaps = there + cv2.remap(back, *ends, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        changes = source - cv2.remap(target, *ends, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        variances = _ROUND_TRIP * (gaps[..., 0] ** 2 + gaps[..., 1] ** 2)
        variances += np.float32((_CHANGE * self._size / self._scale) ** 2 / self._variance) * changes**2
        variances = cv2.blur(np.minimum(variances, _PICTURE_SIZE**2), _PATCH)
        field = cv2.merge([there[..., 1], there[..., 0], variances])
        # A stretch keeps every frame's flow, and flow is smooth, so half the side and precision are enough.
        halved = cv2.resize(field, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).astype(np.float16)
        return Flow(halved, corner + self._scale / 2, self._scale, shift, self._size)


@dataclass(frozen=True)
class Flow:
    """Where each place around an object goes, from one frame to another."""

    field: np.ndarray  # (rows, columns, 3): the move down and across and its variance, at every second pixel
    corner: np.ndarray  # (2,): where the field's first value lies in the frame
    scale: float  # pixels of the frame in one of the picture, which is the field's unit
    shift: np.ndarray  # (2,): a move that all places make besides, in pixels of the frame
    size: float  # of the object, in pixels of the frame

    def at(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where `places` (..., 2) go, and the variance (...) that the flow's faults add to each."""
        values = sample_points(self.field.astype(np.float32), (places - self.corner) / (2 * self.scale))
        return places + self.shift + self.scale * values[..., :2], self.scale**2 * np.abs(values[..., 2])

    @property
    def creep(self) -> float:
        """The variance that even faultless flow adds to a place, in square pixels."""
        return (_CREEP * self.size) ** 2

    def carry(self, belief: Belief) -> Belief:
        """What a belief about this frame says of the other."""
        places, variances = self.at(belief.places)
        return Belief(
            places,
            belief.variances + variances + self.creep,
            belief.weights * (1 - _SLIP),
            belief.astray + (1 - belief.astray) * _SLIP,
        )


@dataclass(frozen=True)
class TwoWayFlow:
    """The flow between two frames, both ways."""

    there: Flow
    back: Flow

    def reversed(self) -> Self:
        """From the second frame to the first."""
        return type(self)(self.back, self.there)


def _optical_flow(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each pixel's move (rows, columns, 2) as (across, down), by dense inverse search (Kroeger and others, 2016)."""
    import cv2  # slow to import

    cv2.setNumThreads(1)  # the workbench's own threads share the cores
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(0)
    search.setGradientDescentIterations(12)
    search.setVariationalRefinementIterations(2)
    search.setVariationalRefinementAlpha(10)  # half the usual smoothness, so that limbs may move apart
    return search.calc(source, target, None)  # type: ignore[call-overload]

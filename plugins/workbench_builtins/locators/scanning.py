"""What the locators share: which poses to try, and turning maps of scores into starts."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.ndimage import maximum_filter

from workbench.api import (
    Annotated,
    Arrays,
    Locator,
    TrainingSet,
    crop,
    make_pose,
    object_size,
    pose_angle,
    similarity,
    transform,
)

ANGLE_STEP = np.deg2rad(15)
SCALE_STEP = 1.17
_MOST_PIXELS = 6_000_000  # of one resampled image; smaller objects than that allows are not sought


class ScanningLocator(Locator):
    """Slides a window over the image at several scales and turns."""

    size: ClassVar[int]  # of the object in the window, in pixels
    stride: ClassVar[int]
    margin: ClassVar[float]
    wider: ClassVar[float]  # how far past the sizes seen in training it looks, either way
    rotations: Literal["seen", "any"] = Field("seen", description="Try the turns seen in training, or all.")
    candidates: int = Field(4, ge=1, le=20, description="How many starts the fitter refines.")

    @abstractmethod
    def scores(self, arrays: Arrays, picture: np.ndarray) -> np.ndarray:
        """A score for every `stride`th window of a grey picture; about 1 for the object, and 0 for none."""

    def window(self, examples: TrainingSet) -> dict[str, np.ndarray]:
        """The mean shape in its window, the window's size, and the poses that training has shown."""
        mean = examples.prior.mean
        angles = np.array([pose_angle(similarity(mean, each.points)) for each in examples.images])
        low, high = np.quantile(angles, [0.01, 0.99]) + np.array([-1.5, 1.5]) * ANGLE_STEP / np.sqrt(
            len(angles)
        )
        steps = np.arange(max(round(low / ANGLE_STEP), -11), min(round(high / ANGLE_STEP), 12) + 1)
        window = (
            np.ceil((np.ptp(mean, axis=0) + 2 * self.margin) * self.size / self.stride).astype(int)
            * self.stride
        )
        return {
            "shape": (mean - (mean.max(axis=0) + mean.min(axis=0)) / 2) * self.size + (window - 1) / 2,
            "window": window,
            "angles": ANGLE_STEP * (np.arange(-11, 13) if self.rotations == "any" else steps),
            "sizes": np.quantile([each.size for each in examples.images], [0.01, 0.99]),
            "shares": np.quantile([each.share for each in examples.images], [0.01, 0.99]),
        }

    def cut_out(self, arrays: Arrays, example: Annotated, rng: np.random.Generator) -> np.ndarray:
        """The window on an example, off by as much as the scan's grid can be."""
        shape, (rows, columns) = arrays["shape"], arrays["window"]
        scale, angle = SCALE_STEP ** rng.uniform(-0.5, 0.5), ANGLE_STEP * rng.uniform(-0.5, 0.5)
        slip = make_pose(scale, angle, rng.uniform(-0.5, 0.5, 2) * self.stride, shape.mean(axis=0))
        return crop(example.image, similarity(shape, example.points) @ slip, (rows, columns))

    def resampled(
        self, arrays: Arrays, image: np.ndarray, size: float, angle: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The image as it is scanned for an object of this size and turn, and the pose back to it."""
        turn = make_pose(size / self.size, angle)
        corners = transform(np.linalg.inv(turn), np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * image.shape[:2])
        border = 0.35 * arrays["window"]  # an object may be partly outside
        rows, columns = np.maximum(
            np.ptp(corners, axis=0) + 2 * border, arrays["window"] + self.stride
        ).astype(int)
        pose = turn @ make_pose(shift=corners.mean(axis=0) - (rows / 2, columns / 2))
        return crop(image, pose, (rows, columns)), pose

    def locate(self, arrays: Arrays, image: np.ndarray) -> list[np.ndarray]:
        side = np.sqrt(image.shape[0] * image.shape[1])
        # Another camera keeps the object's share of the image; another cropping keeps its size.
        ranges = np.log([arrays["sizes"], arrays["shares"] * side])
        smallest = max(ranges.min() - np.log(self.wider), np.log(self.size * side / _MOST_PIXELS**0.5))
        largest = max(min(ranges.max() + np.log(self.wider), np.log(1.3 * max(image.shape))), smallest)
        found: list[tuple[float, np.ndarray]] = []
        for log_size in np.arange(largest, smallest - 1e-6, -np.log(SCALE_STEP)):
            beyond = np.abs(log_size - np.clip(log_size, *ranges.T)).min()
            if beyond > np.log(self.wider) and found:
                continue
            for angle in arrays["angles"]:
                picture, pose = self.resampled(arrays, image, np.exp(log_size), angle)
                scores = self.scores(arrays, picture)
                peaks = np.argwhere(scores == maximum_filter(scores, 3))
                for peak in peaks[np.argsort(-scores[tuple(peaks.T)])[:2]]:
                    place = (peak + _refine(scores, peak)) * self.stride
                    found.append(
                        (scores[tuple(peak)] - 0.3 * beyond**2, transform(pose, arrays["shape"] + place))
                    )
        starts: list[np.ndarray] = []
        for _, start in sorted(found, key=lambda pair: -pair[0]):
            if all(
                np.linalg.norm(start - other, axis=1).mean() > 0.12 * object_size(other) for other in starts
            ):
                starts.append(start)
                if len(starts) == self.candidates:
                    break
        return starts


def _refine(scores: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """Where a parabola through its neighbours puts a peak, as an offset of under half a cell."""
    offsets = np.zeros(2)
    for axis, line in enumerate((scores[:, peak[1]], scores[peak[0]])):
        if 0 < peak[axis] < len(line) - 1:
            before, top, after = line[peak[axis] - 1 : peak[axis] + 2]
            offsets[axis] = (after - before) / (2 * (2 * top - before - after) + 1e-12)
    return offsets

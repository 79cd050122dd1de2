"""What the locators share: which poses to try, and turning maps of scores into detections."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.ndimage import maximum_filter

from workbench.api import (
    Annotated,
    Arrays,
    Detection,
    GeneralLocator,
    Hands,
    PreparedImage,
    TrainingSet,
    crop,
    make_pose,
    mirror_pose,
    object_size,
    pose_angle,
    similarity,
    transform,
)

# Half a step of either is about as far as a fitter can reach.
ANGLE_STEP = np.deg2rad(15)
SCALE_STEP = 1.17
HANDICAP = 0.6  # the score that a hand loses for each unit of its handicap in mismatch
_ALL_TURNS = np.arange(-11, 13)  # in steps
_TURN_SLACK = 1.5  # steps that are scanned past the turns seen, over the root of the number of images
_SEEN = (0.01, 0.99)  # the quantiles of training's poses, so that a stray one does not widen the scan
_OVERHANG = 0.35  # the share of the window that may lie outside the image
_LARGEST = 1.3  # of the image's longer side: the largest object that is sought
_PEAKS = 2  # that are kept at each size and turn
_UNSEEN_SIZE_COST = 0.3  # the score that is lost for each squared log factor past the sizes seen
_NEAR_USUAL_COST = 0.02  # sizes that cost less, up to about 30% past those seen, are scanned at every turn
_DISTINCT = 0.12  # of the object's size: starts that are nearer would lead to the same fit
_MOST_PIXELS = 6_000_000  # of one resampled image; smaller objects than that allows are not sought
_MOST_OBJECTS = 200  # peaks that are kept at each size and turn, when every object is wanted
_MOST_DETECTIONS = 5000  # of one round, which bounds the time to sort them out
_LEAST_SCORE = 0.35  # of the best score: a lower peak is no other object
_UNLIKELY_HAND = 0.4  # a hand with a greater handicap is scanned only if the other shows nothing
_NEAR = 1.3  # object sizes on each side of a place hold any object that covers it


class ScanningLocator(GeneralLocator):
    """Slides a window over the image at several scales and turns."""

    size: ClassVar[int]  # of the object in the window, in pixels
    stride: ClassVar[int]
    margin: ClassVar[float]  # around the object in the window, as a share of its size
    wider: ClassVar[float]  # how far past the sizes seen in training it looks, either way
    rotations: Literal["seen", "any"] = Field(
        "seen", description="The turns to scan first: those seen in training, or all."
    )
    candidates: int = Field(4, ge=1, le=20, description="How many starts the fitter refines.")

    @abstractmethod
    def scores(self, arrays: Arrays, picture: np.ndarray) -> np.ndarray:
        """A score for every `stride`th window of a grey picture; about 1 for the object, and 0 for none."""

    def window(self, examples: TrainingSet) -> dict[str, np.ndarray]:
        """The mean shape in its window, the window's size, and the poses that training has shown."""
        mean = examples.prior.mean
        angles = np.array([pose_angle(similarity(mean, each.points)) for each in examples.images])
        slack = _TURN_SLACK * ANGLE_STEP / np.sqrt(len(angles))
        low, high = np.round((np.quantile(angles, _SEEN) + np.array([-slack, slack])) / ANGLE_STEP)
        steps = _ALL_TURNS[(low <= _ALL_TURNS) & (high >= _ALL_TURNS)]
        if self.rotations == "any" or not len(steps):
            steps = _ALL_TURNS
        window = (
            np.ceil((np.ptp(mean, axis=0) + 2 * self.margin) * self.size / self.stride).astype(int)
            * self.stride
        )
        return {
            "shape": (mean - (mean.max(axis=0) + mean.min(axis=0)) / 2) * self.size + (window - 1) / 2,
            "window": window,
            "angles": ANGLE_STEP * steps,
            "sizes": np.quantile([each.size for each in examples.images], _SEEN),
            "shares": np.quantile([each.share for each in examples.images], _SEEN),
        }

    def cut_out(self, arrays: Arrays, example: Annotated, rng: np.random.Generator) -> np.ndarray:
        """The window on an example, off by as much as the scan's grid can be."""
        shape = arrays["shape"]
        rows, columns = arrays["window"]
        scale = SCALE_STEP ** rng.uniform(-0.5, 0.5)
        angle = ANGLE_STEP * rng.uniform(-0.5, 0.5)
        slip = make_pose(scale, angle, rng.uniform(-0.5, 0.5, 2) * self.stride, shape.mean(axis=0))
        return crop(example.image, similarity(shape, example.points) @ slip, (rows, columns))

    def resampled(
        self, arrays: Arrays, image: np.ndarray, size: float, angle: float, mirrored: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The image as it is scanned for an object of this size and turn, and the pose back to it."""
        turn = make_pose(size / self.size, angle)
        corners = transform(np.linalg.inv(turn), np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * image.shape[:2])
        border = _OVERHANG * arrays["window"]
        rows, columns = np.maximum(
            np.ptp(corners, axis=0) + 2 * border, arrays["window"] + self.stride
        ).astype(int)
        pose = turn @ make_pose(shift=corners.mean(axis=0) - (rows / 2, columns / 2))
        if mirrored:
            pose = mirror_pose(image.shape[1]) @ pose
        return crop(image, pose, (rows, columns)), pose

    def detect(
        self, arrays: Arrays, image: PreparedImage, mean_shape: np.ndarray, hands: Hands
    ) -> Iterator[list[Detection]]:
        """A round for each hand at the usual turns, and then one for each at the other turns."""
        sizes = self._sizes(arrays, image.shape)
        for mirrored in hands.allowed:
            yield self._scan(arrays, image, mean_shape, mirrored, sizes, arrays["angles"])
        others = ANGLE_STEP * np.setdiff1d(_ALL_TURNS, np.round(arrays["angles"] / ANGLE_STEP))
        # There are many more of these, so they are tried only near the usual sizes.
        usual = [(size, cost) for size, cost in sizes if cost <= _NEAR_USUAL_COST] or sizes
        for mirrored in hands.allowed if len(others) else ():
            yield self._scan(arrays, image, mean_shape, mirrored, usual, others)

    def detect_all(
        self,
        arrays: Arrays,
        image: PreparedImage,
        mean_shape: np.ndarray,
        hands: Hands,
        near: np.ndarray | None = None,
    ) -> Iterator[list[Detection]]:
        """Rounds of every turn, since the objects of one image need not lie alike. Unusual sizes come last."""
        sizes = self._sizes(arrays, image.shape)
        usual = [(size, cost) for size, cost in sizes if cost <= _NEAR_USUAL_COST] or sizes
        unusual = [each for each in sizes if each not in usual]
        likely = [hand for hand in hands.allowed if hands.handicap(hand) < _UNLIKELY_HAND]
        unlikely = [hand for hand in hands.allowed if hand not in likely]
        for tried, tried_hands in ((usual, likely), (usual, unlikely), (unusual, likely)):
            if not (tried and tried_hands):
                continue
            part, corner = part_around(image, near, tried[0][0])
            peaks = [
                Detection(points + corner, similarity(mean_shape, points + corner, hand), score)
                for hand in tried_hands
                for score, points in self._peaks(
                    arrays, part, hand, tried, ANGLE_STEP * _ALL_TURNS, _MOST_OBJECTS, hands.handicap(hand)
                )
            ]
            yield distinct_poses(peaks, _DISTINCT)

    def _peaks(
        self,
        arrays: Arrays,
        image: PreparedImage,
        mirrored: bool,
        sizes: list[tuple[float, float]],
        angles: np.ndarray,
        most: int,
        handicap: float = 0.0,
    ) -> list[tuple[float, np.ndarray]]:
        """The score and points of the `most` best peaks at each size and turn. Past `_PEAKS`, weak ones are left out."""
        peaks = []
        best = 0.0
        for size, cost in sizes:
            for angle in angles:
                picture, pose = self.resampled(arrays, image.pixels, size, angle, mirrored)
                scores = self.scores(arrays, picture)
                best = max(best, scores.max())
                maxima = np.argwhere(scores == maximum_filter(scores, 3))
                for rank, peak in enumerate(maxima[np.argsort(-scores[tuple(maxima.T)])[:most]]):
                    if rank >= _PEAKS and scores[tuple(peak)] < _LEAST_SCORE * best:
                        break
                    place = (peak + _refine(scores, peak)) * self.stride
                    score = float(scores[tuple(peak)] - cost) - HANDICAP * handicap
                    peaks.append((score, transform(pose, arrays["shape"] + place)))
        return peaks

    def _scan(
        self,
        arrays: Arrays,
        image: PreparedImage,
        mean_shape: np.ndarray,
        mirrored: bool,
        sizes: list[tuple[float, float]],
        angles: np.ndarray,
    ) -> list[Detection]:
        """The best distinct peaks over these sizes and turns."""
        peaks = self._peaks(arrays, image, mirrored, sizes, angles, _PEAKS)
        detections: list[Detection] = []
        for score, points in sorted(peaks, key=lambda pair: -pair[0]):
            if all(distinct(points, other.points, _DISTINCT) for other in detections):
                detections.append(Detection(points, similarity(mean_shape, points, mirrored), float(score)))
                if len(detections) == self.candidates:
                    break
        return detections

    def _sizes(self, arrays: Arrays, shape: tuple[int, ...]) -> list[tuple[float, float]]:
        """The object's sizes to try in an image of this shape, largest first, each with its cost in score."""
        side = np.sqrt(shape[0] * shape[1])
        # Another camera keeps the object's share of the image; another cropping keeps its size.
        ranges = np.log([arrays["sizes"], arrays["shares"] * side])
        wider = np.log(self.wider)
        smallest = max(ranges.min() - wider, np.log(self.size * side / _MOST_PIXELS**0.5))
        largest = max(min(ranges.max() + wider, np.log(_LARGEST * max(shape))), smallest)
        sizes: list[tuple[float, float]] = []
        for log_size in np.arange(largest, smallest - 1e-6, -np.log(SCALE_STEP)):
            beyond = np.abs(log_size - np.clip(log_size, *ranges.T)).min()
            if beyond <= wider or not sizes:
                sizes.append((np.exp(log_size), _UNSEEN_SIZE_COST * beyond**2))
        return sizes


def distinct(points: np.ndarray, other: np.ndarray, share: float) -> bool:
    """Whether two shapes (n, 2) are more than `share` of the object's size apart, on average."""
    return np.linalg.norm(points - other, axis=1).mean() > share * object_size(other)


def distinct_poses(
    detections: Sequence[Detection], share: float, most: int = _MOST_DETECTIONS
) -> list[Detection]:
    """The detections, best first, without those within `share` of the object's size of a better one in their hand."""
    ordered = sorted(detections, key=lambda each: -each.score)[:_MOST_DETECTIONS]
    shapes = np.array([each.points for each in ordered])
    hands = np.array([each.mirrored for each in ordered])
    kept: list[Detection] = []
    left = np.arange(len(ordered))
    while len(left) and len(kept) < most:
        best = ordered[left[0]]
        kept.append(best)
        gaps = np.linalg.norm(shapes[left] - best.points, axis=2).mean(axis=1)
        left = left[(gaps > share * object_size(best.points)) | (hands[left] != best.mirrored)]
    return kept


def part_around(
    image: PreparedImage, place: np.ndarray | None, size: float
) -> tuple[PreparedImage, np.ndarray]:
    """The part of an image that holds any object of this size at `place`, and its corner; all of it for None."""
    if place is None:
        return image, np.zeros(2)
    top, left = np.maximum(place - _NEAR * size, 0).astype(int)
    bottom, right = (place + _NEAR * size + 2).astype(int)
    return PreparedImage(image.pixels[top:bottom, left:right]).seen_by(image.network), np.array([top, left])


def _refine(scores: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """Where a parabola through its neighbours puts a peak, as an offset of under half a cell."""
    offsets = np.zeros(2)
    for axis, line in enumerate((scores[:, peak[1]], scores[peak[0]])):
        if 0 < peak[axis] < len(line) - 1:
            before, top, after = line[peak[axis] - 1 : peak[axis] + 2]
            offsets[axis] = (after - before) / (2 * (2 * top - before - after) + 1e-12)
    return offsets

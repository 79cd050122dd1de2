"""Whether a set's points lie on its images at all. It needs no model, and takes milliseconds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.data.example import Example, Key
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.geometry.pose import invert, make_pose, object_size, reflected, transform
from workbench.geometry.sampling import as_image, crop
from workbench.geometry.shape_prior import ShapePrior
from workbench.model.patches import landmark_patches, unit_length
from workbench.parallel import map_on_cores

_PAST_THE_EDGE = 0.02  # of the object's size: a point no farther out is on the edge
_MANY_OUTSIDE = 1 / 3  # of an example's points; halving an image leaves about three quarters outside
_COMPARED = 12  # examples, which show a flip as clearly as hundreds do
_SIZE = 80  # pixels across the object, at which a patch holds a landmark's own structure and little else
_BORDER = 8  # pixels, for the patches of the outermost landmarks
# Another reading is clearly better when patches then agree between images by this much more, in correlation,
_CLEAR_GAIN = 0.1
_CHANCE_GAIN = 1.5  # by more than chance gives, which is under this over the root of the pairs compared,
_CLEAR_RATIO = 1.5  # and by this factor, both in correlation and in the contrast that they share.


class MisplacedPointsError(WorkbenchError):
    """The points of a whole set miss their images, so no model should be learned from them."""


@dataclass(frozen=True)
class Placement:
    """How one example's points lie on its image."""

    key: Key
    image_size: tuple[int, int]  # (rows, columns)
    outside: float  # the share of its known points that lie outside the image
    points: np.ndarray  # (n, 2) in the thumbnails, NaN where unknown
    mirrored: bool
    # Small grey pictures of what lies under the points; of what would, were y measured up from the bottom; and of
    # what would, were the image twice as large when it was annotated. They take 100 kB together.
    thumbnails: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, example: Example, pixels: np.ndarray, with_thumbnails: bool = True) -> Self:
        """From an example with two confirmed points or more, at different places. Judging needs the thumbnails."""
        image = as_image(pixels)
        rows, columns = image.shape[:2]
        known = example.points[example.confirmed]
        size = object_size(known)
        slack = 0.5 + _PAST_THE_EDGE * size
        outside = ((known < -slack) | (known > np.array([rows, columns]) - 1 + slack)).any(axis=1)

        scale = size / _SIZE
        pose = make_pose(scale, shift=known.min(axis=0) - _BORDER * scale)
        height, width = (np.ptp(known, axis=0) / scale + 2 * _BORDER).astype(int)
        flip = np.array([[-1.0, 0, rows - 1], [0, 1, 0], [0, 0, 1]])
        readings = (pose, flip @ pose, make_pose(0.5) @ pose) if with_thumbnails else ()
        return cls(
            example.key,
            (rows, columns),
            float(outside.mean()),
            transform(invert(pose), example.truth),
            example.mirrored,
            tuple(as_image(crop(image, each, (height, width))) for each in readings),
        )


def check_placement(images: ImageSet) -> None:
    """Raise `MisplacedPointsError` if the set's points miss their images. It reads a dozen images at most."""
    examples = [each for each in images.annotated() if object_size(each.truth) >= 1]

    def place(index: int) -> Placement | None:
        with suppress(WorkbenchError):  # an image that cannot be read is another fault, reported elsewhere
            return Placement.of(examples[index], images.pixels(examples[index]))
        return None

    judge_placements([each for each in map_on_cores(place, _spread(len(examples))) if each], images.name)


def judge_placements(placements: Sequence[Placement], name: str) -> None:
    """Raise `MisplacedPointsError` if most examples of the set `name` lie outside, or are misread."""
    astray = [each for each in placements if each.outside > _MANY_OUTSIDE]
    if 2 * len(astray) > len(placements):
        rows, columns = astray[0].image_size
        raise MisplacedPointsError(
            f"Many landmarks in {name} lie outside their images: {astray[0].outside:.0%} of those of "
            f"{astray[0].key} lie outside its {columns}×{rows} pixels. Were the images resized or cropped after "
            "they were annotated, or are the points in other units?"
        )
    if len(placements) < 2:
        return
    as_given, flipped, halved = _patches([placements[index] for index in _spread(len(placements))])
    if _clearly_better(flipped, as_given):
        raise MisplacedPointsError(
            f"The landmarks in {name} fit their images clearly better upside down, so y is being measured from "
            "the wrong edge. Read the file with --flip-y, or without it if it was given."
        )
    if _clearly_better(halved, as_given):
        raise MisplacedPointsError(
            f"The landmarks in {name} fit their images clearly better at half their coordinates. Were the images "
            "resized after they were annotated?"
        )


def _spread(count: int) -> list[int]:
    chosen = min(count, _COMPARED)
    return [index * count // chosen for index in range(chosen)]


def _patches(placements: Sequence[Placement]) -> np.ndarray:
    """The patches (3, count, n, length) in each of the thumbnails; zero where a point is unknown."""
    seen = np.isfinite([each.points[:, 0] for each in placements]).any(axis=0)
    prior = ShapePrior.learn(np.array([reflected(each.points[seen], each.mirrored) for each in placements]))
    patches = []
    for each in placements:
        points = prior.complete(each.points[seen], each.mirrored)
        found = [
            landmark_patches(small, points, prior.mean, _SIZE, each.mirrored) for small in each.thumbnails
        ]
        known = np.where(np.isfinite(each.points[seen, :1]), found, 0)
        patches.append(known / (np.linalg.norm(known) + 1e-12))  # so that each image counts the same
    return np.swapaxes(patches, 0, 1)


def _clearly_better(other: np.ndarray, as_given: np.ndarray) -> bool:
    """Of two readings' patches (count, n, length). A landmark looks alike between images only if it is hit."""
    shown = other.any(axis=2).sum(axis=0)
    pairs = max(float((shown * (shown - 1)).sum()) / 2, 1)
    gain = max(_CLEAR_GAIN, _CHANCE_GAIN / np.sqrt(pairs))
    correlation = _agreement(unit_length(as_given))
    more_alike = _agreement(unit_length(other)) > max(correlation + gain, _CLEAR_RATIO * correlation)
    # Smooth background correlates well too, so the patches must also share more contrast.
    return more_alike and _agreement(other) > _CLEAR_RATIO * _agreement(as_given)


def _agreement(patches: np.ndarray) -> float:
    """The mean product of the patches (count, n, length) of two different images, or 0 if negative."""
    count = len(patches)
    products = np.square(patches.sum(axis=0)).sum() - np.square(patches).sum()
    return max(float(products) / (count * (count - 1)), 0.0)

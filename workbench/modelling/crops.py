"""Training keeps two small crops of each image, so that memory follows the model and not the photographs."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.api import Annotated, Example, ImageSet, ShapePrior, WorkbenchError
from workbench.geometry.pose import flip_columns, object_size
from workbench.geometry.sampling import as_image, shrink

_DETAIL_MARGIN = 0.6  # of the object's size
_SCENE_MARGIN = 2.0
_SCENE_SIZE = 64  # pixels across the object, at least


@dataclass(frozen=True)
class Crop:
    image: np.ndarray
    points: np.ndarray  # NaN where unknown

    def annotated(self, prior: ShapePrior) -> Annotated:
        return Annotated(self.image, prior.complete(self.points), np.isfinite(self.points[:, 0]))


@dataclass(frozen=True)
class Crops:
    detail: Crop  # for the appearance model and the fitter
    scene: Crop  # for the locator
    fingerprint: int

    def of_landmarks(self, chosen: np.ndarray) -> "Crops":
        detail, scene = (Crop(each.image, each.points[chosen]) for each in (self.detail, self.scene))
        return Crops(detail, scene, self.fingerprint)


CropCache = dict[tuple[Any, ...], Crops]
"""Pass the same one to several trainings, and each image is decoded once."""


def fingerprint(pixels: np.ndarray) -> int:
    """Tells a model's training images from others, whatever they are called, and gives no name away."""
    stride = max(1, min(pixels.shape[:2]) // 256)
    return int.from_bytes(hashlib.blake2b(pixels[::stride, ::stride].tobytes(), digest_size=7).digest())


def load_crops(images: ImageSet, example: Example, detail: float, colour: bool, cache: CropCache) -> Crops:
    key = (example.key, example.truth.tobytes(), example.mirrored, images.root, detail, colour)
    if key not in cache:
        pixels, points = images.pixels(example), example.truth
        if not overlaps(points, pixels.shape):
            height, width = pixels.shape[:2]
            raise WorkbenchError(f"The landmarks of {example.key} lie outside its {width}×{height} image.")
        image = as_image(pixels[:, ::-1] if example.mirrored else pixels)
        points = flip_columns(points, image.shape[1]) if example.mirrored else points
        size = object_size(points)
        cache[key] = Crops(
            _reduce(image, points, _DETAIL_MARGIN * size, max(1, int(size / detail + 0.3)), colour),
            _reduce(image, points, _SCENE_MARGIN * size, max(1, int(size / _SCENE_SIZE)), colour=False),
            fingerprint(pixels),
        )
    return cache[key]


def overlaps(points: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Whether the box around the points touches an image of this shape."""
    (top, left), (bottom, right) = np.fmin.reduce(points), np.fmax.reduce(points)
    return bool(bottom >= -0.5 and right >= -0.5 and top <= shape[0] - 0.5 and left <= shape[1] - 0.5)


def _reduce(image: np.ndarray, points: np.ndarray, margin: float, factor: int, colour: bool) -> Crop:
    corner = np.maximum(np.fmin.reduce(points) - margin, 0).astype(int)
    far = np.minimum(np.fmax.reduce(points) + margin, image.shape[:2])
    reduced = shrink(image, corner, np.maximum((far - corner) // factor, 2).astype(int), factor, colour)
    if image.dtype.kind == "u":
        reduced = np.rint(reduced * np.iinfo(image.dtype).max).astype(image.dtype)
    return Crop(as_image(reduced), (points - corner - (factor - 1) / 2) / factor)

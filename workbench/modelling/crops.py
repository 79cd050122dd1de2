"""Training keeps two small crops of each image, so that memory follows the model and not the photographs."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.contracts.search import Annotated
from workbench.data.example import Example, State
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.geometry.pose import flip_columns, object_size
from workbench.geometry.sampling import COLOUR, GREY, as_image, shrink
from workbench.geometry.shape_prior import ShapePrior
from workbench.modelling.recipe import Recipe

_DETAIL_MARGIN = 0.6  # of the object's size
_SCENE_MARGIN = 2.0
_SCENE_SIZE = 64  # pixels across the object
_MOST_BYTES = 2.7e9  # of all detailed crops; a set of thousands gives up some detail


@dataclass(frozen=True)
class Needs:
    """What the detailed crops must keep."""

    size: float  # pixels across the object
    colour: bool
    most_bytes: int

    @classmethod
    def of(cls, recipe: Recipe, count: int) -> "Needs":
        size, colour = (
            max(recipe.search.size, recipe.fitter.own_pyramid or 0),
            recipe.feature.colour or recipe.fitter.colour,
        )
        # In powers of two, so that a growing set can keep most of its cache.
        return cls(size, colour, 2 ** min(int(np.log2(_MOST_BYTES / max(count, 1))), 22))


@dataclass(frozen=True)
class Crops:
    """Points that are not known are NaN here, until `complete` estimates them."""

    detail: Annotated  # for the appearance model and the fitter
    scene: Annotated  # for the locator
    fingerprint: int

    def of_landmarks(self, chosen: np.ndarray) -> "Crops":
        detail, scene = (
            replace(
                each, points=each.points[chosen], known=each.known[chosen], accepted=each.accepted[chosen]
            )
            for each in (self.detail, self.scene)
        )
        return Crops(detail, scene, self.fingerprint)


def complete(crop: Annotated, prior: ShapePrior) -> Annotated:
    return replace(crop, points=prior.complete(crop.points))


AnnotationDigest = tuple[bytes, bytes, bool]
CropCache = dict[tuple[Any, ...], Crops]
"""Pass the same one to several trainings, and each image is decoded once."""


def fingerprint(pixels: np.ndarray) -> int:
    """Tells a model's training images from others, whatever they are called, and gives no name away."""
    stride = max(1, min(pixels.shape[:2]) // 256)
    return int.from_bytes(hashlib.blake2b(pixels[::stride, ::stride].tobytes(), digest_size=7).digest())


def annotation_digest(example: Example) -> AnnotationDigest:
    """All that training reads of an example, apart from its image."""
    return example.truth.tobytes(), (example.states == State.ACCEPTED).tobytes(), example.mirrored


def load_crops(images: ImageSet, example: Example, needs: Needs, cache: CropCache) -> Crops:
    key, accepted = (
        (example.key, annotation_digest(example), images.root, needs),
        example.states == State.ACCEPTED,
    )
    if key not in cache:
        pixels, points = images.pixels(example), example.truth
        if not overlaps(points, pixels.shape):
            height, width = pixels.shape[:2]
            raise WorkbenchError(f"The landmarks of {example.key} lie outside its {width}×{height} image.")
        image = as_image(pixels[:, ::-1] if example.mirrored else pixels)
        points = flip_columns(points, image.shape[1]) if example.mirrored else points
        scene = Needs(_SCENE_SIZE, False, needs.most_bytes // 4)
        cache[key] = Crops(
            _reduce(image, points, accepted, _DETAIL_MARGIN, needs),
            _reduce(image, points, accepted, _SCENE_MARGIN, scene),
            fingerprint(pixels),
        )
    return cache[key]


def overlaps(points: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Whether the box around the points touches an image of this shape."""
    (top, left), (bottom, right) = np.fmin.reduce(points), np.fmax.reduce(points)
    return bool(bottom >= -0.5 and right >= -0.5 and top <= shape[0] - 0.5 and left <= shape[1] - 0.5)


def _reduce(
    image: np.ndarray, points: np.ndarray, accepted: np.ndarray, margin: float, needs: Needs
) -> Annotated:
    size, mix = object_size(points), COLOUR if needs.colour and image.shape[2] >= 3 else GREY
    corner = np.maximum(np.fmin.reduce(points) - margin * size, 0).astype(int)
    extent = np.minimum(np.fmax.reduce(points) + margin * size, image.shape[:2]) - corner
    affordable = np.ceil(np.sqrt(abs(extent.prod()) * len(mix) * image.itemsize / needs.most_bytes))
    factor = int(max(1, size / needs.size + 0.3, affordable))
    reduced = shrink(image, corner, np.maximum(extent // factor, 2).astype(int), factor, mix)
    if image.dtype.kind == "u":
        reduced = np.rint(reduced * np.iinfo(image.dtype).max).astype(image.dtype)
    points, share = (
        (points - corner - (factor - 1) / 2) / factor,
        size / np.sqrt(image.shape[0] * image.shape[1]),
    )
    return Annotated(as_image(reduced), points, np.isfinite(points[:, 0]), size, share, accepted)

"""Training keeps two small crops of each image, so that memory follows the model and not the photographs."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from workbench.contracts.training import Annotated, Detail
from workbench.data.example import Example, State
from workbench.data.image_set import ImageSet
from workbench.geometry.pose import flip_columns, object_size
from workbench.geometry.sampling import COLOUR, GREY, as_image, shrink
from workbench.model.recipe import Recipe
from workbench.model.training.placement import Placement

_DETAIL_MARGIN = 0.6  # of the object's size: room for patches, and for starts that are off
_SURROUNDINGS_MARGIN = 2.0  # enough background for a locator to learn what the object is not
_MOST_BYTES = 2.7e9  # of all detailed crops; a set of thousands gives up some detail
_MOST_BYTES_EACH = 4 * 1024**2
_ROUND_UP = 0.3  # a reduction of 1.7 becomes 2, as slightly too little detail costs less than far too much
_FINGERPRINT_SIDE = 256  # pixels that are hashed along an image's shorter side, at least


@dataclass(frozen=True)
class Needs:
    """What a crop must keep, and the memory that it may take."""

    detail: Detail
    surroundings: Detail
    most_bytes: int
    whole: bool = False  # whether the detailed crop is the whole frame, as a scene needs

    @classmethod
    def of(cls, recipe: Recipe, count: int) -> Self:
        """For `count` images: enough for the fitter, and for an appearance model if one is asked for."""
        wanted = recipe.general_fitter().detail()
        detail = Detail(max(recipe.search.size, wanted.size), recipe.feature.colour or wanted.colour)
        # In powers of two, so that a growing set can keep most of its cache.
        return cls(
            detail,
            recipe.locator.detail(),
            min(2 ** int(np.log2(_MOST_BYTES / max(count, 1))), _MOST_BYTES_EACH),
        )

    @property
    def is_short_of_memory(self) -> bool:
        """Whether the set is so large that its crops must give up detail, and keep no thumbnails."""
        return self.most_bytes < _MOST_BYTES_EACH


@dataclass(frozen=True)
class Crops:
    """All that training keeps of one example. Unknown points are NaN here, until training guesses them."""

    detail: Annotated  # for the appearance model and the fitter
    surroundings: Annotated  # for the locator
    points: np.ndarray  # (n, 2), in the image itself
    placement: Placement
    fingerprint: int

    def of_landmarks(self, chosen: np.ndarray) -> Self:
        """With only the landmarks that the mask `chosen` (n,) marks."""
        return replace(
            self,
            detail=self.detail.of_landmarks(chosen),
            surroundings=self.surroundings.of_landmarks(chosen),
            points=self.points[chosen],
        )

    def turned_over(self) -> Self:
        """With both crops flipped left to right."""
        return replace(self, detail=_turned_over(self.detail), surroundings=_turned_over(self.surroundings))


AnnotationDigest = tuple[bytes, bytes, bytes, bool]
CropCache = dict[tuple[Any, ...], Crops]
"""Pass the same one to several trainings, and each image is decoded once."""


def fingerprint(pixels: np.ndarray) -> int:
    """Tells a model's training images from others, whatever they are called, and gives no name away."""
    stride = max(1, min(pixels.shape[:2]) // _FINGERPRINT_SIDE)
    return int.from_bytes(hashlib.blake2b(pixels[::stride, ::stride].tobytes(), digest_size=7).digest())


def annotation_digest(example: Example) -> AnnotationDigest:
    """All that training reads of an example, apart from its image."""
    accepted, missing = (example.states == state for state in (State.ACCEPTED, State.MISSING))
    return example.truth.tobytes(), accepted.tobytes(), missing.tobytes(), example.mirrored


def load_crops(images: ImageSet, example: Example, needs: Needs, cache: CropCache) -> Crops:
    """An example's crops, from the cache or else from its image."""
    key = (example.key, annotation_digest(example), images.root, needs)
    if key not in cache:
        image = as_image(images.pixels(example))
        cache[key] = Crops(
            _reduce(
                image, example, np.inf if needs.whole else _DETAIL_MARGIN, needs.detail, needs.most_bytes
            ),
            _reduce(image, example, _SURROUNDINGS_MARGIN, needs.surroundings, needs.most_bytes // 4),
            example.truth,
            Placement.of(example, image, with_thumbnails=not needs.is_short_of_memory),
            fingerprint(image),
        )
    return cache[key]


def overlaps(points: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Whether the box around the points touches an image of this shape."""
    top, left = np.fmin.reduce(points)
    bottom, right = np.fmax.reduce(points)
    return bool(bottom >= -0.5 and right >= -0.5 and top <= shape[0] - 0.5 and left <= shape[1] - 0.5)


def _reduce(image: np.ndarray, example: Example, margin: float, detail: Detail, most_bytes: int) -> Annotated:
    points = example.truth
    size = object_size(points)
    mix = COLOUR if detail.colour and image.shape[2] >= 3 else GREY
    bounds = np.array(image.shape[:2])
    corner = np.clip(np.fmin.reduce(points) - margin * size, 0, bounds - 1).astype(int)
    extent = np.clip(np.fmax.reduce(points) + margin * size, 0, bounds) - corner
    affordable = np.ceil(np.sqrt(abs(extent.prod()) * len(mix) * image.itemsize / most_bytes))
    factor = int(max(1, min(size / detail.size + _ROUND_UP, bounds.max()), affordable))
    reduced = shrink(image, corner, np.maximum(extent // factor, 2).astype(int), factor, mix)
    if image.dtype.kind == "u":
        reduced = np.rint(reduced * np.iinfo(image.dtype).max).astype(image.dtype)
    points = (points - corner - (factor - 1) / 2) / factor
    share = size / np.sqrt(bounds.prod())
    accepted = example.states == State.ACCEPTED
    missing = example.states == State.MISSING
    known = np.isfinite(points[:, 0])
    crop = Annotated(as_image(reduced), points, known, size, share, accepted, missing, factor)
    return _turned_over(crop) if example.mirrored else crop


def _turned_over(crop: Annotated) -> Annotated:
    image = as_image(crop.image[:, ::-1])
    memo = crop.memo.setdefault("turned over", {})
    return replace(crop, image=image, points=flip_columns(crop.points, image.shape[1]), memo=memo)

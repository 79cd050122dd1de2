"""Pictures of an object, as the network sees them."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from workbench.api import COLOUR, Network, TrainingSet, crop, make_pose

STRETCH = np.array([0.005, 0.995])
"""The quantiles of a picture that become black and white, whatever its own range. A model keeps its own."""
# Deviations of the random changes of tone, in natural logs. They stand in for other lights and cameras.
_GAMMA = 0.2
_GAIN = 0.1
_TINT = 0.05
_GREY_SHARE = 0.15  # of views lose their colour, so that a grey image still fits
# The most views of an image that is added to a model. They are much of an update's time, and more gain next to
# nothing. The next full training draws the rest.
_NEW_IMAGE_VIEWS = 4


class EncodedView(NamedTuple):
    """An encoded picture. Cell (i, j) is centred on the point (i, j)."""

    features: np.ndarray  # (rows, columns, d); half precision, since many are kept
    pose: np.ndarray  # (3, 3): from cells to the image's pixels

    @classmethod
    def of(
        cls,
        network: Network,
        image: np.ndarray,
        pose: np.ndarray,
        grid: np.ndarray,
        rng: np.random.Generator | None = None,
        stretch: np.ndarray = STRETCH,
    ) -> "EncodedView":
        """Encode `grid` (rows, columns) cells of an image. With `rng`, its tone is changed at random."""
        stride = network.stride
        to_cells = make_pose(1 / stride, shift=np.full(2, 0.5 / stride - 0.5))
        rows, columns = np.asarray(grid) * stride
        picture = _stretched(crop(image, pose @ to_cells, (rows, columns), COLOUR), stretch)
        if rng:
            picture = _retoned(picture, rng)
        return cls(network.encode(picture).astype(np.float16), pose)

    def cells(self) -> np.ndarray:
        """The place (cells, 2) of each cell."""
        return np.indices(self.features.shape[:2], np.float32).reshape(2, -1).T

    def vectors(self) -> np.ndarray:
        """The features (cells, d) of each cell."""
        return self.features.reshape(-1, self.features.shape[2]).astype(np.float32)


def whole_frame(shape: tuple[int, ...], cell: float) -> tuple[np.ndarray, np.ndarray]:
    """The pose and the grid (2,) of a view of a whole image of this shape, with cells `cell` pixels apart."""
    extent = np.array(shape[:2])
    grid = np.maximum(np.round(extent / cell).astype(int), 2)
    return make_pose(cell, shift=(extent - 1 - (grid - 1) * cell) / 2), grid


def training_views(
    examples: TrainingSet,
    purpose: Hashable,
    total: int,
    draw: Callable[[int, int, np.random.Generator], EncodedView],
    still_fits: Callable[[int, int, EncodedView], bool] = lambda *_: True,
) -> tuple[np.ndarray, np.ndarray, list[EncodedView]]:
    """About `total` views, shared evenly among the images: each one's image, its number there, and the view.

    Views stay with their crops, so a set that has grown by an image encodes little more than that image.
    `draw` and `still_fits` are given an image's index and a view's number.
    """
    count = len(examples.images)
    # Beyond `total` images, a crop's chance is its own, so that the choice changes little as the set grows.
    seeds = [int(each.size * 1e6) for each in examples.images]
    order = np.argsort([np.random.default_rng(seed).random() for seed in seeds], kind="stable")
    shares = np.bincount(order[np.arange(total) % count], minlength=count)
    if lesson := examples.recall(purpose):
        shares = np.where(lesson.indices < 0, np.minimum(shares, _NEW_IMAGE_VIEWS), shares)
    else:
        examples.keep(purpose, None)
    key = (purpose, examples.network, examples.seed)
    wanted = [(index, number) for index in range(count) for number in range(shares[index])]

    def view(which: tuple[int, int]) -> EncodedView:
        index, number = which
        kept = examples.images[index].memo.get(key, [])
        if number < len(kept) and still_fits(index, number, kept[number]):
            return kept[number]
        return draw(index, number, np.random.default_rng([examples.seed, seeds[index], number]))

    views = examples.map(view, wanted)
    ends = shares.cumsum()
    for example, share, end in zip(examples.images, shares, ends, strict=True):
        example.memo[key] = views[end - share : end]
    images, numbers = np.array(wanted).T
    return images, numbers, views


def _stretched(picture: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    low, high = np.quantile(picture[::4, ::4], quantiles).astype(np.float32)
    return np.clip((picture - low) / max(high - low, np.float32(1e-9)), 0, 1)


def _retoned(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gamma = np.float32(np.exp(rng.normal(0, _GAMMA)))
    gains = np.exp(rng.normal(0, _GAIN) + rng.normal(0, _TINT, 3)).astype(np.float32)
    picture = np.minimum((picture + np.float32(1e-4)) ** gamma * gains, 1)
    if rng.random() < _GREY_SHARE:
        picture[:] = picture.mean(axis=2, keepdims=True)
    return picture

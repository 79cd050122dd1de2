"""Detectors for parts of an object, which respond however it is turned or mirrored."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from workbench.api import (
    Network,
    PreparedImage,
    TrainingSet,
    invert,
    make_pose,
    mirror_pose,
    pose_scale,
    similarity,
    spread_out,
    transform,
)
from workbench_builtins.fitters.cascade.features import site_weights
from workbench_builtins.heatmaps.heads import Whitening
from workbench_builtins.heatmaps.views import STRETCH, EncodedView, training_views, whole_frame

_SIZES = (4.0, 9.0)  # cells across the object: parts blur together in fewer, and more only cost time
_IMAGE_CELLS = 400  # that a usual whole image should take, within those sizes
# Of a whole image, about two seconds; rather than pass it, an object gets as few as two cells.
COSTLY_CELLS = 5000
_MOST_CELLS = 40_000  # of a whole image; smaller objects than that allows are not sought
_TILE = 28  # cells a side, as attention's cost grows with the square of a picture
_OVERLAP = 2  # cells on each side of a tile, which give its edge some context
_GRID = 15  # cells a side of a training view
_VIEWS = 50  # in all, and `_VIEWS_AN_IMAGE` more for each image, up to `_MOST_VIEWS`
_VIEWS_AN_IMAGE = 2  # with fewer, a large set shows each image at too few turns
_MOST_VIEWS = 160
_SCALE = 0.15  # the deviation of a view's log size
_FAR_SHARE = 0.2  # of views wander off the object, to show its surroundings
_LANDMARK_PARTS = 20  # the most parts that lie on landmarks
_OTHER_PARTS = 24  # more parts, on a grid over and around the object that bends with the landmarks
_PART_WIDTH = 0.5  # cells: the deviation of the weights of those that show a part
_WEAKEST = 0.05  # of the strongest part's response, so that a useless one's noise is not magnified
_ONE_IMAGE_RESPONSE = 0.65  # the share of a lone training image's response that another is expected to give
_STRONGEST = 1.2  # responses are cut off here, so that no one part can outvote the others
_WHITENING_FLOOR = 1.0  # more than for the heat maps, as nothing else keeps these weights small


class PartDetector(NamedTuple):
    """A linear discriminant for each part against everything else.

    A discriminant knows the background only by its covariance, so another object in a training image
    is not learned as a thing to reject. A model file stores its arrays under these names.
    """

    size: np.ndarray  # (): cells across the object
    sites: np.ndarray  # (parts, 2): where the parts are on the mean shape
    discriminants: np.ndarray  # (d + 1, parts): about 1 on the part in a new image, and 0 on background
    weights: np.ndarray  # (parts,), which sum to 1: how far each is recognised in new images
    stretch: np.ndarray  # (2,): the quantiles of a picture that were shown as black and white

    @classmethod
    def learn(cls, examples: TrainingSet, network: Network) -> "PartDetector":
        """From views at random turns, in both hands."""
        mean = examples.prior.mean
        share = np.median([each.share for each in examples.images])
        size = float(np.clip(share * _IMAGE_CELLS**0.5, *_SIZES))
        size = min(size, max(share * COSTLY_CELLS**0.5, 2))
        grid = site_weights(mean)
        grid = grid[spread_out(_blended(grid, mean), _OTHER_PARTS)]
        blends = np.vstack([np.eye(len(mean))[spread_out(mean, _LANDMARK_PARTS)], grid])
        images, views = _views(examples, network, size)
        whitening = examples.remembered(
            "whitening for parts",
            lambda: Whitening.learn(np.array([view.features for view in views]), _WHITENING_FLOOR),
        )

        # The sum of each image's whitened features at each part, and how much went into it.
        sums = np.zeros((len(examples.images), len(blends), whitening.basis.shape[1]))
        masses = np.full((*sums.shape[:2], 1), 1e-6)
        for index, view in zip(images, views, strict=True):
            example = examples.images[index]
            places = _blended(blends, example.points)
            inside = ((places >= 0) & (places < example.image.shape[:2])).all(axis=1, keepdims=True)
            squares = cdist(transform(invert(view.pose), places), view.cells(), "sqeuclidean")
            nearness = np.where(inside, np.exp(-squares / (2 * _PART_WIDTH**2)), 0).astype(np.float32)
            sums[index] += nearness @ (view.vectors() - whitening.mean) @ whitening.basis
            masses[index] += nearness.sum(axis=1, keepdims=True)

        means = sums.sum(axis=0) / masses.sum(axis=0)
        responses = np.square(means).sum(axis=1)
        if len(examples.images) > 1:
            # What each image's parts give under the discriminants of the others.
            others = (sums.sum(axis=0) - sums) / (masses.sum(axis=0) - masses + 1e-6)
            responses = np.minimum((others * sums).sum(axis=(0, 2)) / masses.sum(axis=0)[:, 0], responses)
        else:
            responses *= _ONE_IMAGE_RESPONSE
        responses = np.maximum(responses, _WEAKEST * responses.max() + 1e-9)
        # A part counts by its separation from the background, less so if it was seldom in view.
        separations = responses / (np.linalg.norm(means, axis=1) + np.sqrt(responses.mean()))
        weights = (separations / separations.sum()).astype(np.float32)
        discriminants = whitening.absorbed(np.vstack([means.T / responses, np.zeros(len(means))]))
        return cls(np.array(size), _blended(blends, mean), discriminants, weights, STRETCH)

    def can_see(self, size: float, shape: tuple[int, ...], most_cells: float = _MOST_CELLS) -> bool:
        """Whether an object `size` pixels across can be sought in an image of this shape, with so many cells."""
        cells = np.array(shape[:2]) * self.size / size
        return bool(cells.prod() <= most_cells and cells.max() >= self.size / 2)

    def maps(self, network: Network, image: PreparedImage, size: float) -> tuple[np.ndarray, np.ndarray]:
        """Each part's response (parts, rows, columns) from 0 to about 1, and the pose from those cells to the image."""
        pose, grid = whole_frame(image.shape, size / float(self.size))
        maps = np.empty((*grid, len(self.sites)), np.float32)
        for (top, bottom), (left, right) in product(*map(_tiles, grid)):
            corner = np.maximum(np.array([top, left]) - _OVERLAP, 0)
            extent = np.minimum(np.array([bottom, right]) + _OVERLAP, grid) - corner
            view = EncodedView.of(
                network, image.pixels, pose @ make_pose(shift=corner), extent, stretch=self.stretch
            )
            responses = (view.vectors() @ self.discriminants[:-1] + self.discriminants[-1]).reshape(
                *extent, -1
            )
            maps[top:bottom, left:right] = responses[top - corner[0] :, left - corner[1] :][
                : bottom - top, : right - left
            ]
        return np.ascontiguousarray(np.clip(maps, 0, _STRONGEST).transpose(2, 0, 1)), pose


def _views(examples: TrainingSet, network: Network, size: float) -> tuple[np.ndarray, list[EncodedView]]:
    """Each view's image (views,), and the views, in which the object is about `size` cells across."""
    mean = examples.prior.mean

    def draw(index: int, number: int, rng: np.random.Generator) -> EncodedView:
        example = examples.images[index]
        reach = _GRID / 2 if rng.random() < _FAR_SHARE else (_GRID - size) / 3
        placing = make_pose(size * np.exp(rng.normal(0, _SCALE)), rng.uniform(-np.pi, np.pi))
        placing[:2, 2] = (_GRID - 1) / 2 + rng.uniform(-reach, reach, 2)
        if number % 2:
            placing = mirror_pose(_GRID) @ placing
        pose = similarity(mean, example.points) @ invert(placing)
        return EncodedView.of(network, example.image, pose, np.full(2, _GRID), rng)

    def still_fits(index: int, number: int, view: EncodedView) -> bool:
        shown = pose_scale(similarity(mean, examples.images[index].points)) / pose_scale(view.pose)
        return abs(np.log(shown / size)) < 3 * _SCALE

    total = min(_VIEWS + _VIEWS_AN_IMAGE * len(examples.images), _MOST_VIEWS)
    images, _, views = training_views(examples, "any turn", total, draw, still_fits)
    return images, views


def _tiles(cells: int) -> list[tuple[int, int]]:
    """Equal spans of at most `_TILE` that cover `cells`."""
    return list(pairwise(np.linspace(0, cells, -(-cells // _TILE) + 1).round().astype(int).tolist()))


def _blended(blends: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The places (parts, 2) that complex weights (parts, n) make of `points` (n, 2)."""
    places = blends @ (points @ [1, 1j])
    return np.column_stack([places.real, places.imag])

"""Learning a guide, and what it makes of images that it has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from workbench.api import (
    Annotated,
    Network,
    Pins,
    ShapePrior,
    TrainingSet,
    invert,
    make_pose,
    object_size,
    similarity_modes,
    steadiness,
    to_tangent,
    transform,
    weighted_similarity,
)
from workbench_builtins.heatmaps.decoding import Peaks
from workbench_builtins.heatmaps.guide import Estimate, Guide, misplacement
from workbench_builtins.heatmaps.heads import Head, learn_heads
from workbench_builtins.heatmaps.views import EncodedView, training_views

_CELLS = 500  # of a view: the network's cost, and the finest detail that it sees
_MARGINS = (0.15, 0.5)  # around the shapes, in object sizes; a small object is given more context
_REACH = 3.0  # deviations of its own movement, up to which each landmark stays in view
_MOST_ENLARGEMENT = 3  # of the image's own pixels; the network knows little of blurred pictures
_VIEWS = 45
_VIEWS_AN_IMAGE = 3  # more
_MOST_VIEWS = 200
_KEPT_CELLS = 320  # of a training view, nearest the landmarks first
_CLOSE = 2.0  # cells from a landmark: all of these are kept before any other
_MOST_HEAT_MAPS = 64  # closer landmarks than that share cells, and follow through the shape prior
_ACCEPTED_WEIGHT = 0.5  # of a placed point's: a cell is coarser than an accepted point's error

# Deviations of each view's pose, which stand in for poor starts and for objects that were never seen.
_TURN = 0.12  # radians
_SCALE = 0.06
_SKEW = 0.06
_SHIFT = 0.6  # cells
_REUSABLE = 0.17  # of the object's size: the misplacement up to which an earlier view still serves
_MIRRORED_IMAGES = 10  # images' worth of views are mirrored, and never more than half

_POSE_DEVIATION = 0.05  # of the object's size: how far off a view's pose may be
_BACKGROUND = 0.9  # the quantile of a view's logits that stands for "not this landmark"
_POOLED_IMAGES = 2  # each landmark's usual peak takes this many images' worth of the mean of all
_FULL_HEAD_GAIN = 0.6  # over the root of the number of images: a head that has them all gives higher peaks
_ONE_IMAGE_PEAK = 0.75  # of its own contrast, that another image is expected to reach


class HeldOut(NamedTuple):
    """Estimates for views of the training images, each by a guide that has not seen its image."""

    images: np.ndarray  # (trials,), in rising order
    estimates: list[Estimate]


def learn_guide(
    examples: TrainingSet, network: Network, folds: np.ndarray, effort: float
) -> tuple[Guide, HeldOut]:
    """A guide from all the images, and the estimates of guides that each leave out one of the `folds` (count,)."""
    count = len(examples.images)
    steady = steadiness(np.array([each.points for each in examples.images]), examples.prior.mean)
    grid, landmarks = _window(examples, steady, network.stride)
    seen = spread_out(landmarks, _MOST_HEAT_MAPS)
    total = max(round(effort * min(_VIEWS + _VIEWS_AN_IMAGE * count, _MOST_VIEWS)), min(count, 8), 4)
    images, shown, views = _views(examples, network, grid, landmarks, steady, total)

    points = np.array(
        [transform(invert(view.pose), each.points) for view, each in zip(views, shown, strict=True)]
    )
    vectors, cells = _cells_near(views, points[:, seen], examples.seed)
    counts = np.array([np.where(each.accepted, _ACCEPTED_WEIGHT, 1) * each.known for each in shown])[:, seen]
    # One image has no other to be tested on.
    subsets = [folds != fold for fold in np.unique(folds[images])] if count > 1 else []
    subsets.append(np.ones(count, bool))
    weights = np.array([counts * subset[images, None] for subset in subsets])
    heads = learn_heads(examples, vectors, cells, points[:, seen], weights)

    # Each view as it is seen by the head that left its image out. Mirrored ones would only repeat the others.
    head_of = np.array(
        [next((k for k, subset in enumerate(subsets) if not subset[image]), -1) for image in images]
    )
    tested = [index for index, each in enumerate(shown) if each is examples.images[images[index]]]
    readings = examples.map(lambda index: _read(heads[head_of[index]], views[index]), tested)
    peaks = [each for each, _ in readings]
    background = np.median([level for _, level in readings], axis=0)
    at_truth = [each.logits_at(points[index, seen]) for each, index in zip(peaks, tested, strict=True)]
    usual = background + _contrast(np.array(at_truth) - background, counts[tested] > 0, count)

    nearest = cdist(landmarks, landmarks[seen]).argmin(axis=1)
    guides = [
        Guide(
            grid,
            landmarks,
            steady,
            _covariance(examples, subset, landmarks, steady),
            seen,
            nearest,
            *head,
            usual,
            background,
        )
        for subset, head in zip(subsets, heads, strict=True)
    ]
    estimates = [
        guides[head_of[index]].decode(each, views[index].pose, Pins.at({}))
        for each, index in zip(peaks, tested, strict=True)
    ]
    return guides[-1], HeldOut(images[tested], estimates)


def spread_out(points: np.ndarray, most: int) -> np.ndarray:
    """The indices, in rising order, of at most `most` of `points` (n, 2), each the farthest from those before."""
    chosen = [0]
    gaps = np.linalg.norm(points - points[0], axis=1)
    while len(chosen) < min(most, len(points)):
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return np.sort(chosen)


def _window(examples: TrainingSet, steady: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The grid (2,) of a view that holds the training shapes, and the mean shape (n, 2) in it."""
    mean = examples.prior.mean
    shapes = np.array([to_tangent(each.points, mean, steady) for each in examples.images])
    low = np.quantile(shapes.min(axis=1), 0.05, axis=0, method="lower")
    high = np.quantile(shapes.max(axis=1), 0.95, axis=0, method="higher")
    # A part that moves much will go farther than a few images show.
    reach = _REACH * shapes.std(axis=0) - _MARGINS[0]
    low = np.minimum(low, (mean - reach).min(axis=0))
    high = np.maximum(high, (mean + reach).max(axis=0))
    largest = _MOST_ENLARGEMENT * np.median([each.size for each in examples.images]) / stride
    for margin in np.linspace(*_MARGINS, 8):
        extent = high - low + 2 * margin
        size = np.sqrt(_CELLS / extent.prod())
        if size <= largest:
            break
    grid = np.round(extent * size).astype(int)
    return grid, (mean - (low + high) / 2) * size + (grid - 1) / 2


def _views(
    examples: TrainingSet,
    network: Network,
    grid: np.ndarray,
    landmarks: np.ndarray,
    steady: np.ndarray,
    total: int,
) -> tuple[np.ndarray, list[Annotated], list[EncodedView]]:
    """Each view's image (views,), its example with left and right swapped if it is mirrored, and the view."""
    order = examples.scheme.mirror_order()
    every = max(2, len(examples.images) // _MIRRORED_IMAGES)
    centre = landmarks.mean(axis=0)

    def example_in(index: int, number: int) -> tuple[Annotated, bool]:
        example = examples.images[index]
        if order is None or number % every != 1:
            return example, False
        swapped = replace(
            example,
            points=example.points[order],
            known=example.known[order],
            accepted=example.accepted[order],
        )
        return swapped, True

    def draw(index: int, number: int, rng: np.random.Generator) -> EncodedView:
        example, mirrored = example_in(index, number)
        slip = make_pose(np.exp(rng.normal(0, _SCALE)), rng.normal(0, _TURN))
        slip[:2, :2] += rng.normal(0, _SKEW, (2, 2))
        slip[:2, 2] = centre - slip[:2, :2] @ centre + rng.normal(0, _SHIFT, 2)
        pose = weighted_similarity(landmarks, example.points, steady, mirrored) @ slip
        return EncodedView.of(network, example.image, pose, grid, rng if number else None)

    def still_fits(index: int, number: int, view: EncodedView) -> bool:
        # A view from an earlier training has that training's grid, so only the centres are compared.
        shift = (np.array(view.features.shape[:2]) - grid) / 2
        points = example_in(index, number)[0].points
        return misplacement(landmarks + shift, steady, view.pose, points) < _REUSABLE

    images, numbers, views = training_views(examples, ("upright", order is None), total, draw, still_fits)
    return images, [example_in(*each)[0] for each in zip(images, numbers, strict=True)], views


def _cells_near(views: list[EncodedView], points: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The features (views, count, d) and places (views, count, 2) of the cells at the points, and of some others."""
    rng = np.random.default_rng(seed)
    count = min(_KEPT_CELLS, *(len(view.cells()) for view in views))
    vectors = []
    places = []
    for view, each in zip(views, points, strict=True):
        cells = view.cells()
        gaps = cdist(cells, each).min(axis=1)
        kept = np.argsort(np.where(gaps < _CLOSE, gaps, _CLOSE + rng.random(len(cells))))[:count]
        vectors.append(view.features.reshape(len(cells), -1)[kept])
        places.append(cells[kept])
    return np.array(vectors), np.array(places)


def _read(head: Head, view: EncodedView) -> tuple[Peaks, np.ndarray]:
    """A view's peaks, and its background's logit (m,)."""
    cells = view.cells()
    logits, votes = head.read(view.vectors(), cells)
    return Peaks.of(logits, votes, cells), np.quantile(logits, _BACKGROUND, axis=1)


def _contrast(heights: np.ndarray, known: np.ndarray, images: int) -> np.ndarray:
    """How far a usual peak (m,) stands above the background, from `heights` (trials, m) at the true points."""
    own = np.ma.masked_array(heights, ~known)
    shown = images * known.mean(axis=0)
    pooled = (own.mean(axis=0).filled(0) * shown + _POOLED_IMAGES * own.mean()) / (shown + _POOLED_IMAGES)
    gain = _ONE_IMAGE_PEAK if images == 1 else 1 + _FULL_HEAD_GAIN / np.sqrt(images)
    return np.maximum(gain * pooled, 1.0)


def _covariance(
    examples: TrainingSet, subset: np.ndarray, landmarks: np.ndarray, steady: np.ndarray
) -> np.ndarray:
    """The covariance (2n, 2n) of a shape in a view, as the images `subset` (count,) of bool show it."""
    mean = examples.prior.mean
    shapes = np.array([np.where(each.known[:, None], each.points, np.nan) for each in examples.images])
    pose = similarity_modes(mean)
    covariance = ShapePrior.learn(shapes[subset], mean, widening=2, steadiness=steady).covariance
    covariance = covariance + len(mean) * _POSE_DEVIATION**2 * pose.T @ pose
    return covariance * object_size(landmarks) ** 2

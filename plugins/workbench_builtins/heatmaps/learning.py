"""Learning a guide, and trying it on images that it has not seen."""

import numpy as np
from scipy.spatial.distance import cdist

from workbench.api import (
    Pins,
    ShapePrior,
    TrainingSet,
    Trial,
    invert,
    object_size,
    similarity_modes,
    transform,
)
from workbench_builtins.heatmaps.decoding import Decoding, Peaks
from workbench_builtins.heatmaps.framing import TrainingView, TrainingViews
from workbench_builtins.heatmaps.guide import Guide, Window
from workbench_builtins.heatmaps.heads import learn_heads
from workbench_builtins.heatmaps.links import Links

_KEPT_CELLS = 320  # of a training view, nearest the landmarks first; more cost time
_CLOSE = 2.0  # cells from a landmark: all of these are kept before any other
_ACCEPTED_WEIGHT = 0.5  # of a placed point's: a cell is coarser than an accepted point's error
_POSE_DEVIATION = 0.05  # of the object's size: how far off a view's pose may be
_BACKGROUND = 0.9  # the quantile of a view's logits that stands for "not this landmark"
_POOLED_IMAGES = 2  # each landmark's usual peak takes this many images' worth of the mean of all
_FULL_HEAD_GAIN = 0.6  # over the root of the number of images: a head that has them all gives higher peaks
_ONE_IMAGE_PEAK = 0.75  # of the height of one image's own peaks, that another image is expected to reach


def learn_guide(examples: TrainingSet, framing: TrainingViews) -> tuple[Guide, list[Trial]]:
    """A guide from all the images, and trials by guides that each leave out one fold."""
    window, shapes, views = framing
    count = len(examples.images)
    folds = examples.folds
    images = np.array([each.image for each in views])
    # One image has no other to be tested on, so it is tested on itself.
    subsets = [folds != fold for fold in np.unique(folds)] if count > 1 else []
    subsets.append(np.ones(count, bool))

    shown = [each.example.of_landmarks(window.seen) for each in views]
    points = np.array([transform(invert(a.view.pose), b.points) for a, b in zip(views, shown, strict=True)])
    known = np.array([each.known for each in shown])
    # A landmark that is seldom hidden is mostly hidden behind its like, so those views would teach little but doubt.
    often_hidden = np.mean([each.missing for each in shown], axis=0)
    counts = np.array(
        [
            np.where(each.accepted, _ACCEPTED_WEIGHT, each.known + each.missing * often_hidden)
            for each in shown
        ]
    )
    weights = np.array([counts * subset[images, None] for subset in subsets])
    vectors, cells = _cells_near(views, points, examples.seed)
    heads = learn_heads(examples, vectors, cells, np.where(known[..., None], points, np.nan), weights)

    decoding = Decoding.for_images(count)
    tested = [index for index, each in enumerate(views) if each.is_trial]

    def read(index: int) -> tuple[Peaks, np.ndarray]:
        view = views[index].view
        logits, votes = heads[folds[images[index]]].read(view.vectors(), view.cells())
        return Peaks.of(logits, votes, decoding.candidates), np.quantile(logits, _BACKGROUND, axis=1)

    peaks, levels = zip(*examples.map(read, tested), strict=True)
    background = np.median(levels, axis=0)
    at_truth = np.array(
        [each.logits_at(points[i], background) for each, i in zip(peaks, tested, strict=True)]
    )
    # A head that has never seen a landmark says nothing of how high its peaks are.
    taught = (weights * known).any(axis=1)[folds[images[tested]]]
    usual = background + _contrast(at_truth - background, known[tested] & taught, count)

    guides = [
        Guide(
            window,
            head,
            Links.learn(shapes[subset][:, window.seen], window.landmarks[window.seen]),
            decoding,
            _covariance(examples, subset, window),
            usual,
            background,
        )
        for subset, head in zip(subsets, heads, strict=True)
    ]

    def trial(number: int) -> Trial:
        tried = views[tested[number]]
        estimate = guides[folds[tried.image]].decode(peaks[number], tried.view.pose, Pins.at({}))
        return Trial(int(tried.image), estimate.points, estimate.signs)

    return guides[-1], examples.map(trial, range(len(tested)))


def _cells_near(views: list[TrainingView], points: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The features (views, count, d) and places (views, count, 2) of the cells at the points, and of some others."""
    rng = np.random.default_rng(seed)
    count = min(_KEPT_CELLS, *(len(each.view.cells()) for each in views))
    vectors = []
    places = []
    for (_, _, view, _), own in zip(views, points, strict=True):
        cells = view.cells()
        gaps = cdist(cells, own).min(axis=1)
        kept = np.argsort(np.where(gaps < _CLOSE, gaps, _CLOSE + rng.random(len(cells))))[:count]
        vectors.append(view.features.reshape(len(cells), -1)[kept])
        places.append(cells[kept])
    return np.array(vectors), np.array(places)


def _contrast(heights: np.ndarray, known: np.ndarray, images: int) -> np.ndarray:
    """How far a usual peak (m,) stands above the background, from `heights` (trials, m) at the true points."""
    own = np.ma.masked_array(heights, ~known)
    shown = images * known.mean(axis=0)
    overall = own.mean() if known.any() else heights.mean()
    pooled = (own.mean(axis=0).filled(0) * shown + _POOLED_IMAGES * overall) / (shown + _POOLED_IMAGES)
    gain = _ONE_IMAGE_PEAK if images == 1 else 1 + _FULL_HEAD_GAIN / np.sqrt(images)
    return np.maximum(gain * pooled, 1.0)


def _covariance(examples: TrainingSet, subset: np.ndarray, window: Window) -> np.ndarray:
    """The covariance (2n, 2n) of an object's shape in a view, as the images `subset` (count,) of bool show it."""
    if window.is_scene:
        return np.zeros((0, 0))
    mean = examples.prior.mean
    shapes = np.array([each.truth for each in examples.images])
    pose = similarity_modes(mean)
    covariance = ShapePrior.learn(shapes[subset], mean, widening=2, steadiness=window.steadiness).covariance
    covariance = covariance + len(mean) * _POSE_DEVIATION**2 * pose.T @ pose
    return covariance * object_size(window.landmarks) ** 2

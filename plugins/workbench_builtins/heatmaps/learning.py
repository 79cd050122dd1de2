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
from workbench_builtins.heatmaps.heads import Head, learn_heads
from workbench_builtins.heatmaps.links import Links

_KEPT_CELLS = 320  # of a training view, nearest the landmarks first; more cost time
_CLOSE = 2.0  # cells from a landmark: all of these are kept before any other
_ACCEPTED_WEIGHT = 0.5  # of a placed point's: a cell is coarser than an accepted point's error
_POSE_DEVIATION = 0.05  # of the object's size: how far off a view's pose may be
_BACKGROUND = 0.9  # the quantile of a view's logits that stands for "not this landmark"
_POOLED_IMAGES = 2  # each landmark's usual peak takes this many images' worth of the mean of all
_FULL_HEAD_GAIN = 0.6  # over the root of the number of images: a head that has them all gives higher peaks
_ONE_IMAGE_PEAK = 0.75  # of the height of one image's own peaks, that another image is expected to reach


class GuideLearner:
    """Learns a guide from one set's views."""

    def __init__(self, examples: TrainingSet, framing: TrainingViews) -> None:
        self._examples = examples
        self._window, self._shapes, self._views = framing
        self._count = len(examples.images)
        self._images = np.array([each.image for each in self._views])
        self._decoding = Decoding.for_images(self._count)

        shown = [each.example.of_landmarks(self._window.seen) for each in self._views]
        to_cells = [invert(each.view.pose) for each in self._views]
        self._points = np.array(
            [transform(pose, each.points) for pose, each in zip(to_cells, shown, strict=True)]
        )
        self._known = np.array([each.known for each in shown])
        # A landmark that is seldom hidden is mostly hidden behind its like, so those views would teach little but doubt.
        often_hidden = np.mean([each.missing for each in shown], axis=0)
        self._weights = np.array(
            [
                np.where(each.accepted, _ACCEPTED_WEIGHT, each.known + each.missing * often_hidden)
                for each in shown
            ]
        )
        # An image with few views counts as much as any other.
        self._weights /= np.bincount(self._images)[self._images, None]

    def run(self) -> tuple[Guide, list[Trial]]:
        """A guide from all the images, and trials by guides that have not seen the image that is tried."""
        key = ("guide", *self._window.seen.tolist())
        if lesson := self._examples.recall(key):
            earlier, trials = lesson.value
            return self._updated(earlier, trials, lesson.indices)
        learned = self._learned()
        self._examples.keep(key, learned)
        return learned

    def _learned(self) -> tuple[Guide, list[Trial]]:
        """With a head for each fold, which leaves that fold out."""
        folds = self._examples.folds
        # One image has no other to be tested on, so it is tested on itself.
        subsets = [folds != fold for fold in np.unique(folds)] if self._count > 1 else []
        subsets.append(np.ones(self._count, bool))
        heads = self._heads(subsets)

        tested = [index for index, each in enumerate(self._views) if each.is_trial]
        own_folds = folds[self._images[tested]]
        readings = self._examples.map(
            lambda index: self._read(index, heads[folds[self._images[index]]]), tested
        )
        peaks, levels = zip(*readings, strict=True)
        background = np.median(levels, axis=0)
        truths = self._points[tested]
        at_truth = np.array(
            [each.logits_at(truth, background) for each, truth in zip(peaks, truths, strict=True)]
        )
        # A head that has never seen a landmark says nothing of how high its peaks are.
        taught = np.array([self._known[subset[self._images]].any(axis=0) for subset in subsets])[own_folds]
        usual = background + _contrast(at_truth - background, self._known[tested] & taught, self._count)

        guides = [
            self._guide(head, subset, usual, background) for subset, head in zip(subsets, heads, strict=True)
        ]
        trials = self._examples.map(
            lambda number: self._trial(tested[number], guides[own_folds[number]], peaks[number]),
            range(len(tested)),
        )
        return guides[-1], trials

    def _updated(self, earlier: Guide, trials: list[Trial], indices: np.ndarray) -> tuple[Guide, list[Trial]]:
        """With one head, since the `earlier` guide's `trials` stand, and it has not seen the images that are new.

        `indices` (count,) has each image's index in that guide's training, or -1.
        """
        is_old = indices >= 0
        everything = np.ones(self._count, bool)
        [head] = self._heads([everything])
        without_new = self._guide(earlier.head, is_old, earlier.usual, earlier.background)
        tested = [index for index, each in enumerate(self._views) if each.is_trial and not is_old[each.image]]
        new = self._examples.map(
            lambda index: self._trial(index, without_new, self._read(index, earlier.head)[0]), tested
        )
        old = [each._replace(image=indices.tolist().index(each.image)) for each in trials]
        guide = self._guide(head, everything, earlier.usual, earlier.background)
        return guide, sorted(old + new, key=lambda trial: trial.image)

    def _heads(self, subsets: list[np.ndarray]) -> list[Head]:
        """A head from each of the `subsets` (count,) of the images."""
        weights = np.array([self._weights * subset[self._images, None] for subset in subsets])
        vectors, cells = _cells_near(self._views, self._points, self._examples.seed)
        points = np.where(self._known[..., None], self._points, np.nan)
        return learn_heads(self._examples, vectors, cells, points, weights)

    def _guide(self, head: Head, subset: np.ndarray, usual: np.ndarray, background: np.ndarray) -> Guide:
        """The guide of a `head`, with the shapes of the images `subset` (count,) of bool."""
        window = self._window
        links = Links.learn(self._shapes[subset][:, window.seen], window.landmarks[window.seen])
        covariance = _covariance(self._examples, subset, window)
        return Guide(window, head, links, self._decoding, covariance, usual, background)

    def _read(self, index: int, head: Head) -> tuple[Peaks, np.ndarray]:
        """The peaks of the view of this index, and the logits (m,) of its background."""
        view = self._views[index].view
        logits, votes = head.read(view.vectors(), view.cells())
        return Peaks.of(logits, votes, self._decoding.candidates), np.quantile(logits, _BACKGROUND, axis=1)

    def _trial(self, index: int, guide: Guide, peaks: Peaks) -> Trial:
        tried = self._views[index]
        estimate = guide.decode(peaks, tried.view.pose, Pins.at({}))
        return Trial(int(tried.image), estimate.points, estimate.signs)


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

"""The default locator: a linear detector on gradient histograms (Dalal and Triggs, 2005)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.api import Annotated, Arrays, TrainingSet, kernel, object_size, transform
from workbench_builtins.histograms import BINS, pooled_histograms, smooth
from workbench_builtins.locators.scanning import ScanningLocator

_CELL = 4  # pixels between histograms
_POSITIVES_AN_IMAGE = 12
_POSITIVES = (120, 240)  # the bounds on windows of the object, though every image gives at least one
_MOST_POSITIVES = 1000  # bounds the time for a set of thousands
_SCENES_AN_IMAGE = 5
_SCENES = (50, 120)  # the bounds on pictures that are scanned for background in each round
_PER_SCENE = 12  # windows of background from each of those
_THINNING = 3  # every so many of the best windows is kept, since neighbours are nearly the same
_ANY_TURN_SHARE = 0.3  # of scenes, so that the object at a wrong turn is learned as background
_SCENE_OCTAVES = (-1, 0.7)  # around the object's size, so that it is learned as background at a wrong size
_OFF_OBJECT = 0.25  # object sizes: a window that is nearer to the object is not taken as background
_SHRINKAGE = 2  # mean variances added to the covariance, as there are far fewer images than dimensions
_CONTRAST_FLOOR = 0.3  # of the picture's mean, so that noise in flat regions is not magnified


class HistogramTemplate(ScanningLocator):
    """Learns to tell the object's gradient histograms from those of its surroundings."""

    name = "histogram-template"
    size = 30
    stride = _CELL
    margin = 0.2
    wider = 2.0

    def train(self, examples: TrainingSet) -> Arrays:
        """A linear discriminant between the object's windows and the background's."""
        arrays = self.window(examples)
        rng = np.random.default_rng(examples.seed)

        def spread(count: int) -> list[Annotated]:
            return [examples.images[index * len(examples.images) // count] for index in range(count)]

        known = len(examples.images)
        count = min(max(int(np.clip(_POSITIVES_AN_IMAGE * known, *_POSITIVES)), known), _MOST_POSITIVES)
        scenes = int(np.clip(_SCENES_AN_IMAGE * known, *_SCENES))
        positives = np.array([_cells(self.cut_out(arrays, each, rng)).ravel() for each in spread(count)])
        scatter = np.zeros((positives.shape[1],) * 2, np.float32)
        sums = np.zeros(positives.shape[1], np.float32)
        total = 0
        # Random windows first, then those that the first detector mistakes for the object.
        for _ in range(2):
            examples.checkpoint()
            negatives = np.vstack([self._negatives(arrays, each, rng) for each in spread(scenes)])
            scatter += negatives.T @ negatives
            sums += negatives.sum(axis=0)
            total += len(negatives)
            background = sums / max(total, 1)
            covariance = (
                scatter / max(total, 1)
                - np.outer(background, background)
                + np.cov(positives.T, dtype=np.float32)
            )
            covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-6) * np.eye(
                len(covariance), dtype=np.float32
            )
            gap = positives.mean(axis=0) - background
            weights = np.linalg.solve(covariance, gap)
            weights /= weights @ gap + 1e-9
            arrays |= {
                "weights": weights.reshape(arrays["window"][0] // self.stride, -1),
                "offset": np.array(weights @ background),
            }
        return arrays

    def _negatives(self, arrays: Arrays, example: Annotated, rng: np.random.Generator) -> np.ndarray:
        """Windows of a training image, at some size and turn, that are not on its object."""
        size = object_size(example.points)
        angle = rng.uniform(-np.pi, np.pi) if rng.random() < _ANY_TURN_SHARE else rng.choice(arrays["angles"])
        picture, pose = self.resampled(arrays, example.image, size * 2 ** rng.uniform(*_SCENE_OCTAVES), angle)
        cells = _cells(picture)
        windows = sliding_window_view(cells, (*(arrays["window"] // self.stride), BINS))[:, :, 0]
        ranks = _correlate(cells, arrays["weights"]) if "weights" in arrays else rng.random(windows.shape[:2])
        best = np.column_stack(
            np.unravel_index(np.argsort(-ranks, axis=None)[: _THINNING * _PER_SCENE], ranks.shape)
        )
        starts = transform(pose, arrays["shape"] + best[:, None] * self.stride)
        off_object = np.linalg.norm(starts - example.points, axis=2).mean(axis=1) > _OFF_OBJECT * size
        rows, columns = best[off_object][::_THINNING].T
        return windows[rows, columns].reshape(len(rows), windows[0, 0].size)

    def scores(self, arrays: Arrays, picture: np.ndarray) -> np.ndarray:
        """The discriminant at every window."""
        return _correlate(_cells(picture), arrays["weights"]) - arrays["offset"]


def _cells(picture: np.ndarray) -> np.ndarray:
    """Histograms four pixels apart, each against the contrast around it."""
    rows = picture.shape[0] // _CELL
    columns = picture.shape[1] // _CELL
    cells = np.ascontiguousarray(smooth(pooled_histograms(picture))[: 2 * rows : 2, : 2 * columns : 2])
    strength = cells @ np.ones((BINS, 1), np.float32)
    return np.sqrt(np.abs(cells) / (smooth(strength) + np.float32(_CONTRAST_FLOOR * strength.mean() + 1e-12)))


@kernel
def _correlate(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The dot product of `weights` (rows, columns × BINS) with every window of `cells`."""
    rows, length = weights.shape
    flat = cells.reshape(len(cells), -1)
    out = np.empty((len(cells) - rows + 1, (flat.shape[1] - length) // BINS + 1), np.float32)
    for top in range(out.shape[0]):
        for left in range(out.shape[1]):
            total = np.float32(0)
            for row in range(rows):
                line = flat[top + row, left * BINS :]
                for i in range(length):
                    total += weights[row, i] * line[i]
            out[top, left] = total
    return out

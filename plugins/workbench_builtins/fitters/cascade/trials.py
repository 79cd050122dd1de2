"""Searches of the training images, each by regressors that have not seen its image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.api import TrainingSet, Trial, align, object_size, perturb_pose, similarity, smooth_covariance

_TRIALS_AN_IMAGE = 3
_TRIALS = (32, 200)  # at least enough for a covariance, and at most what still changes it
_LEAST_SPREAD = 8  # the fewest images that are used, however low the effort
_BEND = 0.04  # object sizes, over the number of images: starts are bent, as the mean of a few is near each
_BEND_REACH = 0.3  # object sizes over which that bend is smooth


def spread_over(count: int, total: float) -> np.ndarray:
    """About `total` indices, in order, that share `count` images evenly."""
    total = max(int(total), min(count, _LEAST_SPREAD))
    return np.arange(total) * count // total


@dataclass
class Trials:
    """Where held-out searches stand. Each stage that is learned moves `estimates` on."""

    images: np.ndarray  # (trials,): the index of each one's image, in rising order
    folds: np.ndarray  # (trials,)
    truths: np.ndarray  # (trials, n, 2), NaN where unknown
    accepted: np.ndarray  # (trials, n) of bool
    estimates: np.ndarray  # (trials, n, 2)

    @classmethod
    def starting_at(cls, examples: TrainingSet, images: np.ndarray, starts: np.ndarray) -> Self:
        """Searches of the crops `images` (trials,), in rising order, from `starts` (trials, n, 2) in them."""
        chosen = [examples.images[index] for index in images]
        truths = np.array([each.truth for each in chosen])
        accepted = np.array([each.accepted for each in chosen])
        return cls(images, examples.folds[images], truths, accepted, starts)

    @classmethod
    def of(cls, examples: TrainingSet, starts: Sequence[Trial]) -> Self:
        """Searches from where an estimator puts the points of images that it has not seen."""
        images = np.array([each.image for each in starts])
        return cls.starting_at(examples, images, np.array([each.points for each in starts]))

    @classmethod
    def near_truth(cls, examples: TrainingSet, reach: float, effort: float) -> Self:
        """Searches from the mean shape, bent a little, and off the true pose by up to `reach`."""
        count = len(examples.images)
        mean = examples.prior.mean
        images = spread_over(count, effort * np.clip(_TRIALS_AN_IMAGE * count, *_TRIALS))
        rng = np.random.default_rng(examples.seed)
        bends = (
            np.linalg.cholesky(smooth_covariance(mean, _BEND_REACH) + 1e-6 * np.eye(mean.size))
            * _BEND
            / count
        )
        shapes = [
            align(mean + (bends @ rng.normal(size=len(bends))).reshape(-1, 2), examples.images[index].points)
            for index in images
        ]
        starts = np.array([perturb_pose(shape, object_size(shape), rng, reach) for shape in shapes])
        return cls.starting_at(examples, images, starts)

    def errors(self, mean_shape: np.ndarray) -> np.ndarray:
        """From the estimates to the truth (trials, n, 2), upright and in object sizes; NaN where unknown."""
        poses = np.array([similarity(mean_shape, each)[:2, :2] for each in self.estimates])
        return (self.truths - self.estimates) @ np.linalg.inv(poses).transpose(0, 2, 1)

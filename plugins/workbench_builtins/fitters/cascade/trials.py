"""Searches of the training images, each by regressors that have not seen its image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from workbench.api import TrainingSet, align, object_size, perturb_pose, similarity, smooth_covariance
from workbench_builtins.heatmaps.guide import Estimate
from workbench_builtins.heatmaps.learning import HeldOut

_FOLDS = 4  # so a held-out regressor has three quarters of the images, and errs about as the final one does
_TRIALS_AN_IMAGE = 3
_TRIALS = (32, 200)  # at least enough for a covariance, and at most what still changes it
_LEAST_SPREAD = 8  # images that are used however low the effort
_BEND = 0.04  # of the object's size, over the number of images: the mean of a few lies too near each of them
_BEND_REACH = 0.3  # of the object's size

# The network's share of the result falls from this to none, as its error grows to this multiple of the stages'.
_GUIDE_SHARES = (0.45, 0.0)
_GUIDE_ERRORS = (1.0, 1.35)
_FLATTERY = 1.5  # over the number of images: the stages' weights were chosen on these very trials


def folds_of(count: int) -> np.ndarray:
    """The fold (count,) of each image. Neighbours by name share one, since they are often one specimen."""
    return np.arange(count) * min(_FOLDS, count) // count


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
    guidance: Sequence[Estimate] = ()  # the network's estimates, if the searches started from those

    @classmethod
    def starting_at(cls, examples: TrainingSet, images: np.ndarray, starts: np.ndarray) -> Self:
        """Searches of the crops `images` (trials,), in rising order, from `starts` (trials, n, 2) in them."""
        chosen = [examples.images[index] for index in images]
        truths = np.array([np.where(each.known[:, None], each.points, np.nan) for each in chosen])
        accepted = np.array([each.accepted for each in chosen])
        return cls(images, folds_of(len(examples.images))[images], truths, accepted, starts)

    @classmethod
    def guided(cls, examples: TrainingSet, held_out: HeldOut) -> Self:
        """Searches from where the network puts the points of images that it has not seen."""
        starts = np.array([each.points for each in held_out.estimates])
        return replace(cls.starting_at(examples, held_out.images, starts), guidance=held_out.estimates)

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

    def guide_share(self, images: int) -> float:
        """How much of the network's estimate to mix into the stages' result, once the trials have ended.

        The two err in different ways, so where they are about as good, their mean is better than either.
        """
        if images == 1:
            return 0.0
        guided = np.array([each.points for each in self.guidance])
        before = np.nanmean(np.linalg.norm(guided - self.truths, axis=2))
        after = np.nanmean(np.linalg.norm(self.estimates - self.truths, axis=2)) * (1 + _FLATTERY / images)
        return float(np.interp(before / after, _GUIDE_ERRORS, _GUIDE_SHARES))

    def errors(self, mean_shape: np.ndarray) -> np.ndarray:
        """From the estimates to the truth (trials, n, 2), upright and in object sizes; NaN where unknown."""
        poses = np.array([similarity(mean_shape, each)[:2, :2] for each in self.estimates])
        return (self.truths - self.estimates) @ np.linalg.inv(poses).transpose(0, 2, 1)

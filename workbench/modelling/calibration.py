"""How far to trust a fitter that does not say, measured on images held out from its training."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from workbench.contracts.search import Annotated, Certainty, TrainingSet
from workbench.geometry.pins import Pins
from workbench.geometry.pose import make_pose, object_size, perturb_pose, transform
from workbench.geometry.procrustes import align
from workbench.modelling.pyramid import LevelLearner
from workbench.modelling.recipe import Recipe
from workbench.modelling.search import Searcher, Track

_BLOCKS = 5  # neighbours are held out together, since they are often one specimen or sequence
_MOST_TRIALS = 48


@dataclass(frozen=True)
class Calibration:
    """Relates the texture that a fit leaves unexplained to its errors."""

    radii: np.ndarray  # (n,), as shares of the object's size, for a usual fit
    usual: float  # what a held-out fit usually leaves unexplained
    absent: float  # and what a search away from the object does

    @classmethod
    def unmeasured(cls, landmarks: int) -> Self:
        return cls(np.full(landmarks, 0.12), 0.5, 1.0)

    @classmethod
    def measure(cls, recipe: Recipe, examples: TrainingSet) -> Self:
        count, landmarks = len(examples.images), len(examples.scheme)
        if count < 3:
            return cls.unmeasured(landmarks)
        held = np.arange(count) * min(count, 2 * _BLOCKS) // count % _BLOCKS == 2
        rest = [each for each, out in zip(examples.images, held, strict=True) if not out]
        learner = LevelLearner(recipe, replace(examples, images=rest, weights=np.ones(len(rest))))
        searcher = Searcher(recipe, examples.prior, learner.pyramid())

        trials = min(_MOST_TRIALS, 6 * int(held.sum()))

        def trial(number: int) -> tuple[np.ndarray, float, float]:
            example: Annotated = examples.images[np.flatnonzero(held)[number * held.sum() // trials]]
            rng, size = np.random.default_rng([examples.seed, number]), object_size(example.points)
            start = perturb_pose(align(examples.prior.mean, example.points), size, rng)
            track = searcher.search(example.image, start, Pins.at({}))
            errors = np.where(
                example.known, np.linalg.norm(track.points - example.points, axis=1) / size, np.nan
            )
            if number % 4:
                return errors, track.unexplained(), np.nan
            astray = make_pose(
                0.8, rng.choice([-1, 1]) * rng.uniform(1, 2), rng.uniform(-0.3, 0.3, 2) * size, start.mean(0)
            )
            lost = searcher.search(example.image, transform(astray, start), Pins.at({}))
            return errors, track.unexplained(), lost.unexplained()

        errors, unexplained, lost = map(np.array, zip(*examples.map(trial, range(trials)), strict=True))
        usual = max(float(np.median(unexplained)), 1e-6)
        errors = np.ma.masked_invalid(errors / _growth(unexplained, usual)[:, None])
        # Few images say little about one landmark, so each leans on the mean of all.
        typical = (errors.mean(axis=0).filled(errors.mean()) * held.sum() + 5 * errors.mean()) / (
            held.sum() + 5
        ) + 1e-6
        radii = typical * np.quantile((errors / typical).compressed(), 0.9) * (1 + 0.5 / held.sum())
        return cls(radii, usual, max(float(np.nanmedian(lost)), 2 * usual))

    def certainty(self, track: Track) -> Certainty:
        unexplained = track.unexplained()
        radii = self.radii * object_size(track.points) * _growth(np.array(unexplained), self.usual)
        return Certainty(radii, (unexplained - self.usual) / (self.absent - self.usual))


def _growth(unexplained: np.ndarray, usual: float) -> np.ndarray:
    return np.sqrt(np.maximum(unexplained / usual, 0.25))

"""How much each kind of evidence counts at a stage, chosen by the errors of held-out searches."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# The shape prior, the stage before, the landmarks' patches and the whole object. Each stage applies
# the prior again, hence its small weight.
USUAL_WEIGHTS = np.array([0.3, 3.0, 1.5, 1.0])


class Gains(NamedTuple):
    """Matrices that take each kind of evidence, as a row, to its part of the MAP step."""

    prior: np.ndarray
    local: np.ndarray
    whole: np.ndarray


@dataclass(frozen=True)
class Fusion:
    """Gaussian evidence about the step, in information form (2n, 2n)."""

    priors: np.ndarray  # without each fold, then from all
    previous: np.ndarray
    local_precision: np.ndarray
    response: np.ndarray  # how a true step shows in the local evidence
    whole: np.ndarray

    def gains(self, weights: np.ndarray, fold: int) -> Gains:
        prior, local, whole = (
            weights[0] * self.priors[fold],
            weights[2] * self.local_precision @ self.response,
            weights[3] * self.whole,
        )
        covariance = np.linalg.inv(prior + weights[1] * self.previous + self.response.T @ local + whole)
        return Gains(*((each @ covariance).astype(np.float32) for each in (prior, local, whole)))

    def choose_weights(
        self,
        to_mean: np.ndarray,
        local: np.ndarray,
        whole: np.ndarray,
        wanted: np.ndarray,
        folds: np.ndarray,
        images: int,
    ) -> np.ndarray:
        """A coordinate search for the least mean distance from the `wanted` steps. All are (trials, 2n)."""
        local_gain = self.local_precision @ self.response
        local_information = self.response.T @ local_gain
        parts = [
            (
                self.priors[fold],
                to_mean[rows] @ self.priors[fold],
                local[rows] @ local_gain,
                whole[rows] @ self.whole,
                wanted[rows],
            )
            for fold, rows in ((fold, folds == fold) for fold in np.unique(folds))
        ]

        def cost(weights: np.ndarray) -> float:
            shared, misses = (
                weights[1] * self.previous + weights[2] * local_information + weights[3] * self.whole,
                [],
            )
            for prior, from_prior, from_local, from_whole, truth in parts:
                evidence = weights[0] * from_prior + weights[2] * from_local + weights[3] * from_whole
                misses.append(np.linalg.solve(shared + weights[0] * prior, evidence.T).T - truth)
            distance = np.nanmean(np.hypot(*np.concatenate(misses).reshape(-1, 2).T))
            # With few images, it takes a clear gain to leave the usual weights.
            return float(distance * (1 + 0.03 / images * np.square(np.log(weights / USUAL_WEIGHTS)).sum()))

        weights, best = USUAL_WEIGHTS, cost(USUAL_WEIGHTS)
        for kind in (1, 3, 0, 2) if self.whole.any() else (1, 0):
            for factor in (3, 1 / 3):
                before = best
                for _ in range(3):
                    trial = weights * np.where(np.arange(4) == kind, factor, 1)
                    if (value := cost(trial)) >= best:
                        break
                    weights, best = trial, value
                if best < before:
                    break
        return weights

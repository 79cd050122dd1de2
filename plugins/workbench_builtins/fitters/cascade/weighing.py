"""How much each kind of evidence counts at a stage, chosen by the errors of held-out searches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench_builtins.fitters.cascade.statistics import solve_positive

_FACTOR = 3  # by which a weight is tried higher and lower; errors are too flat in it for finer steps
_MOST_FACTORS = 3  # that are tried in one direction
_CAUTION = 0.15  # the share of error that leaving the usual weights must save, over the number of images


class EvidenceWeights(NamedTuple):
    """What each kind of evidence's precision is multiplied by."""

    prior: float  # the shape prior
    previous: float  # the stage before, which says that no step is needed
    local: float  # the landmarks' patches
    whole: float  # the whole object


# Each stage applies the prior again, hence its small weight.
USUAL_WEIGHTS = EvidenceWeights(prior=0.3, previous=3.0, local=1.5, whole=1.0)


class Evidence(NamedTuple):
    """The step (trials, 2n) that each kind of evidence asks for."""

    prior: np.ndarray  # back to the mean shape
    local: np.ndarray
    whole: np.ndarray


class Gains(NamedTuple):
    """Matrices (2n, 2n) that take each kind of evidence, as a row, to its part of the MAP step."""

    prior: np.ndarray
    local: np.ndarray
    whole: np.ndarray


@dataclass(frozen=True)
class Fusion:
    """The precision (2n, 2n) of each kind of Gaussian evidence about the step."""

    priors: np.ndarray  # without each fold, then from all
    previous: np.ndarray
    local: np.ndarray
    response: np.ndarray  # how a true step shows in the local evidence
    whole: np.ndarray  # zero at a stage that does not read the whole object

    def gains(self, weights: EvidenceWeights, fold: int) -> Gains:
        """For searches of one fold's images, or with the last, of new ones."""
        prior = weights.prior * self.priors[fold]
        local = weights.local * self.local @ self.response
        whole = weights.whole * self.whole
        covariance = np.linalg.inv(prior + weights.previous * self.previous + self.response.T @ local + whole)
        return Gains(*((each @ covariance).astype(np.float32) for each in (prior, local, whole)))

    def choose_weights(
        self, evidence: Evidence, wanted: np.ndarray, folds: np.ndarray, images: int
    ) -> EvidenceWeights:
        """The weights whose steps come nearest the `wanted` ones (trials, 2n), which are NaN where unknown."""
        local_gain = self.local @ self.response
        local_precision = self.response.T @ local_gain
        # What does not depend on the weights is multiplied out once.
        by_fold = []
        for fold in np.unique(folds):
            rows = folds == fold
            prior = self.priors[fold]
            information = Evidence(
                evidence.prior[rows] @ prior,
                evidence.local[rows] @ local_gain,
                evidence.whole[rows] @ self.whole,
            )
            by_fold.append((prior, information, wanted[rows]))

        def cost(weights: EvidenceWeights) -> float:
            shared = (
                weights.previous * self.previous
                + weights.local * local_precision
                + weights.whole * self.whole
            )
            misses = []
            for prior, each, truth in by_fold:
                total = weights.prior * each.prior + weights.local * each.local + weights.whole * each.whole
                misses.append(solve_positive(shared + weights.prior * prior, total.T).T - truth)
            distance = np.nanmean(np.hypot(*np.concatenate(misses).reshape(-1, 2).T))
            departure = np.square(np.log(np.divide(weights, USUAL_WEIGHTS))).sum()
            return float(distance * (1 + _CAUTION / images * departure))

        # Only ratios matter, so without the whole object two weights are enough.
        kinds = ("previous", "whole", "prior", "local") if self.whole.any() else ("previous", "prior")
        return _coordinate_search(cost, kinds)


def _coordinate_search(cost: Callable[[EvidenceWeights], float], kinds: Sequence[str]) -> EvidenceWeights:
    """From the usual weights, raise each kind while that lowers the cost, or else lower it."""
    weights = USUAL_WEIGHTS
    best = cost(weights)
    for kind in kinds:
        before = best
        for factor in (_FACTOR, 1 / _FACTOR):
            for _ in range(_MOST_FACTORS):
                trial = weights._replace(**{kind: getattr(weights, kind) * factor})
                if (value := cost(trial)) >= best:
                    break
                weights = trial
                best = value
            if best < before:
                break
    return weights

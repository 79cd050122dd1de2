"""What held-out errors say when most labels are a model's own proposals, accepted as close enough.

A placed point is exact. An accepted one only says that the truth was near, so it is taken as a
measurement whose noise is about the size of the errors that people do correct. Taken as exact, such
points would teach the model that it is never wrong, and that a correction concerns no other point.
"""

from typing import NamedTuple

import numpy as np

from workbench.api import smooth_correlation

ACCEPTED_WEIGHT = 0.15  # of a placed point's, in a landmark's regression
_ROUNDS = 8  # of expectation-maximisation, which has settled by then
_BIAS_EVERY = 4  # rounds, the bias is estimated again
_UNCORRECTED_QUANTILE = 0.95  # with no correction to go by, one is taken to be among the worst errors
_HALF_WEIGHT_IMAGES = 40  # at which the held-out errors count as much as the assumed form
_ASSUMED_INFLATION = 2  # multiplies the errors' variance, as accepted labels hide some of it
_TAPER_REACH = 0.08  # object sizes, times the root of the number of images: farther correlations are faded

# In multiples of a usual correction, or of its square. Errors are clipped at the two `_CLIP`s.
_COVARIANCE_CLIP = 2.5  # beyond it lie slips, which would swamp a covariance
_COVARIANCE_NOISE = 0.5  # an accepted label's variance, when the covariance is estimated
_BIAS_CLIP = 0.8  # which way people correct counts for more than how far, so one slip moves little
_BIAS_NOISE = 1.0  # the same for the bias


class Errors(NamedTuple):
    """A Gaussian over the true errors of a search."""

    bias: np.ndarray  # (2n,)
    covariance: np.ndarray  # (2n, 2n): how one landmark's error tells of the others'


class Labels:
    """Errors (trials, n, 2) against the labels, NaN where unknown, and which labels were `accepted`."""

    def __init__(self, errors: np.ndarray, accepted: np.ndarray) -> None:
        known = np.isfinite(errors[..., 0])
        self.errors = np.nan_to_num(errors)
        self.accepted = accepted
        self.distances = np.linalg.norm(errors, axis=2)
        corrected = known & ~accepted & accepted.any(axis=1, keepdims=True)
        # The size of a usual correction.
        self.correction = 1e-6 + float(
            np.median(self.distances[corrected])
            if corrected.any()
            else np.quantile(self.distances[known], _UNCORRECTED_QUANTILE)
        )
        # The variance of each label, in units of an accepted one's.
        self._usual = float(accepted.any())
        noise = np.repeat(np.where(known, accepted, np.inf), 2, axis=1)
        self._patterns, self._pattern_of = np.unique(noise, axis=0, return_inverse=True)

    def learn(self, assumed: np.ndarray, mean_shape: np.ndarray, images: int) -> Errors:
        """Expectation-maximisation, drawn to the `assumed` form of covariance while images are few."""
        errors = self._clipped(_COVARIANCE_CLIP)
        own = images / (images + _HALF_WEIGHT_IMAGES)
        assumed = assumed * (_ASSUMED_INFLATION * np.square(errors).mean() + 1e-8)
        # Between distant landmarks, a sample's correlations are mostly chance until it is large.
        taper = np.kron(
            smooth_correlation(mean_shape, mean_shape, _TAPER_REACH * images**0.5), np.ones((2, 2))
        )
        covariance = assumed
        bias = np.zeros(len(assumed))
        for turn in range(1, _ROUNDS + 1):
            scores, information = self._weigh(errors - bias, covariance, _COVARIANCE_NOISE)
            sample = covariance + covariance @ (scores.T @ scores / len(scores) - information) @ covariance
            covariance = own * taper * sample + (1 - own) * assumed
            covariance = (covariance + covariance.T) / 2
            if turn % _BIAS_EVERY == 0:
                scores, information = self._weigh(self._clipped(_BIAS_CLIP), covariance, _BIAS_NOISE)
                bias = np.linalg.solve(information + np.linalg.inv(covariance) / images, scores.mean(axis=0))
        # Exact labels leave no bias that the regressors have not learned, and their held-out mean is noise.
        return Errors(bias * self.accepted.any(axis=1).mean(), covariance)

    def _clipped(self, corrections: float) -> np.ndarray:
        limit = corrections * self.correction
        return (self.errors * (limit / np.fmax(self.distances, limit))[..., None]).reshape(
            len(self.errors), -1
        )

    def _weigh(
        self, errors: np.ndarray, covariance: np.ndarray, noise: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row of `errors` times the inverse of its own covariance, and the mean of those inverses.

        An accepted label's variance is `noise` corrections squared. Most labels of a row are of the usual
        kind, so one inverse serves all, mended for the others by Woodbury's identity.
        """
        variance = noise * self.correction**2
        usual = np.linalg.inv(covariance + self._usual * variance * np.eye(len(covariance)))
        scores = errors @ usual
        information = usual.copy()
        for index, pattern in enumerate(self._patterns):
            rows = self._pattern_of == index
            others = np.flatnonzero(pattern != self._usual)
            links = usual[others]
            excess = (pattern[others] - self._usual) * variance
            mend = np.linalg.solve(np.diag(1 / excess) + links[:, others], links)
            scores[rows] -= scores[rows][:, others] @ mend
            information -= (links.T * rows.mean()) @ mend
        return scores, information

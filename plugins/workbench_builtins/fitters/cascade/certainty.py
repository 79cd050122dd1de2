"""From a search's diagnostics to how far its points can be trusted."""

from typing import NamedTuple

import numpy as np

from workbench.api import Certainty, Pins, smooth_covariance
from workbench_builtins.fitters.cascade.stage import CORRELATION

_SKIPPED_STAGES = 2  # these see a start that is still far off, so they say little of the result
_NEIGHBOURHOOD = 0.15  # of the object's size: trouble at one landmark bears on those this near
_LEAST_CORRELATION = 0.2  # of the mean: a landmark that usually matches worse would give wild ratios
_CORRELATION_RATIOS = (-0.5, 2)  # to the usual; anything beyond says no more
_PREDICTOR_FLOOR = 0.25  # added to a ratio before its log, so that one near 0 is no great comfort
_ERROR_FLOOR = 0.3  # likewise for errors, so that a few lucky ones do not steer the fit
_PRIOR_COEFFICIENT = 0.15  # until the images say otherwise, every sign of trouble counts a little
_PRIOR_STRENGTH = 0.3  # of that belief, over the number of images
_POOLED_IMAGES = 3  # few images say little about one landmark, so each takes this many of the mean of all
_SMALL_SAMPLE = 0.7  # a quantile of few images, fitted to them, is small by about this over their count
_ABSENT = 0.85  # the share of the usual correlation that is lost where there is no object
_WORST_USUAL_MISMATCH = 0.35  # of 95% of held-out searches: just short of doubtful

# One image is tested on itself, and flatters itself.
_ONE_IMAGE_CORRELATION = 0.7  # of its own, that another image is expected to reach
_ONE_IMAGE_RADIUS = 0.06  # of the object's size, at least


class ErrorModel(NamedTuple):
    """A log-linear model of each landmark's error, fitted to held-out searches.

    A model file stores its arrays under these names.
    """

    usual_diagnostics: np.ndarray  # (3, n)
    neighbours: np.ndarray  # (n, n): averages a diagnostic over the landmarks around each
    coefficients: np.ndarray  # (9,), of the predictors
    radii: np.ndarray  # (n,), in object sizes, for usual diagnostics
    absent: np.ndarray  # (): the loss of correlation that says that the object is not there

    @classmethod
    def learn(
        cls,
        diagnostics: np.ndarray,
        seen: np.ndarray,
        errors: np.ndarray,
        mean_shape: np.ndarray,
        images: int,
    ) -> "ErrorModel":
        """From diagnostics (trials, stages, 3, n), and distances (trials, n) that are NaN if unknown.

        Those `seen`, from the labels, tell which diagnostics mean trouble. The `errors`, from the truth,
        set the radii.
        """
        usual = np.median(_over_stages(diagnostics), axis=0)
        usual[CORRELATION] = np.maximum(usual[CORRELATION], _LEAST_CORRELATION * usual[CORRELATION].mean())
        if images == 1:
            usual[CORRELATION] *= _ONE_IMAGE_CORRELATION
        neighbours = smooth_covariance(mean_shape, _NEIGHBOURHOOD)[::2, ::2]
        model = cls(
            usual + 1e-6, neighbours / neighbours.sum(axis=0), np.zeros(0), np.zeros(0), np.array(_ABSENT)
        )

        known = np.isfinite(errors)
        predictors = model._predictors(diagnostics)[known]
        targets = np.log((seen / _typical(seen, images))[known] + _ERROR_FLOOR)
        coefficients = _regress(predictors, targets, _PRIOR_STRENGTH / images)
        typical = _typical(errors, images)
        radii = typical * np.quantile((errors / typical)[known] / np.exp(predictors @ coefficients), 0.9)
        radii *= 1 + _SMALL_SAMPLE / images
        if images == 1:
            radii = np.maximum(radii, _ONE_IMAGE_RADIUS)
        # Where the object's look varies much, a poor correlation is less alarming.
        worst_usual = np.quantile(model._correlation_lost(diagnostics), 0.95)
        absent = np.maximum(model.absent, worst_usual / _WORST_USUAL_MISMATCH)
        return model._replace(coefficients=coefficients, absent=absent, radii=radii)

    def certainty(
        self, diagnostics: np.ndarray, size: float, covariance: np.ndarray, pins: Pins
    ) -> Certainty:
        """Of one search's diagnostics (stages, 3, n), for an upright object `size` pixels across.

        Pins narrow the radii as far as they explain the errors, whose `covariance` (2n, 2n) is in object sizes.
        """
        radii = self.radii * np.exp(self._predictors(diagnostics) @ self.coefficients) * size
        if len(pins):
            links, gains = pins.gains(covariance, size)
            explained = (links * gains).sum(axis=0).reshape(-1, 2).sum(axis=1)
            variances = covariance.diagonal().reshape(-1, 2).sum(axis=1)
            radii *= np.sqrt(np.maximum(1 - explained / variances, 0))
        return Certainty(radii, float(self._correlation_lost(diagnostics) / self.absent))

    def _correlation_lost(self, diagnostics: np.ndarray) -> np.ndarray:
        correlation = _over_stages(diagnostics)[..., CORRELATION, :].sum(axis=-1)
        return 1 - correlation / self.usual_diagnostics[CORRELATION].sum()

    def _predictors(self, diagnostics: np.ndarray) -> np.ndarray:
        """Signs of trouble (..., n, 9), 0 when usual: at the landmark, around it, and over the object."""
        ratios = _over_stages(diagnostics) / self.usual_diagnostics
        # Less correlation is more trouble, unlike the other two.
        ratios[..., CORRELATION, :] = np.exp(1 - np.clip(ratios[..., CORRELATION, :], *_CORRELATION_RATIOS))
        overall = np.broadcast_to(ratios.mean(axis=-1, keepdims=True), ratios.shape)
        scopes = np.concatenate([ratios, ratios @ self.neighbours, overall], axis=-2)
        return np.log((scopes + _PREDICTOR_FLOOR) / (1 + _PREDICTOR_FLOOR)).swapaxes(-1, -2)


def _regress(predictors: np.ndarray, targets: np.ndarray, strength: float) -> np.ndarray:
    """Ridge coefficients, drawn to the prior's, and never negative."""
    centred = predictors - predictors.mean(axis=0)
    gram = centred.T @ centred / len(centred) + strength * np.eye(centred.shape[1])
    return np.maximum(
        np.linalg.solve(gram, centred.T @ targets / len(centred) + strength * _PRIOR_COEFFICIENT), 0
    )


def _typical(distances: np.ndarray, images: int) -> np.ndarray:
    """Each landmark's mean distance, drawn to that of all where few images show it."""
    masked = np.ma.masked_invalid(distances)
    shown = images * np.isfinite(distances).mean(axis=0)
    pooled = masked.mean(axis=0).filled(0) * shown + _POOLED_IMAGES * masked.mean()
    return pooled / (shown + _POOLED_IMAGES) + 1e-6


def _over_stages(diagnostics: np.ndarray) -> np.ndarray:
    return diagnostics[..., _SKIPPED_STAGES:, :, :].mean(axis=-3)

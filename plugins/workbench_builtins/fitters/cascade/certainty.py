"""From a search's diagnostics to how far its points can be trusted."""

from typing import NamedTuple

import numpy as np

from workbench.api import Certainty, Pins, object_size, smooth_correlation
from workbench_builtins.fitters.cascade.stage import CORRELATION
from workbench_builtins.heatmaps.guide import Estimate

_PRESENCE = 4  # the row of the network's presence, which follows its deviation and the stages' three rows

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
_SMALL_GUIDED_SAMPLE = 1.6  # and more so when fewer kinds of error are left to be seen
_FEW_LANDMARKS = 5  # over their count is added to either, as few landmarks show few errors
_ABSENT = 0.85  # the share of the usual correlation that is lost where there is no object
_WORST_USUAL_MISMATCH = 0.35  # of 95% of held-out searches: just short of doubtful
_UNSEEN_MISMATCH = 0.2  # over the root of the number of images: new specimens differ more than those few did
_CONVINCING = (0.12, 0.27)

# A landmark is hidden if it looks less like itself than all but this share of held-out ones, and than `_HIDDEN`.
_HIDDEN_SHARE = 0.02
_HIDDEN = 0.6
_HIDDEN_RAMP = 0.2  # of likeness below that, over which its radius grows
_HIDDEN_RADIUS = 0.2  # of the object's size,
_HIDDEN_GROWTH = 13  # or this many times its radius more, if that is less: the shape may place it well

_EXPANSION = 0.14  # undoes most of the shrinkage from this many images; it fades with the root of more
_EXPANSION_IMAGES = 5
_MOST_EXPANSION = 0.13  # of a point's radius90, so that its error hardly changes,
_LONGEST_EXPANSION = 0.004  # and of the object's size: a limb that is far from the mean was not drawn to it

# One image is tested on itself, and flatters itself.
# Another image is expected to show these multiples of its own diagnostics, row by row.
_ONE_IMAGE_DIAGNOSTICS = np.array([0.7, 7.0, 6.0, 2.2, 1.0])
_ONE_IMAGE_RADIUS = 0.11  # of the object's size, for those diagnostics
_ONE_IMAGE_CONVINCING = 0.35  # with the network; trying further poses for less finds only wrong ones


class ErrorModel(NamedTuple):
    """A log-linear model of each landmark's error, fitted to held-out searches.

    A model file stores its arrays under these names.
    """

    usual_diagnostics: np.ndarray  # (rows, n), as `summarise` gives them
    neighbours: np.ndarray  # (n, n): averages a diagnostic over the landmarks around each
    coefficients: np.ndarray  # (3 × rows,), of the predictors
    radii: np.ndarray  # (n,), in object sizes, for usual diagnostics
    absent: np.ndarray  # (): the loss of correlation that says that the object is not there
    convincing: np.ndarray  # (): the mismatch that nearly all right fits stay under
    hidden: np.ndarray  # (): the likeness under which a landmark is taken to be hidden or gone
    expansion: np.ndarray  # (): the share by which a fit's departure from the mean shape is enlarged

    @classmethod
    def learn(
        cls,
        diagnostics: np.ndarray,
        seen: np.ndarray,
        errors: np.ndarray,
        mean_shape: np.ndarray,
        images: int,
    ) -> "ErrorModel":
        """From diagnostics (trials, rows, n), and distances (trials, n) that are NaN if unknown.

        Those `seen`, from the labels, tell which diagnostics mean trouble. The `errors`, from the truth,
        set the radii.
        """
        usual = np.median(diagnostics, axis=0)
        usual[CORRELATION] = np.maximum(usual[CORRELATION], _LEAST_CORRELATION * usual[CORRELATION].mean())
        usual[_PRESENCE:] = 1
        if images == 1:
            usual *= _ONE_IMAGE_DIAGNOSTICS[: len(usual), None]
        neighbours = smooth_correlation(mean_shape, mean_shape, _NEIGHBOURHOOD)
        model = cls(
            usual_diagnostics=usual + 1e-6,
            neighbours=neighbours / neighbours.sum(axis=0),
            coefficients=np.zeros(0),
            radii=np.zeros(0),
            absent=np.array(_ABSENT),
            convincing=np.array(0.0),
            hidden=np.array(0.0),
            expansion=np.array(_EXPANSION * min(1, np.sqrt(_EXPANSION_IMAGES / images))),
        )

        known = np.isfinite(errors)
        predictors = model._predictors(diagnostics)[known]
        targets = np.log((seen / _typical(seen, images))[known] + _ERROR_FLOOR)
        coefficients = _regress(predictors, targets, _PRIOR_STRENGTH / images)
        typical = _typical(errors, images)
        radii = typical * np.quantile((errors / typical)[known] / np.exp(predictors @ coefficients), 0.9)
        shortfall = _SMALL_GUIDED_SAMPLE if model._guided else _SMALL_SAMPLE
        radii *= 1 + (shortfall + _FEW_LANDMARKS / len(mean_shape)) / images
        if images == 1:
            radii = np.full(len(radii), _ONE_IMAGE_RADIUS)
        # Where the object's look varies much, a poor correlation is less alarming; but none at all is never usual.
        worst_usual = np.quantile(model._correlation_lost(diagnostics), 0.95)
        absent = np.clip(worst_usual / _WORST_USUAL_MISMATCH, _ABSENT, 1)
        convincing = np.clip(worst_usual / absent + _UNSEEN_MISMATCH / np.sqrt(images), *_CONVINCING)
        if images == 1 and model._guided:
            convincing = np.array(_ONE_IMAGE_CONVINCING)
        hidden = np.minimum(np.quantile(model._likenesses(diagnostics)[known], _HIDDEN_SHARE), _HIDDEN)
        return model._replace(
            coefficients=coefficients, absent=absent, radii=radii, hidden=hidden, convincing=convincing
        )

    def certainty(
        self, diagnostics: np.ndarray, size: float, covariance: np.ndarray, pins: Pins
    ) -> Certainty:
        """Of one search's diagnostics (rows, n), for an upright object `size` pixels across.

        Pins narrow the radii as far as they explain the errors, whose `covariance` (2n, 2n) is in object sizes.
        """
        radii = self.radii * np.exp(self._predictors(diagnostics) @ self.coefficients) * size
        if len(pins):
            links, gains = pins.gains(covariance, size)
            explained = (links * gains).sum(axis=0).reshape(-1, 2).sum(axis=1)
            variances = covariance.diagonal().reshape(-1, 2).sum(axis=1)
            radii *= np.sqrt(np.maximum(1 - explained / variances, 0))
        # No training image need have shown a torn or covered landmark, so no regression could learn this.
        gone = np.clip((self.hidden - self._likenesses(diagnostics)) / _HIDDEN_RAMP, 0, 1)
        radii = np.clip(gone * _HIDDEN_RADIUS * size, radii, radii * (1 + _HIDDEN_GROWTH * gone))
        return Certainty(
            radii, float(self._correlation_lost(diagnostics) / self.absent), float(self.convincing)
        )

    def expanded(
        self, points: np.ndarray, mean_shape: np.ndarray, radii: np.ndarray, pins: Pins
    ) -> np.ndarray:
        """`points` (n, 2), moved a little farther from the `mean_shape` that is posed on them.

        Every regressor and the prior lean toward the mean, which would understate the differences between
        specimens. A point that is well known has not been pulled far, so it moves little.
        """
        moves = self.expansion * (points - mean_shape)
        lengths = np.linalg.norm(moves, axis=1) + 1e-12
        longest = np.minimum(_MOST_EXPANSION * radii, _LONGEST_EXPANSION * object_size(mean_shape))
        moves *= np.minimum(1, longest / lengths)[:, None]
        moves[pins.indices] = 0
        return points + moves

    def _likenesses(self, diagnostics: np.ndarray) -> np.ndarray:
        """How far each landmark (..., n) looks as it usually does, which is 1."""
        usual = self.usual_diagnostics[CORRELATION]
        # One that usually matches poorly gives noisy ratios, so its loss is measured against the mean.
        likeness = 1 - (usual - diagnostics[..., CORRELATION, :]) / np.maximum(usual, usual.mean())
        return (likeness + diagnostics[..., _PRESENCE, :]) / 2 if self._guided else likeness

    @property
    def _guided(self) -> bool:
        return len(self.usual_diagnostics) > _PRESENCE

    def _correlation_lost(self, diagnostics: np.ndarray) -> np.ndarray:
        likeness = diagnostics[..., CORRELATION, :].sum(axis=-1) / self.usual_diagnostics[CORRELATION].sum()
        if self._guided:
            # The network is seldom fooled by a turn or by other light, and gradients seldom by another object.
            likeness = (likeness + diagnostics[..., _PRESENCE, :].mean(axis=-1)) / 2
        return 1 - likeness

    def _predictors(self, diagnostics: np.ndarray) -> np.ndarray:
        """Signs of trouble (..., n, 3 × rows), 0 when usual: at the landmark, around it, and over the object."""
        ratios = diagnostics / self.usual_diagnostics
        # Less correlation is more trouble, unlike the other two.
        likenesses = [CORRELATION, _PRESENCE] if self._guided else [CORRELATION]
        ratios[..., likenesses, :] = np.exp(1 - np.clip(ratios[..., likenesses, :], *_CORRELATION_RATIOS))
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


def summarise(diagnostics: np.ndarray, estimate: Estimate | None) -> np.ndarray:
    """One search's diagnostics (3, n) from its stages' (stages, 3, n); with the network's estimate, (5, n)."""
    if estimate is None:
        return diagnostics[_SKIPPED_STAGES:].mean(axis=0)
    return np.vstack([diagnostics.mean(axis=0), estimate.deviations, estimate.presence])

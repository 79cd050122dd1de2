"""From the signs of a search to how far its points can be trusted, in one way for every fitter.

It is all measured on trials: searches of training images by a model that had not seen them. A few images show few
mistakes, so every number starts from what is usual for other objects, and gives way as images are added.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from workbench.contracts.component import Arrays, arrays_in, join_arrays
from workbench.contracts.estimate import CORRELATION, PRESENCE, Signs
from workbench.contracts.search import Certainty

UNEXPLAINED = "unexplained"
"""The sign that holds a `Step.residual`, for every landmark alike."""

# The signs that fall as a landmark looks less like itself, and the share of each that a hidden one usually keeps.
_LIKENESSES = {PRESENCE: 0.3, CORRELATION: 0.4}
_LEAST_SCATTER = 0.15  # of a likeness among landmarks that show: new specimens differ more than a few did
_MATCH_ALONE = 1.5  # the log odds that a poor correlation can cost a landmark whose other signs are usual
_USUALLY_SHOWN = 0.98  # the chance that a landmark shows, if no training image has any hidden

_FLOOR = 0.25  # added to a ratio of signs before its log, so that one near 0 counts for little
_ERROR_FLOOR = 0.05  # the same for a ratio of errors; more would understate what the signs tell
_USUAL_EFFECT = 0.3  # of a sign's log on the log of the error, until the trials say otherwise
_BELIEF = 0.15  # in that effect, over the number of images; with less, it follows the chance of a few trials
_POOLED_IMAGES = 3  # few images say little about one landmark, so each takes this many of the mean of all
# Where trials flatter a fitter, its radii are widened by the first of these plus the second
# over the number of landmarks, all over the number of images.
_SMALL_SAMPLE = (1.6, 9)
_TAILS = (1.8, 3.5)  # the bounds of a radius90 over the median error; the first is a Gaussian's
_ACCEPTED_SLACK = 0.32  # of a usual correction: the deviation of an accepted point from the truth

_ABSENT = 0.85  # the share of the usual likeness that is lost where there is no object
_WORST_USUAL_MISMATCH = 0.35  # that of nineteen trials in twenty is scaled to no more: just short of doubtful
_UNSEEN_MISMATCH = 0.2  # over the root of the number of images: new specimens differ more than those few did
_CONVINCING = (0.12, 0.27)  # the bounds of the mismatch under which no other pose is tried

# What is assumed when no image can be held out.
_BROAD_RADIUS = 0.11  # of the object's size
_OWN_CORRELATION = 0.7  # the share of a training image's own correlation that another is expected to reach
_UNSEEN_LIKENESS = 0.7  # of the usual: what a landmark that shows may keep in a specimen unlike the first


class HeldOut(NamedTuple):
    """The outcome of some trials."""

    signs: Signs  # each (trials, n)
    errors: np.ndarray  # (trials, n), in object sizes; NaN where the truth is unknown
    hidden: np.ndarray  # (trials, n) of bool: the landmarks that a person marked missing
    accepted: np.ndarray  # (trials, n) of bool: those whose truth is a model's proposal, and so is inexact


class Gauge(NamedTuple):
    """How to read one sign. A model file uses these names."""

    usual: np.ndarray  # (n,)
    effects: np.ndarray  # (2,): on the log of a landmark's error, of its own sign and of the mean of all
    shown: np.ndarray  # (2,): the slope and the zero of the log odds that it adds to a landmark's showing


@dataclass(frozen=True)
class Calibration:
    """A log-linear model of each landmark's error, a logistic one of whether it shows, and a scale of mismatch."""

    gauges: Mapping[str, Gauge]  # by sign
    radii: np.ndarray  # (n,), in object sizes, for usual signs
    rates: np.ndarray  # (n,): how often each landmark shows
    absent: float  # the share of likeness that is lost where there is no object; 0 if it tells nothing
    absent_residual: float  # the residual there, over the usual; 0 for a fitter that has none
    convincing: float
    held_out_error: float  # the mean of the trials, in object sizes; 0 if no image could be held out
    tail: float = _TAILS[0]  # a radius90 over the median error
    floor: float = _FLOOR

    @classmethod
    def learn(
        cls, trials: HeldOut, shown: np.ndarray, hidden: np.ndarray, honest: bool, flattery: float
    ) -> Self:
        """From trials, and how many training images have each landmark `shown` (n,) and `hidden` (n,).

        The trials are `honest` if their images were held out. Otherwise they give only the usual signs.
        `flattery` is 0 if they are as hard as new images, and 1 if the fitter was tuned on them.
        """
        images = int((shown + hidden).max())
        known = np.isfinite(trials.errors)
        gauges = {
            name: _gauge(name, sign, known, trials.hidden, honest) for name, sign in trials.signs.items()
        }
        overall = min((shown.sum() + 1) / (shown.sum() + hidden.sum() + 1), _USUALLY_SHOWN)
        rates = (shown + _POOLED_IMAGES * overall) / (shown + hidden + _POOLED_IMAGES)
        rates = np.minimum(rates, _USUALLY_SHOWN)
        broad = cls(gauges, np.full(len(shown), _BROAD_RADIUS), rates, _ABSENT, 0.0, _CONVINCING[1], 0.0)
        if not (honest and known.any()):
            return broad

        predictors = broad._predictors(trials.signs)[known]
        targets = np.log((trials.errors / _typical(trials.errors, images))[known] + _ERROR_FLOOR)
        effects = _regress(predictors, targets, _BELIEF / images)
        errors = _with_slack(trials)
        typical = _typical(errors, images)
        median, most = (
            np.quantile((errors / typical)[known] / np.exp(predictors @ effects), (0.5, 0.9)) + 1e-9
        )
        radii = typical * most
        radii *= 1 + flattery * (_SMALL_SAMPLE[0] + _SMALL_SAMPLE[1] / len(shown)) / images

        # Where the object's look varies much, a poor likeness is less alarming; but none at all is never usual.
        worst_usual = np.quantile(broad.likeness_lost(trials.signs), 0.95)
        absent = float(np.clip(worst_usual / _WORST_USUAL_MISMATCH, _ABSENT, 1))
        return replace(
            broad,
            gauges={
                name: gauge._replace(effects=own)
                for (name, gauge), own in zip(gauges.items(), effects.reshape(-1, 2), strict=True)
            },
            radii=radii,
            absent=absent,
            convincing=float(
                np.clip(worst_usual / absent + _UNSEEN_MISMATCH / np.sqrt(images), *_CONVINCING)
            ),
            tail=float(np.clip(most / median, *_TAILS)),
            held_out_error=float(errors[known].mean()),
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Its arrays, under the names that a model file gives them."""
        gauges = join_arrays({name: gauge._asdict() for name, gauge in self.gauges.items()})
        own = {name: np.array(value) for name, value in vars(self).items() if name != "gauges"}
        return join_arrays({"signs": gauges}) | own

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of `to_arrays`."""
        signs = arrays_in(arrays, "signs")
        names = dict.fromkeys(name.rpartition("/")[0] for name in signs)
        return cls(
            {name: Gauge(**arrays_in(signs, name)) for name in names},
            arrays["radii"],
            arrays["rates"],
            *(
                float(arrays[name])
                for name in ("absent", "absent_residual", "convincing", "held_out_error", "tail", "floor")
            ),
        )

    def certainty(self, signs: Signs, size: float) -> Certainty:
        """How far to trust a search with these signs, of an object `size` pixels across.

        A sign that is lacking, as when the network has not run, says nothing either way.
        """
        effects = np.array([self.gauges[name].effects for name in self._read(signs)]).ravel()
        radii = self.radii * np.exp(self._predictors(signs) @ effects) * size
        mismatches = [float(self.likeness_lost(signs)) / self.absent] if self.absent else []
        if self.absent_residual and UNEXPLAINED in signs:
            ratio = float(signs[UNEXPLAINED][0] / self.gauges[UNEXPLAINED].usual[0])
            mismatches.append((ratio - 1) / (self.absent_residual - 1))
        return Certainty(radii, max(mismatches, default=0.0), self.convincing, self.shows(signs), self.tail)

    def shows(self, signs: Signs) -> np.ndarray:
        """The chance (n,) that each landmark shows."""
        odds = logit(self.rates)
        for name in self._read(signs):
            if name in _LIKENESSES:
                gauge = self.gauges[name]
                slope, zero = gauge.shown
                odds = odds + slope * _or(_likeness(signs[name], gauge.usual) - zero, 0)
        if PRESENCE not in signs and (others := [name for name in self._read(signs) if name != CORRELATION]):
            # A patch at an edge is half background, so a new background spoils its correlation as much as a cover
            # does. With no network to ask, they are told apart by the fitter's being less sure under a cover.
            trouble = sum(_or(signs[name] / self.gauges[name].usual, 1) for name in others) / len(others)
            odds = np.maximum(odds, logit(self.rates) - _MATCH_ALONE * np.maximum(trouble, 1))
        return expit(odds)

    def likeness_lost(self, signs: Signs) -> np.ndarray:
        """The share (...) of its usual likeness that the whole object lacks. Often hidden landmarks count for little.

        The likenesses count alike: a network is seldom fooled by other light, and gradients by another object.
        """
        kept = []
        for name in self._read(signs):
            if name in _LIKENESSES:
                weights = np.isfinite(signs[name]) * self.rates**4
                found = (weights * _or(signs[name], 0)).sum(axis=-1)
                kept.append(found / (weights @ self.gauges[name].usual + 1e-9))
        return 1 - np.add.reduce(kept) / len(kept) if kept else np.zeros(())

    def _read(self, signs: Signs) -> list[str]:
        """The names of those signs that it has a gauge for."""
        return [name for name in self.gauges if name in signs]

    def _predictors(self, signs: Signs) -> np.ndarray:
        """Logs (..., n, 2 × signs) that are 0 when usual and rise with trouble: at the landmark, and over the object."""
        names = self._read(signs)
        if not names:
            return np.zeros((len(self.radii), 0))
        ratios = np.array([signs[name] / self.gauges[name].usual for name in names])
        for own, name in zip(ratios, names, strict=True):
            if name in _LIKENESSES:
                np.exp(1 - np.minimum(np.maximum(own, -0.5), 2), out=own)
        ratios = _or(ratios, 1)
        columns = np.empty((2 * len(names), *ratios.shape[1:]))
        columns[::2] = ratios
        columns[1::2] = (ratios @ self.rates / self.rates.sum())[..., None]
        return np.log((columns + self.floor) / (1 + self.floor)).transpose(*range(1, columns.ndim), 0)


def _or(values: np.ndarray, otherwise: float) -> np.ndarray:
    """`values` with NaN replaced. It is several times quicker than `nan_to_num`."""
    return np.where(np.isnan(values), otherwise, values)


def _likeness(sign: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """A likeness (..., n) on a scale where 1 is usual.

    A landmark that usually matches poorly would give noisy ratios, so its loss is measured against the mean.
    """
    return 1 - (usual - sign) / np.maximum(usual, usual.sum() / len(usual))


def _gauge(name: str, sign: np.ndarray, known: np.ndarray, hidden: np.ndarray, honest: bool) -> Gauge:
    """The gauge of a `sign` (trials, n), with effects that have yet to be measured."""
    own = np.ma.masked_array(sign, ~(known & np.isfinite(sign)))
    usual = np.ma.median(own, axis=0).filled(np.ma.filled(np.ma.median(own), 1.0)).astype(np.float64)
    if name not in _LIKENESSES:
        # On its own image a model's other signs are far too good to measure against.
        return Gauge(usual + 1e-6, np.full(2, _USUAL_EFFECT * honest), np.zeros(2))
    if name == PRESENCE:
        usual = np.ones(len(usual))
    else:
        usual = np.maximum(usual, max(usual.mean() / 5, 1e-6)) * (1 if honest else _OWN_CORRELATION)

    # Landmarks that show and those that do not are taken as two Gaussians of one variance.
    likeness = _likeness(sign, usual)
    with_it = likeness[known & np.isfinite(sign)]
    without = likeness[hidden & np.isfinite(sign)]
    high = min(with_it.mean(), 1) if len(with_it) else 1
    if not honest:
        high *= _UNSEEN_LIKENESS
    assumed = _POOLED_IMAGES * len(sign) / 5  # as many trials as three of five images have
    low = (without.sum() + assumed * _LIKENESSES[name] * high) / (len(without) + assumed)
    slope = max(high - low, 0) / max(with_it.std() if len(with_it) else 0, _LEAST_SCATTER) ** 2
    return Gauge(usual, np.full(2, _USUAL_EFFECT), np.array([slope, (high + low) / 2]))


def _with_slack(trials: HeldOut) -> np.ndarray:
    """The errors (trials, n) from where the truth might be, given that accepted points are only close enough."""
    corrected = np.isfinite(trials.errors) & ~trials.accepted & trials.accepted.any(axis=1, keepdims=True)
    # With no correction to go by, one is taken to be among the worst errors.
    usual = np.median(trials.errors[corrected]) if corrected.any() else np.nanquantile(trials.errors, 0.95)
    slack = np.random.default_rng(0).rayleigh(_ACCEPTED_SLACK * usual, trials.errors.shape)
    return np.hypot(trials.errors, slack * trials.accepted)


def _regress(predictors: np.ndarray, targets: np.ndarray, strength: float) -> np.ndarray:
    """Ridge coefficients, drawn to the usual effect, and never negative."""
    centred = predictors - predictors.mean(axis=0)
    gram = centred.T @ centred / len(centred) + strength * np.eye(centred.shape[1])
    return np.maximum(np.linalg.solve(gram, centred.T @ targets / len(centred) + strength * _USUAL_EFFECT), 0)


def _typical(errors: np.ndarray, images: int) -> np.ndarray:
    """Each landmark's mean error (n,), drawn to that of all where few images show it."""
    masked = np.ma.masked_invalid(errors)
    shown = images * np.isfinite(errors).mean(axis=0)
    pooled = masked.mean(axis=0).filled(0) * shown + _POOLED_IMAGES * masked.mean()
    return pooled / (shown + _POOLED_IMAGES) + 1e-6

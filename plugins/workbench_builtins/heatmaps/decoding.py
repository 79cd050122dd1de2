"""Choosing every landmark's peak jointly, under a Gaussian shape prior.

Each landmark's heat map is multiplied by where the other landmarks expect it, and summarised as a Gaussian
measurement, which the others then expect things from. This is expectation propagation (Minka, 2001), with
heavy tails so that one limb may go where no training image has it.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from workbench.api import Pins

_CANDIDATES = 48  # of each landmark's hottest cells; the rest hold no mass
_ROUNDS = 2
_VOTE_NOISE = 0.14  # the deviation of a sharp peak from the truth
_SPREAD_SHARE = 0.6  # of a heat map's own variance that counts, as its peak is better than a draw from it
_POOLING = 0.5  # the deviation of the weights of the cells whose votes are averaged
_SLACK = 0.5  # a deviation added to the others' expectation, since it is held against coarse votes
_FREEDOM = 5  # the degrees of freedom of its Student's t
# However far a peak is from there, it costs at most this many nats: a few images cannot show all that a limb
# does. The limit rises for a landmark that the others place to within `_TIGHT`, which a stray peak must not move.
_MOST_SURPRISE = 3.7
_TIGHT = 0.7
_PEAK_RADIUS = 1.5  # votes this near belong to one peak
_SURE = (0.3, 0.6)  # as a peak's share of the heat rises through these, the other peaks cease to count
_OWN_PLACES = 2.5  # landmarks that are usually farther apart than this seldom share a peak,
_TAKEN_COST = 2.0  # so one that another has taken costs this many nats
_ANYWHERE = 3.0  # the deviation of the measurement of a landmark that does not show


class Peaks(NamedTuple):
    """The hottest cells of each of m landmarks."""

    logits: np.ndarray  # (m, k)
    cells: np.ndarray  # (m, k, 2)
    votes: np.ndarray  # (m, k, 2)

    @classmethod
    def of(cls, logits: np.ndarray, votes: np.ndarray, cells: np.ndarray) -> "Peaks":
        """From all the cells' logits (m, cells), votes (m, cells, 2) and places (cells, 2)."""
        hottest = np.argsort(-logits, axis=1)[:, :_CANDIDATES]
        rows = np.arange(len(logits))[:, None]
        return cls(logits[rows, hottest], cells[hottest], votes[rows, hottest])

    def logits_at(self, points: np.ndarray) -> np.ndarray:
        """The highest logit (m,) among the cells that touch each of `points` (m, 2), or else the lowest kept."""
        touching = np.square(self.cells - points[:, None]).sum(axis=2) < 1
        return np.where(touching, self.logits, self.logits[:, -1:]).max(axis=1)


class Decoded(NamedTuple):
    """Where the heat maps and the shape prior together put the landmarks."""

    points: np.ndarray  # (n, 2)
    deviations: np.ndarray  # (n,), on each axis


def decode(
    peaks: Peaks, seen: np.ndarray, absent: np.ndarray, mean: np.ndarray, covariance: np.ndarray, pins: Pins
) -> Decoded:
    """The shape for the `peaks` of the landmarks `seen` (m,), a prior of `mean` (n, 2) and `covariance`, and pins.

    A peak whose logit is under the landmark's `absent` (m,) is more likely something else than the landmark.
    """
    count = len(seen)
    measured = np.concatenate([seen, pins.indices])
    coordinates = (2 * measured[:, None] + (0, 1)).ravel()
    links = covariance[:, coordinates]
    among = links[coordinates].reshape(len(measured), 2, len(measured), 2)
    each = np.arange(len(measured))
    identity = np.eye(2)

    expected = mean[seen]
    latitude = None
    rivals = cdist(expected, expected) > _OWN_PLACES
    for _ in range(_ROUNDS + 1):
        places, noises, sharp = _measure(peaks, absent, expected, latitude, rivals)
        joint = among.copy()
        joint[each, :, each] += np.concatenate([noises, pins.covariances + _VOTE_NOISE**2 / 4 * identity])
        precision = np.linalg.inv(joint.reshape(len(coordinates), -1))
        pulls = precision @ (np.concatenate([places, pins.positions]) - mean[measured]).ravel()
        # What all the other measurements expect of each, by the formula for leaving one out.
        without = np.linalg.inv(precision.reshape(joint.shape)[each, :, each][:count])
        expected = places - (without @ pulls.reshape(-1, 2, 1)[:count])[..., 0]
        latitude = without - noises

    variances = covariance.diagonal() - ((links @ precision) * links).sum(axis=1)
    deviations = np.sqrt(np.maximum(variances, 0).reshape(-1, 2).mean(axis=1))
    points = mean + (links @ pulls).reshape(-1, 2)
    # The mean of two far peaks is at neither, so each landmark settles on its own best one.
    points[seen] = (
        places + (sharp @ np.linalg.solve(sharp + latitude, (expected - places)[..., None]))[..., 0]
    )
    return Decoded(points, deviations)


def _measure(
    peaks: Peaks, absent: np.ndarray, expected: np.ndarray, latitude: np.ndarray | None, rivals: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each landmark's place (m, 2), given what the others expect, if anything yet.

    With it come its covariance (m, 2, 2), and a sharper one that forgets weaker peaks elsewhere.
    """
    scores = peaks.logits
    if latitude is not None:
        distances = _mahalanobis(peaks.votes - expected[:, None], latitude + _SLACK**2 * np.eye(2))
        surprises = (_FREEDOM + 2) / 2 * np.log1p(distances / _FREEDOM)
        variances = np.trace(latitude, axis1=1, axis2=2) / 2
        limits = _MOST_SURPRISE * np.maximum(1, _TIGHT**2 / (np.abs(variances) + 1e-9))
        scores = scores - np.minimum(surprises, limits[:, None])
        scores = scores - _TAKEN_COST * _taken(scores, peaks.votes, rivals)
    best = scores.argmax(axis=1)
    rows = np.arange(len(best))
    highest = scores[rows, best]
    chances = np.exp(scores - highest[:, None])
    totals = chances.sum(axis=1)

    # A cell's vote leans toward the cell itself, so those on all sides of the peak are averaged.
    places = peaks.votes[rows, best]
    for _ in range(2):
        nearness = np.exp(-np.square(peaks.cells - places[:, None]).sum(axis=2) / (2 * _POOLING**2)) + 1e-12
        places = (nearness[:, None] @ peaks.votes)[:, 0] / nearness.sum(axis=1, keepdims=True)

    gaps = peaks.votes - places[:, None]
    spreads = (gaps * chances[..., None]).swapaxes(1, 2) @ gaps / totals[:, None, None]
    unseen = 1 / (1 + np.exp(np.clip(peaks.logits[rows, best] - absent, -30, 30)))
    noises = _SPREAD_SHARE * spreads + (_VOTE_NOISE**2 + (unseen * _ANYWHERE) ** 2)[:, None, None] * np.eye(2)
    in_peak = np.where(np.square(gaps).sum(axis=2) < _PEAK_RADIUS**2, chances, 0)
    masses = in_peak.sum(axis=1) + 1e-9
    elsewhere = spreads - (gaps * in_peak[..., None]).swapaxes(1, 2) @ gaps / totals[:, None, None]
    sure = np.interp(masses / totals, _SURE, (0, 1))
    return places, noises, noises - _SPREAD_SHARE * sure[:, None, None] * elsewhere


def _taken(scores: np.ndarray, votes: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Which `votes` (m, k) are for a landmark's best peak, where one of its `rivals` (m, m) has a better claim to it.

    Two wings or two feet look alike, so both heat maps peak on the plainer one. The landmark that has
    the better peak elsewhere is the one to give way.
    """
    places = votes[np.arange(len(votes)), scores.argmax(axis=1)]
    in_peak = np.square(votes - places[:, None]).sum(axis=2) < _PEAK_RADIUS**2
    claims = scores.max(axis=1) - np.where(in_peak, scores.min(), scores).max(axis=1)
    gives_way = rivals & (cdist(places, places) < _PEAK_RADIUS) & (claims[:, None] < claims)
    return in_peak & gives_way.any(axis=1, keepdims=True)


def _mahalanobis(gaps: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Squared distances (m, k) of `gaps` (m, k, 2) under `covariances` (m, 2, 2)."""
    return ((gaps @ np.linalg.inv(covariances)) * gaps).sum(axis=2)

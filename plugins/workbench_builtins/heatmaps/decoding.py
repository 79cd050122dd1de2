"""Choosing every landmark's place together, from its heat map and its links to the others.

Belief propagation (Pearl, 1988) weighs each landmark's hottest cells by how well they agree with those of the
landmarks that it moves with.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from workbench_builtins.heatmaps.links import Links


class Decoding(NamedTuple):
    """The numbers that decoding depends on, which a model file keeps. Lengths are in cells."""

    candidates: int = 24  # of each landmark's hottest cells are weighed; the rest hold no mass
    rounds: int = 8  # of belief propagation, which has settled by then
    freedom: float = 1.5  # of a link's Student's t; with more, a limb cannot go where none has been seen
    least_weight: float = (
        0.001  # times the number of landmarks: a link that counts for less is skipped, for speed
    )
    peak: float = 0.8  # votes this near are for one peak
    taken: float = 3.0  # nats that it costs to share a peak with a landmark that is usually two peaks away
    pooling: float = 0.5  # votes about this near a landmark's place count equally toward it
    vote_error: float = 0.14  # the deviation of a sharp peak from the truth
    unseen: float = 0.2  # the presence under which a peak is more likely something else than the landmark
    anywhere: float = 3.0  # the deviation of such a peak from the truth
    swing: float = 0.03  # how likely a link is at any other angle, beside 1 at its usual one


class Peaks(NamedTuple):
    """The hottest cells of each of m landmarks, hottest first."""

    logits: np.ndarray  # (m, k)
    votes: np.ndarray  # (m, k, 2): where each cell puts the landmark

    @classmethod
    def of(cls, logits: np.ndarray, votes: np.ndarray, count: int) -> Self:
        """The `count` hottest, from all the cells' logits (m, cells) and votes (m, cells, 2)."""
        hottest = np.argsort(-logits, axis=1)[:, :count]
        rows = np.arange(len(logits))[:, None]
        return cls(logits[rows, hottest], votes[rows, hottest].astype(np.float32))

    def logits_at(self, points: np.ndarray, background: np.ndarray) -> np.ndarray:
        """The highest logit (m,) of the votes within a cell of `points` (m, 2), or else the `background` (m,)."""
        near = np.square(self.votes - points[:, None]).sum(axis=2) < 1
        return np.where(near, self.logits, background[:, None]).max(axis=1)


def beliefs(peaks: Peaks, links: Links, settings: Decoding) -> np.ndarray:
    """The chance (m, k) of each vote, given the votes of all the other landmarks."""
    votes = peaks.votes
    # Two feet look alike, so both heat maps peak on the plainer one, and one of them must give way.
    apart = np.linalg.norm(links.offsets, axis=2) > 2 * settings.peak
    contested = np.square(votes[:, None] - votes[:, :1]).sum(axis=3).min(axis=2) < settings.peak**2
    joined = (links.weights > settings.least_weight * len(votes)) | (apart & contested)
    first, second = np.nonzero(np.triu(joined | joined.T, 1))

    offsets = votes[first, :, None] - votes[second, None]
    usual = links.offsets[first, second]
    gaps = offsets - usual[:, None, None]
    squares = ((gaps @ links.precisions[first, second, None]) * gaps).sum(axis=3)
    # A limb may also swing to an angle that no training image has, as long as it keeps its length.
    lengths = np.hypot(offsets[..., 0], offsets[..., 1])
    stretches = lengths - np.linalg.norm(usual, axis=1)[:, None, None]
    swung = np.square(stretches) / links.length_variances[first, second, None, None]
    power = -(settings.freedom / 2 + 1)
    densities = (1 + squares / settings.freedom) ** power + settings.swing * (
        1 + swung / settings.freedom
    ) ** power
    costs = -np.log(densities) * links.weights[first, second, None, None]
    shared = apart[first, second, None, None] & (lengths < settings.peak)
    agreement = np.exp(-costs - np.float32(settings.taken) * shared)

    # Each link carries a message each way: the first half of them to `first`, and the rest to `second`.
    agreement = np.concatenate([agreement, agreement.swapaxes(1, 2)])
    senders = np.concatenate([second, first])
    receives = (np.arange(len(votes))[:, None] == np.concatenate([first, second])).astype(np.float32)
    messages = np.zeros(agreement.shape[:2], np.float32)
    for _ in range(int(settings.rounds)):
        others = (peaks.logits + receives @ messages)[senders] - np.roll(messages, len(first), axis=0)
        news = np.log((agreement @ softmax(others, axis=1)[..., None])[..., 0] + 1e-30)
        messages = (messages + news) / 2  # damped, or loops would make them swing
    return softmax(peaks.logits + receives @ messages, axis=1)


def settle(peaks: Peaks, chances: np.ndarray, settings: Decoding) -> tuple[np.ndarray, np.ndarray]:
    """Each landmark's place (m, 2) and its covariance (m, 2, 2), from its votes' `chances` (m, k).

    The place is their geometric median, which has the least expected distance from the truth. Unlike a mean, it
    stays on one of two far peaks.
    """
    votes = peaks.votes
    distances = np.linalg.norm(votes[:, None] - votes[:, :, None], axis=3)
    places = votes[np.arange(len(votes)), (distances @ chances[..., None])[..., 0].argmin(axis=1)]
    for _ in range(5):  # Weiszfeld's iteration
        weights = chances / np.hypot(np.linalg.norm(votes - places[:, None], axis=2), settings.pooling)
        weights /= weights.sum(axis=1, keepdims=True)
        places = (weights[:, None] @ votes)[:, 0]
    gaps = votes - places[:, None]
    # Half of the votes' own covariance, since their middle is nearer the truth than any one of them.
    covariances = (gaps * weights[..., None]).swapaxes(1, 2) @ gaps / 2
    return places.astype(np.float64), covariances + settings.vote_error**2 * np.eye(2)

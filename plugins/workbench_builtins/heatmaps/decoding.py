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
    # Times the number of landmarks: a link that counts for less is skipped, for speed.
    least_weight: float = 0.001
    peak: float = 0.8  # votes this near are for one peak
    taken: float = 3.0  # nats that it costs to share a peak with a landmark that is usually two peaks away
    pooling: float = 0.5  # votes about this near a landmark's place count equally toward it
    vote_error: float = 0.14  # the deviation of a sharp peak from the truth
    unseen: float = 0.2  # the presence under which a peak is more likely something else than the landmark
    anywhere: float = 3.0  # the deviation of such a peak from the truth
    swing: float = 0.03  # how likely a link is at any other angle, beside 1 at its usual one

    @classmethod
    def for_images(cls, count: int) -> Self:
        """The defaults are for five images. More leave less unseen, so the links' tails grow lighter."""
        usual = cls()
        more = max(count / 5, 1)
        return usual._replace(freedom=usual.freedom * more**0.5, swing=usual.swing / more**2)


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
    # The two axes are kept apart, since numpy is slow over a last axis of two.
    rows, columns = np.ascontiguousarray(peaks.votes.transpose(2, 0, 1))
    count = len(rows)
    usual_lengths = np.linalg.norm(links.offsets, axis=2)
    # Two feet look alike, so both heat maps peak on the plainer one, and one of them must give way.
    apart = usual_lengths > 2 * settings.peak
    to_best = np.square(rows[:, None] - rows[:, :1]) + np.square(columns[:, None] - columns[:, :1])
    contested = apart & (to_best.min(axis=2) < settings.peak**2)
    joined = (links.weights > settings.least_weight * count) | contested
    first, second = np.nonzero(np.triu(joined | joined.T, 1))

    def of_links(values: np.ndarray) -> np.ndarray:
        """From values (m, m), those of the joined pairs, to go with arrays (pairs, k, k)."""
        return values[first, second, None, None]

    down = rows[first, :, None] - rows[second, None]
    across = columns[first, :, None] - columns[second, None]
    lengths = np.sqrt(down * down + across * across)
    down -= of_links(links.offsets[..., 0])
    across -= of_links(links.offsets[..., 1])
    (a, b), (_, c) = (map(of_links, each) for each in links.precisions.transpose(2, 3, 0, 1))
    squares = (a * down + 2 * b * across) * down + c * across * across
    # A limb may also swing to an angle that no training image has, as long as it keeps its length.
    swung = np.square(lengths - of_links(usual_lengths)) / of_links(links.length_variances)
    densities = _student(squares, settings.freedom) + settings.swing * _student(swung, settings.freedom)
    is_shared = of_links(apart) & (lengths < settings.peak)
    agreement = np.exp(np.log(densities) * of_links(links.weights) - np.float32(settings.taken) * is_shared)

    # Each link carries a message each way: the first half of them to `first`, and the rest to `second`.
    agreement = np.concatenate([agreement, agreement.swapaxes(1, 2)])
    senders = np.concatenate([second, first])
    receives = (np.arange(count)[:, None] == np.concatenate([first, second])).astype(np.float32)
    messages = np.zeros(agreement.shape[:2], np.float32)
    for _ in range(int(settings.rounds)):
        others = (peaks.logits + receives @ messages)[senders] - np.roll(messages, len(first), axis=0)
        news = np.log((agreement @ softmax(others, axis=1)[..., None])[..., 0] + 1e-30)
        messages = (messages + news) / 2  # damped, or loops would make them swing
    return softmax(peaks.logits + receives @ messages, axis=1)


def _student(squares: np.ndarray, freedom: float) -> np.ndarray:
    """The density of Student's t in the plane at these squared distances, where its peak is 1."""
    return np.exp(np.log(1 + squares / freedom) * -(freedom / 2 + 1))


def settle(peaks: Peaks, chances: np.ndarray, settings: Decoding) -> tuple[np.ndarray, np.ndarray]:
    """Each landmark's place (m, 2) and its covariance (m, 2, 2), from its votes' `chances` (m, k).

    The place is their geometric median, which has the least expected distance from the truth. Unlike a mean, it
    stays on one of two far peaks.
    """
    votes = peaks.votes
    distances = np.sqrt(sum(np.square(axis[:, None] - axis[..., None]) for axis in votes.transpose(2, 0, 1)))
    places = votes[np.arange(len(votes)), (distances @ chances[..., None])[..., 0].argmin(axis=1)]
    for _ in range(5):  # Weiszfeld's iteration
        weights = chances / np.hypot(np.linalg.norm(votes - places[:, None], axis=2), settings.pooling)
        weights /= weights.sum(axis=1, keepdims=True)
        places = (weights[:, None] @ votes)[:, 0]
    gaps = votes - places[:, None]
    # Half of the votes' own covariance, since their middle is nearer the truth than any one of them.
    covariances = (gaps * weights[..., None]).swapaxes(1, 2) @ gaps / 2
    return places.astype(np.float64), covariances + settings.vote_error**2 * np.eye(2)

"""The stretches of stored tracks that a person should look at, worst first."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from workbench.geometry.likelihood import NEAR, chance_of_being_near
from workbench.tracking.fits import TAIL, UNSEEN_RADIUS
from workbench.tracking.flags import Flag, jumps_and_flips, moves_of

# A landmark is unsure where its radius is over `NEAR`, or is both over the first of these, in object sizes, and
# the second times its own usual radius. Without the second rule, a well-tracked video would have nothing to check.
_NOTICEABLE = 0.03
_UNUSUAL = 1.5
_REACH = 9  # frames that one correction improves. Unsure frames nearer than this are one stretch.
_LONGEST = 100  # frames of a stretch. A longer one is cut, since no one correction would mend it.
_USUAL_FRAMES = 1000  # evenly spaced ones are enough to find a usual radius


class Concern(NamedTuple):
    """Frames in which an individual, or one of its landmarks, may be wrong. All are indices into the arrays."""

    individual: int
    landmark: int | None  # None if it is the whole individual
    frames: range
    worst: int  # the frame that it is best to correct
    flag: Flag
    weight: float  # the mean radius around the worst frame, in object sizes; far more for a whole individual


def concerns(
    points: np.ndarray, radius90: np.ndarray, codes: np.ndarray, likelihood: np.ndarray | None = None
) -> list[Concern]:
    """What to look at in some tracks, worst first.

    Parameters
    ----------
    points : array (frames, individuals, n, 2)
        NaN where an individual has no fit.
    radius90 : array (frames, individuals, n)
        In pixels. A person's own points have 0, and so are never a concern.
    codes : array (frames, individuals) of int
        The tracker's flags, each as 1 more than its place in `Flag`, or 0 for none. Jumps and flips are also found
        from the points, so that tracks from elsewhere have them.
    likelihood : array (frames, individuals, n), optional
        With it, points that are probably hidden are passed over, since no one can correct them.
    """
    found = []
    for individual in range(points.shape[1] if len(points) else 0):
        own = np.ascontiguousarray(points[:, individual].transpose(1, 2, 0))
        sizes = (np.fmax.reduce(own) - np.fmin.reduce(own)).mean(axis=0)
        shares = np.nan_to_num(radius90[:, individual].T / np.maximum(sizes, 1))
        is_lost = shares.min(axis=0) > 0.99 * UNSEEN_RADIUS
        found += _of_whole(individual, points[:, individual], codes[:, individual], is_lost)
        shares = np.where(is_lost, 0, shares)
        if likelihood is not None:
            # A likelihood is the chance of showing times the chance of being near, which the radius gives.
            shares[chance_of_being_near(shares, 1, TAIL) / 2 > likelihood[:, individual].T] = 0
        for landmark, row in enumerate(shares):
            found += _of_landmark(individual, landmark, row)
    return sorted(found, key=lambda each: -each.weight)


def _of_whole(individual: int, points: np.ndarray, codes: np.ndarray, is_lost: np.ndarray) -> list[Concern]:
    """One for each flag. That of a lost individual lasts until it is seen again."""
    flags = list(Flag)
    codes = codes.copy()
    moves, turns, radii = moves_of(np.where(is_lost[:, None, None], np.nan, points))
    jumps, flips = jumps_and_flips(moves, np.nan_to_num(np.append(0, moves)[:-1]), turns, radii)
    for flag, found_here in ((Flag.FLIP, flips), (Flag.JUMP, jumps)):
        codes[1:][found_here & (codes[1:] == 0)] = 1 + flags.index(flag)
    seen = np.append(np.flatnonzero(~is_lost), len(codes))
    found = []
    for frame in np.flatnonzero(codes).tolist():
        flag = flags[codes[frame] - 1]
        stop = max(int(seen[np.searchsorted(seen, frame)]), frame + 1)
        # Animals do back up and sidle, so that ranks only as a landmark that has just become unsure.
        weight = NEAR if flag is Flag.BACKWARDS else 100 - flags.index(flag)
        if flag is not Flag.UNSURE:  # its landmarks say more
            found.append(Concern(individual, None, range(frame, stop), frame, flag, weight))
    return found


def _of_landmark(individual: int, landmark: int, shares: np.ndarray) -> list[Concern]:
    """From a landmark's radius (frames,) in object sizes, which is 0 where there is nothing to judge."""
    judged = shares[shares > 0]
    if not len(judged):
        return []
    usual = np.median(judged[:: 1 + len(judged) // _USUAL_FRAMES])
    unsure = np.flatnonzero(shares > min(NEAR, max(_NOTICEABLE, _UNUSUAL * usual)))
    if not len(unsure):
        return []
    around = uniform_filter1d(shares, _REACH, mode="constant")[unsure]
    is_first = np.diff(unsure, prepend=-_REACH) >= _REACH
    since_first = unsure - np.maximum.accumulate(np.where(is_first, unsure, 0))
    starts = np.flatnonzero(is_first | (np.diff(since_first // _LONGEST, prepend=0) > 0)).tolist()
    found = []
    for start, stop in zip(starts, [*starts[1:], len(unsure)], strict=True):
        worst = start + int(around[start:stop].argmax())
        frames = range(int(unsure[start]), int(unsure[stop - 1]) + 1)
        found.append(
            Concern(individual, landmark, frames, int(unsure[worst]), Flag.UNSURE, float(around[worst]))
        )
    return found

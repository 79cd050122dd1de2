"""From an individual's landmarks to one position in each frame. Places are complex numbers, x + iy, in pixels."""

import numpy as np
from scipy.ndimage import label

from workbench_builtins.motion.smoothing import running_median

# A point is judged against the median of this many positions, so a run of up to five wild ones is found.
# More would take a real dart and return for a mistake.
_NEIGHBOURS = 11
# A wild point leaps this many usual steps, and lies as far from that median. With fewer, jitter would count.
_WILD_STEPS = 3.0
_STEP_WINDOW = 31  # positions over which the usual step is taken; it must outlast a few wild points in a row
_LEAST_WILD = 1.0  # pixels; a track with no jitter would otherwise lose the first small move of each bout
_RARELY_SEEN = 0.25  # of the commonest landmark's frames; one that shows less, such as a tongue, is no part of the centroid
_SHAPE_FRAMES = 2000  # that the mean shape is taken from; more would only be slower


def wild_points(landmarks: np.ndarray) -> np.ndarray:
    """Which landmarks (m, n) of successive frames leap away from their paths and back. NaN is a gap, and is not wild."""
    return np.column_stack([_wild_places(own) for own in landmarks.T])


def _wild_places(places: np.ndarray) -> np.ndarray:
    is_wild = np.zeros(len(places), bool)
    seen = np.flatnonzero(np.isfinite(places))
    if len(seen) < _NEIGHBOURS:
        return is_wild
    path = places[seen]
    middle = running_median(path.real, _NEIGHBOURS) + 1j * running_median(path.imag, _NEIGHBOURS)
    # The speed into each place, and out of the last.
    steps = np.pad(np.abs(np.diff(path)) / np.diff(seen), 1, mode="edge")
    usual = np.maximum(running_median(steps[1:], _STEP_WINDOW), np.median(steps))
    limit = np.maximum(_WILD_STEPS * usual, _LEAST_WILD)
    # The tip of a sharp turn is far from the median too, but is reached by steps of the usual length.
    runs, count = label(np.abs(path - middle) > limit)
    leaps = np.pad(np.abs(np.diff(path)), 1)
    has_leap = np.bincount(runs, np.maximum(leaps[:-1], leaps[1:]) > limit, count + 1) > 0
    is_wild[seen] = has_leap[runs] & (runs > 0)
    return is_wild


def centroid(places: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The mean (m,) of landmarks (m, n) at `times` (m,); NaN only where every one is.

    The mean of those that show would leap whenever one hides. So a hidden one is put where it last and next lay on
    the body, whose place and direction come from the others.
    """
    counts = np.isfinite(places).sum(axis=0)
    places = places[:, counts >= max(_RARELY_SEEN * counts.max(), 1)]
    is_seen = np.isfinite(places)
    if not places.shape[1]:
        return np.full(len(places), np.nan, complex)
    if is_seen.all() or places.shape[1] == 1:
        return places.mean(axis=1)
    centre, direction = _poses(places, _mean_shape(places), times)
    on_body = (places - centre[:, None]) / direction[:, None]
    filled = [
        np.interp(times, times[seen], own[seen])
        for own, seen in zip(on_body.T, is_seen.T, strict=True)
        if seen.any()
    ]
    return centre + direction * np.mean(filled, axis=0)


def _mean_shape(places: np.ndarray) -> np.ndarray:
    """The usual shape (n,) of landmarks (m, n), each of which shows in some frame."""
    is_seen = np.isfinite(places)
    # Evenly spread frames, and one for each landmark, so that none is without a place.
    chosen = np.union1d(np.arange(0, len(places), len(places) // _SHAPE_FRAMES + 1), is_seen.argmax(axis=0))
    sample = places[chosen]
    shape = places[is_seen.sum(axis=1).argmax()]
    for _ in range(3):
        centre, direction = _poses(sample, shape, chosen)
        on_body = np.ma.masked_invalid((sample - centre[:, None]) / direction[:, None])
        shape = on_body.mean(axis=0).filled(np.nan)
    return shape


def _poses(places: np.ndarray, shape: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shift (m,) and the turn (m,), as a number of size 1, that best lay `shape` (n,) on each frame's landmarks."""
    is_seen = np.isfinite(places) & np.isfinite(shape)
    counts = is_seen.sum(axis=1)
    with np.errstate(invalid="ignore"):
        own_middle = np.where(is_seen, places, 0).sum(axis=1) / counts
        shape_middle = np.where(is_seen, shape, 0).sum(axis=1) / counts
    turns = np.where(is_seen, (places - own_middle[:, None]) * np.conj(shape - shape_middle[:, None]), 0).sum(
        axis=1
    )
    # One landmark has no direction, so that comes from the frames around it.
    has_turn = (counts > 1) & (turns != 0)
    angles = np.zeros(len(places))
    if has_turn.any():
        angles = np.interp(times, times[has_turn], np.unwrap(np.angle(turns[has_turn])))
    direction = np.exp(1j * angles)
    return own_middle - direction * shape_middle, direction

"""Where one individual was in each frame of a video, and how it moved."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from workbench_builtins.motion.cleaning import centroid
from workbench_builtins.motion.smoothing import resting_radius, smoothed, steps_without_jitter

# The least movement that counts, in standard deviations of the jitter. With less, each sudden stop adds distance;
# with more, sharp turns are cut off.
_WAVERING = 2.0
_ALWAYS_FILLED = 2  # frames; a gap of no more is filled even in a time-lapse, where it lasts minutes
_SIZE_FRAMES = 100  # that an animal's size is taken from


@dataclass(frozen=True)
class Journey:
    """Every frame from an individual's first to its last. Places are x + iy, in pixel widths, and NaN where unknown."""

    frames: np.ndarray  # (m,)
    times: np.ndarray  # (m,) in seconds from the start of the video
    places: np.ndarray  # (m,), smoothed
    is_filled: np.ndarray  # (m,): whether the place comes from the frames around it
    steps: np.ndarray  # (m,): the distance from the frame before; 0 where that is unknown
    jitter: float  # its standard deviation along each axis
    wavering: float  # the radius within which movement is not counted

    @classmethod
    def of(
        cls,
        landmarks: np.ndarray,
        frames: np.ndarray,
        times: np.ndarray,
        followed: int | None,
        longest_gap: float,
    ) -> "Journey":
        """From landmarks (m, n) in successive frames. `followed` is the index of one, or None for their centroid.

        Gaps of up to `longest_gap` seconds are filled.
        """
        raw = centroid(landmarks, times) if followed is None else landmarks[:, followed]
        seen = np.flatnonzero(np.isfinite(raw))
        places = np.full(len(frames), np.nan, complex)
        steps = np.zeros(len(frames))
        missed = np.diff(seen) - 1
        is_long = (missed > _ALWAYS_FILLED * (longest_gap > 0)) & (
            times[seen[1:] - 1] - times[seen[:-1]] > longest_gap * (1 + 1e-9)
        )
        path, jitter = smoothed(raw[seen], times[seen])
        wavering = max(_WAVERING * jitter, resting_radius(path, _size_of(landmarks)))
        places[seen] = path
        for start, stop in pairwise([0, *(np.flatnonzero(is_long) + 1), len(seen)]):
            own = seen[start:stop]
            if len(own) > 1:
                span = slice(own[0], own[-1] + 1)
                places[span] = _filled(path[start:stop], times[own], times[span])
                steps[span][1:] = steps_without_jitter(places[span], wavering)
        is_filled = np.isfinite(places) & ~np.isfinite(raw)
        return cls(frames, times, places, is_filled, steps, jitter, wavering)

    @cached_property
    def is_known(self) -> np.ndarray:
        """Which frames (m,) have a place."""
        return np.isfinite(self.places)

    @cached_property
    def durations(self) -> np.ndarray:
        """How many seconds each frame (m,) lasts: until the next, and for the last as long as the one before."""
        gaps = np.diff(self.times)
        return np.append(gaps, gaps[-1])

    @property
    def seconds(self) -> float:
        """For how long its place is known."""
        return float(self.durations[self.is_known].sum())

    @cached_property
    def distances(self) -> np.ndarray:
        """How far it has gone by each frame (m,)."""
        return self.steps.cumsum()

    @cached_property
    def speeds(self) -> np.ndarray:
        """Pixel widths a second (m,), from the frame before to the frame after, or the one of them that is known."""
        is_step = self.is_known[:-1] & self.is_known[1:]
        with np.errstate(invalid="ignore"):
            return _around(self.steps[1:]) / _around(np.diff(self.times) * is_step)

    @cached_property
    def headings(self) -> np.ndarray:
        """The direction of travel (m,) in degrees, clockwise on the image from its x axis; NaN while it only wavers."""
        moves = _around(np.nan_to_num(np.diff(self.places)))
        is_moving = self.speeds > self.wavering  # it would leave that radius within a second
        return np.where(is_moving, np.angle(moves, deg=True), np.nan)


def _around(steps: np.ndarray) -> np.ndarray:
    """For each of m frames, the sum of the steps (m - 1,) into it and out of it."""
    padded = np.pad(steps, 1)
    return padded[:-1] + padded[1:]


def _filled(places: np.ndarray, times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Places at further times, on a curve that carries on each turn but does not overshoot a stop."""
    from scipy.interpolate import Akima1DInterpolator  # slow to import

    if len(wanted) == len(times):
        return places
    if len(times) == 2:
        return np.interp(wanted, times, places)
    return Akima1DInterpolator(times, np.column_stack([places.real, places.imag]), method="makima")(
        wanted
    ) @ (1, 1j)


def _size_of(landmarks: np.ndarray) -> float:
    """The usual distance between the two landmarks (m, n) that are farthest apart; 0 if two never show together."""
    shapes = landmarks[np.isfinite(landmarks).sum(axis=1) > 1]
    shapes = shapes[:: len(shapes) // _SIZE_FRAMES + 1]
    return (
        float(np.median([np.nanmax(np.abs(each[:, None] - each)) for each in shapes])) if len(shapes) else 0.0
    )

"""Taking the jitter out of a path, and out of its length. Places are complex numbers, x + iy."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import median_filter, uniform_filter1d

# The smoothers' widths, in frames. A wider one would gain nothing on a resting animal.
_WIDTHS = (0.7, 1.4, 2.8, 5.6, 11, 22)
# Detail at one width is kept where its power is more than this many times that of jitter.
# With less, jitter adds distance; with more, small turns are cut off.
_SIGNAL = 2.2
_POWER_WINDOW = 8  # widths over which that power is averaged; with fewer, chance peaks of jitter are kept
_JITTER_WINDOW = 151  # positions over which jitter is measured, as it may be worse in part of a video
_FEWEST = 8  # positions; in fewer, jitter cannot be told from movement
_REST_FRAMES = 30  # over which the spread of a resting animal is measured
_REST_SIZES = 0.05  # of its length: the most spread that counts as rest. With more, slow walking would.
# The radius that holds a resting animal. With fewer it gains distance; with more, turns are cut.
_REST_SPREADS = 4.0


class Smoothed(NamedTuple):
    """A path without its jitter."""

    places: np.ndarray  # (m,)
    jitter: float  # the standard deviation along each axis that was taken out


def smoothed(places: np.ndarray, times: np.ndarray) -> Smoothed:
    """Places (m,) at rising `times` (m,), smoothed much where the animal is slow or steady and little where it turns.

    The path is split into a very smooth part, and the details that each narrower smoother adds to it. A detail is
    kept only where it stands out from the details of pure jitter.
    """
    if len(places) < _FEWEST:
        return Smoothed(places, 0.0)
    penalty = _roughness(times / np.median(np.diff(times)))
    # Jitter of a known size goes through the same smoothers, to show how much of it each one takes out.
    noise = np.random.default_rng(0).standard_normal((len(places), 2)) @ (1, 1j)
    finer = np.column_stack([places - places.mean(), noise])
    signals = finer.view(np.float64)
    kept = np.zeros(len(places), complex)
    variance = np.zeros(0)  # of the jitter, along each axis, near each place
    for width in _WIDTHS:
        bands = width**4 * penalty
        bands[0] += 1
        coarser = np.ascontiguousarray(solveh_banded(bands, signals, lower=True)).view(complex)
        detail, noise_detail = (finer - coarser).T
        power = np.abs(detail) ** 2
        noise_power = np.abs(noise_detail) ** 2
        if width == _WIDTHS[0]:  # the finest detail is nearly all jitter
            usual = np.maximum(running_median(power, _JITTER_WINDOW), np.median(power))
            variance = usual / np.median(noise_power)
        nearby = uniform_filter1d(power, round(_POWER_WINDOW * width) | 1, mode="mirror")
        expected = _SIGNAL * variance * noise_power.mean()
        kept += detail * np.clip(1 - (expected / np.maximum(nearby, 1e-12)) ** 2, 0, 1)
        finer = coarser
    return Smoothed(places.mean() + finer[:, 0] + kept, float(np.sqrt(np.median(variance))))


def _roughness(times: np.ndarray) -> np.ndarray:
    """The bands (3, m) of the matrix that sums a path's squared accelerations, for a Whittaker smoother."""
    gaps = np.diff(times)
    before, after = 1 / gaps[:-1], 1 / gaps[1:]
    weights = np.array([before, -before - after, after]) / np.sqrt((gaps[:-1] + gaps[1:]) / 2)
    bands = np.zeros((3, len(times)))
    for first in range(3):
        for second in range(first, 3):
            bands[second - first, first : first + len(times) - 2] += weights[first] * weights[second]
    return bands


def resting_radius(places: np.ndarray, size: float) -> float:
    """How far smoothed places (m,) stray while an animal of this length rests; 0 if it never does.

    A tracker's errors may drift over many frames, and no smoother can tell that from movement.
    """
    windows = places[: len(places) // _REST_FRAMES * _REST_FRAMES].reshape(-1, _REST_FRAMES)
    spreads = windows.std(axis=1)
    resting = spreads[spreads < _REST_SIZES * size]
    return _REST_SPREADS * float(np.quantile(resting, 0.25)) if len(resting) else 0.0


def steps_without_jitter(places: np.ndarray, radius: float) -> np.ndarray:
    """The distance (m - 1,) that counts from each of `places` (m,) to the next.

    While the animal stays within `radius` of a place, only its straight way out of that circle counts.
    So wavering adds nothing, and a slow walk is still measured in full.
    """
    path = places.tolist()
    marks = [0]
    for index, place in enumerate(path):
        if abs(place - path[marks[-1]]) > radius:
            marks.append(index)
    if marks[-1] != len(path) - 1:
        marks.append(len(path) - 1)
    steps = np.abs(np.diff(places))
    if len(marks) < 2:
        return steps
    straight = np.abs(np.diff(places[marks]))
    winding = np.add.reduceat(steps, marks[:-1])
    return steps * np.repeat(straight / np.maximum(winding, 1e-12), np.diff(marks))


def running_median(values: np.ndarray, count: int) -> np.ndarray:
    """The median (m,) of an odd `count` of `values` (m,) around each one. They are mirrored at both ends."""
    half = count // 2
    # SciPy's own mirroring goes wrong when the values are too few to fill half of the window.
    return median_filter(np.pad(values, half, mode="reflect"), count)[half : half + len(values)]

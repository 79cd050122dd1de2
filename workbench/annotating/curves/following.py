"""Moving a roughly drawn curve onto the edge or line that runs beside it in the image."""

from enum import Enum

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates

# The image is read in a strip along the rough curve: at stations along it, and in steps across it.
_STEPS = 8  # across the strip in one `tolerance`; fewer would place the curve less exactly
_MOST_REACH = 4  # tolerances from the guide that the curve may lie; more would let it jump to another edge
_SPREAD = 0.2  # pixels that it may stray beyond one tolerance, for each pixel from the nearest given point
_WIDTHS = (1.5, 3.0, 6.0)  # of the Gaussians, in steps, so that both sharp and blurred edges are found
_MARGIN = 18  # steps that are read beyond the reach, since the widest Gaussian needs them
# Costs, against 1 for the strongest response in the strip.
_STRAYING = 0.3  # for lying as far from the guide as is allowed; more would ignore faint edges
_TURNING = 0.08  # for each squared step across between two stations; less would follow noise
_MOST_TURN = 3  # steps across that the curve may move between two stations
_SMOOTHING = 1.5  # stations over which the path is smoothed, since it moves in whole steps


class Follow(Enum):
    """What a traced curve is drawn to."""

    ANY = "the nearest edge or line"
    EDGE = "an edge"
    DARK_LINE = "a dark line"
    BRIGHT_LINE = "a bright line"
    NOTHING = "only my hand"


def followed(
    pixels: np.ndarray, guide: np.ndarray, given: np.ndarray, tolerance: float, closed: bool, follow: Follow
) -> np.ndarray:
    """The curve (stations, 2) near `guide` (stations, 2) along which the image most has what is to be followed.

    The guide's stations are evenly spaced, in (row, column). It was drawn through `given` (count, 2), which are
    right to within `tolerance` pixels. The ends of an open curve do not move.
    """
    if follow is Follow.NOTHING:
        return guide
    normals = _normals(guide, closed)
    reach = _MOST_REACH * _STEPS
    offsets = np.arange(-reach - _MARGIN, reach + _MARGIN + 1) * tolerance / _STEPS
    strip = _sampled(pixels, guide[:, None] + offsets[:, None] * normals[:, None])
    offsets = offsets[_MARGIN:-_MARGIN]
    unguided = np.linalg.norm(guide[:, None] - given, axis=2).min(axis=1)
    straying = np.abs(offsets) / (tolerance + _SPREAD * unguided[:, None])
    costs = np.where(straying <= 1, _STRAYING * straying**2, np.inf)
    if not closed:
        costs[[0, -1]] = np.where(offsets == 0, 0, np.inf)

    ends = "wrap" if closed else "nearest"
    responses = _responses(gaussian_filter1d(strip, 1, axis=0, mode=ends))
    strongest = np.median(np.where(straying <= 1, np.max(list(responses.values()), axis=0), 0).max(axis=1))
    if not strongest > 0:  # a blank image
        return guide
    wanted = responses.values() if follow is Follow.ANY else [responses[follow]]
    # Capped, so that one bright spot cannot outweigh a long faint edge.
    paths = [_cheapest_path(costs - np.tanh(each / strongest), closed) for each in wanted]
    _, path = min(paths, key=lambda found: found[0])
    across = gaussian_filter1d(offsets[path], _SMOOTHING, mode=ends)
    if not closed:
        across[[0, -1]] = 0
    return guide + across[:, None] * normals


def _normals(curve: np.ndarray, closed: bool) -> np.ndarray:
    """Unit normals (stations, 2), smoothed so that a shaky stroke does not fan them out."""
    tangents = gaussian_filter1d(curve, 2, axis=0, order=1, mode="wrap" if closed else "nearest")
    lengths = np.linalg.norm(tangents, axis=1, keepdims=True)
    return tangents[:, ::-1] * (1, -1) / np.maximum(lengths, 1e-9)


def _sampled(pixels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Brightness at `places` (..., 2). Only those are read, so that the image's size does not matter."""
    channels = np.moveaxis(np.atleast_3d(pixels), -1, 0)
    coordinates = np.moveaxis(places, -1, 0)
    values = [map_coordinates(each, coordinates, np.float64, order=1, mode="nearest") for each in channels]
    return np.nan_to_num(np.mean(values, axis=0))


def _responses(strip: np.ndarray) -> dict[Follow, np.ndarray]:
    """How much each place of a strip looks like an edge, a dark line and a bright line, on one scale."""
    strip = strip - np.median(strip)  # a truncated second derivative does not quite ignore a constant

    def derivatives(order: int) -> np.ndarray:
        scaled = [width**order * gaussian_filter1d(strip, width, order=order) for width in _WIDTHS]
        return np.mean(scaled, axis=0)[:, _MARGIN:-_MARGIN]

    bends = derivatives(2)
    return {
        Follow.EDGE: np.abs(derivatives(1)),
        Follow.DARK_LINE: bends,
        Follow.BRIGHT_LINE: -bends,
    }


def _cheapest_path(costs: np.ndarray, closed: bool) -> tuple[float, np.ndarray]:
    """The cost and the column at each station of the cheapest smooth way down `costs` (stations, offsets)."""
    count, width = costs.shape
    # A closed curve is followed for two laps, and the middle one is kept, whose ends then meet.
    laps = np.tile(costs, (2, 1)) if closed else costs
    turns = np.abs(np.subtract.outer(np.arange(width), np.arange(width)))
    turning = np.where(turns <= _MOST_TURN, _TURNING * turns**2, np.inf)
    totals = [laps[0]]
    for station in laps[1:]:
        totals.append(station + (totals[-1] + turning).min(axis=1))
    backward = [int(totals[-1].argmin())]
    for total in totals[-2::-1]:
        backward.append(int((total + turning[backward[-1]]).argmin()))
    path = np.array(backward[::-1])
    if closed:
        path = np.roll(path[count // 2 :][:count], count // 2)
    return float(totals[-1].min()), path

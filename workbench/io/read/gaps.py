"""Numbers that stand for a missing point, such as -999, -999."""

import math
from typing import NamedTuple

import numpy as np

from workbench.contracts.annotation_file import AnnotationFile
from workbench.contracts.formats import Format, Record
from workbench.data.example import State
from workbench.data.numbers import MAX_COORDINATE, BadRecord, marker_value

_NINES = (99, 99.9, 99.99, 999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999, 999999)
# What people and programs put as both x and y of a missing point.
_MARKERS = {0, -1, -9, *_NINES, *(-number for number in _NINES)}
# A row of nines is surely a gap if it is this many times as far from the origin as any other coordinate.
# Nearer than that it may be a point, and the user is asked.
_FAR = 1.5
_LEAST_SUSPECT = 999  # 99, 99 is too often a real point to ask about


class Markers(NamedTuple):
    """The numbers that, as both x and y of a point, stand for a gap in one file; and those that may."""

    certain: frozenset[float] = frozenset()
    doubtful: frozenset[float] = frozenset()


def find_markers(file: AnnotationFile, format: Format, records: list[Record]) -> Markers:
    """The markers that a file uses. A note names those that are taken for gaps unasked."""
    if file.options.missing:
        given = marker_value(file.options.missing)
        return Markers() if given is None else Markers(frozenset([given]))
    if file.states_stated:
        return Markers()
    decided = [record for record in records if set(record.states or ()) != {State.PROPOSED}]
    xy = np.array([point for record in decided for point in record.points], float).reshape(-1, 2)
    is_suspect = (xy[:, 0] == xy[:, 1]) & np.isin(xy[:, 0], list(_MARKERS))
    used = set(xy[is_suspect, 0].tolist())
    others = xy[~is_suspect & np.isfinite(xy).all(axis=1)]
    lowest, highest = (_FAR * others.min(), _FAR * others.max()) if others.size else (-math.inf, math.inf)
    certain = {each for each in used if abs(each) in _NINES and not min(lowest, 0) <= each <= max(highest, 0)}
    doubtful = {each for each in used - certain if not 0 < each < _LEAST_SUSPECT}
    origins = ([x == y == 0 for x, y in record.points] for record in records if record.points)
    first = next(origins, [])
    if not format.per_image and first.count(True) == 1 and all(each == first for each in origins):
        doubtful.discard(0)  # one landmark is the origin throughout
    if not file.on_images and lowest < 0:
        doubtful -= {0, -1}  # the shapes have been centred
    for marker in sorted(certain):
        count = np.count_nonzero((xy == marker).all(axis=1))
        file.notes.append(
            f"{file.path.name} has {count} point(s) at {marker:g}, {marker:g}, far from all the others,"
            " which were read as missing (--missing none keeps them)."
        )
    return Markers(frozenset(certain), frozenset(doubtful))


def points_and_states(record: Record, markers: Markers) -> tuple[np.ndarray, np.ndarray]:
    """The record's (n, 2) coordinates with NaN for every gap, and the (n,) states of its points."""
    xy = np.array(record.points, dtype=np.float64).reshape(-1, 2)
    states = np.array(record.states or [State.PLACED] * len(xy), dtype=np.uint8)
    if (np.abs(xy) > MAX_COORDINATE).any():
        raise BadRecord("a coordinate is too large")
    if len(xy) > 1 and not xy.any():  # geomorph and others fill a specimen with zeros until it is digitised
        return np.full_like(xy, np.nan), np.full_like(states, State.UNPLACED)
    undecided = (states == State.UNPLACED) | (states == State.PROPOSED)
    if odd := markers.doubtful.intersection(xy[(xy[:, 0] == xy[:, 1]) & ~undecided, 0]):
        text = f"{min(odd):g}"
        raise BadRecord(f"{text}, {text} may be a gap (say --missing {text}, or --missing none)", "missing")
    gaps = np.isnan(xy).any(axis=1)
    for marker in markers.certain:
        gaps |= (xy == marker).all(axis=1)
    xy[gaps] = np.nan
    return xy, np.where(gaps, np.where(undecided, State.UNPLACED, State.MISSING), states)

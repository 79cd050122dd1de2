"""How an example's measurements are drawn on its image."""

from typing import NamedTuple

import numpy as np

from workbench.data.example import Example
from workbench.data.scheme import Scheme
from workbench.morphometrics.measurements import measure


class Annotations(NamedTuple):
    """Segments (count, 2 ends, 2), and a caption at each of `places` (count, 2), in (row, column)."""

    segments: np.ndarray
    places: np.ndarray
    captions: list[str]


NONE = Annotations(np.zeros((0, 2, 2)), np.zeros((0, 2)), [])


def segments_of(line: np.ndarray) -> np.ndarray:
    """The pieces (count, 2 ends, 2) of a run of points."""
    return np.stack([line[:-1], line[1:]], axis=1)


def drawn_measurements(scheme: Scheme, example: Example) -> Annotations:
    """Each measurement that has a value and a place. One along a path gets only its caption."""
    values = measure(scheme, example)
    segments = [NONE.segments]
    places = []
    captions = []
    for each in scheme.measurements:
        measured = values[each.name]
        if not measured.lines or np.isnan(measured.value):
            continue
        line = measured.lines[0]
        if each.landmarks:
            segments += map(segments_of, measured.lines)
        if each.kind == "angle":
            places.append(line[0])
        elif each.kind != "area":
            places.append((line[(len(line) - 1) // 2] + line[len(line) // 2]) / 2)
        elif len(measured.lines) == 1:
            places.append(line[:-1].mean(axis=0))
        else:  # an area with a hole: its middle is in the hole, so the caption goes at its lowest point
            points = np.vstack(measured.lines)
            places.append(points[points[:, 0].argmax()])
        captions.append(f"{each.name} {measured}")
    return Annotations(np.concatenate(segments), np.reshape(places, (-1, 2)), captions)

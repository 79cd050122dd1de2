"""Which landmarks lie along outlines, and choosing an even spread of many."""

from typing import NamedTuple

import numpy as np

from workbench.data.scheme import Scheme

_JUMP = 1.7  # a link this many times as long as the way to the nearest landmark leaves the outline
_SHORTEST_RUN = 4  # landmarks: fewer may follow on closely by chance


class Outline(NamedTuple):
    """Landmarks in their order along a curve."""

    indices: np.ndarray
    closed: bool


def find_outlines(scheme: Scheme, mean_shape: np.ndarray) -> list[Outline]:
    """The scheme's paths or, if it has none, the runs of four or more landmarks that follow on closely."""
    if scheme.paths:
        return [
            Outline(np.array([scheme.index[name] for name in path.landmarks]), path.closed)
            for path in scheme.paths
            if len(path.landmarks) > 2
        ]
    distances = np.linalg.norm(mean_shape[:, None] - mean_shape, axis=2)
    links = distances.diagonal(1)
    nearest = np.sort(distances, axis=1)[:, 1]
    jumps = np.flatnonzero(links >= _JUMP * np.maximum(nearest[:-1], nearest[1:]))
    return [
        Outline(
            run,
            len(run) > _SHORTEST_RUN
            and bool(distances[run[0], run[-1]] < _JUMP * np.median(links[run[:-1]])),
        )
        for run in np.split(np.arange(len(mean_shape)), jumps + 1)
        if len(run) >= _SHORTEST_RUN
    ]


def spread_out(points: np.ndarray, most: int) -> np.ndarray:
    """The indices, in rising order, of at most `most` of `points` (n, 2), each the farthest from those before."""
    chosen = [0]
    gaps = np.linalg.norm(points - points[0], axis=1)
    while len(chosen) < min(most, len(points)):
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return np.sort(chosen)

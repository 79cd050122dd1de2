"""Landmarks along an outline slide together, and stray from it together."""

from typing import NamedTuple

import numpy as np

from workbench.api import Scheme, smooth_correlation, smooth_covariance

_JUMP = 1.7  # a link this much longer than the way to the nearest landmark leaves the outline
_SLIDE = 1.5  # errors along an outline, over those across it
_SHORTEST_RUN = 4  # landmarks: fewer may follow on closely by chance
_SPACING_POWER = 1.3  # sparse outlines err more than in proportion to their spacing
# Errors stay correlated over this many spacings on an outline of so many landmarks, and by this power on longer.
_REACH = 1.15
_REACH_LANDMARKS = 8
_REACH_POWER = 0.7
# Variances beside an outline's 1.
_REGIONAL = 0.1  # shared with all landmarks nearby, on an outline or not
_REGIONAL_REACH = 0.15  # of the object's size
_OWN = 0.15  # of every landmark alone
_OWN_IF_FREE = 0.3  # more for a corner, or a landmark on no outline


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


def assumed_covariance(mean_shape: np.ndarray, outlines: list[Outline]) -> np.ndarray:
    """How errors (2n, 2n) go together before any are seen, with a mean variance of 1."""
    count = len(mean_shape)
    along = np.zeros((count, 2, count, 2))
    free = np.ones(count)
    spacings = []
    for indices, closed in outlines:
        directions, arcs, spacing = _trace(mean_shape[indices], closed)
        # A corner is a place of its own, and does not slide.
        straight = np.square(directions).sum(axis=1, keepdims=True)
        tangents = directions * np.sqrt(straight) * spacing**_SPACING_POWER
        reach = _REACH * spacing * (len(indices) / _REACH_LANDMARKS) ** _REACH_POWER
        fading = smooth_correlation(arcs, arcs, reach)
        for axis in (_SLIDE * tangents, tangents[:, ::-1] * (1, -1)):
            along[indices[:, None], :, indices] += np.einsum("ia,ij,jb->ijab", axis, fading, axis)
        free[indices] = 1 - straight[:, 0] ** 2
        spacings += [spacing] * len(indices)
    covariance = _REGIONAL * smooth_covariance(mean_shape, _REGIONAL_REACH)
    covariance += np.diag(np.repeat(_OWN + _OWN_IF_FREE * free, 2))
    if spacings:
        covariance += along.reshape(covariance.shape) / np.mean(np.square(spacings)) ** _SPACING_POWER
    return covariance / covariance.diagonal().mean()


def _trace(points: np.ndarray, closed: bool) -> tuple[np.ndarray, np.ndarray, float]:
    """Each point's direction, shorter at a corner; its place on a line or circle of the same length; the spacing."""
    links = np.diff(np.vstack([points, points[0]]) if closed else points, axis=0)
    lengths = np.linalg.norm(links, axis=1) + 1e-9
    units = links / lengths[:, None]
    arcs = np.append(0, lengths.cumsum())[: len(points)]
    if not closed:
        directions = (np.vstack([units[:1], units]) + np.vstack([units, units[-1:]])) / 2
        return directions, arcs[:, None], float(lengths.mean())
    radius = lengths.sum() / (2 * np.pi)
    circle = radius * np.column_stack([np.cos(arcs / radius), np.sin(arcs / radius)])
    return (units + np.roll(units, 1, axis=0)) / 2, circle, float(lengths.mean())

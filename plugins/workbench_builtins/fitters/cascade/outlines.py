"""Landmarks along an outline slide together, and stray from it together."""

from typing import NamedTuple

import numpy as np

from workbench.api import Scheme, smooth_covariance

_JUMP = 1.7  # a link this much longer than the way to the nearest landmark leaves the outline
_SLIDE = 1.5  # errors along an outline, over those across it


class Outline(NamedTuple):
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
    links, nearest = distances.diagonal(1), np.sort(distances, axis=1)[:, 1]
    jumps = np.flatnonzero(links >= _JUMP * np.maximum(nearest[:-1], nearest[1:]))
    return [
        Outline(run, len(run) > 4 and bool(distances[run[0], run[-1]] < _JUMP * np.median(links[run[:-1]])))
        for run in np.split(np.arange(len(mean_shape)), jumps + 1)
        if len(run) >= 4
    ]


def assumed_covariance(mean_shape: np.ndarray, outlines: list[Outline]) -> np.ndarray:
    """How errors (2n, 2n) go together before any are seen, with a mean variance of 1."""
    count = len(mean_shape)
    along, free, spacings = np.zeros((count, 2, count, 2)), np.ones(count), []
    for indices, closed in outlines:
        directions, arcs, spacing = _trace(mean_shape[indices], closed)
        # A corner is a place of its own, and does not slide.
        straight = np.square(directions).sum(axis=1, keepdims=True)
        tangents = directions * np.sqrt(straight) * spacing**1.3
        reach = 1.15 * spacing * (len(indices) / 8) ** 0.7
        fading = smooth_covariance(arcs, reach)[::2, ::2]
        for axis in (_SLIDE * tangents, tangents[:, ::-1] * (1, -1)):
            along[indices[:, None], :, indices] += np.einsum("ia,ij,jb->ijab", axis, fading, axis)
        free[indices] = 1 - straight[:, 0] ** 2
        spacings += [spacing] * len(indices)
    covariance = 0.1 * smooth_covariance(mean_shape, 0.15) + np.diag(np.repeat(0.15 + 0.3 * free, 2))
    if spacings:
        covariance += along.reshape(covariance.shape) / np.mean(np.square(spacings)) ** 1.3
    return covariance / covariance.diagonal().mean()


def _trace(points: np.ndarray, closed: bool) -> tuple[np.ndarray, np.ndarray, float]:
    """Each point's direction, shorter at a corner; its place on a line or circle of the same length; the spacing."""
    links = np.diff(points, axis=0, append=points[: int(closed)])
    lengths = np.linalg.norm(links, axis=1) + 1e-9
    units, arcs = links / lengths[:, None], np.append(0, lengths.cumsum())[: len(points)]
    if not closed:
        directions = (np.vstack([units[:1], units]) + np.vstack([units, units[-1:]])) / 2
        return directions, arcs[:, None], float(lengths.mean())
    radius = lengths.sum() / (2 * np.pi)
    circle = radius * np.column_stack([np.cos(arcs / radius), np.sin(arcs / radius)])
    return (units + np.roll(units, 1, axis=0)) / 2, circle, float(lengths.mean())

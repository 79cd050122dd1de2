"""Landmarks along an outline slide together, and stray from it together."""

import numpy as np

from workbench.api import Outline, smooth_correlation, smooth_covariance

_SLIDE = 1.5  # the deviation of errors along an outline, over that across it
_SPACING_POWER = 1.3  # sparse outlines err more than in proportion to their spacing
# Errors stay correlated over this many spacings on an outline of so many landmarks, and by this power on longer.
_REACH = 1.15
_REACH_LANDMARKS = 8
_REACH_POWER = 0.7
# Further variances, where that across an outline is 1. Larger shared ones make more points follow a drag.
_REGIONAL = 0.1  # shared with all landmarks nearby, on an outline or not
_REGIONAL_REACH = 0.15  # of the object's size
_OWN = 0.15  # that every landmark has on its own
_OWN_IF_FREE = 0.3  # added to that for a corner, or a landmark on no outline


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

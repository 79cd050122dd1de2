"""Errors that do not count sliding along a contour: point-to-curve distance, and the overlap of outlines."""

import numpy as np

from workbench.data.scheme import Contour, Scheme
from workbench.geometry.outlines import dice
from workbench.geometry.polylines import joined, nearest_on


def contours_of(scheme: Scheme) -> list[Contour]:
    """The paths along which a point may slide without being wrong.

    Those are the scheme's curves. If it has none, and every landmark lies on a closed outline, they are the
    outlines: that is how a format without semilandmarks describes a heart. In any other scheme a closed path,
    such as an eye, joins landmarks that each have a true place.
    """
    outlines = scheme.outlines
    if not scheme.curves and {name for path in outlines for name in path.landmarks} == {*scheme.names}:
        return list(outlines)
    return list(scheme.curves)


def curve_distances(scheme: Scheme, points: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each point's error (n,), in which a contour's point is measured across the contour; NaN with no truth.

    That is the mean of two distances: from the fitted point to the placed contour, and from the placed point to
    the fitted contour. The first alone would pass a fit that has bunched up on one stretch.
    """
    direct = np.linalg.norm(points - truth, axis=1)
    distances = direct.copy()
    for contour in contours_of(scheme):
        path = scheme.indices(contour.landmarks)
        sliding = path[contour.own] if contour.semilandmarks else path
        ways = []
        for sources, targets in ((points, truth), (truth, points)):
            feet = nearest_on(joined(targets[path], contour.closed), sources[sliding])[0]
            ways.append(np.fmin(np.linalg.norm(feet - sources[sliding], axis=1), direct[sliding]))
        distances[sliding] = np.mean(ways, axis=0)
    return np.where(np.isnan(direct), np.nan, distances)


def overlaps(scheme: Scheme, points: np.ndarray, truth: np.ndarray) -> list[float]:
    """The Dice coefficient of each closed outline; NaN unless a person placed all of it."""
    rings = (scheme.indices(path.landmarks) for path in scheme.outlines)
    return [dice(points[ring], truth[ring]) for ring in rings]

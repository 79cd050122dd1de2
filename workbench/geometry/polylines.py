"""Runs of (row, column) points joined by straight lines: their lengths, areas and even spacing."""

import numpy as np
from numpy.typing import ArrayLike

from workbench.errors import WorkbenchError

# Straight pieces to each span of a spline. With 16, a circle through eight points is 0.01% short.
SPLINE_PIECES = 16


def joined(points: np.ndarray, closed: bool) -> np.ndarray:
    """The points (n, 2), with the first again at the end if they are closed."""
    return np.vstack([points, points[:1]]) if closed else points


def arc_lengths(points: np.ndarray) -> np.ndarray:
    """How far along the line each of its points (n, 2) lies."""
    return np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])


def signed_area(outline: np.ndarray) -> float:
    """The area inside an outline (n, 2), positive if it runs anticlockwise on the screen."""
    rows, columns = (outline - outline[0]).T
    return float(rows @ np.roll(columns, -1) - columns @ np.roll(rows, -1)) / 2


def _corners(trace: ArrayLike, closed: bool) -> np.ndarray:
    """A trace as a joined line without gaps or repeated points."""
    points = np.asarray(trace, dtype=np.float64).reshape(-1, 2)
    points = joined(points[np.isfinite(points).all(axis=1)], closed)
    if len(points):
        points = points[np.diff(arc_lengths(points), prepend=-1) > 0]
    if len(points) < (4 if closed else 2):
        raise WorkbenchError(
            "An outline needs three different points." if closed else "A curve needs two different points."
        )
    if closed:
        points[-1] = points[0]
    return points


def spline_through(points: ArrayLike, closed: bool = False) -> np.ndarray:
    """A dense line (m, 2) along the cubic spline through points. A closed one ends where it starts."""
    from scipy.interpolate import CubicSpline

    corners = _corners(points, closed)
    # Centripetal knots (Lee, 1989) keep unevenly spaced clicks from making loops.
    knots = np.concatenate([[0], np.sqrt(np.diff(arc_lengths(corners))).cumsum()])
    spline = CubicSpline(knots, corners, bc_type="periodic" if closed else "not-a-knot")
    steps = np.linspace(0, len(knots) - 1, (len(knots) - 1) * SPLINE_PIECES + 1)
    line = spline(np.interp(steps, np.arange(len(knots)), knots))
    line[::SPLINE_PIECES] = corners
    return line


def resample(trace: ArrayLike, count: int, closed: bool = False, smooth: bool = False) -> np.ndarray:
    """`count` points (count, 2) at even steps along a trace, from its first point to its last, or round it.

    With `smooth` they lie on the spline through the trace, which suits a few clicks.
    """
    line = spline_through(trace, closed) if smooth else _corners(trace, closed)
    along = arc_lengths(line)
    places = np.linspace(0, along[-1], count, endpoint=not closed)
    return np.column_stack([np.interp(places, along, values) for values in line.T])


def nearest_on(line: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of points (m, 2), the nearest place (m, 2) on a line (n, 2), and the piece that it is on.

    Pieces with an end that is NaN are passed over.
    """
    pieces = np.diff(line, axis=0)
    offsets = points[:, None] - line[:-1]
    squares = (pieces**2).sum(axis=1)
    shares = np.clip((offsets * pieces).sum(axis=2) / np.where(squares > 0, squares, 1), 0, 1)
    feet = line[:-1] + shares[..., None] * pieces
    best = np.nan_to_num(((feet - points[:, None]) ** 2).sum(axis=2), nan=np.inf).argmin(axis=1)
    return feet[np.arange(len(points)), best], best


def started_near(outline: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The same closed outline, beginning at its nearest place to a point."""
    [foot], [piece] = nearest_on(joined(outline, closed=True), point[None])
    return np.vstack([foot, np.roll(outline, -piece - 1, axis=0)])

"""Fits that tracking makes itself, and that no one search gave."""

import numpy as np

from workbench.geometry.pose import object_size
from workbench.model.fit import Fit, Status

UNSEEN_RADIUS = 0.25
"""The `radius90` of an unseen individual's points, as a share of its size."""

TAIL = 2.3
"""How many times its median error a tracked point's `radius90` is."""


def doubt_of(points: np.ndarray, radius90: np.ndarray, shows: np.ndarray) -> float:
    """The mean radius of the points (n, 2) that show, as a percentage of the object's size."""
    weights = shows + 1e-9
    return 100 * float(radius90 @ weights / weights.sum()) / max(object_size(points), 1)


def stored_fit(
    points: np.ndarray,
    radius90: np.ndarray,
    likelihood: np.ndarray,
    status: Status | str,
    mirrored: bool,
    shows: np.ndarray | None = None,
) -> Fit:
    """A fit from what a table or a project keeps of one: points (n, 2), and their radii and likelihoods (n,)."""
    status = Status(status)
    shows = likelihood if shows is None else shows  # a table keeps only this lower bound
    return Fit(
        points=points,
        status=status,
        radius90=radius90,
        likelihood=likelihood,
        shows=shows,
        doubt=doubt_of(points, radius90, shows),
        mismatch=float(status.lost),
        mirrored=mirrored,
        start=points,
        log_likelihoods=np.zeros(1),
        steps=(),
    )


def unseen_fit(points: np.ndarray, mirrored: bool) -> Fit:
    """The fit of an individual that does not show, and is guessed to be at `points` (n, 2)."""
    radii = np.full(len(points), UNSEEN_RADIUS * max(object_size(points), 1))
    return stored_fit(points, radii, np.zeros(len(points)), Status.NOT_FOUND, mirrored)

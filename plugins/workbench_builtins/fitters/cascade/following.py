"""How far the other points follow one that a person has dragged."""

from typing import NamedTuple

import numpy as np

from workbench.api import Pins, invert, pose_scale, transform

_RADIUS_IN_DEVIATIONS = np.sqrt(-2 * np.log(0.1))  # the radius that holds nine tenths of a round Gaussian
_LEAST_EXPLAINED = 0.02  # of a point's variance: a move that explains less is as likely to harm as to help
SLIP = 3.0  # radii: an error much past this is a point on the wrong thing, which says nothing of the others


class Following(NamedTuple):
    """How the errors of a search go together. A model file uses these names."""

    covariance: np.ndarray  # (2n, 2n): of held-out errors, for an upright object of size 1
    slip: np.ndarray  # (): the `SLIP` that it was trained with

    def after(
        self, pins: Pins, points: np.ndarray, radii: np.ndarray, pose: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`points` (n, 2) and their `radii` (n,), given the pins. `pose` takes the upright object to the image."""
        undo = invert(pose)
        points = transform(undo, points)
        pins = pins.moved(undo)
        own_radii = radii / pose_scale(pose)

        # A point that this fit is sure of has little error to share, so the covariance takes the fit's own radii.
        usual = np.sqrt(self.covariance.diagonal().reshape(-1, 2).mean(axis=1))
        factors = np.repeat(own_radii / _RADIUS_IN_DEVIATIONS / usual, 2)
        covariance = self.covariance * np.outer(factors, factors)

        gaps = pins.positions - points[pins.indices]
        slips = np.linalg.norm(gaps, axis=1) / (self.slip * own_radii[pins.indices])
        noises = np.square(own_radii[pins.indices] / _RADIUS_IN_DEVIATIONS * slips**2)
        loosened = Pins(pins.indices, pins.positions, pins.covariances + noises[:, None, None] * np.eye(2))
        links, gains = loosened.gains(covariance)
        explained = (links * gains).sum(axis=0).reshape(-1, 2).sum(axis=1)
        left = 1 - explained / covariance.diagonal().reshape(-1, 2).sum(axis=1)
        follows = left < 1 - _LEAST_EXPLAINED
        moved = points + follows[:, None] * (gaps.ravel() @ gains).reshape(-1, 2)
        return transform(pose, moved), radii * np.sqrt(np.maximum(left, 0))

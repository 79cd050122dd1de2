"""A look: what the model makes of one individual in one frame. With a network, it is tracking's main cost."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from workbench.contracts.estimate import Estimate
from workbench.contracts.image import PreparedImage
from workbench.geometry.pins import Pins
from workbench.geometry.pose import object_size
from workbench.model.fit import Fit
from workbench.tracking.beliefs import Belief
from workbench.tracking.markings import markings_of

RADIUS90 = 2.146
"""Deviations of a round Gaussian that hold nine tenths of it."""

POOR_MATCH = 0.4
"""The mismatch past which a look is in doubt. With less, time goes on trying other poses of animals that are right."""

PLACED = 0.003
"""The deviation of a person's point, in object sizes."""

_VOTE = 0.27  # cells: the deviation of a heat map's sharp peak from the truth
_SAME_PEAK = 0.7  # cells: a peak this near the fitted point is the one that the fit chose
_CHOSEN = 0.5  # of the weight goes to the point that the fit chose by shape, and the rest by the heat alone
_MISSED = 0.1  # the chance that a landmark which shows is at none of its candidates


@dataclass(frozen=True)
class ModelLook:
    """One frame's own evidence about an individual."""

    fit: Fit
    evidence: Belief
    # (n,): the variance of the fitter's moves from the estimate; None with no estimate.
    refinement: np.ndarray | None
    markings: np.ndarray  # see `markings_of`

    @classmethod
    def of(cls, image: PreparedImage, fit: Fit, pins: Pins | None = None) -> Self:
        """From a fit of `image` that was made with these `pins`."""
        size = max(object_size(fit.points), 1)
        refinement = None
        if estimate := fit.estimate:
            # The fit's own points are not used: on large animals, joining is more exact without their refinement.
            evidence = _candidates(estimate)
            refinement = np.square(fit.points - estimate.points).sum(axis=1) / 2
            if pins:
                refinement[:] = np.nan  # the pins have moved the points too
        else:
            variances = np.square(fit.radius90 / RADIUS90) + (PLACED * size) ** 2
            evidence = Belief.at(fit.points, variances, 1 - (1 - _MISSED) * fit.shows)
        if pins:
            evidence = evidence.times(_pinned(pins, fit.points, size), size)
        return cls(
            replace(fit, steps=(), estimate=None), evidence, refinement, markings_of(image.pixels, fit.points)
        )

    @property
    def is_costly(self) -> bool:
        """Whether it took a network, so that such looks are worth saving."""
        return self.refinement is not None


def _candidates(estimate: Estimate) -> Belief:
    """The peaks of each landmark's heat map, with more weight on the one that the shape prior chose."""
    chosen = estimate.points
    variances = np.full(estimate.weights.shape, (_VOTE * estimate.cell) ** 2)
    peaks = Belief.of(estimate.candidates, 2 * variances, estimate.weights, np.zeros(len(chosen)))
    spreads = peaks.variances - variances[:, :1]
    gaps = np.linalg.norm(peaks.places - chosen[:, None], axis=2)
    is_chosen = (gaps == gaps.min(axis=1, keepdims=True)) & (gaps < _SAME_PEAK * estimate.cell)
    own_weight = _CHOSEN + (1 - _CHOSEN) * (peaks.weights * is_chosen).sum(axis=1)
    own_spread = np.where(
        is_chosen.any(axis=1), (spreads * is_chosen).max(axis=1), (_SAME_PEAK * estimate.cell) ** 2
    )
    found = (1 - _MISSED) * estimate.shows
    return Belief(
        np.hstack([chosen[:, None], peaks.places]),
        np.column_stack([own_spread, spreads]),
        found[:, None] * np.column_stack([own_weight, (1 - _CHOSEN) * peaks.weights * ~is_chosen]),
        1 - found,
    )


def _pinned(pins: Pins, points: np.ndarray, size: float) -> Belief:
    """A belief that is sure of the pinned landmarks, and knows nothing of the rest of `points` (n, 2)."""
    places = points.copy()
    places[pins.indices] = pins.positions
    variances = np.full(len(points), (PLACED * size) ** 2)
    variances[pins.indices] += np.trace(pins.covariances, axis1=1, axis2=2) / 2
    astray = np.ones(len(points))
    astray[pins.indices] = 0
    return Belief.at(places, variances, astray)

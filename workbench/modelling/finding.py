"""Finding an object with no start: a fit from each of the locator's detections, until one is convincing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from workbench.contracts.search import Hands, Start
from workbench.geometry.pose import object_size
from workbench.modelling.fit import Fit, Status

_GOOD_ENOUGH = (
    1.5  # times the convincing mismatch, after the second round: the rest are costly and seldom right
)

# These are of mismatch.
NEAR_TIE = 0.05  # two searches of one object differ by about this much
_LATER_START = 0.025
_LATER_ROUND = 0.05  # the more poses are tried, the better the best of the wrong ones fits
_EQUALLY_GOOD = 0.2  # two specimens differ by about this much

_ANOTHER_OBJECT = 0.5  # of the object's size, between centres: nearer fits are of the same object


def best_fit(rounds: Iterable[Sequence[Start]], fit_from: Callable[[Start], Fit], hands: Hands) -> Fit:
    """The best fit from the starts of the first rounds, and whether another object fitted as well."""
    fits: list[Fit] = []
    costs: list[tuple[bool, float]] = []
    for number, starts in enumerate(rounds):
        for rank, start in enumerate(starts):
            fit = fit_from(start)
            # The locator's own order counts for a little.
            cost = fit.mismatch + _LATER_START * min(rank, 2) + _LATER_ROUND * min(number, 3)
            cost += hands.handicap(fit.mirrored)
            fits.append(fit)
            costs.append((fit.lost, cost))
        if any(
            not fit.lost and fit.mismatch < fit.convincing * (_GOOD_ENOUGH if number else 1) for fit in fits
        ):
            break
    best = fits[costs.index(min(costs))]
    return replace(best, second_object=any(_is_second_object(fit, best) for fit in fits))


def _is_second_object(fit: Fit, best: Fit) -> bool:
    gap = np.linalg.norm(fit.points.mean(axis=0) - best.points.mean(axis=0))
    as_good = fit.status is Status.OK and fit.mismatch < max(best.mismatch, 0) + _EQUALLY_GOOD
    return as_good and bool(gap > _ANOTHER_OBJECT * object_size(best.points))

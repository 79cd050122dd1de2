"""Finding objects with no start: fits from the locator's detections of each, until one is convincing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from workbench.contracts.search import Detection, Hands, Start
from workbench.geometry.footprint import SAME_OBJECT, Footprints
from workbench.geometry.pose import object_size
from workbench.geometry.procrustes import align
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

_POSES_A_PLACE = 4  # that are fitted at most
_RIVAL = 0.9  # of the best score at a place: a pose this good is fitted even if that one convinces
_MOST_MISSES = 3  # places in a row that hold no object; the locator's later ones are worse still
_MOST_MISMATCH = 0.5  # of an object that no one has asked for
_CLICK_REACH = 2.5  # deviations of a footprint: a place farther out is not on the object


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


def refined(fit: Fit, fit_from: Callable[[Start], Fit], mean_shape: np.ndarray) -> Fit:
    """The fit again from its own pose, which is a better start than a locator's coarse one, unless that is worse."""
    again = fit_from(Start.at(align(mean_shape, fit.points, fit.mirrored), mean_shape, fit.mirrored))
    if again.lost or again.mismatch > fit.mismatch + NEAR_TIE:
        return fit
    return replace(again, second_object=fit.second_object)


def every_fit(
    detections: Sequence[Detection],
    fit_from: Callable[[Start], Fit],
    mean_shape: np.ndarray,
    hands: Hands,
    taken: Sequence[np.ndarray],
    most: int | None,
) -> list[Fit]:
    """A fit for each object that the detections show, best first, but for those at the shapes `taken`."""
    found: list[Fit] = []
    misses = 0
    waiting = _apart_from(taken, detections)
    # One more than is wanted, since the locator's order is only roughly that of the fits.
    while waiting and misses < _MOST_MISSES and (most is None or len(found) <= most):
        others = _apart_from([waiting[0].points], waiting)
        elsewhere = set(map(id, others))
        fit = _best_pose([each for each in waiting if id(each) not in elsewhere], fit_from, mean_shape, hands)
        waiting = others
        if fit.lost or fit.mismatch > _MOST_MISMATCH or coincides(fit.points, taken):
            misses += 1
            continue
        same = [each for each in found if coincides(fit.points, [each.points])]
        if all(_cost(fit, hands) < _cost(each, hands) for each in same):
            found = [each for each in found if not any(each is other for other in same)] + [fit]
            waiting = _apart_from([fit.points], waiting)
        if not same:
            misses = 0
    return sorted(found, key=lambda fit: fit.mismatch)[:most]


def fit_at(
    place: np.ndarray,
    detections: Sequence[Detection],
    fit_from: Callable[[Start], Fit],
    mean_shape: np.ndarray,
    hands: Hands,
    taken: Sequence[np.ndarray],
) -> Fit | None:
    """The best fit from the detections that cover a `place` (2,), unless it is one of the shapes `taken`."""
    free = _apart_from(taken, detections)
    if not free:
        return None
    distances = Footprints.of([each.points for each in free]).distances(place)
    covering = [each for each, distance in zip(free, distances, strict=True) if distance < _CLICK_REACH]
    if not covering:
        return None
    fit = _best_pose(covering, fit_from, mean_shape, hands)
    return None if coincides(fit.points, taken) else fit


def coincides(points: np.ndarray, shapes: Sequence[np.ndarray]) -> bool:
    """Whether `points` (n, 2) lie on the same object as any of `shapes`, whichever way round."""
    return len(shapes) > 0 and bool(
        Footprints.of([points]).overlaps(Footprints.of(shapes)).max() > SAME_OBJECT
    )


def _apart_from(shapes: Sequence[np.ndarray], detections: Sequence[Detection]) -> list[Detection]:
    if not (shapes and detections):
        return list(detections)
    overlaps = Footprints.of([each.points for each in detections]).overlaps(Footprints.of(shapes)).max(axis=1)
    return [each for each, overlap in zip(detections, overlaps, strict=True) if overlap <= SAME_OBJECT]


def _best_pose(
    detections: Sequence[Detection], fit_from: Callable[[Start], Fit], mean_shape: np.ndarray, hands: Hands
) -> Fit:
    """The best fit from the detections of one object, which come best first."""
    best, *others = detections[:_POSES_A_PLACE]
    least = best.score - (1 - _RIVAL) * abs(best.score)
    rivals = [best, *(each for each in others if each.score >= least)]
    rounds = [rivals, *([each] for each in others if each.score < least)]
    fit = replace(best_fit(rounds, fit_from, hands), second_object=False)
    return fit if fit.lost else refined(fit, fit_from, mean_shape)


def _cost(fit: Fit, hands: Hands) -> float:
    return fit.mismatch + hands.handicap(fit.mirrored)


def _is_second_object(fit: Fit, best: Fit) -> bool:
    gap = np.linalg.norm(fit.points.mean(axis=0) - best.points.mean(axis=0))
    as_good = fit.status is Status.OK and fit.mismatch < max(best.mismatch, 0) + _EQUALLY_GOOD
    return as_good and bool(gap > _ANOTHER_OBJECT * object_size(best.points))

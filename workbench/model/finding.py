"""Finding objects with no start: fits from the locator's detections of each, until one is convincing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, islice

import numpy as np

from workbench.contracts.search import Detection, Hands, Start
from workbench.geometry.footprint import SAME_OBJECT, Footprints, radius
from workbench.geometry.pose import object_size
from workbench.geometry.procrustes import align
from workbench.model.fit import Fit, Status

# Times the convincing mismatch, under which the search ends after the first round, and after a later one. An object
# that is fitted head to tail can be nearly convincing, but rounds past the second are costly and seldom right.
_GOOD_ENOUGH = (0.5, 1.5)

# Differences in mismatch.
NEAR_TIE = 0.05  # between two searches of one object; a smaller one decides nothing
# A pose that is worse by this is a third as likely, and by twice this, next to never right. The second is for the other
# hand, since the two sides of a symmetric object differ by chance as two specimens do.
_TELLING = (0.06, 0.15)
# Between two specimens; a fit elsewhere that is within this of the best is a second object.
_EQUALLY_GOOD = 0.2

_ANOTHER_OBJECT = 0.5  # object sizes between the centres of two fits, under which they are of the same object

# For finding every object in an image.
_POSES_A_PLACE = 4  # the most that are fitted at one place; more cost time
# A pose's mismatch is raised by the first times the share by which its score falls short of the best at its place,
# counted up to the second. Without this, a pose that lies across two neighbours can win.
_SCORE_COST = 3.0
_MOST_SHORTFALL = 0.1
_FEW_LANDMARKS = 6  # with more landmarks than this, mismatch is steadier, so that cost is scaled down
_MOST_MISSES = 4  # places in a row that hold no object, after which the locator's weaker ones are not tried
_MOST_MISMATCH = 0.5  # a fit that is worse is not reported; with more, clutter is taken for objects
# The share of an object that better ones may cover; neighbours that only touch stay under it.
_MOST_COVERED = 0.35
# Mismatch added for each share that is covered, as the likeness may be the other object's.
_COVERED_COST = 0.7

# These two are in multiples of a shape's `radius`.
_SAME_POINT = 0.15  # two fits that put a landmark this near agree on it
# The mean distance under which two shapes have one pose; a quarter turn makes about twice this.
_SAME_POSE = 0.7
_CLICK_REACH = 2.5  # deviations of a footprint: a place farther out is not on the object


def best_fit(
    rounds: Iterable[Sequence[Start]],
    fit_from: Callable[[Start], Fit],
    hands: Hands,
    improve: Callable[[Fit], Fit] = lambda fit: fit,
) -> Fit:
    """The best fit from the starts of the first rounds, once `improve` has had it.

    It says whether another object fitted as well, and is less sure if the same object did in another pose.
    """
    fits: list[Fit] = []
    costs: list[float] = []
    for number, starts in enumerate(rounds):
        for rank, start in enumerate(starts):
            fit = fit_from(start)
            fits.append(fit)
            # The locator's own order counts for a little.
            lateness = NEAR_TIE * (min(rank, 2) / 2 + min(number, 3))
            costs.append(fit.mismatch + lateness + hands.handicap(fit.mirrored))
        if any(not fit.lost and fit.mismatch < fit.convincing * _GOOD_ENOUGH[min(number, 1)] for fit in fits):
            break
    winner, *others = sorted(range(len(fits)), key=lambda index: (fits[index].lost, costs[index]))
    best = improve(fits[winner])
    if not others:
        return best
    best = replace(best, second_object=any(_is_second_object(fits[index], best) for index in others))
    for index in others:
        # A hand that training seldom saw casts no doubt on the usual one.
        is_unusual = hands.handicap(fits[index].mirrored) > hands.handicap(best.mirrored)
        if not is_unusual and _is_rival(fits[index], best):
            telling = _TELLING[fits[index].mirrored != best.mirrored]
            odds = np.exp(-np.square((costs[index] - costs[winner]) / telling))
            return best.rivalled_by(fits[index], float(odds / (1 + odds)))
    return best


def refined(fit: Fit, fit_from: Callable[[Start], Fit], mean_shape: np.ndarray) -> Fit:
    """The fit again from its own pose, which is a better start than a locator's coarse one, unless that is worse."""
    again = fit_from(Start.at(align(mean_shape, fit.points, fit.mirrored), mean_shape, fit.mirrored))
    if again.lost or again.mismatch > fit.mismatch + NEAR_TIE:
        return fit
    return again


def every_fit(
    detections: Sequence[Detection],
    fit_from: Callable[[Start], Fit],
    mean_shape: np.ndarray,
    hands: Hands,
    taken: Sequence[np.ndarray],
    most: int | None,
) -> list[Fit]:
    """A fit for each object that the detections show, best first, but for those at the shapes `taken`.

    Objects are taken in the locator's order, and each claims its ground from those that come after it.
    """
    found: list[Fit] = []
    shapes = list(taken)
    misses = 0
    waiting = _uncovered(detections, shapes)
    # One more than is wanted, since the locator's order is only roughly that of the fits.
    while waiting and misses < _MOST_MISSES and (most is None or len(found) <= most):
        place = [waiting[0].points]
        here = _covered([each.points for each in waiting], place) > _MOST_COVERED
        fit = _best_pose(list(compress(waiting, here)), fit_from, mean_shape, hands)
        [covered] = _covered([fit.points], shapes)
        # An unusual hand that touches another object is likely to be that object's other side.
        suspicion = _COVERED_COST * covered + hands.handicap(fit.mirrored) if covered else 0
        if fit.lost or fit.mismatch > _MOST_MISMATCH:
            misses += 1
            waiting = _apart_from(place, waiting)
        elif (
            covered > _MOST_COVERED
            or fit.mismatch + suspicion > _MOST_MISMATCH
            or coincides(fit.points, shapes)
        ):
            waiting = _apart_from(place, waiting)
        else:
            misses = 0
            found.append(fit)
            shapes.append(fit.points)
            waiting = _uncovered(waiting, shapes)
    if most is not None and shapes:
        found += islice(
            _crowded_fits(detections, fit_from, mean_shape, hands, shapes), max(most - len(found), 0)
        )
    return sorted(found, key=lambda fit: fit.mismatch + hands.handicap(fit.mirrored))[:most]


def _crowded_fits(
    detections: Sequence[Detection],
    fit_from: Callable[[Start], Fit],
    mean_shape: np.ndarray,
    hands: Hands,
    taken: Sequence[np.ndarray],
) -> Iterator[Fit]:
    """The convincing fits of objects that lie partly on the shapes `taken`, up to the first that is not.

    Where legs or wings spread, the ground of one animal covers much of a neighbour that it only touches.
    """
    shapes = list(taken)
    while waiting := _apart_from(shapes, detections):
        fit = refined(fit_from(waiting[0]), fit_from, mean_shape)
        if (
            fit.lost
            or fit.mismatch + hands.handicap(fit.mirrored) > fit.convincing
            or coincides(fit.points, shapes)
        ):
            return
        shapes.append(fit.points)
        detections = waiting[1:]
        yield fit


def fit_at(
    place: np.ndarray,
    detections: Sequence[Detection],
    fit_from: Callable[[Start], Fit],
    mean_shape: np.ndarray,
    hands: Hands,
    taken: Sequence[np.ndarray],
    unless: np.ndarray | None,
) -> Fit | None:
    """The best fit from the detections that cover a `place` (2,).

    None if it is one of the shapes `taken`, or if the best of those detections has the pose of the points `unless`.
    """
    free = _apart_from(taken, detections)
    if not free:
        return None
    distances = Footprints.of([each.points for each in free]).distances(place)
    covering = [each for each, distance in zip(free, distances, strict=True) if distance < _CLICK_REACH]
    if not covering:
        return None
    if unless is not None and np.linalg.norm(
        covering[0].points - unless, axis=1
    ).mean() < _SAME_POSE * radius(unless):
        return None
    fit = _best_pose(covering, fit_from, mean_shape, hands)
    return None if coincides(fit.points, taken) else fit


def coincides(points: np.ndarray, shapes: Sequence[np.ndarray]) -> bool:
    """Whether `points` (n, 2) lie on the same object as any of `shapes`, whichever way round."""
    if not len(shapes):
        return False
    overlaps = Footprints.of([points]).overlaps(Footprints.of(shapes))
    return bool(overlaps.max() > SAME_OBJECT) or any(_share_an_axis(points, each) for each in shapes)


def _share_an_axis(points: np.ndarray, other: np.ndarray) -> bool:
    """Whether distant landmarks are at the same places in both, as when each is one half of a leaf."""
    size = radius(points)
    shared = points[np.linalg.norm(points - other, axis=1) < _SAME_POINT * size]
    return len(shared) > 1 and bool(np.linalg.norm(np.ptp(shared, axis=0)) > size)


def _covered(shapes: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> np.ndarray:
    """The share (shapes,) of each one's body that lies on the others."""
    if not (shapes and others):
        return np.zeros(len(shapes))
    return Footprints.of(shapes).covered_by(Footprints.of(others))


def _uncovered(detections: Sequence[Detection], shapes: Sequence[np.ndarray]) -> list[Detection]:
    return list(compress(detections, _covered([each.points for each in detections], shapes) <= _MOST_COVERED))


def _apart_from(shapes: Sequence[np.ndarray], detections: Sequence[Detection]) -> list[Detection]:
    if not (shapes and detections):
        return list(detections)
    overlaps = Footprints.of([each.points for each in detections]).overlaps(Footprints.of(shapes)).max(axis=1)
    return [each for each, overlap in zip(detections, overlaps, strict=True) if overlap <= SAME_OBJECT]


def _best_pose(
    detections: Sequence[Detection], fit_from: Callable[[Start], Fit], mean_shape: np.ndarray, hands: Hands
) -> Fit:
    """The best fit from the detections of one object, which come best first.

    The locator's scores count too: where objects crowd, a pose across two of them can fit as well as the right one.
    """
    top = detections[0].score
    weight = _SCORE_COST * min(1, _FEW_LANDMARKS / len(mean_shape))
    best = None
    least = np.inf
    for each in detections[:_POSES_A_PLACE]:
        shortfall = (top - each.score) / (abs(top) + 1e-9)
        penalty = hands.handicap(each.mirrored) + weight * np.clip(shortfall, 0, _MOST_SHORTFALL)
        if penalty - NEAR_TIE < least:
            fit = fit_from(each)
            cost = penalty + (np.inf if fit.lost else fit.mismatch)
            if best is None or cost < least:
                best = fit
                least = cost
    assert best
    return best if best.lost else refined(best, fit_from, mean_shape)


def _is_second_object(fit: Fit, best: Fit) -> bool:
    gap = np.linalg.norm(fit.points.mean(axis=0) - best.points.mean(axis=0))
    as_good = fit.status is Status.OK and fit.mismatch < max(best.mismatch, 0) + _EQUALLY_GOOD
    return as_good and bool(gap > _ANOTHER_OBJECT * object_size(best.points))


def _is_rival(fit: Fit, best: Fit) -> bool:
    """Whether `fit` has the same object as `best` in another pose, such as head to tail."""
    gap = np.linalg.norm(fit.points - best.points, axis=1).mean()
    return (
        not fit.lost and bool(gap > _SAME_POSE * radius(best.points)) and coincides(fit.points, [best.points])
    )

"""One pass through a video, in either direction, that keeps several individuals apart."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations, count, repeat

import numpy as np
from scipy.optimize import linear_sum_assignment

from workbench.contracts.image import PreparedImage
from workbench.contracts.search import Hands
from workbench.errors import WorkbenchError
from workbench.geometry.footprint import radius
from workbench.geometry.pins import Pins
from workbench.modelling.finding import coincides
from workbench.modelling.fit import Fit, Status
from workbench.modelling.model import Model
from workbench.modelling.tracking.individual import Individual
from workbench.modelling.tracking.searches import Backoff, Scene

Read = Callable[[int], np.ndarray]
"""Gives a frame's pixels by its number. It may raise `WorkbenchError`."""

_HINDSIGHT = (
    30  # frames wait this long, so that an individual that is found can be followed back through them
)
_CLEARLY_BETTER = 0.1  # of mismatch: what another pose must gain to replace the one that was followed
_AGREEMENT = 0.25  # radii: two fits this near are the same
_LEAST_HAND_MARGIN = 0.15  # of mismatch: an individual seldom changes its hand
_REACH = (2.0, 0.5)  # radii from where an unseen individual is expected: at once, and more for each frame
_FORGOTTEN = 150  # frames: when objects may come and go, one that is unseen for longer has gone
_LONGEST_WAIT = 16  # frames between searches near one individual


@dataclass(frozen=True)
class Anchor:
    """What a person says of one individual in one frame."""

    start: np.ndarray | None = None  # (n, 2), which may hold NaN
    pins: Pins | None = None
    mirrored: bool | None = None


@dataclass
class Seen:
    """The fits in one frame, by individual."""

    frame: int
    fits: dict[str, Fit] = field(default_factory=dict)
    fault: str = ""  # why the frame could not be used


class Tracker:
    """Follows at most `most` individuals, or any number for None. New ones are numbered, but not as in `names`.

    A lone individual needs no name, so its own is empty.
    """

    def __init__(self, model: Model, read: Read, most: int | None, names: Collection[str] = ()) -> None:
        self._model = model
        self._read = read
        self._most = most
        self._names: Iterator[str] = (str(number) for number in count(1) if str(number) not in names)
        if most == 1:
            self._names = repeat("")
        self._individuals: dict[str, Individual] = {}
        self._nearby: dict[str, Backoff] = {}  # when to search near each individual
        self._scene = Scene()
        self._waiting: deque[Seen] = deque()

    def turned_back(self) -> "Tracker":
        """A tracker that goes the other way from the frame where this one is."""
        back = Tracker(self._model, self._read, self._most)
        back._names = self._names
        back._individuals = {name: each.turned_back() for name, each in self._individuals.items()}
        return back

    def run(self, frames: range, anchors: Mapping[int, Mapping[str, Anchor]]) -> Iterator[Seen]:
        """Yield each frame's fits, in the order of `frames`. Another run goes on where this one ends."""
        for frame in frames:
            try:
                self._waiting.append(Seen(frame, self._step(frame, anchors.get(frame, {}))))
            except WorkbenchError as error:
                self._waiting.append(Seen(frame, fault=str(error)))
            if len(self._waiting) > _HINDSIGHT:
                yield self._waiting.popleft()
        while self._waiting:
            yield self._waiting.popleft()

    def _step(self, frame: int, anchors: Mapping[str, Anchor]) -> dict[str, Fit]:
        image = PreparedImage(self._read(frame))
        before = self._individuals
        now = {
            name: each.coasted() if each.unseen else each.followed(self._model, image)
            for name, each in before.items()
        }
        self._part(before, now)
        self._anchor(image, anchors, now)
        found = self._search_nearby(image, before, now, anchors.keys())
        found += self._search_everywhere(image, before, now)
        for name in found:
            self._follow_back(name, now[name])
        if self._most is None:
            now = {name: each for name, each in now.items() if each.unseen <= _FORGOTTEN}
        self._individuals = now
        self._nearby = {name: self._nearby[name] for name in now if name in self._nearby}
        return {name: each.fit for name, each in now.items() if self._most or not each.unseen}

    def _part(self, before: Mapping[str, Individual], now: dict[str, Individual]) -> None:
        """Where two individuals have come to lie on one object, the one with the weaker claim is unseen."""
        for pair in combinations(now, 2):
            first, second = (now[name] for name in pair)
            near = np.linalg.norm(first.centre - second.centre) < 2 * radius(first.fit.points)
            if (
                near
                and not (first.unseen or second.unseen)
                and coincides(first.fit.points, [second.fit.points])
            ):
                weaker = max(
                    pair, key=lambda name: before[name].surprise(now[name].fit) + now[name].fit.mismatch
                )
                now[weaker] = before[weaker].coasted()

    def _anchor(
        self, image: PreparedImage, anchors: Mapping[str, Anchor], now: dict[str, Individual]
    ) -> None:
        """Put individuals where a person has. One that was there takes the place that is left, if there is one."""
        for name, anchor in anchors.items():
            followed = now.pop(name, None)
            start = anchor.start
            mirrored = anchor.mirrored
            if start is None and followed and not followed.unseen and len(anchor.pins or ()) < 2:
                start = followed.fit.points
                mirrored = followed.fit.mirrored if mirrored is None else mirrored
            fit = self._model.fit(image, start, anchor.pins, mirrored)
            if anchor.pins and len(anchor.pins) == len(fit.points):
                fit = replace(fit, status=Status.OK)
            for other in [each for each in now if each not in anchors and not now[each].unseen]:
                if coincides(fit.points, [now[other].fit.points]):
                    del now[other]
                    if followed and not coincides(fit.points, [followed.fit.points]):
                        now[other] = followed
                        followed = None
            now[name] = Individual.at(self._model, image, fit)
            if fit.lost and not anchor.pins:
                now[name] = now[name].coasted()

    def _search_nearby(
        self,
        image: PreparedImage,
        before: Mapping[str, Individual],
        now: dict[str, Individual],
        anchored: Collection[str],
    ) -> list[str]:
        """Try every pose near each individual that is in doubt. Returns those that this has moved."""
        moved = []
        found: list[Fit] = []
        for name, each in now.items():
            if each.fit.status is Status.OK or name in anchored:
                self._nearby.pop(name, None)
                continue
            if not self._nearby.setdefault(name, Backoff(_LONGEST_WAIT)).is_due():
                continue
            others = [fit.points for fit in _visible(now, but=name) + found]
            place = np.clip(each.centre, 0, np.array(image.shape[:2]) - 1)
            fit = self._model.find_at(image, place, others, self._hands(each.fit.mirrored))
            if fit is None or fit.lost:
                continue
            if each.unseen:
                found.append(fit)
            elif fit.mismatch < each.fit.mismatch - _CLEARLY_BETTER:
                now[name] = before[name].seen_at(self._model, image, fit)
                moved.append(name)
        return moved + self._identify(image, found, before, now)

    def _search_everywhere(
        self, image: PreparedImage, before: Mapping[str, Individual], now: dict[str, Individual]
    ) -> list[str]:
        """Search the whole frame, if someone may be missing and it is time. Returns those that were found."""
        visible = [fit.points for fit in _visible(now)]
        vacancies = None if self._most is None else self._most - len(visible)
        if vacancies is not None and vacancies <= 0:
            self._scene = Scene()
            return []
        just_lost = any(each.unseen == 1 and not coincides(each.fit.points, visible) for each in now.values())
        if not self._scene.is_worth_searching(image.pixels, visible, just_lost):
            return []
        fits = [self._model.fit(image)] if self._most == 1 else self._model.find(image, vacancies, visible)
        if self._most == 1 and not now and fits[0].lost:
            # With no better place to expect it, the best guess stands for it.
            now[next(self._names)] = Individual.at(self._model, image, fits[0]).coasted()
        found = self._identify(image, [fit for fit in fits if not fit.lost], before, now, may_be_new=True)
        self._scene.searched(image.pixels, [fit.points for fit in _visible(now)], bool(found))
        return found

    def _identify(
        self,
        image: PreparedImage,
        fits: list[Fit],
        before: Mapping[str, Individual],
        now: dict[str, Individual],
        may_be_new: bool = False,
    ) -> list[str]:
        """Give fits to the unseen individuals that were expected nearest, and the rest to new ones."""
        unseen = [name for name in now if now[name].unseen and name in before]
        costs = np.array([[before[name].surprise(fit) for name in unseen] for fit in fits])
        owners = dict(zip(*linear_sum_assignment(costs.reshape(len(fits), len(unseen))), strict=True))
        named = []
        for index, fit in enumerate(fits):
            is_full = self._most is not None and len(now) >= self._most
            name = unseen[owners[index]] if index in owners else None
            if name is not None and (is_full or costs[index, owners[index]] < _reach(now[name])):
                now[name] = before[name].seen_at(self._model, image, fit)
                named.append(name)
            elif (
                may_be_new
                and not is_full
                and (self._most or fit.status is Status.OK or not self._individuals)
            ):
                named.append(next(self._names))
                now[named[-1]] = Individual.at(self._model, image, fit)
        return named

    def _follow_back(self, name: str, individual: Individual) -> None:
        """Mend the frames that still wait, from an individual that a search has just found."""
        individual = individual.turned_back()
        for seen in reversed(self._waiting):
            if seen.fault:
                return
            individual = individual.followed(self._model, PreparedImage(self._read(seen.frame)))
            fit = individual.fit
            others = [each.points for other, each in seen.fits.items() if other != name and not each.lost]
            if fit.lost or coincides(fit.points, others):
                return
            old = seen.fits.get(name)
            if old and not old.lost and (agree(old, fit) or old.mismatch < fit.mismatch - _CLEARLY_BETTER):
                return
            seen.fits[name] = fit

    def _hands(self, mirrored: bool) -> Hands:
        usual = self._model.hands
        allowed = (mirrored, not mirrored)[: len(usual.allowed)]
        return Hands(allowed, max(usual.margin, _LEAST_HAND_MARGIN))


def gap(one: Fit, other: Fit) -> float:
    """The mean distance between two fits' points, in radii."""
    return float(np.linalg.norm(one.points - other.points, axis=1).mean()) / max(radius(one.points), 1)


def agree(one: Fit, other: Fit) -> bool:
    """Whether two fits in a frame are the same pose of the same object, or are both lost."""
    return one.lost == other.lost and (one.lost or gap(one, other) < _AGREEMENT)


def _visible(individuals: Mapping[str, Individual], but: str | None = None) -> list[Fit]:
    return [each.fit for name, each in individuals.items() if not each.unseen and name != but]


def _reach(individual: Individual) -> float:
    at_once, each_frame = _REACH
    return at_once + each_frame * individual.unseen

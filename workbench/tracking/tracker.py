"""One pass through a video, in either direction, that keeps several individuals apart."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import combinations, islice

import numpy as np
from scipy.optimize import linear_sum_assignment

from workbench.contracts.image import PreparedImage
from workbench.contracts.search import Hands
from workbench.geometry.footprint import radius
from workbench.model.finding import coincides
from workbench.model.fit import Fit, Status
from workbench.model.model import Model
from workbench.tracking.individual import Individual
from workbench.tracking.searches import Backoff, Scene
from workbench.tracking.state import HINDSIGHT, Anchor, PassState, Read

_CLEARLY_BETTER = 0.1  # of mismatch: what another pose must gain to replace the one that was followed
_AGREEMENT = 0.25  # radii: two fits this near are the same
_LEAST_HAND_MARGIN = 0.15  # of mismatch: an individual seldom changes its hand
_REACH = (2.0, 0.5)  # radii from where an unseen individual is expected: at once, and more for each frame
_FORGOTTEN = 150  # frames: when objects may come and go, one that is unseen for longer has gone
_LONGEST_WAIT = 32  # frames between searches near one individual
_CHECK_EVERY = 120  # frames, since an animal that is followed tail first can fit well enough
_STRAYED = 64  # frames: one that is unseen for longer is no likelier near its last place than elsewhere
_RECENT_BYTES = 40_000_000
_SLIPPED = 0.15  # radii: a landmark that two fits put farther apart has slipped in one of them


class Tracker:
    """Moves a pass on, a frame at a time."""

    def __init__(self, model: Model, read: Read, state: PassState) -> None:
        self._model = model
        self._read = read
        self._pass = state
        self._most = state.most
        self._recent: dict[int, PreparedImage] = {}

    def step(self, frame: int, anchors: Mapping[str, Anchor], is_end: bool) -> dict[str, Fit]:
        """The fits in the next frame, by individual. `is_end` says that it is the last of the pass."""
        image = self._image(frame)
        before = self._pass.individuals
        now = {
            name: each.coasted() if each.unseen else each.followed(self._model, image)
            for name, each in before.items()
        }
        self._part(before, now)
        self._anchor(image, anchors, now)
        found = self._search_nearby(frame, image, before, now, anchors.keys())
        found += self._search_everywhere(image, before, now, is_end)
        for name, each in now.items():
            if name in found:
                self._follow_back(name, each)
            elif name in before and not (each.cheap_fits or each.unseen):
                self._refresh_back(name, each, before[name].cheap_fits // 2)
        if self._most is None:
            now = {name: each for name, each in now.items() if each.unseen <= _FORGOTTEN}
        self._pass.individuals = now
        self._pass.nearby = {name: each for name, each in self._pass.nearby.items() if name in now}
        return {name: each.fit for name, each in now.items() if self._most or not each.unseen}

    def _image(self, frame: int) -> PreparedImage:
        """A frame. The latest are kept, as they are often gone back over."""
        if frame in self._recent:
            return self._recent[frame]
        image = self._recent[frame] = PreparedImage(self._read(frame))
        if len(self._recent) > min(HINDSIGHT, _RECENT_BYTES // image.pixels.nbytes):
            del self._recent[next(iter(self._recent))]
        return image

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
                    now[other] = now[other].coasted()
                    if followed and not coincides(fit.points, [followed.fit.points]):
                        now[other] = followed
                        followed = None
                    elif other not in self._pass.given_names:
                        del now[other]  # it has been given its true name
            now[name] = Individual.at(self._model, image, fit)
            if fit.lost and not anchor.pins:
                now[name] = now[name].coasted()
        # A name that a person brings in takes the place of a numbered individual, an unseen one if there is any.
        numbered = sorted(now.keys() - set(self._pass.given_names), key=lambda name: (now[name].unseen, name))
        while self._most and len(now) > self._most:
            del now[numbered.pop()]

    def _search_nearby(
        self,
        frame: int,
        image: PreparedImage,
        before: Mapping[str, Individual],
        now: dict[str, Individual],
        anchored: Collection[str],
    ) -> list[str]:
        """Look near each individual that is unseen, or whose pose is due for a check. Returns those that this moved."""
        moved = []
        found: list[Fit] = []
        for name, each in now.items():
            if name in anchored or name not in before or not self._is_due(frame, name, before[name], each):
                continue
            others = [fit.points for fit in _visible(now, but=name) + found]
            place = np.clip(each.centre, 0, np.array(image.shape[:2]) - 1)
            pose = None if each.unseen else each.fit.points
            fit = self._model.find_at(image, place, others, self._hands(each.fit.mirrored), unless=pose)
            if fit is None or fit.lost:
                continue
            if each.unseen:
                found.append(fit)
            elif fit.mismatch < each.fit.mismatch - _CLEARLY_BETTER:
                now[name] = before[name].seen_at(self._model, image, fit)
                moved.append(name)
        return moved + self._identify(image, found, before, now)

    def _is_due(self, frame: int, name: str, before: Individual, now: Individual) -> bool:
        """Whether to search near an individual: less and less often while it is in doubt, and else now and then."""
        if now.fit is before.fit or now.unseen > _STRAYED:
            return False  # where nothing has moved, a search would find what the last one did
        if now.is_in_doubt:
            return self._pass.nearby.setdefault(name, Backoff(_LONGEST_WAIT)).is_due()
        self._pass.nearby.pop(name, None)
        return frame % _CHECK_EVERY == 0

    def _search_everywhere(
        self, image: PreparedImage, before: Mapping[str, Individual], now: dict[str, Individual], is_end: bool
    ) -> list[str]:
        """Search the whole frame, if someone may be missing and it is time. Returns those that were found."""
        visible = [fit.points for fit in _visible(now)]
        vacancies = None if self._most is None else self._most - len(visible)
        if vacancies is not None and vacancies <= 0:
            self._pass.scene = Scene()
            return []
        # One that has just vanished may have jumped. One that is away is sought while hindsight can mend the gap.
        is_urgent = any(
            (is_end or each.unseen % HINDSIGHT == 1) and not coincides(each.fit.points, visible)
            for each in now.values()
            if 0 < each.unseen <= _FORGOTTEN
        )
        if not self._pass.scene.is_worth_searching(image.pixels, visible, is_urgent):
            return []
        fits = [self._model.fit(image)] if self._most == 1 else self._model.find(image, vacancies, visible)
        if self._most == 1 and not now and fits[0].lost:
            # With no better place to expect it, the best guess stands for it.
            now[self._pass.new_name(now)] = Individual.at(self._model, image, fits[0]).coasted()
        found = self._identify(image, [fit for fit in fits if not fit.lost], before, now, may_be_new=True)
        self._pass.scene.searched(image.pixels, [fit.points for fit in _visible(now)], bool(found))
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
                and (self._most or fit.status is Status.OK or not self._pass.individuals)
            ):
                named.append(self._pass.new_name(now))
                now[named[-1]] = Individual.at(self._model, image, fit)
        return named

    def _follow_back(self, name: str, individual: Individual) -> None:
        """Mend the frames that still wait, from an individual that a search has just found."""
        individual = individual.turned_back()
        for seen in reversed(self._pass.waiting):
            if seen.fault:
                return
            individual = individual.followed(self._model, self._image(seen.frame))
            fit = individual.fit
            others = [each.points for other, each in seen.fits.items() if other != name and not each.lost]
            if fit.lost or coincides(fit.points, others):
                return
            old = seen.fits.get(name)
            if old and not old.lost and (agree(old, fit) or old.mismatch < fit.mismatch - _CLEARLY_BETTER):
                return
            seen.fits[name] = fit

    def _refresh_back(self, name: str, individual: Individual, count: int) -> None:
        """Fit the last `count` frames again from a full fit, which is nearer to them than the one before was."""
        individual = individual.turned_back()
        for seen in islice(reversed(self._pass.waiting), count):
            old = seen.fits.get(name)
            if old is None or old.lost:
                return
            cheap = individual.followed_cheaply(self._model, self._image(seen.frame))
            if cheap is None:
                return
            individual = cheap
            if np.linalg.norm(cheap.fit.points - old.points, axis=1).max() < _SLIPPED * radius(old.points):
                return
            seen.fits[name] = cheap.fit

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

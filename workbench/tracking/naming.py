"""Deciding which individual each sighting is of, by where they were, their markings and a person's names."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from workbench.model.fit import Fit
from workbench.tracking.fits import unseen_fit
from workbench.tracking.following import gap, same_pose
from workbench.tracking.markings import Markings, unlikeness
from workbench.tracking.stretch import Sighting, StretchResult

# Who is who is chosen at the least cost. Costs are in nats, as `unlikeness` gives them.
# Radii that an individual usually goes: at once, and more in each frame that it is unseen.
_REACH = (0.5, 0.3)
_FAR = 10.0  # the most that distance can cost, since an animal may jump
_CROSSED = 3.0  # that one which was followed through a contact has come out as the other
_NEWCOMER = 7.0  # that a sighting is of someone new, where that is possible
_SURE = 8.0  # by which every other choice must cost more, or a swap is flagged
_NEVER = 1e6
_FORGOTTEN = 150  # frames: where individuals come and go, a nameless one that is unseen for longer has gone


@dataclass(frozen=True)
class Remembered:
    """What is remembered of one."""

    fit: Fit  # in the frame where it was last seen,
    seen_at: int  # counting along the pass
    markings: Markings | None = None
    doubted_at: int | None = None  # where it last may have become another, if no person has named it since


class Numbered(NamedTuple):
    """One frame's fits, by the individuals' numbers."""

    frame: int
    fits: dict[int, Fit]
    doubted: set[int]  # those that may have been exchanged here
    fault: str


class Exchange(NamedTuple):
    """A person's names have shown that two individuals had each other's numbers in these frames."""

    frames: range
    one: int
    other: int


@dataclass
class Roster:
    """The individuals' names, by number. Both passes through a video share it."""

    given: Collection[str]  # all that a person has used
    objects: int | None  # how many there are, or None for any number
    expected: int  # how many there are, or else how many the model was taught with
    names: dict[int, str] = field(default_factory=dict)
    count: int = 0  # of the numbers that are in use

    def new_number(self) -> int:
        """For an individual that has not been seen before."""
        self.count += 1
        return self.count - 1

    def number_of(self, name: str) -> int | None:
        """Of the individual with this name, if any has it yet."""
        return next((number for number, each in self.names.items() if each == name), None)

    def name_of(self, number: int) -> str:
        """Its name, which is settled now if no person has given one. A lone individual needs none."""
        if number not in self.names:
            taken = set(self.names.values())
            left = [name for name in self.given if name not in taken]
            numerals = (
                str(each) for each in count(1) if str(each) not in taken and str(each) not in self.given
            )
            if left and self.objects == len(self.given):
                self.names[number] = left[0]
            else:
                self.names[number] = "" if self.objects == 1 and not taken else next(numerals)
        return self.names[number]


class Namer:
    """Numbers the sightings of one pass, stretch by stretch. `frames` are those of the pass, in its order."""

    def __init__(self, roster: Roster, frames: range, individuals: Mapping[int, Remembered]) -> None:
        self.individuals = dict(individuals)
        self.exchanges: list[Exchange] = []  # to be made in frames that have been given already
        self._roster = roster
        self._frames = frames

    @property
    def has_doubts(self) -> bool:
        """Whether a later anchor could change who was who."""
        return any(each.doubted_at is not None for each in self.individuals.values())

    def remember(self, others: Mapping[int, Remembered]) -> None:
        """Learn of individuals that only the other pass has seen, which may be anywhere by now."""
        unplaced = {
            number: replace(each, seen_at=-_FORGOTTEN, doubted_at=None) for number, each in others.items()
        }
        self.individuals = unplaced | self.individuals

    def numbered(self, result: StretchResult) -> Iterator[Numbered]:
        """Each frame of the next stretch, of which the first is the last of the stretch before."""
        numbers: dict[int, int] = {}  # by leg
        if result.guess and not self._roster.count and not result.sightings[0]:
            unseen = unseen_fit(result.guess.points, result.guess.mirrored)
            self.individuals[self._roster.new_number()] = Remembered(unseen, 0)
        for frame, sightings in zip(result.frames, result.sightings, strict=True):
            at = self._frames.index(frame)
            doubted = set()
            if new := [each for each in sightings if each.leg not in numbers and not each.fit.lost]:
                busy = {numbers.get(each.leg) for each in sightings if not each.fit.lost}
                doubted = self._identify(new, busy, numbers, result, at)
            named = [each for each in sightings if each.name is not None and each.leg in numbers]
            doubted -= {numbers[each.leg] for each in named}
            for each in named:
                doubted |= self._name(each, numbers, at)
            fits = {numbers[each.leg]: each.fit for each in sightings if each.leg in numbers}
            for number, known in list(self.individuals.items()):
                if number in fits and not fits[number].lost:
                    self.individuals[number] = Remembered(fits[number], at, known.markings, known.doubted_at)
                elif self._roster.objects:
                    fits.setdefault(number, unseen_fit(known.fit.points, known.fit.mirrored))
                else:
                    fits.pop(number, None)
                    self._forget_if_gone(number, at)
            fault = result.faults.get(frame, "")
            yield Numbered(frame, {} if fault else fits, doubted, fault)

    def _forget_if_gone(self, number: int, at: int) -> None:
        roster = self._roster
        is_gone = roster.count > roster.expected and at - self.individuals[number].seen_at > _FORGOTTEN
        if is_gone and roster.names.get(number) not in roster.given:
            del self.individuals[number]

    def _identify(
        self,
        new: Sequence[Sighting],
        busy: Collection[int | None],
        numbers: dict[int, int],
        result: StretchResult,
        at: int,
    ) -> set[int]:
        """Give each new leg the number of an individual that is not `busy`, or a new one. Returns those in doubt."""
        from scipy.optimize import linear_sum_assignment  # slow to import

        roster = self._roster
        free = [number for number in self.individuals if number not in busy]
        room = len(new)  # for newcomers
        if roster.count <= roster.expected:
            # Once as many have been seen as are expected, one that appears is one of them, from however far.
            room = max(roster.expected - len(self.individuals), len(new) - len(free), 0)
        costs = np.array([[*self._costs(each, free, result, at), *[_NEWCOMER] * room] for each in new])
        rows, columns = linear_sum_assignment(costs)
        doubted = set()
        for row, column in zip(rows, columns, strict=True):
            sighting = new[row]
            markings = result.markings.get(sighting.leg)
            if column >= len(free):
                number = roster.new_number()
                self.individuals[number] = Remembered(sighting.fit, at, markings, at if at else None)
            else:
                number = free[column]
                known = self.individuals[number]
                # It is in doubt if it would cost little more to be another of those that are known.
                other = costs.copy()
                other[row, column] = other[row, len(free) :] = _NEVER
                if other[linear_sum_assignment(other)].sum() < costs[rows, columns].sum() + _SURE:
                    doubted.add(number)
                    known = replace(known, doubted_at=at)
                if markings and known.markings:
                    markings = known.markings.joined(markings)
                self.individuals[number] = replace(known, markings=markings or known.markings)
            for leg in [leg for leg, each in numbers.items() if each == number]:
                del numbers[leg]
            numbers[sighting.leg] = number
        return doubted

    def _costs(self, sighting: Sighting, free: Sequence[int], result: StretchResult, at: int) -> np.ndarray:
        """What it costs (free,) for a sighting to be of each individual."""
        known = [self.individuals[number] for number in free]
        points = sighting.fit.points
        # Where two stretches share a frame, one that is at the same place in both is the same.
        is_continued = np.array([each.seen_at == at and same_pose(points, each.fit.points) for each in known])
        if is_continued.any():
            return np.where(is_continued, 0, 2 * _FAR)
        reaches = np.array([_REACH[0] + _REACH[1] * (at - each.seen_at) for each in known])
        gaps = np.array([gap(points, each.fit.points) for each in known])
        # By Student's t, with 4 degrees of freedom.
        costs = np.minimum(3 * np.log1p(np.square(gaps / reaches)), _FAR)
        if sighting.leg in result.parted and free:
            # It was followed through the contact, from whoever was at its place a frame ago.
            costs = np.where(gaps > gaps.min(), _CROSSED, 0)
        marked = {number: each.markings for number, each in self.individuals.items() if each.markings}
        if sighting.leg in result.markings and len(marked) > 1:
            unlike = unlikeness(result.markings[sighting.leg], list(marked.values()))
            excess = dict(zip(marked, unlike - unlike.min(), strict=True))
            costs = costs + [excess.get(number, 0) for number in free]
        return costs

    def _name(self, sighting: Sighting, numbers: dict[int, int], at: int) -> set[int]:
        """Give a sighting the name that a person has. Returns those who must be exchanged here, for no known reason."""
        assert sighting.name is not None
        roster = self._roster
        number = numbers[sighting.leg]
        owner = roster.number_of(sighting.name)
        if owner is None and number not in roster.names:
            owner = number
        elif owner is None:
            owner = next((each for each in self.individuals if each not in roster.names), None)
            owner = roster.new_number() if owner is None else owner
        roster.names[owner] = sighting.name
        own = self.individuals[number]
        if owner == number:
            self.individuals[number] = replace(own, doubted_at=None)
            return set()
        # The two exchange their places, and each keeps the markings that it had before they were confused.
        other = self.individuals.get(owner, own)
        self.individuals[owner] = replace(own, markings=other.markings, doubted_at=None)
        self.individuals[number] = replace(other, markings=own.markings)
        for leg, each in numbers.items():
            numbers[leg] = {number: owner, owner: number}.get(each, each)
        if own.doubted_at is None:
            return {number, owner}
        self.exchanges.append(Exchange(self._frames[own.doubted_at : at], number, owner))
        return set()

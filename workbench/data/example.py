"""An example is one object in one frame of one image."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench.data.images import natural_order

Trace = tuple[tuple[float, float], ...]
"""A traced run of (row, column) points that are not landmarks."""

Points = tuple[np.ndarray, np.ndarray]
"""The points (n, 2) and the states (n,) of one pass."""

EXCLUDED = ("excluded", "yes")
"""The label, and its value, of an example that is left out of training and analysis. Tables keep it as any other."""

OBSERVER = "observer"
"""The label that says who placed or accepted an example's points."""

LIKELY = 0.5
"""The least likelihood of a proposed point that is used. Below it, the point is more often hidden or wrong than right."""

_OF_EACH_POINT = ("radius90", "likelihood")  # an example's tuples that are empty, or have NaN where unknown


class State(IntEnum):
    """How a point came to be. The numbers are stored in projects."""

    UNPLACED = 0
    PLACED = 1  # by a person
    PROPOSED = 2  # by a model; never trained on
    MISSING = 3  # a person says that it is absent or hidden
    ACCEPTED = 4  # proposed by a model, then accepted by a person


class Key(NamedTuple):
    """What identifies an example. `image` is a relative path with forward slashes."""

    image: str
    frame: int = 0
    object: str = ""

    def __str__(self) -> str:
        frame = f" [frame {self.frame}]" if self.frame else ""
        name = f" ({self.object})" if self.object else ""
        return self.image + frame + name


class Pass(NamedTuple):
    """An example's points as they were placed another time, or by another person."""

    points: tuple[tuple[float, float] | None, ...]  # None where there is no point
    states: tuple[State, ...]
    observer: str = ""  # who placed them, if that was recorded

    @classmethod
    def of(cls, example: "Example") -> "Pass":
        """The pass that has an example's own points."""
        return cls.from_arrays(example.points, example.states, example.labels.get(OBSERVER, ""))

    @classmethod
    def from_arrays(cls, points: np.ndarray, states: np.ndarray, observer: str = "") -> "Pass":
        """From points (n, 2), with NaN where there is none, and states (n,)."""
        pairs = (None if math.isnan(row + column) else (row, column) for row, column in points.tolist())
        return cls(tuple(pairs), tuple(map(State, states.tolist())), observer)

    def arrays(self) -> Points:
        """The points and states as an example holds them."""
        points = np.array([point or (np.nan, np.nan) for point in self.points]).reshape(-1, 2)
        return points, np.array(self.states, dtype=np.uint8)


@dataclass(frozen=True, eq=False)
class Example:
    """Landmarks and what else is known of one object. Immutable: edits make a new one."""

    key: Key
    points: np.ndarray  # (n, 2) as (row, column); NaN where unplaced or missing
    states: np.ndarray  # (n,) of State
    labels: Mapping[str, str] = field(default_factory=dict)
    scale: float | None = None  # units a pixel
    unit: str = ""
    mirrored: bool = False  # shows the mirror image of the object that the model describes
    curves: tuple[Trace, ...] = ()  # traces that are no curve of the scheme
    doubt: float | None = None  # of the fit that proposed its points
    aspect: float = 1.0  # a pixel's height over its width; `scale` is its width
    foreign: Mapping[str, str] = field(default_factory=dict)  # by file format: details that only it can use
    passes: Mapping[str, Pass] = field(default_factory=dict)  # further passes by name; never trained on
    dismissed: tuple[Trace, ...] = ()  # shapes in its frame that a person says are no object
    radius90: tuple[float, ...] = ()  # of each point, in pixels, while they are as a model left them
    likelihood: tuple[float, ...] = ()  # of each point: the chance that it shows, and is near its true place
    status: str = ""  # of the fit that proposed its points, where tracking has recorded one
    flag: str = ""  # why tracking asks a person to look at it, such as "swap"

    def __post_init__(self) -> None:
        points = np.array(self.points, dtype=np.float64).reshape(-1, 2)
        states = np.array(self.states, dtype=np.uint8)
        points.flags.writeable = False
        states.flags.writeable = False
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "states", states)
        if self.doubt is not None and np.isnan(self.doubt):  # it would make the example unequal to itself
            object.__setattr__(self, "doubt", None)
        for name in _OF_EACH_POINT:
            if all(map(math.isnan, getattr(self, name))):
                object.__setattr__(self, name, ())

    @classmethod
    def blank(cls, key: Key, count: int) -> Self:
        """An example with `count` landmarks, all unplaced."""
        return cls(key, np.full((count, 2), np.nan), np.zeros(count))

    @classmethod
    def placed(cls, key: Key, points: ArrayLike, **details: Any) -> Self:
        """An example whose points a person placed; those with a NaN are missing."""
        array = np.array(points, dtype=np.float64).reshape(-1, 2)
        absent = np.isnan(array).any(axis=1)
        array[absent] = np.nan
        return cls(key, array, np.where(absent, State.MISSING, State.PLACED), **details)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Example)
            and np.array_equal(self.points, other.points, equal_nan=True)
            and np.array_equal(self.states, other.states)
            and self.key == other.key
            and all(self._has_same(each.name, other) for each in fields(self)[3:])
        )

    def _has_same(self, name: str, other: "Example") -> bool:
        own, others = getattr(self, name), getattr(other, name)
        return own == others or (name in _OF_EACH_POINT and np.array_equal(own, others, equal_nan=True))

    def count(self, *states: State) -> int:
        """How many points are in these states. It counts bytes, which is several times quicker than numpy here."""
        return sum(map(self.states.tobytes().count, states))

    @property
    def pixel_size(self) -> np.ndarray | None:
        """A pixel's (height, width) in `unit`, to multiply (row, column) offsets by; None with no scale."""
        return self.scale * np.array([self.aspect, 1.0]) if self.scale else None

    @property
    def confirmed(self) -> np.ndarray:
        """Which points a person placed or accepted, as an (n,) mask."""
        return (self.states == State.PLACED) | (self.states == State.ACCEPTED)

    @property
    def truth(self) -> np.ndarray:
        """The confirmed points as (n, 2), with NaN for the rest."""
        return np.where(self.confirmed[:, None], self.points, np.nan)

    @property
    def radii(self) -> np.ndarray:
        """`radius90` as (n,), with NaN where it is not known or the point is not a proposal."""
        known = self.radius90 if len(self.radius90) == len(self.states) else np.nan
        return np.where(self.states == State.PROPOSED, known, np.nan)

    @property
    def likelihoods(self) -> np.ndarray:
        """`likelihood` as (n,): 1 for a confirmed point, and NaN where it is not known or there is no point."""
        known = self.likelihood if len(self.likelihood) == len(self.states) else np.nan
        return np.where(self.states == State.PROPOSED, known, np.where(self.confirmed, 1.0, np.nan))

    @property
    def unlikely(self) -> np.ndarray:
        """Which points (n,) are proposals that are probably hidden or wrong."""
        return self.likelihoods < LIKELY

    @property
    def lost(self) -> bool:
        """Whether it is a proposal from a fit that was not on the object."""
        return self.status in ("diverged", "not found") and self.count(State.PROPOSED) > 0

    @property
    def finished(self) -> bool:
        """Whether a person has settled every landmark."""
        return 0 < len(self.states) == self.count(State.PLACED, State.ACCEPTED, State.MISSING)

    @property
    def excluded(self) -> bool:
        """Whether a person has left it out of training and analysis."""
        return EXCLUDED in self.labels.items()

    @property
    def trainable(self) -> bool:
        """Whether it is not excluded, and enough is confirmed to learn from.

        That is half of the points that are not missing, and at least three; or both, in a scheme of two.
        """
        fewest = 2 if len(self.states) == 2 else 3
        present = len(self.states) - self.count(State.MISSING)
        return self.count(State.PLACED, State.ACCEPTED) >= max(fewest, present / 2) and not self.excluded

    def with_points(self, which: ArrayLike, points: ArrayLike, state: State) -> Self:
        """A copy in which the landmarks `which` (an index, indices or a mask) are set."""
        chosen = np.asarray(which)
        new_points = self.points.copy()
        new_points[chosen] = points
        new_states = self.states.copy()
        new_states[chosen] = state
        likelihood = np.array(self.likelihood)
        if len(likelihood):
            likelihood[chosen] = 1  # the others keep theirs, so that a hidden point stays hidden
        return replace(
            self, points=new_points, states=new_states, radius90=(), likelihood=tuple(likelihood.tolist())
        )

    def with_proposal(self, points: np.ndarray, doubt: float | None = None) -> Self:
        """A copy with a model's points wherever no person has decided."""
        free = np.isin(self.states, (State.UNPLACED, State.PROPOSED)) & np.isfinite(points).all(axis=1)
        return replace(self.with_points(free, points[free], State.PROPOSED), doubt=doubt, status="")

    def rearranged(self, sources: np.ndarray) -> Self:
        """A copy whose landmark i is this one's `sources[i]`, or unplaced where that is -1."""

        def rearrange(points: np.ndarray, states: np.ndarray) -> Points:
            return np.vstack([points, [np.nan, np.nan]])[sources], np.append(states, State.UNPLACED)[sources]

        known = {name: getattr(self, name) for name in _OF_EACH_POINT}
        carried: dict[str, Any] = {
            name: tuple(np.append(values, np.nan)[sources].tolist())
            for name, values in known.items()
            if len(values) == len(self.states)
        }
        return replace(self.in_every_pass(rearrange), **carried)

    def in_every_pass(self, convert: Callable[[np.ndarray, np.ndarray], Points]) -> Self:
        """A copy with its own points and states converted, and those of each further pass."""
        points, states = convert(self.points, self.states)
        passes = {
            name: Pass.from_arrays(*convert(*each.arrays()), each.observer)
            for name, each in self.passes.items()
        }
        return replace(self, points=points, states=states, passes=passes, radius90=(), likelihood=())


def in_order(examples: Iterable[Example]) -> list[Example]:
    """Examples by image, frame and object, with numbers in their natural order."""

    order_of = lru_cache(maxsize=1024)(natural_order)  # a video's frames share their names

    def place(example: Example) -> tuple[Any, ...]:
        image, frame, name = example.key
        return order_of(image), frame, order_of(name) if name else ()

    return sorted(examples, key=place)

"""What a pass through a video is told, what it remembers, and what it finds."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from workbench.geometry.pins import Pins
from workbench.model.fit import Fit
from workbench.tracking.individual import Individual
from workbench.tracking.searches import Backoff, Scene

Read = Callable[[int], np.ndarray]
"""Gives a frame's pixels by its number. It may raise `WorkbenchError`."""

HINDSIGHT = 30
"""Frames wait this long, so that an individual that is found can be followed back through them."""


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


@dataclass
class PassState:
    """All that a pass carries from one frame to the next. It holds no model and no frame, so it can be stored."""

    most: int | None  # individuals, or None for any number
    given_names: Collection[str] = ()  # that a person has used
    last_number: int = 0  # that a new individual was given as its name
    individuals: dict[str, Individual] = field(default_factory=dict)
    nearby: dict[str, Backoff] = field(default_factory=dict)  # when to search near each individual
    scene: Scene = field(default_factory=Scene)
    waiting: deque[Seen] = field(default_factory=deque)

    def turned_back(self) -> "PassState":
        """A pass that goes the other way from the frame where this one is."""
        individuals = {name: each.turned_back() for name, each in self.individuals.items()}
        return PassState(self.most, self.given_names, self.last_number, individuals)

    def new_name(self, taken: Collection[str]) -> str:
        """The one name that a new individual can have, or else the next number. A lone one needs no name."""
        left = [name for name in self.given_names if name not in taken]
        if len(left) == 1 and self.most == len(self.given_names):
            return left[0]
        if self.most == 1:
            return ""
        self.last_number += 1
        while str(self.last_number) in self.given_names:
            self.last_number += 1
        return str(self.last_number)

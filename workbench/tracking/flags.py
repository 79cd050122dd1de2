"""What may have gone wrong with a whole individual in a frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from workbench.geometry.pose import as_complex

_JUMP = 0.8  # radii from where the last move would have led. With less, a dash is flagged.
_FLIP = np.deg2rad(100)  # of turn from one frame to the next
_HEADING = 5.0  # radii that a track must have gone one way, relative to its body, for that way to be forward
_BACKWARDS = 2.0  # radii that it may then go the other way


class Flag(StrEnum):
    """What may have gone wrong at a frame. Where several apply, the first of these is given."""

    SWAP = "swap"  # two individuals may have exchanged identities
    FLIP = "flip"  # it has turned head to tail since the frame before
    JUMP = "jump"  # it is far from where it was going
    BACKWARDS = "backwards"  # it has gone some way against its usual heading
    LOST = "lost"  # it was seen in the frame before, and is not here
    UNSURE = "unsure"  # some of its landmarks may be wrong from here on


@dataclass
class _Course:
    """How an individual has moved, for as long as it has been seen."""

    points: np.ndarray  # (n, 2), in the last frame
    move: complex = 0  # that took it there
    angle: float = 0.0  # how far it has turned in all
    heading: complex = 0  # the sum of its moves relative to its body, in radii
    backwards: float = 0.0  # radii that it has lately gone against that

    def go_to(self, points: np.ndarray) -> Flag | None:
        """Take it to the next frame, and judge the move."""
        before, self.points = self.points, points
        last_move, self.move = self.move, 0
        if points is before:
            return None
        [move], [turn], [radius] = moves_of(np.array([before, points]))
        if np.isnan(turn):
            return None
        self.move = move
        self.angle += turn
        is_jump, is_flip = jumps_and_flips(move, last_move, turn, radius)
        if is_jump or is_flip:
            return Flag.FLIP if is_flip else Flag.JUMP
        own_move = move / radius * np.exp(-1j * self.angle)
        if abs(self.heading) > _HEADING:
            forward = (own_move * np.conj(self.heading)).real / abs(self.heading)
            self.backwards = max(self.backwards - forward, 0)
        self.heading += own_move
        if self.backwards > _BACKWARDS:
            self.backwards = 0
            return Flag.BACKWARDS
        return None


class Flagger:
    """Gives the flags that follow from the points alone, for one frame after another."""

    def __init__(self) -> None:
        self._courses: dict[str, _Course] = {}

    def flags(self, shapes: Mapping[str, np.ndarray]) -> dict[str, Flag]:
        """The flags of the next frame, in which individuals are seen at `shapes` (n, 2)."""
        flags = {name: Flag.LOST for name in self._courses if name not in shapes}
        self._courses = {name: self._courses.get(name) or _Course(shape) for name, shape in shapes.items()}
        return flags | {name: flag for name in shapes if (flag := self._courses[name].go_to(shapes[name]))}


def moves_of(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each frame of a track (frames, n, 2) to the next: its move as row + i·column, its turn, and its radius.

    Each is (frames - 1,), in pixels or radians, and NaN unless two landmarks are known in both frames.
    """
    places = as_complex(points)
    shared = np.isfinite(places[1:] + places[:-1])
    counts = np.where(shared.sum(axis=1) > 1, shared.sum(axis=1), np.nan)
    old, new = (np.where(shared, each, 0) for each in (places[:-1], places[1:]))
    with np.errstate(invalid="ignore"):
        old_centres, new_centres = old.sum(axis=1) / counts, new.sum(axis=1) / counts
    turns = np.angle((old.conj() * new).sum(axis=1) - counts * old_centres.conj() * new_centres)
    squares = (new.real**2 + new.imag**2).sum(axis=1) / counts - np.abs(new_centres) ** 2
    return new_centres - old_centres, turns, np.sqrt(np.maximum(squares, 1))


def jumps_and_flips(
    moves: np.ndarray, last_moves: np.ndarray | complex, turns: np.ndarray, radii: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which of the `moves_of` a track are jumps, given the move before each, and which are flips."""
    return np.minimum(np.abs(moves), np.abs(moves - last_moves)) > _JUMP * radii, np.abs(turns) > _FLIP

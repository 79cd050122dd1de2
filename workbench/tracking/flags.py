"""The places in a track that a person should look at. They follow from the points alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations

import numpy as np

from workbench.data.example import Example, Key, State
from workbench.geometry.footprint import Footprints, radius
from workbench.geometry.pose import as_complex

_JUMP = 0.8  # radii from where the last step would have led, and
_JUMP_A_FRAME = 0.15  # this many more for each frame in which it was unseen
_FLIP = np.deg2rad(100)  # of turn between two sightings
_TOUCHING = (0.35, 0.5)  # of overlap: a contact begins over the second, and ends under the first
_EXCHANGE = 1.5  # two identities are in doubt unless exchanging them would take this many times the movement
_HEADING = 5.0  # radii that a track must have gone one way, in its own frame, for that to be forward
_BACKWARDS = 2.0  # radii that it may then go the other way
_LOST_DOUBT = 25.0  # a stored proposal with this much was lost
_FORGOTTEN = 1000  # frames, after which an unseen individual is not compared


class Flag(StrEnum):
    """What may have gone wrong at a frame. Where several apply, the first of these is given."""

    SWAP = "swap"  # two individuals may have exchanged identities
    FLIP = "flip"  # it has turned head to tail since it was last seen
    JUMP = "jump"  # it is far from where it was going
    BACKWARDS = "backwards"  # it has gone some way against its usual heading
    LOST = "lost"  # it was seen in the frame before, and is not here


@dataclass
class _Track:
    frame: int  # in which it was last seen
    points: np.ndarray  # (n,) of complex, which may be NaN
    step: complex = 0  # its last move, for one frame
    angle: float = 0.0  # how far it has turned since it was first seen
    heading: complex = 0  # the sum of its moves in its own frame, in radii
    backwards: float = 0.0  # radii that it has lately gone against that


class Flagger:
    """Flags frames as they come, in rising order."""

    def __init__(self) -> None:
        self._tracks: dict[str, _Track] = {}
        self._touching: set[tuple[str, str]] = set()
        self._last: int | None = None

    def flags(self, frame: int, shapes: Mapping[str, np.ndarray]) -> dict[str, Flag]:
        """The flags of a frame in which individuals are seen at `shapes` (n, 2), which may hold NaN."""
        shapes = {name: each for name, each in shapes.items() if np.isfinite(each[:, 0]).sum() > 1}
        flags = {
            name: Flag.LOST
            for name, track in self._tracks.items()
            if name not in shapes and track.frame == self._last == frame - 1
        }
        swapped = self._swapped(frame, shapes)
        for name, shape in shapes.items():
            points = as_complex(shape)
            if name not in self._tracks:
                self._tracks[name] = _Track(frame, points)
            elif flag := self._move(self._tracks[name], frame, points):
                flags[name] = flag
        self._tracks = {name: each for name, each in self._tracks.items() if frame - each.frame < _FORGOTTEN}
        self._last = frame
        return flags | dict.fromkeys(swapped, Flag.SWAP)

    def _move(self, track: _Track, frame: int, points: np.ndarray) -> Flag | None:
        """Bring a track up to a new sighting, and judge the move."""
        shared = np.isfinite(points + track.points)
        old = track.points[shared]
        new = points[shared]
        frames = frame - track.frame
        # Frames that nobody has fitted lie between these, so nothing is known of the way from one to the other.
        is_sparse = self._last != frame - 1
        track.frame = frame
        track.points = points
        if len(new) < 2 or not new.std():
            return None
        move = complex(new.mean() - old.mean())
        turn = float(np.angle(np.vdot(old - old.mean(), new - new.mean())))
        size = float(new.std())
        track.angle += turn
        off_course = min(abs(move - track.step * frames), abs(move)) / size
        is_jump = off_course > _JUMP + _JUMP_A_FRAME * (frames - 1)
        track.step = 0 if is_jump or is_sparse else move / frames
        if is_sparse:
            return None
        if abs(turn) > _FLIP:
            return Flag.FLIP
        if is_jump:
            return Flag.JUMP
        own_move = move / size * np.exp(-1j * track.angle)
        if abs(track.heading) > _HEADING:
            forward = (own_move * np.conj(track.heading)).real / abs(track.heading)
            track.backwards = max(track.backwards - forward, 0)
        track.heading += own_move
        if track.backwards > _BACKWARDS:
            track.backwards = 0
            return Flag.BACKWARDS
        return None

    def _swapped(self, frame: int, shapes: Mapping[str, np.ndarray]) -> set[str]:
        """Those that have just come to lie on one another, or that are as near to each other's last places."""
        known = {name: each[np.isfinite(each[:, 0])] for name, each in shapes.items()}
        centres = {name: complex(*each.mean(axis=0)) for name, each in known.items()}
        radii = {name: radius(each) for name, each in known.items()}
        swapped: set[str] = set()
        touching = set()
        for pair in combinations(sorted(shapes), 2):
            one, other = pair
            if abs(centres[one] - centres[other]) < 1.5 * (radii[one] + radii[other]):
                overlap = Footprints.of([known[one]]).overlaps(Footprints.of([known[other]])).item()
                if overlap > _TOUCHING[pair not in self._touching]:
                    touching.add(pair)
            if self._last == frame - 1 and one in self._tracks and other in self._tracks:
                first, second = (self._expected(name, frame) for name in pair)
                kept = abs(centres[one] - first) + abs(centres[other] - second)
                exchanged = abs(centres[one] - second) + abs(centres[other] - first)
                if exchanged < _EXCHANGE * kept and pair not in self._touching:
                    swapped.update(pair)
        swapped.update(*(touching - self._touching))
        self._touching = touching
        return swapped

    def _expected(self, name: str, frame: int) -> complex:
        track = self._tracks[name]
        points = track.points[np.isfinite(track.points)]
        return complex(points.mean()) + track.step * (frame - track.frame)


def flags_of(examples: Iterable[Example]) -> dict[Key, Flag]:
    """The flags of stored points, for any videos. A key may be of an object that its frame lacks, if that is lost.

    A person's own points are never flagged, so accepting a frame clears its flag.
    """
    videos: dict[str, dict[int, list[Example]]] = defaultdict(lambda: defaultdict(list))
    for example in examples:
        videos[example.key.image][example.key.frame].append(example)
    flags = {}
    for image, frames in videos.items():
        flagger = Flagger()
        for frame in sorted(frames):
            settled = {each.key.object for each in frames[frame] if each.finished}
            shapes = {each.key.object: each.points for each in frames[frame] if not is_lost(each)}
            for name, flag in flagger.flags(frame, shapes).items():
                if name not in settled:
                    flags[Key(image, frame, name)] = flag
    return flags


def is_lost(example: Example) -> bool:
    """Whether a stored proposal is from a fit that had lost its object."""
    return example.count(State.PROPOSED) > 0 and (example.doubt or 0) >= _LOST_DOUBT - 1e-6

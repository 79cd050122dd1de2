"""The places in a video's tracks that a person should look at, worst first, and the way through them."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from psygnal import Signal
from pydantic import TypeAdapter

from workbench.annotating.jobs import Jobs
from workbench.annotating.session import Session
from workbench.data.example import Key
from workbench.data.history import Change
from workbench.data.scheme import Scheme
from workbench.data.store import ExampleStore
from workbench.errors import WorkbenchError
from workbench.parallel import Progress
from workbench.tracking import Flag, concerns

FLAGGING = "Flagging"
_ANSWERS = "answered flags"  # the name under which the project stores them
# Frames whose flags are worked out at once. More take longer after an edit, and more memory; with fewer, more of the
# stretches that are flagged would be cut in two.
_PART_FRAMES = 8192
# Frames from a flag's worst, within which finishing a frame answers it even if the user came by chance.
_NEAR_WORST = 5
_MEANINGS = {
    Flag.SWAP: "may have swapped with another",
    Flag.FLIP: "has turned head to tail",
    Flag.JUMP: "has jumped",
    Flag.BACKWARDS: "has been going backwards",
    Flag.LOST: "is lost",
    Flag.UNSURE: "is unsure",
}
_CODES = {flag.value: code for code, flag in enumerate(Flag, 1)}  # as `concerns` takes them


class Flagged(NamedTuple):
    """A stretch of frames in which something may be wrong with an individual, or with one of its landmarks."""

    name: str
    landmark: int | None
    frames: range
    worst: int  # the frame to look at
    flag: Flag
    weight: float  # how much a correction there may gain

    def overlaps(self, other: "Flagged") -> bool:
        """Whether two are about the same thing in some of the same frames."""
        is_same = (self.name, self.landmark, self.flag) == (other.name, other.landmark, other.flag)
        return is_same and self.frames.start < other.frames.stop and other.frames.start < self.frames.stop


class Answer(NamedTuple):
    """That a person finished an individual in a frame, having looked at a landmark's flag there. Projects keep these."""

    video: str
    name: str
    frame: int
    landmark: str
    start: int  # the flag's frames
    stop: int


_ANSWER_LIST = TypeAdapter(list[Answer])


class _TrackPart(NamedTuple):
    """One individual in some frames, whose flags are worked out together."""

    name: str
    first: int  # a multiple of _PART_FRAMES


def _flags_of(
    examples: ExampleStore, scheme: Scheme, video: str, part: _TrackPart, answers: Sequence[Answer]
) -> list[Flagged]:
    """A part's flags, less those that are answered. An answer holds for as long as its frame is finished."""
    name = part.name
    # From one frame earlier, since a jump shows only between two frames.
    track = examples.track(video, name, range(part.first - 1, part.first + _PART_FRAMES))
    if track is None:
        return []
    first = int(track.frames[0])
    rows = track.frames - first
    points = np.full((rows[-1] + 1, 1, *track.points.shape[1:]), np.nan, np.float32)
    radii = np.full(points.shape[:3], np.nan, np.float32)
    likelihood = np.full_like(radii, np.nan)
    codes = np.zeros(points.shape[:2], np.uint8)
    points[rows, 0] = track.points
    radii[rows, 0] = track.radius90
    likelihood[rows, 0] = track.likelihood
    codes[rows, 0] = np.array([_CODES.get(each.flag, 0) for each in track.templates])[track.template]
    finished = {
        key.frame
        for key, each in examples.singles.items()
        if (key.image, key.object) == (video, name) and each.finished
    }
    flags = (
        Flagged(name, landmark, range(frames.start + first, frames.stop + first), worst + first, flag, weight)
        for _, landmark, frames, worst, flag, weight in concerns(points, radii, codes, likelihood)
    )
    own = [each for each in answers if (each.video, each.name) == (video, name) and each.frame in finished]

    def is_answered(flagged: Flagged) -> bool:
        return flagged.worst in finished or any(
            flagged.landmark == scheme.index.get(each.landmark, -1)
            and each.start <= flagged.worst < each.stop
            for each in own
        )

    return [each for each in flags if each.worst >= part.first and not is_answered(each)]


class FlagList:
    """The flags of one video. They are worked out in the background, and after an edit only around it."""

    changed = Signal()

    def __init__(self, session: Session, jobs: Jobs) -> None:
        self._session = session
        self._jobs = jobs
        self._answers: list[Answer] = []
        with suppress(ValueError):  # a damaged record must not keep the project from opening
            self._answers = _ANSWER_LIST.validate_json(session.project.fetch(_ANSWERS) or "[]")
        self.follow("")

    def follow(self, video: str) -> None:
        """Forget all flags, and take up those of this video; with no name, of none."""
        self._jobs.cancel(FLAGGING)
        self._video = video
        self._outdated: set[_TrackPart] = set()  # whose flags are still to be worked out
        self._visited: list[Flagged] = []
        self._parts: dict[_TrackPart, list[Flagged]] = {}
        self._take({})
        if video:
            self.outdate(
                ["", *self._session.catalogue.individuals(video)], range(self._session.frames[-1] + 1)
            )

    def _take(self, parts: dict[_TrackPart, list[Flagged]]) -> None:
        self._parts |= parts
        self.all = sorted(chain(*self._parts.values()), key=attrgetter("weight"), reverse=True)
        self.spans = np.array([(each.frames.start, each.frames.stop) for each in self.all], int).reshape(
            -1, 2
        )

    def answer(self, change: Change) -> None:
        """Take it that an edit which finishes an individual answers the landmarks' flags that the user came there for."""
        names = self._session.scheme.names
        new = [
            Answer(
                self._video, key.object, key.frame, names[each.landmark], each.frames.start, each.frames.stop
            )
            for key, (before, after) in change.examples.items()
            if key[:2] == self._session.key[:2]
            and after
            and after.finished
            and not (before and before.finished)
            for each in self.all
            if each.landmark is not None and each.name == key.object and key.frame in each.frames
            if abs(each.worst - key.frame) <= _NEAR_WORST or any(map(each.overlaps, self._visited[-1:]))
        ]
        if new:
            self._answers = list(dict.fromkeys([*self._answers, *new]))
            self._session.project.store(_ANSWERS, _ANSWER_LIST.dump_json(self._answers))

    def outdate(self, names: Collection[str], frames: range) -> None:
        """Work out these individuals' flags again, in and around these frames."""
        firsts = range(frames.start // _PART_FRAMES * _PART_FRAMES, frames.stop + 1, _PART_FRAMES)
        self._outdated.update(_TrackPart(name, first) for name in names for first in firsts)
        self._go_on()

    def _go_on(self) -> None:
        if not self._outdated or FLAGGING in self._jobs.running:
            return
        parts, self._outdated = self._outdated, set()
        examples = self._session.project.examples.copy()
        scheme = self._session.scheme
        video = self._video
        answers = self._answers

        def find(progress: Progress) -> dict[_TrackPart, list[Flagged]]:
            flags = {}
            for number, part in enumerate(sorted(parts)):
                progress(number / len(parts), part.name)
                flags[part] = _flags_of(examples, scheme, video, part, answers)
            return flags

        def land(flags: dict[_TrackPart, list[Flagged]]) -> None:
            is_new = any(own != self._parts.get(part, []) for part, own in flags.items())
            self._go_on()
            if is_new:
                self._take(flags)
                self.changed.emit()

        self._jobs.start(FLAGGING, find, land)

    def step(self, step: int) -> Flagged:
        """Go to the worst flag that has not been visited (1), or back to the one before (-1), and return it."""
        if not self.all:
            raise WorkbenchError(
                "No frame is flagged." if self._video else "Only a video or a stack has flags."
            )
        if step < 0 and self._visited:
            if len(self._visited) > 1 and self._visited[-1].worst == self._session.key.frame:
                self._visited.pop()
        else:
            unvisited = (each for each in self.all if not any(map(each.overlaps, self._visited)))
            following = next(unvisited, None)
            self._visited = [*self._visited, following] if following else [self.all[0]]
        self.go_to(self._visited[-1])
        return self._visited[-1]

    def go_to(self, flagged: Flagged) -> None:
        """Open a flag's worst frame, with its individual and its landmark chosen."""
        session = self._session
        key = Key(self._video, flagged.worst, flagged.name)
        session.go_to(session.catalogue.nearest(key) or key)
        if flagged.landmark is not None and flagged.landmark < len(session.scheme):
            session.select(flagged.landmark)

    def warning(self) -> str:
        """What is flagged in the frame on show, as a sentence; empty if nothing is."""
        session = self._session
        frame = session.key.frame
        ranks = np.flatnonzero((self.spans[:, 0] <= frame) & (frame < self.spans[:, 1])).tolist()
        if not ranks:
            return ""
        rank = max(
            ranks,
            key=lambda each: (
                self.all[each].name == session.key.object,
                self.all[each] in self._visited[-1:],
                -each,
            ),
        )
        name, landmark, frames, _, flag, _ = self.all[rank]
        subject = f"individual {name}" if name else "the object"
        if landmark is not None and landmark < len(session.scheme):
            subject = f"'{session.scheme.names[landmark]}'" + (f" of {subject}" if name else "")
        where = f"in frames {frames[0]} to {frames[-1]}" if len(frames) > 1 else "here"
        return f"Flag {rank + 1} of {len(self.all)}: {subject} {_MEANINGS[flag]} {where}."

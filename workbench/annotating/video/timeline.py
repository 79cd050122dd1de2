"""What is known of the current video, frame by frame: doubt, a person's frames, flags and paths."""

from collections.abc import Iterable

import numpy as np
from psygnal import Signal

from workbench.annotating.jobs import Jobs
from workbench.annotating.session import Session
from workbench.data.example import Key, State
from workbench.data.history import Change
from workbench.errors import WorkbenchError
from workbench.tracking import Flag, flags_of

FLAGGING = "Flagging"
_TRAIL = 25  # frames
_MEANINGS = {
    Flag.SWAP: "may have swapped with another here",
    Flag.FLIP: "has turned head to tail here",
    Flag.JUMP: "has jumped here",
    Flag.BACKWARDS: "has been going backwards",
    Flag.LOST: "is lost from here",
}


class Timeline:
    """It follows the session. For a single picture, `video` is empty."""

    changed = Signal()

    def __init__(self, session: Session, jobs: Jobs) -> None:
        self.session = session
        self.jobs = jobs
        self.video = ""
        self.doubt = np.zeros(0)  # (frames,): the greatest of each one's proposals, or NaN
        self.anchors = np.zeros(0, bool)  # (frames,): whether a person has placed or accepted a point
        self._flags: dict[Key, Flag] = {}
        self._landmark = 0
        session.opened.connect(self._on_opened)
        session.edited.connect(self._on_edited)
        self._on_opened()

    def _on_opened(self) -> None:
        if self.video != (self.session.key.image if self.session.frames else ""):
            self._flags = {}
            self._read_all()

    def _read_all(self) -> None:
        frames = self.session.frames
        count = frames[-1] + 1 if frames else 0
        self.video = self.session.key.image if frames else ""
        self.doubt = np.full(count, np.nan)
        self.anchors = np.zeros(count, bool)
        self._read(frames)
        self._find_flags()
        self.changed.emit()

    def _on_edited(self, change: Change) -> None:
        frames = {key.frame for key in change.examples if key.image == self.video}
        if self.video != self.session.key.image or not self.session.frames:
            self._on_opened()
        elif (
            change.scheme
            or change.blocks
            or len(frames) > 1
            or len(self.doubt) != self.session.frames[-1] + 1
        ):
            self._read_all()
        elif frames:  # the flags are left, since a correction's neighbours are about to be tracked again
            self._read(frames)
            self.changed.emit()

    def _read(self, frames: Iterable[int]) -> None:
        for frame in frames:
            own = self.session.objects(Key(self.video, frame))
            doubts = [each.doubt or 0 for each in own if each.count(State.PROPOSED)]
            self.doubt[frame] = max(doubts, default=np.nan)
            self.anchors[frame] = any(each.count(State.PLACED, State.ACCEPTED) for each in own)

    def _find_flags(self) -> None:
        self.jobs.cancel(FLAGGING)
        if np.isnan(self.doubt).all():
            self._flags = {}
            return
        examples = self.session.project.examples
        own = [examples[key] for key in self.session.catalogue.keys_of(self.session.key)]
        marked = [each for each in own if each.states.any() or each.dismissed]

        def land(flags: dict[Key, Flag]) -> None:
            self._flags = flags
            self.changed.emit()

        self.jobs.start(FLAGGING, lambda _: flags_of(marked), land)

    @property
    def flags(self) -> dict[Key, Flag]:
        """Those that no person has answered, by finishing the object or, if it is absent, the frame."""
        return {key: flag for key, flag in self._flags.items() if not self._is_answered(key)}

    def _is_answered(self, key: Key) -> bool:
        example = self.session.project.examples.get(key)
        return all(each.finished for each in ([example] if example else self.session.objects(key)))

    def go_to_flag(self, step: int) -> None:
        """Go to the next (1) or previous (-1) flagged frame, round the end, and to the individual in question."""
        frame = self.session.key.frame
        if not (flags := self.flags):
            raise WorkbenchError(
                "No frame is flagged." if self.video else "Only a video or a stack has flags."
            )
        key = min(flags, key=lambda each: (step * each.frame <= step * frame, step * each.frame))
        self.session.go_to(self.session.catalogue.nearest(key) or key)

    def warning(self) -> str:
        """What is flagged in the frame on show, as a sentence; empty if nothing is."""
        here = [
            key for key in self._flags if key.frame == self.session.key.frame and not self._is_answered(key)
        ]
        if not here:
            return ""
        key = self.session.key if self.session.key in here else here[0]
        return f"{f'Individual {key.object}' if key.object else 'The object'} {_MEANINGS[self._flags[key]]}."

    def course(self, name: str, frames: range | None = None) -> np.ndarray:
        """Where an individual's `landmark` is in each of some frames or all, as (frames, 2) with NaN for gaps."""
        examples = self.session.project.examples
        own = (examples.get(Key(self.video, frame, name)) for frame in frames or range(len(self.doubt)))
        return np.array([each.points[self.landmark] if each else (np.nan, np.nan) for each in own]).reshape(
            -1, 2
        )

    def trail(self, name: str) -> np.ndarray:
        """The `course` up to the frame on show, always of the same length."""
        frame = self.session.key.frame
        return self.course(name, range(frame - _TRAIL, frame + 1))

    @property
    def landmark(self) -> int:
        """The index of the one whose course is shown."""
        return min(self._landmark, len(self.session.scheme) - 1)

    def follow(self, landmark: int) -> None:
        """Show this landmark's course."""
        self._landmark = landmark
        self.changed.emit()

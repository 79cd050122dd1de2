"""What is known of the current video, frame by frame: doubt, a person's frames, flags and one plotted series."""

import numpy as np
from psygnal import Signal

from workbench.annotating.jobs import Jobs
from workbench.annotating.session import Session
from workbench.annotating.video.flags import FlagList
from workbench.data.example import LIKELY, State
from workbench.data.history import Change
from workbench.morphometrics.measurements import measure, values_of

_TRAIL = 25  # frames
_TRACKED_RUN = 20  # frames in a row with points; a person seldom steps through more before tracking
_PLOTTED_AT_ONCE = 8192  # frames; all their landmarks are copied meanwhile, so more would take memory


def _keeps_points(change: Change) -> bool:
    """Whether a change of the scheme leaves every point as it is, as a new path or measurement does."""
    # A reload gives the same scheme twice, and may have changed anything.
    return bool(
        change.scheme and change.scheme[0] != change.scheme[1] and not (change.examples or change.blocks)
    )


class Timeline:
    """It follows the session, and after an edit reads only the frames around it. For a picture, `video` is empty."""

    changed = Signal()

    def __init__(self, session: Session, jobs: Jobs) -> None:
        self.session = session
        self.video = ""
        self.doubt = np.zeros(0)  # (frames,): the greatest of each one's proposals, or NaN
        self.anchors = np.zeros(0, bool)  # (frames,): whether a person has placed or accepted a point
        self.flags = FlagList(session, jobs)
        self._landmark = 0
        self._measurement = ""
        self._series: tuple[str, np.ndarray] | None = None  # the latest that was asked for, and whose it is
        self.flags.changed.connect(self.changed.emit)
        session.opened.connect(self._on_opened)
        session.edited.connect(self._on_edited)
        self._on_opened()

    def _on_opened(self) -> None:
        if self.video != (self.session.key.image if self.session.frames else ""):
            self._read_all()

    def _read_all(self) -> None:
        frames = self.session.frames
        count = frames[-1] + 1 if frames else 0
        self.video = self.session.key.image if frames else ""
        self.doubt = np.full(count, np.nan)
        self.anchors = np.zeros(count, bool)
        self._series = None
        self._read(range(count))
        self.flags.follow(self.video)
        self.changed.emit()

    def _on_edited(self, change: Change) -> None:
        session = self.session
        if self.video != session.key.image or not session.frames:
            self._on_opened()
        elif len(self.doubt) != session.frames[-1] + 1 or (change.scheme and not _keeps_points(change)):
            self._read_all()
        elif change.scheme:
            self._series = None
            self.changed.emit()
        elif spans := self._edited_frames(change):
            stop = min(max(each.stop for each in spans), len(self.doubt))
            frames = range(min(each.start for each in spans), stop)
            self._read(frames)
            self.flags.answer(change)
            self.flags.outdate(self._edited_names(change), frames)
            self.changed.emit()

    def _edited_frames(self, change: Change) -> list[range]:
        spans = [range(key.frame, key.frame + 1) for key in change.examples if key.image == self.video]
        return spans + [key.frames for key in change.blocks if key.image == self.video]

    def _edited_names(self, change: Change) -> set[str]:
        blocks = (
            block for key, pair in change.blocks.items() if key.image == self.video for block in pair if block
        )
        keys = [*change.examples, *(template.key for block in blocks for template in block.templates)]
        return {key.object for key in keys if key.image == self.video}

    def _read(self, frames: range) -> None:
        examples = self.session.project.examples
        self.doubt[frames.start : frames.stop] = np.nan
        self.anchors[frames.start : frames.stop] = False
        for block in examples.blocks_of(self.video, frames).values():
            rows = block.rows_in(frames)
            doubts = np.where(block.is_proposed[rows], np.nan_to_num(block.doubt[rows]), np.nan)
            np.fmax.at(self.doubt, block.frames[rows], doubts)
        for (image, frame, _), example in examples.singles.items():
            if image == self.video and frame in frames:
                self.anchors[frame] |= example.count(State.PLACED, State.ACCEPTED) > 0
                if example.count(State.PROPOSED):
                    self.doubt[frame] = np.fmax(self.doubt[frame], example.doubt or 0)
        if self._series:
            name, values = self._series
            values[frames.start : frames.stop] = self._plotted(name, frames)

    def next_step(self) -> str:
        """What to do next with the video as a whole."""
        is_filled = np.isfinite(self.doubt) | self.anchors
        # Opening a frame proposes on it alone, so a video counts as tracked only when a long run of frames is filled.
        run = min(_TRACKED_RUN, len(is_filled))
        counts = np.concatenate([[0], np.cumsum(is_filled)])
        if self.anchors.all():
            return "Every frame has your points. Export the tracks, or see Analyse for distances and speeds."
        if not (counts[run:] - counts[:-run] == run).any():
            return "Annotate about five of the suggested frames, then press Track under the video."
        if self.flags.all:
            return "Press K to go to the worst flag. Correct what is wrong, and nearby frames follow."
        return "No frame is flagged. Export the tracks, or see Analyse for distances and speeds."

    def go_to_flag(self, step: int) -> None:
        """Go to the next worst flag (1), or back to the one before (-1). The plot turns to its landmark."""
        flagged = self.flags.step(step)
        self.plot(self.landmark if flagged.landmark is None else flagged.landmark, self.measurement)

    @property
    def landmark(self) -> int:
        """The index of the one that leaves a trail, and that is plotted unless a measurement is."""
        return min(self._landmark, len(self.session.scheme) - 1)

    @property
    def measurement(self) -> str:
        """The name of the one that is plotted; empty if a landmark is."""
        is_defined = any(each.name == self._measurement for each in self.session.scheme.measurements)
        return self._measurement if is_defined else ""

    def plot(self, landmark: int, measurement: str = "") -> None:
        """Follow this landmark, and plot this measurement or else the landmark's x and y."""
        if (landmark, measurement) != (self._landmark, self._measurement):
            self._landmark = landmark
            self._measurement = measurement
            self._series = None
        self.changed.emit()

    def titles(self) -> list[str]:
        """What each column of `series` is: x and y, or a measurement's unit."""
        if not self.measurement:
            return ["x", "y"]
        return [measure(self.session.scheme, self.session.saved)[self.measurement].unit]

    def series(self, name: str) -> np.ndarray:
        """What is plotted of an individual, as (frames, columns) with NaN for gaps and for unlikely points."""
        if not self._series or self._series[0] != name:
            self._series = name, self._plotted(name, range(len(self.doubt)))
        return self._series[1]

    def _plotted(self, name: str, frames: range) -> np.ndarray:
        pieces = (
            frames[start : start + _PLOTTED_AT_ONCE] for start in range(0, len(frames) or 1, _PLOTTED_AT_ONCE)
        )
        return np.concatenate([self._plotted_piece(name, piece) for piece in pieces])

    def _plotted_piece(self, name: str, frames: range) -> np.ndarray:
        values = np.full((len(frames), 1 if self.measurement else 2), np.nan)
        track = self.session.project.examples.track(self.video, name, frames)
        if track is None:
            return values
        rows = track.frames - frames.start
        if not self.measurement:
            is_unlikely = track.likelihood[:, self.landmark, None] < LIKELY
            values[rows] = np.where(is_unlikely, np.nan, track.points[:, self.landmark, ::-1])
            return values
        like = self.session.saved
        points = np.where(track.likelihood[..., None] < LIKELY, np.nan, track.points) * (like.aspect, 1.0)
        mirrored = track.where(lambda template: template.mirrored)
        values[rows, 0] = values_of(self.session.scheme, points, like.scale or 1.0, mirrored)[
            self.measurement
        ]
        return values

    def trail(self, name: str) -> np.ndarray:
        """Where an individual's `landmark` has been, up to the frame on show: (count, 2), always of the same length."""
        frame = self.session.key.frame
        frames = range(frame - _TRAIL, frame + 1)
        places = np.full((len(frames), 2), np.nan)
        if track := self.session.project.examples.track(self.video, name, frames):
            places[track.frames - frames.start] = track.points[:, self.landmark]
        return places

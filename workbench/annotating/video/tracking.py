"""Working on a video: which frames to annotate, and tracking it."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from psygnal import Signal

from workbench.annotating.assistant.assistant import Assistant
from workbench.annotating.jobs import HandOver
from workbench.annotating.session import HistoryEntry
from workbench.annotating.video.corrections import Corrector
from workbench.annotating.video.tracks import AS_ANNOTATED, TrackedFrame, VideoRun, landing
from workbench.batch.engine import engine_for
from workbench.data.example import Example, Key
from workbench.data.history import Change
from workbench.data.images import load_image
from workbench.errors import WorkbenchError
from workbench.model.model import Model
from workbench.parallel import Progress
from workbench.tracking import most_different

CHOOSING = "Choosing frames"
TRACKING = "Tracking"
TRACK = "Track"  # the title of its step of undo
# Tracked frames are saved when there are this many, or after this many seconds. With more frames the window would
# stutter, and with fewer seconds it would spend its time on saving.
_FRAMES_AT_ONCE = 64
_SECONDS_BETWEEN = 1.0

log = logging.getLogger("workbench")


class Tracking:
    """Its commands act on the current video."""

    changed = Signal()  # the suggested frames, the span, or the provisional doubt

    def __init__(self, assistant: Assistant) -> None:
        self.assistant = assistant
        self.session = assistant.session
        self.jobs = assistant.jobs
        self.count: int | None = AS_ANNOTATED  # of individuals; None if they may come and go
        self._suggestions: dict[str, list[int]] = {}
        self._spans: dict[str, range | None] = {}
        self._provisional: dict[str, np.ndarray] = {}
        # The last frame that the tracking under way has saved, as it left it.
        self._latest: list[Example] = []
        self._is_landing = False
        self._corrector = Corrector(assistant, self._land)
        self.session.edited.connect(self._on_edited)

    def _video(self) -> str:
        if not self.session.frames:
            raise WorkbenchError("This is for a video or a stack, and the image on show is a single picture.")
        return self.session.key.image

    def _examples(self, video: str, frame: int) -> list[Example]:
        return self.session.objects(Key(video, frame))

    def suggestions(self) -> list[int]:
        """The current video's suggested frames in which no object is finished."""
        video = self.session.key.image
        frames = self._suggestions.get(video, [])
        return [frame for frame in frames if not any(each.finished for each in self._examples(video, frame))]

    def next_suggestion(self) -> Key | None:
        """The first suggested frame that is not on show."""
        key = self.session.key
        frames = [each for each in self.suggestions() if each != key.frame]
        return self.session.catalogue.nearest(Key(key.image, frames[0])) if frames else None

    def suggest(self) -> None:
        """Go to the next suggested frame. If none is left, choose more."""
        frame = self.session.key.frame
        if frames := [each for each in self.suggestions() if each != frame]:
            self.session.go_to_frame(min(frames, key=lambda each: (each < frame, each)))
        else:
            self.choose(go=True)

    def choose_if_new(self) -> None:
        """Choose frames unasked, if the project has nothing yet to learn from."""
        examples = self.session.project.examples.singles.values()
        if not (self.assistant.model or self.suggestions() or any(each.trainable for each in examples)):
            self.choose()

    def choose(self, go: bool = False) -> None:
        """Choose the few frames that are most unlike each other and a person's. With `go`, open the first."""
        session = self.session
        video = self._video()
        read = partial(load_image, session.project.root / video)
        count = session.frames[-1] + 1
        singles = session.project.examples.singles
        annotated = sorted(
            {key.frame for key, each in singles.items() if key.image == video and each.confirmed.any()}
        )
        shown = session.saved

        def land(frames: list[int]) -> None:
            self._suggestions[video] = frames
            self.changed.emit()
            if not frames:
                log.info("Every frame is annotated.")
            elif go and session.key == shown.key and not session.draft:
                session.go_to_frame(frames[0])

        self.jobs.start(
            CHOOSING,
            lambda progress: most_different(read, count, annotated=annotated, progress=progress),
            land,
        )

    @property
    def span(self) -> range | None:
        """The frames of the current video that `track` is to take; None for all."""
        return self._spans.get(self.session.key.image)

    def choose_span(self, frames: range | None) -> None:
        """Have `track` take only these frames of the current video, or with None all."""
        video = self._video()
        last = self.session.frames[-1]
        if frames is not None and not 0 <= frames.start < frames.stop <= last + 1:
            raise WorkbenchError(f"Choose frames from 0 to {last}, with the first not after the last.")
        self._spans[video] = frames
        self.changed.emit()

    def provisional_doubt(self) -> np.ndarray:
        """The doubt (frames,) in frames of the current video that are tracked and not yet saved; NaN in the others."""
        doubt = self._provisional.get(self.session.key.image) if TRACKING in self.jobs.running else None
        return np.full(self.session.frames[-1] + 1, np.nan) if doubt is None else doubt

    def track(self) -> None:
        """Track the current video's `span`, once the model has learned from the latest work."""
        begin = partial(self._track, [self._video()], self.span, self.count, HistoryEntry.OWN)
        self.assistant.learner.once_ready(TRACKING, begin)

    def track_videos(
        self, videos: Sequence[str], model: Model, step: HistoryEntry = HistoryEntry.OWN
    ) -> None:
        """Track whole videos, one after another. `step` is how the first results enter the history."""
        self._track(videos, None, AS_ANNOTATED, step, model)

    def _track(
        self, videos: Sequence[str], frames: range | None, count: int | None, step: HistoryEntry, model: Model
    ) -> None:
        """Results are saved as they come, as one step of undo for as long as no other edit comes between."""
        session = self.session
        runs = [
            VideoRun.of(session, model, each, frames, count)
            for each in videos
            if each in session.catalogue.videos
        ]
        total = sum(len(run.frames) for run in runs)
        project_path = session.project.path
        # The step that results are added to.
        joined = session.latest_step if step is HistoryEntry.JOINED else None
        self._latest = []
        self._provisional = {
            run.video: np.full(session.catalogue.videos[run.video][-1] + 1, np.nan) for run in runs
        }
        provisional = self._provisional

        def show(hand_over: HandOver, video: str, frames: list[int], doubts: list[float]) -> None:
            provisional[video][frames] = doubts
            hand_over(self.changed.emit)

        def land(tracked: list[TrackedFrame]) -> None:
            nonlocal joined
            is_joined = joined is not None and joined is session.latest_step
            if self._land(
                landing(session, TRACK, tracked), HistoryEntry.JOINED if is_joined else HistoryEntry.OWN
            ):
                joined = session.latest_step
            self._latest = session.objects(tracked[-1].found.examples[0].key)

        def work(progress: Progress, hand_over: HandOver) -> None:
            before = 0
            with engine_for(model, project_path) as engine:
                for run in runs:
                    part = partial(_report, progress, before / total, len(run.frames) / total)
                    preview = partial(show, hand_over, run.video)
                    waiting: list[TrackedFrame] = []
                    due = time.monotonic() + _SECONDS_BETWEEN
                    for tracked in run.tracked(engine, part, preview):
                        waiting.append(tracked)
                        if len(waiting) == _FRAMES_AT_ONCE or time.monotonic() > due:
                            hand_over(partial(land, waiting))
                            waiting = []
                            due = time.monotonic() + _SECONDS_BETWEEN
                    if waiting:
                        hand_over(partial(land, waiting))
                    before += len(run.frames)

        def end(_: None) -> None:
            self.changed.emit()
            log.info("Tracked %d frames. Go through the flags on the timeline.", total)

        self.jobs.stream(TRACKING, work, end)

    def _land(self, change: Change, step: HistoryEntry) -> bool:
        """Save the tracker's own edits. Returns whether there were any."""
        session = self.session
        is_shown = any(key[:2] == session.key[:2] for key in change.examples)
        examples, blocks = session.project.examples.in_blocks(change.examples)
        self._is_landing = True
        try:
            session.apply(replace(change, examples=examples, blocks=blocks), step)
        finally:
            self._is_landing = False
        if is_shown:
            unplaced = session.next_unplaced()
            session.select(session.active if unplaced is None and change.title != TRACK else unplaced)
            self.assistant.propose()  # which prepares the frame for a drag
        return not change.empty

    def _on_edited(self, change: Change) -> None:
        if self._is_landing:
            return
        self._corrector.notice(change)
        if TRACKING in self.jobs.running and self._is_overtaken(change):
            self.jobs.cancel(TRACKING)
            self.changed.emit()
            log.warning(
                "Tracking has stopped, since the tracks that it was adding to have changed. Press Track to go on."
            )

    def _is_overtaken(self, change: Change) -> bool:
        """Whether the rest of the tracking would no longer fit: after an undo, a swap, a new name or new landmarks."""
        if change.scheme:
            return change.scheme[0].names != change.scheme[1].names
        if not (change.blocks and self._latest):
            return False
        now = self.session.objects(self._latest[0].key)
        return [each.key for each in now] != [each.key for each in self._latest] or not all(
            np.array_equal(one.points, other.points, equal_nan=True)
            for one, other in zip(now, self._latest, strict=True)
        )


def _report(progress: Progress, before: float, width: float, share: float, text: str) -> None:
    """Report the progress of one part of a job."""
    progress(before + share * width, text)

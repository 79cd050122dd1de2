"""Working on a video: which frames to annotate, tracking it, and tracking again around each correction."""

import logging
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from psygnal import Signal

from workbench.annotating.assistant.assistant import Assistant
from workbench.annotating.assistant.finding import Found, landed
from workbench.annotating.session import HistoryEntry
from workbench.annotating.video.tracks import Stretch
from workbench.data.example import Example, Key
from workbench.data.history import Change
from workbench.data.images import load_image
from workbench.errors import WorkbenchError
from workbench.tracking import most_different

CHOOSING = "Choosing frames"
TRACKING = "Tracking"
RETRACKING = "Tracking again"
AS_ANNOTATED = 0  # for `Tracking.count`
_NEAR = 20  # frames on each side of a correction that are tracked first, as the user looks there next

log = logging.getLogger("workbench")


class _Correction(NamedTuple):
    """A frame whose neighbours wait to be tracked again."""

    video: str
    frame: int
    is_near_done: bool = False


class Tracking:
    """Its commands act on the current video."""

    suggested = Signal()

    def __init__(self, assistant: Assistant) -> None:
        self.assistant = assistant
        self.session = assistant.session
        self.jobs = assistant.jobs
        self.count: int | None = AS_ANNOTATED  # of individuals; None if they may come and go
        self._suggestions: dict[str, list[int]] = {}
        self._waiting: list[_Correction] = []  # the latest first
        self._running: _Correction | None = None
        self._is_landing = False
        self.session.edited.connect(self._on_edited)
        self.session.changed.connect(self._go_on)

    def _video(self) -> str:
        if not self.session.frames:
            raise WorkbenchError("This is for a video or a stack, and the image on show is a single picture.")
        return self.session.key.image

    def _examples(self, video: str, frame: int) -> list[Example]:
        return self.session.objects(Key(video, frame))

    def _is_anchor(self, video: str, frame: int) -> bool:
        return any(each.confirmed.any() for each in self._examples(video, frame))

    def suggestions(self) -> list[int]:
        """The current video's suggested frames in which no object is finished."""
        video = self.session.key.image
        frames = self._suggestions.get(video, [])
        return [frame for frame in frames if not any(each.finished for each in self._examples(video, frame))]

    def next_suggestion(self) -> Key | None:
        """The first of those that is not on show."""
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
        examples = self.session.project.examples.values()
        if not (self.assistant.model or self.suggestions() or any(each.trainable for each in examples)):
            self.choose()

    def choose(self, go: bool = False) -> None:
        """Choose the few frames that are most unlike each other and a person's. With `go`, open the first."""
        session = self.session
        video = self._video()
        read = partial(load_image, session.project.root / video)
        count = session.frames[-1] + 1
        annotated = [frame for frame in session.frames if self._is_anchor(video, frame)]
        shown = session.saved

        def land(frames: list[int]) -> None:
            self._suggestions[video] = frames
            self.suggested.emit()
            if not frames:
                log.info("Every frame is annotated.")
            elif go and session.key == shown.key and not session.draft:
                session.go_to_frame(frames[0])

        self.jobs.start(
            CHOOSING,
            lambda progress: most_different(read, count, annotated=annotated, progress=progress),
            land,
        )

    def track(self) -> None:
        """Track the whole video as one step of undo, once the model has learned from the latest work."""
        self._track(self._video())

    def _track(self, video: str) -> None:
        if self.assistant.once_learned(TRACKING, partial(self._track, video)):
            return
        model = self.assistant.required_model()
        stretch = Stretch.of(self.session, video)
        count = stretch.annotated_count(model) if self.count == AS_ANNOTATED else self.count
        self._interrupt()
        self._waiting = [each for each in self._waiting if each.video != video]

        def land(found: list[Found]) -> None:
            if self._land("Track", stretch, found, HistoryEntry.OWN):
                log.info("Tracked %d frames. Go through the flags on the timeline.", len(found))

        self.jobs.start(TRACKING, partial(stretch.tracked, model, count), land)

    def _land(self, title: str, stretch: Stretch, found: list[Found], step: HistoryEntry) -> bool:
        session = self.session
        if session.scheme.names != stretch.scheme.names:
            log.warning("The landmarks changed during tracking; track again.")
            return False
        change = Change(title, landed(session, found))
        self._is_landing = True
        try:
            session.apply(change, step)
        finally:
            self._is_landing = False
        if session.key in change.examples:
            session.select(session.active if step is HistoryEntry.JOINED else session.next_unplaced())
            self.assistant.propose()  # for the radii of the points on show
        self._go_on()
        return True

    def _on_edited(self, change: Change) -> None:
        if self._is_landing or not any(key.image in self.session.catalogue.videos for key in change.examples):
            return
        frames = change.moved_frames()
        if frames:
            self._interrupt()
        if len(frames) == 1:
            corrected = _Correction(*frames.pop())
            self._waiting = [corrected, *(each for each in self._waiting if each[:2] != corrected[:2])]

    def _interrupt(self) -> None:
        """Stop tracking again, to begin anew when there is next a chance."""
        if self._running and RETRACKING in self.jobs.running:
            self.jobs.cancel(RETRACKING)
            self._waiting.insert(0, self._running)

    def _go_on(self) -> None:
        """Track around the most pressing correction. A drag has the processor to itself."""
        model = self.assistant.model
        if self.session.draft:
            self._interrupt()
        elif model and self._waiting and not self.jobs.running.keys() & {TRACKING, RETRACKING}:
            # A frame that has only a model's points waits until a person has confirmed one.
            for correction in sorted(self._waiting, key=lambda each: each.is_near_done):
                if self._is_anchor(*correction[:2]):
                    self._waiting.remove(correction)
                    if self._track_around(correction):
                        return

    def _track_around(self, correction: _Correction) -> bool:
        """Begin to track a correction's neighbours again, if it has any that were tracked."""
        video, frame, is_near_done = correction
        first = frame - self._reach(video, frame, -1)
        last = frame + self._reach(video, frame, 1)
        near = range(max(first, frame - _NEAR), min(last, frame + _NEAR) + 1)
        frames = range(first, last + 1) if is_near_done else near
        stretch = Stretch.of(self.session, video, frames)
        if all(each.finished for other, own in stretch.frames.items() if other != frame for each in own):
            return False
        model = self.assistant.required_model()
        present = {each.key.object for own in stretch.frames.values() for each in own if each.states.any()}
        count = None if self.count is None else len(present)

        def land(found: list[Found]) -> None:
            if len(frames) <= last - first:
                self._waiting.append(correction._replace(is_near_done=True))
            # The corrected frame itself stays as the user sees it.
            others = [each for each in found if each.examples[0].key.frame != frame]
            self._land("Track again", stretch, others, HistoryEntry.JOINED)

        self._running = correction
        self.jobs.start(RETRACKING, partial(stretch.tracked, model, count), land)
        return True

    def _reach(self, video: str, frame: int, step: int) -> int:
        """How many frames a correction reaches one way: to the next anchor, or as far as there are points."""

        def is_tracked(other: int) -> bool:
            return any(each.states.any() or each.dismissed for each in self._examples(video, other))

        end = self.session.catalogue.videos[video][-1] + 1 if step > 0 else -1
        reach = 0
        for other in takewhile(is_tracked, range(frame + step, end, step)):
            reach += 1
            if self._is_anchor(video, other):
                break
        return reach

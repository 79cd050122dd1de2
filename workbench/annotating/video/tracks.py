"""One run of the tracker over a project's video, and its results as proposals under the project's own names."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.annotating.assistant.finding import Found, is_dismissed, landed
from workbench.annotating.assistant.proposals import Proposal, is_open
from workbench.annotating.session import Session
from workbench.annotating.tools import objects
from workbench.batch.engine import Done, Engine, Task
from workbench.batch.films import Film, track_films
from workbench.data.example import Example, Key
from workbench.data.history import Change
from workbench.data.scheme import Scheme
from workbench.data.store import ExampleStore
from workbench.model.model import Model
from workbench.parallel import Progress
from workbench.tracking import Anchor, Tracked, anchors_of

AS_ANNOTATED = 0
"""As a count of individuals: as many as a person has annotated."""

Preview = Callable[[list[int], list[float]], object]
"""Is told some frames and their greatest doubts, as soon as they are tracked. It may be called from any thread."""

log = logging.getLogger("workbench")


class TrackedFrame(NamedTuple):
    """A frame's proposals, and the flag of each individual that has one."""

    found: Found
    flags: dict[str, str]


@dataclass(frozen=True)
class VideoRun:
    """Frames of a video to track, with the project as it was when that was asked for. It may go to another thread."""

    path: Path
    video: str
    frames: range
    count: int | None  # of individuals; None if they may come and go
    scheme: Scheme
    examples: ExampleStore
    names: Collection[str]  # of individuals anywhere in the video

    @classmethod
    def of(
        cls,
        session: Session,
        model: Model,
        video: str,
        frames: range | None = None,
        count: int | None = AS_ANNOTATED,
    ) -> "VideoRun":
        """Over some of a video's frames, or all."""
        project = session.project
        own = session.catalogue.videos[video]
        if count == AS_ANNOTATED:
            annotated = {
                key.object
                for key, each in project.examples.singles.items()
                if key.image == video and each.confirmed.any()
            }
            count = len(annotated) or (1 if model.most_objects == 1 else None)
        return cls(
            (project.root / video).absolute(),
            video,
            frames or range(own[0], own[-1] + 1),
            count,
            project.scheme,
            project.examples.copy(),
            session.catalogue.individuals(video),
        )

    def _objects(self, frame: int) -> list[Example]:
        return [self.examples[key] for key in self.examples.keys_in(self.video, frame)]

    def _anchors(self, model: Model) -> dict[int, dict[str, Anchor]]:
        """A person's frames. A range that begins after the video does also takes its names from the tracks there."""
        worked_on = {
            key.frame for key in self.examples.singles if key.image == self.video and key.frame in self.frames
        }
        anchors = anchors_of(
            [each for frame in worked_on for each in self._objects(frame)], self.scheme, model
        )
        if self.frames.start and not anchors:
            starts = {}
            for example in self._objects(self.frames.start - 1) or self._objects(self.frames.start):
                if objects.has_shape(example) and not example.lost:
                    points = model.scheme.take(self.scheme, example.points)
                    starts[example.key.object] = Anchor(points, mirrored=example.mirrored)
            anchors = {self.frames.start: starts} if starts else {}
        return anchors

    def tracked(self, engine: Engine, progress: Progress, preview: Preview) -> Iterator[TrackedFrame]:
        """Follow the individuals both ways from a person's frames, and yield each frame's results in order."""
        anchors = self._anchors(engine.model)
        film = Film(
            lambda place: Task(self.path, Key(self.video, self.frames[place])),
            len(self.frames),
            {frame - self.frames.start: own for frame, own in anchors.items()},
            self.count,
        )
        names = {name: name for own in anchors.values() for name in own}  # the tracker's, and ours for them
        named = set(names)
        # The latest frame in which each lay on a shape that a person deleted.
        dismissed_at: dict[str, int] = {}
        faults = []

        def show(_: int, stretch: list[Tracked]) -> None:
            doubts = [max((fit.doubt for fit in each.fits.values()), default=np.nan) for each in stretch]
            preview([self.frames[each.frame] for each in stretch], doubts)

        for frame, results in zip(self.frames, track_films(engine, [film], progress, show), strict=True):
            own = self._objects(frame)
            if results and results[0].fault:
                faults.append(results[0].fault)
                continue
            proposals = {}
            flags = {}
            for done in results if own else ():
                if done.fit is None or (done.object not in named and _is_false(done, own, dismissed_at)):
                    continue
                if done.object not in names:
                    names[done.object] = self._name(done.fit.points, own, names.values())
                proposals[names[done.object]] = Proposal.of(done.fit, engine.model, self.scheme)
                flags[names[done.object]] = str(done.flag or "")
            if own:
                yield TrackedFrame(Found(own, proposals, is_whole=True), flags)
        if faults:
            log.warning("%d frames could not be tracked. %s", len(faults), faults[0])

    def _name(self, points: np.ndarray, own: Sequence[Example], given: Collection[str]) -> str:
        """For an individual that no person has named here: that of the object that lay there before, or else a free one."""
        free = [name for name in self.names if name not in given]
        for example in own:
            if (
                example.key.object in free
                and objects.has_shape(example)
                and objects.same_ground(points, example.points)
            ):
                return example.key.object
        if self.count and free:
            return free[0]
        return "" if self.count == 1 else objects.new_name([*self.names, *given])


def _is_false(done: Done, own: Sequence[Example], dismissed_at: dict[str, int]) -> bool:
    """Whether a fit belongs to a track that a person deleted. A long one is remembered in only some of its frames."""
    frame = done.key.frame
    if done.fit and is_dismissed(done.fit.points, own):
        dismissed_at[done.object] = frame
    elif any(each.dismissed for each in own):
        dismissed_at.pop(done.object, None)
    return done.object in dismissed_at and frame - dismissed_at[done.object] < objects.WIDEST_STRIDE


def landing(session: Session, title: str, frames: Sequence[TrackedFrame]) -> Change:
    """The change that puts tracked frames in the project. One that a person has worked on meanwhile is left alone."""
    found = []
    for each in frames:
        now = session.objects(each.found.examples[0].key)
        # A proposal that was made for the frame on show, while tracking was on its way, gives way to the track.
        is_untouched = now and all(map(objects.is_unreviewed, (*now, *each.found.examples)))
        found.append(each.found._replace(examples=now) if is_untouched else each.found)
    edits = landed(session, found)
    for each in frames:
        image, frame, _ = each.found.examples[0].key
        for name, proposal in each.found.proposals.items():
            key = Key(image, frame, name)
            before, after = edits.get(key) or (session.project.examples.get(key),) * 2
            if after and is_open(after) and after.doubt is not None:
                edits[key] = (before, replace(after, status=str(proposal.status), flag=each.flags[name]))
    return Change(title, edits)

"""Carrying a person's correction of one frame into the tracked frames around it."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from workbench.annotating.assistant.assistant import Assistant
from workbench.annotating.assistant.proposals import Proposal, is_open
from workbench.annotating.jobs import HandOver
from workbench.annotating.session import HistoryEntry
from workbench.annotating.tools.objects import blank_beside
from workbench.data.example import Example, Key, State
from workbench.data.history import Change
from workbench.data.images import load_image
from workbench.data.scheme import Scheme
from workbench.data.store import Edits, ExampleStore
from workbench.geometry.likelihood import NEAR, chance_of_being_near
from workbench.geometry.pose import object_size
from workbench.model.fit import Fit, Status
from workbench.model.model import Model
from workbench.parallel import Progress
from workbench.tracking import Flag, anchors_of, correct, stored_fit

CORRECTING = "Correcting nearby frames"
# The most frames that a correction reaches each way. It stops much sooner unless the animal was lost for long, and then
# tracking that range again is quicker.
_FARTHEST = 2000
_FRAMES_AT_ONCE = 24  # that are saved together; with more, the user waits for the nearest ones

log = logging.getLogger("workbench")


@dataclass(frozen=True)
class Correction:
    """An individual that a person has moved in one frame, with the project as it then was. It may go to another thread."""

    before: Example | None  # as the tracker had it
    after: Example
    examples: ExampleStore
    scheme: Scheme
    path: Path

    def carried(self, model: Model, progress: Progress) -> Iterator[Edits]:
        """Yield the edits to the individual's neighbouring frames, the nearest first. Right frames get none."""
        key = self.after.key
        anchor = anchors_of([self.after], self.scheme, model).get(key.frame, {}).get(key.object)
        frames = self._reach()
        if anchor is None or len(frames) == 1:
            return

        def read(frame: int) -> np.ndarray:
            progress(0, f"Correcting frame {frame}")
            return load_image(self.path, frame)

        def stored(frame: int) -> Fit | None:
            example = self.before if frame == key.frame else self.examples.get(key._replace(frame=frame))
            return _as_fit(example, self.scheme, model) if example and example.count(State.PROPOSED) else None

        edits: Edits = {}
        for frame, fit in correct(model, read, key.frame, anchor, stored, frames):
            old = self.examples.get(key._replace(frame=frame))
            # The corrected frame itself stays as the user sees it.
            if frame != key.frame and (old is None or is_open(old)):
                like = old or replace(blank_beside(self.after, key.object), key=key._replace(frame=frame))
                new = Proposal.of(fit, model, self.scheme).given_to(like)
                # Its new place says nothing of whether it is the right individual, so that flag stays.
                flag = like.flag if like.flag == Flag.SWAP else ""
                edits[new.key] = (old, replace(new, status=str(fit.status), flag=flag))
            if len(edits) == _FRAMES_AT_ONCE:
                yield edits
                edits = {}
        yield edits

    def _reach(self) -> range:
        """The frames around it that have been tracked, as far as a person's nearest other ones of this individual."""
        video, frame, name = self.after.key
        near = range(max(frame - _FARTHEST, 0), frame + _FARTHEST + 1)
        is_open_to = np.zeros(near.stop + 1, bool)
        for block in self.examples.blocks_of(video, near).values():
            rows = block.rows_in(near)
            is_open_to[block.frames[rows][block.is_proposed[rows]]] = True
        singles = [
            each for key, each in self.examples.singles.items() if key.image == video and key.frame in near
        ]
        is_open_to[[each.key.frame for each in singles if each.states.any()]] = True
        settled = (State.PLACED, State.ACCEPTED, State.MISSING)
        is_open_to[
            [each.key.frame for each in singles if each.key.object == name and each.count(*settled)]
        ] = False
        closed = np.flatnonzero(~is_open_to)
        return range(int(closed[closed < frame].max(initial=-1)) + 1, int(closed[closed > frame].min()))


def _as_fit(example: Example, scheme: Scheme, model: Model) -> Fit:
    """A stored proposal in the model's own order of landmarks."""
    take = partial(model.scheme.take, scheme)
    radii = np.where(example.confirmed, 0, example.radii)
    likelihoods = example.likelihoods
    # Imported tracks have no radii, and older ones no likelihoods.
    radii = np.nan_to_num(radii, nan=NEAR * object_size(example.points))
    likelihoods = np.where(
        np.isnan(likelihoods), chance_of_being_near(radii, object_size(example.points)), likelihoods
    )
    status = Status(example.status) if example.status in list(Status) else Status.OK
    return stored_fit(take(example.points), take(radii), take(likelihoods), status, example.mirrored)


class Corrector:
    """Notices corrections, and carries them out in the background, the latest first."""

    def __init__(self, assistant: Assistant, land: Callable[[Change, HistoryEntry], object]) -> None:
        self._assistant = assistant
        self._session = assistant.session
        self._jobs = assistant.jobs
        self._land = land
        self._waiting: dict[Key, Example | None] = {}  # each as it was before its first edit
        self._session.changed.connect(self._go_on)

    def notice(self, change: Change) -> None:
        """Take in an edit that did not come from tracking."""
        frames = change.moved_frames()
        if frames or change.blocks or change.scheme:
            self._jobs.cancel(CORRECTING)  # it began from what is no longer there, and will begin again
        if change.blocks or change.scheme:
            self._waiting = {}
        elif len(frames) == 1 and next(iter(frames))[0] in self._session.catalogue.videos:
            for key, (before, after) in change.examples.items():
                earliest = self._waiting.pop(key, before)
                is_taken_back = before and after and before.confirmed.any() and not after.confirmed.any()
                is_in_place = (
                    earliest and after and np.array_equal(earliest.points, after.points, equal_nan=True)
                )
                if after and not (is_taken_back or is_in_place):
                    self._waiting[key] = earliest

    def _go_on(self) -> None:
        session = self._session
        model = self._assistant.model
        if session.draft:
            self._jobs.cancel(CORRECTING)  # a drag has the processor to itself
        elif model and self._waiting and CORRECTING not in self._jobs.running:
            for key in reversed(self._waiting):
                example = session.project.examples.get(key)
                # A model's points alone are no correction, so a proposal waits until a person confirms one.
                if example and example.confirmed.any():
                    self._carry(example, model)
                    return

    def _carry(self, example: Example, model: Model) -> None:
        session = self._session
        project = session.project
        key = example.key
        correction = Correction(
            self._waiting[key], example, project.examples.copy(), project.scheme, project.root / key.image
        )

        def land(edits: Edits) -> None:
            now = project.examples
            unchanged = {each: pair for each, pair in edits.items() if now.get(each) == pair[0]}
            self._land(Change("Correct nearby frames", unchanged), HistoryEntry.JOINED)

        def work(progress: Progress, hand_over: HandOver) -> None:
            for edits in correction.carried(model, progress):
                hand_over(partial(land, edits))

        def end(_: None) -> None:
            self._waiting.pop(key, None)
            self._go_on()

        def fail(error: Exception) -> None:
            self._waiting.pop(key, None)
            log.error("%s", error)

        self._jobs.stream(CORRECTING, work, end, fail)

"""The model's proposals for the example on show."""

import logging

import numpy as np
from psygnal import Signal

from workbench.annotating.assistant.finding import Finder, Found, landed
from workbench.annotating.assistant.learner import Learner
from workbench.annotating.assistant.prefetching import Prefetcher
from workbench.annotating.assistant.proposals import Proposal, is_open, marked_hand
from workbench.annotating.session import HistoryEntry
from workbench.contracts.image import PreparedImage
from workbench.data.example import Example, Key, State
from workbench.data.history import Change
from workbench.errors import WorkbenchError
from workbench.model.model import Model

PROPOSING = "Proposing"

log = logging.getLogger("workbench")


class Assistant:
    """Proposes when an example is opened, and refits as its points are dragged.

    A proposal is made in the background. It is saved only if its example is still on show, and unchanged.
    """

    updated = Signal()  # `proposal` is another one

    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.session = session = learner.session
        self.jobs = learner.jobs
        self.proposes = True  # whether an example is proposed when it is opened
        self.refits = True  # whether the other points follow a dragged one
        self.sequence = False  # whether each picture is fitted from the points of the one before
        self.proposal: Proposal | None = None  # the fit behind the current example's proposed points
        self._prefetcher = Prefetcher(session, self.jobs)
        self._made: dict[Key, tuple[Example, int]] = {}  # each proposal, and the generation of its model
        self._is_declined = False  # whether the proposals for the frame that is opening have just been undone
        self._hands: dict[Key, bool] = {}  # whether an example is mirrored, where the user has said so
        self._after_drag: list[bool] = []  # the `afresh` of a proposal that must wait for a drag to end
        session.opened.connect(self._on_opened)
        session.edited.connect(self._on_edited)
        session.changed.connect(self._on_changed)
        session.proposal_undone.connect(self.propose)
        learner.model_changed.connect(self._on_model_changed)
        self.propose()

    @property
    def model(self) -> Model | None:
        """The model that proposes, if there is one yet."""
        return self.learner.model

    def _on_model_changed(self) -> None:
        # Points that are on screen stay put: the user may be about to accept them.
        if self.session.saved.count(State.PROPOSED):
            self._prepare()
        else:
            self.propose()

    def _on_opened(self) -> None:
        self.proposal = None
        self._prefetcher.hand_over_image()
        if self.session.passing or self._is_declined:
            self._is_declined = False
            self.cancel_proposal()
        else:
            self.propose()

    def _on_changed(self) -> None:
        if self._after_drag and not self.session.draft:
            self.propose(*self._after_drag)

    def _on_edited(self, change: Change) -> None:
        if change.scheme:
            self.proposal = None
        here = change.examples.get(self.session.key)
        self._is_declined = bool(here and not here[0] and self.session.frames and self._is_bare_again(change))
        for key, (before, after) in change.examples.items():
            if before and after and before.mirrored != after.mirrored:
                is_by_fit = after.count(State.PROPOSED) or before.count(State.PLACED) != after.count(
                    State.PLACED
                )
                if is_by_fit:
                    self._hands.pop(key, None)
                else:
                    self._hands[key] = after.mirrored

    def _is_bare_again(self, change: Change) -> bool:
        """Whether a change took all the individuals from the frame on show, and left a blank in their place."""
        frame = self.session.key[:2]
        has_lost = any(key[:2] == frame and not after for key, (_, after) in change.examples.items())
        return has_lost and not any(each.states.any() for each in self.session.objects())

    def _start_for(self, example: Example) -> np.ndarray | None:
        """In a video or a sequence of pictures, the object's points in the frame before."""
        keys = self.session.project.examples
        if example.key.frame:
            previous = keys.get(example.key._replace(frame=example.key.frame - 1))
        elif self.sequence:
            same = [each for key, each in keys.items() if key.object == example.key.object]
            index = [each.key for each in same].index(example.key)
            previous = same[index - 1] if index else None
        else:
            previous = None
        return previous.points if previous else None

    def propose(self, afresh: bool = False) -> None:
        """Fill the current example's open points in the background.

        Points that are proposed already stay, unless `afresh`, or an older model has just left them untouched.
        """
        session = self.session
        model = self.model
        example = session.saved
        scheme = session.scheme
        self.cancel_proposal()
        if not model or not is_open(example) or not (self.proposes or afresh) or session.passing:
            return
        image = session.prepared_image()
        if image is None:
            return
        if not example.states.any() and (finder := Finder.at(session, model, example.key)).is_crowded:
            self._find(finder, image, afresh)
            return
        made, generation = self._made.get(example.key, (None, 0))
        outdated = afresh or (made is example and generation != self.learner.generation)
        keep = (example.states == State.PROPOSED) & (not outdated)
        start = example.points if keep.any() else self._start_for(example)

        def land(proposal: Proposal) -> None:
            if session.key != example.key:
                return
            if session.draft:
                self._after_drag = [afresh]
                return
            if session.saved is not example or session.scheme is not scheme:
                self.propose(afresh)  # again, with the new work as pins
                return
            self.proposal = proposal
            if not keep.any() or (example.states == State.UNPLACED).any():
                session.edit(
                    "Propose",
                    proposal.given_to(example, ~keep),
                    step=HistoryEntry.OWN if afresh else HistoryEntry.OFFERED,
                )
                self._made[example.key] = session.saved, self.learner.generation
                session.select(session.next_unplaced())
            self.updated.emit()
            self._prepare()

        if start is None and not afresh and (found := self._prefetcher.found(self.model)):
            self.jobs.start(PROPOSING, lambda _: found.proposals[example.key.object], land)
            return
        # A restart from two clicks tries the object and its mirror image, unless the user has said which it is.
        hand = self._hands.get(example.key, None if afresh else marked_hand(example))
        self.jobs.start(
            PROPOSING,
            lambda _: Proposal.make(model, scheme, example, image, start, not keep.any(), hand),
            land,
        )

    def _find(self, finder: Finder, image: PreparedImage, afresh: bool) -> None:
        """Put a blank example on an object that no other has taken. In a frame with no points, find every object."""
        session = self.session
        key = session.key
        ahead = self._prefetcher.found(self.model)

        def land(found: Found) -> None:
            if session.key != key or session.scheme is not finder.scheme:
                return
            if session.draft:
                self._after_drag = [afresh]
            elif session.saved.states.any():
                self.propose(afresh)  # again, with the new work as pins
            elif edits := landed(session, [found]):
                session.apply(Change("Propose", edits), HistoryEntry.OWN if afresh else HistoryEntry.OFFERED)
                self.proposal = found.proposals.get(session.key.object)
                session.select(session.next_unplaced())
                self.updated.emit()
                self._prepare()
            elif not found.proposals:
                log.info(
                    "The model finds no further object. Click two of its landmarks, and it will try there."
                )

        self.jobs.start(PROPOSING, lambda _: ahead or finder.propose(image, [key], finder.is_bare), land)

    def _prepare(self) -> None:
        if self.model and self.proposes:
            self._prefetcher.prepare(
                self.model, self._hands, has_next=not (self.session.frames or self.sequence)
            )

    def cancel_proposal(self) -> None:
        """Stop a proposal that is on its way to the current example."""
        self.jobs.cancel(PROPOSING)
        self._after_drag = []

    def refit(self, example: Example, start: np.ndarray | None) -> Example:
        """`example` with its proposed points following its pins. Quick enough for each step of a drag."""
        model = self.model
        image = self.session.prepared_image()
        if not (self.refits and model and image and (example.states == State.PROPOSED).any()):
            return example
        if example.status and not example.lost:
            return example  # its other points come from tracking, which is better than one frame's fit
        try:
            hand = self._hands.get(example.key)
            self.proposal = Proposal.make(model, self.session.scheme, example, image, start, mirrored=hand)
        except WorkbenchError as error:  # the person's own edit must still go through
            log.error("%s", error)
            return example
        return self.proposal.given_to(example, example.states == State.PROPOSED)

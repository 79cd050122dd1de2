"""The model that learns as work is accepted, and the proposals that it makes."""

import logging
import math
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from psygnal import Signal

from workbench.annotating.assistant.batch import ProposalBatch, doubt_of, is_wanted
from workbench.annotating.assistant.finding import Finder, Found, landed
from workbench.annotating.assistant.proposals import Proposal, is_open, marked_hand
from workbench.annotating.jobs import Jobs
from workbench.annotating.session import HistoryEntry, Session
from workbench.contracts.encoder import NoEncoder
from workbench.contracts.image import PreparedImage
from workbench.data.example import Example, Key, State, in_order
from workbench.data.history import Change
from workbench.data.images import load_image
from workbench.errors import WorkbenchError
from workbench.model.model import Model
from workbench.model.networks import fetch
from workbench.model.recipe import Recipe
from workbench.model.training.crops import AnnotationDigest, CropCache, annotation_digest
from workbench.model.training.train import train
from workbench.parallel import Progress

LEARNING = "Learning"
FETCHING = "Getting the network"
PREPARING = "Preparing the next image"
PROPOSING = "Proposing"
PROPOSING_ALL = "Proposing for all"
SUGGESTING = "Choosing an image"
_WAIT = 0.05  # seconds between looks at a training that is waited for
_MOST_EXAMPLES = 400  # for the model that retrains by itself
_CANDIDATES = 60  # that "Suggest next" weighs
_RETRAIN_EVERY = 30  # a large set retrains once more than one in this many of its examples is new

log = logging.getLogger("workbench")


class _Ahead(NamedTuple):
    """A proposal that was made before its example was opened."""

    model: Model
    image: PreparedImage
    found: Found


class Assistant:
    """Results come through `jobs.deliver`, and land only on the very example that they were made for."""

    updated = Signal()  # the model, or what is known of the current proposal

    def __init__(self, session: Session, jobs: Jobs, recipe: Recipe | None = None) -> None:
        self.session = session
        self.jobs = jobs
        self.recipe = recipe or Recipe.preset()
        self.learned: Model | None = None
        self.own: Model | None = None  # the user's, which takes the learned one's place
        self.proposes = True
        self.refits = True
        self.sequence = False
        self.proposal: Proposal | None = None  # behind the current example's proposed points
        self.learned_from: Mapping[Key, AnnotationDigest] = {}  # what `learned` was trained on
        self._taught: dict[Key, AnnotationDigest] = {}  # the same, for the latest training to start
        self._taught_scheme: tuple[object, ...] = ()
        self._cache = CropCache()
        self._made: dict[Key, tuple[Example, int]] = {}  # untouched proposals, and which model's they are
        self._generation = 0
        self._asked_for_weights = False
        self._has_weights = self.recipe.encoder.weights is None
        self._ahead: _Ahead | None = None
        self._is_declined = False  # whether the proposals for the frame that is opening have just been undone
        self._hands: dict[Key, bool] = {}  # that the user has chosen
        self._after_drag: list[bool] = []  # `afresh` of a proposal that arrived during a drag
        self._usable = self._trainable()  # kept up to date, since a project can be too large to look through
        session.opened.connect(self._on_opened)
        session.edited.connect(self._on_edited)
        session.changed.connect(self._on_changed)
        session.proposal_undone.connect(self.propose)
        self.learn()

    @property
    def model(self) -> Model | None:
        """The model that proposes, if there is one yet."""
        return self.own or self.learned

    def use(self, model: Model | None) -> None:
        """Propose with this model; with None, go back to the one that learns."""
        self.own = model
        self._generation = self._generation + 1
        if model and LEARNING in self.jobs.running:
            self.jobs.cancel(LEARNING)
            self._taught = {}
        self.learn()
        self.propose()
        self.updated.emit()

    def _on_opened(self) -> None:
        self.proposal = None
        if self._ahead and self._ahead.found.examples[0].key[:2] == self.session.key[:2]:
            self.session.take_prepared(self._ahead.image)
        if self.session.passing or self._is_declined:
            self._is_declined = False
            self.cancel_proposal()
        else:
            self.learn()
            self.propose()

    def _on_changed(self) -> None:
        if self._after_drag and not self.session.draft:
            self.propose(*self._after_drag)

    def _on_edited(self, change: Change) -> None:
        if change.scheme:
            self.proposal = None
            if change.scheme[0].names != change.scheme[1].names:
                # Names may now mean other points.
                self.learned = None
                self._taught = {}
                self.jobs.cancel(LEARNING)
                self.updated.emit()
            self._usable = self._trainable()
        here = change.examples.get(self.session.key)
        self._is_declined = bool(here and not here[0] and self.session.frames and self._is_bare_again(change))
        for key, (before, after) in change.examples.items():
            if before and after and before.mirrored != after.mirrored:
                if after.count(State.PROPOSED) or before.count(State.PLACED) != after.count(State.PLACED):
                    self._hands.pop(key, None)
                else:
                    self._hands[key] = after.mirrored
            if after and after.trainable:
                self._usable[key] = after
            else:
                self._usable.pop(key, None)
        if change.scheme or any(each and each.finished for pair in change.examples.values() for each in pair):
            self.learn()

    def _is_bare_again(self, change: Change) -> bool:
        """Whether a change took all the individuals from the frame on show, and left a blank in their place."""
        frame = self.session.key[:2]
        has_lost = any(key[:2] == frame and not after for key, (_, after) in change.examples.items())
        return has_lost and not any(each.states.any() for each in self.session.objects())

    def _trainable(self) -> dict[Key, Example]:
        return {key: each for key, each in self.session.project.examples.items() if each.trainable}

    def learn(self) -> None:
        """Retrain if the accepted work has changed enough, unless a training is under way."""
        if self.own or LEARNING in self.jobs.running:
            return
        session = self.session
        scheme = self.session.scheme
        stride = max(math.ceil(len(self._usable) / _MOST_EXAMPLES), 1)
        spread = list(self._usable.values())[::stride]
        # An image that is being worked on waits until it is finished or left.
        examples = [
            each
            for each in spread
            if each.key.image not in session.faults and (each.finished or each.key != session.key)
        ]
        digests = {each.key: annotation_digest(each) for each in examples}
        news = len({key for key, _ in digests.items() ^ self._taught.items()})
        # A model without the network is ready in a few seconds, and proposes until the full one is.
        recipe = (
            self.recipe if self._has_weights and self.learned else replace(self.recipe, encoder=NoEncoder())
        )
        layout = scheme.names, scheme.paths, scheme.mirror_pairs, recipe.encoder
        if not examples or (news <= len(examples) // _RETRAIN_EVERY and self._taught_scheme == layout):
            return
        self._taught = digests
        self._taught_scheme = layout
        self._cache = {
            key: crops for key, crops in self._cache.copy().items() if digests.get(key[0]) == key[1]
        }
        images = session.project.image_set().subset(in_order(examples))
        cache = self._cache
        self.jobs.start(
            LEARNING,
            lambda progress: train(images, recipe, progress, cache, skip_bad=True),
            partial(self._on_learned, digests),
        )
        if (weights := self.recipe.encoder.weights) and not self._asked_for_weights:
            self._asked_for_weights = True
            self.jobs.start(
                FETCHING,
                partial(fetch, weights),
                self._on_fetched,
                lambda error: log.warning("Proposals will be less accurate, without the encoder. %s", error),
            )

    def once_learned(self, job: str, action: Callable[[], object]) -> bool:
        """If a training is under way, wait for it as a job of this name, and then act. Returns whether there is one."""
        if not (learning := self.jobs.running.get(LEARNING)):
            return False

        def wait(progress: Progress) -> None:
            while learning.thread.is_alive():
                progress(learning.share, "Learning from your latest work first")
                learning.thread.join(_WAIT)

        self.jobs.start(job, wait, lambda _: action())
        return True

    def _on_fetched(self, _: object) -> None:
        self._has_weights = True
        self.learn()

    def _on_learned(self, digests: Mapping[Key, AnnotationDigest], model: Model) -> None:
        self.learned_from = digests
        self.learned = model
        self._generation = self._generation + 1
        self.updated.emit()
        # Points that are on screen stay put: the user may be about to accept them.
        if not (self.session.saved.states == State.PROPOSED).any():
            self.propose()
        else:
            self._prepare()
        self.learn()

    def _start_for(self, example: Example) -> np.ndarray | None:
        """In a sequence, the points of the frame before."""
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
        """Fill the current example's open points in the background. Stored proposals stay, unless `afresh`."""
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
        outdated = afresh or (made is example and generation != self._generation)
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
                self._made[example.key] = session.saved, self._generation
                session.select(session.next_unplaced())
            self.updated.emit()
            self._prepare()

        if start is None and not afresh and (found := self._found_ahead()):
            self.jobs.start(PROPOSING, lambda _: found.proposals[example.key.object], land)
            return
        # A restart from two clicks tries both hands, unless the user has chosen one.
        hand = self._hands.get(example.key, None if afresh else marked_hand(example))
        self.jobs.start(
            PROPOSING,
            lambda _: Proposal.make(model, scheme, example, image, start, not keep.any(), hand),
            land,
        )

    def _found_ahead(self) -> Found | None:
        """What was proposed for this frame before it was opened, if that still holds."""
        ahead = self._ahead
        own = self.session.objects()
        if not ahead or ahead.model is not self.model or len(own) != len(ahead.found.examples):
            return None
        return ahead.found if all(map(operator.is_, own, ahead.found.examples)) else None

    def _find(self, finder: Finder, image: PreparedImage, afresh: bool) -> None:
        """Propose a blank on an object that no other example has. In a frame with no points, propose every object."""
        session = self.session
        key = session.key
        ahead = self._found_ahead()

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
        """Run the model on what the user will want next: a drag on this image, and the next image's proposal."""
        session = self.session
        model = self.model
        if not model or not self.proposes:
            return
        scheme = session.scheme
        current = session.saved
        shown = session.prepared_image()
        root = session.project.root
        key = None if session.frames or self.sequence else session.next_unfinished(other_frame=True)
        finder = Finder.at(session, model, key) if key and not key.frame else None
        if finder and any(each.count(State.PROPOSED) for each in finder.examples):
            finder = None  # it has a start, and needs no search
        ahead = self._ahead
        if finder and ahead and ahead.model is model and ahead.found.examples == finder.examples:
            finder = None  # it was made while another object of this image was on show
        else:
            ahead = None

        def prepare(_: object) -> _Ahead | None:
            if shown and current.count(State.PROPOSED):
                Proposal.make(model, scheme, current, shown, current.points)
            if not (finder and key):
                return ahead
            image = PreparedImage(load_image(root / key.image))
            following = finder.examples[0]
            if finder.is_crowded:
                return _Ahead(model, image, finder.propose(image, [key], True)) if finder.is_bare else None
            hand = self._hands.get(key, marked_hand(following))
            proposal = Proposal.make(model, scheme, following, image, None, False, hand)
            return _Ahead(model, image, Found(finder.examples, {key.object: proposal}))

        # Whatever is wrong with the next image is said when it is opened.
        self.jobs.start(PREPARING, prepare, partial(setattr, self, "_ahead"), lambda _: None)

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
        try:
            hand = self._hands.get(example.key)
            self.proposal = Proposal.make(model, self.session.scheme, example, image, start, mirrored=hand)
        except WorkbenchError as error:  # the person's own edit must still go through
            log.error("%s", error)
            return example
        return self.proposal.given_to(example, example.states == State.PROPOSED)

    def required_model(self) -> Model:
        """The model that proposes, or an error that says how to get one."""
        if not self.model:
            raise WorkbenchError(
                "There is no model yet; finish one image first, and it will learn from that."
            )
        return self.model

    def propose_all(self) -> None:
        """Fill every open example as one step of undo, order the list by doubt, and open the most doubtful."""
        self._propose_for(self.session.project.examples, "Propose for all", then_review=True)

    def propose_again(self, keys: Collection[Key]) -> None:
        """Replace these examples' proposals with the present model's, as one step of undo."""
        self._propose_for(keys, "Propose again", then_review=False)

    def _propose_for(self, keys: Collection[Key], title: str, then_review: bool) -> None:
        session = self.session
        batch = ProposalBatch(session, self.required_model(), keys, self.sequence)
        shown = session.saved

        def land(found: list[Found]) -> None:
            if session.scheme.names != batch.images.scheme.names:
                log.warning("The landmarks changed while proposals were being made; propose again.")
                return
            # Whoever has gone on working is not pulled away.
            is_untouched = np.array_equal(session.example.confirmed, shown.confirmed) and not session.draft
            is_waiting = session.key[:2] == shown.key[:2] and is_untouched
            session.apply(Change(title, landed(session, found)))
            if then_review:
                session.sort(doubt_of, reverse=True)
            worst = max(session.project.examples.values(), key=doubt_of)
            if then_review and is_waiting and doubt_of(worst) > 0:
                session.go_to(worst.key, by_edit=True)
            else:
                if is_untouched:
                    session.select(session.next_unplaced())
                self.propose()
            log.info(
                "Proposed for %d images or frames. Review shows them all, and Undo takes them back.",
                len(found),
            )

        self.jobs.start(PROPOSING_ALL, batch.run, land)

    def suggest(self) -> None:
        """Go to the unfinished image that the model is least sure of, which has most to teach it."""
        session = self.session
        model = self.required_model()
        shown = session.key
        waiting = [key for key, each in session.project.examples.items() if is_wanted(each) and key != shown]
        if not waiting:
            raise WorkbenchError("Every other image is finished.")
        chosen = np.random.default_rng(len(waiting)).permutation(len(waiting))[:_CANDIDATES]
        batch = ProposalBatch(session, model, [waiting[index] for index in chosen], tracks=False)

        def land(found: list[Found]) -> None:
            doubts = {
                each.examples[0].key._replace(object=name): proposal.doubt
                for each in found
                for name, proposal in each.proposals.items()
            }
            worst = session.catalogue.nearest(max(doubts, key=doubts.__getitem__)) if doubts else None
            if worst and session.key == shown and not session.draft:
                session.go_to(worst)

        self.jobs.start(SUGGESTING, batch.run, land)

"""Training the project's own model in the background, whenever the finished work has changed."""

import hashlib
import logging
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from psygnal import Signal

from workbench.annotating.assistant.examples import Digests, TrainableExamples, count_differences
from workbench.annotating.assistant.other_work import OtherWork
from workbench.annotating.assistant.storage import Learned
from workbench.annotating.jobs import Jobs
from workbench.annotating.session import Session
from workbench.contracts.encoder import NoEncoder
from workbench.contracts.lessons import Lessons
from workbench.data.example import in_order
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.evaluation.crossvalidation import hold_out
from workbench.model.networks import fetch
from workbench.model.recipe import Recipe
from workbench.model.training.crops import CropCache, annotation_digest
from workbench.model.training.train import train
from workbench.parallel import Progress

LEARNING = "Learning"
FETCHING = "Getting the network"
# A background training takes a sample of at most so many examples. More would take many minutes, and gain little.
_MOST_EXAMPLES = 400
# A large set is learned again once more than one in this many of its examples has changed.
_RETRAIN_EVERY = 30

log = logging.getLogger("workbench")


class Trainer:
    """Decides when the project's own model is due to be trained again, and trains it.

    A first model is trained without the recipe's network. It is ready in seconds, and stands in for the full one.
    """

    trained = Signal()  # `learned` is another model
    began = Signal()
    # A training has failed, or the wait for the network's weights is over. Another training may be due.
    stopped_waiting = Signal()

    def __init__(self, session: Session, jobs: Jobs, recipe: Recipe, learned: Learned | None) -> None:
        self._session = session
        self._jobs = jobs
        self.examples = TrainableExamples(session)
        self.recipe = recipe
        self.held_out = 0.0  # the share of the images that is kept out of training
        self.other_work = OtherWork()
        self.learned = learned
        self.begun = 0  # how many background trainings have begun
        self.ended = 0  # which of those gave `learned`
        self.failure: WorkbenchError | None = None  # of the latest training
        self._failed: tuple[Digests, str] | None = None  # its examples and method, which are not tried again
        self._has_weights: dict[object, bool] = {None: True}  # of each network that has been asked for
        self._cache = CropCache()
        self._lessons = Lessons()

    def _method(self, recipe: Recipe, held_out: float) -> str:
        """A digest of all that decides a model, apart from its examples."""
        scheme = self._session.scheme
        parts = (
            scheme.names,
            scheme.paths,
            scheme.mirror_pairs,
            recipe.to_dict(),
            float(held_out),
            self.other_work.digest(),
        )
        return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()

    @property
    def is_stand_in(self) -> bool:
        """Whether `learned` lacks the network that the recipe asks for."""
        return bool(self.learned and self.learned.model.recipe.encoder != self.recipe.encoder)

    @property
    def may_get_network(self) -> bool:
        """False once it is known that the weights of the recipe's network cannot be had."""
        return self._has_weights.get(self.recipe.encoder.weights, True)

    @property
    def unlearned_count(self) -> int:
        """How many examples have been finished, changed or removed since `learned` was trained."""
        return count_differences(self.examples.digests(), self.learned.digests if self.learned else {})

    def forget(self) -> None:
        """Drop the model, and any training that is under way."""
        self._jobs.cancel(LEARNING)
        self.learned = None

    def train_if_due(self, has_other_model: bool, thoroughly: bool = False) -> None:
        """Begin a training, unless one is under way or too little has changed.

        With `has_other_model`, something proposes already, so no stand-in is needed. `thoroughly` learns every
        change, and from every example of a large set.
        """
        if LEARNING in self._jobs.running:
            return
        digests = self.examples.digests()
        if not (digests or self.other_work.sources):
            return
        self._fetch_weights()
        has_weights = self._has_weights.get(self.recipe.encoder.weights)  # None while they are on their way
        has_good_model = has_other_model or (self.learned and not self.is_stand_in)
        if has_weights is None and has_good_model:
            return
        is_full = has_weights and (self.learned or has_other_model)
        recipe = self.recipe if is_full else replace(self.recipe, encoder=NoEncoder())
        attempt = digests, self._method(recipe, self.held_out)
        if attempt == self._failed:
            return
        self.failure = None
        if self._is_due(*attempt, thoroughly):
            work = self._training(digests, recipe, self.held_out, thoroughly)
            self.begun += 1
            done = partial(self._on_trained, recipe)
            self._jobs.start(LEARNING, work, done, partial(self._on_failed, attempt))
            self.began.emit()

    def _is_due(self, digests: Digests, method: str, thoroughly: bool) -> bool:
        learned = self.learned
        if not learned or learned.method != method:
            return True
        changes = count_differences(digests, learned.digests)
        if thoroughly:
            return changes > 0 or learned.is_sampled
        return changes > len(digests) // _RETRAIN_EVERY

    def whole_set(self) -> Callable[[], ImageSet]:
        """A function, for another thread, that gives all that there now is to learn from."""
        return partial(self.other_work.joined_to, self._session.project.image_set().annotated())

    def train_with(self, job: str, recipe: Recipe, held_out: float, done: Callable[[], object]) -> None:
        """Train on every example by another recipe, as a job of this name. If that succeeds, it is the recipe."""
        names = self._session.scheme.names

        def adopt(learned: Learned) -> None:
            if self._session.scheme.names != names:
                raise WorkbenchError("The landmarks changed during training; train again.")
            self._jobs.cancel(LEARNING)
            self.recipe = recipe
            self.held_out = held_out
            self._take(recipe, learned)
            done()

        self._jobs.start(job, self._training(self.examples.digests(), recipe, held_out, True), adopt)

    def _training(
        self, digests: Digests, recipe: Recipe, held_out: float, thoroughly: bool
    ) -> Callable[[Progress], Learned]:
        """The work of one training, which reads nothing that the main thread may change."""
        project = self._session.project
        stride = 1 if thoroughly else max(math.ceil(len(digests) / _MOST_EXAMPLES), 1)
        examples = in_order(project.examples[key] for key in list(digests)[::stride])
        images = hold_out(project.image_set().subset(examples), held_out)
        current = {(each.key, annotation_digest(each)) for each in examples}
        other_work = self.other_work
        # The crops of other work's images stay, as do those of this project's unchanged examples.
        self._cache = cache = {
            key: crops
            for key, crops in self._cache.copy().items()
            if key[:2] in current or key[0] not in project.examples
        }
        if thoroughly:
            self._lessons = Lessons()
        lessons = self._lessons
        methods = {
            each.encoder.name: self._method(each, held_out)
            for each in (recipe, replace(recipe, encoder=NoEncoder()))
        }

        def work(progress: Progress) -> Learned:
            everything = other_work.joined_to(images, None if thoroughly else _MOST_EXAMPLES)
            model = train(everything, recipe, progress, cache, skip_bad=True, lessons=lessons)
            # Training leaves the network out if its weights cannot be had.
            return Learned(
                model, digests, methods[model.recipe.encoder.name], images.scheme.names, stride > 1
            )

        return work

    def _take(self, recipe: Recipe, learned: Learned) -> None:
        if weights := recipe.encoder.weights:
            self._has_weights[weights] = learned.model.recipe.encoder == recipe.encoder
        self.learned = learned
        self.failure = None

    def _on_trained(self, recipe: Recipe, learned: Learned) -> None:
        self._take(recipe, learned)
        self.ended = self.begun
        self.trained.emit()

    def _on_failed(self, attempt: tuple[Digests, str], error: WorkbenchError) -> None:
        self._failed = attempt
        self.failure = error
        log.error("%s", error)
        self.stopped_waiting.emit()

    def _fetch_weights(self) -> None:
        weights = self.recipe.encoder.weights
        if not weights or weights in self._has_weights or FETCHING in self._jobs.running:
            return

        def ended(has_come: bool) -> None:
            self._has_weights[weights] = has_come
            self.stopped_waiting.emit()

        def failed(error: WorkbenchError) -> None:
            log.warning("Proposals will be less accurate, without the network. %s", error)
            ended(False)

        self._jobs.start(FETCHING, partial(fetch, weights), lambda _: ended(True), failed)

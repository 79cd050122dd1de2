"""A project's one model: the one that it learns, or one that was loaded until its own does better."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from psygnal import Signal

from workbench.annotating.assistant.other_work import OtherWork
from workbench.annotating.assistant.quality import Audition, does_better
from workbench.annotating.assistant.storage import Learned, Loaded, ModelStore, Standing
from workbench.annotating.assistant.trainer import FETCHING, LEARNING, Trainer
from workbench.annotating.jobs import Jobs
from workbench.annotating.session import Session
from workbench.data.files import relative_path
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.model.model import Model
from workbench.model.recipe import Recipe

KEEPING = "Keeping the model"
AUDITIONING = "Trying the loaded model"
NO_MODEL = "There is no model yet. Finish one image, and it will learn from that; or load a saved model."
_EARLIER_MODELS = 4  # that are held for Fit to show beside the present one; each can be tens of megabytes

log = logging.getLogger("workbench")


class Learner:
    """Whatever proposes, tracks, saves or explores asks this for the model."""

    model_changed = Signal()  # `model` is another one
    state_changed = Signal()  # what there is to say of it

    def __init__(self, session: Session, jobs: Jobs) -> None:
        self.session = session
        self.jobs = jobs
        self._store = ModelStore(session.project)
        self.choices = self._store.choices()
        self.learns = self._store.learns()
        loaded = self._store.loaded(self.choices.loaded_name)
        self.loaded = loaded.model if loaded else None
        self._kept = self._store.learned()
        self.trainer = Trainer(session, jobs, self._stored_recipe(), self._kept)
        self.trainer.held_out = self.choices.held_out
        self._set_other_work(loaded.examples if loaded else None)
        self.model = self._chosen_model()
        self.generation = 0  # goes up whenever `model` is another one
        self._audition: Audition | None = None
        self._earlier: list[Model] = []
        self.trainer.trained.connect(self._on_trained)
        self.trainer.stopped_waiting.connect(self._on_stopped_waiting)
        self.trainer.began.connect(self.state_changed.emit)
        session.opened.connect(self._on_opened)
        session.edited.connect(self._on_edited)
        self.learn()

    def _stored_recipe(self) -> Recipe:
        try:
            return Recipe.from_dict(self.choices.recipe) if self.choices.recipe else Recipe.preset()
        except WorkbenchError as error:  # its plugin is not installed here
            log.warning("This project's recipe cannot be used, so it learns by the default one. %s", error)
            return Recipe.preset()

    @property
    def recipe(self) -> Recipe:
        """How the project's own model is trained."""
        return self.trainer.recipe

    @recipe.setter
    def recipe(self, recipe: Recipe) -> None:
        self.trainer.recipe = recipe

    @property
    def own(self) -> Model | None:
        """The latest model that was trained on this project, whether or not it proposes."""
        return self.trainer.learned.model if self.trainer.learned else None

    @property
    def models(self) -> list[Model]:
        """Every model at hand, with `model` first: the loaded one, the project's own, and those of earlier recipes."""
        everything = (self.model, self.loaded, self.own, *self._earlier)
        return list({id(each): each for each in everything if each}.values())

    @property
    def standing(self) -> Standing | None:
        """How good `model` is. A loaded one goes by its error on this project's images, once that is known."""
        if not self.model:
            return None
        error = self.choices.loaded_error if self.model is self.loaded else None
        return Standing(self.model.example_count, error or self.model.held_out_error)

    def note_proposed(self) -> None:
        """Remember that the proposals which wait for review are of the model as it now stands."""
        self._choose(proposed_by=self.standing)
        self.state_changed.emit()

    def required_model(self) -> Model:
        """`model`, or an error that says how to get one."""
        if not self.model:
            raise self.trainer.failure or WorkbenchError(NO_MODEL)
        return self.model

    def is_outdated(self) -> bool:
        """Whether `model` learned from points of this project that have since been changed or removed."""
        learned = self.trainer.learned
        return bool(
            learned and self.model is learned.model and self.trainer.examples.has_changed(learned.digests)
        )

    def _set_other_work(self, kept: ImageSet | None) -> None:
        root = self.session.project.root
        self.trainer.other_work = OtherWork(
            tuple((root / each).resolve() for each in self.choices.sources), kept
        )

    def _chosen_model(self) -> Model | None:
        return (self.loaded or self.own) if self.choices.prefers_loaded else (self.own or self.loaded)

    def _announce(self) -> None:
        if (model := self._chosen_model()) is not self.model:
            self.model = model
            self.generation += 1
            self.model_changed.emit()
        self.state_changed.emit()

    def _choose(self, **choices: object) -> None:
        self.choices = self.choices.model_copy(update=choices)
        self._store.keep_choices(self.choices)

    def _on_opened(self) -> None:
        if not self.session.passing:
            self.learn()

    def _on_edited(self, change: Change) -> None:
        if change.scheme and change.scheme[0].names != change.scheme[1].names:
            self.trainer.forget()  # its names may now mean other points
            self._announce()
        if change.scheme or any(each and each.finished for pair in change.examples.values() for each in pair):
            self.learn()
            self.state_changed.emit()

    def learn(self, thoroughly: bool = False) -> None:
        """Train again in the background, if the finished work has changed. See `Trainer.train_if_due`."""
        if self.learns:
            self.trainer.train_if_due(self.loaded is not None, thoroughly)

    def _on_stopped_waiting(self) -> None:
        self.learn()
        self.state_changed.emit()

    def _on_trained(self) -> None:
        own = self.own
        is_final = not (self.trainer.is_stand_in and self.trainer.may_get_network)
        if own and is_final and (error := own.held_out_error):
            fewer = {count: each for count, each in self.choices.errors.items() if count < own.example_count}
            self._choose(errors=fewer | {own.example_count: error})
        knows_all = (
            own
            and self.loaded
            and self.trainer.other_work.kept
            and own.example_count >= self.loaded.example_count
        )
        if knows_all:  # it has learned from the loaded model's examples too
            self._choose(prefers_loaded=False, loaded_error=None)
        self._try_loaded()
        self._go_on()

    def _try_loaded(self) -> None:
        """Measure the loaded model on the finished images, and let the project's own take over if it does better."""
        loaded = self.loaded
        if not (loaded and self.choices.prefers_loaded and (digests := self.trainer.examples.digests())):
            return
        project = self.session.project
        examples = [project.examples[key] for key in digests]
        if not self._audition or self._audition.model is not loaded:
            self._audition = Audition(loaded)

        def judge(found: tuple[float | None, int]) -> None:
            error, count = found
            self._choose(loaded_error=error, loaded_tried=count)
            if self.learns and self.own and does_better(self.own, loaded, error):
                self._choose(prefers_loaded=False)
                log.info("This project's own model does better than %s.", self.choices.loaded_name)
            self._announce()

        self.jobs.start(
            AUDITIONING, partial(self._audition.error, project.root, project.scheme, examples), judge
        )

    def _go_on(self) -> None:
        """Let a new model propose. Learn what was finished meanwhile, or else have the project keep the model."""
        self.learn()
        self._announce()
        if LEARNING not in self.jobs.running and (learned := self.trainer.learned):
            self.jobs.start(KEEPING, lambda _: learned.to_bytes(), lambda data: self._keep(learned, data))

    def _keep(self, learned: Learned, data: bytes) -> None:
        self._store.keep_learned(data)
        self._kept = learned

    def close(self) -> None:
        """Have the project keep the latest model, if it has not yet. The jobs must have been closed."""
        if (learned := self.trainer.learned) and learned is not self._kept:
            self._keep(learned, learned.to_bytes())

    def once_ready(self, job: str, action: Callable[[Model], object], thoroughly: bool = False) -> None:
        """Call `action` with the full model, once it has learned what is finished now. Until then, wait as `job`.

        Whatever outlasts the moment, such as proposals for all or a saved model, must not come from a stand-in.
        """
        trainer = self.trainer
        begun_earlier = trainer.begun

        def go_on() -> None:
            self.learn(thoroughly)
            # A full training that began after the request is enough. Someone who went on finishing images would
            # otherwise wait for ever.
            has_caught_up = trainer.ended > begun_earlier and not (trainer.is_stand_in or thoroughly)
            awaited = (AUDITIONING,) if has_caught_up else (LEARNING, FETCHING, AUDITIONING)
            if self.jobs.wait_for(awaited, job, "Learning from your latest work first", go_on):
                return
            if self.learns and trainer.failure and self.model is self.own:
                raise trainer.failure
            action(self.required_model())

        go_on()

    def train_with(self, job: str, recipe: Recipe, held_out: float, done: Callable[[Model], object]) -> None:
        """Train by this recipe, without the share `held_out` of the images. The model goes on learning that way."""

        def adopt() -> None:
            is_default = recipe == Recipe.preset()
            self._choose(
                recipe={} if is_default else recipe.to_dict(),
                held_out=held_out,
                prefers_loaded=False,
                errors={},
            )
            if self.model and self.model is not self.loaded and self.model.recipe != recipe:
                self._earlier = [self.model, *self._earlier][:_EARLIER_MODELS]
            self._go_on()
            done(self.required_model())

        self.trainer.train_with(job, recipe, held_out, adopt)

    def load(self, loaded: Loaded, data: bytes, name: str) -> None:
        """Propose with the model in the file `name`, until the project's own does better. `data` is that file."""
        self._store.keep_loaded(data)
        self.loaded = loaded.model
        self._choose(loaded_name=name, prefers_loaded=True, loaded_error=None, loaded_tried=0)
        self._change_other_work(loaded.examples)
        self._try_loaded()

    def learn_also_from(self, source: Path) -> None:
        """Learn from another project or annotation file as well, for as long as it stays where it is."""
        way = relative_path(source, self.session.project.root)
        self._choose(sources=tuple(dict.fromkeys([*self.choices.sources, way])))
        self._change_other_work(self.trainer.other_work.kept)

    def forget_other_work(self) -> None:
        """Drop the loaded model and the other projects, and learn from this project alone."""
        self._store.keep_loaded(None)
        self.jobs.cancel(AUDITIONING)
        self.loaded = None
        self._choose(sources=(), loaded_error=None, loaded_tried=0)
        if not self.trainer.examples.digests():
            self.trainer.forget()  # all that it knew was from elsewhere
            self._store.keep_learned(b"")
        self._change_other_work(None)

    def _change_other_work(self, kept: ImageSet | None) -> None:
        before = self.trainer.other_work.digest()
        self._set_other_work(kept)
        if self.trainer.other_work.digest() != before:
            self.jobs.cancel(LEARNING)
            self._choose(errors={})  # they were measured on other images
        self.learn()
        self._announce()

    def use(self, model: Model) -> None:
        """Propose with this model and learn nothing, until the project is closed."""
        self._stop_learning()
        self.loaded = model
        self.choices = self.choices.model_copy(update={"prefers_loaded": True})
        self._announce()

    def _stop_learning(self) -> None:
        self.learns = False
        self.jobs.cancel(LEARNING)
        self.jobs.cancel(FETCHING)
        self.jobs.cancel(AUDITIONING)

    def set_learning(self, learns: bool) -> None:
        """Learn from the user's work, or keep the model as it is."""
        self._store.keep_learns(learns)
        self.learns = learns
        if not learns:
            self._stop_learning()
        self.learn()
        self.state_changed.emit()

"""The Fit tab: fit the current image from a start, watch the search, and see why it ended where it did."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import Label, Slider
from qtpy.QtCore import QTimer

from workbench.annotating.assistant.proposals import Proposal
from workbench.annotating.naming import setting_in_words
from workbench.annotating.tools.tools import dragged_pose
from workbench.annotating.workspace import Workspace
from workbench.data.history import Change
from workbench.errors import WorkbenchError
from workbench.evaluation.crossvalidation import evaluate_model
from workbench.evaluation.figures import errors, fits
from workbench.evaluation.inspection import Inspection
from workbench.evaluation.results import Evaluation, Outcome
from workbench.evaluation.scoring import start_near
from workbench.geometry.pose import make_pose, object_size, perturb_pose, reflected, transform
from workbench.gui.canvas.canvas import Canvas, follow_drag, position
from workbench.gui.canvas.fit_view import OTHER, OVERLAYS, ShownShape, show_fit
from workbench.gui.messages import log
from workbench.gui.panels.panel import NO_MODEL, Panel
from workbench.gui.widgets.controls import (
    JobBar,
    beside,
    drop_down,
    fill,
    labelled,
    push,
    sentence,
    stack,
    tick,
)
from workbench.gui.widgets.plot import Plot
from workbench.model.model import Model
from workbench.model.recipe import Recipe
from workbench.model.training.train import train
from workbench.parallel import Progress

FITTING = "Fitting"
TESTING = "Testing"
REBUILDING = "Rebuilding a fold"
_FIGURES = {
    "Reconstruction": fits.reconstructions,
    "Search": fits.search_curves,
    "Mixture components": fits.component_margins,
}
_HELD_OUT = "Held-out errors"
_START_SHARE = 0.6  # of the image, for a start with no annotation to go by
_SAME_FIT = 0.01  # pixels


class FitPanel(Panel):
    """Takes over the canvas while it is on show, to draw one fit and its search."""

    title = "Fit"
    share = 0.42  # for the figure; the image still shows the search

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self.start: np.ndarray | None = None
        self.inspection: Inspection | None = None
        self.other: np.ndarray | None = None  # a second model's fit, in the project's order
        self.held_out: Evaluation | None = None
        self._tested: Model | None = None
        self._fold: tuple[Evaluation, int, Model] | None = None  # the last fold model that was rebuilt
        self._fold_model: Model | None = None  # stands in for the working model on this image
        self._seen: Model | None = None

        self.about = sentence()
        self.verdict = sentence()
        self.slider = Slider(max=0, readout=False)  # its own readout would take the keyboard as it plays
        self.iteration = Label()
        self.slider.changed.connect(self.redraw)
        self._player = QTimer(self, interval=70, timeout=self._advance)
        self.shown = {
            name: tick(name, name in ("Start", "Result", "Truth"), lambda _: self.redraw())
            for name in OVERLAYS
        }
        for box, colour in zip(self.shown.values(), OVERLAYS.values(), strict=True):
            box.native.setStyleSheet(
                f"QCheckBox {{ border-left: 4px solid {colour or 'transparent'}; padding-left: 3px }}"
            )
        boxes = list(self.shown.values())
        self.second = drop_down(self._other_titles, self.fit, label="Also fit with")
        self.figure = drop_down(lambda: [*_FIGURES, _HELD_OUT], self._show_figure)
        self.plot = Plot(self.viewer, self._open_held_out)
        controls = stack(
            self.about,
            beside(
                push("Place a start", self.place_start, "Drag to move it; Shift+drag to turn and scale it"),
                push("No start", self._clear_start, "Let the model find the object"),
                push("Fit", self.fit, "From the start shown; with none, find the object", primary=True),
            ),
            JobBar(self.jobs, REBUILDING, TESTING),
            beside(push("Play", self.play), self.slider, self.iteration, stretch=(0, 1)),
            beside(*(stack(*boxes[column::4]) for column in range(3)), stack(boxes[3], sentence())),
            beside(stack(self.second, labels=True), push("Use as proposal", self._propose), stretch=(1,)),
            self.verdict,
            beside(
                labelled("Show", self.figure),
                push("Save…", lambda: self.plot.save(self.session.project)),
                stretch=(1,),
            ),
        )
        fill(self, stack(controls, self.plot, stretch=(0, 1)))
        self.session.opened.connect(self._reset)
        self.session.edited.connect(self._on_edited)
        workspace.model_changed.connect(self.touch)

    @property
    def model(self) -> Model | None:
        """The model that Fit uses: a fold's, on the image that it was opened for, or else the working one."""
        return self._fold_model or self.workspace.model

    def _on_edited(self, change: Change) -> None:
        """Errors against points that have since been corrected must not stay on show."""
        pairs = change.examples.items()
        corrected = {key for key, pair in pairs if any(each and each.confirmed.any() for each in pair)}
        if corrected:
            self.jobs.cancel(TESTING)
            self._tested = None
        if self.session.key in corrected and self.canvas.panel_gesture is None:
            self._forget_fit()

    def _reset(self) -> None:
        self._fold_model = self.start = None
        self._forget_fit()
        self.jobs.cancel(REBUILDING)
        self.touch()

    def _forget_fit(self) -> None:
        self.jobs.cancel(FITTING)
        self._player.stop()
        self.inspection = self.other = None

    def hideEvent(self, event: Any) -> None:
        """Give the canvas back."""
        if not event.spontaneous():
            self.canvas.panel_gesture = None
            if self._player.isActive():  # or a step on the way would pass for the result
                self._player.stop()
                self.slider.value = int(self.slider.max)
            self.canvas.layers.show_overlay(None)
            self.canvas.redraw()

    def refresh(self) -> None:
        """Take the canvas, and show the fit if there is one."""
        model = self.model
        if model is not self._seen:  # the model that learns by itself has moved on
            self._seen = model
            self.start = None
            self._forget_fit()
        self.canvas.panel_gesture = self._move_start
        origin = "The fold's model, which never saw this image" if self._fold_model else "Model"
        self.about.value = f"{origin}: {setting_in_words(model.recipe.title())}." if model else NO_MODEL
        self.second.reset_choices()
        self.slider.max = len(self.inspection.shapes) - 1 if self.inspection else 0
        hint = (
            "Drag the start to move it; Shift+drag to turn and scale it."
            if self.start is not None
            else "Press Fit, or place a start first."
        )
        self.verdict.value = self.inspection.verdict() if self.inspection else hint if model else ""
        self._show_figure()
        self.redraw()

    def _other_titles(self) -> list[str]:
        titles = (
            f"{index + 1}: {setting_in_words(each.recipe.title())}"
            for index, each in enumerate(self._others())
        )
        return ["no other model", *titles]

    def _others(self) -> list[Model]:
        return [each for each in self.workspace.learner.models if each is not self.model]

    def _ready(self) -> tuple[Model, np.ndarray]:
        if self.session.pixels is None:
            raise WorkbenchError(self.session.faults[self.session.key.image])
        if not self.model:
            raise WorkbenchError(NO_MODEL)
        return self.model, self.session.pixels

    def _truth(self, model: Model) -> np.ndarray:
        return model.scheme.take(self.session.scheme, self.session.saved.truth)

    def place_start(self) -> None:
        """Near the annotation if there is one, or else in the middle of the image."""
        model, pixels = self._ready()
        truth = self._truth(model)
        mirrored = self.session.saved.mirrored
        if object_size(truth) > 1:
            self.start = perturb_pose(
                start_near(model, truth, mirrored), object_size(truth), np.random.default_rng()
            )
        else:
            mean = reflected(model.prior.mean, mirrored)
            size = np.array(pixels.shape[:2])
            self.start = transform(
                make_pose(_START_SHARE / (np.ptp(mean, axis=0) / size).max(), shift=size / 2), mean
            )
        self._forget_fit()
        self.shown["Start"].value = True
        self.refresh()

    def _clear_start(self) -> None:
        self.start = None
        self._forget_fit()
        self.refresh()

    def _move_start(self, event: Any) -> Iterator[None]:
        base = self.start
        origin = position(event)
        turn = "Shift" in event.modifiers
        if base is None or not (turn or ((base.min(axis=0) <= origin) & (origin <= base.max(axis=0))).all()):
            return

        def move(place: np.ndarray) -> None:
            self._forget_fit()
            self.start = transform(dragged_pose(base, origin, place, turn), base)
            self.redraw()

        with self.canvas.holding_still():
            yield from follow_drag(event, move)
        self.refresh()

    def fit(self, expected: np.ndarray | None = None) -> None:
        """Fit the current image in the background. `expected` is where a stored result says that it ends."""
        model, pixels = self._ready()
        start = self.start
        example = self.session.saved
        scheme = self.session.scheme
        order = model.scheme.positions_in(scheme)
        other = [None, *self._others()][max(self.second.native.currentIndex(), 0)]

        def work(progress: Progress) -> tuple[Inspection, np.ndarray | None]:
            try:
                inspection = Inspection.run(model, pixels, start, example.rearranged(order))
                if other is None:
                    return inspection, None
                begun = None if start is None else other.scheme.take(model.scheme, start)
                return inspection, scheme.take(
                    other.scheme, other.fit(pixels, begun, mirrored=example.mirrored).points
                )
            except WorkbenchError as error:
                raise WorkbenchError(f"{example.key}: {error}") from error

        def done(found: tuple[Inspection, np.ndarray | None]) -> None:
            self.inspection, self.other = found
            if expected is not None and np.abs(found[0].fit.points - expected).max() > _SAME_FIT:
                log.warning(
                    "This is not quite the fit that was scored: an image or the program has changed since."
                )
            if self.isVisible():
                self.refresh()
                self.play()

        self.jobs.start(FITTING, work, done)

    def play(self) -> None:
        """Run the slider through the search, from its start."""
        self.slider.value = 0
        self._player.start()

    def _advance(self) -> None:
        self.slider.value = min(self.slider.value + 1, int(self.slider.max))
        if self.slider.value == self.slider.max:
            self._player.stop()

    def redraw(self) -> None:
        """Draw the chosen overlays, at the slider's iteration."""
        if self.canvas.panel_gesture != self._move_start:
            return
        shown = {name for name, box in self.shown.items() if box.value}
        step = self.slider.value
        start = self.inspection.fit.start if self.inspection else self.start
        outlines = [ShownShape(self.session.saved.truth, self.session.scheme, "Truth")]
        if self.model and start is not None:
            outlines.append(ShownShape(start, self.model.scheme, "Start"))
        if self.other is not None:
            outlines.append(ShownShape(self.other, self.session.scheme, OTHER))
        show_fit(self.canvas.layers, outlines, self.inspection, step, shown | {OTHER})
        self.iteration.value = f"{step} / {int(self.slider.max)}"

    def _show_figure(self) -> None:
        name = self.figure.value
        model = self.workspace.model
        if name == _HELD_OUT and model:
            self._show_held_out(model)
        elif name in _FIGURES and self.inspection:
            self.plot.show_drawing(partial(_FIGURES[name], inspection=self.inspection))
        else:
            self.plot.say("Fit this image to see the figure." if self.model else "")

    def _show_held_out(self, model: Model) -> None:
        def done(evaluation: Evaluation) -> None:
            self.held_out = evaluation
            self._tested = model
            self._show_figure()

        if self._tested is not model:
            self.plot.say("Fitting the annotated images that the model was not trained on…")
            if TESTING not in self.jobs.running:
                self.jobs.start(
                    TESTING, partial(evaluate_model, model, self.session.project.image_set()), done
                )
        elif self.held_out and self.held_out.outcomes:
            self.plot.show_drawing(partial(errors.histogram, evaluations=[self.held_out]))
        else:
            self.plot.say(
                "This model was trained on every annotated image that has a placed point. "
                "Train with some held out, or cross-validate in Compare."
            )

    def _open_held_out(self, target: tuple[Evaluation, Outcome]) -> None:
        self.session.go_to(target[1].key)
        self._fit_outcome(target[0], target[1], None)

    def open_outcome(self, evaluation: Evaluation, outcome: Outcome) -> None:
        """Show a cross-validated fit again. Training is repeatable, so its fold's model is rebuilt."""
        self.session.go_to(outcome.key)
        if self._fold and self._fold[0] is evaluation and self._fold[1] == outcome.fold:
            return self._fit_outcome(evaluation, outcome, self._fold[2])

        def done(model: Model) -> None:
            self._fold = evaluation, outcome.fold, model
            self._fit_outcome(evaluation, outcome, model)

        images = evaluation.training_set(self.session.project.root, outcome.fold)
        recipe = Recipe.from_dict(evaluation.recipe)
        self.verdict.value = "Rebuilding the model of this image's fold…"
        return self.jobs.start(REBUILDING, partial(train, images, recipe, skip_bad=True), done)

    def _fit_outcome(self, evaluation: Evaluation, outcome: Outcome, model: Model | None) -> None:
        self._fold_model = model
        self._seen = self._ready()[0]
        self.start = self._seen.scheme.take(evaluation.scheme, outcome.start)
        if evaluation.protocol.start == "auto":
            self.start = None  # the search for the object is part of the fit
        self.fit(self._seen.scheme.take(evaluation.scheme, outcome.points))

    def _propose(self) -> None:
        if not self.inspection:
            raise WorkbenchError("Fit this image first.")
        session = self.session
        if session.saved.finished:
            raise WorkbenchError("A proposal never replaces a person's points, and this image is finished.")
        self.workspace.assistant.proposal = None
        proposal = Proposal.of(self.inspection.fit, self.inspection.model, session.scheme)
        session.edit("Use a fit", proposal.given_to(session.saved))
        log.info("The fit is now this image's proposal; review it in Place.")

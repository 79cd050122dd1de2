"""The Explore tab: sliders that synthesise the object, and figures of what the model learned."""

from collections.abc import Callable
from functools import partial

import numpy as np
from magicgui.widgets import FloatSlider, SpinBox
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QSizePolicy, QWidget

from workbench.annotating.workspace import Workspace
from workbench.appearance.identity import Identity
from workbench.appearance.modes import Modes, families
from workbench.data.example import Key
from workbench.data.history import Change
from workbench.errors import WorkbenchError
from workbench.evaluation import tables
from workbench.evaluation.figures import models
from workbench.evaluation.figures.models import Interpreted
from workbench.evaluation.figures.style import RESULT, Drawing
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.messages import log
from workbench.gui.panels.panel import NO_MODEL, Panel
from workbench.gui.widgets.controls import (
    JobBar,
    beside,
    drop_down,
    fill,
    labelled,
    menu_button,
    push,
    scrolled,
    sentence,
    stack,
    tick,
)
from workbench.gui.widgets.plot import Plot
from workbench.gui.widgets.questions import ask_to_save
from workbench.gui.widgets.room import WIDE
from workbench.model.model import Model
from workbench.model.training.train import train
from workbench.parallel import Progress

MEASURING = "Measuring"
_SLIDERS = 12
_REACH = 3  # of a slider, in standard deviations
_NO_LABEL = "no label"
_EXTREMES = "Modes at ±3 SD"
_VARIANCE = "Variance explained"
_SAMPLES = "Random samples"
_MIXTURE = "Mixture components"
_SCATTER = "Images on two modes"


class SynthesisView(QWidget):
    """Painted directly, since a figure is too slow to follow a slider."""

    def __init__(self) -> None:
        super().__init__(minimumHeight=180, minimumWidth=180)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.picture: np.ndarray | None = None
        self.points = np.zeros((0, 2))

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the picture as large as fits, with its points."""
        if self.picture is None:
            return
        rows, columns, _ = self.picture.shape
        rgb = np.broadcast_to(np.nan_to_num(self.picture), (rows, columns, 3))
        rgba = (255 * np.dstack([rgb, np.isfinite(self.picture[..., 0])])).astype(np.uint8).tobytes()
        scale = min(self.width() / columns, self.height() / rows)
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.translate((self.width() - scale * columns) / 2, (self.height() - scale * rows) / 2)
            painter.drawImage(
                QRectF(0, 0, scale * columns, scale * rows),
                QImage(rgba, columns, rows, QImage.Format.Format_RGBA8888),
            )
            painter.setPen(QPen(QColor(RESULT), 4, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
            for down, across in scale * (self.points + 0.5):
                painter.drawPoint(QPointF(across, down))


class ExplorePanel(Panel):
    """Shows a model's modes, and the annotated images in its terms."""

    title = "Explore"
    share = WIDE

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self.model: Model | None = None  # on show, with its appearance model built
        self._working: Model | None = None  # the workspace's, when it was last looked at
        self._absence = NO_MODEL  # why there is no model on show
        self.modes: dict[str, Modes] = {}
        self.amounts: dict[str, np.ndarray] = {}  # every family's sliders add up
        self.interpreted: Interpreted = []
        self._seed = 0
        self._edited = True
        self._families: list[str] = []
        self._labels = [_NO_LABEL]

        self.about = sentence()
        self.view = SynthesisView()
        self.plot = Plot(self.viewer, self._open)
        self.family = drop_down(lambda: self._families, self._on_family, label="Modes")
        self.label = drop_down(lambda: self._labels, self._find_modes, label="Group by")
        self.landmarks = tick("Landmarks", True, lambda _: self._synthesise())
        self.sliders = [
            FloatSlider(
                min=-_REACH, max=_REACH, step=0.1, label=f"Mode {index + 1}", tooltip="Standard deviations"
            )
            for index in range(_SLIDERS)
        ]
        for index, slider in enumerate(self.sliders):
            slider.changed.connect(partial(self._on_slider, index))
        self._drawings: dict[str, Callable[[Model], Drawing]] = {
            _EXTREMES: self._extremes,
            _VARIANCE: lambda model: partial(models.variance_explained, model=model),
            _SAMPLES: lambda model: partial(models.random_samples, model=model, seed=self._seed),
            _MIXTURE: lambda model: partial(models.mixture, model=model, interpreted=self.interpreted),
            _SCATTER: self._scatter,
        }
        self.figure = drop_down(lambda: list(self._drawings), self._show_figure)
        self.first, self.second = (SpinBox(min=1, max=999, value=value) for value in (1, 2))
        for box in (self.first, self.second):
            box.changed.connect(self._show_figure)
        self.again = push("Draw again", self._resample)
        saving = {
            "This figure…": lambda: self.plot.save(self.session.project),
            "Model parameters of each image…": self._export_parameters,
        }
        left = stack(
            self.about,
            self.view,
            beside(self.family, self.label, labels=True),
            scrolled(stack(*self.sliders, labels=True)),
            beside(self.landmarks, push("Reset", self._reset), stretch=(1,)),
            stretch=(0, 3, 0, 2),
        )
        self._first_mode = labelled("Mode", self.first)
        self._second_mode = labelled("and", self.second)
        top = beside(
            labelled("Show", self.figure),
            self._first_mode,
            self._second_mode,
            self.again,
            menu_button("Save", saving),
            stretch=(1,),
        )
        fill(self, beside(left, stack(top, JobBar(self.jobs, MEASURING), self.plot), stretch=(2, 3)))
        workspace.model_changed.connect(self.touch)
        self.session.edited.connect(self._on_edited)

    def _on_edited(self, change: Change) -> None:
        # A proposal is no part of a model, and arrives whenever an image is opened.
        if change.scheme or any(
            each and each.trainable for pair in change.examples.values() for each in pair
        ):
            self._edited = True
            self.touch()

    def refresh(self) -> None:
        """Show a model of the points as they are now; one that learned from others is trained again for this."""
        working = self.workspace.model
        if working is self._working and not self._edited and (self.model or MEASURING in self.jobs.running):
            return
        self._working = working
        self._edited = False
        images = self.session.project.image_set()
        had_labels = len(self._labels) > 1
        self._labels = [*dict.fromkeys(name for each in images for name in each.labels), _NO_LABEL]
        self.label.reset_choices()
        if not had_labels:
            self.label.value = self._labels[0]
        self.jobs.cancel(MEASURING)
        if not working:
            self._show_nothing(NO_MODEL)
            return
        outdated = self.workspace.model_is_outdated()

        def work(progress: Progress) -> tuple[Model, Interpreted]:
            model = train(images, working.recipe, progress, skip_bad=True) if outdated else working
            _ = model.appearance  # built here, off the main thread
            return model, tables.interpret_all(model, images, progress)

        def done(found: tuple[Model, Interpreted]) -> None:
            self.model, self.interpreted = found
            again = ", trained again because points have changed" if outdated else ""
            self.about.value = f"A model of {self.model.example_count} images{again}."
            self._find_modes()

        self._show_nothing("Learning shape and texture…")
        self.jobs.start(MEASURING, work, done, lambda error: self._show_nothing(str(error)))

    def _show_nothing(self, reason: str) -> None:
        self.model = None
        self.interpreted = []
        self._absence = reason
        self.about.value = ""
        self._find_modes()

    def _find_modes(self) -> None:
        labels = [example.labels.get(self.label.value, "") for example, _ in self.interpreted]
        parameters = np.array([found.combined for _, found in self.interpreted])
        identity = (
            Identity.learn(parameters, labels) if len(set(labels) - {""}) > 1 and parameters.size else None
        )
        self.modes = families(self.model.appearance.whole, identity) if self.model else {}
        self.amounts = {name: self.amounts.get(name, np.zeros(_SLIDERS)) for name in self.modes}
        if self.modes:  # the choice outlasts a spell with no model
            self._families = list(self.modes)
            self.family.reset_choices()
        self._on_family()

    def _on_family(self) -> None:
        name = self.family.value
        for index, slider in enumerate(self.sliders):
            slider.visible = name in self.modes and index < len(self.modes[name])
            with slider.changed.blocked():
                slider.value = self.amounts[name][index] if name in self.amounts else 0
        self._synthesise()
        self._show_figure()

    def _on_slider(self, index: int, value: float) -> None:
        self.amounts[self.family.value][index] = value
        self._synthesise()

    def _reset(self) -> None:
        self.amounts = {}
        self._find_modes()

    def _synthesise(self) -> None:
        if self.model:
            parts = [modes.parameters(self.amounts[name][: len(modes)]) for name, modes in self.modes.items()]
            shape, texture = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
            self.view.picture, points = self.model.appearance.synthesise(shape, texture)
            self.view.points = points if self.landmarks.value else points[:0]
        else:
            self.view.picture = None
        self.view.update()

    def _resample(self) -> None:
        self._seed += 1
        self._show_figure()

    def _show_figure(self) -> None:
        name = self.figure.value
        self._first_mode.visible = name in (_EXTREMES, _SCATTER)
        self._second_mode.visible = name == _SCATTER
        self.again.visible = name == _SAMPLES
        if not self.model:
            self.plot.say(self._absence)
        elif name in (_MIXTURE, _SCATTER) and not self.interpreted:
            self.plot.say(
                "This figure shows annotated images that have the model's landmarks, and there are none."
            )
        else:
            self.plot.show_drawing(self._drawings[name](self.model))

    def _extremes(self, model: Model) -> Drawing:
        modes = self.modes[self.family.value]
        return partial(
            models.mode_extremes,
            model=model,
            modes=modes,
            first=max(min(self.first.value, len(modes)) - 1, 0),
        )

    def _scatter(self, model: Model) -> Drawing:
        kind = "texture" if self.family.value == "texture" else "combined"  # Analyse plots shape
        pair = self.first.value - 1, self.second.value - 1
        return partial(
            models.mode_scatter,
            model=model,
            interpreted=self.interpreted,
            kind=kind,
            pair=pair,
            label=self.label.value,
        )

    def _open(self, key: Key) -> None:
        self.session.go_to(key)

    def _export_parameters(self) -> None:
        if not self.model:
            raise WorkbenchError(self._absence)
        if path := ask_to_save(
            self, "Save model parameters", self.session.project, "parameters.csv", {"Table": ".csv"}
        ):
            tables.write_parameters(path, self.interpreted)
            log.info("Saved %s.", path.name)

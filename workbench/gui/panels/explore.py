"""The Explore tab: sliders that synthesise the object, and figures of what the model learned."""

from collections.abc import Callable
from functools import partial

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QFormLayout, QSizePolicy, QSlider, QSpinBox, QWidget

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
from workbench.gui.canvas import Canvas
from workbench.gui.panels.panel import NO_MODEL, WIDE, Panel
from workbench.gui.plot import Plot
from workbench.gui.questions import ask_to_save
from workbench.gui.widgets import (
    JobBar,
    boxed,
    button,
    checkbox,
    choice,
    column,
    log,
    menu_button,
    refill,
    row,
    scrolling,
    text,
)
from workbench.modelling.model import Model
from workbench.modelling.training import train
from workbench.parallel import Progress

MEASURING = "Measuring"
_SLIDERS = 12
_STEPS = 10  # of a slider, in a standard deviation
_REACH = 3 * _STEPS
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

        self.about = text()
        self.view = SynthesisView()
        self.plot = Plot(self.viewer, self._open)
        self.family = choice([], self._on_family)
        self.label = choice([], self._find_modes)
        self.landmarks = checkbox("Landmarks", True, lambda _: self._synthesise())
        form = QFormLayout(verticalSpacing=2)
        self.sliders = [
            QSlider(Qt.Orientation.Horizontal, minimum=-_REACH, maximum=_REACH, pageStep=_STEPS // 2)
            for _ in range(_SLIDERS)
        ]
        for index, slider in enumerate(self.sliders):
            slider.valueChanged.connect(partial(self._on_slider, index))
            form.addRow(" ", slider)
        self._form = form
        self._drawings: dict[str, Callable[[Model], Drawing]] = {
            _EXTREMES: self._extremes,
            _VARIANCE: lambda model: partial(models.variance_explained, model=model),
            _SAMPLES: lambda model: partial(models.random_samples, model=model, seed=self._seed),
            _MIXTURE: lambda model: partial(models.mixture, model=model, interpreted=self.interpreted),
            _SCATTER: self._scatter,
        }
        self.figure = choice(list(self._drawings), self._show_figure)
        self.first, self.second = (
            QSpinBox(minimum=1, maximum=999, value=value, valueChanged=self._show_figure) for value in (1, 2)
        )
        self.again = button("Draw again", self._resample)
        saving = {
            "This figure…": lambda: self.plot.save(self.session.project),
            "Model parameters of each image…": self._export_parameters,
        }
        left = column(
            self.about,
            (self.view, 3),
            row("Modes", (self.family, 1), "Label", (self.label, 1)),
            (scrolling(form), 2),
            row(self.landmarks, None, button("Reset", self._reset)),
        )
        right = column(
            row((self.figure, 1), self.first, self.second, self.again, menu_button("Save", saving)),
            JobBar(self.jobs, MEASURING),
            (self.plot, 1),
        )
        self.setLayout(row((boxed(left), 2), (right, 3)))
        workspace.model_changed.connect(self.touch)
        workspace.assistant.updated.connect(self.touch)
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
        refill(self.label, [*dict.fromkeys(name for each in images for name in each.labels), _NO_LABEL])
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
            self.about.setText(f"A model of {self.model.example_count} images{again}.")
            self._find_modes()

        self._show_nothing("Learning shape and texture…")
        self.jobs.start(MEASURING, work, done, lambda error: self._show_nothing(str(error)))

    def _show_nothing(self, reason: str) -> None:
        self.model = None
        self.interpreted = []
        self._absence = reason
        self.about.clear()
        self._find_modes()

    def _find_modes(self) -> None:
        labels = [example.labels.get(self.label.currentText(), "") for example, _ in self.interpreted]
        parameters = np.array([found.combined for _, found in self.interpreted])
        identity = (
            Identity.learn(parameters, labels) if len(set(labels) - {""}) > 1 and parameters.size else None
        )
        self.modes = families(self.model.appearance.whole, identity) if self.model else {}
        self.amounts = {name: self.amounts.get(name, np.zeros(_SLIDERS)) for name in self.modes}
        if self.modes:  # the choice outlasts a spell with no model
            refill(self.family, list(self.modes))
        self._on_family()

    def _on_family(self) -> None:
        name = self.family.currentText()
        for index, slider in enumerate(self.sliders):
            self._form.setRowVisible(index, name in self.modes and index < len(self.modes[name]))
            slider.blockSignals(True)
            slider.setValue(round(_STEPS * self.amounts[name][index]) if name in self.amounts else 0)
            slider.blockSignals(False)
            self._caption(index)
        self._synthesise()
        self._show_figure()

    def _caption(self, index: int) -> None:
        label = self._form.labelForField(self.sliders[index])
        label.setText(f"{index + 1}: {self.sliders[index].value() / _STEPS:+.1f} SD")

    def _on_slider(self, index: int, value: int) -> None:
        self.amounts[self.family.currentText()][index] = value / _STEPS
        self._caption(index)
        self._synthesise()

    def _reset(self) -> None:
        self.amounts = {}
        self._find_modes()

    def _synthesise(self) -> None:
        if self.model:
            parts = [modes.parameters(self.amounts[name][: len(modes)]) for name, modes in self.modes.items()]
            shape, texture = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
            self.view.picture, points = self.model.appearance.synthesise(shape, texture)
            self.view.points = points if self.landmarks.isChecked() else points[:0]
        else:
            self.view.picture = None
        self.view.update()

    def _resample(self) -> None:
        self._seed += 1
        self._show_figure()

    def _show_figure(self) -> None:
        name = self.figure.currentText()
        self.first.setVisible(name in (_EXTREMES, _SCATTER))
        self.second.setVisible(name == _SCATTER)
        self.again.setVisible(name == _SAMPLES)
        if not self.model:
            self.plot.say(self._absence)
        elif name in (_MIXTURE, _SCATTER) and not self.interpreted:
            self.plot.say(
                "This figure shows annotated images that have the model's landmarks, and there are none."
            )
        else:
            self.plot.show_drawing(self._drawings[name](self.model))

    def _extremes(self, model: Model) -> Drawing:
        modes = self.modes[self.family.currentText()]
        return partial(
            models.mode_extremes,
            model=model,
            modes=modes,
            first=max(min(self.first.value(), len(modes)) - 1, 0),
        )

    def _scatter(self, model: Model) -> Drawing:
        kind = "texture" if self.family.currentText() == "texture" else "combined"  # Analyse plots shape
        pair = self.first.value() - 1, self.second.value() - 1
        return partial(
            models.mode_scatter,
            model=model,
            interpreted=self.interpreted,
            kind=kind,
            pair=pair,
            label=self.label.currentText(),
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

"""The Annotate tab: what to do next, where the point is, and the model's help."""

from functools import partial

import numpy as np
from pydantic import Field
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPixmap
from qtpy.QtWidgets import QDialog, QGridLayout, QLabel, QSizePolicy, QTabWidget, QWidget

from workbench.annotating import details, schemes
from workbench.annotating.assistant import LEARNING, PROPOSING_ALL, SUGGESTING
from workbench.annotating.workspace import Workspace
from workbench.contracts.options import Options, parse_options
from workbench.data.example import State
from workbench.data.scheme import Reference
from workbench.evaluation.figures import errors
from workbench.gui.canvas import LOOKS, Canvas, Picking, circles
from workbench.gui.forms import OptionsForm
from workbench.gui.keys import KEYS, replay
from workbench.gui.panels.panel import Panel
from workbench.gui.plot import Plot
from workbench.gui.widgets import JobBar, Table, attempt, button, checkbox, column, log, row, scrolling, text


class Scale(Options):
    """What the Set scale dialog asks."""

    length: float = Field(1.0, gt=0, description="The real distance between the two clicks.")
    unit: str = "mm"
    for_all_without_a_scale: bool = False


class ReferenceView(QWidget):
    """A small picture of a finished object, with a ring on the landmark that is next."""

    def __init__(self) -> None:
        super().__init__(minimumHeight=150, minimumWidth=150)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.reference: Reference | None = None
        self.wanted = ""
        self._picture = QPixmap()

    def show_reference(self, reference: Reference | None) -> None:
        """Show this picture, or with None a sentence on what will come."""
        self.reference = reference
        self._picture.loadFromData(reference.png if reference else b"")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the picture as large as fits, with its points."""
        with QPainter(self) as painter:
            if not self.reference or self._picture.isNull():
                painter.drawText(
                    self.rect(),
                    Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap,
                    "A picture of your first image will show which point is next.",
                )
                return
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            scale = min(self.width() / self._picture.width(), self.height() / self._picture.height())
            painter.drawPixmap(
                QRectF(0, 0, scale * self._picture.width(), scale * self._picture.height()),
                self._picture,
                QRectF(self._picture.rect()),
            )
            for name, (down, across) in self.reference.points.items():
                radius = 7 if name == self.wanted else 1
                painter.setPen(
                    QPen(QColor("#ff2d87" if name == self.wanted else LOOKS[State.PLACED].colour), 2.5)
                )
                painter.drawEllipse(QPointF(across + 0.5, down + 0.5) * scale, radius, radius)


class AnnotatePanel(Panel):
    """The prompt, the landmarks of this image, and the switches of the model's help."""

    title = "Annotate"

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self.tools = workspace.tools
        self.assistant = workspace.assistant
        self.prompt = text()
        self.model_status = text()
        self.reference = ReferenceView()
        self.prompt.setStyleSheet("font-weight: bold")
        self.prompt.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 4)
        self.landmarks = Table(["Landmark", "State"])
        self.landmarks.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.landmarks.cellClicked.connect(lambda index, _: self.session.select(index))
        self.accept = button("Accept and go on (Enter)", self.tools.accept)
        self.own = checkbox(
            "Use my trained model",
            False,
            workspace.propose_with_own,
            "In place of the one that learns as you work",
        )
        self.plot = Plot(self.viewer)
        self.plot.setMinimumSize(200, 110)
        self._scaling = False
        self._scale_ends: list[np.ndarray] = []
        self._shown: tuple[object, ...] = ()
        self._counts: list[int] | None = None

        switches = QGridLayout(verticalSpacing=0)
        switches.addWidget(checkbox("Propose points", True, self._set_proposing), 0, 0)
        switches.addWidget(
            checkbox("Refit as I drag", True, partial(setattr, self.assistant, "refits")), 0, 1
        )
        switches.addWidget(
            checkbox(
                "Images are a sequence",
                False,
                partial(setattr, self.assistant, "sequence"),
                "Track from the image before",
            ),
            1,
            0,
        )
        switches.addWidget(self.own, 1, 1)
        lower = QTabWidget(focusPolicy=Qt.FocusPolicy.NoFocus)
        lower.addTab(scrolling(self._key_list()), "Keys")
        lower.addTab(self.plot, "Corrections")
        history = (
            button("Undo", partial(replay, self.session.undo, "Undone")),
            button("Redo", partial(replay, self.session.redo, "Redone")),
        )
        helpers = (
            button(
                "Propose for all",
                self.assistant.propose_all,
                "Fill every unfinished image, then sort them by doubt",
            ),
            button("Suggest next", self.assistant.suggest, "Go to the image that would teach the model most"),
            button("Set scale", self._begin_scale, "Click two points, then give the length between them"),
        )
        self.setLayout(
            column(
                self.prompt,
                (row((self.reference, 4), (self.landmarks, 5)), 1),
                row((self.accept, 1), *history),
                row(*helpers),
                switches,
                self.model_status,
                JobBar(self.jobs, PROPOSING_ALL, SUGGESTING),
                (lower, 1),
            )
        )
        self.session.changed.connect(self._on_changed)
        self.session.opened.connect(self._on_opened)
        self.assistant.updated.connect(self.touch)
        workspace.model_changed.connect(self.touch)
        self._on_opened()

    def _key_list(self) -> QGridLayout:
        grid = QGridLayout(verticalSpacing=1, horizontalSpacing=6)
        half = (len(KEYS) + 1) // 2
        grid.setContentsMargins(2, 2, 2, 2)
        for index, (key, meaning) in enumerate(KEYS.items()):
            for offset, (content, weight) in enumerate(((key, "bold"), (meaning, "normal"))):
                label = QLabel(content, styleSheet=f"font-size: 10px; font-weight: {weight}")
                grid.addWidget(label, index % half, 2 * (index // half) + offset)
        grid.setRowStretch(half, 1)
        return grid

    def _set_proposing(self, on: bool) -> None:
        self.assistant.proposes = on
        self.assistant.propose()

    def _on_opened(self) -> None:
        self._end_scale()
        shown = self.reference.reference
        if not shown or tuple(shown.points) != self.session.scheme.names:
            self.reference.show_reference(schemes.reference_picture(self.session.project.image_set()))
        if (counts := self.session.corrections()) != self._counts:
            self._counts = counts
            if counts:
                self.plot.show_drawing(partial(errors.corrections, counts=counts))
            else:
                self.plot.say("Accept an image, and this counts the points that you placed on it.")

    def _on_changed(self) -> None:
        if not self.session.draft:  # a drag has no time to spare
            self.touch()

    def refresh(self) -> None:
        """Show the current example's landmarks, what to do next, and the state of the model."""
        session = self.session
        assistant = self.assistant
        names = session.scheme.names
        states = session.example.states
        if (shown := (names, states.tobytes())) != self._shown:
            self._shown = shown
            self.landmarks.show_rows(
                [(name, LOOKS[state].caption) for name, state in zip(names, states, strict=True)]
            )
            for index, state in enumerate(states):
                self.landmarks.item(index, 1).setForeground(QColor(LOOKS[state].colour))
        if session.active is None:
            self.landmarks.clearSelection()
        else:
            self.landmarks.setCurrentCell(session.active, 0)
        self.reference.wanted = "" if session.active is None else names[session.active]
        self.reference.update()
        self.prompt.setText(
            "Click two points whose distance you know." if self._scaling else self.tools.instruction()
        )
        self.own.setEnabled(bool(self.workspace.models))
        self.own.setChecked(assistant.own is not None)
        status = "No model yet: it learns from the first image that you finish."
        if assistant.model:
            count = assistant.model.example_count
            status = f"The model has learned from {count} {'image' if count == 1 else 'images'}."
        if LEARNING in self.jobs.running:
            status = f"{status} Learning more…" if assistant.model else "Learning from the finished images…"
        if (pixel_size := session.saved.pixel_size) is not None:
            height, width = pixel_size
            sides = f"{width:.4g}" if height == width else f"{width:.4g} wide and {height:.4g} high, in"
            status += f" A pixel is {sides} {session.saved.unit or 'units'}."
        self.model_status.setText(status)

    def _begin_scale(self) -> None:
        self._scale_ends = []
        self._scaling = True
        self.canvas.picking = Picking(self._on_scale_click, finish=self.refresh, cancel=self._end_scale)
        self.refresh()

    def _end_scale(self) -> None:
        if self._scaling:
            self._scaling = False
            self.canvas.stop_picking()
            self.touch()

    def hideEvent(self, event: object) -> None:
        """Give up a scale that is half set."""
        self._end_scale()

    def _on_scale_click(self, place: np.ndarray) -> None:
        self._scale_ends.append(place)
        ends = np.array(self._scale_ends)
        self.canvas.mark(np.vstack([circles(ends, 4 / self.canvas.zoom), [ends[[0, -1]]]]))
        if len(ends) == 2:
            dialog = QDialog(self, windowTitle="Set the scale")
            form = OptionsForm(Scale())
            ok = button("Set", dialog.accept)
            dialog.setLayout(column(form, row(None, button("Cancel", dialog.reject), ok)))
            dialog.layout().setContentsMargins(10, 10, 10, 10)
            ok.setDefault(True)
            dialog.accepted.connect(lambda: attempt(self._set_scale, ends, form))
            dialog.finished.connect(self._end_scale)
            dialog.open()

    def _set_scale(self, ends: np.ndarray, form: OptionsForm) -> None:
        scale = parse_options(Scale, form.values())
        details.set_scale(self.session, ends, scale.length, scale.unit, scale.for_all_without_a_scale)
        log.info("The scale is set.")

"""The Annotate tab: what to do next, where the point is, and the model's help."""

from functools import partial

from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPixmap
from qtpy.QtWidgets import QGridLayout, QLabel, QSizePolicy, QTabWidget, QWidget

from workbench.annotating import schemes
from workbench.annotating.assistant import LEARNING, PROPOSING_ALL, SUGGESTING
from workbench.annotating.workspace import Workspace
from workbench.data.example import State
from workbench.data.scheme import Contour, Reference
from workbench.evaluation.figures import errors
from workbench.gui.canvas import LOOKS, Canvas
from workbench.gui.commands import replay
from workbench.gui.menus import key_list
from workbench.gui.panels.panel import Panel
from workbench.gui.plot import Plot
from workbench.gui.widgets import JobBar, Table, boxed, button, checkbox, column, row, scrolling, text

# A curve's row shows the first of these states that any of its points has.
_MOST_PRESSING = (State.UNPLACED, State.PROPOSED, State.ACCEPTED, State.PLACED, State.MISSING)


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
        self.landmarks.cellClicked.connect(lambda index, _: self.session.select(self._rows[index][0]))
        self.accept = button("Accept and go on (Enter)", self.tools.accept)
        self.own = checkbox(
            "Use my trained model",
            False,
            workspace.propose_with_own,
            "In place of the one that learns as you work",
        )
        self.plot = Plot(self.viewer)
        self.plot.setMinimumSize(200, 110)
        self._rows: list[list[int]] = []  # the landmarks of each row: one, or a curve's semilandmarks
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
        )
        self.help = boxed(column(row(*helpers), switches, self.model_status))
        self.setLayout(
            column(
                self.prompt,
                (row((self.reference, 4), (self.landmarks, 5)), 1),
                row((self.accept, 1), *history),
                self.help,
                JobBar(self.jobs, PROPOSING_ALL, SUGGESTING),
                (lower, 1),
            )
        )
        if workspace.pass_name:
            self.help.hide()
            lower.setTabVisible(1, False)
        self.session.changed.connect(self._on_changed)
        self.session.opened.connect(self._on_opened)
        self.assistant.updated.connect(self.touch)
        workspace.model_changed.connect(self.touch)
        self._on_opened()

    def _key_list(self) -> QGridLayout:
        grid = QGridLayout(verticalSpacing=1, horizontalSpacing=6)
        keys = key_list()
        half = (len(keys) + 1) // 2
        grid.setContentsMargins(2, 2, 2, 2)
        for index, (key, meaning) in enumerate(keys.items()):
            for offset, (content, weight) in enumerate(((key, "bold"), (meaning, "normal"))):
                label = QLabel(content, styleSheet=f"font-size: 10px; font-weight: {weight}")
                grid.addWidget(label, index % half, 2 * (index // half) + offset)
        grid.setRowStretch(half, 1)
        return grid

    def _set_proposing(self, on: bool) -> None:
        self.assistant.proposes = on
        self.assistant.propose()

    def _on_opened(self) -> None:
        shown = self.reference.reference
        if not shown or tuple(shown.points) != self.session.scheme.names:
            self.reference.show_reference(schemes.reference_picture(self.workspace.guiding_images()))
        if (counts := self.session.corrections()) != self._counts:
            self._counts = counts
            if counts:
                self.plot.show_drawing(partial(errors.corrections, counts=counts))
            else:
                self.plot.say("Accept an image, and this counts the points that you placed on it.")

    def _on_changed(self) -> None:
        if not self.session.draft:  # a drag has no time to spare
            self.touch()

    def _show_landmarks(self) -> None:
        scheme = self.session.scheme
        states = self.session.example.states
        if (shown := (scheme.names, scheme.paths, states.tobytes())) != self._shown:
            self._shown = shown
            owners = {name: curve for curve in scheme.curves for name in curve.semilandmarks}
            rows: dict[Contour | str, list[int]] = {}
            for index, name in enumerate(scheme.names):
                rows.setdefault(owners.get(name, name), []).append(index)
            self._rows = list(rows.values())
            titles = [each if isinstance(each, str) else f"{each.name} (curve)" for each in rows]
            looks = [
                LOOKS[next(each for each in _MOST_PRESSING if each in states[own])] for own in self._rows
            ]
            self.landmarks.show_rows(
                [(title, look.caption) for title, look in zip(titles, looks, strict=True)]
            )
            for index, look in enumerate(looks):
                self.landmarks.item(index, 1).setForeground(QColor(look.colour))
        if self.session.active is None:
            self.landmarks.clearSelection()
        else:
            self.landmarks.setCurrentCell([self.session.active in own for own in self._rows].index(True), 0)

    def refresh(self) -> None:
        """Show the current example's landmarks, what to do next, and the state of the model."""
        session = self.session
        assistant = self.assistant
        names = session.scheme.names
        self._show_landmarks()
        self.reference.wanted = "" if session.active is None else names[session.active]
        self.reference.update()
        self.prompt.setText(self.tools.instruction())
        self.own.setEnabled(bool(self.workspace.models))
        self.own.setChecked(assistant.own is not None)
        status = "No model yet: it learns from the first image that you finish."
        if assistant.model:
            count = assistant.model.example_count
            status = f"The model has learned from {count} {'image' if count == 1 else 'images'}."
        if LEARNING in self.jobs.running:
            status = f"{status} Learning more…" if assistant.model else "Learning from the finished images…"
        self.model_status.setText(status)

"""The Annotate tab: what to do next, where the point is, and the model's help."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from magicgui.widgets import Container
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPixmap
from qtpy.QtWidgets import QSizePolicy, QTabWidget, QWidget

from workbench.annotating import schemes
from workbench.annotating.assistant.bulk import PROPOSING_ALL, SUGGESTING
from workbench.annotating.workspace import Workspace
from workbench.data.example import State
from workbench.data.scheme import Contour, Reference
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.canvas.drawing import LOOKS
from workbench.gui.messages import replay
from workbench.gui.panels.panel import Host, Panel
from workbench.gui.panels.sections.model import ModelSection
from workbench.gui.widgets.controls import JobBar, beside, fill, push, sentence, stack, tick
from workbench.gui.widgets.tables import TextTable

if TYPE_CHECKING:
    from workbench.gui.widgets.plot import Plot

# A curve's row shows the first of these states that any of its points has.
_MOST_PRESSING = (State.UNPLACED, State.PROPOSED, State.ACCEPTED, State.PLACED, State.MISSING)
_PICTURING = "Drawing the reference picture"
_KEY_ROW = 14  # screen pixels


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
        self.prompt = sentence(bold=True)
        self.prompt.native.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 4)
        self.model = ModelSection(self, workspace)
        self.reference = ReferenceView()
        self.landmarks = TextTable(["Landmark", "State"])
        self.landmarks.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.landmarks.cellClicked.connect(lambda index, _: self.session.select(self._rows[index][0]))
        self.keys = TextTable(["", "", "", ""])
        self.keys.horizontalHeader().hide()
        self.keys.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.keys.setSelectionMode(TextTable.SelectionMode.NoSelection)
        self.keys.setStyleSheet("font-size: 10px")
        self.keys.verticalHeader().setMinimumSectionSize(_KEY_ROW)
        self.keys.verticalHeader().setDefaultSectionSize(_KEY_ROW)
        self.plot: Plot | None = None  # made when it is first shown, since matplotlib is slow to load
        self.lower = QTabWidget(focusPolicy=Qt.FocusPolicy.NoFocus)
        self.lower.addTab(self.keys, "Keys")
        self.lower.addTab(QWidget(), "Corrections")
        self.lower.currentChanged.connect(self._show_corrections)
        self._rows: list[list[int]] = []  # the landmarks of each row: one, or a curve's semilandmarks
        self._shown: tuple[object, ...] = ()
        self._keys: dict[str, str] = {}
        self._key_list: Callable[[], dict[str, str]] = dict
        self._counts: list[int] | None = None
        self.help = self._help()
        body = stack(
            self.prompt,
            beside(self.reference, self.landmarks, stretch=(4, 5)),
            beside(
                push("Accept and go on (Enter)", self.tools.accept),
                push("Undo", partial(replay, self.session.undo, "Undone")),
                push("Redo", partial(replay, self.session.redo, "Redone")),
                stretch=(1,),
            ),
            self.help,
            JobBar(self.jobs, PROPOSING_ALL, SUGGESTING),
            self.lower,
            stretch=(0, 1, 0, 0, 0, 1),
        )
        fill(self, body)
        if workspace.pass_name:
            self.help.hide()
            self.lower.setTabVisible(1, False)
        self.session.changed.connect(self._on_changed)
        self.session.opened.connect(self._on_opened)
        self.assistant.updated.connect(self.touch)
        self._on_opened()

    def join(self, workbench: Host) -> None:
        """The window knows the keys."""
        self._key_list = workbench.key_list
        self._show_keys()

    def _help(self) -> Container:
        """The model's commands and switches."""
        assistant = self.assistant
        in_sequence = partial(setattr, assistant, "sequence")
        return stack(
            beside(
                push(
                    "Propose for all",
                    self.workspace.bulk.propose_all,
                    "Fill every unfinished image, then open the most doubtful",
                ),
                push("Suggest next", self.tools.suggest, "Go to the image that would teach the model most"),
            ),
            beside(
                tick("Propose points", True, self._set_proposing),
                tick("Refit as I drag", True, partial(setattr, assistant, "refits")),
                stretch=(1, 1),
            ),
            beside(
                tick("Images are a sequence", False, in_sequence, "Track from the image before"),
                stretch=(1, 1),
            ),
            self.model.widget,
        )

    def _show_keys(self) -> None:
        """In two columns, as they are now bound."""
        if (keys := self._key_list()) != self._keys:
            self._keys = keys
            pairs = [*keys.items(), ("", "")]
            half = len(pairs) // 2
            self.keys.show_rows(
                [(*left, *right) for left, right in zip(pairs[:half], pairs[half:], strict=False)]
            )

    def _set_proposing(self, on: bool) -> None:
        self.assistant.proposes = on
        self.assistant.propose()

    def _on_opened(self) -> None:
        if self.session.passing:
            return
        shown = self.reference.reference
        if not shown or tuple(shown.points) != self.session.scheme.names:
            # In the background, since the first picture loads the compiled sampling, which takes a second.
            images = self.workspace.guiding_images()
            self.jobs.start(
                _PICTURING, lambda _: schemes.reference_picture(images), self.reference.show_reference
            )
        self._show_keys()
        self._show_corrections()

    def _show_corrections(self) -> None:
        page = self.lower.currentWidget()
        if page is self.keys or (counts := self.session.corrections()) == self._counts:
            return
        from workbench.evaluation.figures import errors
        from workbench.gui.widgets.plot import Plot

        if self.plot is None:
            self.plot = Plot(self.viewer)
            self.plot.setMinimumSize(200, 110)
            fill(page, stack(self.plot))
        self._counts = counts
        if counts:
            self.plot.show_drawing(partial(errors.corrections, counts=counts))
        else:
            self.plot.say("Accept an image, and this counts the points that you placed on it.")

    def _on_changed(self) -> None:
        if not (self.session.draft or self.session.passing):  # neither has time to spare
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
        names = session.scheme.names
        self._show_landmarks()
        self.reference.wanted = "" if session.active is None else names[session.active]
        self.reference.update()
        self.prompt.value = self.tools.instruction()

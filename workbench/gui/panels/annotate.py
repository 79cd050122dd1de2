"""The Place tab: what to do next, where the point is, and the model's help."""

from collections.abc import Callable
from functools import partial

from magicgui.widgets import Container
from qtpy.QtCore import QEvent, QPointF, QRectF, Qt, QTimer
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPixmap
from qtpy.QtWidgets import QDialog, QSizePolicy, QWidget

from workbench.annotating import schemes
from workbench.annotating.assistant import status
from workbench.annotating.assistant.bulk import PROPOSING_ALL, SUGGESTING
from workbench.annotating.workspace import Workspace
from workbench.data.example import State
from workbench.data.scheme import Contour, Reference
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.canvas.drawing import LOOKS, UNLIKELY, Look, looks_of
from workbench.gui.messages import replay
from workbench.gui.panels.panel import Host, Panel
from workbench.gui.panels.sections.model import ModelSection
from workbench.gui.widgets.controls import JobBar, beside, fill, heading, push, sentence, stack
from workbench.gui.widgets.tables import TextTable

# A curve's row has the first of these looks that any of its points has.
_MOST_PRESSING = (
    LOOKS[State.UNPLACED],
    UNLIKELY,
    *(LOOKS[each] for each in (State.PROPOSED, State.ACCEPTED, State.PLACED, State.MISSING)),
)
_PICTURING = "Drawing the reference picture"
_PROMPT_STYLE = "font-weight: bold; border-left: 4px solid #3d9be9; padding-left: 6px"
_MOST_ROOM = 420  # screen pixels of height for the picture and the landmarks, so that the buttons stay near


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
                painter.setOpacity(0.7)
                painter.drawText(
                    self.rect().adjusted(16, 0, -16, 0),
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
        self.prompt = sentence()
        self.prompt.native.setStyleSheet(_PROMPT_STYLE)
        self.prompt.native.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 8)
        self.next_step = sentence()
        self.model = ModelSection(self, workspace)
        self.reference = ReferenceView()
        self.landmarks = TextTable(["Landmark", "State"])
        self.landmarks.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.landmarks.cellClicked.connect(lambda index, _: self.session.select(self._rows[index][0]))
        self._rows: list[list[int]] = []  # the landmarks of each row: one, or a curve's semilandmarks
        self._scheme: tuple[object, ...] = ()  # the names and paths that the rows are of
        self._looks: list[Look | None] = []  # of each row
        self._show_keys: Callable[[], None] = lambda: None
        self.help = self._help()
        points = beside(self.reference, self.landmarks, stretch=(4, 5))
        points.max_height = _MOST_ROOM
        body = stack(
            self.prompt,
            points,
            beside(
                push("Accept and go on (Enter)", self.tools.accept, primary=True),
                push("Undo", partial(replay, self.session.undo, "Undone")),
                push("Redo", partial(replay, self.session.redo, "Redone")),
                push("Keys…", lambda: self._show_keys()),
                stretch=(1,),
            ),
            self.help,
            QWidget(),
            stretch=(0, 100, 0, 0, 1),
        )
        fill(self, body)
        if workspace.pass_name:
            self.help.hide()
        self.session.changed.connect(self._on_changed)
        self.session.opened.connect(self._on_opened)
        self.assistant.updated.connect(self._on_changed)
        workspace.learner.state_changed.connect(self._show_next_step)
        workspace.timeline.changed.connect(self._show_next_step)
        self._on_opened()

    def join(self, workbench: Host) -> None:
        """The window knows the keys."""
        self._show_keys = workbench.show_keys

    def _help(self) -> Container:
        """What to do next with the whole set, and the model."""
        assistant = self.assistant
        self.model.add_switch("Propose points", True, self._set_proposing)
        self.model.add_switch("Refit as I drag", True, partial(setattr, assistant, "refits"))
        self.model.add_switch("Images are a sequence", False, partial(setattr, assistant, "sequence"))
        self.model.menu.addSeparator()
        self.model.menu.addAction("Plot my corrections…", self._show_corrections)
        return stack(
            heading("Next"),
            self.next_step,
            beside(
                push(
                    "Propose for all",
                    self.workspace.bulk.propose_all,
                    "Fill every unfinished image, then open the most doubtful",
                ),
                push("Suggest next", self.tools.suggest, "Go to the image that would teach the model most"),
            ),
            JobBar(self.jobs, PROPOSING_ALL, SUGGESTING),
            self.model.widget,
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
        self._show_next_step()

    def _show_next_step(self) -> None:
        workspace = self.workspace
        if workspace.timeline.video:
            self.next_step.value = workspace.timeline.next_step()
        else:
            self.next_step.value = status.next_step(workspace.learner, workspace.tools.defining)

    def _show_corrections(self) -> None:
        # Imported late, since matplotlib is slow to load.
        from workbench.evaluation.figures import errors
        from workbench.gui.widgets.plot import Plot

        dialog = QDialog(self, windowTitle="Corrections")
        plot = Plot(self.viewer)
        if counts := self.session.corrections():
            plot.show_drawing(partial(errors.corrections, counts=counts))
        else:
            plot.say("Accept an image, and this counts the points that you placed on it.")
        fill(dialog, stack(plot))
        dialog.finished.connect(plot.release)
        dialog.finished.connect(dialog.deleteLater)
        dialog.resize(560, 320)
        dialog.open()

    def changeEvent(self, event: QEvent) -> None:
        """The states' colours follow the theme."""
        super().changeEvent(event)
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange):
            QTimer.singleShot(0, self, self._colour_again)  # once the new colours have been applied

    def _colour_again(self) -> None:
        self._looks = [None] * len(self._rows)
        if self.isEnabled():  # it is not, once the project is closed
            self.touch()

    def _on_changed(self) -> None:
        if not (self.session.draft or self.session.passing):  # it would slow a drag, or a video that plays
            self.touch()

    def _show_landmarks(self) -> None:
        scheme = self.session.scheme
        if (scheme.names, scheme.paths) != self._scheme:
            self._scheme = scheme.names, scheme.paths
            owners = {name: curve for curve in scheme.curves for name in curve.semilandmarks}
            rows: dict[Contour | str, list[int]] = {}
            for index, name in enumerate(scheme.names):
                rows.setdefault(owners.get(name, name), []).append(index)
            self._rows = list(rows.values())
            self._looks = [None] * len(rows)
            self.landmarks.show_rows(
                [(each if isinstance(each, str) else f"{each.name} (curve)", "") for each in rows]
            )
        looks = looks_of(self.session.example)
        for row, own in enumerate(self._rows):
            look = min((looks[index] for index in own), key=_MOST_PRESSING.index)
            if look is not self._looks[row]:
                self._looks[row] = look
                self.landmarks.item(row, 1).setText(look.caption)
                self.landmarks.item(row, 1).setForeground(look.text_colour(self))
        if self.session.active is None:
            self.landmarks.clearSelection()
        else:
            self.landmarks.setCurrentCell([self.session.active in own for own in self._rows].index(True), 0)

    def refresh(self) -> None:
        """Show the current example's landmarks, and what to do with them."""
        session = self.session
        names = session.scheme.names
        self._show_landmarks()
        self.reference.wanted = "" if session.active is None else names[session.active]
        self.reference.update()
        self.prompt.value = self.tools.instruction()

"""The Review tab: a gallery of many images' points, to be accepted a page at a time."""

from functools import partial
from pathlib import Path

import numpy as np
from qtpy.QtCore import QElapsedTimer, QLineF, QPoint, QPointF, QSize, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPen
from qtpy.QtWidgets import QApplication, QScrollBar

from workbench.annotating.assistant.bulk import PROPOSING_ALL
from workbench.annotating.naming import differing_parts
from workbench.annotating.review import reviewing
from workbench.annotating.review.gallery import (
    Framing,
    Order,
    Shown,
    accept_landmark,
    can_be_framed,
    in_review_order,
    is_shown,
)
from workbench.annotating.workspace import Workspace
from workbench.data.example import Example, Key, State
from workbench.data.history import Change
from workbench.data.images import load_image
from workbench.errors import WorkbenchError
from workbench.evaluation.display import stretched
from workbench.evaluation.figures.pictures import picture_under
from workbench.geometry.pose import invert, transform
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.canvas.contrast import Adjustment
from workbench.gui.canvas.drawing import UNLIKELY, likely_points, looks_of
from workbench.gui.messages import log
from workbench.gui.panels.panel import Host, Panel
from workbench.gui.panels.sections.model import RenewButton
from workbench.gui.widgets.controls import JobBar, beside, drop_down, fill, labelled, push, sentence, stack
from workbench.gui.widgets.example_menu import example_menu
from workbench.gui.widgets.gallery import Draw, Gallery

_WHOLE = -1  # in place of a landmark's index
_SIZES = {"Small": 75, "Medium": 100, "Large": 170}  # screen pixels: the side of a square of a picture's area
_PATH = "#19b5d9"
_DOT = 0.042  # a point's diameter, as a share of a picture's side
_RING = 0.07  # the radius of the ring around the chosen landmark, likewise


def draw_example(
    root: Path, framing: Framing, edges: np.ndarray, adjustment: Adjustment, example: Example, size: QSize
) -> QImage:
    """An example upright in its frame, with its points in the colours of their states."""
    shape = size.height(), size.width()
    pose = framing.pose(example, shape)
    pixels = picture_under(load_image(root / example.key.image, example.key.frame), pose, shape)
    pixels = np.rint(255 * stretched(pixels, adjustment.limits(pixels))).astype(np.uint8)
    picture = QImage(pixels.tobytes(), *shape[::-1], 3 * shape[1], QImage.Format.Format_RGB888)
    picture = picture.convertToFormat(QImage.Format.Format_RGB32)
    places = transform(invert(pose), example.points)[:, ::-1] + 0.5
    side = float(np.sqrt(np.prod(shape)))
    # Many points are drawn smaller, or they would hide the object.
    dot = _DOT * side * min(1, (20 / len(places)) ** 0.3)
    looks = looks_of(example)
    is_likely = np.isfinite(likely_points(example)[:, 0])
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if framing.landmark is None:
            painter.setPen(QPen(QColor(_PATH), dot / 4))
            painter.drawLines([QLineF(*line.ravel()) for line in places[edges[is_likely[edges].all(axis=1)]]])
            places = places.clip(0, shape[::-1])  # so that a point which has strayed far is still seen
        for index in np.flatnonzero(np.isfinite(places[:, 0])):
            if looks[index] is UNLIKELY:
                painter.setPen(QPen(QColor(UNLIKELY.colour), dot / 4))
                painter.setBrush(Qt.BrushStyle.NoBrush)
            else:
                painter.setPen(QPen(QColor("#101010"), 0.6))
                painter.setBrush(QColor(looks[index].colour))
            painter.drawEllipse(QPointF(*places[index]), dot / 2, dot / 2)
        if framing.landmark is not None:
            painter.setPen(QPen(QColor(looks[framing.landmark].colour), dot / 3))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawEllipse(QPointF(*places[framing.landmark]), _RING * side, _RING * side)
    return picture


class ReviewPanel(Panel):
    """The order is set when the tab or a choice is opened, so that pictures stay put while one is corrected."""

    title = "Review"
    share = 0.55  # the image stays large enough to be corrected

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self._order: list[Key] = []
        self._short_names: dict[str, str] = {}
        self._since_accepting = QElapsedTimer()
        self._framing: Framing | None = None
        self._draw: Draw = lambda example, size: QImage()
        self.shown = drop_down(lambda: [(each.value, each) for each in Shown], self.refresh)
        self.landmark = drop_down(self._landmarks, self._on_landmark)
        self.order = drop_down(lambda: [(each.value, each) for each in Order], self.refresh)
        self.size_choice = drop_down(lambda: list(_SIZES.items()), self._show, value=_SIZES["Medium"])
        self.gallery = Gallery(self._caption, self._open)
        self.gallery.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.gallery.customContextMenuRequested.connect(self._show_menu)
        self.prompt = sentence()
        self.tally = sentence()
        self.renew = RenewButton(workspace)
        actions = beside(
            push("Propose for all", workspace.bulk.propose_all),
            self.renew.button,
            self.tally,
            push("Accept the selected", lambda: self._accept(self.gallery.selected())),
            push("Accept this page", self.accept_page, "Every picture that can be seen whole", primary=True),
            stretch=(0, 0, 1),
        )
        choices = beside(
            labelled("Show", self.shown),
            labelled("as", self.landmark),
            labelled("Order", self.order),
            labelled("Size", self.size_choice),
            stretch=(4, 4, 5, 3),
        )
        progress = JobBar(self.jobs, PROPOSING_ALL)
        fill(self, stack(choices, self.gallery, progress, actions, self.prompt, stretch=(0, 1)))
        self.prompt.native.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 2)
        self.session.edited.connect(self._on_edited)
        self.session.changed.connect(self._follow)
        canvas.layers.contrast.changed.connect(self._on_adjusted)
        workspace.assistant.updated.connect(self._follow)

    def join(self, workbench: Host) -> None:
        """Undo and the keys that change image also act on the gallery."""
        workbench.give_project_keys(self.gallery)

    def _caption(self, example: Example) -> tuple[str, str]:
        name = str(example.key._replace(image=self._short_names.get(example.key.image, example.key.image)))
        name = f"{name} ⇄" if example.mirrored else name
        if example.excluded or example.finished:
            return name, "excluded" if example.excluded else "done"
        return name, "" if example.doubt is None else f"{example.doubt:.1f}%"

    def _on_adjusted(self) -> None:
        if self.isVisible():
            self._set_drawing()
            self._show()

    def _set_drawing(self) -> None:
        project = self.session.project
        adjustment = self.canvas.layers.contrast.adjustment
        if self._framing:
            self._draw = partial(
                draw_example, project.root, self._framing, project.scheme.edges(), adjustment
            )

    def _landmarks(self) -> list[tuple[str, int]]:
        names = self.session.scheme.names
        return [("Whole objects", _WHOLE), *((f"Landmark {name}", index) for index, name in enumerate(names))]

    @property
    def _landmark(self) -> int | None:
        return None if self.landmark.value == _WHOLE else int(self.landmark.value)

    def _on_landmark(self) -> None:
        """Order one landmark's pictures by oddness, since an object's doubt says little about a single point."""
        self.order.value = Order.DOUBT if self._landmark is None else Order.SHAPE
        self.refresh()

    def refresh(self) -> None:
        """Frame and order the examples as they are now, and go to the top."""
        self.landmark.reset_choices()
        project = self.session.project
        examples = [each for each in project.examples.one_of_each() if can_be_framed(each)]
        self._order = []
        if examples:
            self._framing = Framing.of(examples).around(self._landmark)
            self._set_drawing()
            self._short_names = differing_parts({row.image for row in self.session.catalogue.rows})
            self._order = [each.key for each in in_review_order(examples, self._framing, self.order.value)]
        self._show()
        self.gallery.scrollToTop()
        self._follow()

    def _show(self) -> None:
        examples = self.session.project.examples
        shown = self.shown.value
        landmark = self._landmark
        items = [
            each for key in self._order if (each := examples.get(key)) and is_shown(each, shown, landmark)
        ]
        sides = self._framing.sides if self._framing else np.ones(2)
        height, width = np.rint(self.size_choice.value * sides / np.sqrt(sides.prod())).astype(int).tolist()
        self.gallery.absence = self._absence()
        self.gallery.show_items(items, self._draw, QSize(width, height))
        self.tally.value = f"{len(items):,} {'to review' if shown is Shown.PROPOSED else 'shown'}"

    def _absence(self) -> str:
        if self.shown.value is not Shown.PROPOSED:
            return "No image has such points yet."
        if all(each.finished for each in self.session.project.examples.one_of_each()):
            return "Every image is done. Check looks for mistakes, and Export writes the points."
        return "No proposal is waiting. Finish a few images in Place, then press Propose for all."

    def _on_edited(self, change: Change) -> None:
        if not self.isVisible():
            return
        # Frames are counted, since an image's objects are proposed together when it is opened.
        if change.scheme or change.blocks or len(change.moved_frames()) > 1 or not self._order:
            self.refresh()
        else:
            self._order = list(dict.fromkeys([*self._order, *change.examples]))
            self._show()

    def _follow(self) -> None:
        if self.isVisible() and not (self.session.draft or self.session.passing):
            self.prompt.value = f"{self.session.key}: {self.workspace.tools.instruction()}"
            self.gallery.current = self.session.key
            self.gallery.viewport().update()

    def _show_menu(self, place: QPoint) -> None:
        keys = [each.key for each in self.gallery.selected()]
        example_menu(self, self.workspace, keys).popup(self.gallery.viewport().mapToGlobal(place))

    def _open(self, example: Example) -> None:
        self.session.go_to(example.key)
        if self._landmark is not None:
            self.session.select(self._landmark)
            self.canvas.look_at_active()
        self.canvas.take_keyboard()

    def accept_page(self) -> None:
        """Accept every picture that can be seen whole."""
        # The second half of a double click would accept a page that no one has looked at.
        if (
            self._since_accepting.isValid()
            and self._since_accepting.elapsed() < QApplication.doubleClickInterval()
        ):
            return
        self._since_accepting.start()
        page = self.gallery.page()
        self._accept(page)
        if page and self.shown.value is not Shown.PROPOSED:
            self.gallery.verticalScrollBar().triggerAction(QScrollBar.SliderAction.SliderPageStepAdd)

    def _accept(self, examples: list[Example]) -> None:
        keys = [each.key for each in examples if is_shown(each, Shown.PROPOSED, self._landmark)]
        if not keys:
            raise WorkbenchError("There is no proposal among these. Ctrl and Shift select pictures.")
        missing_before = self._missing_count(keys)
        if self._landmark is None:
            count = reviewing.accept(self.session, keys)
        else:
            accept_landmark(self.session, keys, self._landmark)
            count = len(keys)
        hidden = self._missing_count(keys) - missing_before
        marked = (
            f", and marked {hidden} hidden {'point' if hidden == 1 else 'points'} as missing"
            if hidden
            else ""
        )
        log.info("Accepted %d%s. Undo takes it back.", count, marked)

    def _missing_count(self, keys: list[Key]) -> int:
        return sum(self.session.project.examples[key].count(State.MISSING) for key in keys)

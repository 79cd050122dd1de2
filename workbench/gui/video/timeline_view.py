"""A video from end to end: flags, a person's frames and doubt, over the course of one landmark."""

import numpy as np
from numpy.typing import ArrayLike
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QResizeEvent, QWheelEvent
from qtpy.QtWidgets import QSizePolicy, QWidget

from workbench.annotating.workspace import Workspace
from workbench.data.example import State
from workbench.gui.canvas.drawing import CHOSEN, LOOKS

# In screen pixels.
_MARGIN = (70, 8)  # left and right
_MARKS = 14  # the height of the row of flags and frames
_DOUBT = 26  # and of the row of doubt
_SCALE = 13  # and of the frame numbers
_SNAP = 4  # a press this near to a mark goes to its frame
_LETTER_HEIGHT = 10
_LEAST_FULL_DOUBT = 10.0  # the row's top, unless a frame has more
_FEWEST_FRAMES = 20  # in sight
_ZOOM_A_NOTCH = 1.3
_FLAG = LOOKS[State.MISSING].colour
_ANCHOR = LOOKS[State.PLACED].colour
_AXES = (("x", 1, "#3d9be9"), ("y", 0, "#cc79a7"))  # each one's name, place in a point, and colour


class TimelineView(QWidget):
    """A press or a drag goes to a frame, and the wheel zooms. It is painted afresh only when the video's points change."""

    scrubbed = Signal(int)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(minimumHeight=_MARKS + _DOUBT + _SCALE + 50)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.setToolTip(
            "Red: flags. Green: your frames. Rings: suggested frames.\nClick or drag to go to a frame; the wheel zooms."
        )
        self._session = workspace.session
        self._timeline = workspace.timeline
        self._tracking = workspace.tracking
        self._picture: QPixmap | None = None
        self._painted: tuple[object, ...] = ()  # what the picture is of
        self.frames = range(1)  # those in sight

    def outdate(self) -> None:
        """Paint everything again."""
        self._picture = None
        self.update()

    def show_all(self) -> None:
        """Bring the whole video into sight."""
        self.frames = range(max(len(self._timeline.doubt), 1))
        self.outdate()

    def follow(self) -> None:
        """Show which frame is current, and keep it in sight."""
        frame = self._session.key.frame
        if frame not in self.frames:
            self._look(frame - len(self.frames) // 2, len(self.frames))
        self.update()

    def _look(self, first: int, count: int) -> None:
        total = len(self._timeline.doubt)
        count = min(max(count, _FEWEST_FRAMES), total)
        first = min(max(first, 0), total - count)
        self.frames = range(first, first + count)
        self.outdate()

    @property
    def _width(self) -> int:
        return max(self.width() - sum(_MARGIN), 1)

    def across(self, frames: ArrayLike) -> np.ndarray:
        """Where frames lie, in screen pixels from the left."""
        return _MARGIN[0] + (np.asarray(frames) + 0.5 - self.frames.start) * self._width / len(self.frames)

    def _frame_at(self, across: float) -> int:
        index = int((across - _MARGIN[0]) / self._width * len(self.frames))
        return self.frames[min(max(index, 0), len(self.frames) - 1)]

    def _marks(self) -> dict[str, list[int]]:
        marks = {
            "suggested": self._tracking.suggestions(),
            "anchors": np.flatnonzero(self._timeline.anchors).tolist(),
            "flags": sorted({key.frame for key in self._timeline.flags}),
        }
        return {kind: [each for each in frames if each in self.frames] for kind, frames in marks.items()}

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Go to the frame under the pointer, or to a marked one beside it."""
        across = event.position().x()
        marked = np.array([frame for frames in self._marks().values() for frame in frames], int)
        gaps = np.abs(self.across(marked) - across)
        is_on_mark = len(marked) and gaps.min() <= _SNAP and event.position().y() <= _MARKS
        self.scrubbed.emit(int(marked[gaps.argmin()]) if is_on_mark else self._frame_at(across))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Follow a drag."""
        if event.buttons():
            self.scrubbed.emit(self._frame_at(event.position().x()))

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Zoom about the pointer."""
        held = self._frame_at(event.position().x())
        count = round(len(self.frames) / _ZOOM_A_NOTCH ** (event.angleDelta().y() / 120))
        count = max(count, _FEWEST_FRAMES)
        self._look(held - round((held - self.frames.start) * count / len(self.frames)), count)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Paint again at the new size."""
        self.outdate()

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the current frame's line over the picture."""
        if not self._timeline.video:
            return
        ink = self.palette().windowText().color()
        # A frame that lacks the individual leaves its course on show.
        individual = self._session.key.object or (self._painted[0] if self._painted else "")
        if individual not in self._session.catalogue.individuals(self._timeline.video):
            individual = self._session.key.object
        if self._picture is None or self._painted != (individual, ink):
            self._painted = (individual, ink)
            self._picture = self._paint(str(individual), ink)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setPen(QPen(QColor(CHOSEN), 1.5))
            across = float(self.across(self._session.key.frame))
            painter.drawLine(QLineF(across, 0, across, self.height() - _SCALE))

    def _paint(self, individual: str, ink: QColor) -> QPixmap:
        picture = QPixmap(self.size() * self.devicePixelRatioF())
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        picture.fill(Qt.GlobalColor.transparent)
        doubt = QRectF(_MARGIN[0], _MARKS, self._width, _DOUBT)
        plot = QRectF(
            doubt.left(), doubt.bottom() + 3, self._width, self.height() - doubt.bottom() - 3 - _SCALE
        )
        with QPainter(picture) as painter:
            font = self.font()
            font.setPixelSize(_LETTER_HEIGHT)
            painter.setFont(font)
            for box in (doubt, plot):
                painter.fillRect(box, QColor(128, 128, 128, 40))
            self._paint_doubt(painter, doubt, ink)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_marks(painter, ink)
            if len(self._session.scheme):
                self._paint_course(painter, plot, individual)
            self._paint_scale(painter, plot.bottom(), ink)
        return picture

    def _columns(self) -> np.ndarray:
        """The first of the frames in sight that each column of the screen stands for, counted from 0."""
        return np.unique(np.arange(self._width) * len(self.frames) // self._width)

    def _title(self, painter: QPainter, text: str, top: float, height: float, colour: QColor) -> None:
        painter.setPen(colour)
        box = QRectF(0, top, _MARGIN[0] - 4, height)
        painter.drawText(box, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, text)

    def _paint_doubt(self, painter: QPainter, box: QRectF, ink: QColor) -> None:
        self._title(painter, "Doubt", box.top(), box.height(), ink)
        firsts = self._columns()
        doubts = np.fmax.reduceat(self._timeline.doubt[self.frames.start : self.frames.stop], firsts)
        heights = np.maximum(box.height() * doubts / np.fmax.reduce(doubts, initial=_LEAST_FULL_DOUBT), 1)
        edges = box.left() + np.append(firsts, len(self.frames)) * box.width() / len(self.frames)
        colour = QColor(LOOKS[State.PROPOSED].colour)
        for left, right, height in zip(edges[:-1], edges[1:], heights, strict=True):
            if np.isfinite(height):
                painter.fillRect(QRectF(left, box.bottom() - height, max(right - left, 1), height), colour)

    def _paint_marks(self, painter: QPainter, ink: QColor) -> None:
        self._title(painter, "Marks", 0, _MARKS, ink)
        places = {
            kind: np.unique(self.across(frames).round()).tolist() for kind, frames in self._marks().items()
        }
        painter.setPen(QPen(ink, 1.3))
        for across in places["suggested"]:
            painter.drawEllipse(QPointF(across, _MARKS / 2), 4, 4)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(_ANCHOR))
        for across in places["anchors"]:
            painter.drawEllipse(QPointF(across, _MARKS / 2), 4, 4)
        painter.setBrush(QColor(_FLAG))
        for across in places["flags"]:
            painter.drawPolygon([QPointF(across - 4, 2), QPointF(across + 4, 2), QPointF(across, _MARKS)])

    def _paint_course(self, painter: QPainter, box: QRectF, individual: str) -> None:
        """Each axis fills the box. A column shows the least and greatest of its frames, so that no jump is lost."""
        course = self._timeline.course(individual, self.frames)
        firsts = self._columns()
        for row, (name, axis, colour) in enumerate(_AXES):
            values = course[:, axis]
            low = np.fmin.reduce(values)
            high = np.fmax.reduce(values)
            title = f"{name} {low:.0f}–{high:.0f}" if np.isfinite(low) else name
            self._title(painter, title, box.top() + row * box.height() / 2, box.height() / 2, QColor(colour))
            ends = np.column_stack(
                [np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)]
            ).ravel()
            heights = box.bottom() - 2 - (box.height() - 4) * (ends - low) / max(high - low, 1)
            corners = np.column_stack([np.repeat(self.across(firsts + self.frames.start), 2), heights])
            lines = np.hstack([corners[:-1], corners[1:] + 0.01])  # so that a lone frame shows as a dot
            painter.setPen(QPen(QColor(colour), 1.4, c=Qt.PenCapStyle.RoundCap))
            painter.drawLines([QLineF(*each) for each in lines[np.isfinite(lines).all(axis=1)].tolist()])

    def _paint_scale(self, painter: QPainter, top: float, ink: QColor) -> None:
        least = len(self.frames) * 70 / self._width  # frames between numbers, which need about 70 pixels each
        step = next(each * 10**power for power in range(8) for each in (1, 2, 5) if each * 10**power >= least)
        painter.setPen(ink)
        for frame in range(-(-self.frames.start // step) * step, self.frames.stop, step):
            across = float(self.across(frame))
            painter.drawLine(QLineF(across, top, across, top + 3))
            painter.drawText(QPointF(across + 2, top + _SCALE - 2), str(frame))

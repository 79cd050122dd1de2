"""A video from end to end: flags, a person's frames and doubt, over the plot of a landmark or a measurement."""

import numpy as np
from numpy.typing import ArrayLike
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QResizeEvent, QWheelEvent
from qtpy.QtWidgets import QSizePolicy, QWidget

from workbench.annotating.workspace import Workspace
from workbench.data.example import State
from workbench.gui.canvas.drawing import CHOSEN, LOOKS

# In screen pixels.
_MARGIN = (84, 8)  # left and right
_MARKS = 14  # the height of the row of flags and frames
_DOUBT = 26  # and of the row of doubt
_SCALE = 13  # and of the frame numbers
_SNAP = 4  # a press this near to a mark goes to its frame
_LETTER_HEIGHT = 10

_LEAST_FULL_DOUBT = 10.0  # the doubt at the top of its row, unless a frame has more
_FEWEST_FRAMES = 20  # in sight
_ZOOM_A_NOTCH = 1.3
_FLAG = LOOKS[State.MISSING].colour
_ANCHOR = LOOKS[State.PLACED].colour
_SERIES = ("#3d9be9", "#cc79a7")  # the colours of x, or of a measurement, and of y
_SPAN = QColor(255, 255, 255, 46)  # over the frames that are chosen for tracking
_FAINTEST_FLAG = 0.3  # the opacity of the least of the flags; the worst is solid
_MOST_POINTED = 20  # of the flags in sight, the worst that get a pointer; more would run together
_NUMBER_ROOM = 70  # screen pixels that a frame's number needs


class TimelineView(QWidget):
    """A press or a drag goes to a frame, a drag with Shift chooses frames to track, and the wheel zooms.

    It is painted afresh only when the video's points change.
    """

    scrubbed = Signal(int)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(minimumHeight=_MARKS + _DOUBT + _SCALE + 50)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.setToolTip(
            "Red: flags, the worst the strongest. Green: your frames. Rings: suggested frames.\n"
            "Click or drag to go to a frame, and Shift-drag to choose frames to track. The wheel zooms."
        )
        self._session = workspace.session
        self._timeline = workspace.timeline
        self._tracking = workspace.tracking
        self._picture: QPixmap | None = None
        self._painted: tuple[object, ...] = ()  # what the picture is of
        self._span_start: int | None = None  # the frame at which a drag with Shift began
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
            "flags": [each.worst for each in self._timeline.flags.all],
        }
        return {kind: [each for each in frames if each in self.frames] for kind, frames in marks.items()}

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Go to the frame under the pointer, or to a marked one beside it. With Shift, begin to choose frames."""
        across = event.position().x()
        is_choosing = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        self._span_start = self._frame_at(across) if is_choosing else None
        if is_choosing:
            self._tracking.choose_span(None)
            return
        marked = np.array([frame for frames in self._marks().values() for frame in frames], int)
        gaps = np.abs(self.across(marked) - across)
        is_on_mark = len(marked) and gaps.min() <= _SNAP and event.position().y() <= _MARKS
        self.scrubbed.emit(int(marked[gaps.argmin()]) if is_on_mark else self._frame_at(across))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Follow a drag."""
        frame = self._frame_at(event.position().x())
        if event.buttons() and self._span_start is None:
            self.scrubbed.emit(frame)
        elif event.buttons() and self._span_start is not None and frame != self._span_start:
            first, last = sorted((frame, self._span_start))
            self._tracking.choose_span(range(first, last + 1))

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
        # A frame that lacks the individual leaves its plot on show.
        individual = self._session.key.object or (self._painted[0] if self._painted else "")
        if individual not in self._session.catalogue.individuals(self._timeline.video):
            individual = self._session.key.object
        if self._picture is None or self._painted != (individual, ink):
            self._painted = (individual, ink)
            self._picture = self._paint(str(individual), ink)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            if span := self._tracking.span:
                left, right = self.across([span.start - 0.5, span.stop - 0.5]).clip(_MARGIN[0], None).tolist()
                painter.setPen(QPen(ink, 1))
                painter.setBrush(_SPAN)
                painter.drawRect(QRectF(left, 0, right - left, self.height() - _SCALE))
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
            self._paint_stretches(painter)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_marks(painter, ink)
            if len(self._session.scheme):
                self._paint_series(painter, plot, individual)
            self._paint_scale(painter, plot.bottom(), ink)
        return picture

    def _columns(self) -> np.ndarray:
        """The first of the frames in sight that each column of the screen stands for, counted from 0."""
        return np.unique(np.arange(self._width) * len(self.frames) // self._width)

    def _title(self, painter: QPainter, text: str, top: float, height: float, colour: QColor) -> None:
        painter.setPen(colour)
        box = QRectF(0, top, _MARGIN[0] - 4, height)
        painter.drawText(box, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, text)

    def _greatest(self, values: np.ndarray) -> np.ndarray:
        """For each column of the screen, the greatest of its frames' values, of those (frames,) of the whole video."""
        return np.fmax.reduceat(values[self.frames.start : self.frames.stop], self._columns())

    def _column_boxes(self, tops: np.ndarray, bottom: float) -> list[QRectF]:
        """A box in each column whose top is not NaN."""
        edges = self.across(np.append(self._columns(), len(self.frames)) + self.frames.start - 0.5)
        boxes = np.column_stack([edges[:-1], tops, np.maximum(np.diff(edges), 1), bottom - tops])
        return [QRectF(*each) for each in boxes[np.isfinite(tops)].tolist()]

    def _paint_doubt(self, painter: QPainter, box: QRectF, ink: QColor) -> None:
        """Frames that are tracked but still wait for their individuals' names are faint."""
        self._title(painter, "Doubt", box.top(), box.height(), ink)
        doubts = [self._greatest(each) for each in (self._tracking.provisional_doubt(), self._timeline.doubt)]
        full = np.fmax.reduce(np.concatenate(doubts), initial=_LEAST_FULL_DOUBT)
        painter.setPen(Qt.PenStyle.NoPen)
        for own, opacity in zip(doubts, (0.4, 1), strict=True):
            colour = QColor(LOOKS[State.PROPOSED].colour)
            colour.setAlphaF(opacity)
            painter.setBrush(colour)
            painter.drawRects(
                self._column_boxes(box.bottom() - np.maximum(box.height() * own / full, 1), box.bottom())
            )
        painter.setBrush(Qt.BrushStyle.NoBrush)

    def _paint_stretches(self, painter: QPainter) -> None:
        """The frames of each flag as a bar, in three strengths by rank."""
        spans = self._timeline.flags.spans
        count = len(self._timeline.doubt)
        painter.setPen(Qt.PenStyle.NoPen)
        for own, opacity in zip(
            np.array_split(spans, 3), np.linspace(1, _FAINTEST_FLAG, 3).tolist(), strict=True
        ):
            starts, stops = (np.bincount(ends.clip(0, count), minlength=count + 1) for ends in own.T)
            is_flagged = self._greatest(np.cumsum(starts - stops)) > 0
            colour = QColor(_FLAG)
            colour.setAlphaF(opacity)
            painter.setBrush(colour)
            painter.drawRects(self._column_boxes(np.where(is_flagged, _MARKS - 5, np.nan), _MARKS - 1))
        painter.setBrush(Qt.BrushStyle.NoBrush)

    def _paint_marks(self, painter: QPainter, ink: QColor) -> None:
        self._title(painter, "Marks", 0, _MARKS, ink)
        marks = self._marks()
        marks["flags"] = marks["flags"][:_MOST_POINTED]
        places = {kind: np.unique(self.across(frames).round()).tolist() for kind, frames in marks.items()}
        painter.setPen(QPen(ink, 1.3))
        for across in places["suggested"]:
            painter.drawEllipse(QPointF(across, _MARKS / 2), 4, 4)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(_FLAG))
        for across in places["flags"]:
            painter.drawPolygon([QPointF(across - 4, 1), QPointF(across + 4, 1), QPointF(across, _MARKS - 4)])
        painter.setBrush(QColor(_ANCHOR))
        for across in places["anchors"]:
            painter.drawEllipse(QPointF(across, _MARKS / 2), 4, 4)

    def _paint_series(self, painter: QPainter, box: QRectF, individual: str) -> None:
        """Each series fills the box. A column shows the least and greatest of its frames, so that no jump is lost."""
        series = self._timeline.series(individual)[self.frames.start : self.frames.stop]
        firsts = self._columns()
        titles = self._timeline.titles()
        share = box.height() / len(titles)
        # Smoothed lines are slow to draw, and gain nothing where each column has many frames.
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(firsts) == len(self.frames))
        for row, (title, values, colour) in enumerate(zip(titles, series.T, _SERIES, strict=False)):
            ends = np.column_stack(
                [np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)]
            ).ravel()
            low = np.fmin.reduce(ends)
            high = np.fmax.reduce(ends)
            if np.isfinite(low) and self._timeline.measurement:
                title = f"{low:.4g}–{high:.4g}\n{title}"
            elif np.isfinite(low):
                title = f"{title} {low:.0f}–{high:.0f}"
            self._title(painter, title, box.top() + row * share, share, QColor(colour))
            heights = box.bottom() - 2 - (box.height() - 4) * (ends - low) / ((high - low) or 1)
            corners = np.column_stack([np.repeat(self.across(firsts + self.frames.start), 2), heights])
            lines = np.hstack([corners[:-1], corners[1:] + 0.01])  # so that a lone frame shows as a dot
            painter.setPen(
                QPen(QColor(colour), 1.4 if len(firsts) == len(self.frames) else 1, c=Qt.PenCapStyle.RoundCap)
            )
            painter.drawLines([QLineF(*each) for each in lines[np.isfinite(lines).all(axis=1)].tolist()])

    def _paint_scale(self, painter: QPainter, top: float, ink: QColor) -> None:
        least = len(self.frames) * _NUMBER_ROOM / self._width  # frames between numbers
        step = next(each * 10**power for power in range(8) for each in (1, 2, 5) if each * 10**power >= least)
        painter.setPen(ink)
        for frame in range(-(-self.frames.start // step) * step, self.frames.stop, step):
            across = float(self.across(frame))
            painter.drawLine(QLineF(across, top, across, top + 3))
            painter.drawText(QPointF(across + 2, top + _SCALE - 2), str(frame))

"""Names and captions over the canvas. Qt draws them, as napari's text has no outline and few alphabets."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
from qtpy.QtCore import QEvent, QLineF, QObject, QPointF, Qt
from qtpy.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPaintEvent, QPen, QPixmap
from qtpy.QtWidgets import QWidget

# In screen pixels.
_LETTER_HEIGHT = 12
_OUTLINE = 3.0
_POINT_ROOM = 4  # around a point, that no text may cover
_GAPS = (6.0, 20.0, 38.0)  # from a point to its text, tried in turn; past the first, a line joins them
_LONGEST = 220.0
_OUTLINE_COLOUR = "#e6101010"
_TURNS = np.deg2rad([0, 45, -45, 90, -90, 135, -135, 180])  # from the way out of the shape, tried in turn


class Label(NamedTuple):
    """Text that belongs at a (row, column) of the image."""

    place: np.ndarray
    outward: np.ndarray  # the way from the middle of its object, in which it is best put
    text: str
    colour: str = "white"
    bold: bool = False


def arranged(
    places: np.ndarray, outward: np.ndarray, sizes: np.ndarray, points: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """Centres (count, 2) for boxes of `sizes` beside `places`, `outward` if they can be, in screen pixels as (down, across).

    Each lies within `room` (2,), and clear of `points` (n, 2) and the boxes before it; or else its centre is NaN.
    """
    centres = np.full_like(places, np.nan)
    is_taken = np.zeros(room + 1, bool)  # each pixel of the screen
    near_screen = ((points > -_POINT_ROOM) & (points < room + _POINT_ROOM)).all(axis=1)
    for down, across in np.rint(points[near_screen]).astype(int).tolist():
        rows = slice(max(down - _POINT_ROOM, 0), down + _POINT_ROOM)
        is_taken[rows, max(across - _POINT_ROOM, 0) : across + _POINT_ROOM] = True
    # In steps of an eighth of a turn, so that a name does not shiver as its point is dragged.
    angles = np.round(np.arctan2(outward[:, 0], outward[:, 1]) / (np.pi / 4))[:, None] * np.pi / 4 + _TURNS
    directions = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    all_tried = np.concatenate(
        [places[:, None] + gap * directions + np.round(directions) * sizes[:, None] / 2 for gap in _GAPS],
        axis=1,
    )
    all_inside = ((all_tried >= sizes[:, None] / 2) & (all_tried <= room - sizes[:, None] / 2)).all(axis=2)
    row_length = is_taken.shape[1]
    corners = np.floor(np.nan_to_num(all_tried - sizes[:, None] / 2)).astype(int)
    starts = corners @ (row_length, 1)  # of each box, in the flattened screen
    for number in np.flatnonzero(((places >= 0) & (places <= room)).all(axis=1)).tolist():
        height, width = (math.ceil(side) + 1 for side in sizes[number].tolist())
        probes = starts[number, :, None] + _probes(height, width, row_length)
        fits = all_inside[number] & ~is_taken.take(probes, mode="clip").any(axis=1)
        if fits[best := fits.argmax()]:
            centres[number] = all_tried[number, best]
            top, left = corners[number, best].tolist()
            is_taken[top : top + height, left : left + width] = True
    return centres


@lru_cache(maxsize=1024)
def _probes(height: int, width: int, row_length: int) -> np.ndarray:
    """Offsets, in the flattened screen, of pixels of a box that lie too close for a point's room to fit between."""
    rows, columns = (np.append(np.arange(0, side, 2 * _POINT_ROOM), side - 1) for side in (height, width))
    return np.add.outer(rows * row_length, columns).ravel()


@lru_cache(maxsize=1024)
def _picture(text: str, colour: str, bold: bool, ratio: float) -> QPixmap:
    """Text in a dark outline, by which it reads on any image."""
    font = QFont()
    font.setPixelSize(_LETTER_HEIGHT)
    font.setBold(bold)
    metrics = QFontMetricsF(font)
    text = metrics.elidedText(" ".join(text.split()), Qt.TextElideMode.ElideRight, _LONGEST)
    corner = QPointF(_OUTLINE / 2, metrics.ascent())
    picture = QPixmap(
        round(ratio * (metrics.horizontalAdvance(text) + _OUTLINE + 1)), round(ratio * (metrics.height() + 1))
    )
    picture.setDevicePixelRatio(ratio)
    picture.fill(Qt.GlobalColor.transparent)
    outline = QPainterPath()
    outline.addText(corner, font, text)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.strokePath(outline, QPen(QColor(_OUTLINE_COLOUR), _OUTLINE, j=Qt.PenJoinStyle.RoundJoin))
        painter.setFont(font)
        painter.setPen(QColor(colour))
        painter.drawText(corner, text)
    return picture


def _joining_lines(places: np.ndarray, boxes: np.ndarray) -> list[QLineF]:
    """A line to each of `boxes` (count, 2 corners, 2) that lies far from its place (count, 2)."""
    ways = np.clip(places, boxes[:, 0], boxes[:, 1]) - places
    gaps = np.linalg.norm(ways, axis=1)
    is_far = gaps > 2 * _GAPS[0]
    starts = places[is_far] + ways[is_far] * _GAPS[0] / gaps[is_far, None]
    ends = places[is_far] + ways[is_far]
    return [QLineF(*line) for line in np.hstack([starts[:, ::-1], ends[:, ::-1]]).tolist()]


class Lettering(QWidget):
    """A clear sheet over the canvas. `on_screen` takes (row, column) points to its (down, across)."""

    def __init__(self, canvas: QWidget, on_screen: Callable[[np.ndarray], np.ndarray]) -> None:
        super().__init__(canvas)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent")
        self._on_screen = on_screen
        self.labels: Sequence[Label] = ()
        self._points = np.zeros((0, 2))
        self.resize(canvas.size())
        canvas.installEventFilter(self)
        self.show()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Keep to the size of the canvas."""
        if event.type() == QEvent.Type.Resize:
            self.resize(event.size())
        return False

    def write(self, labels: Sequence[Label], points: np.ndarray) -> None:
        """Show labels clear of `points` (n, 2). Where there is no room for all, the first ones are shown."""
        if labels or self.labels:
            self.labels = labels
            self._points = points
            self.update()

    def laid_out(self) -> list[tuple[QPixmap, np.ndarray, np.ndarray]]:
        """Each label that has room: its picture, its place, and its box (2 corners, 2), as (down, across)."""
        if not self.labels:
            return []
        ratio = self.devicePixelRatioF()
        pictures = [_picture(each.text, each.colour, each.bold, ratio) for each in self.labels]
        sizes = np.array([(each.height(), each.width()) for each in pictures]) / ratio
        places = self._on_screen(np.array([each.place for each in self.labels]))
        outward = np.array([each.outward for each in self.labels])
        centres = arranged(
            places, outward, sizes, self._on_screen(self._points), np.array([self.height(), self.width()])
        )
        boxes = np.stack([centres - sizes / 2, centres + sizes / 2], axis=1)
        return list(compress(zip(pictures, places, boxes, strict=True), np.isfinite(centres[:, 0])))

    def paintEvent(self, event: QPaintEvent) -> None:
        """Lay the labels out for the view as it now is."""
        if not (labels := self.laid_out()):
            return
        pictures, places, boxes = zip(*labels, strict=True)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            lines = _joining_lines(np.array(places), np.array(boxes))
            for colour, width in ((_OUTLINE_COLOUR, 2.5), ("white", 1.0)):
                painter.setPen(QPen(QColor(colour), width))
                for line in lines:
                    painter.drawLine(line)
            for picture, (top, left) in zip(pictures, np.array(boxes)[:, 0].round().tolist(), strict=True):
                painter.drawPixmap(QPointF(left, top), picture)

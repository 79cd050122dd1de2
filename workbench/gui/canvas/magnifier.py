"""A lens that follows a dragged point, since the pointer hides the very place that matters."""

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPainterPath, QPaintEvent, QPen
from qtpy.QtWidgets import QWidget

from workbench.evaluation.display import stretched

# In screen pixels.
_RADIUS = 70
_GAP = 18  # between the point and the lens's box, each way
_CROSS = (4, 16)  # where the arms of the cross begin and end, so that its centre stays clear
_POWER = 3.0  # times the view's zoom
_LEAST_ZOOM = 2.0  # screen pixels across an image pixel, in the lens


class Magnifier(QWidget):
    """It lies over the canvas, and is hidden until `follow`."""

    def __init__(self, canvas: QWidget) -> None:
        super().__init__(canvas)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent")
        self.setFixedSize(2 * _RADIUS, 2 * _RADIUS)
        self._picture = QImage()
        self._frame = QRectF()  # where the picture lies in the lens
        self.hide()

    def follow(
        self,
        pixels: np.ndarray,
        limits: tuple[float, float],
        point: np.ndarray,
        on_screen: np.ndarray,
        zoom: np.ndarray,
    ) -> None:
        """Show the surroundings of a (row, column) that the view, at `zoom` (2,), has at (down, across) `on_screen`."""
        zoom = zoom * max(_POWER, _LEAST_ZOOM / zoom.min())
        first = np.clip(np.floor(point - _RADIUS / zoom), 0, pixels.shape[:2]).astype(int)
        end = np.clip(np.ceil(point + _RADIUS / zoom) + 1, 0, pixels.shape[:2]).astype(int)
        part = np.atleast_3d(stretched(pixels[first[0] : end[0], first[1] : end[1]], limits))
        rows, columns = part.shape[:2]
        rgb = np.ascontiguousarray(np.broadcast_to(255 * part, (rows, columns, 3)).round(), np.uint8)
        self._picture = QImage(rgb.tobytes(), columns, rows, 3 * columns, QImage.Format.Format_RGB888).copy()
        top, left = _RADIUS + (first - 0.5 - point) * zoom
        self._frame = QRectF(left, top, columns * zoom[1], rows * zoom[0])
        corner = on_screen - _GAP - 2 * _RADIUS
        down, across = np.where(corner < 0, on_screen + _GAP, corner).round().astype(int).tolist()
        self.move(across, down)
        self.show()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the picture in a ring, with a cross on the point."""
        centre = QPointF(_RADIUS, _RADIUS)
        marks = QPainterPath()
        marks.addEllipse(centre, _RADIUS - 2, _RADIUS - 2)
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.setClipPath(marks)
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.drawImage(self._frame, self._picture)
            painter.setClipping(False)
            for way in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
                marks.moveTo(centre + way * _CROSS[0])
                marks.lineTo(centre + way * _CROSS[1])
            painter.strokePath(marks, QPen(QColor("#101010"), 3))
            painter.strokePath(marks, QPen(QColor("white"), 1.2))

"""A grid of pictures of any number of things. Only those in sight are drawn, off the main thread."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from qtpy.QtCore import QModelIndex, QRect, QSize, QStringListModel, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from qtpy.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from workbench.errors import WorkbenchError
from workbench.gui.messages import attempt, log
from workbench.gui.widgets.tables import say_in_empty
from workbench.parallel import CORES

KEPT_BYTES = 64 * 2**20  # of pictures; those that were seen longest ago go first
_DRAWERS = min(CORES, 4)  # threads; each holds a whole decoded image
_GAP = 3  # screen pixels around a picture
_SELECTED = "#3d9be9"
_CURRENT = "#ff5fa2"

Draw = Callable[[Any, QSize], QImage]
"""Makes an item's picture, of about this size. It runs on another thread, and may raise `WorkbenchError`."""


class _Drawn(NamedTuple):
    item: Any
    draw: Draw
    size: QSize
    picture: QImage  # null if the image cannot be read


class _Painter(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        self.parent().paint_tile(painter, option, index.row())

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        return self.parent().gridSize()


class Gallery(QListView):
    """Shows immutable items that each have a `key`. A click calls `opens`; with Ctrl or Shift it selects."""

    _arrived = Signal(object)

    def __init__(self, caption: Callable[[Any], tuple[str, str]], opens: Callable[[Any], object]) -> None:
        """`caption` gives the name under an item's picture, and a word or a figure to go beside it."""
        super().__init__(flow=QListView.Flow.LeftToRight, uniformItemSizes=True)
        self.items: Sequence[Any] = ()
        self.current: object = None  # the key that is outlined
        self.absence = ""  # said when there are no items
        self._caption = caption
        self._opens = opens
        self._is_plain_press = False
        self._draw: Draw = lambda item, size: QImage()
        self._least_size = QSize(100, 100)
        self._picture_size = self._least_size
        self._kept: OrderedDict[object, _Drawn] = OrderedDict()
        self._lock = threading.Lock()
        self._wanted: list[_Drawn] = []  # to be drawn, the most urgent first
        self._under_way: set[object] = set()
        self._workers = 0
        self._pool = ThreadPoolExecutor(_DRAWERS, "workbench-gallery")
        # Empty strings, so that Qt lays out any number without calling Python.
        self.setModel(QStringListModel(self))
        self.setItemDelegate(_Painter(self))
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.clicked.connect(self._on_click)
        self._arrived.connect(self._keep)

    def show_items(self, items: Sequence[Any], draw: Draw, least_size: QSize) -> None:
        """Show these items, and keep the place and the selection. An old picture stays until its new one is there."""
        same_keys = len(items) == len(self.items) and all(
            new.key == old.key for new, old in zip(items, self.items, strict=True)
        )
        if draw is not self._draw:
            self._kept.clear()
        self.items = items
        self._draw = draw
        self._least_size = least_size
        if not same_keys:
            place = self.verticalScrollBar().value()
            self.model().setStringList([""] * len(items))
            self._fit_grid()
            self.doItemsLayout()
            self.verticalScrollBar().setValue(place)
        self._fit_grid()
        self.viewport().update()

    def _fit_grid(self) -> None:
        """Widen the pictures until the columns fill the view."""
        room = self.viewport().width() - 1
        width = room // max(room // (self._least_size.width() + 2 * _GAP), 1) - 2 * _GAP
        self._picture_size = self._least_size.scaled(max(width, 1), 2**15, Qt.AspectRatioMode.KeepAspectRatio)
        grid = self._picture_size + QSize(2 * _GAP, 2 * _GAP + self.fontMetrics().height())
        if grid != self.gridSize():
            self.setGridSize(grid)
        self.verticalScrollBar().setSingleStep(grid.height() // 3)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Fill the new width."""
        self._fit_grid()
        super().resizeEvent(event)

    def _rows_between(self, top: int, bottom: int) -> range:
        """The items whose tiles reach between two heights in the view."""
        grid = self.gridSize()
        if grid.isEmpty():
            return range(0)
        columns = max((self.viewport().width() - 1) // grid.width(), 1)
        first = (self.verticalOffset() + top) // grid.height()
        last = (self.verticalOffset() + bottom) // grid.height()
        return range(max(first * columns, 0), min((last + 1) * columns, len(self.items)))

    def _is_drawn(self, item: Any) -> bool:
        drawn = self._kept.get(item.key)
        return drawn is not None and drawn.item is item and drawn.size == self._pixel_size()

    def _pixel_size(self) -> QSize:
        return self._picture_size * self.devicePixelRatioF()

    @property
    def busy(self) -> bool:
        """Whether a picture in sight is still to come."""
        rows = self._rows_between(0, self.viewport().height())
        return self.isVisible() and not all(self._is_drawn(self.items[row]) for row in rows)

    def page(self) -> list[Any]:
        """The items whose whole pictures can be seen now. One that is cut off, or is not drawn yet, is not among them."""
        view = self.viewport().rect()
        return [
            item
            for row in self._rows_between(0, view.height())
            if view.contains(self._picture_rect(self.visualRect(self.model().index(row))))
            and self._is_drawn(item := self.items[row])
            and not self._kept[item.key].picture.isNull()
        ]

    def selected(self) -> list[Any]:
        """The selected items, in their order."""
        spans = sorted(self.selectionModel().selection(), key=lambda span: span.top())
        return [item for span in spans for item in self.items[span.top() : span.bottom() + 1]]

    def _on_click(self, index: QModelIndex) -> None:
        if self._is_plain_press:
            attempt(self._opens, self.items[index.row()])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Note whether this press opens, or only selects."""
        self._is_plain_press = event.button() == Qt.MouseButton.LeftButton and not event.modifiers()
        super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Two quick clicks are two clicks."""
        self.mousePressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint what is drawn, and ask for what is missing: this page, then the next."""
        super().paintEvent(event)
        if not self.items:
            say_in_empty(self, self.absence)
        height = self.viewport().height()
        page_bytes = 4 * self.viewport().width() * height * self.devicePixelRatioF() ** 2
        pages = 2 if 4 * page_bytes < KEPT_BYTES else 1  # the next page must not push this one out
        missing = [self.items[row] for row in self._rows_between(0, pages * height)]
        self._ask_for([item for item in missing if not self._is_drawn(item)])

    def _picture_rect(self, tile: QRect) -> QRect:
        return QRect(tile.left() + _GAP, tile.top() + _GAP, *self._picture_size.toTuple())

    def paint_tile(self, painter: QPainter, option: QStyleOptionViewItem, row: int) -> None:
        """Paint one item's picture and caption."""
        item = self.items[row]
        place = self._picture_rect(option.rect)
        painter.save()
        painter.setPen(self.palette().text().color())
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor(_SELECTED))
        if (drawn := self._kept.get(item.key)) is None:
            painter.fillRect(place, QColor(128, 128, 128, 40))
        elif drawn.picture.isNull():
            painter.drawText(place, Qt.AlignmentFlag.AlignCenter, "cannot be read")
        else:
            self._kept.move_to_end(item.key)
            painter.drawImage(place, drawn.picture)
        name, figure = self._caption(item)
        line = QRect(place.left(), place.bottom() + 1, place.width(), self.fontMetrics().height())
        room = line.width() - self.fontMetrics().horizontalAdvance(figure + "  ")
        painter.drawText(line, 0, self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideLeft, room))
        painter.drawText(line, Qt.AlignmentFlag.AlignRight, figure)
        if item.key == self.current:
            painter.setPen(QPen(QColor(_CURRENT), _GAP))
            painter.drawRect(place.adjusted(-1, -1, 1, 1))
        painter.restore()

    def _ask_for(self, items: Sequence[Any]) -> None:
        """Have these drawn, in place of those that were asked for before and may have scrolled out of sight."""
        with self._lock:
            if self._workers < 0:  # released
                return
            self._wanted = [
                _Drawn(item, self._draw, self._pixel_size(), QImage())
                for item in items
                if item.key not in self._under_way
            ]
            while self._workers < min(_DRAWERS, len(self._wanted)):
                self._workers += 1
                self._pool.submit(self._work)

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._wanted:
                    self._workers -= 1
                    return
                drawn = self._wanted.pop(0)
                self._under_way.add(drawn.item.key)
            try:
                drawn = drawn._replace(picture=drawn.draw(drawn.item, drawn.size))
            except WorkbenchError:
                pass  # its tile says so, and opening it says why
            except Exception:  # which the pool would swallow, leaving the gallery to wait for ever
                log.exception("The picture of %s could not be drawn.", drawn.item.key)
            self._arrived.emit(drawn)

    def _keep(self, drawn: _Drawn) -> None:
        with self._lock:
            self._under_way.discard(drawn.item.key)
        if drawn.draw is self._draw:
            self._kept[drawn.item.key] = drawn
            self._kept.move_to_end(drawn.item.key)
            in_sight = len(self._rows_between(0, self.viewport().height()))
            while len(self._kept) > in_sight and self.kept_bytes() > KEPT_BYTES:
                self._kept.popitem(last=False)
        self.viewport().update()

    def kept_bytes(self) -> int:
        """The memory that the pictures take."""
        return sum(each.picture.sizeInBytes() for each in self._kept.values())

    def release(self) -> None:
        """Stop drawing, before the widget is deleted."""
        with self._lock:
            self._wanted = []
        self._pool.shutdown()
        self._workers = -1

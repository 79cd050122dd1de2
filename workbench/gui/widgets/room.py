"""How the window's width is shared among the image list, the image and the tab on show."""

from collections.abc import Callable

from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget

WIDE = 0.72  # of the window, for a tab that needs the room more than the image does
# In screen pixels.
NARROW = 450  # a tab beside the image and the list
_LIST = 270
_COLUMN = 65  # added to the list's width for each measurement that is to be seen
_LEAST_WIDE = 1090  # at which Compare's table shows every column
_LEAST_CANVAS = 250


class Room(QObject):
    """Resizes the docks when a tab or the window asks for it, and calls `settled` once the image has its size."""

    def __init__(
        self, tabs: QWidget, window: QMainWindow, centre: QWidget, settled: Callable[[], None]
    ) -> None:
        super().__init__(tabs)
        self._tabs = tabs
        self._window = window
        self._list: QDockWidget | None = None
        self._share = 0.0
        self._columns = 0
        # Qt lays out docks later, so resizing waits for that, and fitting the image waits for the resizing.
        self._resizing = QTimer(self, singleShot=True, interval=0, timeout=self._resize)
        self._settling = QTimer(self, singleShot=True, interval=50, timeout=settled)
        window.installEventFilter(self)
        centre.installEventFilter(self)

    def give(self, share: float, image_list: QDockWidget, columns: int = 0) -> None:
        """Give the tab a share of the window in place of the list; or with 0, a narrow dock beside the list."""
        if (share, columns, image_list) != (self._share, self._columns, self._list):
            self._share = share
            self._columns = columns
            self._list = image_list
            image_list.setVisible(not share)
            self._resizing.start()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A share follows the window's width, and the image follows the canvas's."""
        if event.type() == QEvent.Type.Resize:
            if watched is not self._window:
                self._settling.start()
            elif self._share:
                self._resizing.start()
        return False

    def _resize(self) -> None:
        if self._list and self._tabs.parentWidget():
            width = max(int(self._share * self._window.width()), NARROW)
            if self._share == WIDE:
                width = max(width, min(_LEAST_WIDE, self._window.width() - _LEAST_CANVAS))
            widths = [width, _LIST + _COLUMN * self._columns]
            self._window.resizeDocks(
                [self._tabs.parentWidget(), self._list], widths, Qt.Orientation.Horizontal
            )
            self._settling.start()

"""How the window's width is shared among the image list, the image and the tab on show."""

from collections.abc import Callable

from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget

WIDE = 0.72  # of the window, for a tab that needs the room more than the image does
# In screen pixels.
NARROW = 450  # a tab beside the image and the list
_LIST = 304
_COLUMN = 65  # added to the list's width for each measurement that is to be seen
_LEAST_WIDE = 1090  # at which Compare's table shows every column
_LEAST_CANVAS = 250
_LIST_SHARE = 0.19  # of a large window, in which the list has room for more of its labels


class Room(QObject):
    """Resizes the docks when a tab or the window asks for it, and calls `settled` once the image has its size."""

    def __init__(
        self, tabs: QWidget, window: QMainWindow, centre: QWidget, settled: Callable[[], None]
    ) -> None:
        super().__init__(tabs)
        self._tabs = tabs
        self._window = window
        self._list: QDockWidget | None = None
        self._put_away: list[QDockWidget] = []  # the docks on the left that a wide tab has hidden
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
            if share:
                self._clear_the_left()
            else:
                self.bring_back()
                image_list.show()
                # It may share its place with another dock.
                QTimer.singleShot(0, image_list, image_list.raise_)
            self._resizing.start()

    def _clear_the_left(self) -> None:
        """Hide the list, and napari's own docks beside it, which would leave the image no width at all."""
        for dock in self._window.findChildren(QDockWidget):
            is_on_left = self._window.dockWidgetArea(dock) == Qt.DockWidgetArea.LeftDockWidgetArea
            if is_on_left and not (dock.isHidden() or dock.isFloating() or dock.isAncestorOf(self._tabs)):
                dock.hide()
                if dock is not self._list:
                    self._put_away.append(dock)

    def bring_back(self) -> None:
        """Show the docks of others that a wide tab has hidden."""
        for dock in self._window.findChildren(QDockWidget):  # some may have been deleted meanwhile
            if dock in self._put_away:
                dock.show()
        self._put_away = []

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
            list_width = max(int(_LIST_SHARE * self._window.width()), _LIST)
            widths = [width, list_width + _COLUMN * self._columns]
            self._window.resizeDocks(
                [self._tabs.parentWidget(), self._list], widths, Qt.Orientation.Horizontal
            )
            self._settling.start()

"""Qt tables of plain text."""

from collections.abc import Mapping, Sequence

from qtpy.QtCore import Qt
from qtpy.QtGui import QPainter, QPaintEvent
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView, QTableWidget, QTableWidgetItem

from workbench.gui.widgets.style import STYLE


def as_list(view: QTableView) -> None:
    """Make a table read as a compact list of rows."""
    view.setStyleSheet(STYLE)  # at once, since columns may be measured before the table is in the window
    view.verticalHeader().hide()
    view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + 6)
    view.horizontalHeader().setStretchLastSection(True)
    view.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
    view.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
    view.horizontalHeader().setHighlightSections(False)
    view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    view.setEditTriggers(QAbstractItemView.EditTrigger.DoubleClicked)
    view.setShowGrid(False)
    view.setWordWrap(False)


def say_in_empty(view: QAbstractItemView, text: str) -> None:
    """Paint a faint sentence in the middle of a view that has nothing to show. Call it in `paintEvent`."""
    with QPainter(view.viewport()) as painter:
        painter.setOpacity(0.7)
        flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
        painter.drawText(view.viewport().rect().adjusted(30, 0, -30, 0), flags, text)


class TextTable(QTableWidget):
    """Rows of plain text. A click on one leaves the keyboard with the image."""

    def __init__(self, header: Sequence[str] = (), absence: str = "") -> None:
        super().__init__()
        self.absence = absence  # said while there are no rows
        as_list(self)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.show_rows([], header)

    def show_rows(
        self, rows: Sequence[Sequence[str]], header: Sequence[str] = (), editable: int = -1, wide: int = -1
    ) -> None:
        """Replace the rows, and the header if one is given.

        `editable` and `wide` are columns; the wide one, or else the last, takes the room that is left.
        """
        blocked = self.blockSignals(True)
        if header:
            self.setColumnCount(len(header))
            self.setHorizontalHeaderLabels(header)
        self.setRowCount(len(rows))
        for index, cells in enumerate(rows):
            for place, content in enumerate(cells):
                item = QTableWidgetItem(content)
                if place != editable:
                    item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                self.setItem(index, place, item)
        self.horizontalHeader().setStretchLastSection(False)  # or the last column never narrows
        self.resizeColumnsToContents()
        if wide < 0:
            self.horizontalHeader().setStretchLastSection(True)
        else:
            self.horizontalHeader().setSectionResizeMode(wide, QHeaderView.ResizeMode.Stretch)
        self.blockSignals(blocked)

    def explain(self, tips: Mapping[str, str]) -> None:
        """Give each column whose title begins with a key of `tips` that key's tip."""
        for item in map(self.horizontalHeaderItem, range(self.columnCount())):
            item.setToolTip(next((tip for title, tip in tips.items() if item.text().startswith(title)), ""))

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the rows, or say why there are none."""
        super().paintEvent(event)
        if self.absence and not self.rowCount():
            say_in_empty(self, self.absence)

    def chosen_rows(self) -> list[int]:
        """In the order that they were selected."""
        return [index.row() for index in self.selectionModel().selectedRows()]

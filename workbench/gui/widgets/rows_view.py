"""A table of any size, whose columns sort by their values."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QTableView, QWidget

from workbench.data.images import natural_order
from workbench.gui.messages import attempt
from workbench.gui.widgets.tables import as_list

Row = Sequence[Any]


def _rank(cell: Any) -> tuple[int, Any]:
    """Numbers by size, then text in natural order, then gaps."""
    if isinstance(cell, Real):
        return (2, 0) if math.isnan(cell) else (0, cell)
    return 1, natural_order(str(cell))


class _Rows(QAbstractTableModel):
    """Formats a cell only when it is shown."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.header: Sequence[str] = ()
        self.rows: Sequence[Row] = ()  # which may make each row only when it is asked for
        self.as_text: Callable[[Row], Sequence[str]] = list

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.header)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        horizontal = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return self.header[section] if horizontal else None

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        return self.as_text([self.rows[index.row()][index.column()]])[0]

    def sort(self, place: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= place < len(self.header):
            self.beginResetModel()
            descending = order == Qt.SortOrder.DescendingOrder
            self.rows = sorted(self.rows, key=lambda row: _rank(row[place]), reverse=descending)
            self.endResetModel()


class RowsView(QTableView):
    """A click on a row calls `opens` with its cells by column name."""

    def __init__(self, opens: Callable[[dict[str, Any]], object]) -> None:
        super().__init__()
        self._rows = rows = _Rows(self)
        self.setModel(rows)
        as_list(self)
        self.horizontalHeader().setResizeContentsPrecision(30)
        self.setSortingEnabled(True)
        self.clicked.connect(
            lambda index: attempt(opens, dict(zip(rows.header, rows.rows[index.row()], strict=True)))
        )

    def show_rows(
        self, header: Sequence[str], rows: Sequence[Row], as_text: Callable[[Row], Sequence[str]]
    ) -> None:
        """Replace the table. `as_text` turns cells into what is shown."""
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self._rows.beginResetModel()
        self._rows.header = header
        self._rows.rows = rows
        self._rows.as_text = as_text
        self._rows.endResetModel()
        self.resizeColumnsToContents()

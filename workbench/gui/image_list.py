"""The list of images, with their status, measurements and labels."""

import math
from pathlib import Path
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QInputDialog, QTableView, QWidget

from workbench.annotating import details
from workbench.annotating.session import Session
from workbench.data.example import Example, State
from workbench.data.files import relative_path
from workbench.data.history import Change
from workbench.data.images import natural_order, read_header
from workbench.errors import WorkbenchError
from workbench.exchange.side_tables import read_labels
from workbench.gui.canvas import LOOKS
from workbench.gui.questions import ask_to_open, confirm
from workbench.gui.widgets import as_list, attempt, button, column, log, menu_button, row, text
from workbench.morphometrics.measurements import measure, values_of
from workbench.morphometrics.units import Lengths, square_points

_FIXED = ("Image", "Status", "Doubt")
_IMAGE, _STATUS, _DOUBT = range(len(_FIXED))
_COLOURS = {
    "done": State.PLACED,
    "begun": State.ACCEPTED,
    "proposed": State.PROPOSED,
    "absent": State.MISSING,
    "unreadable": State.MISSING,
}


class _Rows(QAbstractTableModel):
    """Reads the session as rows are shown, so that its size does not matter."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self.session = session
        self.keys = session.order
        self.labels: list[str] = []
        self.measurements = [each.name for each in session.scheme.measurements]

    @property
    def first_label(self) -> int:
        return len(_FIXED) + len(self.measurements)

    def rowCount(self, parent: Any = None) -> int:
        return len(self.keys)

    def columnCount(self, parent: Any = None) -> int:
        return self.first_label + len(self.labels)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        horizontal = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return [*_FIXED, *self.measurements, *self.labels][section] if horizontal else None

    def cell(self, example: Example, place: int) -> str:
        if place == _IMAGE:
            return f"{example.key} ⇄" if example.mirrored else str(example.key)
        if place == _STATUS:
            return details.status(self.session, example)
        if place == _DOUBT:
            return "" if example.doubt is None or example.finished else f"{example.doubt:.1f}"
        if place < self.first_label:
            return str(measure(self.session.scheme, example).get(self.measurements[place - len(_FIXED)], ""))
        return example.labels.get(self.labels[place - self.first_label], "")

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        wanted = role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole)
        measured = len(_FIXED) <= index.column() < self.first_label
        coloured = role == Qt.ItemDataRole.ForegroundRole and (measured or index.column() == _STATUS)
        if not (wanted or coloured):
            return None
        example = self.session.project.examples.get(self.keys[index.row()])
        if not example:
            return None
        if measured and coloured:  # a value that rests on points which no one has reviewed
            return QColor(LOOKS[State.PROPOSED].colour) if example.count(State.PROPOSED) else None
        content = self.cell(example, index.column())
        return content if wanted else QColor(LOOKS[_COLOURS.get(content, State.UNPLACED)].colour)

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() >= self.first_label else flags

    def setData(self, index: QModelIndex, value: Any, role: int = 0) -> bool:
        attempt(
            details.set_labels,
            self.session,
            {self.keys[index.row()]: {self.labels[index.column() - self.first_label]: value}},
        )
        return True

    def sort(self, place: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if len(_FIXED) <= place < self.first_label:
            self._sort_by_measurement(
                self.measurements[place - len(_FIXED)], order == Qt.SortOrder.DescendingOrder
            )
            return

        def rank(example: Example) -> Any:
            if place != _DOUBT:
                return natural_order(self.cell(example, place))
            return -1 if example.finished or example.doubt is None else example.doubt

        self.session.sort(rank if place > _IMAGE else None, reverse=order == Qt.SortOrder.DescendingOrder)

    def _sort_by_measurement(self, name: str, descending: bool) -> None:
        """By value in one unit, with the examples that have none last either way."""
        examples = list(self.session.project.examples.values())
        ranks = {}
        for example, points, factor in zip(
            examples, square_points(examples), Lengths.of(examples).factors, strict=True
        ):
            value = values_of(self.session.scheme, points, factor)[name]
            ranks[example.key] = math.inf if math.isnan(value) else -value if descending else value
        self.session.sort(lambda example: ranks[example.key])


class ImageList(QWidget):
    """Every example in the session's order. Its current row is the current example."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._rows = _Rows(session, self)
        self._tally = text()
        self.view = QTableView()
        self.view.setModel(self._rows)
        as_list(self.view)
        self.view.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header = self.view.horizontalHeader()
        header.setResizeContentsPrecision(30)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(self._rows.sort)
        actions = {
            "Add a label column…": self._add_label,
            "Import labels from a table…": self._import_labels,
            "Add another object on this image": lambda: details.add_object(session),
            "Remove this object": lambda: details.remove_object(session),
            "Find this absent image…": self._relink,
        }
        steps = (
            button("◀ B", lambda: session.step(-1), "Previous image"),
            button("N ▶", lambda: session.step(1), "Next image"),
        )
        self.setLayout(column((self.view, 1), self._tally, row(*steps, menu_button("Edit", actions))))
        self.layout().setContentsMargins(4, 4, 4, 4)
        self._finished = {key for key, each in session.project.examples.items() if each.finished}
        self._add_columns([name for each in session.project.examples.values() for name in each.labels])
        self._reset()
        self.view.selectionModel().currentRowChanged.connect(self._on_row)
        self.view.selectionModel().selectionChanged.connect(self._on_selection)
        session.opened.connect(self._follow)
        session.reordered.connect(self._reset)
        session.edited.connect(self._on_edited)

    def _add_columns(self, names: list[str]) -> None:
        if (labels := list(dict.fromkeys([*self._rows.labels, *names]))) != self._rows.labels:
            self._rows.beginResetModel()
            self._rows.labels = labels
            self._rows.endResetModel()
            self._reset()

    def _reset(self) -> None:
        self._rows.beginResetModel()
        self._rows.keys = self.session.order
        self._rows.measurements = [each.name for each in self.session.scheme.measurements]
        self._rows.endResetModel()
        self.view.resizeColumnsToContents()
        self.view.setColumnWidth(0, min(self.view.columnWidth(0), 150))
        self.view.setColumnWidth(1, self.view.fontMetrics().horizontalAdvance("proposed") + 14)
        self._follow()

    def _follow(self) -> None:
        index = self.session.order.index(self.session.key)
        if self.view.currentIndex().row() != index:
            # Said outright, since Qt would extend the selection while Ctrl or Shift is down, as for an undo.
            flags = QItemSelectionModel.SelectionFlag
            self.view.selectionModel().setCurrentIndex(
                self._rows.index(index, 0), flags.ClearAndSelect | flags.Rows
            )
        self._tally.setText(f"{len(self._finished)} of {len(self.session.order)} done")
        self.view.viewport().update()

    def _on_row(self, index: QModelIndex) -> None:
        if index.isValid() and (key := self._rows.keys[index.row()]) != self.session.key:
            attempt(self.session.go_to, key)

    def _on_selection(self) -> None:
        spans = self.view.selectionModel().selection()
        self.session.selected_keys = [
            key for span in spans for key in self._rows.keys[span.top() : span.bottom() + 1]
        ]

    def _on_edited(self, change: Change) -> None:
        if change.scheme and change.scheme[0].measurements != change.scheme[1].measurements:
            self._reset()
        examples = self.session.project.examples
        for key in examples.keys() | self._finished if change.scheme else change.examples:
            done = key in examples and examples[key].finished
            if done:
                self._finished.add(key)
            else:
                self._finished.discard(key)
        self._add_columns([name for _, after in change.examples.values() if after for name in after.labels])
        for place in range(len(_FIXED), self._rows.first_label):
            self.view.resizeColumnToContents(place)
        self._follow()

    def _add_label(self) -> None:
        name, accepted = QInputDialog.getText(self, "Add a label column", "Its name, such as species:")
        if accepted and name.strip():
            self._add_columns([name.strip()])
            log.info("Double-click a cell of the new column to fill it.")

    def _import_labels(self) -> None:
        if path := ask_to_open(
            self, "Import labels", self.session.project.root, "Tables (*.csv *.tsv *.txt *.xlsx)"
        ):
            labels = read_labels(path, self.session.project.image_set())
            replaced = details.labels_replaced(self.session, labels)
            if replaced and not confirm(
                self, f"{path.name} would change {replaced} of this project's labels."
            ):
                return
            details.set_labels(self.session, labels)
            log.info("Labelled %d examples.", len(labels))

    def _relink(self) -> None:
        project = self.session.project
        key = self.session.key
        if self.session.pixels is not None:
            raise WorkbenchError(f"{key.image} is not absent.")
        if path := ask_to_open(self, f"Where is {Path(key.image).name}?", project.root):
            read_header(path)
            name = relative_path(path, project.root)
            self.session.apply(project.relink(key.image, name))
            self.session.go_to(key._replace(image=name))

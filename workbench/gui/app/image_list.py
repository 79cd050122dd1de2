"""The list of images, with their status, measurements and labels."""

import math
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, QModelIndex, QPoint, Qt
from qtpy.QtWidgets import QTableView, QWidget

from workbench.annotating import details
from workbench.annotating.assistant.batch import doubt_of
from workbench.annotating.summaries import Summaries
from workbench.annotating.tools import objects
from workbench.annotating.workspace import Workspace
from workbench.data.example import Example, Key, State
from workbench.data.files import relative_path
from workbench.data.history import Change
from workbench.data.images import natural_order, read_header
from workbench.errors import WorkbenchError
from workbench.gui.app.label_dialog import LabelsFromNames
from workbench.gui.canvas.drawing import LOOKS
from workbench.gui.messages import attempt, log
from workbench.gui.widgets.controls import (
    Question,
    beside,
    drop_down,
    fill,
    labelled,
    menu_button,
    push,
    sentence,
    stack,
)
from workbench.gui.widgets.example_menu import example_menu
from workbench.gui.widgets.questions import ask_to_open, confirm
from workbench.gui.widgets.style import STYLE
from workbench.gui.widgets.tables import as_list
from workbench.io.read.side_tables import read_labels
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
# Each choice of the filter, and the words of `details.status` that it lets through.
_STATUSES = {
    "Any status": (),
    "Unfinished": ("", "begun", "proposed"),
    "Not begun": ("",),
    "Proposed": ("proposed",),
    "Begun": ("begun",),
    "Done": ("done", "empty"),
    "Excluded": ("excluded",),
    "Unreadable": ("absent", "unreadable"),
}
# In screen pixels.
_CELL_ROOM = 14  # that a column needs beyond its text
_SPARE = 4  # for names that are a little wider than the first rows', which alone are measured
_WIDEST_NAME = 160
_ANY_LABEL = ("Any label", ("", ""))


class _ImageRows(QAbstractTableModel):
    """Reads the session as rows are shown, so that its size does not matter."""

    def __init__(self, summaries: Summaries, parent: QWidget) -> None:
        super().__init__(parent)
        self._list = parent
        self.summaries = summaries
        self.session = session = summaries.session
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
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == Qt.ItemDataRole.ToolTipRole and section == _DOUBT:
            return "How far off the proposed points may be, as a share of the object's size"
        titles = [*_FIXED, *self.measurements, *self.labels]
        return titles[section] if role == Qt.ItemDataRole.DisplayRole else None

    def cell(self, row: Key, place: int) -> str:
        example = self.summaries.example(row)
        if place == _IMAGE and (frames := self.session.catalogue.videos.get(row.image)):
            return f"▶ {row.image} ({len(frames)})"
        if place == _IMAGE:
            return f"{row} ⇄" if example.mirrored else str(row)
        if place == _STATUS:
            return self.summaries.status(row)
        if place == _DOUBT:
            doubt = self.summaries.doubt(row)
            return "" if doubt is None else f"{doubt:.1f}%"
        if place < self.first_label:
            return str(measure(self.session.scheme, example).get(self.measurements[place - len(_FIXED)], ""))
        return example.labels.get(self.labels[place - self.first_label], "")

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole and index.column() == _IMAGE:  # a long name is cut short
            return f"<span>{escape(str(self.keys[index.row()]))}</span>"
        wanted = role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole)
        measured = len(_FIXED) <= index.column() < self.first_label
        coloured = role == Qt.ItemDataRole.ForegroundRole and (measured or index.column() == _STATUS)
        if not (wanted or coloured):
            return None
        row = self.keys[index.row()]
        if row not in self.session.project.examples:
            return None
        if measured and coloured:  # a value that rests on points which no one has reviewed
            return (
                LOOKS[State.PROPOSED].text_colour(self._list)
                if self.summaries.example(row).count(State.PROPOSED)
                else None
            )
        content = self.cell(row, index.column())
        return content if wanted else LOOKS[_COLOURS.get(content, State.UNPLACED)].text_colour(self._list)

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() >= self.first_label else flags

    def setData(self, index: QModelIndex, value: Any, role: int = 0) -> bool:
        label = {self.labels[index.column() - self.first_label]: value}
        attempt(details.label_rows, self.session, [self.keys[index.row()]], label)
        return True

    def sort(self, place: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if len(_FIXED) <= place < self.first_label:
            self._sort_by_measurement(
                self.measurements[place - len(_FIXED)], order == Qt.SortOrder.DescendingOrder
            )
            return

        descending = order == Qt.SortOrder.DescendingOrder
        if place == _DOUBT:
            self.session.sort(doubt_of, descending)
        elif place > _IMAGE:
            ranks = {row: natural_order(self.cell(row, place)) for row in self.session.catalogue.rows}
            self.session.sort(lambda example: ranks[self.session.catalogue.row_of(example.key)], descending)
        else:
            self.session.sort(None, descending)

    def _sort_by_measurement(self, name: str, descending: bool) -> None:
        """By value in one unit, with the examples that have none last either way."""
        examples = list(self.session.project.examples.one_of_each())
        ranks = {}
        for example, points, factor in zip(
            examples, square_points(examples), Lengths.of(examples).factors, strict=True
        ):
            value = values_of(self.session.scheme, points, factor, example.mirrored)[name]
            ranks[example.key] = math.inf if math.isnan(value) else -value if descending else value
        self.session.sort(lambda example: ranks[example.key])


class ImageList(QWidget):
    """A row for each object of a picture, and for each video. Its current row holds the current example."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setStyleSheet(STYLE)
        self.workspace = workspace
        self.session = session = workspace.session
        self._summaries = Summaries(session)
        self._rows = _ImageRows(self._summaries, self)
        self.tally = sentence()
        self.status = drop_down(lambda: list(_STATUSES), self._filter, tooltip="List only these images")
        self.label = drop_down(
            self._label_choices, self._filter, tooltip="List only the images with this label"
        )
        self.view = QTableView(contextMenuPolicy=Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.setModel(self._rows)
        as_list(self.view)
        self.view.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.view.customContextMenuRequested.connect(self._show_menu)
        header = self.view.horizontalHeader()
        header.setResizeContentsPrecision(30)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(self._rows.sort)
        actions = {
            "Add a label column…": self._add_label,
            "Make labels from file names…": lambda: LabelsFromNames(self, session).open(),
            "Import labels from a table…": self._import_labels,
            "Add another object on this image": lambda: objects.add_object(session),
            "Rename this object…": self._rename,
            "Delete this object": lambda: objects.delete_object(session),
            "Find this absent image…": self._relink,
        }
        buttons = beside(
            push("◀ Back", lambda: session.step(-1), "The previous image (B)"),
            push("Next ▶", lambda: session.step(1), "The next image (N)"),
            menu_button("Edit", actions),
        )
        filters = beside(labelled("List", self.status), self.label, stretch=(5, 4))
        fill(self, stack(filters, self.view, self.tally, buttons, stretch=(0, 1)), margin=6)
        self._add_columns(self._summaries.label_names)
        self._reset()
        self.view.selectionModel().currentRowChanged.connect(self._on_row)
        self.view.selectionModel().selectionChanged.connect(self._on_selection)
        session.opened.connect(self._on_opened)
        session.reordered.connect(self._reset)
        session.edited.connect(self._on_edited)

    def _label_choices(self) -> list[tuple[str, tuple[str, str]]]:
        return [
            _ANY_LABEL,
            *((f"{name}: {value}", (name, value)) for name, value in self._summaries.label_values()),
        ]

    def _filter(self) -> None:
        """Rows stay as they are worked on, until a filter is chosen again."""
        session = self.session
        statuses = _STATUSES[self.status.value]
        name, value = self.label.value

        def is_wanted(example: Example) -> bool:
            has_label = not name or example.labels.get(name) == value
            return has_label and (not statuses or details.status(session, example) in statuses)

        session.show_only(is_wanted if statuses or name else None)
        if session.order and session.catalogue.row_of(session.key) not in session.order:
            session.go_to(session.order[0])
        self.view.setFocus()

    def _show_menu(self, place: QPoint) -> None:
        example_menu(self, self.workspace, self.session.selected_rows, are_rows=True).popup(
            self.view.viewport().mapToGlobal(place)
        )

    def _add_columns(self, names: list[str]) -> None:
        if (labels := list(dict.fromkeys([*self._rows.labels, *names]))) != self._rows.labels:
            self._reset(labels)

    def _reset(self, labels: list[str] | None = None) -> None:
        """Show the rows and columns as they now are. A selection of several rows stays."""
        selected = set(self.session.selected_rows)
        self._rows.beginResetModel()
        self._rows.labels = labels or self._rows.labels
        self._rows.keys = self.session.order
        self._rows.measurements = [each.name for each in self.session.scheme.measurements]
        self._rows.endResetModel()
        self._size_columns()
        self._follow()
        if len(selected) > 1 and self.session.catalogue.row_of(self.session.key) in selected:
            self._select(selected)

    def _size_columns(self) -> None:
        view = self.view
        view.horizontalHeader().setStretchLastSection(False)  # or the last column never narrows
        view.resizeColumnsToContents()
        view.setColumnWidth(_IMAGE, min(view.columnWidth(_IMAGE) + _SPARE, _WIDEST_NAME))
        for column, widest in ((_STATUS, "proposed"), (_DOUBT, "Doubt")):
            view.setColumnWidth(column, view.fontMetrics().horizontalAdvance(widest) + _CELL_ROOM)
        view.horizontalHeader().setStretchLastSection(True)

    def _select(self, rows: set[Key]) -> None:
        selection = QItemSelection()
        first = 0
        for is_chosen, run in groupby(self._rows.keys, rows.__contains__):
            count = len(list(run))
            if is_chosen:
                selection.select(self._rows.index(first, 0), self._rows.index(first + count - 1, 0))
            first += count
        flags = QItemSelectionModel.SelectionFlag
        self.view.selectionModel().select(selection, flags.ClearAndSelect | flags.Rows)

    def _on_opened(self) -> None:
        if not self.session.passing:
            self._follow()

    def _follow(self) -> None:
        catalogue = self.session.catalogue
        row = catalogue.row_of(self.session.key)
        shown = self._rows.keys
        index = shown.index(row) if row in shown else -1
        if self.view.currentIndex().row() != index:
            # Said outright, since Qt would extend the selection while Ctrl or Shift is down, as for an undo.
            flags = QItemSelectionModel.SelectionFlag
            self.view.selectionModel().setCurrentIndex(
                self._rows.index(index, 0), flags.ClearAndSelect | flags.Rows
            )
        self._on_selection()
        filtered = f"; {len(shown)} listed" if len(shown) < len(catalogue.rows) else ""
        self.tally.value = f"{self._summaries.done} of {len(catalogue.rows)} done{filtered}"
        self.view.viewport().update()

    def _on_row(self, index: QModelIndex) -> None:
        session = self.session
        if index.isValid() and (key := self._rows.keys[index.row()]) != session.catalogue.row_of(session.key):
            attempt(session.go_to, key)

    def _on_selection(self) -> None:
        spans = self.view.selectionModel().selection()
        self.session.selected_rows = [
            key for span in spans for key in self._rows.keys[span.top() : span.bottom() + 1]
        ]

    def _on_edited(self, change: Change) -> None:
        if change.scheme and change.scheme[0].measurements != change.scheme[1].measurements:
            self._reset()
        if change.blocks or any(
            (before and before.labels) != (after and after.labels)
            for before, after in change.examples.values()
        ):
            self._add_columns(self._summaries.label_names)
            chosen = self.label.value
            self.label.reset_choices()
            if self.label.value != chosen:  # no image has it any more
                self._filter()
        for place in range(len(_FIXED), self._rows.first_label):
            self.view.resizeColumnToContents(place)
        self._follow()

    def _add_label(self) -> None:
        def add(name: str = "") -> None:
            """The new column's name, such as species. Double-click one of its cells to fill it."""
            if not name.strip():
                raise WorkbenchError("The label needs a name.")
            self._add_columns([name.strip()])

        Question(self, "Add a label column", add).open()

    def _rename(self) -> None:
        def rename(name: str = self.session.key.object) -> None:
            """A name for this object, such as female. In a video, it holds in every frame."""
            objects.rename(self.session, name)

        Question(self, "Rename this object", rename).open()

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

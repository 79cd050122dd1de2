"""The dialog that makes labels from file names and folders."""

from magicgui.widgets import LineEdit
from qtpy.QtWidgets import QDialog, QWidget

from workbench.annotating import details
from workbench.annotating.naming import SEPARATORS, NameParts
from workbench.annotating.session import Session
from workbench.gui.messages import log
from workbench.gui.widgets.controls import beside, dialog_buttons, fill, heading, push, sentence, stack, tick
from workbench.gui.widgets.questions import confirm
from workbench.gui.widgets.tables import TextTable

_PREVIEWED = 50  # images, spread over the set
_VALUES_SHOWN = 4
_NAME = 2  # the column in which a part is named


class LabelsFromNames(QDialog):
    """Cuts the names into parts, lets the user name the parts, and shows the labels before they are made."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, windowTitle="Labels from names")
        self._session = session
        self._images = list(dict.fromkeys(row.image for row in session.catalogue.rows))
        self.separators = LineEdit(value=SEPARATORS, label="Cut names at each of")
        self.separators.changed.connect(self._cut)
        self.at_digits = tick("Also between letters and digits", False, lambda _: self._cut())
        self.parts = TextTable(["Part", "Its values", "Label (type a name, or leave it empty)"])
        self.names: list[LineEdit] = []
        self.preview = TextTable()
        self.warning = sentence()
        self.make = push("Make the labels", self._make, primary=True)
        body = stack(
            sentence("File names and folders are cut into parts. Name each part that should become a label."),
            beside(stack(self.separators, labels=True), self.at_digits),
            self.parts,
            heading("Preview"),
            self.preview,
            self.warning,
            dialog_buttons(self, self.make),
            stretch=(0, 0, 2, 0, 3),
        )
        fill(self, body, margin=14)
        self.finished.connect(self.deleteLater)
        self.resize(740, 540)
        self._cut()

    def _cut(self) -> None:
        self._parts = parts = NameParts(self._images, self.separators.value, self.at_digits.value)
        rows = []
        for place in range(parts.count):
            values = parts.values(place)
            more = f" … ({len(values):,} in all)" if len(values) > _VALUES_SHOWN else ""
            is_folder = place < parts.folder_count
            title = f"Folder {place + 1}" if is_folder else f"Name, part {place - parts.folder_count + 1}"
            rows.append([title, ", ".join(values[:_VALUES_SHOWN]) + more, ""])
        self.parts.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 12)
        self.parts.show_rows(rows)
        self.names = [LineEdit() for _ in rows]
        for place, box in enumerate(self.names):
            self.parts.setCellWidget(place, _NAME, box.native)
            box.native.setPlaceholderText("not used")
            box.changed.connect(self._show_preview)
        others = parts.others
        self.warning.value = (
            f"These get no label, since their names have another number of parts: {len(others):,}, such as {others[0]}."
            if others
            else ""
        )
        self._show_preview()

    def _show_preview(self) -> None:
        labels = list(self._parts.labels([box.value for box in self.names]).items())
        columns = list(labels[0][1])
        some = labels[:: max(len(labels) // _PREVIEWED, 1)]
        self.preview.show_rows([[image, *own.values()] for image, own in some], ["Image", *columns])
        self.make.enabled = bool(columns)

    def _make(self) -> None:
        session = self._session
        of_image = self._parts.labels([box.value for box in self.names])
        rows = [row for row in session.catalogue.rows if row.image in of_image]
        labels = {key: of_image[row.image] for row in rows for key in session.catalogue.keys_of(row)}
        replaced = details.labels_replaced(session, labels)
        if replaced and not confirm(self, f"This would change {replaced} of this project's labels."):
            return
        details.set_labels(session, labels)
        log.info("Labelled %d images. Undo takes it back.", len(of_image))
        self.accept()

"""The list of keys."""

from collections.abc import Mapping

from qtpy.QtWidgets import QDialog, QGridLayout, QWidget

from workbench.gui.widgets.controls import beside, fill, heading, sentence, stack

_COLUMNS = 3
_KEY_STYLE = "background: #38808080; border-radius: 3px; padding: 1px 5px"


class KeysDialog(QDialog):
    """Each key beside what it does, in groups. It can stay open while the user works."""

    def __init__(self, parent: QWidget, groups: Mapping[str, Mapping[str, str]]) -> None:
        """`groups` has, under each heading, what each key does."""
        super().__init__(parent, windowTitle="Keys and mouse")
        columns = [QWidget() for _ in range(_COLUMNS)]
        grids = [QGridLayout(each) for each in columns]
        for title, keys in groups.items():
            _add_group(min(grids, key=QGridLayout.rowCount), title, keys)
        for grid in grids:
            grid.setVerticalSpacing(3)
            grid.setRowStretch(grid.rowCount(), 1)
        footer = sentence("To change a key, open File → Preferences → Shortcuts.")
        fill(self, stack(beside(*columns), footer), margin=10)
        self.finished.connect(self.deleteLater)


def _add_group(grid: QGridLayout, title: str, keys: Mapping[str, str]) -> None:
    grid.addWidget(heading(title).native, grid.rowCount(), 0, 1, 2)
    for key, does in keys.items():
        row = grid.rowCount()
        for column, text in enumerate((key, does)):
            label = sentence(text).native
            label.setWordWrap(False)
            label.setStyleSheet("" if column else _KEY_STYLE)
            grid.addWidget(label, row, column)

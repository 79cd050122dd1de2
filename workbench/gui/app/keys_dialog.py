"""The list of keys."""

from collections.abc import Mapping

from qtpy.QtWidgets import QDialog, QWidget

from workbench.gui.widgets.controls import fill, sentence, stack
from workbench.gui.widgets.tables import TextTable


class KeysDialog(QDialog):
    """Each key beside what it does. It can stay open while the user works."""

    def __init__(self, parent: QWidget, keys: Mapping[str, str]) -> None:
        super().__init__(parent, windowTitle="Keys and mouse")
        pairs = [*keys.items(), ("", "")]
        half = len(pairs) // 2
        self.table = TextTable(["Key", "Does", "Key", "Does"])
        self.table.show_rows(
            [(*left, *right) for left, right in zip(pairs[:half], pairs[half:], strict=False)]
        )
        fill(
            self,
            stack(self.table, sentence("To change a key, open File → Preferences → Shortcuts.")),
            margin=10,
        )
        self.finished.connect(self.deleteLater)
        self.resize(680, 500)

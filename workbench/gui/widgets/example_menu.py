"""The menu of what can be done to several examples at once, for the image list and the gallery."""

from collections.abc import Sequence
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QMenu, QWidget

from workbench.annotating import details
from workbench.annotating.review import reviewing
from workbench.annotating.workspace import Workspace
from workbench.data.example import EXCLUDED, Key
from workbench.errors import WorkbenchError
from workbench.gui.messages import Action, attempt, log
from workbench.gui.widgets.controls import Question, typed_number


def example_menu(parent: QWidget, workspace: Workspace, keys: Sequence[Key], are_rows: bool = False) -> QMenu:
    """Each entry is one step of undo. The menu deletes itself once it has been shown.

    With `are_rows`, the keys are rows of the list, in which a video's first key stands for all of its examples.
    """
    session = workspace.session
    is_excluded = all(session.project.examples[key].excluded for key in keys)

    def every_key() -> Sequence[Key]:
        return [key for row in keys for key in session.catalogue.keys_of(row)] if are_rows else keys

    def label_all(name: str, value: str) -> None:
        if are_rows:
            details.label_rows(session, keys, {name: value})
        else:
            details.set_labels(session, {key: {name: value} for key in keys})

    def accept() -> None:
        count = reviewing.accept(session, every_key())
        log.info("%s", f"Accepted {count}. Undo takes that back." if count else "None has a whole proposal.")

    def set_label(label: str = "", value: str = "") -> None:
        """Give the selected images this value of a label, such as species. An empty value removes it."""
        if not label.strip():
            raise WorkbenchError("The label needs a name.")
        label_all(label.strip(), value)

    def set_scale(pixels: str = "1", length: str = "", unit: str = "mm") -> None:
        """So many pixels across the selected images are this length."""
        details.set_pixel_width(session, typed_number(length) / typed_number(pixels), unit, keys)

    entries: dict[str, Action] = {
        "Accept": accept,
        "Propose again": lambda: workspace.bulk.propose_again(every_key()),
        "Include again" if is_excluded else "Exclude from training and analysis": partial(
            label_all, EXCLUDED[0], "" if is_excluded else EXCLUDED[1]
        ),
        "Mirror": lambda: reviewing.mirror(session, every_key()),
        "Set a label…": lambda: Question(parent, "Set a label", set_label).open(),
        "Set the scale…": lambda: Question(parent, "Set the scale", set_scale).open(),
    }
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for title, action in entries.items():
        menu.addAction(title, partial(attempt, action)).setEnabled(bool(keys))
    return menu

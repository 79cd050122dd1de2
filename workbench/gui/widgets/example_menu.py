"""The menu of what can be done to several examples at once, for the image list and the gallery."""

from collections.abc import Sequence
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QMenu, QWidget

from workbench.annotating import details
from workbench.annotating.review import reviewing
from workbench.annotating.workspace import Workspace
from workbench.data.example import Key
from workbench.errors import WorkbenchError
from workbench.gui.messages import Action, attempt, log
from workbench.gui.widgets.controls import Question, typed_number


def example_menu(parent: QWidget, workspace: Workspace, keys: Sequence[Key]) -> QMenu:
    """Each entry is one step of undo. The menu deletes itself once it has been shown."""
    session = workspace.session
    examples = [session.project.examples[key] for key in keys]
    is_excluded = all(each.excluded for each in examples)

    def accept() -> None:
        count = reviewing.accept(session, keys)
        log.info("%s", f"Accepted {count}. Undo takes that back." if count else "None has a whole proposal.")

    def set_label(label: str = "", value: str = "") -> None:
        """Give the selected images this value of a label, such as species. An empty value removes it."""
        if not label.strip():
            raise WorkbenchError("The label needs a name.")
        details.set_labels(session, {key: {label.strip(): value} for key in keys})

    def set_scale(pixels: str = "1", length: str = "", unit: str = "mm") -> None:
        """So many pixels across the selected images are this length."""
        details.set_pixel_width(session, typed_number(length) / typed_number(pixels), unit, keys)

    entries: dict[str, Action] = {
        "Accept": accept,
        "Propose again": partial(workspace.bulk.propose_again, keys),
        "Include again" if is_excluded else "Exclude from training and analysis": partial(
            reviewing.exclude, session, keys, not is_excluded
        ),
        "Mirror": partial(reviewing.mirror, session, keys),
        "Set a label…": lambda: Question(parent, "Set a label", set_label).open(),
        "Set the scale…": lambda: Question(parent, "Set the scale", set_scale).open(),
    }
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for title, action in entries.items():
        menu.addAction(title, partial(attempt, action)).setEnabled(bool(keys))
    return menu

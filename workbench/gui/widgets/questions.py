"""Asking the user: for a file to open or to save, and before work is replaced."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget

from workbench.data.project import Project
from workbench.errors import WorkbenchError
from workbench.gui.messages import in_window_words

TITLE = "AAM Workbench"


def ask(parent: QWidget, question: str, answers: Sequence[str]) -> str | None:
    """The answer that was pressed, or None for Cancel, which is what Enter and Esc give."""
    box = QMessageBox(
        parent, text=in_window_words(question), textFormat=Qt.TextFormat.PlainText, windowTitle=TITLE
    )
    buttons = {answer: box.addButton(answer, QMessageBox.ButtonRole.AcceptRole) for answer in answers}
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.exec()
    return next((answer for answer, button in buttons.items() if button is box.clickedButton()), None)


def confirm(parent: QWidget, question: str, answer: str = "Replace") -> bool:
    """Whether the user pressed `answer`, and not Cancel."""
    return ask(parent, question, [answer]) is not None


def ask_to_open(parent: QWidget, title: str, folder: Path, kinds: str = "") -> Path | None:
    """A file that exists, or None. `kinds` is a Qt filter, such as "Models (*.aam)"."""
    name = QFileDialog.getOpenFileName(parent, title, str(folder), kinds)[0]
    return Path(name) if name else None


def ask_for_name(
    parent: QWidget, title: str, suggestion: Path, kinds: Mapping[str, str]
) -> tuple[Path, str] | None:
    """The path as it was typed, and the chosen one of {kind: suffix}. The dialog asks if that path exists."""
    filters = {f"{kind} (*{suffix})": kind for kind, suffix in kinds.items()}
    name, chosen = QFileDialog.getSaveFileName(parent, title, str(suggestion), ";;".join(filters))
    return (Path(name), filters.get(chosen, next(iter(kinds)))) if name else None


def ask_to_save(
    parent: QWidget, title: str, project: Project, name: str, kinds: Mapping[str, str]
) -> Path | None:
    """A path for a model, table or figure, which ends in one of the suffixes of {kind: suffix}.

    A file that is there already was asked about, and it is none of the project's images or annotation files.
    """
    chosen = ask_for_name(parent, title, (project.root / name).resolve(), kinds)
    if not chosen:
        return None
    typed, kind = chosen
    path = typed if typed.suffix.lower() in kinds.values() else typed.with_name(typed.name + kinds[kind])
    if not path.exists():
        return path
    images = {
        project.root / image for image in project.examples.images() if Path(image).suffix == path.suffix
    }
    if any(each.exists() and each.samefile(path) for each in (*project.image_set().sources, *images)):
        raise WorkbenchError(
            f"{path.name} is one of this project's images or annotation files; choose another name."
        )
    return path if path == typed or confirm(parent, f"{path.name} exists. Replace it?") else None

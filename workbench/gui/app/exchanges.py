"""Masks out and in, and the export for R or MorphoJ."""

from pathlib import Path
from typing import Annotated

from qtpy.QtWidgets import QFileDialog, QWidget

from workbench.annotating.workspace import Workspace
from workbench.data.image_set import ImageSet
from workbench.data.scheme import MAX_LANDMARKS
from workbench.errors import WorkbenchError
from workbench.gui.messages import log
from workbench.gui.widgets.controls import Question
from workbench.gui.widgets.questions import ask_for_name
from workbench.gui.widgets.writing import write_in_background
from workbench.io.masks import read_masks, write_masks
from workbench.io.write.for_statistics import export_for_statistics

_READING = "Reading masks"


def _beside_project(workspace: Workspace, suffix: str) -> Path:
    """Outside the project's folder, where it would be taken for images or annotations."""
    root = workspace.project.root.resolve()
    return root.parent / (root.name + suffix)


def export_statistics(window: QWidget, workspace: Workspace) -> None:
    """Ask for a name, and write the TPS file with its sliders and covariates."""
    suggestion = _beside_project(workspace, "-shapes.tps")
    if chosen := ask_for_name(window, "Export for R or MorphoJ", suggestion, {"TPS": ".tps"}):
        path = chosen[0] if chosen[0].suffix else chosen[0].with_suffix(".tps")

        def done(written: tuple[list[Path], list[str]]) -> None:
            files, notes = written
            log.info("Exported %s. %s", ", ".join(each.name for each in files), " ".join(notes))

        write_in_background(window, workspace, path, lambda *given: export_for_statistics(*given[:3]), done)


def export_masks(window: QWidget, workspace: Workspace) -> None:
    """Ask for a folder's name, and write a label mask of each image's closed outlines in it."""
    if chosen := ask_for_name(
        window, "Name a folder for the masks", _beside_project(workspace, "-masks"), {"Folder": ""}
    ):
        folder = chosen[0]
        write_in_background(
            window,
            workspace,
            folder,
            lambda *given: write_masks(*given[:3]),
            lambda notes: log.info("Exported %s. %s", folder.name, " ".join(notes)),
        )


def import_masks(window: QWidget, workspace: Workspace) -> None:
    """Ask for a folder of label masks, and make outlines of them as one step of undo."""
    folder = QFileDialog.getExistingDirectory(
        window, "Import a folder of masks", str(workspace.project.root.parent)
    )
    session = workspace.session

    def read(semilandmarks: Annotated[int, {"min": 1, "max": MAX_LANDMARKS}] = 32) -> None:
        """Each value in the masks becomes an outline. A new outline gets this many points."""
        images = session.project.image_set()

        def land(found: tuple[ImageSet, list[str]]) -> None:
            outlined, notes = found
            now = session.project.image_set()
            if (now.scheme, now.examples) != (images.scheme, images.examples):
                raise WorkbenchError(
                    "The project changed while the masks were being read; import them again."
                )
            session.become("Import masks", outlined)
            session.go_to(session.key)
            log.info("Imported the masks. Undo takes it back. %s", " ".join(notes))

        log.info("Reading the masks…")
        workspace.jobs.start(_READING, lambda _: read_masks(images, folder, semilandmarks), land)

    if folder:
        Question(window, "Import masks", read).open()

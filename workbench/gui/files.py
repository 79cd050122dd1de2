"""Opening, importing and exporting from the window."""

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QBoxLayout, QFileDialog

import workbench_samples
from workbench.annotating.workspace import Workspace
from workbench.contracts.formats import ReadOptions
from workbench.data.project import FILE_NAME, SUFFIX
from workbench.errors import WorkbenchError
from workbench.exchange.export import SourceError, export_set
from workbench.exchange.parsing import formats
from workbench.exchange.projects import ReadOnlyError, import_change, mark_imported, open_project
from workbench.exchange.samples import sample_folder
from workbench.exchange.sources import Reading
from workbench.gui.dialogs import ImportDialog, PluginsDialog
from workbench.gui.widgets import (
    Action,
    ask_to_open,
    ask_to_save,
    button,
    confirm,
    log,
    menu_button,
    row,
)
from workbench.modelling.model_file import load_model

if TYPE_CHECKING:
    from workbench.gui.window import Workbench


class Files:
    def __init__(self, window: "Workbench") -> None:
        self.window = window

    def buttons(self) -> QBoxLayout:
        opening: dict[str, Action] = {
            "A folder of images…": self._choose_folder,
            "A project or annotation file…": self._choose_file,
            **{
                f"The synthetic sample: {name}": partial(self._open_sample, name)
                for name in workbench_samples.NAMES
            },
        }
        return row(
            menu_button("Open", opening),
            button("Import…", self._choose_import),
            button("Export…", self._export),
            None,
            button("Plugins", lambda: PluginsDialog(self.window).open()),
        )

    def take(self, path: Path) -> None:
        """Whatever was dropped: a model is loaded, annotations are imported, and a folder or project is opened."""
        if self.window.workspace and path.suffix.lower() == ".aam":
            self.window.workspace.adopt(load_model(path))
            log.info("%s is now the working model.", path.name)
        elif (
            self.window.workspace
            and path.is_file()
            and any(path.suffix.lower() in each.suffixes for each in formats())
        ):
            self.offer_import(path)
        else:
            self.open(path)

    def open(self, source: Path, options: ReadOptions | None = None, place: Path | None = None) -> None:
        try:
            self.window.show_project(*open_project(source, place, options))
        except ReadOnlyError as error:
            log.error("%s", error)
            title = "This folder cannot be written. Where shall the project be kept?"
            if chosen := ask_to_save(self.window, title, Path.home() / FILE_NAME, {"Project": SUFFIX}):
                self.open(source, options, chosen[0])
        except WorkbenchError as error:
            if options or "--" not in str(error):
                raise
            # It names a switch, which the preview offers.
            log.error("%s", error)
            ImportDialog(
                self.window, self.window.viewer, source, None, lambda _, chosen: self.open(source, chosen)
            ).open()

    def _required(self) -> Workspace:
        if not self.window.workspace:
            raise WorkbenchError("Open a folder of images first.")
        return self.window.workspace

    def _open_sample(self, name: str) -> None:
        self.open(sample_folder(name))

    def _choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self.window, "Open a folder of images"):
            self.open(Path(folder))

    def _choose_file(self) -> None:
        if path := ask_to_open(self.window, "Open a project or annotation file", Path.cwd()):
            self.open(path)

    def _choose_import(self) -> None:
        if path := ask_to_open(self.window, "Import annotations", self._required().project.root):
            self.offer_import(path)

    def offer_import(self, path: Path) -> None:
        workspace = self._required()

        def take(reading: Reading, options: ReadOptions) -> None:
            workspace.session.apply(import_change(workspace.project, reading.images))
            mark_imported(workspace.project, reading.images)
            workspace.session.go_to(workspace.session.key)
            log.info("Imported %d examples from %s. Undo takes it back.", len(reading.images), path.name)

        ImportDialog(self.window, self.window.viewer, path, workspace.project.image_set(), take).open()

    def _export(self) -> None:
        kinds = {each.name: each.suffixes[0] for each in formats() if each.can_write()}
        if chosen := ask_to_save(
            self.window, "Export the annotations", self._required().project.root / "export", kinds
        ):
            self.export(*chosen)

    def export(self, path: Path, format: str | None = None) -> bool:
        images = self._required().project.image_set()
        try:
            losses = export_set(images, path, format)
        except SourceError:
            if not confirm(self.window, f"{path.name} is where the annotations came from. Replace it?"):
                return False
            losses = export_set(images, path, format, replace_source=True)
        log.log(
            logging.WARNING if losses else logging.INFO, "%s", " ".join([f"Exported {path.name}.", *losses])
        )
        return True

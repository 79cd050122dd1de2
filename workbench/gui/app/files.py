"""Opening, importing and exporting from the window. Dialogs that plot are imported late, so that it opens sooner."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import napari
from qtpy.QtWidgets import QFileDialog, QWidget

from workbench.annotating.workspace import Workspace
from workbench.contracts.read_options import OptionNeeded, ReadOptions
from workbench.data.database import ReadOnlyError
from workbench.data.example import Key
from workbench.data.files import relative_path
from workbench.data.kept_examples import MODEL_SUFFIX
from workbench.data.project import FILE_NAME, SUFFIX, Project
from workbench.errors import WorkbenchError
from workbench.gui.app import exchanges, napari_layers, team
from workbench.gui.messages import Action, log, window_name
from workbench.gui.panels.sections.model import choose_model, offer_model, save_model
from workbench.gui.widgets.questions import ask, ask_for_name, ask_to_open, confirm
from workbench.io.outputs import OverwriteError, SourceError, output_format
from workbench.io.parsing import formats, recognises
from workbench.io.projects import open_project, sample_folder
from workbench.io.read.sources import Reading
from workbench.io.write.export import export_set

_OPEN = "Open"
_MERGE = "Merge it into this project"


def is_source(path: Path) -> bool:
    """Whether a path is a folder, a project or an annotation file."""
    return path.is_dir() or path.suffix.lower() == SUFFIX or recognises(path)


class Files:
    """The commands that take or give a file. `show_project` is how the window takes a newly opened project."""

    def __init__(
        self,
        window: QWidget,
        viewer: napari.Viewer,
        workspace: Callable[[], Workspace | None],
        show_project: Callable[[Project, Path | None], object],
    ) -> None:
        self._window = window
        self._viewer = viewer
        self._workspace = workspace
        self._show_project = show_project

    def action_for_drop(self, path: Path) -> Action | None:
        """What to do with a dropped path; None if it is nothing of ours, and so napari's to open."""
        workspace = self._workspace()
        if not workspace and path.suffix.lower() == MODEL_SUFFIX:
            return partial(self._open_for_model, path)
        if not workspace:
            return partial(self.open, path) if is_source(path) else None
        if path.suffix.lower() == MODEL_SUFFIX:
            return partial(offer_model, self._window, workspace, path)
        if path.is_dir() or path.suffix.lower() == SUFFIX:
            return partial(self._offer_project, path)
        key = Key(relative_path(path, workspace.project.root))
        if key in workspace.project.examples:
            return partial(workspace.session.go_to, key)
        return partial(self.offer_import, path) if recognises(path) else None

    def _open_for_model(self, path: Path) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, f"Which images is {path.name} for?"):
            self.open(Path(folder))
            offer_model(self._window, self._required(), path)

    def choose_model(self) -> None:
        """Ask for a saved model, and propose with it."""
        choose_model(self._window, self._first_pass())

    def save_model(self) -> None:
        """Ask for a name, and save the project's model."""
        save_model(self._window, self._first_pass())

    def annotate_layer(self) -> None:
        """Annotate an image layer that is in the viewer already. One that has no file is saved to one first."""
        layer = napari_layers.chosen_image(self._viewer)
        path = napari_layers.file_of(layer)
        if not path:
            title = f"Choose a folder in which to keep '{layer.name}' and its points"
            if not (folder := QFileDialog.getExistingDirectory(self._window, title)):
                return
            path = napari_layers.save_as_image(layer, Path(folder))
        self.open(path.parent)
        workspace = self._required()
        key = Key(relative_path(path, workspace.project.root))
        if own := workspace.session.catalogue.objects(key.image, 0):
            workspace.session.go_to(own[0])
            layer.visible = False  # the workbench shows its own copy, and goes on to other images

    def add_tracks_layer(self) -> None:
        """Add the tracks of the video on show to the viewer, as napari's own kind of layer."""
        session = self._required().session
        if not session.frames:
            raise WorkbenchError("This is for a video or a stack, and the image on show is a single picture.")
        individuals = session.catalogue.individuals(session.key.image) or [""]
        active = self._viewer.layers.selection.active
        self._viewer.add_layer(napari_layers.tracks_layer(session.project, session.key.image, individuals))
        self._viewer.layers.selection.active = active  # or clicks would no longer reach the points

    def _offer_project(self, path: Path) -> None:
        here = self._required().project.root.name
        if path.is_dir():
            question = f"Close {here}, and open {path.name}?"
        else:
            question = f"Open {team.name_of(path)} in place of {here}, or add its work to {here}?"
        if path.is_dir() and not (path / FILE_NAME).exists():
            question += f" This writes {FILE_NAME} in that folder."
        answer = ask(self._window, question, [_OPEN] if path.is_dir() else [_OPEN, _MERGE])
        if answer == _OPEN:
            self.open(path)
        elif answer == _MERGE:
            self.offer_import(path)

    def take(self, source: Path) -> None:
        """What napari's Open menu gives: annotations for the open project, or else a source to open."""
        if self._workspace() and source.is_file() and source.suffix.lower() != SUFFIX:
            self.offer_import(source)
        else:
            self.open(source)

    def open(self, source: Path, options: ReadOptions | None = None, place: Path | None = None) -> None:
        """Open or create a source's project, at `place` if given, and ask for whatever that turns out to need."""
        log.info("")  # what was said of the last project must not seem to be of this one
        try:
            self._show_project(*open_project(source, place, options))
        except ReadOnlyError as error:
            log.error("%s", error)
            title = "This folder cannot be written. Where shall the project be kept?"
            if chosen := ask_for_name(self._window, title, Path.home() / FILE_NAME, {"Project": SUFFIX}):
                self.open(source, options, chosen[0].with_suffix(SUFFIX))
        except OptionNeeded as error:
            from workbench.gui.app.dialogs import ImportDialog

            log.error("%s", error)
            dialog = ImportDialog(
                self._window,
                self._viewer,
                source,
                None,
                lambda _, chosen: self.open(source, chosen, place),
                options,
            )
            dialog.open()
            dialog.form.focus_on(error.option)

    def _required(self) -> Workspace:
        workspace = self._workspace()
        if not workspace:
            raise WorkbenchError("Open a folder of images first.")
        return workspace

    def _first_pass(self) -> Workspace:
        workspace = self._required()
        if workspace.pass_name:
            raise WorkbenchError("Leave the pass first; it is to be annotated without seeing other points.")
        return workspace

    def list_plugins(self) -> None:
        """Show every method and format that is installed."""
        from workbench.gui.app.dialogs import PluginsDialog

        PluginsDialog(self._window).open()

    def export_statistics(self) -> None:
        """Write the files that R and MorphoJ read."""
        exchanges.export_statistics(self._window, self._required())

    def export_masks(self) -> None:
        """Write the closed outlines as label masks."""
        exchanges.export_masks(self._window, self._required())

    def import_masks(self) -> None:
        """Make outlines of a folder of label masks."""
        exchanges.import_masks(self._window, self._first_pass())

    def open_sample(self, name: str) -> None:
        """Open the user's own copy of a synthetic sample."""
        self.open(sample_folder(name))

    def choose_folder(self) -> None:
        """Ask for a folder of images, and open it."""
        if folder := QFileDialog.getExistingDirectory(self._window, "Open a folder of images"):
            self.open(Path(folder))

    def choose_file(self) -> None:
        """Ask for a project or an annotation file, and open it."""
        if path := ask_to_open(self._window, "Open a project or annotation file", Path.cwd()):
            self.open(path)

    def choose_import(self) -> None:
        """Ask for an annotation file, and preview it on this project."""
        if path := ask_to_open(
            self._window, "Import annotations, or another project", self._required().project.root
        ):
            self.offer_import(path)

    def offer_import(self, path: Path) -> None:
        """Preview a file's annotations on the project's images, and import them if the user agrees."""
        from workbench.gui.app.dialogs import ImportDialog

        images = self._first_pass().project.image_set()
        ImportDialog(
            self._window, self._viewer, path, images, lambda read, _: self._import(path, read)
        ).open()

    def _import(self, path: Path, reading: Reading) -> None:
        team.import_annotations(self._window, self._required(), path, reading.images)

    def choose_name(self) -> None:
        """Ask for the name under which the user's work is recorded."""
        team.ask_for_user_name(self._window, self._workspace())

    def choose_export(self) -> None:
        """Ask for a name and a format, and export the annotations."""
        writers = {window_name(type(each)): each for each in formats() if each.can_write()}
        # A name with no suffix is a folder, for the formats that write several files.
        kinds = {
            kind: "" if each.per_image or each.bundle else each.suffixes[0] for kind, each in writers.items()
        }
        suggestion = self._required().project.root / "export"
        if chosen := ask_for_name(self._window, "Export the annotations", suggestion, kinds):
            path, kind = chosen
            self.export(path if path.suffix else path.with_suffix(kinds[kind]), writers[kind].name)

    def export(self, path: Path, preferred: str | None = None) -> bool:
        """Write the project in the format that the name says, or else `preferred`. False if the user declines."""
        images = self._required().project.image_set()
        format_name = output_format(path, preferred=preferred).name
        allowed: dict[str, bool] = {}
        while True:
            try:
                losses = export_set(images, path, format_name, **allowed)
                break
            except OverwriteError as error:
                if not confirm(self._window, f"{error.reason} Replace it?"):
                    return False
                allowed["replace_source" if isinstance(error, SourceError) else "overwrite"] = True
        level = logging.WARNING if losses else logging.INFO
        log.log(level, "%s", " ".join([f"Exported {path.name}.", *losses]))
        return True

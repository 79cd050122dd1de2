"""What napari's own Open and Save menus call; see napari.yaml."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari

from workbench.errors import WorkbenchError
from workbench.gui.app.files import is_source
from workbench.gui.app.window import Workbench
from workbench.gui.messages import attempt
from workbench.gui.napari_hooks import real_viewer


def _docked() -> Workbench | None:
    viewer = napari.current_viewer()
    widgets = real_viewer(viewer).window.dock_widgets.values() if viewer else ()
    return next((each for each in widgets if isinstance(each, Workbench)), None)


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple[None]]] | None:
    """napari's question of whether we can open a path: the reader if so, or else None."""
    return _read if isinstance(path, str) and is_source(Path(path)) else None


def _read(path: str) -> list[tuple[None]]:
    if not (viewer := napari.current_viewer()):
        raise WorkbenchError("Annotations open in a napari window; a script can use workbench.open_set.")
    if not (workbench := _docked()):
        workbench = viewer.window.add_plugin_dock_widget("aam-workbench", "Workbench")[1]
    attempt(workbench.files.take, Path(path))
    return [(None,)]  # tells napari that the reader has added its layers itself


def write_landmarks(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Export the whole project, of which the layer shows one image."""
    if not (workbench := _docked()) or attributes.get("name") != "Landmarks":
        raise WorkbenchError("Only the workbench's Landmarks layer can be saved in this format.")
    return [path] if workbench.files.export(Path(path)) else []

"""What napari's own Open and Save menus call; see napari.yaml."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari

from workbench.errors import WorkbenchError
from workbench.gui.app.files import is_source
from workbench.gui.app.napari_layers import plain_layers
from workbench.gui.app.window import Workbench
from workbench.gui.messages import attempt
from workbench.gui.napari_hooks import real_viewer
from workbench.io.read.sources import open_set

_NO_LAYERS = [(None,)]  # napari takes an empty list for a failure


def _docked() -> Workbench | None:
    viewer = napari.current_viewer()
    widgets = real_viewer(viewer).window.dock_widgets.values() if viewer else ()
    return next((each for each in widgets if isinstance(each, Workbench)), None)


def get_reader(path: str | list[str]) -> Callable[[str], list[Any]] | None:
    """napari's question of whether we can open a path: the reader if so, or else None."""
    return _read if isinstance(path, str) and is_source(Path(path)) else None


def _read(path: str) -> list[Any]:
    """Open a source in the workbench, and give napari the layers that show it."""
    if not (viewer := napari.current_viewer()):
        return plain_layers(open_set(path))
    if not (workbench := _docked()):
        workbench = viewer.window.add_plugin_dock_widget("aam-workbench", "Workbench")[1]
    attempt(workbench.files.take, Path(path))
    # napari adds the layers that a reader gives, so they must not be in the viewer already.
    return workbench.canvas.layers.take_out() if workbench.workspace else _NO_LAYERS


def write_landmarks(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Export the whole project, of which the layer shows one image."""
    if not (workbench := _docked()) or attributes.get("name") != "Landmarks":
        raise WorkbenchError("Only the workbench's Landmarks layer can be saved in this format.")
    return [path] if workbench.files.export(Path(path)) else []

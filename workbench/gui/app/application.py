"""The workbench as an application of its own."""

from pathlib import Path
from typing import TYPE_CHECKING

import napari
from napari.layers import Image
from qtpy.QtCore import QSize
from qtpy.QtWidgets import QApplication

from workbench.annotating.session import Session
from workbench.contracts.read_options import ReadOptions
from workbench.data.project import Project
from workbench.evaluation.display import display_limits
from workbench.gui import napari_hooks
from workbench.gui.messages import attempt
from workbench.gui.widgets.questions import TITLE

if TYPE_CHECKING:
    from workbench.gui.app.window import Workbench

_LEAST_WIDTH = 1300  # of a window that has room for the list, the image and the tabs
_USUAL_SIZE = QSize(1600, 950)


def add_workbench(viewer: napari.Viewer) -> "Workbench":
    """Dock a workbench in a viewer, in place of the layer docks; the Window menu brings those back."""
    from workbench.gui.app.window import Workbench  # late, so that an image can be on show while this loads

    _hide_layer_docks(viewer)
    workbench = Workbench(viewer)
    workbench.menus.leave_out_naparis_entries()
    workbench.fixes_docks = True
    workbench.add_dock(workbench, "Workbench", "right")
    # The Layers menu acts on the layer list's selection, so it shows only with that list.
    layers_menu = viewer.window.layers_menu.menuAction()
    layers_menu.setVisible(False)
    napari_hooks.layer_docks(viewer)[1].toggleViewAction().toggled.connect(layers_menu.setVisible)
    return workbench


def _hide_layer_docks(viewer: napari.Viewer) -> None:
    for dock in napari_hooks.layer_docks(viewer):
        dock.hide()


def _preview(viewer: napari.Viewer, project: Project) -> Image | None:
    """Paint the project's current image at once. The window would be blank for the seconds that the rest takes."""
    if not project.examples or (pixels := Session(project).pixels) is None:
        return None
    _hide_layer_docks(viewer)
    napari_hooks.main_window(viewer).layout().activate()  # the canvas takes its size
    layer = Image(pixels, name="Opening", rgb=pixels.ndim == 3, contrast_limits=display_limits(pixels))
    viewer.add_layer(layer)
    QApplication.processEvents()
    return layer


def run(source: Path, options: ReadOptions, opened: tuple[Project, Path | None] | None) -> None:
    """Show the window until it is closed: on `opened`, which is from `open_project`, or else on `source`."""
    viewer = napari.Viewer(title=TITLE, show=False, show_welcome_screen=False)
    viewer.window.show()  # first, since showing restores the docks of napari's last run
    window = napari_hooks.main_window(viewer)
    screen = window.screen().availableGeometry()
    if window.width() < _LEAST_WIDTH:
        # `move` counts the title bar and borders. With `setGeometry`, Windows would put them off the screen.
        borders = window.frameGeometry().size() - window.size()
        window.resize(_USUAL_SIZE.boundedTo(screen.size() - borders))
        window.move(screen.topLeft())
    preview = _preview(viewer, opened[0]) if opened else None
    workbench = add_workbench(viewer)
    if opened:
        attempt(workbench.show_project, *opened)
    else:
        attempt(workbench.files.open, source, options)
    if preview is not None:
        viewer.layers.remove(preview)
    napari.run()

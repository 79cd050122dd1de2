"""The workbench as an application of its own."""

from pathlib import Path

import napari
from qtpy.QtCore import QRect, QSize

from workbench.contracts.read_options import ReadOptions
from workbench.data.project import Project
from workbench.gui import napari_hooks
from workbench.gui.messages import attempt
from workbench.gui.questions import TITLE
from workbench.gui.window import Workbench

_LEAST_WIDTH = 1300  # of a window that has room for the list, the image and the tabs
_USUAL_SIZE = QSize(1600, 950)


def add_workbench(viewer: napari.Viewer) -> Workbench:
    """Dock a workbench in a viewer, in place of the layer docks; the Window menu brings those back."""
    workbench = Workbench(viewer)
    viewer.window.add_dock_widget(workbench, name="Workbench", area="right", add_vertical_stretch=False)
    for dock in napari_hooks.layer_docks(viewer):
        dock.hide()
    return workbench


def run(source: Path, options: ReadOptions, opened: tuple[Project, Path | None] | None) -> None:
    """Show the window until it is closed: on `opened`, which is from `open_project`, or else on `source`."""
    viewer = napari.Viewer(title=TITLE, show=False)
    viewer.window.show()  # first, since showing restores the docks of napari's last run
    window = napari_hooks.main_window(viewer)
    screen = window.screen().availableGeometry()
    if window.width() < _LEAST_WIDTH:
        window.setGeometry(QRect(screen.topLeft(), _USUAL_SIZE.boundedTo(screen.size())))
    workbench = add_workbench(viewer)
    if opened:
        attempt(workbench.show_project, *opened)
    else:
        attempt(workbench.files.open, source, options)
    napari.run()

"""The workbench as an application of its own."""

from pathlib import Path

import napari

from workbench.contracts.formats import ReadOptions
from workbench.data.project import Project
from workbench.gui.widgets import attempt
from workbench.gui.window import TITLE, Workbench


def add_workbench(viewer: napari.Viewer) -> Workbench:
    """Dock a workbench in a viewer, in place of the layer docks; the Window menu brings those back."""
    workbench = Workbench(viewer)
    viewer.window.add_dock_widget(workbench, name="Workbench", area="right", add_vertical_stretch=False)
    viewer.window._qt_viewer.dockLayerControls.hide()
    viewer.window._qt_viewer.dockLayerList.hide()
    return workbench


def run(source: Path, options: ReadOptions, opened: tuple[Project, Path | None] | None) -> None:
    viewer = napari.Viewer(title=TITLE, show=False)
    viewer.window.show()  # first, since showing restores the docks of napari's last run
    window = viewer.window._qt_window
    screen = window.screen().availableGeometry()
    if window.width() < 1300:
        window.setGeometry(screen.x(), screen.y(), min(screen.width(), 1600), min(screen.height(), 950))
    workbench = add_workbench(viewer)
    if opened:
        attempt(workbench.show_project, *opened)
    else:
        attempt(workbench.files.open, source, options)
    napari.run()

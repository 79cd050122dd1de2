"""These fail when a new napari renames something private that the workbench uses."""

import ast
from pathlib import Path

import numpy as np
from napari.layers import Points, Vectors
from napari.utils._proxies import PublicOnlyProxy
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget

import workbench.gui
from workbench.gui import napari_hooks


def test_the_private_names_still_do_their_jobs(new_viewer, qtbot):
    viewer = new_viewer()
    assert napari_hooks.real_viewer(PublicOnlyProxy(viewer)) is viewer
    window = napari_hooks.main_window(viewer)
    assert isinstance(window, QMainWindow)
    assert window.isAncestorOf(napari_hooks.viewer_widget(viewer))
    assert napari_hooks.viewer_widget(viewer).isAncestorOf(napari_hooks.canvas_widget(viewer))
    assert all(isinstance(each, QDockWidget) for each in napari_hooks.layer_docks(viewer))

    dock = viewer.window.add_dock_widget(QWidget(), name="Kept")
    napari_hooks.hide_on_close(dock)
    dock.titleBarWidget().close_button.click()
    assert "Kept" in viewer.window.dock_widgets
    assert dock.isHidden()

    layer = viewer.add_image(np.zeros((50, 2, 2)))
    redrawn = []
    layer.events.set_data.connect(redrawn.append)
    with napari_hooks.without_refresh(layer):
        layer.refresh()
    assert not redrawn
    for playing in (True, False):
        napari_hooks.set_playing(viewer, playing)
        qtbot.waitUntil(lambda playing=playing: napari_hooks.is_playing(viewer) == playing)


def test_all_that_the_points_layer_overrides_exists():
    overridden = {name for name in vars(napari_hooks.ShownPoints) if not name.startswith(("__", "_abc"))}
    assert {name for name in overridden if not hasattr(Points, name)} == {"_refuse"}
    assert hasattr(Vectors, "_update_thumbnail")


def test_no_other_module_uses_a_private_name_of_another_object():
    used = [
        f"{path.name}: {node.attr}"
        for path in Path(workbench.gui.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and node.attr not in ("_replace", "_asdict")
        and (node.attr == "__wrapped__" or not node.attr.endswith("__"))
        and not (isinstance(node.value, ast.Name) and node.value.id == "self")
        and path.name != "napari_hooks.py"
    ]
    assert not used

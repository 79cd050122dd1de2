"""Every private name of napari's that the workbench uses. tests/gui/test_napari_hooks.py fails when one changes."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import napari
from napari.layers import Layer, Points, Vectors
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget


def real_viewer(viewer: napari.Viewer) -> napari.Viewer:
    """The viewer behind the proxy that napari hands to plugins, which warns at every name below."""
    return getattr(viewer, "__wrapped__", viewer)


def main_window(viewer: napari.Viewer) -> QMainWindow:
    """The Qt window."""
    return viewer.window._qt_window


def viewer_widget(viewer: napari.Viewer) -> QWidget:
    """The window's centre, with the canvas and the sliders. Files are dropped on it."""
    return viewer.window._qt_viewer


def canvas_widget(viewer: napari.Viewer) -> QWidget:
    """What shows the layers, and has the keyboard after a click on them."""
    return viewer.window._qt_viewer.canvas.native


def add_under_canvas(viewer: napari.Viewer, widget: QWidget) -> None:
    """Put a strip below the canvas and its sliders."""
    canvas_widget(viewer).parentWidget().layout().addWidget(widget)


def forget_source(layer: Layer) -> None:
    """napari notes which file a layer was opened from, and refuses to note a second one."""
    layer._source = type(layer.source)()


def layer_docks(viewer: napari.Viewer) -> tuple[QDockWidget, QDockWidget]:
    """The layer controls and the layer list."""
    return viewer.window._qt_viewer.dockLayerControls, viewer.window._qt_viewer.dockLayerList


def hide_on_close(dock: QDockWidget) -> None:
    """napari's close button deletes a dock. After this it only hides it, and the Window menu brings it back."""
    dock.destroyOnClose = dock.close


def is_playing(viewer: napari.Viewer) -> bool:
    """Whether a slider is moving by itself."""
    return bool(viewer.window._qt_viewer.dims.is_playing)


def set_playing(viewer: napari.Viewer, playing: bool, axis: int = 0) -> None:
    """Do as a slider's play button does."""
    sliders = viewer.window._qt_viewer.dims
    if playing:
        sliders.play(axis)
    elif sliders.is_playing:
        sliders.stop()


def without_refresh(layer: Layer) -> AbstractContextManager[None]:
    """A block in which setting a layer's properties does not redraw it each time."""
    return layer._block_refresh()


class ShownLines(Vectors):
    """Lines with no thumbnail, which napari draws segment by segment at every change of zoom."""

    _type_string = "vectors"

    def _update_thumbnail(self) -> None:
        pass


class ShownPoints(Points):
    """napari's own tools would change points behind the project's back, so they do nothing here."""

    _type_string = "points"

    def _refuse(self, *arguments: Any, **keywords: Any) -> None:
        pass

    add: Callable[..., None] = _refuse
    remove = _move = _paste_data = _refuse

    def _mode_setter_helper(self, mode: Any) -> Any:
        return super()._mode_setter_helper("pan_zoom")

    def _get_properties(self, *arguments: Any, **keywords: Any) -> list[str]:
        # The status bar and the tooltip would read a landmark's name as markup.
        texts = super()._get_properties(*arguments, **keywords)
        return [text.replace("<", "\N{FULLWIDTH LESS-THAN SIGN}") for text in texts]

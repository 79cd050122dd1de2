"""napari layers that only show: the image, points and lines. Edits go through the session."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import napari
import numpy as np
from matplotlib.colors import to_rgba
from napari.layers import Image, Layer, Points, Vectors
from qtpy.QtCore import QObject, QTimer

from workbench.evaluation.display import display_limits

Lines = tuple[np.ndarray, str]
"""Segments (count, 2 ends, 2) and their colour."""

# In screen pixels, at any zoom.
_LINE_WIDTH = 1.5
_POINT_SIZE = 8
_NAME_OFFSET = np.array([-13, 7])
_SMALL_POINT_SIZE = 5.5
_CAPTION_OFFSET = np.array([14, 0])
_NAME_ON_DARK = "#ff9cc6"
_NAME_ON_BRIGHT = "#94003f"
_MEASURE_ON_DARK = "#ffe14d"
_MEASURE_ON_BRIGHT = "#3b1fb8"


class _PointStyle(NamedTuple):
    """What the points layer was last given. None is not known."""

    names: tuple[str, ...] | None = None  # and their colour
    colours: tuple[str, ...] | None = None
    symbols: tuple[str, ...] | None = None


class Landmarks(Points):
    """napari's own tools would change points behind the project's back, so they do nothing here."""

    _type_string = "points"

    def _refuse(self, *arguments: Any, **keywords: Any) -> None:
        pass

    add = remove = _move = _paste_data = _refuse

    def _mode_setter_helper(self, mode: Any) -> Any:
        return super()._mode_setter_helper("pan_zoom")


class Layers(QObject):
    """Made once and updated in place, since replacing a layer takes a good part of a second."""

    def __init__(self, viewer: napari.Viewer, parent: QObject) -> None:
        super().__init__(parent)
        self.viewer = viewer
        self.grey = Image(
            np.zeros((2, 2), np.uint8), name="Grey image", visible=False, interpolation2d="linear"
        )
        self.colour = Image(
            np.zeros((2, 2, 3), np.uint8),
            name="Colour image",
            rgb=True,
            visible=False,
            interpolation2d="linear",
        )
        self.overlay = Image(
            np.zeros((2, 2, 4), np.float32),
            name="Reconstruction",
            rgb=True,
            visible=False,
            interpolation2d="linear",
        )
        self.lines = Vectors(np.zeros((1, 2, 2)), name="Paths", vector_style="line", opacity=0.9)
        self.points = Landmarks(
            ndim=2,
            name="Landmarks",
            border_width=0.15,
            border_color="#101010",
            antialiasing=1,
        )
        self.captions = Landmarks(ndim=2, name="Measurements", face_color="transparent", border_width=0)
        self.all: list[Layer] = [self.grey, self.colour, self.overlay, self.lines, self.captions, self.points]
        self._captions: tuple[str, ...] = ()
        self._sizes: np.ndarray | float = _POINT_SIZE  # of the points on show, in screen pixels
        self._line_colours: list[tuple[int, str]] = []
        self._point_style = _PointStyle()
        self._name_colour = _NAME_ON_DARK
        self.measure_colour = _MEASURE_ON_DARK
        self._restoring = QTimer(self, singleShot=True, interval=0, timeout=self._restore)
        self._zooming = QTimer(self, singleShot=True, interval=40, timeout=self._match_zoom)
        self._restore()
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.scene.camera.events.zoom.connect(self._on_zoom)

    def _on_removed(self) -> None:
        self._restoring.start()

    def _on_zoom(self) -> None:
        self._zooming.start()

    def _restore(self) -> None:
        """Deleting one of ours from the layer list loses nothing: it comes back."""
        for index, layer in enumerate(self.all):
            if layer not in self.viewer.layers:
                later = [
                    self.viewer.layers.index(each)
                    for each in self.all[index + 1 :]
                    if each in self.viewer.layers
                ]
                self.viewer.layers.insert(min(later, default=len(self.viewer.layers)), layer)
        self.viewer.layers.selection.active = self.points

    def _match_zoom(self) -> None:
        zoom = self.viewer.scene.camera.zoom
        self.lines.edge_width = _LINE_WIDTH / zoom
        self.points.size = self._sizes / zoom
        self.captions.text.translation = _CAPTION_OFFSET / zoom
        self.points.text.translation = _NAME_OFFSET / zoom

    def release(self) -> None:
        """Let go of the viewer. The layers stay in it."""
        self.viewer.layers.events.removed.disconnect(self._on_removed)
        self.viewer.scene.camera.events.zoom.disconnect(self._on_zoom)
        self._restoring.stop()
        self._zooming.stop()

    def show_image(self, pixels: np.ndarray | None) -> None:
        """Show a grey or RGB image, or with None no image."""
        shown = None if pixels is None else self.colour if pixels.ndim == 3 else self.grey
        if shown is not None and pixels is not None:
            limits = display_limits(pixels)
            bright = np.median(pixels[:: max(1, len(pixels) // 30), ::8]) > np.mean(limits)
            self._name_colour = _NAME_ON_BRIGHT if bright else _NAME_ON_DARK
            self.measure_colour = _MEASURE_ON_BRIGHT if bright else _MEASURE_ON_DARK
            shown.data = pixels
            if tuple(shown.contrast_limits_range) != limits:
                shown.contrast_limits_range = limits
                shown.contrast_limits = limits
        for layer in (self.grey, self.colour):
            if layer.visible != (layer is shown):
                layer.visible = layer is shown

    def show_overlay(self, picture: np.ndarray | None, pose: np.ndarray | None = None) -> None:
        """Lay intensities, clear where NaN, over the image."""
        if picture is not None and pose is not None:
            rgb = np.broadcast_to(np.nan_to_num(picture).clip(0, 1), (*picture.shape[:2], 3))
            self.overlay.data = np.dstack([rgb, np.isfinite(picture[..., 0])]).astype(np.float32)
            self.overlay.scale = pose.diagonal()[:2]
            self.overlay.translate = pose[:2, 2]
        if self.overlay.visible != (picture is not None):
            self.overlay.visible = picture is not None

    def show_lines(self, groups: Sequence[Lines]) -> None:
        """Segments with a NaN are not drawn, but keep their place, so that a drag changes no sizes."""
        groups = [*groups, (np.full((1, 2, 2), np.nan), "white")]
        segments = np.concatenate([each for each, _ in groups])
        vectors = np.stack([segments[:, 0], segments[:, 1] - segments[:, 0]], axis=1)
        vectors[np.isnan(vectors).any(axis=(1, 2))] = 0
        colours = [(len(each), colour) for each, colour in groups]
        if colours == self._line_colours and len(self.lines.data) == len(vectors):
            self.lines.data[:] = vectors
            self.lines.refresh(thumbnail=False, extent=False)
        else:
            self.lines.data = vectors
            self.lines.edge_color = np.repeat(
                [to_rgba(colour) for _, colour in colours], [count for count, _ in colours], axis=0
            )
            self._line_colours = colours

    def show_captions(self, places: np.ndarray, captions: Sequence[str]) -> None:
        """Write a caption under each of `places` (count, 2)."""
        layer = self.captions
        if not np.array_equal(layer.data, places):
            if len(layer.data) != len(places):
                layer.text = {"string": {"constant": ""}, "visible": False}
            layer.data = places
        if (shown := (*captions, self.measure_colour)) != self._captions and captions:
            layer.text = {
                "string": {"array": list(captions)},
                "size": 10,
                "color": self.measure_colour,
                "translation": _CAPTION_OFFSET / self.viewer.scene.camera.zoom,
                "visible": True,
            }
        self._captions = shown

    def show_points(
        self,
        points: np.ndarray,
        names: Sequence[str],
        colours: Sequence[str],
        symbols: Sequence[str],
        small: np.ndarray | None = None,
    ) -> None:
        """Points with a NaN are hidden, and `small` is a mask. Only what has changed is set, since each setting redraws."""
        # They are left out of the layer, since napari ignores `shown` in two dimensions.
        layer = self.points
        shown = np.isfinite(points[:, 0])
        points = points[shown]
        names, colours, symbols = (list(compress(each, shown)) for each in (names, colours, symbols))
        style = _PointStyle((*names, self._name_colour), tuple(colours), tuple(symbols))
        old = self._point_style if len(layer.data) == len(points) else _PointStyle()
        sizes: np.ndarray | float = _POINT_SIZE
        if small is not None and small[shown].any():
            sizes = np.where(small[shown], _SMALL_POINT_SIZE, _POINT_SIZE)
        resized = len(layer.data) != len(points) or not np.array_equal(sizes, self._sizes)
        self._sizes = sizes
        if len(layer.data) != len(points):
            layer.text = {"string": {"constant": ""}, "visible": False}
            layer.data = points
            layer.selected_data = set()
        if resized:
            layer.size = sizes / self.viewer.scene.camera.zoom
        with layer._block_refresh():
            layer.data[:] = points
            if len(points) and style.symbols != old.symbols:
                layer.symbol = list(symbols)
            if len(points) and style.colours != old.colours:
                layer.face_color = np.array([to_rgba(colour) for colour in colours])
        layer.refresh(thumbnail=False, extent=False, highlight=False)
        if len(points) and style.names != old.names:
            layer.text = {
                "string": {"array": list(names)},  # as values: a name is never read as a format
                "size": 9,
                "color": self._name_colour,
                "anchor": "lower_left",
                "translation": _NAME_OFFSET / self.viewer.scene.camera.zoom,
                "visible": any(names),
            }
        self._point_style = style

"""napari layers that only show: the image, points and lines. Edits go through the session."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

import napari
import numpy as np
from napari.layers import Image, Layer
from napari.utils.color import ColorValue
from qtpy.QtCore import QObject, QTimer, Signal

from workbench.evaluation.display import display_limits
from workbench.gui import napari_hooks
from workbench.gui.canvas.contrast import ContrastBar
from workbench.gui.canvas.lettering import Label, Lettering
from workbench.gui.canvas.magnifier import Magnifier

Lines = tuple[np.ndarray, str]
"""Segments (count, 2 ends, 2) and their colour."""

# In screen pixels, at any zoom.
_LINE_WIDTH = 1.5
_POINT_SIZE = 8
_MEASURE_ON_DARK = "#ffe14d"
_MEASURE_ON_BRIGHT = "#3b1fb8"
_OURS = "aam-workbench"  # a key in the metadata of each of our layers


def is_ours(layer: Layer) -> bool:
    """Whether a layer is one that the workbench draws on."""
    return _OURS in layer.metadata


class _PointStyle(NamedTuple):
    """What the points layer was last given, or None where that is not known."""

    colours: tuple[str, ...] | None = None
    symbols: tuple[str, ...] | None = None


class Layers(QObject):
    """Made once and updated in place, since replacing a layer takes a good part of a second.

    Everything is given in the image's own (row, column), and drawn with the pixels in their true shape.
    """

    zoomed = Signal()  # the zoom has come to rest

    def __init__(self, viewer: napari.Viewer, parent: QObject) -> None:
        super().__init__(parent)
        self.viewer = viewer
        hidden = {"visible": False, "interpolation2d": "linear"}
        self.grey = Image(np.zeros((2, 2), np.uint8), name="Grey image", **hidden)
        self.colour = Image(np.zeros((2, 2, 3), np.uint8), name="Colour image", rgb=True, **hidden)
        self.overlay = Image(np.zeros((2, 2, 4), np.float32), name="Reconstruction", rgb=True, **hidden)
        self.lines = napari_hooks.ShownLines(
            np.zeros((1, 2, 2)), name="Paths", vector_style="line", opacity=0.9
        )
        self.points = napari_hooks.ShownPoints(
            ndim=2, name="Landmarks", border_width=0.15, border_color="#101010", antialiasing=1
        )
        self.frames: Image | None = None  # it shows nothing, but its length gives napari a slider
        self.all: list[Layer] = [self.grey, self.colour, self.overlay, self.lines, self.points]
        # Adding a layer is slow, so the others are added when they are first needed.
        self._used: list[Layer] = [self.lines, self.points]
        self.pixel = np.ones(2)  # a pixel's height and width in napari's world
        self.lettering = Lettering(napari_hooks.canvas_widget(viewer), self.on_screen)
        self.magnifier = Magnifier(napari_hooks.canvas_widget(viewer))
        self.contrast = ContrastBar()
        self.contrast.changed.connect(self._adjust)
        napari_hooks.add_under_canvas(viewer, self.contrast)
        self._limits: dict[Image, tuple[float, float]] = {}  # the black and white that each was last given
        self._sizes: np.ndarray | float = _POINT_SIZE  # of the points on show, in screen pixels
        self._line_colours: list[tuple[int, str]] = []
        self._point_style = _PointStyle()
        self._features: dict[str, bytes] = {}
        self.measure_colour = _MEASURE_ON_DARK
        self._restoring = QTimer(self, singleShot=True, interval=0, timeout=self._restore)
        self._zooming = QTimer(self, singleShot=True, interval=40, timeout=self._match_zoom)
        self._restore()
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.scene.camera.events.zoom.connect(self._on_zoom)
        viewer.scene.camera.events.center.connect(self._on_pan)
        self.points.events.visible.connect(self._on_visible)

    def on_screen(self, points: np.ndarray) -> np.ndarray:
        """Where (row, column) points are on the canvas, as (down, across) in screen pixels."""
        camera = self.viewer.scene.camera
        middle = np.array([self.lettering.height(), self.lettering.width()]) / 2
        return middle + (points * self.pixel - camera.center[-2:]) * camera.zoom

    def _on_visible(self) -> None:
        self.lettering.setVisible(self.points.visible)

    def _on_pan(self) -> None:
        if self.lettering.labels:
            self.lettering.update()

    def _on_removed(self) -> None:
        self._restoring.start()

    def _on_zoom(self) -> None:
        self._on_pan()
        self._zooming.start()

    def _restore(self) -> None:
        """Deleting one of ours from the layer list loses nothing: it comes back."""
        for index, layer in enumerate(self.all):
            if layer in self._used and layer not in self.viewer.layers:
                layer.metadata[_OURS] = True
                later = [
                    self.viewer.layers.index(each)
                    for each in self.all[index + 1 :]
                    if each in self.viewer.layers
                ]
                self.viewer.layers.insert(min(later, default=len(self.viewer.layers)), layer)
        self.viewer.layers.selection.active = self.points

    def take_out(self) -> list[Layer]:
        """Take our layers out of the viewer, for a caller that puts them back at once."""
        layers = [each for each in self.all if each in self.viewer.layers]
        for layer in reversed(layers):
            self.viewer.layers.remove(layer)
            napari_hooks.forget_source(layer)
        return layers

    def _use(self, layer: Layer) -> None:
        if layer not in self._used:
            self._used.append(layer)
            self._restore()

    def _match_zoom(self) -> None:
        zoom = self.viewer.scene.camera.zoom
        self.lines.edge_width = _LINE_WIDTH / zoom
        self.points.size = self._sizes / zoom
        self.zoomed.emit()

    def release(self) -> None:
        """Let go of the viewer. The layers stay in it."""
        self.viewer.layers.events.removed.disconnect(self._on_removed)
        self.viewer.scene.camera.events.zoom.disconnect(self._on_zoom)
        self.viewer.scene.camera.events.center.disconnect(self._on_pan)
        self.points.events.visible.disconnect(self._on_visible)
        self._restoring.stop()
        self._zooming.stop()
        self.lettering.deleteLater()
        self.magnifier.deleteLater()
        self.contrast.deleteLater()

    def show_frames(self, count: int) -> None:
        """Give napari's slider this many steps. With fewer than two, it is hidden."""
        shape = (max(count, 1), 1, 1)
        if self.frames is None and count > 1:
            self.frames = Image(
                np.zeros(shape, np.uint8), name="Frames", visible=False, axis_labels=("frame", "y", "x")
            )
            self.all.append(self.frames)  # last, as napari's list warns if rows move while it adds an axis
            self._use(self.frames)
        elif self.frames is not None and self.frames.data.shape != shape:
            # While a layer is hidden, napari keeps its old extent, and so the slider's old length.
            self.frames.visible = True
            self.frames.data = np.zeros(shape, np.uint8)
            self.frames.visible = False

    def show_aspect(self, aspect: float) -> None:
        """Draw pixels this many times as high as they are wide."""
        if aspect != self.pixel[0]:
            self.pixel = np.array([aspect, 1.0])
            for layer in (self.grey, self.colour, self.points):
                layer.scale = self.pixel

    def magnify(self, point: np.ndarray | None) -> None:
        """Show the lens on a (row, column); with None, put it away."""
        image = next((each for each in (self.grey, self.colour) if each.visible), None)
        if point is None or image is None:
            self.magnifier.hide()
        else:
            zoom = self.viewer.scene.camera.zoom * self.pixel
            self.magnifier.follow(
                image.data, tuple(image.contrast_limits), point, self.on_screen(point), zoom
            )

    def show_image(self, pixels: np.ndarray | None) -> None:
        """Show a grey or RGB image, or with None no image."""
        shown = None if pixels is None else self.colour if pixels.ndim == 3 else self.grey
        if shown is not None and pixels is not None:
            limits = self.contrast.adjustment.limits(pixels)
            bright = np.median(pixels[:: max(1, len(pixels) // 30), ::8]) > np.mean(limits)
            self.measure_colour = _MEASURE_ON_BRIGHT if bright else _MEASURE_ON_DARK
            shown.data = pixels
            self._set_limits(shown, limits)
            self._use(shown)
        for layer in (self.grey, self.colour):
            if layer.visible != (layer is shown):
                layer.visible = layer is shown

    def _adjust(self) -> None:
        for layer in (self.grey, self.colour):
            if layer.visible:
                self._set_limits(layer, self.contrast.adjustment.limits(layer.data))

    def _set_limits(self, layer: Image, limits: tuple[float, float]) -> None:
        """Limits that the user has set in napari's own controls stay, for as long as ours are the same."""
        if self._limits.get(layer) != limits:
            self._limits[layer] = limits
            low, high = display_limits(layer.data)
            layer.contrast_limits_range = min(low, limits[0]), max(high, limits[1])
            layer.contrast_limits = limits

    def show_overlay(self, picture: np.ndarray | None, pose: np.ndarray | None = None) -> None:
        """Lay intensities, clear where NaN, over the image."""
        if picture is not None and pose is not None:
            rgb = np.broadcast_to(np.nan_to_num(picture).clip(0, 1), (*picture.shape[:2], 3))
            self.overlay.data = np.dstack([rgb, np.isfinite(picture[..., 0])]).astype(np.float32)
            self.overlay.scale = pose.diagonal()[:2] * self.pixel
            self.overlay.translate = pose[:2, 2] * self.pixel
            self._use(self.overlay)
        if self.overlay.visible != (picture is not None):
            self.overlay.visible = picture is not None

    def show_lines(self, groups: Sequence[Lines]) -> None:
        """Segments with a NaN are not drawn, but keep their place, so that a drag changes no sizes."""
        groups = [*groups, (np.full((1, 2, 2), np.nan), "white")]
        # Stretched here and not by the layer, which would stretch their widths too.
        segments = np.concatenate([each for each, _ in groups]) * self.pixel
        vectors = np.stack([segments[:, 0], segments[:, 1] - segments[:, 0]], axis=1)
        vectors[np.isnan(vectors).any(axis=(1, 2))] = 0
        colours = [(len(each), colour) for each, colour in groups]
        if colours == self._line_colours and len(self.lines.data) == len(vectors):
            self.lines.data[:] = vectors
            self.lines.refresh(thumbnail=False, extent=False)
        else:
            self.lines.data = vectors
            self.lines.edge_color = np.repeat(
                [_rgba(colour) for _, colour in colours], [count for count, _ in colours], axis=0
            )
            self._line_colours = colours

    def show_points(
        self,
        points: np.ndarray,
        colours: Sequence[str],
        symbols: Sequence[str],
        scales: np.ndarray | None = None,
        labels: Sequence[Label] = (),
        features: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        """Points with a NaN are hidden. Only what has changed is set, since each setting redraws.

        `scales` (n,) multiply the usual size of a point.
        `features` are columns for the layer's table, with a value for each point. None leaves those that it has.
        """
        # They are left out of the layer, since napari ignores `shown` in two dimensions.
        layer = self.points
        shown = np.isfinite(points[:, 0])
        points = points[shown]
        style = _PointStyle(tuple(compress(colours, shown)), tuple(compress(symbols, shown)))
        old = self._point_style if len(layer.data) == len(points) else _PointStyle()
        sizes: np.ndarray | float = _POINT_SIZE
        if scales is not None and (scales[shown] != 1).any():
            sizes = _POINT_SIZE * scales[shown]
        resized = len(layer.data) != len(points) or not np.array_equal(sizes, self._sizes)
        self._sizes = sizes
        if len(layer.data) != len(points):
            layer.data = points
            layer.selected_data = set()
        with napari_hooks.without_refresh(layer):
            layer.data[:] = points
            if resized:
                layer.size = sizes / self.viewer.scene.camera.zoom
            if style.symbols and style.symbols != old.symbols:
                layer.symbol = list(style.symbols)
            if style.colours and style.colours != old.colours:
                layer.face_color = np.array([_rgba(colour) for colour in style.colours])
            if features is not None:
                self._set_features({name: values[shown] for name, values in features.items()})
        layer.refresh(thumbnail=False, extent=False, highlight=False)
        self._point_style = style
        self.lettering.write([each for each in labels if np.isfinite(each.place).all()], points)

    def _set_features(self, features: dict[str, np.ndarray]) -> None:
        if (digest := {name: values.tobytes() for name, values in features.items()}) != self._features:
            self._features = digest
            self.points.features = features


@cache
def _rgba(colour: str) -> np.ndarray:
    """From a name, #rrggbb or #rrggbbaa."""
    return np.asarray(ColorValue(colour))

"""The image and its annotation on napari's canvas, and what the mouse does there."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from workbench.annotating.tools.objects import has_shape, known
from workbench.annotating.workspace import Workspace
from workbench.geometry.pose import object_size
from workbench.gui import napari_hooks
from workbench.gui.canvas.drawing import CHOSEN, Drawing
from workbench.gui.canvas.layers import Layers, Lines
from workbench.gui.canvas.measuring import segments_of
from workbench.gui.messages import Action, attempt

Gesture = Callable[[Any], Iterator[None]]
"""A napari drag callback: it is given the press, and resumes at each move and at the release.

The release counts as a move, since napari drops some of a quick drag's."""


class Picking(NamedTuple):
    """A task that takes the clicks for a while, such as drawing a path, and what Enter and Esc do to it."""

    click: Callable[[np.ndarray], object]
    finish: Action
    cancel: Action
    # It is given a drag's start, its place, and whether it has ended. Without it, a drag pans.
    drag: Callable[[np.ndarray, np.ndarray, bool], object] | None = None


_GRAB = 10  # screen pixels within which a press takes a point
_GRAB_WHILE_PLACING = 4  # the same while a landmark is being placed, which may lie right beside another
_JITTER = 4  # screen pixels; a hand that moves less than this meant to click
_TRACING = 5  # screen pixels by which a click or a stroke may miss what it means
_STROKE_ROOM = 256  # segments that a stroke is given at a time, since a layer is slow to change its size
_VIEW_SHARE = 0.97  # of the canvas that a whole image fills
_CLOSE_UP = 1.5  # the object's size over the canvas's, when the view follows a landmark
_MOST_ZOOM = 12  # screen pixels across an image pixel, at most, in such a view


class _Mouse:
    """napari's mouse event, which changes as a drag goes on, with its position in the image's own pixels."""

    def __init__(self, event: Any, pixel: np.ndarray) -> None:
        self._event = event
        self._pixel = pixel

    @property
    def position(self) -> np.ndarray:
        return np.array(self._event.position[-2:]) / self._pixel

    def __getattr__(self, name: str) -> Any:
        return getattr(self._event, name)


def position(event: Any) -> np.ndarray:
    """A mouse event's (row, column) in the image."""
    return np.array(event.position[-2:], dtype=np.float64)


def follow_drag(event: Any, move: Callable[[np.ndarray], object]) -> Generator[None, None, bool]:
    """Call `move` with each new (row, column), once the mouse has gone too far for a click. Returns whether it did."""
    pressed = np.array(event.pos)
    last = position(event)
    dragging = False
    while event.type != "mouse_release":
        yield
        dragging = dragging or bool(np.abs(event.pos - pressed).max() >= _JITTER)
        if dragging and (position(event) != last).any():
            last = position(event)
            attempt(move, last)
    return dragging


class Canvas:
    """Shows the session, unless a panel has taken the canvas for something else."""

    def __init__(self, layers: Layers, workspace: Workspace) -> None:
        self.layers = layers
        self.viewer = layers.viewer
        self.workspace = workspace
        self.session = workspace.session
        self.tools = workspace.tools
        self.assistant = workspace.assistant
        self.panel_gesture: Gesture | None = None  # set while a tab handles the mouse, and draws for itself
        self.picking: Picking | None = None
        self.marks: Lines = (np.zeros((0, 2, 2)), CHOSEN)
        self.all_names: bool | None = None  # None names every landmark if there is room
        self.measured = True  # whether measurements are drawn
        self.trails = True
        self._pixels: np.ndarray | None = None
        self._image = ""
        self._extent: tuple[float, ...] = ()  # of the image, in napari's world
        # Whether we zoomed in on a landmark, so that the next image is shown whole again.
        self._looked = False
        self.session.opened.connect(self._on_opened)
        self.session.changed.connect(self.redraw)
        self.assistant.updated.connect(self.redraw)
        self.viewer.mouse_drag_callbacks.append(self._on_press)
        self.layers.zoomed.connect(self.redraw)
        self.layers.show_image(None)
        self._on_opened()
        self.redraw()

    def release(self) -> None:
        """Let go of the viewer, which outlives the project."""
        self.viewer.mouse_drag_callbacks.remove(self._on_press)
        self.layers.zoomed.disconnect(self.redraw)

    @property
    def zoom(self) -> float:
        """Screen pixels across each image pixel."""
        return float(self.viewer.scene.camera.zoom)

    def _on_opened(self) -> None:
        """Show the new image. Within a video, or among one image's objects, the zoom and the centre stay."""
        session = self.session
        if session.pixels is not self._pixels:
            self._pixels = session.pixels
            self.layers.show_image(session.pixels)
        is_same_file = session.key.image == self._image
        self._image = session.key.image
        if not self._follow_extent() and self._looked and not is_same_file:
            self.fit_view()
        elif is_same_file and not session.passing and has_shape(session.saved):
            self._bring_into_view(known(session.saved.points).mean(axis=0))

    def _follow_extent(self) -> bool:
        """Show the whole image, if its size or its pixels' shape is not that of the last. Returns whether it was."""
        self.layers.show_aspect(self.session.saved.aspect)
        if (
            self._pixels is None
            or (extent := tuple(self.layers.pixel * self._pixels.shape[:2])) == self._extent
        ):
            return False
        self._extent = extent
        self.fit_view()
        return True

    def _bring_into_view(self, place: np.ndarray) -> None:
        is_in_image = self._pixels is not None and ((place >= 0) & (place < self._pixels.shape[:2])).all()
        on_screen = self.layers.on_screen(place)
        if is_in_image and not ((on_screen >= 0) & (on_screen <= self.viewer.canvas.size)).all():
            self.viewer.scene.camera.center = (0, *(place * self.layers.pixel))

    def fit_view(self) -> None:
        """Show the whole image."""
        if self._extent:
            camera = self.viewer.scene.camera
            self._looked = False
            camera.center = (0, *((self._extent - self.layers.pixel) / 2))
            camera.zoom = _VIEW_SHARE * (np.array(self.viewer.canvas.size) / self._extent).min()

    def look_at_active(self) -> None:
        """Bring the active landmark to the centre, close enough to correct it."""
        points = self.session.example.points * self.layers.pixel
        active = self.session.active
        if active is not None and np.isfinite(points[active, 0]):
            camera = self.viewer.scene.camera
            self._looked = True
            camera.center = (0, *points[active])
            close_up = _CLOSE_UP * min(self.viewer.canvas.size) / max(object_size(points), 1)
            camera.zoom = max(self.zoom, min(close_up, _MOST_ZOOM))
            self.redraw()

    def redraw(self) -> None:
        """Draw the objects of the current frame."""
        if not self.panel_gesture:
            self._follow_extent()
            Drawing(self.workspace, self.layers).show(self.marks, self.all_names, self.measured, self.trails)

    def toggle_names(self) -> None:
        """Name every landmark if only the chosen ones are named, and the other way round."""
        named = (
            Drawing(self.workspace, self.layers).has_room_for_names()
            if self.all_names is None
            else self.all_names
        )
        self.all_names = not named
        self.redraw()

    def toggle_trails(self) -> None:
        """Show or hide where each individual has just been."""
        self.trails = not self.trails
        self.redraw()

    def mark(self, segments: np.ndarray) -> None:
        """Draw segments (count, 2 ends, 2) over the annotation, in place of the last ones."""
        self.marks = segments.reshape(-1, 2, 2), CHOSEN
        self.redraw()

    def stop_picking(self) -> None:
        """Give clicks back to the tools, and clear the marks of the task that had them."""
        self.picking = None
        self.mark(np.zeros(0))

    def take_keyboard(self) -> None:
        """Make the keys act on the image again, after a click on something else."""
        napari_hooks.canvas_widget(self.viewer).setFocus()

    def near(self, place: np.ndarray) -> int | None:
        """The landmark that a press at this (row, column) takes, if any."""
        is_placing = self.tools.is_placing and not (self.picking or self.tools.tracing)
        return self.tools.nearest(place, (_GRAB_WHILE_PLACING if is_placing else _GRAB) / self.zoom)

    @contextmanager
    def holding_still(self) -> Iterator[None]:
        """Keep napari from panning with a drag that is ours."""
        self.viewer.scene.camera.mouse_pan = False
        try:
            yield
        finally:
            self.viewer.scene.camera.mouse_pan = True

    def _on_press(self, viewer: Any, event: Any) -> Iterator[None]:
        if event.button != 1 or self.viewer.layers.selection.active not in (None, *self.layers.all):
            return
        napari_hooks.set_playing(self.viewer, False)
        self.session.settle()
        event = _Mouse(event, self.layers.pixel)
        origin = position(event)
        shift = "Shift" in event.modifiers
        index = None if self.picking else self.near(origin)
        if self.panel_gesture:
            yield from self.panel_gesture(event)
        elif "Control" in event.modifiers or "Meta" in event.modifiers:
            self.tools.begin_transform(origin, turn=shift)
            yield from self._drag(event, self.tools.drag)
        elif shift:
            yield from self._select(event, index)
        elif self.picking and (drag := self.picking.drag):
            click = self.picking.click
            with self.holding_still():
                has_moved = yield from follow_drag(event, lambda place: drag(origin, place, False))
            if has_moved:
                attempt(drag, origin, position(event), True)
            else:
                attempt(click, origin)
        elif self._traces(index):
            yield from self._trace(event)
        elif index is not None:
            yield from self._drag_point(event, index)
        elif not self.picking and (other := self.tools.point_of_another(origin, _GRAB / self.zoom)):
            self.session.go_to(other[0])
            yield from self._drag_point(event, other[1])
        else:
            panned = yield from follow_drag(event, lambda _: None)
            if not panned:
                attempt(self.picking.click if self.picking else self.tools.click, origin)

    def _traces(self, index: int | None) -> bool:
        """Whether a press on this landmark, or on none, is part of a trace. Fixed ones can be dragged until it begins."""
        curve = None if self.picking else self.tools.tracing
        if not curve:
            return False
        scheme = self.session.scheme
        if index is None or self.tools.tracer.begun:
            return True
        return scheme.is_semilandmark[index] or scheme.names[index] in curve.landmarks

    def _trace(self, event: Any) -> Iterator[None]:
        stroke = [position(event)]

        def extend(place: np.ndarray) -> None:
            stroke.append(place)
            room = np.full((-len(stroke) % _STROKE_ROOM, 2), np.nan)
            self.mark(segments_of(np.vstack([stroke, room])))

        with self.holding_still():
            yield from follow_drag(event, extend)
        self.mark(np.zeros(0))
        attempt(self.tools.tracer.add, np.array(stroke), _TRACING / self.zoom)

    def _drag(self, event: Any, move: Callable[[np.ndarray], object]) -> Generator[None, None, bool]:
        with self.holding_still():
            has_moved = yield from follow_drag(event, move)
        attempt(self.tools.end_drag)
        return has_moved

    def _drag_point(self, event: Any, index: int) -> Iterator[None]:
        def move(place: np.ndarray) -> None:
            self.tools.drag(place)
            self.layers.magnify(self.session.draft.points[index] if self.session.draft else None)

        self.tools.begin_drag(index, position(event))
        try:
            if not (yield from self._drag(event, move)):
                attempt(self.tools.click_point, index, position(event))
        finally:
            self.layers.magnify(None)

    def _select(self, event: Any, index: int | None) -> Iterator[None]:
        origin = position(event)

        def show_box(place: np.ndarray) -> None:
            top, left = origin
            bottom, right = place
            corners = np.array([(top, left), (top, right), (bottom, right), (bottom, left)])
            self.mark(np.stack([corners, np.roll(corners, 1, axis=0)], axis=1))

        with self.holding_still():
            boxed = yield from follow_drag(event, show_box)
        self.mark(np.zeros(0))
        if boxed:
            self.tools.select_box(origin, position(event))
        elif index is not None:
            chosen = set(self.tools.chosen()) ^ {index}
            self.session.select(index if index in chosen else None, chosen)

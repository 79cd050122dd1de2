"""The image and its annotation on napari's canvas, and what the mouse does there."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from workbench.annotating.workspace import Workspace
from workbench.data.example import State
from workbench.geometry.pose import object_size
from workbench.gui import measuring
from workbench.gui.layers import Layers, Lines
from workbench.gui.measuring import segments_of
from workbench.gui.widgets import Action, attempt

Gesture = Callable[[Any], Iterator[None]]
"""A napari drag callback: it is given the press, and resumes at each move and at the release.

The release counts as a move, since napari drops some of a quick drag's."""


class Look(NamedTuple):
    """How a point in some state is drawn, and named in lists."""

    colour: str
    symbol: str
    caption: str


class Picking(NamedTuple):
    """A task that takes the clicks for a while, such as drawing a path, and what Enter and Esc do to it."""

    click: Callable[[np.ndarray], object]
    finish: Action
    cancel: Action


LOOKS = {
    State.UNPLACED: Look("#9a9a9a", "disc", "○ to place"),
    State.PLACED: Look("#12c978", "disc", "● placed"),
    State.ACCEPTED: Look("#3d9be9", "square", "■ accepted"),
    State.PROPOSED: Look("#ff9d00", "diamond", "◆ proposed"),
    State.MISSING: Look("#e5484d", "x", "✕ missing"),
}
_PATH = "#19b5d9b0"
_CHOSEN = "#ff5fa2"
_DOUBT = "#ff9d00b0"
_GRAB = 10  # screen pixels within which a press takes a point
_JITTER = 4  # screen pixels; a hand that moves less than this meant to click
_TRACING = 5  # screen pixels by which a click or a stroke may miss what it means
_STROKE_ROOM = 256  # segments that a stroke is given at a time, since a layer is slow to change its size
_RING = 9  # screen pixels, around a chosen point
_VIEW_SHARE = 0.97  # of the canvas that a whole image fills
_CLOSE_UP = 1.5  # the object's size over the canvas's, when the view follows a landmark
_MOST_ZOOM = 12  # screen pixels an image pixel, in such a view
_DOUBTFUL_RATIO = 1.3  # a point is circled if its radius is this many times the median,
_DOUBTFUL_SHARE = 0.06  # or this share of the object's size
_NAMED_UP_TO = 60  # letters; more would hide the image, so only the chosen landmarks are named
_CIRCLE = np.exp(2j * np.pi * np.add.outer(np.arange(28), [0, 1]) / 28)
_CIRCLE = np.stack([_CIRCLE.real, _CIRCLE.imag], axis=-1)


def circles(centres: np.ndarray, radii: np.ndarray | float) -> np.ndarray:
    """Segments (count, 2 ends, 2) that draw a circle about each of `centres` (n, 2)."""
    return (centres[:, None, None] + np.reshape(radii, (-1, 1, 1, 1)) * _CIRCLE).reshape(-1, 2, 2)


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
        self.session = workspace.session
        self.tools = workspace.tools
        self.assistant = workspace.assistant
        self.panel_gesture: Gesture | None = None  # takes the mouse, and draws for itself
        self.picking: Picking | None = None
        self.marks: Lines = (np.zeros((0, 2, 2)), _CHOSEN)
        scheme = self.session.scheme
        self.all_names = sum(map(len, compress(scheme.names, ~scheme.is_semilandmark))) <= _NAMED_UP_TO
        self.measured = True  # whether measurements are drawn
        self._shape: tuple[int, ...] = ()
        self._looked = False
        self.session.opened.connect(self._show_image)
        self.session.changed.connect(self.redraw)
        self.assistant.updated.connect(self.redraw)
        self.viewer.mouse_drag_callbacks.append(self._on_press)
        self._show_image()
        self.redraw()

    def release(self) -> None:
        """Let go of the viewer, which outlives the project."""
        self.viewer.mouse_drag_callbacks.remove(self._on_press)

    @property
    def zoom(self) -> float:
        """Screen pixels for each image pixel."""
        return float(self.viewer.scene.camera.zoom)

    def _show_image(self) -> None:
        pixels = self.session.pixels
        self.layers.show_image(pixels)
        if pixels is not None and (pixels.shape[:2] != self._shape or self._looked):
            self._shape = pixels.shape[:2]
            self.fit_view()

    def fit_view(self) -> None:
        """Show the whole image."""
        if self._shape:
            camera = self.viewer.scene.camera
            self._looked = False
            camera.center = (0, *((np.array(self._shape) - 1) / 2))
            camera.zoom = _VIEW_SHARE * (np.array(self.viewer.canvas.size) / self._shape).min()

    def look_at_active(self) -> None:
        """Bring the active landmark to the centre, close enough to correct it."""
        points = self.session.example.points
        active = self.session.active
        if active is not None and np.isfinite(points[active, 0]):
            camera = self.viewer.scene.camera
            self._looked = True
            camera.center = (0, *points[active])
            close_up = _CLOSE_UP * min(self.viewer.canvas.size) / max(object_size(points), 1)
            camera.zoom = max(self.zoom, min(close_up, _MOST_ZOOM))
            self.redraw()

    def redraw(self) -> None:
        """Draw the current example's points, paths and circles of doubt."""
        if self.panel_gesture:
            return
        example = self.session.example
        scheme = self.session.scheme
        proposal = self.assistant.proposal
        points = example.points.copy()
        states = example.states
        chosen = self.tools.chosen()
        radii = np.full(len(points), np.nan)
        if proposal and len(proposal.points) == len(points):
            points[states == State.MISSING] = proposal.points[states == State.MISSING]
            doubtful = proposal.radius90 > min(
                _DOUBTFUL_RATIO * np.median(proposal.radius90), _DOUBTFUL_SHARE * object_size(proposal.points)
            )
            radii = np.where((states == State.PROPOSED) & doubtful, proposal.radius90, np.nan)
        ringed = points[chosen] if chosen else np.full((1, 2), np.nan)  # keeps the layer's size
        paths = example.points[scheme.edges()]
        if curve := self.tools.tracing:  # its old course would hide the edge, and sway the hand
            own = scheme.indices(curve.semilandmarks)
            points[own] = np.nan
            ringed[:] = np.nan
            paths[np.isin(scheme.edges(), own).any(axis=1)] = np.nan
        curves = [segments_of(np.array(each)) for each in example.curves if len(each) > 1]
        # While points are being reviewed or traced, lines and captions would be in the way.
        busy = example.count(State.PROPOSED) or curve
        measured = (
            measuring.drawn_measurements(scheme, example, self.zoom)
            if self.measured and not busy
            else measuring.NONE
        )
        tracer = self.tools.tracer
        self.layers.show_lines(
            [
                (np.concatenate([paths, *curves]), _PATH),
                (circles(points, radii), _DOUBT),
                (circles(ringed, _RING / self.zoom), _CHOSEN),
                (measured.segments, self.layers.measure_colour),
                (np.vstack([segments_of(tracer.line), circles(tracer.given, 2 / self.zoom)]), _CHOSEN),
                self.marks,
            ]
        )
        self.layers.show_captions(measured.places, measured.captions)
        self.layers.show_points(
            points,
            self._names(chosen),
            [LOOKS[each].colour for each in states],
            [LOOKS[each].symbol for each in states],
            scheme.is_semilandmark,
        )

    def _names(self, chosen: list[int]) -> list[str]:
        """What is written beside each point. A curve is named once: an outline, at its start."""
        scheme = self.session.scheme
        names = [name if self.all_names or index in chosen else "" for index, name in enumerate(scheme.names)]
        for curve in scheme.curves:
            own = scheme.indices(curve.semilandmarks)
            for index in own:
                names[index] = ""
            if self.all_names or np.isin(own, chosen).any():
                names[own[0 if curve.closed else len(own) // 3]] = curve.name
        return names

    def mark(self, segments: np.ndarray) -> None:
        """Draw segments (count, 2 ends, 2) over the annotation, in place of the last ones."""
        self.marks = segments.reshape(-1, 2, 2), _CHOSEN
        self.redraw()

    def stop_picking(self) -> None:
        """Give clicks back to the tools, and clear the marks of the task that had them."""
        self.picking = None
        self.mark(np.zeros(0))

    def take_keyboard(self) -> None:
        """Make the keys act on the image again, after a click on something else."""
        self.viewer.window._qt_viewer.canvas.native.setFocus()

    def near(self, place: np.ndarray) -> int | None:
        """The landmark that a press at this (row, column) takes, if any."""
        return self.tools.nearest(place, _GRAB / self.zoom)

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
        origin = position(event)
        shift = "Shift" in event.modifiers
        index = None if self.picking else self.near(origin)
        if self.panel_gesture:
            yield from self.panel_gesture(event)
        elif "Control" in event.modifiers or "Meta" in event.modifiers:
            self.tools.begin_transform(origin, turn=shift)
            yield from self._drag(event)
        elif shift:
            yield from self._select(event, index)
        elif self._traces(index):
            yield from self._trace(event)
        elif index is not None:
            self.tools.begin_drag(index, origin)
            yield from self._drag(event)
        else:
            panned = yield from follow_drag(event, lambda _: None)
            if not panned:
                attempt(self.picking.click if self.picking else self.tools.click, origin)

    def _traces(self, index: int | None) -> bool:
        """Whether a press on this landmark, or on none, is part of a trace. Others can be dragged until one begins."""
        curve = None if self.picking else self.tools.tracing
        if not curve:
            return False
        return index is None or self.tools.tracer.begun or self.session.scheme.names[index] in curve.landmarks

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

    def _drag(self, event: Any) -> Iterator[None]:
        with self.holding_still():
            yield from follow_drag(event, self.tools.drag)
        attempt(self.tools.end_drag)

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

"""The image and its annotation on napari's canvas, and what the mouse does there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from workbench.annotating.workspace import Workspace
from workbench.data.example import State
from workbench.geometry.pose import object_size
from workbench.gui.layers import Layers, Lines
from workbench.gui.widgets import attempt

Gesture = Callable[[Any], Iterator[None]]
"""A napari drag callback: it is given the press, and resumes at each move and at the release.

The release counts as a move, since napari drops some of a quick drag's."""

LOOKS = {
    State.UNPLACED: ("#9a9a9a", "disc", "○ to place"),
    State.PLACED: ("#12c978", "disc", "● placed"),
    State.ACCEPTED: ("#3d9be9", "square", "■ accepted"),
    State.PROPOSED: ("#ff9d00", "diamond", "◆ proposed"),
    State.MISSING: ("#e5484d", "x", "✕ missing"),
}
_PATH = "#19b5d9b0"
_CHOSEN = "#ff5fa2"
_DOUBT = "#ff9d00b0"
_GRAB = 10
_CLICK = 4  # screen pixels
_NAMED_UP_TO = 60  # letters; more would hide the image, so only the chosen landmarks are named
_CIRCLE = np.exp(2j * np.pi * np.add.outer(np.arange(28), [0, 1]) / 28)
_CIRCLE = np.stack([_CIRCLE.real, _CIRCLE.imag], axis=-1)


def circles(centres: np.ndarray, radii: np.ndarray | float) -> np.ndarray:
    return (centres[:, None, None] + np.reshape(radii, (-1, 1, 1, 1)) * _CIRCLE).reshape(-1, 2, 2)


def position(event: Any) -> np.ndarray:
    return np.array(event.position[-2:], dtype=np.float64)


class Canvas:
    """Shows the session, unless a panel has borrowed the canvas for something else."""

    def __init__(self, layers: Layers, workspace: Workspace) -> None:
        self.layers = layers
        self.viewer = layers.viewer
        self.session = workspace.session
        self.tools = workspace.tools
        self.assistant = workspace.assistant
        self.borrower: Gesture | None = None  # takes the mouse, and draws for itself
        self.on_click: Callable[[np.ndarray], object] | None = None  # takes clicks, as for a scale or a path
        self.marks: Lines = (np.zeros((0, 2, 2)), _CHOSEN)
        self.all_names = sum(map(len, self.session.scheme.names)) <= _NAMED_UP_TO
        self._shape: tuple[int, ...] = ()
        self._looked = False
        self.session.opened.connect(self._show_image)
        self.session.changed.connect(self.redraw)
        self.assistant.updated.connect(self.redraw)
        self.viewer.mouse_drag_callbacks.append(self._on_press)
        self._show_image()
        self.redraw()

    def release(self) -> None:
        self.viewer.mouse_drag_callbacks.remove(self._on_press)

    @property
    def zoom(self) -> float:
        return float(self.viewer.scene.camera.zoom)

    def _show_image(self) -> None:
        pixels = self.session.pixels
        self.layers.show_image(pixels)
        if pixels is not None and (pixels.shape[:2] != self._shape or self._looked):
            self._shape = pixels.shape[:2]
            self.fit_view()

    def fit_view(self) -> None:
        if self._shape:
            camera = self.viewer.scene.camera
            self._looked = False
            camera.center = (0, *((np.array(self._shape) - 1) / 2))
            camera.zoom = 0.97 * (np.array(self.viewer.canvas.size) / self._shape).min()

    def look_at_active(self) -> None:
        """Bring the active landmark to the centre, close enough to correct it."""
        points = self.session.example.points
        active = self.session.active
        if active is not None and np.isfinite(points[active, 0]):
            camera = self.viewer.scene.camera
            self._looked = True
            camera.center = (0, *points[active])
            camera.zoom = max(
                self.zoom, min(1.5 * min(self.viewer.canvas.size) / max(object_size(points), 1), 12)
            )
            self.redraw()

    def redraw(self) -> None:
        if self.borrower:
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
                1.3 * np.median(proposal.radius90), 0.06 * object_size(proposal.points)
            )
            radii = np.where((states == State.PROPOSED) & doubtful, proposal.radius90, np.nan)
        ringed = points[chosen] if chosen else np.full((1, 2), np.nan)  # keeps the layer's size
        paths = example.points[scheme.edges()]
        curves = [
            np.stack([each[:-1], each[1:]], axis=1) for each in map(np.array, example.curves) if len(each) > 1
        ]
        self.layers.show_lines(
            [
                (np.concatenate([paths, *curves]), _PATH),
                (circles(points, radii), _DOUBT),
                (circles(ringed, 9 / self.zoom), _CHOSEN),
                self.marks,
            ]
        )
        names = [name if self.all_names or index in chosen else "" for index, name in enumerate(scheme.names)]
        self.layers.show_points(
            points, names, [LOOKS[each][0] for each in states], [LOOKS[each][1] for each in states]
        )

    def mark(self, segments: np.ndarray) -> None:
        self.marks = segments.reshape(-1, 2, 2), _CHOSEN
        self.redraw()

    def near(self, place: np.ndarray) -> int | None:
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
        index = None if self.on_click else self.near(origin)
        if self.borrower:
            yield from self.borrower(event)
        elif "Control" in event.modifiers or "Meta" in event.modifiers:
            self.tools.begin_transform(origin, turn=shift)
            yield from self._drag(event)
        elif shift:
            yield from self._select(event, index)
        elif index is not None:
            self.tools.begin_drag(index, origin)
            yield from self._drag(event)
        else:
            pressed = np.array(event.pos)
            travel = 0
            while event.type != "mouse_release":
                yield
                travel = max(travel, np.abs(event.pos - pressed).max())
            if travel < _CLICK:  # any further, and it was a pan
                attempt(self.on_click or self.tools.click, origin)

    def _drag(self, event: Any) -> Iterator[None]:
        last = position(event)
        with self.holding_still():
            while event.type != "mouse_release":
                yield
                if (position(event) != last).any():
                    attempt(self.tools.drag, last := position(event))
        attempt(self.tools.end_drag)

    def _select(self, event: Any, index: int | None) -> Iterator[None]:
        origin = position(event)
        with self.holding_still():
            while event.type != "mouse_release":
                yield
                (top, left) = origin
                (bottom, right) = position(event)
                corners = np.array([(top, left), (top, right), (bottom, right), (bottom, left)])
                self.mark(np.stack([corners, np.roll(corners, 1, axis=0)], axis=1))
        self.mark(np.zeros(0))
        if np.abs(position(event) - origin).max() * self.zoom >= _CLICK:
            self.tools.select_box(origin, position(event))
        elif index is not None:
            chosen = set(self.tools.chosen()) ^ {index}
            self.session.select(index if index in chosen else None, chosen)

"""Drawing a video's zones with the mouse."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
from qtpy.QtWidgets import QWidget

from workbench.annotating.video import zones
from workbench.errors import WorkbenchError
from workbench.gui.canvas.canvas import Canvas, Picking
from workbench.gui.canvas.drawing import circles
from workbench.gui.canvas.measuring import segments_of
from workbench.gui.messages import Action, log
from workbench.gui.widgets.controls import Question, typed_number

_CORNER = 4  # screen pixels: the radius of the ring at a clicked corner
_CLOSING = 8  # screen pixels from the first corner, within which a click closes a polygon

Outline = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Gives the corners (count, 2) of a shape, from two opposite corners of its box."""


class ZoneTool:
    """While a zone is being drawn, it has the canvas's clicks and drags."""

    def __init__(self, parent: QWidget, canvas: Canvas) -> None:
        self._parent = parent
        self._canvas = canvas
        self._session = canvas.session
        self._video = ""  # on which a zone is being drawn
        self._corners: list[np.ndarray] = []  # that have been clicked
        self._session.opened.connect(self._on_opened)

    def actions(self) -> dict[str, Action]:
        """Its menu."""
        return {
            "Draw a rectangle": partial(self._begin_box, zones.rectangle),
            "Draw an ellipse": partial(self._begin_box, zones.ellipse),
            "Draw a polygon": self._begin_polygon,
            "Add the middle of a zone…": self._add_inner,
            "Copy to the other videos": self._copy,
            "Delete a zone…": self._delete,
        }

    def _begin(self, picking: Picking, hint: str) -> None:
        self._video = self._session.key.image
        self._corners = []
        self._canvas.picking = picking
        self._canvas.take_keyboard()
        log.info("%s Esc cancels.", hint)

    def _end(self) -> None:
        if self._video:
            self._video = ""
            self._canvas.stop_picking()

    def _on_opened(self) -> None:
        if self._session.key.image != self._video:
            self._end()

    def _begin_box(self, outline: Outline) -> None:
        def drag(start: np.ndarray, place: np.ndarray, has_ended: bool) -> None:
            self._show(corners := outline(start, place))
            if has_ended:
                self._ask_for_name(corners)

        def click(place: np.ndarray) -> None:
            if self._corners:
                drag(self._corners[0], place, True)
            else:
                self._add_corner(place)

        self._begin(
            Picking(click, self._end, self._end, drag), "Drag from one corner of the zone's box to the other."
        )

    def _begin_polygon(self) -> None:
        def finish() -> None:
            if len(self._corners) < 3:
                raise WorkbenchError("Click three corners or more, and then press Enter.")
            self._ask_for_name(np.array(self._corners))

        def click(place: np.ndarray) -> None:
            if (
                len(self._corners) > 2
                and np.linalg.norm(place - self._corners[0]) * self._canvas.zoom < _CLOSING
            ):
                finish()
            else:
                self._add_corner(place)

        self._begin(Picking(click, finish, self._end), "Click each corner of the zone, and then press Enter.")

    def _add_corner(self, place: np.ndarray) -> None:
        self._corners.append(place)
        corners = np.array(self._corners)
        self._show(corners, circles(corners, _CORNER / self._canvas.zoom))

    def _show(self, corners: np.ndarray, *marks: np.ndarray) -> None:
        self._canvas.mark(np.vstack([segments_of(np.vstack([corners, corners[0]])), *marks]))

    def _ask_for_name(self, corners: np.ndarray) -> None:
        taken = self._names()
        suggestion = next(
            name for number in range(1, len(taken) + 2) if (name := f"zone {number}") not in taken
        )

        def add(name: str = suggestion) -> None:
            """The zone's name, such as centre. It takes the place of this video's zone of that name, if there is one."""
            zones.add_zone(self._session, name, corners)
            log.info("The motion analysis now gives the time in '%s'.", name.strip())

        question = Question(self._parent, "Name the zone", add)
        question.finished.connect(self._end)
        question.open()

    def _names(self) -> list[str]:
        return [zone.name for zone in zones.zones_here(self._session)]

    def _required_names(self) -> list[str]:
        if names := self._names():
            return names
        raise WorkbenchError("This video has no zones; draw one first.")

    def _add_inner(self) -> None:
        names = self._required_names()

        def add(
            outer: Annotated[str, {"choices": names, "label": "Middle of"}],
            percent: Annotated[str, {"label": "Area (%)"}] = "25",
            name: str = "centre",
        ) -> None:
            """A smaller zone of the same shape, in the middle of another. At 25% of the area, it is half as wide."""
            zones.add_inner_zone(self._session, name, outer, typed_number(percent) / 100)

        Question(self._parent, "Add the middle of a zone", add).open()

    def _copy(self) -> None:
        count = zones.copy_zones(self._session)
        log.info(
            "Copied the zones to %d other video(s). Draw one again wherever the camera or the arena has moved.",
            count,
        )

    def _delete(self) -> None:
        names = self._required_names()

        def delete(zone: Annotated[str, {"choices": names}]) -> None:
            """It is deleted from this video only."""
            zones.delete_zone(self._session, zone)

        Question(self._parent, "Delete a zone", delete).open()

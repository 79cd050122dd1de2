"""Defining measurements, and their values on the current image."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from qtpy.QtWidgets import QHeaderView

from workbench.annotating import schemes
from workbench.annotating.session import Session
from workbench.data.measurement import Measurement
from workbench.errors import WorkbenchError
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.widgets.controls import NOTHING, Question, beside, drop_down, labelled, push, stack, tick
from workbench.gui.widgets.tables import TextTable
from workbench.morphometrics.measurements import measure

_DEFINITION = 2  # its column

Definition = Callable[..., None]
"""A typed function whose arguments the user is asked for, and which adds the measurement."""


def _choices(names: Sequence[str], fewest: int, lack: str) -> dict[str, Any]:
    if len(names) < fewest:
        raise WorkbenchError(lack)
    return {"choices": list(names)}


class MeasurementsSection:
    """The scheme's measurements. Each is defined once, and taken on every image."""

    def __init__(self, session: Session, canvas: Canvas) -> None:
        self.session = session
        self._canvas = canvas
        self._kinds: dict[str, Callable[[], Definition]] = {
            "distance": self._distance,
            "angle": self._angle,
            "angle between two lines": self._angle_of_lines,
            "offset from a line": self._offset,
            "length of a curve": self._length,
            "area": self._area,
            "ratio": self._ratio,
            "difference": self._difference,
        }
        self.table = TextTable(
            ["Name", "On this image", "Definition"],
            "Add a distance, an angle or an area, and it is taken on every image.",
        )
        self.table.setWordWrap(True)
        self.table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.kind = drop_down(lambda: list(self._kinds))
        self.widget = stack(
            self.table,
            beside(labelled("New", self.kind), push("Add…", self._ask), push("Remove", self._remove)),
            tick("Show them on the image", canvas.measured, self._set_drawn),
            stretch=(1,),
        )

    def refresh(self) -> None:
        """Show the current example's values."""
        scheme = self.session.scheme
        values = measure(scheme, self.session.example, with_errors=True)
        self.table.show_rows(
            [(each.name, str(values[each.name]), each.definition) for each in scheme.measurements],
            wide=_DEFINITION,
        )

    def _set_drawn(self, drawn: bool) -> None:
        self._canvas.measured = drawn
        self._canvas.redraw()

    def _ask(self) -> None:
        Question(self.table, f"New {self.kind.value}", self._kinds[self.kind.value]()).open()

    def _add(self, name: str, kind: Any, signed: bool = False, **through: tuple[str, ...]) -> None:
        # The two lines of an angle may share a landmark.
        parts = [
            part
            for names in through.values()
            for part in ((names[:2], names[2:]) if len(names) == 4 else [names])
        ]
        if any(len(set(names)) < len(names) for names in parts):
            raise WorkbenchError("One of these is chosen twice.")
        schemes.add_measurement(
            self.session, Measurement(name=name.strip(), kind=kind, signed=signed, **through)
        )

    def _remove(self) -> None:
        rows = self.table.chosen_rows()
        if not rows:
            raise WorkbenchError("Choose a measurement in the list first.")
        schemes.remove_measurement(self.session, self.session.scheme.measurements[rows[0]].name)

    def _landmarks(self, count: int) -> tuple[dict[str, Any], list[str]]:
        """The choice of landmarks, of which there must be `count`, and up to four to begin with, the selected first."""
        names = self.session.scheme.names
        selected = [names[index] for index in sorted(self.session.selection)]
        choices = _choices(names, count, f"This needs {count} landmarks.")
        return choices, list(dict.fromkeys([*selected, *names]))[:4]

    def _distance(self) -> Definition:
        landmarks, usual = self._landmarks(2)

        def define(
            name: str = "",
            start: Annotated[str, landmarks, {"label": "from"}] = usual[0],
            end: Annotated[str, landmarks, {"label": "to"}] = usual[1],
        ) -> None:
            """The straight distance between two landmarks."""
            self._add(name, "distance", landmarks=(start, end))

        return define

    def _angle(self) -> Definition:
        landmarks, usual = self._landmarks(3)

        def define(
            name: str = "",
            start: Annotated[str, landmarks, {"label": "from"}] = usual[0],
            vertex: Annotated[str, landmarks] = usual[1],
            end: Annotated[str, landmarks, {"label": "to"}] = usual[2],
            signed: bool = False,
        ) -> None:
            """The angle at a vertex between the lines to two landmarks, from 0 to 180 degrees.

            If it is signed, a clockwise turn on the image is positive, and an anticlockwise one is negative.
            """
            self._add(name, "angle", signed, landmarks=(start, vertex, end))

        return define

    def _angle_of_lines(self) -> Definition:
        landmarks, usual = self._landmarks(3)

        def define(
            name: str = "",
            first_from: Annotated[str, landmarks, {"label": "first line from"}] = usual[0],
            first_to: Annotated[str, landmarks, {"label": "to"}] = usual[1],
            second_from: Annotated[str, landmarks, {"label": "second line from"}] = usual[2],
            second_to: Annotated[str, landmarks, {"label": "to"}] = usual[-1],
            signed: bool = False,
        ) -> None:
            """The angle between the directions of two lines, from 0 to 180 degrees.

            If it is signed, a clockwise turn from the first to the second is positive.
            """
            self._add(name, "angle", signed, landmarks=(first_from, first_to, second_from, second_to))

        return define

    def _offset(self) -> Definition:
        landmarks, usual = self._landmarks(3)

        def define(
            name: str = "",
            start: Annotated[str, landmarks, {"label": "line from"}] = usual[0],
            end: Annotated[str, landmarks, {"label": "to"}] = usual[1],
            point: Annotated[str, landmarks] = usual[2],
            signed: bool = False,
        ) -> None:
            """How far a point lies from the line through two landmarks, at right angles to it.

            If it is signed, it is positive to the right of someone who walks along the line, on the image.
            """
            self._add(name, "offset", signed, landmarks=(start, end, point))

        return define

    def _length(self) -> Definition:
        names = [path.name for path in self.session.scheme.paths if path.name]
        curves = _choices(names, 1, "Add a curve first, or name a path with Change.")

        def define(name: str = "", curve: Annotated[str, curves] = names[0]) -> None:
            """The length along a curve or path, from point to point."""
            self._add(name, "length", paths=(curve,))

        return define

    def _area(self) -> Definition:
        names = [path.name for path in self.session.scheme.paths if path.name and path.closed]
        outlines = _choices(names, 1, "Add a closed outline first, or name a closed path with Change.")
        holes = {"choices": [NOTHING, *((name, name) for name in names)]}

        def define(
            name: str = "",
            inside: Annotated[str, outlines] = names[0],
            less: Annotated[str, holes, {"label": "less the inside of"}] = "",
        ) -> None:
            """The area inside an outline, or between it and another that lies within it."""
            self._add(name, "area", paths=(inside, less) if less else (inside,))

        return define

    def _ratio(self) -> Definition:
        names = [each.name for each in self.session.scheme.measurements]
        parts = _choices(names, 2, "A ratio needs two other measurements; add those first.")

        def define(
            name: str = "",
            divide: Annotated[str, parts] = names[0],
            by: Annotated[str, parts] = names[1],
        ) -> None:
            """One measurement divided by another."""
            self._add(name, "ratio", parts=(divide, by))

        return define

    def _difference(self) -> Definition:
        names = [each.name for each in self.session.scheme.measurements]
        parts = _choices(names, 2, "A difference needs two other measurements; add those first.")

        def define(
            name: str = "",
            take: Annotated[str, parts] = names[0],
            less: Annotated[str, parts] = names[1],
        ) -> None:
            """One measurement less another in the same unit."""
            self._add(name, "difference", parts=(take, less))

        return define

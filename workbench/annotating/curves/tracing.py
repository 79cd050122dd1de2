"""Tracing a curve with clicks or strokes, and reshaping one by a drag."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.annotating.assistant.assistant import Assistant
from workbench.annotating.curves.following import Follow, followed
from workbench.data.example import Example, State
from workbench.data.history import Change
from workbench.data.passes import PassProject
from workbench.data.scheme import Contour, Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.polylines import arc_lengths, joined, resample
from workbench.morphometrics.curves import respaced, with_trace

_STATIONS = (16, 400)  # the fewest and the most along a trace at which the image is read
_LEAST_TOLERANCE = 1.5  # image pixels by which a click may miss the edge, however far the view is zoomed in
_SAME_PLACE = 2  # tolerances within which a click is taken to be on a curve's end, which finishes the trace
# A drag carries a curve along for this share of its length to either side, or so many times the drag's length.
_CARRIED_SHARE = 0.12
_CARRIED_DRAGS = 2.5


def curve_of(scheme: Scheme, index: int | None) -> Contour | None:
    """The curve that a landmark is a semilandmark of, if any."""
    name = None if index is None else scheme.names[index]
    return next((curve for curve in scheme.curves if name in curve.semilandmarks), None)


def shifted(example: Example, scheme: Scheme, moved: Sequence[int], shift: np.ndarray) -> Example:
    """The example with landmarks moved by (rows, columns) and placed. A single one bends the curves through it."""
    points = example.points.copy()
    for curve in scheme.curves if len(moved) == 1 else ():
        path = scheme.indices(curve.landmarks)
        if moved[0] not in path or np.isnan(example.points[path]).any():
            continue
        along = arc_lengths(joined(example.points[path], curve.closed))
        away = np.abs(along[: len(path)] - along[path.tolist().index(moved[0])])
        if curve.closed:
            away = np.minimum(away, along[-1] - away)
        reach = max(_CARRIED_SHARE * along[-1], _CARRIED_DRAGS * float(np.linalg.norm(shift)), 1)
        if not curve.closed and all(curve.anchors):  # the bend must fade out before an end that stays
            reach = min(reach, max(away[0], away[-1], 1))
        weights = np.cos(np.pi / 2 * np.minimum(away / reach, 1)) ** 2
        points[path[curve.own]] += weights[curve.own, None] * shift
    return replace(example, points=points).with_points(moved, example.points[moved] + shift, State.PLACED)


class Tracer:
    """A trace that is under way. It begins by itself when an unplaced semilandmark is active."""

    def __init__(self, assistant: Assistant) -> None:
        self.assistant = assistant
        self.session = assistant.session
        self.follow = Follow.ANY
        self.line = np.zeros((0, 2))  # the curve as it would be now, in (row, column)
        self._held: Contour | None = None  # so that a proposal which arrives meanwhile does not end the trace
        self._strokes: list[np.ndarray] = []  # a click is a stroke of one point
        self._tolerance = _LEAST_TOLERANCE
        self.session.opened.connect(self._forget)
        self.session.edited.connect(self._on_edited)

    @property
    def curve(self) -> Contour | None:
        """The curve that the mouse now traces, if any."""
        active = self.session.active
        if self._held or active is None or self.session.saved.states[active] != State.UNPLACED:
            return self._held
        return curve_of(self.session.scheme, active)

    @property
    def begun(self) -> bool:
        """Whether anything has been drawn."""
        return bool(self._strokes)

    @property
    def given(self) -> np.ndarray:
        """The places (count, 2) that the user has clicked or drawn through."""
        return np.vstack([np.zeros((0, 2)), *self._strokes])

    def instruction(self, curve: Contour) -> str:
        """How to trace it."""
        start, end = curve.anchors
        if curve.closed:
            where = f"from {start}" if start else "from the same place on every image"
            return f"Trace {curve.name} {where}: draw round it, or click round it and press Enter."
        between = f" from {start} to {end}" if start and end else ""
        return f"Trace {curve.name}{between}: draw along it, or click along it and press Enter."

    def _forget(self) -> None:
        self._held = None
        self._strokes = []
        self.line = np.zeros((0, 2))

    def _on_edited(self, change: Change) -> None:
        if change.scheme:
            self._forget()

    def begin(self, curve: Contour | None) -> None:
        """Trace a curve afresh. What is there stays until the trace is finished."""
        if not curve:
            raise WorkbenchError("Choose a curve, or one of its points, first.")
        self._forget()
        self._held = curve
        self.session.select(self.session.scheme.index[curve.semilandmarks[0]])

    def cancel(self) -> None:
        """Give up the trace."""
        self._forget()
        self.session.select(None)

    def step_back(self) -> None:
        """Take back the last click or stroke."""
        self._strokes = self._strokes[:-1]
        self._show()

    def add(self, stroke: np.ndarray, tolerance: float) -> None:
        """Add a click or a stroke (count, 2), good to `tolerance` pixels. One that reaches the end finishes the trace."""
        curve = self.curve
        if not curve or self.session.pixels is None:
            return
        self._held = curve
        self._tolerance = max(tolerance, _LEAST_TOLERANCE)
        kept = [stroke[0]]
        for place in stroke[1:]:  # nearer places than this hold only the hand's tremor
            if np.linalg.norm(place - kept[-1]) >= self._tolerance:
                kept.append(place)
        self._strokes.append(np.array(kept))
        self._show()
        if self._has_arrived(curve):
            self.finish()

    def _near(self, places: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.linalg.norm(places - target, axis=-1) <= _SAME_PLACE * self._tolerance

    def _ends(self, curve: Contour) -> np.ndarray:
        """The landmarks (2, 2) at an open curve's ends, proposed ones too; NaN for one that is not there."""
        points = self.session.saved.points
        index = self.session.scheme.index
        return np.array([points[index[name]] if name else (np.nan, np.nan) for name in curve.anchors])

    def _has_arrived(self, curve: Contour) -> bool:
        given = self.given
        if curve.closed:
            return 3 <= len(self._one_lap(given)) < len(given)
        ends = self._ends(curve)
        if len(given) < 2 or np.isnan(ends).any():
            return False
        far = ends[np.linalg.norm(ends - given[0], axis=1).argmax()]
        return bool(self._near(self._strokes[-1], far).any() and not self._near(given[0], far))

    def _one_lap(self, given: np.ndarray) -> np.ndarray:
        """The places until they come back to the first."""
        home = self._near(given, given[0])
        returns = np.flatnonzero(home[1:] & ~home[:-1])
        return given[: returns[0] + 1] if len(returns) else given

    def _from_end_to_end(self, given: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The places, in the curve's direction, with the landmarks at its ends in place of those near or past them."""
        forward = np.nansum(np.linalg.norm(given[[0, -1]] - ends, axis=1))
        if np.nansum(np.linalg.norm(given[[-1, 0]] - ends, axis=1)) < forward:
            given = given[::-1]
        for end in ends:
            if np.isfinite(end).all():
                near = np.flatnonzero(self._near(given, end))
                given = np.vstack([end, given[near[-1] + 1 :] if len(near) else given])
            given = given[::-1]
        return given

    def _traced(self, curve: Contour) -> np.ndarray:
        """The line (stations, 2) that the strokes and the image give. Raises WorkbenchError if they are too few."""
        given = self.given
        pixels = self.session.pixels
        if not len(given) or pixels is None:
            raise WorkbenchError(self.instruction(curve))
        given = self._one_lap(given) if curve.closed else self._from_end_to_end(given, self._ends(curve))
        length = arc_lengths(joined(given, curve.closed))[-1]
        stations = int(np.clip(2 * length / self._tolerance, *_STATIONS))
        guide = resample(given, stations, curve.closed, smooth=True)
        return followed(pixels, guide, given, self._tolerance, curve.closed, self.follow)

    def _show(self) -> None:
        if self._held:
            try:
                self.line = joined(self._traced(self._held), self._held.closed)
            except WorkbenchError:
                self.line = self.given
        self.session.changed.emit()

    def set_follow(self, follow: Follow) -> None:
        """Choose what traces are drawn to, the one under way included."""
        self.follow = follow
        self._show()

    def finish(self) -> None:
        """Place the curve along the trace, as one step of undo, and go on to what is still unplaced."""
        session = self.session
        curve = self.curve
        if not curve:
            return
        scheme = session.scheme
        path = scheme.indices(curve.landmarks)
        # Every pass must run the same way round as the first.
        project = session.project.whole if isinstance(session.project, PassProject) else session.project
        like = next((each for each in project.examples.singles.values() if each.confirmed[path].all()), None)
        traced = with_trace(session.saved, scheme, curve.name, self._traced(curve), like=like)
        # The trace ran to a proposed end, which does not make that a person's point.
        ends = path[~curve.own & (session.saved.states[path] == State.PROPOSED) & (not curve.closed)]
        traced = traced.with_points(ends, session.saved.points[ends], State.PROPOSED)
        session.edit(f"Trace {curve.name}", self.assistant.refit(traced, session.saved.points))
        self._forget()
        session.select(session.next_unplaced(int(path.max())))

    def reshaped(self, example: Example, moved: Sequence[int], shift: np.ndarray) -> Example:
        """The example after a drag: the curves bend, the proposed points follow, and the spacing is even again."""
        scheme = self.session.scheme
        fitted = self.assistant.refit(shifted(example, scheme, moved, shift), example.points)
        return respaced(fitted, scheme, moved)

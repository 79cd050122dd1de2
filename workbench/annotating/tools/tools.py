"""What each click, drag and key does to the current example."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from workbench.annotating import schemes
from workbench.annotating.assistant.assistant import PROPOSING, Assistant
from workbench.annotating.assistant.bulk import BulkProposer
from workbench.annotating.curves.tracing import Tracer, curve_of
from workbench.annotating.passes import NO_HELP, NoLearner
from workbench.annotating.review import reviewing
from workbench.annotating.tools import objects
from workbench.annotating.tools.pointing import propose_at
from workbench.annotating.video.tracking import Tracking
from workbench.data.example import Example, Key, State
from workbench.data.scheme import Contour
from workbench.errors import WorkbenchError
from workbench.geometry.polylines import resample
from workbench.geometry.pose import as_complex, make_pose, object_size, transform
from workbench.model.fit import Status

NOWHERE = (np.nan, np.nan)
_LEAST_SCALING = 0.05  # times its size that a drag can shrink a shape to; at 0 it would collapse for good
_REACH = 0.5  # of an object's size: a click farther from its points than this is meant for another object

log = logging.getLogger("workbench")


def dragged_pose(points: np.ndarray, origin: np.ndarray, position: np.ndarray, turn: bool) -> np.ndarray:
    """What a drag from `origin` does to points: shifts them, or turns and scales them about their centre."""
    if not turn:
        return make_pose(shift=position - origin)
    centre = np.nanmean(points, axis=0)
    before, after = as_complex(np.array([origin, position]) - centre)
    factor = after / before if abs(before) > 1e-6 else 1
    return make_pose(max(abs(factor), _LEAST_SCALING), float(np.angle(factor)), about=centre)


class Tools:
    """Each method is one step of undo; a drag is one from `begin_drag` to `end_drag`."""

    def __init__(self, assistant: Assistant, tracking: Tracking, bulk: BulkProposer) -> None:
        self._bulk = bulk
        self.assistant = assistant
        self.tracking = tracking
        self.session = assistant.session
        self.tracer = Tracer(assistant)
        self.defining = not len(self.session.scheme)  # whether a click adds a landmark to the scheme
        self._restart: list[int] = []  # the landmarks still to click for a restart
        self._drag: Callable[[np.ndarray], Example] | None = None
        self._after_drag: Callable[[Example], Example] = lambda example: example
        self.session.opened.connect(self._on_opened)
        self.session.edited.connect(self._on_edited)

    def _on_opened(self) -> None:
        self.defining = not len(self.session.scheme)
        self._restart = []
        self._drag = None

    def _on_edited(self) -> None:
        self.defining |= not len(self.session.scheme)

    @property
    def restarting(self) -> bool:
        """Whether the next clicks restart the proposal."""
        return bool(self._restart)

    @property
    def tracing(self) -> Contour | None:
        """The curve that clicks and strokes now trace, if any."""
        return None if self.defining or self.restarting or self.session.pixels is None else self.tracer.curve

    def trace_again(self) -> None:
        """Trace the active semilandmark's curve afresh, or the scheme's only one."""
        curves = self.session.scheme.curves
        self.tracer.begin(
            curves[0] if len(curves) == 1 else curve_of(self.session.scheme, self.session.active)
        )

    def instruction(self) -> str:
        """What to do next, in a sentence or two."""
        session = self.session
        proposal = self.assistant.proposal
        example = session.example
        active = session.active
        if session.pixels is None:
            return session.faults[session.key.image]
        if self.defining:
            done = (
                " Press Enter when all are placed, or A for another object."
                if len(session.scheme) >= 2
                else ""
            )
            return f"Click landmark {len(session.scheme) + 1}. These first clicks define the landmarks.{done}"
        if curve := self.tracing:
            return self.tracer.instruction(curve)
        if active is not None and example.states[active] in (State.UNPLACED, State.MISSING):
            restart = " Two clicks restart the proposal." if self.restarting else ""
            return f"Click landmark {session.scheme.names[active]}, or press M if it is missing.{restart}"
        if (example.states == State.PROPOSED).any():
            hidden = [session.scheme.names[index] for index in np.flatnonzero(example.unlikely)]
            if len(hidden) == len(example.states):
                return "The model cannot see the object. If it is there, press R and click two points. If not, press Enter."
            if hidden:
                which = (
                    f"Landmark {hidden[0]}" if len(hidden) == 1 else f"Each of the {len(hidden)} pale rings"
                )
                return f"{which} is probably hidden, and Enter marks it as missing. If it shows, click where it is."
            if proposal and proposal.status is not Status.OK:
                return "The model is unsure here. Drag the worst point, or press R and click two points to restart."
            if len(session.objects()) > 1:
                return "Drag any wrong point. Enter accepts this object, and Shift+Enter all. X deletes a false one."
            return "Drag any point that is wrong. D goes to the most doubtful, and Enter accepts."
        if example.finished and not example.confirmed.any():
            return "No object is here. If there is one, click it, or press A."
        if example.finished and session.frames:
            return "This one is done. A adds another, and Enter goes on."
        if example.finished:
            return "This image is done. Drag a point to correct it, or press Enter for the next unfinished image."
        return "Choose a landmark in the list, and click where it is."

    def chosen(self) -> list[int]:
        """The selection, or else the active landmark."""
        session = self.session
        return sorted(session.selection) or ([] if session.active is None else [session.active])

    def nearest(self, position: np.ndarray, within: float) -> int | None:
        """The index of the point nearest to a (row, column), if it is within so many image pixels."""
        distances = np.nan_to_num(np.linalg.norm(self.session.example.points - position, axis=1), nan=np.inf)
        return int(distances.argmin()) if len(distances) and distances.min() <= within else None

    @property
    def is_placing(self) -> bool:
        """Whether a click gives a landmark its first place, wherever it falls."""
        active = self.session.active
        return self.defining or (active is not None and np.isnan(self.session.example.points[active, 0]))

    def point_of_another(self, position: np.ndarray, within: float) -> tuple[Key, int] | None:
        """The other object, and its landmark, that a press at a (row, column) takes, if any."""
        gaps = {
            (each.key, index): gap
            for each in self.session.objects()
            if each.key != self.session.key and not self.is_placing
            for index, gap in enumerate(np.linalg.norm(each.points - position, axis=1).tolist())
            if gap <= within
        }
        return min(gaps, key=gaps.__getitem__, default=None)

    def click(self, position: np.ndarray) -> None:
        """A click away from every point. It adds or places a landmark, or else chooses or proposes an object."""
        session = self.session
        index = self.session.active
        if (
            session.pixels is None
            or (position < -0.5).any()
            or (position > np.array(session.pixels.shape[:2]) - 0.5).any()
        ):
            return
        example = session.saved
        under = None if self.is_placing else objects.object_at(session.objects(), position)
        if self.defining:
            schemes.add_landmark(session, position=position)
        elif under and under != session.key:
            session.go_to(under)
        elif index is not None and not example.confirmed[index]:
            self._place(index, position)
        elif example.unlikely.any() and not session.selection and (under or self._is_within_reach(position)):
            gaps = np.linalg.norm(example.points - position, axis=1)
            self._place(int(np.where(example.unlikely, gaps, np.inf).argmin()), position)
        elif under or session.selection or not self.assistant.model or not self.assistant.proposes:
            session.select(session.next_unplaced())
        else:
            session.select(session.next_unplaced())
            propose_at(self.assistant, position)

    def _is_within_reach(self, position: np.ndarray) -> bool:
        """Whether a (row, column) beside the current object may be one of its landmarks, and not another object."""
        example = self.session.saved
        model = self.assistant.model
        if len(self.session.objects()) == 1 and not (model and model.most_objects > 1):
            return True
        gap = np.nanmin(np.linalg.norm(example.points - position, axis=1))
        return bool(gap < _REACH * object_size(example.points))

    def click_point(self, index: int, position: np.ndarray) -> None:
        """A click on a point, which was not a drag. If it was taken for hidden, the click says that it shows there."""
        if self.session.saved.unlikely[index]:
            self._place(index, position)

    def _place(self, index: int, position: np.ndarray) -> None:
        session = self.session
        example = session.saved
        placed = self.assistant.refit(example.with_points(index, position, State.PLACED), example.points)
        session.edit(f"Place {session.scheme.names[index]}", placed)
        # An object that the model did not find is proposed once two points say where it lies.
        is_unproposed = not placed.count(State.PROPOSED) and PROPOSING not in self.assistant.jobs.running
        if is_unproposed and placed.confirmed.sum() == 2 and not self.restarting:
            self.assistant.propose()
        self._advance(index)

    def _advance(self, index: int) -> None:
        restarting = self.restarting
        self._restart = [each for each in self._restart if each != index]
        if restarting and self.session.saved.confirmed.sum() >= 2:
            self._restart = []
            self.assistant.propose(afresh=True)
        following = self._restart[0] if self._restart else self.session.next_unplaced(index)
        self.session.select(index if following is None and index >= 0 else following)

    def begin_drag(self, index: int, origin: np.ndarray) -> None:
        """Drag one point, which becomes a pin; or the selection, if the point is in it."""
        session = self.session
        base = self.session.saved
        moved = sorted(session.selection) if index in session.selection else [index]
        session.select(index, session.selection if index in session.selection else ())

        def drag(position: np.ndarray) -> Example:
            return self.tracer.reshaped(base, moved, position - origin)

        self._drag = drag
        self._after_drag = lambda example: example
        session.show_draft(base)

    def begin_transform(self, origin: np.ndarray, turn: bool) -> None:
        """Move, or turn and scale, the selection or else the whole shape. A moved proposal is a new start."""
        base = self.session.saved
        selected = sorted(self.session.selection)
        moved = selected or np.flatnonzero(np.isfinite(base.points[:, 0])).tolist()
        if not moved:
            return

        def drag(position: np.ndarray) -> Example:
            points = transform(dragged_pose(base.points[moved], origin, position, turn), base.points[moved])
            shown = base.with_points(moved, points, State.PLACED)
            return shown if selected else replace(shown, states=base.states, likelihood=base.likelihood)

        self._drag = drag
        self._after_drag = lambda example: self.assistant.refit(example, example.points)
        self.session.show_draft(base)

    def drag(self, position: np.ndarray) -> None:
        """Show the drag as far as this (row, column), unsaved."""
        if self._drag and self.session.draft:  # any other edit, such as an undo, ends the drag
            self.session.show_draft(self._drag(position))

    def end_drag(self) -> None:
        """Save the drag, if it changed anything."""
        draft = self.session.draft
        self._drag = None
        if draft and draft != self.session.saved:
            self.session.edit("Drag", self._after_drag(draft))
        else:
            self.session.show_draft(None)

    def select_box(self, corner: np.ndarray, opposite: np.ndarray) -> None:
        """Select the points in the box between two (row, column) corners."""
        points = self.session.example.points
        inside = ((points >= np.minimum(corner, opposite)) & (points <= np.maximum(corner, opposite))).all(
            axis=1
        )
        self.session.select(None, np.flatnonzero(inside).tolist())

    def nudge(self, rows: float, columns: float) -> None:
        """Move the chosen points by so many pixels, which pins them."""
        base = self.session.saved
        moved = [index for index in self.chosen() if np.isfinite(base.points[index, 0])]
        if moved and not self.tracing:  # a curve is hidden while it is traced again
            self.session.edit("Nudge", self.tracer.reshaped(base, moved, np.array([rows, columns])))

    def mark_missing(self) -> None:
        """Say that the chosen landmarks are absent or hidden, and go on to the next."""
        chosen = self.chosen()
        if curve := self.tracing:
            chosen = self.session.scheme.indices(curve.semilandmarks).tolist()
            self.tracer.cancel()
        if chosen:
            self.session.edit(
                "Mark as missing", self.session.saved.with_points(chosen, NOWHERE, State.MISSING)
            )
            self._advance(chosen[-1])

    def delete(self) -> None:
        """Make the chosen landmarks unplaced; or while tracing, take back the last click or stroke."""
        if self.tracing:
            self.tracer.step_back()
        elif chosen := self.chosen():
            self.session.edit("Delete", self.session.saved.with_points(chosen, NOWHERE, State.UNPLACED))
            self.session.select(chosen[0])

    def release(self) -> None:
        """Make the chosen points proposals again, so that the model may move them."""
        base = self.session.saved
        if pinned := [index for index in self.chosen() if base.confirmed[index]]:
            released = base.with_points(pinned, base.points[pinned], State.PROPOSED)
            self.session.edit("Release", self.assistant.refit(released, base.points))

    def step_landmark(self, step: int) -> None:
        """Make the next (1) or previous (-1) landmark active."""
        if count := len(self.session.scheme):
            active = self.session.active
            self.session.select((min(step, 0) if active is None else active + step) % count)

    def most_doubtful(self) -> None:
        """Go to the most doubtful proposed point; from there, to the next."""
        proposal = self.assistant.proposal
        active = self.session.active
        proposed = np.flatnonzero(self.session.example.states == State.PROPOSED).tolist()
        if proposal and proposed:
            ranked = sorted(proposed, key=lambda index: -proposal.radius90[index])
            self.session.select(
                ranked[(ranked.index(active) + 1) % len(ranked)] if active in ranked else ranked[0]
            )

    def restart(self) -> None:
        """Drop the proposal, and ask for landmarks that lie far apart; two place the model anew."""
        session = self.session
        model = self.assistant.learner.required_model()
        self.assistant.cancel_proposal()
        cleared = reviewing.without_proposal(session.saved)
        session.edit("Restart", cleared)
        positions = session.scheme.positions_in(model.scheme)
        free = np.flatnonzero((cleared.states == State.UNPLACED) & (positions >= 0)).tolist()
        # A semilandmark has no place of its own that a person could click.
        semilandmarks = session.scheme.is_semilandmark
        if len(fixed := [index for index in free if not semilandmarks[index]]) >= 2:
            free = fixed
        mean = session.scheme.take(model.scheme, model.prior.mean)
        taken = list(mean[cleared.confirmed & (positions >= 0)])
        self._restart = []
        while free:
            # Each is the farthest from those before it. The first is the farthest from the centre, (0, 0).
            gaps = cdist(mean[free], taken or [(0, 0)]).min(axis=1)
            index = free.pop(int(gaps.argmax()))
            taken.append(mean[index])
            self._restart.append(index)
        self._advance(-1)

    def _settle_what_is_shown(self) -> None:
        """Before points are accepted, see that the saved ones are those that the user sees."""
        if self.session.draft:
            self.end_drag()
        curve = self.tracing
        if not curve:
            return
        if self.tracer.begun:
            self.tracer.finish()
            return
        is_there = np.isfinite(
            self.session.saved.points[self.session.scheme.indices(curve.semilandmarks)]
        ).all()
        otherwise = "press Esc to see it as it was" if is_there else "mark it as missing"
        raise WorkbenchError(f"{curve.name} is not traced; trace it, or {otherwise}.")

    def accept(self) -> None:
        """Accept the proposed points, and go on to the next unfinished image."""
        session = self.session
        self._settle_what_is_shown()
        example = session.saved
        if not len(example.states) or session.pixels is None:
            raise WorkbenchError("There is nothing here to accept.")
        if (unplaced := session.next_unplaced()) is not None:
            session.select(unplaced)
            if curve := self.tracing:
                raise WorkbenchError(f"{curve.name} is not traced; trace it, or mark it as missing.")
            raise WorkbenchError(
                f"Landmark {session.scheme.names[unplaced]} is not placed; place it, or mark it as missing."
            )
        session.edit("Accept", reviewing.accepted(example))
        session.record_finished()
        self._go_on()

    def accept_frame(self) -> None:
        """Accept every object on show, and go on. One that the model has lost is left, to be judged by itself."""
        session = self.session
        self._settle_what_is_shown()
        reviewing.accept(session, [each.key for each in session.objects() if not each.lost])
        if session.saved.finished:
            self._go_on()
        else:
            log.info("This object is lost or incomplete. Correct it, delete it, or accept it by itself.")

    def _go_on(self) -> None:
        """Go to the next unfinished object: in this frame, or else in a suggested frame, or else in the list."""
        session = self.session
        following = session.next_unfinished()
        if not following or following[:2] != session.key[:2]:
            following = self.tracking.next_suggestion() or following
        session.go_to(following or session.neighbour(1) or session.key, by_edit=True)

    def suggest(self) -> None:
        """Go to what would teach the model most: a frame of this video, or else an image."""
        (self.tracking if self.session.frames else self._bulk).suggest()

    def copy_previous(self) -> None:
        """Propose the previous image's points here."""
        session = self.session
        if isinstance(self.assistant.learner, NoLearner):
            raise WorkbenchError(NO_HELP)
        key = self.session.neighbour(-1)
        previous = session.project.examples[key] if key else None
        points = np.where(previous.unlikely[:, None], np.nan, previous.points) if previous else np.zeros(0)
        if np.isnan(points).all():
            raise WorkbenchError("The previous image has no points to copy.")
        self.assistant.proposal = None
        session.edit("Copy from the previous image", session.saved.with_proposal(points))
        session.select(session.next_unplaced())

    def space_evenly(self) -> None:
        """Space a path's landmarks evenly along its curve: between two selected ones, or else all of it."""
        session = self.session
        chosen = self.chosen()
        base = self.session.saved
        paths = [
            ([session.scheme.index[name] for name in path.landmarks], path.closed)
            for path in session.scheme.paths
        ]
        indices, closed = next(
            (path for path in paths if chosen and set(chosen) <= set(path[0])), ([], False)
        )
        if not indices:
            raise WorkbenchError("Select a landmark on a path first.")
        ends = [indices.index(index) for index in chosen]
        if len(chosen) > 1:
            run = indices[min(ends) : max(ends) + 1]
        elif closed:
            run = [*indices, indices[0]]
        else:
            run = indices
        if np.isnan(base.points[[run[0], run[-1]]]).any():
            raise WorkbenchError("Place both ends of the path first.")
        loop = run[0] == run[-1]
        spaced = resample(base.points[run], len(run) - 1 if loop else len(run), loop, smooth=True)
        points = spaced[1 : len(run) - 1]
        present = base.states[run[1:-1]] != State.MISSING
        session.edit(
            "Space evenly", base.with_points(np.array(run[1:-1], int)[present], points[present], State.PLACED)
        )

"""Adding, changing and tracing curves."""

from typing import Annotated

from workbench.annotating import schemes
from workbench.annotating.curves.following import Follow
from workbench.annotating.workspace import Workspace
from workbench.data.scheme import MAX_LANDMARKS, Contour
from workbench.errors import WorkbenchError
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.messages import log
from workbench.gui.widgets.controls import NOTHING, Question, beside, drop_down, push, sentence, stack
from workbench.gui.widgets.questions import confirm
from workbench.gui.widgets.tables import TextTable
from workbench.morphometrics.curves import add_curve
from workbench.morphometrics.traces import traces_as_curves


def _described(path: Contour) -> str:
    if not path.semilandmarks:
        return f"{'closed path' if path.closed else 'path'} through {len(path.landmarks)} landmarks"
    start, end = path.anchors
    parts = [
        f"{len(path.semilandmarks)} points",
        "closed" if path.closed else "",
        f"from {start}" if start else "",
        f"to {end}" if end else "",
    ]
    return ", ".join(part for part in parts if part)


class CurvesSection:
    """The scheme's curves, and its plain paths, which can be named or made curves."""

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        self.session = workspace.session
        self._tools = workspace.tools
        self._canvas = canvas
        self._shown: tuple[Contour, ...] = ()
        self.table = TextTable(
            ["Name", "Made of"], "A curve follows an edge or a vein with evenly spaced points."
        )
        self.follow = drop_down(lambda: [(each.value, each) for each in Follow], label="A trace follows")
        self.follow.changed.connect(self._tools.tracer.set_follow)
        self.prompt = sentence(bold=True)
        self.prompt.native.setFixedHeight(2 * self.table.fontMetrics().lineSpacing() + 6)
        self._adopt = push("Make curves of the imported traces", self._adopt_traces)
        self.widget = stack(
            self.table,
            beside(
                push("New curve…", self._new),
                push("Join landmarks…", self._join, "Make a curve of points that are placed already"),
                push("Change…", self._change, "Its name, and its number of semilandmarks"),
                push("Remove", self._remove),
            ),
            beside(push("Trace (S)", self._trace), stack(self.follow, labels=True)),
            self._adopt,
            self.prompt,
            stretch=(1,),
        )

    def refresh(self) -> None:
        """Show the scheme's paths, and how to trace one if that is under way."""
        if self.session.scheme.paths != self._shown:
            self._shown = self.session.scheme.paths
            self.table.show_rows([(path.name or "(no name)", _described(path)) for path in self._shown])
        self._adopt.visible = any(self.session.saved.curves)
        self.prompt.value = self._tools.instruction() if self._tools.tracing else ""

    def _chosen(self) -> int:
        rows = [0] if len(self._shown) == 1 else self.table.chosen_rows()
        if not rows:
            raise WorkbenchError("Choose a curve in the list first.")
        return rows[0]

    def _new(self) -> None:
        scheme = self.session.scheme
        fixed = [name for name, semi in zip(scheme.names, scheme.is_semilandmark, strict=True) if not semi]
        ends = {"choices": [NOTHING, *((name, name) for name in fixed)]}
        selected = [scheme.names[index] for index in sorted(self.session.selection)]
        first, last = selected if len(selected) == 2 and set(selected) <= set(fixed) else ("", "")

        def add(
            name: str = "",
            start: Annotated[str, ends, {"label": "from landmark"}] = first,
            end: Annotated[str, ends, {"label": "to landmark"}] = last,
            closed: Annotated[bool, {"text": "a closed outline"}] = False,
            semilandmarks: Annotated[int, {"min": 1, "max": MAX_LANDMARKS}] = 10,
        ) -> None:
            """A curve has evenly spaced semilandmarks, whose number you can change later."""
            images = add_curve(self.session.project.image_set(), name, semilandmarks, start, end, closed)
            self.session.become(f"Add the curve {name}", images)
            self._tools.defining = False
            self._begin(self.session.scheme.paths[-1])

        Question(self.table, "New curve", add).open()

    def _join(self) -> None:
        scheme = self.session.scheme
        if len(scheme) < 3:
            raise WorkbenchError("There are too few landmarks to join; New curve makes its own points.")
        names = {"choices": scheme.names}

        def join(
            name: str = "",
            first: Annotated[str, names] = scheme.names[0],
            last: Annotated[str, names] = scheme.names[-1],
            closed: Annotated[bool, {"text": "a closed outline"}] = False,
        ) -> None:
            """The landmarks from the first to the last, in the scheme's order, become a curve. No point moves."""
            schemes.join_as_curve(self.session, name, first, last, closed)

        Question(self.table, "Join landmarks", join).open()

    def _change(self) -> None:
        index = self._chosen()
        path = self._shown[index]
        counts = {"min": 1 if path.semilandmarks else 0, "max": MAX_LANDMARKS}

        def change(
            name: str = path.name, semilandmarks: Annotated[int, counts] = len(path.semilandmarks)
        ) -> None:
            """A new number spaces the points evenly on every image, and Undo takes it back. A path with 0 stays a
            path through fixed landmarks."""
            schemes.change_path(self.session, index, name, semilandmarks)

        Question(self.table, "Change a curve", change).open()

    def _remove(self) -> None:
        index = self._chosen()
        own = self.session.scheme.indices(self._shown[index].semilandmarks)
        traced = sum(each.confirmed[own].any() for each in self.session.project.examples.singles.values())
        if traced <= 1 or confirm(
            self.table, f"This removes a curve that was traced on {traced} images.", "Remove"
        ):
            schemes.remove_path(self.session, index)

    def _adopt_traces(self) -> None:
        images, notes = traces_as_curves(self.session.project.image_set())
        self.session.become("Make curves of traces", images)
        log.info("%s", " ".join(["The traces are now curves.", *notes]))

    def _trace(self) -> None:
        path = self._shown[self._chosen()]
        if not path.semilandmarks:
            raise WorkbenchError("This is a path through landmarks; Change gives it semilandmarks.")
        self._begin(path)

    def _begin(self, curve: Contour) -> None:
        self._tools.tracer.begin(curve)
        self._canvas.take_keyboard()

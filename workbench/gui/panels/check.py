"""The Check tab: annotations that look like mistakes, and second passes."""

from functools import partial
from typing import TYPE_CHECKING

from workbench.annotating.workspace import Workspace
from workbench.evaluation.checks import Suspect, check
from workbench.gui.canvas import Canvas
from workbench.gui.panels.panel import Panel
from workbench.gui.sections.passes import PassesSection
from workbench.gui.widgets import JobBar, Table, attempt, button, column, heading, text

if TYPE_CHECKING:
    from workbench.gui.window import Workbench

CHECKING = "Checking"


class CheckPanel(Panel):
    """Ranks the suspects, and opens each at its point."""

    title = "Check"

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self.suspects: list[Suspect] = []
        self.about = text(
            "Compares each annotated image with a model that was not trained on it, and ranks what looks wrong. Press Check."
        )
        self.run = button("Check", self._check)
        self.table = Table(["Image", "Landmark", "SD", "Reason"])
        self.table.cellClicked.connect(lambda index, _: attempt(self._open, self.suspects[index]))
        self.passes = PassesSection(workspace)
        self.setLayout(
            column(
                heading("Mistakes"),
                self.about,
                self.run,
                JobBar(self.jobs, CHECKING),
                (self.table, 1),
                heading("Repeatability"),
                self.passes,
            )
        )
        self.session.edited.connect(self.touch)

    def join(self, workbench: "Workbench") -> None:
        """A pass takes the whole window, and is compared in Analyse."""
        self.passes.wants_pass.connect(workbench.enter_pass)
        self.passes.wants_comparison.connect(lambda name: workbench.show_tab("Analyse").compare_with(name))

    def refresh(self) -> None:
        """List the project's passes."""
        self.passes.refresh()

    def _check(self) -> None:
        self.jobs.start(
            CHECKING, partial(check, self.session.project.image_set(), None, skip_bad=True), self._show
        )

    def _show(self, suspects: list[Suspect]) -> None:
        self.suspects = suspects
        self.table.show_rows(
            [(str(each.key), each.landmark, f"{each.score:.0f}", each.reason) for each in suspects]
        )
        found = f"{len(suspects)} to look at, most suspect first. Click one to see the point."
        self.about.setText(found if suspects else "Nothing looks wrong.")

    def _open(self, suspect: Suspect) -> None:
        self.session.go_to(suspect.key)
        self.session.select(self.session.scheme.index.get(suspect.landmark))
        self.canvas.look_at_active()
        self.canvas.take_keyboard()

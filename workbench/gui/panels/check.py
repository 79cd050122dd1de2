"""The Check tab: annotations that look like mistakes, and second passes."""

from functools import partial

from workbench.annotating.review.suspects import Suspects
from workbench.annotating.workspace import Workspace
from workbench.data.image_set import ImageSet
from workbench.evaluation.checks import Suspect, check
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.messages import attempt, log
from workbench.gui.panels.panel import Host, Panel
from workbench.gui.panels.sections.passes import PassesSection
from workbench.gui.widgets.controls import JobBar, beside, fill, heading, push, sentence, stack
from workbench.gui.widgets.tables import TextTable

CHECKING = "Checking"
_ABOUT = (
    "Check compares each annotated image with a model that was not trained on it, and ranks what looks wrong."
)
_FINDING, _SCORE, _REPAIR, _DISMISS = range(4)


class CheckPanel(Panel):
    """Ranks the suspects, and opens, repairs or dismisses each with a click."""

    title = "Check"

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self.suspects: Suspects | None = None
        self._rows: list[Suspect] = []
        self.about = sentence(_ABOUT)
        self.restore = push("", self._restore, "Take back every dismissal")
        self.table = TextTable(
            ["Suspect", "SD", "Repair", ""], "Press Check, and anything odd is listed here."
        )
        self.table.explain({"SD": "How far it lies from what is usual, in standard deviations"})
        self.table.setWordWrap(True)
        self.table.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().lineSpacing() + 8)
        self.table.cellClicked.connect(partial(attempt, self._on_click))
        self.passes = PassesSection(workspace)
        content = stack(
            sentence("Mistakes", bold=True),
            self.about,
            beside(push("Check", self._check, primary=True), self.restore),
            JobBar(self.jobs, CHECKING),
            self.table,
            heading("Repeatability"),
            self.passes.widget,
        )
        fill(self, content)
        self.session.edited.connect(self.touch)

    def join(self, workbench: Host) -> None:
        """A pass takes the whole window, and is compared in Analyse."""
        self.passes.wants_pass.connect(workbench.enter_pass)
        self.passes.wants_comparison.connect(lambda name: workbench.show_tab("Analyse").compare_with(name))

    def refresh(self) -> None:
        """List the suspects that still stand, and the project's passes."""
        self.passes.refresh()
        dismissed = self.suspects.dismissed_count() if self.suspects else 0
        self.restore.text = f"Show the {dismissed} dismissed"
        self.restore.visible = dismissed > 0
        self._rows = self.suspects.waiting() if self.suspects else []
        self.table.show_rows(
            [
                (
                    f"{each.key}\n{each.landmark}: {each.reason}",
                    f"{each.score:.0f}",
                    each.repair.title,
                    "Dismiss",
                )
                for each in self._rows
            ],
            wide=_FINDING,
        )
        link = self.table.font()  # for the cells that act when they are clicked
        link.setUnderline(True)
        for row in range(len(self._rows)):
            for column in (_REPAIR, _DISMISS):
                self.table.item(row, column).setFont(link)
        if self.suspects:
            found = f"{len(self._rows)} to look at. Click one to see it, or click its repair, or Dismiss if it is right."
            self.about.value = found if self._rows else "Nothing looks wrong."
            self.table.absence = ""

    def _check(self) -> None:
        images = self.session.project.image_set()
        self.jobs.start(CHECKING, partial(check, images, None, skip_bad=True), partial(self._show, images))

    def _show(self, images: ImageSet, found: list[Suspect]) -> None:
        self.suspects = Suspects(self.session, images, found)
        self.refresh()

    def _restore(self) -> None:
        if self.suspects:
            self.suspects.restore()
            self.refresh()

    def _on_click(self, row: int, column: int) -> None:
        suspect = self._rows[row]
        if self.suspects and column == _DISMISS:
            self.suspects.dismiss(suspect)
            self.refresh()
            return
        self.session.go_to(suspect.key)
        if self.suspects and column == _REPAIR:
            self.suspects.repair(suspect)
            waiting = (
                " The model's points are a proposal, which Enter accepts." if suspect.repair.proposed else ""
            )
            log.info("Repaired %s.%s Undo takes it back.", suspect.key, waiting)
        self.session.select(self.session.scheme.index.get(suspect.landmark))
        self.canvas.look_at_active()
        self.canvas.take_keyboard()

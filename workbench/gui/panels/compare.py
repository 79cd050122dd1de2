"""The Compare tab: cross-validate recipes over the same folds and starts."""

from functools import partial
from typing import TYPE_CHECKING, Any

from psygnal import Signal
from qtpy.QtCore import QSize
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QStackedWidget

from workbench.annotating.workspace import Workspace
from workbench.contracts.options import parse_options
from workbench.errors import WorkbenchError
from workbench.evaluation import report, sweeps, tables
from workbench.evaluation.crossvalidation import evaluate
from workbench.evaluation.figures import errors
from workbench.evaluation.results import Evaluation, Outcome, Protocol, comparison_table
from workbench.gui.canvas import Canvas
from workbench.gui.forms import OptionsForm, RecipeEditor
from workbench.gui.panels.panel import WIDE, Panel
from workbench.gui.plot import Plot
from workbench.gui.questions import ask_to_save
from workbench.gui.widgets import (
    JobBar,
    Table,
    attempt,
    button,
    choice,
    column,
    heading,
    log,
    menu_button,
    refill,
    row,
    scrolling,
    text,
)
from workbench.modelling.crops import CropCache
from workbench.modelling.recipe import Recipe
from workbench.parallel import Progress, map_on_cores, part_of

if TYPE_CHECKING:
    from workbench.gui.window import Workbench

COMPARING = "Comparing"
_PICTURES = "Drawing the gallery"
_FIGURES = (
    "Cumulative point error",
    "Cumulative appearance error",
    "Histogram of point error",
    "Error by landmark",
    "Gallery, worst to best",
)
_GALLERY_FIGURE = len(_FIGURES) - 1
_GALLERY = 60  # pictures
_NOTE_LINES = 4


class ComparePanel(Panel):
    """A queue of recipes, their table of errors, and figures that open single fits."""

    title = "Compare"
    share = WIDE
    opens_fit = Signal(Evaluation, Outcome)
    wants_model = Signal(Recipe)

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self.queue: list[Recipe] = []
        self._pictured: tuple[Evaluation, list[Outcome]] | None = None
        self.editor = RecipeEditor(self._offer_sweeps)
        self.protocol = OptionsForm(Protocol())
        self.swept = choice([], self._suggest_values)
        self.values = QLineEdit(toolTip="Values, with commas between")
        self.queued = Table(["Queue"])
        self.queued.setMaximumHeight(110)
        self.add = button("Queue this recipe", lambda: self._enqueue([self.editor.recipe()]))
        self.add_sweep = button("Queue the sweep", self._sweep)
        self.run = button("Run", self._run, "Run the queue; with an empty queue, the recipe above")
        self.progress = JobBar(self.jobs, COMPARING)
        recipe = scrolling(
            column(
                self.editor,
                heading("Sweep"),
                self.swept,
                self.values,
                heading("Cross-validation"),
                self.protocol,
                None,
            )
        )
        recipe.setFixedWidth(290)
        self.queued.setFixedWidth(290)
        left = column(
            (recipe, 1),
            row(self.add, self.add_sweep),
            self.queued,
            row(button("Clear", lambda: self._set_queue([])), (self.run, 1)),
        )

        self.table = Table()
        self.shared = text()
        self.notes = text()
        notes = scrolling(column(self.notes, None))
        notes.setFixedHeight(_NOTE_LINES * self.fontMetrics().lineSpacing())
        self.table.itemSelectionChanged.connect(self._show_figure)
        self.table.cellDoubleClicked.connect(lambda: attempt(self._open_worst))
        self.figure = choice(_FIGURES, self._show_figure)
        self.plot = Plot(self.viewer, lambda target: self.opens_fit.emit(*target))
        self.gallery = QListWidget(
            viewMode=QListWidget.ViewMode.IconMode, iconSize=QSize(130, 130), gridSize=QSize(142, 176)
        )
        self.gallery.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.gallery.setMovement(QListWidget.Movement.Static)
        self.gallery.itemClicked.connect(self._on_picture)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.plot)
        self._stack.addWidget(self.gallery)
        saving = {
            "Report…": self._write_report,
            "This figure…": lambda: self.plot.save(self.session.project),
            "Results of each image…": self._export,
        }
        self.worst = button("Open the worst fit", self._open_worst)
        self.adopt = button(
            "Make it the working model",
            lambda: self.wants_model.emit(Recipe.from_dict(self._selected()[0].recipe)),
        )
        actions = row(
            self.worst, self.adopt, button("Remove", self._remove), None, menu_button("Save", saving)
        )
        self.setLayout(
            row(
                left,
                (
                    column(
                        self.progress,
                        self.shared,
                        (self.table, 2),
                        notes,
                        actions,
                        self.figure,
                        (self._stack, 4),
                    ),
                    1,
                ),
            )
        )
        self._offer_sweeps()
        self.queued.hide()
        workspace.evaluations_changed.connect(self.touch)

    def join(self, workbench: "Workbench") -> None:
        """A fit opens in Fit, and a recipe is trained in Train."""
        self.opens_fit.connect(lambda *fit: attempt(workbench.show_tab("Fit").open_outcome, *fit))
        self.wants_model.connect(lambda recipe: workbench.show_tab("Train").train_recipe(recipe))

    def _offer_sweeps(self) -> None:
        refill(self.swept, list(sweeps.suggestions(self.editor.recipe())))
        self._suggest_values()

    def _suggest_values(self) -> None:
        self.values.setText(", ".join(sweeps.suggestions(self.editor.recipe())[self.swept.currentText()]))
        self.values.setCursorPosition(0)

    def _sweep(self) -> None:
        self._enqueue(
            sweeps.sweep(
                self.editor.recipe(), self.swept.currentText(), self.values.text().replace(",", " ").split()
            )
        )

    def _enqueue(self, recipes: list[Recipe]) -> None:
        self._set_queue([*self.queue, *recipes])

    def _set_queue(self, recipes: list[Recipe]) -> None:
        self.queue = recipes
        self.queued.setVisible(bool(recipes))
        self.queued.show_rows([[each.title()] for each in recipes])

    def _run(self) -> None:
        if COMPARING not in self.jobs.running:
            protocol = parse_options(Protocol, self.protocol.values())
            self._set_queue(self.queue or [self.editor.recipe()])
            self._run_next(
                partial(
                    evaluate,
                    self.session.project.image_set(),
                    cache=CropCache(),
                    skip_bad=True,
                    **protocol.model_dump(),
                ),
                0,
            )

    def _run_next(self, run: partial[Evaluation], finished: int) -> None:
        """One job a recipe, so that each result is kept as soon as it is there."""
        if not self.queue:
            return
        recipe = self.queue[0]
        total = finished + len(self.queue)

        def ended(result: Evaluation | WorkbenchError) -> None:
            self._set_queue([each for each in self.queue if each is not recipe])
            self._run_next(run, finished + 1)
            if isinstance(result, WorkbenchError):
                log.error("%s: %s", recipe.title(), result)
            else:
                self.workspace.keep(result)

        def work(progress: Progress) -> Evaluation:
            return run(
                recipe, progress=part_of(progress, finished, total, f"Recipe {finished + 1} of {total}")
            )

        self.jobs.start(COMPARING, work, ended, ended)

    def refresh(self) -> None:
        """Show the project's evaluations."""
        header, rows = comparison_table(list(self.workspace.evaluations.values()))
        # What all recipes share is said once, which leaves room for the figures beside them.
        parts = [cells[0].split(", ") for cells in rows]
        shared = [part for part in parts[0] if all(part in each for each in parts)] if rows else []
        self.shared.setText(f"All are {', '.join(shared)}." if shared else "")
        for cells, each in zip(rows, parts, strict=True):
            cells[0] = (
                ", ".join(part.removeprefix("texture.") for part in each if part not in shared) or "just that"
            )
        self.table.show_rows(rows, [name.replace(" (", "\n(") for name in header])
        self.table.setColumnWidth(0, min(self.table.columnWidth(0), max(self.table.width() // 2, 200)))
        self._show_figure()

    def _selected(self) -> list[Evaluation]:
        """The selected rows, or else all."""
        everything = list(self.workspace.evaluations.values())
        if not everything:
            raise WorkbenchError("There are no results yet. Queue some recipes and press Run.")
        return [
            everything[index] for index in sorted(self.table.chosen_rows()) if index < len(everything)
        ] or everything

    def _show_figure(self) -> None:
        index = self.figure.currentIndex()
        self._stack.setCurrentIndex(int(index == _GALLERY_FIGURE and bool(self.workspace.evaluations)))
        if not self.workspace.evaluations:
            self.notes.clear()
            return self.plot.say(
                "Queue a recipe or a sweep on the left, then press Run.\n"
                "Every error shown here is of an image that its model never saw."
            )
        chosen = self._selected()
        self.notes.setText(" ".join(dict.fromkeys(note for each in chosen for note in each.notes)))
        if index == _GALLERY_FIGURE:
            return self._show_gallery(chosen[0])
        drawings: list[Any] = [
            partial(errors.cumulative, evaluations=chosen),
            partial(errors.cumulative, evaluations=chosen, measure="appearance_error"),
            partial(errors.histogram, evaluations=chosen),
            partial(errors.by_landmark, evaluation=chosen[0]),
        ]
        return self.plot.show_drawing(drawings[index])

    def _show_gallery(self, evaluation: Evaluation) -> None:
        if self._pictured and self._pictured[0] is evaluation:
            return
        outcomes = report.gallery(evaluation, _GALLERY)
        root = self.session.project.root
        self._pictured = evaluation, outcomes
        self.gallery.clear()

        def done(pictures: list[bytes]) -> None:
            for outcome, data in zip(outcomes, pictures, strict=True):
                picture = QPixmap()
                picture.loadFromData(data)
                self.gallery.addItem(
                    QListWidgetItem(
                        QIcon(picture), f"{outcome.key}\n{outcome.error:.2f} px, {outcome.status}"
                    )
                )

        self.jobs.start(
            _PICTURES,
            lambda _: map_on_cores(partial(report.outcome_thumbnail, root, evaluation), outcomes),
            done,
        )

    def _on_picture(self, item: QListWidgetItem) -> None:
        if self._pictured:
            self.opens_fit.emit(self._pictured[0], self._pictured[1][self.gallery.row(item)])

    def _open_worst(self) -> None:
        evaluation = self._selected()[0]
        self.opens_fit.emit(evaluation, evaluation.worst_first()[0])

    def _remove(self) -> None:
        if not self.table.chosen_rows():
            raise WorkbenchError("Select the results to remove first.")
        chosen = self._selected()
        self.table.clearSelection()
        for evaluation in chosen:
            self.workspace.forget(evaluation)

    def _write_report(self) -> None:
        evaluations = self._selected()
        images = self.session.project.image_set()
        if path := ask_to_save(
            self, "Save the report", self.session.project, "report.html", {"Web page": ".html"}
        ):
            # Not in the background, since matplotlib's styles are not for threads.
            report.write_report(path, images, evaluations)
            log.info("Saved %s.", path.name)

    def _export(self) -> None:
        evaluations = self._selected()
        images = self.session.project.image_set()
        if path := ask_to_save(
            self, "Save the results", self.session.project, "results.csv", {"Table": ".csv"}
        ):
            tables.write_results(path, images, evaluations)
            log.info("Saved %s.", path.name)

"""The Compare tab: cross-validate recipes over the same folds and starts."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from magicgui.widgets import LineEdit
from psygnal import Signal
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor, QImage
from qtpy.QtWidgets import QHeaderView

from workbench.annotating.naming import setting_in_words
from workbench.annotating.workspace import Workspace
from workbench.contracts.options import parse_options
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.evaluation import report, sweeps, tables
from workbench.evaluation.comparison import common_unit, comparison_table, error_text
from workbench.evaluation.crossvalidation import evaluate
from workbench.evaluation.figures import errors
from workbench.evaluation.figures.style import Targets
from workbench.evaluation.outcome import Outcome
from workbench.evaluation.protocol import Protocol
from workbench.evaluation.results import Evaluation
from workbench.evaluation.sweeps import Run
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.messages import attempt, log
from workbench.gui.panels.panel import Host, Panel
from workbench.gui.widgets.controls import (
    JobBar,
    beside,
    drop_down,
    fill,
    heading,
    labelled,
    menu_button,
    push,
    scrolled,
    sentence,
    stack,
)
from workbench.gui.widgets.forms import OptionsForm, RecipeEditor
from workbench.gui.widgets.gallery import Gallery
from workbench.gui.widgets.plot import Plot
from workbench.gui.widgets.questions import ask_to_save
from workbench.gui.widgets.room import WIDE
from workbench.gui.widgets.tables import TextTable
from workbench.model.recipe import Recipe
from workbench.model.training.crops import CropCache
from workbench.parallel import Progress, part_of

COMPARING = "Comparing"
_CUMULATIVE = "Cumulative point error"
_SWEEP = "Error against the swept number"
_GALLERY = "Gallery, worst to best"
_FIGURES: dict[str, Callable[..., Targets]] = {
    _CUMULATIVE: errors.cumulative,
    "Cumulative appearance error": partial(errors.cumulative, measure="appearance_error"),
    "Histogram of point error": errors.histogram,
    "Error by landmark": lambda figure, evaluations, series: errors.by_landmark(figure, evaluations[0]),
}
# In screen pixels.
_LEFT_WIDTH = 335
_QUEUE_HEIGHT = 90
_PICTURE = QSize(130, 130)
_NOTE_LINES = 2
_COLUMN_TIPS = {
    "Failed": "The images whose error is over 5% of the object's size",
    "Lost": "The fits that diverged, or found no object",
    "Area": "The area under the cumulative error curve, up to 5% of size; 1 is perfect",
    "Appear.": "The squared error of a pixel of the rebuilt picture, for intensities from 0 to 1",
    "Fit": "The median time of one fit",
    "Points": "How many placed points were scored",
    "To curve": "The error when a point of an outline may lie anywhere along it",
    "Dice": "How well fitted outlines overlap the placed ones; 1 is perfect",
    "Less the first": "This row's mean error, less that of the first row",
}


def _draw_outcome(images: ImageSet, evaluation: Evaluation, outcome: Outcome, size: QSize) -> QImage:
    picture = QImage.fromData(report.outcome_thumbnail(images, evaluation, outcome))
    return picture.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)


class ComparePanel(Panel):
    """A queue of recipes, their table of errors, and figures that open single fits."""

    title = "Compare"
    share = WIDE
    opens_fit = Signal(Evaluation, Outcome)
    wants_model = Signal(Recipe)

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self.queue: list[Run] = []
        self._rows: list[Evaluation] = []  # the project's evaluations, with its scales as they are now
        self._pictured: Evaluation | None = None
        self._unit = common_unit([])
        self._series: list[errors.Series] = []  # of each row
        self._offered: dict[str, list[str]] = {}
        self.editor = RecipeEditor(self._offer_sweeps)
        self.protocol = OptionsForm(Protocol())
        self.swept = drop_down(
            lambda: [(setting_in_words(path), path) for path in self._offered],
            self._suggest_values,
            label="Sweep",
        )
        self.values = LineEdit(label="over", tooltip="Values, with commas between")
        self.queued = TextTable(["Queue"], "With none queued, Run tests the recipe above.")
        self.queued.setFixedHeight(_QUEUE_HEIGHT)
        left = stack(
            scrolled(self.editor, heading("Cross-validation"), self.protocol),
            stack(self.swept, self.values, labels=True),
            beside(
                push("Queue this recipe", lambda: self._enqueue([self._described()])),
                push("Queue the sweep", self._sweep),
            ),
            self.queued,
            beside(
                push("Clear", lambda: self._set_queue([])),
                push("Run", self._run, "Run the queue; with an empty queue, the recipe above", primary=True),
            ),
            stretch=(1,),
        )
        left.native.setFixedWidth(_LEFT_WIDTH)

        self.table = TextTable(absence="Each recipe that is run gets a row of errors here.")
        self.table.setWordWrap(True)
        self.table.setStyleSheet(
            "* { font-size: 11px } QHeaderView::section { padding: 2px 3px } QTableView::item { padding: 0px }"
        )
        self.table.itemSelectionChanged.connect(self._show_figure)
        self.table.cellDoubleClicked.connect(lambda: attempt(self._open_worst))
        self.within = LineEdit(tooltip="Distances, such as 2 mm, or 2, 4 px")
        self.within.native.setPlaceholderText("such as 2 mm")
        self.within.native.editingFinished.connect(self.touch)
        self.notes = sentence()
        notes = scrolled(self.notes)
        notes.setFixedHeight(_NOTE_LINES * (self.fontMetrics().lineSpacing() + 5))
        self.figure = drop_down(lambda: [*_FIGURES, _SWEEP, _GALLERY], self._show_figure)
        self.plot = Plot(self.viewer, lambda target: self.opens_fit.emit(*target))
        self.gallery = Gallery(
            lambda outcome: (str(outcome.key), error_text(outcome, self._unit)),
            lambda outcome: self.opens_fit.emit(self._pictured, outcome),
        )
        saving = {
            "Report…": self._write_report,
            "This figure…": lambda: self.plot.save(self.session.project),
            "Results of each image…": self._export,
        }
        actions = beside(
            stack(),
            push("Open the worst fit", self._open_worst),
            push(
                "Train the model this way",
                lambda: self.wants_model.emit(Recipe.from_dict(self._selected()[0].recipe)),
            ),
            push("Remove", self._remove),
            menu_button("Save", saving),
            stretch=(1,),
        )
        progress = JobBar(self.jobs, COMPARING)
        # The buttons come first and the progress last, so that no button moves under the pointer.
        choices = beside(labelled("Show", self.figure), labelled("Share of points within", self.within))
        right = stack(
            actions, self.table, notes, choices, self.plot, self.gallery, progress, stretch=(0, 2, 0, 0, 4, 4)
        )
        right.margins = (8, 0, 0, 0)
        fill(self, beside(left, right, stretch=(0, 1)))
        workspace.evaluations_changed.connect(self.touch)
        self.session.edited.connect(self._on_edited)

    def join(self, host: Host) -> None:
        """A fit opens in Fit, and a recipe is trained in Train."""
        self.opens_fit.connect(lambda *fit: attempt(host.show_tab("Fit").open_outcome, *fit))
        self.wants_model.connect(lambda recipe: host.show_tab("Train").train_recipe(recipe))

    def _on_edited(self, change: Change) -> None:
        """Results are shown in the images' units, so a new scale changes them."""
        pairs = [pair for pair in change.examples.values() if all(pair)]
        if any(len({(each.scale, each.unit, each.aspect) for each in pair if each}) > 1 for pair in pairs):
            self.touch()

    def _offer_sweeps(self) -> None:
        annotated = len(self.session.project.image_set().annotated())
        offered = sweeps.protocol_suggestions(annotated) | sweeps.suggestions(self.editor.recipe())
        if offered != self._offered:
            self._offered = offered
            self.swept.reset_choices()
            self._suggest_values()

    def _suggest_values(self) -> None:
        self.values.value = ", ".join(self._offered[self.swept.value])
        self.values.native.setCursorPosition(0)

    def _described(self) -> Run:
        return Run(self.editor.recipe(), parse_options(Protocol, self.protocol.values()))

    def _sweep(self) -> None:
        values = self.values.value.replace(",", " ").split()
        self._enqueue(sweeps.sweep_run(self._described(), self.swept.value, values))
        numeric = all(each[0].isdigit() or each == "all" for each in values)
        self.figure.value = _SWEEP if numeric else _CUMULATIVE

    def _enqueue(self, runs: list[Run]) -> None:
        """Queue those that are not in the queue, nor in the table for the annotations as they are now."""
        images = self.session.project.image_set()
        queue = list(self.queue)
        for run in runs:
            queued = any(run.settings() == each.settings() for each in queue)
            if not queued and not any(run.gave(each, images) for each in self.workspace.evaluations.values()):
                queue.append(run)
        if repeated := len(self.queue) + len(runs) - len(queue):
            log.info(
                "%d of %d are queued or in the table already, and are not run again.", repeated, len(runs)
            )
        self._set_queue(queue)

    def _set_queue(self, runs: list[Run]) -> None:
        self.queue = runs
        self.queued.show_rows(
            [[setting_in_words(each.title())] for each in runs], [f"Queue: {len(runs)}"], wide=0
        )

    def _run(self) -> None:
        if COMPARING not in self.jobs.running:
            if not self.queue:
                self._enqueue([self._described()])
            self._run_next(self.session.project.image_set(), CropCache(), 0)

    def _run_next(self, images: ImageSet, cache: CropCache, finished: int) -> None:
        """One job a recipe, so that each result is kept as soon as it is there."""
        if not self.queue:
            return
        run = self.queue[0]
        total = finished + len(self.queue)

        def ended(result: Evaluation | WorkbenchError) -> None:
            self._set_queue([each for each in self.queue if each is not run])
            self._run_next(images, cache, finished + 1)
            if isinstance(result, WorkbenchError):
                log.error("%s: %s", setting_in_words(run.title()), result)
            else:
                self.workspace.keep(result)

        def work(progress: Progress) -> Evaluation:
            part = part_of(progress, finished, total, f"Recipe {finished + 1} of {total}")
            return evaluate(
                images, run.recipe, progress=part, cache=cache, skip_bad=True, **run.protocol.model_dump()
            )

        self.jobs.start(COMPARING, work, ended, ended)

    def refresh(self) -> None:
        """Show the project's evaluations."""
        with suppress(WorkbenchError):  # an option that is half typed
            self._offer_sweeps()
        images = self.session.project.image_set()
        self._rows = [each.with_scales(images) for each in self.workspace.evaluations.values()]
        self._unit = common_unit(self._rows)
        series = errors.series_of(self._rows)
        self._series = [look._replace(name=setting_in_words(look.name)) for look in series]
        try:
            header, rows = comparison_table(self._rows, self.within.value)
        except WorkbenchError as error:
            log.error("%s", error)
            header, rows = comparison_table(self._rows)
        names = [look.name for look in series]
        # A sweep's rows need only their values.
        if (
            len(names) > 1
            and len(paths := {name.rpartition("=")[0] for name in names}) == 1
            and "" not in paths
        ):
            header[0] = setting_in_words(paths.pop()).capitalize().replace(", ", ",\n")
            names = [name.rpartition("=")[2] for name in names]
        rows = [[setting_in_words(name), *cells[1:]] for name, cells in zip(names, rows, strict=True)]
        self.table.show_rows(rows, [name.replace(" (", "\n(") for name in header], wide=0)
        self.table.explain(_COLUMN_TIPS)
        self.table.horizontalHeader().setVisible(bool(rows))
        self.table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        for index, look in enumerate(self._series):
            self.table.item(index, 0).setData(Qt.ItemDataRole.DecorationRole, QColor(look.colour))
        self._show_figure()

    def _selected(self) -> list[Evaluation]:
        """The selected rows, or else all."""
        everything = self._rows
        if not everything:
            raise WorkbenchError("There are no results yet. Queue some recipes and press Run.")
        return [
            everything[index] for index in sorted(self.table.chosen_rows()) if index < len(everything)
        ] or everything

    def _show_figure(self) -> None:
        everything = self._rows
        pictures = self.figure.value == _GALLERY and bool(everything)
        self.gallery.setVisible(pictures)
        self.plot.setVisible(not pictures)
        if not everything:
            self.notes.value = ""
            self.plot.say(
                "Queue a recipe or a sweep on the left, then press Run.\n"
                "Every error shown here is of an image that its model never saw."
            )
            return
        chosen = self._selected()
        about = f"{setting_in_words(chosen[0].title)}: {chosen[0].describe()}."
        self.notes.value = " ".join(dict.fromkeys([about, *(note for each in chosen for note in each.notes)]))
        if self.figure.value == _SWEEP:  # one row makes no curve
            self.plot.show_drawing(
                partial(errors.against_swept, evaluations=chosen if chosen[1:] else everything)
            )
        elif not pictures:
            series = [self._series[index] for index in sorted(self.table.chosen_rows())] or self._series
            self.plot.show_drawing(partial(_FIGURES[self.figure.value], evaluations=chosen, series=series))
        elif self._pictured is not chosen[0]:
            self._pictured = chosen[0]
            draw = partial(_draw_outcome, self.session.project.image_set(), chosen[0])
            self.gallery.show_items(chosen[0].worst_first(), draw, _PICTURE)

    def _open_worst(self) -> None:
        evaluation = self._selected()[0]
        self.opens_fit.emit(evaluation, evaluation.worst_first()[0])

    def _remove(self) -> None:
        if not self.table.chosen_rows():
            raise WorkbenchError("Select the results to remove first.")
        kept = list(self.workspace.evaluations.values())
        chosen = [kept[index] for index in self.table.chosen_rows()]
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
            report.write_report(path, images, evaluations, self.within.value)
            log.info("Saved %s.", path.name)

    def _export(self) -> None:
        evaluations = self._selected()
        images = self.session.project.image_set()
        if path := ask_to_save(
            self, "Save the results", self.session.project, "results.csv", {"Table": ".csv"}
        ):
            tables.write_results(path, images, evaluations)
            log.info("Saved %s.", path.name)

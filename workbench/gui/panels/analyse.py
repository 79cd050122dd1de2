"""The Analyse tab: any analysis, of the annotations as they are now."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np
from matplotlib.figure import Figure
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QApplication, QSplitter

from workbench.analysing.report import methods_paragraph, write_report
from workbench.analysing.running import run_analysis
from workbench.analysing.saving import MM_AN_INCH, PrintSize, readable, save_chart, save_table
from workbench.annotating.workspace import Workspace
from workbench.contracts import analysis as contract
from workbench.contracts.analysis import Analysis, Chart, Findings, Marks, Refers
from workbench.contracts.component import errors_attributed_to
from workbench.errors import WorkbenchError
from workbench.evaluation.figures.style import say
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.messages import attempt, in_window_words, log, window_name
from workbench.gui.panels.panel import Panel
from workbench.gui.widgets.analysis_form import AnalysisForm
from workbench.gui.widgets.controls import (
    JobBar,
    Question,
    beside,
    drop_down,
    fill,
    labelled,
    push,
    scrolled,
    sentence,
    stack,
    typed_number,
)
from workbench.gui.widgets.plot import Plot
from workbench.gui.widgets.questions import ask_to_save
from workbench.gui.widgets.room import WIDE
from workbench.gui.widgets.rows_view import RowsView
from workbench.plotting.shapes import Deformation
from workbench.registry import installed, summary

ANALYSING = "Analysing"
_FIRST = "pca"  # it needs no option, and shows the whole sample
_SETTLING = 350  # milliseconds after a change, so that a formula is not run at every letter
_OPTIONS_WIDTH = 310  # screen pixels
_MAGNIFIED = 1.15  # times the size of other plots' text, since these figures are the result
_WIDE_SHAPE = 1.3  # width over height, past which a shape has more room under the plot than beside it
_EXAGGERATIONS = (1, 2, 5, 10)
_FIGURE_KINDS = {"SVG": ".svg", "PDF": ".pdf", "PNG": ".png"}


def _analyses() -> dict[str, type[Analysis]]:
    """Those that are installed, by name."""
    entries = installed().entries("analysis")
    return {entry.component.name: cast(type[Analysis], entry.component) for entry in entries}


class AnalysePanel(Panel):
    """Runs the chosen analysis again whenever an option or the annotations change."""

    title = "Analyse"
    share = WIDE

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self.result: tuple[Analysis, Findings] | None = None  # None while it would be out of date
        self.deformation: Deformation | None = None
        self.forms: dict[str, AnalysisForm] = {}  # each keeps its options while another is on show
        self._views: dict[str, Chart | contract.Table] = {}
        self._marks = Marks()
        self._outdated = True
        self._chosen = False  # whether the user has picked the analysis
        self._print_size = PrintSize()  # as last saved
        self._settling = QTimer(self, singleShot=True, interval=_SETTLING, timeout=self._run)

        choices = [(window_name(kind), name) for name, kind in _analyses().items()]
        self.analysis = drop_down(lambda: choices, self._keep_choice, value=self._usual())
        self.about = sentence()
        self._options = stack()
        self.headline = sentence(bold=True)
        self.census = sentence()
        self.notes = sentence()
        self.view = drop_down(lambda: list(self._views))
        self.exaggeration = drop_down(
            lambda: [(f"×{each}", each) for each in _EXAGGERATIONS], tooltip="Exaggerate the deformation"
        )
        self.exaggeration.min_width = 60
        self._grid_controls = beside(
            labelled("Exaggerate", self.exaggeration), push("Save the shape…", self._save_deformation)
        )
        self._result_controls = beside(
            labelled("Show", self.view),
            push("Save…", self._save_view, "This figure as SVG, PDF or PNG, or this table as CSV"),
            push(
                "Report…",
                self._save_report,
                "Every figure, table and note, with the methods, as one HTML file",
            ),
            stretch=(1,),
        )
        self.hint = sentence()
        self.plot = Plot(self.viewer, magnified=_MAGNIFIED)
        self.grid = Plot(self.viewer, magnified=_MAGNIFIED)
        self.table = RowsView(self._open_row)
        self._split = QSplitter(childrenCollapsible=False)
        for widget in (self.plot, self.grid, self.table):
            self._split.addWidget(widget)
        self._methods = push(
            "Copy the methods", self._copy_methods, "A paragraph for a paper, with its references"
        )
        left = scrolled(
            labelled("Analysis", self.analysis),
            self.about,
            self._options,
            self.census,
            self.notes,
            self._methods,
            JobBar(self.jobs, ANALYSING),
        )
        left.setFixedWidth(_OPTIONS_WIDTH)
        bottom = beside(self.hint, self._grid_controls, stretch=(1,))
        right = stack(self.headline, self._result_controls, self._split, bottom, stretch=(0, 0, 1))
        right.margins = (8, 0, 0, 0)
        fill(self, beside(left, right, stretch=(0, 1)))

        self.plot.mpl_connect("button_press_event", lambda event: attempt(self._on_press, event))
        self.analysis.changed.connect(self._on_analysis)
        self.exaggeration.changed.connect(self._show_grid)
        self.view.changed.connect(self._show_view)
        self.session.edited.connect(self.invalidate)
        self._show_nothing("")

    @property
    def form(self) -> AnalysisForm:
        """The options of the chosen analysis."""
        name = self.analysis.value
        if name not in self.forms:
            self.forms[name] = form = AnalysisForm(_analyses()[name], self.session)
            self._options.append(form.widget)
            for widget in form.fields.values():
                widget.changed.connect(self.invalidate)
        return self.forms[name]

    def _usual(self) -> str:
        """The analysis to open on: one of tracks for a video, and otherwise the one that shows the whole sample."""
        kinds = _analyses()
        of_tracks = [name for name, kind in kinds.items() if kind.needs_tracks and self.session.frames]
        return next(name for name in (*of_tracks, _FIRST, *kinds) if name in kinds)

    def _keep_choice(self) -> None:
        self._chosen = True

    def showEvent(self, event: QShowEvent) -> None:
        """Open on the analysis that suits what is on show, until the user picks one."""
        if not self._chosen:
            self.analysis.value = self._usual()
        super().showEvent(event)

    def compare_with(self, pass_name: str) -> None:
        """Show how well a further pass agrees with the first."""
        self._keep_choice()
        self.analysis.value = "repeatability"
        self.form.widget.reset_choices()
        self.form.fields["against"].value = pass_name

    def _on_analysis(self) -> None:
        self._views = {}
        self.view.reset_choices()
        self.invalidate()

    def invalidate(self) -> None:
        """Drop the result, which no longer answers for the options or the annotations."""
        self.result = None
        self._outdated = True
        self.jobs.cancel(ANALYSING)
        self.touch()

    def refresh(self) -> None:
        """Show the chosen analysis's options, and run it soon if its result is out of date."""
        if not self._outdated:
            return
        shown = self.form
        for form in self.forms.values():
            form.widget.visible = form is shown
        self.about.value = summary(shown.kind)
        self.headline.value = "Working…"
        self._split.setEnabled(False)
        self._settling.start()

    @property
    def busy(self) -> bool:
        """Whether a result is on its way."""
        return self._settling.isActive() or ANALYSING in self.jobs.running

    def _run(self) -> None:
        if not self.isEnabled():  # the project has been closed
            return
        self.form.widget.reset_choices()
        self._settling.stop()  # resetting starts it again if a chosen label has gone
        self._outdated = False
        try:
            analysis = self.form.analysis()
        except WorkbenchError as error:
            self._show_nothing(str(error))
            return
        images = self.session.project.image_set()
        self._show_nothing("Working…")
        self.jobs.start(
            ANALYSING,
            lambda progress: run_analysis(analysis, images, progress=progress),
            partial(self._show, analysis),
            lambda error: self._show_nothing(str(error)),
        )

    def _show_nothing(self, reason: str) -> None:
        for label in (self.headline, self.census, self.notes):
            label.value = ""
        self._marks = Marks()
        self._show_only(self.plot)
        self.plot.say(in_window_words(reason, self.form.kind))
        self._result_controls.hide()
        self._methods.hide()

    def _show_only(self, shown: Plot | RowsView) -> None:
        self.deformation = None
        self.hint.value = ""
        self._grid_controls.hide()
        self._split.setEnabled(True)
        for widget in (self.plot, self.grid, self.table):
            widget.setVisible(widget is shown)

    def _show(self, analysis: Analysis, findings: Findings) -> None:
        self.result = analysis, findings
        self.headline.value = findings.headline
        self.census.value = str(findings.census)
        self.notes.value = in_window_words("\n\n".join(findings.notes), type(analysis))
        self._result_controls.show()
        self._methods.show()
        self._views = {
            **{f"Figure: {name}": chart for name, chart in findings.figures.items()},
            **{f"Table: {name}": table for name, table in findings.tables.items()},
        }
        if left_out := findings.census.left_out:
            rows = [[*key, reason] for key, reason in left_out.items()]
            self._views["Left out"] = contract.Table("Left out", ["image", "frame", "object", "reason"], rows)
        with self.view.changed.blocked():
            self.view.reset_choices()
        self._show_view()

    def _show_view(self) -> None:
        shown = self._views.get(self.view.value)
        if not self.result:
            return
        if isinstance(shown, Chart):
            self._show_only(self.plot)
            self.plot.show_drawing(partial(self._draw, self.result[0], shown))
        elif shown:
            self._show_only(self.table)
            self.table.show_rows(shown.header, shown.rows, readable)
            self.hint.value = f"{shown.title}. Click a heading to sort."
        else:
            self.plot.say("This analysis gives no figure or table.")

    def _draw(self, analysis: Analysis, chart: Chart, figure: Figure) -> None:
        self._marks = Marks()
        try:
            with errors_attributed_to(analysis):
                self._marks = chart.draw(figure) or Marks()
        except WorkbenchError as error:
            figure.clear()
            say(figure, str(error))
        opens = " Click a specimen to open it." if self._marks.specimens else ""
        bends = " Click anywhere else for the shape there." if self._marks.shapes else ""
        self.hint.value = f"{chart.title}.{opens}{bends}"

    def _on_press(self, event: Any) -> None:
        if key := self._marks.specimen_at(event):
            self.session.go_to(key)
            log.info("Opened %s.", key)
        elif deformation := self._marks.shape_at(event):
            if not self.deformation:
                height, width = np.ptp(deformation.reference, axis=0)
                under = width > _WIDE_SHAPE * height
                self._split.setOrientation(Qt.Orientation.Vertical if under else Qt.Orientation.Horizontal)
                self.grid.show()
                self._split.setSizes([2 * self.width(), self.width(), 0])  # the plot keeps two thirds
                self._grid_controls.show()
            self.deformation = deformation
            self._show_grid()

    def _exaggerated(self) -> Deformation | None:
        shape = self.deformation
        factor = self.exaggeration.value
        if shape and factor != 1:
            points = shape.reference + factor * (shape.points - shape.reference)
            shape = replace(shape, points=points, title=f"{shape.title}, exaggerated {factor} times")
        return shape

    def _show_grid(self) -> None:
        if shape := self._exaggerated():
            self.grid.show_drawing(shape.draw)

    def _open_row(self, cells: dict[str, Any]) -> None:
        key = tuple(cells.get(name) for name in ("image", "frame", "object"))
        if example := self.session.project.examples.get(cast(Any, key)):
            self.session.go_to(example.key)

    def _required(self) -> tuple[Analysis, Findings]:
        if not self.result:
            raise WorkbenchError("There is no result to save yet.")
        return self.result

    def _ask(self, analysis: Analysis, what: str, kinds: dict[str, str]) -> Path | None:
        project = self.session.project
        # Outside the project's folder, where a table would be taken for annotations.
        name = f"../{project.root.name}-{analysis.name}-{what}"
        path = ask_to_save(self, f"Save the {what}", project, name, kinds)
        inputs = [
            Path(getattr(analysis, each)) for each in analysis.options_naming(Refers.FILE, Refers.SOURCE)
        ]
        if path and path.exists() and any(each.is_file() and each.samefile(path) for each in inputs):
            raise WorkbenchError(f"{path.name} is an input of this analysis; choose another name.")
        return path

    def _save(self, what: str, item: Chart | contract.Table | None) -> None:
        analysis, _ = self._required()
        if isinstance(item, Chart):
            self._ask_for_size(analysis, what, item)
        elif item is None:
            raise WorkbenchError("There is nothing here to save.")
        elif path := self._ask(analysis, what, {"Table": ".csv"}):
            with errors_attributed_to(analysis):
                save_table(item, path)
            log.info("Saved %s.", path.name)

    def _ask_for_size(self, analysis: Analysis, what: str, chart: Chart) -> None:
        last = self._print_size
        usual_width = f"{last.width or chart.inches[0] * MM_AN_INCH:.4g}"

        def save(
            width: Annotated[str, {"label": "width (mm)"}] = usual_width,
            height: Annotated[str, {"label": "height (mm)"}] = "",
            dpi: Annotated[int, {"label": "dots an inch", "max": 9999}] = last.dpi,
        ) -> None:
            """The figure's size on paper. A journal's column is about 85 mm wide, and its page 174 mm.

            With no height, the figure keeps its proportions.
            """
            size = PrintSize(typed_number(width), typed_number(height) if height.strip() else None, dpi)
            size.inches(chart)  # which refuses a bad size before a name is asked for
            self._print_size = size
            if path := self._ask(analysis, what, _FIGURE_KINDS):
                with errors_attributed_to(analysis):
                    save_chart(chart, path, size)
                log.info("Saved %s.", path.name)

        Question(self, "Save the figure", save).open()

    def _save_view(self) -> None:
        name = self.view.value or ""
        self._save(name.rpartition(": ")[2].lower(), self._views.get(name))

    def _save_deformation(self) -> None:
        if shape := self._exaggerated():
            self._save("shape", Chart(shape.title, shape.draw))

    def _save_report(self) -> None:
        analysis, findings = self._required()
        if path := self._ask(analysis, "report", {"Report": ".html"}):
            with errors_attributed_to(analysis):
                write_report(path, self.session.project.root.name, analysis, findings)
            log.info("Saved %s.", path.name)

    def _copy_methods(self) -> None:
        _, findings = self._required()
        if not findings.methods:
            raise WorkbenchError("This analysis gives no methods paragraph.")
        QApplication.clipboard().setText("\n\n".join([methods_paragraph(findings), *findings.references]))
        log.info("Copied the methods paragraph and its references.")

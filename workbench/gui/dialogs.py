"""The import preview, and the list of plugins."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import napari
from qtpy.QtWidgets import QDialog, QSpinBox, QWidget

from workbench.contracts.options import parse_options
from workbench.contracts.read_options import ReadOptions
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.evaluation.figures.fits import annotation
from workbench.exchange.sources import Reading, read_annotations
from workbench.gui.forms import OptionsForm
from workbench.gui.plot import Plot
from workbench.gui.widgets import Table, button, column, row, scrolling, text
from workbench.registry import describe_options, installed, summary

_MOST_LINES = 20  # of notes, and of problems; a file can have thousands


class ImportDialog(QDialog):
    """Shows a file's points on its images, with switches, before anything changes."""

    def __init__(
        self,
        parent: QWidget,
        viewer: napari.Viewer,
        path: Path,
        images: ImageSet | None,
        take: Callable[[Reading, ReadOptions], object],
        options: ReadOptions | None = None,
    ) -> None:
        super().__init__(parent, windowTitle=f"Import {path.name}")
        self._path = path
        self._images = images
        self._take = take
        self.reading: Reading | None = None
        # Bad records are listed and left out, and an open project's images are not a choice.
        fixed = ["skip_bad"] if images is None else ["skip_bad", "images"]
        self.form = OptionsForm(options or ReadOptions(), self._read, without=fixed)
        self.plot = Plot(viewer)
        self.report = text()
        self.example = QSpinBox(minimum=1, valueChanged=self._preview)
        self.take = button("Import", self._accept)
        switches = column(self.form, (scrolling(column(self.report, None)), 1))
        self.setLayout(
            column(
                (row((switches, 2), (self.plot, 3)), 1),
                row("Show example", self.example, None, button("Cancel", self.reject), self.take),
            )
        )
        self.layout().setContentsMargins(10, 10, 10, 10)
        self.finished.connect(self.plot.release)
        self.resize(900, 560)
        self._read()

    def _read(self) -> None:
        try:
            self._options = parse_options(ReadOptions, self.form.values() | {"skip_bad": True})
            self.reading = reading = read_annotations(self._path, self._options, self._images)
            found = f"{len(reading.images)} examples of {len(reading.images.scheme)} landmarks."
            self.report.setText(
                "\n".join(
                    [
                        found,
                        *reading.notes[:_MOST_LINES],
                        *(f"Left out: {each}" for each in reading.problems[:_MOST_LINES]),
                    ]
                )
            )
            self.example.setMaximum(max(len(reading.images), 1))
            self.take.setText(
                f"Import, without {len(reading.problems)} bad" if reading.problems else "Import"
            )
        except WorkbenchError as error:
            self.reading = None
            self.report.setText(str(error))
        self.take.setEnabled(bool(self.reading and self.reading.images.examples))
        self._preview()

    def _preview(self) -> None:
        if not (self.reading and self.reading.images.examples):
            return self.plot.say("Nothing can be read with these switches.")
        images = self.reading.images
        example = images[self.example.value() - 1]
        try:
            return self.plot.show_drawing(
                partial(annotation, pixels=images.pixels(example), example=example, scheme=images.scheme)
            )
        except WorkbenchError as error:
            return self.plot.say(str(error))

    def _accept(self) -> None:
        self.accept()
        if self.reading:
            self._take(self.reading, self._options)


class PluginsDialog(QDialog):
    """Every component, and every plugin that failed to load."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, windowTitle="Plugins")
        rows = [
            ["failed", each.plugin, each.package, each.version, "", each.error]
            for each in installed().failures
        ]
        for entry in installed().entries():
            component = entry.component
            options = ", ".join(f"{name}={default}" for name, default, _ in describe_options(component))
            rows.append(
                [component.kind, component.name, entry.package, entry.version, options, summary(component)]
            )
        self.table = Table()
        self.table.show_rows(rows, ["Kind", "Name", "Package", "Version", "Options", "Description, or error"])
        self.table.setColumnWidth(4, 280)
        self.table.setColumnWidth(5, 100)
        self.table.setWordWrap(True)
        self.setLayout(column(self.table))
        self.resize(1150, 620)

    def showEvent(self, event: object) -> None:
        """Rows can be sized only once the columns have their widths."""
        self.table.resizeRowsToContents()

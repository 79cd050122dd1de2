"""The import preview, and the list of plugins."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import napari
from magicgui.widgets import ComboBox, SpinBox
from qtpy.QtWidgets import QDialog, QWidget

from workbench.annotating.naming import setting_in_words
from workbench.contracts.options import parse_options
from workbench.contracts.read_options import ReadOptions
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.evaluation.figures.fits import annotation
from workbench.gui.messages import in_window_words
from workbench.gui.widgets.controls import (
    beside,
    dialog_buttons,
    fill,
    labelled,
    push,
    scrolled,
    sentence,
    stack,
    tick,
)
from workbench.gui.widgets.forms import OptionsForm
from workbench.gui.widgets.plot import Plot
from workbench.gui.widgets.tables import TextTable
from workbench.io.parsing import formats
from workbench.io.read.sources import Reading, read_annotations
from workbench.registry import describe_options, installed, summary

_MOST_LINES = 20  # of notes, and of problems; a file can have thousands
_SIDE_WIDTH = 360  # screen pixels
_ABOUT = "Do the points lie where they should?"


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
        options = options or ReadOptions()
        names = dict.fromkeys(["auto", *(each.name for each in formats()), options.format])
        format_choice = ComboBox(choices=list(names), value=options.format)
        self.form = OptionsForm(options, self._read, without=fixed, widgets={"format": format_choice})
        self._unfold = tick("Change how the file is read", False, self._show_switches)
        self.plot = Plot(viewer)
        self.report = sentence()
        self.example = SpinBox(min=1, value=1)
        self.example.changed.connect(self._preview)
        self.take = push("Import", self._accept, primary=True)
        side = stack(
            sentence(_ABOUT, bold=True), self._unfold, self.form, scrolled(self.report), stretch=(0, 0, 0, 1)
        )
        side.native.setFixedWidth(_SIDE_WIDTH)
        buttons = dialog_buttons(self, self.take, labelled("Show example", self.example))
        fill(self, stack(beside(side, self.plot), buttons, stretch=(1,)), margin=14)
        self.finished.connect(self.plot.release)
        self.resize(940, 580)
        self._read()
        # A file that is read without a remark seldom needs a switch.
        is_plain = self.reading and not (self.reading.notes or self.reading.problems)
        self._show_switches(not is_plain or options != ReadOptions())

    def _show_switches(self, shown: bool) -> None:
        self._unfold.value = self.form.visible = shown

    def _read(self) -> None:
        try:
            self._options = parse_options(ReadOptions, self.form.values() | {"skip_bad": True})
            self.reading = reading = read_annotations(self._path, self._options, self._images)
            found = f"{len(reading.images)} examples of {len(reading.images.scheme)} landmarks."
            left_out = [f"Left out: {each}" for each in reading.problems[:_MOST_LINES]]
            self.report.value = in_window_words("\n".join([found, *reading.notes[:_MOST_LINES], *left_out]))
            self.example.max = max(len(reading.images), 1)
            self.take.text = f"Import, without {len(reading.problems)} bad" if reading.problems else "Import"
        except WorkbenchError as error:
            self.reading = None
            self.report.value = in_window_words(str(error))
        self.take.enabled = bool(self.reading and self.reading.images.examples)
        self._preview()

    def _preview(self) -> None:
        if not (self.reading and self.reading.images.examples):
            return self.plot.say("Nothing can be read with these switches.")
        images = self.reading.images
        example = images[self.example.value - 1]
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
        super().__init__(parent, windowTitle="Methods and plugins")
        rows = [
            ["failed", each.plugin, each.package, each.version, "", each.error]
            for each in installed().failures
        ]
        for entry in installed().entries():
            component = entry.component
            options = ", ".join(setting_in_words(name) for name, _, _ in describe_options(component))
            rows.append(
                [component.kind, component.name, entry.package, entry.version, options, summary(component)]
            )
        self.table = TextTable()
        self.table.show_rows(rows, ["Kind", "Name", "Package", "Version", "Options", "Description, or error"])
        self.table.setColumnWidth(4, 280)
        self.table.setColumnWidth(5, 100)
        self.table.setWordWrap(True)
        fill(self, stack(self.table))
        self.resize(1150, 620)

    def showEvent(self, event: object) -> None:
        """Rows can be sized only once the columns have their widths."""
        self.table.resizeRowsToContents()

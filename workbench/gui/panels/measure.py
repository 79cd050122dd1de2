"""The Measure tab: curves, measurements and the scale."""

from qtpy.QtWidgets import QSizePolicy

from workbench.annotating.workspace import Workspace
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.panels.panel import Panel
from workbench.gui.panels.sections.curves import CurvesSection
from workbench.gui.panels.sections.measurements import MeasurementsSection
from workbench.gui.panels.sections.scale import ScaleSection
from workbench.gui.widgets.controls import fill, heading, sentence, stack


class MeasurePanel(Panel):
    """Defines what is traced and measured, and shows this image's values."""

    title = "Measure"

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self.curves = CurvesSection(workspace, canvas)
        self.measurements = MeasurementsSection(self.session, canvas)
        self.scale = ScaleSection(self.session, canvas)
        for table in (self.curves.table, self.measurements.table):  # they share what room is left
            table.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        content = stack(
            sentence("Curves and outlines", bold=True),
            self.curves.widget,
            heading("Measurements"),
            self.measurements.widget,
            heading("Scale"),
            self.scale.widget,
            stretch=(0, 1, 0, 1),
        )
        fill(self, content)
        self.session.changed.connect(self.touch)

    def hideEvent(self, event: object) -> None:
        """Give up a scale that is half set."""
        self.scale.end_clicking()

    def refresh(self) -> None:
        """Show the scheme, and the current example's values."""
        if not self.session.draft:  # it would slow a drag
            for section in (self.curves, self.measurements, self.scale):
                section.refresh()

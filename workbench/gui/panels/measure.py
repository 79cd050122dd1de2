"""The Measure tab: curves, measurements and the scale."""

from qtpy.QtWidgets import QSizePolicy

from workbench.annotating.workspace import Workspace
from workbench.gui.canvas import Canvas
from workbench.gui.panels.panel import Panel
from workbench.gui.sections.curves import CurvesSection
from workbench.gui.sections.measurements import MeasurementsSection
from workbench.gui.sections.scale import ScaleSection
from workbench.gui.widgets import column, heading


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
        self.setLayout(
            column(
                heading("Curves and outlines"),
                (self.curves, 1),
                heading("Measurements"),
                (self.measurements, 1),
                heading("Scale"),
                self.scale,
            )
        )
        self.session.changed.connect(self.touch)

    def refresh(self) -> None:
        """Show the scheme, and the current example's values."""
        if not self.session.draft:  # a drag has no time to spare
            for section in (self.curves, self.measurements, self.scale):
                section.refresh()

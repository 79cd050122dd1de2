"""A figure in napari's colours, which can be clicked and saved."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import napari
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from napari.utils.theme import get_theme
from qtpy.QtCore import QSize
from qtpy.QtGui import QResizeEvent, QShowEvent
from qtpy.QtWidgets import QSizePolicy

from workbench.data.project import Project
from workbench.evaluation.figures.style import FILE_TYPES, Drawing, Targets, Theme, save_figure, say, styled
from workbench.gui.messages import attempt, log
from workbench.gui.widgets.questions import ask_to_save

_DOTS_AN_INCH = 100
_RESHAPED = 0.25  # a change in the logarithm of width over height, after which a figure is laid out afresh

# A dock passes through tiny sizes as it is resized, and napari would show this as a notification.
warnings.filterwarnings("ignore", "constrained_layout not applied")


class Plot(FigureCanvasQTAgg):
    """It draws only while it can be seen, since a draw takes longer than a frame."""

    def __init__(
        self,
        viewer: napari.Viewer,
        opens: Callable[[Any], object] = lambda target: None,
        magnified: float = 1.0,
    ) -> None:
        super().__init__(Figure(layout="constrained", dpi=magnified * _DOTS_AN_INCH))
        self._viewer = viewer
        self._opens = opens
        self._stale = False
        self._drawn_proportions = 1.0
        self.drawing: Drawing = partial(say, text="")
        self.targets: Targets = {}
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(200, 170)
        self.mpl_connect("button_press_event", self._on_press)
        viewer.events.theme.connect(self._render)
        self.show_drawing(self.drawing)

    def sizeHint(self) -> QSize:
        """As small as may be, so that a figure never widens its dock."""
        return self.minimumSize()

    def _theme(self) -> Theme:
        theme = get_theme(self._viewer.theme)
        return Theme(theme.background.as_hex(format="long"), theme.text.as_hex(format="long"))

    def show_drawing(self, drawing: Drawing) -> None:
        """Show this figure now, or when the plot is next seen."""
        self.drawing = drawing
        self._render()

    def say(self, text: str) -> None:
        """Show a sentence in place of a figure."""
        self.show_drawing(partial(say, text=text))

    def resizeEvent(self, event: QResizeEvent) -> None:
        """A drawing may arrange itself by the plot's proportions, so it is made again when those change much."""
        super().resizeEvent(event)
        if abs(math.log(self._proportions() / self._drawn_proportions)) > _RESHAPED:
            self._render()

    def _proportions(self) -> float:
        return float(max(self.width(), 1) / max(self.height(), 1))

    def _render(self) -> None:
        self._drawn_proportions = self._proportions()
        self._stale = not self.isVisible()
        if not self._stale:
            theme = self._theme()
            with styled(theme):
                self.figure.clear()
                self.figure.set_facecolor(theme.background)
                self.targets = self.drawing(self.figure) or {}
            self.draw_idle()

    def draw(self) -> None:
        """Paint in the viewer's theme."""
        with styled(self._theme()):  # ticks are made as they are drawn
            super().draw()

    def showEvent(self, event: QShowEvent) -> None:
        """Catch up with a figure that was given while the plot was hidden."""
        super().showEvent(event)
        if self._stale:
            self._render()

    def _on_press(self, event: Any) -> None:
        for artist, targets in reversed(list(self.targets.items())):
            hit, details = artist.contains(event)
            if hit:
                return attempt(self._opens, targets[min(details.get("ind", [0])[0], len(targets) - 1)])
        return None

    def save(self, project: Project) -> None:
        """Ask for a name, and save the figure on white."""
        kinds = {each.upper(): f".{each}" for each in FILE_TYPES}
        # Outside the project's folder, where a PNG would join the images to annotate.
        if path := ask_to_save(self, "Save the figure", project, f"../{project.root.name}-figure", kinds):
            save_figure(self.drawing, path)
            log.info("Saved %s.", path.name)

    def release(self) -> None:
        """Let go of the viewer, and of a draw that is still to come, before the widget is deleted."""
        self._viewer.events.theme.disconnect(self._render)
        self._draw_pending = False

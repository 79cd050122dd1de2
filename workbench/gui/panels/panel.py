"""What every tab shares."""

from typing import ClassVar

from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QWidget

from workbench.annotating.workspace import Workspace
from workbench.gui.canvas import Canvas

NO_MODEL = "There is no model yet. Finish one image in Annotate, or train one in Train."


class Panel(QWidget):
    """A tab that catches up with the workspace only while it can be seen."""

    title: ClassVar[str]
    wide: ClassVar[bool] = False  # whether it needs the room more than the image does

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__()
        self.workspace = workspace
        self.canvas = canvas
        self.viewer = canvas.viewer
        self.session = workspace.session
        self.jobs = workspace.jobs

    def refresh(self) -> None:
        """Show the workspace as it is now."""

    def touch(self) -> None:
        """Connect signals to this."""
        if self.isVisible():
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        """Catch up with what happened while the tab was hidden."""
        super().showEvent(event)
        self.refresh()

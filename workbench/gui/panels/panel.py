"""What every tab shares, and the dock under a video too."""

from typing import Any, ClassVar, Protocol

from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QWidget

from workbench.annotating.workspace import Workspace
from workbench.gui.canvas.canvas import Canvas

NO_MODEL = "There is no model yet. Finish one image in Annotate → Place, or load a saved model."


class Host(Protocol):
    """What a tab may ask of the window that holds it."""

    def show_tab(self, title: str) -> Any:
        """Bring a tab to the front, and return its panel."""

    def enter_pass(self, name: str = "") -> None:
        """Open the project again, on one of its further passes, or with no name on its first."""

    def give_project_keys(self, widget: QWidget) -> None:
        """Let undo, and the keys that change image, act while a widget has the keyboard."""

    def show_keys(self) -> None:
        """List the keys."""


class Panel(QWidget):
    """A tab that catches up with the workspace only while it can be seen."""

    title: ClassVar[str]
    # The share of the window's width that it takes, hiding the image list; 0 for a narrow tab beside the list.
    share: ClassVar[float] = 0.0

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__()
        self.workspace = workspace
        self.canvas = canvas
        self.viewer = canvas.viewer
        self.session = workspace.session
        self.jobs = workspace.jobs

    def join(self, workbench: Host) -> None:
        """Connect whatever leads from this tab to the rest of the window."""

    def release(self) -> None:
        """Have each plot and gallery let go of what outlives the project."""
        for child in self.findChildren(QWidget):
            if release := getattr(child, "release", None):
                release()

    def refresh(self) -> None:
        """Show the workspace as it is now."""

    def touch(self) -> None:
        """Refresh, if the tab can be seen. Connect signals to this, and not to `refresh`."""
        if self.isVisible() and not self.session.passing:  # it would slow a video that plays
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        """Catch up with what happened while the tab was hidden."""
        super().showEvent(event)
        self.refresh()

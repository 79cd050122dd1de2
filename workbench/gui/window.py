"""The workbench's dock: the life of a project in it, the tabs, and the message bar."""

import logging
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import QEvent, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QApplication, QSizePolicy, QTabWidget, QWidget

from workbench.annotating.workspace import Workspace
from workbench.data.history import Change
from workbench.data.passes import PassProject
from workbench.data.project import Project
from workbench.errors import WorkbenchError
from workbench.gui.canvas import Canvas
from workbench.gui.files import Files
from workbench.gui.image_list import ImageList
from workbench.gui.keys import bind_keys
from workbench.gui.layers import Layers
from workbench.gui.panels.analyse import AnalysePanel
from workbench.gui.panels.annotate import AnnotatePanel
from workbench.gui.panels.check import CheckPanel
from workbench.gui.panels.compare import ComparePanel
from workbench.gui.panels.explore import ExplorePanel
from workbench.gui.panels.fit import FitPanel
from workbench.gui.panels.measure import MeasurePanel
from workbench.gui.panels.panel import Panel
from workbench.gui.panels.scheme import SchemePanel
from workbench.gui.panels.train import TrainPanel
from workbench.gui.plot import Plot
from workbench.gui.questions import TITLE
from workbench.gui.widgets import (
    attempt,
    boxed,
    button,
    column,
    log,
    row,
    text,
)
from workbench.parallel import one_blas_thread

_PANELS = (
    AnnotatePanel,
    SchemePanel,
    MeasurePanel,
    CheckPanel,
    AnalysePanel,
    TrainPanel,
    FitPanel,
    ExplorePanel,
    ComparePanel,
)
# Widths, in screen pixels.
_NARROW = 450  # of a tab beside the image
_LIST = 270
_COLUMN = 65  # more for the list, for each measurement, beside the Measure tab
_COLUMNS_IN_SIGHT = 2
_WIDE = 1090  # at which Compare's table shows every column
_LEAST_CANVAS = 250
_WIDE_SHARE = 0.72  # of a large window


class _Messages(logging.Handler):
    def __init__(self, window: "Workbench") -> None:
        super().__init__(logging.INFO)
        self._window = window

    def emit(self, record: logging.LogRecord) -> None:
        self._window.said.emit(record.getMessage(), record.levelno)  # a Qt signal, so any thread may log


class Workbench(QWidget):
    """The dock that holds the tabs, and at most one open project."""

    said = Signal(str, int)

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(minimumWidth=_NARROW)
        # From the Plugins menu comes a proxy, which warns at the canvas widget that keys and drops need.
        self.viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self._qt_viewer = self.viewer.window._qt_viewer
        self._window = self.viewer.window._qt_window
        self.workspace: Workspace | None = None
        self.panels: dict[str, Any] = {}
        self._layers: Layers | None = None
        self._list_dock: Any = None
        self._closed = False
        self._wide = False
        self._columns = 0  # of measurements, that the list has room for
        self._held = ExitStack()
        self._held.enter_context(one_blas_thread())  # our own threads share the cores

        self.message = text()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.files = Files(self, self.viewer, lambda: self.workspace, self.show_project)
        self._body: QWidget = boxed(
            column(
                text("Open a folder of images, or drop one on the window. Or try a sample, under Open."), None
            )
        )
        self._pass_title = text()
        self._pass_bar = boxed(row((self._pass_title, 1), button("Leave the pass", self._enter_pass)))
        self._pass_bar.hide()
        self.setLayout(column(self.files.buttons(), self._pass_bar, (self._body, 1), self.message))
        self.layout().setContentsMargins(6, 4, 6, 4)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

        self.said.connect(self._say)
        self._messages = _Messages(self)
        log.addHandler(self._messages)
        log.setLevel(logging.INFO)
        self._delivery = QTimer(self, interval=15, timeout=self._deliver)
        self._delivery.start()
        # Each waits for the layout to settle after the one before.
        self._resizing = QTimer(self, singleShot=True, interval=0, timeout=self._resize_docks)
        self._fitting = QTimer(self, singleShot=True, interval=50, timeout=self._fit_view)
        self._qt_viewer.installEventFilter(self)
        self._window.installEventFilter(self)
        QApplication.instance().aboutToQuit.connect(self.shut_down)

    def _say(self, message: str, level: int = logging.INFO) -> None:
        self.message.setText(message)
        self.message.setStyleSheet(
            "border-left: 4px solid #e5484d; padding-left: 4px" if level > logging.INFO else ""
        )

    def _deliver(self) -> None:
        if self.workspace:
            attempt(self.workspace.jobs.deliver)

    def eventFilter(self, watched: QObject, event: Any) -> bool:
        """Take the drops that are ours, and notice that napari's window has closed."""
        if event.type() == QEvent.Type.Drop and (urls := event.mimeData().urls()) and urls[0].isLocalFile():
            action = self.files.action_for_drop(Path(urls[0].toLocalFile()))
            if action:
                # Later, since the program that the file came from waits for as long as a drop lasts.
                QTimer.singleShot(0, partial(attempt, action))
            return action is not None
        # Closing can still be refused when it is asked for; a window that then hides has closed.
        if event.type() == QEvent.Type.Hide and watched is self._window and not event.spontaneous():
            self.shut_down()
        return False

    def event(self, event: QEvent) -> bool:
        """Notice that our dock was closed."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:  # its dock was closed
            self.shut_down()
        return bool(super().event(event))

    def shut_down(self) -> None:
        """Close the project, and let go of the viewer. It may be called again."""
        if not self._closed:
            self._closed = True
            self._delivery.stop()
            self._close_project()
            if self._layers:
                self._layers.release()
            self._qt_viewer.removeEventFilter(self)
            log.removeHandler(self._messages)
            self._held.close()

    def _close_project(self) -> None:
        if self.workspace:
            self.workspace.close()
            self.workspace = None
            for widget in (self._body, self.images):
                widget.setEnabled(False)
            self.canvas.release()
            for plot in self._body.findChildren(Plot):
                plot.release()

    def show_project(self, project: Project, to_import: Path | None = None) -> None:
        """Work on this project in place of the last, and offer to import a file if one is given."""
        if not project.examples:
            project.close()
            raise WorkbenchError(f"{project.path.name} holds no images.")
        self._close_project()
        self.workspace = workspace = Workspace(project)
        self._layers = self._layers or Layers(self.viewer, self)
        self.canvas = Canvas(self._layers, workspace)
        self.images = ImageList(workspace.session)
        self.tabs = QTabWidget()
        self.tabs.tabBar().setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabs.tabBar().setStyleSheet(
            "QTabBar::tab { padding: 4px 2px; font-size: 11px }"
        )  # so that all fit beside the image
        self.panels = {
            panel.title: panel(workspace, self.canvas)
            for panel in ((AnnotatePanel,) if workspace.pass_name else _PANELS)
        }
        for title, panel in self.panels.items():
            panel.layout().setContentsMargins(6, 6, 6, 6)
            self.tabs.addTab(panel, title)
        self._pass_title.setText(f"You are in the pass '{workspace.pass_name}'. No other points are shown.")
        self._pass_bar.setVisible(bool(workspace.pass_name))
        if not workspace.pass_name:
            self.panels["Compare"].opens_fit.connect(self._open_fit)
            self.panels["Compare"].wants_model.connect(self._train)
            self.panels["Check"].passes.wants_pass.connect(self._enter_pass)
            self.panels["Check"].passes.wants_comparison.connect(self._compare_passes)
        workspace.session.edited.connect(self._on_edited)
        workspace.session.opened.connect(self._on_opened)
        self.tabs.currentChanged.connect(self._on_tab)
        bind_keys(self.tabs, [self._qt_viewer.canvas.native, self.images.view], workspace, self.canvas)

        self.layout().replaceWidget(self._body, self.tabs)
        self._body.hide()
        self._body.deleteLater()
        self._body = self.tabs
        if self._list_dock:
            old_list = self._list_dock.widget()
            self.viewer.window.remove_dock_widget(self._list_dock)
            old_list.deleteLater()  # or the garbage collector would, on any thread
        self._list_dock = self.viewer.window.add_dock_widget(
            self.images, name="Images", area="left", add_vertical_stretch=False
        )
        # napari's close button deletes a dock. This one only hides, and the Window menu brings it back.
        self._list_dock.destroyOnClose = self._list_dock.close
        self.viewer.title = f"{project.root.name} – {TITLE}"
        self._wide = True
        self._on_tab()
        if to_import:
            self.files.offer_import(to_import)

    def _on_opened(self) -> None:
        if self.workspace:
            self._say("")

    def _on_edited(self, change: Change) -> None:
        if change.scheme and len(change.scheme[0].measurements) != len(change.scheme[1].measurements):
            self._on_tab()

    def _enter_pass(self, name: str = "") -> None:
        """Open the project again, on one of its further passes, or with no name on its first."""

        def enter() -> None:
            if self.workspace:
                whole = Project(self.workspace.project.path)
                self.show_project(PassProject(whole, name) if name else whole)

        QTimer.singleShot(
            0, partial(attempt, enter)
        )  # once the dialog that asked, which this deletes, has closed

    def _compare_passes(self, name: str) -> None:
        self.show_tab("Analyse").compare_with(name)

    def _on_tab(self) -> None:
        """Give a wide tab the room of the image list and of most of the image."""
        panel: Panel = self.tabs.currentWidget()
        for each in self.panels.values():  # only the tab on show may set the dock's least size
            policy = QSizePolicy.Policy.Preferred if each is panel else QSizePolicy.Policy.Ignored
            each.setSizePolicy(policy, policy)
        self.canvas.take_keyboard()
        measurements = self.workspace.session.scheme.measurements if self.workspace else ()
        columns = min(len(measurements), _COLUMNS_IN_SIGHT) if isinstance(panel, MeasurePanel) else 0
        if panel.wide != self._wide or columns != self._columns:
            self._wide = panel.wide
            self._columns = columns
            self._list_dock.setVisible(not panel.wide)
            self._resizing.start()

    def _resize_docks(self) -> None:
        if self.workspace and self.parentWidget():
            width = (
                max(int(_WIDE_SHARE * self._window.width()), min(_WIDE, self._window.width() - _LEAST_CANVAS))
                if self._wide
                else _NARROW
            )
            self._window.resizeDocks(
                [self.parentWidget(), self._list_dock],
                [width, _LIST + _COLUMN * self._columns],
                Qt.Orientation.Horizontal,
            )
            self._fitting.start()

    def _fit_view(self) -> None:
        if self.workspace:
            self.canvas.fit_view()
            self.canvas.redraw()  # captions are set apart on the screen

    def show_tab(self, title: str) -> Any:
        """Bring a tab to the front, and return its panel."""
        self.tabs.setCurrentWidget(self.panels[title])
        return self.panels[title]

    def _open_fit(self, evaluation: Any, outcome: Any) -> None:
        attempt(self.show_tab("Fit").open_outcome, evaluation, outcome)

    def _train(self, recipe: Any) -> None:
        panel = self.show_tab("Train")
        panel.editor.show_recipe(recipe)
        panel.train(recipe)

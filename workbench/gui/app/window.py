"""The workbench's dock: the life of a project in it, the tabs, and the message bar."""

import logging
import pkgutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import QEvent, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QApplication, QDockWidget, QSizePolicy, QStackedWidget, QToolBar, QWidget

from workbench.annotating.session import Session
from workbench.annotating.tools.tools import Tools
from workbench.annotating.workspace import Workspace
from workbench.compiling import compile_ahead
from workbench.data.history import Change
from workbench.data.passes import PassProject
from workbench.data.project import Project
from workbench.errors import WorkbenchError
from workbench.gui import napari_hooks
from workbench.gui.app import preferences
from workbench.gui.app.commands import Scope
from workbench.gui.app.files import Files
from workbench.gui.app.image_list import ImageList
from workbench.gui.app.keys_dialog import KeysDialog
from workbench.gui.app.menus import Menus, key_list
from workbench.gui.app.tabs import Tabs
from workbench.gui.app.welcome import welcome_page
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.canvas.layers import Layers
from workbench.gui.messages import attempt, in_window_words, log
from workbench.gui.panels.panel import Panel
from workbench.gui.video.dock import VideoPanel
from workbench.gui.widgets.controls import beside, fill, push, sentence, stack
from workbench.gui.widgets.questions import TITLE
from workbench.gui.widgets.room import NARROW, WIDE, Room
from workbench.gui.widgets.style import STYLE
from workbench.parallel import one_blas_thread

_COLUMNS_IN_SIGHT = 2  # of measurements, in the list beside the Measure tab


class _Messages(logging.Handler):
    def __init__(self, window: "Workbench") -> None:
        super().__init__(logging.INFO)
        self._window = window

    def emit(self, record: logging.LogRecord) -> None:
        self._window.said.emit(record.getMessage(), record.levelno)  # a Qt signal, so any thread may log


class _Panels(dict[str, Any]):
    """The panels that have been built, by title. To ask for another builds it."""

    def __init__(self, build: Callable[[str], Panel]) -> None:
        super().__init__()
        self._build = build

    def __missing__(self, title: str) -> Panel:
        self[title] = panel = self._build(title)
        return panel


class Workbench(QWidget):
    """The dock that holds the tabs, and at most one open project."""

    said = Signal(str, int)
    files: Files
    menus: Menus
    canvas: Canvas  # this and the list are there once a project has been opened
    images: ImageList

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(minimumWidth=NARROW)
        self.viewer = napari_hooks.real_viewer(napari_viewer)
        self._centre = napari_hooks.viewer_widget(self.viewer)
        self._window = napari_hooks.main_window(self.viewer)
        self._video: VideoPanel | None = None
        self.workspace: Workspace | None = None
        self.panels = _Panels(self._build)
        self._layers: Layers | None = None
        self._list_dock: Any = None
        self._closed = False
        self.fixes_docks = False  # as the application does. Inside plain napari, docks behave as all others.
        self.setStyleSheet(STYLE)
        compile_ahead()
        self._held = ExitStack()
        self._held.enter_context(one_blas_thread())  # our own threads share the cores

        self.message = sentence()
        self.message.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.files = Files(self, self.viewer, lambda: self.workspace, self.show_project)
        self.menus = Menus(self)
        self.menus.give_keys(napari_hooks.canvas_widget(self.viewer), list(Scope))
        self.pages = QStackedWidget()
        self.pages.addWidget(welcome_page(self.files))
        self.tabs = Tabs()
        self.tabs.setEnabled(False)
        self.tabs.changed.connect(self._on_tab)
        self.tabs.changed.connect(self._clear_message)
        self.toolbar = self._toolbar()
        self._pass_title = sentence()
        self._pass_bar = beside(self._pass_title, push("Leave the pass", self.enter_pass), stretch=(1,))
        fill(self, stack(self._pass_bar, self.pages, self.message, stretch=(0, 1)), margin=6)
        self._pass_bar.hide()
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

        self.said.connect(self._say)
        self._messages = _Messages(self)
        log.addHandler(self._messages)
        log.setLevel(logging.INFO)
        self._delivery = QTimer(self, interval=15, timeout=self._deliver)
        self._delivery.start()
        self._room = Room(self, self._window, self._centre, self._fit_view)
        self._centre.installEventFilter(self)
        self._window.installEventFilter(self)
        QApplication.instance().aboutToQuit.connect(self.shut_down)

    def _toolbar(self) -> QToolBar:
        """The tabs are in a bar across the window, where they stay put as the dock changes its width."""
        toolbar = QToolBar("Workbench", objectName="Workbench tabs", movable=False)
        toolbar.toggleViewAction().setVisible(False)
        toolbar.setStyleSheet(STYLE)
        buttons = (
            push("Open a folder…", self.files.choose_folder),
            push("Import…", self.files.choose_import),
            push("Export…", self.files.choose_export),
        )
        bar = beside(*buttons, QWidget(), self.tabs, stretch=(0, 0, 0, 1))
        bar.margins = (6, 0, 6, 0)
        toolbar.addWidget(bar.native)
        self._window.addToolBar(toolbar)
        return toolbar

    def add_dock(self, widget: QWidget, name: str, area: str) -> QDockWidget:
        """Dock a part of the window. A fixed dock has no title bar, whose buttons would close or float it by mishap."""
        dock = self.viewer.window.add_dock_widget(widget, name=name, area=area, add_vertical_stretch=False)
        if self.fixes_docks:
            dock.setTitleBarWidget(QWidget())
        return dock

    @property
    def opened(self) -> Workspace:
        """The open project's workspace, or an error that says to open one."""
        if not self.workspace:
            raise WorkbenchError("Open a folder of images first.")
        return self.workspace

    @property
    def session(self) -> Session:
        """Of the open project."""
        return self.opened.session

    @property
    def tools(self) -> Tools:
        """Of the open project."""
        return self.opened.tools

    @property
    def video(self) -> VideoPanel:
        """The timeline and its commands, or an error if no video is on show."""
        if not (self.session.frames and self._video):
            raise WorkbenchError("This is for a video or a stack, and the image on show is a single picture.")
        return self._video

    def _say(self, message: str, level: int = logging.INFO) -> None:
        self.message.value = in_window_words(message)
        colour = "#e5484d" if level > logging.INFO else "#808a8a8a"
        self.message.native.setStyleSheet(
            f"border-left: 4px solid {colour}; padding-left: 4px" if message else ""
        )

    def _deliver(self) -> None:
        if self.workspace:
            attempt(self.workspace.jobs.deliver)

    def eventFilter(self, watched: QObject, event: Any) -> bool:
        """Take the drops that are ours, keep the keyboard with the image, and notice that napari's window has closed."""
        if event.type() == QEvent.Type.Drop and (urls := event.mimeData().urls()) and urls[0].isLocalFile():
            action = self.files.action_for_drop(Path(urls[0].toLocalFile()))
            if action:
                # Later, since the program that the file came from waits for as long as a drop lasts.
                QTimer.singleShot(0, partial(attempt, action))
                self.viewer.status = "Ready"  # in place of napari's advice on opening it as a layer
            return action is not None
        # A click on a button gives the keyboard to napari's window, where none of our keys would act.
        if event.type() == QEvent.Type.FocusIn and watched is self._window and self.workspace:
            self.canvas.take_keyboard()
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
            self.menus.release()
            self._room.bring_back()
            self.toolbar.deleteLater()
            self._centre.removeEventFilter(self)
            log.removeHandler(self._messages)
            self._held.close()

    def _close_project(self) -> None:
        if self.workspace:
            self.workspace.close()
            self.workspace = None
            for widget in (*self.panels.values(), self.images):
                widget.setEnabled(False)
            self.canvas.release()
            if self._video:
                self._video.release()
                self._video = None
            for panel in self.panels.values():
                panel.release()

    def show_project(self, project: Project, to_import: Path | None = None) -> None:
        """Work on this project in place of the last, and offer to import a file if one is given."""
        if not project.examples:
            project.close()
            raise WorkbenchError(f"{project.path.name} holds no images.")
        self._close_project()
        self.workspace = workspace = Workspace(project)
        workspace.session.observer = preferences.user_name()
        self._layers = self._layers or Layers(self.viewer, self)
        self.viewer.layers.selection.active = self._layers.points  # clicks go to the selected layer
        self.canvas = Canvas(self._layers, workspace)
        self.images = ImageList(workspace)
        self.menus.give_keys(self.images.view, (Scope.PROJECT, Scope.POINTS))
        self.menus.note_opened()
        self._pass_title.value = f"You are in the pass '{workspace.pass_name}'. No other points are shown."
        self._pass_bar.visible = bool(workspace.pass_name)
        workspace.session.edited.connect(self._on_edited)
        workspace.session.opened.connect(self._clear_message)
        self._reset_tabs()
        self.tabs.setEnabled(not workspace.pass_name)

        if self._list_dock:
            old_list = self._list_dock.widget()
            self.viewer.window.remove_dock_widget(self._list_dock)
            old_list.deleteLater()  # or the garbage collector would, on any thread
        self._list_dock = self.add_dock(self.images, "Images", "left")
        napari_hooks.hide_on_close(self._list_dock)
        self._room.bring_back()
        controls, layer_list = napari_hooks.layer_docks(self.viewer)
        if not controls.isHidden():  # inside plain napari, three docks would leave the list no height
            self._window.tabifyDockWidget(controls, self._list_dock)
            self._window.resizeDocks([self._list_dock, layer_list], [700, 250], Qt.Orientation.Vertical)
        if workspace.session.catalogue.videos:
            self._video = VideoPanel(workspace, self.canvas, self.add_dock)
        self.viewer.title = f"{project.root.name} – {TITLE}"
        self._on_tab()
        if to_import:
            self.files.offer_import(to_import)

    def _reset_tabs(self) -> None:
        self.panels = _Panels(self._build)
        while page := self.pages.widget(0):
            self.pages.removeWidget(page)
            page.hide()
            page.deleteLater()
        self.tabs.reset()

    def _build(self, title: str) -> Panel:
        kind = pkgutil.resolve_name(f"workbench.gui.panels.{title.lower()}:{title}Panel")
        panel: Panel = kind(self.opened, self.canvas)
        panel.join(self)
        self.pages.addWidget(panel)
        return panel

    def _clear_message(self) -> None:
        if self.workspace:
            self._say("")

    def _on_edited(self, change: Change) -> None:
        if change.scheme and len(change.scheme[0].measurements) != len(change.scheme[1].measurements):
            self._on_tab()

    def enter_pass(self, name: str = "") -> None:
        """Open the project again, on one of its further passes, or with no name on its first."""

        def enter() -> None:
            if self.workspace:
                whole = Project(self.workspace.project.path)
                self.show_project(PassProject(whole, name) if name else whole)

        # Once the dialog that asked, which this deletes, has closed.
        QTimer.singleShot(0, partial(attempt, enter))

    def _on_tab(self) -> None:
        """Give a wide tab the room of the image list and of part of the image."""
        panel: Panel = self.panels[self.tabs.current]
        for each in self.panels.values():  # only the tab on show may set the dock's least size
            policy = QSizePolicy.Policy.Preferred if each is panel else QSizePolicy.Policy.Ignored
            each.setSizePolicy(policy, policy)
        self.pages.setCurrentWidget(panel)
        self.canvas.take_keyboard()
        measured = len(self.session.scheme.measurements) if panel.title == "Measure" else 0
        self._room.give(panel.share, self._list_dock, min(measured, _COLUMNS_IN_SIGHT))
        self.canvas.layers.contrast.setVisible(panel.share != WIDE)
        if self._video:
            self._video.make_room(bool(panel.share))

    def _fit_view(self) -> None:
        if self.workspace:
            self.canvas.fit_view()

    @property
    def current_tab(self) -> str:
        """The title of the panel on show."""
        return self.tabs.current

    def give_project_keys(self, widget: QWidget) -> None:
        """Let undo, and the keys that change image, act while a widget has the keyboard."""
        self.menus.give_keys(widget, [Scope.PROJECT])

    def show_keys(self) -> None:
        """List the keys, as they are now bound."""
        KeysDialog(self, key_list()).show()

    def restore_keys(self) -> None:
        """Undo all rebinding of keys."""
        self.menus.restore_keys()

    def show_tab(self, title: str) -> Any:
        """Bring a tab to the front, and return its panel."""
        self.tabs.show_tab(title)
        return self.panels[title]

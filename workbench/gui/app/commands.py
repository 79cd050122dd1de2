"""Every command, in one table. `menus.py` puts each in napari's menus, command palette and shortcut editor."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple, Protocol

import napari

from workbench.annotating import details
from workbench.annotating.session import Session
from workbench.annotating.tools import objects
from workbench.annotating.tools.tools import Tools
from workbench.annotating.workspace import Workspace
from workbench.errors import WorkbenchError
from workbench.gui.app.files import Files
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.messages import replay
from workbench.gui.video.dock import VideoPanel
from workbench.manual import open_manual

_LONG_NUDGE = 5  # pixels
_DIRECTIONS = {"Up": (-1, 0), "Down": (1, 0), "Left": (0, -1), "Right": (0, 1)}


class Target(Protocol):
    """What a command acts on, which is the window. What needs a project raises WorkbenchError without one."""

    viewer: napari.Viewer
    files: Files
    canvas: Canvas

    @property
    def opened(self) -> Workspace:
        """The open project's workspace."""

    @property
    def session(self) -> Session:
        """Of the open project."""

    @property
    def tools(self) -> Tools:
        """Of the open project."""

    @property
    def video(self) -> VideoPanel:
        """The timeline of the video on show."""

    @property
    def current_tab(self) -> str:
        """The title of the panel on show."""

    def show_tab(self, title: str) -> Any:
        """Bring a tab to the front, and return its panel."""

    def show_keys(self) -> None:
        """List the keys."""

    def restore_keys(self) -> None:
        """Undo all rebinding of keys."""


class Scope(Enum):
    """Where a command is listed, and when its keys act. They never act while a text box has the keyboard."""

    FILE = auto()  # in the File menu, with no key
    HELP = auto()  # in the Help menu, with no key
    WINDOW = auto()  # in the Annotate menu, as are the next two; it needs no project
    PROJECT = auto()  # its keys act on the image, the list and the gallery
    POINTS = auto()  # they do not act on the gallery, nor while a tab shows other points on the image
    NUDGE = auto()  # in no menu; its keys act on the image alone, since lists keep their arrows


class Command(NamedTuple):
    """A row of the table."""

    name: str  # users' own keys are kept under it
    title: str
    run: Callable[[Target], object]
    keys: str = ""  # one or two, as Qt spells them, with a space between
    scope: Scope = Scope.POINTS
    repeats: bool = True  # whether a key that is held acts again


def _enter(w: Target) -> None:
    if w.canvas.picking:
        w.canvas.picking.finish()
    elif w.tools.tracing and w.tools.tracer.begun:
        w.tools.tracer.finish()
    else:
        w.tools.accept()


def _accept_page(w: Target) -> None:
    if w.current_tab != "Review":
        raise WorkbenchError("This accepts the pictures that are on show in the Review tab.")
    w.show_tab("Review").accept_page()


def _escape(w: Target) -> None:
    if w.canvas.picking:
        w.canvas.picking.cancel()
    else:
        w.tools.tracer.cancel()


def _undo(w: Target) -> None:
    if w.canvas.panel_gesture:  # the points that it would change are not on show
        return
    if w.tools.tracer.begun:
        w.tools.tracer.step_back()
    else:
        replay(w.session.undo, "Undone")


def _redo(w: Target) -> None:
    if not w.canvas.panel_gesture:
        replay(w.session.redo, "Redone")


def _step_landmark(step: int, w: Target) -> None:
    w.tools.step_landmark(step)
    w.canvas.look_at_active()


def _most_doubtful(w: Target) -> None:
    w.tools.most_doubtful()
    w.canvas.look_at_active()


def _nudge(rows: int, columns: int, w: Target) -> None:
    w.tools.nudge(rows, columns)


def _file(name: str, title: str, run: Callable[[Target], object]) -> Command:
    return Command(name, title, run, scope=Scope.FILE)


# A line is drawn between the groups of a menu.
GROUPS: tuple[tuple[Command, ...], ...] = (
    (
        _file("open-folder", "Open a folder of images…", lambda w: w.files.choose_folder()),
        _file("open-project", "Open a project or annotation file…", lambda w: w.files.choose_file()),
        _file("open-layer", "Annotate the selected image layer", lambda w: w.files.annotate_layer()),
    ),
    (
        _file("load-model", "Load a model…", lambda w: w.files.choose_model()),
        _file("save-model", "Save the model…", lambda w: w.files.save_model()),
    ),
    (
        _file("your-name", "Your name…", lambda w: w.files.choose_name()),
        _file("import", "Import annotations…", lambda w: w.files.choose_import()),
        _file("import-masks", "Import masks as outlines…", lambda w: w.files.import_masks()),
        _file("export", "Export annotations…", lambda w: w.files.choose_export()),
        _file("export-statistics", "Export for R or MorphoJ…", lambda w: w.files.export_statistics()),
        _file("export-masks", "Export outlines as masks…", lambda w: w.files.export_masks()),
        _file(
            "export-tracks",
            "Export tracks as DeepLabCut predictions…",
            lambda w: w.video.export_tracks("DeepLabCut predictions"),
        ),
        _file("export-movie", "Export a video with the points drawn…", lambda w: w.video.export_movie()),
    ),
    (
        # A key that is held must not accept images unseen.
        Command("accept", "Accept and go on", _enter, "Return", repeats=False),
        Command(
            "accept-frame",
            "Accept all on show",
            lambda w: w.tools.accept_frame(),
            "Shift+Return",
            repeats=False,
        ),
        Command(
            "accept-page", "Accept the page in Review", _accept_page, "Ctrl+Return", Scope.PROJECT, False
        ),
        Command("undo", "Undo", _undo, "Ctrl+Z", Scope.PROJECT),
        Command("redo", "Redo", _redo, "Ctrl+Shift+Z", Scope.PROJECT),
    ),
    (
        Command("next-image", "Next image", lambda w: w.session.step(1), "N PgDown", Scope.PROJECT),
        Command("previous-image", "Previous image", lambda w: w.session.step(-1), "B PgUp", Scope.PROJECT),
        Command("next-point", "Next point", partial(_step_landmark, 1), "."),
        Command("previous-point", "Previous point", partial(_step_landmark, -1), ","),
        Command("most-doubtful", "Most doubtful point", _most_doubtful, "D"),
        Command("select-nothing", "Select nothing", _escape, "Esc"),
    ),
    (
        Command("missing", "Mark as missing", lambda w: w.tools.mark_missing(), "M"),
        Command("unplace", "Unplace", lambda w: w.tools.delete(), "Del Backspace"),
        Command("unpin", "Unpin", lambda w: w.tools.release(), "U"),
        Command("space-evenly", "Space a path evenly", lambda w: w.tools.space_evenly(), "E"),
        Command("trace-again", "Trace a curve again", lambda w: w.tools.trace_again(), "S"),
        Command("mirrored", "Flag as mirrored", lambda w: details.toggle_mirrored(w.session), "F"),
    ),
    (
        Command("propose-all", "Propose for all", lambda w: w.opened.bulk.propose_all()),
        Command("restart", "Restart the proposal", lambda w: w.tools.restart(), "R"),
        Command("copy-previous", "Copy previous image", lambda w: w.tools.copy_previous(), "C"),
        Command("suggest", "Suggest next", lambda w: w.tools.suggest(), "G"),
    ),
    (
        Command(
            "add-object", "Add another object", lambda w: objects.add_object(w.session), "A", repeats=False
        ),
        Command("next-object", "Next object", lambda w: objects.step_object(w.session), "O"),
        Command(
            "delete-object",
            "Delete this object",
            lambda w: objects.delete_object(w.session),
            "X",
            repeats=False,
        ),
    ),
    (
        Command("play", "Play or stop", lambda w: w.video.toggle_play(), "P", Scope.PROJECT, repeats=False),
        Command("track", "Track the video", lambda w: w.opened.tracking.track(), "Shift+T", repeats=False),
        Command("next-flag", "Next flag", lambda w: w.opened.timeline.go_to_flag(1), "K", Scope.PROJECT),
        Command(
            "previous-flag", "Previous flag", lambda w: w.opened.timeline.go_to_flag(-1), "J", Scope.PROJECT
        ),
        Command("swap", "Swap from here on", lambda w: w.video.swap(), "W", repeats=False),
        Command("trails", "Trails on/off", lambda w: w.canvas.toggle_trails(), "L"),
        Command("tracks-layer", "Add the tracks as a layer", lambda w: w.files.add_tracks_layer()),
    ),
    (
        Command("names", "All names on/off", lambda w: w.canvas.toggle_names(), "T"),
        Command("whole-image", "Whole image", lambda w: w.canvas.fit_view(), "H", Scope.PROJECT),
    ),
    (Command("usual-keys", "Restore the usual keys", lambda w: w.restore_keys(), scope=Scope.WINDOW),),
    (
        Command("manual", "AAM Workbench manual", lambda w: open_manual(), scope=Scope.HELP),
        Command("keys", "Keys and mouse", lambda w: w.show_keys(), scope=Scope.HELP),
        Command("plugins", "Methods and plugins", lambda w: w.files.list_plugins(), scope=Scope.HELP),
    ),
    tuple(
        Command(
            f"nudge-{key.lower()}-{size}",
            f"Nudge {key.lower()} by {size}",
            partial(_nudge, rows * size, columns * size),
            shift + key,
            Scope.NUDGE,
        )
        for shift, size in (("", 1), ("Shift+", _LONG_NUDGE))
        for key, (rows, columns) in _DIRECTIONS.items()
    ),
)
COMMANDS = {command.name: command for group in GROUPS for command in group}

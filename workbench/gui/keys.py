"""The keys. They act while the image or a list has the keyboard, so typing in a box never sets one off."""

from collections.abc import Callable, Sequence
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QAction, QKeySequence
from qtpy.QtWidgets import QWidget

from workbench.annotating import details
from workbench.annotating.workspace import Workspace
from workbench.gui.canvas import Canvas
from workbench.gui.widgets import Action, attempt, log

_LONG_NUDGE = 5  # pixels
KEYS = {
    "Enter": "Accept and go on",
    "N / B": "Next / previous image",
    ". / ,": "Next / previous point",
    "D": "Most doubtful point",
    "Arrows": "Nudge (Shift: ×5)",
    "M": "Mark as missing",
    "Delete": "Unplace",
    "U": "Unpin",
    "R": "Restart the proposal",
    "C": "Copy previous image",
    "E": "Space a path evenly",
    "S": "Trace a curve again",
    "F": "Flag as mirrored",
    "G": "Suggest next",
    "T": "All names on/off",
    "H": "Whole image",
    "Esc": "Select nothing",
    "Ctrl+Z": "Undo (Shift: redo)",
    "Shift+drag": "Select points",
    "Ctrl+drag": "Move (Shift: turn)",
}


def bind_keys(owner: QWidget, widgets: Sequence[QWidget], workspace: Workspace, canvas: Canvas) -> None:
    """The keys last as long as `owner`."""
    session = workspace.session
    tools = workspace.tools

    def following(move: Action) -> None:
        move()
        canvas.look_at_active()

    def toggle_names() -> None:
        canvas.all_names = not canvas.all_names
        canvas.redraw()

    def enter() -> None:
        if canvas.picking:
            canvas.picking.finish()
        elif tools.tracing and tools.tracer.begun:
            tools.tracer.finish()
        else:
            tools.accept()

    def escape() -> None:
        if canvas.picking:
            canvas.picking.cancel()
        else:
            tools.tracer.cancel()

    def undo() -> None:
        if tools.tracer.begun:
            tools.tracer.step_back()
        else:
            replay(session.undo, "Undone")

    def editing(action: Action) -> None:
        if not canvas.panel_gesture:  # the points that it would change are not on show
            action()

    anywhere: dict[str, Action] = {
        "N;PgDown": partial(session.step, 1),
        "B;PgUp": partial(session.step, -1),
        "H": canvas.fit_view,
    }
    annotating: dict[str, Action] = {
        "Return;Enter": enter,
        ".": partial(following, partial(tools.step_landmark, 1)),
        ",": partial(following, partial(tools.step_landmark, -1)),
        "D": partial(following, tools.most_doubtful),
        "M": tools.mark_missing,
        "Del;Backspace": tools.delete,
        "U": tools.release,
        "R": tools.restart,
        "C": tools.copy_previous,
        "E": tools.space_evenly,
        "S": tools.trace_again,
        "F": partial(details.toggle_mirrored, session),
        "G": workspace.assistant.suggest,
        "T": toggle_names,
        "Esc": escape,
        "Ctrl+Z": undo,
        "Ctrl+Shift+Z": partial(replay, session.redo, "Redone"),
    }
    nudges: dict[str, Action] = {
        shift + name: partial(tools.nudge, rows * size, columns * size)
        for name, (rows, columns) in {"Up": (-1, 0), "Down": (1, 0), "Left": (0, -1), "Right": (0, 1)}.items()
        for shift, size in (("", 1), ("Shift+", _LONG_NUDGE))
    }
    for keys, action in (anywhere | annotating | nudges).items():
        made = QAction(owner, shortcutContext=Qt.ShortcutContext.WidgetShortcut)
        made.setShortcuts([QKeySequence(each) for each in keys.split(";")])
        made.setAutoRepeat(keys != "Return;Enter")  # a held key must not accept images unseen
        run = action if keys in anywhere else partial(editing, action)
        made.triggered.connect(lambda _=False, run=run: attempt(run))
        for widget in widgets[:1] if keys in nudges else widgets:  # lists keep their arrows
            widget.addAction(made)


def replay(step: Callable[[], str], done: str) -> None:
    """Undo or redo, and say what it was."""
    log.info("%s", f"{done}: {title}." if (title := step()) else "There is nothing more to step through.")

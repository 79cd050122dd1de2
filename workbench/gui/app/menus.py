"""The commands in napari's menus, its command palette, and its editor of shortcuts."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, ClassVar

import napari
from app_model import Application
from app_model.backends.qt import QKeyBindingSequence, qkeysequence2modelkeybinding
from app_model.types import Action, KeyBinding, MenuItem, SubmenuItem
from napari.settings import get_settings
from napari.utils.action_manager import action_manager
from napari.utils.key_bindings import KeymapProvider, coerce_keybinding
from qtpy.QtCore import Qt
from qtpy.QtGui import QAction, QKeySequence
from qtpy.QtWidgets import QMenu, QWidget

import workbench_samples
from workbench.gui.app import preferences
from workbench.gui.app.commands import COMMANDS, GROUPS, Command, Scope, Target
from workbench.gui.messages import attempt

_FILE_MENU = "napari/file"
_NAPARIS_MENUS = {Scope.FILE: _FILE_MENU, Scope.HELP: "napari/help"}  # that hold commands of ours
# The entries of napari's File menu that open or make layers, by how their names begin.
_LAYER_ENTRIES = ("napari.window.file.open_", "napari.window.file._image_from_clipboard", "napari/file/")
# The entries of its Help menu that teach napari itself, and would be taken for our manual.
_LESSONS = tuple(
    f"napari.window.help.{name}"
    for name in (
        *("viewer_tour", "getting_started", "tutorials", "tips", "layers_guide", "examples", "plugins"),
        *("release_notes", "github_issue", "contribute"),
    )
)
_RECENT_MENU = "aam-workbench/recent"
_SAMPLE_MENU = "aam-workbench/samples"
_PREFIX = "aam-workbench:"  # of a command's name in napari's editor of shortcuts
_OWN_KEYS = "keys"
_FIXED_KEYS = ("PgUp", "PgDown")  # napari's editor does not know these, and warns of them
# The headings of the list of keys, each by the first command of its group.
_KEY_HEADINGS = {
    "accept": "Accepting",
    "next-image": "Going about",
    "missing": "Points",
    "propose-all": "Proposals",
    "add-object": "Several objects",
    "play": "Video",
    "names": "View",
}
_MOVING = {
    "Arrows": "Nudge (Shift: ×5)",
    "Shift+drag": "Select points",
    "Ctrl+drag": "Move (Shift: turn)",
}


class _Listed(KeymapProvider):
    """napari's editor of shortcuts lists only actions that have a keymap. This one is only for that: Qt handles our keys."""


def _run_in_current_window(run: Callable[[Target], object]) -> None:
    """napari's actions belong to the whole application. A window that has no workbench gets one."""
    if viewer := napari.current_viewer():
        found = [each.workbench for each in Menus.open if each.workbench.viewer is viewer]
        attempt(run, found[0] if found else viewer.window.add_plugin_dock_widget("aam-workbench")[1])


def _action(name: str, title: str, run: Callable[[Target], object], palette: bool = True) -> Action:
    def callback() -> None:
        _run_in_current_window(run)

    return Action(id=f"workbench.{name}", title=title, callback=callback, palette=palette)


def _usual_keys(command: Command) -> list[KeyBinding]:
    keys = [each for each in command.keys.split() if each not in _FIXED_KEYS]
    return [qkeysequence2modelkeybinding(QKeySequence(each)) for each in keys]


def _guarded(command: Command, workbench: Target) -> None:
    """Run a command, unless it needs a project and there is none, or would change points that are not on show."""
    if command.scope not in (*_NAPARIS_MENUS, Scope.WINDOW):
        _ = workbench.opened
        if workbench.canvas.panel_gesture and command.scope is not Scope.PROJECT:
            return
    command.run(workbench)


class _Registry:
    """What is registered with napari, once for the process. It needs a viewer to have been made."""

    def __init__(self) -> None:
        self._app = Application.get_or_create("napari")
        self._remove_recent: Callable[[], object] = lambda: None
        self.keys: dict[str, list[KeyBinding]] = {}
        self._add_actions()
        self._add_shortcuts()
        self.list_recent()

    def _add_actions(self) -> None:
        items: list[tuple[str, Any]] = []
        for number, group in enumerate(GROUPS):
            for command in (each for each in group if each.scope is not Scope.NUDGE):
                action = _action(command.name, command.title, partial(_guarded, command))
                self._app.register_action(action)
                if menu := _NAPARIS_MENUS.get(command.scope):
                    items.append((menu, MenuItem(command=action, group=f"{number:03}_workbench")))
        for menu, title in ((_RECENT_MENU, "Recent projects"), (_SAMPLE_MENU, "Synthetic samples")):
            items.append((_FILE_MENU, SubmenuItem(submenu=menu, title=title, group="000_workbench")))
        for name in workbench_samples.NAMES:
            action = _action(f"sample-{name}", f"Open the synthetic {name}", _sample_opener(name))
            self._app.register_action(action)
            items.append((_SAMPLE_MENU, MenuItem(command=action)))
        self._app.menus.append_menu_items(items)  # at once, since each call rebuilds the File menu

    def _add_shortcuts(self) -> None:
        own = preferences.recall(_OWN_KEYS, dict)
        for name, command in COMMANDS.items():
            if command.scope not in _NAPARIS_MENUS:
                run = partial(_run_in_current_window, partial(_guarded, command))
                action_manager.register_action(
                    _PREFIX + name, lambda run=run: run(), f"Workbench: {command.title}", _Listed
                )
                self.keys[name] = _parsed(own[name]) if name in own else _usual_keys(command)
                for key in self.keys[name]:
                    action_manager.bind_shortcut(_PREFIX + name, key)
        action_manager.events.shortcut_changed.connect(self._on_rebound)
        get_settings().shortcuts.events.shortcuts.connect(_leave_naparis_settings, position="first")

    def _on_rebound(self, event: Any) -> None:
        """napari takes all of a command's keys away, and then gives it each new one."""
        name = event.name.removeprefix(_PREFIX)
        if name in self.keys:
            self.keys[name] = [*self.keys[name], coerce_keybinding(event.shortcut)] if event.shortcut else []
            own = preferences.recall(_OWN_KEYS, dict) | {name: [str(key) for key in self.keys[name]]}
            if self.keys[name] == _usual_keys(COMMANDS[name]):
                del own[name]
            preferences.remember(_OWN_KEYS, own)
            for each in Menus.open:
                each.follow_keys(name)

    def list_recent(self) -> None:
        """Fill the File menu's list of recent projects."""
        self._remove_recent()
        actions = [
            _action(
                f"recent-{number}",
                str(path.parent).replace("&", "&&"),
                lambda w, path=path: w.files.open(path),  # type: ignore[misc]
                palette=False,  # which would read a name as markup
            )
            for number, path in enumerate(preferences.recent_projects())
        ]
        removals = [
            self._app.register_actions(actions),
            self._app.menus.append_menu_items((_RECENT_MENU, MenuItem(command=each)) for each in actions),
        ]
        self._remove_recent = lambda: [remove() for remove in removals]


def _sample_opener(name: str) -> Callable[[Target], object]:
    return lambda w: w.files.open_sample(name)


def _parsed(keys: object) -> list[KeyBinding]:
    return (
        [KeyBinding.from_str(each) for each in keys if isinstance(each, str)]
        if isinstance(keys, list)
        else []
    )


def _leave_naparis_settings(_: object) -> None:
    """We keep our own keys, since napari would warn of each at every start without the workbench."""
    kept = get_settings().shortcuts.shortcuts
    for name in [name for name in kept if name.startswith(_PREFIX)]:
        del kept[name]


_registry = cache(_Registry)


def _sequences(name: str) -> list[QKeySequence]:
    """A command's keys for Qt, which tells the two Enter keys apart."""
    texts = [QKeyBindingSequence(key).toString() for key in _registry().keys[name]]
    texts += [text.replace("Enter", "Return") for text in texts if "Enter" in text]
    texts += [text for text in COMMANDS[name].keys.split() if text in _FIXED_KEYS]
    return [QKeySequence(text) for text in texts]


def key_list() -> dict[str, dict[str, str]]:
    """Under each heading, the title of each command that has a key, by that key as it is now bound."""
    listed = {
        _KEY_HEADINGS[group[0].name]: {
            _sequences(command.name)[0].toString(QKeySequence.SequenceFormat.NativeText): command.title
            for command in group
            if _registry().keys[command.name]
        }
        for group in GROUPS
        if group[0].scope in (Scope.PROJECT, Scope.POINTS)
    }
    return listed | {"Moving points": _MOVING}


def _leave_out(menu: QMenu, names: tuple[str, ...]) -> None:
    """Keep the entries whose names begin so out of one of napari's menus."""

    def remove() -> None:
        for action in menu.actions():
            if (action.menu() or action).objectName().startswith(names):
                menu.removeAction(action)

    menu.aboutToShow.connect(remove)  # napari builds the menu again whenever an entry is added
    remove()


class Menus:
    """One window's Annotate menu, whose entries also carry the keys."""

    open: ClassVar[list["Menus"]] = []

    def __init__(self, workbench: Target) -> None:
        self.workbench = workbench
        window = workbench.viewer.window
        self.menu = QMenu("&Annotate", window.main_menu)
        window.main_menu.insertMenu(window.view_menu.menuAction(), self.menu)
        self._actions: dict[str, QAction] = {}
        for group in GROUPS:
            for command in (each for each in group if each.scope not in _NAPARIS_MENUS):
                action = QAction(command.title, self.menu, autoRepeat=command.repeats)
                action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
                action.triggered.connect(lambda _=False, each=command: attempt(_guarded, each, workbench))
                self._actions[command.name] = action
                self.follow_keys(command.name)
                if command.scope is not Scope.NUDGE:
                    self.menu.addAction(action)
            self.menu.addSeparator()
        Menus.open.append(self)

    def leave_out_naparis_entries(self) -> None:
        """Keep napari's own ways to open files, and its lessons, out of the menus, where they would be taken for ours."""
        window = self.workbench.viewer.window
        _leave_out(window.file_menu, _LAYER_ENTRIES)
        _leave_out(window.help_menu, _LESSONS)

    def follow_keys(self, name: str) -> None:
        """Give a command's entry the keys that it now has."""
        self._actions[name].setShortcuts(_sequences(name))

    def give_keys(self, widget: QWidget, scopes: Sequence[Scope]) -> None:
        """Let the keys of these scopes act while a widget has the keyboard."""
        widget.addActions([each for name, each in self._actions.items() if COMMANDS[name].scope in scopes])

    def restore_keys(self) -> None:
        """Undo all rebinding."""
        for name in self._actions:
            action_manager.unbind_shortcut(_PREFIX + name)
            for key in _usual_keys(COMMANDS[name]):
                action_manager.bind_shortcut(_PREFIX + name, key)

    def note_opened(self) -> None:
        """Put the open project at the head of the recent ones."""
        preferences.note_opened(self.workbench.opened.project.path)
        _registry().list_recent()

    def release(self) -> None:
        """Take the menu and its keys out of the window."""
        Menus.open.remove(self)
        self.menu.deleteLater()

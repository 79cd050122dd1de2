"""What is kept for a user and not for a project: their name, recent projects, and keys that were rebound."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from qtpy.QtCore import QSettings

Kept = TypeVar("Kept", list[Any], dict[str, Any])

_USER = "user"
_RECENT = "recent"
_MOST_RECENT = 10


def _settings() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "aam-workbench", "window")


def recall(name: str, kind: type[Kept]) -> Kept:
    """What `remember` was given under this name; an empty one if there is none, or it is damaged."""
    with suppress(TypeError, ValueError):
        if isinstance(value := json.loads(_settings().value(name)), kind):
            return value
    return kind()


def remember(name: str, value: Kept) -> None:
    """Keep a value for later runs."""
    _settings().setValue(name, json.dumps(value))


def user_name() -> str:
    """The name under which the user's work is recorded; "" until they give one."""
    return str(recall(_USER, dict).get("name", ""))


def set_user_name(name: str) -> None:
    """Keep the user's name for later runs."""
    remember(_USER, {"name": name})


def recent_projects() -> list[Path]:
    """The files of the projects that were opened last, the latest first."""
    return [Path(each) for each in recall(_RECENT, list) if isinstance(each, str)]


def note_opened(project: Path) -> None:
    """Put a project's file at the head of the recent ones."""
    paths = dict.fromkeys([project.resolve(), *recent_projects()])
    remember(_RECENT, [str(each) for each in paths][:_MOST_RECENT])

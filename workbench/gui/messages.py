"""What is said to the user. The window shows this log in its message bar."""

import logging
import re
from collections.abc import Callable
from typing import Any

from workbench.contracts.read_options import ReadOptions
from workbench.errors import WorkbenchError

log = logging.getLogger("workbench")

Action = Callable[[], object]

_FLAG = re.compile(r"(?:\b(say) )?(?<![\w-])--([a-z]+(?:-[a-z]+)*)")
_SWITCH = re.compile(r"\b([a-z][a-z_]*)=(true|false)\b")


def in_window_words(message: str) -> str:
    """A message that was written for the command line, with each option named as the window's forms label it."""

    def flag(found: re.Match[str]) -> str:
        name = "format" if found[2] == "from" else found[2].replace("-", "_")
        if name not in ReadOptions.model_fields:
            return found[0]  # it is no option, but part of a user's own text
        return f"{'set ' if found[1] else ''}“{name.replace('_', ' ')}”"

    def switch(found: re.Match[str]) -> str:
        return f"“{found[1].replace('_', ' ')}” {'ticked' if found[2] == 'true' else 'unticked'}"

    return _SWITCH.sub(switch, _FLAG.sub(flag, message))


def attempt(action: Callable[..., object], *arguments: Any) -> None:
    """Run what the user asked for. What they can put right goes to the message bar."""
    try:
        action(*arguments)
    except WorkbenchError as error:
        log.error("%s", error)


def replay(step: Callable[[], str], done: str) -> None:
    """Undo or redo, and say what it was."""
    log.info("%s", f"{done}: {title}." if (title := step()) else "There is nothing more to step through.")

"""What is said to the user. The window shows this log in its message bar."""

import logging
from collections.abc import Callable
from typing import Any

from workbench.errors import WorkbenchError

log = logging.getLogger("workbench")

Action = Callable[[], object]


def attempt(action: Callable[..., object], *arguments: Any) -> None:
    """Run what the user asked for. What they can put right goes to the message bar."""
    try:
        action(*arguments)
    except WorkbenchError as error:
        log.error("%s", error)


def replay(step: Callable[[], str], done: str) -> None:
    """Undo or redo, and say what it was."""
    log.info("%s", f"{done}: {title}." if (title := step()) else "There is nothing more to step through.")

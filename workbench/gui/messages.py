"""What is said to the user. The window shows this log in its message bar."""

import logging
import re
from collections.abc import Callable
from typing import Any

from workbench.contracts.component import Component
from workbench.contracts.options import Options
from workbench.contracts.read_options import ReadOptions
from workbench.errors import WorkbenchError

log = logging.getLogger("workbench")

Action = Callable[[], object]

_FLAG = re.compile(r"(?:\b(say) )?(?<![\w-])--([a-z]+(?:-[a-z]+)*)")
_OPTION = re.compile(r"\b(?:[Tt]he )?option '(\w+)'")
_REFUSED = re.compile(r"^(\w+)(?= cannot be )")  # as `parse_options` begins its errors
# Advice for the command line that names no form's field, and what to do in the window instead.
_ADVICE = {
    "train it again with --keep-examples": "save it again with Model → Save the model with its pictures",
    "--skip-bad leaves out": "Import leaves out",
    "`analyse` takes them as they are; so does --units pixels": "to take them as they are, say --units pixels",
}


def window_name(component: type[Component]) -> str:
    """What a list calls a component. A display name is not inherited, or a plugin's subclass would share it."""
    return str(vars(component).get("display_name") or component.name.capitalize())


def label_of(options: type[Options], name: str) -> str:
    """What a form calls an option."""
    return options.model_fields[name].title or name.replace("_", " ").capitalize()


def in_window_words(message: str, options: type[Options] = ReadOptions) -> str:
    """A message that was written for the command line, with each option named as its form labels it.

    `options` are those of the form that the message is about.
    """

    def flag(found: re.Match[str]) -> str:
        name = "format" if found[2] == "from" else found[2].replace("-", "_")
        if name not in ReadOptions.model_fields:
            return found[0]  # it is no option, but part of a user's own text
        label = f"“{label_of(ReadOptions, name)}”"
        if not found[1]:
            return label
        return f"tick {label}" if ReadOptions.model_fields[name].annotation is bool else f"set {label} to"

    def option(found: re.Match[str]) -> str:
        return f"“{label_of(options, found[1])}”" if found[1] in options.model_fields else found[0]

    for advice, instead in _ADVICE.items():
        message = message.replace(advice, instead)
    return _REFUSED.sub(option, _OPTION.sub(option, _FLAG.sub(flag, message)))


def attempt(action: Callable[..., object], *arguments: Any) -> None:
    """Run what the user asked for. What they can put right goes to the message bar."""
    try:
        action(*arguments)
    except WorkbenchError as error:
        log.error("%s", error)


def replay(step: Callable[[], str], done: str) -> None:
    """Undo or redo, and say what it was."""
    log.info("%s", f"{done}: {title}." if (title := step()) else "There is nothing more to step through.")

"""The flags that say how to read annotations, shared by every command that takes a source."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from workbench.contracts.read_options import ReadOptions


def _flag(name: str) -> inspect.Parameter:
    """The command line's parameter for a field of ReadOptions."""
    field = ReadOptions.model_fields[name]
    hints: Any = field.json_schema_extra or {}
    option = typer.Option(
        hints.get("flag") or "--" + name.replace("_", "-"),
        metavar=hints.get("metavar"),
        help=field.description,
        rich_help_panel="Reading annotations",
    )
    switch = field.annotation is bool
    return inspect.Parameter(
        f"read_{name}",
        inspect.Parameter.KEYWORD_ONLY,
        default=False if switch else None,
        annotation=Annotated[bool, option] if switch else Annotated[str | None, option],
    )


def with_read_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Replace a command's `reading` parameter by the flags. It receives those given, as a dict."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [each for each in signature.parameters.values() if each.name != "reading"]
    parameters += map(_flag, ReadOptions.model_fields)

    @wraps(command)
    def with_flags(*arguments: Any, **keywords: Any) -> Any:
        given = {
            name: value for name in ReadOptions.model_fields if (value := keywords.pop(f"read_{name}", None))
        }
        return command(*arguments, **keywords, reading=given)

    vars(with_flags)["__signature__"] = signature.replace(parameters=parameters)
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags

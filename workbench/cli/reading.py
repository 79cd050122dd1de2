"""The flags that say how to read annotations, shared by every command that takes a source."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

# These mirror ReadOptions, which is too slow to import for --help. A test keeps the two alike.
FLAGS: dict[str, tuple[str, str | None, str]] = {
    "format": ("--from", "NAME", "The format's name, or auto to recognise it."),
    "flip_y": ("--flip-y", None, "Count y from the other edge than the format usually does."),
    "one_based": ("--one-based", None, "The first pixel is 1, in a format that counts from 0."),
    "zero_based": ("--zero-based", None, "The first pixel is 0, in a format that counts from 1."),
    "missing": ("--missing", "MARKER", "What stands for a missing point, such as -999."),
    "exif": (
        "--exif",
        "upright|stored",
        "On rotated photographs, whether points refer to the upright or stored pixels.",
    ),
    "decimal": ("--decimal", "point|comma", "The decimal mark."),
    "encoding": ("--encoding", "NAME", "The text encoding, if not UTF-8, UTF-16 or Windows-1252."),
    "point_set": ("--point-set", "NAME", "Which group or category to read, if the file has several."),
    "images": ("--images", "PATH", "The folder or stack of images, if not beside the annotations."),
    "skip_bad": ("--skip-bad", None, "Leave out bad records and take the rest."),
}


def with_read_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Replace a command's `reading` parameter by the flags. It receives those given, as a dict."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [each for each in signature.parameters.values() if each.name != "reading"]
    for name, (flag, metavar, help) in FLAGS.items():
        option = typer.Option(flag, metavar=metavar, help=help, rich_help_panel="Reading annotations")
        parameters.append(
            inspect.Parameter(
                f"read_{name}",
                inspect.Parameter.KEYWORD_ONLY,
                default=None if metavar else False,
                annotation=Annotated[str | None, option] if metavar else Annotated[bool, option],
            )
        )

    @wraps(command)
    def with_flags(*arguments: Any, **keywords: Any) -> Any:
        given = {name: value for name in FLAGS if (value := keywords.pop(f"read_{name}", None))}
        return command(*arguments, **keywords, reading=given)

    vars(with_flags)["__signature__"] = signature.replace(parameters=parameters)
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags

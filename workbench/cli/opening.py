"""Opening the window."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli.common import Source
from workbench.errors import WorkbenchError


def open_source(
    source: Source,
    reading: dict[str, Any],
    project: Annotated[
        Path | None, typer.Option(help="Keep the project in this file, not beside the images.")
    ] = None,
) -> None:
    """Open the window on a folder, a project or an annotation file."""
    from workbench.compiling import compile_ahead
    from workbench.contracts.options import parse_options
    from workbench.contracts.read_options import ReadOptions
    from workbench.io.projects import ReadOnlyError, open_project

    options = parse_options(ReadOptions, reading)
    _require_display()
    compile_ahead()  # before napari is imported, which takes seconds
    try:
        opened = open_project(source, project, options)
    except ReadOnlyError:
        opened = None  # the window says so, and asks where else to keep the project

    try:
        from workbench.gui.app.application import run
    except OSError as error:  # napari writes its icons to the user's cache folder as it is imported
        if not error.filename:
            raise
        remedy = " Set XDG_CACHE_HOME to a folder that can be." if sys.platform == "linux" else ""
        raise WorkbenchError(
            f"The window cannot open, since {error.filename} cannot be written ({error.strerror}).{remedy}"
        ) from error

    run(source, options, opened)


def open_sample(name: str) -> None:
    """Open the window on the user's own copy of a synthetic sample."""
    from workbench.io.projects import sample_folder

    open_source(sample_folder(name), reading={})


def _require_display() -> None:
    # Qt would abort the process, with a message about plugins.
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise WorkbenchError(
            "The window needs a display, and DISPLAY is not set; the other commands need none."
        )

"""The command line: a thin view of the library. Heavy modules load inside commands, so that --help is quick."""

import atexit
import gc
import inspect
import io
import logging
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from workbench.cli.analysing import analyse
from workbench.cli.convert import convert
from workbench.cli.evaluating import check, evaluate
from workbench.cli.exporting import export_masks, export_shapes, import_masks
from workbench.cli.fitting import fit
from workbench.cli.opening import open_sample, open_source
from workbench.cli.plugins import plugins
from workbench.cli.rendering import render
from workbench.cli.training import train
from workbench.errors import WorkbenchError

_COMMANDS: dict[str, Callable[..., None]] = {
    "open": open_source,
    "train": train,
    "fit": fit,
    "evaluate": evaluate,
    "check": check,
    "analyse": analyse,
    "convert": convert,
    "render": render,
    "export-shapes": export_shapes,
    "export-masks": export_masks,
    "import-masks": import_masks,
    "plugins": plugins,
}
# New objects between collections. Python's 700 has it sweep the libraries over and over as they load.
_YOUNG_OBJECTS = 50_000
# Objects before the first collection: a few more than a command's libraries make, which all live.
_LOADED_OBJECTS = 400_000


def workbench(
    context: typer.Context,
    sample: Annotated[
        str, typer.Option(metavar="leaves|faces|heart|beetles", help="The sample to open.")
    ] = "leaves",
) -> None:
    """Landmark annotation and active appearance models. With no command, opens the window on a sample."""
    if context.invoked_subcommand is None:
        open_sample(sample)


def _app_for(words: list[str]) -> typer.Typer:
    """The program, with flags only for the commands among `words`, since the flags for reading are slow to make."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(workbench)
    for name, command in _COMMANDS.items():
        if name not in words:
            app.command(name, help=command.__doc__)(lambda: None)
        elif "reading" in inspect.signature(command).parameters:
            from workbench.cli.reading import with_read_flags

            app.command(name)(with_read_flags(command))
        else:
            app.command(name)(command)
    return app


def _write_utf8() -> None:
    """On Windows, redirected output would be in a local code page, which cannot hold labels such as ♀."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. What the user can put right becomes one sentence and exit status 1."""
    if arguments is None:  # the process is ours
        _write_utf8()
        gc.set_threshold(_LOADED_OBJECTS)
        gc.callbacks.append(lambda *_: gc.set_threshold(_YOUNG_OBJECTS))
        atexit.register(gc.freeze)  # nothing need be swept on the way out
    log = logging.getLogger("workbench")
    handler = logging.StreamHandler()
    log.addHandler(handler)
    try:
        _app_for(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="aam-workbench")
    except WorkbenchError as error:
        log.error("%s", error)
        sys.exit(1)
    finally:
        log.removeHandler(handler)

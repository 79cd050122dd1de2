"""The command line: a thin view of the library. Heavy modules load inside commands, so that --help is quick."""

import logging
import sys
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

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command("open")(open_source)
for command in (
    train,
    fit,
    evaluate,
    check,
    analyse,
    convert,
    render,
    export_shapes,
    export_masks,
    import_masks,
    plugins,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def workbench(
    context: typer.Context,
    sample: Annotated[
        str, typer.Option(metavar="leaves|faces|heart|beetles", help="The sample to open.")
    ] = "leaves",
) -> None:
    """Landmark annotation and active appearance models. With no command, opens the window on a sample."""
    if context.invoked_subcommand is None:
        open_sample(sample)


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. What the user can put right becomes one sentence and exit status 1."""
    log = logging.getLogger("workbench")
    handler = logging.StreamHandler()
    log.addHandler(handler)
    try:
        app(arguments, prog_name="aam-workbench")
    except WorkbenchError as error:
        log.error("%s", error)
        sys.exit(1)
    finally:
        log.removeHandler(handler)

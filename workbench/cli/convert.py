"""The `convert` command."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli.common import Overwrite, Source


def convert(
    source: Source,
    out: Annotated[Path, typer.Argument(help="The file to write; a folder if each image gets a file.")],
    reading: dict[str, Any],
    format: Annotated[
        str | None, typer.Option(metavar="NAME", help="The format to write, if OUT's suffix does not tell.")
    ] = None,
    replace_source: Annotated[
        bool, typer.Option("--replace-source", help="Allow OUT to be a file that the annotations came from.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write annotations in another format, and say what it could not hold."""
    from workbench.io.read.sources import open_set
    from workbench.io.write.export import export_set

    for loss in export_set(open_set(source, **reading), out, format, replace_source, overwrite):
        logging.getLogger("workbench").warning("%s", loss)

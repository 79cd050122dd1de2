"""The commands that exchange label masks, and hand shapes to R or MorphoJ."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli.common import Overwrite, Source


def _say(notes: Iterable[str]) -> None:
    for note in notes:
        logging.getLogger("workbench").warning("%s", note)


def export_masks(
    source: Source,
    folder: Annotated[Path, typer.Argument(help="Where to write the masks.")],
    reading: dict[str, Any],
    overwrite: Overwrite = False,
) -> None:
    """Write each image's closed outlines as a label mask."""
    from workbench.io.masks import write_masks
    from workbench.io.read.sources import open_set

    _say(write_masks(open_set(source, **reading), folder, overwrite))


def import_masks(
    source: Source,
    masks: Annotated[Path, typer.Argument(help="A folder of label masks, named after their images.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT.csv", help="The annotations to write.")
    ],
    reading: dict[str, Any],
    points: Annotated[int, typer.Option(metavar="N", help="The semilandmarks of each new outline.")] = 32,
    overwrite: Overwrite = False,
) -> None:
    """Trace label masks as closed outlines, and write them with the source's own annotations."""
    from workbench.io.masks import read_masks
    from workbench.io.read.sources import open_set
    from workbench.io.write.export import export_set

    images, notes = read_masks(open_set(source, **reading), masks, points)
    _say([*notes, *export_set(images, output, overwrite=overwrite)])


def export_shapes(
    source: Source,
    out: Annotated[Path, typer.Argument(help="The TPS file. The tables go beside it.")],
    reading: dict[str, Any],
    overwrite: Overwrite = False,
) -> None:
    """Write shapes, sliders and covariates for geomorph in R, or for MorphoJ."""
    from workbench.io.read.sources import open_points
    from workbench.io.write.for_statistics import export_for_statistics

    files, notes = export_for_statistics(open_points(source, **reading), out, overwrite)
    _say(notes)
    for file in files:
        typer.echo(file)

"""The `fit` command."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from workbench.cli.common import Overwrite, progress_bar
from workbench.errors import WorkbenchError


def fit(
    model_path: Annotated[Path, typer.Argument(metavar="MODEL.aam", help="A trained model.")],
    images: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.csv", help="The file to write.")],
    format: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A format that marks proposals, if OUT's suffix does not tell."),
    ] = None,
    start: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Where to start; else the object is found.")
    ] = None,
    pins: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="Points to keep: those that a person placed or accepted."),
    ] = None,
    objects: Annotated[
        str | None,
        typer.Option(
            metavar="N|all", help="How many to find in an image; one, unless a training image held several."
        ),
    ] = None,
    track: Annotated[
        bool, typer.Option("--track", help="Follow each individual from frame to frame.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Propose landmarks on images. A bad image is reported, and the rest are written."""
    from workbench.cli.fit_run import FitRun
    from workbench.exchange.proposals import ProposalFile
    from workbench.exchange.sources import list_images
    from workbench.modelling.model_file import load_model
    from workbench.parallel import one_blas_thread

    wanted = _object_count(objects)
    inputs = [each for each in (model_path, start, pins) if each]
    target = ProposalFile(output, format, inputs, overwrite)
    model = load_model(model_path)
    run = FitRun(model, list_images(images), output.absolute().parent, start, pins, track, wanted)
    target.check_images(run.frame_counts)
    with progress_bar() as progress, one_blas_thread():
        losses = target.write(model.scheme, run.proposals(progress))
    for message in (*run.faults, *losses):
        logging.getLogger("workbench").warning("%s", message)
    if run.crowded:
        logging.getLogger("workbench").warning(
            "A second object fits as well in %d images, such as %s; the column second_object marks them."
            " To fit every object, give --objects all.",
            len(run.crowded),
            run.crowded[0],
        )
    if run.fitted:
        typer.echo(f"Fitted {run.fitted}, of which {run.marked} are marked for a look: {output}", err=True)
    raise typer.Exit(1 if run.faults else 0)


def _object_count(text: str | None) -> int | Literal["all"] | None:
    if text is None:
        return None
    if text.casefold() == "all":
        return "all"
    if not (text.isdecimal() and int(text)):
        raise WorkbenchError(f"--objects takes a whole number from 1 up, or all, and not '{text}'.")
    return int(text)

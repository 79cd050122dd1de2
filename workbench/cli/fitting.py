"""The `fit` command."""

import logging
import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from workbench.cli.common import Overwrite, Scheduler, progress_bar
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
    frames: Annotated[
        str,
        typer.Option(
            metavar="START:STOP", show_default=False, help="The part of each video, as Python counts."
        ),
    ] = ":",
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Propose landmarks on images. A bad image is reported, and an interrupted run resumes."""
    from workbench.batch.engine import engine_for
    from workbench.batch.fit_run import FitRun
    from workbench.io.read.sources import list_images
    from workbench.io.write.proposals import ProposalFile
    from workbench.model.file.loading import load_model

    wanted = _object_count(objects)
    part = _frame_slice(frames)
    inputs = [each for each in (model_path, start, pins) if each]
    target = ProposalFile(output, format, inputs, overwrite)
    model = load_model(model_path)
    run = FitRun(model, output.absolute().parent, track, wanted, part)
    for path in list_images(images):
        run.add_file(path)
    run.read_known(start, pins)
    target.check_images(run.videos, run.file_count)
    try:
        with engine_for(model, output, scheduler) as engine, progress_bar() as progress:
            losses = target.write(model.scheme, (written for _, written in run.results(engine, progress)))
    except KeyboardInterrupt:
        typer.echo("Stopped. Run the same command again to resume.", err=True)
        raise
    if engine.journal.resumed:
        typer.echo("Resumed from the fits of an interrupted run.", err=True)
    for message in (*run.faults, *losses):
        logging.getLogger("workbench").warning("%s", message)
    if run.crowded:
        logging.getLogger("workbench").warning(
            "A second object fits as well in %d images, such as %s; the column second_object marks them."
            " To fit every object, give --objects all.",
            len(run.crowded),
            run.crowded[0],
        )
    if not run.fitted:
        earlier = (
            " The file of that name is an earlier one, and was left as it is." if output.exists() else ""
        )
        raise WorkbenchError(f"Nothing was fitted, so {output} was not written.{earlier}")
    typer.echo(f"Fitted {run.fitted}, of which {run.marked} are marked for a look: {output}", err=True)
    raise typer.Exit(1 if run.faults else 0)


def _frame_slice(text: str) -> slice:
    if not (ends := re.fullmatch(r"(-?[0-9]{1,12})?:(-?[0-9]{1,12})?", text.replace(" ", ""))):
        raise WorkbenchError(
            f"--frames takes START:STOP, as in 0:100 for the first hundred, and not '{text}'."
        )
    return slice(*(None if end is None else int(end) for end in ends.groups()))


def _object_count(text: str | None) -> int | Literal["all"] | None:
    if text is None:
        return None
    if text.casefold() == "all":
        return "all"
    if not (text.isdecimal() and int(text)):
        raise WorkbenchError(f"--objects takes a whole number from 1 up, or all, and not '{text}'.")
    return int(text)

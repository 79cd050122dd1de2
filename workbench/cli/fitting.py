"""The `fit` command."""

import hashlib
import logging
import os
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
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Propose landmarks on images. A bad image is reported, and an interrupted run resumes."""
    from workbench.batch.engine import Batch
    from workbench.batch.fit_run import FitRun
    from workbench.batch.journal import journal_for
    from workbench.batch.workers import workers_for
    from workbench.io.read.sources import list_images
    from workbench.io.write.proposals import ProposalFile
    from workbench.model.file.loading import load_model

    wanted = _object_count(objects)
    inputs = [each for each in (model_path, start, pins) if each]
    target = ProposalFile(output, format, inputs, overwrite)
    model = load_model(model_path)
    run = FitRun(model, list_images(images), output.absolute().parent, start, pins, track, wanted)
    target.check_images(run.frame_counts)
    try:
        with (
            workers_for(model, scheduler) as workers,
            journal_for(output, _fingerprint(model_path)) as journal,
            progress_bar() as progress,
        ):
            losses = target.write(model.scheme, run.proposals(Batch(model, workers, journal), progress))
    except KeyboardInterrupt:
        typer.echo("Stopped. Run the same command again to resume.", err=True)
        raise
    if journal.resumed:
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
    if run.fitted:
        typer.echo(f"Fitted {run.fitted}, of which {run.marked} are marked for a look: {output}", err=True)
    raise typer.Exit(1 if run.faults else 0)


def _fingerprint(model_path: Path) -> bytes:
    """Of all that every fit depends on, apart from its own image and options: the model, and the code that runs it."""
    from workbench.batch.journal import digest
    from workbench.registry import installed

    with model_path.open("rb") as file:
        model = hashlib.file_digest(file, "sha256").digest()
    packages = sorted({(entry.package, entry.version) for entry in installed().entries()})
    settings = sorted(each for each in os.environ.items() if each[0].startswith("AAM_WORKBENCH_"))
    return digest(model, packages, settings)


def _object_count(text: str | None) -> int | Literal["all"] | None:
    if text is None:
        return None
    if text.casefold() == "all":
        return "all"
    if not (text.isdecimal() and int(text)):
        raise WorkbenchError(f"--objects takes a whole number from 1 up, or all, and not '{text}'.")
    return int(text)

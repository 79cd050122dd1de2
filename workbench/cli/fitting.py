"""The `train` and `fit` commands."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workbench.cli.common import Source, check_output, progress_bar, with_recipe_flags
from workbench.cli.reading import with_read_flags
from workbench.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.data.scheme import Scheme
    from workbench.modelling.batch import Done, Task

log = logging.getLogger("workbench")


@with_read_flags
@with_recipe_flags
def train(
    source: Source,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL.aam", help="The model to write.")],
    recipe: Any,
    reading: dict[str, Any],
) -> None:
    """Learn a model from annotated images."""
    import workbench

    images = workbench.open_set(source, **reading)
    check_output(output, [source, *images.sources])
    with progress_bar() as progress:
        model = workbench.train(images, recipe, progress, skip_bad=reading.get("skip_bad", False))
    model.save(output)
    for note in model.notes:
        log.warning("%s", note)
    typer.echo(
        f"Trained on {len(images.annotated())} examples of {len(model.scheme)} landmarks: {output}", err=True
    )


def fit(
    model_path: Annotated[Path, typer.Argument(metavar="MODEL.aam", help="A trained model.")],
    images: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.csv", help="The table to write.")],
    start: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Where to start; else the object is found.")
    ] = None,
    pins: Annotated[Path | None, typer.Option(metavar="CSV", help="Points that are known.")] = None,
    track: Annotated[bool, typer.Option("--track", help="Start each frame from the last.")] = False,
) -> None:
    """Propose landmarks on images. A bad image is reported, and the rest are written."""
    from workbench.exchange.sources import list_images
    from workbench.modelling.batch import fit_all
    from workbench.modelling.model_file import load_model
    from workbench.parallel import one_blas_thread

    model = load_model(model_path)
    check_output(output, [each for each in (model_path, start, pins) if each])
    _spare_annotations(output)
    tasks, faults = _tasks(list_images(images), model.scheme, start, pins, output.absolute().parent)
    if start and not track and (unstarted := sum(task.start is None for task in tasks)):
        log.warning(
            "%s has no start for %d images, so the object is searched for in those.", start.name, unstarted
        )
    results = []
    with progress_bar() as progress, one_blas_thread():
        for count, done in enumerate(fit_all(model, tasks, track), 1):
            progress(count / len(tasks), str(done.task.key))
            if done.fit:
                results.append(replace(done, fit=replace(done.fit, steps=())))
            else:
                faults.append(done.fault)
    for fault in faults:
        log.error("%s", fault)
    if results:
        _write(output, model.scheme, results)
        marked = sum(done.fit is not None and done.fit.status != "ok" for done in results)
        typer.echo(f"Fitted {len(results)}, of which {marked} are marked for a look: {output}", err=True)
    raise typer.Exit(1 if faults else 0)


def _spare_annotations(output: Path) -> None:
    """An earlier output holds only proposals, and may go. A table of people's points may not."""
    from workbench.contracts.formats import ReadOptions
    from workbench.exchange.sources import read_annotations

    try:
        existing = read_annotations(output, ReadOptions()).images if output.exists() else ()
    except WorkbenchError:
        return
    if any(example.confirmed.any() for example in existing):
        raise WorkbenchError(
            f"{output} holds points that a person placed; choose another name for the output."
        )


def _tasks(
    paths: list[Path], scheme: "Scheme", start: Path | None, pins: Path | None, root: Path
) -> tuple[list["Task"], list[str]]:
    """A task for each object in each frame, and what is wrong with the files that have none."""
    from workbench.data.example import Key
    from workbench.data.files import relative_path
    from workbench.data.images import frame_count
    from workbench.exchange.sources import read_points
    from workbench.geometry.pins import Pins
    from workbench.modelling.batch import Task

    starts, known = (read_points(table, scheme, paths) if table else {} for table in (start, pins))
    tasks, faults = [], []
    for path in paths:
        try:
            frames = frame_count(path)
        except WorkbenchError as error:
            faults.append(str(error))
            continue
        for frame in range(frames):
            begun, pinned = (
                {each.key.object: each for each in table.get((path, frame), [])} for table in (starts, known)
            )
            for name in (begun | pinned) or [""]:
                first, held = begun.get(name), pinned.get(name)
                mirrored = any(each.mirrored for each in (first, held) if each)
                key = Key(relative_path(path, root), frame, name)
                tasks.append(
                    Task(
                        path,
                        key,
                        first.points if first else None,
                        Pins.where_known(held.points) if held else None,
                        mirrored,
                    )
                )
    return tasks, faults


def _write(output: Path, scheme: "Scheme", results: list["Done"]) -> None:
    from workbench.data.example import Example
    from workbench.data.image_set import ImageSet
    from workbench.exchange.export import write_fits

    examples, columns = [], []
    for done in results:
        assert done.fit
        blank = replace(Example.blank(done.task.key, len(scheme)), mirrored=done.task.mirrored)
        examples.append(blank.with_proposal(done.fit.points))
        figures = {
            "status": str(done.fit.status),
            "doubt": round(done.fit.doubt, 3),
            "radius90": done.fit.radius90.round(3),
        }
        columns.append(figures | ({"predicted": done.predicted} if done.predicted else {}))
    write_fits(output, ImageSet(output.absolute().parent, scheme, tuple(examples)), columns)

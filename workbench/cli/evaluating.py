"""The `evaluate` and `check` commands."""

import json
import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli.common import (
    AsJson,
    Overwrite,
    Scheduler,
    Source,
    print_table,
    progress_bar,
    with_recipe_flags,
)


@with_recipe_flags
def evaluate(
    source: Source,
    recipe: Any,
    reading: dict[str, Any],
    test: Annotated[
        Path | None, typer.Option(metavar="SOURCE", help="Test on this other set, in place of folds.")
    ] = None,
    folds: Annotated[int, typer.Option(metavar="N", help="The number of folds.")] = 5,
    group_by: Annotated[
        str,
        typer.Option(
            metavar="REGEX",
            help="A label, or a pattern in file names, whose images share a fold. By default, names that look like one "
            "subject's do; none prevents that.",
        ),
    ] = "",
    start: Annotated[
        str, typer.Option(metavar="perturbed|auto", help="Start near the truth, or find the object.")
    ] = "perturbed",
    seed: Annotated[int, typer.Option(help="Fixes the folds and the starts.")] = 0,
    training_images: Annotated[
        int, typer.Option(metavar="N", help="Train each fold on at most this many; 0 is all.")
    ] = 0,
    displacement: Annotated[
        float, typer.Option(metavar="PERCENT", help="How far a perturbed start may be off.")
    ] = 5.0,
    within: Annotated[
        str,
        typer.Option(
            metavar="DISTANCES", help="Also give the share of points this near, as in 2mm or '2, 4 px'."
        ),
    ] = "",
    scheduler: Scheduler = None,
    as_json: AsJson = False,
    report: Annotated[Path | None, typer.Option(metavar="OUT.html", help="Also write a report.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure a recipe's error on images that it was not trained on."""
    import workbench
    from workbench.evaluation.comparison import comparison_table
    from workbench.evaluation.distances import parse_distances
    from workbench.io.outputs import check_output, is_report
    from workbench.morphometrics.units import Lengths

    images = workbench.open_set(source, **reading)
    tests = images if test is None else workbench.open_set(test, **reading)
    for distance in parse_distances(within):  # a bad one is refused now, and not after the training
        distance.measured_in(Lengths.of(tests.annotated().examples).unit)
    if report:
        check_output(report, [source, test or source, *images.sources, *tests.sources], overwrite, is_report)
    with progress_bar() as progress:
        result = workbench.evaluate(
            images,
            recipe,
            test=None if test is None else tests,
            progress=progress,
            skip_bad=reading.get("skip_bad", False),
            folds=folds,
            group_by=group_by,
            start=start,
            seed=seed,
            training_images=training_images,
            displacement=displacement,
            scheduler=scheduler,
        )
    for note in result.notes:
        logging.getLogger("workbench").warning("%s", note)
    if as_json:
        typer.echo(
            json.dumps(result.summary(within) | result.protocol.model_dump() | {"recipe": result.recipe})
        )
    else:
        header, [row] = comparison_table([result], within)
        print_table([f"{len(result.outcomes)} images", result.describe()], zip(header, row, strict=True))
    if report:
        from workbench.evaluation.report import write_report

        write_report(report, tests, [result], within)


def check(
    source: Source,
    reading: dict[str, Any],
    dismissed: Annotated[
        bool, typer.Option("--dismissed", help="Also list what was dismissed in the window.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Rank annotations that look like mistakes."""
    from workbench.evaluation import checks
    from workbench.evaluation.dismissals import without_dismissed
    from workbench.io.read.sources import open_set

    images = open_set(source, **reading)
    with progress_bar() as progress:
        found = checks.check(images, progress=progress, skip_bad=reading.get("skip_bad", False))
    suspects = found if dismissed else without_dismissed(found, images)
    if left_out := len(found) - len(suspects):
        logging.getLogger("workbench").warning(
            "Left out, as dismissed: %d. --dismissed lists them too.", left_out
        )
    if as_json:
        rows = [
            each.key._asdict() | {"reason": each.reason, "landmark": each.landmark, "score": each.score}
            for each in suspects
        ]
        typer.echo(json.dumps(rows))
    elif suspects:
        print_table(
            ["Image", "Landmark", "Reason", "Score (SD)"],
            ((str(each.key), each.landmark, each.reason, f"{each.score:.1f}") for each in suspects),
        )
    else:
        typer.echo("Nothing looks wrong.")

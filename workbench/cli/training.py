"""The `train` command."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli.common import Overwrite, Source, progress_bar, with_recipe_flags


@with_recipe_flags
def train(
    source: Source,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL.aam", help="The model to write.")],
    recipe: Any,
    reading: dict[str, Any],
    others: Annotated[
        list[Path] | None,
        typer.Option(
            "--with", metavar="OTHER", help="Also learn from a source, or a model that kept its examples."
        ),
    ] = None,
    keep_examples: Annotated[
        bool, typer.Option("--keep-examples", help="Save the annotated pictures in the model, for --with.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Learn a model from annotated images."""
    import workbench
    from workbench.io.outputs import check_output, is_model

    images = workbench.open_set(source, **reading)
    skip_bad = reading.get("skip_bad", False)
    if others:
        # The other flags for reading describe SOURCE's own file.
        images = images.joined_with(*(workbench.open_set(each, skip_bad=skip_bad) for each in others))
    check_output(output, [source, *images.sources], overwrite, is_model)
    with progress_bar() as progress:
        model = workbench.train(images, recipe, progress, skip_bad=skip_bad)
    model.save(output, images if keep_examples else None)
    for note in model.notes:
        logging.getLogger("workbench").warning("%s", note)
    typer.echo(
        f"Trained on {model.example_count} examples of {len(model.scheme)} landmarks: {output}", err=True
    )

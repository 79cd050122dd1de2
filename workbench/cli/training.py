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
    overwrite: Overwrite = False,
) -> None:
    """Learn a model from annotated images."""
    import workbench
    from workbench.io.outputs import check_output, is_model

    images = workbench.open_set(source, **reading)
    check_output(output, [source, *images.sources], overwrite, is_model)
    with progress_bar() as progress:
        model = workbench.train(images, recipe, progress, skip_bad=reading.get("skip_bad", False))
    model.save(output)
    for note in model.notes:
        logging.getLogger("workbench").warning("%s", note)
    typer.echo(
        f"Trained on {model.example_count} examples of {len(model.scheme)} landmarks: {output}", err=True
    )

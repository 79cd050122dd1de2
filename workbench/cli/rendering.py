"""The `render` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli.common import Overwrite, Source, progress_bar


def render(
    source: Source,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.mp4", help="The video to write.")],
    reading: dict[str, Any],
    video: Annotated[
        str | None, typer.Option(metavar="NAME", help="The video or stack, if several have points.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a copy of a video with its points drawn on it."""
    from workbench.io.read.sources import open_set
    from workbench.io.write.movie import write_movie

    images = open_set(source, **reading)
    with progress_bar() as progress:
        write_movie(images, output, video, overwrite, progress)

"""Running an analysis by name."""

from collections.abc import Callable, Mapping
from os import PathLike, fspath
from typing import Any, cast

from workbench.contracts.analysis import Analysis, Findings, Study
from workbench.contracts.component import errors_attributed_to
from workbench.contracts.options import parse_options
from workbench.data.image_set import ImageSet
from workbench.data.passes import pass_names, pass_of
from workbench.errors import PluginError
from workbench.io.read.sources import open_points
from workbench.parallel import Progress, one_blas_thread, silent
from workbench.registry import installed


def analyse(images: ImageSet | str | PathLike[str], name: str, /, **options: Any) -> Findings:
    """What the analysis `name` finds in a set, or in the folder, project or file that holds one.

    The keywords are its options. One that names other annotations, as `against` does, may be given a set.
    """
    sets = {
        f"the set given as {option}": value
        for option, value in options.items()
        if isinstance(value, ImageSet)
    }
    for option, value in options.items():
        if isinstance(value, ImageSet):
            options[option] = f"the set given as {option}"
        elif isinstance(value, PathLike):
            options[option] = fspath(value)
    analysis = named_analysis(name, options)
    if not isinstance(images, ImageSet):
        images = open_points(fspath(images))
    return run_analysis(
        analysis, images, lambda source: sets[source] if source in sets else open_points(source)
    )


def named_analysis(name: str, options: Mapping[str, Any]) -> Analysis:
    """An installed analysis, with options that may be typed text."""
    return parse_options(cast(type[Analysis], installed().entry("analysis", name).component), options)


def run_analysis(
    analysis: Analysis,
    images: ImageSet,
    open_other: Callable[[str], ImageSet] = open_points,
    progress: Progress = silent,
) -> Findings:
    """Run it, with any crash reported as its fault.

    An option that names a source may name one of the set's passes. `open_other` opens any other.
    """

    def open_source(source: str) -> ImageSet:
        return pass_of(images, source) if source in pass_names(images) else open_other(source)

    with errors_attributed_to(analysis), one_blas_thread():
        findings = analysis.run(Study(images, open_source, progress))
    if not isinstance(findings, Findings):
        raise PluginError(f"The analysis '{analysis.name}' must return Findings.")
    return findings

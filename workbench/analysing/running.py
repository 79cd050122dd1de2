"""Running an analysis by name."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from os import PathLike, fspath
from pathlib import Path
from typing import Any, cast

from workbench.analysing.result import AnalysisResult
from workbench.contracts.analysis import Analysis, Findings, Study
from workbench.contracts.component import errors_attributed_to
from workbench.contracts.options import parse_options
from workbench.data.image_set import ImageSet
from workbench.data.passes import pass_names, pass_of
from workbench.errors import PluginError
from workbench.io.read.side_tables import read_labels
from workbench.io.read.sources import open_points
from workbench.parallel import Progress, one_blas_thread, silent
from workbench.registry import installed


def analyse(images: ImageSet | str | PathLike[str], name: str, /, **options: Any) -> AnalysisResult:
    """Measure annotations, or put a statistical question to their shapes. It needs no images.

    Parameters
    ----------
    images
        A set, or the folder, project or annotation file that holds one.
    name
        The analysis: `measure`, `procrustes`, `pca`, `anova`, `groups`, `symmetry`, `pls`, `modularity`,
        `phylogeny`, `repeatability`, `motion`, or a plugin's.
    **options
        The analysis's options, such as `formula="species * sex"`. One that names other annotations, as `against`
        does, may be given a set.

    Returns
    -------
    AnalysisResult
        `headline` answers the question, and `result["name"]` is a value as `--json` gives it. It also has
        `tables`, `figures`, `notes`, `census` and `methods`, and the methods `to_dataframe`, `save_figure` and
        `save_report`. In a notebook it shows its answer and its main figure.

    Raises
    ------
    WorkbenchError
        If an option is wrong, or the annotations cannot answer the question. The message says why.

    Examples
    --------
    >>> import workbench, workbench_samples
    >>> result = workbench.analyse(workbench_samples.folder("leaves"), "anova", formula="species")
    >>> result["terms"][0]["p"]
    0.001
    >>> result.to_dataframe()["term"].tolist()
    ['species', 'residual']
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
    findings = run_analysis(
        analysis, images, lambda source: sets[source] if source in sets else open_points(source)
    )
    parts = {each.name: getattr(findings, each.name) for each in fields(Findings)}
    return AnalysisResult(**parts, analysis=analysis, source=images.name)


def named_analysis(name: str, options: Mapping[str, Any]) -> Analysis:
    """An installed analysis, with options that may be typed text."""
    return parse_options(cast(type[Analysis], installed().entry("analysis", name).component), options)


def run_analysis(
    analysis: Analysis,
    images: ImageSet,
    open_other: Callable[[str], ImageSet] = open_points,
    progress: Progress = silent,
) -> Findings:
    """Run it, and report a crash as the fault of the analysis.

    An option that names a source may name one of the set's passes. `open_other` opens any other.
    """

    def open_source(source: str) -> ImageSet:
        return pass_of(images, source) if source in pass_names(images) else open_other(source)

    with errors_attributed_to(analysis), one_blas_thread():
        findings = analysis.run(
            Study(images, open_source, progress, lambda path: read_labels(Path(path), images))
        )
    if not isinstance(findings, Findings):
        raise PluginError(f"The analysis '{analysis.name}' must return Findings.")
    return findings

"""The `analyse` command."""

import json
import logging
from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

import typer

from workbench.cli.common import AsJson, Overwrite, Source, print_table, progress_bar
from workbench.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.analysing.saving import PrintSize
    from workbench.contracts.analysis import Findings
    from workbench.data.image_set import ImageSet

MOST_ROWS = 40  # of a table on the terminal

Item = TypeVar("Item")


class _Output(NamedTuple):
    path: Path
    suffixes: tuple[str, ...]
    is_earlier: Callable[[Path], bool]
    write: Callable[[Path], object]


def analyse(
    source: Source,
    name: Annotated[
        str,
        typer.Argument(
            help="measure, procrustes, pca, anova, groups, symmetry, pls, modularity, phylogeny, repeatability,"
            " motion, or a plugin's analysis."
        ),
    ],
    reading: dict[str, Any],
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="OPTION=VALUE", help="Set an option; the plugins command lists them."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="OUT.csv", help="Write the main table.")
    ] = None,
    tables: Annotated[
        list[str] | None, typer.Option("--table", metavar="NAME=OUT.csv", help="Write another table.")
    ] = None,
    figures: Annotated[
        list[str] | None,
        typer.Option(
            "--figure",
            metavar="[NAME=]OUT.svg",
            help="Write the main figure, or another, as SVG, PDF or PNG.",
        ),
    ] = None,
    width: Annotated[
        float | None, typer.Option(metavar="MM", help="The figures' width in millimetres.")
    ] = None,
    height: Annotated[
        float | None, typer.Option(metavar="MM", help="Their height; if none, they keep their proportions.")
    ] = None,
    dpi: Annotated[
        int, typer.Option(help="Dots an inch of a PNG, and of the pictures in an SVG or PDF.")
    ] = 300,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT.html", help="Write every table and figure as a report, with a methods paragraph."
        ),
    ] = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Measurements and shape statistics of annotations. It needs no images."""
    from workbench.analysing.report import write_report
    from workbench.analysing.running import named_analysis, run_analysis
    from workbench.analysing.saving import PrintSize
    from workbench.contracts.analysis import Refers
    from workbench.contracts.component import errors_attributed_to
    from workbench.io.outputs import is_report
    from workbench.io.read.sources import open_points

    analysis = named_analysis(name, _options(settings or []))
    inputs = [Path(getattr(analysis, option)) for option in analysis.options_naming(Refers.FILE)]

    def open_input(text: str) -> "ImageSet":
        path = Path(text)
        # The reading flags describe SOURCE, and so a second file of its kind.
        opened = open_points(path, **(reading if path.suffix.lower() == source.suffix.lower() else {}))
        inputs.extend([path, *opened.sources])
        return opened

    images = open_input(str(source))
    with progress_bar() as progress:
        findings = run_analysis(analysis, images, open_input, progress)
    outputs = _outputs(findings, output, tables or [], figures or [], PrintSize(width, height, dpi))
    if report:
        write = partial(write_report, source=images.name, analysis=analysis, findings=findings)
        outputs.append(_Output(report, (".html", ".htm"), is_report, write))
    _check(outputs, inputs, overwrite)
    with errors_attributed_to(analysis):
        for each in outputs:
            each.write(each.path)
        if as_json:
            typer.echo(json.dumps(findings.summary()))
        else:
            _print(findings)
    for note in findings.notes:
        logging.getLogger("workbench").warning("%s", note)


def _options(settings: list[str]) -> dict[str, str]:
    options = {}
    for setting in settings:
        option, equals, value = setting.partition("=")
        if not equals:
            raise WorkbenchError(f"--set takes OPTION=VALUE, as in label=species, not '{setting}'.")
        # The plugins command lists an option with its kind in front.
        options[option.strip().removeprefix("analysis.")] = value.strip()
    return options


def _outputs(
    findings: "Findings", main: Path | None, tables: list[str], figures: list[str], size: "PrintSize"
) -> list[_Output]:
    from workbench.analysing import saving
    from workbench.io.write.export import export_set

    outputs = []
    wanted = [_chosen(findings.tables, "table", request) for request in tables]
    if main and findings.annotations is not None:
        # Its own guard lets points move, so it would put aligned points in the place of a person's.
        write = partial(export_set, findings.annotations, format="csv", overwrite=True)
        outputs.append(_Output(main, (".csv",), saving.is_aligned_table, write))
    elif main:
        wanted.append((saving.chosen(findings.tables, "table"), main))
    for table, path in wanted:
        outputs.append(
            _Output(path, (".csv",), partial(saving.has_header_of, table), partial(saving.save_table, table))
        )
    for request in figures:
        chart, path = _chosen(findings.figures, "figure", request)
        size.inches(chart)  # which refuses a bad size before anything is written
        draw = partial(saving.save_chart, chart, size=size)
        outputs.append(_Output(path, (".svg", ".pdf", ".png"), saving.is_chart, draw))
    return outputs


def _chosen(items: Mapping[str, Item], kind: str, request: str) -> tuple[Item, Path]:
    """The table or figure that NAME=PATH asks for, or the main one for a path alone."""
    from workbench.analysing.saving import chosen

    name, equals, path = request.partition("=")
    if not equals or not name.isidentifier():
        return chosen(items, kind), Path(request)
    # A shell leaves a ~ that follows NAME= as it is.
    return chosen(items, kind, name), Path(path).expanduser()


def _check(outputs: list[_Output], inputs: list[Path], overwrite: bool) -> None:
    """Refuse any bad output before one is written."""
    from workbench.io.outputs import check_output

    paths = [each.path.resolve() for each in outputs]
    for each in outputs:
        if each.path.suffix.lower() not in each.suffixes:
            raise WorkbenchError(f"{each.path.name} must end in {' or '.join(each.suffixes)}.")
        if paths.count(each.path.resolve()) > 1:
            raise WorkbenchError(f"{each.path} is named for two outputs.")
        check_output(each.path, inputs, overwrite, each.is_earlier, figure=True)


def _print(findings: "Findings") -> None:
    from workbench.analysing.saving import readable

    typer.echo(f"{findings.headline}\n{findings.census}")
    for name, table in findings.tables.items():
        if table.detail:
            continue
        typer.echo(f"\n{table.title}")
        print_table(list(table.header), map(readable, islice(table.rows, MOST_ROWS)))
        if len(table.rows) > MOST_ROWS:
            typer.echo(f"--table {name}=OUT.csv writes all {len(table.rows)} rows.")

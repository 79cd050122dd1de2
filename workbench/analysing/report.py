"""All that an analysis found, as one HTML file that needs no other."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from importlib.metadata import version
from itertools import islice
from pathlib import Path

from workbench.analysing.saving import readable, rendered
from workbench.contracts.analysis import Analysis, Chart, Findings, Table
from workbench.data.files import replacing
from workbench.registry import OWN_PACKAGE, installed

_MOST_ROWS = 2000  # of a table; a page with many more is slow to open
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 900px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3em .7em; border-bottom: 1px solid #ddd; text-align: right; white-space: nowrap }
th:first-child, td:first-child { text-align: left }
details { margin: 1em 0; overflow-x: auto } summary, figcaption { font-weight: 600 }
figure { margin: 1.5em 0 } img { max-width: 100% }
"""


def write_report(path: Path, source: str, analysis: Analysis, findings: Findings) -> None:
    """Write the findings of `analysis` in the annotations called `source`, with what is needed to repeat it."""
    title = escape(f"{analysis.name} of {source}")
    left_out = [[str(key), reason] for key, reason in findings.census.left_out.items()]
    tables = [
        *findings.tables.values(),
        *([Table("Left out", ["specimen", "reason"], left_out, detail=True)] if left_out else []),
        Table("Options", ["option", "value"], list(analysis.model_dump().items())),
    ]
    page = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="generator" content="aam-workbench"><title>{title}</title><style>{_STYLE}</style></head><body>
<h1>{title}</h1>
{_lead(findings)}
{"".join(map(_figure, findings.figures.values()))}
{_methods(findings)}
{"".join(map(_table, tables))}
<h2>Versions</h2><p>{escape(_versions(analysis))}</p></body></html>
"""
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def overview(findings: Findings) -> str:
    """HTML for a notebook: the answer, the notes, and the main figure or else the main table."""
    main = [*map(_figure, islice(findings.figures.values(), 1))] or map(
        _table, islice(findings.tables.values(), 1)
    )
    return _lead(findings) + "".join(main)


def _lead(findings: Findings) -> str:
    notes = "".join(f"<li>{escape(note)}</li>" for note in (str(findings.census), *findings.notes))
    return f"<p><strong>{escape(findings.headline)}</strong></p>\n<ul>{notes}</ul>"


def methods_paragraph(findings: Findings) -> str:
    """The analysis's own methods, and the program's name and version."""
    return f"{findings.methods} The analysis was made with {OWN_PACKAGE} {version(OWN_PACKAGE)}."


def _methods(findings: Findings) -> str:
    if not findings.methods:
        return ""
    references = "".join(f"<li>{escape(work)}</li>" for work in findings.references)
    return f"<h2>Methods</h2>\n<p>{escape(methods_paragraph(findings))}</p>\n<ul>{references}</ul>"


def _figure(chart: Chart) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(rendered(chart, 'svg')).decode()}"
    return f'<figure><figcaption>{escape(chart.title)}</figcaption><img src="{source}" alt=""></figure>\n'


def _table(table: Table) -> str:
    def row(cells: Iterable[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in readable(cells)) + "</tr>\n"

    rows = "".join(row(cells, "td") for cells in islice(table.rows, _MOST_ROWS))
    title = table.title
    if len(table.rows) > _MOST_ROWS:
        title += f" (the first {_MOST_ROWS} of {len(table.rows)} rows; save the table for all)"
    return (
        f"<details{'' if table.detail else ' open'}><summary>{escape(title)}</summary>"
        f"<table>{row(table.header, 'th')}{rows}</table></details>\n"
    )


def _versions(analysis: Analysis) -> str:
    packages = {name: version(name) for name in (OWN_PACKAGE, "numpy")}
    for entry in installed().entries("analysis"):
        if entry.component is type(analysis):
            packages[entry.package] = entry.version
    return ", ".join(f"{name} {number}" for name, number in packages.items())

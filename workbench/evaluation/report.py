"""One self-contained HTML file of tables, figures and galleries."""

import io
import json
import platform
from base64 import b64encode
from collections.abc import Sequence
from functools import partial
from html import escape
from importlib.metadata import version
from pathlib import Path

from workbench.data.example import Example
from workbench.data.files import replacing
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.evaluation.comparison import common_unit, comparison_table, error_text
from workbench.evaluation.figures import errors, fits
from workbench.evaluation.figures.style import Drawing, write_figure
from workbench.evaluation.outcome import FAILURE_SHARE, Outcome
from workbench.evaluation.results import Evaluation
from workbench.model.recipe import COMPONENT_KINDS
from workbench.registry import OWN_PACKAGE, installed

_GALLERY = 24
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 1150px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3em .7em; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child { text-align: left }
.plots, .gallery { display: flex; flex-wrap: wrap; gap: 12px } .plots img { width: 555px; max-width: 100% }
figure { margin: 0 } .gallery figure { width: 180px; font-size: 12px; overflow-wrap: anywhere } .gallery img { width: 100% }
pre { background: #f5f5f5; padding: 1em; white-space: pre-wrap } details { margin: .8em 0 }
"""


def gallery(evaluation: Evaluation, count: int) -> list[Outcome]:
    """From worst to best: the worst half of `count`, then an even spread of the rest."""
    ranked = evaluation.worst_first()
    half = count // 2
    if len(ranked) <= count:
        return ranked
    return ranked[:half] + [
        ranked[half + i * (len(ranked) - half - 1) // (count - half - 1)] for i in range(count - half)
    ]


def outcome_thumbnail(images: ImageSet, evaluation: Evaluation, outcome: Outcome) -> bytes:
    """A JPEG of the fit and the truth; empty if the image has gone."""
    try:
        pixels = images.pixels(Example.blank(outcome.key, 0))
    except WorkbenchError:
        return b""
    return fits.thumbnail(pixels, outcome.truth, outcome.points, evaluation.scheme.edges())


def write_report(path: Path, images: ImageSet, evaluations: Sequence[Evaluation], within: str = "") -> None:
    """Write the comparison of the evaluations, then a section on each."""
    title = escape(f"Evaluation of {images.name}")
    page = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title><style>{_STYLE}</style></head><body>
<h1>{title}</h1>
<p>Every error is of an image that its model was not trained on, against the points that a person placed,
and lost fits are included. A fit
fails above {FAILURE_SHARE:.0%} of the object's size, and the area is under the cumulative curve up to there.
Neither counts sliding along a contour.</p>
{_table(*comparison_table(evaluations, within))}
<h2>Distributions</h2><div class="plots">
{_plot(partial(errors.cumulative, evaluations=evaluations), "Cumulative point error")}
{_plot(partial(errors.cumulative, evaluations=evaluations, measure="appearance_error"), "Cumulative appearance error")}
{_plot(partial(errors.histogram, evaluations=evaluations), "Histogram of point error")}</div>
{"".join(_section(images, evaluation) for evaluation in evaluations)}
<h2>Versions</h2><p>{escape(_versions(evaluations))}</p></body></html>
"""
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _section(images: ImageSet, evaluation: Evaluation) -> str:
    unit = common_unit([evaluation])
    pictures = "".join(
        _figure(
            outcome_thumbnail(images, evaluation, each),
            "jpeg",
            f"{each.key}: {error_text(each, unit)}, {each.status}",
        )
        for each in gallery(evaluation, _GALLERY)
    )
    rows = [
        [str(each.key), error_text(each, unit), f"{100 * each.share:.2f}", str(each.status)]
        for each in evaluation.worst_first()
    ]
    return f"""<h2>{escape(evaluation.title)}</h2>
<p>{evaluation.summary()["placed_points"]} placed points on {len(rows)} images; {escape(evaluation.describe())}.</p>
{"".join(f"<p>{escape(note)}</p>" for note in evaluation.notes)}
<div class="plots">{_plot(partial(errors.by_landmark, evaluation=evaluation), "Error by landmark")}</div>
<h3>From worst to best</h3><p>The fit is amber and the placed points are green.</p><div class="gallery">{pictures}</div>
<details><summary>Every image</summary>{_table(["Image", "Error", "Error (% of size)", "Status"], rows)}</details>
<details open><summary>Recipe</summary><pre>{escape(json.dumps(evaluation.recipe))}</pre></details>
"""


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<table>{row(header, 'th')}{''.join(row(cells, 'td') for cells in rows)}</table>"


def _plot(drawing: Drawing, caption: str) -> str:
    file = io.BytesIO()
    write_figure(drawing, file, "svg", (5.5, 3.4))
    return _figure(file.getvalue(), "svg+xml", caption)


def _figure(data: bytes, image_type: str, caption: str) -> str:
    source = f"data:image/{image_type};base64,{b64encode(data).decode()}"
    return f'<figure><img src="{source}" alt=""><figcaption>{escape(caption)}</figcaption></figure>'


def _versions(evaluations: Sequence[Evaluation]) -> str:
    used = {(kind, each.recipe[kind]["name"]) for each in evaluations for kind in COMPONENT_KINDS}
    packages = {name: version(name) for name in (OWN_PACKAGE, "numpy", "scipy", "numba")}
    for entry in installed().entries():
        if (entry.component.kind, entry.component.name) in used:
            packages[entry.package] = entry.version
    return ", ".join(
        [*(f"{name} {number}" for name, number in packages.items()), f"Python {platform.python_version()}"]
    )

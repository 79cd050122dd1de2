"""Checks of analyses."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from workbench.analysing.running import run_analysis
from workbench.analysing.saving import rendered
from workbench.contracts.analysis import Analysis, Findings, Refers
from workbench.contracts.component import errors_attributed_to
from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.errors import PluginError, WorkbenchError
from workbench.testing.harness import SCHEME, check, draw, require

SPECIMENS = 12
LABEL = "kind"
_SYMMETRIC = SCHEME.changed(mirror_pairs=(("a", "b"), ("c", "f"), ("d", "e"), ("g", "h")))


def _specimens(analysis: Analysis, seed: int = 0) -> list[Example]:
    """Two groups with a scale, as stills or as the frames of a video. Another seed gives a second pass over them."""
    rng = np.random.default_rng(seed)
    return [
        Example.placed(
            Key("absent.mp4", number) if analysis.needs_tracks else Key(f"absent-{number}.png"),
            draw(number)[1] + rng.normal(0, 0.2, (len(SCHEME), 2)),
            labels={LABEL: "odd" if number % 2 else "even"},
            scale=0.1,
            unit="mm",
        )
        for number in range(SPECIMENS)
    ]


def _set_of(examples: Iterable[Example]) -> ImageSet:
    return ImageSet(Path("no-such-folder").absolute(), _SYMMETRIC, tuple(examples), "the checks' specimens")


def _run(analysis: Analysis, examples: Iterable[Example]) -> Findings:
    """Run it with no images. An empty option that names a label or a source is given one."""
    offered = dict.fromkeys(analysis.options_naming(Refers.LABEL), LABEL)
    offered |= dict.fromkeys(analysis.options_naming(Refers.SOURCE), "a second pass")
    with TemporaryDirectory() as folder:
        offered |= analysis.options_for_checks(_set_of(_specimens(analysis)), Path(folder))
        filled = analysis.model_copy(
            update={name: value for name, value in offered.items() if not getattr(analysis, name)}
        )
        return run_analysis(filled, _set_of(examples), lambda source: _set_of(_specimens(analysis, seed=1)))


def _content(findings: Findings) -> str:
    """The values and tables, as text that can be compared."""
    values = {name: findings[name] for name in findings.values}
    return repr((values, [(table.header, list(table.rows)) for table in findings.tables.values()]))


@check
def check_findings_can_be_saved(analysis: Analysis) -> None:
    """With no images, it gives values that JSON can hold, even tables, and figures that draw."""
    findings = _run(analysis, _specimens(analysis))
    require(findings.values or findings.tables or findings.figures, "Return some values, tables or figures.")
    require(
        not {"specimens", "notes"} & {*findings.values},
        "`specimens` and `notes` are taken; rename that value.",
    )
    try:
        json.dumps(findings.summary())
    except TypeError as error:
        raise AssertionError(f"`values` must be numbers, text, arrays, lists and dicts: {error}.") from error
    for name, table in findings.tables.items():
        even = all(len(row) == len(table.header) for row in table.rows)
        require(even, f"Each row of the table '{name}' needs a cell for each title of its header.")
    with errors_attributed_to(analysis):
        for chart in findings.figures.values():
            rendered(chart, "svg")


@check
def check_marks_are_specimens(analysis: Analysis) -> None:
    """Each mark that can be clicked has the key of a specimen, and each plot of shapes gives one."""
    from matplotlib.figure import Figure

    examples = _specimens(analysis)
    for name, chart in _run(analysis, examples).figures.items():
        with errors_attributed_to(analysis):
            marks = chart.draw(Figure())
            shapes = [shape_at(0.0, 0.0) for shape_at in marks.shapes.values()] if marks else []
        for artist, keys in marks.specimens.items() if marks else ():
            require(
                len(keys) == len(np.asarray(artist.get_offsets()))
                and {*keys} <= {each.key for each in examples},
                f"In the figure '{name}', give each point of a scatter the key of its specimen.",
            )
        require(
            all(np.isfinite(each.points).all() for each in shapes),
            f"The figure '{name}' gives a shape with NaN.",
        )


@check
def check_same_findings_each_time(analysis: Analysis) -> None:
    """The same annotations and options give the same findings."""
    same = _content(_run(analysis, _specimens(analysis))) == _content(_run(analysis, _specimens(analysis)))
    require(same, "Two runs gave different findings; draw random numbers from a `seed` option.")


@check
def check_proposals_left_out(analysis: Analysis) -> None:
    """Unreviewed proposals change nothing unless asked for, and the census counts every example."""
    *reviewed, last = _specimens(analysis)
    reviewed[0] = reviewed[0].with_points(0, reviewed[0].points[0], State.ACCEPTED)
    proposed = last.with_points(0, last.points[0] + 9, State.PROPOSED)
    careful = analysis.model_copy(update={"proposals": False})
    findings = _run(careful, [*reviewed, proposed])
    require(
        _content(findings) == _content(_run(careful, reviewed)),
        "A proposal that no one reviewed changed the findings; start from `self.specimens(study.images)`.",
    )
    census = findings.census
    require(
        proposed.key in census.left_out
        and census.accepted == 1
        and census.used + len(census.left_out) == SPECIMENS,
        "The census must count every example; return the `census` of the specimens that were used.",
    )


@check
def check_awkward_samples(analysis: Analysis) -> None:
    """Too few specimens, gaps and odd labels get findings or a sentence, never a crash."""
    first, *rest = _specimens(analysis)
    samples: dict[str, Any] = {
        "no specimens": [],
        "one specimen": [first],
        "two specimens": [first, rest[0]],
        "a missing point": [first.with_points(0, np.nan, State.MISSING), *rest],
        "an example that is not annotated": [Example.blank(first.key, len(SCHEME)), *rest],
        "a specimen with no label": [replace(first, labels={}), *rest],
        "no labels": [replace(each, labels={}) for each in rest],
        "a group of one": [replace(first, labels={LABEL: "alone"}), *rest],
        "a specimen with no scale": [replace(first, scale=None, unit=""), *rest],
        "specimens of one shape": [replace(each, points=first.points) for each in rest],
    }
    for description, examples in samples.items():
        try:
            _run(analysis, examples)
        except PluginError as error:
            raise AssertionError(
                f"With {description}: {error}. Raise a WorkbenchError that says why."
            ) from error
        except WorkbenchError:
            continue


CHECKS = [
    check_findings_can_be_saved,
    check_marks_are_specimens,
    check_same_findings_each_time,
    check_proposals_left_out,
    check_awkward_samples,
]

"""Measure the default preset from five images, with no start, on every real set in a data folder.

Prints the table of docs/benchmarks.md, with the figures that are recorded there in brackets. The exit status is 1
if a set's error, or the share of its objects that were found, is past its floor.
"""

import argparse
import os
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import workbench
from tests.benchmarks.aims import Measured
from tests.benchmarks.real_sets import FOLDS, open_real_set, reposed, set_names, split, with_sides
from workbench.cli.common import print_table, progress_bar
from workbench.evaluation.results import ObjectCounts
from workbench.model.networks import fetch

PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"
TABLE = re.compile(r"^\| Case \|.*?(?=\n\n)", re.MULTILINE | re.DOTALL)
TRAINING_IMAGES = 5
TEST_IMAGES = 30  # in a fold, at most


class Case(NamedTuple):
    """A row of the table. The larger sets use only some of their folds, to keep the run short."""

    set: str
    folds: tuple[int, ...] = tuple(range(FOLDS))
    # "turned": the tests are turned and mirrored; "mirrored": all is; "sides": see `with_sides`
    pose: str = ""


CASES = {
    "imm": Case("imm", (0, 1)),
    "wings": Case("wings"),
    "wings-any-pose": Case("wings", (0, 1, 2), "turned"),
    "wings-both-sides": Case("wings", (0, 1, 2), "mirrored"),
    "vine": Case("vine", (0, 1)),
    "vine-sides": Case("vine", (0, 1), "sides"),
    "bee": Case("bee", (0, 2)),
    "mouse": Case("mouse", (0, 2)),
    "reach": Case("reach"),
    "cardiac": Case("cardiac"),
    "vines": Case("vines"),
    "bees": Case("bees", (0, 1)),
}

# Each measured column's title, its figure in `Evaluation.summary`, and its format.
COLUMNS = {
    "Objects": ("images", "d"),
    "Error": ("point_error_mean", ".2f"),
    "Far off": ("far_off_share", ".0%"),
    "Far off, yet `ok`": ("far_off_yet_ok_share", ".0%"),
    "False alarms": ("false_alarm_share", ".0%"),
    "Within `radius90`": ("within_radius90_share", ".0%"),
    "Good kept": ("good_kept_share", ".0%"),
    "Wrong kept": ("wrong_kept_share", ".0%"),
    "Hidden kept": ("hidden_kept_share", ".0%"),
    "Shape variance": ("shape_variance_kept_share", ".0%"),
    "Found": ("found_share", ".1%"),
    "Extra": ("extra_share", ".1%"),
    "Training (s)": ("training_seconds_median", ".0f"),
    "Fit (s)": ("fit_seconds_median", ".2f"),
}
HEADER = ["Case", "Aim", *COLUMNS]  # the aims are set by editing the page


def measure(images, case, recipe, training_images=TRAINING_IMAGES):
    """One `Evaluation` of all the case's folds."""
    results = []
    for fold in case.folds:
        training, tests = split(images, fold, training_images, TEST_IMAGES)
        if not len(tests):
            continue
        with tempfile.TemporaryDirectory() as scratch, progress_bar() as progress:
            if case.pose:
                tests = reposed(tests, Path(scratch, "tests"), turn=case.pose == "turned")
            if case.pose in ("mirrored", "sides"):
                training = reposed(training, Path(scratch, "training"))
            if case.pose == "sides":
                training, tests = with_sides(training), with_sides(tests)
            results.append(workbench.evaluate(training, recipe, test=tests, start="auto", progress=progress))
    counts = [each.census for each in results if each.census]
    return replace(
        results[0],
        outcomes=[replace(each, fold=fold) for fold, own in enumerate(results) for each in own.outcomes],
        census=ObjectCounts(*np.sum(counts, axis=0).tolist()) if counts else None,
        training_seconds=[seconds for each in results for seconds in each.training_seconds],
    )


def row_of(name, evaluation, aim):
    """A case's cells, by column. `Objects` counts those that were sought, whether or not they were found."""
    figures = evaluation.summary() | {"training_seconds_median": np.median(evaluation.training_seconds)}
    if evaluation.census:
        figures["images"] = evaluation.census.annotated
    cells = {
        title: "" if figures[figure] is None else format(figures[figure], style)
        for title, (figure, style) in COLUMNS.items()
    }
    return {"Case": name, "Aim": aim, **cells}


def recorded_rows(page):
    """The cells of the page's table, by case and column."""
    header, _, *rows = (
        [cell.strip(" *") for cell in line.split("|")[1:-1]]
        for line in TABLE.search(page.read_text(encoding="utf-8"))[0].splitlines()
    )
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def record(page, rows):
    """Rewrite the page's table with these rows. An error that misses its aim is bold."""
    lines = [HEADER, ["---"] * len(HEADER)]
    for row in rows.values():
        missed = row["Aim"] and float(row["Error"]) > float(row["Aim"])
        shown = row | {"Error": f"**{row['Error']}**"} if missed else row
        lines.append([shown.get(title, "") for title in HEADER])
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    page.write_text(TABLE.sub(lambda _: table, page.read_text(encoding="utf-8")), encoding="utf-8")


def judged(row, recorded):
    """The row's figures that have a floor. None has, unless the recorded row is of as many objects."""
    if recorded.get("Objects") != row["Objects"]:
        return []
    aim = float(row["Aim"] or recorded["Error"])
    figures = [Measured(f"{row['Case']}, error", float(row["Error"]), aim, float(recorded["Error"]))]
    if row["Found"] and recorded["Found"]:
        found, before = (float(each["Found"].removesuffix("%")) for each in (row, recorded))
        figures.append(Measured(f"{row['Case']}, % found", found, before, before, higher=True))
    return figures


def beside(row, recorded):
    """The row's cells, each followed by the recorded one in brackets where that differs."""
    return [
        row[title] if recorded.get(title, "") in ("", row[title]) else f"{row[title]} ({recorded[title]})"
        for title in HEADER
    ]


def parse(words):
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.five_images", description=__doc__)
    parser.add_argument("cases", nargs="*", help="only these rows of the table, or these sets of your own")
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("AAM_WORKBENCH_DATA"), help="or AAM_WORKBENCH_DATA"
    )
    parser.add_argument("--record", action="store_true", help="write the figures into docs/benchmarks.md")
    parser.add_argument("--preset", default="default", help="measure another preset")
    parser.add_argument("--train", type=int, default=TRAINING_IMAGES, help="learn from this many images")
    options = parser.parse_args(words)
    options.is_standard = (options.preset, options.train) == ("default", TRAINING_IMAGES)
    if options.record and not options.is_standard:
        parser.error("only the default preset from five images is recorded")
    if not options.data or not (options.data / "data").is_dir():
        parser.error("--data must name a folder that holds data/, as docs/benchmarks.md describes")
    present = set_names(options.data)
    cases = {name: case for name, case in CASES.items() if case.set in present}
    cases |= {name: Case(name) for name in present if name not in cases}
    if not cases or set(options.cases) - set(cases):
        parser.error(f"the cases in {options.data} are: {', '.join(cases) or 'none'}")
    options.cases = {name: cases[name] for name in options.cases or cases}
    return options


def main(words=None, page=PAGE):
    """Run the command, and return its exit status."""
    options = parse(words)
    recipe = workbench.Recipe.preset(options.preset)
    if recipe.encoder.weights:
        fetch(recipe.encoder.weights)  # or else training would go on without the network, and be measured so
    recorded = recorded_rows(page)
    lines = []
    figures = []
    for name, case in options.cases.items():
        before = recorded.get(name, {})
        evaluation = measure(open_real_set(options.data, case.set), case, recipe, options.train)
        row = row_of(name, evaluation, before.get("Aim", ""))
        print(f"{name}: {row['Error']} px", file=sys.stderr)
        lines.append(beside(row, before))
        figures += judged(row, before) if options.is_standard else []
        if options.record:  # at once, so that a run that is stopped keeps what it has measured
            record(page, recorded_rows(page) | {name: row})
    print_table([title.replace("`", "") for title in HEADER], lines)
    print("", *figures, sep="\n")
    return int(not all(each.reaches(each.floor) for each in figures))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except workbench.WorkbenchError as error:
        sys.exit(str(error))

"""The table of figures that the window, the report and the command line all show."""

from collections.abc import Sequence

import numpy as np

from workbench.evaluation.contours import contours_of
from workbench.evaluation.distances import parse_distances
from workbench.evaluation.outcome import Outcome
from workbench.evaluation.results import Evaluation
from workbench.morphometrics.units import PIXELS


def common_unit(evaluations: Sequence[Evaluation]) -> str:
    """The unit to show errors in: the scale's, if every scored image has a scale in it, and otherwise pixels."""
    units = {each.unit if np.isfinite(each.values("error_in_unit")).all() else PIXELS for each in evaluations}
    return units.pop() if len(units) == 1 else PIXELS


def format_length(length: float, unit: str, sign: str = "") -> str:
    """A length without its unit: to a hundredth of a pixel, or in a real unit, to three significant figures."""
    if unit == PIXELS:
        return f"{length:{sign}.2f}"
    return f"{length:{sign}.0f}" if abs(length) >= 99.95 else f"{length:{sign}#.3g}"


def error_text(outcome: Outcome, unit: str) -> str:
    """An outcome's mean error, with its unit."""
    return f"{format_length(outcome.error if unit == PIXELS else outcome.error_in_unit, unit)} {unit}"


def comparison_table(
    evaluations: Sequence[Evaluation], within: str = ""
) -> tuple[list[str], list[list[str]]]:
    """The header, and a row for each evaluation. `within` names distances, as `Evaluation.summary` takes them."""
    unit = common_unit(evaluations)
    rows = [_cells(evaluation, unit, within) for evaluation in evaluations]
    for row, evaluation in zip(rows[1:], evaluations[1:], strict=True):
        gap = evaluation.difference_from(evaluations[0], unit)
        row[f"Less the first ({unit}, 95% interval)"] = (
            "{} ({} to {})".format(*(format_length(each, unit, "+") for each in gap))
            if gap
            else "other folds or points"
        )
    titles = dict.fromkeys(title for row in rows for title in row)
    header = sorted(titles, key=lambda title: title.startswith("Less the first")) or ["Recipe"]
    return header, [[row.get(title, "") for title in header] for row in rows]


def _cells(evaluation: Evaluation, unit: str, within: str) -> dict[str, str]:
    """One row, by the titles of the columns that apply to it."""
    figures = evaluation.summary(within)
    errors = evaluation.errors(unit)
    appearance_error = figures["appearance_error_mean"]
    cells = {
        "Recipe": evaluation.title,
        f"Mean ({unit})": format_length(errors.mean(), unit),
        f"Median ({unit})": format_length(np.median(errors), unit),
    }
    if unit == PIXELS and figures["scaled_images"]:
        title = f"Mean ({evaluation.unit}, {figures['scaled_images']} with a scale)"
        cells[title] = format_length(figures["point_error_mean_in_unit"], evaluation.unit)
    for distance, share in zip(parse_distances(within), figures["within"], strict=True):
        cells[f"Within {distance._replace(unit=distance.unit or share['unit'])} (%)"] = (
            f"{100 * share['share']:.1f}"
        )
    cells |= {
        "Mean (% size)": f"{100 * figures['point_error_share_mean']:.2f}",
        "Failed (%)": f"{100 * figures['failed_share']:.1f}",
        "Lost (%)": f"{100 * figures['diverged_share']:.1f}",
        "Area (of 1)": f"{figures['area_under_curve']:.3f}",
        "Appear. (×10⁻³)": "none" if appearance_error is None else f"{1000 * appearance_error:.2f}",
        "Fit (ms)": f"{1000 * figures['fit_seconds_median']:.1f}",
        "Points (placed)": str(figures["placed_points"]),
    }
    if contours_of(evaluation.scheme):
        to_curve = evaluation.curve_errors if unit == PIXELS else evaluation.curve_errors_in_unit
        cells[f"To curve ({unit})"] = format_length(to_curve.mean(), unit)
    for title, name, style in (
        ("Dice", "dice_mean", ".3f"),
        ("Found", "found_share", ".1%"),
        ("Extra", "extra_share", ".1%"),
    ):
        if figures[name] is not None:
            cells[title] = format(figures[name], style)
    return cells

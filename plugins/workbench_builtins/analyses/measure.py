"""The scheme's measurements, for every specimen."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from workbench.api import (
    NEUTRAL,
    Analysis,
    Example,
    Findings,
    ImageSet,
    Marks,
    Measurement,
    Scheme,
    Specimens,
    State,
    Study,
    Table,
    WorkbenchError,
    group_colour,
    some_of,
    units_of,
)
from workbench_builtins.analyses.figures import measurement_panels
from workbench_builtins.analyses.methods import methods_of
from workbench_builtins.analyses.procrustes import Procrustes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TAKEN = ("image", "frame", "object", "unit")  # the table's own columns
MOST_IN_HEADLINE = 3  # measurements; the summary has them all
MOST_VECTOR_MARKS = 5000  # more make an SVG or PDF file that is slow to open


class Measure(Analysis):
    """Distances, angles, offsets, lengths, areas and their ratios and differences, in real units."""

    name = "measure"
    display_name = "Measurements"

    def run(self, study: Study) -> Findings:
        """A row a specimen and a column a measurement, and a summary of each column."""
        images = study.images.subset(map(_as_far_as_placed, study.images))
        notes = []
        if not images.scheme.measurements:
            images = replace(images, scheme=_measuring_paths(images.scheme))
            notes.append("The scheme defines no measurement, so its paths were measured.")
        specimens = self.specimens(images)
        specimens.require(1)
        unit = specimens.lengths.unit
        units = units_of(images.scheme, unit)
        values = specimens.measurements
        errors = specimens.measurement_errors() if any(each.radius90 for each in specimens.examples) else {}
        titles = {name: f"measurement_{name}" if name in TAKEN else name for name in units}
        columns = {titles[name]: values[name] for name in units}
        columns |= {f"{titles[name]}_error90": own for name, own in errors.items()}
        table = Table.of_specimens("Measurements", specimens, {**columns, "unit": [unit] * len(specimens)})
        summary = [[name, units[name], *_described(values[name])] for name in units]
        header = ["measurement", "unit", "specimens", "mean", "sd", "least", "most"]
        means = [
            f"{name} is {mean:.4g} {own}".strip().replace(" °", "°")
            for name, own, count, mean, *_ in summary
            if count
        ]
        return Findings(
            specimens.census,
            f"On average over {len(specimens)} specimen(s), {some_of(means, MOST_IN_HEADLINE)}."
            if means
            else "No specimen has the points and the scale that a measurement needs.",
            values={"rows": table.records(), "units": {titles[name]: own for name, own in units.items()}},
            tables={"rows": table, "summary": Table("Summary", header, summary)},
            figures={
                "values": measurement_panels(
                    "Each measurement from least to most" + (", with 90% intervals" if errors else ""),
                    list(units),
                    partial(_draw, specimens, errors, units),
                )
            },
            notes=[*notes, *_notes(specimens), *self._mirror_notes(images)],
            **methods_of(
                specimens.census,
                None,
                f"Measurements were taken along straight lines between the points, with lengths in {unit}:"
                f" {'; '.join(f'{each.name} is {each.definition}' for each in images.scheme.measurements)}.",
                "The 90% intervals of proposed measurements were propagated to first order from the model's radii"
                " for their points, with the points' errors taken as independent."
                if errors
                else "",
            ),
        )

    def _mirror_notes(self, images: ImageSet) -> list[str]:
        """A warning of mirror images that are wrongly marked, since a sign follows the mark."""
        if not any(each.signed for each in images.scheme.measurements):
            return []
        procrustes = Procrustes(proposals=self.proposals, slide="none", missing="omit")
        try:
            alignment = procrustes.align(procrustes.specimens(images))
        except WorkbenchError:  # too few points to tell
            return []
        pairs = zip(alignment.specimens.examples, alignment.reflected, strict=True)
        if wrong := [example.key for example, reflected in pairs if example.mirrored != reflected]:
            return [
                "Signed measurements have the opposite sign in these, which face the other way from the rest; mark"
                f" or unmark them as mirrored: {some_of(wrong)}."
            ]
        return []


def _notes(specimens: Specimens) -> list[str]:
    """Why some values are empty."""
    notes = []
    keys = specimens.keys
    if unscaled := [keys[index] for index in np.flatnonzero(np.isnan(specimens.lengths.factors))]:
        notes.append(
            f"Lengths and areas are empty where there is no scale in {specimens.lengths.unit}: {some_of(unscaled)}."
        )
    if doubtful := [each.key for each in specimens.examples if each.likelihood and each.unlikely.any()]:
        notes.append(
            f"Proposed points that are probably hidden or wrong were not measured from, in {some_of(doubtful)}."
        )
    return notes


def _draw(
    specimens: Specimens, errors: dict[str, np.ndarray], units: dict[str, str], name: str, axes: "Axes"
) -> Marks:
    """One measurement of each specimen in rising order, so that mistakes stand out at the ends."""
    values = specimens.measurements[name]
    order = np.argsort(values)[: np.isfinite(values).sum()]
    ranks = np.arange(1, len(order) + 1)
    many = len(order) > MOST_VECTOR_MARKS
    if errors and not many:
        axes.errorbar(ranks, values[order], errors[name][order], fmt="none", color=NEUTRAL, linewidth=0.6)
    marks = axes.scatter(
        ranks, values[order], s=8, color=group_colour(0), linewidths=0, zorder=3, rasterized=many
    )
    axes.set(xlabel="Specimens, in order", ylabel=f"{name} ({units[name]})" if units[name] else name)
    keys = specimens.keys
    return Marks({marks: [keys[index] for index in order]})


def _as_far_as_placed(example: Example) -> Example:
    """An example that has been begun counts: a measurement needs only its own points."""
    if example.count(State.UNPLACED) in (0, len(example.states)):
        return example
    return replace(example, states=np.where(example.states == State.UNPLACED, State.MISSING, example.states))


def _measuring_paths(scheme: Scheme) -> Scheme:
    """The scheme with each path's length, and each closed one's area."""
    if not scheme.paths:
        raise WorkbenchError(
            "The scheme defines no measurement and no path; add some in the window's Measure tab."
        )
    names = [path.name for path in scheme.paths]
    measurements = []
    for number, path in enumerate(scheme.paths, 1):
        name = path.name if path.name and names.count(path.name) == 1 else f"{path.name or 'path'} {number}"
        run = path.landmarks + path.landmarks[:1] if path.closed else path.landmarks
        if len(run) > 1:
            measurements.append(Measurement(name=f"{name} length", kind="length", landmarks=run))
        if path in scheme.outlines:
            measurements.append(Measurement(name=f"{name} area", kind="area", landmarks=path.landmarks))
    return scheme.changed(measurements=measurements)


def _described(column: np.ndarray) -> list[float]:
    """The count, mean, standard deviation, least and most of the values that there are."""
    known = column[np.isfinite(column)]
    if not len(known):
        return [0, *[np.nan] * 4]
    spread = known.std(ddof=1) if len(known) > 1 else np.nan
    return [len(known), known.mean(), spread, known.min(), known.max()]

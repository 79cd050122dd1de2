"""The scheme's measurements, for every specimen."""

import numpy as np

from workbench.api import (
    Analysis,
    Example,
    Findings,
    Lengths,
    Measurement,
    Scheme,
    State,
    Study,
    Table,
    WorkbenchError,
    some_of,
    units_of,
    values_of,
)

TAKEN = ("image", "frame", "object", "unit")  # the table's own columns


class Measure(Analysis):
    """Distances, angles, ratios, lengths and areas as the scheme defines them, in real units."""

    name = "measure"

    def run(self, study: Study) -> Findings:
        """A row a specimen and a column a measurement, and a summary of each column."""
        scheme = study.images.scheme
        notes = []
        if not scheme.measurements:
            scheme = _measuring_paths(scheme)
            notes.append("The scheme defines no measurement, so its paths were measured.")
        specimens = self.specimens(study.images.subset(map(_as_far_as_placed, study.images)))
        specimens.require(1)
        lengths = Lengths.of(specimens.examples)
        units = units_of(scheme, lengths.unit)
        values = [
            values_of(scheme, example.points * (example.aspect, 1.0), factor)
            for example, factor in zip(specimens.examples, lengths.factors, strict=True)
        ]
        if unscaled := [specimens.keys[index] for index in np.flatnonzero(np.isnan(lengths.factors))]:
            notes.append(
                f"Lengths and areas are empty where there is no scale in {lengths.unit}: {some_of(unscaled)}."
            )
        titles = {name: f"measurement_{name}" if name in TAKEN else name for name in units}
        columns = {titles[name]: np.array([each[name] for each in values]) for name in units}
        table = Table.of_specimens(
            "Measurements", specimens, columns | {"unit": [lengths.unit] * len(values)}
        )
        summary = [[name, units[name], *_described(columns[titles[name]])] for name in units]
        header = ["measurement", "unit", "specimens", "mean", "sd", "least", "most"]
        return Findings(
            specimens.census,
            f"{len(units)} measurement(s) of {len(specimens)} specimen(s), with lengths in {lengths.unit}.",
            values={
                "rows": [dict(zip(table.header, row, strict=True)) for row in table.rows],
                "units": {titles[name]: unit for name, unit in units.items()},
            },
            tables={"rows": table, "summary": Table("Summary", header, summary)},
            notes=notes,
        )


def _as_far_as_placed(example: Example) -> Example:
    """An example that has been begun counts: a measurement needs only its own points."""
    unplaced = example.states == State.UNPLACED
    return example if unplaced.all() else example.with_points(unplaced, np.nan, State.MISSING)


def _measuring_paths(scheme: Scheme) -> Scheme:
    """The scheme with each path's length, and each closed one's area."""
    if not scheme.paths:
        raise WorkbenchError("The scheme defines no measurement and no path; add some in the window.")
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

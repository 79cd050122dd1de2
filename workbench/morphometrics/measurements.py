"""Taking a scheme's measurements, in the units of the scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from workbench.data.example import Example, State
from workbench.data.measurement import Measurement, dimensions_of
from workbench.data.scheme import Scheme
from workbench.morphometrics.units import PIXELS, UNNAMED, square_points

DEGREES = "°"
_POWERS = {-2: "⁻²", -1: "⁻¹", 1: "", 2: "²"}
# For a round Gaussian error, the interval that holds 90% along one direction, over the radius that holds 90%.
_INTERVAL_PER_RADIUS = 1.6449 / math.sqrt(2 * math.log(10))
_NUDGE = 1e-3  # pixels that a point is moved by, to see how a measurement depends on it


@dataclass(frozen=True)
class Measured:
    """A measurement's value on one example. It is NaN if a point that it needs is absent or unlikely."""

    value: float
    unit: str  # such as mm, mm², px or °; empty for a pure number
    lines: tuple[np.ndarray, ...]  # (m, 2) runs of (row, column) that show it; a closed one ends at its start
    error: float = math.nan  # as `errors_of` gives it, if it was asked for

    def __str__(self) -> str:
        if math.isnan(self.value):
            return ""
        digits = _figures(self.value, 4) + (f" ± {_figures(self.error, 2)}" if self.error > 0 else "")
        return digits + self.unit if self.unit == DEGREES else f"{digits} {self.unit}".strip()


def _figures(value: float, count: int) -> str:
    return np.format_float_positional(value, precision=count, fractional=False, trim="-")


def measure(scheme: Scheme, example: Example, with_errors: bool = False) -> dict[str, Measured]:
    """Each of the scheme's measurements by name, from whatever points there are, a model's included."""
    width = example.scale or 1.0
    values = values_of(scheme, square_points([example])[0], width, example.mirrored)
    errors = errors_of(scheme, [example], width) if with_errors else {}
    units = units_of(scheme, (example.unit or UNNAMED) if example.scale else PIXELS)
    return {
        each.name: Measured(
            float(values[each.name]),
            units[each.name],
            _lines(scheme, each, example),
            errors[each.name].item() if errors else math.nan,
        )
        for each in scheme.measurements
    }


def values_of(
    scheme: Scheme, points: np.ndarray, pixel_width: ArrayLike = 1.0, mirrored: ArrayLike = False
) -> dict[str, np.ndarray]:
    """Take each of a scheme's measurements on any number of shapes at once.

    `points` (..., landmarks, 2) are (row, column), in pixel widths both ways. `pixel_width` is the scale, and
    `mirrored` says whether a shape is a mirror image, which reverses its signed measurements. Each of those two
    is one value, or one for each shape.

    Returns an array (...) for each measurement, by name. It is NaN where a point that it needs is, and where
    the scale is, unless it is an angle or a pure ratio.
    """
    # As x + iy, in which a positive turn is clockwise on screen.
    places = points[..., 1] + 1j * points[..., 0]
    in_pixels: dict[str, np.ndarray] = {}
    for each in scheme.measurements:
        if each.kind == "ratio":
            above, below = (in_pixels[name] for name in each.parts)
            in_pixels[each.name] = above / _unless_zero(below)
        elif each.kind == "difference":
            in_pixels[each.name] = in_pixels[each.parts[0]] - in_pixels[each.parts[1]]
        else:
            value = _on_points(each, [places[..., run] for run in _runs(scheme, each)])
            in_pixels[each.name] = np.where(mirrored, -value, value) if each.signed else abs(value)
    return {
        name: in_pixels[name] * np.asarray(pixel_width, float) ** power
        for name, (power, _) in dimensions_of(scheme.measurements).items()
    }


def errors_of(scheme: Scheme, examples: Sequence[Example], pixel_width: ArrayLike) -> dict[str, np.ndarray]:
    """For each measurement (examples,), the ± that should hold its true value nine times in ten.

    It comes from the radii of the proposed points, whose errors are taken to be independent. It is 0 if a person
    confirmed all the points, and NaN if a proposed one has no radius. `pixel_width` is as for `values_of`.
    """
    points = square_points(examples)
    mirrored = [example.mirrored for example in examples]
    radii = np.array([np.where(each.states == State.PROPOSED, each.radii, 0) for each in examples])
    nudges = _NUDGE * np.array([np.diag([example.aspect, 1.0]) for example in examples]).swapaxes(0, 1)
    values = values_of(scheme, points, pixel_width, mirrored)
    squares = {name: 0 * value for name, value in values.items()}
    used = {index for each in scheme.measurements for run in _runs(scheme, each) for index in run}
    nudged = np.array([points, points])  # one copy is moved down, and the other across
    for landmark in sorted(used & {*np.flatnonzero((radii != 0).any(axis=0))}):
        nudged[:, :, landmark] += nudges
        for name, moved in values_of(scheme, nudged, pixel_width, mirrored).items():
            slope = np.linalg.norm(moved - values[name], axis=0) / _NUDGE
            squares[name] += np.where(slope == 0, 0, slope * radii[:, landmark]) ** 2
        nudged[:, :, landmark] = points[:, landmark]
    return {name: _INTERVAL_PER_RADIUS * np.sqrt(square) for name, square in squares.items()}


def units_of(scheme: Scheme, length: str) -> dict[str, str]:
    """Each of a scheme's measurements' unit by name, such as mm² or °, given the unit of `length`."""

    def raised(unit: str, power: int) -> str:
        return unit + _POWERS.get(power, f"^{power}") if power else ""

    return {
        name: f"{raised(DEGREES, angles)} {raised(length, lengths)}".strip()
        for name, (lengths, angles) in dimensions_of(scheme.measurements).items()
    }


def _runs(scheme: Scheme, measurement: Measurement) -> list[np.ndarray]:
    """The indices of the landmarks along each line that is measured. A closed line ends where it starts.

    An angle has its two arms. An offset has its base line, and the line from the start of that to the point.
    """
    if not measurement.landmarks:
        paths = map(scheme.path_named, measurement.paths)
        return [scheme.indices(path.landmarks + path.landmarks[: path.closed]) for path in paths]
    own = scheme.indices(measurement.landmarks)
    if measurement.kind == "angle":
        return [own[[1, 0]], own[1:]] if len(own) == 3 else [own[:2], own[2:]]
    if measurement.kind == "offset":
        return [own[:2], own[[0, 2]]]
    return [np.append(own, own[0]) if measurement.kind == "area" else own]


def _on_points(measurement: Measurement, runs: list[np.ndarray]) -> np.ndarray:
    """A measurement in pixels or degrees, from its `_runs` as complex points (..., m). Clockwise is positive."""
    if measurement.kind == "area":
        offsets = [run - run[..., :1] for run in runs]
        areas = [abs((each[..., :-1].conj() * each[..., 1:]).imag.sum(axis=-1)) / 2 for each in offsets]
        return areas[0] - sum(areas[1:])
    if measurement.kind in ("distance", "length"):
        return abs(np.diff(runs[0])).sum(axis=-1)
    first, second = (run[..., 1] - run[..., 0] for run in runs)
    turn = first.conj() * second
    if measurement.kind == "angle":
        return np.angle(_unless_zero(turn), deg=True)
    return turn.imag / _unless_zero(abs(first))


def _unless_zero(values: np.ndarray) -> np.ndarray:
    return np.where(values == 0, np.nan, values)


def _lines(scheme: Scheme, measurement: Measurement, example: Example) -> tuple[np.ndarray, ...]:
    """The lines that show a measurement on the image. An offset's first is the perpendicular from its point."""
    lines = tuple(example.points[run] for run in _runs(scheme, measurement))
    if measurement.kind != "offset":
        return lines
    (start, end), (_, point) = lines
    across = (end - start) * (example.aspect**2, 1.0)  # so that the angle is a right one in real lengths
    foot = start + (end - start) * ((point - start) @ across) / _unless_zero((end - start) @ across)
    return np.array([point, foot]), np.array([start, end, foot])

"""Taking a scheme's measurements on an example, in the units of its scale."""

import math
from dataclasses import dataclass

import numpy as np

from workbench.data.example import Example
from workbench.data.measurement import Measurement
from workbench.data.scheme import Scheme
from workbench.geometry.polylines import arc_lengths, joined, signed_area
from workbench.morphometrics.units import PIXELS, UNNAMED

DEGREES = "°"
_POWERS = {-2: "⁻²", -1: "⁻¹", 1: "", 2: "²"}


@dataclass(frozen=True)
class Measured:
    """A measurement's value on one example. It is NaN if a point that it needs is absent."""

    value: float
    unit: str  # such as mm, mm², px or °; empty for a pure number
    lines: tuple[np.ndarray, ...]  # (m, 2) runs of (row, column) that show it; a closed one ends at its start

    def __str__(self) -> str:
        if math.isnan(self.value):
            return ""
        digits = np.format_float_positional(self.value, precision=4, fractional=False, trim="-")
        return digits + self.unit if self.unit == DEGREES else f"{digits} {self.unit}".strip()


def measure(scheme: Scheme, example: Example) -> dict[str, Measured]:
    """Each of the scheme's measurements by name, from whatever points there are, a model's included."""
    scaled = example.pixel_size is not None
    unit = (example.unit or UNNAMED) if scaled else PIXELS
    values = values_of(scheme, example.points * (example.aspect, 1.0), example.scale or 1.0)
    units = units_of(scheme, unit)
    return {
        each.name: Measured(values[each.name], units[each.name], _lines(scheme, each, example.points))
        for each in scheme.measurements
    }


def values_of(scheme: Scheme, points: np.ndarray, pixel_width: float) -> dict[str, float]:
    """Each measurement of points (landmarks, 2) that are in pixel widths both ways.

    If `pixel_width` is NaN, only angles and pure ratios have values.
    """
    in_pixels: dict[str, float] = {}
    for each in scheme.measurements:
        lines = _lines(scheme, each, points)
        if each.kind == "ratio":
            above, below = (in_pixels[name] for name in each.parts)
            in_pixels[each.name] = above / below if below else math.nan
        elif each.kind == "angle":
            in_pixels[each.name] = _angle(*lines)
        elif each.kind == "area":
            areas = [abs(signed_area(line)) for line in lines]
            in_pixels[each.name] = abs(areas[0] - sum(areas[1:]))
        else:
            in_pixels[each.name] = float(arc_lengths(lines[0])[-1])
    return {name: in_pixels[name] * pixel_width**power for name, (power, _) in _dimensions(scheme).items()}


def units_of(scheme: Scheme, length: str) -> dict[str, str]:
    """Each measurement's unit, given the unit of length."""

    def raised(unit: str, power: int) -> str:
        return unit + _POWERS.get(power, f"^{power}") if power else ""

    return {
        name: f"{raised(DEGREES, angles)} {raised(length, lengths)}".strip()
        for name, (lengths, angles) in _dimensions(scheme).items()
    }


def _dimensions(scheme: Scheme) -> dict[str, tuple[int, int]]:
    """The powers of length and of angle in each measurement."""
    plain = {"distance": (1, 0), "length": (1, 0), "area": (2, 0), "angle": (0, 1)}
    powers: dict[str, tuple[int, int]] = {}
    for each in scheme.measurements:
        if each.kind == "ratio":
            above, below = (powers[name] for name in each.parts)
            powers[each.name] = (above[0] - below[0], above[1] - below[1])
        else:
            powers[each.name] = plain[each.kind]
    return powers


def _lines(scheme: Scheme, measurement: Measurement, points: np.ndarray) -> tuple[np.ndarray, ...]:
    """What is measured. An angle's two arms each start at the vertex, and a ratio has no lines of its own."""
    if not measurement.landmarks:
        paths = map(scheme.path_named, measurement.paths)
        return tuple(joined(points[scheme.indices(path.landmarks)], path.closed) for path in paths)
    own = points[scheme.indices(measurement.landmarks)]
    if measurement.kind == "angle":
        return (own[[1, 0]], own[1:]) if len(own) == 3 else (own[:2], own[2:])
    return (joined(own, measurement.kind == "area"),)


def _angle(*arms: np.ndarray) -> float:
    """The degrees between two directed lines, from 0 to 180, so that a mirror image has the same."""
    first, second = (complex(*(arm[1] - arm[0])) for arm in arms)
    return abs(float(np.angle(first / second, deg=True))) if first and second else math.nan

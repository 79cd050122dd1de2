"""Distances that a user names, such as 2 mm, within which points count as right."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

from workbench.data.example import Example, Key
from workbench.errors import WorkbenchError
from workbench.morphometrics.units import PIXELS, Lengths

_DISTANCE = re.compile(r"(\d+\.?\d*|\.\d+)\s*([^\d\s.,;]*)")
_PIXEL_NAMES = (PIXELS, "pixel", "pixels")


class Distance(NamedTuple):
    """A length, and its unit. With no unit it is in that of the images' scale, or in pixels if they have none."""

    length: float
    unit: str = ""

    def __str__(self) -> str:
        return f"{self.length:g} {self.unit}".strip()

    def measured_in(self, scale_unit: str) -> "Distance":
        """The distance in pixels if it was given so, and otherwise in `scale_unit`, which is "px" with no scale."""
        if self.unit in ("", PIXELS):
            return self._replace(unit=self.unit or scale_unit)
        if scale_unit == PIXELS:
            raise WorkbenchError(
                f"The images have no scale, so {self} cannot be measured. Set one, or use px."
            )
        pixels = [
            replace(Example.blank(Key(""), 0), scale=1.0, unit=each) for each in (scale_unit, self.unit)
        ]
        ratio = float(Lengths.of(pixels).factors[1])
        if math.isnan(ratio):
            raise WorkbenchError(
                f"{self} cannot be converted to the unit of the images' scale, {scale_unit}."
            )
        return Distance(self.length * ratio, scale_unit)


def parse_distances(text: str | float) -> list[Distance]:
    """The distances in a text such as "2 mm", or "2, 2.5, 4 mm", where a number takes the next unit after it."""
    if re.search(r"\d,\d", str(text)):
        raise WorkbenchError(
            f"'{text}' is ambiguous. Write decimals with a point, and a space after each comma."
        )
    distances: list[Distance] = []
    unit = ""
    for part in reversed(re.split("[,;]", str(text))):
        if not part.strip():
            continue
        found = _DISTANCE.fullmatch(part.strip())
        if not found or not float(found[1]):
            raise WorkbenchError(f"'{part.strip()}' is not a distance above zero, such as 2 mm or 5 px.")
        unit = PIXELS if found[2].lower() in _PIXEL_NAMES else found[2] or unit
        distances.insert(0, Distance(float(found[1]), unit))
    return distances

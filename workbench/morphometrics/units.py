"""One unit of length for a sample, whose specimens may have scales in several units, or none."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from workbench.data.example import Example

PIXELS = "px"
UNNAMED = "units"  # of a scale that came with no unit, as in a TPS file

# Each unit in metres, by its spellings once they are case-folded, which also makes the micro sign a mu.
_METRES = {
    r"nm|nanomet(er|re)s?": 1e-9,
    r"[uμ]m|\\u00b5m|microns?|mi[ck]romet(er|re)s?": 1e-6,
    r"mm|millimet(er|re)s?": 1e-3,
    r"cm|[cz]entimet(er|re)s?": 1e-2,
    r"dm|decimet(er|re)s?": 0.1,
    r"m|met(er|re)s?": 1.0,
    r"km|kilomet(er|re)s?": 1e3,
    r'in|inch|inches|"': 0.0254,
    r"ft|foot|feet": 0.3048,
}
_PER_PIXEL = re.compile(r"\.?(\s*(/|per)\s*(px|pixel))?$")  # as in "mm/pixel", which names a scale's unit


@dataclass(frozen=True)
class Lengths:
    """What turns each specimen's lengths into one unit.

    Multiply a length in pixel widths by the specimen's entry of `factors` to have it in `unit`.
    """

    factors: np.ndarray  # (specimens,); NaN for a specimen with no scale, or one that cannot be converted
    unit: str

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Lengths":
        """The commonest unit, or pixels if nothing has a scale. Pixels never mix with real lengths."""
        spellings = Counter(example.unit for example in examples if example.scale)
        if not spellings:
            return cls(np.ones(len(examples)), PIXELS)

        def popularity(unit: str) -> tuple[int, int]:
            alike = sum(count for other, count in spellings.items() if unit_ratio(other, unit) == 1)
            return alike, spellings[unit]

        unit = max(spellings, key=popularity)
        factors = [(example.scale or np.nan) * unit_ratio(example.unit, unit) for example in examples]
        return cls(np.array(factors), _PER_PIXEL.sub("", unit.strip()) or UNNAMED)


@lru_cache(maxsize=256)
def unit_ratio(unit: str, wanted: str) -> float:
    """How many of `wanted` make one `unit`, however each is spelled; NaN if that is not known."""
    names = [_PER_PIXEL.sub("", each.strip().casefold()) for each in (unit, wanted)]
    if names[0] == names[1]:
        return 1.0
    own, other = (
        next((metres for spelling, metres in _METRES.items() if re.fullmatch(spelling, name)), math.nan)
        for name in names
    )
    return own / other


def square_points(examples: Sequence[Example]) -> np.ndarray:
    """Points (specimens, landmarks, 2) in pixel widths both ways, so that oblong pixels distort no shape.

    A proposed point that is probably hidden or wrong is NaN, as a missing one is.
    """
    points = np.array([example.points * (example.aspect, 1.0) for example in examples])
    for own, example in zip(points, examples, strict=True):
        if example.likelihood:
            own[example.unlikely] = np.nan
    return points

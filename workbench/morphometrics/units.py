"""One unit of length for a sample, whose specimens may have scales in several units, or none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.data.example import Example

PIXELS = "px"
UNNAMED = "units"  # of a scale that came with no unit, as in a TPS file

_METRES = {
    "nm": 1e-9,
    "um": 1e-6,
    "μm": 1e-6,
    "micron": 1e-6,
    "mm": 1e-3,
    "cm": 1e-2,
    "m": 1.0,
    "in": 0.0254,
    "inch": 0.0254,
}


@dataclass(frozen=True)
class Lengths:
    """What turns each specimen's lengths, in pixel widths, into one unit."""

    factors: np.ndarray  # (specimens,); NaN where that is not known
    unit: str

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Lengths":
        """The commonest unit, or pixels if nothing has a scale. Pixels never mix with real lengths."""
        units = Counter(example.unit for example in examples if example.pixel_size is not None)
        if not units:
            return cls(np.ones(len(examples)), PIXELS)
        unit = units.most_common(1)[0][0]
        return cls(np.array([_pixel_width(example, unit) for example in examples]), unit or UNNAMED)


def _pixel_width(example: Example, unit: str) -> float:
    if example.pixel_size is None:
        return np.nan
    own = example.unit.strip().casefold()  # which also makes the micro sign a mu
    wanted = unit.strip().casefold()
    ratio = 1.0 if own == wanted else _METRES.get(own, np.nan) / _METRES.get(wanted, np.nan)
    return float(example.pixel_size[1] * ratio)


def square_points(examples: Sequence[Example]) -> np.ndarray:
    """Points (specimens, landmarks, 2) in pixel widths both ways, so that oblong pixels distort no shape."""
    return np.array([example.points * (example.aspect, 1.0) for example in examples])

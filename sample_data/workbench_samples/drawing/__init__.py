"""The seeded code that draws the samples.

Inside it, a point is the complex number x + iy, with y down. So `z + 2j` moves a point down, `z * 2` scales
it, and `z * exp(1j * angle)` turns it clockwise. A curve or an outline is an array of points. A mask is
(rows, columns) and a colour (channels,), both from 0 to 1. `light` is a unit vector towards the lamp.

The bare numbers are artwork: coordinates, widths and shades chosen by eye, which no method depends on.
The order of the random draws is part of each picture, so adding or moving one changes the shipped sets.
"""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Sample:
    """One drawn image: 8-bit pixels and exact (row, column) landmarks."""

    name: str
    pixels: np.ndarray  # (rows, columns) or (rows, columns, 3)
    points: np.ndarray  # (n, 2)
    labels: dict[str, str] = field(default_factory=dict)

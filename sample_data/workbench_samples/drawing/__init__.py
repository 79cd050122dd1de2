"""The seeded code that draws the samples. Inside it, a point is the complex number x + iy, with y down."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Sample:
    """One drawn image: 8-bit pixels and exact (row, column) landmarks."""

    name: str
    pixels: np.ndarray
    points: np.ndarray
    labels: dict[str, str] = field(default_factory=dict)

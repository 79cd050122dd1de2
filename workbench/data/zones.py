"""Zones: named parts of a video's picture, in which time is counted."""

from typing import Self

import numpy as np
from pydantic import BaseModel, FiniteFloat, model_validator

from workbench.errors import WorkbenchError


class Zone(BaseModel, frozen=True):
    """A polygon on every frame of one video. Zones may overlap, and those of different videos may share a name."""

    image: str
    name: str
    corners: tuple[tuple[FiniteFloat, FiniteFloat], ...]  # as (row, column), in pixels

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.name.strip():
            raise WorkbenchError("A zone needs a name.")
        if len(self.corners) < 3 or np.linalg.matrix_rank(np.subtract(self.corners, self.corners[0])) < 2:
            raise WorkbenchError("A zone needs three corners or more, which do not lie on one line.")
        return self

    def depth(self, points: np.ndarray) -> np.ndarray:
        """How many pixels inside its edge points (m, 2) lie, as (m,). It is negative outside, and NaN for NaN."""
        places = points[:, 1] + 1j * points[:, 0]
        corners = [complex(column, row) for row, column in self.corners]
        distance = np.full(len(points), np.inf)
        is_inside = np.zeros(len(points), bool)
        for start, end in zip(corners, [*corners[1:], corners[0]], strict=True):
            if start == end:
                continue
            along = (places - start) / (end - start)  # the side runs from 0 to 1 on the real axis
            distance = np.minimum(distance, abs(along - along.real.clip(0, 1)) * abs(end - start))
            # A point is inside if a ray from it along its row crosses an odd number of sides.
            is_level = (start.imag > places.imag) != (end.imag > places.imag)
            is_inside ^= is_level & ((along.imag > 0) == (end.imag > start.imag))
        return np.where(is_inside, distance, -distance)

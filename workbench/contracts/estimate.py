"""Estimates: all the places where each landmark may be, and not only the best."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Estimate:
    """What one image says of one object's landmarks. Places are (row, column), in the image's pixels."""

    points: np.ndarray  # (n, 2): the best places, chosen together so that they make a likely shape
    candidates: (
        np.ndarray
    )  # (n, k, 2): the places that look most like each landmark; several may share a peak
    weights: np.ndarray  # (n, k): each candidate's chance by its looks alone, best first; a row sums to 1
    shows: np.ndarray  # (n,): the chance that each landmark shows at all
    cell: float  # pixels between the places that were scored; a candidate is good to about a third of this

    @classmethod
    def at(cls, points: np.ndarray, shows: np.ndarray, cell: float) -> Self:
        """An estimate whose only candidates are its `points`."""
        return cls(points, points[:, None], np.ones((len(points), 1)), shows, cell)

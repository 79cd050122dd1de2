"""Estimates: all the places where each landmark may be, and the signs of how far to trust them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

Signs = Mapping[str, np.ndarray]
"""By name, a number (n,) for each landmark that says how well it was found; NaN where there is none.

`PRESENCE` and `CORRELATION` fall to 0 where a landmark looks like the background. Any other sign is positive, and
grows with the error. Training measures what each is worth on held-out images.
"""

PRESENCE = "presence"
"""The sign from an estimator, which scales it so that a landmark in a new image usually has 1."""
CORRELATION = "correlation"
"""The sign of how well the picture around a landmark matches those of training."""


@dataclass(frozen=True)
class Estimate:
    """What one image says of one object's landmarks. Places are (row, column), in the image's pixels."""

    points: np.ndarray  # (n, 2): the best places, chosen together so that they make a likely shape
    candidates: np.ndarray  # (n, k, 2): the places that look most like each landmark; some share a peak
    weights: np.ndarray  # (n, k): each candidate's chance by its looks alone, best first; a row sums to 1
    shows: np.ndarray  # (n,): the chance that each landmark shows at all
    cell: float  # pixels between the places that were scored; a candidate is good to about a third of this
    signs: Signs = field(default_factory=dict)

    @classmethod
    def at(cls, points: np.ndarray, shows: np.ndarray, cell: float) -> Self:
        """An estimate whose only candidates are its `points`."""
        return cls(points, points[:, None], np.ones((len(points), 1)), shows, cell)


class Trial(NamedTuple):
    """What a method made of a training image, when it had learned from the other folds only."""

    image: int  # the index of the crop
    points: np.ndarray  # (n, 2), in the crop
    signs: Signs

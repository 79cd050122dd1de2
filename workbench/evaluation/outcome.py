"""One fit of a held-out image, beside the points that a person placed on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.data.example import Key
from workbench.model.fit import Status

FAILURE_SHARE = 0.05
"""A fit has failed if its error is over this share of the object's size."""


@dataclass(frozen=True, repr=False)
class Outcome:
    """One object, fitted by a model that was not trained on its image. Points are (n, 2) as (row, column)."""

    key: Key
    mirrored: bool
    fold: int
    group: str
    truth: np.ndarray  # the points that a person placed; NaN for the rest, accepted ones included
    hidden: np.ndarray  # (n,) of bool: the landmarks that a person marked as missing
    size: float  # of the whole object, in pixels
    start: np.ndarray
    points: np.ndarray
    radius90: np.ndarray  # (n,), in pixels
    likelihood: np.ndarray  # (n,); NaN in a result that was stored before fits had likelihoods
    status: Status
    doubt: float
    appearance_error: float  # NaN if the landmarks enclose no texture
    seconds: float  # of CPU time
    pixel_size: tuple[float, float] = (np.nan, np.nan)  # (height, width) in the evaluation's unit, if known

    def __repr__(self) -> str:
        return f"<Outcome of {self.key}: {self.error:.2f} px, {self.status}>"

    @cached_property
    def distances(self) -> np.ndarray:
        """From each fitted point to the placed one, in pixels: (n,), NaN where none was placed."""
        return np.linalg.norm(self.points - self.truth, axis=1)

    @cached_property
    def distances_in_unit(self) -> np.ndarray:
        """The same distances in the evaluation's unit; all NaN if the image has no scale."""
        return np.linalg.norm((self.points - self.truth) * self.pixel_size, axis=1)

    @cached_property
    def error(self) -> float:
        """The mean point-to-point distance, in pixels."""
        return mean_of_known(self.distances)

    @cached_property
    def error_in_unit(self) -> float:
        """The mean point-to-point distance in the evaluation's unit; NaN if the image has no scale."""
        return mean_of_known(self.distances_in_unit)

    @cached_property
    def share(self) -> float:
        """The error over the object's size."""
        return self.error / self.size


def mean_of_known(values: np.ndarray) -> float:
    """The mean of the values that are not NaN, or NaN if there are none."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan

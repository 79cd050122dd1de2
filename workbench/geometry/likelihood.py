"""A point's likelihood: the chance that it shows in the image, and is near its true place."""

import numpy as np
from numpy.typing import ArrayLike

NEAR = 0.1
"""How far from its true place a point may be and still count as right, as a share of the object's size."""


def chance_of_being_near(radius90: ArrayLike, size: float, tail: float | None = None) -> np.ndarray:
    """The likelihoods (n,) of points that are known to show.

    `radius90` (n,) and the object's `size` are in pixels. A radius of NaN gives NaN. Errors are taken to be Gaussian,
    unless `tail` says how many times the median error a radius90 is.
    """
    reaches = NEAR / np.maximum(np.asarray(radius90, np.float64) / max(size, 1), 1e-6)
    if tail is None:
        # A round Gaussian leaves a tenth of its mass outside radius90, and 0.1 ** (k ** 2) outside k times that.
        return 1 - 0.1 ** np.square(reaches)
    # The log-logistic distribution that has odds of 1 at the median, and of 9 at radius90.
    return 1 / (1 + reaches ** -(np.log(9) / np.log(tail)) / 9)

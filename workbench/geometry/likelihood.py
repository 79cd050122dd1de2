"""A point's likelihood: the chance that it shows in the image, and is near its true place."""

import numpy as np
from numpy.typing import ArrayLike

NEAR = 0.1
"""How far from its true place a point may be and still count as right, as a share of the object's size."""


def chance_of_being_near(radius90: ArrayLike, size: float) -> np.ndarray:
    """The likelihoods (n,) of points that are known to show, if their errors are Gaussian.

    `radius90` (n,) and the object's `size` are in pixels. A radius of NaN gives NaN.
    """
    shares = np.asarray(radius90, np.float64) / max(size, 1)
    # A round Gaussian leaves a tenth of its mass outside radius90, and 0.1 ** (k ** 2) outside k times that.
    return 1 - 0.1 ** np.square(NEAR / np.maximum(shares, 1e-6))

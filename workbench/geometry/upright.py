"""Undoing an object's pose, which a search does at every level and stage."""

import numpy as np

from workbench.geometry.sampling import brief_kernel


def stand_upright(
    mean_shape: np.ndarray, points: np.ndarray, mirrored: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The pose that takes `mean_shape` nearest to `points`, both (n, 2), and the points with that pose undone.

    It gives what `similarity`, `invert` and `transform` do together, several times as quickly.
    """
    if mean_shape.shape != points.shape or points.shape[1:] != (2,):
        raise ValueError(f"the shapes must both be (n, 2), not {mean_shape.shape} and {points.shape}")
    # Copies are of one type whatever was given, so the kernel is compiled only once.
    upright = np.array(points, np.float64, order="C")
    pose = np.zeros((3, 3))
    _stand_upright(np.array(mean_shape, np.float64, order="C"), upright, -1.0 if mirrored else 1.0, pose)
    return pose, upright


@brief_kernel
def _stand_upright(mean: np.ndarray, points: np.ndarray, hand: float, pose: np.ndarray) -> None:
    """Fill in `pose`, and undo it on `points` in place. `hand` is −1 for a mirror image, and otherwise 1.

    A point is taken as the complex number row + i·column, so that a turn and a scaling are one `factor`.
    """
    count = len(points)
    mean_centre = centre = 0j
    for i in range(count):
        mean_centre += complex(mean[i, 0], hand * mean[i, 1]) * (1 / count)
        centre += complex(points[i, 0], points[i, 1]) * (1 / count)
    overlap = 0j
    norm = 0.0
    for i in range(count):
        offset = complex(mean[i, 0], hand * mean[i, 1]) - mean_centre
        overlap += offset.conjugate() * complex(points[i, 0], points[i, 1])
        norm += offset.real**2 + offset.imag**2
    factor = overlap * (1 / norm)
    shift = centre - factor * mean_centre
    pose[0, 0], pose[0, 1], pose[0, 2] = factor.real, -hand * factor.imag, shift.real
    pose[1, 0], pose[1, 1], pose[1, 2] = factor.imag, hand * factor.real, shift.imag
    pose[2, 2] = 1
    inverse = factor.conjugate() * (1 / (factor.real**2 + factor.imag**2))
    for i in range(count):
        upright = (complex(points[i, 0], points[i, 1]) - shift) * inverse
        points[i, 0] = upright.real
        points[i, 1] = hand * upright.imag

"""The thin-plate spline (Bookstein, 1989): its warp, its bending energy, and missing points by it."""

import numpy as np

from workbench.morphometrics.superimposition import mean_despite_gaps


def _kernel(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    squares = np.square(points[:, None] - knots).sum(axis=-1)
    return squares * np.log(np.where(squares > 0, squares, 1))


def _basis(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.column_stack([_kernel(points, knots), np.ones(len(points)), points])


def _coefficients(knots: np.ndarray) -> np.ndarray:
    """The matrix (knots + 3, knots) that takes values at the knots to the spline's coefficients."""
    count = len(knots)
    system = np.zeros((count + 3, count + 3))
    system[:count] = _basis(knots, knots)
    system[count:, :count] = system[:count, count:].T
    # Not a plain inverse: two landmarks may coincide, or all lie on a line.
    return np.linalg.pinv(system, hermitian=True, rcond=1e-13)[:, :count]


def spline_weights(knots: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Weights (points, knots): times where the knots go, they give where the points go. Sizes are near 1."""
    return _basis(points, knots) @ _coefficients(knots)


def bending_energy_matrix(reference: np.ndarray) -> np.ndarray:
    """B (landmarks, landmarks), such that warping `reference` to Y takes the energy trace(Yᵀ B Y)."""
    return _coefficients(reference)[: len(reference)]


def with_gaps_estimated(shapes: np.ndarray) -> np.ndarray:
    """Shapes (specimens, landmarks, 2) whose NaN points are where the spline from the mean shape puts them."""
    gaps = np.isnan(shapes[..., 0])
    if not gaps.any():
        return shapes
    mean = mean_despite_gaps(shapes)
    filled = shapes.copy()
    for gap in np.unique(gaps[gaps.any(axis=1)], axis=0):
        alike = (gaps == gap).all(axis=1)
        filled[np.ix_(alike, gap)] = spline_weights(mean[~gap], mean[gap]) @ shapes[np.ix_(alike, ~gap)]
    return filled

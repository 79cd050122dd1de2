"""Estimators that stay sound with a handful of images."""

from itertools import pairwise

import numpy as np
from scipy.linalg import get_lapack_funcs

from workbench.api import smooth_covariance

_SYMMETRIC = 0.06  # of the object's size: the farthest that a landmark lies from its partner's mirror image
_POOLED_SIZE = 5  # images' worth of the mean error of all landmarks that each one's size takes
_POOLED_SHAPE = 10  # and of a circle that its ellipse takes, as a shape needs more samples than a size


def solve_positive(matrix: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """`matrix⁻¹ sides` by Cholesky's method, for a positive definite matrix, which is overwritten.

    It keeps float32, and takes a third of the time of numpy's or scipy's `solve`.
    """
    [solve] = get_lapack_funcs(["posv"], [matrix])
    _, solution, failed = solve(matrix.T, sides, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("a matrix is not positive definite")
    return solution


def block_diagonal(blocks: np.ndarray) -> np.ndarray:
    """The matrix (2n, 2n) with `blocks` (n, 2, 2) on its diagonal. scipy's `block_diag` is slow for so many."""
    count = len(blocks)
    matrix = np.zeros((count, 2, count, 2), blocks.dtype)
    matrix[np.arange(count), :, np.arange(count)] = blocks
    return matrix.reshape(2 * count, 2 * count)


def ridge_by_fold(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, bounds: np.ndarray, strength: float
) -> np.ndarray:
    """Ridge maps (folds + 1, length, outputs): without each fold in turn, then from all.

    Fold f is the rows from `bounds[f]` to `bounds[f + 1]`, and each row counts by its weight. The last
    input is the offset's: 1, or 0 in a row that is not to count. With a single fold, both are from all.
    """
    counts = inputs[:, -1] * weights
    centre = counts @ inputs / max(counts.sum(), 1e-6)
    centre[-1] = 0
    roots = np.sqrt(counts)[:, None]
    centred = inputs - centre
    centred *= roots
    targets = targets * roots
    parts = [slice(first, last) for first, last in pairwise(bounds)]
    grams = _without_each([centred[part].T @ centred[part] for part in parts])
    sums = _without_each([centred[part].T @ targets[part] for part in parts])
    diagonal = np.arange(len(centre))
    grams[:, diagonal, diagonal] += strength * grams[-1].diagonal()[:-1].mean() + 1e-3
    maps = np.array([solve_positive(gram, each) for gram, each in zip(grams, sums, strict=True)])
    maps[:, -1] -= centre @ maps
    return maps


def _without_each(parts: list[np.ndarray]) -> np.ndarray:
    """The sum of `parts` without each in turn, and then of all. A single part is never left out."""
    totals = np.empty((len(parts) + 1, *parts[0].shape), parts[0].dtype)
    totals[-1] = sum(parts[1:], parts[0])
    for index, part in enumerate(parts):
        np.subtract(totals[-1], part if len(parts) > 1 else 0, out=totals[index])
    return totals


def error_covariance(
    errors: np.ndarray, mean_shape: np.ndarray, images: int, reach: float, apart: float
) -> np.ndarray:
    """A covariance (2n, 2n) for errors (count, n, 2), NaN where unknown, from that many `images`.

    Each landmark keeps its own ellipse. Between landmarks, a sample is too noisy to beat a correlation
    that fades over `reach`, with the share `apart` independent.
    """
    known = np.isfinite(errors[..., 0])
    errors = np.nan_to_num(errors)
    ellipses = np.einsum("kna,knb->nab", errors, errors) / np.maximum(known.sum(axis=0), 1)[:, None, None]
    sizes = np.trace(ellipses, axis1=1, axis2=2) / 2
    seen = images * known.mean(axis=0)
    sizes = (sizes * seen + _POOLED_SIZE * sizes.mean()) / (seen + _POOLED_SIZE) + 1e-12
    own = (seen / (seen + _POOLED_SHAPE))[:, None, None]
    values, vectors = np.linalg.eigh(own * ellipses + (1 - own) * sizes[:, None, None] * np.eye(2))
    roots = block_diagonal(vectors * np.sqrt(values)[:, None] @ vectors.transpose(0, 2, 1))
    return (
        roots @ ((1 - apart) * smooth_covariance(mean_shape, reach) + apart * np.eye(mean_shape.size)) @ roots
    )


def both_sides(covariance: np.ndarray, mean_shape: np.ndarray) -> np.ndarray:
    """If the shape is its own mirror image, the mean of a `covariance` and its mirror image.

    Errors on one side then teach the other too. No point moves, so a real asymmetry is kept.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    points = mean_shape @ [1, 1j]
    # A mirror line is one of the shape's two principal axes.
    turn = np.exp(1j * np.angle(np.square(points).sum()))
    for each in (turn, -turn):
        gaps = np.abs(points[:, None] - each * points.conj())
        order = linear_sum_assignment(gaps**2)[1]
        if gaps[np.arange(len(order)), order].max() < _SYMMETRIC:
            mirror = np.kron(np.eye(len(order))[order], [[each.real, each.imag], [each.imag, -each.real]])
            covariance = (covariance + mirror @ covariance @ mirror.T) / 2
    return covariance

"""The arithmetic of one compositional step. It is a few thousand operations, for which loops beat library calls.

A `mean` (n, 2) is centred, and a `basis` (4 + m, 2n) is its four similarity
modes and then its m shape modes. A point is taken as the complex number row + i·column.
"""

import numpy as np

from workbench.geometry.sampling import kernel, kernel_part

_POSE_MODES = 4
_DAMPING = 1e-9  # keeps the system solvable when neither image nor prior constrains a parameter


@kernel
def compose(
    points: np.ndarray,
    mean: np.ndarray,
    basis: np.ndarray,
    slopes: np.ndarray,
    hessian: np.ndarray,
    gradient: np.ndarray,
    prior: float,
    centre: np.ndarray,
    precision: np.ndarray,
    pin_indices: np.ndarray,
    pin_positions: np.ndarray,
    pin_weights: np.ndarray,
) -> np.ndarray:
    """The points (n, 2) after the step that the image asks for, weighed against a shape prior and pins.

    The prior has a `centre` (m,) and a `precision` (m, m), and counts `prior` times. `pin_weights` (k, 2, 2) are
    the pins' precisions.
    """
    size = len(basis)
    moves, effects, gap = _linearise(points, mean, basis, slopes)
    for i in range(len(centre)):
        gap[0, i] -= centre[i]
    weighted = _products(effects, precision)
    matrix = _products(weighted, effects)
    step = _products(gap, weighted)
    for i in range(size):
        step[0, i] = prior * step[0, i] + gradient[i]
        for j in range(size):
            matrix[i, j] = prior * matrix[i, j] + hessian[i, j]
        for pin in range(len(pin_indices)):
            index = pin_indices[pin]
            for axis in range(2):
                pull = moves[i, 2 * index] * pin_weights[pin, 0, axis]
                pull += moves[i, 2 * index + 1] * pin_weights[pin, 1, axis]
                step[0, i] += pull * (points[index, axis] - pin_positions[pin, axis])
                for j in range(size):
                    matrix[i, j] += pull * moves[j, 2 * index + axis]
    _solve(matrix, step)

    moved = np.empty((len(points), 2))
    for i in range(len(points)):
        for axis in range(2):
            place = points[i, axis]
            for mode in range(size):
                place -= step[0, mode] * moves[mode, 2 * i + axis]
            moved[i, axis] = place
    return _nearest_shape(moved, mean, basis)


@kernel_part
def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T`."""
    out = np.empty((len(left), len(right)))
    for i in range(len(left)):
        for j in range(len(right)):
            total = 0.0
            for k in range(left.shape[1]):
                total += left[i, k] * right[j, k]
            out[i, j] = total
    return out


@kernel_part
def _undo_pose(points: np.ndarray, mean: np.ndarray) -> tuple[complex, complex, complex, np.ndarray]:
    """The factor that poses `mean` on `points`, its inverse, their centre, and the offsets (1, 2n) left over."""
    centre = 0j
    overlap = 0j
    norm = 0.0
    for i in range(len(mean)):
        point = complex(points[i, 0], points[i, 1])
        centre += point * (1 / len(mean))
        overlap += complex(mean[i, 0], -mean[i, 1]) * point
        norm += mean[i, 0] * mean[i, 0] + mean[i, 1] * mean[i, 1]
    factor = overlap * (1 / norm) if overlap != 0 else 1 + 0j
    inverse = factor.conjugate() * (1 / (factor * factor.conjugate()).real)
    offsets = np.empty((1, 2 * len(mean)))
    for i in range(len(mean)):
        upright = (complex(points[i, 0], points[i, 1]) - centre) * inverse
        offsets[0, 2 * i] = upright.real - mean[i, 0]
        offsets[0, 2 * i + 1] = upright.imag - mean[i, 1]
    return factor, inverse, centre, offsets


@kernel_part
def _linearise(
    points: np.ndarray, mean: np.ndarray, basis: np.ndarray, slopes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What a step along each row of `basis`, in the reference frame, does to `points` (n, 2).

    Returns their moves (4 + m, 2n), the changes of their shape parameters (4 + m, m), and those parameters (1, m).
    `slopes` is as `Frame.slopes`.
    """
    count = len(points)
    _, inverse, _, offsets = _undo_pose(points, mean)
    by_axis = np.empty((2, count))
    norm = 0.0
    for i in range(count):
        by_axis[0, i] = points[i, 0]
        by_axis[1, i] = points[i, 1]
        norm += mean[i, 0] * mean[i, 0] + mean[i, 1] * mean[i, 1]
    # A step moves each landmark through the current warp's local affine map.
    local = _products(by_axis, slopes.reshape(2 * count, count))
    moves = np.empty((len(basis), 2 * count))
    changes = np.empty((len(basis), 2 * count))
    for mode in range(len(basis)):
        absorbed = 0j
        for i in range(count):
            down = basis[mode, 2 * i]
            across = basis[mode, 2 * i + 1]
            moves[mode, 2 * i] = down * local[0, 2 * i] + across * local[0, 2 * i + 1]
            moves[mode, 2 * i + 1] = down * local[1, 2 * i] + across * local[1, 2 * i + 1]
            absorbed += complex(mean[i, 0], -mean[i, 1]) * complex(moves[mode, 2 * i], moves[mode, 2 * i + 1])
        # The part of a move that only turns or scales the object is no change of shape, so the prior ignores it.
        absorbed *= 1 / norm
        for i in range(count):
            move = complex(moves[mode, 2 * i], moves[mode, 2 * i + 1])
            change = (move - absorbed * complex(offsets[0, 2 * i], offsets[0, 2 * i + 1])) * inverse
            changes[mode, 2 * i] = change.real
            changes[mode, 2 * i + 1] = change.imag
    modes = basis[_POSE_MODES:]
    return moves, _products(changes, modes), _products(offsets, modes)


@kernel_part
def _solve(matrix: np.ndarray, side: np.ndarray) -> None:
    """Replace `side` (1, size) with `matrix⁻¹ side`. The matrix is overwritten."""
    size = len(matrix)
    for i in range(size):
        matrix[i, i] += _DAMPING * matrix[i, i] + _DAMPING
    # Gauss-Jordan elimination, which needs no pivoting as the matrix is positive definite.
    for i in range(size):
        for j in range(size):
            if j != i:
                ratio = matrix[j, i] / matrix[i, i]
                side[0, j] -= ratio * side[0, i]
                for k in range(i, size):
                    matrix[j, k] -= ratio * matrix[i, k]
    for i in range(size):
        side[0, i] /= matrix[i, i]


@kernel_part
def _nearest_shape(points: np.ndarray, mean: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The shape (n, 2) of the model, in the pose of `points`, that lies nearest to them."""
    factor, _, centre, offsets = _undo_pose(points, mean)
    modes = basis[_POSE_MODES:]
    parameters = _products(offsets, modes)
    out = np.empty((len(mean), 2))
    for i in range(len(mean)):
        upright = complex(mean[i, 0], mean[i, 1])
        for mode in range(len(modes)):
            upright += parameters[0, mode] * complex(modes[mode, 2 * i], modes[mode, 2 * i + 1])
        posed = upright * factor + centre
        out[i, 0] = posed.real
        out[i, 1] = posed.imag
    return out

"""Poses: 3×3 matrices that act on (row, column) points. A pose may reflect."""

import numpy as np


def as_complex(points: np.ndarray) -> np.ndarray:
    """Points (..., 2) as row + i·column, where a turn and a scaling are one multiplication."""
    return np.ascontiguousarray(points, dtype=np.float64).view(np.complex128)[..., 0]


def transform(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where a pose takes points (..., 2)."""
    return points @ pose[:2, :2].T + pose[:2, 2]


def _matrix(factor: complex, shift: complex) -> np.ndarray:
    return np.array(
        [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag], [0, 0, 1]]
    )


def make_pose(
    scale: float = 1.0,
    angle: float = 0.0,
    shift: np.ndarray | tuple[float, float] = (0.0, 0.0),
    about: np.ndarray | tuple[float, float] = (0.0, 0.0),
) -> np.ndarray:
    """Scale and turn (radians, anticlockwise on screen) about a point, then shift."""
    factor = scale * np.exp(1j * angle)
    centre = complex(*about)
    return _matrix(factor, centre - factor * centre + complex(*shift))


def mirror_pose(width: int) -> np.ndarray:
    """The pose that flips an image `width` pixels wide from left to right. It is its own inverse."""
    return np.array([[1.0, 0, 0], [0, -1, width - 1], [0, 0, 1]])


def similarity(source: np.ndarray, target: np.ndarray, mirrored: bool = False) -> np.ndarray:
    """The shift, turn and scaling that take `source` nearest to `target`, both (n, 2).

    If `mirrored`, the pose also reflects.
    """
    if mirrored:
        return similarity(reflected(source, True), target) * (1, -1, 1)
    sources = as_complex(source)
    targets = as_complex(target)
    source_centre = complex(np.add.reduce(sources)) / len(sources)
    target_centre = complex(np.add.reduce(targets)) / len(targets)
    centred = sources - source_centre
    factor = complex(np.vdot(centred, targets) / np.vdot(centred, centred))
    return _matrix(factor, target_centre - factor * source_centre)


def weighted_similarity(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray, mirrored: bool = False
) -> np.ndarray:
    """As `similarity`, where each point counts by its weight (n,)."""
    if mirrored:
        return weighted_similarity(reflected(source, True), target, weights) * (1, -1, 1)
    sources = as_complex(source)
    targets = as_complex(target)
    shares = weights / weights.sum(dtype=np.float64)
    source_centre = complex(shares @ sources)
    centred = sources - source_centre
    weighted = shares * centred
    factor = complex(np.vdot(weighted, targets) / np.vdot(weighted, centred))
    return _matrix(factor, complex(shares @ targets) - factor * source_centre)


def invert(pose: np.ndarray) -> np.ndarray:
    """The inverse pose, several times quicker than a general inverse."""
    (a, b, down), (c, d, across), _ = pose.tolist()
    scale = 1 / (a * d - b * c or np.nan)
    return np.array(
        [
            [d * scale, -b * scale, (b * across - d * down) * scale],
            [-c * scale, a * scale, (c * down - a * across) * scale],
            [0, 0, 1],
        ]
    )


def _determinant(pose: np.ndarray) -> float:
    return float(pose.item(0, 0) * pose.item(1, 1) - pose.item(0, 1) * pose.item(1, 0))


def is_mirrored(pose: np.ndarray) -> bool:
    """Whether a pose reflects."""
    return _determinant(pose) < 0


def pose_scale(pose: np.ndarray) -> float:
    """The factor by which a pose scales lengths."""
    return abs(_determinant(pose)) ** 0.5


def pose_angle(pose: np.ndarray) -> float:
    """How far a pose turns the row axis, in radians, anticlockwise on screen."""
    return float(np.arctan2(pose[1, 0], pose[0, 0]))


def object_size(points: np.ndarray) -> float:
    """The mean of the sides of the box around the points, leaving out NaN."""
    by_axis = np.ascontiguousarray(np.transpose(points))  # numpy is slow to reduce across pairs
    height, width = (np.fmax.reduce(by_axis, 1) - np.fmin.reduce(by_axis, 1)).tolist()
    return float(height + width) / 2


def reflected(points: np.ndarray, mirrored: bool) -> np.ndarray:
    """If `mirrored`, the mirror image of a shape, for uses that ignore where it lies. Twice gives it back."""
    return points * (1, -1 if mirrored else 1)


def flip_columns(points: np.ndarray, width: int) -> np.ndarray:
    """Where points lie once an image `width` pixels wide is flipped left to right."""
    return points * (1, -1) + (0, width - 1)


def perturb_pose(
    points: np.ndarray, size: float, rng: np.random.Generator, amount: float = 0.05
) -> np.ndarray:
    """Move points by up to `amount` of `size`, `amount` in scale, and 100·`amount` degrees."""
    shift = rng.uniform(-amount, amount, 2) * size
    scale = 1 + rng.uniform(-amount, amount)
    angle = np.deg2rad(100 * rng.uniform(-amount, amount))
    return transform(make_pose(scale, angle, shift, points.mean(axis=0)), points)

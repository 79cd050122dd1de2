"""Generalised Procrustes analysis."""

import numpy as np

from workbench.geometry.pose import as_complex, object_size, similarity, transform, weighted_similarity

_COLLINEAR = 0.003  # of `thinness`: a thinner shape is under a pixel wide in a reference frame
_REWEIGHTINGS = 5  # rounds of aligning and weighing in `steadiness`
# Both are added to each landmark's variance. Without them, all the weight would go to the two steadiest landmarks.
_STEADY_FLOOR = 0.3  # of the median variance
_STEADY = 0.02  # a standard deviation, as a share of the object's size
_MOST_ROUNDS = 50  # of alignment; the mean usually settles within five


def align(source: np.ndarray, target: np.ndarray, mirrored: bool = False) -> np.ndarray:
    """`source`, or its mirror image, in the pose nearest to `target`, judged on the points that both have."""
    shared = np.isfinite(source + target).all(axis=1)
    return transform(similarity(source[shared], target[shared], mirrored), source)


def to_tangent(shape: np.ndarray, mean_shape: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """`shape` with its pose undone, so that it differs from the mean by no shift, turn or scaling.

    With `weights` (n,), each landmark counts toward the pose by its weight.
    """
    known = np.isfinite(shape).all(axis=1)
    if weights is None:
        pose = similarity(mean_shape[known], shape[known])
    else:
        pose = weighted_similarity(mean_shape[known], shape[known], weights[known])
    return transform(np.linalg.inv(pose), shape)


def procrustes_mean(shapes: np.ndarray) -> np.ndarray:
    """The mean of shapes (count, n, 2), which may lack points: centred, of size 1, at their mean turn."""
    known = np.isfinite(shapes).all(axis=2)
    mean = shapes[known.sum(axis=1).argmax()]
    for _ in range(_MOST_ROUNDS):
        overlapping = (known & np.isfinite(mean).all(axis=1)).sum(axis=1) >= 2
        aligned = np.array([align(shape, mean) for shape in shapes[overlapping]])
        previous = mean
        mean = np.ma.masked_invalid(aligned).mean(axis=0).filled(np.nan)
        mean = (mean - np.nanmean(mean, axis=0)) / object_size(mean)
        if np.allclose(mean, previous, atol=1e-6):
            break
    turns = np.array(
        [
            complex(*similarity(mean[each], shape[each])[:2, 0])
            for shape, each in zip(shapes, known, strict=True)
        ]
    )
    upright = as_complex(mean) * np.exp(1j * np.angle((turns / abs(turns)).sum()))
    mean = np.column_stack([upright.real, upright.imag])
    return mean / object_size(mean)


def steadiness(shapes: np.ndarray, mean_shape: np.ndarray) -> np.ndarray:
    """Weights (n,) of mean 1 for aligning shapes (count, n, 2) by the body, and not by the limbs that move on it."""
    weights = np.ones(len(mean_shape))
    for _ in range(_REWEIGHTINGS):
        variances = np.var([to_tangent(shape, mean_shape, weights) for shape in shapes], axis=0).sum(axis=1)
        weights = 1 / (variances + _STEADY_FLOOR * np.median(variances) + _STEADY**2)
    return weights / weights.mean()


def similarity_modes(mean_shape: np.ndarray) -> np.ndarray:
    """Orthonormal rows (4, 2n) that scale, turn and shift the mean shape (Matthews and Baker, 4.2.1)."""
    centred = mean_shape - mean_shape.mean(axis=0)
    ones = np.ones_like(centred)
    modes = np.array([centred, centred[:, ::-1] * (-1, 1), ones * (1, 0), ones * (0, 1)]).reshape(4, -1)
    return modes / np.linalg.norm(modes, axis=1, keepdims=True)


def thinness(points: np.ndarray) -> float:
    """The spread across the points' main axis over the spread along it: 0 when they are collinear."""
    centred = as_complex(points)
    centred = centred - np.add.reduce(centred) / len(centred)
    # The two principal variances have this sum and difference.
    total = float(np.vdot(centred, centred).real)
    difference = abs(complex(centred @ centred))
    return (max(total - difference, 0) / (total + difference)) ** 0.5 if total else 0.0


def is_collinear(points: np.ndarray) -> bool:
    """Whether points (n, 2) lie so nearly in a line that they enclose no area. Two always do."""
    return not thinness(points) > _COLLINEAR

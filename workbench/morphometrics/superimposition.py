"""Generalised Procrustes analysis with every shape held at centroid size 1 (Rohlf and Slice, 1990).

Shapes are arrays (specimens, landmarks, 2). Inside, a point is a complex number, so a turn is a product.
"""

import numpy as np

MAX_ROUNDS = 200  # only a guard: real samples settle in under ten
SETTLED = 1e-12  # a Procrustes distance; a mean that moves less in a round has settled


def _complex(shapes: np.ndarray) -> np.ndarray:
    return shapes[..., 0] + 1j * shapes[..., 1]


def _real(shapes: np.ndarray) -> np.ndarray:
    return np.stack([shapes.real, shapes.imag], axis=-1)


def centroid_sizes(shapes: np.ndarray) -> np.ndarray:
    """The root of the summed squared distances from the centroid, for shapes (..., landmarks, 2)."""
    return np.linalg.norm(shapes - shapes.mean(axis=-2, keepdims=True), axis=(-2, -1))


def preshapes(shapes: np.ndarray) -> np.ndarray:
    """Shapes (..., landmarks, 2), centred and scaled to centroid size 1."""
    return (shapes - shapes.mean(axis=-2, keepdims=True)) / centroid_sizes(shapes)[..., None, None]


def mirror_images(shapes: np.ndarray, which: np.ndarray) -> np.ndarray:
    """Shapes (specimens, landmarks, 2), with left and right exchanged in those that the mask marks."""
    return np.where(which[:, None, None], shapes * (1, -1), shapes)


def turned_to(shapes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Centred shapes (..., landmarks, 2), each turned to lie nearest to `target`."""
    points = _complex(shapes)
    overlaps = (points.conj() * _complex(target)).sum(axis=-1, keepdims=True)
    return _real(points * np.exp(1j * np.angle(overlaps)))


def superimpose(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Complete shapes at size 1 and turned to their mean, and that mean, which lies as they usually do."""
    unturned = preshapes(shapes)
    mean = unturned[0]
    for _ in range(MAX_ROUNDS):
        previous = mean
        mean = preshapes(turned_to(unturned, mean).mean(axis=0))
        if np.linalg.norm(mean - previous) < SETTLED:
            break
    mean = turned_to(mean, unturned.mean(axis=0))
    return turned_to(unturned, mean), mean


def tangent_coordinates(aligned: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Superimposed shapes, projected at right angles onto the plane that touches shape space at `mean`."""
    along_mean = (aligned * mean).sum(axis=(1, 2), keepdims=True)
    return aligned + (1 - along_mean) * mean


def _fitted(shapes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each shape shifted, turned and scaled onto `target`, by the points that both have."""
    points = _complex(shapes)
    goals = np.broadcast_to(_complex(target), points.shape)
    shared = np.isfinite(points + goals)
    with np.errstate(invalid="ignore", divide="ignore"):  # with under two shared points, the result is NaN
        counts = shared.sum(axis=1, keepdims=True)
        points = points - points.sum(axis=1, where=shared, keepdims=True) / counts
        centres = goals.sum(axis=1, where=shared, keepdims=True) / counts
        goals = goals - centres
        overlaps = (points.conj() * goals).sum(axis=1, where=shared)
        squares = (abs(points) ** 2).sum(axis=1, where=shared)
        return _real(points * (overlaps / squares)[:, None] + centres)


def mean_despite_gaps(shapes: np.ndarray) -> np.ndarray:
    """The mean, of size 1, of shapes that may have NaN points. Each landmark must be in one of them."""
    mean = shapes[np.isfinite(shapes).sum(axis=(1, 2)).argmax()]
    for _ in range(MAX_ROUNDS):
        previous = mean
        mean = np.ma.masked_invalid(_fitted(shapes, mean)).mean(axis=0).filled(np.nan)
        known = np.isfinite(mean[:, 0])
        mean[known] = preshapes(mean[known])
        if np.linalg.norm(mean - previous) < np.sqrt(SETTLED):
            break
    return mean

"""Which training examples are mirror images of the others, and whether an object is its own mirror image."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_gradient_magnitude
from scipy.spatial.distance import cdist

from workbench.contracts.training import Annotated
from workbench.data.scheme import Scheme
from workbench.geometry.mirror_images import (
    COMPARED,
    are_thin,
    compared_among,
    find_mirrored_shapes,
    minority_hand,
)
from workbench.geometry.pose import as_complex, make_pose, similarity, transform
from workbench.geometry.procrustes import align, procrustes_mean, to_tangent
from workbench.geometry.sampling import crop

MOST_MATCHED = 200
"""Landmarks that are quick to match one to one. The time grows with the cube of their number."""

_CLEARLY_ALIKE = 0.1  # how much better a thin object's picture must correlate when flipped
_SYMMETRIC = 0.09  # of the object's size: the farthest that a landmark lies from its partner's mirror image
_MATCHING_ROUNDS = 3  # of pairing landmarks and aligning the pairs in turn
_SYMMETRIC_LOOK = 0.8  # of the correlation between pictures, that they must keep when one is flipped
_SIZE = 40  # pixels across the object in those pictures
_MARGIN = 0.35  # of the object's size, as a symmetric outline may lie in surroundings that are not


def find_mirrored(examples: Sequence[Annotated]) -> np.ndarray:
    """Which examples (count,) show the mirror image of what most show. Their points may be NaN.

    Thin objects are told by their pictures, which say more than their points.
    """
    shapes = np.array([each.points for each in examples])
    if not are_thin(shapes):
        return find_mirrored_shapes(shapes)
    mean = procrustes_mean(shapes)
    if np.isnan(mean).any():
        return np.zeros(len(shapes), bool)
    others = [examples[index] for index in compared_among(len(shapes))]
    same, flipped = _correlations(examples, others, mean, _axis_mirror(mean))
    return minority_hand((same - flipped) / _CLEARLY_ALIKE)


def with_mirror_pairs(scheme: Scheme, examples: Sequence[Annotated], mean_shape: np.ndarray) -> Scheme:
    """The scheme, with the pairs that the examples show if it names none and the object is symmetric."""
    if scheme.mirror_pairs or len(examples) < 2:
        return scheme
    chosen = examples[:: 1 + len(examples) // COMPARED]
    shapes = [mean_shape]
    if len(mean_shape) <= MOST_MATCHED:
        shapes += [to_tangent(each.points, mean_shape) for each in chosen]
    apart = ~np.eye(len(chosen), dtype=bool)
    for across in (False, True):
        mirror = _axis_mirror(mean_shape, across)
        # Five turned heads have a lopsided mean, so the most symmetric shape of any names the pairs.
        gap, partners = min((_partners(shape, mirror) for shape in shapes), key=lambda found: found[0])
        if gap > _SYMMETRIC:
            continue
        same, flipped = (each[apart].mean() for each in _correlations(chosen, chosen, mean_shape, mirror))
        if same > 0 and flipped > _SYMMETRIC_LOOK * same:
            pairs = tuple((scheme.names[a], scheme.names[b]) for a, b in enumerate(partners) if a < b)
            return scheme.model_copy(update={"mirror_pairs": pairs})
    return scheme


def _partners(shape: np.ndarray, mirror: np.ndarray) -> tuple[float, np.ndarray]:
    """How far (at most) a shape's landmarks are from their partners' mirror images, and those partners (n,)."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    flipped = transform(mirror, shape)
    moved = flipped
    for _ in range(_MATCHING_ROUNDS):
        squares = cdist(shape, moved, "sqeuclidean")
        landmarks, partners = linear_sum_assignment(squares + squares.T)
        moved = transform(similarity(flipped[partners], shape), flipped)
    mutual = (partners[partners] == landmarks).all()
    return (float(np.linalg.norm(moved[partners] - shape, axis=1).max()) if mutual else np.inf), partners


def _axis_mirror(mean_shape: np.ndarray, across: bool = False) -> np.ndarray:
    """The pose that reflects a centred shape in its long axis, or in the one `across` that."""
    angle = np.angle(np.square(as_complex(mean_shape)).sum()) + (np.pi if across else 0)
    return make_pose(angle=angle) @ np.diag([1.0, -1.0, 1.0])


def _correlations(
    examples: Sequence[Annotated], others: Sequence[Annotated], mean_shape: np.ndarray, mirror: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of upright pictures (examples, others): as they are, and with the others' reflected by `mirror`."""
    low = mean_shape.min(axis=0) - _MARGIN
    rows, columns = ((np.ptp(mean_shape, axis=0) + 2 * _MARGIN) * _SIZE).astype(int)
    to_mean = make_pose(1 / _SIZE, shift=low)

    def picture(example: Annotated, pose: np.ndarray) -> np.ndarray:
        to_image = similarity(mean_shape, align(mean_shape, example.points)) @ pose @ to_mean
        grey = crop(example.image, to_image, (rows, columns))[..., 0]
        # Edges, unlike shading, do not depend on which side the light came from.
        edges = gaussian_filter(np.sqrt(gaussian_gradient_magnitude(grey, 0.8)), 1.0).ravel()
        edges -= edges.mean()
        return edges / (np.linalg.norm(edges) + 1e-12)

    pictures = np.array([picture(each, np.eye(3)) for each in examples])
    same, flipped = (np.array([picture(each, pose) for each in others]) for pose in (np.eye(3), mirror))
    return pictures @ same.T, pictures @ flipped.T

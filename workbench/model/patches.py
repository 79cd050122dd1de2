"""Small patches around landmarks, by which the core can compare objects without any fitter's help."""

from collections.abc import Sequence

import numpy as np

from workbench.contracts.training import Annotated
from workbench.geometry.sampling import crop, sample_points
from workbench.geometry.upright import stand_upright

_SIZE = 48  # pixels across the object, for templates: a patch is then about a quarter of it
_TEMPLATE_IMAGES = 40  # are enough for a mean
_RADIUS = 5  # pixels from a patch's centre to its side
_OFFSETS = np.indices((2 * _RADIUS + 1,) * 2, np.float32).reshape(2, -1) - _RADIUS
_MARGIN = 0.2  # of the object's size: room for a shape that is not the mean


def landmark_patches(
    image: np.ndarray, points: np.ndarray, mean_shape: np.ndarray, size: float, mirrored: bool = False
) -> np.ndarray:
    """Grey patches (n, 121), each less its mean, with the object upright and `size` pixels across.

    `image` is an `as_image` array, and `points` (n, 2) has no NaN.
    """
    border = _MARGIN * size + _RADIUS
    landmarks = (mean_shape - np.minimum.reduce(mean_shape)) * size + border
    rows, columns = (np.maximum.reduce(landmarks) + border).tolist()
    pose, centres = stand_upright(landmarks, points, mirrored)
    # The long axis comes last, where numpy is several times quicker than over pairs.
    places = centres.T.astype(np.float32)[:, :, None] + _OFFSETS[:, None]
    patches = sample_points(crop(image, pose, (int(rows), int(columns))), places.transpose(1, 2, 0))[..., 0]
    return patches - patches.sum(axis=1, keepdims=True) / patches.shape[1]


def unit_length(patches: np.ndarray) -> np.ndarray:
    """Patches (..., n, length) scaled to a total length of 1, so that products of two are correlations.

    Each counts about equally, but one with little contrast counts less, as it is mostly noise.
    """
    lengths = np.sqrt(np.vecdot(patches, patches))
    gains = 1 / (lengths + 0.3 / lengths.shape[-1] * lengths.sum(axis=-1, keepdims=True) + 1e-12)
    evened = gains * lengths
    return patches * (gains / (np.sqrt(np.vecdot(evened, evened))[..., None] + 1e-12))[..., None]


def mean_patches(examples: Sequence[Annotated], mean_shape: np.ndarray) -> np.ndarray:
    """The templates (n, 121) of some training crops, to a total length of 1."""
    chosen = examples[:: 1 + len(examples) // _TEMPLATE_IMAGES]
    patches = np.array([landmark_patches(each.image, each.points, mean_shape, _SIZE) for each in chosen])
    return unit_length(unit_length(patches).mean(axis=0))


def patch_correlations(
    image: np.ndarray, points: np.ndarray, mean_shape: np.ndarray, templates: np.ndarray, mirrored: bool
) -> np.ndarray:
    """How well the patch at each of `points` (n, 2) matches its template. Their mean is the correlation of all."""
    patches = unit_length(landmark_patches(image, points, mean_shape, _SIZE, mirrored))
    return len(points) * np.vecdot(patches, templates)

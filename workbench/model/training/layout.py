"""Whether landmarks mark one object, or a scene whose parts have no pose in common; and what those parts are.

It is judged from the points alone. Shapes are arrays (count, n, 2) in the images' pixels, with NaN where unknown.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from workbench.contracts.training import Scene
from workbench.geometry.mirror_images import compared_among
from workbench.geometry.pose import as_complex, object_size

# These three are Procrustes distances between two images' shapes. Leaves and faces are about 0.2 apart, walking animals
# 0.35, and a paw that leaves a lever 0.7.
_LIMBER = 0.25  # past this, a pose from the landmarks is less exact than that of a fixed camera
_LOOSE = 0.42  # past this, it means little
_SHAPELESS = 0.5  # and past this, nothing: a walking animal's limbs seldom move so far
# Turning and scaling explain nothing if shapes are only this much farther apart without them.
_NO_BETTER = 1.12
_UNTURNED = 0.2  # radians: the deviation of a line between two landmarks that keeps its direction
_STILL = 0.04  # of the object's size: the deviation of a landmark that keeps its place in the frame
_JOINED = 0.05  # of the object's size: the deviation of the distance between two landmarks of one part
# Of the frame, that a scene's landmarks must range over; a smaller one needs a closer view.
_LEAST_SHARE = 0.3
_LEAST_SHARE_IF_SHAPELESS = 0.1  # as a closer view needs a pose, which these lack
_FEWEST_IMAGES = 3  # with fewer, one odd pose would decide


def find_scene(shapes: np.ndarray, frames: Sequence[tuple[int, int]]) -> Scene | None:
    """The scene that the shapes show in images of these (rows, columns), or None if they show one object.

    A scene is a limber subject before a fixed camera, or parts that move apart.
    """
    if len(shapes) < _FEWEST_IMAGES:
        return None
    compared = compared_among(len(shapes))
    frame = Counter(frames).most_common(1)[0][0]
    zooms = np.array([Scene(frame, 1).size_in(frames[index]) for index in compared])
    shapes = shapes[compared] / zooms[:, None, None]
    share = object_size(shapes.reshape(-1, 2)) / np.sqrt(np.prod(frame))
    scene = Scene(frame, object_size(centred_mean(shapes)))
    posed, in_either_hand, shifted = _distances(shapes)

    # A paw that circles a lever seems to turn the whole shape, but the lever shows that nothing has turned.
    is_shapeless = shapes.shape[1] > 2 and in_either_hand > _SHAPELESS
    if is_shapeless and share > _LEAST_SHARE_IF_SHAPELESS and _keeps_a_direction(shapes):
        return scene
    if share < _LEAST_SHARE:
        return None
    if _is_several_objects(shapes) or (in_either_hand > _LOOSE and shifted < _NO_BETTER * posed):
        return scene
    # A pose that explains less than it would by chance only follows the landmarks that move most.
    if in_either_hand > _LIMBER and shifted < posed:
        return scene
    # Two close landmarks whose distance varies, as on a paw, say nothing of how large a view they need.
    if shapes.shape[1] == 2 and posed > _LIMBER and scene.size < _LEAST_SHARE**2 * np.sqrt(np.prod(frame)):
        return scene
    places = np.ma.masked_invalid(as_complex(shapes))
    is_still = (places.count(axis=0) >= _FEWEST_IMAGES) & (places.std(axis=0, ddof=1) < _STILL * scene.size)
    is_fixed = is_still.filled(False).sum() >= 2 and shifted < _NO_BETTER * posed
    return scene if is_fixed and posed > _LIMBER else None


def find_parts(shapes: np.ndarray) -> list[np.ndarray]:
    """The groups of a scene's landmarks that have a pose of their own, by which they can be refined."""
    shapes = shapes[compared_among(len(shapes))]
    if _distances(shapes)[1] <= _LOOSE and not _is_several_objects(shapes):
        return [np.arange(shapes.shape[1])]
    # A part must be wider than its landmarks' errors, and some image must show it whole.
    least = 2 * _JOINED * object_size(centred_mean(shapes))
    return [
        part
        for part in _joined(shapes)
        if np.isfinite(shapes[:, part]).all(axis=(1, 2)).any()
        and object_size(centred_mean(shapes[:, part])) > least
    ]


def centred_mean(shapes: np.ndarray) -> np.ndarray:
    """The mean (n, 2) of shapes that are aligned by shifting alone, so that hidden landmarks do not bend it."""
    masked = np.ma.masked_invalid(shapes)
    mean = masked.mean(axis=0)
    for _ in range(5):
        mean = (masked - (masked - mean).mean(axis=1, keepdims=True)).mean(axis=0)
    return (mean - mean.mean(axis=0)).filled(np.nan)


def _is_several_objects(shapes: np.ndarray) -> bool:
    """Whether the landmarks fall into stiff groups that together have no shape."""
    parts = _joined(shapes)
    if len(parts) == 1 or any(_distances(shapes[:, part])[0] > _LIMBER for part in parts if len(part) > 2):
        return False
    # A lone landmark may be just the tip of a limb, so it takes more to show that one is an object of its own.
    lone = sum(len(part) == 1 for part in parts)
    return lone <= 1 and _distances(shapes)[1] > (_LOOSE if lone else (_LIMBER + _LOOSE) / 2)


def _keeps_a_direction(shapes: np.ndarray) -> bool:
    """Whether the line between some two landmarks, which most images show, points the same way in all of them."""
    places = as_complex(shapes)
    for index in range(1, places.shape[1]):
        directions = np.angle(places[:, :index] - places[:, [index]])
        is_shown = np.isfinite(directions).sum(axis=0) >= max(_FEWEST_IMAGES, 0.75 * len(shapes))
        agreement = np.abs(np.nanmean(np.exp(1j * directions[:, is_shown]), axis=0))
        if (agreement > np.cos(_UNTURNED)).any():
            return True
    return False


def _distances(shapes: np.ndarray) -> tuple[float, float, float]:
    """The mean distance between two shapes over their size: when posed, when also free to reflect, and when shifted.

    A pose can explain part of any difference, the more so among few landmarks, which is allowed for.
    """
    first, second = as_complex(shapes)[np.array(np.triu_indices(len(shapes), 1))]
    shared = np.isfinite(first + second)
    counts = shared.sum(axis=1)
    # A pair that lacks many landmarks may lack the very ones that move apart.
    usable = counts >= max(min(3, shapes.shape[1]), 0.75 * counts.max())
    if not usable.any():
        return 0.0, 0.0, 0.0
    first, second = (np.ma.masked_array(each, ~shared)[usable] for each in (first, second))
    first, second = ((each - each.mean(axis=1, keepdims=True)).filled(0) for each in (first, second))
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1) + 1e-12
    shifted = float((np.linalg.norm(first - second, axis=1) / np.sqrt(lengths)).mean())
    if shapes.shape[1] == 2:
        # Any two landmarks have the same shape, so all that can show them apart is a changing distance.
        stretch = float(np.abs(np.log(np.linalg.norm(first, axis=1) ** 2 / lengths + 1e-12)).mean())
        return max(stretch, shifted) if stretch > _LOOSE else stretch, stretch, shifted

    def left(overlaps: np.ndarray) -> float:
        freedom = counts[usable] / (counts[usable] - 2)
        return float(np.sqrt(np.maximum(1 - (overlaps / lengths) ** 2, 0) * freedom).mean())

    same = np.abs((first.conj() * second).sum(axis=1))
    return left(same), left(np.maximum(same, np.abs((first * second).sum(axis=1)))), shifted


def _joined(shapes: np.ndarray) -> list[np.ndarray]:
    """The groups of landmarks that are chained together by steady distances."""
    places = np.ma.masked_invalid(as_complex(shapes))
    size = np.median([object_size(each) for each in shapes])
    # One landmark at a time, since all pairs of thousands would take gigabytes.
    deviations = (abs(places - each[:, None]).std(axis=0, ddof=1).filled(np.inf) for each in places.T)
    is_joined = np.array([each < _JOINED * size for each in deviations])
    count, groups = connected_components(is_joined, directed=False)
    return [np.flatnonzero(groups == group) for group in range(count)]

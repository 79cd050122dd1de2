"""Pairing the specimens of two passes over the same images."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from os.path import abspath
from pathlib import PurePosixPath

import numpy as np

from workbench.data.example import Example, Key
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.mirror_images import hand_agreement
from workbench.geometry.pose import object_size
from workbench.morphometrics.traces import onto_curves

# Two passes mark the same object if their points lie nearer than this on average, as a share of its size.
# Neighbours that touch lie about 1 apart.
_SAME_OBJECT = 0.5


def as_pass_of(first: ImageSet, second: ImageSet) -> ImageSet:
    """Those of `second`'s examples that are also in `first`, under `first`'s keys, landmarks, labels and scales.

    Images are paired by their paths or, if no path is shared, by their names. The objects in an image are paired
    by where they lie, whatever they are called. Raises WorkbenchError if the sets have nothing in common.
    """
    if not {*first.scheme.names} <= {*second.scheme.names}:
        second = onto_curves(second, first.scheme)
    order = _landmark_order(first, second)
    identities: list[Callable[[ImageSet, Key], str]] = [
        lambda images, key: abspath(images.path(key)),  # noqa: PTH100 (it may not exist)
        lambda images, key: key.image,  # a copy of the folder
        lambda images, key: PurePosixPath(key.image).name,
    ]
    for identity in identities:
        own = _by_frame(first, identity)
        other = _by_frame(second, identity)
        twins = [
            _like(*pair)
            for frame in own
            if frame in other
            for pair in _paired(own[frame], [example.rearranged(order) for example in other[frame]])
        ]
        if twins:  # a looser match could only add different images that share a name
            return replace(first, examples=tuple(twins), name=second.name)
    raise WorkbenchError(f"{first.name} and {second.name} have no image in common.")


def _by_frame(
    images: ImageSet, identity: Callable[[ImageSet, Key], str]
) -> dict[tuple[str, int], list[Example]]:
    """The objects of each frame, but for images that `identity` does not tell from another."""
    frames = defaultdict(list)
    for example in images:
        frames[identity(images, example.key), example.key.frame].append(example)
    return {frame: own for frame, own in frames.items() if len({each.key.image for each in own}) == 1}


def _paired(firsts: list[Example], seconds: list[Example]) -> list[tuple[Example, Example]]:
    """The objects of one frame that both passes have: by place, or by name where places say nothing."""
    if len(firsts) == len(seconds) == 1 and firsts[0].key.object == seconds[0].key.object:
        return [(firsts[0], seconds[0])]
    from scipy.optimize import linear_sum_assignment

    gaps = np.array([[_gap(first, second) for second in seconds] for first in firsts])
    best = zip(*linear_sum_assignment(gaps), strict=True)
    by_place = {row: column for row, column in best if gaps[row, column] < _SAME_OBJECT}
    unpaired = {
        each.key.object: each for column, each in enumerate(seconds) if column not in by_place.values()
    }
    pairs = []
    for row, first in enumerate(firsts):
        namesake = unpaired.get(first.key.object)
        if row in by_place:
            pairs.append((first, seconds[by_place[row]]))
        # With no pair by place, the objects were photographed again. One with no points has no place at all.
        elif namesake and (not by_place or np.isnan(first.points + namesake.points).all()):
            pairs.append((first, namesake))
    return pairs


def _gap(first: Example, second: Example) -> float:
    """The mean distance between two passes' points as a share of the object's size, and at most `_SAME_OBJECT`."""
    distances = np.linalg.norm(first.points - second.points, axis=1)
    if np.isnan(distances).all():
        return _SAME_OBJECT
    return min(float(np.nanmean(distances)) / max(object_size(first.points), 1e-9), _SAME_OBJECT)


def _landmark_order(first: ImageSet, second: ImageSet) -> np.ndarray:
    """Where the first's landmarks stand in the second: by name, or by position if either only has numbers."""
    order = first.scheme.positions_in(second.scheme)
    if (order >= 0).all():
        return order
    numbered = Scheme.numbered(len(order)).names
    if len(second.scheme) == len(order) and numbered in (first.scheme.names, second.scheme.names):
        return np.arange(len(order))
    lacking = first.scheme.names[int(order.argmin())]
    raise WorkbenchError(f"{second.name} lacks the landmark '{lacking}' of {first.name}.")


def _like(first: Example, second: Example) -> Example:
    """The second pass of a specimen, with the first's key and labels, and its scale if the second has none."""
    if second.pixel_size is None:
        second = replace(second, scale=first.scale, unit=first.unit, aspect=first.aspect)
    flipped = (
        second.mirrored != first.mirrored
        and hand_agreement(second.points[None], first.points[None]).item() < -1
    )
    return replace(second, key=first.key, labels=first.labels, mirrored=first.mirrored != flipped)

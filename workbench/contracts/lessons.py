"""What one training leaves for the next, so that a set which has grown by an image is not all learned again."""

from collections.abc import Hashable, Sequence
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np

# A lesson serves while it was learned from more than this share of the images. An older one would understate how
# good the model has become.
_LEAST_SHARE = 2 / 3


class Lesson(NamedTuple):
    """Something costly that an earlier training worked out, from most of the present images and from no other."""

    value: Any
    indices: np.ndarray  # (count,): each present image's index in that training, or -1 if it is new


class Lessons:
    """The lessons of a growing set. An image is known by an object that lasts for as long as it is unchanged.

    A lesson is never recalled once one of its images has been changed or removed, so a mistake leaves no trace.
    """

    def __init__(self) -> None:
        self._method: object = None
        self._kept: dict[Hashable, tuple[Sequence[object], Any]] = {}

    def under(self, method: object) -> Self:
        """The lessons for one training. If its `method` differs from the last one's, the earlier lessons are dropped."""
        if method != self._method:
            self._method = method
            self._kept = {}
        # A cancelled training may still be running, and must not add to the lessons of another method.
        return copy(self)

    def keep(self, key: Hashable, images: Sequence[object], value: Any) -> None:
        """Keep what was learned from these `images`, in place of any earlier value of the `key`."""
        self._kept[key] = images, value

    def recall(self, key: Hashable, images: Sequence[object]) -> Lesson | None:
        """What was kept under the `key`, if it still serves for these `images`."""
        earlier, value = self._kept.get(key, ((), None))
        places = {id(image): index for index, image in enumerate(earlier)}
        indices = np.array([places.get(id(image), -1) for image in images])
        has_all = np.count_nonzero(indices >= 0) == len(earlier)
        return Lesson(value, indices) if has_all and len(earlier) > _LEAST_SHARE * len(images) else None

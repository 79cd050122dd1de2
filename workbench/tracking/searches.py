"""When a search is worth its cost."""

from collections.abc import Sequence

import numpy as np

from workbench.geometry.footprint import Footprints, radius
from workbench.geometry.pose import make_pose, transform
from workbench.geometry.sampling import crop

_GLANCE_EVERY = 10  # frames between comparisons of the scene
_LONGEST_WAIT = 24  # glances between searches of a scene that keeps changing to no purpose
_CELLS = 64  # along the longer side of the picture that is compared, at least
_CELL = 0.7  # radii: at most this wide, so that an object fills several
_OWN_GROUND = 4.0  # deviations of a footprint, within which change is the object's own, or its shadow's
_CHANGED = 0.5  # of the contrast of the known objects, or else of the whole picture
_LEAST_CELLS = 3  # that must change


class Backoff:
    """Says yes at once, and then after waits that double up to `longest`."""

    def __init__(self, longest: int) -> None:
        self._longest = longest
        self._wait = 1
        self._left = 0

    def is_due(self) -> bool:
        """Count one occasion, and say whether it is the one."""
        self._left -= 1
        if self._left > 0:
            return False
        self._left = self._wait
        self._wait = min(2 * self._wait, self._longest)
        return True


class Scene:
    """The frame as it was when it was last searched. Where nothing has changed, nothing new can be found."""

    def __init__(self) -> None:
        self._picture: np.ndarray | None = None
        self._pose = np.eye(3)
        self._shapes: list[np.ndarray] = []
        self._frames = 0
        self._backoff = Backoff(_LONGEST_WAIT)

    def searched(self, image: np.ndarray, shapes: Sequence[np.ndarray], fruitful: bool) -> None:
        """Note a search of an `as_image` array, after which objects are known at `shapes`."""
        cell = max(min([max(image.shape[:2]) / _CELLS, *(_CELL * radius(each) for each in shapes)]), 1)
        rows, columns = np.maximum(np.array(image.shape[:2]) / cell, 2).astype(int)
        self._pose = make_pose(cell, shift=np.full(2, (cell - 1) / 2))
        self._picture = crop(image, self._pose, (rows, columns))[..., 0]
        self._shapes = list(shapes)
        self._frames = 0
        if fruitful:
            self._backoff = Backoff(_LONGEST_WAIT)

    def is_worth_searching(self, image: np.ndarray, shapes: Sequence[np.ndarray], is_urgent: bool) -> bool:
        """Whether to search the next frame, in which objects are known at `shapes`. Ask once a frame.

        If it `is_urgent`, any change is reason enough.
        """
        self._frames += 1
        if self._picture is None:
            return True
        if self._frames % _GLANCE_EVERY and not is_urgent:
            return False
        return self._has_changed(self._picture, image, shapes) and (is_urgent or self._backoff.is_due())

    def _has_changed(self, then: np.ndarray, image: np.ndarray, shapes: Sequence[np.ndarray]) -> bool:
        now = crop(image, self._pose, then.shape)[..., 0]
        change = now - then
        change = np.abs(change - np.median(change))
        if not shapes:
            return bool((change > _CHANGED * now.std()).sum() >= _LEAST_CELLS)
        places = transform(self._pose, np.moveaxis(np.indices(now.shape), 0, -1))
        distances = Footprints.of([*shapes, *self._shapes]).distances(places)
        contrast = now[distances[..., : len(shapes)].min(axis=-1) < _OWN_GROUND]
        least = _CHANGED * (contrast if contrast.size > 1 else now).std()
        return bool((change[distances.min(axis=-1) > _OWN_GROUND] > least).sum() >= _LEAST_CELLS)

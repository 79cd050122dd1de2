"""When a search is worth its cost."""

from collections.abc import Sequence

import numpy as np

from workbench.geometry.footprint import Footprints, radius
from workbench.geometry.pose import make_pose, transform
from workbench.geometry.sampling import crop

_LONGEST_WAIT = 32  # occasions between searches that find nothing
_GLANCE_EVERY = 10  # frames between comparisons of the scene. Whoever is found is then followed back.
_CELLS = 64  # along the longer side of the picture that is compared, at least
_CELL = 0.7  # radii: the widest cell, so that an object fills several
_OWN_GROUND = 4.0  # deviations of a footprint, within which a change is the object's own, or its shadow's
# The share of the contrast of the known objects, or else of the whole picture, by which a cell must change.
_CHANGED = 0.5
_LEAST_CELLS = 3  # that must change; fewer may be noise


class Backoff:
    """Says yes at once, and then after waits that double."""

    def __init__(self) -> None:
        self._wait = 1
        self._left = 0

    def is_due(self) -> bool:
        """Count one occasion, and say whether it is the one."""
        self._left -= 1
        if self._left > 0:
            return False
        self._left = self._wait
        self._wait = min(2 * self._wait, _LONGEST_WAIT)
        return True


class Lookout:
    """The frame as it was when it was last searched. Where nothing has changed, nothing new can be found."""

    def __init__(self) -> None:
        self._picture: np.ndarray | None = None
        self._pose = np.eye(3)
        self._shapes: list[np.ndarray] = []
        self._frames = 0
        self._backoff = Backoff()

    def searched(self, image: np.ndarray, shapes: Sequence[np.ndarray], is_fruitful: bool) -> None:
        """Note a search of an `as_image` array, after which objects are known at `shapes`."""
        cell = max(min([max(image.shape[:2]) / _CELLS, *(_CELL * radius(each) for each in shapes)]), 1)
        rows, columns = np.maximum(np.array(image.shape[:2]) / cell, 2).astype(int)
        self._pose = make_pose(cell, shift=np.full(2, (cell - 1) / 2))
        self._picture = crop(image, self._pose, (rows, columns))[..., 0]
        self._shapes = list(shapes)
        self._frames = 0
        if is_fruitful:
            self._backoff = Backoff()

    def is_worth_searching(
        self, image: np.ndarray, shapes: Sequence[np.ndarray], missing: int, is_last: bool
    ) -> bool:
        """Whether to search the next frame, in which objects are known at `shapes`. Ask once a frame.

        `missing` more are expected. If this `is_last` of its stretch, there is no later chance to find them.
        """
        self._frames += 1
        if self._picture is None or (missing > 0 and len(shapes) < len(self._shapes)):
            return True
        is_last = is_last and missing > 0
        if self._frames % _GLANCE_EVERY and not is_last:
            return False
        return self._has_changed(self._picture, image, shapes, missing) and (
            is_last or self._backoff.is_due()
        )

    def _has_changed(
        self, then: np.ndarray, image: np.ndarray, shapes: Sequence[np.ndarray], missing: int
    ) -> bool:
        now = crop(image, self._pose, then.shape)[..., 0]
        change = now - then
        change = np.abs(change - np.median(change))
        contrast = now
        if shapes:
            places = transform(self._pose, np.moveaxis(np.indices(now.shape), 0, -1))
            is_own = Footprints.of([*shapes, *self._shapes]).distances(places).min(axis=-1) < _OWN_GROUND
            contrast = now[is_own] if is_own.sum() > 1 else now
            # One that is missing may be right beside another, but a newcomer comes from elsewhere.
            change = change if missing > 0 else change[~is_own]
        return bool((change > _CHANGED * contrast.std()).sum() >= _LEAST_CELLS)

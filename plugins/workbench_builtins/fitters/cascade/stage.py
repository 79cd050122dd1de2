"""One stage of the cascade, as the search runs it. Units are the pixels of the stage's crop."""

from typing import NamedTuple

import numpy as np

from workbench.api import Pins, object_size
from workbench_builtins.fitters.cascade.evidence import Sight
from workbench_builtins.fitters.cascade.likeness import likeness

_OUTLIER = 3.0  # usual surprises; a landmark's evidence counts no further than this


class Regressors(NamedTuple):
    """What turns a sight into evidence."""

    local: np.ndarray  # (n, length, 2): from each patch to its landmark's move
    local_looks: np.ndarray
    sites: np.ndarray  # none at the fine stages, where a grid over the object is too sparse
    whole: np.ndarray  # (length, 2n): from the whole object to all moves; with no sites, the offset alone
    whole_looks: np.ndarray

    def read(self, sight: Sight, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Local moves (n, 2), the whole object's (2n,), and the likeness at each landmark."""
        patches = sight.patches(points)
        local, alike = (patches[:, None] @ self.local)[:, 0], likeness(patches, self.local_looks)
        if not len(self.sites):
            return local, self.whole.sum(axis=0), alike  # a stored model may have no row
        whole = sight.whole(points[None], self.sites)
        return local, whole[0] @ self.whole, (alike + 2 * likeness(whole, self.whole_looks[None])) / 3


class Stage(NamedTuple):
    landmarks: np.ndarray  # (n, 2): the mean shape in the crop
    hue: np.ndarray
    from_prior: np.ndarray  # (2n, 2n): from the way back to the mean shape to its part of the step
    from_local: np.ndarray  # (2n, 2n): from the local moves to theirs
    response: np.ndarray  # (n, 2, 2): the local move that a true move of one pixel shows as
    usual_surprise: np.ndarray  # (n,)
    covariance: np.ndarray  # (2n, 2n): of held-out errors after it, in object sizes; empty to ignore pins

    def step(
        self, regressors: Regressors, sight: Sight, points: np.ndarray, pins: Pins
    ) -> tuple[np.ndarray, np.ndarray]:
        """The new points, and readings (3, n) of each landmark's likeness, surprise and move.

        The whole-object regressor must give its part of the step, already weighed.
        """
        local, whole, alike = regressors.read(sight, points)
        settled = whole + (self.landmarks - points).reshape(1, -1).astype(np.float32) @ self.from_prior
        moves, surprises = join(settled, local[None], self.from_local, self.response, self.usual_surprise)
        moved = points + moves[0]
        if len(pins) and len(self.covariance):
            moved = pins.pull(moved, self.covariance, object_size(self.landmarks))
        return moved, np.array([alike, surprises[0], np.hypot(*moves[0].T)])


def join(
    settled: np.ndarray,
    local: np.ndarray,
    from_local: np.ndarray,
    response: np.ndarray,
    usual_surprise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Moves (count, n, 2), and how far each landmark's own evidence `local` disagrees with its move.

    The MAP step is linear in the evidence. A second pass tempers the landmarks that disagree most, as
    under an occlusion, in the manner of Huber's estimator.
    """
    moves = (settled + local.reshape(len(local), -1) @ from_local).reshape(local.shape)
    gaps = local - response[..., 0] * moves[..., :1] - response[..., 1] * moves[..., 1:]
    surprises = np.hypot(gaps[..., 0], gaps[..., 1]) / usual_surprise
    if surprises.max() <= _OUTLIER:
        return moves, surprises
    excess = gaps * (1 - _OUTLIER / np.maximum(surprises, _OUTLIER))[..., None]
    return moves - (excess.reshape(len(local), -1) @ from_local).reshape(local.shape), surprises

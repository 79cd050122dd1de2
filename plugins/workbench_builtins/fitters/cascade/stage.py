"""One stage of the cascade, as the search runs it. Units are the pixels of the stage's crop."""

from typing import NamedTuple

import numpy as np

from workbench.api import Arrays, Pins, object_size
from workbench_builtins.fitters.cascade.features import FeatureMap
from workbench_builtins.fitters.cascade.templates import correlate

_OUTLIER = 3.0  # usual residuals; a landmark's evidence counts no further than this
_WHOLE_CORRELATION = 2  # its weight beside a patch's 1, since one patch is easily matched by chance

# The rows of a stage's diagnostics (3, n), from which the error model tells how far to trust each landmark.
CORRELATION = 0  # with the training patches
RESIDUAL = 1  # between its own evidence and its move, over the usual
MOVE = 2  # how far it moved


class Regressors(NamedTuple):
    """What turns features into evidence about the step to the true points."""

    local: np.ndarray  # (n, length, 2): from each patch to its landmark's move
    local_templates: np.ndarray  # (n, 3, length)
    sites: np.ndarray  # (sites, n); none at the fine stages, where a grid over the object is too sparse
    whole: np.ndarray  # (length, 2n): from the whole object to all moves; with no sites, the offset alone
    whole_templates: np.ndarray  # (3, length)

    def predict(self, features: FeatureMap, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Local moves (n, 2), the whole object's (2n,), and each landmark's correlation (n,) with training."""
        patches = features.patches(points)
        local = (patches[:, None] @ self.local)[:, 0]
        correlations = correlate(patches, self.local_templates)
        if not len(self.sites):
            return local, self.whole[0], correlations
        whole = features.whole(points[None], self.sites)
        correlations = correlations + _WHOLE_CORRELATION * correlate(whole, self.whole_templates[None])
        return local, whole[0] @ self.whole, correlations / (1 + _WHOLE_CORRELATION)


class Stage(NamedTuple):
    """Regressors at one scale, and the gains that join their evidence with the shape prior's."""

    regressors: Regressors  # whose `whole` gives its part of the step, already weighed
    landmarks: np.ndarray  # (n, 2): the mean shape in the crop
    hue: np.ndarray  # (1, 3), or (0, 3) for grey
    from_prior: np.ndarray  # (2n, 2n): from the way back to the mean shape to its part of the step
    from_local: np.ndarray  # (2n, 2n): from the local moves to theirs
    response: np.ndarray  # (n, 2, 2): the local move that a true move of one pixel shows as
    usual_residual: np.ndarray  # (n,)
    covariance: np.ndarray  # (2n, 2n): of held-out errors after it, in object sizes; empty to ignore pins

    def to_arrays(self) -> Arrays:
        """Its arrays, under the names that a model file gives them."""
        return {
            "local": self.regressors.local,
            "local_templates": self.regressors.local_templates,
            "sites": self.regressors.sites,
            "whole": self.regressors.whole,
            "whole_templates": self.regressors.whole_templates,
            "landmarks": self.landmarks,
            "hue": self.hue,
            "from_prior": self.from_prior,
            "from_local": self.from_local,
            "response": self.response,
            "usual_residual": self.usual_residual,
            "covariance": self.covariance,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Stage":
        """The inverse of `to_arrays`."""
        regressors = Regressors(
            arrays["local"],
            arrays["local_templates"],
            arrays["sites"],
            arrays["whole"],
            arrays["whole_templates"],
        )
        return cls(
            regressors,
            arrays["landmarks"],
            arrays["hue"],
            arrays["from_prior"],
            arrays["from_local"],
            arrays["response"],
            arrays["usual_residual"],
            arrays["covariance"],
        )

    def step(self, features: FeatureMap, points: np.ndarray, pins: Pins) -> tuple[np.ndarray, np.ndarray]:
        """The new points (n, 2), and the diagnostics (3, n)."""
        local, whole, correlations = self.regressors.predict(features, points)
        settled = whole + (self.landmarks - points).reshape(1, -1).astype(np.float32) @ self.from_prior
        moves, residuals = join(settled, local[None], self.from_local, self.response, self.usual_residual)
        moved = points + moves[0]
        if len(pins) and len(self.covariance):
            moved = pins.pull(moved, self.covariance, object_size(self.landmarks))
        return moved, np.array([correlations, residuals[0], np.hypot(*moves[0].T)])


def join(
    settled: np.ndarray,
    local: np.ndarray,
    from_local: np.ndarray,
    response: np.ndarray,
    usual_residual: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Moves (count, n, 2), and each landmark's residual (count, n) between its evidence `local` and its move.

    The MAP step is linear in the evidence: `settled` (count, 2n) is the part from all but the patches.
    A second pass tempers the landmarks that disagree most, as under an occlusion, in the manner of
    Huber's estimator.
    """
    moves = (settled + local.reshape(len(local), -1) @ from_local).reshape(local.shape)
    gaps = local - response[..., 0] * moves[..., :1] - response[..., 1] * moves[..., 1:]
    residuals = np.hypot(gaps[..., 0], gaps[..., 1]) / usual_residual
    if residuals.max() <= _OUTLIER:
        return moves, residuals
    excess = gaps * (1 - _OUTLIER / np.maximum(residuals, _OUTLIER))[..., None]
    return moves - (excess.reshape(len(local), -1) @ from_local).reshape(local.shape), residuals

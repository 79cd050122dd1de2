"""One stage of the cascade, as the search runs it. Units are the pixels of the stage's crop."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.api import CORRELATION, Arrays, Pins, Signs, kernel, kernel_part, object_size
from workbench_builtins.fitters.cascade.features import Descriptor, FeatureMap
from workbench_builtins.fitters.cascade.templates import correlate

OUTLIER = 3.0  # usual residuals: a landmark's evidence counts no further than this
_WHOLE_CORRELATION = 2  # its weight beside a patch's 1, since one patch is easily matched by chance

# The rows of a stage's diagnostics (3, n), which become the signs of how far to trust each landmark.
MATCH = 0  # the correlation with the training patches
RESIDUAL = 1  # between its own evidence and its move, over the usual
_MOVE = 2  # how far it moved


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
        if self.local.shape != (*patches.shape, 2):
            raise ValueError("each patch needs its regressor")
        local = _local_moves(patches, self.local)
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
    descriptor: Descriptor
    from_prior: np.ndarray  # (2n, 2n): from the way back to the mean shape to its part of the step
    from_local: np.ndarray  # (2n, 2n): from the local moves to theirs
    response: np.ndarray  # (n, 2, 2): the local move that a true move of one pixel shows as
    usual_residual: np.ndarray  # (n,)
    outlier: float  # the `OUTLIER` that it was trained with
    # (2n, 2n): of held-out errors after it, in object sizes. Only the first stages from a rough start have it: pins
    # steer those, and the start is too far off for their diagnostics to say anything of the result.
    covariance: np.ndarray

    def to_arrays(self) -> Arrays:
        """Its arrays, under the names that a model file gives them."""
        return {
            "local": self.regressors.local,
            "local_templates": self.regressors.local_templates,
            "sites": self.regressors.sites,
            "whole": self.regressors.whole,
            "whole_templates": self.regressors.whole_templates,
            "landmarks": self.landmarks,
            **{name: np.array(value) for name, value in self.descriptor._asdict().items()},
            "from_prior": self.from_prior,
            "from_local": self.from_local,
            "response": self.response,
            "usual_residual": self.usual_residual,
            "outlier": np.array(self.outlier),
            "covariance": self.covariance,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Stage":
        """The inverse of `to_arrays`. Raises ValueError if they do not agree, as the kernels trust their sizes."""
        count = len(arrays["landmarks"])
        shapes = [arrays[name].shape for name in ("from_prior", "from_local", "response", "usual_residual")]
        if shapes != [(2 * count, 2 * count), (2 * count, 2 * count), (count, 2, 2), (count,)]:
            raise ValueError("a stage's arrays do not agree")
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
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
            Descriptor(arrays["hue"], *(arrays[name].item() for name in Descriptor._fields[1:])),
            arrays["from_prior"],
            arrays["from_local"],
            arrays["response"],
            arrays["usual_residual"],
            arrays["outlier"].item(),
            arrays["covariance"],
        )

    def step(self, features: FeatureMap, points: np.ndarray, pins: Pins) -> tuple[np.ndarray, np.ndarray]:
        """The new points (n, 2), and the diagnostics (3, n)."""
        local, whole, correlations = self.regressors.predict(features, points)
        moves = (whole + (self.landmarks - points).ravel().astype(np.float32) @ self.from_prior).reshape(
            -1, 2
        )
        diagnostics = np.empty((3, len(points)), np.float32)
        diagnostics[MATCH] = correlations
        join(moves, local, self.from_local, self.response, self.usual_residual, self.outlier, diagnostics)
        moved = points + moves
        if len(pins) and len(self.covariance):
            moved = pins.pull(moved, self.covariance, object_size(self.landmarks))
        return moved, diagnostics


def signs_of(stages: Sequence[Stage], diagnostics: Sequence[np.ndarray]) -> Signs:
    """A search's signs, from each stage's diagnostics (3, n)."""
    telling = [each for stage, each in zip(stages, diagnostics, strict=True) if not len(stage.covariance)]
    means = np.add.reduce(telling) / len(telling)
    return {CORRELATION: means[MATCH], "residual": means[RESIDUAL], "move": means[_MOVE]}


@kernel
def _local_moves(patches: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """Each of `patches` (n, length) times its own map (n, length, 2)."""
    out = np.empty((len(patches), 2), np.float32)
    flat = maps.reshape(-1)
    length = patches.shape[1]
    for n in range(len(patches)):
        down = across = np.float32(0)
        for i in range(length):
            at = 2 * (n * length + i)
            down += patches[n, i] * flat[np.uint64(at)]
            across += patches[n, i] * flat[np.uint64(at + 1)]
        out[n, 0] = down
        out[n, 1] = across
    return out


@kernel
def join(
    moves: np.ndarray,
    local: np.ndarray,
    from_local: np.ndarray,
    response: np.ndarray,
    usual_residual: np.ndarray,
    outlier: float,
    diagnostics: np.ndarray,
) -> None:
    """Add the part of the patches' evidence `local` (n, 2) to `moves` (n, 2), which has that of all other kinds.

    The MAP step is linear in the evidence. A second pass tempers the landmarks that disagree most, as under an
    occlusion, in the manner of Huber's estimator. The residuals and the moves' lengths go into `diagnostics`.
    """
    count = len(moves)
    flat = moves.reshape(-1)
    for n in range(count):
        _add_evidence(flat, from_local, n, local[n, 0], local[n, 1])
    gaps = np.empty((count, 2), np.float32)
    for n in range(count):
        for axis in range(2):
            gaps[n, axis] = (
                local[n, axis] - response[n, axis, 0] * moves[n, 0] - response[n, axis, 1] * moves[n, 1]
            )
    for n in range(count):
        residual = math.hypot(gaps[n, 0], gaps[n, 1]) / usual_residual[n]
        diagnostics[RESIDUAL, n] = residual
        if residual > outlier:
            share = np.float32(outlier / residual - 1)
            _add_evidence(flat, from_local, n, share * gaps[n, 0], share * gaps[n, 1])
    for n in range(count):
        diagnostics[_MOVE, n] = math.hypot(moves[n, 0], moves[n, 1])


@kernel_part
def _add_evidence(moves: np.ndarray, gains: np.ndarray, landmark: int, down: float, across: float) -> None:
    for i in range(len(moves)):
        moves[i] += down * gains[2 * landmark, i] + across * gains[2 * landmark + 1, i]

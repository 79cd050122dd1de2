"""The shape model as a search uses it: pose, modes, a prior, and the compositional update."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from workbench.geometry.pins import Pins
from workbench.geometry.procrustes import similarity_modes, to_tangent
from workbench.geometry.sampling import kernel
from workbench.geometry.subspace import Subspace


@dataclass(frozen=True)
class ShapeSpace:
    """Shapes are a pose of `mean + parameters @ modes`. A mixture's components share those modes."""

    mean: np.ndarray  # (n, 2)
    modes: np.ndarray  # (m, 2n), orthonormal, strongest first
    variances: np.ndarray  # (m,), over all components
    noise: float
    centres: np.ndarray  # (K, m): each component's mean parameters
    precisions: np.ndarray  # (K, m, m)
    weights: np.ndarray  # (K,)

    @classmethod
    def spanning(cls, mean_shape: np.ndarray, components: Sequence[Subspace]) -> Self:
        """The smallest space that holds subspaces of tangent shapes."""
        weights = np.array([each.weight for each in components])
        offsets = np.array([each.mean for each in components])
        offsets -= weights @ offsets
        spreads = [each.basis * np.sqrt(each.variances)[:, None] for each in components]
        rows = np.vstack(
            [
                np.sqrt(w) * np.vstack([offset, spread])
                for w, offset, spread in zip(weights, offsets, spreads, strict=True)
            ]
        )
        pose = similarity_modes(mean_shape)
        _, deviations, modes = np.linalg.svd(rows - rows @ pose.T @ pose, full_matrices=False)
        kept = deviations > 1e-5
        modes = modes[kept]
        precisions = []
        for each in components:
            inside = each.basis @ modes.T
            covariance = inside.T * (each.variances - each.noise) @ inside + each.noise * np.eye(len(modes))
            precisions.append(np.linalg.inv(covariance))
        noise = float(weights @ [each.noise for each in components])
        return cls(
            mean_shape, modes, deviations[kept] ** 2, noise, offsets @ modes.T, np.array(precisions), weights
        )

    def placed(self, landmarks: np.ndarray, size: float) -> "ShapeSpace":
        """This space of size 1 at another size, with its mean on `landmarks`."""
        return replace(
            self,
            mean=landmarks,
            variances=self.variances * size**2,
            noise=self.noise * size**2,
            centres=self.centres * size,
            precisions=self.precisions / size**2,
        )

    @cached_property
    def basis(self) -> np.ndarray:
        """(4 + m, 2n): the four similarity modes, then the shape modes."""
        return np.vstack([similarity_modes(self.mean), self.modes])

    @cached_property
    def _log_priors(self) -> np.ndarray:
        return np.log(self.weights) + np.linalg.slogdet(self.precisions)[1] / 2

    def explained(self) -> np.ndarray:
        """Each mode's share of all variance."""
        return Subspace(self.mean.ravel(), self.modes, self.variances, self.noise).explained()

    def project(self, points: np.ndarray) -> np.ndarray:
        """The parameters (m,) of a shape in any pose."""
        return self.modes @ (to_tangent(points, self.mean) - self.mean).ravel()

    def rebuild(self, parameters: np.ndarray) -> np.ndarray:
        return self.mean + (parameters @ self.modes).reshape(-1, 2)

    def compose(
        self,
        points: np.ndarray,
        slopes: np.ndarray,
        hessian: np.ndarray,
        gradient: np.ndarray,
        prior: float,
        pins: Pins,
    ) -> np.ndarray:
        """One inverse compositional step; see `Level.compose`."""
        pin_weights = (
            np.linalg.inv(pins.covariances + self.noise * np.eye(2)) if len(pins) else pins.covariances
        )
        return _compose(
            points,
            (self.mean, self.basis, slopes),
            (hessian, gradient.astype(np.float64)),
            (float(prior), self.centres, self.precisions, self._log_priors),
            (pins.indices, pins.positions, pin_weights),
        )


@kernel
def _undo_pose(points: np.ndarray, mean: np.ndarray) -> tuple[complex, complex, np.ndarray]:
    """The factor and centre that pose a centred complex `mean` on `points`, and the points without them."""
    shape = points.reshape(-1).view(np.complex128)
    centre = shape.mean()
    factor = np.vdot(mean, shape) / np.vdot(mean, mean)
    return factor, centre, (shape - centre) / factor


@kernel
def _compose(points: np.ndarray, model: tuple, evidence: tuple, prior: tuple, pins: tuple) -> np.ndarray:
    landmarks, basis, slopes = model
    strength, centres, precisions, log_priors = prior
    count, size = len(points), len(basis)
    hessian, gradient = evidence[0].copy(), evidence[1].copy()
    mean = landmarks.reshape(-1).view(np.complex128)
    mean = mean - mean.mean()
    factor, _, upright = _undo_pose(points, mean)

    # A step in the reference frame moves each landmark through the current warp's local affine map.
    local = slopes.reshape(2 * count, count) @ points
    moves, changes = np.empty((size, 2 * count)), np.empty((size, count), np.complex128)
    for mode in range(size):
        for i in range(count):
            down, across = basis[mode, 2 * i], basis[mode, 2 * i + 1]
            moves[mode, 2 * i] = down * local[2 * i, 0] + across * local[2 * i + 1, 0]
            moves[mode, 2 * i + 1] = down * local[2 * i, 1] + across * local[2 * i + 1, 1]
        # What the pose absorbs is no change of shape, and the prior must not see it.
        move, absorbed = moves[mode].view(np.complex128), 0j
        for i in range(count):
            absorbed += np.conj(mean[i]) * move[i]
        absorbed, undo = absorbed / np.vdot(mean, mean), 1 / factor
        for i in range(count):
            changes[mode, i] = (move[i] - absorbed * upright[i]) * undo

    modes = basis[4:]
    if size > 4:
        parameters = modes @ (upright - mean).view(np.float64)
        best, best_score = 0, -np.inf
        for k in range(len(centres)):
            offset = parameters - centres[k]
            score = log_priors[k] - offset @ precisions[k] @ offset / 2
            if score > best_score:
                best, best_score = k, score
        effects = changes.view(np.float64) @ modes.T
        weighted = effects @ precisions[best] * strength
        hessian += weighted @ effects.T
        gradient += weighted @ (parameters - centres[best])
    for k, index in enumerate(pins[0]):
        effects = np.ascontiguousarray(moves[:, 2 * index : 2 * index + 2])
        weighted = effects @ pins[2][k]
        hessian += weighted @ effects.T
        gradient += weighted @ (points[index] - pins[1][k])
    for mode in range(size):
        hessian[mode, mode] += 1e-9 * hessian[mode, mode] + 1e-9

    moved = points - (np.linalg.solve(hessian, gradient) @ moves).reshape(count, 2)
    factor, centre, upright = _undo_pose(moved, mean)
    if size > 4:
        mean = mean + ((modes @ (upright - mean).view(np.float64)) @ modes).view(np.complex128)
    return (mean * factor + centre).view(np.float64).reshape(count, 2)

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
        """The shape (n, 2) that parameters (m,) make, in the mean's pose."""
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
        if (
            points.shape != self.mean.shape
            or hessian.shape != gradient.shape * 2
            or len(gradient) != len(self.basis)
        ):
            raise ValueError(f"`compose` takes {self.mean.shape} points, and {len(self.basis)} parameters")
        pin_weights = (
            np.linalg.inv(pins.covariances + self.noise * np.eye(2)) if len(pins) else pins.covariances
        )
        return _compose(
            points,
            (self.mean, self.basis, slopes),
            (hessian, gradient.astype(np.float32, copy=False)),
            (float(prior), self.centres, self.precisions, self._log_priors),
            (pins.indices, pins.positions, pin_weights),
        )


# A step is a few thousand operations, for which loops beat the overhead of library calls.


@kernel
def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T`."""
    out = np.empty((len(left), len(right)))
    for i in range(len(left)):
        for j in range(len(right)):
            total = 0.0
            for k in range(left.shape[1]):
                total += left[i, k] * right[j, k]
            out[i, j] = total
    return out


@kernel
def _solve(system: np.ndarray) -> np.ndarray:
    """Eliminate in place in [A | b], where A is positive semi-definite, and return A⁻¹b."""
    size = len(system)
    for i in range(size):
        system[i, i] += 1e-9 * system[i, i] + 1e-9
    for i in range(size):
        for j in range(size):
            if j != i:
                ratio = system[j, i] / system[i, i]
                for k in range(i, size + 1):
                    system[j, k] -= ratio * system[i, k]
    return system[:, size] / np.diag(system)


@kernel
def _undo_pose(points: np.ndarray, mean: np.ndarray) -> tuple[complex, complex, np.ndarray]:
    """The factor and centre that pose a centred complex `mean` on `points`, and what is left over."""
    shape = points.reshape(-1).view(np.complex128)
    overlap = 0j
    norm = 0.0
    for i in range(len(mean)):
        overlap += np.conj(mean[i]) * shape[i]
        norm += mean[i].real ** 2 + mean[i].imag ** 2
    centre = shape.mean()
    factor = overlap / norm if overlap else 1 + 0j
    return factor, centre, (shape - centre) * (1 / factor) - mean


@kernel
def _compose(points: np.ndarray, model: tuple, evidence: tuple, prior: tuple, pins: tuple) -> np.ndarray:
    landmarks, basis, slopes = model
    strength, centres, precisions, log_priors = prior
    hessian, gradient = evidence
    pin_indices, pin_positions, pin_weights = pins
    count = len(points)
    size = len(basis)
    modes = basis[4:]
    system = np.empty((size, size + 1))
    for mode in range(size):
        system[mode, :size] = hessian[mode]
        system[mode, size] = gradient[mode]
    mean = landmarks.reshape(-1).view(np.complex128)
    mean = mean - mean.mean()
    factor, _, offsets = _undo_pose(points, mean)
    parameters = _products(offsets.view(np.float64).reshape(1, -1), modes)

    # A step in the reference frame moves each landmark through the current warp's local affine map.
    local = _products(points.T.copy(), slopes.reshape(2 * count, count))
    moves = np.empty((size, 2 * count))
    changes = np.empty((size, count), np.complex128)
    undo = 1 / factor
    norm = np.square(mean.view(np.float64)).sum()
    for mode in range(size):
        for i in range(count):
            down = basis[mode, 2 * i]
            across = basis[mode, 2 * i + 1]
            moves[mode, 2 * i] = down * local[0, 2 * i] + across * local[0, 2 * i + 1]
            moves[mode, 2 * i + 1] = down * local[1, 2 * i] + across * local[1, 2 * i + 1]
        # What the pose absorbs is no change of shape, and the prior must not see it.
        move = moves[mode].view(np.complex128)
        absorbed = 0j
        for i in range(count):
            absorbed += np.conj(mean[i]) * move[i]
        absorbed *= 1 / norm
        for i in range(count):
            changes[mode, i] = (move[i] - absorbed * offsets[i]) * undo

    best = 0
    best_score = -np.inf
    for k in range(len(centres) if len(centres) > 1 else 0):
        gap = parameters - centres[k]
        score = log_priors[k] - _products(_products(gap, precisions[k]), gap)[0, 0] / 2
        if score > best_score:
            best = k
            best_score = score
    effects = _products(changes.view(np.float64), modes)
    system += _products(
        _products(effects, precisions[best]) * strength, np.vstack((effects, parameters - centres[best]))
    )
    for k, index in enumerate(pin_indices):
        effects = moves[:, 2 * index : 2 * index + 2].copy()
        gap = (points[index] - pin_positions[k]).reshape(1, 2)
        system += _products(_products(effects, pin_weights[k]), np.vstack((effects, gap)))

    moved = points.copy().reshape(-1)
    for mode, amount in enumerate(_solve(system)):
        for i in range(2 * count):
            moved[i] -= amount * moves[mode, i]
    factor, centre, offsets = _undo_pose(moved, mean)
    nearest = mean.view(np.float64)
    for mode, amount in enumerate(_products(offsets.view(np.float64).reshape(1, -1), modes)[0]):
        for i in range(2 * count):
            nearest[i] += amount * modes[mode, i]
    return (mean * factor + centre).view(np.float64).reshape(count, 2)

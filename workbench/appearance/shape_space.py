"""The shape model as a search uses it: pose, modes, a prior, and the compositional update."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from workbench.appearance.composing import compose
from workbench.geometry.pins import Pins
from workbench.geometry.procrustes import similarity_modes, to_tangent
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
        """The smallest space that holds all the `components`, which model shapes with their pose removed."""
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
        """A copy of this space, which has size 1, scaled to `size` pixels and with its mean on `landmarks`."""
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
        return np.ascontiguousarray(np.vstack([similarity_modes(self.mean), self.modes]))

    @cached_property
    def _centred(self) -> np.ndarray:
        return np.ascontiguousarray(self.mean - self.mean.mean(axis=0))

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
        component = self._likeliest(points) if len(self.weights) > 1 else 0
        pin_weights = pins.covariances
        if len(pins):
            pin_weights = np.linalg.inv(pins.covariances + self.noise * np.eye(2))
        return compose(
            points,
            self._centred,
            self.basis,
            slopes,
            hessian,
            gradient.astype(np.float32, copy=False),
            float(prior),
            self.centres[component],
            self.precisions[component],
            pins.indices,
            pins.positions,
            pin_weights,
        )

    def _likeliest(self, points: np.ndarray) -> int:
        """The component under which a shape is likeliest."""
        gaps = self.project(points) - self.centres
        return int(np.argmax(self._log_priors - np.einsum("ki,kij,kj->k", gaps, self.precisions, gaps) / 2))

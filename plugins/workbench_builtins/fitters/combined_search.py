"""Searches over the combined model's parameters (Edwards, Taylor and Cootes)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from workbench.api import (
    Arrays,
    Fitter,
    Level,
    Pins,
    Step,
    TrainingSet,
    View,
    make_pose,
    similarity,
    transform,
)

_POSE_UNIT = 0.04  # one unit of a pose parameter: radians, log scale, or a share of the object's size
_STEP_LENGTHS = (1.0, 0.5, 0.25, 0.1)


@dataclass(frozen=True)
class _Instance:
    """A pose, and combined parameters in standard deviations."""

    level: Level
    pose: np.ndarray
    parameters: np.ndarray

    @classmethod
    def nearest(cls, level: Level, view: View, with_texture: bool) -> "_Instance":
        """The instance on the view's points. Without `with_texture`, the texture is the likeliest for that shape."""
        combined, shape = level.combined, level.shape.project(view.points)
        deviations = np.sqrt(combined.variances)
        if with_texture:
            parameters = combined.join(shape, level.texture.project(view.texture(view.points))) / deviations
        else:
            centre = combined.split(np.zeros(len(deviations)))[0]
            effects = combined.split(np.diag(deviations))[0] - centre
            parameters = effects @ np.linalg.solve(
                effects.T @ effects + level.shape.noise * np.eye(len(shape)), shape - centre
            )
        upright = cls(level, np.eye(3), parameters).points()
        return cls(level, similarity(upright, view.points), parameters)

    def _split(self) -> tuple[np.ndarray, np.ndarray]:
        return self.level.combined.split(self.parameters * np.sqrt(self.level.combined.variances))

    def points(self) -> np.ndarray:
        return transform(self.pose, self.level.shape.rebuild(self._split()[0]))

    def residual(self, view: View) -> np.ndarray:
        return view.texture(self.points()) - self.level.texture.rebuild(self._split()[1])

    def moved(self, step: np.ndarray) -> "_Instance":
        """After a step: four pose parameters, in the model's own frame, then the combined ones."""
        scale, angle, *shift = np.clip(_POSE_UNIT * step[:4], -0.5, 0.5)
        change = make_pose(
            np.exp(scale), angle, np.array(shift) * self.level.size, self.level.shape.mean.mean(axis=0)
        )
        return _Instance(self.level, self.pose @ change, np.clip(self.parameters + step[4:], -4, 4))


class _Perturbing(Fitter):
    perturbation: float = Field(
        0.5, gt=0, le=3, description="Training displacements, in standard deviations."
    )
    samples: int = Field(
        1000, ge=100, le=5000, description="How many displacements to learn from at each level."
    )

    def _displace(self, level: Level, examples: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
        """Known displacements (samples, parameters) of training images, and the residuals that they leave."""
        rng = np.random.default_rng(examples.seed)
        counts = rng.multinomial(self.samples // 2, examples.weights / examples.weights.sum())
        # A displacement is only linear over a pixel or two, so fine levels learn smaller ones.
        reach = min(1.0, 1.3 / (_POSE_UNIT * level.size))
        spreads = np.r_[np.full(4, reach), np.full(len(level.combined.variances), self.perturbation)]

        def displace(index: int) -> tuple[np.ndarray, np.ndarray]:
            example = examples.images[index]
            view = level.view(example.image, example.points)
            truth = _Instance.nearest(level, view, with_texture=True)
            steps = np.random.default_rng([examples.seed, index]).normal(
                0, spreads, (counts[index], len(spreads))
            )
            steps = np.vstack([steps, -steps])  # opposite pairs cancel what the image itself leaves
            return steps, np.array([truth.moved(step).residual(view) for step in steps])

        steps, residuals = zip(*examples.map(displace, np.flatnonzero(counts).tolist()), strict=True)
        return np.vstack(steps), np.vstack(residuals)


class Regression(_Perturbing):
    """Learns the linear map from texture residual to parameter update."""

    name = "regression"
    ridge: float = Field(3.0, gt=0, le=1000, description="Regularises the map; more suits fewer images.")

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        steps, residuals = self._displace(level, examples)
        gram = (residuals @ residuals.T).astype(np.float64)
        gram += (self.ridge * gram.diagonal().mean() + 1e-9) * np.eye(len(gram))
        return {"update": np.linalg.solve(gram, steps).T.astype(np.float32) @ residuals}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        instance = _Instance.nearest(level, view, with_texture=False)
        residual = instance.residual(view)
        while True:
            update = arrays["update"] @ residual
            for length in _STEP_LENGTHS:
                trial = instance.moved(-length * update)
                trial_residual = trial.residual(view)
                if trial_residual @ trial_residual < residual @ residual:
                    break
            else:
                return
            instance, residual = trial, trial_residual
            yield Step(instance.points(), {"step length": length})


class Constrained(_Perturbing):
    """The MAP update that weighs the residual, a parameter prior and known points (Cootes and Taylor, 2001)."""

    name = "constrained"
    solves_pins = True
    prior: float = Field(1.0, ge=0, le=1000, description="The weight of the parameter prior.")

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        steps, residuals = self._displace(level, examples)
        jacobian = np.linalg.pinv(steps).astype(np.float32) @ residuals
        return {"jacobian": jacobian, "curvature": (jacobian @ jacobian.T).astype(np.float64)}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        instance, noise = _Instance.nearest(level, view, with_texture=False), level.texture.effective_noise
        # Parameters are in standard deviations, so the inverse of their covariance is the identity.
        prior = np.r_[np.zeros(4), np.full(len(instance.parameters), self.prior)]
        pin_weights = np.linalg.inv(pins.covariance() + level.shape.noise * np.eye(2 * len(pins)))

        def gaps(trial: _Instance) -> np.ndarray:
            return (trial.points()[pins.indices] - pins.positions).ravel()

        def cost(trial: _Instance, residual: np.ndarray) -> float:
            gap = gaps(trial)
            return float(
                residual @ residual / noise + prior[4:] @ trial.parameters**2 + gap @ pin_weights @ gap
            )

        residual = instance.residual(view)
        while True:
            hessian = arrays["curvature"] / noise + np.diag(prior + 1e-6)
            gradient = arrays["jacobian"] @ residual / noise + prior * np.r_[np.zeros(4), instance.parameters]
            if len(pins):
                gap = gaps(instance)
                slopes = (
                    np.array([gaps(instance.moved(step)) - gap for step in 1e-4 * np.eye(len(prior))]) / 1e-4
                )
                hessian += slopes @ pin_weights @ slopes.T
                gradient += slopes @ pin_weights @ gap
            update, before = np.linalg.solve(hessian, gradient), cost(instance, residual)
            for length in _STEP_LENGTHS:
                trial = instance.moved(-length * update)
                trial_residual = trial.residual(view)
                if (after := cost(trial, trial_residual)) < before:
                    break
            else:
                return
            instance, residual = trial, trial_residual
            yield Step(instance.points(), {"cost": after, "step length": length})

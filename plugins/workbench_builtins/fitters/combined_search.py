"""Searches over the combined model's parameters (Edwards, Taylor and Cootes).

Training displaces the model from the truth by known steps, and records the texture residual that each
leaves. A search reads the step back from the residual. A step is four pose parameters (log scale, angle,
and shifts down and across) followed by the combined parameters, in standard deviations.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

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

_POSE_PARAMETERS = 4
_POSE_UNIT = 0.04  # one unit of a pose parameter: radians, log scale, or a share of the object's size
_MAX_POSE_STEP = 0.5  # in radians, log scale or shares of size, so that one wild step cannot lose the object
_MAX_DEVIATIONS = 4  # of a combined parameter; beyond that the model draws nothing plausible
_LINEAR_PIXELS = 1.3  # a residual is linear in a displacement only this far, in the frame's pixels
_STEP_LENGTHS = (1.0, 0.5, 0.25, 0.1)  # shares of the predicted step, tried in turn until one helps
_FINITE_DIFFERENCE = 1e-4  # of a parameter, to measure how it moves a pinned landmark
_DAMPING = 1e-6  # keeps the Hessian invertible when nothing in the image constrains a parameter


@dataclass(frozen=True)
class _Instance:
    """One object as the combined model draws it."""

    level: Level
    pose: np.ndarray  # (3, 3), from the model's frame to the view
    parameters: np.ndarray  # (modes,), in standard deviations

    @classmethod
    def nearest(cls, level: Level, view: View, with_texture: bool) -> "_Instance":
        """The instance on the view's points. Without `with_texture`, its texture is the shape's likeliest."""
        combined = level.combined
        deviations = np.sqrt(combined.variances)
        shape = level.shape.project(view.points)
        if with_texture:
            texture = level.texture.project(view.texture(view.points))
            parameters = combined.join(shape, texture) / deviations
        else:
            # The posterior mean of the combined parameters, given the shape alone.
            mean_shape, _ = combined.split(np.zeros(len(deviations)))
            mode_shapes, _ = combined.split(np.diag(deviations))
            loadings = mode_shapes - mean_shape
            shape_covariance = loadings.T @ loadings + level.shape.noise * np.eye(len(shape))
            parameters = loadings @ np.linalg.solve(shape_covariance, shape - mean_shape)
        upright = cls(level, np.eye(3), parameters).points()
        return cls(level, similarity(upright, view.points), parameters)

    def _shape_and_texture(self) -> tuple[np.ndarray, np.ndarray]:
        """The parameters of the shape model and of the texture model."""
        combined = self.level.combined
        return combined.split(self.parameters * np.sqrt(combined.variances))

    def points(self) -> np.ndarray:
        """The landmarks (n, 2), in the view's pixels."""
        shape, _ = self._shape_and_texture()
        return transform(self.pose, self.level.shape.rebuild(shape))

    def residual(self, view: View) -> np.ndarray:
        """The image's texture under the landmarks, less the model's (pixels × channels,)."""
        _, texture = self._shape_and_texture()
        return view.texture(self.points()) - self.level.texture.rebuild(texture)

    def moved(self, step: np.ndarray) -> "_Instance":
        """The instance after a step (4 + modes,). The pose changes in the model's frame, about its centre."""
        pose_step = np.clip(_POSE_UNIT * step[:_POSE_PARAMETERS], -_MAX_POSE_STEP, _MAX_POSE_STEP)
        log_scale, angle = pose_step[:2]
        shift = pose_step[2:] * self.level.size
        centre = self.level.shape.mean.mean(axis=0)
        pose = self.pose @ make_pose(np.exp(log_scale), angle, shift, centre)
        parameters = np.clip(self.parameters + step[_POSE_PARAMETERS:], -_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        return _Instance(self.level, pose, parameters)


class _Improvement(NamedTuple):
    """Where a line search ended."""

    instance: _Instance
    residual: np.ndarray
    cost: float
    step_length: float


def _line_search(
    view: View,
    instance: _Instance,
    residual: np.ndarray,
    step: np.ndarray,
    cost: Callable[[_Instance, np.ndarray], float],
) -> _Improvement | None:
    """The longest share of `step` that lowers `cost(instance, residual)`. None means convergence."""
    before = cost(instance, residual)
    for length in _STEP_LENGTHS:
        trial = instance.moved(length * step)
        trial_residual = trial.residual(view)
        after = cost(trial, trial_residual)
        if after < before:
            return _Improvement(trial, trial_residual, after, length)
    return None


class _Perturbing(Fitter):
    """A fitter that learns from known displacements of the training images."""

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
        pose_spread = min(1.0, _LINEAR_PIXELS / (_POSE_UNIT * level.size))  # smaller at finer levels
        modes = len(level.combined.variances)
        spreads = np.r_[np.full(_POSE_PARAMETERS, pose_spread), np.full(modes, self.perturbation)]

        def displace(index: int) -> tuple[np.ndarray, np.ndarray]:
            example = examples.images[index]
            view = level.view(example.image, example.points)
            truth = _Instance.nearest(level, view, with_texture=True)
            # Each image has its own generator, so that the order of the threads cannot matter.
            image_rng = np.random.default_rng([examples.seed, index])
            steps = image_rng.normal(0, spreads, (counts[index], len(spreads)))
            steps = np.vstack([steps, -steps])  # opposite pairs cancel what the image itself leaves
            return steps, np.array([truth.moved(step).residual(view) for step in steps])

        displaced = examples.map(displace, np.flatnonzero(counts).tolist())
        steps, residuals = zip(*displaced, strict=True)
        return np.vstack(steps), np.vstack(residuals)


class Regression(_Perturbing):
    """Learns the linear map from texture residual to parameter update."""

    name = "regression"
    ridge: float = Field(3.0, gt=0, le=1000, description="Regularises the map; more suits fewer images.")

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        """The `update` matrix (parameters, pixels), which predicts the displacement from a residual."""
        steps, residuals = self._displace(level, examples)
        # Ridge regression in its dual form, since there are fewer displacements than pixels.
        gram = (residuals @ residuals.T).astype(np.float64)
        ridge = self.ridge * gram.diagonal().mean() + 1e-9  # blank images leave no residual at all
        gram += ridge * np.eye(len(gram))
        return {"update": np.linalg.solve(gram, steps).T.astype(np.float32) @ residuals}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        """Undo the predicted displacement, for as long as that makes the residual smaller."""

        def squared_error(_: _Instance, residual: np.ndarray) -> float:
            return float(residual @ residual)

        instance = _Instance.nearest(level, view, with_texture=False)
        residual = instance.residual(view)
        while True:
            displacement = arrays["update"] @ residual
            better = _line_search(view, instance, residual, -displacement, squared_error)
            if better is None:
                return
            instance = better.instance
            residual = better.residual
            yield Step(instance.points(), {"step length": better.step_length})


class Constrained(_Perturbing):
    """The MAP update that weighs the residual, a parameter prior and known points (Cootes and Taylor, 2001)."""

    name = "constrained"
    solves_pins = True
    prior: float = Field(1.0, ge=0, le=1000, description="The weight of the parameter prior.")

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        """The residual's `jacobian` (parameters, pixels), and its square, the `curvature`."""
        steps, residuals = self._displace(level, examples)
        jacobian = np.linalg.pinv(steps).astype(np.float32) @ residuals
        return {"jacobian": jacobian, "curvature": (jacobian @ jacobian.T).astype(np.float64)}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        """Take Gauss-Newton steps on the negative log posterior, for as long as they lower it."""
        instance = _Instance.nearest(level, view, with_texture=False)
        noise = level.texture.effective_noise
        # Parameters are in standard deviations, so their precision is the identity. Pose has no prior.
        mode_precision = np.full(len(instance.parameters), self.prior)
        precision = np.r_[np.zeros(_POSE_PARAMETERS), mode_precision]
        # The shape model's own noise is added, since its modes cannot reach an exact pin.
        pin_precision = np.linalg.inv(pins.covariance() + level.shape.noise * np.eye(2 * len(pins)))

        def pin_gaps(trial: _Instance) -> np.ndarray:
            return (trial.points()[pins.indices] - pins.positions).ravel()

        def cost(trial: _Instance, residual: np.ndarray) -> float:
            gaps = pin_gaps(trial)
            texture_cost = residual @ residual / noise
            prior_cost = mode_precision @ trial.parameters**2
            pin_cost = gaps @ pin_precision @ gaps
            return float(texture_cost + prior_cost + pin_cost)

        residual = instance.residual(view)
        while True:
            from_mean = np.r_[np.zeros(_POSE_PARAMETERS), instance.parameters]
            hessian = arrays["curvature"] / noise + np.diag(precision + _DAMPING)
            gradient = arrays["jacobian"] @ residual / noise + precision * from_mean
            if len(pins):
                gaps = pin_gaps(instance)
                nudges = _FINITE_DIFFERENCE * np.eye(len(precision))
                nudged_gaps = np.array([pin_gaps(instance.moved(nudge)) for nudge in nudges])
                pin_jacobian = (nudged_gaps - gaps) / _FINITE_DIFFERENCE
                hessian += pin_jacobian @ pin_precision @ pin_jacobian.T
                gradient += pin_jacobian @ pin_precision @ gaps
            better = _line_search(view, instance, residual, -np.linalg.solve(hessian, gradient), cost)
            if better is None:
                return
            instance = better.instance
            residual = better.residual
            yield Step(instance.points(), {"cost": better.cost, "step length": better.step_length})

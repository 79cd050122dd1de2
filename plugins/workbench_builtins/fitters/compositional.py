"""Gauss-Newton fitters in the inverse compositional manner (Matthews and Baker, 2004)."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from workbench.api import Arrays, Fitter, Level, Pins, Step, Subspace, TrainingSet, View


def _remove_lighting(rows: np.ndarray, mean_texture: np.ndarray) -> np.ndarray:
    """`rows` without their parts along gain and offset: the mean texture and the all-white image."""
    lighting = np.linalg.qr(np.column_stack([np.ones_like(mean_texture), mean_texture]))[0]
    return rows - rows @ lighting @ lighting.T


class _WithPriors(Fitter):
    solves_pins = True
    prior: float = Field(
        1.0, ge=0, le=1000, description="The weight of the shape prior; 0 is maximum likelihood."
    )


class InverseCompositional(_WithPriors):
    """Aligns the mean texture alone, with nothing projected out."""

    name = "inverse-compositional"

    def _weigh(self, steepest_descent: np.ndarray, texture: Subspace) -> np.ndarray:
        """The steepest-descent images times the residual's inverse covariance."""
        variance = texture.noise + texture.variances.sum() / len(texture.mean)
        return steepest_descent * (texture.noise / variance / texture.effective_noise)

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        mean = level.texture.mean
        steepest_descent = level.frame.steepest_descent(mean, level.frame.motions(level.shape.basis))
        weighted = self._weigh(steepest_descent, level.texture).astype(np.float32)
        hessian = weighted.astype(np.float64) @ steepest_descent.T
        return {"descent": weighted, "hessian": (hessian + hessian.T) / 2, "at_mean": weighted @ mean}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        points = view.points
        while True:
            gradient = arrays["descent"] @ view.texture(points) - arrays["at_mean"]
            points = level.compose(points, arrays["hessian"], gradient, self.prior, pins)
            yield Step(points)


class ProjectOut(InverseCompositional):
    """Aligns the image in the space that texture variation cannot reach. The fastest."""

    name = "project-out"
    texture_prior: float = Field(
        1.0, ge=0, le=1000, description="The weight of the texture prior; 0 projects every mode out wholly."
    )

    def _weigh(self, steepest_descent: np.ndarray, texture: Subspace) -> np.ndarray:
        # The texture parameters are integrated out, by Woodbury's identity.
        noise = texture.effective_noise
        basis = _remove_lighting(texture.basis, texture.mean).astype(np.float64)
        unlit = _remove_lighting(steepest_descent, texture.mean)
        inner = basis @ basis.T + np.diag(self.texture_prior * noise / texture.variances + 1e-9)
        return (unlit - np.linalg.solve(inner, basis @ unlit.T).T @ basis) / noise


class Simultaneous(_WithPriors):
    """Updates texture with shape, and aligns to the texture so far (Gross, Matthews and Baker, 2005)."""

    name = "simultaneous"
    texture_prior: float = Field(1.0, ge=0, le=1000, description="The weight of the texture prior.")
    update: Literal["together", "alternating"] = Field(
        "together", description="Solve for shape and texture in one system, or each in turn."
    )

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        return {"motions": level.frame.motions(level.shape.basis)}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        model, points, noise = level.texture, view.points, level.texture.effective_noise
        shrinkage = model.variances / (model.variances + self.texture_prior * noise)
        while True:
            observed = view.texture(points)
            template = model.rebuild(shrinkage * model.project(observed))
            steepest_descent = level.frame.steepest_descent(template, arrays["motions"])
            hessian = (steepest_descent @ steepest_descent.T).astype(np.float64)
            if self.update == "together":
                # The Schur complement: the shape step allows for the texture step that goes with it.
                coupling = steepest_descent @ model.basis.T
                hessian -= coupling * shrinkage @ coupling.T
            gradient = steepest_descent @ (observed - template)
            points = level.compose(points, hessian / noise, gradient / noise, self.prior, pins)
            yield Step(points)

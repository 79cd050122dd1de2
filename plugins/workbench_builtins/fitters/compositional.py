"""Gauss-Newton fitters in the inverse compositional manner (Matthews and Baker, 2004).

A steepest-descent image says how the template changes with one parameter of pose or shape. Each fitter
turns those images and the texture's error into a Hessian and a gradient, and `Level.compose` takes the
step. They differ in how they allow for a texture that is not the mean.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from workbench.api import Arrays, Fitter, Level, Pins, Step, Subspace, TrainingSet, View

_DAMPING = 1e-9  # keeps the texture modes' system invertible when their prior is switched off


def _remove_lighting(rows: np.ndarray, mean_texture: np.ndarray) -> np.ndarray:
    """`rows` (count, pixels) without their parts along gain and offset: the mean texture and the all-white image."""
    lighting = np.linalg.qr(np.column_stack([np.ones_like(mean_texture), mean_texture])).Q
    return rows - rows @ lighting @ lighting.T


class _WithPriors(Fitter):
    """A fitter whose steps are weighed against the shape prior and the pins."""

    solves_pins = True
    prior: float = Field(
        1.0, ge=0, le=1000, description="The weight of the shape prior; 0 is maximum likelihood."
    )


class InverseCompositional(_WithPriors):
    """Aligns the mean texture alone, with nothing projected out."""

    name = "inverse-compositional"

    def _weigh(self, steepest_descent: np.ndarray, texture: Subspace) -> np.ndarray:
        """The steepest-descent images (parameters, pixels) times the error's inverse covariance."""
        # Nothing explains the texture's modes here, so their variance counts as noise.
        pixel_variance = texture.noise + texture.variances.sum() / len(texture.mean)
        return steepest_descent * (texture.noise / pixel_variance / texture.effective_noise)

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        """All that does not depend on the image, which is what makes an inverse search fast.

        Returns the weighted steepest-descent images, `descent` (parameters, pixels), the `hessian`
        (parameters, parameters), and `at_mean` (parameters,), the product of `descent` and the mean texture.
        """
        mean = level.texture.mean
        motions = level.frame.motions(level.shape.basis)
        steepest_descent = level.frame.steepest_descent(mean, motions)
        weighted = self._weigh(steepest_descent, level.texture).astype(np.float32)
        hessian = weighted.astype(np.float64) @ steepest_descent.T
        symmetric = (hessian + hessian.T) / 2  # as it would be but for rounding
        return {"descent": weighted, "hessian": symmetric, "at_mean": weighted @ mean}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        """Yield steps that each cost one warp and one product with the texture."""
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
        """The steepest-descent images (parameters, pixels), less what lighting and texture could explain."""
        noise = texture.effective_noise
        basis = _remove_lighting(texture.basis, texture.mean).astype(np.float64)
        unlit = _remove_lighting(steepest_descent, texture.mean)
        # The texture parameters are integrated out, by Woodbury's identity.
        penalties = self.texture_prior * noise / texture.variances + _DAMPING
        texture_hessian = basis @ basis.T + np.diag(penalties)
        explained = np.linalg.solve(texture_hessian, basis @ unlit.T).T @ basis
        return (unlit - explained) / noise


class Simultaneous(_WithPriors):
    """Updates texture with shape, and aligns to the texture so far (Gross, Matthews and Baker, 2005)."""

    name = "simultaneous"
    texture_prior: float = Field(1.0, ge=0, le=1000, description="The weight of the texture prior.")
    update: Literal["together", "alternating"] = Field(
        "together", description="Solve for shape and texture in one system, or each in turn."
    )

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        """The `motions`: how each parameter moves each pixel, which is the warp's Jacobian."""
        return {"motions": level.frame.motions(level.shape.basis)}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        """Yield steps that each rebuild the template, and so its steepest-descent images and Hessian."""
        model = level.texture
        noise = model.effective_noise
        # The prior draws each texture parameter towards zero, the weak modes most.
        shrinkage = model.variances / (model.variances + self.texture_prior * noise)
        points = view.points
        while True:
            observed = view.texture(points)
            template = model.rebuild(shrinkage * model.project(observed))
            steepest_descent = level.frame.steepest_descent(template, arrays["motions"])
            hessian = (steepest_descent @ steepest_descent.T).astype(np.float64)
            if self.update == "together":
                # The Schur complement: the shape step allows for the texture step that goes with it.
                coupling = steepest_descent @ model.basis.T
                hessian -= (coupling * shrinkage) @ coupling.T
            gradient = steepest_descent @ (observed - template)
            points = level.compose(points, hessian / noise, gradient / noise, self.prior, pins)
            yield Step(points)

"""Gauss-Newton fitters in the inverse compositional manner (Matthews and Baker, 2004).

A steepest-descent image says how the template changes with one parameter of pose or shape. Each fitter
turns those images and the texture's error into a Hessian and a gradient, and `Level.compose` takes the
step. They differ in how they allow for a texture that is not the mean.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from workbench.api import Arrays, Fitter, Level, Pins, Step, Subspace, TrainingSet, View, standardise

_DAMPING = 1e-9  # keeps the texture modes' system invertible when their prior is switched off
_GRADIENT_IMAGES = 40  # the mean gradient is measured on about this many; more only cost time
# The share of a Gauss-Newton step that an inverse search takes. An image is sharper than the mean texture, so whole
# steps overshoot and swing back, and more of them are needed. With much shorter ones, a level stops too early.
_STEP_LENGTH = 0.75
_FAR_STEP_LENGTH = 0.9  # at the smallest levels, which have far to go
# A pale object on a dark ground, where training mostly showed the reverse, would push every step the wrong way. So a
# texture that holds more than this much of the mean's negative is turned over. A thin line that is missed holds a little.
_INVERTED_GAIN = 0.2
_RIM_WEIGHT = 0.3  # beside the object's 1, as a new image may have surroundings that training did not show
# The shifts, in a level's pixels, over which gradients are measured. A search reaches about as far as they do,
# and the smallest levels must catch starts that are off by more than a thin line is wide.
_FAR_REACHES = (1.0, 2.0)
_FAR_SIZE = 35  # pixels across the object, under which a level takes those
_COARSE_REACHES = (1.0,)
_FINE_REACHES = (0.5,)


def _measured_descent(level: Level, examples: TrainingSet, reaches: Sequence[float]) -> np.ndarray:
    """Steepest-descent images (parameters, pixels), from the training images shifted by `reaches` pixels.

    The template's own gradient is a guess at the frame's edge, where it takes a thin dark outline for the
    start of a dark background. A search that overshoots the outline is then driven on outwards.
    """
    # Those that count most for this texture component.
    chosen = np.argsort(-examples.weights, kind="stable")[: max(1, round(examples.weights.sum()))]
    chosen = np.sort(chosen)[:: 1 + len(chosen) // _GRADIENT_IMAGES]

    def gradient(index: int) -> np.ndarray:
        view = level.view(examples.images[index].image, examples.images[index].points)
        sample = partial(level.frame.sample, view.channels)
        gain, _ = standardise(sample(view.points))
        slopes = [
            [
                (sample(view.points + shift) - sample(view.points - shift)) / (2 * reach)
                for shift in reach * np.eye(2)
            ]
            for reach in reaches
        ]
        return np.array(slopes, np.float32).mean(axis=0) / (gain or np.inf)

    down, across = np.mean(examples.map(gradient, chosen), axis=0).reshape(2, len(level.frame.in_rim), -1)
    return level.frame.changes(down, across, level.frame.motions(level.shape.basis))


def _pixel_weights(level: Level) -> np.ndarray:
    """How much each value (pixels,) of a texture counts: 1 in the mesh, and less in the rim, most so where it varies."""
    texture = level.texture
    in_rim = np.repeat(level.frame.in_rim, len(texture.mean) // len(level.frame.in_rim))
    if in_rim.all():
        return np.ones(len(in_rim))
    variances = texture.noise + texture.variances @ np.square(texture.basis)
    return np.where(in_rim, _RIM_WEIGHT * np.minimum(1, variances[~in_rim].mean() / variances), 1)


class _WithPriors(Fitter):
    """A fitter whose steps are weighed against the shape prior and the pins."""

    solves_pins = True
    prior: float = Field(
        1.0, ge=0, le=1000, description="The weight of the shape prior; 0 is maximum likelihood."
    )


class InverseCompositional(_WithPriors):
    """Aligns the mean texture alone, with nothing projected out."""

    name = "inverse-compositional"
    rim = 2

    def _steepest_descent(self, level: Level, examples: TrainingSet) -> np.ndarray:
        """How the template changes (parameters, pixels) with each parameter."""
        if not level.frame.has_rim:
            return _measured_descent(level, examples, _FINE_REACHES)
        return _measured_descent(level, examples, _FAR_REACHES if level.size < _FAR_SIZE else _COARSE_REACHES)

    def _weigh(self, steepest_descent: np.ndarray, texture: Subspace, weights: np.ndarray) -> np.ndarray:
        """The steepest-descent images (parameters, pixels) times the error's inverse covariance."""
        # Nothing explains the texture's modes here, so their variance counts as noise.
        pixel_variance = texture.noise + texture.variances.sum() / len(texture.mean)
        return steepest_descent * weights * (texture.noise / pixel_variance / texture.effective_noise)

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        """All that does not depend on the image, which is what makes an inverse search fast.

        Returns the weighted steepest-descent images, `descent` (parameters, pixels), the `hessian`
        (parameters, parameters), and `at_mean` (parameters,), the product of `descent` and the mean texture.
        """
        mean = level.texture.mean
        steepest_descent = self._steepest_descent(level, examples)
        weighted = self._weigh(steepest_descent, level.texture, _pixel_weights(level)).astype(np.float32)
        hessian = weighted.astype(np.float64) @ steepest_descent.T
        symmetric = (hessian + hessian.T) / 2  # as it would be but for rounding
        length = _FAR_STEP_LENGTH if level.size < _FAR_SIZE else _STEP_LENGTH
        return {"descent": weighted, "hessian": symmetric / length, "at_mean": weighted @ mean}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        """Yield steps that each cost one warp and one product with the texture."""
        mean = level.texture.mean
        inverted = -_INVERTED_GAIN * (mean @ mean)
        points = view.points
        while True:
            texture = view.texture(points)
            sign = -1 if texture @ mean < inverted else 1
            gradient = sign * (arrays["descent"] @ texture) - arrays["at_mean"]
            points = level.compose(points, arrays["hessian"], gradient, self.prior, pins)
            yield Step(points)


class ProjectOut(InverseCompositional):
    """Aligns the image in the space that texture variation cannot reach. The fastest."""

    name = "project-out"
    texture_prior: float = Field(
        1.0, ge=0, le=1000, description="The weight of the texture prior; 0 projects every mode out wholly."
    )

    def _steepest_descent(self, level: Level, examples: TrainingSet) -> np.ndarray:
        """At a level with no rim, such as the finest, they are the template's own, as in the papers."""
        if level.frame.has_rim:
            return super()._steepest_descent(level, examples)
        return level.frame.steepest_descent(level.texture.mean, level.frame.motions(level.shape.basis))

    def _weigh(self, steepest_descent: np.ndarray, texture: Subspace, weights: np.ndarray) -> np.ndarray:
        """The steepest-descent images (parameters, pixels), less what lighting and texture could explain."""
        noise = texture.effective_noise
        roots = np.sqrt(weights)
        # Gain and offset: the mean texture and the all-white image.
        lighting = np.linalg.qr(np.column_stack([roots, roots * texture.mean])).Q
        basis, unlit = (
            rows - rows @ lighting @ lighting.T for rows in (roots * texture.basis, roots * steepest_descent)
        )
        # The texture parameters are integrated out, by Woodbury's identity.
        penalties = self.texture_prior * noise / texture.variances + _DAMPING
        texture_hessian = basis @ basis.T + np.diag(penalties)
        explained = np.linalg.solve(texture_hessian, basis @ unlit.T).T @ basis
        return roots * (unlit - explained) / noise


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

"""A fitter that sets aside the pixels that the model cannot explain."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from workbench.api import Arrays, Fitter, Level, Pins, Step, TrainingSet, View

MEDIAN_TO_DEVIATION = 1.4826  # a Gaussian's standard deviation, over its median absolute deviation
TINY = 1e-6  # stands in for zero where something is divided by it


class RobustFitter(Fitter):
    """Inverse compositional search by iteratively reweighted least squares, for covered objects."""

    name = "robust"
    solves_pins = True
    cutoff: float = Field(2.5, gt=0, le=20, description="A residual of this many deviations counts half.")
    prior: float = Field(1.0, ge=0, le=1000, description="The weight of the shape prior.")

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        """The Jacobian's `rows` (parameters, pixels): how the texture changes with each parameter.

        Pose and shape come first. Then comes appearance: gain, offset and the texture modes.
        """
        texture = level.texture
        motions = level.frame.motions(level.shape.basis)
        shape_rows = level.frame.steepest_descent(texture.mean, motions)
        gain_row = texture.mean
        offset_row = np.ones_like(texture.mean)
        return {"rows": np.vstack([shape_rows, gain_row, offset_row, texture.basis])}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        """Yield steps in which each pixel counts as far as the appearance so far explains it."""
        rows = arrays["rows"]
        shape = slice(len(level.shape.basis))
        appearance = slice(len(level.shape.basis), None)
        texture = level.texture
        noise = texture.effective_noise
        penalties = np.diag(np.r_[TINY, TINY, noise / texture.variances])  # gain and offset are free

        points = view.points
        appearance_parameters = np.zeros(len(penalties), np.float32)
        while True:
            difference = view.texture(points) - texture.mean
            weights = self._cauchy_weights(difference - appearance_parameters @ rows[appearance])
            weighted = rows * weights
            hessian = (weighted @ rows.T).astype(np.float64)
            gradient = weighted @ difference

            # Solve for appearance. That leaves a system in shape alone, the Schur complement.
            inverse = np.linalg.inv(hessian[appearance, appearance] + penalties)
            appearance_parameters = (inverse @ gradient[appearance]).astype(np.float32)
            coupling = hessian[shape, appearance]
            shape_hessian = hessian[shape, shape] - coupling @ inverse @ coupling.T
            shape_gradient = gradient[shape] - coupling @ appearance_parameters

            points = level.compose(points, shape_hessian / noise, shape_gradient / noise, self.prior, pins)
            yield Step(points, {"Share of pixels set aside": float(np.mean(weights < 0.5))})

    def _cauchy_weights(self, residual: np.ndarray) -> np.ndarray:
        """How much each pixel counts (pixels,): 1 with no residual, a half at the cutoff, and then less."""
        deviation = MEDIAN_TO_DEVIATION * np.median(np.abs(residual)) + TINY
        return 1 / (1 + np.square(residual / (self.cutoff * deviation)))

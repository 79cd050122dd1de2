"""A fitter that sets aside the pixels that the model cannot explain."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from workbench.api import Arrays, Fitter, Level, Pins, Step, TrainingSet, View


class RobustFitter(Fitter):
    """Inverse compositional search by iteratively reweighted least squares, for covered objects."""

    name = "robust"
    solves_pins = True
    cutoff: float = Field(2.5, gt=0, le=20, description="A residual of this many deviations counts half.")
    prior: float = Field(1.0, ge=0, le=1000, description="The weight of the shape prior.")

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        # Each row says how the texture changes with one parameter: shape, then gain, offset and texture.
        texture = level.texture
        shape_rows = level.frame.steepest_descent(texture.mean, level.frame.motions(level.shape.basis))
        return {"rows": np.vstack([shape_rows, texture.mean, np.ones_like(texture.mean), texture.basis])}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        rows, texture, points = arrays["rows"], level.texture, view.points
        shape, rest = slice(len(level.shape.basis)), slice(len(level.shape.basis), None)
        noise = texture.effective_noise
        penalties = np.diag(np.r_[1e-6, 1e-6, noise / texture.variances])
        appearance = np.zeros(len(penalties), np.float32)
        while True:
            difference = view.texture(points) - texture.mean
            residual = difference - appearance @ rows[rest]
            deviation = 1.4826 * np.median(np.abs(residual)) + 1e-6
            weights = 1 / (1 + np.square(residual / (self.cutoff * deviation)))  # Cauchy's

            weighted = rows * weights
            hessian, gradient = (weighted @ rows.T).astype(np.float64), weighted @ difference
            # Solve for appearance, and leave a system in shape alone for `compose`.
            inverse = np.linalg.inv(hessian[rest, rest] + penalties)
            appearance = (inverse @ gradient[rest]).astype(np.float32)
            coupling = hessian[shape, rest]
            reduced = hessian[shape, shape] - coupling @ inverse @ coupling.T
            pull = gradient[shape] - coupling @ appearance
            points = level.compose(points, reduced / noise, pull / noise, self.prior, pins)
            yield Step(points, {"Share of pixels set aside": float(np.mean(weights < 0.5))})

"""One fit, iteration by iteration, with what the model makes of the image at each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.appearance.model import Interpretation
from workbench.geometry.pose import make_pose, object_size, transform
from workbench.modelling.model import Fit, Model

_OVERLAY_SIZE = 300  # pixels across the object, at most


@dataclass(frozen=True)
class Inspection:
    model: Model
    fit: Fit
    shapes: list[np.ndarray]  # the start, then each iteration; the last is the result
    interpretations: list[Interpretation]
    truth: np.ndarray | None  # in the model's order, NaN where unknown
    at_truth: Interpretation | None
    curves: dict[str, np.ndarray]
    trained_on: bool

    @classmethod
    def run(
        cls,
        model: Model,
        pixels: np.ndarray,
        start: np.ndarray | None,
        truth: np.ndarray | None,
        mirrored: bool,
    ) -> Self:
        fit = model.fit(pixels, start, mirrored=mirrored)
        shapes = [fit.start, *(step.points for step in fit.steps[:-1]), fit.points]
        found = [model.appearance.interpret(pixels, shape, mirrored) for shape in shapes]
        curves = {"Residual (squared, per pixel, ×10⁻³)": np.array([1000 * each.error for each in found])}
        at_truth = None
        if truth is not None and np.isfinite(truth[:, 0]).sum() >= 3:
            curves["Error (px)"] = np.nanmean(np.linalg.norm(np.array(shapes) - truth, axis=2), axis=1)
            at_truth = model.appearance.interpret(pixels, model.complete(truth, mirrored), mirrored)
        for name in dict.fromkeys(name for step in fit.steps for name in step.figures):
            curves[name] = np.array([np.nan, *(step.figures.get(name, np.nan) for step in fit.steps)])
        return cls(
            model, fit, shapes, found, truth if at_truth else None, at_truth, curves, model.trained_on(pixels)
        )

    @property
    def log_likelihoods(self) -> np.ndarray:
        """Of each texture component: from its own search if it had one, else at the result."""
        searched = self.fit.log_likelihoods
        return searched if len(searched) > 1 else self.interpretations[-1].log_likelihoods

    def overlay(self, iteration: int, residual: bool) -> tuple[np.ndarray, np.ndarray]:
        """The reconstruction, or residual about mid-grey, to lay over the image, and its pose there."""
        found = self.interpretations[iteration]
        points = self.shapes[iteration]
        texture = (
            0.5 + (found.observed - found.rebuilt) / (6 * found.observed.std() + 1e-9)
            if residual
            else found.rebuilt
        )
        pose = make_pose(max(1.0, object_size(points) / _OVERLAY_SIZE), shift=np.floor(points.min(axis=0)))
        inside = transform(np.linalg.inv(pose), points)
        rows, columns = np.ceil(inside.max(axis=0)).astype(int) + 1
        return self.model.appearance.whole.frame.render(texture, inside, (rows, columns)), pose

    def verdict(self) -> str:
        """A few plain sentences on how the fit went."""
        fit = self.fit
        sentences = [
            f"Status {fit.status} after {len(fit.steps)} iterations; doubt {fit.doubt:.1f}% of size."
        ]
        if self.truth is not None and self.at_truth:
            errors = self.curves["Error (px)"]
            seen = "a training image, so this flatters the model" if self.trained_on else "held out"
            sentences.append(f"Error {errors[0]:.1f} → {errors[-1]:.1f} px ({seen}).")
            if errors[-1] > 0.04 * object_size(self.truth):
                lost = self.at_truth.error < 0.85 * self.interpretations[-1].error
                sentences.append(
                    "The true points explain the image better, so the search was lost."
                    if lost
                    else "The true points explain the image no better, so the model is weak here."
                )
        if len(scores := self.log_likelihoods) > 1 and np.isfinite(scores).sum() > 1:
            second, best = np.sort(scores)[-2:]
            sentences.append(f"Component {scores.argmax() + 1} won by {best - second:.0f} nats.")
        return " ".join(sentences)

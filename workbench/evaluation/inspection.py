"""One fit, iteration by iteration, with the appearance model's reconstruction at each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.appearance.model import Interpretation
from workbench.contracts.image import PreparedImage
from workbench.data.example import Example
from workbench.evaluation.display import display_limits, stretched
from workbench.evaluation.scoring import placed_points
from workbench.geometry.pose import make_pose, object_size, transform
from workbench.model.fit import Fit
from workbench.model.model import Model

_OVERLAY_SIZE = 300  # pixels across the object, at most
_RESIDUAL_RANGE = 6  # standard deviations of the image, from a black residual to a white one
# Above an error of this share of the object's size, the verdict says whether search or model is at fault.
_POOR_FIT = 0.04
_CLEARLY_BETTER = 0.85  # the search is blamed if the residual at the truth is under this share of the fit's


@dataclass(frozen=True)
class Inspection:
    """A fit with all that the Fit tab shows of it. Points are (n, 2) in the model's order."""

    model: Model
    fit: Fit
    shapes: list[np.ndarray]  # the start, then each iteration; the last is the result
    interpretations: list[Interpretation]  # of each shape; none if the model has no appearance
    truth: np.ndarray | None  # the placed points, and NaN for the rest; None if none is placed
    at_truth: Interpretation | None
    curves: dict[str, np.ndarray]
    trained_on: bool
    shown_range: tuple[float, float]  # the model's intensities that the canvas shows as black and white

    @classmethod
    def run(cls, model: Model, pixels: np.ndarray, start: np.ndarray | None, example: Example) -> Self:
        """Fit from `start`, or find the object, and compare with `example`, which is in the model's order."""
        image = PreparedImage(pixels)
        fit = model.fit(
            image, start, mirrored=None if start is None else model.hand_of(start, example.mirrored)
        )
        mirrored = fit.mirrored
        shapes = [fit.start, *(step.points for step in fit.steps[:-1]), fit.points]
        placed = placed_points(example)
        truth = placed if np.isfinite(placed).any() else None

        curves = {}
        found = []
        at_truth = None
        shown_range = (0.0, 1.0)
        if model.has_appearance:
            found = [model.appearance.interpret(image, shape, mirrored) for shape in shapes]
            curves["Residual (squared, per pixel, ×10⁻³)"] = np.array([1000 * each.error for each in found])
            shown_range = _shown_range(model, pixels)
            if example.confirmed.sum() >= 3:
                hand = model.hand_of(example.truth, example.mirrored)
                at_truth = model.appearance.interpret(image, model.complete(example.truth, hand), hand)
        if truth is not None:
            curves["Error (px)"] = np.nanmean(np.linalg.norm(np.array(shapes) - truth, axis=2), axis=1)
        for name in dict.fromkeys(name for step in fit.steps for name in step.figures):
            curves[name] = np.array([np.nan, *(step.figures.get(name, np.nan) for step in fit.steps)])
        return cls(model, fit, shapes, found, truth, at_truth, curves, model.trained_on(pixels), shown_range)

    @property
    def log_likelihoods(self) -> np.ndarray:
        """The log-likelihood of each texture component: from its own search if it had one, else at the result."""
        searched = self.fit.log_likelihoods
        return (
            searched
            if len(searched) > 1 or not self.interpretations
            else self.interpretations[-1].log_likelihoods
        )

    def overlay(self, iteration: int, residual: bool) -> tuple[np.ndarray, np.ndarray]:
        """The reconstruction, or residual about mid-grey, to lay over the image, and its pose there."""
        found = self.interpretations[iteration]
        points = self.shapes[iteration]
        if residual:
            texture = 0.5 + (found.observed - found.rebuilt) / (_RESIDUAL_RANGE * found.observed.std() + 1e-9)
        else:
            texture = stretched(found.rebuilt, self.shown_range)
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
        if self.truth is not None:
            errors = self.curves["Error (px)"]
            seen = "a training image, so expect more on others" if self.trained_on else "held out"
            placed = np.isfinite(self.truth[:, 0]).sum()
            some = (
                f" over the points that were placed, {placed} of {len(self.truth)}"
                if placed < len(self.truth)
                else ""
            )
            sentences.append(f"Error {errors[0]:.1f} → {errors[-1]:.1f} px{some} ({seen}).")
            if self.at_truth and errors[-1] > _POOR_FIT * object_size(fit.start):
                lost = self.at_truth.error < _CLEARLY_BETTER * self.interpretations[-1].error
                sentences.append(
                    "The true points explain the image better, so the search was lost."
                    if lost
                    else "The true points explain the image no better, so the model is weak here."
                )
        if len(scores := self.log_likelihoods) > 1 and np.isfinite(scores).sum() > 1:
            second, best = np.sort(scores)[-2:]
            sentences.append(f"Component {scores.argmax() + 1} won by {best - second:.0f} nats.")
        return " ".join(sentences)


def _shown_range(model: Model, pixels: np.ndarray) -> tuple[float, float]:
    """The canvas's contrast limits for an image, in the appearance model's intensities."""
    full_scale = np.iinfo(pixels.dtype).max if pixels.dtype in (np.uint8, np.uint16) else 1
    zero, one = model.appearance.intensity_range
    black, white = (np.array(display_limits(pixels)) / full_scale - zero) / (one - zero)
    return float(black), float(white)

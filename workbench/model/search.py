"""One search by any fitter. This is where the core holds it to its contract and to the pins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from workbench.contracts.component import Arrays, checked_arrays, errors_attributed_to
from workbench.contracts.estimate import Estimate
from workbench.contracts.image import PreparedImage
from workbench.contracts.search import Start, Step
from workbench.contracts.training import TrainingSet
from workbench.geometry.pins import Pins
from workbench.geometry.shape_prior import ShapePrior
from workbench.model.networks import network_of
from workbench.model.recipe import Recipe

_MOST_STEPS = 2000  # stops a fitter that never ends; it is past any `search.iterations`


@dataclass(frozen=True)
class Search:
    """A finished search, in the image's coordinates."""

    start: Start  # conditioned on the pins
    steps: Sequence[Step]  # as the fitter gave them; there is at least one
    points: np.ndarray  # (n, 2): the last step's, with exact pins in place


class TrainedFitter:
    """A recipe's fitter, with what it has learned."""

    def __init__(self, recipe: Recipe, prior: ShapePrior, arrays: Arrays) -> None:
        self.arrays = arrays
        self._prior = prior
        self._network = network_of(recipe.encoder)
        self._named = recipe.fitter  # what the user chose, to which errors are attributed
        self._fitter = recipe.general_fitter()
        self._unpacked = self._fitter.unpack(arrays)

    @classmethod
    def train(cls, recipe: Recipe, examples: TrainingSet) -> Self:
        """Train the recipe's fitter."""
        with errors_attributed_to(recipe.fitter):
            return cls(recipe, examples.prior, checked_arrays(recipe.general_fitter().train(examples)))

    def search(self, image: PreparedImage, start: Start, pins: Pins, following: bool = False) -> Search:
        """Search from `start`. The shape prior carries the start to the pins, and the result to exact ones.

        When `following`, the start is nearly right, and the fitter may take its cheap way.
        """
        search = self._fitter.follow if following else self._fitter.search
        mirrored = start.mirrored
        if len(pins):
            start = Start.at(self._prior.pull(start.points, pins, mirrored), self._prior.mean, mirrored)
        with errors_attributed_to(self._named):
            image = image.seen_by(self._network)
            given = Start(start.points.copy(), start.pose)
            steps = list(islice(search(self._unpacked, image, given, pins), _MOST_STEPS))
            steps = steps or [Step(start.points)]
            _check_steps(steps, start.points.shape)
        points = np.array(steps[-1].points, np.float64, order="C")
        if len(pins):
            points = self._prior.pull(points, pins.exact(), mirrored)
        return Search(start, steps, points)

    def estimate(self, image: PreparedImage, start: Start) -> Estimate | None:
        """The fitter's candidates around `start`, if it has any."""
        with errors_attributed_to(self._named):
            return self._fitter.estimate(self._unpacked, image.seen_by(self._network), start)


def _check_steps(steps: Sequence[Step], shape: tuple[int, ...]) -> None:
    for step in steps:
        if step.points.shape != shape:
            raise ValueError(f"a step must hold {shape} points, not {step.points.shape}")
    last = steps[-1]
    if not math.isfinite(last.points.sum() + (last.residual or 0)):
        raise ValueError("a step holds NaN")
    if last.certainty:
        radii = last.certainty.radius90
        if radii.shape != shape[:1] or not math.isfinite(radii.sum() + last.certainty.mismatch):
            raise ValueError(f"a certainty must hold {shape[0]} finite radii and a finite mismatch")

"""One search by any fitter or estimator. This is where the core holds each to its contract."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from workbench.contracts.component import Arrays, checked_arrays, errors_attributed_to
from workbench.contracts.estimate import PRESENCE, Estimate, Trial
from workbench.contracts.image import PreparedImage
from workbench.contracts.search import Certainty, Start, Step
from workbench.contracts.steps import Refiner
from workbench.contracts.training import TrainingSet
from workbench.geometry.pins import Pins
from workbench.geometry.shape_prior import ShapePrior
from workbench.model.networks import network_of
from workbench.model.recipe import Recipe

_MOST_STEPS = 2000  # stops a fitter that never ends; it is past any `search.iterations`


@dataclass(frozen=True)
class Search:
    """A finished search, in the image's coordinates."""

    steps: Sequence[Step]  # there is at least one
    points: np.ndarray  # (n, 2): the result
    certainty: Certainty
    estimate: Estimate | None = None

    def widened(self, place: Callable[[np.ndarray], np.ndarray], sources: np.ndarray) -> Self:
        """This search of m landmarks, as one of n.

        `place` takes points (m, 2) to (n, 2). For all else, each landmark takes after one of the m, its source (n,).
        """
        shows = self.certainty.shows
        certainty = replace(
            self.certainty,
            radius90=self.certainty.radius90[sources],
            shows=None if shows is None else shows[sources],
        )
        if estimate := self.estimate:
            points = place(estimate.points)
            estimate = Estimate(
                points,
                estimate.candidates[sources] + (points - estimate.points[sources])[:, None],
                estimate.weights[sources],
                estimate.shows[sources],
                estimate.cell,
                {name: sign[sources] for name, sign in estimate.signs.items()},
            )
        steps = [replace(step, points=place(step.points), signs={}) for step in self.steps]
        return replace(self, steps=steps, points=place(self.points), certainty=certainty, estimate=estimate)


class TrainedEstimator:
    """A recipe's estimator, with what it has learned."""

    def __init__(self, recipe: Recipe, arrays: Arrays) -> None:
        self.arrays = arrays
        self._network = network_of(recipe.encoder)
        self._estimator = recipe.estimator
        self._unpacked = recipe.estimator.unpack(arrays)

    @classmethod
    def train(cls, recipe: Recipe, examples: TrainingSet, effort: float) -> tuple[Self, list[Trial]]:
        """The trained estimator, and its trials."""
        with errors_attributed_to(recipe.estimator):
            arrays, trials = recipe.estimator.train(examples, effort)
            return cls(recipe, checked_arrays(arrays)), trials

    def estimate(self, image: PreparedImage, start: Start, pins: Pins, slack: float) -> Estimate:
        """The estimate near `start`. With an infinite `slack`, the network runs at most once."""
        with errors_attributed_to(self._estimator):
            found = self._estimator.estimate(self._unpacked, image.seen_by(self._network), start, pins, slack)
            if found.points.shape != start.points.shape or not math.isfinite(found.points.sum()):
                raise ValueError(f"an estimate must hold {start.points.shape} finite points")
            if PRESENCE not in found.signs:
                raise ValueError(f"an estimate must have the sign '{PRESENCE}'")
        return found


class TrainedFitter:
    """A recipe's fitter, with what it has learned."""

    def __init__(self, recipe: Recipe, prior: ShapePrior, arrays: Arrays) -> None:
        self.arrays = arrays
        self.prior = prior
        self._network = network_of(recipe.encoder)
        self._named = recipe.fitter  # what the user chose, to which errors are attributed
        self._fitter = recipe.general_fitter()
        self._unpacked = self._fitter.unpack(arrays)

    @classmethod
    def train(
        cls, recipe: Recipe, examples: TrainingSet, starts: Sequence[Trial] = ()
    ) -> tuple[Self, list[Trial]]:
        """The trained fitter and, if it is a `Refiner`, its trials from an estimator's `starts`."""
        fitter = recipe.general_fitter()
        with errors_attributed_to(recipe.fitter):
            if isinstance(fitter, Refiner):
                arrays, trials = fitter.learn(examples, starts)
            else:
                arrays, trials = fitter.train(examples), []
            return cls(recipe, examples.prior, checked_arrays(arrays)), trials

    @property
    def refines(self) -> bool:
        """Whether it is a `Refiner`."""
        return isinstance(self._fitter, Refiner)

    def search(self, image: PreparedImage, start: Start, pins: Pins, following: bool = False) -> list[Step]:
        """The steps from `start`, at least one. When `following`, the fitter may take its cheap way."""
        search = self._fitter.follow if following else self._fitter.search
        with errors_attributed_to(self._named):
            given = Start(start.points.copy(), start.pose)
            steps = list(
                islice(search(self._unpacked, image.seen_by(self._network), given, pins), _MOST_STEPS)
            )
            steps = steps or [Step(start.points)]
            _check_steps(steps, start.points.shape)
        return steps

    def follow_pins(
        self, points: np.ndarray, radii: np.ndarray, pins: Pins, mirrored: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """A search's `points` (n, 2) and `radii` (n,), given the pins.

        A `Refiner` knows how its errors go together. For any other fitter, the shape prior closes what gap is left.
        """
        if not isinstance(self._fitter, Refiner):
            return self.prior.pull(points, pins.exact(), mirrored), radii
        with errors_attributed_to(self._named):
            return self._fitter.follow_pins(self._unpacked, points, radii, pins, mirrored)


def _check_steps(steps: Sequence[Step], shape: tuple[int, ...]) -> None:
    for step in steps:
        if step.points.shape != shape:
            raise ValueError(f"a step must hold {shape} points, not {step.points.shape}")
    last = steps[-1]
    if not math.isfinite(last.points.sum() + (last.residual or 0)):
        raise ValueError("a step holds NaN")
    if any(sign.shape != shape[:1] for sign in last.signs.values()):
        raise ValueError(f"each sign must hold {shape[0]} numbers")
    if last.certainty:
        radii = last.certainty.radius90
        if radii.shape != shape[:1] or not math.isfinite(radii.sum() + last.certainty.mismatch):
            raise ValueError(f"a certainty must hold {shape[0]} finite radii and a finite mismatch")

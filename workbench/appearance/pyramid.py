"""The levels that a search passes through, each with what its fitter learned there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from workbench.appearance.fitter import Fitter
from workbench.appearance.learning import LevelLearner
from workbench.appearance.level import Level
from workbench.appearance.storage import level_from_arrays, level_to_arrays
from workbench.contracts.appearance import Feature
from workbench.contracts.component import Arrays, arrays_in, checked_arrays, join_arrays, numbered_arrays
from workbench.geometry.shape_prior import ShapePrior

_SMALLEST_LEVEL = 14  # pixels across the object; a smaller level shows too little to align, and is skipped


@dataclass(frozen=True)
class TrainedLevel:
    """A level, and what the fitter learned at it."""

    level: Level
    arrays: Arrays


@dataclass(frozen=True)
class Pyramid:
    """The levels of a search, coarse to fine: those that all share, then each texture component's."""

    opening: Sequence[TrainedLevel]
    branches: Sequence[Sequence[TrainedLevel]]  # heaviest component first
    prior: ShapePrior  # moves the result to the pins, if the fitter ignores them
    rimless: "Pyramid | None" = None  # if the coarse levels have a rim: the same without, for a second try

    @classmethod
    def learn(cls, fitter: Fitter, learner: LevelLearner) -> "Pyramid":
        """Train `fitter` at every level that the recipe's search will visit."""
        options = learner.recipe.search
        prior = learner.examples.prior
        sizes = [options.size / 2**halvings for halvings in reversed(range(options.levels))]
        sizes = [size for size in sizes if size >= _SMALLEST_LEVEL]

        @cache
        def trained(size: float, component: int | None, rim: float) -> TrainedLevel:
            level = learner.level(size, learner.recipe.feature, component, rim)
            examples = replace(learner.examples, weights=learner.weights(component))
            return TrainedLevel(level, checked_arrays(fitter.train(level, examples)))

        def pyramid(rim: float) -> Pyramid:
            def levels(component: int | None) -> list[TrainedLevel]:
                return [trained(size, component, rim if size < options.size else 0) for size in sizes]

            count = learner.component_count
            if count == 1 or "texture" not in fitter.uses:
                return cls([], [levels(None)], prior)
            components = range(min(count, options.candidates or count))
            if options.mixture == "coarse-first":
                return cls(levels(None), [[trained(options.size, each, 0)] for each in components], prior)
            return cls([], [levels(each) for each in components], prior)

        plain = pyramid(0)
        return replace(pyramid(fitter.rim), rimless=plain) if fitter.rim and len(sizes) > 1 else plain

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Its arrays, under the names that a model file gives them."""

        def stored(levels: Sequence[TrainedLevel]) -> Arrays:
            return join_arrays(
                [
                    join_arrays({"level": level_to_arrays(each.level), "arrays": each.arrays})
                    for each in levels
                ]
            )

        return join_arrays(
            {
                "opening": stored(self.opening),
                "branches": join_arrays([stored(branch) for branch in self.branches]),
                "prior": self.prior.to_arrays(),
                "rimless": self.rimless.to_arrays() if self.rimless else {},
            }
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, feature: Feature) -> Self:
        """The inverse of `to_arrays`. Raises ValueError or KeyError if they are damaged."""
        prior = ShapePrior.from_arrays(arrays_in(arrays, "prior"))

        def levels(stored: Arrays) -> list[TrainedLevel]:
            return [
                TrainedLevel(
                    level_from_arrays(arrays_in(each, "level"), feature, len(prior.mean)),
                    arrays_in(each, "arrays"),
                )
                for each in numbered_arrays(stored)
            ]

        branches = [levels(branch) for branch in numbered_arrays(arrays_in(arrays, "branches"))]
        if not branches or not all(branches):
            raise ValueError("a pyramid has no levels")
        rimless = arrays_in(arrays, "rimless")
        second = cls.from_arrays(rimless, feature) if rimless else None
        return cls(levels(arrays_in(arrays, "opening")), branches, prior, second)

"""Learning the appearance model at each level, for each component, and the fitter's arrays on top."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.contracts.appearance import Feature, SubspaceModel
from workbench.contracts.component import Arrays, checked_arrays, errors_attributed_to
from workbench.contracts.level import Level, View
from workbench.contracts.search import Annotated, TrainingSet
from workbench.geometry.combined import Combined
from workbench.geometry.frame import Frame
from workbench.geometry.procrustes import to_tangent
from workbench.geometry.shape_space import ShapeSpace
from workbench.geometry.subspace import Subspace
from workbench.modelling.recipe import Recipe

_SMALLEST_LEVEL = 14  # pixels across the object


@dataclass(frozen=True)
class Stage:
    """A level, and what the fitter learned at it."""

    level: Level
    arrays: Arrays


@dataclass(frozen=True)
class Pyramid:
    """The stages of a search, coarse to fine: those that all share, then each texture component's."""

    opening: Sequence[Stage]
    branches: Sequence[Sequence[Stage]]  # heaviest component first


class LevelLearner:
    """Learns levels from one training set, with one clustering of its shapes and one of its textures."""

    def __init__(self, recipe: Recipe, examples: TrainingSet) -> None:
        self.recipe, self.examples = recipe, examples
        self._frames: dict[float, Frame] = {}
        self._textures: dict[tuple[float, bool], np.ndarray] = {}
        self._levels: dict[tuple[float, bool, int | None], Level] = {}

        mean = examples.prior.mean
        shapes = np.array([to_tangent(each.points, mean).ravel() for each in examples.images])
        memberships = self._cluster(recipe.shape, shapes)
        components = [self._learn(recipe.shape, shapes, each, 0.01**2) for each in memberships.T]
        self.shape = ShapeSpace.spanning(mean, components)
        self.memberships = self._cluster(recipe.texture, self.textures(recipe.search.size, recipe.feature))

    def _cluster(self, model: SubspaceModel, samples: np.ndarray) -> np.ndarray:
        with errors_attributed_to(model):
            memberships = np.asarray(model.cluster(samples, self.examples.seed))
            if (
                memberships.ndim != 2
                or len(memberships) != len(samples)
                or not np.allclose(memberships.sum(1), 1)
            ):
                raise ValueError("`cluster` must return (samples, K), with rows that sum to 1")
        counts = memberships.sum(axis=0)
        return memberships[:, [k for k in np.argsort(-counts, kind="stable") if counts[k] > 0.5]]

    def _pooled(self, membership: np.ndarray) -> np.ndarray:
        """Weights that lend a component some of the whole set, which steadies one with few images."""
        borrowed = min(self.recipe.search.pooling / len(membership), 0.5)
        return membership + borrowed * (1 - membership)

    def _learn(
        self, model: SubspaceModel, samples: np.ndarray, membership: np.ndarray, noise: float
    ) -> Subspace:
        with errors_attributed_to(model):
            found = model.learn(samples, self._pooled(membership))
            mean, basis = (np.ascontiguousarray(each, samples.dtype) for each in (found.mean, found.basis))
            if mean.shape != samples.shape[1:] or basis.shape != (len(found.variances), samples.shape[1]):
                raise ValueError("`learn` must return a mean (dimensions,) and a basis (modes, dimensions)")
            if not np.isfinite(mean.sum() + basis.sum() + np.sum(found.variances) + found.noise):
                raise ValueError("`learn` returned NaN or infinity")
        # A handful of samples cannot show that there is no noise.
        noise = max(float(found.noise), noise / len(samples) ** 2)
        return Subspace(mean, basis, np.maximum(found.variances, noise), noise, float(membership.mean()))

    def frame(self, size: float) -> Frame:
        if size not in self._frames:
            with errors_attributed_to(self.recipe.warp):
                self._frames[size] = Frame.build(self.examples.prior.mean, size, self.recipe.warp.weights)
        return self._frames[size]

    def textures(self, size: float, feature: Feature | None) -> np.ndarray:
        key = size, feature is None
        if key not in self._textures:
            frame = self.frame(size)

            def sample(example: Annotated) -> np.ndarray:
                view = View(example.image, example.points, frame, feature)
                return view.texture(view.points)

            self._textures[key] = np.array(self.examples.map(sample, self.examples.images))
        return self._textures[key]

    def _membership(self, component: int | None) -> np.ndarray:
        return np.ones(len(self.memberships)) if component is None else self.memberships[:, component]

    def level(self, size: float, feature: Feature | None, component: int | None) -> Level:
        """The level of one texture component, or with None, of all images together."""
        key = size, feature is None, component if self.memberships.shape[1] > 1 else None
        if key not in self._levels:
            self.examples.checkpoint()
            frame, textures, membership = (
                self.frame(size),
                self.textures(size, feature),
                self._membership(key[2]),
            )
            shape = self.shape.placed(frame.landmarks, size)
            texture = self._learn(self.recipe.texture, textures, membership, 0.3)
            options = self.recipe.combined
            combined = Combined.learn(
                np.array([shape.project(each.points) for each in self.examples.images]),
                texture.project(textures).astype(np.float64),
                self._pooled(membership),
                options.modes,
                1.0 if options.modes else options.variance,
            )
            self._levels[key] = Level(size, frame, shape, texture, combined, feature)
        return self._levels[key]

    def _stage(self, size: float, component: int | None) -> Stage:
        fitter, level = self.recipe.fitter, self.level(size, self.recipe.feature, component)
        examples = replace(self.examples, weights=self._pooled(self._membership(component)))
        with errors_attributed_to(fitter):
            return Stage(level, checked_arrays(fitter.train(level, examples)))

    def pyramid(self) -> Pyramid:
        fitter, options = self.recipe.fitter, self.recipe.search
        sizes = [
            options.size / 2**step for step in reversed(range(1 if fitter.own_pyramid else options.levels))
        ]
        sizes = [size for size in sizes if size >= _SMALLEST_LEVEL]
        count = self.memberships.shape[1]
        if count == 1 or "texture" not in fitter.uses:
            return Pyramid([], [[self._stage(size, None) for size in sizes]])
        components = range(min(count, options.candidates or count))
        if options.mixture == "coarse-first":
            return Pyramid(
                [self._stage(size, None) for size in sizes], [[self._stage(sizes[-1], k)] for k in components]
            )
        return Pyramid([], [[self._stage(size, k) for size in sizes] for k in components])

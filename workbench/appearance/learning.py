"""Learning the appearance model at any size, for any component of the texture mixture."""

from dataclasses import replace
from typing import Self

import numpy as np

from workbench.appearance.combined import Combined
from workbench.appearance.frame import Frame
from workbench.appearance.level import Level, View
from workbench.appearance.model import Appearance, NoAppearanceError
from workbench.appearance.options import AppearanceRecipe
from workbench.appearance.shape_space import ShapeSpace
from workbench.contracts.appearance import Feature, SubspaceModel
from workbench.contracts.component import errors_attributed_to
from workbench.contracts.training import Annotated, TrainingSet
from workbench.geometry.procrustes import is_collinear, to_tangent
from workbench.geometry.sampling import standardise
from workbench.geometry.subspace import Subspace

# A few samples fit their own subspace perfectly, so the measured noise is too low, and a search would trust the
# model too much. The noise is therefore at least these variances, divided by the square of the number of samples.
_SHAPE_NOISE = 0.01**2  # in squared object sizes
_TEXTURE_NOISE = 0.3  # of a texture of unit variance
_LIGHTING_IMAGES = 40  # the usual contrast and brightness are measured on this many; more only cost time
_ROUNDING = 1e-3  # how far resampling can carry an intensity past 0 or 1; farther means other units


class LevelLearner:
    """Learns levels from one training set, with one clustering of its shapes and one of its textures."""

    def __init__(self, recipe: AppearanceRecipe, examples: TrainingSet) -> None:
        mean = examples.prior.mean
        if is_collinear(mean):
            raise NoAppearanceError
        self.recipe = recipe
        self.examples = examples
        self._frames: dict[tuple[float, float], Frame] = {}
        self._textures: dict[tuple[float, float, bool], np.ndarray] = {}
        self._levels: dict[tuple[float, float, bool, int | None], Level] = {}

        shapes = np.array([to_tangent(each.points, mean).ravel() for each in examples.images])
        memberships = self._cluster(recipe.shape, shapes)
        components = [self._learn(recipe.shape, shapes, each, _SHAPE_NOISE) for each in memberships.T]
        self._shape = ShapeSpace.spanning(mean, components)
        self._memberships = self._cluster(recipe.texture, self._sampled(recipe.search.size, recipe.feature))
        self.component_count = self._memberships.shape[1]

    @classmethod
    def shared(cls, recipe: AppearanceRecipe, examples: TrainingSet) -> Self:
        """The one learner of these examples, so that the search and the appearance model share its work."""
        # The learner gets a copy of the set. A reference cycle would keep the crops in memory after training.
        return examples.cached(f"levels of {recipe!r}", lambda: cls(recipe, replace(examples)))

    def weights(self, component: int | None) -> np.ndarray:
        """How much each image (count,) counts for a texture component, or with None, for all together."""
        return self._pooled(self._membership(component))

    def level(self, size: float, feature: Feature | None, component: int | None, rim: float = 0) -> Level:
        """The level of one texture component, or with None, of all images together."""
        if self.component_count == 1:
            component = None
        key = (size, rim, feature is None, component)
        if key not in self._levels:
            self.examples.checkpoint()
            frame = self._frame(size, rim)
            textures = self._sampled(size, feature, rim)
            shape = self._shape.placed(frame.landmarks, size)
            texture = self._learn(self.recipe.texture, textures, self._membership(component), _TEXTURE_NOISE)
            options = self.recipe.combined
            combined = Combined.learn(
                np.array([shape.project(each.points) for each in self.examples.images]),
                texture.project(textures).astype(np.float64),
                self.weights(component),
                options.modes,
                1.0 if options.modes else options.variance,
            )
            self._levels[key] = Level(size, frame, shape, texture, combined, feature)
        return self._levels[key]

    def appearance(self) -> Appearance:
        """The model in intensities, at the finest size."""
        size = self.recipe.search.size
        feature = self.recipe.feature if self.recipe.feature.intensities else None
        whole = self.level(size, feature, None)
        components = [self.level(size, feature, index) for index in range(self.component_count)]

        views = (whole.view(each.image, each.points) for each in self.examples.images[:_LIGHTING_IMAGES])
        textures = np.array([whole.frame.sample(view.channels, view.points) for view in views])
        low = float(textures.min())
        high = float(textures.max())
        in_own_units = high > low and (low < -_ROUNDING or high > 1 + _ROUNDING)
        gain, offset = np.median([standardise(texture) for texture in textures], axis=0)
        return Appearance(
            whole, components, float(gain), float(offset), (low, high) if in_own_units else (0, 1)
        )

    def _cluster(self, model: SubspaceModel, samples: np.ndarray) -> np.ndarray:
        """Memberships (count, K), heaviest component first, without those that hold no image."""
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

    def _membership(self, component: int | None) -> np.ndarray:
        return np.ones(len(self._memberships)) if component is None else self._memberships[:, component]

    def _pooled(self, membership: np.ndarray) -> np.ndarray:
        """Image weights (count,) in which non-members also count a little, to steady a component with few images."""
        lent = min(self.recipe.search.pooling / len(membership), 0.5)
        return membership + lent * (1 - membership)

    def _learn(
        self, model: SubspaceModel, samples: np.ndarray, membership: np.ndarray, assumed_noise: float
    ) -> Subspace:
        with errors_attributed_to(model):
            found = model.learn(samples, self._pooled(membership))
            mean = np.ascontiguousarray(found.mean, samples.dtype)
            basis = np.ascontiguousarray(found.basis, samples.dtype)
            if mean.shape != samples.shape[1:] or basis.shape != (len(found.variances), samples.shape[1]):
                raise ValueError("`learn` must return a mean (dimensions,) and a basis (modes, dimensions)")
            if not np.isfinite(mean.sum() + basis.sum() + np.sum(found.variances) + found.noise):
                raise ValueError("`learn` returned NaN or infinity")
        noise = max(float(found.noise), assumed_noise / len(samples) ** 2)
        return Subspace(mean, basis, np.maximum(found.variances, noise), noise, float(membership.mean()))

    def _frame(self, size: float, rim: float) -> Frame:
        if (size, rim) not in self._frames:
            warp = self.recipe.warp
            with errors_attributed_to(warp):
                self._frames[size, rim] = Frame.build(self.examples.prior.mean, size, warp.weights, rim)
        return self._frames[size, rim]

    def _sampled(self, size: float, feature: Feature | None, rim: float = 0) -> np.ndarray:
        """Every image's shape-free texture (count, pixels × channels)."""
        key = (size, rim, feature is None)
        if key not in self._textures:
            frame = self._frame(size, rim)

            def sample(example: Annotated) -> np.ndarray:
                view = View(example.image, example.points, frame, feature)
                return view.texture(view.points)

            self._textures[key] = np.array(self.examples.map(sample, self.examples.images))
        return self._textures[key]

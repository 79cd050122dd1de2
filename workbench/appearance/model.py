"""The appearance model in image intensities: it explains an object in an image, and synthesises new ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.appearance.level import Level
from workbench.appearance.storage import level_from_arrays, level_to_arrays
from workbench.contracts.appearance import Feature
from workbench.contracts.component import Arrays, arrays_in, join_arrays, numbered_arrays
from workbench.contracts.image import ImageLike, prepare
from workbench.errors import WorkbenchError
from workbench.geometry.pose import reflected
from workbench.geometry.sampling import standardise

_BORDER = 2  # pixels between a synthesised shape and the edge of its image, so that its points can be drawn


class NoAppearanceError(WorkbenchError):
    """The landmarks enclose no area, so there can be no appearance model."""

    def __str__(self) -> str:
        return (
            "The landmarks are collinear, or only two, so they enclose no texture and there is no appearance "
            "model. The default fitter needs none."
        )


@dataclass(frozen=True)
class Interpretation:
    """An object at given landmarks, explained by the model in closed form."""

    component: int  # the likeliest of the texture mixture
    log_likelihoods: np.ndarray
    shape: np.ndarray  # this and the next two are parameters of the model that was learned from all images
    texture: np.ndarray
    combined: np.ndarray
    observed: np.ndarray  # shape-free intensities from 0 to 1
    rebuilt: np.ndarray  # the nearest texture to `observed` that the likeliest component can make

    @property
    def error(self) -> float:
        """The squared appearance error per pixel."""
        return float(np.mean(np.square(self.observed - self.rebuilt)))


@dataclass(frozen=True)
class Appearance:
    """Shape and texture at the finest level. It gives all intensities from 0 to 1."""

    whole: Level  # learned from all images together
    components: Sequence[Level]  # heaviest first; just `whole` if there is no mixture
    gain: float  # the usual contrast and brightness of the training images
    offset: float
    intensity_range: tuple[float, float]  # the values that count as 0 and 1; float images may have any

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Its arrays, under the names that a model file gives them."""
        components = join_arrays([level_to_arrays(level) for level in self.components])
        return join_arrays({"whole": level_to_arrays(self.whole), "components": components}) | {
            "gain": np.array(self.gain),
            "offset": np.array(self.offset),
            "intensity_range": np.array(self.intensity_range, np.float64),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, feature: Feature, landmarks: int) -> Self:
        """The inverse of `to_arrays`, for a scheme of so many landmarks."""
        whole = level_from_arrays(arrays_in(arrays, "whole"), feature, landmarks)
        stored = numbered_arrays(arrays_in(arrays, "components"))
        components = [level_from_arrays(each, feature, landmarks) for each in stored]
        low, high = arrays["intensity_range"].tolist()
        return cls(whole, components, float(arrays["gain"]), float(arrays["offset"]), (low, high))

    def interpret(self, pixels: ImageLike, points: np.ndarray, mirrored: bool = False) -> Interpretation:
        """What the model makes of the object at `points` (n, 2)."""
        view = self.whole.view(prepare(pixels).pixels, points, mirrored)
        observed = self._normalised(self.whole.frame.sample(view.channels, view.points))
        texture = observed.copy()
        gain, offset = standardise(texture)
        scores = np.array([level.texture.log_likelihood(texture) for level in self.components])
        best = self.components[int(scores.argmax())].texture
        shape = self.whole.shape.project(reflected(points, mirrored))
        parameters = self.whole.texture.project(texture)
        rebuilt = gain * best.rebuild(best.project(texture)) + offset
        combined = self.whole.combined.join(shape, parameters)
        return Interpretation(int(scores.argmax()), scores, shape, parameters, combined, observed, rebuilt)

    def _normalised(self, values: np.ndarray) -> np.ndarray:
        low, high = self.intensity_range
        return (values - low) / (high - low)

    def synthesise(
        self,
        shape: np.ndarray,
        texture: np.ndarray,
        component: int | None = None,
        room_for: Sequence[np.ndarray] = (),
    ) -> tuple[np.ndarray, np.ndarray]:
        """The image (rows, columns, channels; NaN outside the object) and landmarks (n, 2) that parameters make.

        The image is the reference frame, enlarged where the shape would leave it. It also holds the shapes of the
        parameters in `room_for`, so that several images can share a size and an origin.
        """
        level = self.whole if component is None else self.components[component]
        reach = np.vstack([level.shape.rebuild(each) for each in (shape, *room_for)])
        corner = np.minimum(np.floor(reach.min(axis=0)) - _BORDER, 0)
        far_corner = np.maximum(np.ceil(reach.max(axis=0)) + 1 + _BORDER, level.frame.mask.shape)
        rows, columns = (far_corner - corner).astype(int)
        points = level.shape.rebuild(shape) - corner
        intensities = np.clip(
            self._normalised(self.gain * level.texture.rebuild(texture) + self.offset), 0, 1
        )
        return level.frame.render(intensities, points, (rows, columns)), points

    def sample(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A new image and its landmarks, drawn from the generative model without its pixel noise."""
        space = self.whole.shape
        weights = np.array([level.texture.weight for level in self.components])
        component = int(rng.choice(len(weights), p=weights / weights.sum()))
        texture = rng.normal(0, np.sqrt(self.components[component].texture.variances))
        which = rng.choice(len(space.weights), p=space.weights / space.weights.sum())
        deviations = np.linalg.cholesky(np.linalg.inv(space.precisions[which]))
        return self.synthesise(
            space.centres[which] + deviations @ rng.normal(size=len(deviations)), texture, component
        )

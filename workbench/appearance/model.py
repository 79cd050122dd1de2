"""The model in intensities: what it makes of an image, and the images that it can make."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.contracts.level import Level
from workbench.geometry.pose import flip_columns
from workbench.geometry.sampling import as_image, standardise


@dataclass(frozen=True)
class Interpretation:
    """An object at given landmarks, explained by the model in closed form."""

    component: int  # the likeliest of the texture mixture
    log_likelihoods: np.ndarray
    shape: np.ndarray  # parameters, like the next two, under the model of all images together
    texture: np.ndarray
    combined: np.ndarray
    observed: np.ndarray  # shape-free intensities from 0 to 1
    rebuilt: np.ndarray  # the nearest that the likeliest component can make

    @property
    def error(self) -> float:
        """The squared appearance error per pixel."""
        return float(np.mean(np.square(self.observed - self.rebuilt)))


@dataclass(frozen=True)
class Appearance:
    whole: Level  # learned from all images together
    components: Sequence[Level]  # heaviest first; just `whole` if there is no mixture
    gain: float  # the usual contrast and brightness of the training images
    offset: float

    def interpret(self, pixels: np.ndarray, points: np.ndarray, mirrored: bool = False) -> Interpretation:
        if mirrored:
            pixels, points = pixels[:, ::-1], flip_columns(points, pixels.shape[1])
        view = self.whole.view(as_image(pixels), points)
        observed = self.whole.frame.sample(view.channels, view.points)
        texture = observed.copy()
        gain, offset = standardise(texture)
        scores = np.array([level.texture.log_likelihood(texture) for level in self.components])
        best = self.components[int(scores.argmax())].texture
        shape, parameters = self.whole.shape.project(points), self.whole.texture.project(texture)
        rebuilt = gain * best.rebuild(best.project(texture)) + offset
        combined = self.whole.combined.join(shape, parameters)
        return Interpretation(int(scores.argmax()), scores, shape, parameters, combined, observed, rebuilt)

    def synthesise(
        self, shape: np.ndarray, texture: np.ndarray, component: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The image (rows, columns, channels; NaN outside the object) and landmarks that parameters make."""
        level = self.whole if component is None else self.components[component]
        points = level.shape.rebuild(shape)
        intensities = np.clip(self.gain * level.texture.rebuild(texture) + self.offset, 0, 1)
        rows, columns = level.frame.mask.shape
        return level.frame.render(intensities, points, (rows, columns)), points

    def sample(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A new image and its landmarks, drawn from the generative model without its pixel noise."""
        space, weights = self.whole.shape, np.array([level.texture.weight for level in self.components])
        component = int(rng.choice(len(weights), p=weights / weights.sum()))
        texture = rng.normal(0, np.sqrt(self.components[component].texture.variances))
        which = rng.choice(len(space.weights), p=space.weights / space.weights.sum())
        deviations = np.linalg.cholesky(np.linalg.inv(space.precisions[which]))
        return self.synthesise(
            space.centres[which] + deviations @ rng.normal(size=len(deviations)), texture, component
        )

"""How good a model is. An error here is a mean distance, as a share of the object's size."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from workbench.annotating.tools.objects import known
from workbench.data.example import Example, Key, State
from workbench.data.images import load_image
from workbench.data.scheme import Scheme
from workbench.geometry.pose import object_size
from workbench.model.model import Model
from workbench.parallel import Progress

MISS = 0.1  # an error beyond which a point is not on its landmark at all
_MOST_TRIED = 12  # finished examples on which a loaded model is tried; each costs a fit


class Audition:
    """Tries a loaded model on the images that a person has finished here. Each image is fitted only once."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._fits: dict[Key, np.ndarray | None] = {}  # None for an image that the model was trained on

    def error(
        self, root: Path, scheme: Scheme, examples: Sequence[Example], progress: Progress
    ) -> tuple[float | None, int]:
        """The model's error, and on how many examples. It is None if the model was trained on them all."""
        # Those that are fitted already come first, and then an even spread of the others.
        spread = examples[:: max(len(examples) // _MOST_TRIED, 1)]
        chosen = {
            each.key: each for each in [*(each for each in examples if each.key in self._fits), *spread]
        }
        errors = []
        for number, example in enumerate(list(chosen.values())[:_MOST_TRIED]):
            progress(number / _MOST_TRIED, "Trying the loaded model on your images")
            if example.key not in self._fits:
                self._fits[example.key] = self._fit(
                    load_image(root / example.key.image, example.key.frame), example
                )
            if (points := self._fits[example.key]) is not None:
                errors.append(self._error(scheme.take(self.model.scheme, points), example))
        return float(np.mean(errors)) if errors else None, len(errors)

    def _fit(self, pixels: np.ndarray, example: Example) -> np.ndarray | None:
        if self.model.trained_on(pixels):
            return None
        if example.key.object:  # one of several, and the best fit might be of another
            centre = np.clip(known(example.truth).mean(axis=0), 0, np.array(pixels.shape[:2]) - 1)
            if fit := self.model.find_at(pixels, centre):
                return fit.points
        return self.model.fit(pixels).points

    def _error(self, points: np.ndarray, example: Example) -> float:
        errors = np.linalg.norm(points - example.points, axis=1) / max(object_size(example.truth), 1)
        errors = np.nan_to_num(errors, nan=MISS)  # a landmark that the model lacks
        # An accepted point may be this model's own proposal. That shows it to be close, and not that it is exact.
        least = np.where(example.states == State.ACCEPTED, self.model.held_out_error or 0, 0)
        return float(np.maximum(errors, least)[example.confirmed].mean())


def does_better(own: Model, loaded: Model, loaded_error: float | None) -> bool:
    """Whether a project's own model should take over from a loaded one, which has this error on its images."""
    own_error = own.held_out_error
    if loaded_error is None:  # it learned from these very images
        return own.example_count >= loaded.example_count
    if own_error is None:
        return loaded_error > MISS
    # An error that is measured on a few images is rough, and points that were accepted make it look smaller. So a
    # model of fewer images must win by a margin, which is 70% with two images and 20% with 25.
    margin = own.example_count**-0.5 if own.example_count < loaded.example_count else 0.0
    return loaded_error > (1 + margin) * own_error

"""The middle steps of the default model: an estimator says where landmarks may be, and a refiner makes that exact."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from workbench.contracts.component import Arrays, Component
from workbench.contracts.estimate import Estimate, Trial
from workbench.contracts.image import PreparedImage
from workbench.contracts.search import GeneralFitter, Start
from workbench.contracts.training import TrainingSet
from workbench.geometry.pins import Pins


class Estimator(Component):
    """Turns an encoder's features into each landmark's candidates. It runs if there is an encoder and a `Refiner`."""

    kind = "estimator"

    @abstractmethod
    def train(self, examples: TrainingSet, effort: float) -> tuple[Arrays, list[Trial]]:
        """All that `estimate` needs, and a few dozen trials in the order of their images.

        Each trial is by an estimator that has not seen its image's fold. `effort` scales the work, from 1.
        """

    def unpack(self, arrays: Arrays) -> Any:
        """The arrays in the form that `estimate` is given. It runs once for a model."""
        return arrays

    @abstractmethod
    def estimate(self, arrays: Any, image: PreparedImage, start: Start, pins: Pins, slack: float) -> Estimate:
        """The landmarks of the object near `start`, or in a scene, anywhere in the image.

        If the object turns out to lie more than `slack` object sizes from where it looked, it should look again.
        The core works out `shows` from the signs.
        """


class Refiner(GeneralFitter):
    """A fitter that can start from an estimate, and that tries itself on held-out images as it learns.

    The last step of its search has `signs`. The core calibrates those, and decides for each landmark how much of
    the refinement to keep.
    """

    effort: float = Field(1.0, ge=0.1, le=5, description="Scales the number of training samples and views.")

    @abstractmethod
    def learn(self, examples: TrainingSet, starts: Sequence[Trial]) -> tuple[Arrays, list[Trial]]:
        """All that `search` needs, and a trial from each of an estimator's `starts`, or if none, from its own."""

    @abstractmethod
    def follow_pins(
        self, arrays: Any, points: np.ndarray, radii: np.ndarray, pins: Pins, mirrored: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fitted `points` (n, 2) and their `radii` (n,), once the pins have shown some of their errors."""

    def train(self, examples: TrainingSet) -> Arrays:
        """The arrays of `learn`, for searches that have no estimate."""
        return self.learn(examples, ())[0]

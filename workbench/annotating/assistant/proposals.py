"""A model's fits as proposals for examples, whose landmarks may differ from the model's."""

from typing import Self

import numpy as np

from workbench.batch.proposing import SchemeFit, check_shared
from workbench.contracts.image import ImageLike
from workbench.data.example import Example, State
from workbench.data.scheme import Scheme
from workbench.geometry.pins import Pins
from workbench.geometry.pose import object_size
from workbench.model.model import Model
from workbench.model.training.crops import overlaps

_FAR = 0.2  # of the object's size: if most pins are moved this far, the proposal is no use as a start


class Proposal(SchemeFit):
    """A fit for one of the project's examples."""

    @classmethod
    def make(
        cls,
        model: Model,
        scheme: Scheme,
        example: Example,
        image: ImageLike,
        start: np.ndarray | None,
        track: bool = False,
        mirrored: bool | None = None,
    ) -> Self:
        """Fit with the example's confirmed points as pins. With `track`, `start` is from the frame before.

        `mirrored` is the hand, if a person has said it. Otherwise the example's own points tell, or both are tried.
        """
        check_shared(model, scheme)
        pins = Pins.where_known(model.scheme.take(scheme, example.truth))
        if start is not None:
            start = model.scheme.take(scheme, start)
            hand = model.hand_of(start, example.mirrored) if mirrored is None else mirrored
            start = _usable_start(model, start, pins, hand, image.shape)
            mirrored = mirrored if track else hand
        return cls.of((model.track if track else model.fit)(image, start, pins, mirrored), model, scheme)


def _usable_start(
    model: Model, start: np.ndarray, pins: Pins, mirrored: bool, shape: tuple[int, ...]
) -> np.ndarray | None:
    """`start`, or one through the pins if most are far from it; None if that is no place to search from."""

    def usable(points: np.ndarray) -> bool:
        return object_size(points) >= 1 and overlaps(points, shape)

    if not usable(start):
        return None
    if pins.mostly_beyond(start, _FAR * object_size(start)) and object_size(pins.positions) > 1:
        start = model.start_from(dict(zip(pins.indices.tolist(), pins.positions, strict=True)), mirrored)
    return start if usable(start) else None


def marked_hand(example: Example) -> bool | None:
    """True if a person has marked the example as mirrored; None if no one has, or only a model's proposal."""
    return True if example.mirrored and not example.count(State.PROPOSED) else None


def is_open(example: Example) -> bool:
    """Whether any landmark still waits for a person."""
    return example.count(State.UNPLACED, State.PROPOSED) > 0

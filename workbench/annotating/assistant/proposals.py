"""A model's fits as proposals for examples, whose landmarks may differ from the model's."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from workbench.contracts.image import ImageLike
from workbench.data.example import Example, State
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.pins import Pins
from workbench.geometry.pose import object_size
from workbench.model.fit import Fit, Status
from workbench.model.model import Model
from workbench.model.training.crops import overlaps
from workbench.morphometrics.curves import respaced

_FAR = 0.2  # of the object's size: a pin moved this far says that the proposal is no use as a start
_FEWEST_SHARED = 3  # landmark names; fewer, and a larger model is probably of something else


@dataclass(frozen=True)
class Proposal:
    """A fit in the project's landmark order, which a model's may differ from."""

    points: np.ndarray  # NaN for landmarks that the model lacks
    radius90: np.ndarray
    doubt: float
    status: Status
    mirrored: bool
    second_object: bool
    scheme: Scheme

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

    @classmethod
    def of(cls, fit: Fit, model: Model, scheme: Scheme) -> Self:
        """A model's fit, under the project's scheme."""
        check_shared(model, scheme)
        radii = np.nan_to_num(scheme.take(model.scheme, fit.radius90))
        return cls(
            scheme.take(model.scheme, fit.points),
            radii,
            fit.doubt,
            fit.status,
            fit.mirrored,
            fit.second_object,
            scheme,
        )

    def given_to(self, example: Example, which: np.ndarray | bool = True) -> Example:
        """`example` with this hand, and with these points at those of `which` (n,) that no person has decided."""
        points = np.where(np.reshape(which, (-1, 1)), self.points, np.nan)
        proposed = example.with_proposal(points, self.doubt)
        # A fit slides semilandmarks, and once accepted they would teach the model to space them unevenly.
        is_new = np.isfinite(points[:, 0]) & (proposed.states == State.PROPOSED)
        curves = [self.scheme.indices(curve.semilandmarks) for curve in self.scheme.curves]
        proposed = respaced(proposed, self.scheme, [own[0] for own in curves if is_new[own].all()])
        return replace(proposed, mirrored=self.mirrored, radius90=tuple(self.radius90.round(2).tolist()))


def check_shared(model: Model, scheme: Scheme) -> None:
    """Refuse a model that has too little in common with a scheme."""
    if len(model.scheme.index.keys() & scheme.names) < min(_FEWEST_SHARED, len(model.scheme)):
        raise WorkbenchError("The model shares too few landmark names with this project.")


def _usable_start(
    model: Model, start: np.ndarray, pins: Pins, mirrored: bool, shape: tuple[int, ...]
) -> np.ndarray | None:
    """`start`, or one through the pins if they are far from it; None if that is no place to search from."""

    def usable(points: np.ndarray) -> bool:
        return object_size(points) >= 1 and overlaps(points, shape)

    if not usable(start):
        return None
    gaps = np.linalg.norm(start[pins.indices] - pins.positions, axis=1)
    if len(pins) > 1 and object_size(pins.positions) > 1 and (gaps > _FAR * object_size(start)).any():
        start = model.start_from(dict(zip(pins.indices.tolist(), pins.positions, strict=True)), mirrored)
    return start if usable(start) else None


def marked_hand(example: Example) -> bool | None:
    """True if a person has marked the example as mirrored; None if no one has, or only a model's proposal."""
    return True if example.mirrored and not example.count(State.PROPOSED) else None


def is_open(example: Example) -> bool:
    """Whether any landmark still waits for a person."""
    return example.count(State.UNPLACED, State.PROPOSED) > 0

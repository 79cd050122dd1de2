"""The result of fitting a model to an image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

import numpy as np

from workbench.contracts.search import Certainty, Step
from workbench.data.example import LIKELY
from workbench.geometry.likelihood import chance_of_being_near
from workbench.geometry.pins import Pins
from workbench.geometry.pose import object_size
from workbench.model.search import Search

# Of mismatch, on either side of halfway between a usual image and none.
_DOUBTFUL = 0.4
_LOST = 0.6
_VAGUE = 0.1  # of the object's size: with a mean radius past this, a fit is often a tenth off
_BEYOND_GROWTH = 2  # of a radius, with its point's distance outside the image
_LOST_RADIUS = 0.25  # of the object's size: the least that a lost fit's radii are


class Status(StrEnum):
    """Whether a fit can be used."""

    OK = "ok"
    DOUBTFUL = "doubtful"
    DIVERGED = "diverged"  # the search left the object, or never reached it
    NOT_FOUND = "not found"  # with no start, nothing in the image fitted

    @property
    def lost(self) -> bool:
        """Whether the points of a fit with this status are not on the object."""
        return self in (Status.DIVERGED, Status.NOT_FOUND)


@dataclass(frozen=True, repr=False)
class Fit:
    """Where a model puts the n landmarks of one object, and how sure it is.

    Attributes
    ----------
    points : array (n, 2)
        As (row, column), in pixels. A hidden point has its best guess.
    likelihood : array (n,)
        The chance that each point shows, and is within a tenth of the object's size of its true place.
    radius90 : array (n,)
        The radius, in pixels, that should hold the true point nine times in ten.
    doubt : float
        The mean of `radius90`, as a percentage of the object's size.
    status : str
        "ok", "doubtful", "diverged" or "not found".
    mirrored : bool
        Whether the image shows the mirror image of the object that the model describes.

    Examples
    --------
    >>> fit = model.fit(images.pixels(images[0]))
    >>> fit.status == "ok", fit.points.shape == (len(model.scheme), 2)
    (True, True)
    """

    points: np.ndarray  # (n, 2) as (row, column)
    status: Status
    radius90: np.ndarray  # (n,), in pixels; 0 at exact pins
    likelihood: (
        np.ndarray
    )  # (n,): the chance that each point shows, and is within a tenth of the object's size
    doubt: float  # the mean radius90, as a percentage of the object's size
    mismatch: float  # 0 for a usual image, 1 where the object is not there
    mirrored: bool  # whether the image shows the mirror image of the object that the model describes
    start: np.ndarray  # (n, 2)
    log_likelihoods: np.ndarray  # of each texture component that was tried
    steps: Sequence[Step] = field(repr=False)  # the search that won, in the image's coordinates
    convincing: float = 0.0  # the mismatch under which no other pose need be tried
    second_object: bool = False  # whether a search of the whole image met another that fitted as well

    def __repr__(self) -> str:
        unlikely = np.count_nonzero(self.likelihood < LIKELY)
        mirrored = ", mirrored" if self.mirrored else ""
        return (
            f"<Fit: {self.status}{mirrored}; {len(self.points)} points, of which {unlikely} are unlikely;"
            f" doubt {self.doubt:.1f}%>"
        )

    @classmethod
    def judge(
        cls, search: Search, certainty: Certainty, pins: Pins, shape: tuple[int, ...], failure: Status
    ) -> Self:
        """The fit that a search of an image of this `shape` gives. If it is lost, its status is `failure`."""
        last = search.steps[-1]
        size = object_size(search.start.points)
        radii = np.array(certainty.radius90, np.float64)
        # Mismatch is relative to the model's own held-out fits, which may all have been lost.
        vague = radii.mean() > _VAGUE * size
        status = Status.DOUBTFUL if vague or certainty.mismatch > _DOUBTFUL else Status.OK
        # A point beyond the image is a guess from the shape, and the farther out the worse.
        beyond = np.linalg.norm(
            search.points - np.clip(search.points, -0.5, np.array(shape[:2]) - 0.5), axis=1
        )
        radii = np.hypot(radii, np.minimum(_BEYOND_GROWTH * beyond, _LOST_RADIUS * size))
        if last.diverged or certainty.mismatch > _LOST:
            radii = np.maximum(radii, _LOST_RADIUS * size)
            status = failure
        if len(pins):
            radii[pins.exact().indices] = 0
        return cls(
            points=search.points,
            status=status,
            radius90=radii,
            likelihood=chance_of_being_near(radii, object_size(search.points)),
            doubt=100 * float(radii.mean()) / size,
            mismatch=certainty.mismatch,
            mirrored=search.start.mirrored,
            start=search.start.points,
            log_likelihoods=np.zeros(1) if last.log_likelihoods is None else last.log_likelihoods,
            steps=search.steps,
            convincing=certainty.convincing,
        )

    @property
    def lost(self) -> bool:
        """Whether the points are not on the object."""
        return self.status.lost

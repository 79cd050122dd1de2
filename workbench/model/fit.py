"""The result of fitting a model to an image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

import numpy as np

from workbench.contracts.estimate import Estimate
from workbench.contracts.search import Start, Step
from workbench.data.example import LIKELY
from workbench.geometry.likelihood import NEAR, chance_of_being_near
from workbench.geometry.pins import Pins
from workbench.geometry.pose import object_size
from workbench.model.search import Search

# A fit is doubtful, and then lost, past these mismatches. They lie on either side of halfway to no object at all.
_DOUBTFUL = 0.4
_LOST = 0.6
_VAGUE = 11.5  # the doubt past which a fit is often a tenth of the object's size off, and so is doubtful too
_GUESS = 0.25  # of the object's size: the radius of a point that is hidden, far outside the image, or lost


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
    shows : array (n,)
        The chance that each landmark shows at all, wherever it is.
    radius90 : array (n,)
        The radius, in pixels, that should hold the true point nine times in ten.
    doubt : float
        The mean `radius90` of the points that show, as a percentage of the object's size.
    status : str
        "ok", "doubtful", "diverged" or "not found".
    mirrored : bool
        Whether the image shows the mirror image of the object that the model describes.
    mismatch : float
        0 for a usual image of the object, and 1 where the object is not there.
    second_object : bool
        Whether a search of the whole image met another object that fitted as well.
    steps : sequence of Step
        The `points` of each iteration of the search, with the fitter's own figures.

    Examples
    --------
    >>> fit = model.fit(images.pixels(images[0]))
    >>> fit.status == "ok", fit.points.shape == (len(model.scheme), 2)
    (True, True)
    """

    points: np.ndarray  # (n, 2) as (row, column)
    status: Status
    radius90: np.ndarray  # (n,), in pixels; 0 at exact pins
    likelihood: np.ndarray  # (n,)
    shows: np.ndarray  # (n,)
    doubt: float  # the mean radius90 of those that show, as a percentage of the object's size
    mismatch: float  # 0 for a usual image, 1 where the object is not there
    mirrored: bool  # whether the image shows the mirror image of the object that the model describes
    start: np.ndarray  # (n, 2)
    log_likelihoods: np.ndarray  # of each texture component that was tried
    steps: Sequence[Step] = field(repr=False)  # the search that won, in the image's coordinates
    convincing: float = 0.0  # the mismatch under which no other pose need be tried
    second_object: bool = False  # whether a search of the whole image met another that fitted as well
    estimate: Estimate | None = None  # the candidates that it was refined from, if the model has an estimator

    def __repr__(self) -> str:
        unlikely = np.count_nonzero(self.likelihood < LIKELY)
        mirrored = ", mirrored" if self.mirrored else ""
        return (
            f"<Fit: {self.status}{mirrored}; {len(self.points)} points, of which {unlikely} are unlikely;"
            f" doubt {self.doubt:.1f}%>"
        )

    @classmethod
    def judge(cls, search: Search, start: Start, pins: Pins, shape: tuple[int, ...], failure: Status) -> Self:
        """The fit that a search of an image of this `shape` gives. If it is lost, its status is `failure`."""
        last = search.steps[-1]
        points = search.points
        certainty = search.certainty
        radii = np.array(certainty.radius90, np.float64)
        shows = np.ones(len(points)) if certainty.shows is None else certainty.shows.copy()
        pinned = pins.exact().indices
        radii[pinned] = 0
        shows[pinned] = 1
        size = _size(points, shows)

        # Mismatch is relative to the model's own held-out fits, which may all have been far off.
        vague = _doubt(radii, shows, size) > _VAGUE
        status = Status.DOUBTFUL if vague or certainty.mismatch > _DOUBTFUL else Status.OK
        # A point beyond the image is a guess from the shape, and the farther out the worse.
        beyond = np.hypot(*(points - np.clip(points, -0.5, np.subtract(shape[:2], 0.5))).T)
        radii = np.hypot(radii, np.minimum(2 * beyond, _GUESS * size))
        if last.diverged or certainty.mismatch > _LOST:
            radii = np.maximum(radii, _GUESS * size)
            status = failure
        radii[pinned] = 0
        # Heavy tails leave most points near, but not those of a fit that is lost.
        tail = None if status.lost else certainty.tail
        return cls(
            points=points,
            status=status,
            radius90=np.maximum(radii, (1 - 2 * shows) * _GUESS * size),
            likelihood=shows * chance_of_being_near(radii, size, tail),
            shows=shows,
            doubt=_doubt(radii, shows, size),
            mismatch=certainty.mismatch,
            mirrored=start.mirrored,
            start=start.points,
            log_likelihoods=np.zeros(1) if last.log_likelihoods is None else last.log_likelihoods,
            steps=search.steps,
            convincing=certainty.convincing,
            estimate=search.estimate,
        )

    def rivalled_by(self, rival: "Fit", chance: float) -> Self:
        """This fit, given a `chance` of up to a half that the same object really lies as in the `rival`.

        A landmark that shows only in the rival takes its place from there.
        """
        size = _size(self.points, self.shows)
        gaps = np.linalg.norm(rival.points - self.points, axis=1)
        ours = (1 - chance) * self.shows
        theirs = chance * rival.shows
        is_theirs = (theirs > ours) & (self.shows < 0.5) & (rival.shows > 0.5)
        is_near = gaps < NEAR * size
        # A radius must reach the rival's place once that holds more than a tenth of the chance.
        reach = np.where(~is_near & (theirs > 0.1 * (ours + theirs)), gaps, 0)
        radii = np.where(is_theirs, rival.radius90, self.radius90 + reach)
        likelihood = (1 - chance) * self.likelihood * (is_near | ~is_theirs)
        likelihood += chance * rival.likelihood * (is_near | is_theirs)
        doubt = _doubt(radii, ours + theirs, size)
        return replace(
            self,
            points=np.where(is_theirs[:, None], rival.points, self.points),
            status=Status.DOUBTFUL if self.status is Status.OK and doubt > _VAGUE else self.status,
            radius90=radii,
            likelihood=likelihood,
            shows=ours + theirs,
            doubt=doubt,
        )

    @property
    def lost(self) -> bool:
        """Whether the points are not on the object."""
        return self.status.lost


def _size(points: np.ndarray, shows: np.ndarray) -> float:
    """The size of the object as it shows, in pixels."""
    shown = shows > 0.5
    return max(object_size(points[shown] if 2 * shown.sum() > len(shown) > 2 else points), 1.0)


def _doubt(radii: np.ndarray, shows: np.ndarray, size: float) -> float:
    weights = shows + 1e-9
    return 100 * float(radii @ weights / weights.sum()) / size

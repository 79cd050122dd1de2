"""Joining a tracklet's looks through time, forwards and backwards, into a fit for each frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from workbench.contracts.image import PreparedImage
from workbench.geometry.likelihood import chance_of_being_near
from workbench.geometry.pins import Pins
from workbench.geometry.pose import object_size, similarity, transform
from workbench.model.fit import Fit, Status
from workbench.model.model import Model
from workbench.tracking.beliefs import Belief
from workbench.tracking.fits import TAIL, doubt_of, stored_fit, unseen_fit
from workbench.tracking.following import Tracklet, held_to_shape
from workbench.tracking.looks import POOR_MATCH, RADIUS90, ModelLook
from workbench.tracking.motion import TwoWayFlow

# A radius is widened, since neighbouring looks repeat each other's mistakes. With less, wrong points pass.
_WIDENING = 1.3
_VAGUE = 12.7  # the doubt past which a frame is often a tenth of the object's size off, and so is doubtful
# The share of the last frame's refinement that the next one starts from. With none, a leg that the flow has left
# behind is out of the fitter's reach; with all, a point that has slipped never comes back.
_KEPT_REFINEMENT = 0.7


@dataclass
class _Pause:
    """Frames of a tracklet between which nothing moves, and which so have one fit. Often it is a single frame."""

    indices: list[int]
    motion: TwoWayFlow | None  # from the pause before
    evidence: Belief | None = None  # of its own looks


@dataclass(frozen=True)
class Joined:
    """What all of a tracklet's looks say of some frames between which nothing moves."""

    indices: list[int]
    points: np.ndarray  # (n, 2)
    radius90: np.ndarray  # (n,), in pixels
    shows: np.ndarray  # (n,): the chance that each landmark shows
    gains: np.ndarray  # (n,): how far each point should follow the fitter's refinement, from 0 to 1
    nearest: Fit  # of a look

    def refinement(self, model: Model, image: PreparedImage, last: np.ndarray | float) -> np.ndarray:
        """The moves (n, 2) by which the fitter improves the points, given the `last` frame's."""
        start = self.points + _KEPT_REFINEMENT * last
        refined = model.follow(image, start, self.nearest.mirrored).points
        return self.gains[:, None] * (refined - self.points)

    def fit(self, refinement: np.ndarray | float = 0.0) -> Fit:
        """The fit of these frames."""
        points = self.points + refinement
        if self.nearest.lost:
            return unseen_fit(points, self.nearest.mirrored)
        likelihood = self.shows * chance_of_being_near(self.radius90, object_size(points), TAIL)
        is_doubtful = (
            doubt_of(points, self.radius90, self.shows) > _VAGUE or self.nearest.mismatch > POOR_MATCH
        )
        status = Status.DOUBTFUL if is_doubtful else Status.OK
        return stored_fit(points, self.radius90, likelihood, status, self.nearest.mirrored, self.shows)


def join(model: Model, tracklet: Tracklet) -> Iterator[Joined]:
    """The frames of a tracklet, last first. At least one of its looks must have shown the individual."""
    looks = tracklet.looks()
    seen = {index: look for index, look in looks.items() if not look.fit.lost}
    fits = [look.fit for look in seen.values()]
    size = float(np.median([object_size(fit.points) for fit in fits]))
    least_refined = _least_refined(list(seen.values()))
    looked_at = np.array(list(looks))
    seen_at = np.array(list(seen))
    for pause, belief in _smoothed(_pauses(tracklet, size), size):
        middle = (pause.indices[0] + pause.indices[-1]) / 2
        shape, shows, usual_radii = _between(fits, float(np.interp(middle, seen_at, np.arange(len(fits)))))
        points = held_to_shape(model, belief, shape, tracklet.mirrored)
        variances = belief.variance_about(points, size)
        # The belief knows how well time agrees, and the model how wrong it was on held-out images. On real videos
        # the error follows the geometric mean of their two radii.
        own_radii = RADIUS90 * np.sqrt(variances)
        radii = _WIDENING * np.sqrt(own_radii * np.where(usual_radii > 0, usual_radii, own_radii))
        gains = np.clip(1 - least_refined / variances, 0, 1)
        nearest = looks[int(looked_at[np.abs(looked_at - middle).argmin()])].fit
        yield Joined(pause.indices, points, radii, shows, gains, nearest)


def pinned(fit: Fit, pins: Pins | None) -> Fit:
    """A fit with a person's points exactly in their places, and sure."""
    if not pins:
        return fit
    exact = pins.exact()
    points, radii, likelihood, shows = (
        each.copy() for each in (fit.points, fit.radius90, fit.likelihood, fit.shows)
    )
    points[exact.indices] = exact.positions
    radii[exact.indices] = 0
    likelihood[exact.indices] = shows[exact.indices] = 1
    status = Status.OK if len(exact) == len(points) else fit.status
    return stored_fit(points, radii, likelihood, status, fit.mirrored, shows)


def _pauses(tracklet: Tracklet, size: float) -> list[_Pause]:
    pauses: list[_Pause] = []
    for index, moment in sorted(tracklet.moments.items()):
        if moment.motion or not pauses:
            pauses.append(_Pause([], moment.motion))
        pause = pauses[-1]
        pause.indices.append(index)
        if moment.look and not moment.look.fit.lost:
            pause.evidence = _product(pause.evidence, moment.look.evidence, size)
    return pauses


def _smoothed(pauses: list[_Pause], size: float) -> Iterator[tuple[_Pause, Belief]]:
    """Each pause, last first, with the belief that follows from its own evidence and from all on both sides."""
    earlier: list[Belief | None] = []  # from each pause and those before it
    belief = None
    for pause in pauses:
        carried = pause.motion.there.carry(belief) if belief and pause.motion else None
        belief = _product(carried, pause.evidence, size)
        earlier.append(belief)
    later = None  # from the pauses after this one
    for pause in reversed(pauses):
        belief = _product(earlier.pop(), later, size)
        assert belief
        yield pause, belief
        later = _product(later, pause.evidence, size)
        later = pause.motion.back.carry(later) if later and pause.motion else None


def _product(one: Belief | None, other: Belief | None, size: float) -> Belief | None:
    """Of two beliefs, either of which may be None for knowing nothing."""
    return one.times(other, size) if one and other else one or other


def _between(fits: list[Fit], place: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shape (n, 2), in any pose, and the `shows` and `radius90` (n,) at a fractional index into some fits."""
    first = fits[int(place)]
    second = fits[int(np.ceil(place))]
    share = place % 1
    aligned = transform(similarity(second.points, first.points), second.points)
    return (
        first.points + share * (aligned - first.points),
        first.shows + share * (second.shows - first.shows),
        first.radius90 + share * (second.radius90 - first.radius90),
    )


def _least_refined(looks: list[ModelLook]) -> np.ndarray | float:
    """The variance (n,) under which a joined point is better left alone than refined by the fitter.

    That is the fitter's own noise, and half the variance of a look, which joining often reaches by itself.
    """
    moves = [
        each.refinement
        for each in looks
        if each.refinement is not None and np.isfinite(each.refinement).all()
    ]
    if not moves:
        return np.inf
    return np.mean(moves, axis=0) + np.median([each.evidence.variances[:, 0] for each in looks], axis=0) / 2

"""Joining a tracklet's looks through time, forwards and backwards, into a fit for each frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from workbench.contracts.image import PreparedImage
from workbench.geometry.likelihood import NEAR
from workbench.geometry.pins import Pins
from workbench.geometry.pose import object_size, similarity, transform
from workbench.model.fit import Fit, Status
from workbench.model.model import Model
from workbench.tracking.beliefs import Belief
from workbench.tracking.fits import stored_fit, unseen_fit
from workbench.tracking.following import Tracklet, held_to_shape
from workbench.tracking.looks import ModelLook
from workbench.tracking.motion import Motion

_FREEDOM = 3.0
_LEAST_ERROR = 0.007
_WIDENING = 1.0
_DOUBTFUL_MISMATCH = 0.45
_DOUBTFUL_SHARE = 0.25


@dataclass
class Pause:
    """Frames of a tracklet between which nothing moves, and which so have one fit. Often it is a single frame."""

    indices: list[int]
    motion: Motion | None  # from the pause before
    evidence: Belief | None = None
    looked: bool = False


@dataclass(frozen=True)
class Joined:
    """What all of a tracklet's looks say of one pause."""

    indices: list[int]
    points: np.ndarray  # (n, 2)
    variances: np.ndarray  # (n,), on each axis
    gains: np.ndarray  # (n,): how far each point should follow the fitter's refinement, from 0 to 1
    shows: np.ndarray  # (n,)
    look: ModelLook  # the nearest

    def fit(self, model: Model, image: PreparedImage | None, mirrored: bool) -> Fit:
        """With the points refined on the `image`, which is wanted only if there are any `gains`."""
        points = self.points
        if self.look.fit.lost:
            return unseen_fit(points, mirrored)
        if image is not None:
            points = points + self.gains[:, None] * (model.follow(image, points, mirrored).points - points)
        size = max(object_size(points), 1)
        scales = _WIDENING * self.variances + (_LEAST_ERROR * size) ** 2
        radii = np.sqrt(_FREEDOM * scales * (0.1 ** (-2 / _FREEDOM) - 1))
        near = 1 - (1 + (NEAR * size) ** 2 / (_FREEDOM * scales)) ** (-_FREEDOM / 2)
        wrong = np.average(1 - near, weights=self.shows + 1e-6)
        is_doubtful = wrong > _DOUBTFUL_SHARE or self.look.fit.mismatch > _DOUBTFUL_MISMATCH
        status = Status.DOUBTFUL if is_doubtful else Status.OK
        return stored_fit(points, radii, near * self.shows, status, mirrored)


def join(model: Model, tracklet: Tracklet) -> Iterator[Joined]:
    """Each pause of a tracklet, last first."""
    looks = tracklet.looks()
    seen = {index: look for index, look in looks.items() if not look.fit.lost}
    size = float(np.median([object_size(look.fit.points) for look in seen.values()]))
    pauses = _pauses(tracklet, size)
    # The fitter refines a point only as far as it is more exact than what is joined.
    noise = np.mean([look.refinement for look in seen.values()], axis=0)
    places = np.array(list(seen))
    shapes = [look.fit.points for look in seen.values()]
    shows = [look.shows for look in seen.values()]
    all_places = np.array(list(looks))

    earlier: list[Belief | None] = []  # from each pause and those before it
    belief = None
    for pause in pauses:
        carried = pause.motion.there.carry(belief) if belief and pause.motion else None
        earlier.append(belief := _product(carried, pause.evidence, size))

    later = None  # from the pauses after this one
    for pause, before in zip(reversed(pauses), reversed(earlier), strict=True):
        belief = _product(before, later, size)
        assert belief
        middle = (pause.indices[0] + pause.indices[-1]) / 2
        place = float(np.interp(middle, places, np.arange(len(places))))
        first = int(place)
        second = min(first + 1, len(places) - 1)
        share = place - first
        shape = (1 - share) * shapes[first] + share * transform(
            similarity(shapes[second], shapes[first]), shapes[second]
        )
        points = held_to_shape(model, belief, shape, tracklet.mirrored)
        variances = belief.variance_about(points, size)
        gains = np.zeros(len(points)) if pause.looked else np.clip(1 - noise / variances, 0, 1)
        nearest = looks[int(all_places[np.abs(all_places - middle).argmin()])]
        yield Joined(
            pause.indices,
            points,
            variances,
            gains,
            (1 - share) * shows[first] + share * shows[second],
            nearest,
        )
        later = _product(later, pause.evidence, size)
        later = pause.motion.back.carry(later) if later and pause.motion else None


def pinned(fit: Fit, pins: Pins | None) -> Fit:
    """A fit with a person's points exactly in their places, and sure."""
    if not pins:
        return fit
    exact = pins.exact()
    points, radii, likelihood = fit.points.copy(), fit.radius90.copy(), fit.likelihood.copy()
    points[exact.indices] = exact.positions
    radii[exact.indices] = 0
    likelihood[exact.indices] = 1
    return stored_fit(
        points, radii, likelihood, Status.OK if len(exact) == len(points) else fit.status, fit.mirrored
    )


def _pauses(tracklet: Tracklet, size: float) -> list[Pause]:
    pauses: list[Pause] = []
    for index, moment in sorted(tracklet.moments.items()):
        if moment.motion or not pauses:
            pauses.append(Pause([], moment.motion))
        pause = pauses[-1]
        pause.indices.append(index)
        if moment.look and not moment.look.fit.lost:
            pause.evidence = _product(pause.evidence, moment.look.evidence, size)
            pause.looked = True
    return pauses


def _product(one: Belief | None, other: Belief | None, size: float) -> Belief | None:
    """Of two beliefs, either of which may be None for knowing nothing."""
    return one.times(other, size) if one and other else one or other

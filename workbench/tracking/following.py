"""Following one individual from frame to frame by optical flow, with a look whenever that may have drifted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from workbench.contracts.image import PreparedImage
from workbench.geometry.footprint import radius
from workbench.geometry.pins import Pins
from workbench.geometry.pose import object_size, similarity, transform
from workbench.model.finding import coincides
from workbench.model.fit import Fit
from workbench.model.model import Model
from workbench.model.training.crops import overlaps
from workbench.tracking.beliefs import Belief
from workbench.tracking.fits import unseen_fit
from workbench.tracking.looks import ModelLook
from workbench.tracking.motion import Snapshot, TwoWayFlow

# A frame calls for a look at once if the flow's deviation in it reaches both of these. They trade speed for accuracy.
_DRIFT_PIXELS = 1.1
_DRIFT_SHARE = 0.0046  # of the object's size
# A frame with half that deviation counts a sixteenth, as the flow seldom slips in easy frames.
_DRIFT_POWER = 4
# On a smooth body the flow slides and does not know it, so these call for a look too.
_MOST_TRAVEL = 0.25  # object sizes, of the landmarks on average
_MOST_UNCHECKED = 60  # frames in which anything moves
_SHAPE_SHARE = 0.2  # of a point's variance by which it gives way to the shape; more, and limbs are held back
_SAME_POSE = 0.5  # radii between the landmarks of two fits; a quarter turn makes about three times this


@dataclass
class Moment:
    """What is known of an individual in one frame."""

    points: np.ndarray  # (n, 2): where it was followed to, before the later frames were weighed
    motion: TwoWayFlow | None = None  # from the frame before; None if nothing moved
    look: ModelLook | None = None
    pins: Pins | None = None  # a person's points
    name: str | None = None  # that a person has given it here


@dataclass(eq=False)
class Tracklet:
    """An individual for as long as it was followed without a break."""

    mirrored: bool
    is_given: bool  # by a person or by the stretch before, and not only found by a search
    moments: dict[int, Moment] = field(default_factory=dict)  # by place in the stretch, with no gaps

    def looks(self) -> dict[int, ModelLook]:
        """Those of its moments that have one, in order."""
        return {index: each.look for index, each in sorted(self.moments.items()) if each.look}

    def fit_near(self, index: int) -> Fit | None:
        """The fit of the look that is nearest to a moment."""
        looks = self.looks()
        return looks[min(looks, key=lambda each: abs(each - index))].fit if looks else None


class Follower:
    """Extends a tracklet from one of its ends, which has a look. `step` is 1 for forwards, or -1."""

    def __init__(self, model: Model, tracklet: Tracklet, image: PreparedImage, step: int = 1) -> None:
        self.tracklet = tracklet
        self.index = (max if step > 0 else min)(tracklet.moments)
        assert self.moment.look
        self.last_look = self.moment.look
        self.seen_at = self.index  # where a look last showed it
        self._model = model
        self._step = step
        self._belief = self.last_look.evidence
        self._snapshot = Snapshot(image.pixels, self.moment.points)
        self._velocity = np.zeros(2)
        self._looked_at = self.moment.points
        self._drift = 0.0  # since the last look; the next is due at 1
        self._unchecked = 0

    @property
    def moment(self) -> Moment:
        """The one that it has reached."""
        return self.tracklet.moments[self.index]

    @property
    def unseen(self) -> int:
        """For how many frames it has been lost, or 0."""
        return abs(self.index - self.seen_at) if self.last_look.fit.lost else 0

    def move(self, image: PreparedImage | None) -> None:
        """Go on to the next frame by the flow alone. If that frame is damaged, stay in place."""
        before = self.moment
        self.index += self._step
        self.tracklet.moments[self.index] = Moment(before.points)
        if image is None or self._snapshot.is_still_in(image.pixels):
            self._velocity = np.zeros(2)
            return
        motion = self._snapshot.motion_to(image.pixels, self._velocity)
        if self._step > 0:
            self.moment.motion = motion
        else:
            before.motion = motion.reversed()
        moved, variances = motion.there.at(before.points)
        self._velocity = np.median(moved - before.points, axis=0)
        allowed = max(_DRIFT_PIXELS, _DRIFT_SHARE * motion.there.size)
        self._drift += (float(np.sqrt(variances).mean()) / allowed) ** _DRIFT_POWER
        self._unchecked += 1
        self._belief = motion.there.carry(self._belief)
        self._settle(image, self._belief.mean())

    @property
    def has_moved(self) -> bool:
        """Whether anything has changed since the last look."""
        return self._unchecked > 0

    @property
    def needs_look(self) -> bool:
        """Whether the flow alone can no longer be trusted."""
        if not self.last_look.is_costly or self.last_look.fit.lost:
            return self.has_moved
        travel = np.linalg.norm(self.moment.points - self._looked_at, axis=1).mean()
        is_far = travel > _MOST_TRAVEL * object_size(self._looked_at)
        return is_far or self._drift >= 1 or self._unchecked >= _MOST_UNCHECKED

    def look(self, image: PreparedImage, others: Sequence[np.ndarray] = ()) -> None:
        """Have the model look where it is expected. It is lost if that is outside, or shows one of the `others`."""
        start = self._held_to_shape()
        mirrored = self.tracklet.mirrored
        if overlaps(start, image.shape) and object_size(start) >= 1:
            fit = self._model.fit(image, start, mirrored=mirrored)
            # Neighbours may cover much the same ground. A fit is another's if it has leapt there, or has its pose.
            has_leapt = not same_pose(fit.points, start) and coincides(fit.points, others)
            if not (has_leapt or any(same_pose(fit.points, each) for each in others)):
                self.take(image, ModelLook.of(image, fit))
                return
        self.take(image, replace(self.last_look, fit=unseen_fit(start, mirrored)))

    def take(self, image: PreparedImage, look: ModelLook) -> None:
        """Weigh a look at the frame that it has reached."""
        self.moment.look = self.last_look = look
        self._drift = 0.0
        self._unchecked = 0
        if not look.fit.lost:
            self.seen_at = self.index
            self._belief = self._belief.times(look.evidence, object_size(look.fit.points))
            self._settle(image, self._held_to_shape())
        self._looked_at = self.moment.points

    def end(self, last: int) -> None:
        """Cut off the moments that it has reached beyond `last`."""
        for index in range(self.index, last, -self._step):
            self.tracklet.moments.pop(index, None)

    def _held_to_shape(self) -> np.ndarray:
        return held_to_shape(self._model, self._belief, self.last_look.fit.points, self.tracklet.mirrored)

    def _settle(self, image: PreparedImage, points: np.ndarray) -> None:
        self.moment.points = points
        self._snapshot = Snapshot(image.pixels, points)


def held_to_shape(model: Model, belief: Belief, shape: np.ndarray, mirrored: bool) -> np.ndarray:
    """The points (n, 2) that a belief gives, where those that are unsure keep to a `shape` in any pose."""
    points = belief.mean()
    if model.is_scene:
        return points  # its parts have no shape in common
    variances = _SHAPE_SHARE * belief.variance_about(points, object_size(points))
    pins = Pins(np.arange(len(points)), points, variances[:, None, None] * np.eye(2))
    return model.prior.pull(transform(similarity(shape, points), shape), pins, mirrored)


def gap(points: np.ndarray, others: np.ndarray) -> float:
    """The median distance between the landmarks (n, 2) of two shapes, in radii."""
    return float(np.median(np.linalg.norm(points - others, axis=1))) / max(radius(points), 1)


def same_pose(points: np.ndarray, others: np.ndarray) -> bool:
    """Whether two shapes (n, 2) lie on one object, the same way round."""
    return gap(points, others) < _SAME_POSE

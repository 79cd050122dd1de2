"""One individual from frame to frame, by the cheapest means that can be trusted."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from workbench.contracts.image import PreparedImage
from workbench.geometry.footprint import radius
from workbench.geometry.pose import object_size
from workbench.model.fit import Fit, Status
from workbench.model.model import Model
from workbench.model.training.crops import overlaps
from workbench.tracking.registration import Snapshot

_MOST_RISE = 0.1  # of the cheap fit's mismatch since the last full fit: past it, the points may have slipped
_MOST_CHEAP_FITS = 20  # in a row, since a slow drift raises no alarm
_NEW_VELOCITY = 0.5  # the share of the last step in the velocity
_COASTING = 0.95  # of its velocity, that an unseen individual keeps from frame to frame
_UNSEEN_RADIUS = 0.25  # of the object's size: the radius90 of an unseen individual's points


@dataclass(frozen=True)
class Individual:
    """What is known of one individual at one frame."""

    fit: Fit  # it is lost while the individual is unseen, and then lies where that is expected
    snapshot: Snapshot  # from the last frame in which it was fitted
    velocity: np.ndarray  # (2,), in pixels a frame
    checked: Fit  # the last full fit,
    baseline: float  # and the mismatch that the cheap fit had there
    cheap_fits: int = 0  # since then
    unseen: int = 0  # frames since it was last seen

    @classmethod
    def at(cls, model: Model, image: PreparedImage, fit: Fit, velocity: np.ndarray | None = None) -> Self:
        """An individual that a full fit has just shown."""
        fit = replace(fit, steps=())
        baseline = model.follow(image, fit.points, fit.mirrored).mismatch
        velocity = np.zeros(2) if velocity is None else velocity
        return cls(fit, Snapshot(image.pixels, fit.points), velocity, fit, baseline)

    @property
    def centre(self) -> np.ndarray:
        """The mean (2,) of its points."""
        return self.fit.points.mean(axis=0)

    def surprise(self, fit: Fit) -> float:
        """How far a fit in the next frame is from where this individual is expected, in radii."""
        gaps = np.linalg.norm(fit.points - self.fit.points - self.velocity, axis=1)
        return float(gaps.mean()) / max(radius(self.fit.points), 1)

    @property
    def is_in_doubt(self) -> bool:
        """Whether another pose, or another place, might fit better."""
        return self.fit.lost or self.checked.mismatch > self.checked.convincing

    def followed(self, model: Model, image: PreparedImage) -> "Individual":
        """In the next frame. Its fit is lost if neither the cheap fit nor the full one holds."""
        if self.snapshot.is_still_in(image.pixels):
            return replace(self, velocity=np.zeros(2))
        start = self._start_in(image)
        if start is None:
            return self.coasted()
        if self.cheap_fits < _MOST_CHEAP_FITS and (cheap := self._cheaply_from(model, image, start)):
            return cheap
        full = model.fit(image, start, mirrored=self.fit.mirrored)
        return self.coasted() if full.lost else self.seen_at(model, image, full)

    def followed_cheaply(self, model: Model, image: PreparedImage) -> "Individual | None":
        """In the next frame, or None if the cheap fit does not hold."""
        start = self._start_in(image)
        return None if start is None else self._cheaply_from(model, image, start)

    def _start_in(self, image: PreparedImage) -> np.ndarray | None:
        start = self.snapshot.carried_to(image.pixels, self.velocity)
        return start if overlaps(start, image.shape) and object_size(start) >= 1 else None

    def _cheaply_from(self, model: Model, image: PreparedImage, start: np.ndarray) -> "Individual | None":
        cheap = model.follow(image, start, self.fit.mirrored)
        rise = cheap.mismatch - self.baseline
        if cheap.lost or rise > _MOST_RISE:
            return None
        # The cheap fit sees less than the full one, so it cannot clear a doubt that the full one raised.
        status = cheap.status if self.checked.status is Status.OK else Status.DOUBTFUL
        fit = replace(cheap, status=status, mismatch=self.checked.mismatch + rise, steps=())
        return replace(
            self,
            fit=fit,
            snapshot=Snapshot(image.pixels, fit.points),
            velocity=self._velocity_to(fit),
            cheap_fits=self.cheap_fits + 1,
        )

    def seen_at(self, model: Model, image: PreparedImage, fit: Fit) -> "Individual":
        """In the next frame, where a full fit shows it."""
        return Individual.at(model, image, fit, self._velocity_to(fit))

    def coasted(self) -> "Individual":
        """In the next frame, in which it is not seen."""
        points = self.fit.points + self.velocity
        radii = np.full(len(points), _UNSEEN_RADIUS * object_size(points))
        fit = replace(
            self.fit,
            points=points,
            status=Status.NOT_FOUND,
            radius90=radii,
            likelihood=np.zeros(len(points)),
            doubt=100 * _UNSEEN_RADIUS,
            mismatch=1.0,
        )
        return replace(self, fit=fit, velocity=_COASTING * self.velocity, unseen=self.unseen + 1)

    def turned_back(self) -> "Individual":
        """As it is when time runs the other way."""
        return replace(self, velocity=-self.velocity)

    def _velocity_to(self, fit: Fit) -> np.ndarray:
        step = fit.points.mean(axis=0) - self.centre
        if np.linalg.norm(step - self.velocity) > radius(fit.points):
            return np.zeros(2)  # a jump says nothing of the next step
        if self.unseen:
            return self.velocity
        return (1 - _NEW_VELOCITY) * self.velocity + _NEW_VELOCITY * step

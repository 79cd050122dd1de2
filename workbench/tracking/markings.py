"""Telling individuals apart by their colours and size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.geometry.footprint import radius
from workbench.geometry.pose import make_pose
from workbench.geometry.sampling import COLOUR, crop, sample_points

_RADIUS = 12  # pixels of the picture that is sampled, so that a sample is a patch and not a speck
_SPOKES = np.array([0.25, 0.5, 0.75, 1.0])  # where it is sampled, on the way from the centre to each landmark
_MOST_LANDMARKS = 24
# One individual varies at least this much, though a resting one does not show it. With less, the light in
# another corner of the arena makes it a stranger.
_LEAST_COLOUR_CHANGE = 0.1  # of the deviation of the colours over its body
_LEAST_SIZE_CHANGE = 0.03
_MEMORY = 50  # looks: older ones count for no more than this, as light and posture change
_CUES = 8  # independent cues that all the samples are worth


def markings_of(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The logarithm of an object's radius, and then colours from over its body, in an `as_image` array."""
    import cv2  # slow to import

    size = max(radius(points), 1)
    scale = size / _RADIUS
    corner = points.min(axis=0) - 2 * scale
    inside = (points[:: -(-len(points) // _MOST_LANDMARKS)] - corner) / scale
    rows, columns = np.ceil(inside.max(axis=0) + 3).astype(int)
    picture = cv2.blur(crop(image, make_pose(scale, shift=corner), (rows, columns), COLOUR), (3, 3))
    centre = inside.mean(axis=0)
    return np.append(
        np.log(size), sample_points(picture, centre + _SPOKES[:, None, None] * (inside - centre))
    )


@dataclass(frozen=True)
class Markings:
    """The mean and variance of an individual's `markings_of`, over some looks."""

    mean: np.ndarray
    variance: np.ndarray
    count: int

    @classmethod
    def of(cls, samples: Sequence[np.ndarray]) -> Self:
        """From one look or more."""
        return cls(np.mean(samples, axis=0), np.var(samples, axis=0), len(samples))

    def joined(self, later: "Markings") -> "Markings":
        """With those of some later looks at the same individual."""
        count = min(self.count, _MEMORY) + later.count
        share = later.count / count
        change = later.mean - self.mean
        variance = (1 - share) * self.variance + share * later.variance + share * (1 - share) * change**2
        return Markings(self.mean + share * change, variance, count)


def unlikeness(seen: Markings, known: Sequence[Markings]) -> np.ndarray:
    """How surprising it would be (known,), in nats, for one that is seen to be each known individual.

    A sample counts as far as the known individuals differ in it, so that one small tag is enough.
    """
    means = np.array([each.mean for each in known])
    least = np.full(means.shape[1], _LEAST_COLOUR_CHANGE * means[:, 1:].std() + 1e-6)
    least[0] = _LEAST_SIZE_CHANGE
    everyone = [seen, *known]
    variances = (
        np.average([each.variance for each in everyone], 0, [each.count for each in everyone]) + least**2
    )
    weights = means.var(axis=0) / variances + 1e-9
    squares = np.square(seen.mean - means) / variances
    return _CUES / 2 * np.log1p(squares @ weights / weights.sum())

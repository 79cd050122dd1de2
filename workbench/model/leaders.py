"""Schemes with hundreds of landmarks: the model fits an even spread of them, and the rest follow.

Landmarks that lie closer than a patch is wide all show the same thing, so regressors for each would add no
evidence, while the cost of joining them grows with the cube of their number.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from workbench.contracts.search import Start
from workbench.contracts.training import TrainingSet
from workbench.data.scheme import Contour, Scheme
from workbench.geometry.contours import find_outlines, spread_out
from workbench.geometry.pins import Pins
from workbench.geometry.pose import invert, pose_scale, similarity, transform
from workbench.geometry.shape_prior import smooth_correlation
from workbench.model.search import Search

_LEADER_COUNTS = (128, 192, 256)  # the least that leaves no follower far from a leader is taken
_FAR = 0.025  # of the object's size: about half a patch at the finest stages
_SMOOTH_REACH = 0.15  # of the object's size, for deformations that the training shapes do not show
_LEAST_DEVIATION = 0.01  # of those, in object sizes
_ROUGHNESS = 1e-4  # beside their variance of 1: so little that an outline passes through its leaders


class Leaders(NamedTuple):
    """The m landmarks that are fitted, and how all n follow. A model file uses these names."""

    indices: np.ndarray  # (m,), in rising order
    mean: np.ndarray  # (n, 2): the mean shape
    gains: np.ndarray  # (2m, 2n): from the leaders' offsets from the mean shape to those of all
    nearest: np.ndarray  # (n, 2): each one's two nearest leaders, by place in `indices`; a leader's own twice
    radii: np.ndarray  # (n,), in object sizes: hold nine true points in ten when the leaders are exact

    @classmethod
    def learn(cls, examples: TrainingSet) -> "Leaders | None":
        """None if the scheme is small enough for every landmark to lead."""
        mean = examples.prior.mean
        indices = choose_leaders(mean, examples.scheme)
        if len(indices) == len(mean):
            return None
        offsets = np.array(
            [
                transform(invert(similarity(mean[indices], each.points[indices])), each.points) - mean
                for each in examples.images
            ]
        )
        folds = examples.folds
        misses = []
        for fold in np.unique(folds):
            held = offsets[folds == fold]
            followed = held[:, indices].reshape(len(held), -1) @ _gains(mean, indices, offsets[folds != fold])
            misses.append(np.linalg.norm(followed.reshape(held.shape) - held, axis=2))
        radii = np.quantile(np.concatenate(misses), 0.9, axis=0)
        radii[indices] = 0
        _, nearest = KDTree(mean[indices]).query(mean, 2)
        nearest[indices] = np.arange(len(indices))[:, None]
        return cls(indices, mean, _gains(mean, indices, offsets).astype(np.float32), nearest, radii)

    def training_set(self, examples: TrainingSet) -> TrainingSet:
        """The examples with their leaders alone."""
        return examples.of_landmarks(self.indices, self._scheme(examples.scheme))

    def chosen(self, mirrored: bool) -> np.ndarray:
        """The landmarks (m,) that are fitted."""
        return self.indices

    def lead(self, search: Callable[[Start, Pins], Search], start: Start, pins: Pins) -> Search:
        """A `search` of the leaders, with all landmarks in its result."""
        mean = self.mean[self.indices]
        own_start = Start.at(start.points[self.indices], mean, start.mirrored)
        own = search(own_start, self._own_pins(own_start, pins))
        found = own.widened(
            lambda points: self._followed(points, similarity(mean, points, start.mirrored)),
            self.nearest[:, 0],
        )
        unexplained = self.radii * pose_scale(similarity(mean, own.points, start.mirrored))
        radii = np.hypot(own.certainty.radius90[self.nearest].mean(axis=1), unexplained)
        return replace(found, certainty=replace(found.certainty, radius90=radii))

    def _followed(self, leaders: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """All points (n, 2) from the `leaders` (m, 2), onto which `pose` takes the mean shape."""
        offsets = transform(invert(pose), leaders) - self.mean[self.indices]
        points = transform(pose, self.mean + (offsets.ravel().astype(np.float32) @ self.gains).reshape(-1, 2))
        points[self.indices] = leaders
        return points

    def _own_pins(self, start: Start, pins: Pins) -> Pins:
        """Pins on the leaders. A pinned follower holds its nearest leader, as far from it as at the start."""
        if not len(pins):
            return pins
        leaders = self.nearest[pins.indices, 0]
        reaches = start.points[leaders] - self._followed(start.points, start.pose)[pins.indices]
        # Of several pins on one leader, the nearest counts.
        order = np.argsort(np.linalg.norm(reaches, axis=1))
        kept = order[np.unique(leaders[order], return_index=True)[1]]
        return Pins(leaders, pins.positions + reaches, pins.covariances).subset(kept)

    def _scheme(self, whole: Scheme) -> Scheme:
        """The leaders' scheme. Its outlines are named, since uneven gaps would hide them."""
        names = np.array(whole.names)
        paths = [
            Contour(landmarks=tuple(names[indices[np.isin(indices, self.indices)]].tolist()), closed=closed)
            for indices, closed in find_outlines(whole, self.mean)
        ]
        order = whole.mirror_order()
        pairs = [] if order is None else [(a, order[a]) for a in self.indices if a < order[a]]
        return Scheme(
            names=tuple(names[self.indices].tolist()),
            paths=tuple(paths),
            mirror_pairs=tuple((whole.names[a], whole.names[b]) for a, b in pairs),
        )


def choose_leaders(mean_shape: np.ndarray, scheme: Scheme) -> np.ndarray:
    """The leaders, in rising order: spread evenly, and each with its mirror twin."""
    if len(mean_shape) <= _LEADER_COUNTS[0]:
        return np.arange(len(mean_shape))
    order = scheme.mirror_order()
    for count in _LEADER_COUNTS:
        if order is None:
            chosen = spread_out(mean_shape, count)
        else:
            half = np.flatnonzero(np.arange(len(order)) <= order)
            chosen = half[spread_out(mean_shape[half], count * len(half) // len(order))]
            chosen = np.union1d(chosen, order[chosen])
        if KDTree(mean_shape[chosen]).query(mean_shape)[0].max() < _FAR:
            break
    return chosen


def _gains(mean_shape: np.ndarray, leaders: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The regression (2m, 2n) of all offsets on the leaders', under the covariance of `offsets` (count, n, 2).

    Smooth deformations of the same size are added to it, which make a spline of what the sample has not shown.
    """
    count = max(len(offsets), 1)
    rows = offsets.reshape(len(offsets), mean_shape.size)
    coordinates = (2 * leaders[:, None] + (0, 1)).ravel()
    variance = np.square(rows).sum() / (count * mean_shape.size) + _LEAST_DEVIATION**2
    smooth = np.kron(smooth_correlation(mean_shape[leaders], mean_shape, _SMOOTH_REACH), np.eye(2))
    links = rows[:, coordinates].T @ rows / count + variance * smooth
    return np.linalg.solve(links[:, coordinates] + _ROUGHNESS * variance * np.eye(len(coordinates)), links)

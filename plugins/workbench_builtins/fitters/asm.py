"""The active shape model (Cootes, Taylor, Cooper and Graham, 1995).

Each landmark has one or two search lines. Training learns how the image's derivative runs along each
line, its profile. A search slides that profile along the line, and then moves the shape model as close
as it can to the best matches.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from workbench.api import (
    Annotated,
    Arrays,
    Fitter,
    Level,
    Pins,
    Scheme,
    Step,
    TrainingSet,
    View,
    sample_points,
)

# The columns of the table of search lines. A line passes through LANDMARK. It runs across the direction
# from landmark FROM to landmark TO, or along that direction if ALONG is 1.
_LANDMARK, _FROM, _TO, _ALONG = range(4)

_CORNER_COSINE = 0.5  # a path that turns by over 60° has a corner, which can be found along the path too
_SIDE_OFFSETS = (-1, 0, 1)  # a profile sums three parallel lines, a pixel apart, to calm noise
_CONTRAST_FLOOR = 0.3  # of the mean profile's strength, so that a flat profile's noise is not magnified
# A profile's covariance comes from few images, so every direction gains a share of its mean variance:
# this much always, and more as the features outnumber the images.
_LEAST_SHRINKAGE = 0.1
_LEAST_PROFILE_VARIANCE = 1e-4  # keeps the covariance invertible when the training profiles are all alike
# A line's measured errors are joined by this many of `reach` px², so that luck on a few images earns it little trust.
_IMAGINED_MISSES = 2
_LEAST_MISS = 0.1  # px²: about what rounding to whole positions leaves


class ActiveShapeModel(Fitter):
    """Searches grey-level profiles along each landmark's normal, then fits the shape model to what it finds."""

    name = "asm"
    uses = frozenset({"shape", "feature"})
    solves_pins = True
    profile: int = Field(5, ge=2, le=20, description="Samples on each side of a landmark.")
    reach: int = Field(3, ge=1, le=20, description="Positions tried on each side of a landmark.")
    prior: float = Field(3.0, ge=0, le=1000, description="The weight of the shape prior.")

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        """Learn each search line's profile, and how far the line is to be trusted.

        Returns `lines` (lines, 4), the profiles' `mean` (lines, 1, features), the matrices that `whiten`
        them (lines, features, features), and `trust` (lines,), an inverse variance in the frame's pixels.
        """
        lines = _search_lines(examples.scheme, level.frame.landmarks)

        def profiles_of(example: Annotated) -> np.ndarray:
            view = level.view(example.image, example.points)
            profiles, _ = self._profiles(view, view.points, lines)
            return profiles

        # `profiles` is (lines, images, positions, features), and `known` is (lines, images, 1).
        profiles = np.stack(examples.map(profiles_of, examples.images), axis=1)
        known = np.array([example.known for example in examples.images]).T[lines[:, _LANDMARK], :, None]
        counts = np.maximum(known.sum(axis=1, keepdims=True), 1)

        at_landmark = profiles[:, :, self.reach]
        mean = np.where(known, at_landmark, 0).sum(axis=1, keepdims=True) / counts
        whiten = _whitening(np.where(known, at_landmark - mean, 0), counts)

        # A line is trusted as far as it finds its own landmark in the training images.
        costs = _squared_mahalanobis(profiles, mean[:, None], whiten[:, None])
        squared_misses = np.square(costs.argmin(axis=-1) - self.reach)
        total_miss = squared_misses.sum(axis=1, where=known[..., 0]) + _IMAGINED_MISSES * self.reach
        variance = total_miss / (counts.ravel() + _IMAGINED_MISSES) + _LEAST_MISS
        return {"lines": lines, "mean": mean, "whiten": whiten, "trust": 1 / variance}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        """Yield the shape that best explains where each line's profile matches, again and again."""
        points = view.points
        lines = arrays["lines"]
        offsets = np.arange(-self.reach, self.reach + 1)
        # (parameters, lines, 2): how each shape parameter moves each line's landmark.
        basis = level.shape.basis.reshape(len(level.shape.basis), -1, 2)[:, lines[:, _LANDMARK]]
        while True:
            profiles, directions = self._profiles(view, points, lines)
            costs = _squared_mahalanobis(profiles, arrays["mean"], arrays["whiten"])
            # The expected offset, unlike the best one, can fall between pixels.
            likelihoods = np.exp((costs.min(axis=1, keepdims=True) - costs) / 2)
            moves = likelihoods @ offsets / likelihoods.sum(axis=1)

            # Weighted least squares, in which only movement along a line counts.
            jacobian = (basis * directions).sum(axis=2)
            weighted = jacobian * arrays["trust"]
            hessian = weighted @ jacobian.T
            gradient = -weighted @ moves  # negative, since `compose` applies the step's inverse
            points = level.compose(points, hessian, gradient, self.prior, pins)
            yield Step(points, {"profile cost": float(costs[:, self.reach].mean())})

    def _profiles(self, view: View, points: np.ndarray, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Normalised derivative profiles (lines, positions, features), and the lines' directions (lines, 2).

        The positions are a pixel apart, and the one at index `reach` is centred on the landmark.
        """
        tangents = points[lines[:, _TO]] - points[lines[:, _FROM]]
        tangents /= np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-9  # landmarks may coincide
        normals = tangents[:, ::-1] * (1, -1)
        runs_along = lines[:, _ALONG, None] == 1
        directions = np.where(runs_along, tangents, normals)
        sideways = np.where(runs_along, normals, tangents)

        span = self.profile + self.reach
        distances = np.arange(-span, span + 1)[:, None]
        on_line = points[lines[:, _LANDMARK], None] + distances * directions[:, None]
        samples = sum(
            sample_points(view.channels, on_line + offset * sideways[:, None]) for offset in _SIDE_OFFSETS
        )
        derivatives = np.diff(samples, axis=1)
        windows = sliding_window_view(derivatives, 2 * self.profile, axis=1)
        profiles = windows.reshape(len(lines), 2 * self.reach + 1, -1)
        strength = np.linalg.norm(profiles, axis=-1, keepdims=True)
        floor = _CONTRAST_FLOOR * strength.mean()
        return profiles / (strength + floor + 1e-12), directions  # the image may be blank


def _whitening(centred: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Matrices (lines, features, features) that give profiles (lines, images, features) unit covariance.

    `counts` (lines, 1, 1) is how many images know each line's landmark; the others' profiles are zero.
    """
    features = centred.shape[-1]
    covariance = centred.transpose(0, 2, 1) @ centred / counts
    mean_variance = np.trace(covariance, axis1=1, axis2=2)[:, None, None] / features
    ridge = mean_variance * (_LEAST_SHRINKAGE + features / counts) + _LEAST_PROFILE_VARIANCE
    cholesky = np.linalg.cholesky(covariance + ridge * np.eye(features))
    return np.linalg.inv(cholesky).transpose(0, 2, 1)


def _squared_mahalanobis(profiles: np.ndarray, mean: np.ndarray, whiten: np.ndarray) -> np.ndarray:
    """The cost (..., positions) of profiles (..., positions, features): low where they are like the mean."""
    return np.square((profiles - mean) @ whiten).sum(axis=-1)


def _search_lines(scheme: Scheme, mean_shape: np.ndarray) -> np.ndarray:
    """The table of search lines (lines, 4), whose columns are named above.

    A landmark in the middle of a smooth path is searched along its normal. Any other is searched both ways.
    """
    edges = scheme.edges()
    lines = []
    for landmark, point in enumerate(mean_shape):
        other_ends = edges[:, ::-1][edges == landmark]
        neighbours = np.unique(other_ends)
        if len(neighbours) == 2:
            start, end = neighbours
            before = point - mean_shape[start]
            after = mean_shape[end] - point
            both_ways = before @ after < _CORNER_COSINE * np.linalg.norm(before) * np.linalg.norm(after)
        else:
            # With no path to follow, the farthest landmark gives the steadiest direction.
            start = landmark
            end = np.linalg.norm(mean_shape - point, axis=1).argmax()
            both_ways = True
        lines.append((landmark, start, end, False))
        if both_ways:
            lines.append((landmark, start, end, True))
    return np.array(lines, dtype=np.intp)

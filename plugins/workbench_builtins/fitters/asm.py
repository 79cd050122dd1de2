"""The active shape model (Cootes, Taylor, Cooper and Graham, 1995)."""

from collections.abc import Iterator

import numpy as np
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


class ActiveShapeModel(Fitter):
    """Searches grey-level profiles along each landmark's normal, then fits the shape model to what it finds."""

    name = "asm"
    uses = frozenset({"shape", "feature"})
    solves_pins = True
    profile: int = Field(5, ge=2, le=20, description="Samples on each side of a landmark.")
    reach: int = Field(3, ge=1, le=20, description="Positions tried on each side of a landmark.")
    prior: float = Field(3.0, ge=0, le=1000, description="The weight of the shape prior.")

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        lines = _search_lines(examples.scheme, level.frame.landmarks)

        def profiles(example: Annotated) -> np.ndarray:
            view = level.view(example.image, example.points)
            return self._profiles(view, view.points, lines)[0]

        # (lines, images, positions, features)
        found = np.stack(examples.map(profiles, examples.images), axis=1)
        known = np.array([each.known for each in examples.images]).T[lines[:, 0], :, None]
        counts, true = np.maximum(known.sum(axis=1, keepdims=True), 1), found[:, :, self.reach]
        mean = (true * known).sum(axis=1, keepdims=True) / counts
        centred, size = (true - mean) * known, true.shape[-1]
        covariance = centred.transpose(0, 2, 1) @ centred / counts
        sphere = np.trace(covariance, axis1=1, axis2=2)[:, None, None] / size * (0.1 + size / counts) + 1e-4
        whiten = np.linalg.inv(np.linalg.cholesky(covariance + sphere * np.eye(size))).transpose(0, 2, 1)
        # A line is trusted as far as it finds its own landmark in the training images.
        costs = np.square((found - mean[:, None]) @ whiten[:, None]).sum(axis=-1)
        misses = np.square(costs.argmin(axis=-1) - self.reach)[..., None] * known
        variance = ((misses.sum(axis=1) + 2 * self.reach) / (counts[:, 0] + 2))[:, 0] + 0.1
        return {"lines": lines, "mean": mean, "whiten": whiten, "trust": 1 / variance}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        points, lines = view.points, arrays["lines"]
        basis = level.shape.basis.reshape(len(level.shape.basis), -1, 2)[:, lines[:, 0]]
        while True:
            profiles, normals = self._profiles(view, points, lines)
            costs = np.square((profiles - arrays["mean"]) @ arrays["whiten"]).sum(axis=-1)
            chances = np.exp((costs.min(axis=1, keepdims=True) - costs) / 2)
            moves = chances @ np.arange(-self.reach, self.reach + 1) / chances.sum(axis=1)
            effects = (basis * normals).sum(axis=2)
            weighted = effects * arrays["trust"]
            points = level.compose(points, weighted @ effects.T, -weighted @ moves, self.prior, pins)
            yield Step(points, {"profile cost": float(costs[:, self.reach].mean())})

    def _profiles(self, view: View, points: np.ndarray, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Normalised derivative profiles (lines, positions, features), and the lines' directions."""
        tangents = points[lines[:, 2]] - points[lines[:, 1]]
        tangents /= np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-9
        turned = tangents[:, ::-1] * (1, -1)
        normals, sideways = np.where(lines[:, 3:], tangents, turned), np.where(lines[:, 3:], turned, tangents)
        span = self.profile + self.reach
        along = points[lines[:, 0], None] + np.arange(-span, span + 1)[:, None] * normals[:, None]
        samples = sum(sample_points(view.channels, along + side * sideways[:, None]) for side in (-1, 0, 1))
        windows = np.lib.stride_tricks.sliding_window_view(np.diff(samples, axis=1), 2 * self.profile, axis=1)
        profiles = windows.reshape(len(lines), 2 * self.reach + 1, -1)
        strength = np.linalg.norm(profiles, axis=-1, keepdims=True)
        return profiles / (strength + 0.3 * strength.mean() + 1e-12), normals


def _search_lines(scheme: Scheme, mean_shape: np.ndarray) -> np.ndarray:
    """Rows of (landmark, from, to, along): search across the direction from one landmark to another, or along it.

    A landmark in the middle of a smooth path has one normal. Any other is searched both ways.
    """
    edges, lines = scheme.edges(), []
    for index, point in enumerate(mean_shape):
        neighbours = np.unique(edges[:, ::-1][edges == index])
        if len(neighbours) == 2:
            before, after = point - mean_shape[neighbours[0]], mean_shape[neighbours[1]] - point
            lines.append((index, *neighbours, 0))
            if before @ after < 0.5 * np.linalg.norm(before) * np.linalg.norm(after):
                lines.append((index, *neighbours, 1))
        else:
            farthest = np.linalg.norm(mean_shape - point, axis=1).argmax()
            lines += [(index, index, farthest, 0), (index, index, farthest, 1)]
    return np.array(lines, dtype=np.intp)

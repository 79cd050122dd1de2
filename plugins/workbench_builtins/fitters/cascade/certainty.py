"""From what a search read on its way to how far its points can be trusted."""

from typing import NamedTuple

import numpy as np

from workbench.api import Certainty, Pins, object_size, smooth_covariance


class ErrorModel(NamedTuple):
    """A log-linear model of each landmark's error, fitted to held-out searches."""

    usual_readings: np.ndarray  # (3, n)
    neighbours: np.ndarray  # (n, n): averages a reading over the landmarks around each
    coefficients: np.ndarray
    radii: np.ndarray  # (n,), in object sizes, for usual readings
    absent: np.ndarray  # the loss of likeness that says that the object is not there

    @classmethod
    def learn(
        cls, readings: np.ndarray, seen: np.ndarray, errors: np.ndarray, mean_shape: np.ndarray, images: int
    ) -> "ErrorModel":
        """From readings (trials, stages, 3, n), and distances (trials, n) that are NaN if unknown.

        Those `seen`, from the labels, tell which readings mean trouble. The `errors`, from the truth, set the radii.
        """
        usual = np.median(_over_stages(readings), axis=0)
        usual[0] = np.maximum(usual[0], 0.2 * usual[0].mean()) * (
            0.7 if images == 1 else 1
        )  # one image flatters itself
        neighbours = smooth_covariance(mean_shape, 0.15)[::2, ::2]
        model = cls(
            usual + 1e-6, neighbours / neighbours.sum(axis=0), np.zeros(0), np.zeros(0), np.array(0.85)
        )

        known = np.isfinite(errors)
        signs, typical = model._signs(readings)[known], _typical(errors, images)
        targets, centred = np.log((seen / _typical(seen, images))[known] + 0.3), signs - signs.mean(axis=0)
        # Until the images say otherwise, every sign of trouble counts a little.
        gram, pull = centred.T @ centred / len(signs), 0.3 / images
        coefficients = np.linalg.solve(
            gram + pull * np.eye(len(gram)), centred.T @ targets / len(signs) + pull * 0.15
        )
        coefficients = np.maximum(coefficients, 0)
        radii = typical * np.quantile((errors / typical)[known] / np.exp(signs @ coefficients), 0.9)
        radii *= 1 + 0.7 / images  # a quantile of few images, fitted to them, comes out small
        # Where the object's look varies much, a poor likeness is less alarming.
        absent = np.maximum(model.absent, np.quantile(model._likeness_lost(readings), 0.95) / 0.35)
        return model._replace(
            coefficients=coefficients, absent=absent, radii=np.maximum(radii, 0.06 * (images == 1))
        )

    def _likeness_lost(self, readings: np.ndarray) -> np.ndarray:
        return 1 - _over_stages(readings)[..., 0, :].sum(axis=-1) / self.usual_readings[0].sum()

    def _signs(self, readings: np.ndarray) -> np.ndarray:
        """Signs of trouble (..., n, 9), 0 when usual: at the landmark, around it, and over the object."""
        ratios = _over_stages(readings) / self.usual_readings
        ratios[..., 0, :] = np.exp(1 - np.clip(ratios[..., 0, :], -0.5, 2))
        scopes = (
            ratios,
            ratios @ self.neighbours,
            np.broadcast_to(ratios.mean(axis=-1, keepdims=True), ratios.shape),
        )
        return np.log((np.concatenate(scopes, axis=-2) + 0.25) / 1.25).swapaxes(-1, -2)

    def certainty(
        self, readings: np.ndarray, points: np.ndarray, covariance: np.ndarray, pins: Pins
    ) -> Certainty:
        size = object_size(points)
        radii = self.radii * np.exp(self._signs(readings) @ self.coefficients) * size
        if len(pins):
            links, gains = pins.gains(covariance, size)
            explained = (links * gains).sum(axis=0)
            radii *= np.sqrt(
                np.maximum(
                    1
                    - explained.reshape(-1, 2).sum(axis=1) / covariance.diagonal().reshape(-1, 2).sum(axis=1),
                    0,
                )
            )
        return Certainty(radii, float(self._likeness_lost(readings) / self.absent))


def _typical(distances: np.ndarray, images: int) -> np.ndarray:
    """Each landmark's mean distance, drawn to that of all where few images show it."""
    masked, shown = np.ma.masked_invalid(distances), images * np.isfinite(distances).mean(axis=0)
    return (masked.mean(axis=0).filled(0) * shown + 3 * masked.mean()) / (shown + 3) + 1e-6


def _over_stages(readings: np.ndarray) -> np.ndarray:
    """The first stages see a start that is still far off, so they say little of the result."""
    return readings[..., 2:, :, :].mean(axis=-3)

"""Which landmarks move together: how the offset between each two varies, and how much it says."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

# A few images understate how an offset varies, so each covariance takes one more sample, made of these parts.
_ANY_DIRECTION = 0.5  # of its own variance, the same in every direction
_AS_OTHERS = 0.15  # of the median variance of all offsets
_TURN = 0.1  # radians by which the offset turns
_VOTE_ERROR = 0.5  # cells of deviation that every offset has, because votes are inexact


@dataclass(frozen=True)
class Links:
    """A Student's t distribution of the offset between each two of m landmarks, in cells."""

    offsets: np.ndarray  # (m, m, 2): the usual place of the row's landmark less that of the column's
    covariances: np.ndarray  # (m, m, 2, 2)

    @classmethod
    def learn(cls, shapes: np.ndarray, mean: np.ndarray) -> Self:
        """From `shapes` (count, m, 2), which are NaN where unknown. The `mean` serves pairs that none shows."""
        offsets = shapes[:, :, None] - shapes[:, None]
        counts = np.isfinite(offsets[..., 0]).sum(axis=0)
        usual = np.nansum(offsets, axis=0) / np.maximum(counts, 1)[..., None]
        usual = np.where(counts[..., None], usual, mean[:, None] - mean)
        departures = np.nan_to_num(offsets - usual)
        scatter = np.einsum("kija,kijb->ijab", departures, departures)

        freedom = np.maximum(counts - 1, 0.25)
        variances = np.trace(scatter, axis1=2, axis2=3) / 2 / freedom
        measured = variances[variances > 0]
        typical = np.median(measured) if len(measured) else 1.0
        across = _TURN * usual[..., ::-1] * (1, -1)
        scatter += (_ANY_DIRECTION * variances + _AS_OTHERS * typical)[..., None, None] * np.eye(2)
        scatter += across[..., None] * across[..., None, :]
        # The second factor allows for the error of the mean.
        covariances = scatter * ((1 + 1 / np.maximum(counts, 0.01)) / freedom)[..., None, None]
        return cls(usual.astype(np.float32), (covariances + _VOTE_ERROR**2 * np.eye(2)).astype(np.float32))

    @cached_property
    def precisions(self) -> np.ndarray:
        """The inverses (m, m, 2, 2) of the covariances."""
        return np.linalg.inv(self.covariances)

    @cached_property
    def length_variances(self) -> np.ndarray:
        """The variance (m, m) of each offset along itself."""
        angles = np.arctan2(self.offsets[..., 1], self.offsets[..., 0])
        along = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        return np.einsum("ija,ijab,ijb->ij", along, self.covariances, along)

    @cached_property
    def weights(self) -> np.ndarray:
        """How much each link (m, m) counts, from 0 to 1.

        All pairs together would count the same evidence many times. So a link's weight is its chance of being in
        a random spanning tree that favours tight links, which is its conductance times its effective resistance.
        """
        conductances = np.linalg.det(self.precisions).astype(np.float64)
        np.fill_diagonal(conductances, 0)
        conductances = np.maximum(conductances / conductances.max(), 1e-9)
        inverse = np.linalg.inv(np.diag(conductances.sum(axis=1)) - conductances + 1)
        resistances = inverse.diagonal()[:, None] + inverse.diagonal() - 2 * inverse
        return (conductances * resistances).astype(np.float32)

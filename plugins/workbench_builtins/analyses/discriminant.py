"""Canonical variates, and classification of specimens that the rule has not seen.

Shapes often have more variables than there are specimens, and then plain canonical variates separate any
groups perfectly. So the covariance within groups is shrunk, and each specimen is scored and classified by
variates that were found without any image of its individual.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from workbench.api import PrincipalComponents, group_means

MOST_LEFT_OUT_SINGLY = 200  # individuals; past this, a fit for each is slow and gains nothing over folds
FOLDS = 10
LEAST_SHRINKAGE = 1e-6  # keeps the covariance invertible


@dataclass(frozen=True)
class CanonicalVariates:
    """The axes that best tell groups apart, in units of the spread within a group."""

    scores: np.ndarray  # (specimens, variates), each from a fit without that specimen's individual
    predicted: np.ndarray  # (specimens,) the nearest group, likewise
    shares: np.ndarray  # (variates,) of the variance between groups
    changes: np.ndarray  # (variates, variables): the change in shape for a unit of each variate
    folds: int

    @classmethod
    def of(
        cls,
        variables: np.ndarray,
        groups: np.ndarray,
        individuals: np.ndarray,
        progress: Callable[[float, str], object],
    ) -> "CanonicalVariates":
        """From rows (specimens, variables), and each one's group and individual, both numbered from 0.

        Each group needs two or more individuals.
        """
        components = PrincipalComponents.of(variables)  # the same distances in fewer columns
        rows = components.scores
        axes, _ = _fit(rows, groups)
        # An axis has no sign of its own, so it gets one that is the same on every machine.
        axes = axes * np.sign(axes[abs(axes).argmax(axis=0), range(axes.shape[1])])
        fitted = rows @ axes
        folds = _folds(groups, individuals)
        scores = np.empty_like(fitted)
        predicted = np.empty_like(groups)
        for fold in range(folds.max() + 1):
            progress(fold / (folds.max() + 1), "Cross-validating")
            held = folds == fold
            own_axes, means = _fit(rows[~held], groups[~held])
            distances = np.linalg.norm((rows[held] @ own_axes)[:, None] - means @ own_axes, axis=2)
            predicted[held] = distances.argmin(axis=1)
            # A fold's variates may be turned or flipped against the whole sample's.
            centre = rows[~held].mean(axis=0)
            left, _, right = np.linalg.svd(((rows[~held] - centre) @ own_axes).T @ fitted[~held])
            scores[held] = (rows[held] - centre) @ own_axes @ left @ right + fitted[~held].mean(axis=0)
        between = np.square(group_means(fitted, groups)[groups]).sum(axis=0)
        return cls(
            scores=scores,
            predicted=predicted,
            shares=between / (between.sum() or 1),
            changes=np.linalg.lstsq(fitted, rows)[0] @ components.axes,
            folds=int(folds.max() + 1),
        )


def _folds(groups: np.ndarray, individuals: np.ndarray) -> np.ndarray:
    """Each specimen's fold. A group's individuals are dealt out in turn, so that no fold takes the whole of it."""
    count = individuals.max() + 1
    # An individual that is in several groups is dealt with the smallest of them.
    smallest_last = np.argsort(-np.bincount(groups)[groups], kind="stable")
    dealt_with = dict(zip(individuals[smallest_last], groups[smallest_last], strict=True))
    folds = np.empty(count, dtype=int)
    folds[sorted(range(count), key=dealt_with.__getitem__)] = np.arange(count) % (
        count if count <= MOST_LEFT_OUT_SINGLY else FOLDS
    )
    return folds[individuals]


def _fit(rows: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variates as columns (variables, variates), and the groups' means."""
    means = group_means(rows, groups)
    within = _shrunk_covariance(rows - means[groups], len(rows) - len(means))
    whitening = np.linalg.inv(np.linalg.cholesky(within)).T
    weighted = np.sqrt(np.bincount(groups))[:, None] * (means - rows.mean(axis=0))
    directions = np.linalg.svd(weighted @ whitening, full_matrices=False)[2][: len(means) - 1]
    return whitening @ directions.T, means


def _shrunk_covariance(residuals: np.ndarray, df: int) -> np.ndarray:
    """The oracle approximating shrinkage of Chen and others (2010), which fades as specimens are added."""
    width = residuals.shape[1]
    covariance = residuals.T @ residuals / max(df, 1)
    trace = np.trace(covariance)
    if trace == 0:  # each group is copies of one shape
        return np.eye(width)
    squares = np.square(covariance).sum()
    unevenness = (df + 1) * (squares - trace**2 / width)
    shrinkage = np.clip((squares + trace**2) / unevenness, LEAST_SHRINKAGE, 1) if unevenness > 0 else 1.0
    return (1 - shrinkage) * covariance + shrinkage * trace / width * np.eye(width)

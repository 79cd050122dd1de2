"""Testing whether sets of rows differ in their spread."""

import numpy as np

from workbench.api import permutation_test


def independent_squares(rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The sum of squares of rows (count, variables) about their mean, in count − 1 independent parts.

    The rows' own squared deviations would not do for a permutation test: they share one mean, which ties them
    together, and more so the fewer they are. So one row is shared out among the rest, by a reflection that keeps
    the sum. An outlier there would lengthen every part, so it is the row of middling length.
    """
    roots = np.sqrt(np.ones(len(rows)) if weights is None else weights)[:, None]
    deviations = roots * (rows - np.average(rows, axis=0, weights=weights))
    unit = roots / np.linalg.norm(roots)
    shared = np.argsort(np.square(deviations).sum(axis=1))[len(rows) // 2]
    contrasts = deviations - unit * deviations[shared] / (1 + unit[shared])
    return np.delete(np.square(contrasts).sum(axis=1), shared)


def excess_test(larger: np.ndarray, smaller: np.ndarray, permutations: int, seed: int) -> tuple[float, float]:
    """The p and Z of one set of `independent_squares` exceeding another, by dealing them all out afresh."""
    pooled = np.concatenate([larger, smaller])

    def first_sum(orders: np.ndarray) -> np.ndarray:
        return pooled[orders[:, : len(larger)]].sum(axis=1)

    test = permutation_test(first_sum, len(pooled), permutations, seed)
    return test.p, test.z


def disparity_test(variables: np.ndarray, groups: np.ndarray, permutations: int, seed: int) -> float:
    """The p of groups differing in their variance about their own means, by Bartlett's ratio."""
    parts = [independent_squares(variables[groups == group]) for group in np.unique(groups)]
    counts = np.array([len(each) for each in parts])
    pooled = np.concatenate(parts)

    def unevenness(orders: np.ndarray) -> np.ndarray:
        variances = np.add.reduceat(pooled[orders], counts.cumsum() - counts, axis=1) / counts
        # The arithmetic mean of the variances over their geometric mean.
        return pooled.mean() / np.exp(np.log(variances + 1e-12 * pooled.mean()) @ counts / counts.sum())

    return permutation_test(unevenness, len(pooled), permutations, seed).p

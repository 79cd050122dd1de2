"""Procrustes ANOVA and regression (Goodall, 1991), tested by permuting residuals (Collyer and Adams, 2018)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from workbench.errors import WorkbenchError
from workbench.parallel import Progress, map_on_cores, part_of, silent

ALIASED = 1e-9  # a unit column with less than this left, after the earlier terms, adds nothing
EXACT = 1e-12  # a share of the total sum of squares that is rounding
TIE = 1e-9  # permutations that only reorder within groups must count as equal to the observed
BATCH_VALUES = 1 << 19  # permuted values that a thread holds at once: 4 MB


@dataclass(frozen=True)
class Term:
    """A row of an ANOVA table. The residual's `f` and `p` are NaN."""

    term: str
    df: int
    ss: float
    ms: float
    r2: float
    f: float = np.nan
    p: float = np.nan


def sequential_bases(design: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """Orthonormal columns for what each term adds to the intercept and the terms before it."""
    count = len(next(iter(design.values())))
    bases = [np.full((count, 1), count**-0.5)]
    for name, columns in design.items():
        earlier = np.hstack(bases)
        lengths = np.linalg.norm(columns, axis=0)
        added = columns / np.where(lengths > 0, lengths, 1)
        for _ in range(2):  # once leaves rounding that matters where a number is large beside its spread
            added = added - earlier @ (earlier.T @ added)
        directions, spreads, _ = np.linalg.svd(added, full_matrices=False)
        if not (spreads > ALIASED).any():
            raise WorkbenchError(f"'{name}' adds nothing to the terms before it, so it cannot be tested.")
        bases.append(directions[:, spreads > ALIASED])
    return bases[1:]


def procrustes_anova(
    variables: np.ndarray,
    design: Mapping[str, np.ndarray],
    permutations: int = 999,
    seed: int = 0,
    progress: Progress = silent,
) -> list[Term]:
    """Sequential sums of squares of `variables` (specimens, variables), with the residual last.

    `design` has each term's columns. A term's p is the share of arrangements, the observed one among them,
    whose F is as large when the residuals of the terms before it are permuted.
    """
    bases = sequential_bases(design)
    model = np.hstack(bases)
    residual_df = len(variables) - model.shape[1] - 1
    if residual_df < 1:
        raise WorkbenchError(
            f"The model has as many parameters as there are specimens ({len(variables)}), so nothing is left"
            " to test it against. Use fewer terms, or labels that specimens share."
        )
    residuals = variables - variables.mean(axis=0)
    total = float(np.square(residuals).sum())
    unexplained = float(np.square(residuals - model @ (model.T @ residuals)).sum())
    if unexplained <= EXACT * total:
        raise WorkbenchError("The model fits every specimen exactly, so nothing is left to test it against.")

    terms = []
    start = 0
    for index, (name, basis) in enumerate(zip(design, bases, strict=True)):
        df = basis.shape[1]
        effect = basis.T @ residuals
        ss = float(np.square(effect).sum())
        own_progress = part_of(progress, index, len(design), name)
        ratios = _permuted_ratios(
            residuals, model, slice(start, start + df), permutations, seed, own_progress
        )
        as_large = np.count_nonzero(ratios >= ss / unexplained * (1 - TIE))
        f = (ss / df) / (unexplained / residual_df)
        terms.append(Term(name, df, ss, ss / df, ss / total, f, (as_large + 1) / (permutations + 1)))
        residuals = residuals - basis @ effect
        start += df
    return [
        *terms,
        Term("residual", residual_df, unexplained, unexplained / residual_df, unexplained / total),
    ]


def _permuted_ratios(
    residuals: np.ndarray, model: np.ndarray, term: slice, permutations: int, seed: int, progress: Progress
) -> np.ndarray:
    """A term's sum of squares over the residual's, for each permutation of the reduced model's residuals.

    The fitted values lie in the model and so change neither sum. Permuting the model's few columns stands
    for permuting the many of the residuals, and makes a batch one matrix product.
    """
    count, width = model.shape
    total = np.square(residuals).sum()
    columns = np.ascontiguousarray(model.T)
    batch = max(1, BATCH_VALUES // (width * max(residuals.shape)))

    def ratios(done: int) -> np.ndarray:
        progress(done / permutations, "permuting")
        rng = np.random.default_rng([seed, done])  # its own, so that the order of threads does not matter
        orders = rng.permuted(np.tile(np.arange(count), (min(batch, permutations - done), 1)), axis=1)
        effects = np.take(columns, orders, axis=1).reshape(-1, count) @ residuals
        squares = np.einsum("ij,ij->i", effects, effects).reshape(width, -1)
        return squares[term].sum(axis=0) / np.maximum(total - squares.sum(axis=0), EXACT * total)

    return np.concatenate(map_on_cores(ratios, range(0, permutations, batch)))


def regression_on(variables: np.ndarray, design: Mapping[str, np.ndarray], term: str) -> np.ndarray:
    """The change in `variables` for one unit of a numeric term, with the other terms held still."""
    others = [columns for name, columns in design.items() if name != term]
    model = np.hstack([design[term], *others])
    return np.linalg.lstsq(model - model.mean(axis=0), variables - variables.mean(axis=0))[0][0]


def holm(p_values: np.ndarray) -> np.ndarray:
    """p-values adjusted for their number, by Holm's method."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)

"""Procrustes ANOVA and regression (Goodall, 1991), tested by permuting residuals (Collyer and Adams, 2018)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from workbench.errors import WorkbenchError
from workbench.morphometrics.permutations import Significance, permutation_test
from workbench.parallel import Progress, part_of, silent

ALIASED = 1e-9  # a column of length 1 adds nothing if the earlier terms leave less of it than this
EXACT = 1e-12  # a share of the total sum of squares that is only rounding


@dataclass(frozen=True)
class Term:
    """A row of an ANOVA table: degrees of freedom, sum of squares, mean square, share of the variance, and test.

    `z` is the effect size: how many standard deviations `f` lies above its permuted values, once those are
    made normal. The residual has no test, so its `f`, `p` and `z` are NaN.
    """

    term: str
    df: int
    ss: float
    ms: float
    r2: float
    f: float = np.nan
    p: float = np.nan
    z: float = np.nan


def sequential_bases(design: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """Orthonormal columns for what each term adds to the intercept and the terms before it."""
    count = len(next(iter(design.values())))
    bases = [np.full((count, 1), count**-0.5)]
    for name, columns in design.items():
        earlier = np.hstack(bases)
        lengths = np.linalg.norm(columns, axis=0)
        added = columns / np.where(lengths > 0, lengths, 1)
        for _ in range(2):  # a second time, for the rounding left by a number that is large beside its spread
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

    `design` has each term's columns (specimens, columns) by name. A term's p is the share of arrangements, the
    observed one among them, whose F is as large when the residuals of the terms before it are permuted.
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
        test = _test_term(residuals, model, slice(start, start + df), permutations, seed, own_progress)
        f = (ss / df) / (unexplained / residual_df)
        terms.append(Term(name, df, ss, ss / df, ss / total, f, test.p, test.z))
        residuals = residuals - basis @ effect
        start += df
    return [
        *terms,
        Term("residual", residual_df, unexplained, unexplained / residual_df, unexplained / total),
    ]


def _test_term(
    residuals: np.ndarray, model: np.ndarray, term: slice, permutations: int, seed: int, progress: Progress
) -> Significance:
    """Test a term's sum of squares over the residual's, by permuting the reduced model's `residuals`.

    The fitted values lie in the model and so change neither sum. To permute the rows of the model instead
    is the same, and it makes a batch one matrix product.
    """
    count, width = model.shape
    total = np.square(residuals).sum()
    columns = np.ascontiguousarray(model.T)

    def ratios(orders: np.ndarray) -> np.ndarray:
        effects = np.take(columns, orders, axis=1).reshape(-1, count) @ residuals
        squares = np.einsum("ij,ij->i", effects, effects).reshape(width, -1)
        return squares[term].sum(axis=0) / np.maximum(total - squares.sum(axis=0), EXACT * total)

    return permutation_test(ratios, count, permutations, seed, width * max(residuals.shape), progress)

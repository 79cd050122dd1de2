"""The two-way ANOVA of individual and side (Klingenberg and others, 2002).

It is worked out from each side's mean rather than from a design matrix, which would need two columns for every
individual.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.api import Term, group_means, permutation_test
from workbench_builtins.analyses.agreement import paired_test
from workbench_builtins.analyses.spread import excess_test, independent_squares

_EXACT = 1e-12  # a share of the total sum of squares that is only rounding


@dataclass(frozen=True)
class PairedSides:
    """Rows of variables, each from one side of one individual. Every individual has both sides."""

    values: np.ndarray  # (rows, variables)
    individuals: np.ndarray  # (rows,) numbered from 0
    second: np.ndarray  # (rows,) whether a row is of the second side
    # Whether the second half of the rows are only mirror images of the first half.
    is_one_object: bool = False

    @cached_property
    def _cells(self) -> np.ndarray:
        """Each row's individual and side, as one number."""
        return 2 * self.individuals + self.second

    @cached_property
    def _cell_means(self) -> np.ndarray:
        return group_means(self.values, self._cells)

    @cached_property
    def _weights(self) -> np.ndarray:
        """What each individual's squared asymmetry counts for (individuals,); more replicates count for more."""
        first, second = np.bincount(self._cells).reshape(-1, 2).T
        return 4 * first * second / (first + second)

    @property
    def symmetric(self) -> np.ndarray:
        """The mean of each individual's two sides (individuals, variables)."""
        return (self._cell_means[0::2] + self._cell_means[1::2]) / 2

    @property
    def asymmetric(self) -> np.ndarray:
        """What takes each individual from `symmetric` to its first side (individuals, variables)."""
        return (self._cell_means[0::2] - self._cell_means[1::2]) / 2

    @property
    def directional(self) -> np.ndarray:
        """The mean of `asymmetric` (variables,)."""
        return self._weights @ self.asymmetric / self._weights.sum()

    def terms(self, permutations: int, seed: int) -> list[Term]:
        """Individual, side, their interaction, and the error between replicates if there are any."""
        count = len(self._weights)
        of_individual = independent_squares(
            group_means(self.values, self.individuals), np.bincount(self.individuals)
        )
        of_interaction = independent_squares(self.asymmetric, self._weights)
        of_side = self._weights.sum() * np.square(self.directional).sum()
        of_error = np.square(self.values - self._cell_means[self._cells]).sum()
        error_df = len(self.values) - 2 * count
        total = of_individual.sum() + of_side + of_interaction.sum() + of_error

        def term(name: str, df: int, ss: float, against: Term | None = None, *test: float) -> Term:
            if against is None or against.r2 <= _EXACT:
                return Term(name, df, ss, ss / df, ss / total)
            return Term(name, df, ss, ss / df, ss / total, ss / df / against.ms, *test)

        error = term("error", error_df, of_error) if error_df else None
        interaction_test = self._test_interaction(permutations, seed) if error else ()
        interaction = term("individual:side", count - 1, of_interaction.sum(), error, *interaction_test)
        individual_test = excess_test(of_individual, of_interaction, permutations, seed)
        side_test = paired_test(self._weights[:, None] * self.asymmetric, permutations, seed)
        return [
            term("individual", count - 1, of_individual.sum(), interaction, *individual_test),
            term("side", 1, of_side, interaction, *side_test),
            interaction,
            *([error] if error else []),
        ]

    def _test_interaction(self, permutations: int, seed: int) -> tuple[float, float]:
        """The p and Z of the interaction against the error, by permuting the residuals of individual and side."""
        from scipy import sparse

        signs = np.where(self.second, -1.0, 1.0)[:, None]
        if self.is_one_object:
            # A specimen and its mirror image are one observation, so only its asymmetry may be moved about.
            original, reflected = np.split(self.values, 2)
            residuals = (original - reflected) / 2 - self.directional
            cells = np.split(self.individuals, 2)[0]
        else:
            residuals = self.values - signs * self.directional
            residuals = residuals - group_means(residuals, self.individuals)[self.individuals]
            cells = self._cells
        counts = np.bincount(cells)
        averaging = sparse.csr_array((1 / counts[cells], (cells, np.arange(len(cells)))))
        total = np.square(residuals).sum()

        def ratios(orders: np.ndarray) -> np.ndarray:
            means = (averaging @ residuals[orders.T].reshape(len(cells), -1)).reshape(
                len(counts), len(orders), -1
            )
            error = total - counts @ np.square(means).sum(axis=2)
            asymmetries = means if self.is_one_object else (means[0::2] - means[1::2]) / 2
            centred = asymmetries - np.average(asymmetries, axis=0, weights=self._weights)
            return self._weights @ np.square(centred).sum(axis=2) / np.maximum(error, _EXACT * total)

        with np.errstate(invalid="ignore"):  # perfectly symmetric shapes leave nothing to test
            test = permutation_test(ratios, len(cells), permutations, seed, residuals.size)
        return test.p, test.z

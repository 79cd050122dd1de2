"""What several analyses share: the options of a permutation test, and the wording of its result."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from workbench.api import ShapeAnalysis

SIGNIFICANT = 0.05  # the p at or under which a headline says that there is an effect


class PermutationTest(ShapeAnalysis):
    """An analysis whose p-values come from permutations."""

    permutations: int = Field(999, ge=1, le=1_000_000, description="How many random arrangements to try.")
    seed: int = Field(0, ge=0, title="Random seed", description="Fixes the permutations.")

    @property
    def counting(self) -> str:
        """The sentence of a methods paragraph that says how p was counted."""
        return (
            f"Each p is from {self.permutations} random permutations (seed {self.seed}), with the observed"
            " arrangement counted as one more."
        )


def answer(p: float, claim: str, figures: str = "") -> str:
    """A sentence that makes a `claim` if p bears it out, and otherwise says that there is no evidence of it.

    The claim begins in lower case. `figures` go before p in the brackets.
    """
    if np.isnan(p):
        return f"These specimens vary too little to test whether {claim}."
    statement = claim[0].upper() + claim[1:] if p <= SIGNIFICANT else f"There is no evidence that {claim}"
    return f"{statement} ({figures + ', ' if figures else ''}p = {p:.3g})."


def listed(words: Sequence[str], last: str = "and") -> str:
    """Words as a list in a sentence: a, b and c."""
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))

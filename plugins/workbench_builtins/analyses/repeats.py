"""Counting an individual once in a test, however many images there are of it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from workbench.api import Individuals, LabelName, Specimens, group_means
from workbench_builtins.analyses.common import PermutationTest

FEWEST_INDIVIDUALS = 4  # fewer means leave nothing to test
# The share of a number's variance that may lie within individuals and still be only error, as in the size of one
# wing in two photographs. With more, as in a series of ages, averaging would take away what is being asked.
_ONLY_ERROR = 0.05


@dataclass(frozen=True)
class Repeats:
    """Which rows to average before a test, and what to tell the user of that."""

    codes: np.ndarray  # (specimens,) the same number for the rows of one mean
    notes: tuple[str, ...] = ()
    methods: str = ""

    def means(self, values: np.ndarray) -> np.ndarray:
        """For each individual, its mean of numbers (specimens, ...), or the category that its images share."""
        if values.dtype == object:
            return values[np.unique(self.codes, return_index=True)[1]]
        return group_means(values, self.codes)


class IndividualsTest(PermutationTest):
    """A test that must know which images are of one individual."""

    individual: LabelName = Field(
        "auto",
        examples=["file names"],
        description="What tells the images of one individual: a label, a pattern in the file names, auto or none.",
    )

    def repeats(
        self,
        specimens: Specimens,
        rows: np.ndarray,
        explanatory: Iterable[np.ndarray] = (),
        parameters: int = 0,
    ) -> Repeats:
        """Whether to average each individual's `rows` (specimens, variables).

        They are left apart if an `explanatory` variable (specimens,) changes within individuals, or if the model has
        so many `parameters` that it tells individuals apart itself.
        """
        one_group = np.zeros(len(specimens))
        found = Individuals.of(specimens, rows, one_group, self.individual)
        apart = np.arange(len(specimens))
        # Numbers that start again at each site look like repeats, but their shapes do not.
        if not found.source or (self.individual == "auto" and not found.are_alike(rows, one_group)):
            return Repeats(apart)
        if parameters >= found.count:
            return Repeats(apart)
        seen = f"By {found.source}, these are repeated images of {found.count} individuals."
        averaged = Repeats(
            found.codes,
            (f"{seen} Each one's images were averaged for the test. The option 'individual' changes that.",),
            f"The images were of {found.count} individuals, and each one's were averaged for the test.",
        )
        if found.count >= FEWEST_INDIVIDUALS and all(_is_steady(each, averaged) for each in explanatory):
            return averaged
        warning = (
            "They could not be averaged, so each image counts on its own, and p is too small wherever whole"
            " individuals are compared."
        )
        return Repeats(apart, (f"{seen} {warning}",))


def _is_steady(values: np.ndarray, repeats: Repeats) -> bool:
    """Whether a variable (specimens,) is the same in all the images of an individual, but for error."""
    usual = repeats.means(values)[repeats.codes]
    if values.dtype == object:
        return bool((usual == values).all())
    return bool((values - usual).var() <= _ONLY_ERROR * values.var())

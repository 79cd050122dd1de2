"""Two-block partial least squares (Rohlf and Corti, 2000): how shape covaries with other variables."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from workbench.api import (
    NEUTRAL,
    Chart,
    FileName,
    Findings,
    ImageSet,
    PrincipalComponents,
    Specimens,
    Study,
    Table,
    Variable,
    WorkbenchError,
    group_colour,
    permutation_test,
    some_of,
)
from workbench_builtins.analyses.common import answer, listed
from workbench_builtins.analyses.figures import Illustrated, Illustrator, ScoreAxis, Scores, draw_trends
from workbench_builtins.analyses.methods import methods_of
from workbench_builtins.analyses.repeats import IndividualsTest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_SPECIMENS = 4
MOST_BARS = 30


@dataclass(frozen=True)
class Covariation:
    """The direction in each of two blocks of variables along which they covary most."""

    directions: tuple[np.ndarray, np.ndarray]  # of length 1, each (variables,)
    scores: tuple[np.ndarray, np.ndarray]  # each (specimens,)
    share: float  # of the summed squared covariances between the blocks

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray) -> "Covariation":
        """From each block's rows (specimens, variables)."""
        first = first - first.mean(axis=0)
        second = second - second.mean(axis=0)
        left, covariances, right = np.linalg.svd(first.T @ second, full_matrices=False)
        sign = np.sign(right[0, abs(right[0]).argmax()])  # so that a plot is the same on every machine
        one, other = sign * left[:, 0], sign * right[0]
        return cls(
            (one, other), (first @ one, second @ other), covariances[0] ** 2 / np.square(covariances).sum()
        )

    @property
    def r(self) -> float:
        """The correlation between the two blocks' scores."""
        return float(np.corrcoef(*self.scores)[0, 1])


def correlations_under(first: np.ndarray, second: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """`Covariation.r` of two centred blocks, for each order (batch, specimens) of the second's rows."""
    shuffled = second[orders]
    covariances = shuffled.mT @ first
    other = np.linalg.eigh(covariances @ covariances.mT)[1][..., -1:]
    scores = (first @ (covariances.mT @ other))[..., 0]
    other_scores = (shuffled @ other)[..., 0]
    lengths = np.linalg.norm(scores, axis=1) * np.linalg.norm(other_scores, axis=1)
    return np.vecdot(scores, other_scores) / np.where(lengths > 0, lengths, np.inf)


def covariation_test(
    first: np.ndarray, second: np.ndarray, permutations: int, seed: int
) -> tuple[float, float]:
    """The p and Z of `Covariation.r`, by permuting the specimens of one block."""
    # Principal components keep every covariance in fewer columns, and the narrower block is the cheaper to move.
    narrow, wide = sorted((PrincipalComponents.of(block).scores for block in (first, second)), key=np.size)
    if not narrow.size:
        return np.nan, np.nan
    test = permutation_test(
        partial(correlations_under, wide, narrow), len(first), permutations, seed, narrow.size
    )
    return test.p, test.z


class Pls(Illustrated, IndividualsTest):
    """Whether shape covaries with a block of other numbers, such as diet or climate, by partial least squares."""

    name = "pls"
    display_name = "Covariation (PLS)"
    block: str = Field(
        "", description="The labels or measurements of the other block, with commas between them."
    )
    covariates: FileName = Field(
        "",
        description="A table with a row for each image. Its columns of numbers are the block, if none is named.",
    )
    standardise: bool = Field(
        True,
        description="Give each variable of the block a variance of 1, so that their units do not matter.",
    )

    @classmethod
    def options_for_checks(cls, images: ImageSet, folder: Path) -> dict[str, Any]:
        """The only number that the checks' specimens have."""
        return {"block": "size"}

    def run(self, study: Study) -> Findings:
        """The correlation between the first pair of axes, its test, and what each axis is."""
        specimens, variables, notes = self._sample(study)
        alignment = self.align(specimens)
        alignment.require_variation()
        block = np.column_stack([variable.values(specimens, alignment) for variable in variables])
        varies = np.ptp(block, axis=0) > 0
        names = [variable.name for variable, kept in zip(variables, varies, strict=True) if kept]
        if not names:
            raise WorkbenchError(
                "Every specimen has the same values in the block, so there is nothing to test."
            )
        if constant := [variable.name for variable in variables if variable.name not in names]:
            notes.append(f"These are the same for every specimen, and were left out: {some_of(constant)}.")
        block = block[:, varies] / (block[:, varies].std(axis=0, ddof=1) if self.standardise else 1)
        repeats = self.repeats(specimens, alignment.variables, block.T)
        tested = repeats.means(alignment.variables), repeats.means(block)
        covariation = Covariation.of(*tested)
        p, z = covariation_test(*tested, self.permutations, self.seed)

        of_shape = (alignment.variables - alignment.variables.mean(axis=0)) @ covariation.directions[0]
        of_block = (block - block.mean(axis=0)) @ covariation.directions[1]
        weights = covariation.directions[1]
        illustrator = Illustrator(self, study.images, alignment)
        scores = Scores(
            ScoreAxis("PLS1", "Shape, PLS1", of_shape, covariation.directions[0]),
            ScoreAxis("block", f"{some_of(names) if len(names) < 4 else 'The block'}, PLS1", of_block),
            specimens.keys,
            same_scale=False,
            decorate=partial(draw_trends, of_shape, of_block, None),
        )
        return Findings(
            specimens.census,
            answer(p, f"shape covaries with {some_of(names)}", f"r = {covariation.r:.3f}")
            + (
                f" The first axes hold {covariation.share:.0%} of the squared covariance."
                if len(names) > 1
                else ""
            ),
            values={
                "r": covariation.r,
                "p": p,
                "z": z,
                "covariance_share": covariation.share,
                "weights": dict(zip(names, weights, strict=True)),
            },
            tables={
                "scores": Table.of_specimens(
                    "Scores", specimens, {"shape_score": of_shape, "block_score": of_block}
                ),
                "weights": Table(
                    "The block's first axis", ["variable", "weight"], [*zip(names, weights, strict=True)]
                ),
            },
            figures={
                "scores": illustrator.scores("The first pair of axes of partial least squares", scores),
                "weights": Chart(
                    "The block's first axis",
                    partial(_draw_weights, names, weights),
                    (4.0, 0.8 + 0.2 * min(len(names), MOST_BARS)),
                ),
            },
            notes=[*alignment.notes, *notes, *repeats.notes, *illustrator.notes()],
            **methods_of(
                specimens.census,
                alignment,
                repeats.methods,
                f"Covariation between shape and {listed(names)}{', scaled to unit variance,' if self.standardise else ''}"
                " was assessed by two-block partial least squares (Rohlf and Corti, 2000). The correlation between"
                " the scores of the first pair of axes was tested by permuting the specimens of one block.",
                self.counting,
            ),
        )

    def _sample(self, study: Study) -> tuple[Specimens, list[Variable], list[str]]:
        """The specimens that have the whole block, its variables, and notes on how those were read."""
        added = study.read_labels(self.covariates) if self.covariates else {}
        labelled = (replace(each, labels={**each.labels, **added.get(each.key, {})}) for each in study.images)
        specimens = self.specimens(study.images.subset(labelled))
        if added:
            lacking = [key not in added for key in specimens.keys]
            specimens = specimens.without(lacking, f"with no row in {Path(self.covariates).name}")
        specimens.require(FEWEST_SPECIMENS)
        notes = []
        names = [name.strip() for name in self.block.split(",") if name.strip()]
        if not names:
            columns = dict.fromkeys(name for key in specimens.keys for name in added.get(key, ()))
            texts = [name for name in columns if Variable(name).values(specimens).dtype == object]
            names = [name for name in columns if name not in texts]
            notes += [f"These columns hold names, and were left out: {some_of(texts)}."] if texts else []
        if not names:
            raise WorkbenchError(
                "Name the other block's labels or measurements in the option 'block', or give the option 'covariates'"
                " a table of numbers."
            )
        variables = [Variable(name, "numeric") for name in dict.fromkeys(names)]
        for variable in variables:
            specimens = variable.known_in(specimens)
            specimens.require(FEWEST_SPECIMENS)
        return specimens, variables, [*notes, *(note for each in variables for note in each.notes(specimens))]


def _draw_weights(names: list[str], weights: np.ndarray, figure: "Figure") -> None:
    largest = np.argsort(-abs(weights))[:MOST_BARS]
    order = largest[np.argsort(weights[largest])]
    axes = figure.add_subplot(xlabel="Weight")
    axes.barh(
        range(len(order)), weights[order], tick_label=[names[index] for index in order], color=group_colour(0)
    )
    axes.axvline(0, color=NEUTRAL, linewidth=0.6)

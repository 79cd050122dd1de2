"""Procrustes ANOVA and regression, and with them allometry."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from workbench.api import (
    SIZE,
    Alignment,
    Chart,
    Deformation,
    Findings,
    Formula,
    Lengths,
    Marks,
    Specimens,
    Study,
    Table,
    Term,
    Variable,
    draw_scores,
    gaps_in,
    is_numeric,
    procrustes_anova,
    regression_on,
)
from workbench_builtins.analyses.common import PermutationTest, deformation, grids, magnification

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Anova(PermutationTest):
    """Procrustes ANOVA and regression of shape on labels and size, tested by permuting residuals."""

    name = "anova"
    formula: str = Field(
        "log(size)", description="The terms, as in R: species * log(size). The default is allometry."
    )

    def run(self, study: Study) -> Findings:
        """The table of terms, and the regression on the first term that is a number."""
        formula = Formula.parse(self.formula)
        specimens = _complete_cases(self.specimens(study.images), formula)
        alignment = self.align(specimens)
        values = {variable: variable.values(specimens, alignment.sizes) for variable in formula.variables}
        design = formula.design(values)
        if formula.response:
            response = formula.response.numbers(specimens, alignment.sizes)[:, None]
        else:
            alignment.require_variation()
            response = alignment.variables
        terms = procrustes_anova(response, design, self.permutations, self.seed, study.progress)

        title = f"{formula.response or 'shape'} ~ {' + '.join(design)}"
        tables = {"terms": Table.of_terms(title, terms)}
        figures = {}
        if regression := _Regression.of(formula, alignment, values, design):
            tables["regression"] = regression.table()
            figures["regression"] = Chart(f"Shape against {regression.variable}", regression.draw)
            figures["shapes"] = regression.extremes()
        figures["terms"] = Chart(
            "Variance by term", partial(_draw_terms, terms), (5.0, 1.0 + 0.35 * min(len(terms), 30))
        )
        return Findings(
            specimens.census,
            f"The terms explain {1 - terms[-1].r2:.1%} of the variance in {formula.response or 'shape'}."
            f" Sums of squares are sequential, and p is from {self.permutations} permutations of residuals.",
            values={
                "terms": terms,
                "permutations": self.permutations,
                "seed": self.seed,
                "unit": alignment.unit,
            },
            tables=tables,
            figures=figures,
            notes=[*alignment.notes, *(note for each, own in values.items() for note in each.notes(own))],
        )


def _complete_cases(specimens: Specimens, formula: Formula) -> Specimens:
    """Those with a value for each variable. Size is last, since which scales count depends on who is left."""
    specimens.require(3)
    for variable in sorted(formula.variables, key=lambda each: each.name == SIZE):
        lengths = Lengths.of(specimens.examples)
        lacking = f"scale in {lengths.unit}" if variable.name == SIZE else variable.name
        specimens = specimens.without(
            gaps_in(variable.values(specimens, lengths.factors)), f"with no {lacking}"
        )
        specimens.require(3)
    return specimens


@dataclass(frozen=True)
class _Regression:
    """How shape changes with one number, the other main effects being held still."""

    alignment: Alignment
    variable: Variable
    values: np.ndarray
    slope: np.ndarray  # (variables,) for a unit of the number
    group_name: str
    groups: np.ndarray | None

    @classmethod
    def of(
        cls,
        formula: Formula,
        alignment: Alignment,
        values: Mapping[Variable, np.ndarray],
        design: Mapping[str, np.ndarray],
    ) -> "_Regression | None":
        """That on the first main effect that is a number, if there is one and shape is the response."""
        effects = [term[0] for term in formula.terms if len(term) == 1]
        number = next((each for each in effects if is_numeric(values[each])), None)
        if number is None or formula.response:
            return None
        slope = regression_on(
            alignment.variables, {str(each): design[str(each)] for each in effects}, str(number)
        )
        group = next((each for each in effects if not is_numeric(values[each])), None)
        return cls(
            alignment,
            number,
            values[number],
            slope,
            group.name if group else "",
            values[group] if group else None,
        )

    @property
    def scores(self) -> np.ndarray:
        """Each specimen's shape along the direction of the slope (Drake and Klingenberg, 2008)."""
        variables = self.alignment.variables
        return (variables - variables.mean(axis=0)) @ self.slope / (np.linalg.norm(self.slope) or 1)

    def table(self) -> Table:
        """What the figure shows."""
        columns = {str(self.variable): self.values, "regression_score": self.scores}
        return Table.of_specimens("Regression scores", self.alignment.specimens, columns)

    def shape_at(self, x: float, y: float = 0, factor: int = 1) -> Deformation:
        """The shape that is predicted where the number is `x`."""
        change = factor * (x - self.values.mean()) * self.slope
        return deformation(self.alignment, change, f"{self.variable} = {x:.4g}")

    def extremes(self) -> Chart:
        """The shapes that are predicted at the least and the greatest value."""
        ends = np.percentile(self.values, [0, 100])
        factor = magnification(np.outer(ends - self.values.mean(), self.slope))
        title = "Predicted shapes" + (f", with the change magnified {factor} times" if factor > 1 else "")
        return grids(title, [self.shape_at(end, factor=factor) for end in ends])

    def draw(self, figure: "Figure") -> Marks:
        """The scores against the number, with a line through each group."""
        axes = figure.add_subplot()
        scores = self.scores
        drawn = draw_scores(axes, np.column_stack([self.values, scores]), self.groups, self.group_name)
        for artist, which in drawn.items():
            if np.ptp(self.values[which]) > 0:
                line = np.polynomial.Polynomial.fit(self.values[which], scores[which], 1)
                axes.plot(*line.linspace(2), color=artist.get_facecolor()[0], linewidth=1)
        unit = f", with size in {self.alignment.unit}" if self.variable.name == SIZE else ""
        axes.set_xlabel(f"{self.variable}{unit}")
        axes.set_ylabel("Shape (regression score)")
        return Marks.of_scores(drawn, self.alignment.specimens, {axes: self.shape_at})


def _draw_terms(terms: list[Term], figure: "Figure") -> None:
    axes = figure.add_subplot()
    bars = axes.barh(
        range(len(terms)), [100 * term.r2 for term in terms], tick_label=[term.term for term in terms]
    )
    axes.bar_label(bars, ["" if np.isnan(term.p) else f"p = {term.p:.3g}" for term in terms], padding=3)
    axes.yaxis.set_inverted(True)
    axes.set_xlim(0, 100)
    axes.set_xlabel("Variance (%)")

"""Procrustes ANOVA and regression, and with them allometry."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from workbench.api import (
    NEUTRAL,
    Alignment,
    Chart,
    FileName,
    Findings,
    Formula,
    LabelName,
    Marks,
    Specimens,
    Study,
    Table,
    Term,
    Variable,
    WorkbenchError,
    draw_scores,
    group_colour,
    in_natural_order,
    procrustes_anova,
)
from workbench_builtins.analyses.common import SIGNIFICANT, listed
from workbench_builtins.analyses.figures import Illustrated, Illustrator, ScoreAxis, Scores, draw_trends
from workbench_builtins.analyses.methods import methods_of
from workbench_builtins.analyses.repeats import IndividualsTest, Repeats
from workbench_builtins.analyses.trees import Tips, TreeFile

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_IN_HEADLINE = 6  # terms; the table has them all
# How far marks are spread to each side of their group's place, as a share of the way to the next.
JITTER = 0.2


class Anova(Illustrated, IndividualsTest):
    """Procrustes ANOVA and regression of shape or a measurement on labels and size, tested by permutation."""

    name = "anova"
    display_name = "ANOVA and regression"
    formula: str = Field(
        "log(size)", description="The terms, as in R: species * log(size). The default is allometry."
    )
    tree: FileName = Field("", description="A tree in Newick, to allow for the relatedness of species.")
    label: LabelName = Field(
        "", title="Label of the tips", description="With a tree, the label that names each specimen's tip."
    )

    def run(self, study: Study) -> Findings:
        """The table of terms, and the regression on the first term that is a number."""
        formula = self._formula(study)
        tree = TreeFile.read(self.tree) if self.tree else None
        specimens, alignment = self._sample(study, formula, tree)
        values = {variable: variable.values(specimens, alignment) for variable in formula.variables}
        response = _response(formula, values, alignment)
        tips = tree.tips_of(specimens, self.label) if tree else None
        model = _Model(response, formula.design(values))
        repeats = Repeats(np.arange(len(specimens)))
        if tips:
            model = _Model.under_tree(formula, response, values, tips)
        else:
            explanatory = [own for each, own in values.items() if each != formula.response]
            repeats = self.repeats(specimens, response, explanatory, model.parameters)
            if repeats.methods:
                means = {each: repeats.means(own) for each, own in values.items()}
                model = _Model(repeats.means(response), formula.design(means))
        terms = procrustes_anova(model.response, model.design, self.permutations, self.seed, study.progress)

        explained = str(formula.response or "shape")
        equation = f"{explained} ~ {' + '.join(model.design)}"
        tables = {"terms": Table.of_terms(equation, terms)}
        figures = {}
        notes = [note for variable in values for note in variable.notes(specimens)]
        effects = _MainEffects.of(formula, specimens, values)
        scoring = ""
        if formula.response:
            figures["response"] = Chart(
                f"{explained} by {effects.first}", partial(effects.draw, formula.response)
            )
        elif alignment and effects.number:
            illustrator = Illustrator(self, study.images, alignment)
            scores = effects.regression(alignment, effects.number, model.slope(effects))
            columns = {str(effects.number): scores.x.values, "regression_score": scores.y.values}
            tables["regression"] = Table.of_specimens("Regression scores", specimens, columns)
            figures["regression"] = illustrator.scores(f"Shape against {effects.number}", scores)
            figures["shapes"] = illustrator.panels("Predicted shapes", illustrator.ends(scores.x))
            notes += illustrator.notes()
            scoring = f"Shape is plotted against {effects.number} as a regression score (Drake and Klingenberg, 2008)."
        figures["terms"] = Chart(
            "Variance by term", partial(_draw_terms, terms), (5.0, 1.0 + 0.35 * min(len(terms), 30))
        )
        return Findings(
            specimens.census,
            _headline(explained, terms) + (" This allows for the tree." if tips else ""),
            values={
                "terms": terms,
                "permutations": self.permutations,
                "seed": self.seed,
                "unit": specimens.lengths.unit,
            },
            tables=tables,
            figures=figures,
            notes=[
                *(alignment.notes if alignment else ()),
                *notes,
                *repeats.notes,
                *(tips.notes if tips else ()),
            ],
            **methods_of(
                specimens.census, alignment, repeats.methods, *self._methods(formula, equation, tips), scoring
            ),
        )

    def _formula(self, study: Study) -> Formula:
        """The formula. The default means centroid size even where a label is called size."""
        if "formula" in self.model_fields_set or Variable("size").is_size(Specimens.of(study.images, True)):
            return Formula.parse(self.formula)
        return Formula.parse("log(centroid_size)")

    def _sample(
        self, study: Study, formula: Formula, tree: TreeFile | None
    ) -> tuple[Specimens, Alignment | None]:
        """The specimens that have every variable, and their alignment if the formula needs shapes or sizes."""
        specimens = Specimens.of(study.images, self.proposals)
        sizes = [variable for variable in formula.variables if variable.is_size(specimens)]
        needs_shapes = bool(sizes) or not formula.response
        if needs_shapes:
            specimens = self.specimens(study.images)
        specimens.require(3)
        if tree:
            specimens = tree.covering(specimens, self.label)
        # Size is last, since which unit is the commonest depends on who is left.
        for variable in sorted(formula.variables, key=sizes.count):
            specimens = variable.known_in(specimens)
            specimens.require(3)
        return specimens, self.align(specimens) if needs_shapes else None

    def _methods(self, formula: Formula, equation: str, tips: Tips | None) -> list[str]:
        fitting = "least squares" if formula.response else "Procrustes ANOVA (Goodall, 1991)"
        if tips:
            fitting = "phylogenetic generalised least squares under Brownian motion (Adams, 2014b)"
        return [
            tips.methods if tips else "",
            f"The model {equation} was fitted by {fitting}, with sequential sums of squares. Each term's F, against"
            " the residual, was tested by permuting the residuals of the terms before it (Collyer and Adams, 2018),"
            " and its effect size Z is its standard score among the permuted values after a Box–Cox transformation.",
            self.counting,
        ]


def _response(
    formula: Formula, values: Mapping[Variable, np.ndarray], alignment: Alignment | None
) -> np.ndarray:
    """What is to be explained, as rows (specimens, variables)."""
    if alignment and not formula.response:
        alignment.require_variation()
        return alignment.variables
    if formula.response is None or values[formula.response].dtype == object:
        raise WorkbenchError(f"Before the ~ goes shape or a number, and {formula.response} names groups.")
    return values[formula.response][:, None]


def _headline(explained: str, terms: list[Term]) -> str:
    shown = sorted(terms[:-1], key=lambda term: term.p)[:MOST_IN_HEADLINE]
    found = [
        f"{term.term} ({term.r2:.1%} of its variance, p = {term.p:.3g})"
        for term in shown
        if term.p <= SIGNIFICANT
    ]
    unfound = [f"{term.term} (p = {term.p:.3g})" for term in shown if term.p > SIGNIFICANT]
    sentences = (
        [f"{'Shape' if explained == 'shape' else explained} varies with {listed(found)}."] if found else []
    )
    if unfound:
        sentences.append(f"There is no evidence that {explained} varies with {listed(unfound, 'or')}.")
    return " ".join(sentences)


@dataclass(frozen=True)
class _Model:
    """The response and each term's columns, with rows that are independent of each other."""

    response: np.ndarray
    design: dict[str, np.ndarray]

    @property
    def parameters(self) -> int:
        """How many columns it has, with the intercept."""
        return 1 + sum(columns.shape[1] for columns in self.design.values())

    @classmethod
    def under_tree(
        cls, formula: Formula, response: np.ndarray, values: Mapping[Variable, np.ndarray], tips: Tips
    ) -> "_Model":
        """As many rows as tips, with the tips' shared history taken out."""
        design = formula.design({each: tips.values(own, str(each)) for each, own in values.items()})
        return cls(
            tips.whitening @ tips.means(response),
            {name: tips.whitening @ own for name, own in design.items()},
        )

    def slope(self, effects: "_MainEffects") -> np.ndarray:
        """The change in the response for a unit of the first number, with the other main effects held still."""
        ordered = sorted(effects.variables, key=lambda each: each != effects.number)
        columns = np.hstack([self.design[str(each)] for each in ordered])
        return np.linalg.lstsq(columns - columns.mean(axis=0), self.response - self.response.mean(axis=0))[0][
            0
        ]


@dataclass(frozen=True)
class _MainEffects:
    """The variables that a model's figure shows: its first number, and its first set of groups."""

    specimens: Specimens
    values: Mapping[Variable, np.ndarray]
    variables: list[Variable]
    number: Variable | None
    grouping: Variable | None

    @classmethod
    def of(
        cls, formula: Formula, specimens: Specimens, values: Mapping[Variable, np.ndarray]
    ) -> "_MainEffects":
        """From the terms that are one variable each. A model with none of those has no slope to show."""
        variables = [term[0] for term in formula.terms if len(term) == 1]
        number = next((each for each in variables if values[each].dtype != object), None)
        grouping = next((each for each in variables if values[each].dtype == object), None)
        return cls(specimens, values, variables or list(formula.terms[0]), number, grouping)

    @property
    def first(self) -> Variable:
        """What a measured response is plotted against."""
        return self.number or self.grouping or self.variables[0]

    @property
    def _colours(self) -> tuple[np.ndarray | None, str]:
        return (self.values[self.grouping], self.grouping.name) if self.grouping else (None, "")

    def regression(self, alignment: Alignment, number: Variable, slope: np.ndarray) -> Scores:
        """Each specimen's shape along the direction of the slope, against the number."""
        amounts = self.values[number]
        scores = (
            (alignment.variables - alignment.variables.mean(axis=0)) @ slope / (np.linalg.norm(slope) or 1)
        )
        return Scores(
            ScoreAxis(str(number), number.title(self.specimens), amounts, slope, amounts.mean()),
            ScoreAxis("score", "Shape (regression score)", scores),
            self.specimens.keys,
            *self._colours,
            same_scale=False,
            decorate=partial(draw_trends, amounts, scores, self._colours[0]),
        )

    def draw(self, response: Variable, figure: "Figure") -> Marks:
        """A measured response against the first number, or else in each group with the group's mean."""
        axes = figure.add_subplot(
            xlabel=self.first.title(self.specimens), ylabel=response.title(self.specimens)
        )
        across = self.values[self.first]
        up = self.values[response]
        if across.dtype != object:
            draw_trends(across, up, self._colours[0], axes)
            drawn = draw_scores(axes, np.column_stack([across, up]), *self._colours)
            return Marks.of_scores(drawn, self.specimens)
        names = in_natural_order(across)
        places = np.array([names.index(each) for each in across])
        for place in range(len(names)):
            axes.hlines(up[places == place].mean(), place - 0.3, place + 0.3, color=group_colour(place))
        axes.set_xticks(range(len(names)), names)
        spread = np.random.default_rng(0).uniform(-JITTER, JITTER, len(up))
        drawn = draw_scores(axes, np.column_stack([places + spread, up]), across, self.first.name)
        return Marks.of_scores(drawn, self.specimens)


def _draw_terms(terms: list[Term], figure: "Figure") -> None:
    axes = figure.add_subplot()
    shares = [100 * term.r2 for term in terms]
    colours = [NEUTRAL if np.isnan(term.p) else group_colour(0) for term in terms]  # the residual is grey
    thickness = min(0.1 * len(terms), 0.8)  # or two bars would fill the figure
    bars = axes.barh(
        range(len(terms)), shares, thickness, tick_label=[term.term for term in terms], color=colours
    )
    axes.bar_label(bars, ["" if np.isnan(term.p) else f"p = {term.p:.3g}" for term in terms], padding=3)
    axes.set_ylim(len(terms) - 0.5, -0.5)
    axes.set_xlim(0, 100)
    axes.set_xlabel("Variance (%)")

"""Group mean shapes, their differences, and canonical variates."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from workbench.api import (
    Alignment,
    CanonicalVariates,
    Chart,
    Deformation,
    Findings,
    LabelName,
    Marks,
    Specimens,
    Study,
    Table,
    Term,
    WorkbenchError,
    categories,
    draw_scores,
    group_colour,
    group_means,
    holm,
    in_natural_order,
    label_named,
    procrustes_anova,
    some_of,
    spelling_notes,
)
from workbench_builtins.analyses.common import PermutationTest, deformation, grids, magnification

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_TESTED_IN_PAIRS = 12  # groups; with more, no pair could pass once adjusted, at the usual permutations
JITTER = 0.25  # of the distance between two groups' rows


class Groups(PermutationTest):
    """Mean shapes of groups, a test of their difference, and how well canonical variates classify."""

    name = "groups"
    label: LabelName = Field("", description="The label that names the groups; needed if there are several.")

    def run(self, study: Study) -> Findings:
        """The test, the distances between means, and the cross-validated classification."""
        specimens = self.specimens(study.images)
        specimens.require(4)
        label = self._label(specimens)
        specimens = _in_groups(specimens, label)
        alignment = self.align(specimens)
        alignment.require_variation()
        texts = categories(specimens, label)
        names = in_natural_order(texts)
        groups = np.array([names.index(text) for text in texts])
        terms = self._test(alignment.variables, groups, label)
        variates = CanonicalVariates.of(alignment.variables, groups, study.progress)
        grouping = _Grouping(alignment, label, names, groups, variates)
        confusion = grouping.confusion()
        counts = confusion.sum(axis=1)
        accuracy = confusion.trace() / counts.sum()
        chance = counts.max() / counts.sum()
        pairs = self._pairs(grouping)
        how = "leaving out one at a time" if variates.folds == len(groups) else f"in {variates.folds} folds"
        return Findings(
            specimens.census,
            f"'{label}' explains {terms[0].r2:.1%} of the variance in shape (p = {terms[0].p:.3g}). Cross-validated,"
            f" {how}, {accuracy:.1%} are classified rightly; always naming the largest group gives {chance:.1%}.",
            values={
                "accuracy": accuracy,
                "balanced_accuracy": (confusion.diagonal() / counts).mean(),
                "chance": chance,
                "label": label,
                "groups": names,
                "counts": counts,
                "confusion": confusion,
                "terms": terms,
                "pairs": [dict(zip(pairs.header, row, strict=True)) for row in pairs.rows],
            },
            tables={
                "scores": grouping.score_table(),
                "terms": Table.of_terms(f"shape ~ {label}", terms),
                "pairs": pairs,
                "confusion": Table(
                    "Specimens of each group (rows), by the group that they were classified as",
                    [label, *names],
                    [[name, *row] for name, row in zip(names, confusion.tolist(), strict=True)],
                ),
                "means": grouping.mean_table(),
            },
            figures={
                "scores": Chart("Cross-validated canonical variates", grouping.draw),
                "means": grouping.mean_grids(),
            },
            notes=[*alignment.notes, *spelling_notes(label, texts)],
        )

    def _label(self, specimens: Specimens) -> str:
        names = specimens.label_names
        if not self.label and len(names) != 1:
            choices = some_of(names, 20) or "these specimens have none"
            raise WorkbenchError(f"The option label must say which label names the groups: {choices}.")
        return label_named(specimens, self.label or names[0])

    def _test(self, variables: np.ndarray, groups: np.ndarray, label: str) -> list[Term]:
        indicators = (groups[:, None] == np.unique(groups)).astype(float)
        return procrustes_anova(variables, {label: indicators}, self.permutations, self.seed)

    def _pairs(self, grouping: "_Grouping") -> Table:
        """The distance between each two means, tested among the specimens of those two groups alone."""
        variables = grouping.alignment.variables
        means = group_means(variables, grouping.groups)
        pairs = list(combinations(range(len(means)), 2))
        p_values = np.full(len(pairs), np.nan)
        for index, pair in enumerate(pairs if len(means) <= MOST_TESTED_IN_PAIRS else []):
            own = np.isin(grouping.groups, pair)
            p_values[index] = self._test(variables[own], grouping.groups[own], grouping.label)[0].p
        rows = [
            [grouping.names[a], grouping.names[b], np.linalg.norm(means[a] - means[b]), p, adjusted]
            for (a, b), p, adjusted in zip(pairs, p_values, holm(p_values), strict=True)
        ]
        return Table(
            "Procrustes distances between means", ["group", "other", "distance", "p", "p_holm"], rows
        )


def _in_groups(specimens: Specimens, label: str) -> Specimens:
    """Those that have the label and share its value, since a group of one cannot be cross-validated."""
    specimens = specimens.without(categories(specimens, label) == "", f"with no {label}")
    texts = categories(specimens, label)
    counts = Counter(texts)
    if sum(count > 1 for count in counts.values()) < 2:
        found = some_of((f"{name} has {count}" for name, count in counts.most_common()), 5) or "it is empty"
        raise WorkbenchError(f"'{label}' must give two or more groups of two or more specimens, but {found}.")
    return specimens.without([counts[text] == 1 for text in texts], f"in a group of one by {label}")


@dataclass(frozen=True)
class _Grouping:
    """Aligned specimens in groups, and the tables and figures of them."""

    alignment: Alignment
    label: str
    names: list[str]
    groups: np.ndarray  # (specimens,) indices into `names`
    variates: CanonicalVariates

    def confusion(self) -> np.ndarray:
        """Counts (true group, predicted group)."""
        counts = np.zeros((len(self.names), len(self.names)), dtype=int)
        np.add.at(counts, (self.groups, self.variates.predicted), 1)
        return counts

    def score_table(self) -> Table:
        """Each specimen's cross-validated scores and class."""
        columns = {f"CV{index + 1}": scores for index, scores in enumerate(self.variates.scores.T)}
        classes = [self.names[group] for group in self.variates.predicted]
        return Table.of_specimens(
            "Cross-validated scores", self.alignment.specimens, {**columns, "classified_as": classes}
        )

    def mean_table(self) -> Table:
        """Each group's mean shape, with x and y as in the aligned table."""
        rows = [
            [name, landmark, column, row]
            for name, mean in zip(self.names, group_means(self.alignment.shapes, self.groups), strict=True)
            for landmark, (row, column) in zip(self.alignment.scheme.names, mean, strict=True)
        ]
        return Table("Mean shapes", ["group", "landmark", "x", "y"], rows, detail=True)

    def mean_grids(self) -> Chart:
        """Each group's mean, as a deformation of the mean of all."""
        variables = self.alignment.variables
        changes = group_means(variables, self.groups) - variables.mean(axis=0)
        factor = magnification(changes)
        means = [
            deformation(self.alignment, factor * change, f"{name} (n = {count})")
            for name, change, count in zip(self.names, changes, np.bincount(self.groups), strict=True)
        ]
        title = f"Mean shapes by {self.label}" + (
            f", with differences magnified {factor} times" if factor > 1 else ""
        )
        return grids(title, means, [group_colour(index) for index in range(len(means))])

    def draw(self, figure: "Figure") -> Marks:
        """The first two variates; or, where there is only one, a row of specimens for each group."""
        axes = figure.add_subplot()
        scores = self.variates.scores[:, :2]
        shown = scores.shape[1]
        titles = [f"CV{index + 1} ({share:.1%})" for index, share in enumerate(self.variates.shares[:shown])]
        if shown == 1:
            rows = self.groups + np.random.default_rng(0).uniform(-JITTER, JITTER, len(scores))
            scores = np.column_stack([scores, rows])
            axes.set_yticks(range(len(self.names)), self.names)
            axes.set_ylim(len(self.names) - 0.4, -0.6)
            titles = ["CV1", self.label]
        else:
            axes.set_aspect("equal", adjustable="datalim")
        drawn = draw_scores(axes, scores, np.array(self.names, dtype=object)[self.groups], self.label)
        axes.set_xlabel(f"{titles[0]}, cross-validated")
        axes.set_ylabel(titles[1])

        def shape_at(x: float, y: float) -> Deformation:
            place = np.array([x, y])[:shown]
            title = ", ".join(f"CV{index + 1} {value:+.2f}" for index, value in enumerate(place))
            return deformation(self.alignment, place @ self.variates.changes[:shown], title)

        return Marks.of_scores(drawn, self.alignment.specimens, {axes: shape_at})

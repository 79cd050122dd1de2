"""Group mean shapes, their differences, their disparity, and canonical variates."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from workbench.api import (
    Alignment,
    Chart,
    Findings,
    Individuals,
    LabelName,
    Specimens,
    Study,
    Table,
    Term,
    Variable,
    WorkbenchError,
    categories,
    group_means,
    in_natural_order,
    label_named,
    procrustes_anova,
    some_of,
)
from workbench_builtins.analyses.common import answer
from workbench_builtins.analyses.discriminant import CanonicalVariates
from workbench_builtins.analyses.figures import Enclosure, IllustratedGroups, Illustrator, ScoreAxis, Scores
from workbench_builtins.analyses.methods import methods_of
from workbench_builtins.analyses.repeats import IndividualsTest
from workbench_builtins.analyses.spread import disparity_test

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TESTED_IN_PAIRS = 12  # groups; with more, no pair could pass once adjusted, at the usual permutations
JITTER = 0.25  # how far marks are spread to each side of their group's row, as a share of the way to the next


class Groups(IllustratedGroups, IndividualsTest):
    """Whether groups differ in mean shape and in disparity, and how well shape tells a specimen's group."""

    name = "groups"
    display_name = "Differences between groups"
    label: LabelName = Field(
        "",
        title="Label of the groups",
        description="The label that names the groups; needed if there are several.",
    )

    def run(self, study: Study) -> Findings:
        """The tests, the distances between means, and the cross-validated classification."""
        sample = self._sample(study)
        alignment = sample.alignment
        label = sample.label
        terms = self._test_means(*sample.independent, label)
        disparity_p = disparity_test(*sample.independent, self.permutations, self.seed)
        variates = CanonicalVariates.of(
            alignment.variables, sample.groups, sample.individuals.codes, study.progress
        )
        confusion = np.zeros((len(sample.names), len(sample.names)), dtype=int)
        np.add.at(confusion, (sample.groups, variates.predicted), 1)
        counts = confusion.sum(axis=1)
        accuracy = confusion.trace() / counts.sum()
        chance = counts.max() / counts.sum()
        pairs = self._pairs(sample)
        disparity = sample.disparity_table()
        illustrator = Illustrator(self, study.images, alignment)
        return Findings(
            alignment.specimens.census,
            answer(terms[0].p, f"shape differs by {label}", f"{terms[0].r2:.1%} of its variance")
            + f" Cross-validated, {accuracy:.1%} are classified rightly; always naming the largest group gives"
            f" {chance:.1%}. " + answer(disparity_p, "the groups differ in disparity"),
            values={
                "accuracy": accuracy,
                "balanced_accuracy": (confusion.diagonal() / counts).mean(),
                "chance": chance,
                "label": label,
                "groups": sample.names,
                "counts": counts,
                "individuals": sample.individuals.count,
                "confusion": confusion,
                "terms": terms,
                "pairs": pairs.records(),
                "disparity": disparity.records(),
                "disparity_p": disparity_p,
            },
            tables={
                "scores": sample.score_table(variates),
                "terms": Table.of_terms(f"shape ~ {label}", terms),
                "pairs": pairs,
                "disparity": disparity,
                "confusion": Table(
                    "Specimens of each group (rows), by the group that they were classified as",
                    [label, *sample.names],
                    [[name, *row] for name, row in zip(sample.names, confusion.tolist(), strict=True)],
                ),
                "means": sample.mean_table(),
            },
            figures={
                "scores": illustrator.scores(
                    "Cross-validated canonical variates", sample.scores(variates, self.enclose)
                ),
                "means": sample.mean_shapes(illustrator),
            },
            notes=[*alignment.notes, *sample.notes(), *illustrator.notes()],
            **methods_of(
                alignment.specimens.census,
                alignment,
                *self._methods(sample, variates),
                self.enclosing if len(sample.names) > 2 else "",
            ),
        )

    def _sample(self, study: Study) -> "_Sample":
        """The specimens in groups of two or more individuals, since one alone cannot be cross-validated."""
        specimens = self.specimens(study.images)
        specimens.require(4)
        names = specimens.label_names
        if not self.label and len(names) != 1:
            choices = some_of(names, 20) or "these specimens have none"
            raise WorkbenchError(f"The option 'label' must say which label names the groups: {choices}.")
        label = label_named(specimens, self.label or names[0])
        specimens = specimens.without(categories(specimens, label) == "", f"with no {label}")
        specimens = _without_lone_groups(specimens, label, np.arange(len(specimens)), "specimens")
        while True:
            alignment = self.align(specimens)
            alignment.require_variation()
            individuals = Individuals.of(
                specimens, alignment.variables, categories(specimens, label), self.individual
            )
            what = f"individuals (as told by {individuals.source}; the option 'individual' changes that)"
            specimens = _without_lone_groups(specimens, label, individuals.codes, what)
            if len(specimens) == len(alignment.specimens):
                return _Sample(alignment, label, individuals)

    def _test_means(self, variables: np.ndarray, groups: np.ndarray, label: str) -> list[Term]:
        indicators = (groups[:, None] == np.unique(groups)).astype(float)
        return procrustes_anova(variables, {label: indicators}, self.permutations, self.seed)

    def _pairs(self, sample: "_Sample") -> Table:
        """The distance between each two means, and tests among the individuals of those two groups alone."""
        variables, groups = sample.independent
        means = group_means(variables, groups)
        pairs = list(combinations(range(len(means)), 2))
        of_means, of_disparity = np.full((2, len(pairs)), np.nan)
        for index, pair in enumerate(pairs if len(means) <= MOST_TESTED_IN_PAIRS else []):
            own = np.isin(groups, pair)
            of_means[index] = self._test_means(variables[own], groups[own], sample.label)[0].p
            of_disparity[index] = disparity_test(variables[own], groups[own], self.permutations, self.seed)
        tests = np.column_stack([of_means, holm(of_means), of_disparity, holm(of_disparity)])
        rows = [
            [sample.names[a], sample.names[b], np.linalg.norm(means[a] - means[b]), *p_values]
            for (a, b), p_values in zip(pairs, tests, strict=True)
        ]
        header = ["group", "other", "distance", "p", "p_holm", "disparity_p", "disparity_p_holm"]
        return Table("Procrustes distances between means, and tests of each pair", header, rows)

    def _methods(self, sample: "_Sample", variates: CanonicalVariates) -> list[str]:
        individuals = sample.individuals
        unit = "individual" if individuals.source else "specimen"
        folds = (
            f"one {unit} at a time"
            if variates.folds == individuals.count
            else f"{unit}s in {variates.folds} folds"
        )
        return [
            f"The images were of {individuals.count} individuals, and each one's were averaged for the tests."
            if individuals.source
            else "",
            f"The mean shapes of the {len(sample.names)} groups by {sample.label} were compared by Procrustes ANOVA"
            " (Goodall, 1991). Disparity was compared by Bartlett's ratio of the groups' Procrustes variances about"
            " their own means, with squared residual contrasts permuted between groups. Tests of pairs were"
            " adjusted for their number (Holm, 1979).",
            self.counting,
            "Canonical variates were found from a shrunk covariance within groups (Chen et al., 2010). Scores and"
            f" classification to the nearest group were cross-validated, leaving out {folds}.",
        ]


def holm(p_values: np.ndarray) -> np.ndarray:
    """p-values adjusted for their number, by Holm's method."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def _without_lone_groups(specimens: Specimens, label: str, members: np.ndarray, what: str) -> Specimens:
    """Those in a group with two or more `members`, which has a number for each specimen. `what` names those."""
    texts = categories(specimens, label)
    counts = Counter(text for text, _ in dict.fromkeys(zip(texts, members, strict=True)))
    if sum(count > 1 for count in counts.values()) < 2:
        found = some_of((f"{name} has {count}" for name, count in counts.most_common()), 5) or "it is empty"
        raise WorkbenchError(f"'{label}' must give two or more groups of two or more {what}, but {found}.")
    return specimens.without([counts[text] == 1 for text in texts], f"in a group of one by {label}")


@dataclass(frozen=True)
class _Sample:
    """Aligned specimens in groups, and the tables and figures of them."""

    alignment: Alignment
    label: str
    individuals: Individuals

    @cached_property
    def texts(self) -> np.ndarray:
        """The name of each specimen's group."""
        return categories(self.alignment.specimens, self.label)

    @cached_property
    def names(self) -> list[str]:
        """The groups' names."""
        return in_natural_order(self.texts)

    @cached_property
    def groups(self) -> np.ndarray:
        """Each specimen's index into `names`."""
        return np.array([self.names.index(text) for text in self.texts])

    @cached_property
    def independent(self) -> tuple[np.ndarray, np.ndarray]:
        """The shape variables and the group of each individual, which are what a test may count."""
        return self.individuals.means(self.alignment.variables, self.groups)

    def notes(self) -> list[str]:
        """How the label was read, and what was done about repeated images."""
        notes = Variable(self.label, "C").notes(self.alignment.specimens, False)
        if self.individuals.source:
            notes.append(
                f"By {self.individuals.source}, these are repeated images of {self.individuals.count} individuals."
                " Each one's images were held out together, and averaged for the tests. The option 'individual'"
                " changes that."
            )
        elif self.individuals.doubted:
            notes.append(
                "The file names look like repeated images of some individuals, but their shapes are no more alike"
                " than others, so each image counts on its own. To hold them out together, set the option"
                " 'individual' to 'file names'."
            )
        return notes

    def disparity_table(self) -> Table:
        """Each group's Procrustes variance about its own mean, and its mean squared distance from the mean of all."""
        variables, groups = self.independent
        from_all = group_means(np.square(variables - variables.mean(axis=0)).sum(axis=1), groups)
        rows = [
            [
                name,
                int((groups == index).sum()),
                variables[groups == index].var(axis=0, ddof=1).sum(),
                from_all[index],
            ]
            for index, name in enumerate(self.names)
        ]
        return Table("Disparity", ["group", "individuals", "variance", "about_grand_mean"], rows)

    def score_table(self, variates: CanonicalVariates) -> Table:
        """Each specimen's cross-validated scores and class."""
        columns = {f"CV{index + 1}": scores for index, scores in enumerate(variates.scores.T)}
        classes = [self.names[group] for group in variates.predicted]
        return Table.of_specimens(
            "Cross-validated scores", self.alignment.specimens, {**columns, "classified_as": classes}
        )

    def mean_table(self) -> Table:
        """Each group's mean shape, with x and y as in the aligned table."""
        rows = [
            [name, landmark, column, row]
            for name, mean in zip(self.names, group_means(*self.independent), strict=True)
            for landmark, (row, column) in zip(self.alignment.scheme.names, mean.reshape(-1, 2), strict=True)
        ]
        return Table("Mean shapes", ["group", "landmark", "x", "y"], rows, detail=True)

    def mean_shapes(self, illustrator: Illustrator) -> Chart:
        """Each group's mean, as a change from the mean of all."""
        variables, groups = self.independent
        changes = group_means(variables, groups) - self.alignment.variables.mean(axis=0)
        titles = [f"{name}, n = {count}" for name, count in zip(self.names, np.bincount(groups), strict=True)]
        shapes = illustrator.magnified(list(changes), titles)
        return illustrator.panels(f"Mean shapes by {self.label}", shapes, coloured=True)

    def scores(self, variates: CanonicalVariates, enclose: Enclosure) -> Scores:
        """The first two variates; or, where there is only one, a row of specimens for each group."""
        keys = self.alignment.specimens.keys
        axes = [
            ScoreAxis(f"CV{index + 1}", f"CV{index + 1} ({share:.1%}), cross-validated", scores, change)
            for index, (share, scores, change) in enumerate(
                zip(variates.shares, variates.scores.T, variates.changes, strict=True)
            )
        ]
        if len(axes) > 1:
            return Scores(axes[0], axes[1], keys, self.texts, self.label, enclose)

        def name_rows(plot: "Axes") -> None:
            plot.set_yticks(range(len(self.names)), self.names)
            plot.set_ylim(len(self.names) - 0.4, -0.6)

        rows = self.groups + np.random.default_rng(0).uniform(-JITTER, JITTER, len(keys))
        up = ScoreAxis(self.label, self.label, rows)
        return Scores(
            replace(axes[0], title="CV1, cross-validated"),
            up,
            keys,
            self.texts,
            self.label,
            same_scale=False,
            decorate=name_rows,
        )

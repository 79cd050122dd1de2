"""How well a second pass, a second observer or a model agrees with the first pass."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from workbench.api import (
    NEUTRAL,
    Agreement,
    Alignment,
    Chart,
    Findings,
    ImageSet,
    Marks,
    PrincipalComponents,
    SourceName,
    Specimens,
    Study,
    Table,
    WorkbenchError,
    add_legend,
    as_pass_of,
    draw_shape,
    landmark_errors,
)
from workbench_builtins.analyses.common import WIDTH, PermutationTest, height_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VISIBLE_ERROR = 0.03  # of centroid size: errors are magnified until the largest is about this


class Repeatability(PermutationTest):
    """Agreement with a second pass or a model's points: repeatability, error, bias and lost variance."""

    name = "repeatability"
    against: SourceName = Field(
        "", description="The second pass: its name in the project, or a folder, project or file."
    )

    def run(self, study: Study) -> Findings:
        """A Procrustes ANOVA of the specimens that both passes have, and each landmark's error."""
        other = as_pass_of(study.images, self.second_pass(study))
        first, second = self._paired(study.images, other)
        alignment = self.align(replace(first, examples=first.examples + second.examples))
        alignment.require_variation()
        shapes = np.split(alignment.variables, 2)
        agreement = Agreement.of(shapes[0], shapes[1], self.permutations, self.seed)
        errors = landmark_errors(alignment)
        sizes = np.array(np.split(alignment.sizes, 2))[..., None]
        sizes = sizes[:, np.isfinite(sizes).all(axis=(0, 2))]
        of_size = (
            Agreement.of(sizes[0], sizes[1], self.permutations, self.seed) if sizes.shape[1] > 1 else None
        )

        header = ["landmark", "specimens", "error", "error_aligned", "bias", "unit", "variance_kept"]
        columns = (errors.counts, errors.on_image, errors.aligned, errors.bias, errors.variance_kept)
        rows = [
            [name, count, error, aligned, bias, errors.unit, kept]
            for name, count, error, aligned, bias, kept in zip(alignment.scheme.names, *columns, strict=True)
        ]
        passes = _Passes(alignment, first)
        inches = (WIDTH, min(height_of(alignment.mean, WIDTH), 6.0))
        return Findings(
            first.census,
            f"The repeatability of shape is {agreement.repeatability:.3f}. The second pass has"
            f" {agreement.variance_kept:.0%} of the first's variance in shape, and its mean lies"
            f" {agreement.bias:.4f} from the first's (p = {agreement.terms[1].p:.3g}).",
            values={
                "repeatability": agreement.repeatability,
                "size_repeatability": of_size.repeatability if of_size else None,
                "bias": agreement.bias,
                "bias_p": agreement.terms[1].p,
                "variance_kept": agreement.variance_kept,
                "variance_lost": 1 - agreement.variance_kept,
                "terms": agreement.terms,
                "landmarks": [dict(zip(header, row, strict=True)) for row in rows],
                "against": second.census.summary(),
            },
            tables={
                "landmarks": Table("Error by landmark", header, rows),
                "terms": Table.of_terms("shape ~ specimen + pass", agreement.terms),
                "specimens": passes.table(),
            },
            figures={
                "landmarks": Chart("Where the second pass put each landmark", passes.draw_errors, inches),
                "scores": Chart("Both passes of each specimen", passes.draw_scores),
            },
            notes=[f"The second pass is {other.name}. {second.census}", *alignment.notes, *errors.notes],
        )

    def second_pass(self, study: Study) -> ImageSet:
        """The annotations to compare with."""
        kept = sorted({name for example in study.images for name in example.passes})
        if not self.against and len(kept) != 1:
            choices = "".join(f"'{name}', " for name in kept)
            raise WorkbenchError(
                f"The option against must name the second pass: {choices}a folder, project or annotation file."
            )
        return study.open(self.against or kept[0])

    def _paired(self, images: ImageSet, other: ImageSet) -> tuple[Specimens, Specimens]:
        """The specimens that are usable in both passes, in the same order."""
        first = self.specimens(images)
        second = self.specimens(other)
        if not second.examples:  # to name a model's output as the second pass is to ask for its proposals
            second = self.model_copy(update={"proposals": True}).specimens(other)
        twins = {example.key: example for example in second.examples}
        for reason in dict.fromkeys(second.left_out.values()):
            lacking = [second.left_out.get(key) == reason for key in first.keys]
            first = first.without(lacking, f"{reason} in the second pass")
        first = first.without([key not in twins for key in first.keys], "with no second pass")
        first.require(2)
        return first, Specimens(second.scheme, tuple(twins[key] for key in first.keys), second.left_out)


@dataclass(frozen=True)
class _Passes:
    """Both passes aligned together, the first's specimens and then the second's."""

    alignment: Alignment
    specimens: Specimens

    def table(self) -> Table:
        """How far apart each specimen's two passes are."""
        first, second = np.split(self.alignment.variables, 2)
        columns = {"distance_between_passes": np.linalg.norm(second - first, axis=1)}
        return Table.of_specimens("Error by specimen", self.specimens, columns)

    def draw_errors(self, figure: "Figure") -> Marks:
        """Each difference between the passes, set on the mean shape, and the mean of those."""
        first, second = np.split(self.alignment.shapes, 2)
        differences = second - first
        largest = np.linalg.norm(differences, axis=2).max()
        factor = int(np.clip(VISIBLE_ERROR / (largest or VISIBLE_ERROR), 1, 20))
        mean = self.alignment.mean
        axes = figure.add_subplot()
        rows, columns = (mean + factor * differences).reshape(-1, 2).T
        cloud = axes.scatter(columns, rows, s=5, color=NEUTRAL, alpha=0.5, linewidths=0)
        points = draw_shape(axes, mean, self.alignment.edges, names=self.alignment.scheme.names)
        rows, columns = (mean + factor * differences.mean(axis=0)).T
        bias = axes.scatter(columns, rows, s=30, color="C3", marker="+", linewidths=1, zorder=5)
        add_legend(axes, {"first pass": points, "second pass": cloud, "its mean": bias}, "")
        axes.set_title("Differences after alignment" + (f", magnified {factor} times" if factor > 1 else ""))
        return Marks({cloud: [key for key in self.specimens.keys for _ in mean]})

    def draw_scores(self, figure: "Figure") -> Marks:
        """The first two principal components, with a line between each specimen's passes."""
        components = PrincipalComponents.of(self.alignment.variables)
        first, second = np.split(np.pad(components.scores, ((0, 0), (0, 1)))[:, :2], 2)
        shares = np.pad(components.shares, (0, 1))
        axes = figure.add_subplot()
        axes.plot(
            *np.stack([first, second, first * np.nan], axis=1).reshape(-1, 2).T, color=NEUTRAL, linewidth=0.6
        )
        marks = {
            "first pass": axes.scatter(first[:, 0], first[:, 1], s=18, color="C0", linewidths=0, zorder=3),
            "second pass": axes.scatter(
                second[:, 0], second[:, 1], s=18, color="C1", marker="s", linewidths=0, zorder=3
            ),
        }
        add_legend(axes, marks, "")
        axes.set_xlabel(f"PC1 ({shares[0]:.1%})")
        axes.set_ylabel(f"PC2 ({shares[1]:.1%})")
        axes.set_aspect("equal", adjustable="datalim")
        return Marks(dict.fromkeys(marks.values(), self.specimens.keys))

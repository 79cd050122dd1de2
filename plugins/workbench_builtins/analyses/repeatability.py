"""How well a second pass, a second observer or a model agrees with the first pass."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from workbench.api import (
    NEUTRAL,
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
    group_colour,
    units_of,
)
from workbench_builtins.analyses.agreement import Agreement, LandmarkErrors, MeasurementAgreement
from workbench_builtins.analyses.common import SIGNIFICANT, PermutationTest, answer
from workbench_builtins.analyses.figures import WIDTH, component_axes, height_of, measurement_panels
from workbench_builtins.analyses.methods import methods_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

VISIBLE_ERROR = 0.03  # errors are magnified until the largest is about this share of centroid size


class Repeatability(PermutationTest):
    """Agreement with a second pass or a model's points: repeatability, error, bias and lost variance."""

    name = "repeatability"
    against: SourceName = Field(
        "",
        title="Compare against",
        description="The second pass: its name in the project, or a folder, project or file.",
    )

    def run(self, study: Study) -> Findings:
        """A Procrustes ANOVA of the specimens that both passes have, and each landmark's error."""
        other = as_pass_of(study.images, self.second_pass(study))
        first, second = self._paired(study.images, other)
        alignment = self.align(replace(first, examples=first.examples + second.examples))
        alignment.require_variation()
        shapes = np.split(alignment.variables, 2)
        agreement = Agreement.of(shapes[0], shapes[1], self.permutations, self.seed)
        errors = LandmarkErrors.of(alignment)
        sizes = np.array(np.split(alignment.sizes, 2))[..., None]
        sizes = sizes[:, np.isfinite(sizes).all(axis=(0, 2))]
        of_size = (
            Agreement.of(sizes[0], sizes[1], self.permutations, self.seed)
            if sizes.shape[1] > 1 and alignment.has_sizes
            else None
        )

        header = ["landmark", "specimens", "error", "error_aligned", "bias", "unit", "variance_kept"]
        columns = (errors.counts, errors.on_image, errors.aligned, errors.bias, errors.variance_kept)
        rows = [
            [name, count, error, aligned, bias, errors.unit, kept]
            for name, count, error, aligned, bias, kept in zip(alignment.scheme.names, *columns, strict=True)
        ]
        passes = _Passes(alignment, first)
        inches = (WIDTH, min(height_of(alignment.mean, WIDTH), 6.0))
        by_landmark = Table("Error by landmark", header, rows)
        tables = {
            "landmarks": by_landmark,
            "terms": Table.of_terms("shape ~ specimen + pass", agreement.terms),
            "specimens": passes.table(),
        }
        figures = {
            "landmarks": Chart("Where the second pass put each landmark", passes.draw_errors, inches),
            "scores": Chart("Both passes of each specimen", passes.draw_scores),
        }
        by_measurement = passes.measurement_table()
        if passes.measurements:
            tables["measurements"] = by_measurement
            figures["measurements"] = measurement_panels(
                "Bland–Altman plots, with the bias and the 95% limits of agreement",
                list(passes.measurements),
                passes.draw_differences,
            )
        notes = [f"The second pass is {other.name}. {second.census}", *alignment.notes, *errors.notes]
        least_p = 2.0 ** (1 - len(first.examples))  # the passes can be exchanged in only so many ways
        if least_p > SIGNIFICANT:
            notes.append(
                f"With so few specimens, p stays above {SIGNIFICANT} however much the passes differ."
            )
        return Findings(
            first.census,
            f"The repeatability of shape is {agreement.repeatability:.3f}. "
            + answer(
                agreement.terms[1].p, "the passes differ in their mean shape", f"by {agreement.bias:.4f}"
            )
            + f" The second has {agreement.variance_kept:.0%} of the first's variance in shape.",
            values={
                "repeatability": agreement.repeatability,
                "size_repeatability": of_size.repeatability if of_size else None,
                "bias": agreement.bias,
                "bias_p": agreement.terms[1].p,
                "variance_kept": agreement.variance_kept,
                "variance_lost": 1 - agreement.variance_kept,
                "terms": agreement.terms,
                "landmarks": by_landmark.records(),
                "measurements": by_measurement.records(),
                "against": second.census.summary(),
            },
            tables=tables,
            figures=figures,
            notes=notes,
            **methods_of(
                first.census,
                alignment,
                "Each specimen was annotated twice, and both passes were superimposed together. Repeatability is the"
                " share of variance that lies between specimens in a Procrustes ANOVA (Fruciano, 2016). Bias was"
                " tested by exchanging each specimen's two passes at random.",
                self.counting,
                "Each measurement's agreement is given as the intraclass correlation for absolute agreement of single"
                " measurements, ICC(A,1), with its 95% confidence interval (McGraw and Wong, 1996), and as 95% limits"
                " of agreement (Bland and Altman, 1986)."
                if passes.measurements
                else "",
            ),
        )

    def second_pass(self, study: Study) -> ImageSet:
        """The annotations to compare with."""
        kept = sorted({name for example in study.images for name in example.passes})
        if not self.against and len(kept) != 1:
            choices = "".join(f"'{name}', " for name in kept)
            raise WorkbenchError(
                f"The option 'against' must name the second pass: {choices}a folder, project or annotation file."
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

    @cached_property
    def measurements(self) -> dict[str, np.ndarray]:
        """Each measurement's values (2 passes, specimens), by name."""
        return {name: values.reshape(2, -1) for name, values in self.alignment.specimens.measurements.items()}

    @property
    def _units(self) -> dict[str, str]:
        return units_of(self.specimens.scheme, self.alignment.unit)

    def measurement_table(self) -> Table:
        """Each measurement's ICC and limits of agreement."""
        rows = [
            [name, self._units[name], *MeasurementAgreement.of(*both)]
            for name, both in self.measurements.items()
        ]
        return Table("Agreement by measurement", ["measurement", "unit", *MeasurementAgreement._fields], rows)

    def draw_differences(self, name: str, axes: "Axes") -> Marks:
        """A Bland–Altman plot: the difference between the passes' measurements, against their mean."""
        first, second = self.measurements[name]
        agreement = MeasurementAgreement.of(first, second)
        known = np.flatnonzero(np.isfinite(first + second))
        marks = axes.scatter(
            (first + second)[known] / 2, (second - first)[known], s=10, color=group_colour(0), lw=0
        )
        for level, dashes in (
            (agreement.bias, "-"),
            (agreement.limit_low, "--"),
            (agreement.limit_high, "--"),
        ):
            axes.axhline(level, color=NEUTRAL, linestyle=dashes, linewidth=0.8, zorder=0)
        unit = f" ({self._units[name]})" if self._units[name] else ""
        axes.set(
            title=f"{name}: ICC {agreement.icc:.3f}",
            xlabel=f"Mean of the passes{unit}",
            ylabel=f"Second less first{unit}",
        )
        keys = self.specimens.keys
        return Marks({marks: [keys[index] for index in known]})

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
        bias = axes.scatter(columns, rows, s=30, color=group_colour(5), marker="+", linewidths=1, zorder=5)
        add_legend(axes, {"first pass": points, "second pass": cloud, "its mean": bias}, "")
        axes.set_title("Differences after alignment" + (f", magnified {factor} times" if factor > 1 else ""))
        return Marks({cloud: [key for key in self.specimens.keys for _ in mean]})

    def draw_scores(self, figure: "Figure") -> Marks:
        """The first two principal components, with a line between each specimen's passes."""
        x, y = component_axes(PrincipalComponents.of(self.alignment.variables))
        first, second = np.split(np.column_stack([x.values, y.values]), 2)
        axes = figure.add_subplot()
        axes.plot(
            *np.stack([first, second, first * np.nan], axis=1).reshape(-1, 2).T, color=NEUTRAL, linewidth=0.6
        )
        marks = {
            "first pass": axes.scatter(
                first[:, 0], first[:, 1], s=18, color=group_colour(0), linewidths=0, zorder=3
            ),
            "second pass": axes.scatter(
                second[:, 0], second[:, 1], s=18, color=group_colour(1), marker="s", linewidths=0, zorder=3
            ),
        }
        add_legend(axes, marks, "")
        axes.set(xlabel=x.title, ylabel=y.title)
        axes.set_aspect("equal", adjustable="datalim")
        return Marks(dict.fromkeys(marks.values(), self.specimens.keys))

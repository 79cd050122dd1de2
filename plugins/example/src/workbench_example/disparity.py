"""An analysis: how varied in shape each group is."""

from typing import TYPE_CHECKING

from pydantic import Field

from workbench.api import Chart, Findings, LabelName, ShapeAnalysis, Study, Table, categories, label_named

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Disparity(ShapeAnalysis):
    """Morphological disparity: the Procrustes variance of each group about its own mean."""

    name = "disparity"
    label: LabelName = Field("", description="The label that names the groups.")

    def run(self, study: Study) -> Findings:
        """The variance of each group of two or more."""
        specimens = self.specimens(study.images)
        label = label_named(specimens, self.label)
        groups = categories(specimens, label)
        specimens = specimens.without([not each or sum(groups == each) < 2 for each in groups], "in no group")
        groups = categories(specimens, label)
        alignment = self.align(specimens)
        variances = {
            name: alignment.variables[groups == name].var(axis=0, ddof=1).sum() for name in sorted({*groups})
        }

        def draw(figure: "Figure") -> None:
            axes = figure.add_subplot(xlabel=label, ylabel="Procrustes variance")
            axes.bar(list(variances), list(variances.values()))

        return Findings(
            specimens.census,
            f"The most varied group is {max(variances, key=lambda name: variances[name])}.",
            values={"variances": variances},
            tables={"variances": Table("Disparity", [label, "variance"], list(variances.items()))},
            figures={"variances": Chart("Disparity", draw)},
            notes=alignment.notes,
        )

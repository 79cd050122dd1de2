"""Principal components of shape."""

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
    LabelName,
    Marks,
    PrincipalComponents,
    ShapeAnalysis,
    Study,
    Table,
    WorkbenchError,
    categories,
    draw_scores,
    label_named,
    numeric_values,
)
from workbench_builtins.analyses.common import deformation, grids

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BARS = 20


class Pca(ShapeAnalysis):
    """The principal components of shape: the ways in which the specimens differ most."""

    name = "pca"
    colour: LabelName = Field("", description="A label, or size, to colour the specimens by.")
    x: int = Field(1, ge=1, description="The component along the plot.")
    y: int = Field(2, ge=1, description="The component up the plot.")

    def run(self, study: Study) -> Findings:
        """Each component's variance, and each specimen's scores."""
        specimens = self.specimens(study.images)
        specimens.require(3)
        alignment = self.align(specimens)
        alignment.require_variation()
        components = PrincipalComponents.of(alignment.variables)
        shares = components.shares
        if max(self.x, self.y) > max(len(shares), 2):
            raise WorkbenchError(f"These shapes have only {len(shares)} principal component(s).")
        names = [f"PC{number + 1}" for number in range(len(shares))]
        variance = list(zip(names, components.variances, shares, shares.cumsum(), strict=True))
        scores = {"centroid_size": alignment.sizes, **dict(zip(names, components.scores.T, strict=True))}
        colours = self._colours(alignment)
        return Findings(
            specimens.census,
            "Shares of the variance in shape: "
            + ", ".join(f"{name} {share:.1%}" for name, share in zip(names[:4], shares, strict=False))
            + ".",
            values={"variance_shares": shares, "variances": components.variances, "unit": alignment.unit},
            tables={
                "scores": Table.of_specimens("Scores", specimens, scores),
                "variance": Table("Variance", ["component", "variance", "share", "cumulative"], variance),
            },
            figures={
                "scores": Chart(
                    "Principal components of shape", partial(self._draw, alignment, components, colours)
                ),
                "shapes": grids("Shapes at the ends of each axis", self._extremes(alignment, components)),
                "variance": Chart("Variance by component", partial(_draw_shares, shares), (5.0, 3.0)),
            },
            notes=[*alignment.notes, *alignment.size_notes()],
        )

    def _colours(self, alignment: Alignment) -> np.ndarray | None:
        if not self.colour:
            return None
        if self.colour == SIZE:
            return alignment.sizes
        label = label_named(alignment.specimens, self.colour)
        values = numeric_values(alignment.specimens, label)
        return categories(alignment.specimens, label) if values is None else values

    def _draw(
        self,
        alignment: Alignment,
        components: PrincipalComponents,
        colours: np.ndarray | None,
        figure: "Figure",
    ) -> Marks:
        # Shapes may vary in one way only, and then the second component is nothing.
        shown = [self.x - 1, self.y - 1]
        directions = np.pad(components.axes, ((0, 1), (0, 0)))[shown]
        shares = np.pad(components.shares, (0, 1))[shown]
        axes = figure.add_subplot()
        title = f"centroid size ({alignment.unit})" if self.colour == SIZE else self.colour
        drawn = draw_scores(axes, np.pad(components.scores, ((0, 0), (0, 1)))[:, shown], colours, title)
        axes.set_xlabel(f"PC{self.x} ({shares[0]:.1%})")
        axes.set_ylabel(f"PC{self.y} ({shares[1]:.1%})")
        axes.set_aspect("equal", adjustable="datalim")  # so that distances on the plot are distances in shape

        def shape_at(x: float, y: float) -> Deformation:
            return deformation(
                alignment, np.array([x, y]) @ directions, f"PC{self.x} {x:+.3f}, PC{self.y} {y:+.3f}"
            )

        return Marks.of_scores(drawn, alignment.specimens, {axes: shape_at})

    def _extremes(self, alignment: Alignment, components: PrincipalComponents) -> list[Deformation]:
        return [
            deformation(alignment, score * components.axes[number - 1], f"PC{number} {score:+.3f}")
            for number in (self.x, self.y)
            if number <= len(components.axes)
            for score in np.percentile(components.scores[:, number - 1], [0, 100])
        ]


def _draw_shares(shares: np.ndarray, figure: "Figure") -> None:
    axes = figure.add_subplot()
    shown = shares[:MOST_BARS]
    axes.bar([str(number + 1) for number in range(len(shown))], 100 * shown)
    axes.set_xlabel("Principal component")
    axes.set_ylabel("Variance (%)")

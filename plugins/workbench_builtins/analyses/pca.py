"""Principal components of shape."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from workbench.api import (
    Chart,
    Findings,
    PrincipalComponents,
    Study,
    Table,
    VariableName,
    WorkbenchError,
    group_colour,
)
from workbench_builtins.analyses.figures import (
    IllustratedGroups,
    Illustrator,
    Scores,
    colours_of,
    component_axes,
)
from workbench_builtins.analyses.methods import methods_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BARS = 20


class Pca(IllustratedGroups):
    """The principal components of shape: the ways in which the specimens differ most."""

    name = "pca"
    display_name = "Principal components"
    colour: VariableName = Field(
        "", title="Colour by", description="A label, a measurement or size, to colour the specimens by."
    )
    x: int = Field(1, ge=1, title="Component on x", description="The component along the plot.")
    y: int = Field(2, ge=1, title="Component on y", description="The component up the plot.")

    def run(self, study: Study) -> Findings:
        """Each component's variance, and each specimen's scores."""
        specimens = self.specimens(study.images)
        specimens.require(3)
        alignment = self.align(specimens)
        alignment.require_variation()
        components = PrincipalComponents.of(alignment.variables)
        shares = components.shares
        if self.x > len(shares) or self.y > max(len(shares), 2):
            raise WorkbenchError(f"These shapes have only {len(shares)} principal component(s).")
        names = [f"PC{number + 1}" for number in range(len(shares))]
        variance = list(zip(names, components.variances, shares, shares.cumsum(), strict=True))
        columns = {"centroid_size": alignment.sizes, **dict(zip(names, components.scores.T, strict=True))}
        colours, colour_title, colour_notes = colours_of(self.colour, alignment)
        x, y = component_axes(components, self.x, self.y)
        illustrator = Illustrator(self, study.images, alignment)
        return Findings(
            specimens.census,
            f"The first {'two components hold' if len(shares) > 1 else 'component holds'} {shares[:2].sum():.1%} of"
            " the variance in shape. The shares are "
            + ", ".join(f"{name} {share:.1%}" for name, share in zip(names[:4], shares, strict=False))
            + ".",
            values={"variance_shares": shares, "variances": components.variances, "unit": alignment.unit},
            tables={
                "scores": Table.of_specimens("Scores", specimens, columns),
                "variance": Table("Variance", ["component", "variance", "share", "cumulative"], variance),
            },
            figures={
                "scores": illustrator.scores(
                    "Principal components of shape",
                    Scores(x, y, specimens.keys, colours, colour_title, self.enclose),
                ),
                "shapes": illustrator.panels("Shapes at the ends of each axis", illustrator.ends(x, y)),
                "variance": Chart("Variance by component", partial(_draw_shares, shares), (5.0, 3.0)),
            },
            notes=[*alignment.notes, *alignment.size_notes(), *colour_notes, *illustrator.notes()],
            **methods_of(
                specimens.census,
                alignment,
                "Variation was summarised by the principal components of the covariance matrix of the tangent"
                " coordinates.",
                self.enclosing if colours is not None and colours.dtype == object else "",
            ),
        )


def _draw_shares(shares: np.ndarray, figure: "Figure") -> None:
    axes = figure.add_subplot()
    shown = shares[:MOST_BARS]
    axes.bar([str(number + 1) for number in range(len(shown))], 100 * shown, color=group_colour(0))
    axes.set_xlabel("Principal component")
    axes.set_ylabel("Variance (%)")

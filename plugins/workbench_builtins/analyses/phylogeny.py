"""Phylogenetic signal in shape, and the tree drawn in shape space."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from workbench.api import (
    NEUTRAL,
    FileName,
    Findings,
    ImageSet,
    LabelName,
    PrincipalComponents,
    Study,
    Table,
    VariableName,
    WorkbenchError,
    permutation_test,
)
from workbench_builtins.analyses.common import PermutationTest, answer
from workbench_builtins.analyses.figures import (
    IllustratedGroups,
    Illustrator,
    Scores,
    colours_of,
    component_axes,
)
from workbench_builtins.analyses.methods import methods_of
from workbench_builtins.analyses.trees import FEWEST_TIPS, Tips, TreeFile

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Phylogeny(IllustratedGroups, PermutationTest):
    """Whether related species are alike in shape, with their tree drawn among their shapes."""

    name = "phylogeny"
    display_name = "Phylogenetic signal"
    tree: FileName = Field("", description="A rooted tree with branch lengths, in Newick or NEXUS.")
    label: LabelName = Field(
        "",
        title="Label of the tips",
        description="The label that names each specimen's tip. If none, whichever matches, or the file's name.",
    )
    colour: VariableName = Field(
        "", title="Colour by", description="A label, a measurement or size, to colour the tips by."
    )
    names: bool = Field(True, title="Show names", description="Write each tip's name beside its mark.")

    @classmethod
    def options_for_checks(cls, images: ImageSet, folder: Path) -> dict[str, Any]:
        """A tree with a tip for each image."""
        tips = ",".join(f"{Path(each.key.image).stem}:{length}" for length, each in enumerate(images, 1))
        (folder / "tree.nwk").write_text(f"({tips});", encoding="utf-8")
        return {"tree": str(folder / "tree.nwk"), "label": ""}

    def run(self, study: Study) -> Findings:
        """The multivariate K of the tips' mean shapes, and its test."""
        if not self.tree:
            raise WorkbenchError("The option 'tree' must name a file with a tree in Newick.")
        tree = TreeFile.read(self.tree)
        specimens = self.specimens(study.images)
        specimens.require(FEWEST_TIPS)
        specimens = tree.covering(specimens, self.label)
        tips = tree.tips_of(specimens, self.label)
        alignment = self.align(specimens)
        alignment.require_variation()
        components = PrincipalComponents.of(tips.means(alignment.variables))
        scores = components.scores  # the same distances as between the shapes, in fewer columns
        test = permutation_test(
            _signal(tips, scores),
            len(scores),
            self.permutations,
            self.seed,
            len(scores) ** 2,
            study.progress,
        )

        x, y = component_axes(components)
        keys = [specimens.keys[index] for index in np.unique(tips.codes, return_index=True)[1]]
        colours, colour_title, notes = colours_of(self.colour, alignment)
        illustrator = Illustrator(self, study.images, alignment)
        plot = Scores(
            x,
            y,
            keys,
            None if colours is None else tips.values(colours, self.colour),
            colour_title,
            self.enclose,
            names=tips.names if self.names else (),
            decorate=partial(_draw_branches, tips, np.column_stack([x.values, y.values])),
        )
        header = ["tip", "specimens", *(f"PC{number + 1}" for number in range(scores.shape[1]))]
        rows = [
            [name, count, *own]
            for name, count, own in zip(tips.names, np.bincount(tips.codes), scores, strict=True)
        ]
        return Findings(
            specimens.census,
            answer(test.p, "related tips are more alike in shape than others", f"K = {test.observed:.3f}")
            + " Brownian motion along the tree would give a K of about 1.",
            values={"k": test.observed, "p": test.p, "z": test.z, "tips": tips.names},
            tables={"scores": Table("The tips' principal components", header, rows, detail=True)},
            figures={"tree": illustrator.scores("The tree in shape space", plot)},
            notes=[*alignment.notes, *tips.notes, *notes, *illustrator.notes()],
            **methods_of(
                specimens.census,
                alignment,
                tips.methods,
                "Phylogenetic signal was measured by the multivariate K (Adams, 2014a), and tested by permuting the"
                " shapes among the tips.",
                self.counting,
                "The tree was drawn among the principal components of the tips' shapes, with its ancestors at their"
                " maximum-likelihood shapes under Brownian motion (Sidlauskas, 2008).",
                self.enclosing if colours is not None and colours.dtype == object else "",
            ),
        )


def _signal(tips: Tips, values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """What gives K for each order (batch, tips) in which centred `values` (tips, variables) are dealt to the tips.

    K is their spread about the root over their spread once the tree is allowed for, as a share of what Brownian
    motion gives for that ratio. Both spreads follow from the tips' inner products, however many the variables.
    """
    count = len(values)
    products = values @ values.T
    residuals = tips.whitening - tips.whitening.mean(axis=0)
    # The first gives the spread once the tree is allowed for, and the second the root's distance from the mean.
    weights = np.array([residuals.T @ residuals, np.outer(tips.root_weights, tips.root_weights)]).reshape(
        2, -1
    )
    root_variance = tips.root_weights @ tips.covariance @ tips.root_weights
    expected = (tips.covariance.trace() - count * root_variance) / (count - 1)

    def signal(orders: np.ndarray) -> np.ndarray:
        allowed, root = (
            weights @ np.array([products[order].take(order, axis=1).ravel() for order in orders]).T
        )
        return (products.trace() + count * root) / allowed / expected

    return signal


def _draw_branches(tips: Tips, xy: np.ndarray, axes: "Axes") -> None:
    nodes = tips.at_nodes(xy)
    children = np.flatnonzero(tips.parents >= 0)
    ends = np.stack(
        [nodes[children], nodes[tips.parents[children]], np.full((len(children), 2), np.nan)], axis=1
    )
    axes.plot(*ends.reshape(-1, 2).T, color=NEUTRAL, linewidth=0.8)
    axes.plot(*nodes[tips.parents < 0].T, marker="o", markersize=4, color=NEUTRAL, fillstyle="none")

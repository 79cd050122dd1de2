"""A phylogeny: reading it, finding each specimen's tip, and the covariance that Brownian motion gives the tips."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

from workbench.api import Specimens, WorkbenchError, categories, group_means, label_named, some_of

if TYPE_CHECKING:
    import dendropy

FEWEST_TIPS = 4  # three tips can be arranged in too few ways to test anything
MOST_TIPS = 5000  # with specimens; their covariance then takes 200 MB, and half a minute to factorise
# The least eigenvalue of the tips' covariance over the largest; under it, two tips coincide.
_SINGULAR = 1e-10


def _plain(name: str) -> str:
    """A name without its case, and with Newick's underscores as the spaces that they stand for."""
    return " ".join(name.replace("_", " ").casefold().split())


@dataclass(frozen=True)
class TreeFile:
    """A rooted tree with branch lengths, as its file has it."""

    name: str
    tree: "dendropy.Tree"

    @classmethod
    def read(cls, path: str) -> "TreeFile":
        """The one tree of a Newick or NEXUS file."""
        import dendropy

        name = Path(path).name
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
            schema = "nexus" if text.lstrip().upper().startswith("#NEXUS") else "newick"
            trees = dendropy.TreeList.get(
                data=text, schema=schema, rooting="force-rooted", preserve_underscores=True
            )
        except (OSError, UnicodeError, RecursionError, dendropy.utility.error.DataParseError) as error:
            cause = error.strerror if isinstance(error, OSError) else str(error).splitlines()[0]
            raise WorkbenchError(f"{name} cannot be read as a tree in Newick or NEXUS: {cause}") from error
        if len(trees) != 1:
            raise WorkbenchError(f"{name} holds {len(trees)} trees, and must hold just one.")
        lengths = [node.edge.length for node in trees[0] if node.parent_node]
        if not all(length is not None and 0 <= length < np.inf for length in lengths):
            raise WorkbenchError(f"Every branch of the tree in {name} needs a length, of zero or more.")
        return cls(name, trees[0])

    @cached_property
    def _tips(self) -> dict[str, "dendropy.Node"]:
        leaves = [leaf for leaf in self.tree.leaf_node_iter() if leaf.taxon]
        tips = {_plain(leaf.taxon.label): leaf for leaf in leaves}
        if len(tips) < len(leaves):
            raise WorkbenchError(f"Two tips in {self.name} have the same name, but for case or underscores.")
        return tips

    def _names(self, specimens: Specimens, label: str) -> list[str]:
        """Each specimen's name for its tip: by `label`, or else by the label or file name that matches most."""
        if label:
            return list(categories(specimens, label_named(specimens, label)))
        choices = [list(categories(specimens, each)) for each in specimens.label_names]
        choices.append([PurePosixPath(key.image).stem for key in specimens.keys])
        return max(choices, key=lambda names: len(self._tips.keys() & map(_plain, names)))

    def covering(self, specimens: Specimens, label: str) -> Specimens:
        """The specimens that have a tip."""
        names = self._names(specimens, label)
        if self._tips.keys().isdisjoint(map(_plain, names)):
            tips = some_of(leaf.taxon.label for leaf in self._tips.values())
            raise WorkbenchError(
                f"No specimen is named as a tip of {self.name}, whose tips are {tips}. The option 'label' says which"
                " label holds those names."
            )
        return specimens.without(
            [_plain(name) not in self._tips for name in names], "with no tip in the tree"
        )

    def tips_of(self, specimens: Specimens, label: str) -> "Tips":
        """The part of the tree that joins some specimens, which must all have a tip."""
        names = [_plain(name) for name in self._names(specimens, label)]
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        if not FEWEST_TIPS <= len(places) <= MOST_TIPS:
            raise WorkbenchError(
                f"This needs specimens of {FEWEST_TIPS} to {MOST_TIPS} tips of {self.name}, and has them of {len(places)}."
            )
        leaves = [self._tips[name] for name in places]
        ancestors = dict.fromkeys(node for leaf in leaves for node in leaf.ancestor_iter())
        nodes = {node: index for index, node in enumerate([*leaves, *ancestors])}
        unsampled = [leaf.taxon.label for name, leaf in self._tips.items() if name not in places]
        return Tips(
            names=[leaf.taxon.label.replace("_", " ") for leaf in leaves],
            codes=np.array([places[name] for name in names]),
            parents=np.array([nodes.get(node.parent_node, -1) for node in nodes]),
            lengths=np.array([node.edge.length if node.parent_node else 0.0 for node in nodes]),
            notes=[f"Tips of {self.name} with no specimen were left out: {some_of(unsampled)}."]
            if unsampled
            else [],
        )


@dataclass(frozen=True)
class Tips:
    """The tips that have specimens, and their ancestors. Nodes are numbered with the tips first."""

    names: list[str]
    codes: np.ndarray  # (specimens,) each one's tip
    parents: np.ndarray  # (nodes,) with -1 for the root
    lengths: np.ndarray  # (nodes,) of the branch that leads to each
    notes: list[str]

    @property
    def methods(self) -> str:
        """The sentence of a methods paragraph that says how specimens became tips."""
        averaged = (
            ", and the specimens of each tip were averaged" if len(self.codes) > len(self.names) else ""
        )
        return f"The tree was pruned to the {len(self.names)} tips that had specimens{averaged}."

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each tip's mean of `values` (specimens, ...)."""
        return group_means(values, self.codes)

    def values(self, values: np.ndarray, name: str) -> np.ndarray:
        """A variable (specimens,) for each tip: the mean of a number, or the category that its specimens share."""
        if values.dtype != object:
            return self.means(values)
        shared = values[np.unique(self.codes, return_index=True)[1]]
        if (mixed := shared[self.codes] != values).any():
            raise WorkbenchError(
                f"Under a tree each tip has one value of {name}, but the specimens of"
                f" {self.names[self.codes[mixed.argmax()]]} have several."
            )
        return shared

    @cached_property
    def _shared_history(self) -> np.ndarray:
        """For each node and tip (nodes, tips), the length of the branches that lead to both."""
        from scipy import sparse

        steps = []
        for start in range(len(self.parents)):
            node = start
            while node >= 0:
                steps.append((start, node))
                node = self.parents[node]
        paths = sparse.csr_array((np.ones(len(steps)), np.transpose(steps)))
        return ((paths * self.lengths) @ paths[: len(self.names)].T).toarray()

    @property
    def covariance(self) -> np.ndarray:
        """The tips' covariance (tips, tips) under Brownian motion at a rate of 1."""
        return self._shared_history[: len(self.names)]

    @cached_property
    def _inverse_root(self) -> np.ndarray:
        variances, directions = np.linalg.eigh(self.covariance)
        if variances[0] <= _SINGULAR * variances[-1]:
            pair = some_of(self.names[index] for index in np.argsort(-abs(directions[:, 0]))[:2])
            raise WorkbenchError(
                f"Some tips, such as {pair}, have no length of branch of their own in the tree."
            )
        return (directions / np.sqrt(variances)) @ directions.T

    @cached_property
    def root_weights(self) -> np.ndarray:
        """Weights (tips,) whose sum of the tips' values is the estimate for the root."""
        weights = self._inverse_root @ self._inverse_root.sum(axis=1)
        return weights / weights.sum()

    @cached_property
    def whitening(self) -> np.ndarray:
        """A matrix (tips, tips) that turns the tips' values into independent rows, for an ordinary ANOVA.

        The inverse root of the covariance does that, but it makes the intercept uneven. A reflection, which
        keeps the rows independent, makes it constant again.
        """
        intercept = self._inverse_root.sum(axis=1)
        mirror = intercept / np.linalg.norm(intercept) + len(intercept) ** -0.5
        return 2 * np.outer(mirror, mirror @ self._inverse_root) / (mirror @ mirror) - self._inverse_root

    def at_nodes(self, values: np.ndarray) -> np.ndarray:
        """The likeliest values (nodes, variables) at every node, from those (tips, variables) at the tips."""
        root = self.root_weights @ values
        return root + self._shared_history @ (self._inverse_root @ (self._inverse_root @ (values - root)))

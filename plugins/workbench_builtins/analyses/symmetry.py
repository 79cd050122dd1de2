"""Bilateral symmetry: of paired structures, such as two wings, and of objects that are symmetric, such as a head."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from workbench.api import (
    Alignment,
    Chart,
    Example,
    Findings,
    ImageSet,
    Individuals,
    LabelName,
    PrincipalComponents,
    Specimens,
    Study,
    Table,
    Variable,
    WorkbenchError,
    categories,
    group_means,
    in_natural_order,
    label_named,
    similarity,
    some_of,
    transform,
)
from workbench_builtins.analyses.common import answer
from workbench_builtins.analyses.figures import Illustrated, Illustrator, Scores, component_axes
from workbench_builtins.analyses.methods import methods_of
from workbench_builtins.analyses.repeats import IndividualsTest
from workbench_builtins.analyses.sides import PairedSides

FEWEST_INDIVIDUALS = 3
# A Procrustes distance between an object's mean and its mirror image that suggests wrong pairs.
LOPSIDED = 0.25


class Symmetry(Illustrated, IndividualsTest):
    """Directional and fluctuating asymmetry, with the symmetric and asymmetric parts of each individual's shape."""

    name = "symmetry"
    display_name = "Symmetry and asymmetry"
    side: LabelName = Field(
        "",
        description="For paired structures, the label that says left or right. If none, the scheme's mirror pairs.",
    )

    @classmethod
    def options_for_checks(cls, images: ImageSet, folder: Path) -> dict[str, Any]:
        """The checks' objects are symmetric in themselves."""
        return {"side": ""}

    def run(self, study: Study) -> Findings:
        """A Procrustes ANOVA of individual and side, and the two parts of each individual's shape."""
        specimens = self.specimens(study.images)
        specimens.require(FEWEST_INDIVIDUALS)
        sample = self._paired_structures(specimens) if self.side else self._symmetric_objects(specimens)
        alignment = sample.alignment
        sides = sample.sides
        terms = sides.terms(self.permutations, self.seed)
        _, directional, fluctuating, *error = terms
        tables = {"terms": Table.of_terms("shape ~ individual * side", terms), **sample.tables()}
        size_terms = None
        if self.side and alignment.has_sizes and np.isfinite(alignment.sizes).all():
            size_terms = replace(sides, values=alignment.sizes[:, None]).terms(self.permutations, self.seed)
            tables["size"] = Table.of_terms("centroid size ~ individual * side", size_terms)
        # Figures show changes from the symmetric mean.
        symmetric = sides.symmetric[sample.individuals.codes].reshape(alignment.shapes.shape)
        illustrator = Illustrator(self, study.images, replace(alignment, shapes=symmetric))
        return Findings(
            alignment.specimens.census,
            answer(directional.p, "the sides differ on average", "directional asymmetry")
            + " "
            + (
                answer(
                    fluctuating.p,
                    "individuals differ in asymmetry by more than the error",
                    "fluctuating asymmetry",
                )
                if error
                else "With no replicates, fluctuating asymmetry cannot be told from error."
            ),
            values={
                "terms": terms,
                "size_terms": size_terms,
                "kind": "matching" if self.side else "object",
                "individuals": sample.individuals.count,
                "directional_asymmetry": 2 * np.linalg.norm(sides.directional),
            },
            tables=tables,
            figures=sample.figures(illustrator),
            notes=[*alignment.notes, *sample.notes, *illustrator.notes()],
            **methods_of(alignment.specimens.census, alignment, *self._methods(sample, bool(error))),
        )

    def _paired_structures(self, specimens: Specimens) -> "_SymmetrySample":
        """Matching symmetry: each side is a specimen of its own."""
        label = label_named(specimens, self.side)
        specimens = Variable(label, "C").known_in(specimens)
        names = in_natural_order(categories(specimens, label))
        if len(names) != 2:
            raise WorkbenchError(f"'{label}' must name two sides, and has {len(names)}: {some_of(names, 6)}.")
        second = categories(specimens, label) == names[1]
        individuals = Individuals.of(specimens, self.align(specimens).variables, second, self.individual)
        shares = group_means(second.astype(float), individuals.codes)
        has_both = (shares > 0) & (shares < 1)
        if has_both.sum() < FEWEST_INDIVIDUALS:
            raise WorkbenchError(
                f"This needs {FEWEST_INDIVIDUALS} or more individuals with both sides, and has {has_both.sum()}. The"
                " option 'individual' says which label names them."
            )
        kept = has_both[individuals.codes]
        individuals = replace(individuals, codes=np.unique(individuals.codes[kept], return_inverse=True)[1])
        second = second[kept]
        alignment = self._align_sides(specimens.without(~kept, "with only one side"), second)
        alignment.require_variation()
        notes = [f"Sides were paired by {individuals.source}.", *Variable(label, "C").notes(specimens, False)]
        return _SymmetrySample(
            alignment, individuals, PairedSides(alignment.variables, individuals.codes, second), names, notes
        )

    def _align_sides(self, specimens: Specimens, second: np.ndarray) -> Alignment:
        """Align both sides. Their means show that one is the other's mirror image where single shapes may not."""
        alignment = self.align(specimens)
        one, other = group_means(alignment.shapes, second.astype(int))
        as_given, reflected = (
            np.linalg.norm(transform(similarity(other, one, mirrored), other) - one)
            for mirrored in (False, True)
        )
        if self.reflect == "marked" or reflected > as_given / 2:
            return alignment
        marks = (alignment.reflected ^ second).tolist()
        examples = tuple(
            replace(each, mirrored=mark) for each, mark in zip(specimens.examples, marks, strict=True)
        )
        return self.model_copy(update={"reflect": "marked"}).align(replace(specimens, examples=examples))

    def _symmetric_objects(self, specimens: Specimens) -> "_SymmetrySample":
        """Object symmetry: the sides are each specimen and its mirror image, with left and right names exchanged."""
        order = specimens.scheme.mirror_order()
        if order is None:
            raise WorkbenchError(
                "For paired structures, the option 'side' must name the label that says left or right. For a symmetric"
                " object, the scheme needs mirror pairs, and each of its curves a twin with as many points."
            )
        present = np.isfinite(specimens.points[..., 0]).any(axis=0)
        if lone := [specimens.scheme.names[index] for index in np.flatnonzero(present & ~present[order])]:
            raise WorkbenchError(f"No specimen has the mirror partner of {some_of(lone)}.")
        alignment = self.align(specimens)
        alignment.require_variation()
        individuals = Individuals.of(
            specimens, alignment.variables, np.zeros(len(specimens)), self.individual
        )
        if individuals.count < FEWEST_INDIVIDUALS:
            raise WorkbenchError(
                f"This needs {FEWEST_INDIVIDUALS} or more individuals, and has {individuals.count}."
            )
        points = np.full(specimens.points.shape, np.nan)
        points[:, present] = alignment.shapes
        copies = map(Example.placed, 2 * specimens.keys, [*points, *(points[:, order] * (1, -1))])
        both = self.model_copy(update={"reflect": "marked"}).align(Specimens(specimens.scheme, tuple(copies)))
        # Turn them all to lie as the specimens do, which the mirror images have no part in.
        turn = similarity(both.mean, alignment.mean)[:2, :2]
        shapes = both.shapes @ turn.T / np.linalg.norm(turn[0])
        second = np.arange(len(shapes)) >= len(specimens)
        sides = PairedSides(
            shapes.reshape(len(shapes), -1), np.tile(individuals.codes, 2), second, is_one_object=True
        )
        notes = [f"Replicates were told by {individuals.source}."] if individuals.source else []
        if 2 * np.linalg.norm(sides.directional) > LOPSIDED:
            notes.append(
                "The mean shape is far from symmetric. Check the scheme's mirror pairs: each landmark that is in no"
                " pair must lie on the midline."
            )
        return _SymmetrySample(alignment, individuals, sides, ["as it is", "its mirror image"], notes)

    def _methods(self, sample: "_SymmetrySample", has_error: bool) -> list[str]:
        count = sample.individuals.count
        design = (
            f"The two sides of {count} individuals were compared as matching symmetry"
            if self.side
            else f"Each configuration, of {count} individuals, was superimposed together with its reflected and"
            " relabelled copy, as object symmetry"
        )
        return [
            f"{design}, in a Procrustes ANOVA of individual and side (Klingenberg et al., 2002). Individual and side"
            " (directional asymmetry) have their F against the interaction. Side was tested by exchanging each"
            " individual's sides at random, and individual by permuting squared contrasts between the individuals'"
            " symmetric and asymmetric parts.",
            "The interaction (fluctuating asymmetry) has its F against the error between replicates, and was tested"
            " by permuting the residuals of individual and side."
            if has_error
            else "",
            self.counting,
        ]


@dataclass(frozen=True)
class _SymmetrySample:
    """Aligned sides, and the tables and figures of them."""

    alignment: Alignment
    individuals: Individuals
    sides: PairedSides
    side_names: list[str]
    notes: list[str]

    @cached_property
    def _representatives(self) -> Specimens:
        """The first specimen of each individual, with only the labels that are the same on all of its images."""
        specimens = self.alignment.specimens
        firsts: dict[int, Example] = {}
        for code, example in zip(self.individuals.codes, specimens.examples, strict=True):
            first = firsts.get(code, example)
            shared = {
                name: value for name, value in first.labels.items() if example.labels.get(name) == value
            }
            firsts[code] = replace(first, labels=shared)
        return Specimens(specimens.scheme, tuple(firsts[code] for code in sorted(firsts)))

    def tables(self) -> dict[str, Table]:
        """The two parts of each individual's shape, as tables of points that can be analysed in turn."""
        sides = self.sides
        amounts = {
            "asymmetry": 2 * np.linalg.norm(sides.asymmetric, axis=1),
            "fluctuating_asymmetry": 2 * np.linalg.norm(sides.asymmetric - sides.directional, axis=1),
        }
        return {
            "symmetric": self._shape_table("The symmetric part", sides.symmetric),
            "asymmetric": self._shape_table(
                "The asymmetric part, added to the mean shape",
                sides.symmetric.mean(axis=0) + sides.asymmetric,
            ),
            "individuals": Table.of_specimens(
                "Procrustes distances between each individual's sides", self._representatives, amounts
            ),
        }

    def _shape_table(self, title: str, variables: np.ndarray) -> Table:
        names = self.alignment.scheme.names
        examples = tuple(example for example in self._representatives.examples for _ in names)
        rows, columns = variables.reshape(-1, 2).T
        points = {"landmark": names * len(variables), "x": columns, "y": rows}
        return Table.of_specimens(title, Specimens(self.alignment.scheme, examples), points)

    def figures(self, illustrator: Illustrator) -> dict[str, Chart]:
        """The mean of each side, and the principal components of each part."""
        sides = self.sides
        means = illustrator.magnified([sides.directional, -sides.directional], self.side_names)
        figures = {
            "sides": illustrator.panels("Directional asymmetry: the mean shape of each side", means, True)
        }
        for name, part in (("symmetric", sides.symmetric), ("asymmetric", sides.asymmetric)):
            components = PrincipalComponents.of(part)
            if len(components.axes):
                scores = Scores(*component_axes(components), self._representatives.keys)
                figures[name] = illustrator.scores(f"Principal components of the {name} part", scores)
        return figures

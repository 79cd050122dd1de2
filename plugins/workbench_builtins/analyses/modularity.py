"""Modularity and integration: whether parts of a shape vary apart from each other, or together."""

import re
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from workbench.api import (
    NEUTRAL,
    Alignment,
    Chart,
    Example,
    Findings,
    ImageSet,
    Scheme,
    Study,
    Table,
    WorkbenchError,
    add_legend,
    draw_shape,
    group_colour,
    permutation_test,
    similarity_modes,
    some_of,
)
from workbench_builtins.analyses.common import answer
from workbench_builtins.analyses.figures import WIDTH
from workbench_builtins.analyses.methods import methods_of
from workbench_builtins.analyses.pls import Covariation, covariation_test
from workbench_builtins.analyses.repeats import IndividualsTest, Repeats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_SPECIMENS = 4
MOST_MODULES = 12  # each pair of them is tested
# The ratio leaves out the variances of x and y, and so depends a little on how the shapes are turned. It is
# averaged over these turns, in radians. A quarter turn brings it back, and it varies too gently to need more.
_TURNS = np.linspace(0, np.pi / 2, 12, endpoint=False)
_RANGE = re.compile(r"([0-9]{1,6})(?:\s*[-–:]\s*([0-9]{1,6}))?")
_HOW = "Write the option 'modules' as 1-5;6-12, counting landmarks from 1, or as names of paths with ; between them."


class Modularity(IndividualsTest):
    """Whether parts of a shape covary less with each other than within themselves, by the covariance ratio."""

    name = "modularity"
    modules: str = Field(
        "",
        description="The parts: landmarks as 1-5;6-12, counting from 1, or names of paths. One is set against the rest.",
    )

    @classmethod
    def options_for_checks(cls, images: ImageSet, folder: Path) -> dict[str, Any]:
        """The first three landmarks against the rest."""
        return {"modules": "1-3"}

    def run(self, study: Study) -> Findings:
        """The covariance ratio against that of random parts, and the correlation between each two parts."""
        wanted, notes = _read_modules(self.modules, study.images.scheme)
        specimens = self.specimens(study.images)
        specimens.require(FEWEST_SPECIMENS)
        alignment = self.align(specimens)
        alignment.require_variation()
        members = np.array([np.isin(alignment.scheme.names, own) for own in wanted.values()])
        if small := [name for name, own in zip(wanted, members, strict=True) if own.sum() < 2]:
            raise WorkbenchError(
                f"A module needs two or more landmarks of its own, and '{small[0]}' has fewer."
            )
        used = np.logical_or.reduce(members)
        if not used.all():
            notes.append(
                "Landmarks in no module were aligned with the rest, but not tested:"
                f" {some_of(np.array(alignment.scheme.names)[~used])}."
            )
        repeats = self.repeats(specimens, alignment.variables)
        covariance = np.cov(repeats.means(alignment.variables).T)
        ratios = _Ratios.of(covariance, used).by_pair(members[None, :, used])[0]
        fair = _Ratios.of(_with_pose_restored(covariance, alignment.mean), used)

        def modularity(orders: np.ndarray) -> np.ndarray:
            return 1 / fair.by_pair(members[:, used][:, orders].swapaxes(0, 1)).mean(axis=1)

        test = permutation_test(
            modularity, used.sum(), self.permutations, self.seed, members.size, study.progress
        )
        pairs = self._pairs(alignment, repeats, dict(zip(wanted, members, strict=True)), ratios)
        r_pls = np.mean([row["r_pls"] for row in pairs.records()])
        p_pls = pairs.records()[0]["p_pls"] if len(members) == 2 else np.nan
        together = answer(p_pls, "their shapes covary") if np.isfinite(p_pls) else ""
        return Findings(
            specimens.census,
            answer(
                test.p,
                "the modules are more independent than random sets of landmarks",
                f"CR = {ratios.mean():.3f}",
            )
            + f" The correlation between them by partial least squares is {r_pls:.3f}. {together}".rstrip(),
            values={
                "cr": ratios.mean(),
                "p": test.p,
                "z": test.z,
                "r_pls": r_pls,
                "p_pls": p_pls,
                "modules": wanted,
                "pairs": pairs.records(),
            },
            tables={"pairs": pairs},
            figures={
                "modules": Chart(
                    "The modules, and their covariance ratio among those of random sets of landmarks",
                    partial(_draw, alignment, list(wanted), members, 1 / test.observed, 1 / test.permuted),
                    (WIDTH, 2.8),
                )
            },
            notes=[*alignment.notes, *notes, *repeats.notes],
            **methods_of(
                specimens.census,
                alignment,
                repeats.methods,
                f"Modularity of {len(members)} modules ({'; '.join(wanted)}) was measured by the covariance ratio, CR"
                " (Adams, 2016), averaged over rotations of the shapes and over pairs of modules. It was tested"
                " against random assignments of landmarks to modules of the same sizes. For that test, the four"
                " dimensions that superimposition removes were given the mean variance of the others, so that"
                " superimposition itself made no landmarks covary. Integration is the correlation between the first"
                " axes of two-block partial least squares (Rohlf and Corti, 2000). It was tested by permuting"
                " specimens, with each module superimposed on its own.",
                self.counting,
            ),
        )

    def _pairs(
        self, alignment: Alignment, repeats: Repeats, members: dict[str, np.ndarray], ratios: np.ndarray
    ) -> Table:
        """Each two modules' covariance ratio, and their correlation with its test."""
        together = {
            name: repeats.means(alignment.shapes[:, own].reshape(len(alignment.shapes), -1))
            for name, own in members.items()
        }
        # One superimposition makes any two parts covary, so a test needs each part's shape on its own.
        apart = {
            name: repeats.means(self._alone(alignment, own)) for name, own in members.items() if own.sum() > 2
        }
        rows = []
        for (one, other), ratio in zip(combinations(members, 2), ratios, strict=True):
            p = np.nan
            if one in apart and other in apart:
                p, _ = covariation_test(apart[one], apart[other], self.permutations, self.seed)
            rows.append([one, other, ratio, Covariation.of(together[one], together[other]).r, p])
        return Table("Each pair of modules", ["module", "other", "cr", "r_pls", "p_pls"], rows)

    def _alone(self, alignment: Alignment, own: np.ndarray) -> np.ndarray:
        """The shape variables of some of the landmarks, superimposed by themselves."""
        examples = map(Example.placed, alignment.specimens.keys, alignment.shapes[:, own])
        part = replace(alignment.specimens, scheme=Scheme.numbered(own.sum()), examples=tuple(examples))
        return Modularity(reflect="marked").align(part).variables


@dataclass(frozen=True)
class _Ratios:
    """The sums of squared covariances from which the covariance ratio of any modules follows."""

    squares: np.ndarray  # (landmarks, landmarks): of the four covariances between two landmarks' coordinates
    variances: np.ndarray  # (landmarks, turns): of the variances of a landmark's x and y

    @classmethod
    def of(cls, covariance: np.ndarray, used: np.ndarray) -> "_Ratios":
        """From the covariance of the shape variables, and a mask of the landmarks that are in some module."""
        blocks = covariance.reshape(len(used), 2, len(used), 2)[used][:, :, used]
        (down, both), (_, across) = blocks.diagonal(axis1=0, axis2=2)[..., None]
        swing = (down - across) / 2 * np.cos(2 * _TURNS) + both * np.sin(2 * _TURNS)
        return cls(np.square(blocks).sum(axis=(1, 3)), (down + across) ** 2 / 2 + 2 * swing**2)

    def by_pair(self, members: np.ndarray) -> np.ndarray:
        """The ratio (batch, pairs) of each two modules, from masks (batch, modules, landmarks)."""
        members = members.astype(float)
        sums = members @ self.squares @ members.mT
        within = sums.diagonal(axis1=1, axis2=2)[..., None] - members @ self.variances
        one, other = np.triu_indices(members.shape[1], 1)
        return np.sqrt(sums[:, one, other, None] / np.sqrt(within[:, one] * within[:, other])).mean(axis=2)


def _with_pose_restored(covariance: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The covariance of shapes, with their usual variance put back along shift, turn and scale.

    Superimposition takes those out, which makes neighbouring landmarks covary even if each varies on its own.
    Compact modules would then seem real in any large sample.
    """
    modes = similarity_modes(mean)
    return covariance + covariance.trace() / (len(covariance) - len(modes)) * modes.T @ modes


def _read_modules(text: str, scheme: Scheme) -> tuple[dict[str, list[str]], list[str]]:
    """Each module's landmarks, by the words that name the module, and notes."""
    paths = {path.name for path in scheme.paths if path.name}
    parts = [part.strip() for part in text.split(";") if part.strip()]
    if len(parts) == 1 and {item.strip() for item in text.split(",")} <= paths:
        parts = [item.strip() for item in text.split(",")]
    if not 0 < len(parts) <= MOST_MODULES or len(set(parts)) < len(parts):
        raise WorkbenchError(f"This needs up to {MOST_MODULES} different modules. {_HOW}")
    modules = {
        part: {name for item in part.split(",") for name in _named(item.strip(), scheme)} for part in parts
    }
    if len(modules) == 1:
        modules["the rest"] = set(scheme.names) - modules[parts[0]]
    shared = [name for name in scheme.names if sum(name in own for own in modules.values()) > 1]
    if shared and not paths & modules.keys():
        raise WorkbenchError(f"The landmark '{shared[0]}' is in two modules.")
    notes = [f"Landmarks that two modules' paths share are in neither: {some_of(shared)}."] if shared else []
    return {
        part: [name for name in scheme.names if name in own - {*shared}] for part, own in modules.items()
    }, notes


def _named(item: str, scheme: Scheme) -> tuple[str, ...]:
    """The landmarks of a path's name, a number, a range of numbers or a landmark's name."""
    if item and any(path.name == item for path in scheme.paths):
        return scheme.path_named(item).landmarks
    if numbers := _RANGE.fullmatch(item):
        first, last = sorted([int(numbers[1]), int(numbers[2] or numbers[1])])
        if first < 1 or last > len(scheme):
            raise WorkbenchError(f"'{item}' is outside the landmarks, which count from 1 to {len(scheme)}.")
        return scheme.names[first - 1 : last]
    if item not in scheme.names:
        raise WorkbenchError(f"'{item}' is no path, landmark or range of numbers. {_HOW}")
    return (item,)


def _draw(
    alignment: Alignment,
    names: list[str],
    members: np.ndarray,
    observed: float,
    random: np.ndarray,
    figure: "Figure",
) -> None:
    shape_axes, ratio_axes = figure.subplots(1, 2, width_ratios=(3, 2))
    mean = alignment.mean
    draw_shape(shape_axes, mean, alignment.edges, NEUTRAL, alignment.scheme.names)
    marks = {
        name: shape_axes.scatter(
            *mean[own].T[::-1], s=28, color=group_colour(index), marker="os^D"[index % 4], zorder=5
        )
        for index, (name, own) in enumerate(zip(names, members, strict=True))
    }
    shape_axes.margins(0.12)
    add_legend(shape_axes, marks, "module")
    ratio_axes.hist(random[np.isfinite(random)], bins=30, color=NEUTRAL)
    ratio_axes.axvline(observed, color=group_colour(5))
    ratio_axes.annotate(
        "observed", (observed, 1), xycoords=("data", "axes fraction"), ha="center", va="bottom"
    )
    ratio_axes.set(xlabel="CR, corrected for superimposition", ylabel="Random sets of landmarks")

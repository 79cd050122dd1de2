"""What a cross-validation found, and the figures that sum it up."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from workbench.contracts.options import Options
from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.evaluation.contours import contours_of, curve_distances, overlaps
from workbench.geometry.pose import object_size
from workbench.model.fit import Status

FAILURE_SHARE = 0.05  # of the object's size
SWEPT = ("training_images", "displacement")  # the options of a protocol that leave its folds as they are
_BOOTSTRAP_DRAWS = 2000  # enough to fix the interval's ends to about 3% of its width


class Protocol(Options):
    """How images are split and fits are started."""

    folds: int = Field(5, ge=2, le=1000, description="Each is tested by a model trained on the others.")
    group_by: str = Field("", description="A label, or a pattern in file names, whose images share a fold.")
    start: Literal["perturbed", "auto"] = Field(
        "perturbed", description="Start near the true points, or let the locator find the object."
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, description="Fixes the folds and the starts.")
    training_images: int = Field(
        0, ge=0, le=2**31 - 1, description="Each fold's model learns from at most this many; 0 is all."
    )
    displacement: float = Field(
        5.0,
        ge=0,
        le=50,
        description="Of a perturbed start: up to this % of size and of scale, and as many degrees.",
    )

    def training_mask(self, folds: np.ndarray, fold: int) -> np.ndarray:
        """Which of the examples in `folds` (count,) train one fold's model. A smaller set is part of each larger."""
        order = np.random.default_rng(self.seed).permutation(len(folds))
        chosen = order[folds[order] != fold][: self.training_images or None]
        return np.isin(np.arange(len(folds)), chosen)

    def variations(self) -> list[str]:
        """Those of `SWEPT` that are not at their defaults, each as `option=value`."""
        changed = self.model_dump(include=set(SWEPT), exclude_defaults=True)
        return [f"{name}={value:g}" for name, value in changed.items()]

    def describe(self) -> str:
        """The protocol in a few words."""
        groups = f" grouped by {self.group_by}" if self.group_by else ""
        starts = f"starts perturbed by {self.displacement:g}%" if self.start == "perturbed" else "auto starts"
        limit = f", training on at most {self.training_images}" if self.training_images else ""
        return f"{self.folds} folds{groups}, {starts}, seed {self.seed}{limit}"


class Member(NamedTuple):
    """An example as it was when it was cross-validated, and the fold that held it out."""

    example: Example
    fold: int


class ObjectCounts(NamedTuple):
    """What searching images for every object gave."""

    annotated: int  # objects that were sought
    found: int  # of those
    extra: int  # fits that are of no annotated object


@dataclass(frozen=True)
class Outcome:
    """One image, fitted by a model that was not trained on it. Points are (n, 2) as (row, column)."""

    key: Key
    mirrored: bool
    fold: int
    group: str
    truth: np.ndarray  # the points that a person placed; NaN for the rest, accepted ones included
    size: float  # of the whole object, in pixels
    start: np.ndarray
    points: np.ndarray
    radius90: np.ndarray
    status: Status
    doubt: float
    appearance_error: float  # NaN if the landmarks enclose no texture
    seconds: float  # of CPU time

    @cached_property
    def distances(self) -> np.ndarray:
        """From each fitted point to the placed one, in pixels: (n,), NaN where none was placed."""
        return np.linalg.norm(self.points - self.truth, axis=1)

    @cached_property
    def error(self) -> float:
        """The mean point-to-point distance, in pixels."""
        return float(np.nanmean(self.distances))

    @cached_property
    def share(self) -> float:
        """The error over the object's size."""
        return self.error / self.size

    def error_in_units(self, pixel_size: np.ndarray) -> float:
        """The mean point-to-point distance, where a pixel has this (height, width)."""
        return float(np.nanmean(np.linalg.norm((self.points - self.truth) * pixel_size, axis=1)))


@dataclass(frozen=True)
class Evaluation:
    """One recipe's outcomes. Diverged fits count in every figure."""

    title: str
    recipe: dict[str, dict[str, Any]]
    protocol: Protocol
    scheme: Scheme
    outcomes: Sequence[Outcome]
    notes: Sequence[str] = ()  # what a reader of the figures must know, then what training had to say
    members: Sequence[Member] = ()  # all that was trained on, which may be more than was scored
    census: ObjectCounts | None = None  # if images hold several objects, and fits had no start

    def values(self, name: str) -> np.ndarray:
        """An attribute of every outcome, as in `values("error")`."""
        return np.array([getattr(outcome, name) for outcome in self.outcomes])

    def worst_first(self) -> list[Outcome]:
        """The outcomes, from the largest error to the smallest."""
        return sorted(self.outcomes, key=lambda outcome: -outcome.error)

    @cached_property
    def curve_errors(self) -> np.ndarray:
        """Each outcome's mean error in pixels, without what is only sliding along a contour."""
        if not contours_of(self.scheme):
            return self.values("error")
        return np.array(
            [np.nanmean(curve_distances(self.scheme, each.points, each.truth)) for each in self.outcomes]
        )

    @cached_property
    def dice(self) -> np.ndarray:
        """The Dice coefficient (outcomes, closed outlines); NaN where a person did not place a whole outline."""
        return np.array([overlaps(self.scheme, each.points, each.truth) for each in self.outcomes])

    def summary(self) -> dict[str, Any]:
        """The figures by name. One is None if there is no contour, outline, texture or census for it."""
        errors = self.values("error")
        shares = self.curve_errors / self.values("size")
        distances = self.values("distances")
        placed = int(np.isfinite(distances).sum())
        lost = [each.status.lost for each in self.outcomes]
        figures = {
            "point_error_mean": errors.mean(),
            "point_error_median": np.median(errors),
            "point_error_share_mean": self.values("share").mean(),
            "curve_error_mean": self.curve_errors.mean() if contours_of(self.scheme) else np.nan,
            "dice_mean": mean_of_known(self.dice),
            "failed_share": np.mean(shares > FAILURE_SHARE),
            "area_under_curve": np.maximum(1 - shares / FAILURE_SHARE, 0).mean(),
            "appearance_error_mean": self.values("appearance_error").mean(),
            "diverged_share": np.mean(lost),
            "within_radius90_share": (distances <= self.values("radius90")).sum() / placed,
            "fit_seconds_median": np.median(self.values("seconds")),
            "found_share": np.nan,
            "extra_share": np.nan,
        }
        if self.census:
            figures["found_share"] = self.census.found / self.census.annotated
            figures["extra_share"] = self.census.extra / (self.census.found + self.census.extra)
        counts = {
            "images": len(errors),
            "placed_points": placed,
            "accepted_points": sum(member.example.count(State.ACCEPTED) for member in self.members),
        }
        outlines = [
            {"name": path.name, "dice_mean": _or_none(mean_of_known(self.dice[:, index]))}
            for index, path in enumerate(self.scheme.outlines)
        ]
        return counts | {name: _or_none(value) for name, value in figures.items()} | {"outlines": outlines}

    def difference_from(self, other: "Evaluation") -> tuple[float, float, float] | None:
        """The mean error less `other`'s, and its 95% interval by a paired bootstrap over groups.

        None unless both were run on the same points and folds, with the same kind of start and seed.
        """
        keys = [each.key for each in self.outcomes]
        ours, theirs = (each.protocol.model_dump(exclude=set(SWEPT)) for each in (self, other))
        if ours != theirs or keys != [each.key for each in other.outcomes]:
            return None
        if not np.array_equal(self.values("truth"), other.values("truth"), equal_nan=True):
            return None
        if not np.array_equal(self.values("fold"), other.values("fold")):
            return None
        gaps = self.values("error") - other.values("error")
        groups = np.unique(self.values("group"), return_inverse=True)[1]
        sums = np.bincount(groups, gaps)
        counts = np.bincount(groups)
        draws = np.random.default_rng(0).integers(len(sums), size=(_BOOTSTRAP_DRAWS, len(sums)))
        low, high = np.quantile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), [0.025, 0.975])
        return float(gaps.mean()), float(low), float(high)

    def training_set(self, root: Path, fold: int) -> ImageSet:
        """What one fold's model learned from, as it was then."""
        mask = self.protocol.training_mask(np.array([member.fold for member in self.members]), fold)
        examples = tuple(member.example for member in compress(self.members, mask))
        return ImageSet(root, self.scheme, examples, root.name)

    def to_bytes(self) -> bytes:
        """The JSON that a project stores."""
        saved = vars(self) | {
            "protocol": self.protocol.model_dump(),
            "scheme": self.scheme.model_dump(mode="json", exclude={"reference"}),
            "outcomes": [asdict(outcome) for outcome in self.outcomes],
            "members": [_saved_member(member) for member in self.members],
        }
        return json.dumps(saved, default=np.ndarray.tolist).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """What `to_bytes` wrote, in any project format."""
        try:
            saved = json.loads(data)
            if "members" not in saved:
                saved = _from_format_1(saved)
            return cls(
                saved["title"],
                saved["recipe"],
                Protocol(**saved["protocol"]),
                Scheme(**saved["scheme"]),
                [_read_outcome(each) for each in saved["outcomes"]],
                saved["notes"],
                [_read_member(each) for each in saved["members"]],
                ObjectCounts(*saved["census"]) if saved.get("census") else None,
            )
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise WorkbenchError("An evaluation kept in the project is damaged.") from error


def mean_of_known(values: np.ndarray) -> float:
    """The mean of the values that are not NaN, or NaN if there are none."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _or_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _saved_member(member: Member) -> dict[str, Any]:
    """All that training reads of an example."""
    example = member.example
    return {
        "key": example.key,
        "points": example.points,
        "states": example.states,
        "labels": dict(example.labels),
        "mirrored": example.mirrored,
        "fold": member.fold,
    }


def _read_member(saved: dict[str, Any]) -> Member:
    example = Example(
        Key(*saved["key"]), saved["points"], saved["states"], saved["labels"], mirrored=saved["mirrored"]
    )
    return Member(example, saved["fold"])


def _read_outcome(saved: dict[str, Any]) -> Outcome:
    fields: dict[str, Any] = saved | {"key": Key(*saved["key"]), "status": Status(saved["status"])}
    for name in ("truth", "start", "points", "radius90"):
        fields[name] = np.array(saved[name], float)
    return Outcome(**fields)


def _from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Project format 1 kept each image's confirmed points, and not which of them were accepted."""
    outcomes = []
    members = []
    for each in saved["outcomes"]:
        example = Example.placed(Key(*each["key"]), each["truth"], mirrored=each["mirrored"])
        outcomes.append(each | {"size": object_size(example.points)})
        members.append(_saved_member(Member(example, each["fold"])))
    note = "This stored result counts accepted proposals as placed points. If there were any, run it again."
    return saved | {"outcomes": outcomes, "members": members, "notes": [note, *saved["notes"]]}


def comparison_table(evaluations: Sequence[Evaluation]) -> tuple[list[str], list[list[str]]]:
    """The header and rows that the window, the report and the command line all show."""
    header = ["Recipe", "Mean (px)", "Median (px)", "Mean (% size)", "Failed (%)", "Lost (%)"]
    header += ["Area (of 1)", "Appear. (×10⁻³)", "Fit (ms)", "Points (placed)"]
    rows = [_table_row(evaluation) for evaluation in evaluations]
    occasional = (
        ("To curve (px)", "curve_error_mean", ".2f"),
        ("Dice", "dice_mean", ".3f"),
        ("Found", "found_share", ".1%"),
        ("Extra", "extra_share", ".1%"),
    )
    for title, name, style in occasional:
        values = [evaluation.summary()[name] for evaluation in evaluations]
        if any(value is not None for value in values):
            header.append(title)
            for row, value in zip(rows, values, strict=True):
                row.append("none" if value is None else format(value, style))
    if len(evaluations) > 1:
        header.append("Less the first (px, 95% interval)")
        rows[0].append("")
        for row, evaluation in zip(rows[1:], evaluations[1:], strict=True):
            gap = evaluation.difference_from(evaluations[0])
            row.append("{:+.2f} ({:+.2f} to {:+.2f})".format(*gap) if gap else "other folds or points")
    return header, rows


def _table_row(evaluation: Evaluation) -> list[str]:
    figures = evaluation.summary()
    appearance_error = figures["appearance_error_mean"]
    return [
        evaluation.title,
        f"{figures['point_error_mean']:.2f}",
        f"{figures['point_error_median']:.2f}",
        f"{100 * figures['point_error_share_mean']:.2f}",
        f"{100 * figures['failed_share']:.1f}",
        f"{100 * figures['diverged_share']:.1f}",
        f"{figures['area_under_curve']:.3f}",
        "none" if appearance_error is None else f"{1000 * appearance_error:.2f}",
        f"{1000 * figures['fit_seconds_median']:.1f}",
        str(figures["placed_points"]),
    ]

"""What a cross-validation found, and the figures that sum it up."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from workbench.contracts.component import Options
from workbench.data.example import Example, Key
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.pose import object_size
from workbench.modelling.model import Fit, Status

FAILURE_SHARE = 0.05  # of the object's size


class Protocol(Options):
    """How images are split and fits are started."""

    folds: int = Field(5, ge=2, le=1000, description="Each is tested by a model trained on the others.")
    group_by: str = Field("", description="A label, or a pattern in file names, whose images share a fold.")
    start: Literal["perturbed", "auto"] = Field(
        "perturbed", description="Start near the true points, or let the locator find the object."
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, description="Fixes the folds and the starts.")

    def describe(self) -> str:
        groups = f" grouped by {self.group_by}" if self.group_by else ""
        return f"{self.folds} folds{groups}, {self.start} starts, seed {self.seed}"


@dataclass(frozen=True)
class Outcome:
    """One image, fitted by a model that was not trained on it."""

    key: Key
    mirrored: bool
    fold: int
    group: str
    truth: np.ndarray  # NaN where unknown
    start: np.ndarray
    points: np.ndarray
    radius90: np.ndarray
    status: Status
    doubt: float
    appearance_error: float
    seconds: float  # of CPU time

    @classmethod
    def of(
        cls, example: Example, fold: int, group: str, fit: Fit, appearance_error: float, seconds: float
    ) -> Self:
        arrays = example.truth, fit.start, fit.points, fit.radius90
        return cls(
            example.key,
            example.mirrored,
            fold,
            group,
            *arrays,
            fit.status,
            fit.doubt,
            appearance_error,
            seconds,
        )

    @cached_property
    def distances(self) -> np.ndarray:
        return np.linalg.norm(self.points - self.truth, axis=1)

    @cached_property
    def error(self) -> float:
        """The mean point-to-point distance, in pixels."""
        return float(np.nanmean(self.distances))

    @cached_property
    def share(self) -> float:
        """The error over the object's size."""
        return self.error / object_size(self.truth)


@dataclass(frozen=True)
class Evaluation:
    """One recipe's outcomes. Diverged fits count in every figure."""

    title: str
    recipe: dict[str, dict[str, Any]]
    protocol: Protocol
    scheme: Scheme
    outcomes: Sequence[Outcome]
    notes: Sequence[str] = ()  # what training had to say

    def values(self, name: str) -> np.ndarray:
        """An attribute of every outcome, as in `values("error")`."""
        return np.array([getattr(outcome, name) for outcome in self.outcomes])

    def worst_first(self) -> list[Outcome]:
        return sorted(self.outcomes, key=lambda outcome: -outcome.error)

    def summary(self) -> dict[str, float]:
        errors, shares, distances = self.values("error"), self.values("share"), self.values("distances")
        lost = [each.status in (Status.DIVERGED, Status.NOT_FOUND) for each in self.outcomes]
        figures = {
            "point_error_mean": errors.mean(),
            "point_error_median": np.median(errors),
            "point_error_share_mean": shares.mean(),
            "failed_share": np.mean(shares > FAILURE_SHARE),
            "area_under_curve": np.maximum(1 - shares / FAILURE_SHARE, 0).mean(),
            "appearance_error_mean": self.values("appearance_error").mean(),
            "diverged_share": np.mean(lost),
            "within_radius90_share": (distances <= self.values("radius90")).sum()
            / np.isfinite(distances).sum(),
            "fit_seconds_median": np.median(self.values("seconds")),
        }
        return {"images": len(errors)} | {name: float(value) for name, value in figures.items()}

    def difference_from(self, other: "Evaluation") -> tuple[float, float, float] | None:
        """The mean error less `other`'s, and its 95% interval by a paired bootstrap over groups.

        None unless both were run on the same points, folds and starts.
        """
        same = self.protocol == other.protocol and [each.key for each in self.outcomes] == [
            each.key for each in other.outcomes
        ]
        if not (same and np.array_equal(self.values("truth"), other.values("truth"), equal_nan=True)):
            return None
        gaps, groups = (
            self.values("error") - other.values("error"),
            np.unique(self.values("group"), return_inverse=True)[1],
        )
        sums, counts = np.bincount(groups, gaps), np.bincount(groups)
        draws = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
        low, high = np.quantile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), [0.025, 0.975])
        return float(gaps.mean()), float(low), float(high)

    def training_set(self, root: Path, fold: int) -> ImageSet:
        """What one fold's model learned from, as it was then."""
        others = [each for each in self.outcomes if each.fold != fold]
        examples = tuple(Example.placed(each.key, each.truth, mirrored=each.mirrored) for each in others)
        return ImageSet(root, self.scheme, examples, root.name)

    def to_bytes(self) -> bytes:
        saved = vars(self) | {
            "protocol": self.protocol.model_dump(),
            "scheme": self.scheme.model_dump(mode="json", exclude={"reference"}),
            "outcomes": [asdict(outcome) for outcome in self.outcomes],
        }
        return json.dumps(saved, default=np.ndarray.tolist).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            saved, outcomes = json.loads(data), []
            for each in saved["outcomes"]:
                arrays = {
                    name: np.array(each[name], float) for name in ("truth", "start", "points", "radius90")
                }
                outcomes.append(
                    Outcome(**each | arrays | {"key": Key(*each["key"]), "status": Status(each["status"])})
                )
            return cls(
                saved["title"],
                saved["recipe"],
                Protocol(**saved["protocol"]),
                Scheme(**saved["scheme"]),
                outcomes,
                saved["notes"],
            )
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise WorkbenchError("An evaluation kept in the project is damaged.") from error


def comparison_table(evaluations: Sequence[Evaluation]) -> tuple[list[str], list[list[str]]]:
    """The header and rows that the window, the report and the command line all show."""
    header = ["Recipe", "Mean (px)", "Median (px)", "Mean (% size)", "Failed (%)", "Lost (%)"]
    header += ["Area (of 1)", "Appear. (×10⁻³)", "Fit (ms)", "Less the first (px, 95% interval)"]
    rows = []
    for evaluation in evaluations:
        figures, gap = evaluation.summary(), evaluation.difference_from(evaluations[0])
        compared = "{:+.2f} ({:+.2f} to {:+.2f})".format(*gap) if gap else "other folds or points"
        rows.append(
            [
                evaluation.title,
                f"{figures['point_error_mean']:.2f}",
                f"{figures['point_error_median']:.2f}",
                f"{100 * figures['point_error_share_mean']:.2f}",
                f"{100 * figures['failed_share']:.1f}",
                f"{100 * figures['diverged_share']:.1f}",
                f"{figures['area_under_curve']:.3f}",
                f"{1000 * figures['appearance_error_mean']:.2f}",
                f"{1000 * figures['fit_seconds_median']:.1f}",
                "" if evaluation is evaluations[0] else compared,
            ]
        )
    width = len(header) - (len(evaluations) == 1)
    return header[:width], [row[:width] for row in rows]

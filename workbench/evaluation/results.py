"""What an evaluation found, and the figures that sum it up."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from workbench.data.example import State
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.evaluation import reliability, storage
from workbench.evaluation.contours import contours_of, curve_distances, overlaps
from workbench.evaluation.distances import Distance, parse_distances
from workbench.evaluation.outcome import FAILURE_SHARE, Outcome, mean_of_known
from workbench.evaluation.protocol import SWEPT, Member, Protocol
from workbench.morphometrics.units import PIXELS, Lengths

_BOOTSTRAP_DRAWS = 2000  # enough to fix the interval's ends to about 3% of its width


class ObjectCounts(NamedTuple):
    """How many objects a search of whole images found."""

    annotated: int  # the objects that people annotated
    found: int  # how many of those have a fit
    extra: int  # the fits that match no annotated object


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How well one recipe did on held-out images. `summary` gives its figures, and lost fits count in all of them."""

    title: str
    recipe: dict[str, dict[str, Any]]
    protocol: Protocol
    scheme: Scheme
    outcomes: Sequence[Outcome]
    notes: Sequence[str] = ()  # what a reader of the figures must know, then what training had to say
    members: Sequence[Member] = ()  # all that was trained on, which may be more than was scored
    census: ObjectCounts | None = None  # only if images hold several objects, and fits had no start
    test_set: str = ""  # the name of the images that were tested in place of folds, if any
    training_seconds: Sequence[float] = ()  # the CPU time of each fold's training
    unit: str = PIXELS  # of the images' scales

    def __repr__(self) -> str:
        errors = self.values("error")
        figures = f"mean error {errors.mean():.2f} px on {len(errors)} objects" if len(errors) else "no fits"
        return f"<Evaluation of {self.title}: {figures}; {self.describe()}>"

    def describe(self) -> str:
        """How the images were split and the fits were started, in a few words."""
        return self.protocol.describe(self.test_set)

    def with_scales(self, images: ImageSet) -> Self:
        """The evaluation with each image's scale taken from `images`, in the commonest of their units."""
        scored = {each.key for each in self.outcomes}
        examples = [each for each in images if each.key in scored and each.scale]
        lengths = Lengths.of(examples)
        sizes = {
            example.key: (width * example.aspect, width)
            for example, width in zip(examples, lengths.factors.tolist(), strict=True)
        }
        if lengths.unit == self.unit and sizes == {
            each.key: each.pixel_size for each in self.outcomes if np.isfinite(each.pixel_size[0])
        }:
            return self  # which keeps the figures that it has worked out
        outcomes = [replace(each, pixel_size=sizes.get(each.key, (np.nan, np.nan))) for each in self.outcomes]
        return replace(self, outcomes=outcomes, unit=lengths.unit)

    def values(self, name: str) -> np.ndarray:
        """An attribute of every outcome, as in `values("error")`."""
        return np.array([getattr(outcome, name) for outcome in self.outcomes])

    def errors(self, unit: str = PIXELS) -> np.ndarray:
        """Each outcome's mean error, in pixels or in the evaluation's own `unit`."""
        return self.values("error" if unit == PIXELS else "error_in_unit")

    def share_within(self, distance: Distance) -> dict[str, Any]:
        """The `share` of placed points whose fit is no farther off than a `distance` in a `unit`.

        A real length is measured on the images that have a scale. A point that has no fit is not within it.
        """
        limit = distance.measured_in(self.unit)
        in_pixels = limit.unit == PIXELS
        placed = np.isfinite(self.values("truth")[..., 0])
        if not in_pixels:
            placed &= np.isfinite(self.values("pixel_size")[:, :1])
        near = self.values("distances" if in_pixels else "distances_in_unit") <= limit.length
        return {"distance": limit.length, "unit": limit.unit, "share": float(near[placed].mean())}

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
    def curve_errors_in_unit(self) -> np.ndarray:
        """The same in the evaluation's unit; NaN for an image with no scale."""
        return np.array(
            [
                mean_of_known(
                    curve_distances(self.scheme, each.points * each.pixel_size, each.truth * each.pixel_size)
                )
                if np.isfinite(each.error_in_unit)
                else np.nan
                for each in self.outcomes
            ]
        )

    @cached_property
    def dice(self) -> np.ndarray:
        """The Dice coefficient (outcomes, closed outlines); NaN where a person did not place a whole outline."""
        return np.array([overlaps(self.scheme, each.points, each.truth) for each in self.outcomes])

    def summary(self, within: str | float = "") -> dict[str, Any]:
        """The figures by name, as "How models are evaluated" in the manual defines them, or None if they do not apply.

        `within` names distances, such as "2 mm" or "2, 4 px", for each of which the share of points that near is given.
        """
        errors = self.values("error")
        in_unit = self.values("error_in_unit")
        in_unit = in_unit[np.isfinite(in_unit)]
        shares = self.curve_errors / self.values("size")
        figures = {
            "point_error_mean": errors.mean(),
            "point_error_median": np.median(errors),
            "point_error_mean_in_unit": mean_of_known(in_unit),
            "point_error_median_in_unit": np.median(in_unit) if len(in_unit) else np.nan,
            "point_error_share_mean": self.values("share").mean(),
            "curve_error_mean": self.curve_errors.mean() if contours_of(self.scheme) else np.nan,
            "curve_error_mean_in_unit": mean_of_known(self.curve_errors_in_unit)
            if contours_of(self.scheme)
            else np.nan,
            "dice_mean": mean_of_known(self.dice),
            "failed_share": np.mean(shares > FAILURE_SHARE),
            "area_under_curve": np.maximum(1 - shares / FAILURE_SHARE, 0).mean(),
            "appearance_error_mean": self.values("appearance_error").mean(),
            **reliability.status_figures(self.outcomes),
            **reliability.point_figures(self.outcomes),
            "shape_variance_kept_share": self._shape_variance_kept,
            "fit_seconds_median": np.median(self.values("seconds")),
            "found_share": np.nan,
            "extra_share": np.nan,
        }
        if self.census:
            figures["found_share"] = self.census.found / self.census.annotated
            figures["extra_share"] = self.census.extra / (self.census.found + self.census.extra)
        counts = {
            "images": len(errors),
            "scaled_images": len(in_unit),
            "unit": self.unit if len(in_unit) else None,
            "placed_points": int(np.isfinite(self.values("distances")).sum()),
            "accepted_points": sum(member.example.count(State.ACCEPTED) for member in self.members),
        }
        outlines = [
            {"name": path.name, "dice_mean": _or_none(mean_of_known(self.dice[:, index]))}
            for index, path in enumerate(self.scheme.outlines)
        ]
        lists = {"outlines": outlines, "within": list(map(self.share_within, parse_distances(within)))}
        return counts | {name: _or_none(value) for name, value in figures.items()} | lists

    @cached_property
    def _shape_variance_kept(self) -> float:
        return reliability.shape_variance_kept(self.outcomes)

    def difference_from(self, other: "Evaluation", unit: str = PIXELS) -> tuple[float, float, float] | None:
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
        gaps = self.errors(unit) - other.errors(unit)
        groups = np.unique(self.values("group"), return_inverse=True)[1]
        sums = np.bincount(groups, gaps)
        counts = np.bincount(groups)
        draws = np.random.default_rng(0).integers(len(sums), size=(_BOOTSTRAP_DRAWS, len(sums)))
        low, high = np.quantile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), [0.025, 0.975])
        return float(gaps.mean()), float(low), float(high)

    def training_set(self, root: Path, fold: int) -> ImageSet:
        """The examples that one fold's model learned from, as they were then, with their images in `root`."""
        examples = self.protocol.training_examples(self.members, fold)
        return ImageSet(root, self.scheme, tuple(examples), root.name)

    def to_bytes(self) -> bytes:
        """The JSON that a project stores."""
        saved = {each.name: getattr(self, each.name) for each in fields(self)} | {
            "protocol": self.protocol.model_dump(),
            "scheme": self.scheme.model_dump(mode="json", exclude={"reference"}),
            "outcomes": [asdict(outcome) for outcome in self.outcomes],
            "members": [storage.saved_member(member) for member in self.members],
        }
        return json.dumps(saved, default=np.ndarray.tolist).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """What `to_bytes` wrote, in any project format."""
        try:
            saved = json.loads(data)
            if "members" not in saved:
                saved = storage.from_format_1(saved)
            return cls(
                saved["title"],
                saved["recipe"],
                Protocol(**saved["protocol"]),
                Scheme(**saved["scheme"]),
                [storage.read_outcome(each) for each in saved["outcomes"]],
                saved["notes"],
                [storage.read_member(each) for each in saved["members"]],
                ObjectCounts(*saved["census"]) if saved.get("census") else None,
                saved.get("test_set", ""),
                saved.get("training_seconds", ()),
                saved.get("unit", PIXELS),
            )
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise WorkbenchError("An evaluation kept in the project is damaged.") from error


def _or_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)

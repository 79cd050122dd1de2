"""A trained model, and the fits that it makes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from workbench.appearance.identity import Identity
from workbench.appearance.model import Appearance
from workbench.contracts.component import Arrays, errors_attributed_to
from workbench.contracts.search import Step
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.pins import Pins
from workbench.geometry.pose import object_size, reflected, transform
from workbench.geometry.procrustes import align
from workbench.geometry.sampling import as_image
from workbench.geometry.shape_prior import ShapePrior
from workbench.modelling.calibration import Calibration
from workbench.modelling.crops import fingerprint, overlaps
from workbench.modelling.pyramid import Pyramid
from workbench.modelling.recipe import Recipe
from workbench.modelling.search import Searcher, Track

PinsLike = Mapping[int, Sequence[float] | np.ndarray] | Pins | None

_DOUBTFUL, _LOST = 0.4, 0.6  # of mismatch
_LOST_RADIUS = 0.25  # of the object's size


class Status(StrEnum):
    OK = "ok"
    DOUBTFUL = "doubtful"
    DIVERGED = "diverged"  # the search left the object, or never reached it
    NOT_FOUND = "not found"  # with no start, nothing in the image fitted


@dataclass(frozen=True)
class Fit:
    """Where a model puts the landmarks, and how sure it is."""

    points: np.ndarray  # (n, 2) as (row, column)
    status: Status
    radius90: np.ndarray  # (n,), in pixels; 0 at exact pins
    doubt: float  # the mean radius90, as a percentage of the object's size
    mismatch: float  # 0 for a usual image, 1 where the object is not there
    start: np.ndarray
    log_likelihoods: np.ndarray  # of each texture component that was tried
    _posed_steps: Sequence[tuple[np.ndarray, Step]] = field(repr=False)

    @cached_property
    def steps(self) -> list[Step]:
        """The search that won, iteration by iteration, in the image's coordinates."""
        return [Step(transform(pose, step.points), step.figures) for pose, step in self._posed_steps]

    @property
    def lost(self) -> bool:
        return self.status in (Status.DIVERGED, Status.NOT_FOUND)


@dataclass(frozen=True)
class Model:
    """It keeps no state between fits, so one model serves many threads."""

    scheme: Scheme
    recipe: Recipe
    prior: ShapePrior
    appearance: Appearance
    pyramid: Pyramid
    locator: Arrays
    calibration: Calibration
    identity: Identity | None
    fingerprints: np.ndarray
    notes: Sequence[str]  # what training had to say

    def fit(
        self,
        pixels: np.ndarray,
        start: ArrayLike | None = None,
        pins: PinsLike = None,
        mirrored: bool = False,
    ) -> Fit:
        """Fit a 2-D or RGB image from `start` (n, 2), or else from wherever the object is found.

        `pins` is {landmark index: (row, column)}. `mirrored` says that the image shows the object's mirror image.
        """
        image, pins = as_image(pixels), self._checked_pins(pins)
        start = None if start is None else self._checked_start(start, image.shape)
        if not mirrored:
            return self._fit(image, start, pins)
        flip = np.array([[1, 0, 0], [0, -1, image.shape[1] - 1], [0, 0, 1]], dtype=np.float64)
        fit = self._fit(
            as_image(image[:, ::-1]), None if start is None else transform(flip, start), pins.moved(flip)
        )
        return replace(
            fit,
            points=transform(flip, fit.points),
            start=transform(flip, fit.start),
            _posed_steps=[(flip @ pose, step) for pose, step in fit._posed_steps],
        )

    def track(
        self, pixels: np.ndarray, previous: np.ndarray | None, pins: PinsLike = None, mirrored: bool = False
    ) -> Fit:
        """Fit a frame from the points of the one before, and search afresh if that loses the object."""
        if previous is None or not overlaps(previous, pixels.shape):
            return self.fit(pixels, None, pins, mirrored)
        followed = self.fit(pixels, previous, pins, mirrored)
        if followed.status is Status.OK:
            return followed
        return min(self.fit(pixels, None, pins, mirrored), followed, key=_rank)

    def start_from(
        self, known: Mapping[int, Sequence[float] | np.ndarray], mirrored: bool = False
    ) -> np.ndarray:
        """A start in closed form from two or more known points."""
        pins, flip = self._checked_pins(known), np.diag([1.0, -1.0 if mirrored else 1.0, 1.0])
        if not _gives_pose(pins):
            raise WorkbenchError("A start needs two known points or more, at different places.")
        return transform(flip, self.prior.through(pins.moved(flip)))

    def complete(self, points: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """`points` with each NaN filled in from the shape prior."""
        return reflected(self.prior.complete(reflected(points, mirrored)), mirrored)

    def classify(self, pixels: np.ndarray, points: np.ndarray, mirrored: bool = False) -> str:
        """The class of the object at `points`."""
        if not self.identity:
            raise WorkbenchError(
                "This model knows no classes; train it with identity.label or identity.pattern set."
            )
        return self.identity.classify(self.appearance.interpret(pixels, points, mirrored).combined)

    def trained_on(self, pixels: np.ndarray) -> bool:
        return fingerprint(pixels) in self.fingerprints

    def save(self, path: Path | str) -> None:
        from workbench.modelling.model_file import save_model  # which imports this module

        save_model(self, Path(path))

    def _fit(self, image: np.ndarray, start: np.ndarray | None, pins: Pins) -> Fit:
        searcher = Searcher(self.recipe, self.prior, self.pyramid)

        def search(begin: np.ndarray, failure: Status) -> Fit:
            begin = self.prior.pull(begin, pins)
            return self._judge(searcher.search(image, begin, pins), begin, pins, failure)

        if start is not None:
            return search(self.prior.complete(start), Status.DIVERGED)
        fits = [search(each, Status.NOT_FOUND) for each in self._locate(image, pins)]
        # The locator's own order breaks near ties.
        best = min(enumerate(fits), key=lambda pair: (pair[1].lost, pair[1].mismatch + 0.05 * pair[0]))[1]
        # A locator's grid of poses is coarse, and the winner's own pose is a better start.
        again = search(align(self.prior.mean, best.points), Status.NOT_FOUND)
        return best if again.lost or again.mismatch > best.mismatch + 0.05 else again

    def _locate(self, image: np.ndarray, pins: Pins) -> list[np.ndarray]:
        with errors_attributed_to(self.recipe.locator):
            starts = [np.array(each, np.float64) for each in self.recipe.locator.locate(self.locator, image)]
            if not starts or not all(
                each.shape == self.prior.mean.shape and np.isfinite(each).all() for each in starts
            ):
                raise ValueError(
                    f"`locate` must return at least one start, each finite and {self.prior.mean.shape}"
                )
        if len(pins):
            starts = [each + (pins.positions - each[pins.indices]).mean(axis=0) for each in starts]
        return [self.prior.through(pins), *starts] if _gives_pose(pins) else starts

    def _judge(self, track: Track, start: np.ndarray, pins: Pins, failure: Status) -> Fit:
        certainty, size = track.certainty or self.calibration.certainty(track), object_size(start)
        radii, status = (
            certainty.radius90.copy(),
            Status.DOUBTFUL if certainty.mismatch > _DOUBTFUL else Status.OK,
        )
        if track.diverged or certainty.mismatch > _LOST:
            radii, status = np.maximum(radii, _LOST_RADIUS * size), failure
        if len(pins):
            radii[pins.exact().indices] = 0
        doubt = 100 * float(radii.mean()) / size
        return Fit(
            track.points, status, radii, doubt, certainty.mismatch, start, track.log_likelihoods, track.steps
        )

    def _checked_pins(self, pins: PinsLike) -> Pins:
        try:
            pins = pins if isinstance(pins, Pins) else Pins.at(pins or {})
        except (ValueError, TypeError) as error:
            raise WorkbenchError("Pins must be {landmark index: (row, column)}.") from error
        if len(pins) and not (
            np.isfinite(pins.positions).all()
            and 0 <= pins.indices.min() <= pins.indices.max() < len(self.scheme)
        ):
            raise WorkbenchError(f"Pins need finite positions, and indices from 0 to {len(self.scheme) - 1}.")
        return pins

    def _checked_start(self, start: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
        points = np.array(start, np.float64, order="C")
        if points.shape != self.prior.mean.shape:
            raise WorkbenchError(
                f"The start must be {len(self.scheme)} points as (row, column), not {points.shape}."
            )
        points[~np.isfinite(points).all(axis=1)] = np.nan
        if not object_size(points) >= 1:
            raise WorkbenchError("The start needs two points or more, over a pixel apart.")
        if not overlaps(points, shape):
            raise WorkbenchError(f"The start lies wholly outside the {shape[1]}×{shape[0]} image.")
        return points


def _gives_pose(pins: Pins) -> bool:
    return len(pins) > 1 and object_size(pins.positions) > 0


def _rank(fit: Fit) -> tuple[bool, float]:
    return fit.lost, fit.mismatch

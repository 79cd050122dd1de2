"""The steps from a start to a result: estimate, refine and calibrate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from workbench.contracts.component import Arrays, arrays_in, join_arrays, numbered_arrays
from workbench.contracts.estimate import CORRELATION, PRESENCE, Estimate, Signs
from workbench.contracts.image import PreparedImage
from workbench.contracts.search import Start, Step
from workbench.contracts.training import Scene
from workbench.geometry.pins import Pins
from workbench.geometry.pose import make_pose, object_size, pose_scale, transform
from workbench.geometry.shape_prior import ShapePrior
from workbench.geometry.upright import stand_upright
from workbench.model.calibration import UNEXPLAINED, Calibration
from workbench.model.leaders import Leaders
from workbench.model.patches import patch_correlations
from workbench.model.recipe import Recipe
from workbench.model.search import Search, TrainedEstimator, TrainedFitter
from workbench.model.sides import BodySides

_WILD_SCALING = 2  # a search that grows or shrinks the shape by this factor has left the object


class Part(NamedTuple):
    """Landmarks that are refined together. An object is one part, and a scene may have several, or none."""

    landmarks: np.ndarray  # (k,), in rising order
    fitter: TrainedFitter


class Finish(NamedTuple):
    """What is done to the fitter's result. A model file uses these names."""

    shares: np.ndarray  # (m,): how much of each landmark's place is the estimate's, and not the fitter's
    # Every regressor leans toward the mean shape, which would understate how specimens differ. So a point's
    # departure from it is enlarged by the first of these, but by no more than the second times its radius90, and
    # the third times the object's size.
    expansion: np.ndarray
    templates: np.ndarray  # (m, length): the mean patches, for a fitter that has no correlation of its own


@dataclass(frozen=True)
class Pipeline:
    """All that follows the locator.

    It fits m of the scheme's n landmarks: not those that `sides` says are never seen, or that follow the `leaders`.
    """

    prior: ShapePrior  # of the m
    estimator: TrainedEstimator | None
    parts: Sequence[Part]
    finish: Finish
    calibration: Calibration
    scene: Scene | None = None
    sides: BodySides | None = None
    leaders: Leaders | None = None

    @property
    def refines(self) -> bool:
        """Whether its fitter is a `Refiner`."""
        return all(part.fitter.refines for part in self.parts)

    def search(
        self, image: PreparedImage, start: Start, pins: Pins, slack: float, steered: bool = True
    ) -> Search:
        """Estimate and refine from `start`. Unless the pins have `steered` that, they only correct the result.

        The estimator looks again if the object lies more than `slack` object sizes from where it first looked.
        """

        def run(start: Start, pins: Pins) -> Search:
            steering = pins if steered else pins.subset(np.arange(0))
            if len(steering):
                pulled = self.prior.pull(start.points, pins, start.mirrored)
                start = Start.at(pulled, self.prior.mean, start.mirrored)
            estimate = self._estimate(image, start, steering, slack)
            found = self._refine(
                image, estimate.points if estimate else start.points, start, steering, estimate
            )
            return self._with_pins(found, pins, start.mirrored)

        return self._led(run, start, pins)

    def estimate(self, image: PreparedImage, start: Start) -> Estimate | None:
        """The estimate alone, from one look. It is None if there is no estimator."""
        if not self.estimator:
            return None

        def run(start: Start, pins: Pins) -> Search:
            found = self._estimate(image, start, pins, np.inf)
            assert found
            return Search([], found.points, self.calibration.certainty(found.signs, 1), found)

        return self._led(run, start, Pins.at({})).estimate

    def follow(self, image: PreparedImage, start: Start, estimate: Estimate | None) -> Search:
        """Refine a start that is nearly right. Of the `estimate`, if there is one, only the signs are used."""
        signs = estimate.signs if estimate else {}
        for subset in self._subsets():
            signs = {name: sign[subset.chosen(start.mirrored)] for name, sign in signs.items()}

        def run(start: Start, pins: Pins) -> Search:
            return self._refine(image, start.points, start, pins, None, signs, following=True)

        return replace(self._led(run, start, Pins.at({})), estimate=estimate)

    def fitter_leads(self, landmarks: np.ndarray) -> bool:
        """Whether the fitter has more say than the estimate, on average, in where these landmarks end."""
        return bool(self.finish.shares[landmarks].mean() < 0.5)

    def size_of(self, points: np.ndarray, shape: tuple[int, ...], mirrored: bool = False) -> float:
        """The length that errors are measured in: the size of the object at `points` (m, 2) when it is upright."""
        if self.scene:
            return self.scene.size_in(shape)
        pose, upright = stand_upright(self.prior.mean, points, mirrored)
        return object_size(upright) * pose_scale(pose)

    def to_arrays(self) -> dict[str, Arrays]:
        """Its sections of a model file."""
        parts = [{"landmarks": part.landmarks, **part.fitter.prior.to_arrays()} for part in self.parts]
        layout = {
            "prior": self.prior.to_arrays(),
            "parts": join_arrays(parts),
            "scene": {name: np.array(value) for name, value in vars(self.scene).items()}
            if self.scene
            else {},
            "sides": self.sides._asdict() if self.sides else {},
            "leaders": self.leaders._asdict() if self.leaders else {},
        }
        return {
            "layout": join_arrays(layout),
            "estimator": self.estimator.arrays if self.estimator else {},
            "fitter": join_arrays([part.fitter.arrays for part in self.parts]),
            "finish": self.finish._asdict(),
            "calibration": self.calibration.to_arrays(),
        }

    @classmethod
    def from_arrays(cls, recipe: Recipe, sections: Mapping[str, Arrays]) -> Self:
        """The inverse of `to_arrays`."""
        prior, parts, scene, sides, leaders = (
            arrays_in(sections["layout"], name) for name in ("prior", "parts", "scene", "sides", "leaders")
        )
        return cls(
            ShapePrior.from_arrays(prior),
            TrainedEstimator(recipe, sections["estimator"]) if sections["estimator"] else None,
            [
                Part(
                    part["landmarks"],
                    TrainedFitter(
                        recipe, ShapePrior.from_arrays(part), arrays_in(sections["fitter"], str(index))
                    ),
                )
                for index, part in enumerate(numbered_arrays(parts))
            ],
            Finish(**sections["finish"]),
            Calibration.from_arrays(sections["calibration"]),
            Scene(tuple(scene["frame"].tolist()), float(scene["size"])) if scene else None,
            BodySides(**sides) if sides else None,
            Leaders(**leaders) if leaders else None,
        )

    def _subsets(self) -> list[BodySides | Leaders]:
        """What narrows the scheme's landmarks to the m, in turn."""
        return [each for each in (self.sides, self.leaders) if each]

    def _led(self, run: Callable[[Start, Pins], Search], start: Start, pins: Pins) -> Search:
        """A `run` of the m landmarks, as a search of all n that ends on the exact pins."""

        def posed_anew(start: Start, pins: Pins) -> Search:
            return run(Start.at(start.points, self.prior.mean, start.mirrored), pins)

        led: Callable[[Start, Pins], Search] = posed_anew if self._subsets() else run
        for subset in reversed(self._subsets()):
            led = partial(subset.lead, led)
        found = led(start, pins)
        if len(pins):
            exact = pins.exact()
            found.points[exact.indices] = exact.positions
        return found

    def _estimate(self, image: PreparedImage, start: Start, pins: Pins, slack: float) -> Estimate | None:
        if not self.estimator:
            return None
        if self.scene:
            start = whole_scene(self.scene, self.prior.mean, image.shape)
        found = self.estimator.estimate(image, start, pins, slack)
        return replace(found, shows=self.calibration.shows(found.signs))

    def _refine(
        self,
        image: PreparedImage,
        rough: np.ndarray,
        start: Start,
        pins: Pins,
        estimate: Estimate | None,
        signs: Signs | None = None,
        following: bool = False,
    ) -> Search:
        """Run each part's fitter from the `rough` points (m, 2), and judge the result."""
        mirrored = start.mirrored
        signs = dict(estimate.signs if estimate else signs or {})
        steps = (
            [Step(rough, {"Likeness to the network": float(np.mean(signs[PRESENCE]))})] if estimate else []
        )
        points = np.array(rough, np.float64, order="C")
        for landmarks, fitter in self.parts:
            own_start = start
            if estimate or len(landmarks) < len(points):
                own_start = Start.at(rough[landmarks], fitter.prior.mean, mirrored)
            for step in fitter.search(image, own_start, _pins_on(landmarks, pins), following):
                if len(landmarks) == len(points):
                    steps.append(step)
                else:
                    steps.append(replace(step, points=_with(points, landmarks, step.points)))
            points = np.array(steps[-1].points, np.float64, order="C")
            for name, sign in step.signs.items():
                signs[name] = _with(signs.get(name, np.full(len(points), np.nan)), landmarks, sign)
        points += self.finish.shares[:, None] * (rough - points)

        last = steps.pop() if steps else Step(points)
        signs |= core_signs(image, last, self.finish.templates, self.prior.mean, mirrored)
        certainty = last.certainty or self.calibration.certainty(
            signs, self.size_of(points, image.shape, mirrored)
        )
        diverged = last.diverged
        if self.refines and not self.scene:
            pose, _ = stand_upright(self.prior.mean, points, mirrored)
            points += self._expansion(points, pose, certainty.radius90)
            diverged |= not 1 / _WILD_SCALING < pose_scale(pose) / pose_scale(start.pose) < _WILD_SCALING
        steps.append(replace(last, points=points.copy(), signs=signs, diverged=diverged))
        return Search(steps, points, certainty, estimate)

    def _expansion(self, points: np.ndarray, pose: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """Moves (m, 2) away from the mean shape. A point that is well known was not pulled far, so it moves little."""
        share, of_radius, of_size = self.finish.expansion.tolist()
        moves = share * (points - transform(pose, self.prior.mean))
        longest = np.minimum(of_radius * radii, of_size * pose_scale(pose))
        return moves * np.minimum(1, longest / (np.hypot(*moves.T) + 1e-12))[:, None]

    def _with_pins(self, search: Search, pins: Pins, mirrored: bool) -> Search:
        """The search once the pins have corrected it. A pin moves only the points of its own part."""
        if not len(pins):
            return search
        points = search.points.copy()
        radii = np.array(search.certainty.radius90, np.float64)
        points[pins.indices] = pins.positions
        for landmarks, fitter in self.parts:
            # Where the fitter has little say in the result, it does not know how the errors go together.
            if len(own := _pins_on(landmarks, pins)) and self.fitter_leads(landmarks):
                moved = fitter.follow_pins(search.points[landmarks], radii[landmarks], own, mirrored)
                points[landmarks], radii[landmarks] = moved
        exact = pins.exact()
        points[exact.indices] = exact.positions
        return replace(search, points=points, certainty=replace(search.certainty, radius90=radii))


def whole_scene(scene: Scene, mean_shape: np.ndarray, shape: tuple[int, ...]) -> Start:
    """The start for a scene in an image of this shape. It gives the scale; the landmarks may be anywhere."""
    pose = make_pose(scene.size_in(shape), shift=np.divide(shape[:2], 2))
    return Start(transform(pose, mean_shape), pose)


def core_signs(
    image: PreparedImage, last: Step, templates: np.ndarray, mean_shape: np.ndarray, mirrored: bool
) -> Signs:
    """The signs that any fitter has: its residual if it gives one, and if there are `templates`, the patches' match."""
    signs = {}
    if last.residual is not None:
        signs[UNEXPLAINED] = np.full(len(mean_shape), last.residual)
    if templates.size and not last.certainty and CORRELATION not in last.signs:
        signs[CORRELATION] = patch_correlations(image.pixels, last.points, mean_shape, templates, mirrored)
    return signs


def _with(whole: np.ndarray, landmarks: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A copy of `whole` (m, ...) in which these `landmarks` have other `values`."""
    changed = whole.copy()
    changed[landmarks] = values
    return changed


def _pins_on(landmarks: np.ndarray, pins: Pins) -> Pins:
    """The pins on some `landmarks`, numbered among those."""
    if not len(pins):
        return pins
    own = pins.subset(np.isin(pins.indices, landmarks))
    return replace(own, indices=np.searchsorted(landmarks, own.indices))

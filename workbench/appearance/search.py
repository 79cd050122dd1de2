"""What every `Fitter` needs around its own steps: the pose, the pyramid, stopping, and the mixture's components."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from pydantic import InstanceOf

from workbench.appearance.fitter import Fitter
from workbench.appearance.learning import LevelLearner
from workbench.appearance.level import Level
from workbench.appearance.options import AppearanceRecipe
from workbench.appearance.pyramid import Pyramid, TrainedLevel
from workbench.contracts.component import Arrays
from workbench.contracts.image import PreparedImage
from workbench.contracts.search import Certainty, GeneralFitter, Start, Step
from workbench.contracts.training import Detail, TrainingSet
from workbench.geometry.pins import Pins
from workbench.geometry.pose import pose_scale, transform
from workbench.geometry.sampling import brief_kernel
from workbench.geometry.shape_prior import ShapePrior
from workbench.geometry.upright import stand_upright
from workbench.parallel import map_on_cores

_WORTH_THREADS = 0.005  # seconds for one component; on a shorter search, threads cost more than they save
# A multiple of the finest level's tolerance, as a coarse level only has to start the next one well.
_COARSE_TOLERANCE = 2
_WILD_STEP = 2  # object sizes; a search that moves a point farther than this in one step has diverged
_WILD_SCALING = 2  # so has one whose shape grows or shrinks by this factor within a level
# A search that leaves more than this share of the texture's variance unexplained is tried again without the rim.
# A lower share costs time on good fits, and a higher one leaves more fits in the wrong place.
_MUCH_UNEXPLAINED = 0.2
# A finer level sees less around the object's edge, and on a plain object it can shrink away from there. So if it
# moves the result of a level with a rim by more than this many of its own pixels, on average, its steps are undone.
# With fewer pixels, real refinements are undone too.
_MOST_DRIFT = 2.5


class AppearanceSearch(GeneralFitter):
    """Runs a `Fitter` down a pyramid, for each texture component, and keeps the likeliest result."""

    fitter: InstanceOf[Fitter]
    recipe: InstanceOf[AppearanceRecipe]

    def detail(self) -> Detail:
        """The finest level's size, and colour if the feature reads it."""
        return Detail(self.recipe.search.size, self.recipe.feature.colour)

    def train(self, examples: TrainingSet) -> Arrays:
        """Learn each level's appearance model, and the fitter's arrays on top."""
        return Pyramid.learn(self.fitter, LevelLearner.shared(self.recipe, examples)).to_arrays()

    def unpack(self, arrays: Arrays) -> Pyramid:
        """The pyramid, built once, so that its levels can cache what they compute from their arrays."""
        return Pyramid.from_arrays(arrays, self.recipe.feature)

    def search(self, arrays: Pyramid, image: PreparedImage, start: Start, pins: Pins) -> Iterator[Step]:
        """The steps of the likeliest texture component. The last step carries the texture's residual."""
        options = self.recipe.search
        descent = _Descent(self.fitter, options.tolerance, arrays.prior, image.pixels, pins, start.mirrored)
        best, log_likelihoods = self._likeliest(arrays, descent, start)
        if arrays.rimless and (best.diverged or best.unexplained > _MUCH_UNEXPLAINED):
            # The rim misleads where the surroundings are unlike those in training, as beside a turned head.
            second, its_likelihoods = self._likeliest(arrays.rimless, descent, start)
            if descent.is_better(second, best):
                return second.finished(its_likelihoods)
        return best.finished(log_likelihoods)

    def _likeliest(
        self, pyramid: Pyramid, descent: "_Descent", start: Start
    ) -> tuple["_Path", np.ndarray | None]:
        """The path of the component that wins, and if there are several, the log-likelihood of each."""
        iterations = self.recipe.search.iterations
        opening_budget = iterations * len(pyramid.opening) // (len(pyramid.opening) + 1)
        opened = descent.through(pyramid.opening, _Path(start.points), opening_budget)

        def follow(branch: Sequence[TrainedLevel]) -> _Path:
            return descent.through(branch, opened, iterations - len(opened.steps))

        began = time.perf_counter()
        first = follow(pyramid.branches[0])
        if len(pyramid.branches) == 1:
            return first, None
        spread = map_on_cores if time.perf_counter() - began > _WORTH_THREADS else map
        paths = [first, *spread(follow, pyramid.branches[1:])]
        log_likelihoods = np.array([path.log_likelihood() for path in paths])
        return paths[int(log_likelihoods.argmax())], log_likelihoods


@dataclass(frozen=True)
class _Path:
    """A search so far."""

    points: np.ndarray  # in the image
    steps: Sequence[Step] = ()  # also in the image's coordinates
    certainty: Certainty | None = None  # the fitter's own, if its last step had one
    diverged: bool = False
    level: Level | None = None
    settled: bool = False  # whether its last level ended because the points had stopped moving
    rimmed: Level | None = None  # the coarsest level with a rim that it has passed through
    texture: np.ndarray | None = None  # under the last step's points; sampled only when the search ends

    @cached_property
    def unexplained(self) -> float:
        """The share of the texture's variance that the model cannot rebuild."""
        assert self.level and self.texture is not None
        return _unexplained(self.level, self.texture)

    def log_likelihood(self) -> float:
        """How likely the final texture is under this path's component; −inf if the search diverged."""
        if self.diverged or not self.level or self.texture is None:
            return -np.inf
        return float(self.level.texture.log_likelihood(self.texture))

    def finished(self, log_likelihoods: np.ndarray | None) -> Iterator[Step]:
        """The steps, ending on the result."""
        yield from self.steps[:-1]
        figures = self.steps[-1].figures if self.steps else {}
        yield Step(self.points, figures, self.certainty, self.unexplained, self.diverged, log_likelihoods)


@dataclass(frozen=True)
class _Descent:
    """One image's search, level by level."""

    fitter: Fitter
    tolerance: float  # in a level's pixels
    prior: ShapePrior
    pixels: np.ndarray
    pins: Pins
    mirrored: bool

    def through(self, levels: Sequence[TrainedLevel], path: _Path, budget: int) -> _Path:
        """`path`, continued through `levels` for about `budget` iterations."""
        limit = len(path.steps) + budget
        for index, trained in enumerate(levels):
            if path.diverged:
                break
            # Iterations that a level does not use pass to the finer levels.
            share = max(1, (limit - len(path.steps)) // (len(levels) - index))
            path = self._at_level(trained, path, share, last=index == len(levels) - 1)
        return path

    def is_better(self, path: _Path, than: _Path) -> bool:
        """Whether a path's result is better than that of one through levels with a rim.

        Both are judged at the coarsest of those. Without a rim, a fit that has shrunk into a plain area looks best,
        and at a finer level, a fit that is a little off the edge looks as bad as a lost one.
        """
        level = than.rimmed
        if path.diverged or than.diverged or level is None:
            return path.log_likelihood() > than.log_likelihood()
        views = (level.view(self.pixels, each.points, self.mirrored) for each in (path, than))
        ours, theirs = (_unexplained(level, view.texture(view.points)) for view in views)
        return ours < theirs

    def _at_level(self, trained: TrainedLevel, path: _Path, budget: int, last: bool) -> _Path:
        level = trained.level
        view = level.view(self.pixels, path.points, self.mirrored)
        points = view.points
        shapes = []
        figures = []
        certainty = None
        tolerance = self.tolerance if last else _COARSE_TOLERANCE * self.tolerance
        diverged = False
        settled = False
        # A level with a rim of its own may go on with a search that ran out of iterations.
        is_refining = path.rimmed is not None and (path.settled or not level.frame.has_rim)
        most_drift = _MOST_DRIFT if is_refining else math.inf
        search = self.fitter.search(level, trained.arrays, view, self.pins.moved(view.from_image))
        for step in islice(search, budget):
            if step.points.shape != points.shape:
                raise ValueError(f"a step must hold {points.shape} points, not {step.points.shape}")
            proposed = np.array(step.points, np.float64, order="C")
            moved, drift = _moves(view.points, points, proposed)
            if math.isnan(moved):
                raise ValueError("a step holds NaN")
            if step.diverged or moved > _WILD_STEP * level.size:
                diverged = True
                break
            points = view.points if drift > most_drift else proposed
            shapes.append(points)
            figures.append(step.figures)
            certainty = step.certainty
            settled = moved < tolerance
            if settled or drift > most_drift:
                break
        pose, _ = stand_upright(level.frame.landmarks, points)
        if not 1 / _WILD_SCALING < pose_scale(pose) < _WILD_SCALING:
            diverged = True

        # One product for all steps: a call for each would cost the quickest fitters nearly as much as a step.
        *shapes, found = transform(view.to_image, np.array([*shapes, points]))
        steps = [*path.steps, *map(Step, shapes, figures)]
        if certainty:
            certainty = Certainty(certainty.radius90 * pose_scale(view.to_image), certainty.mismatch)
        if not self.fitter.solves_pins:
            found = self.prior.pull(found, self.pins, self.mirrored)
        texture = view.texture(points) if last or diverged else None
        rimmed = path.rimmed or (level if level.frame.has_rim else None)
        return _Path(found, steps, certainty, diverged, level, settled, rimmed, texture)


def _unexplained(level: Level, texture: np.ndarray) -> float:
    """The mean square of a texture's residual, by Pythagoras, which is quicker than rebuilding the texture."""
    centred = texture - level.texture.mean
    explained = level.texture.basis @ centred
    return max(float(centred @ centred - explained @ explained), 0) / len(centred)


@brief_kernel
def _moves(first: np.ndarray, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
    """How far the points `after` (n, 2) have come.

    Returns the largest change of a coordinate from `before`, which is NaN if any is, and the mean distance from `first`.
    """
    largest = 0.0
    total = 0.0
    for i in range(len(before)):
        for axis in range(2):
            move = abs(after[i, axis] - before[i, axis])
            if move > largest or move != move:
                largest = move
        total += math.sqrt((after[i, 0] - first[i, 0]) ** 2 + (after[i, 1] - first[i, 1]) ** 2)
    return largest, total / len(before)

"""The one search loop: pose, pyramid, stopping and mixture components, around any fitter."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from workbench.contracts.component import errors_attributed_to
from workbench.contracts.level import Level
from workbench.contracts.search import Certainty, Step
from workbench.geometry.pins import Pins
from workbench.geometry.pose import pose_scale, similarity, transform
from workbench.geometry.sampling import kernel
from workbench.geometry.shape_prior import ShapePrior
from workbench.modelling.pyramid import Pyramid, Stage
from workbench.modelling.recipe import Recipe
from workbench.parallel import map_on_cores

_WORTH_THREADS = 0.005  # seconds
_MOST_STEPS = 1000  # of a fitter that keeps its own schedule


@dataclass(frozen=True)
class Track:
    """A search so far. Points are the image's; each step is kept with the pose that takes it there."""

    points: np.ndarray
    steps: Sequence[tuple[np.ndarray, Step]] = ()
    diverged: bool = False
    certainty: Certainty | None = None  # the fitter's own, in the image's pixels
    level: Level | None = None
    texture: np.ndarray | None = None  # under the last step, unless the fitter has no use for it
    log_likelihoods: np.ndarray = field(default_factory=lambda: np.zeros(1))  # of each component's own fit

    def unexplained(self) -> float:
        """The share of the texture's variance that the texture model leaves over."""
        assert self.level and self.texture is not None
        residual = self.level.texture.residual(self.texture)
        return float(residual @ residual) / len(residual)


@dataclass(frozen=True)
class Searcher:
    recipe: Recipe
    prior: ShapePrior
    pyramid: Pyramid

    def search(self, image: np.ndarray, start: np.ndarray, pins: Pins) -> Track:
        """Fit every texture component from `start`, and keep the most likely."""
        opening, branches = self.pyramid.opening, self.pyramid.branches
        budget = self.recipe.search.iterations
        track = self._descend(opening, image, Track(start), pins, budget * len(opening) // (len(opening) + 1))

        def follow(branch: Sequence[Stage]) -> Track:
            return self._descend(branch, image, track, pins, budget - len(track.steps))

        began = time.perf_counter()
        best = follow(branches[0])
        if len(branches) > 1:
            # Threads cost more than they save on a search of a millisecond or two.
            spread = map_on_cores if time.perf_counter() - began > _WORTH_THREADS else map
            tracks = [best, *spread(follow, branches[1:])]
            scores = np.array([_log_likelihood(each) for each in tracks])
            best = replace(tracks[int(scores.argmax())], log_likelihoods=scores)
        return replace(best, points=self.prior.pull(best.points, pins.exact())) if len(pins) else best

    def _descend(
        self, stages: Sequence[Stage], image: np.ndarray, track: Track, pins: Pins, budget: int
    ) -> Track:
        spent = len(track.steps)
        for index, stage in enumerate(stages):
            if track.diverged:
                break
            # What a level leaves unspent passes to the finer ones.
            share = max(1, (budget + spent - len(track.steps)) // (len(stages) - index))
            track = self._search_level(stage, image, track, pins, share, last=index == len(stages) - 1)
        return track

    def _search_level(
        self, stage: Stage, image: np.ndarray, track: Track, pins: Pins, budget: int, last: bool
    ) -> Track:
        fitter, level = self.recipe.fitter, stage.level
        view = level.view(image, track.points)
        points, steps, certainty = view.points, list(track.steps), None
        # A coarse level need only come within reach of the next.
        tolerance = -1.0 if fitter.own_pyramid else self.recipe.search.tolerance * (1 if last else 2)
        diverged = False
        with errors_attributed_to(fitter):
            search = fitter.search(level, stage.arrays, view, pins.moved(view.from_image))
            for step in islice(search, _MOST_STEPS if fitter.own_pyramid else budget):
                if step.points.shape != points.shape:
                    raise ValueError(f"a step must hold {points.shape} points, not {step.points.shape}")
                proposed = np.array(step.points, np.float64, order="C")
                moved = _largest_move(points, proposed)
                if math.isnan(moved):
                    raise ValueError("a step holds NaN")
                if diverged := moved > 2 * level.size:
                    break
                points, certainty = proposed, step.certainty
                steps.append((view.to_image, Step(points, step.figures)))
                if moved < tolerance:
                    break
        if not 0.5 < pose_scale(similarity(level.frame.landmarks, points)) < 2:
            diverged = True
        found = transform(view.to_image, points)
        if not fitter.solves_pins:
            found = self.prior.pull(found, pins)
        if certainty:
            certainty = Certainty(certainty.radius90 * pose_scale(view.to_image), certainty.mismatch)
        judged = (last or diverged) and (not certainty or len(self.pyramid.branches) > 1)
        return Track(found, steps, diverged, certainty, level, view.texture(points) if judged else None)


def _log_likelihood(track: Track) -> float:
    if track.diverged or not track.level or track.texture is None:
        return -np.inf
    return float(track.level.texture.log_likelihood(track.texture))


@kernel
def _largest_move(before: np.ndarray, after: np.ndarray) -> float:
    """Along either axis; NaN if there is one."""
    return float(np.abs(after - before).max())

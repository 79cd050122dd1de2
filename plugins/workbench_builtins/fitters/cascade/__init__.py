"""The default fitter: a coarse-to-fine cascade that joins local, whole-object and shape evidence.

With an encoder, the network's heat maps (`workbench_builtins.heatmaps`) take the place of the coarsest stages.
Searching: `features` describes an image at one scale, `stage` turns that into a step, and `certainty`
turns the steps' diagnostics into error bars.
Of hundreds of landmarks, it moves only some `leaders`.
Training: `learning` makes each stage in turn. It draws samples (`sampling`), fits regressors to them
(`regression`), and weighs their evidence (`weighing`) by running the search on held-out images (`trials`).
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import Field

from workbench.api import (
    Arrays,
    Detail,
    GeneralFitter,
    Pins,
    PreparedImage,
    Start,
    Step,
    TrainingSet,
    arrays_in,
    invert,
    join_arrays,
    numbered_arrays,
    object_size,
    pose_scale,
    similarity,
    transform,
)
from workbench.api import Estimate as Candidates
from workbench_builtins.fitters.cascade.certainty import ErrorModel, summarise
from workbench_builtins.fitters.cascade.features import FeatureMap
from workbench_builtins.fitters.cascade.leaders import Leaders
from workbench_builtins.fitters.cascade.learning import STAGE_SIZES, Learner
from workbench_builtins.fitters.cascade.stage import CORRELATION, Stage
from workbench_builtins.fitters.cascade.trials import Trials, folds_of
from workbench_builtins.heatmaps.guide import Estimate, Guide
from workbench_builtins.heatmaps.learning import learn_guide

_WILD_SCALING = 2  # a search that grows or shrinks the shape by this factor has left the object


class TrainedCascade(NamedTuple):
    """The cascade's arrays, unpacked."""

    stages: list[Stage]
    errors: ErrorModel
    guide: Guide | None  # the network's heat maps, whose estimate the stages then refine
    leaders: Leaders | None  # the landmarks that all of those concern, if not every one


class Cascade(GeneralFitter):
    """The encoder's heat maps, if there is one, then regression on gradient histograms, weighed on held-out images."""

    name = "cascade"
    reach: float = Field(
        0.07, ge=0.01, le=0.25, description="With no encoder, how far off a start may be, as a share of size."
    )
    effort: float = Field(1.0, ge=0.1, le=5, description="Scales the number of training samples and views.")

    def detail(self) -> Detail:
        """The finest stage's size, in colour."""
        return Detail(STAGE_SIZES[-1], colour=True)

    def train(self, examples: TrainingSet) -> Arrays:
        """Learn the stages in turn, for searches that start at the network's estimate or the posed mean shape."""
        leaders = Leaders.learn(examples)
        if leaders:
            examples = leaders.training_set(examples)
        guide: Arrays = {}
        if examples.network:
            learned, held_out = learn_guide(
                examples, examples.network, folds_of(len(examples.images)), self.effort
            )
            guide = learned.to_arrays()
            trials = Trials.guided(examples, held_out)
        else:
            trials = Trials.near_truth(examples, self.reach, self.effort)
        stages, errors = Learner(examples, trials, self.effort).run()
        if guide:
            guide = {**guide, "share": np.array(trials.guide_share(len(examples.images)))}
        stored = join_arrays([stage.to_arrays() for stage in stages])
        led = leaders._asdict() if leaders else {}
        return join_arrays({"stages": stored, "errors": errors._asdict(), "guide": guide, "leaders": led})

    def unpack(self, arrays: Arrays) -> TrainedCascade:
        """The stages and the error model."""
        stages = [Stage.from_arrays(each) for each in numbered_arrays(arrays_in(arrays, "stages"))]
        guide = arrays_in(arrays, "guide")
        errors = ErrorModel(**arrays_in(arrays, "errors"))
        leaders = arrays_in(arrays, "leaders")
        return TrainedCascade(
            stages,
            errors,
            Guide.from_arrays(guide) if guide else None,
            Leaders(**leaders) if leaders else None,
        )

    def search(
        self, arrays: TrainedCascade, image: PreparedImage, start: Start, pins: Pins
    ) -> Iterator[Step]:
        """One step for each stage. The last has the certainty."""
        search = partial(self._search, arrays, image)
        return arrays.leaders.lead(search, start, pins) if arrays.leaders else search(start, pins)

    def follow(
        self, arrays: TrainedCascade, image: PreparedImage, start: Start, pins: Pins
    ) -> Iterator[Step]:
        """The stages alone. The start stands in for a usual estimate of the network."""
        follow = partial(self._follow, arrays, image)
        return arrays.leaders.lead(follow, start, pins) if arrays.leaders else follow(start, pins)

    def estimate(self, arrays: TrainedCascade, image: PreparedImage, start: Start) -> Candidates | None:
        """The heat maps' candidates."""
        if arrays.leaders or not (arrays.guide and image.network):
            return None
        return arrays.guide.candidates(image.network, image, start)

    def _search(
        self, arrays: TrainedCascade, image: PreparedImage, start: Start, pins: Pins
    ) -> Iterator[Step]:
        estimate = None
        if arrays.guide and image.network:
            estimate = arrays.guide.estimate(image.network, image, start, pins)
            yield Step(estimate.points, {"Likeness to the network": float(estimate.presence.mean())})
        share = float(arrays.guide.share) if arrays.guide else 0.0
        yield from self._refine(arrays, image, start, pins, estimate, share)

    def _follow(
        self, arrays: TrainedCascade, image: PreparedImage, start: Start, pins: Pins
    ) -> Iterator[Step]:
        estimate = Estimate(start.points, *arrays.errors.usual_diagnostics[-2:]) if arrays.guide else None
        return self._refine(arrays, image, start, pins, estimate)

    def _refine(
        self,
        arrays: TrainedCascade,
        image: PreparedImage,
        start: Start,
        pins: Pins,
        estimate: Estimate | None,
        share: float = 0.0,
    ) -> Iterator[Step]:
        """The stages' steps from the `estimate`, which keeps a `share` in the last."""
        points = estimate.points if estimate else start.points
        diagnostics = []
        for stage in arrays.stages:
            pose = similarity(stage.landmarks, points, start.mirrored)
            undo = invert(pose)
            features = FeatureMap(image.pixels, pose, stage.landmarks, stage.hue)
            moved, diagnostic = stage.step(features, transform(undo, points), pins.moved(undo))
            points = transform(pose, moved)
            diagnostics.append(diagnostic)
            figures = {
                "Correlation with the training patches": float(diagnostic[CORRELATION].sum()) / len(points)
            }
            if stage is not arrays.stages[-1]:
                yield Step(points, figures)

        if estimate:
            points = points + share * (estimate.points - points)

        # The error model's sizes and directions are those of the upright object.
        first_pose = similarity(stage.landmarks, start.points, start.mirrored)
        upright = invert(first_pose)
        upright[:2] *= pose_scale(first_pose)
        size = object_size(transform(upright, points))
        certainty = arrays.errors.certainty(
            summarise(np.array(diagnostics), estimate), size, stage.covariance, pins.moved(upright)
        )
        last_pose = similarity(stage.landmarks, points, start.mirrored)
        points = arrays.errors.expanded(
            points, transform(last_pose, stage.landmarks), certainty.radius90, pins
        )
        scaling = pose_scale(last_pose) / pose_scale(first_pose)
        yield Step(points, figures, certainty, diverged=not 1 / _WILD_SCALING < scaling < _WILD_SCALING)

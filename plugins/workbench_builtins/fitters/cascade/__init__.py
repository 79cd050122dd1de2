"""The default fitter: a coarse-to-fine cascade that joins local, whole-object and shape evidence.

Searching: `features` describes an image at one scale, `stage` turns that into a step, and `certainty`
turns the steps' diagnostics into error bars.
Training: `learning` makes each stage in turn. It draws samples (`sampling`), fits regressors to them
(`regression`), and weighs their evidence (`weighing`) by running the search on held-out images (`trials`).
"""

from collections.abc import Iterator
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
from workbench_builtins.fitters.cascade.certainty import ErrorModel
from workbench_builtins.fitters.cascade.features import FeatureMap
from workbench_builtins.fitters.cascade.learning import STAGE_SIZES, Learner
from workbench_builtins.fitters.cascade.stage import CORRELATION, Stage
from workbench_builtins.fitters.cascade.trials import Trials

_WILD_SCALING = 2  # a search that grows or shrinks the shape by this factor has left the object


class TrainedCascade(NamedTuple):
    """The cascade's arrays, unpacked."""

    stages: list[Stage]
    errors: ErrorModel


class Cascade(GeneralFitter):
    """Regression on gradient histograms, for each landmark and for the whole object, weighed on held-out images."""

    name = "cascade"
    reach: float = Field(
        0.07, ge=0.01, le=0.25, description="How far off a start may be, as a share of size."
    )
    effort: float = Field(1.0, ge=0.1, le=5, description="Scales the number of training samples.")

    def detail(self) -> Detail:
        """The finest stage's size, in colour."""
        return Detail(STAGE_SIZES[-1], colour=True)

    def train(self, examples: TrainingSet) -> Arrays:
        """Learn the stages in turn, for searches that start near the posed mean shape."""
        trials = Trials.near_truth(examples, self.reach, self.effort)
        stages, errors = Learner(examples, trials, self.effort).run()
        stored = join_arrays([stage.to_arrays() for stage in stages])
        return join_arrays({"stages": stored, "errors": errors._asdict()})

    def unpack(self, arrays: Arrays) -> TrainedCascade:
        """The stages and the error model."""
        stages = [Stage.from_arrays(each) for each in numbered_arrays(arrays_in(arrays, "stages"))]
        return TrainedCascade(stages, ErrorModel(**arrays_in(arrays, "errors")))

    def search(
        self, arrays: TrainedCascade, image: PreparedImage, start: Start, pins: Pins
    ) -> Iterator[Step]:
        """One step for each stage. The last has the certainty."""
        points = start.points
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

        # The error model's sizes and directions are those of the upright object.
        first_pose = similarity(stage.landmarks, start.points, start.mirrored)
        upright = invert(first_pose)
        upright[:2] *= pose_scale(first_pose)
        size = object_size(transform(upright, points))
        certainty = arrays.errors.certainty(
            np.array(diagnostics), size, stage.covariance, pins.moved(upright)
        )
        scaling = pose_scale(similarity(stage.landmarks, points, start.mirrored)) / pose_scale(first_pose)
        yield Step(points, figures, certainty, diverged=not 1 / _WILD_SCALING < scaling < _WILD_SCALING)

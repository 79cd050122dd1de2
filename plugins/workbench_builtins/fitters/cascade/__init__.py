"""The default fitter: a coarse-to-fine cascade that joins local, whole-object and shape evidence.

An estimator's result, if there is one, takes the place of the coarsest stages.
Searching: `features` describes an image at one scale, and `stage` turns that into a step. `following` moves the
result after a pin.
Training: `learning` makes each stage in turn. It draws samples (`sampling`), fits regressors to them
(`regression`), and weighs their evidence (`weighing`) by running the search on held-out images (`trials`).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field

from workbench.api import (
    Arrays,
    Detail,
    Pins,
    PreparedImage,
    Refiner,
    Start,
    Step,
    TrainingSet,
    Trial,
    arrays_in,
    invert,
    join_arrays,
    numbered_arrays,
    similarity,
    stand_upright,
    transform,
)
from workbench_builtins.fitters.cascade.features import FeatureMap
from workbench_builtins.fitters.cascade.following import Following
from workbench_builtins.fitters.cascade.learning import STAGE_SIZES, CascadeLearner
from workbench_builtins.fitters.cascade.stage import MATCH, Stage, signs_of
from workbench_builtins.fitters.cascade.trials import Trials


class TrainedCascade(NamedTuple):
    """The cascade's arrays, unpacked."""

    stages: list[Stage]
    following: Following


class Cascade(Refiner):
    """Regression on gradient histograms, from coarse to fine. It refines the estimator's result, if there is one."""

    name = "cascade"
    reach: float = Field(
        0.07, ge=0.01, le=0.25, description="With no encoder, how far off a start may be, as a share of size."
    )

    def detail(self) -> Detail:
        """The finest stage's size, in colour."""
        return Detail(STAGE_SIZES[-1], colour=True)

    def learn(self, examples: TrainingSet, starts: Sequence[Trial]) -> tuple[Arrays, list[Trial]]:
        """Learn the stages in turn, for searches that start at an estimate or else at the posed mean shape."""
        trials = (
            Trials.of(examples, starts) if starts else Trials.near_truth(examples, self.reach, self.effort)
        )
        stages, following, tried = CascadeLearner(examples, trials, self.effort).run(guided=bool(starts))
        stored = join_arrays([stage.to_arrays() for stage in stages])
        return join_arrays({"stages": stored, "following": following._asdict()}), tried

    def unpack(self, arrays: Arrays) -> TrainedCascade:
        """The stages, and how points follow a pin."""
        stages = [Stage.from_arrays(each) for each in numbered_arrays(arrays_in(arrays, "stages"))]
        return TrainedCascade(stages, Following(**arrays_in(arrays, "following")))

    def search(
        self, arrays: TrainedCascade, image: PreparedImage, start: Start, pins: Pins
    ) -> Iterator[Step]:
        """One step for each stage. The last has the signs."""
        points = start.points
        mirrored = start.mirrored
        diagnostics = []
        for stage in arrays.stages:
            pose, upright = stand_upright(stage.landmarks, points, mirrored)
            features = FeatureMap(image.pixels, pose, stage.landmarks, stage.descriptor, upright)
            moved, diagnostic = stage.step(features, upright, pins.moved(invert(pose)) if len(pins) else pins)
            points = transform(pose, moved)
            diagnostics.append(diagnostic)
            figures = {"Correlation with the training patches": float(diagnostic[MATCH].sum()) / len(points)}
            if stage is not arrays.stages[-1]:
                yield Step(points, figures)
        yield Step(points, figures, signs=signs_of(arrays.stages, diagnostics))

    def follow_pins(
        self, arrays: TrainedCascade, points: np.ndarray, radii: np.ndarray, pins: Pins, mirrored: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each point moves as far as its error is likely to be shared with the pinned ones."""
        pose = similarity(arrays.stages[-1].landmarks, points, mirrored)
        return arrays.following.after(pins, points, radii, pose)

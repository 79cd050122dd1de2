"""The default fitter: a coarse-to-fine cascade that joins local, whole-object and shape evidence.

`evidence` reads an image at one scale, `stage` turns that into a step, `learning` trains the stages
while it runs the search on held-out images, and `certainty` turns those runs into error bars.
"""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from workbench.api import Arrays, Fitter, Level, Pins, Step, TrainingSet, View, invert, similarity, transform
from workbench_builtins.fitters.cascade.certainty import ErrorModel
from workbench_builtins.fitters.cascade.evidence import Sight
from workbench_builtins.fitters.cascade.learning import LARGEST, Learner
from workbench_builtins.fitters.cascade.stage import Regressors, Stage


class Cascade(Fitter):
    """Regression on gradient histograms, for each landmark and for the whole object, weighed on held-out images."""

    name = "cascade"
    uses = frozenset()
    solves_pins = calibrated = colour = True
    own_pyramid = LARGEST
    reach: float = Field(
        0.07, ge=0.01, le=0.25, description="How far off a start may be, as a share of size."
    )
    effort: float = Field(1.0, ge=0.1, le=5, description="Scales the number of training samples.")

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        stages, errors = Learner(examples, self.reach, self.effort).run()
        arrays = {
            f"{index}.{name}": value
            for index, parts in enumerate(stages)
            for part in parts
            for name, value in part._asdict().items()
        }
        return arrays | errors._asdict() | {"stages": np.array(len(stages))}

    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        points, readings, count = view.points, [], int(arrays["stages"])
        for index in range(count):
            stage = Stage._make(arrays[f"{index}.{name}"] for name in Stage._fields)
            regressors = Regressors._make(arrays[f"{index}.{name}"] for name in Regressors._fields)
            pose = similarity(stage.landmarks, points)
            undo = invert(pose)
            inside = transform(undo, points)
            sight = Sight(view.image, view.to_image @ pose, stage.landmarks, stage.hue)
            moved, reading = stage.step(regressors, sight, inside, pins.moved(undo))
            points = transform(pose, moved)
            readings.append(reading)
            certainty = None
            if index == count - 1:
                errors = ErrorModel._make(arrays[name] for name in ErrorModel._fields)
                certainty = errors.certainty(np.array(readings), points, stage.covariance, pins)
            yield Step(
                points, {"Likeness to the training patches": float(reading[0].sum()) / len(points)}, certainty
            )

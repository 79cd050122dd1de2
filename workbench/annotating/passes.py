"""Second passes: choosing their images, keeping the first pass out of sight, and a model's pass."""

from collections.abc import Sequence

import numpy as np

from workbench.annotating.assistant.learner import Learner
from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.evaluation.crossvalidation import evaluate
from workbench.model.model import Model
from workbench.model.recipe import Recipe
from workbench.parallel import Progress

MODEL_PASS = "the model, held out"
NO_HELP = "A second pass is made without proposals."


class NoLearner(Learner):
    """The learner of a second pass. It never has a model, since a pass must be a person's work alone."""

    def learn(self, thoroughly: bool = False) -> None:
        """Learn nothing, so that there is never a model to propose."""

    def use(self, model: Model) -> None:
        """Take no model."""

    def required_model(self) -> Model:
        """Say why there is none."""
        raise WorkbenchError(NO_HELP)


def at_random(examples: Sequence[Example], count: int) -> list[Key]:
    """So many of the finished examples, or all if there are fewer."""
    finished = [each.key for each in examples if each.finished]
    if not finished:
        raise WorkbenchError("A second pass repeats finished images, and there are none yet.")
    return [finished[index] for index in np.random.default_rng().permutation(len(finished))[:count]]


def held_out_proposals(images: ImageSet, recipe: Recipe | None, progress: Progress) -> list[Example]:
    """What a model that never saw it proposes for each example that a person placed wholly."""
    # An accepted point is a model's own, so it would agree with a model for no good reason.
    placed = {each.key for each in images if each.finished and not each.count(State.ACCEPTED)}
    if len(placed) < 2:
        raise WorkbenchError("This needs two or more images on which you placed every point yourself.")
    outcomes = evaluate(images, recipe, progress=progress, skip_bad=True, start="auto").outcomes
    return [
        Example.blank(each.key, len(images.scheme)).with_proposal(each.points)
        for each in outcomes
        if each.key in placed
    ]

"""One stage's regressors, without each fold and then from all, and how their held-out answers err."""

from typing import NamedTuple

import numpy as np

from workbench.api import TrainingSet
from workbench_builtins.fitters.cascade.features import GREY_LENGTH
from workbench_builtins.fitters.cascade.sampling import Samples
from workbench_builtins.fitters.cascade.stage import Regressors
from workbench_builtins.fitters.cascade.statistics import ridge_by_fold
from workbench_builtins.fitters.cascade.templates import learn_templates
from workbench_builtins.histograms import BINS

# Ridge strengths, in mean variances of an input. They fall with the root of the number of images.
_RIDGE_IMAGES = 50  # the number at which they are as stated
_WHOLE_RIDGE = 1.0
_LOCAL_RIDGE = 0.2
# Fine stages see more of people's disagreement and less signal, so they are held back more.
_FINE_SIZE = 90  # pixels across the object
_FINE_POWER = 1.7  # the ridge grows with this power of the size beyond that
_BACKGROUND_STRIDE = 8  # every so many samples are enough for the mean of all patches


class LearnedRegressors(NamedTuple):
    """Regressors, and what they made of samples from images that they had not seen."""

    regressors: list[Regressors]  # without each fold, then from all
    response: np.ndarray  # (n, 2, 2): the local move that a true move of one pixel shows as
    local_noise: np.ndarray  # (count, n, 2): the local moves less that response; NaN where unknown
    whole_errors: np.ndarray | None  # (count, n, 2), if there are sites


def learn_regressors(
    examples: TrainingSet, samples: Samples, sites: np.ndarray, size: float
) -> LearnedRegressors:
    """Ridge regressors for each landmark, and for the whole object if there are `sites`, at a stage's `size`."""
    count = len(examples.images)
    steps = samples.steps
    landmarks = steps.shape[1]
    folds = examples.folds
    bounds = np.searchsorted(folds[samples.images], np.arange(folds[-1] + 2))
    background = samples.patches[:, ::_BACKGROUND_STRIDE, :GREY_LENGTH].mean(axis=(0, 1))

    def regress(
        inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, ridge: float, plain: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        maps = ridge_by_fold(inputs, targets, weights, bounds, ridge * (_RIDGE_IMAGES / count) ** 0.5)
        held_out = [inputs[a:b] @ each for a, b, each in zip(bounds, bounds[1:], maps, strict=False)]
        return maps, learn_templates(inputs, bounds, plain), np.concatenate(held_out)

    ridge = _LOCAL_RIDGE * max(1, (size / _FINE_SIZE) ** _FINE_POWER)
    tasks = [
        (samples.patches[each], steps[:, each], samples.weights[each], ridge, background)
        for each in range(landmarks)
    ]
    if len(sites):
        # It takes longest, so it goes first.
        plain = np.tile(background.reshape(-1, BINS).mean(axis=0), len(sites))
        evenly = np.ones_like(samples.weights[0])
        tasks.insert(0, (samples.wholes, steps.reshape(len(steps), -1), evenly, _WHOLE_RIDGE, plain))
    results = examples.map(lambda task: regress(*task), tasks)

    local, local_templates, answers = (
        np.stack(each, axis=1).copy(order="C") for each in zip(*results[-landmarks:], strict=True)
    )
    known = samples.patches[..., -1].T[..., None]
    moments = np.einsum("kna,knb->nab", steps * known, steps) + 1e-3 * np.eye(2)
    response = (np.einsum("kna,knb->nab", answers * known, steps) @ np.linalg.inv(moments)).astype(np.float32)
    local_noise = np.where(known, answers - (response @ steps[..., None])[..., 0], np.nan)

    if len(sites):
        whole, whole_templates, answers = results[0]
        whole_errors = steps - answers.reshape(steps.shape)
    else:
        whole = np.zeros((len(local), 1, 2 * landmarks), np.float32)
        whole_templates = whole[:, :0]
        whole_errors = None
    regressors = [
        Regressors(local[fold], local_templates[fold], sites, whole[fold], whole_templates[fold])
        for fold in range(len(local))
    ]
    return LearnedRegressors(regressors, response, local_noise, whole_errors)

"""Training the cascade.

Each stage's regressors learn from displacements about the true points, once without each fold of the
images. So the search itself can be run, stage by stage, on images that it has not seen. Those trials set
the size of the next stage's displacements and the weight of each kind of evidence.
"""

import numpy as np

from workbench.api import (
    ShapePrior,
    TrainingSet,
    Trial,
    find_outlines,
    object_size,
    similarity,
    smooth_covariance,
    transform,
)
from workbench_builtins.fitters.cascade.corrections import Errors, Labels
from workbench_builtins.fitters.cascade.features import Descriptor, FeatureMap, main_hue, placed, site_weights
from workbench_builtins.fitters.cascade.following import SLIP, Following
from workbench_builtins.fitters.cascade.outlines import assumed_covariance
from workbench_builtins.fitters.cascade.regression import LearnedRegressors, learn_regressors
from workbench_builtins.fitters.cascade.sampling import Sampler
from workbench_builtins.fitters.cascade.stage import (
    MATCH,
    OUTLIER,
    RESIDUAL,
    Regressors,
    Stage,
    join,
    signs_of,
)
from workbench_builtins.fitters.cascade.statistics import block_diagonal, both_sides, error_covariance
from workbench_builtins.fitters.cascade.trials import Trials
from workbench_builtins.fitters.cascade.weighing import USUAL_WEIGHTS, Evidence, Fusion, Gains

STAGE_SIZES = (32, 45, 64, 90, 90, 128, 200, 300, 440)  # of the object at each stage, in pixels
_MOST_ENLARGEMENT = 1.3  # of the images' own resolution, past which there is nothing more to see
_WHOLE_STAGES = 4  # the first, which always run, and also read the whole object
_ROUGH_STAGES = 2  # the first, which bring a rough start as near as an estimator does, and which pins steer
_PRIOR_WIDENING = 2  # multiplies unseen deformations, as here the prior must yield to what the image shows

# How errors go together: the reach of their correlation in object sizes, and the share that is independent.
_SEARCH_ERRORS = (0.2, 0.3)
_PATCH_ERRORS = (0.1, 0.5)  # patches err together only where they overlap

# One image has no held-out errors to show, so some are assumed.
_ONE_IMAGE_ERROR = 0.02  # of a search, in object sizes
_ONE_IMAGE_PATCH_ERROR = 0.5  # of a patch's answer, in pixels

_POOLED_RESIDUAL = 0.3  # the share of a landmark's usual residual that is the mean of all
_RESIDUAL_FLOOR = 0.3  # pixels added to it, over the number of images, since few trials understate it


class CascadeLearner:
    """Learns the stages in turn, and moves `trials` through each."""

    def __init__(self, examples: TrainingSet, trials: Trials, effort: float) -> None:
        self.examples = examples
        self.trials = trials
        self.mean = examples.prior.mean
        self.count = len(examples.images)
        self.descriptor = Descriptor(main_hue(self.mean, examples.images))
        self.sites = site_weights(self.mean)
        self.sampler = Sampler(examples, self.descriptor, effort)
        self.prior_precisions = self._prior_precisions()
        self.outline_covariance = assumed_covariance(self.mean, find_outlines(examples.scheme, self.mean))

        reach, apart = _SEARCH_ERRORS
        correlation = (1 - apart) * smooth_covariance(self.mean, reach) + apart * np.eye(self.mean.size)
        variance = _ONE_IMAGE_ERROR**2 if self.count == 1 else 0
        self.unseen_covariance = (variance + 1e-8) * correlation

    def run(self, guided: bool) -> tuple[list[Stage], Following, list[Trial]]:
        """The stages from coarse to fine, how their errors go together, and where the trials ended.

        If the trials are `guided` by an estimator, the first stages are not needed.
        """
        native = np.median([object_size(each.points) for each in self.examples.images])
        finer = [size for size in STAGE_SIZES[_WHOLE_STAGES:] if size < _MOST_ENLARGEMENT * native]
        sizes = [*STAGE_SIZES[:_WHOLE_STAGES], *finer]
        first = _ROUGH_STAGES if guided else 0
        learned = [self._learn_stage(index, sizes[index]) for index in range(first, len(sizes))]
        stages = [stage for stage, _ in learned]
        errors = self._errors()
        stages[-1].regressors.whole[-1] += errors.bias * sizes[-1]

        by_trial = np.stack([each for _, each in learned], axis=1)
        tried = [
            Trial(int(image), points, signs_of(stages, diagnostics))
            for image, points, diagnostics in zip(
                self.trials.images, self.trials.estimates, by_trial, strict=True
            )
        ]
        return stages, Following(errors.covariance, np.array(SLIP)), tried

    def _learn_stage(self, index: int, size: float) -> tuple[Stage, np.ndarray]:
        """A stage, and its diagnostics (trials, 3, n)."""
        trials = self.trials
        landmarks = placed(self.mean, size)
        sites = self.sites if index < _WHOLE_STAGES else self.sites[:0]

        # Learn to undo errors like those that the trials still have.
        before = self._covariance(trials.errors(self.mean)) * size**2
        samples = self.sampler.sample(index, landmarks, sites, before)
        regression = learn_regressors(self.examples, samples, sites, size)
        del samples  # they are most of training's memory
        fusion = self._fusion(regression, before, size)

        # Gather the evidence in each trial, in the stage's crop, and see what each kind is worth.
        poses = np.array([similarity(landmarks, each) for each in trials.estimates])
        points = _each_moved(np.linalg.inv(poses), trials.estimates)
        truths = _each_moved(np.linalg.inv(poses), trials.truths)
        evidence, correlations = self._gather(regression.regressors, landmarks, poses, points)
        weights = USUAL_WEIGHTS
        if self.count > 1:
            wanted = (truths - points).reshape(len(points), -1)
            weights = fusion.choose_weights(evidence, wanted, trials.folds, self.count)
        gains = [fusion.gains(weights, fold) for fold in range(len(self.prior_precisions))]

        # Take the step, once to see the usual residuals and then in earnest.
        _, diagnostics = self._steps(
            evidence, gains, regression.response, np.ones(len(self.mean), np.float32)
        )
        usual = diagnostics[:, RESIDUAL].mean(axis=0)
        usual = (
            (1 - _POOLED_RESIDUAL) * usual + _POOLED_RESIDUAL * usual.mean() + _RESIDUAL_FLOOR / self.count
        )
        usual = usual.astype(np.float32)
        moves, diagnostics = self._steps(evidence, gains, regression.response, usual)
        diagnostics[:, MATCH] = correlations
        trials.estimates = _each_moved(poses, points + moves)

        # Keep what was learned from all the images.
        final = gains[-1]
        whole = regression.regressors[-1].whole @ final.whole
        covariance = self._errors().covariance if index < _ROUGH_STAGES else np.zeros((0, 0), np.float32)
        stage = Stage(
            regression.regressors[-1]._replace(whole=whole),
            landmarks,
            self.descriptor,
            final.prior,
            final.local,
            regression.response,
            usual,
            OUTLIER,
            covariance,
        )
        return stage, diagnostics

    def _fusion(self, regression: LearnedRegressors, before: np.ndarray, size: float) -> Fusion:
        """How precise each kind of evidence is, in the stage's pixels."""
        floor = (_ONE_IMAGE_PATCH_ERROR**2 if self.count == 1 else 0) + 1e-4
        local = error_covariance(regression.local_noise, self.mean, self.count, *_PATCH_ERRORS)
        whole = np.zeros_like(before)
        if regression.whole_errors is not None:
            whole = np.linalg.inv(self._covariance(regression.whole_errors / size) * size**2)
        return Fusion(
            priors=self.prior_precisions / size**2,
            previous=np.linalg.inv(before),
            local=np.linalg.inv(local + floor * np.eye(self.mean.size)),
            response=block_diagonal(regression.response),
            whole=whole,
        )

    def _gather(
        self, regressors: list[Regressors], landmarks: np.ndarray, poses: np.ndarray, points: np.ndarray
    ) -> tuple[Evidence, np.ndarray]:
        """Each trial's evidence and correlations (trials, n), by the regressors that have not seen its image."""

        def predict(trial: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            image = self.examples.images[self.trials.images[trial]].image
            features = FeatureMap(image, poses[trial], landmarks, self.descriptor, points[trial])
            return regressors[self.trials.folds[trial]].predict(features, points[trial])

        predictions = self.examples.map(predict, range(len(points)))
        local, whole, correlations = map(np.array, zip(*predictions, strict=True))
        to_mean = landmarks - points
        return Evidence(to_mean.reshape(whole.shape), local.reshape(whole.shape), whole), correlations

    def _steps(
        self, evidence: Evidence, gains: list[Gains], response: np.ndarray, usual_residual: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each trial's moves (trials, n, 2) and diagnostics (trials, 3, n), as `Stage.step` would give them.

        The correlations are left at 0.
        """
        moves = np.empty(self.trials.estimates.shape, np.float32)
        diagnostics = np.zeros((len(moves), 3, len(self.mean)), np.float32)
        local = evidence.local.reshape(moves.shape)
        for fold in np.unique(self.trials.folds):
            rows = np.flatnonzero(self.trials.folds == fold)
            gain = gains[fold]
            settled = evidence.prior[rows] @ gain.prior + evidence.whole[rows] @ gain.whole
            moves[rows] = settled.reshape(len(rows), -1, 2)
            for row in rows:
                join(moves[row], local[row], gain.local, response, usual_residual, OUTLIER, diagnostics[row])
        return moves, diagnostics

    def _prior_precisions(self) -> np.ndarray:
        """Of the shape prior (folds + 1, 2n, 2n), without each fold and then from all."""
        shapes = np.array([each.points for each in self.examples.images])
        folds = self.examples.folds
        subsets = [shapes[folds != fold] if self.count > 1 else shapes for fold in np.unique(folds)]
        priors = [ShapePrior.learn(each, self.mean, _PRIOR_WIDENING) for each in (*subsets, shapes)]
        return np.array([prior.precision() for prior in priors])

    def _errors(self) -> Errors:
        """A Gaussian over the errors that the trials now have, in object sizes."""
        labels = Labels(self.trials.errors(self.mean), self.trials.accepted)
        bias, covariance = labels.learn(self.outline_covariance, self.mean, self.count)
        covariance = both_sides(covariance, self.mean) + self.unseen_covariance
        return Errors(bias, covariance.astype(np.float32))

    def _covariance(self, errors: np.ndarray) -> np.ndarray:
        """Of errors (count, n, 2) in object sizes."""
        return error_covariance(errors, self.mean, self.count, *_SEARCH_ERRORS) + self.unseen_covariance


def _each_moved(poses: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    return np.array([transform(pose, shape) for pose, shape in zip(poses, shapes, strict=True)])

"""Training the cascade.

Each stage's regressors learn from displacements about the true points, once without each fold of the
images. So the search itself can be run, stage by stage, on images that it has not seen. Those runs set
the size of the next stage's displacements, the weight of each kind of evidence, and the error bars.
"""

import numpy as np
from scipy.linalg import block_diag

from workbench.api import (
    TrainingSet,
    align,
    object_size,
    perturb_pose,
    similarity,
    smooth_covariance,
    transform,
)
from workbench_builtins.fitters.cascade.certainty import ErrorModel
from workbench_builtins.fitters.cascade.corrections import Labels
from workbench_builtins.fitters.cascade.evidence import GREY_LENGTH, Sight, main_hue, placed, site_weights
from workbench_builtins.fitters.cascade.likeness import learn_looks
from workbench_builtins.fitters.cascade.outlines import assumed_covariance, find_outlines
from workbench_builtins.fitters.cascade.sampling import Sampler, spread_over
from workbench_builtins.fitters.cascade.stage import Regressors, Stage, join
from workbench_builtins.fitters.cascade.statistics import (
    both_sides,
    error_covariance,
    ridge_by_fold,
    shape_precision,
)
from workbench_builtins.fitters.cascade.weighing import USUAL_WEIGHTS, Fusion
from workbench_builtins.histograms import BINS

_SIZES = (32, 45, 64, 90, 90, 128, 200, 300, 440)  # of the object at each stage, in pixels
LARGEST = _SIZES[-1]
_WHOLE_STAGES = 4
_FOLDS = 4
# Pins steer the first stages to the right place, and condition the result. Held in between as well,
# they would count many times over.
_STEERED_STAGES = 2


class Learner:
    def __init__(self, examples: TrainingSet, reach: float, effort: float) -> None:
        self.examples, self.mean, self.count = examples, examples.prior.mean, len(examples.images)
        self.hue, self.sites = main_hue(self.mean, examples.images), site_weights(self.mean)
        # Neighbours by name share a fold, since they are often one specimen or sequence.
        self.folds = np.arange(self.count) * min(_FOLDS, self.count) // self.count
        shapes = np.array([each.points for each in examples.images])
        others = [
            shapes[self.folds != fold] if self.count > 1 else shapes for fold in range(self.folds[-1] + 1)
        ]
        self.priors = np.array([shape_precision(each, self.mean) for each in (*others, shapes)])

        # One image has no held-out errors to show, so some are assumed.
        smooth = 0.7 * smooth_covariance(self.mean, 0.2) + 0.3 * np.eye(self.mean.size)
        self._unseen = (0.02**2 * (self.count == 1) + 1e-8) * smooth

        self.assumed = assumed_covariance(self.mean, find_outlines(examples.scheme, self.mean))
        self.sampler = Sampler(examples, self.hue, effort)
        self.trials = spread_over(self.count, effort * np.clip(3 * self.count, 32, 200))

        rng = np.random.default_rng(examples.seed)
        self.truths = np.array(
            [np.where(each.known[:, None], each.points, np.nan) for each in examples.images]
        )[self.trials]
        self.accepted = np.array([each.accepted for each in examples.images])[self.trials]
        bends = (
            np.linalg.cholesky(smooth_covariance(self.mean, 0.3) + 1e-6 * np.eye(self.mean.size))
            * 0.04
            / self.count
        )
        starts = [
            align(self.mean + (bends @ rng.normal(size=len(bends))).reshape(-1, 2), each)
            for each in shapes[self.trials]
        ]
        self.estimates = np.array([perturb_pose(start, object_size(start), rng, reach) for start in starts])

    def run(self) -> tuple[list[tuple[Stage, Regressors]], ErrorModel]:
        native = np.median([object_size(each.points) for each in self.examples.images])
        # Past the images' own resolution there is nothing more to see.
        sizes = [size for index, size in enumerate(_SIZES) if index < _WHOLE_STAGES or size < 1.3 * native]
        stages, readings = zip(
            *(self._learn_stage(index, size, index == len(sizes) - 1) for index, size in enumerate(sizes)),
            strict=True,
        )
        labels = Labels(self._errors(), self.accepted)
        plausible = labels.plausible_distances(np.random.default_rng(self.examples.seed))
        return list(stages), ErrorModel.learn(
            np.stack(readings, axis=1), labels.distances, plausible, self.mean, self.count
        )

    def _errors(self) -> np.ndarray:
        """Where the held-out searches stand, upright and in object sizes."""
        poses = np.array([similarity(self.mean, each)[:2, :2] for each in self.estimates])
        return (self.truths - self.estimates) @ np.linalg.inv(poses).transpose(0, 2, 1)

    def _covariance(self, errors: np.ndarray) -> np.ndarray:
        return error_covariance(errors, self.mean, self.count, 0.2, 0.3) + self._unseen

    def _learn_stage(
        self, index: int, size: float, last: bool
    ) -> tuple[tuple[Stage, Regressors], np.ndarray]:
        landmarks, sites = placed(self.mean, size), self.sites[: len(self.sites) * (index < _WHOLE_STAGES)]
        before = self._covariance(self._errors()) * size**2
        regressors, fusion, response = self._learn_evidence(index, landmarks, sites, before, size)

        poses = [similarity(landmarks, each) for each in self.estimates]
        undone = np.linalg.inv(poses)
        points, truths = (
            np.array(list(map(transform, undone, each))) for each in (self.estimates, self.truths)
        )
        folds, flat = self.folds[self.trials], (len(points), -1)

        def look(trial: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            sight = Sight(self.examples.images[self.trials[trial]].image, poses[trial], landmarks, self.hue)
            return regressors[folds[trial]].read(sight, points[trial])

        seen, from_whole, alike = map(
            np.array, zip(*self.examples.map(look, range(len(points))), strict=True)
        )
        to_mean, weights = (landmarks - points).reshape(flat), USUAL_WEIGHTS
        if self.count > 1:
            weights = fusion.choose_weights(
                to_mean, seen.reshape(flat), from_whole, (truths - points).reshape(flat), folds, self.count
            )
        gains = [fusion.gains(weights, fold) for fold in range(len(self.priors))]

        def step_all(usual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            parts = []
            for fold in np.unique(folds):
                rows, gain = folds == fold, gains[fold]
                parts.append(
                    join(
                        to_mean[rows] @ gain.prior + from_whole[rows] @ gain.whole,
                        seen[rows],
                        gain.local,
                        response,
                        usual,
                    )
                )
            moves, surprises = map(np.concatenate, zip(*parts, strict=True))
            return moves, surprises

        usual = step_all(np.ones(len(self.mean)))[1].mean(axis=0)
        usual = (0.7 * usual + 0.3 * usual.mean() + 0.3 / self.count).astype(np.float32)
        moves, surprises = step_all(usual)
        self.estimates = np.array(list(map(transform, poses, points + moves)))

        final, covariance = gains[-1], np.zeros((0, 0), np.float32)
        whole = regressors[-1].whole @ final.whole
        if last or index < _STEERED_STAGES:
            errors = Labels(self._errors(), self.accepted).learn(self.assumed, self.mean, self.count)
            covariance = (both_sides(errors.covariance, self.mean) + 0.5 * self._unseen).astype(np.float32)
            if last:
                whole[-1] += errors.bias * size
        stage = Stage(landmarks, self.hue, final.prior, final.local, response, usual, covariance)
        weighed = regressors[-1]._replace(whole=whole)
        return (stage, weighed), np.stack([alike, surprises, np.linalg.norm(moves, axis=2)], axis=1)

    def _learn_evidence(
        self, index: int, landmarks: np.ndarray, sites: np.ndarray, before: np.ndarray, size: float
    ) -> tuple[list[Regressors], Fusion, np.ndarray]:
        """Regressors without each fold and then from all, and how their held-out answers err."""
        steps, patches, wholes, trust = self.sampler.sample(
            index, landmarks, sites, np.linalg.cholesky(before)
        )
        bounds = (
            np.searchsorted(self.folds[self.sampler.crops], np.arange(len(self.priors)))
            * 2
            * self.sampler.pairs
        )
        background = patches[:, ::8, :GREY_LENGTH].mean(axis=(0, 1))

        def regress(
            inputs: np.ndarray, targets: np.ndarray, trust: np.ndarray, ridge: float, plain: np.ndarray
        ) -> tuple[np.ndarray, ...]:
            weights = ridge_by_fold(inputs, targets, trust, bounds, ridge * (50 / self.count) ** 0.5)
            answers = np.concatenate(
                [inputs[a:b] @ each for a, b, each in zip(bounds, bounds[1:], weights, strict=False)]
            )
            return weights, learn_looks(inputs, bounds, plain), answers

        # Fine stages see more of people's disagreement and less signal, so they are held back more.
        ridge = max(0.2, 0.2 * (size / 90) ** 1.7)
        tasks = [
            (patches[each], steps[:, each], trust[each], ridge, background) for each in range(len(self.mean))
        ]
        if len(sites):
            plain = np.tile(background.reshape(-1, BINS).mean(axis=0), len(sites))
            tasks.insert(0, (wholes, steps.reshape(len(steps), -1), np.ones_like(trust[0]), 1.0, plain))
        results = self.examples.map(lambda task: regress(*task), tasks)
        local, local_looks, answers = (
            np.stack(each, axis=1) for each in zip(*results[-len(self.mean) :], strict=True)
        )

        known = patches[..., -1].T[..., None]
        moments = np.einsum("kna,knb->nab", steps * known, steps) + 1e-3 * np.eye(2)
        response = (np.einsum("kna,knb->nab", answers * known, steps) @ np.linalg.inv(moments)).astype(
            np.float32
        )
        noise = np.where(known, answers - (response @ steps[..., None])[..., 0], np.nan)
        floor = (0.5**2 * (self.count == 1) + 1e-4) * np.eye(self.mean.size)
        local_precision = np.linalg.inv(error_covariance(noise, self.mean, self.count, 0.1, 0.5) + floor)
        whole = np.zeros((len(self.priors), 1, self.mean.size), np.float32)
        whole_looks = whole[:, :0]
        whole_precision = np.zeros_like(before)
        if len(sites):
            whole, whole_looks, answers = results[0]
            whole_precision = np.linalg.inv(
                self._covariance((steps - answers.reshape(steps.shape)) / size) * size**2
            )
        fusion = Fusion(
            self.priors / size**2,
            np.linalg.inv(before),
            local_precision,
            block_diag(*response),
            whole_precision,
        )
        regressors = [
            Regressors(local[f], local_looks[f], sites, whole[f], whole_looks[f]) for f in range(len(local))
        ]
        return regressors, fusion, response

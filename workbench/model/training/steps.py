"""Training the steps that follow the locator, and trying them on held-out images."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from workbench.contracts.estimate import CORRELATION, Signs, Trial
from workbench.contracts.image import PreparedImage
from workbench.contracts.search import Start
from workbench.contracts.steps import Refiner
from workbench.contracts.training import Annotated, TrainingSet
from workbench.geometry.pins import Pins
from workbench.geometry.pose import make_pose, object_size, perturb_pose, transform
from workbench.geometry.procrustes import align, to_tangent
from workbench.model.calibration import UNEXPLAINED, Calibration, HeldOut
from workbench.model.leaders import Leaders
from workbench.model.patches import mean_patches
from workbench.model.pipeline import Finish, Part, Pipeline, core_signs
from workbench.model.recipe import Recipe
from workbench.model.search import TrainedEstimator, TrainedFitter
from workbench.model.training.layout import find_parts

# The estimate's share of a landmark's place, where its held-out error is these multiples of the refined one.
# The two err in different ways, so where they are about as good, their mean is better than either.
_ESTIMATE_ERRORS = (0.75, 1.0, 1.35)
_ESTIMATE_SHARES = (1.0, 0.45, 0.0)
_FLATTERY = 1.2  # over the number of images: the share by which a refiner's own trials understate its errors
_POOLED_IMAGES = 10  # each landmark's ratio of errors takes this many images' worth of that of all
_FEWEST_PLACED = 3  # images with points that a person placed, for the calibration to rest on those alone
_SMALLEST_PART = 32  # pixels: a scene's part that is smaller shows a refiner nothing but blur
# See `Finish`. The first is for five images, and fades with the root of more.
_EXPANSION = (0.14, 0.13, 0.004)

# For a fitter that makes no trials of its own.
_FEWEST_IMAGES = 3  # with fewer, none can be spared
_TRIALS_AN_IMAGE = 6
_MOST_TRIALS = 48
_ASTRAY_EVERY = 4  # trials, one also searches from a wrong pose, to see what being lost looks like
_LEAST_CORRELATION = 0.25  # patches that usually agree less than this tell nothing from chance
_MOST_CHANCE = 0.4  # of the usual correlation; a search that reaches more has found the object again
_UNSEEN_RESIDUAL = 0.5  # is assumed for a new image, when none can be held out


def learn_pipeline(recipe: Recipe, examples: TrainingSet) -> Pipeline:
    """The estimator, the fitter of each part and the calibration, for all of the examples' landmarks."""
    fitter = recipe.general_fitter()
    if not isinstance(fitter, Refiner):
        return _with_plain_fitter(recipe, examples)
    leaders = Leaders.learn(examples)
    if leaders:
        examples = leaders.training_set(examples)
    landmarks = len(examples.scheme)
    estimator = None
    starts: list[Trial] = []
    if examples.network:
        estimator, starts = TrainedEstimator.train(recipe, examples, fitter.effort)

    parts = []
    trials = starts
    for part in _parts(examples):
        own = examples if len(part) == landmarks else examples.of_landmarks(part)
        own_starts = [Trial(each.image, each.points[part], {}) for each in starts]
        trained, refined = TrainedFitter.train(recipe, own, own_starts)
        parts.append(Part(part, trained))
        trials = [_merged(a, b, part) for a, b in zip(trials, refined, strict=True)] if starts else refined

    shares = np.zeros(landmarks)
    if starts and len(examples.images) > 1:
        shares = _estimate_shares(examples, starts, trials)
        trials = [
            after._replace(points=after.points + shares[:, None] * (before.points - after.points))
            for before, after in zip(starts, trials, strict=True)
        ]
    expansion = np.array(_EXPANSION) * (min(1, np.sqrt(5 / len(examples.images))), 1, 1)
    finish = Finish(shares, expansion, np.zeros((0, 0)))
    # The refiner was tuned on these trials. Those of an object also had its true pose, which flatters about as much.
    flattery = 1 - shares.mean() * (1 if examples.scene else 0.5)
    calibration = _calibration(examples, trials, len(examples.images) > 1, flattery)
    return Pipeline(examples.prior, estimator, parts, finish, calibration, examples.scene, leaders=leaders)


def _parts(examples: TrainingSet) -> list[np.ndarray]:
    if not examples.scene:
        return [np.arange(len(examples.scheme))]
    parts = find_parts(np.array([each.truth / examples.scene.size_of(each) for each in examples.images]))
    return [
        part
        for part in parts
        if np.median([object_size(each.points[part]) for each in examples.images]) >= _SMALLEST_PART
    ]


def _merged(whole: Trial, own: Trial, part: np.ndarray) -> Trial:
    """A trial of all landmarks, with what the trial of one `part` made of its `own`."""
    points = whole.points.copy()
    points[part] = own.points
    signs = dict(whole.signs)
    for name, sign in own.signs.items():
        signs[name] = signs.get(name, np.full(len(points), np.nan)).copy()
        signs[name][part] = sign
    return Trial(whole.image, points, signs)


def _errors(examples: TrainingSet, trials: Sequence[Trial]) -> np.ndarray:
    """Distances (trials, n) from the truth, in object sizes.

    They are NaN where it is unknown, and where no other fold shows the landmark, so that the trial never learned it.
    """
    known = np.array([each.known for each in examples.images])
    folds = examples.folds
    taught = [known[folds != fold].any(axis=0) | (len(folds) == 1) for fold in np.unique(folds)]

    def size(example: Annotated) -> float:
        if examples.scene:
            return examples.scene.size_of(example)
        upright = to_tangent(example.points, examples.prior.mean)
        return object_size(upright) * float(
            np.sqrt(example.points.var(axis=0).sum() / upright.var(axis=0).sum())
        )

    errors = []
    for trial in trials:
        example = examples.images[trial.image]
        distances = np.linalg.norm(trial.points - example.truth, axis=1) / size(example)
        errors.append(np.where(taught[folds[trial.image]], distances, np.nan))
    return np.array(errors)


def _estimate_shares(examples: TrainingSet, starts: Sequence[Trial], refined: Sequence[Trial]) -> np.ndarray:
    """How much of the estimate (n,) to keep: all of it, for a landmark that refinement only harms."""
    count = len(examples.images)
    errors = np.ma.masked_invalid([_errors(examples, starts), _errors(examples, refined)])
    # Each landmark's errors are measured against its own, so that one wild landmark does not decide for all.
    before, after = (errors.mean(axis=1) / (errors.mean(axis=(0, 1)) + 1e-9)).filled(1)
    shown = count * errors[0].count(axis=0) / len(starts)
    ratios = np.log((before + 1e-9) / (after + 1e-9))
    pooled = (ratios * shown + _POOLED_IMAGES * ratios.mean()) / (shown + _POOLED_IMAGES)
    return np.interp(np.exp(pooled) / (1 + _FLATTERY / count), _ESTIMATE_ERRORS, _ESTIMATE_SHARES)


def _calibration(
    examples: TrainingSet, trials: Sequence[Trial], honest: bool, flattery: float = 0.5
) -> Calibration:
    # Where a whole proposal was accepted, a trial shows only that the model agrees with itself.
    images = examples.images
    telling = [each for each in trials if _has_placed_points(images[each.image])]
    understatement = 1.0
    if len({each.image for each in telling}) >= _FEWEST_PLACED:
        trials = telling
        images = list(filter(_has_placed_points, images))
        # The accepted images echo the others, so none of those is quite held out. The mean of k values is
        # nearer to each of them, by (k - 1) / k, than the mean of the rest is.
        understatement += (1 - len(images) / len(examples.images)) / (len(images) - 1)
    tried = [examples.images[each.image] for each in trials]
    held_out = HeldOut(
        {name: np.array([each.signs[name] for each in trials]) for name in trials[0].signs},
        understatement * _errors(examples, trials),
        np.array([each.missing for each in tried]),
        np.array([each.accepted for each in tried]),
    )
    shown = np.sum([each.known for each in images], axis=0)
    hidden = np.sum([each.missing for each in images], axis=0)
    return Calibration.learn(held_out, shown, hidden, honest, flattery)


def _has_placed_points(example: Annotated) -> bool:
    return bool((example.known & ~example.accepted).any())


def _with_plain_fitter(recipe: Recipe, examples: TrainingSet) -> Pipeline:
    """For a fitter that makes no trials of its own. Unless it gives its own certainty, a second one is trained."""
    mean = examples.prior.mean
    fitter, _ = TrainedFitter.train(recipe, examples)
    templates = mean_patches(examples.images, mean)
    first = examples.images[0]
    probe = fitter.search(PreparedImage(first.image), Start.at(first.points, mean), Pins.at({}))[-1]
    if len(examples.images) >= _FEWEST_IMAGES and not probe.certainty:
        calibration = _measured(recipe, examples)
    else:
        signs = {**probe.signs, **core_signs(PreparedImage(first.image), probe, templates, mean, False)}
        if UNEXPLAINED in signs:
            signs[UNEXPLAINED] = np.full(len(mean), _UNSEEN_RESIDUAL)
        calibration = _calibration(examples, [Trial(0, probe.points, signs)], honest=False)
        calibration = replace(calibration, absent_residual=1 / _UNSEEN_RESIDUAL)
    finish = Finish(np.zeros(len(mean)), np.zeros(3), templates)
    return Pipeline(examples.prior, None, [Part(np.arange(len(mean)), fitter)], finish, calibration)


def _measured(recipe: Recipe, examples: TrainingSet) -> Calibration:
    """The calibration from a fitter that is trained without a fifth of the images, in two runs of neighbours."""
    mean = examples.prior.mean
    count = len(examples.images)
    is_held = np.arange(count) * min(count, 10) // count % 5 == 2
    held = np.flatnonzero(is_held).tolist()
    rest = list(compress(examples.images, ~is_held))
    fitter, _ = TrainedFitter.train(recipe, replace(examples, images=rest, weights=np.ones(len(rest))))
    templates = mean_patches(rest, mean)
    total = min(_MOST_TRIALS, _TRIALS_AN_IMAGE * len(held))

    def search(index: int, start: np.ndarray) -> Trial:
        image = PreparedImage(examples.images[index].image)
        last = fitter.search(image, Start.at(start, mean), Pins.at({}))[-1]
        return Trial(index, last.points, {**last.signs, **core_signs(image, last, templates, mean, False)})

    def trial(number: int) -> tuple[Trial, Signs | None]:
        index = held[number * len(held) // total]
        truth = examples.images[index].points
        rng = np.random.default_rng([examples.seed, number])
        start = perturb_pose(align(mean, truth), object_size(truth), rng)
        astray = (
            None if number % _ASTRAY_EVERY else search(index, _astray(start, object_size(truth), rng)).signs
        )
        return search(index, start), astray

    trials, others = zip(*examples.map(trial, range(total)), strict=True)
    lost = [each for each in others if each]
    calibration = _calibration(examples, trials, honest=True)
    gauges = calibration.gauges
    absent = max(min(float(calibration.likeness_lost(each)) for each in lost), 1 - _MOST_CHANCE)
    if UNEXPLAINED not in gauges:
        return replace(calibration, absent=min(absent, 1))
    # A flexible texture model explains smooth shading anywhere, so a small residual is not enough alone.
    tells = gauges[CORRELATION].usual.mean() >= _LEAST_CORRELATION
    residual = np.median([each[UNEXPLAINED][0] for each in lost]) / gauges[UNEXPLAINED].usual[0]
    return replace(calibration, absent=min(absent, 1) * tells, absent_residual=max(float(residual), 2))


def _astray(start: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
    """A start that is turned too far to recover, and shrunk so that it stays within the training crop."""
    angle = rng.choice([-1, 1]) * rng.uniform(1, 2)
    shift = rng.uniform(-0.3, 0.3, 2) * size
    return transform(make_pose(0.8, angle, shift, start.mean(axis=0)), start)

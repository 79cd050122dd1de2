"""Finding mistakes in annotations, by comparing each with a model that was not trained on it."""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress

import numpy as np

from workbench.contracts.image import PreparedImage
from workbench.data.example import Example
from workbench.data.image_set import ImageSet
from workbench.data.images import read_header, upright_size
from workbench.errors import WorkbenchError
from workbench.evaluation.diagnosis import LEAST_USUAL, Suspect, diagnose_all
from workbench.evaluation.repairs import Repair
from workbench.evaluation.scoring import by_frame, start_near
from workbench.evaluation.screening import without_bad
from workbench.geometry.pose import reflected
from workbench.geometry.procrustes import align, procrustes_mean
from workbench.model.fit import Fit
from workbench.model.hands import find_mirrored_shapes
from workbench.model.model import Model
from workbench.model.recipe import Recipe
from workbench.model.training.crops import CropCache
from workbench.model.training.placement import check_placement
from workbench.model.training.train import train
from workbench.parallel import Progress, map_on_cores, one_blas_thread, part_of, silent

FEWEST_IMAGES = 4
_FOLDS = 3
_MOST_LEARNED = 120  # examples that the models learn from; more take longer, and hardly improve the fits
_EFFORT = 0.5  # of the cascade's usual training, which halves the time and finds the same mistakes
_REPORTED = 5.0  # standard deviations: a lower score is not listed
_GROSS = 7.0  # standard deviations: an example with a higher score should not be learned from
_SPOILING = 0.03  # the models are trained again if more than this share of what they learned was gross
_ALWAYS_TRUSTED = 0.75  # this share of the examples is learned from, however odd the set is
_ODD_SHAPE = 3.0  # times the median distance from the mean shape: a shape farther out is not learned from
# If this share of the examples are mirror images, they are the other side's, and no mistake.
_BOTH_HANDS = 0.2
_MANY_OUTSIDE = 1 / 3  # of an example's points; fewer may be an object that the image's edge cuts off
# A fit from the annotated points with a lower mismatch than this is taken as it is. Otherwise the whole image may be
# searched, and what is found there must be better by the same margin.
_GOOD_MISMATCH = 0.15
# Searching a whole image is slow, so only the worst fits get it: this share of them, or this many if that is more.
_SEARCHED_SHARE = 0.1
_SEARCHED_COUNT = 20

log = logging.getLogger("workbench")


def check(
    images: ImageSet, recipe: Recipe | None = None, progress: Progress = silent, skip_bad: bool = False
) -> list[Suspect]:
    """Annotations that look wrong, most suspect first.

    Raises MisplacedPointsError, which names the cause, if the whole set's points miss their images.
    With `skip_bad`, an image that cannot be used is left out and named in the log.
    """
    images = images.annotated()
    check_placement(images)
    if skip_bad:
        images, notes = without_bad(images, progress, keep_outside=True)
        for note in notes:
            log.warning("%s", note)
    if len(images) < FEWEST_IMAGES:
        raise WorkbenchError(
            f"{images.name} has too few annotations: checking needs {FEWEST_IMAGES} annotated images."
        )
    recipe = recipe or Recipe.preset("light").set({"fitter.effort": _EFFORT})
    with one_blas_thread():
        suspects = _compare_with_fits(_with_hands(images), recipe, progress)
    return sorted((each for each in suspects if each.score >= _REPORTED), key=lambda each: -each.score)


def _with_hands(images: ImageSet) -> ImageSet:
    """The set with its mirror images marked, if they are too many to be mistakes."""
    turned = find_mirrored_shapes(
        np.array([reflected(example.truth, example.mirrored) for example in images])
    )
    if turned.mean() < _BOTH_HANDS or turned.sum() < 2:
        return images
    return images.subset(
        replace(example, mirrored=example.mirrored != flip)
        for example, flip in zip(images, turned.tolist(), strict=True)
    )


def _compare_with_fits(images: ImageSet, recipe: Recipe, progress: Progress) -> list[Suspect]:
    """The best repair of every example.

    The models learn from a random sample, which is checked first so that its gross mistakes can be left out.
    The rest of a large set then costs one fit each.
    """
    shapes = np.array([reflected(example.truth, example.mirrored) for example in images])
    outside = np.array(map_on_cores(lambda example: _misses_image(images, example, progress), images))
    trusted = _ordinary(shapes) & ~outside
    if trusted.sum() < 2:
        raise WorkbenchError(f"Too few annotations in {images.name} lie on their images to check any.")
    order = np.random.default_rng(0).permutation(len(images))
    # Trusted examples are dealt out first, so that every fold has its share of them.
    order = order[np.argsort(~trusted[order], kind="stable")]
    folds = np.empty(len(images), int)
    folds[order] = np.arange(len(images)) % _FOLDS
    in_sample = np.isin(np.arange(len(images)), order[:_MOST_LEARNED])
    sample = images.subset(compress(images, in_sample))

    fitted = np.empty_like(shapes)
    cache = CropCache()
    for attempt in range(2):
        report = part_of(progress, attempt, 3, "Checking")
        models = _train_folds(images, trusted & in_sample, folds, recipe, report, cache)
        fitted[in_sample] = _refit(sample, [models[fold] for fold in folds[in_sample]], report)
        suspects = diagnose_all(sample, shapes[in_sample], fitted[in_sample], trusted[in_sample])
        scores = np.array([each.score for each in suspects])
        gross = scores > max(_GROSS, np.quantile(scores, _ALWAYS_TRUSTED))
        spoiled = gross[trusted[in_sample]].mean() > _SPOILING
        trusted[in_sample] = ~gross & ~outside[in_sample]
        if not spoiled:
            break
    if not in_sample.all():
        rest = images.subset(compress(images, ~in_sample))
        report = part_of(progress, 2, 3, "Checking")
        fitted[~in_sample] = _refit(rest, [models[fold] for fold in folds[~in_sample]], report)
        suspects = diagnose_all(images, shapes, fitted, trusted)
    return [
        _as_outside(each, images, reflected(fit, example.mirrored)) if is_outside else each
        for each, example, fit, is_outside in zip(suspects, images, fitted, outside, strict=True)
    ]


def _as_outside(suspect: Suspect, images: ImageSet, fit: np.ndarray) -> Suspect:
    """The suspect as one whose points miss its image, with the fit (n, 2) as its repair."""
    points = {
        name: point for name, point in zip(images.scheme.names, fit, strict=True) if np.isfinite(point[0])
    }
    repair = Repair("Refit", proposed=points)
    return replace(
        suspect, reason="points outside the image", score=max(suspect.score, _GROSS), repair=repair
    )


def _misses_image(images: ImageSet, example: Example, progress: Progress) -> bool:
    progress(0.0, "Reading images")
    path = images.path(example.key)
    # A header is far quicker to read than a photograph, but it tells only of a file's first frame.
    is_plain = path.is_file() and not example.key.frame
    size = upright_size(read_header(path)) if is_plain else images.pixels(example).shape[:2]
    edges = np.array(size) - 0.5
    points = example.points[example.confirmed]
    return bool(((points < -0.5) | (points > edges)).any(axis=1).mean() > _MANY_OUTSIDE)


def _ordinary(shapes: np.ndarray) -> np.ndarray:
    """Which shapes (count, n, 2) are near enough to the mean shape to be learned from."""
    mean = procrustes_mean(shapes)
    gaps = np.array([np.nanmax(np.linalg.norm(align(shape, mean) - mean, axis=1)) for shape in shapes])
    return gaps <= max(_ODD_SHAPE * np.median(gaps), np.quantile(gaps, _ALWAYS_TRUSTED), LEAST_USUAL)


def _train_folds(
    images: ImageSet,
    learned: np.ndarray,
    folds: np.ndarray,
    recipe: Recipe,
    progress: Progress,
    cache: CropCache,
) -> list[Model]:
    """For each fold, a model of those of the `learned` examples (count,) that are in the other folds."""
    return [
        train(
            images.subset(compress(images, learned & (folds != fold))),
            recipe,
            part_of(progress, fold, _FOLDS, f"Part {fold + 1} of {_FOLDS}"),
            cache,
        )
        for fold in range(_FOLDS)
    ]


def _refit(images: ImageSet, models: Sequence[Model], progress: Progress) -> np.ndarray:
    """Each example's fit (count, n, 2) by its own model, with mirrored ones reflected."""
    fits: dict[int, Fit] = {}
    frames = by_frame(images.examples)

    def from_points(indices: list[int]) -> None:
        progress(1.0, "Fitting")
        image = PreparedImage(images.pixels(images[indices[0]]))
        for index in indices:
            model, example = models[index], images[index]
            truth = model.scheme.take(images.scheme, example.truth)
            with suppress(WorkbenchError):  # points in the wrong order may give no usable start
                start = start_near(model, truth, example.mirrored)
                fits[index] = model.fit(image, start, mirrored=example.mirrored)

    def mismatch(index: int) -> float:
        return fits[index].mismatch if index in fits else math.inf

    def from_nothing(index: int) -> None:
        progress(1.0, "Searching")
        found = models[index].fit(images.pixels(images[index]), mirrored=images[index].mirrored)
        if found.mismatch < mismatch(index) - _GOOD_MISMATCH:
            fits[index] = found

    map_on_cores(from_points, frames.values())
    # Where an image holds several objects, a search would find whichever fits best, and not the annotated one.
    alone = [indices[0] for indices in frames.values() if len(indices) == 1]
    poor = sorted((index for index in alone if mismatch(index) > _GOOD_MISMATCH), key=mismatch, reverse=True)
    worst = poor[: max(_SEARCHED_COUNT, round(_SEARCHED_SHARE * len(images)))]
    map_on_cores(from_nothing, {*worst, *(index for index in range(len(images)) if index not in fits)})
    return np.array(
        [
            reflected(images.scheme.take(model.scheme, fits[index].points), images[index].mirrored)
            for index, model in enumerate(models)
        ]
    )

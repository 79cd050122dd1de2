"""Finding mistakes in annotations, by comparing each with a model that was not trained on it.

The differences between people's points and held-out fits have a covariance, which knows that
neighbours err together. A mistake is a simple repair that makes those differences far likelier.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from workbench.data.example import Key
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.evaluation.crossvalidation import start_near
from workbench.geometry.pose import similarity, transform
from workbench.geometry.procrustes import align, procrustes_mean
from workbench.geometry.shape_prior import smooth_covariance
from workbench.modelling.crops import CropCache
from workbench.modelling.model import Fit, Model
from workbench.modelling.recipe import Recipe
from workbench.modelling.training import train
from workbench.parallel import Progress, map_on_cores, part_of, silent

FEWEST_IMAGES = 4
_FOLDS = 3
_REPORTED = 5.0  # standard deviations
_GROSS = 7.0  # such an image is kept out of the second round's training


@dataclass(frozen=True)
class Suspect:
    key: Key
    reason: str
    landmark: str
    score: float  # how far it is from the usual, in standard deviations


def check(images: ImageSet, recipe: Recipe | None = None, progress: Progress = silent) -> list[Suspect]:
    """Annotations that look wrong, most suspect first."""
    images, recipe = images.annotated(), recipe or Recipe.preset()
    if len(images) < FEWEST_IMAGES:
        raise WorkbenchError(
            f"{images.name} has too few annotations: checking needs {FEWEST_IMAGES} annotated images."
        )
    flips = np.array([(1, -1 if example.mirrored else 1) for example in images])[:, None]
    shapes = np.array([example.truth for example in images]) * flips
    trusted, cache = _ordinary(shapes), CropCache()
    suspects: list[Suspect] = []
    for round_ in range(2):
        fitted = (
            _held_out_fits(images, trusted, recipe, part_of(progress, round_, 2, "Checking"), cache) * flips
        )
        suspects = _diagnose_all(images, shapes, fitted, trusted)
        scores = np.array([each.score for each in suspects])
        cleaner = scores <= max(_GROSS, np.quantile(scores, 0.75))
        if not (trusted & ~cleaner).any():
            break
        trusted = cleaner
    return sorted((each for each in suspects if each.score >= _REPORTED), key=lambda each: -each.score)


def _ordinary(shapes: np.ndarray) -> np.ndarray:
    """Which shapes are not so far from the rest that they would spoil a model."""
    mean = procrustes_mean(shapes)
    gaps = np.array([np.nanmax(np.linalg.norm(align(shape, mean) - mean, axis=1)) for shape in shapes])
    return gaps <= max(3 * np.median(gaps), np.quantile(gaps, 0.75))


def _held_out_fits(
    images: ImageSet, trusted: np.ndarray, recipe: Recipe, progress: Progress, cache: CropCache
) -> np.ndarray:
    def refit(model: Model, report: Progress, index: int) -> np.ndarray:
        report(1.0, "Fitting")
        example = images[index]
        pixels, truth = images.pixels(example), model.scheme.take(images.scheme, example.truth)
        fits: list[Fit] = []
        # Points in the wrong order can give no usable pose; the locator needs none.
        with suppress(WorkbenchError):
            fits.append(
                model.fit(pixels, start_near(model, truth, example.mirrored), mirrored=example.mirrored)
            )
        if not fits or fits[0].mismatch > 0.15:
            fits.append(model.fit(pixels, mirrored=example.mirrored))
        # The object under the points wins a near tie, since an image may hold several.
        best = min(fits, key=lambda fit: fit.mismatch - 0.15 * (fit is fits[0]))
        return images.scheme.take(model.scheme, best.points)

    folds, fitted = np.empty(len(images), int), np.empty((len(images), len(images.scheme), 2))
    for group in (trusted, ~trusted):
        folds[group] = np.arange(group.sum()) % _FOLDS
    for fold in range(_FOLDS):
        report = part_of(progress, fold, _FOLDS, f"Part {fold + 1} of {_FOLDS}")
        model = train(images.subset(compress(images, trusted & (folds != fold))), recipe, report, cache)
        fitted[folds == fold] = map_on_cores(partial(refit, model, report), np.flatnonzero(folds == fold))
    return fitted


def _diagnose_all(
    images: ImageSet, shapes: np.ndarray, fitted: np.ndarray, trusted: np.ndarray
) -> list[Suspect]:
    mean = procrustes_mean(shapes[trusted])
    mean = np.where(np.isnan(mean), procrustes_mean(shapes), mean)
    placed, expected = np.empty_like(shapes), np.empty_like(shapes)
    for index, fit in enumerate(fitted):
        known = np.isfinite(fit[:, 0])
        undo = np.linalg.inv(similarity(mean[known], fit[known]))
        placed[index], expected[index] = transform(undo, shapes[index]), transform(undo, fit)

    gaps = np.nan_to_num(placed - expected)
    lengths = np.linalg.norm(gaps, axis=2)
    usual = np.median(lengths[trusted], axis=0)
    usual = np.maximum((usual + np.median(usual)) / 2, 1e-3)
    # Clipped, so that mistakes do not teach the covariance to expect them.
    limits = np.maximum(3 * usual, np.quantile(lengths[trusted], 0.9, axis=0) * 1.5)
    gaps = (gaps * np.minimum(1, limits / (lengths + 1e-12))[..., None]).reshape(len(gaps), -1) * trusted[
        :, None
    ]
    spread = np.repeat(usual, 2)
    smooth = np.outer(spread, spread) * (
        0.6 * smooth_covariance(np.nan_to_num(mean), 0.2) + 0.4 * np.eye(mean.size)
    )
    total, weight = gaps.T @ gaps, 20 + mean.size / 2

    suspects = []
    for index, example in enumerate(images):
        covariance = (total - np.outer(gaps[index], gaps[index]) + weight * smooth) / (
            trusted.sum() - 1 + weight
        )
        known = np.isfinite(placed[index] + expected[index]).all(axis=1)
        precision = np.linalg.inv(covariance[np.ix_(np.repeat(known, 2), np.repeat(known, 2))])
        names = np.array(images.scheme.names)[known].tolist()
        reason, landmark, score = _diagnose(placed[index, known], expected[index, known], precision, names)
        suspects.append(Suspect(example.key, reason, landmark, score))
    return suspects


def _diagnose(
    placed: np.ndarray, expected: np.ndarray, precision: np.ndarray, names: list[str]
) -> tuple[str, str, float]:
    """The reason, landmark and score of the repair that helps most."""

    def misfit(points: np.ndarray) -> float:
        gap = (points - expected).ravel()
        return float(gap @ precision @ gap)

    count, before = len(placed), misfit(placed)
    pulls = (precision @ (placed - expected).ravel()).reshape(count, 2)
    blocks = precision.reshape(count, 2, count, 2).transpose(0, 2, 1, 3)
    own = blocks[np.arange(count), np.arange(count)]
    farthest = names[int(np.linalg.norm(placed - expected, axis=1).argmax())]

    strays = np.einsum("ia,iab,ib->i", pulls, np.linalg.inv(own), pulls)
    stray = int(strays.argmax())
    # Each is its gain, the reason, a landmark to look at, and what to divide the gain by for one point.
    repairs: list[tuple[float, str, str, float]] = [(strays[stray], "a stray point", names[stray], 1)]

    moves = placed - placed[:, None]  # [i, j] takes i to j's place
    curvature = own[:, None] + own - blocks - blocks.transpose(1, 0, 2, 3)
    swaps = -2 * np.einsum("ija,ija->ij", moves, pulls[:, None] - pulls) - np.einsum(
        "ija,ijab,ijb->ij", moves, curvature, moves
    )
    first, second = np.unravel_index(swaps.argmax(), swaps.shape)
    # A swap has nothing to adjust, so the same gain is stronger evidence than a stray point's.
    repairs.append((1.5 * swaps[first, second], f"swapped with {names[second]}", names[first], 1.5 * 2))

    # Reordered neighbours move against each other, which counts each about twice; hence the larger divisor.
    mirror = placed * (1, -1)
    orders = [linear_sum_assignment(cdist(expected, placed, "sqeuclidean"))[1], np.arange(count)[::-1]]
    for order in orders:
        if (moved := int((order != np.arange(count)).sum())) > 2:
            repairs.append(
                (1.4 * (before - misfit(placed[order])), "mirrored or reversed order", farthest, 2.8 * moved)
            )
    if (flipped := misfit(align(mirror, expected))) < misfit(align(placed, expected)) / 2:
        repairs.append((1.4 * (before - flipped), "mirrored or reversed order", farthest, 1.4 * count))
    repairs.append((before - misfit(align(placed, expected)), "a good shape in the wrong place", farthest, 2))

    gain, reason, landmark, parts = max(repairs, key=lambda repair: repair[0])
    return reason, landmark, float(np.sqrt(max(gain, 0) / parts))

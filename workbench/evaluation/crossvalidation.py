"""Fitting images with models that were not trained on them."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from workbench.appearance.identity import class_of
from workbench.contracts.component import parse_options
from workbench.data.example import Example
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.evaluation.results import Evaluation, Outcome, Protocol
from workbench.geometry.pose import object_size, perturb_pose, reflected
from workbench.geometry.procrustes import align
from workbench.modelling.crops import CropCache
from workbench.modelling.model import Model
from workbench.modelling.recipe import Recipe
from workbench.modelling.training import train
from workbench.parallel import Progress, map_on_cores, one_blas_thread, part_of, silent


def evaluate(
    images: ImageSet,
    recipe: Recipe | None = None,
    *,
    progress: Progress = silent,
    cache: CropCache | None = None,
    **options: Any,
) -> Evaluation:
    """Cross-validate a recipe. The options are `folds`, `group_by`, `start` and `seed`."""
    protocol = parse_options(Protocol, options)
    recipe, images, cache = recipe or Recipe.preset(), images.annotated(), {} if cache is None else cache
    groups = _groups(images, protocol.group_by)
    names = list(dict.fromkeys(groups))
    if len(names) < 2:
        what = "groups" if protocol.group_by else "annotated images"
        raise WorkbenchError(f"{images.name} has too few annotations: cross-validation needs two {what}.")
    protocol = protocol.model_copy(update={"folds": min(protocol.folds, len(names))})
    fold_of = dict(
        zip(names, np.random.default_rng(protocol.seed).permutation(len(names)) % protocol.folds, strict=True)
    )
    folds = np.array([fold_of[group] for group in groups])

    outcomes: dict[int, Outcome] = {}
    for fold in range(protocol.folds):
        report = part_of(progress, fold, protocol.folds, f"Fold {fold + 1} of {protocol.folds}")
        model = train(images.subset(compress(images, folds != fold)), recipe, report, cache)
        tested = np.flatnonzero(folds == fold).tolist()
        found = _test(model, images, tested, protocol, partial(report, 1.0, "Fitting"))
        outcomes |= {
            i: replace(each, fold=fold, group=groups[i])
            for i, each in zip(tested, found, strict=True)
            if each
        }
    return Evaluation(
        recipe.title(),
        recipe.to_dict(),
        protocol,
        images.scheme,
        [outcomes[i] for i in sorted(outcomes)],
        model.notes,
    )


def evaluate_model(model: Model, images: ImageSet, progress: Progress = silent) -> Evaluation:
    """Test a model on those annotated images that it was not trained on; there may be none."""
    images, protocol = images.annotated(), Protocol()
    found = _test(
        model, images, range(len(images)), protocol, partial(progress, 0.5, "Fitting"), unseen_only=True
    )
    return Evaluation(
        model.recipe.title(),
        model.recipe.to_dict(),
        protocol,
        images.scheme,
        [each for each in found if each],
    )


def hold_out(images: ImageSet, share: float) -> ImageSet:
    """The annotated examples, less about `share` of their images. A handful is too few to spare any.

    Neighbours by name go together, since they are often one specimen.
    """
    images = images.annotated()
    frames = list(dict.fromkeys(example.key[:2] for example in images))
    kept = set(frames if len(frames) < 8 else frames[: max(1, round(len(frames) * (1 - share)))])
    return images.subset(example for example in images if example.key[:2] in kept)


def start_near(model: Model, points: np.ndarray, mirrored: bool) -> np.ndarray:
    """The model's mean shape, posed on `points`."""
    return align(reflected(model.prior.mean, mirrored), points)


def _groups(images: ImageSet, group_by: str) -> list[str]:
    if not group_by:
        # Objects on one image stay together.
        return [str(example.key._replace(object="")) for example in images]
    is_label = any(group_by in example.labels for example in images)
    groups = [class_of(example, group_by, "" if is_label else group_by) for example in images]
    if not all(groups):
        raise WorkbenchError(
            f"{images[groups.index('')].key} has no group: '{group_by}' finds nothing for it."
        )
    return groups


def _test(
    model: Model,
    images: ImageSet,
    indices: Sequence[int],
    protocol: Protocol,
    checkpoint: partial[None],
    unseen_only: bool = False,
) -> list[Outcome | None]:
    widen = partial(images.scheme.take, model.scheme)

    def test(index: int) -> Outcome | None:
        checkpoint()
        example: Example = images[index]
        pixels, truth = images.pixels(example), model.scheme.take(images.scheme, example.truth)
        if np.isfinite(truth[:, 0]).sum() < 2 or (unseen_only and model.trained_on(pixels)):
            return None
        start = None
        if protocol.start == "perturbed":
            rng = np.random.default_rng([protocol.seed, index])
            start = perturb_pose(start_near(model, truth, example.mirrored), object_size(truth), rng)
        began = time.thread_time()
        fit = model.fit(pixels, start, mirrored=example.mirrored)
        seconds = time.thread_time() - began
        error = model.appearance.interpret(pixels, fit.points, example.mirrored).error
        fit = replace(fit, start=widen(fit.start), points=widen(fit.points), radius90=widen(fit.radius90))
        return Outcome.of(example, 0, str(example.key), fit, error, seconds)

    with one_blas_thread():
        return map_on_cores(test, indices)

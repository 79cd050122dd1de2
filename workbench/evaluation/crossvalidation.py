"""Fitting images with models that were not trained on them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from workbench.appearance.identity import class_of
from workbench.contracts.options import parse_options
from workbench.data.example import Example, State
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.evaluation.results import Evaluation, Member, Outcome, Protocol
from workbench.evaluation.screening import without_bad
from workbench.evaluation.subjects import repeated_subjects_note
from workbench.geometry.pose import object_size, perturb_pose, reflected
from workbench.geometry.procrustes import align
from workbench.modelling.crops import CropCache
from workbench.modelling.model import Model
from workbench.modelling.placement import check_placement
from workbench.modelling.recipe import Recipe
from workbench.modelling.training import train
from workbench.parallel import Progress, map_on_cores, one_blas_thread, part_of, silent

_FEWEST_TO_HOLD_OUT = 8  # images; a smaller set needs them all for training


def evaluate(
    images: ImageSet,
    recipe: Recipe | None = None,
    *,
    progress: Progress = silent,
    cache: CropCache | None = None,
    skip_bad: bool = False,
    **options: Any,
) -> Evaluation:
    """Cross-validate a recipe. The options are those of `Protocol`, such as `folds` and `group_by`.

    Models learn from placed and accepted points, and are scored against placed points alone. With `skip_bad`,
    an image that cannot be used is left out and named in the result's notes.
    """
    protocol = parse_options(Protocol, options)
    recipe = recipe or Recipe.preset()
    cache = {} if cache is None else cache
    images = images.annotated()
    notes: list[str] = []
    if skip_bad:
        check_placement(images)  # first, or most of a misplaced set would be skipped and the rest scored
        images, notes = without_bad(images, progress)

    groups = _groups(images, protocol.group_by)
    names = list(dict.fromkeys(groups))
    if len(names) < 2:
        what = "groups" if protocol.group_by else "annotated images"
        raise WorkbenchError(f"{images.name} has too few annotations: cross-validation needs two {what}.")
    protocol = protocol.model_copy(update={"folds": min(protocol.folds, len(names))})
    shuffled = np.random.default_rng(protocol.seed).permutation(len(names))
    fold_of = dict(zip(names, shuffled % protocol.folds, strict=True))
    folds = np.array([fold_of[group] for group in groups])
    scored = np.array([example.count(State.PLACED) > 0 for example in images])

    outcomes: dict[int, Outcome] = {}
    for fold in np.unique(folds[scored]).tolist():
        report = part_of(progress, fold, protocol.folds, f"Fold {fold + 1} of {protocol.folds}")
        training = images.subset(compress(images, protocol.training_mask(folds, fold)))
        model = train(training, recipe, report, cache, skip_bad)
        notes += model.notes
        tested = np.flatnonzero(scored & (folds == fold)).tolist()
        found = _test(model, images, tested, protocol, partial(report, 1.0, "Fitting"))
        for index, outcome in zip(tested, found, strict=True):
            if outcome:
                outcomes[index] = replace(outcome, fold=fold, group=groups[index])
    if not outcomes:
        raise WorkbenchError(
            f"{images.name} has no placed point to score against. Accepted proposals are a model's own answers, "
            "so place the landmarks of a few images yourself."
        )

    caveats = _accepted_points_notes(images, outcomes)
    if not protocol.group_by:
        caveats += repeated_subjects_note(images.examples)
    return Evaluation(
        ", ".join([recipe.title(), *protocol.variations()]),
        recipe.to_dict(),
        protocol,
        images.scheme,
        [outcomes[index] for index in sorted(outcomes)],
        [*caveats, *dict.fromkeys(notes)],
        [Member(example, fold) for example, fold in zip(images, folds.tolist(), strict=True)],
    )


def evaluate_model(model: Model, images: ImageSet, progress: Progress = silent) -> Evaluation:
    """Test a model on the placed points of images that it was not trained on; there may be none."""
    images = images.subset(example for example in images.annotated() if example.count(State.PLACED))
    images = without_bad(images, progress)[0]
    protocol = Protocol()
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
    kept = set(
        frames if len(frames) < _FEWEST_TO_HOLD_OUT else frames[: max(1, round(len(frames) * (1 - share)))]
    )
    return images.subset(example for example in images if example.key[:2] in kept)


def placed_points(example: Example) -> np.ndarray:
    """The only points that a fit may be scored against: (n, 2), NaN where a person placed none."""
    return np.where((example.states == State.PLACED)[:, None], example.points, np.nan)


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


def _accepted_points_notes(images: ImageSet, outcomes: dict[int, Outcome]) -> list[str]:
    """Say what was scored, and that corrections are no fair sample: people correct the worst points."""
    accepted = sum(example.count(State.ACCEPTED) for example in images)
    if not accepted:
        return []
    whole = [outcome for index, outcome in outcomes.items() if not images[index].count(State.ACCEPTED)]
    placed = sum(int(np.isfinite(outcome.distances).sum()) for outcome in outcomes.values())
    corrections = placed - sum(int(np.isfinite(outcome.distances).sum()) for outcome in whole)
    notes = [
        f"Errors are against the {placed} points that were placed, on {len(outcomes)} of {len(images)} images. "
        f"The {accepted} accepted proposals are trained on but not scored."
    ]
    if corrections:
        fair = "For a fair figure, place every landmark of a few images."
        if whole:
            error = np.mean([outcome.error for outcome in whole])
            fair = f"On the {len(whole)} of these images with no accepted point, the mean error is {error:.2f} px."
        notes.append(
            f"{corrections} of the placed points correct a proposal. Those are the hardest points, so they "
            f"overstate the usual error. {fair}"
        )
    return notes


def _test(
    model: Model,
    images: ImageSet,
    indices: Sequence[int],
    protocol: Protocol,
    checkpoint: Callable[[], None],
    unseen_only: bool = False,
) -> list[Outcome | None]:
    """An outcome for each index; None where the model has none of the example's placed landmarks."""
    in_set_order = partial(images.scheme.take, model.scheme)
    in_model_order = partial(model.scheme.take, images.scheme)

    def test(index: int) -> Outcome | None:
        checkpoint()
        example = images[index]
        placed = placed_points(example)
        confirmed = in_model_order(example.truth)
        if np.isfinite(confirmed[:, 0]).sum() < 2 or np.isnan(in_model_order(placed)).all():
            return None
        pixels = images.pixels(example)
        if unseen_only and model.trained_on(pixels):
            return None
        mirrored = model.hand_of(confirmed, example.mirrored)
        start = None
        if protocol.start == "perturbed":
            rng = np.random.default_rng([protocol.seed, index])
            near = start_near(model, confirmed, mirrored)
            start = perturb_pose(near, object_size(confirmed), rng, protocol.displacement / 100)
        began = time.thread_time()
        # With no start, the model must find the hand too.
        fit = model.fit(pixels, start, mirrored=None if start is None else mirrored)
        seconds = time.thread_time() - began
        appearance_error = np.nan
        if model.has_appearance:
            appearance_error = model.appearance.interpret(pixels, fit.points, fit.mirrored).error
        return Outcome(
            key=example.key,
            mirrored=mirrored,
            fold=0,
            group=str(example.key),
            truth=placed,
            size=object_size(example.truth),
            start=in_set_order(fit.start),
            points=in_set_order(fit.points),
            radius90=in_set_order(fit.radius90),
            status=fit.status,
            doubt=fit.doubt,
            appearance_error=appearance_error,
            seconds=seconds,
        )

    with one_blas_thread():
        return map_on_cores(test, indices)

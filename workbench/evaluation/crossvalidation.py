"""Fitting images with models that were not trained on them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from workbench.appearance.identity import class_of
from workbench.batch.workers import workers_for
from workbench.contracts.options import parse_options
from workbench.data.example import State
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.evaluation.results import Evaluation, Member, ObjectCounts, Outcome, Protocol
from workbench.evaluation.scoring import score_each, score_search
from workbench.evaluation.screening import without_bad
from workbench.evaluation.subjects import repeated_subjects_note
from workbench.evaluation.sweeps import Run
from workbench.model.model import Model
from workbench.model.recipe import Recipe
from workbench.model.training.crops import CropCache
from workbench.model.training.placement import check_placement
from workbench.model.training.train import train
from workbench.parallel import Progress, map_on_cores, one_blas_thread, part_of, silent

_FEWEST_TO_HOLD_OUT = 8  # images; a smaller set needs them all for training


def evaluate(
    images: ImageSet,
    recipe: Recipe | None = None,
    *,
    progress: Progress = silent,
    cache: CropCache | None = None,
    skip_bad: bool = False,
    scheduler: str | None = None,
    **options: Any,
) -> Evaluation:
    """Cross-validate a recipe. The options are those of `Protocol`, such as `folds` and `group_by`.

    Models learn from placed and accepted points, and are scored against placed points alone. With `skip_bad`,
    an image that cannot be used is left out and named in the result's notes. With a `scheduler`, the address of
    a Dask cluster's, each fold is a job there.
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

    study = _Study(images, recipe, protocol, folds, scored, skip_bad)
    outcomes: dict[int, Outcome] = {}
    censuses: list[ObjectCounts] = []
    for fold, tested in _test_folds(study, progress, cache, scheduler):
        notes += tested.notes
        censuses += tested.censuses
        for index, outcome in tested.outcomes.items():
            outcomes[index] = replace(outcome, fold=fold, group=groups[index])
    census = ObjectCounts(*map(sum, zip(*censuses, strict=True))) if censuses else None
    if census and census.annotated and not census.found:
        raise WorkbenchError(f"None of the {census.annotated} objects of {images.name} was found.")
    if not outcomes:
        raise WorkbenchError(
            f"{images.name} has no placed point to score against. Accepted proposals are a model's own answers, "
            "so place the landmarks of a few images yourself."
        )

    caveats = _accepted_points_notes(images, outcomes)
    if census:
        caveats.append(
            f"Errors are of the objects that were found, {census.found} of {census.annotated}. The {census.extra}"
            " extra fits include any object that no one annotated."
        )
    if not protocol.group_by:
        caveats += repeated_subjects_note(images.examples)
    return Evaluation(
        Run(recipe, protocol).title(),
        recipe.to_dict(),
        protocol,
        images.scheme,
        [outcomes[index] for index in sorted(outcomes)],
        [*caveats, *dict.fromkeys(notes)],
        [Member(example, fold) for example, fold in zip(images, folds.tolist(), strict=True)],
        census,
    )


class _Study(NamedTuple):
    """What the folds of a cross-validation share."""

    images: ImageSet
    recipe: Recipe
    protocol: Protocol
    folds: np.ndarray  # (examples,)
    scored: np.ndarray  # (examples,) of bool
    skip_bad: bool


class _Tested(NamedTuple):
    """One fold's results."""

    outcomes: dict[int, Outcome]  # by the example's index
    notes: Sequence[str]
    censuses: Sequence[ObjectCounts]  # one for each image, if images were searched for several objects


def _test_folds(
    study: _Study, progress: Progress, cache: CropCache, scheduler: str | None
) -> Iterator[tuple[int, _Tested]]:
    """Each fold that has something to score, with its results. On this computer, one fold takes all the cores."""
    count = study.protocol.folds
    reports = {
        fold: part_of(progress, fold, count, f"Fold {fold + 1} of {count}")
        for fold in np.unique(study.folds[study.scored]).tolist()
    }
    if scheduler is None:
        yield from ((fold, _test_fold(study, fold, report, cache)) for fold, report in reports.items())
        return
    images = replace(study.images, root=study.images.root.absolute())
    with workers_for(study._replace(images=images), scheduler) as workers:
        waits = {fold: workers.submit(_test_fold, fold) for fold in reports}
        for fold, wait in waits.items():
            reports[fold](0.0, "On the cluster")
            yield fold, wait()


def _test_fold(
    study: _Study, fold: int, progress: Progress = silent, cache: CropCache | None = None
) -> _Tested:
    images = study.images
    training = images.subset(compress(images, study.protocol.training_mask(study.folds, fold)))
    model = train(training, study.recipe, progress, cache, study.skip_bad)
    checkpoint = partial(progress, 1.0, "Fitting")
    tested = np.flatnonzero(study.scored & (study.folds == fold)).tolist()
    frames = defaultdict(list)
    for index, example in enumerate(images):
        frames[example.key[:2]].append(index)
    if study.protocol.start == "perturbed" or len(frames) == len(images):
        found = score_each(model, images, tested, study.protocol, checkpoint)
        return _Tested(
            {index: each for index, each in zip(tested, found, strict=True) if each}, model.notes, []
        )

    def search(frame: tuple[str, int]) -> tuple[dict[int, Outcome], ObjectCounts]:
        checkpoint()
        return score_search(model, images, frames[frame], set(tested))

    with one_blas_thread():
        searched = map_on_cores(search, dict.fromkeys(images[index].key[:2] for index in tested))
    outcomes = {index: each for own, _ in searched for index, each in own.items()}
    return _Tested(outcomes, model.notes, [census for _, census in searched])


def evaluate_model(model: Model, images: ImageSet, progress: Progress = silent) -> Evaluation:
    """Test a model on the placed points of images that it was not trained on; there may be none."""
    images = images.subset(example for example in images.annotated() if example.count(State.PLACED))
    images = without_bad(images, progress)[0]
    protocol = Protocol()
    found = score_each(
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

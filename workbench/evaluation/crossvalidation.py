"""Fitting images with models that were not trained on them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from workbench.batch.workers import workers_for
from workbench.contracts.options import parse_options
from workbench.data.example import Example, State
from workbench.data.image_set import ImageSet
from workbench.data.subjects import class_of
from workbench.errors import WorkbenchError
from workbench.evaluation.outcome import Outcome
from workbench.evaluation.protocol import UNGROUPED, Member, Protocol
from workbench.evaluation.results import Evaluation, ObjectCounts
from workbench.evaluation.scoring import by_frame, score_each, score_search
from workbench.evaluation.screening import without_bad
from workbench.evaluation.subjects import with_subjects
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
    test: ImageSet | None = None,
    progress: Progress = silent,
    cache: CropCache | None = None,
    skip_bad: bool = False,
    scheduler: str | None = None,
    **options: Any,
) -> Evaluation:
    """Measure a recipe's error on images that its models were not trained on.

    The images are split into folds, and each fold is fitted by a model that was trained on the others. Models
    learn from placed and accepted points, and are scored against placed points alone.

    Parameters
    ----------
    images : ImageSet
        The annotated images.
    recipe : Recipe, optional
        The methods to measure; the default preset if none.
    test : ImageSet, optional
        A fixed test set, in place of folds. One model learns from `images`, and is scored on these.
        Landmarks match by name.
    progress : callable, optional
        Called with the share that is done, from 0 to 1, and a few words on what is being done.
    cache : dict, optional
        Pass one dictionary to several calls, and they share the crops that training cuts from the images.
    skip_bad : bool
        Leave out an image that cannot be used, and name it in the result's `notes`.
    scheduler : str, optional
        The address of a Dask scheduler, on whose cluster each fold runs as a job.
    **options
        `folds` (5) is the number of folds. `group_by` is a label, or a pattern in file names, whose images
        share a fold; if it is left out, names that look like one subject's do, unless it is "none".
        `start` is "perturbed", for a start within `displacement` (5) percent of the truth, or "auto", for
        the model to find the object. `training_images` limits what each model learns from. `seed` (0) fixes
        the folds and the starts.

    Returns
    -------
    Evaluation
        Its `summary()` has the figures, its `outcomes` each fit, and its `notes` what a reader must know.

    Raises
    ------
    WorkbenchError
        If an option is wrong, an image cannot be used, or there is too little to train on or to score.

    Examples
    --------
    >>> import workbench, workbench_samples
    >>> leaves = workbench.open_set(workbench_samples.folder("leaves"))
    >>> recipe = workbench.Recipe.preset("paper")
    >>> result = workbench.evaluate(leaves, recipe, folds=2, training_images=10)
    >>> result  # doctest: +ELLIPSIS
    <Evaluation of paper, training_images=10: mean error ... px on 36 objects; 2 folds, ...>
    >>> result.summary()["point_error_median"] < 10
    True
    """
    protocol = parse_options(Protocol, options)
    recipe = recipe or Recipe.preset()
    images, notes = _usable(images, skip_bad, progress)
    if test is None:
        protocol, split_notes = with_subjects(protocol, images.examples)
        tests = images
        groups = _groups(images, protocol.group_by)
        protocol, test_folds = _deal_folds(images, groups, protocol)
        members = list(map(Member, images, test_folds))
    else:
        split_notes = []
        tests, test_notes = _usable(test.under(images.scheme), skip_bad, progress)
        _check_unseen(images, tests)
        notes += test_notes
        groups = _groups(tests, protocol.group_by)
        # One split is a cross-validation in which all tests are in fold 0, and all the rest in fold 1.
        test_folds = [0] * len(tests)
        members = [Member(example, 1) for example in images]

    study = _Study(images, members, tests, test_folds, recipe, protocol, skip_bad)
    outcomes: dict[int, Outcome] = {}
    counts: list[ObjectCounts] = []
    training_seconds = []
    for fold, tested in _test_folds(study, progress, {} if cache is None else cache, scheduler):
        notes += tested.notes
        counts += tested.counts
        training_seconds.append(tested.training_seconds)
        for index, outcome in tested.outcomes.items():
            outcomes[index] = replace(outcome, fold=fold, group=groups[index])
    census = ObjectCounts(*map(sum, zip(*counts, strict=True))) if counts else None
    if census and census.annotated and not census.found:
        raise WorkbenchError(f"None of the {census.annotated} objects of {tests.name} was found.")
    if not outcomes:
        raise WorkbenchError(
            f"{tests.name} has no placed point to score against. Accepted proposals are a model's own answers, "
            "so place the landmarks of a few images yourself."
        )

    caveats = _accepted_points_notes(tests, outcomes)
    if census:
        caveats.append(
            f"Errors are of the objects that were found, {census.found} of {census.annotated}. The {census.extra}"
            " extra fits include any object that no one annotated."
        )
    return Evaluation(
        Run(recipe, protocol).title(),
        recipe.to_dict(),
        protocol,
        images.scheme,
        [outcomes[index] for index in sorted(outcomes)],
        [*caveats, *split_notes, *dict.fromkeys(notes)],
        members,
        census,
        test_set="" if test is None else test.name or "other images",
        training_seconds=training_seconds,
    ).with_scales(tests)


def _usable(images: ImageSet, skip_bad: bool, progress: Progress) -> tuple[ImageSet, list[str]]:
    """The annotated examples. With `skip_bad`, those that cannot be used are left out, each with a note."""
    images = images.annotated()
    if not skip_bad:
        return images, []
    check_placement(images)  # first, or most of a misplaced set would be skipped and the rest scored
    return without_bad(images, progress)


def _deal_folds(images: ImageSet, groups: Sequence[str], protocol: Protocol) -> tuple[Protocol, list[int]]:
    """The protocol with no more folds than there are groups, and each example's fold."""
    names = list(dict.fromkeys(groups))
    if len(names) < 2:
        what = "annotated images" if protocol.group_by in ("", UNGROUPED) else "groups"
        raise WorkbenchError(f"{images.name} has too few annotations: cross-validation needs two {what}.")
    count = min(protocol.folds, len(names))
    shuffled = np.random.default_rng(protocol.seed).permutation(len(names))
    fold_of = dict(zip(names, (shuffled % count).tolist(), strict=True))
    return protocol.model_copy(update={"folds": count}), [fold_of[group] for group in groups]


def _check_unseen(training: ImageSet, tests: ImageSet) -> None:
    """Refuse a test set that is empty, or that shares an image with the training set."""
    if not len(tests):
        raise WorkbenchError(f"{tests.name} has no annotated image with the landmarks of {training.name}.")

    def source(images: ImageSet, example: Example) -> object:
        if example.key.image in images.arrays:
            return id(images.arrays[example.key.image])
        return images.path(example.key).resolve(), example.key.frame

    seen = {source(training, each) for each in training}
    for example in tests:
        if source(tests, example) in seen:
            raise WorkbenchError(f"{example.key} is in both the training set and the test set.")


class _Study(NamedTuple):
    """What all folds share. In a cross-validation, `tests` are the `images` themselves."""

    images: ImageSet
    members: Sequence[Member]  # the examples of `images`, each with its fold
    tests: ImageSet
    test_folds: Sequence[int]  # the fold of each example of `tests`
    recipe: Recipe
    protocol: Protocol
    skip_bad: bool

    def scored(self, fold: int) -> list[int]:
        """The indices of the fold's test examples that have a placed point to score against."""
        pairs = enumerate(zip(self.tests, self.test_folds, strict=True))
        return [index for index, (example, own) in pairs if own == fold and example.count(State.PLACED)]


class _Tested(NamedTuple):
    """One fold's results."""

    outcomes: dict[int, Outcome]  # by the test example's index
    notes: Sequence[str]
    counts: Sequence[ObjectCounts]  # one for each image, if images were searched for several objects
    training_seconds: float


def _test_folds(
    study: _Study, progress: Progress, cache: CropCache, scheduler: str | None
) -> Iterator[tuple[int, _Tested]]:
    """Each fold that has something to score, with its results. On this computer, one fold takes all the cores."""
    count = max(study.test_folds) + 1
    reports = {
        fold: part_of(progress, fold, count, f"Fold {fold + 1} of {count}")
        for fold in range(count)
        if study.scored(fold)
    }
    if scheduler is None:
        yield from ((fold, _test_fold(study, fold, report, cache)) for fold, report in reports.items())
        return
    # A worker has another working folder, so it needs absolute paths.
    images, tests = (replace(each, root=each.root.absolute()) for each in (study.images, study.tests))
    with workers_for(study._replace(images=images, tests=tests), scheduler) as workers:
        waits = {fold: workers.submit(_test_fold, fold) for fold in reports}
        for fold, wait in waits.items():
            reports[fold](0.0, "On the cluster")
            yield fold, wait()


def _test_fold(
    study: _Study, fold: int, progress: Progress = silent, cache: CropCache | None = None
) -> _Tested:
    training = study.images.subset(study.protocol.training_examples(study.members, fold))
    began = time.process_time()
    model = train(training, study.recipe, progress, cache, study.skip_bad)
    seconds = time.process_time() - began

    checkpoint = partial(progress, 1.0, "Fitting")
    tests = study.tests
    scored = study.scored(fold)
    frames = by_frame(tests.examples)
    one_object_each = len(frames) == len(tests) and len(by_frame(training.examples)) == len(training)
    if study.protocol.start == "perturbed" or one_object_each:
        found = zip(scored, score_each(model, tests, scored, study.protocol, checkpoint), strict=True)
        return _Tested({index: each for index, each in found if each}, model.notes, [], seconds)

    def search(frame: tuple[str, int]) -> tuple[dict[int, Outcome], ObjectCounts]:
        checkpoint()
        return score_search(model, tests, frames[frame], set(scored))

    with one_blas_thread():
        searched = map_on_cores(search, dict.fromkeys(tests[index].key[:2] for index in scored))
    outcomes = {index: each for own, _ in searched for index, each in own.items()}
    return _Tested(outcomes, model.notes, [counts for _, counts in searched], seconds)


def evaluate_model(model: Model, images: ImageSet, progress: Progress = silent) -> Evaluation:
    """Score a trained model on those of the images that it was not trained on. The result may have no outcome."""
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
    """The annotated examples without the last `share` of their images; all of them, if there are only a few.

    The images that are left out are consecutive, because neighbouring names are often one specimen.
    """
    images = images.annotated()
    frames = list(dict.fromkeys(example.key[:2] for example in images))
    kept = set(
        frames if len(frames) < _FEWEST_TO_HOLD_OUT else frames[: max(1, round(len(frames) * (1 - share)))]
    )
    return images.subset(example for example in images if example.key[:2] in kept)


def _groups(images: ImageSet, group_by: str) -> list[str]:
    """The name of each example's group, which a fold never splits."""
    if group_by in ("", UNGROUPED):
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
    """Notes on what was scored. People correct the worst points, so corrections are not a fair sample."""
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

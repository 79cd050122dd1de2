"""From annotated images and a recipe to a model."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from workbench.appearance.identity import Identity
from workbench.appearance.learning import LevelLearner
from workbench.appearance.model import Appearance
from workbench.contracts.component import Arrays, checked_arrays, errors_attributed_to
from workbench.contracts.encoder import NoEncoder
from workbench.contracts.lessons import Lessons
from workbench.contracts.search import Hands
from workbench.contracts.training import Annotated, Scene, TrainingSet
from workbench.data.example import Example
from workbench.data.image_set import ImageSet
from workbench.data.subjects import class_of
from workbench.errors import WorkbenchError
from workbench.geometry.pose import object_size
from workbench.geometry.procrustes import is_collinear, thinness
from workbench.geometry.shape_prior import ShapePrior
from workbench.model.hands import find_mirrored, with_mirror_pairs
from workbench.model.model import LazyAppearance, Model
from workbench.model.networks import NoWeightsError, fetch, network_of
from workbench.model.recipe import Recipe
from workbench.model.sides import BodySides, find_sides
from workbench.model.training.crops import CropCache, Crops, Needs, load_crops
from workbench.model.training.layout import centred_mean, find_scene
from workbench.model.training.other_hand import learn_hands
from workbench.model.training.placement import check_placement, judge_placements
from workbench.model.training.steps import learn_pipeline
from workbench.parallel import Progress, map_on_cores, one_blas_thread, silent

_READING_SHARE = 0.2  # of the progress bar
_NAMED = 5  # the most examples or landmarks that a note lists
_MOSTLY_OUTSIDE = 0.5  # of an example's points: with more outside its image, they belong to another
_PLAINLY_WIDE = 0.1  # of thinness: where other examples are this wide, a collinear one is a mistake


def train(
    images: ImageSet,
    recipe: Recipe | None = None,
    progress: Progress = silent,
    cache: CropCache | None = None,
    skip_bad: bool = False,
    lessons: Lessons | None = None,
) -> Model:
    """Learn a model from the points that people placed or accepted. Proposals are never used.

    Parameters
    ----------
    images : ImageSet
        Examples that are not annotated are passed over. Five that are is a good start.
    recipe : Recipe, optional
        The methods and their options. By default, the preset "default".
    progress : callable, optional
        Called with the share that is done, from 0 to 1, and a few words.
    cache : dict, optional
        Give the same one to several trainings, and each image is decoded once.
    skip_bad : bool
        Whether to leave out an image that cannot be used, and name it in the model's `notes`, rather than raise.
    lessons : workbench.contracts.lessons.Lessons, optional
        Give the same one, and the same `cache`, to each training of a growing set. While a few images are added, the
        model is then updated, in about a third of the time.

    Returns
    -------
    Model

    Examples
    --------
    >>> images = workbench.open_set(workbench_samples.folder("leaves"))
    >>> workbench.train(images[:2], workbench.Recipe.preset("light")).example_count
    2
    """
    recipe = recipe or Recipe.preset()
    seed = recipe.search.seed

    def phase(examples: list[Annotated], share: float, text: str) -> TrainingSet:
        progress(share, text)
        weights = np.ones(len(examples))
        checkpoint = partial(progress, share, text)
        return TrainingSet(scheme, prior, examples, weights, seed, checkpoint, network, scene, own_lessons)

    with one_blas_thread():
        cache = {} if cache is None else cache
        images, crops, notes = _load(images, recipe, progress, cache, skip_bad)
        recipe, encoder_notes = _with_weights(recipe, progress)
        network = network_of(recipe.encoder)
        marked = np.array([example.mirrored for example in images])
        mirrored, sides, scene = _layout(images, crops, marked)
        scene = scene if recipe.estimates() else None
        if scene:
            crops = _whole_frames(images, recipe, cache)
        crops = [
            each.turned_over() if flip else each for each, flip in zip(crops, mirrored ^ marked, strict=True)
        ]
        notes += encoder_notes + _layout_notes(images, mirrored & ~marked, sides, scene)
        prior, details, surroundings = _completed(crops, sides, scene)
        scheme = images.scheme
        method = (recipe, scheme.paths, scheme.mirror_pairs, sides is None, scene is None)
        own_lessons = (lessons or Lessons()).under(method)

        examples = phase(details, _READING_SHARE, "Training the fitter")
        if not (sides or scene):
            scheme = examples.remembered(
                "symmetry", lambda: with_mirror_pairs(images.scheme, details, prior.mean)
            )
            examples = replace(examples, scheme=scheme)
        pipeline = learn_pipeline(recipe, sides.training_set(examples, mirrored) if sides else examples)
        appearance = _appearance(recipe, examples)
        locator: Arrays = {}
        if not scene:
            with errors_attributed_to(recipe.locator):
                locator = recipe.locator.train(phase(surroundings, 0.75, "Learning to find the object"))
                locator = checked_arrays(locator)
        identity = _learn_identity(recipe, images, details, appearance)
        notes += _reductions(recipe, appearance, len(images))

    model = Model(
        scheme=images.scheme.model_copy(update={"reference": None}),  # so it shows no one's photograph
        recipe=recipe,
        prior=prior,
        locator=locator,
        pipeline=replace(pipeline, sides=sides),
        lazy_appearance=appearance,
        identity=identity,
        example_count=len(images),
        fingerprints=np.unique([each.fingerprint for each in crops]),
        hands=Hands(),
        notes=notes,
        most_objects=max(Counter(example.key[:2] for example in images).values()),
    )
    with one_blas_thread():
        progress(0.95, "Trying the other hand")
        hands = learn_hands(model, images, mirrored, examples)
    progress(1.0, "Done")
    return replace(model, hands=hands)


def _layout(
    images: ImageSet, crops: list[Crops], marked: np.ndarray
) -> tuple[np.ndarray, BodySides | None, Scene | None]:
    """Which examples (count,) are mirror images, and the sides or the scene that they show, if either.

    Examples that are already `marked` as mirror images have had their crops turned over.
    """
    shapes = np.array([each.points for each in crops])
    if found := find_sides(images.scheme, shapes, marked):
        return found[1], found[0], None
    is_alone = len({example.key[:2] for example in images}) == len(images)
    # When a scene's parts change sides, it is not its own mirror image.
    if is_alone and (scene := find_scene(shapes, [each.placement.image_size for each in crops])):
        return np.zeros(len(crops), bool), None, scene
    return find_mirrored([each.detail for each in crops]) ^ marked, None, None


def _whole_frames(images: ImageSet, recipe: Recipe, cache: CropCache) -> list[Crops]:
    """The crops again, with the whole of each frame."""
    needs = replace(Needs.of(recipe, len(images)), whole=True)
    loaded = map_on_cores(lambda example: load_crops(images, example, needs, cache), images.examples)
    seen = np.any([example.confirmed for example in images], axis=0)
    return [each.of_landmarks(seen) for each in loaded]


def _completed(
    crops: list[Crops], sides: BodySides | None, scene: Scene | None
) -> tuple[ShapePrior, list[Annotated], list[Annotated]]:
    """The shape prior, and each kind of crop with a guess for every unknown point."""

    def filled(crop: Annotated) -> np.ndarray:
        return sides.filled(crop.points) if sides else crop.points

    if scene:
        # A pose from a few of a scene's landmarks would throw the others far away, so they are only shifted.
        mean = centred_mean(np.array([each.detail.points / scene.size_of(each.detail) for each in crops]))
        details = []
        for crop in (each.detail for each in crops):
            guess = mean * scene.size_of(crop)
            guess += np.nanmean(crop.points - guess, axis=0)
            details.append(replace(crop, points=np.where(crop.known[:, None], crop.points, guess)))
        return (
            ShapePrior.learn(np.array([each.points for each in details]), mean / object_size(mean)),
            details,
            [],
        )

    prior = ShapePrior.learn(np.array([filled(each.detail) for each in crops]))
    details = [replace(each.detail, points=prior.complete(filled(each.detail))) for each in crops]
    others = [replace(each.surroundings, points=prior.complete(filled(each.surroundings))) for each in crops]
    return prior, details, others


def _with_weights(recipe: Recipe, progress: Progress) -> tuple[Recipe, list[str]]:
    """The recipe once its encoder's weights are at hand; or else without its encoder, and a note that says so."""
    try:
        if recipe.encoder.weights:
            fetch(recipe.encoder.weights, progress)
    except NoWeightsError as error:
        note = f"The model was trained without its encoder, so it is less accurate. {error}"
        return replace(recipe, encoder=NoEncoder()), [note]
    return recipe, []


def _layout_notes(
    images: ImageSet, turned: np.ndarray, sides: BodySides | None, scene: Scene | None
) -> list[str]:
    """What training worked out that a person might not expect."""
    notes = []
    if turned.any():
        keys = [str(images[index].key) for index in np.flatnonzero(turned).tolist()]
        notes.append(f"These were learned as mirror images of the others: {_listed(keys)}.")
    if sides:
        names = images.scheme.names
        pairs = [f"{names[a]} and {names[b]}" for a, b in enumerate(sides.twins) if a < b]
        notes.append(f"These were learned as one landmark, seen from either side: {_listed(pairs)}.")
    if scene:
        notes.append(
            "The landmarks move apart, so they are sought in the whole frame, at its usual turn and size."
        )
    return notes


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def _load(
    images: ImageSet, recipe: Recipe, progress: Progress, cache: CropCache, skip_bad: bool
) -> tuple[ImageSet, list[Crops], list[str]]:
    """The examples and landmarks that can be learned, their crops, and notes on what was left out."""
    images = images.annotated()
    if not len(images):
        raise WorkbenchError(
            f"{images.name} has too few annotations: training needs an image on which a person has placed "
            "half of the landmarks, and at least three, or both if there are two."
        )
    needs = Needs.of(recipe, len(images))

    def load(index: int) -> Crops | WorkbenchError:
        progress(_READING_SHARE * index / len(images), "Reading images")
        try:
            _check_shape(images[index], images)
            return load_crops(images, images[index], needs, cache)
        except WorkbenchError as error:
            return error

    loaded = map_on_cores(load, range(len(images)))
    # A fault of the whole set comes first, and leaving out its worst examples would not mend it.
    if needs.is_short_of_memory:
        check_placement(images)
    else:
        judge_placements([each.placement for each in loaded if isinstance(each, Crops)], images.name)

    examples = []
    crops = []
    faults = []
    for example, each in zip(images, loaded, strict=True):
        if isinstance(each, WorkbenchError):
            faults.append(each)
        elif each.placement.outside > _MOSTLY_OUTSIDE:
            rows, columns = each.placement.image_size
            faults.append(
                WorkbenchError(f"Most landmarks of {example.key} lie outside its {columns}×{rows} image.")
            )
        else:
            examples.append(example)
            crops.append(each)
    if faults and not (skip_bad and examples):
        raise faults[0]

    notes = [f"Left out: {fault}" for fault in faults]
    seen = np.any([example.confirmed for example in examples], axis=0)
    names = np.array(images.scheme.names)
    if not seen.all():
        notes.append(
            f"No image has these landmarks, so the model leaves them out: {', '.join(names[~seen])}."
        )
    scheme = images.scheme.with_landmarks(names[seen].tolist())
    usable = replace(images, scheme=scheme, examples=tuple(examples))
    return usable, [each.of_landmarks(seen) for each in crops], notes


def _check_shape(example: Example, images: ImageSet) -> None:
    """Refuse points that are nowhere, all in one place, or in a line where the other examples' are not."""
    known = example.confirmed
    if not np.isfinite(example.points[known]).all():
        raise WorkbenchError(
            f"A placed landmark of {example.key} in {images.name} has no position; mark it as missing."
        )
    if object_size(example.truth) < 1:
        raise WorkbenchError(f"The landmarks of {example.key} in {images.name} are all within a pixel.")
    if known.sum() > 2 and is_collinear(example.points[known]):
        # A few dozen tell what is usual, and keep this quick where every example is a line.
        others = [each for each in images.examples[:40] if each.confirmed[known].all()]
        if others and np.median([thinness(each.points[known]) for each in others]) > _PLAINLY_WIDE:
            raise WorkbenchError(
                f"The landmarks of {example.key} in {images.name} are collinear, unlike those of the others."
            )


def _appearance(recipe: Recipe, examples: TrainingSet) -> LazyAppearance:
    """The appearance model: learned now if the recipe asks for it, and otherwise when someone looks."""
    parts = recipe.appearance_recipe()
    if is_collinear(examples.prior.mean):
        return LazyAppearance(None)
    if recipe.fitter.uses or recipe.idle_kinds():
        return LazyAppearance(LevelLearner.shared(parts, examples).appearance())
    unwatched = replace(examples, checkpoint=lambda: None)  # the caller's progress bar will be long gone
    return LazyAppearance(lambda: LevelLearner(parts, unwatched).appearance())


def _learn_identity(
    recipe: Recipe, images: ImageSet, details: list[Annotated], appearance: LazyAppearance
) -> Identity | None:
    options = recipe.identity
    if not (options.label or options.pattern):
        return None
    parameters = np.array([appearance.get().interpret(each.image, each.points).combined for each in details])
    return Identity.learn(
        parameters, [class_of(example, options.label, options.pattern) for example in images]
    )


def _sizes(appearance: Appearance) -> dict[str, int]:
    whole = appearance.whole
    return {
        "shape.components": len(whole.shape.weights),
        "shape.modes": len(whole.shape.modes),
        "texture.components": len(appearance.components),
        "texture.modes": len(whole.texture.basis),
        "combined.modes": len(whole.combined.basis),
    }


def _reductions(recipe: Recipe, appearance: LazyAppearance, count: int) -> list[str]:
    """Say where the model is smaller than was asked, and which choices will not move the landmarks."""
    asked = {}
    for kind in ("shape", "texture", "combined"):
        part = getattr(recipe, kind)
        asked[f"{kind}.components"] = getattr(part, "components", None)
        if "modes" in part.model_fields_set:
            asked[f"{kind}.modes"] = part.modes
    notes = []
    for path, wanted in asked.items():
        if (
            isinstance(wanted, int)
            and appearance.exists
            and wanted > (size := _sizes(appearance.get())[path])
        ):
            notes.append(
                f"{path} is reduced from {wanted} to {size}, which is all that {count} images support."
            )
    return notes + [
        f"The {kind} choice will not change the landmarks: the fitter '{recipe.fitter.name}' does not use it."
        for kind in recipe.idle_kinds()
    ]

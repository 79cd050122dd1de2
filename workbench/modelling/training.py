"""From annotated images and a recipe to a model."""

from dataclasses import replace

import numpy as np

from workbench.appearance.identity import Identity, class_of
from workbench.appearance.model import Appearance
from workbench.contracts.component import checked_arrays, errors_attributed_to
from workbench.contracts.search import Annotated, TrainingSet
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.geometry.procrustes import thinness
from workbench.geometry.sampling import standardise
from workbench.geometry.shape_prior import ShapePrior
from workbench.modelling.calibration import Calibration
from workbench.modelling.crops import CropCache, Crops, Needs, complete, load_crops
from workbench.modelling.model import Model
from workbench.modelling.pyramid import LevelLearner
from workbench.modelling.recipe import Recipe
from workbench.parallel import Progress, map_on_cores, one_blas_thread, silent

_COLLINEAR = 0.003


def train(
    images: ImageSet,
    recipe: Recipe | None = None,
    progress: Progress = silent,
    cache: CropCache | None = None,
    skip_bad: bool = False,
) -> Model:
    """Learn a model from the points that people placed or accepted. Proposals are never used.

    With `skip_bad`, an image that cannot be used is left out and named in the model's notes.
    """
    recipe, cache = recipe or Recipe.preset(), {} if cache is None else cache
    images, crops, notes = _load(images, recipe, progress, cache, skip_bad)

    def phase(examples: list[Annotated], share: float, text: str) -> TrainingSet:
        weights = np.ones(len(examples))
        progress(share, text)
        return TrainingSet(
            images.scheme, prior, examples, weights, recipe.search.seed, lambda: progress(share, text)
        )

    with one_blas_thread():
        prior = ShapePrior.learn(np.array([each.detail.points for each in crops]))
        if not thinness(prior.mean) > _COLLINEAR:
            raise WorkbenchError(f"The landmarks in {images.name} are collinear, so they enclose no texture.")
        details = [complete(each.detail, prior) for each in crops]

        learner = LevelLearner(recipe, phase(details, 0.2, "Learning shape and texture"))
        appearance = _learn_appearance(learner)
        learner.examples = phase(details, 0.35, "Training the fitter")
        pyramid = learner.pyramid()
        with errors_attributed_to(recipe.locator):
            scenes = phase(
                [complete(each.scene, prior) for each in crops], 0.75, "Learning to find the object"
            )
            locator = checked_arrays(recipe.locator.train(scenes))
        calibration = Calibration.unmeasured(len(images.scheme))
        if not recipe.fitter.calibrated:
            calibration = Calibration.measure(
                recipe, phase(details, 0.85, "Measuring errors on held-out images")
            )
        identity = _learn_identity(recipe, images, details, appearance)

    progress(1.0, "Done")
    fingerprints = np.unique([each.fingerprint for each in crops])
    notes += _reductions(recipe, appearance, len(images))
    scheme = images.scheme.model_copy(update={"reference": None})  # a shared model shows no one's photograph
    return Model(
        scheme, recipe, prior, appearance, pyramid, locator, calibration, identity, fingerprints, notes
    )


def _load(
    images: ImageSet, recipe: Recipe, progress: Progress, cache: CropCache, skip_bad: bool
) -> tuple[ImageSet, list[Crops], list[str]]:
    """The examples and landmarks that can be learned, their crops, and notes on what was left out."""
    images = images.annotated()
    needs = Needs.of(recipe, len(images))

    def load(index: int) -> Crops | WorkbenchError:
        progress(0.2 * index / len(images), "Reading images")
        example = images[index]
        known = example.points[example.confirmed]
        try:
            if thinness(known) <= (_COLLINEAR if len(known) > 3 else 1e-9):
                raise WorkbenchError(f"The landmarks of {example.key} in {images.name} are collinear.")
            return load_crops(images, example, needs, cache)
        except WorkbenchError as error:
            return error

    loaded = map_on_cores(load, range(len(images)))
    faults = [each for each in loaded if isinstance(each, WorkbenchError)]
    if faults and (not skip_bad or len(faults) == len(loaded)):
        raise faults[0]
    if not loaded:
        raise WorkbenchError(
            f"{images.name} has too few annotations: training needs an image on which a person has placed "
            "at least three landmarks, and half of all."
        )
    examples = [example for example, each in zip(images, loaded, strict=True) if isinstance(each, Crops)]
    seen, names = np.any([example.confirmed for example in examples], axis=0), np.array(images.scheme.names)
    notes = [f"Left out: {fault}" for fault in faults]
    if not seen.all():
        notes.append(
            f"No image has these landmarks, so the model leaves them out: {', '.join(names[~seen])}."
        )
    usable = replace(
        images, scheme=images.scheme.with_landmarks(names[seen].tolist()), examples=tuple(examples)
    )
    return usable, [each.of_landmarks(seen) for each in loaded if isinstance(each, Crops)], notes


def _learn_appearance(learner: LevelLearner) -> Appearance:
    recipe, size = learner.recipe, learner.recipe.search.size
    feature = recipe.feature if recipe.feature.intensities else None
    whole = learner.level(size, feature, None)
    views = (whole.view(each.image, each.points) for each in learner.examples.images[:40])
    gain, offset = np.median(
        [standardise(whole.frame.sample(view.channels, view.points)) for view in views], axis=0
    )
    components = [learner.level(size, feature, k) for k in range(learner.memberships.shape[1])]
    return Appearance(whole, components, float(gain), float(offset))


def _learn_identity(
    recipe: Recipe, images: ImageSet, details: list[Annotated], appearance: Appearance
) -> Identity | None:
    options = recipe.identity
    if not (options.label or options.pattern):
        return None
    parameters = np.array([appearance.interpret(each.image, each.points).combined for each in details])
    return Identity.learn(
        parameters, [class_of(example, options.label, options.pattern) for example in images]
    )


def _reductions(recipe: Recipe, appearance: Appearance, count: int) -> list[str]:
    """Say where the model is smaller than was asked, and which choices will not move the landmarks."""
    whole = appearance.whole
    sizes = {
        "shape.components": len(whole.shape.weights),
        "shape.modes": len(whole.shape.modes),
        "texture.components": len(appearance.components),
        "texture.modes": len(whole.texture.basis),
        "combined.modes": len(whole.combined.basis),
    }
    notes = []
    for path, size in sizes.items():
        kind, option = path.split(".")
        part = getattr(recipe, kind)
        asked = (
            getattr(part, option, None) if option == "components" or option in part.model_fields_set else None
        )
        if isinstance(asked, int) and asked > size:
            notes.append(
                f"{path} is reduced from {asked} to {size}, which is all that {count} images support."
            )
    return notes + [
        f"The {kind} choice will not change the landmarks: the fitter '{recipe.fitter.name}' does not use it."
        for kind in recipe.idle_kinds()
    ]

"""Cross-validations that differ in one thing, and the names that tell them apart."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args, get_origin

import numpy as np

from workbench.contracts.options import parse_options
from workbench.data.example import Example
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.evaluation.protocol import SWEPT, Protocol
from workbench.evaluation.results import Evaluation
from workbench.evaluation.subjects import with_subjects
from workbench.model.recipe import COMPONENT_KINDS, Recipe
from workbench.registry import installed

_TRAINING_IMAGES = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500)
_DISPLACEMENTS = (0, 5, 10, 15, 20, 30)
_MOST_DIFFERENCES = 2  # settings in a name; if more differ, the recipes' own titles are shorter


class Run(NamedTuple):
    """The recipe and protocol of a cross-validation that has not been run yet."""

    recipe: Recipe
    protocol: Protocol

    def title(self) -> str:
        """The recipe and whatever was swept, which is also its evaluation's title."""
        return ", ".join([self.recipe.title(), *self.protocol.variations()])

    def settings(self) -> dict[str, Any]:
        """All that can change the result. Two runs with the same would give the same."""
        idle = self.recipe.idle_options()
        found = _settings(self.recipe.to_dict(), self.protocol)
        return {path: value for path, value in found.items() if path not in idle}

    def gave(self, evaluation: Evaluation, images: ImageSet) -> bool:
        """Whether an evaluation is of this run, on these very annotations."""
        annotated = images.annotated()
        protocol = with_subjects(self.protocol, annotated.examples)[0]
        # Few images make fewer folds than were asked for.
        folds = min(protocol.folds, len({each.group for each in evaluation.outcomes}))
        protocols = protocol, protocol.model_copy(update={"folds": folds})
        stored = _settings(evaluation.recipe, evaluation.protocol)
        return (
            any(self._replace(protocol=each).settings().items() <= stored.items() for each in protocols)
            and evaluation.scheme.model_dump(exclude={"reference"})
            == images.scheme.model_dump(exclude={"reference"})
            and [_trained_on(each.example) for each in evaluation.members]
            == list(map(_trained_on, annotated))
        )


def _trained_on(example: Example) -> tuple[object, ...]:
    return (
        example.key,
        np.nan_to_num(example.truth).tobytes(),
        example.states.tobytes(),
        example.mirrored,
        dict(example.labels),
    )


def _settings(recipe: dict[str, dict[str, Any]], protocol: Protocol) -> dict[str, Any]:
    """A recipe and a protocol as {path: value}, where a kind such as `fitter` gives its component's name."""
    found = {
        kind if option == "name" else f"{kind}.{option}": value
        for kind, section in recipe.items()
        for option, value in section.items()
    }
    found |= protocol.model_dump()
    if protocol.start == "auto":
        del found["displacement"]
    return found


def _differing(evaluations: Sequence[Evaluation]) -> list[dict[str, Any]]:
    """For each evaluation, the settings in which it differs from another."""
    settings = []
    for each in evaluations:
        try:
            settings.append(Run(Recipe.from_dict(each.recipe), each.protocol).settings())
        except WorkbenchError:  # its plugin has been removed
            settings.append(_settings(each.recipe, each.protocol))
    return [
        {
            path: value
            for path, value in own.items()
            if any(other.get(path, value) != value for other in settings)
        }
        for own in settings
    ]


def _spelled(settings: dict[str, Any]) -> str:
    parts = (
        f"{path}={value:g}" if type(value) is float else f"{path}={value}" for path, value in settings.items()
    )
    return ", ".join(parts).replace("training_images=0", "training_images=all")


def short_names(evaluations: Sequence[Evaluation]) -> list[str]:
    """A different name for each: its title, which names its preset, or in a sweep just the value that was swept."""
    differing = _differing(evaluations)
    one_preset = len({each.title.partition(", ")[0] for each in evaluations}) == 1
    one_setting = len({path for each in differing for path in each}) == 1
    brief = (one_preset or one_setting) and all(0 < len(each) <= _MOST_DIFFERENCES for each in differing)
    names = list(map(_spelled, differing)) if brief else [each.title for each in evaluations]
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[index] = f"{name} ({seen[name]})"
    return names


def swept_curves(evaluations: Sequence[Evaluation]) -> tuple[str, dict[str, list[tuple[float, Evaluation]]]]:
    """The numeric setting that takes most values, and for each choice of the others, (value, evaluation) in order."""
    differing = _differing(evaluations)
    numbers = {
        (path, value) for each in differing for path, value in each.items() if type(value) in (int, float)
    }
    if not numbers:
        return "", {}
    [(path, _)] = Counter(path for path, _ in sorted(numbers)).most_common(1)
    curves: dict[str, list[tuple[float, Evaluation]]] = {}
    for evaluation, settings in zip(evaluations, differing, strict=True):
        if type(value := settings.pop(path, None)) in (int, float):
            place = _training_count(evaluation) if path == "training_images" else value
            curves.setdefault(_spelled(settings), []).append((place, evaluation))
    return path, {name: sorted(curve, key=lambda pair: pair[0]) for name, curve in curves.items()}


def _training_count(evaluation: Evaluation) -> float:
    """How many images its models really learned from, on average."""
    members = evaluation.members
    sets = [evaluation.protocol.training_examples(members, fold) for fold in {each.fold for each in members}]
    return float(np.mean([len({example.key[:2] for example in examples}) for examples in sets]))


def sweep_run(run: Run, path: str, values: Sequence[Any]) -> list[Run]:
    """`run` with each value of `training_images` or `displacement`, or of what `sweep` takes."""
    if path not in SWEPT or not values:
        return [run._replace(recipe=each) for each in sweep(run.recipe, path, values)]
    if path == "displacement" and run.protocol.start == "auto":
        raise WorkbenchError("A displacement is of a perturbed start; set start to perturbed.")
    settings = run.protocol.model_dump()
    return [
        run._replace(protocol=parse_options(Protocol, settings | {path: 0 if value == "all" else value}))
        for value in values
    ]


def protocol_suggestions(annotated: int) -> dict[str, list[str]]:
    """Values worth a try for a set of so many annotated images."""
    counts = [str(each) for each in _TRAINING_IMAGES if each < 0.7 * annotated]  # about what a fold trains on
    return {"training_images": [*counts, "all"], "displacement": list(map(str, _DISPLACEMENTS))}


def sweep(recipe: Recipe, path: str, values: Sequence[Any]) -> list[Recipe]:
    """`recipe` with each value of an option such as `texture.components`, or of a kind such as `fitter`."""
    if not values:
        raise WorkbenchError(f"A sweep of {path} needs some values.")
    return [recipe.set({path: value}) if "." in path else recipe.using(**{path: value}) for value in values]


def suggestions(recipe: Recipe) -> dict[str, list[str]]:
    """What can be swept in a recipe, with values that it accepts and that are worth a try; not idle options."""
    found = {kind: installed().names(kind) for kind in COMPONENT_KINDS}
    idle = recipe.idle_options()
    for kind, part in recipe.parts().items():
        for name, field in type(part).model_fields.items():
            if f"{kind}.{name}" in idle:
                continue
            value = getattr(part, name)
            tries = list[Any]()
            if get_origin(field.annotation) is Literal:
                tries = list(get_args(field.annotation))
            elif isinstance(value, bool):
                tries = [False, True]
            elif isinstance(value, int):
                tries = [1, 2, 3, 4, 5] if value <= 5 else [value // 3, value // 2, value, 2 * value]
            elif isinstance(value, float):
                tries = [0, float(f"{value / 3:.2g}"), value, float(f"{value * 3:.2g}")]
            if not isinstance(value, str) or tries:
                found[f"{kind}.{name}"] = [
                    str(each) for each in tries if _accepts(recipe, f"{kind}.{name}", each)
                ]
    return found


def _accepts(recipe: Recipe, path: str, value: Any) -> bool:
    try:
        recipe.set({path: value})
    except WorkbenchError:
        return False
    return True

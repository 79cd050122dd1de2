"""Recipes that differ in one thing."""

from collections.abc import Sequence
from typing import Any, Literal, get_args, get_origin

from workbench.errors import WorkbenchError
from workbench.modelling.recipe import COMPONENT_KINDS, Recipe
from workbench.registry import installed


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

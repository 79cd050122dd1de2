"""A recipe says which components make a model, and with which options."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self, cast

from pydantic import Field

from workbench.appearance.fitter import APPEARANCE_KINDS, Fitter
from workbench.appearance.options import AppearanceRecipe, CombinedOptions, SearchOptions
from workbench.appearance.search import AppearanceSearch
from workbench.contracts.appearance import Feature, ShapeModel, TextureModel, Warp
from workbench.contracts.component import Component, Preset
from workbench.contracts.encoder import Encoder, NoEncoder
from workbench.contracts.options import Options, parse_options
from workbench.contracts.search import GeneralFitter, GeneralLocator
from workbench.contracts.steps import Estimator, Refiner
from workbench.errors import WorkbenchError
from workbench.registry import installed

COMPONENT_KINDS = (*APPEARANCE_KINDS, "encoder", "estimator", "fitter", "locator")


class IdentityOptions(Options):
    """Which class each image shows, for a model that names it."""

    label: str = Field("", description="The label column that holds the class.")
    pattern: str = Field("", description="A regular expression that finds the class in the file name.")


SETTINGS: dict[str, type[Options]] = {
    "search": SearchOptions,
    "combined": CombinedOptions,
    "identity": IdentityOptions,
}


@dataclass(frozen=True)
class Recipe:
    """Everything that decides what `train` builds. Start from `Recipe.preset`.

    A recipe never changes: `using` gives one with other components, and `set` one with other options.

    Examples
    --------
    >>> recipe = workbench.Recipe.preset("paper").using(texture="mppca").set({"texture.components": 3})
    >>> recipe.texture.components
    3
    """

    shape: ShapeModel
    texture: TextureModel
    feature: Feature
    warp: Warp
    encoder: Encoder
    estimator: Estimator
    fitter: GeneralFitter | Fitter
    locator: GeneralLocator
    search: SearchOptions
    combined: CombinedOptions
    identity: IdentityOptions

    @classmethod
    def preset(cls, name: str = "default") -> Self:
        """The recipe of a preset: "default", "light", "paper", "cootes" or a plugin's."""
        return cls.from_dict(cast(type[Preset], installed().entry("preset", name).component).recipe)

    @classmethod
    def from_dict(cls, sections: Mapping[str, Mapping[str, Any]]) -> Self:
        """The inverse of `to_dict`. Components that it leaves out are the default preset's."""
        default = cast(type[Preset], installed().entry("preset", "default").component).recipe
        for kind in sections:
            _check_kind(kind)
        return cls(
            **{
                each.name: _build(each.name, sections.get(each.name, default.get(each.name, {})))
                for each in fields(cls)
            }
        )

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """As in a recipe file: for each kind, its `name` and options."""
        return {
            kind: ({"name": part.name} if isinstance(part, Component) else {}) | part.model_dump(mode="json")
            for kind, part in self.parts().items()
        }

    def parts(self) -> dict[str, Options]:
        """Each component and each group of settings, by kind."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def appearance_recipe(self) -> AppearanceRecipe:
        """The parts that decide the appearance model."""
        return AppearanceRecipe(self.shape, self.texture, self.feature, self.warp, self.search, self.combined)

    def general_fitter(self) -> GeneralFitter:
        """The fitter under the general contract, which is the only one that training and fitting know."""
        if isinstance(self.fitter, Fitter):
            return AppearanceSearch(fitter=self.fitter, recipe=self.appearance_recipe())
        return self.fitter

    def estimates(self) -> bool:
        """Whether its estimator runs, which needs an encoder, and a fitter that refines the estimate."""
        return isinstance(self.fitter, Refiner) and not isinstance(self.encoder, NoEncoder)

    def using(self, **names: str) -> Self:
        """With other components, as in `using(texture="mppca")`. Chosen options that both have are kept."""
        return self.updated({kind: {"name": name} for kind, name in names.items()})

    def set(self, options: Mapping[str, Any]) -> Self:
        """With other options, as in `set({"texture.components": 3})`. Values may be text."""
        sections: dict[str, dict[str, Any]] = {}
        for path, value in options.items():
            kind, _, option = path.partition(".")
            sections.setdefault(kind, {})[option] = value
        return self.updated(sections)

    def updated(self, sections: Mapping[str, Mapping[str, Any]]) -> Self:
        """With the names and options that `sections` gives, in the form of `to_dict`."""
        changes = {}
        for kind, section in sections.items():
            _check_kind(kind)
            old = getattr(self, kind)
            kept = old.model_dump(exclude_unset=True)
            if kind in COMPONENT_KINDS:
                new = installed().entry(kind, str(section.get("name", old.name))).component
                kept = {key: value for key, value in kept.items() if key in new.model_fields} | {
                    "name": new.name
                }
            changes[kind] = _build(kind, kept | dict(section))
        return replace(self, **changes)

    def updated_from(self, path: Path | str) -> Self:
        """With what a recipe file, JSON or TOML, gives."""
        path = Path(path)
        try:
            text = path.read_text(encoding="utf-8-sig")
            sections = tomllib.loads(text) if path.suffix.lower() == ".toml" else json.loads(text)
        except (OSError, ValueError, RecursionError) as error:
            raise WorkbenchError(f"The recipe {path.name} cannot be read: {error}.") from error
        if not isinstance(sections, dict) or not all(isinstance(each, dict) for each in sections.values()):
            raise WorkbenchError(f"The recipe {path.name} must hold a table of options for each kind.")
        return self.updated(sections)

    def differences(self, other: "Recipe") -> list[str]:
        """What this recipe has that `other` has not, each as `kind=name` or `kind.option=value`."""
        theirs = other.using(**{kind: getattr(self, kind).name for kind in COMPONENT_KINDS}).to_dict()
        idle = self.idle_options()
        renamed = [kind for kind in COMPONENT_KINDS if getattr(self, kind).name != getattr(other, kind).name]
        return [f"{kind}={getattr(self, kind).name}" for kind in renamed] + [
            f"{kind}.{option}={value}"
            for kind, section in self.to_dict().items()
            for option, value in section.items()
            if value != theirs[kind][option] or option == "components"  # K is always worth saying
            if f"{kind}.{option}" not in idle
        ]

    def title(self) -> str:
        """A short name: the nearest preset, and how this differs from it."""
        options = [[name, *self.differences(Recipe.preset(name))] for name in installed().names("preset")]
        nearest = min(options, key=len)
        return ", ".join(nearest)

    def unused_kinds(self) -> list[str]:
        """The kinds of component that change reconstructions, but not this fitter's landmarks."""
        return [kind for kind in APPEARANCE_KINDS if kind not in self.fitter.uses]

    def idle_kinds(self) -> list[str]:
        """The unused kinds that were changed from the default."""
        chosen = self.to_dict()
        default = Recipe.preset().to_dict()
        return [kind for kind in self.unused_kinds() if chosen[kind] != default[kind]]

    def idle_options(self) -> frozenset[str]:
        """The options, as `kind.option`, that can change nothing in this recipe and should not be shown."""
        idle = []
        if isinstance(self.fitter, GeneralFitter):
            idle += ["levels", "iterations", "tolerance"]
        if not (self.texture.is_mixture() and "texture" in self.fitter.uses):
            idle += ["mixture", "candidates"]
        if not (self.texture.is_mixture() or self.shape.is_mixture()):
            idle += ["pooling"]
        estimating = [] if self.estimates() else type(self.estimator).model_fields
        return frozenset(
            [f"search.{option}" for option in idle] + [f"estimator.{each}" for each in estimating]
        )


def _check_kind(kind: str) -> None:
    if kind not in (kinds := [*COMPONENT_KINDS, *SETTINGS]):
        raise WorkbenchError(f"A recipe has no '{kind}'; its parts are {', '.join(kinds)}.")


def _build(kind: str, section: Mapping[str, Any]) -> Any:
    options = dict(section)
    model = SETTINGS.get(kind) or installed().entry(kind, str(options.pop("name", ""))).component
    return parse_options(model, options, f"{kind}.")

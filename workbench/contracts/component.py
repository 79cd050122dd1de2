"""What all components share: a kind, a name and typed options."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Literal, TypeVar, get_origin

import numpy as np
import pluggy
from pydantic import BaseModel, ConfigDict, ValidationError

from workbench.errors import Cancelled, PluginError, WorkbenchError

API_VERSION = 1

hookimpl = pluggy.HookimplMarker("aam_workbench")

Arrays = Mapping[str, np.ndarray]
"""Trained state. It is saved as plain `.npy` files, so it holds numbers only."""


class Options(BaseModel):
    """Typed options. The panel, `--set`, the recipe file and the reference all come from the fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


OptionsType = TypeVar("OptionsType", bound=Options)


def parse_options(model: type[OptionsType], values: Mapping[str, Any], prefix: str = "") -> OptionsType:
    """Options from values that may be typed text, or one sentence on the first that is wrong."""
    if unknown := values.keys() - model.model_fields.keys():
        known = ", ".join(model.model_fields) or "none"
        raise WorkbenchError(f"There is no option {prefix}{min(unknown)} here; the options are: {known}.")
    texts = {
        name
        for name, field in model.model_fields.items()
        if field.annotation is str or get_origin(field.annotation) is Literal
    }
    try:
        return model(
            **{
                name: None if name not in texts and value in ("none", "None", "") else value
                for name, value in values.items()
            }
        )
    except ValidationError as error:
        fault = error.errors()[0]
        option = prefix + "".join(map(str, fault["loc"][:1]))
        raise WorkbenchError(f"{option} cannot be {fault['input']}: {fault['msg'].lower()}.") from error


class Component(Options):
    """A method that a plugin adds. Its fields are its options and its docstring describes it."""

    kind: ClassVar[str]
    name: ClassVar[str]
    api_version: ClassVar[int] = API_VERSION


class Preset(Component):
    """A named recipe."""

    kind = "preset"
    recipe: ClassVar[Mapping[str, Mapping[str, Any]]]
    """As in a recipe file: for each kind, its `name` and options."""


@contextmanager
def errors_attributed_to(component: Component) -> Iterator[None]:
    """Report whatever goes wrong inside the block as the fault of `component`."""
    try:
        yield
    except (WorkbenchError, Cancelled):
        raise
    except Exception as error:
        raise PluginError(
            f"The {component.kind} '{component.name}' failed: {type(error).__name__}: {error}"
        ) from error


def checked_arrays(arrays: Arrays) -> Arrays:
    """Trained state as it will load from a model file, or an error that says what cannot be saved."""
    checked = {}
    for key, value in arrays.items():
        array = np.array(value, order="C")
        if not isinstance(key, str) or array.dtype.kind not in "biufc":
            raise ValueError(f"`train` must return numeric arrays by name, and {key!r} is not one")
        if not np.isfinite(array).all():
            raise ValueError(f"`train` returned NaN or infinity in {key!r}")
        checked[key] = array
    return checked

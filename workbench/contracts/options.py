"""Typed options. This module loads no numpy, so that the command line can describe them at once."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from workbench.errors import WorkbenchError


class Options(BaseModel):
    """Typed options. The panel, `--set`, the recipe file and the reference all come from the fields."""

    # A command uses few of the components, so each one's validator is built when it is first needed.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


OptionsType = TypeVar("OptionsType", bound=Options)


def parse_options(model: type[OptionsType], values: Mapping[str, Any], prefix: str = "") -> OptionsType:
    """Options from values, which may be text that a user typed. Raises WorkbenchError for the first wrong one."""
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

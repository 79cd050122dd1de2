"""What all components share: a kind, a name and typed options."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pluggy
from pydantic import BaseModel, ConfigDict

API_VERSION = 1

hookimpl = pluggy.HookimplMarker("aam_workbench")

Arrays = Mapping[str, np.ndarray]
"""Trained state. It is saved as plain `.npy` files, so it holds numbers only."""


class Options(BaseModel):
    """Typed options. The panel, `--set`, the recipe file and the reference all come from the fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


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

"""What all components share: a kind, a name and typed options."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import pluggy

from workbench.contracts.options import Options
from workbench.errors import Cancelled, PluginError, WorkbenchError

API_VERSION = 1

hookimpl = pluggy.HookimplMarker("aam_workbench")
"""Decorator for a plugin's `workbench_components` function, which returns its component classes."""

Arrays = Mapping[str, np.ndarray]
"""Trained state. It is saved as plain `.npy` files, so it holds numbers only."""


class Component(Options):
    """A method that a plugin adds. Its fields are its options and its docstring describes it."""

    kind: ClassVar[str]
    name: ClassVar[str]
    display_name: ClassVar[str] = ""
    """What the window calls an analysis, or a format that it exports, if not by its `name`."""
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


def join_arrays(groups: Mapping[str, Arrays] | Sequence[Arrays]) -> dict[str, np.ndarray]:
    """Several groups of arrays as one, named `group/name`. The groups of a sequence are numbered from 0."""
    named = groups.items() if isinstance(groups, Mapping) else enumerate(groups)
    return {f"{group}/{name}": array for group, arrays in named for name, array in arrays.items()}


def arrays_in(arrays: Arrays, group: str) -> dict[str, np.ndarray]:
    """One group of `join_arrays`, under its own names. It is empty if there is no such group."""
    prefix = f"{group}/"
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def numbered_arrays(arrays: Arrays) -> list[dict[str, np.ndarray]]:
    """The groups that `join_arrays` made of a sequence."""
    groups: list[dict[str, np.ndarray]] = []
    while group := arrays_in(arrays, str(len(groups))):
        groups.append(group)
    return groups


def checked_arrays(arrays: Arrays) -> Arrays:
    """The arrays as they would load from a model file. Raises an error that names any that cannot be saved."""
    checked = {}
    for key, value in arrays.items():
        array = np.asarray(value, order="C")
        if not isinstance(key, str) or array.dtype.kind not in "biufc":
            raise ValueError(f"`train` must return numeric arrays by name, and {key!r} is not one")
        if not np.isfinite(array).all():
            raise ValueError(f"`train` returned NaN or infinity in {key!r}")
        checked[key] = array
    return checked

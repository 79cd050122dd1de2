"""Finds components through one pluggy hook, and keeps a broken plugin from stopping the rest."""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Literal, TypeVar, get_args, get_origin

import pluggy

from workbench.contracts.component import API_VERSION, Component
from workbench.contracts.options import Options
from workbench.errors import PluginError

GROUP = "aam_workbench"
KINDS = (
    "shape",
    "texture",
    "feature",
    "warp",
    "encoder",
    "estimator",
    "fitter",
    "locator",
    "format",
    "analysis",
    "preset",
)
OWN_PACKAGE = "aam-workbench"
SCRIPT = "(script)"

ComponentType = TypeVar("ComponentType", bound=type[Component])


class _Hooks:
    @pluggy.HookspecMarker(GROUP)
    def workbench_components(self) -> Iterable[type[Component]]:
        """Return the component classes that the plugin adds."""
        return ()


@dataclass(frozen=True)
class Entry:
    """A component, and the distribution that it came from."""

    component: type[Component]
    package: str
    version: str


@dataclass(frozen=True)
class Failure:
    """A plugin, or one of its components, that could not be loaded."""

    plugin: str
    package: str
    version: str
    error: str


class Registry:
    """The components that are available, by kind and name."""

    def __init__(self, plugins: Iterable[EntryPoint] = ()) -> None:
        self.failures: list[Failure] = []
        self._entries: dict[tuple[str, str], Entry] = {}
        self._manager = pluggy.PluginManager(GROUP)
        self._manager.add_hookspecs(_Hooks)
        # Built-ins go first, so that a name in use is reported against the newcomer.
        for plugin in sorted(plugins, key=lambda each: (_origin(each)[0] != OWN_PACKAGE, each.name)):
            self._load(plugin)

    def _load(self, plugin: EntryPoint) -> None:
        with self._reporting(plugin):
            others = self._manager.get_plugins()
            self._manager.register(plugin.load(), plugin.value)
            # One plugin at a time, so that an error has an owner.
            answers = self._manager.subset_hook_caller("workbench_components", others)()
            if not answers:
                raise PluginError("It has no `workbench_components` hook that returns components.")
            origin = _origin(plugin)  # once, since it parses the package's metadata
            for component in answers[0]:
                with self._reporting(plugin):
                    self.add(component, *origin)

    @contextmanager
    def _reporting(self, plugin: EntryPoint) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            text = str(error) if isinstance(error, PluginError) else f"{type(error).__name__}: {error}"
            self.failures.append(Failure(plugin.name, *_origin(plugin), text))

    def add(self, component: type[Component], package: str = SCRIPT, version: str = "") -> None:
        """Add a component, or raise `PluginError` if it is ill defined or its name is in use."""
        _check_definition(component)
        taken = self._entries.get((component.kind, component.name))
        if taken and taken.component is component and package == SCRIPT:
            return  # a script that registers what has since been installed
        # A notebook cell that is run again replaces its own component.
        if taken and not taken.package == package == SCRIPT:
            raise PluginError(f"The {component.kind} name '{component.name}' is in use by {taken.package}.")
        self._entries[component.kind, component.name] = Entry(component, package, version)

    @contextmanager
    def trying(self, component: type[Component]) -> Iterator[None]:
        """Have a component available within a block, whether or not it is installed."""
        before = dict(self._entries)
        self.add(component)
        try:
            yield
        finally:
            self._entries = before

    def entries(self, kind: str | None = None) -> list[Entry]:
        """Those of one kind, or of all, in the order of `KINDS` and then of registration."""
        found = [entry for entry in self._entries.values() if kind in (None, entry.component.kind)]
        return sorted(found, key=lambda entry: KINDS.index(entry.component.kind))

    def names(self, kind: str) -> list[str]:
        """The names that can be chosen for a kind."""
        return [entry.component.name for entry in self.entries(kind)]

    def entry(self, kind: str, name: str) -> Entry:
        """One component, or a `PluginError` that lists the choices."""
        if (kind, name) not in self._entries:
            broken = "".join(
                f" The plugin {each.plugin} failed to load: {each.error}" for each in self.failures
            )
            names = ", ".join(self.names(kind))
            choices = f"choose from {names}" if names else "none is available"
            raise PluginError(f"There is no {kind} '{name}'; {choices}.{broken}")
        return self._entries[kind, name]


def _origin(plugin: EntryPoint) -> tuple[str, str]:
    return (plugin.dist.name, plugin.dist.version) if plugin.dist else (plugin.module, "")


def _check_definition(component: type[Component]) -> None:
    if not (inspect.isclass(component) and issubclass(component, Component)):
        raise PluginError(f"{component!r} is not a subclass of a component in workbench.api.")
    title = component.__name__
    if component.api_version != API_VERSION:
        raise PluginError(f"{title} was written for API version {component.api_version}, not {API_VERSION}.")
    if getattr(component, "kind", None) not in KINDS or not isinstance(getattr(component, "name", None), str):
        raise PluginError(f"{title} needs a `name`, and a base class such as Fitter that gives its kind.")
    if inspect.isabstract(component):
        raise PluginError(f"{title} does not define {', '.join(sorted(component.__abstractmethods__))}.")
    if required := [name for name, field in component.model_fields.items() if field.is_required()]:
        raise PluginError(f"{title} needs a default for its option {required[0]}.")


@cache
def installed() -> Registry:
    """The registry of this process: every installed plugin, and what scripts have registered."""
    return Registry(entry_points(group=GROUP))


def register(component: ComponentType) -> ComponentType:
    """Add a component from a script or notebook, with no packaging. Also works as a class decorator.

    Parameters
    ----------
    component : type
        A subclass of one of `workbench.api`'s kinds, such as `Fitter`, `Format` or `Preset`, with a `name`.
        Registering the name again, as a notebook's cell does, replaces the earlier class.

    Returns
    -------
    type
        The same class. Recipes and commands of this process can now choose it by its name.

    Examples
    --------
    >>> from workbench.api import Preset
    >>> @workbench.register
    ... class Hasty(Preset):
    ...     "The cascade with no network, at half its effort."
    ...     name = "hasty"
    ...     recipe = workbench.Recipe.preset("light").set({"fitter.effort": 0.5}).to_dict()
    >>> workbench.Recipe.preset("hasty").fitter.effort
    0.5
    """
    installed().add(component)
    return component


def summary(options: type[Options]) -> str:
    """The first paragraph of its docstring."""
    return " ".join(inspect.cleandoc(options.__doc__ or "").partition("\n\n")[0].split())


def describe_options(options: type[Options]) -> list[tuple[str, str, str]]:
    """Each option's name, default and description, with its choices if it has any."""
    described = []
    for name, field in options.model_fields.items():
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        text = (field.description or "") + (f" One of {', '.join(map(str, choices))}." if choices else "")
        described.append((name, "none" if field.default is None else str(field.default), text))
    return described

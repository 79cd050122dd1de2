"""Further passes over a set: a second go, or a second observer, kept beside the first.

A pass is kept in `Example.passes`, which training, proposing and exporting ignore. Since it is part of the
example, changes of the scheme and undo apply to it as they do to the first pass.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from workbench.data.example import Example, Key, Pass
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.observers import observer_of, with_observer
from workbench.data.project import Project
from workbench.data.store import ExampleStore, singles_of
from workbench.errors import WorkbenchError


def pass_names(images: Iterable[Example]) -> list[str]:
    """The names of the passes that any example has, besides its first."""
    return sorted({name for example in singles_of(images) for name in example.passes})


def pass_of(images: ImageSet, name: str) -> ImageSet:
    """A pass as a set of its own: its examples alone, with the labels and scales of the first."""
    examples = tuple(
        _seen_in(example, name) for example in singles_of(images.examples) if name in example.passes
    )
    if not examples:
        known = ", ".join(pass_names(images)) or "none"
        raise WorkbenchError(f"{images.name or 'The set'} has no pass '{name}'; it has: {known}.")
    return replace(images, examples=examples, name=name)


def with_pass(images: ImageSet, name: str, examples: Iterable[Example]) -> ImageSet:
    """The set with a new pass, from examples that have its keys and follow its scheme."""
    name = name.strip()
    if not name or name in pass_names(images):
        raise WorkbenchError(f"There is a pass '{name}' already." if name else "A pass needs a name.")
    given = {example.key: Pass.of(example) for example in examples}
    if not any(example.key in given for example in images):
        raise WorkbenchError("A pass needs one image or more.")
    return images.subset(
        replace(each, passes={**each.passes, name: given[each.key]}) if each.key in given else each
        for each in images
    )


def with_blank_pass(images: ImageSet, name: str, keys: Iterable[Key]) -> ImageSet:
    """The set with a new pass over some of its examples, in which nothing is placed yet."""
    return with_pass(images, name, (Example.blank(key, len(images.scheme)) for key in keys))


def without_pass(images: ImageSet, name: str) -> ImageSet:
    """The set with a pass removed."""
    return images.subset(
        replace(each, passes={other: kept for other, kept in each.passes.items() if other != name})
        for each in images
    )


def _seen_in(example: Example, name: str) -> Example:
    """An example as one pass has it, with nothing that shows where another put its points."""
    points, states = example.passes[name].arrays()
    bare = replace(example, curves=(), doubt=None, radius90=(), likelihood=(), foreign={}, passes={})
    seen = replace(bare, points=points, states=states, status="", flag="")
    return with_observer(seen, example.passes[name].observer)


class PassProject(Project):
    """One pass of an open project, to be edited as a project is. It shows no other pass and no model."""

    def __init__(self, whole: Project, name: str) -> None:
        self.whole = whole
        self.name = name
        self.path = whole.path
        self._database = whole._database
        self._follow()

    def _follow(self) -> None:
        self.root = self.whole.root
        self.scheme = self.whole.scheme
        self.sources = self.whole.sources
        self.zones = self.whole.zones
        self.examples = ExampleStore.of(pass_of(self.whole.image_set(), self.name))

    def reload(self) -> None:
        """Read the whole project again."""
        self.whole.reload()
        self._follow()

    def apply(self, change: Change) -> None:
        """Save points to this pass. Labels, scale and mirroring belong to the image, so all passes share them."""
        if change.scheme is not None:
            raise WorkbenchError(f"Leave the pass '{self.name}' to change the scheme.")
        if change.blocks or change.zones:
            raise WorkbenchError(f"Leave the pass '{self.name}' to change tracks or zones.")
        edits: dict[Key, tuple[Example | None, Example | None]] = {}
        for key, (before, after) in change.examples.items():
            if before is None or after is None or key not in self.examples:
                raise WorkbenchError(f"Leave the pass '{self.name}' to add or remove objects.")
            edits[key] = (self._stored(before), self._stored(after))
        try:
            self.whole.apply(Change(change.title, edits))
        finally:
            self._follow()

    def _stored(self, example: Example) -> Example:
        first = self.whole.examples[example.key]
        shared = {name: getattr(example, name) for name in ("labels", "scale", "unit", "aspect", "mirrored")}
        stored = replace(first, passes={**first.passes, self.name: Pass.of(example)}, **shared)
        return with_observer(stored, observer_of(first))

    def store(self, name: str, data: bytes, migrate: bool = True) -> None:
        """Keep nothing: a model of this pass must not take the place of the project's."""

    def fetch(self, name: str) -> bytes | None:
        """Nothing, since the project's model would show where the first pass put its points."""
        return None

    def stored(self, prefix: str = "") -> list[str]:
        """No names."""
        return []

    def discard(self, name: str) -> None:
        """Leave what the project has stored."""

    def copy_to(self, path: Path) -> Project:
        """This pass of a copy of the whole project."""
        return PassProject(self.whole.copy_to(path), self.name)

    def close(self) -> None:
        """Leave the whole project open."""

"""An edit as a value, which can be applied and inverted."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from workbench.data.blocks import BlockKey
from workbench.data.example import Key
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.data.store import BlockEdits, Edits
from workbench.data.zones import Zone

Name = TypeVar("Name")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Change:
    """What an edit finds and what it leaves, each as (before, after). None is an absent example.

    An edit to much of a video's tracks replaces whole `blocks`, and the examples in those are not listed. Any that
    holds a person's work is always among `examples`.
    """

    title: str
    examples: Edits = field(default_factory=dict)
    scheme: tuple[Scheme, Scheme] | None = None
    blocks: BlockEdits = field(default_factory=dict)
    zones: tuple[tuple[Zone, ...], tuple[Zone, ...]] | None = None

    @classmethod
    def between(cls, title: str, before: ImageSet, after: ImageSet) -> "Change":
        """The edit that turns one set into another."""
        old = {example.key: example for example in before}
        new = {example.key: example for example in after}
        pairs = {key: (old.get(key), new.get(key)) for key in old | new}
        return cls(
            title,
            {key: pair for key, pair in pairs.items() if pair[0] is not pair[1] and pair[0] != pair[1]},
            None if before.scheme == after.scheme else (before.scheme, after.scheme),
        )

    @property
    def empty(self) -> bool:
        """Whether applying it would change nothing."""
        return not (self.examples or self.scheme or self.blocks or self.zones)

    @property
    def adds_or_removes(self) -> bool:
        """Whether the project has other keys afterwards."""
        return any(before is None or after is None for before, after in self.examples.values()) or not all(
            before and after and before.has_keys_of(after) for before, after in self.blocks.values()
        )

    def touches(self, key: Key) -> bool:
        """Whether an example may be different afterwards."""
        return key in self.examples or BlockKey.of(key) in self.blocks

    def moved_frames(self) -> set[tuple[str, int]]:
        """The (image, frame) of each example that it adds, removes, or gives other points."""
        return {
            key[:2]
            for key, (before, after) in self.examples.items()
            if not (before and after and np.array_equal(before.points, after.points, equal_nan=True))
        }

    def then(self, later: "Change") -> "Change":
        """This change and a later one that leaves the scheme and the zones alone, as one under this title."""
        return replace(
            self, examples=_chained(self.examples, later.examples), blocks=_chained(self.blocks, later.blocks)
        )

    def inverse(self) -> "Change":
        """The change that undoes this one."""
        return Change(
            self.title,
            {key: (after, before) for key, (before, after) in self.examples.items()},
            self.scheme and self.scheme[::-1],
            {key: (after, before) for key, (before, after) in self.blocks.items()},
            self.zones and self.zones[::-1],
        )


def _chained(
    first: dict[Name, tuple[Value, Value]], later: dict[Name, tuple[Value, Value]]
) -> dict[Name, tuple[Value, Value]]:
    """The (before, after) pairs of two edits that follow one another."""
    return first | {
        key: (first[key][0] if key in first else before, after) for key, (before, after) in later.items()
    }

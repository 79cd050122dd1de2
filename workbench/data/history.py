"""An edit as a value, which can be applied and inverted."""

from dataclasses import dataclass, field

import numpy as np

from workbench.data.example import Example, Key
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme


@dataclass(frozen=True)
class Change:
    """What an edit finds and what it leaves, each as (before, after). None is an absent example."""

    title: str
    examples: dict[Key, tuple[Example | None, Example | None]] = field(default_factory=dict)
    scheme: tuple[Scheme, Scheme] | None = None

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
        return not self.examples and self.scheme is None

    @property
    def adds_or_removes(self) -> bool:
        """Whether the project has other keys afterwards."""
        return any(before is None or after is None for before, after in self.examples.values())

    def moved_frames(self) -> set[tuple[str, int]]:
        """The (image, frame) of each example that it adds, removes, or gives other points."""
        return {
            key[:2]
            for key, (before, after) in self.examples.items()
            if not (before and after and np.array_equal(before.points, after.points, equal_nan=True))
        }

    def then(self, later: "Change") -> "Change":
        """This change and a later one that leaves the scheme alone, as one under this title."""
        examples = dict(self.examples)
        for key, (before, after) in later.examples.items():
            examples[key] = (examples[key][0] if key in examples else before, after)
        return Change(self.title, examples, self.scheme)

    def inverse(self) -> "Change":
        """The change that undoes this one."""
        examples = {key: (after, before) for key, (before, after) in self.examples.items()}
        return Change(self.title, examples, None if self.scheme is None else self.scheme[::-1])

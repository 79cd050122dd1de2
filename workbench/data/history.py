"""An edit as a value, which can be applied and inverted."""

from dataclasses import dataclass, field

from workbench.data.example import Example, Key
from workbench.data.scheme import Scheme


@dataclass(frozen=True)
class Change:
    """What an edit finds and what it leaves, each as (before, after). None is an absent example."""

    title: str
    examples: dict[Key, tuple[Example | None, Example | None]] = field(default_factory=dict)
    scheme: tuple[Scheme, Scheme] | None = None

    @property
    def empty(self) -> bool:
        """Whether applying it would change nothing."""
        return not self.examples and self.scheme is None

    def inverse(self) -> "Change":
        """The change that undoes this one."""
        examples = {key: (after, before) for key, (before, after) in self.examples.items()}
        return Change(self.title, examples, None if self.scheme is None else self.scheme[::-1])

"""Which examples an analysis uses, and the count of those that it does not."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError

UNREVIEWED = "with unreviewed proposals"


def some_of(names: Iterable[object], most: int = 3) -> str:
    """The first few names, for a sentence."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


@dataclass(frozen=True)
class Census:
    """How many specimens a result rests on, by where their points came from, and which were left out."""

    placed: int = 0  # every point by a person
    accepted: int = 0  # some by a model, and accepted by a person
    proposed: int = 0  # some by a model, and not reviewed
    left_out: Mapping[Key, str] = field(default_factory=dict)  # why, as words to follow a number

    @property
    def used(self) -> int:
        """The number of specimens in the result."""
        return self.placed + self.accepted + self.proposed

    def __str__(self) -> str:
        proposed = f", {self.proposed} proposed and not reviewed" if self.proposed else ""
        reasons = ", ".join(f"{count} {why}" for why, count in Counter(self.left_out.values()).items())
        return (
            f"Specimens: {self.placed} placed, {self.accepted} accepted{proposed},"
            f" {len(self.left_out)} left out{f' ({reasons})' if reasons else ''}."
        )

    def summary(self) -> dict[str, Any]:
        """The counts, for JSON."""
        return {
            "used": self.used,
            "placed": self.placed,
            "accepted": self.accepted,
            "proposed": self.proposed,
            "left_out": len(self.left_out),
            "reasons": dict(Counter(self.left_out.values())),
        }


@dataclass(frozen=True)
class Specimens:
    """The examples that are fit to analyse, in the source's order, and why each other one is not."""

    scheme: Scheme
    examples: tuple[Example, ...]
    left_out: Mapping[Key, str] = field(default_factory=dict)

    @classmethod
    def of(cls, images: ImageSet, proposals: bool = False) -> "Specimens":
        """The finished examples. With `proposals`, a model's unreviewed points count as finished."""
        everything = cls(images.scheme, images.examples)
        return everything._leaving_out([_fault(example, proposals) for example in images])

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def keys(self) -> list[Key]:
        """What identifies each specimen."""
        return [example.key for example in self.examples]

    @property
    def label_names(self) -> list[str]:
        """The labels that any specimen has."""
        return list(dict.fromkeys(name for example in self.examples for name in example.labels))

    @property
    def census(self) -> Census:
        """The counts that every result states."""
        proposed = sum(example.count(State.PROPOSED) > 0 for example in self.examples)
        placed = sum(example.count(State.PROPOSED, State.ACCEPTED) == 0 for example in self.examples)
        return Census(placed, len(self) - placed - proposed, proposed, self.left_out)

    def without(self, unwanted: Iterable[bool], reason: str) -> "Specimens":
        """These less the ones that a mask marks. `reason` follows their number, as in "with no sex"."""
        return self._leaving_out([reason if marked else "" for marked in unwanted])

    def _leaving_out(self, reasons: Sequence[str]) -> "Specimens":
        pairs = list(zip(self.examples, reasons, strict=True))
        return replace(
            self,
            examples=tuple(example for example, reason in pairs if not reason),
            left_out={**self.left_out, **{example.key: reason for example, reason in pairs if reason}},
        )

    def require(self, count: int) -> None:
        """Refuse to go on with fewer than `count` specimens, and say where the others went."""
        if len(self) < count:
            hint = (
                " The option proposals=true takes proposals in."
                if UNREVIEWED in self.left_out.values()
                else ""
            )
            lack = (
                f"This needs {count} or more specimens, and has {len(self)}"
                if self.examples
                else "No specimen can be used"
            )
            raise WorkbenchError(f"{lack}. {self.census}{hint}")


def _fault(example: Example, proposals: bool) -> str:
    """Why an example cannot be analysed; empty if it can."""
    if example.excluded:
        return "excluded"
    unplaced = example.count(State.UNPLACED)
    if unplaced == len(example.states):
        return "not annotated"
    if example.count(State.PROPOSED) and not proposals:
        return UNREVIEWED
    return "unfinished" if unplaced else ""

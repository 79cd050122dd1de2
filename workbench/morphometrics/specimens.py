"""Which examples an analysis uses, and the count of those that it does not."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.morphometrics.measurements import errors_of, values_of
from workbench.morphometrics.units import Lengths, square_points

UNREVIEWED = "with unreviewed proposals"


def some_of(names: Iterable[object], most: int = 3) -> str:
    """The first `most` of some names as text for a sentence, such as "a, b, c and 4 more"."""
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
    """The examples that are fit to analyse, in the source's order, and why each other one is not.

    Get them from `Analysis.specimens`, and narrow them with `without`, which keeps the `census` true.
    """

    scheme: Scheme
    examples: tuple[Example, ...]
    left_out: Mapping[Key, str] = field(default_factory=dict)
    set_aside: tuple[Example, ...] = ()  # the examples of `left_out`

    @classmethod
    def of(cls, images: ImageSet, proposals: bool = False) -> "Specimens":
        """The finished examples. With `proposals`, a model's unreviewed points count as finished."""
        everything = cls(images.scheme, tuple(images))
        return everything._leaving_out([_fault(example, proposals) for example in everything.examples])

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def keys(self) -> list[Key]:
        """What identifies each specimen."""
        return [example.key for example in self.examples]

    @cached_property
    def label_names(self) -> list[str]:
        """The labels that any specimen has."""
        return list(dict.fromkeys(name for example in self.examples for name in example.labels))

    @cached_property
    def points(self) -> np.ndarray:
        """Points (specimens, landmarks, 2) in pixel widths both ways; NaN where one is missing or unlikely."""
        return square_points(self.examples).reshape(len(self), len(self.scheme), 2)

    @cached_property
    def lengths(self) -> Lengths:
        """The sample's unit of length, and each specimen's scale in it."""
        return Lengths.of(self.examples)

    @cached_property
    def measurements(self) -> dict[str, np.ndarray]:
        """Each of the scheme's measurements (specimens,) by name, in the unit of `lengths`; NaN if not known."""
        mirrored = [example.mirrored for example in self.examples]
        return values_of(self.scheme, self.points, self.lengths.factors, mirrored)

    def measurement_errors(self) -> dict[str, np.ndarray]:
        """For each of `measurements`, the ± of a 90% interval from the proposed points' radii; 0 if it has none."""
        return errors_of(self.scheme, self.examples, self.lengths.factors)

    @property
    def census(self) -> Census:
        """The counts that every result states."""
        proposed = sum(example.count(State.PROPOSED) > 0 for example in self.examples)
        placed = sum(example.count(State.PROPOSED, State.ACCEPTED) == 0 for example in self.examples)
        return Census(placed, len(self) - placed - proposed, proposed, self.left_out)

    def without(self, unwanted: Iterable[bool], reason: str) -> "Specimens":
        """These less the ones that a mask marks. `reason` follows their number, as in "3 with no sex"."""
        return self._leaving_out([reason if marked else "" for marked in unwanted])

    def _leaving_out(self, reasons: Sequence[str]) -> "Specimens":
        pairs = list(zip(self.examples, reasons, strict=True))
        return replace(
            self,
            examples=tuple(example for example, reason in pairs if not reason),
            left_out={**self.left_out, **{example.key: reason for example, reason in pairs if reason}},
            set_aside=(*self.set_aside, *(example for example, reason in pairs if reason)),
        )

    def require(self, count: int) -> None:
        """Refuse to go on with fewer than `count` specimens, and say where the others went."""
        if len(self) < count:
            hint = (
                " Review them, or turn on the option 'proposals'."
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

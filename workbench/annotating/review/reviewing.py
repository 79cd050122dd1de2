"""Accepting and mirroring many examples at once. Each action is one step of undo."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from workbench.annotating.session import Session
from workbench.data.example import Example, Key, State


def accepted(example: Example, which: np.ndarray | bool = True) -> Example:
    """A copy whose proposed points, or those of the mask `which` (n,), are accepted.

    One that probably does not show is drawn as absent, so to accept it is to mark it as missing.
    """
    hidden = example.unlikely & which
    shown = (example.states == State.PROPOSED) & which & ~hidden
    settled = example.with_points(hidden, np.nan, State.MISSING)
    settled = settled.with_points(shown, example.points[shown], State.ACCEPTED)
    return settled if settled.count(State.PROPOSED) else replace(settled, doubt=None)


def without_proposal(example: Example) -> Example:
    """A copy whose proposed points are unplaced."""
    cleared = example.with_points(example.states == State.PROPOSED, (np.nan, np.nan), State.UNPLACED)
    return replace(cleared, doubt=None)


def accept(session: Session, keys: Iterable[Key]) -> int:
    """Accept the proposals of these examples, and return on how many.

    One with a landmark that is still unplaced, or whose image cannot be read, is passed over.
    """
    ready = [
        each
        for each in _examples(session, keys)
        if each.count(State.PROPOSED)
        and not each.count(State.UNPLACED)
        and each.key.image not in session.faults
    ]
    session.edit("Accept" if len(ready) == 1 else f"Accept {len(ready)} proposals", *map(accepted, ready))
    return len(ready)


def mirror(session: Session, keys: Iterable[Key]) -> None:
    """Mark examples as mirrored, or as not if all of them are. A proposal for the other side is of no use, so it goes."""
    examples = _examples(session, keys)
    mirrored = not all(each.mirrored for each in examples)
    turned = [
        replace(without_proposal(each), mirrored=mirrored) for each in examples if each.mirrored != mirrored
    ]
    session.edit("Mark as mirrored", *turned)
    if any(each.key == session.key for each in turned):
        session.go_to(session.key)


def _examples(session: Session, keys: Iterable[Key]) -> list[Example]:
    examples = session.project.examples
    return [examples[key] for key in dict.fromkeys(keys) if key in examples]

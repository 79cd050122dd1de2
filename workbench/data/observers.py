"""Who placed or accepted an example's points.

It is kept as an ordinary label, so that it is listed, exported and used in formulas as any other is.
"""

from dataclasses import replace

import numpy as np

from workbench.data.example import OBSERVER, Example, State

_AND = " + "  # between the names of people who worked on one example


def observer_of(example: Example) -> str:
    """The name, or names, of those who placed or accepted its points; "" if none was recorded."""
    return example.labels.get(OBSERVER, "")


def with_observer(example: Example, name: str) -> Example:
    """A copy that is credited to `name`, or with "" to no one."""
    if name == observer_of(example):
        return example
    labels = {**example.labels, OBSERVER: name}
    return replace(
        example, labels={label: value for label, value in labels.items() if name or label != OBSERVER}
    )


def credited(before: Example | None, after: Example, name: str) -> Example:
    """`after`, credited to `name` for the points that were settled since `before`.

    Whoever settled a point that is still there keeps their credit, so a corrected example has both names.
    """
    before = before or Example.blank(after.key, len(after.states))
    is_same = (before.states == after.states) & np.isclose(
        before.points, after.points, rtol=0, atol=0, equal_nan=True
    ).all(axis=1)
    has_kept = (_settled(before) & is_same).any()
    has_new = (_settled(after) & ~is_same).any()
    if not (has_new or _settled(before).any()):
        return after
    names = {*observer_of(before).split(_AND)} if has_kept else set()
    names |= {*name.split(_AND)} if has_new else set()
    return with_observer(after, _AND.join(sorted(names - {""})))


def how_placed(example: Example) -> str:
    """Whether a person `placed` all of its points, `accepted` a model's for all, or did `both`."""
    if not example.count(State.ACCEPTED):
        return "placed"
    return "both" if example.count(State.PLACED) else "accepted"


def _settled(example: Example) -> np.ndarray:
    return example.confirmed | (example.states == State.MISSING)

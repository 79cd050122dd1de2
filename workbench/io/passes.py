"""Merging a second person's work: their new specimens join the set, and those that both did become a further pass."""

from collections import Counter
from dataclasses import replace
from itertools import chain, count
from typing import NamedTuple

from workbench.data.example import Example, Pass, State
from workbench.data.history import Change
from workbench.data.observers import observer_of, with_observer
from workbench.data.project import Project
from workbench.io.read.merging import ImportPlan
from workbench.io.read.overlay import unmoved


class Merge(NamedTuple):
    """An edit that loses neither person's points, and what to tell of it."""

    change: Change
    pass_name: str
    added: int  # examples that only the other person had annotated
    repeated: int  # examples that both had, and that the pass gains
    copied: int  # of those, the ones that share most points with ours, and so were not placed independently


def keeping_both(project: Project, plan: ImportPlan, source: str) -> Merge:
    """The merge of an import. The pass is named after its observer, or else after `source`.

    A later merge of the same person's work adds to their pass, unless that would replace any of it.
    """
    edits = dict(plan.adding.examples)
    fresh = []
    for ours, theirs in plan.repeated:
        # Their points must not fill our gaps, or the two passes would agree there for no good reason.
        kept = with_observer(replace(ours, labels={**theirs.labels, **ours.labels}), observer_of(ours))
        edits[ours.key] = (project.examples.get(ours.key), kept)
        if not any(each.points == Pass.of(theirs).points for each in ours.passes.values()):
            fresh.append((kept, theirs))
    name = _pass_name(fresh, source)
    for ours, theirs in fresh:
        with_pass = replace(ours, passes={**ours.passes, name: Pass.of(theirs)})
        edits[ours.key] = (project.examples.get(ours.key), with_pass)
    edits = {key: (old, new) for key, (old, new) in edits.items() if old != new}
    added = sum(_is_annotated(new) and not _is_annotated(old) for old, new in edits.values())
    copied = sum(_is_a_copy(*pair) for pair in fresh)
    return Merge(replace(plan.adding, examples=edits), name, added, len(fresh), copied)


def _pass_name(pairs: list[tuple[Example, Example]], source: str) -> str:
    observers = Counter(filter(None, (observer_of(theirs) for _, theirs in pairs)))
    stem = observers.most_common(1)[0][0] if observers else source
    names = chain([stem], (f"{stem} {number}" for number in count(2)))
    return next(name for name in names if not any(name in ours.passes for ours, _ in pairs))


def _is_annotated(example: Example | None) -> bool:
    return example is not None and bool(example.confirmed.any())


def _is_a_copy(ours: Example, theirs: Example) -> bool:
    placed = (ours.states == State.PLACED) & (theirs.states == State.PLACED)
    return bool(unmoved(ours, theirs)[placed].sum() > placed.sum() / 2)

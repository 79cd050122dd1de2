"""The JSON in which a project keeps the outcomes and members of an evaluation, in this format and earlier ones."""

from typing import Any

import numpy as np

from workbench.data.example import Example, Key
from workbench.evaluation.outcome import Outcome
from workbench.evaluation.protocol import Member
from workbench.geometry.pose import object_size
from workbench.model.fit import Status


def saved_member(member: Member) -> dict[str, Any]:
    """A member's fold, and all that training reads of its example."""
    example = member.example
    return {
        "key": example.key,
        "points": example.points,
        "states": example.states,
        "labels": dict(example.labels),
        "mirrored": example.mirrored,
        "fold": member.fold,
    }


def read_member(saved: dict[str, Any]) -> Member:
    """The inverse of `saved_member`."""
    example = Example(
        Key(*saved["key"]), saved["points"], saved["states"], saved["labels"], mirrored=saved["mirrored"]
    )
    return Member(example, saved["fold"])


def read_outcome(saved: dict[str, Any]) -> Outcome:
    """An outcome from its saved fields. Project formats 1 and 2 kept no likelihoods, hidden points or scale."""
    count = len(saved["truth"])
    fields: dict[str, Any] = {"likelihood": [np.nan] * count} | saved
    fields["key"] = Key(*saved["key"])
    fields["status"] = Status(saved["status"])
    fields["hidden"] = np.array(saved.get("hidden", [False] * count), bool)
    fields["pixel_size"] = tuple(saved.get("pixel_size", (np.nan, np.nan)))
    for name in ("truth", "start", "points", "radius90", "likelihood"):
        fields[name] = np.array(fields[name], float)
    return Outcome(**fields)


def from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Project format 1 kept each image's confirmed points, and not which of them were accepted."""
    outcomes = []
    members = []
    for each in saved["outcomes"]:
        example = Example.placed(Key(*each["key"]), each["truth"], mirrored=each["mirrored"])
        outcomes.append(each | {"size": object_size(example.points)})
        members.append(saved_member(Member(example, each["fold"])))
    note = "This stored result counts accepted proposals as placed points. If there were any, run it again."
    return saved | {"outcomes": outcomes, "members": members, "notes": [note, *saved["notes"]]}

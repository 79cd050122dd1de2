"""Records from tools in which each click is a shape of its own, with a label."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from workbench.api import AnnotationFile, Point, Record, State

# What people call the property that names a point, and the one that tells objects apart.
NAME_COLUMNS = ("label", "landmark", "bodypart", "keypoint", "name", "labels", "part", "class")
OBJECT_COLUMNS = ("object", "individual", "id", "track_id")

_DEFAULT_STEMS = ("results", "roiset", "points")


class Mark(NamedTuple):
    """One clicked point."""

    name: str
    point: Point
    proposed: bool = False
    score: float | None = None  # of the network that proposed it


def with_marks(record: Record, marks: Sequence[Mark]) -> Record:
    """A copy of the record with these points. They are known by their order unless their labels differ."""
    names = [mark.name.strip() for mark in marks]
    named = all(names) and (len(set(names)) > 1 or len(names) == 1)
    return replace(
        record,
        points=[mark.point for mark in marks],
        names=names if named and names else None,
        states=[State.PROPOSED if mark.proposed else State.PLACED for mark in marks],
        columns={"likelihood": [math.nan if mark.score is None else mark.score for mark in marks]},
    )


def name_after_file(file: AnnotationFile, records: list[Record]) -> list[Record]:
    """Where a file such as snout.csv has one point on each image, give that point the file's name."""
    single = all(len(record.points) == 1 and not record.names for record in records)
    if single and not file.path.stem.casefold().startswith(_DEFAULT_STEMS) and not file.namesake():
        for record in records:
            record.names = [file.path.stem]
    return records

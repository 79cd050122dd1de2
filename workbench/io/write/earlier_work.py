"""Finding the work of a person that would be lost if an annotation file were replaced.

Files are compared as their format parses them, so that neither needs its images.
"""

import filecmp
import math
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from workbench.contracts.annotation_file import AnnotationFile
from workbench.contracts.component import errors_attributed_to
from workbench.contracts.formats import Format, Record
from workbench.contracts.read_options import ReadOptions
from workbench.data.example import Key, State
from workbench.errors import WorkbenchError
from workbench.io.outputs import OverwriteError
from workbench.io.read.sources import read_annotations

PREDICTED = "predicted"  # the column in which `fit` gives the class; it reads back as a label


class _Contents(NamedTuple):
    work: list[tuple[Key, str]]  # each thing that a person made, in words, and the example that has it
    partly_read: bool  # the format had remarks, as when it reads one of several sets of points


def check_nothing_lost(path: Path, format: Format, draft: Path | None = None) -> None:
    """Raise OverwriteError unless `path` is in `format`, and `draft` has all that a person put in it.

    With no `draft`, the new file is taken to hold only proposals. A point may move, but not go.
    """
    if not path.stat().st_size:
        return
    old = _contents(path, format)
    new = (_contents(draft, format) if draft else None) or _Contents([], partly_read=False)
    if old is None:
        raise OverwriteError(f"{path} exists, and does not read as an earlier output in '{format.name}'")
    _compare(path, old.work, new.work)
    if old.partly_read and not new.partly_read and old.work:
        raise OverwriteError(f"{path} may hold more of a person's work than could be read from it")


def check_bundle(folder: Path, draft: Path, changed: Sequence[Path]) -> None:
    """As `check_nothing_lost`, for a folder with its own images, in which the files `changed` would differ."""
    # At the top is the other program's configuration, which people edit and no reader accounts for.
    if settings := [path for path in changed if path.parent == folder]:
        raise OverwriteError(f"{settings[0]} exists, and differs from the one that would be written")
    old = _points_in_folder(folder)
    if not old:
        raise OverwriteError(f"{changed[0]} exists, and {folder} does not read as an earlier output")
    _compare(folder, old, _points_in_folder(draft))


def _points_in_folder(folder: Path) -> list[tuple[Key, str]]:
    """A person's points in a folder; none unless all of it can be read."""
    try:
        reading = read_annotations(folder, ReadOptions(exif="upright"))
    except WorkbenchError:
        return []
    return [
        (example.key, f"the point '{name}'")
        for example in (() if reading.problems else reading.images)
        for name in compress(reading.images.scheme.names, example.confirmed)
    ]


def _compare(path: Path, old: list[tuple[Key, str]], new: list[tuple[Key, str]]) -> None:
    kept = set(new)
    for key, what in old:
        if (key, what) not in kept:
            raise OverwriteError(f"{path} holds a person's work that would be lost, such as {what} of {key}")


def same_bytes(path: Path, draft: Path) -> bool:
    """Whether replacing `path` by `draft` would change nothing."""
    return filecmp.cmp(path, draft, shallow=False)


def _contents(path: Path, format: Format) -> _Contents | None:
    """What a file holds, or None unless all of it reads in `format`."""
    file = AnnotationFile(path, ReadOptions())
    try:
        with errors_attributed_to(format):
            records = list(format.read(file)) if format.sniff(file) else []
    except WorkbenchError:
        return None
    if file.problems or not records:
        return None
    work: list[tuple[Key, str]] = []
    objects: Counter[Key] = Counter()
    for record in records:
        key = Key(posixpath.normpath(record.image.replace("\\", "/")), record.frame, record.object)
        objects[key] += 1
        if objects[key] > 1:  # objects without names are told apart by their order
            key = key._replace(object=f"{key.object} {objects[key]}".strip())
        work += ((key, what) for what in _work_in(record, file))
    return _Contents(work, partly_read=bool(file.notes))


def _work_in(record: Record, file: AnnotationFile) -> Iterator[str]:
    names = record.names or (file.scheme.names if file.scheme else ())
    for index, point in enumerate(record.points):
        name = names[index] if index < len(names) else index + 1
        state = record.states[index] if record.states else State.PLACED
        if state in (State.PROPOSED, State.UNPLACED):
            continue
        if not math.isnan(point[0]):
            yield f"the point '{name}'"
        if record.states:  # without states, a gap may be a point that nobody has looked for yet
            yield f"the decision on '{name}'"
    for name, value in record.labels.items():
        if value and name != PREDICTED:
            yield f"the label '{name}'"
    yield from (f"curve {number}" for number, curve in enumerate(record.curves, 1) if len(curve))

"""DeepLabCut's tables of labels and of predictions, as CSV or HDF5."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from workbench.api import (
    AnnotationFile,
    BadRecord,
    Contour,
    Format,
    Holds,
    Point,
    Record,
    Row,
    Scheme,
    State,
    WorkbenchError,
    write_rows,
)
from workbench_builtins.formats.columns import TABLES
from workbench_builtins.formats.documents import read_yaml
from workbench_builtins.formats.edges import paths_from_edges
from workbench_builtins.formats.pandas_store import KEY, StoredTable, read_frame

Column = tuple[str, ...]  # scorer, individual (if there are several), body part, and x, y or likelihood
Line = tuple[str, str, Sequence[str | float]]  # where it is, its image or frame, and a cell for each column

LABELS = "CollectedData_"  # how the name of a person's table begins
UNIQUE = "single"  # the individual that has the points of no animal

_NETWORK = re.compile(r"DLC_|DeepCut_|DLC(?=[a-z]+net)")  # how a network's name as a scorer begins
_HDF5_START = 4096  # bytes, within which a store names its first table


class DeepLabCut(Format):
    """DeepLabCut's table of labels or predictions, for one animal or several."""

    name = "dlc"
    suffixes = TABLES
    holds = Holds.NAMES | Holds.MISSING | Holds.OBJECTS | Holds.OBJECT_NAMES
    folder_form = "dlc-project"
    frame_folder = "labeled-data"

    def proposal_form(self, path: Path) -> str:
        """The table of predictions, unless the name is that of a person's labels."""
        return "" if is_named_as_labels(path) else "dlc-predictions"

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the table has the header rows bodyparts and coords."""
        return bool(_heading(file, "bodyparts") and _heading(file, "coords"))

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for each animal on each row."""
        return _with_skeleton(file, read_csv(file))

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> list[str]:
        """Write the table, with the images' paths as they are from the top of a DeepLabCut project."""
        sources = {record.image: (record.source or Path(record.image)).absolute() for record in records}
        folders = {image: source.parent.resolve() for image, source in sources.items()}
        names = {image: ("labeled-data", folders[image].name, sources[image].name) for image in sources}
        if len(set(names.values())) < len(names):
            raise WorkbenchError(
                "DeepLabCut knows an image by its name and its folder's, which two of these images share;"
                " name a folder as the output, to write a whole project."
            )
        # DeepLabCut expects the scorer of CollectedData_NAME.csv to be NAME.
        scorer = path.stem.removeprefix(LABELS)
        write_csv(
            path,
            to_frame(scheme, [(names[each.image], each) for each in records], scorer, animals_of(records)),
        )
        if all(folder.parent.name == "labeled-data" for folder in folders.values()):
            return []
        return [
            f"DeepLabCut will look for the images as {'/'.join(names[records[0].image])} and so on."
            " To have them copied into a whole project, name a folder as the output."
        ]


class DeepLabCutStore(Format):
    """DeepLabCut's .h5 table of labels or predictions. Reading it runs no code."""

    name = "dlc-h5"
    suffixes = (".h5",)

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file, or the table in it, has the name that DeepLabCut gives."""
        with file.path.open("rb") as store:
            start = store.read(_HDF5_START)
        return (
            KEY.encode() in start
            or file.path.name.startswith(LABELS)
            or bool(_NETWORK.search(file.path.name))
        )

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for each animal on each row."""
        return _with_skeleton(file, read_store(file))


def is_named_as_labels(path: Path) -> bool:
    """Whether a file has the name that DeepLabCut gives to a person's table."""
    return path.name.casefold().startswith("collecteddata")


def read_csv(file: AnnotationFile) -> list[Record]:
    """The records of a table under DeepLabCut's three or four rows of headings."""
    scorers, individuals, parts, coords = (
        _heading(file, name) for name in ("scorer", "individuals", "bodyparts", "coords")
    )
    if parts is None or coords is None:
        raise file.refusal("lacks DeepLabCut's header rows, bodyparts and coords")
    axes = [cell.casefold() for cell in coords.cells]
    first = next((index for index, axis in enumerate(axes) if axis not in ("", "coords")), len(axes))
    levels = [scorers or Row(0, []), *filter(None, [individuals]), parts]
    columns = [(*(level.cell(index) for level in levels), axes[index]) for index in range(first, len(axes))]

    def lines() -> Iterator[Line]:
        for row in file.rows(coords):
            if len(row.cells) <= len(axes) <= row.width:
                cells = [row.cell(index) for index in range(first, len(axes))]
                yield f"line {row.line}", "/".join(filter(None, row.cells[:first])), cells
            else:
                file.report(f"line {row.line}", f"the row has {row.width} cells under {len(axes)} headings")

    return list(_records(file, columns, lines()))


def read_store(file: AnnotationFile) -> list[Record]:
    """The records of a table in HDF5."""
    frame = read_frame(file)
    if any(len(column) not in (3, 4) for column in frame.columns):
        raise file.unrelated("lacks DeepLabCut's headings of scorer, bodyparts and coords")
    rows = enumerate(zip(frame.rows, frame.values.tolist(), strict=True), 1)
    return list(
        _records(file, frame.columns, ((f"row {n}", "/".join(name), cells) for n, (name, cells) in rows))
    )


def skeleton_paths(settings: dict[str, Any], names: Sequence[str]) -> tuple[Contour, ...]:
    """The skeleton of a config.yaml, less the links to body parts that are not there."""
    index = {name: number for number, name in enumerate(names)}
    links = settings.get("skeleton")
    chains = [link for link in links if isinstance(link, list)] if isinstance(links, list) else []
    known = [[index[name] for name in chain if isinstance(name, str) and name in index] for chain in chains]
    return paths_from_edges(names, [edge for chain in known for edge in pairwise(chain)])


def animals_of(records: Sequence[Record]) -> list[str]:
    """The individuals of a table, or one without a name if no record names any."""
    names = list(dict.fromkeys(record.object for record in records))
    return names if names == [""] else [name or "unnamed" for name in names]


def to_frame(
    scheme: Scheme, records: Sequence[tuple[tuple[str, ...], Record]], scorer: str, animals: list[str]
) -> StoredTable:
    """The table of some records, each given with the three parts of its image's path."""
    rows = {name: number for number, name in enumerate(dict.fromkeys(name for name, _ in records))}
    values = np.full((len(rows), len(animals), len(scheme), 2), np.nan)
    for name, record in records:
        values[rows[name], animals.index(record.object or "unnamed") if any(animals) else 0] = record.points
    owners = [(scorer, animal) if animal else (scorer,) for animal in animals]
    columns = [(*owner, name, axis) for owner in owners for name in scheme.names for axis in "xy"]
    return StoredTable(list(rows), columns, values.reshape(len(rows), -1))


def level_names(frame: StoredTable) -> list[str]:
    """What DeepLabCut calls each level of a table's columns."""
    return ["scorer", *(["individuals"] if len(frame.columns[0]) == 4 else []), "bodyparts", "coords"]


def write_csv(path: Path, frame: StoredTable) -> None:
    """Write a table with each image's path in one column, which every version of DeepLabCut reads."""
    levels = zip(level_names(frame), zip(*frame.columns, strict=True), strict=True)
    body = zip(frame.rows, frame.values.tolist(), strict=True)
    write_rows(
        path, [*([name, *cells] for name, cells in levels), *(["/".join(row), *cells] for row, cells in body)]
    )


def _heading(file: AnnotationFile, name: str) -> Row | None:
    return file.header(lambda cells: name in cells and not any(cells[: cells.index(name)]))


def _with_skeleton(file: AnnotationFile, records: list[Record]) -> list[Record]:
    """Give the file's scheme the skeleton of the project that the file is in, if it is in one."""
    configs = (folder / "config.yaml" for folder in file.path.parents[:3])
    if (config := next(filter(Path.is_file, configs), None)) and file.scheme:
        with suppress(WorkbenchError):  # it may be another program's
            paths = skeleton_paths(read_yaml(AnnotationFile(config, file.options)), file.scheme.names)
            file.scheme = Scheme(names=file.scheme.names, paths=paths)
    return records


def _animals(file: AnnotationFile, columns: Sequence[Column]) -> dict[str, dict[str, dict[str, int]]]:
    """The column of each animal's body parts' x, y and likelihood."""
    animals: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    for index, (_, *animal, part, axis) in enumerate(columns):
        if axis == "z":
            raise file.three_dimensional()
        if axis in ("x", "y", "likelihood"):
            axes = animals["".join(animal)][part]
            if axes.setdefault(axis, index) != index:
                raise file.refusal(f"has the body part '{part}' twice")
    parts = [axes for body in animals.values() for axes in body.values()]
    if not parts or not all("x" in axes and "y" in axes for axes in parts):
        raise file.refusal("does not have an x and a y column for each body part")
    if len(animals) > 1 and UNIQUE in animals:
        unique = animals.pop(UNIQUE)
        if file.options.point_set == UNIQUE:
            return {"": unique}
        file.notes.append(
            f"The points of {file.path.name} that belong to no animal were left out: {', '.join(unique)}"
            f" (--point-set {UNIQUE} reads them instead)."
        )
    return animals


def _records(file: AnnotationFile, columns: Sequence[Column], lines: Iterable[Line]) -> Iterator[Record]:
    animals = _animals(file, columns)
    names = list(dict.fromkeys(name for body in animals.values() for name in body))
    file.scheme = Scheme(names=tuple(names))
    # Refining a network's labels can leave its likelihoods in a person's table.
    is_labels = is_named_as_labels(file.path)
    by_network = not is_labels and bool(_NETWORK.match(columns[0][0]))
    # Predictions are named after their video, and then the network.
    video = file.path.stem[: named.start()] if (named := _NETWORK.search(file.path.stem)) else ""
    for where, image, cells in lines:
        with file.record(where):
            is_frame = image.isdecimal() and not is_labels and (by_network or not file.has_image(image))
            frame = file.count(image, "the frame") if is_frame else 0
            written = video if is_frame else image
            records = []
            for animal, body in animals.items():
                parts = [_point(file, cells, body.get(name, {})) for name in names]
                points, scores = zip(*parts, strict=True)
                record = Record(written, list(points), where, names, frame=frame, object=animal)
                proposed = [by_network or not (is_labels or math.isnan(score)) for score in scores]
                if any(proposed):
                    record.states = [State.PROPOSED if each else State.PLACED for each in proposed]
                if not all(math.isnan(x) for x, _ in record.points):
                    records.append(record)
            yield from records if records or is_frame else [Record(image, where=where)]


def _point(file: AnnotationFile, cells: Sequence[str | float], part: dict[str, int]) -> tuple[Point, float]:
    """A body part's (x, y) and its likelihood, each NaN where there is none."""
    values = (cells[part[axis]] if axis in part else math.nan for axis in ("x", "y", "likelihood"))
    x, y, score = (file.number(value) if isinstance(value, str) else value for value in values)
    if math.isnan(x) != math.isnan(y):
        raise BadRecord("a point has only one of x and y")
    # A network marks what it did not find with a likelihood of -1.
    return ((math.nan, math.nan) if score < 0 else (x, y)), score

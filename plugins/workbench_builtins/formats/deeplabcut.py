"""DeepLabCut's tables of labels and of predictions, as CSV or HDF5."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from workbench.api import AnnotationFile, Contour, Format, Holds, Record, Scheme, WorkbenchError, write_rows
from workbench_builtins.formats.columns import TABLES
from workbench_builtins.formats.deeplabcut_crops import project_settings
from workbench_builtins.formats.deeplabcut_reading import (
    NETWORK,
    heading,
    is_named_as_labels,
    read_csv,
    read_store,
)
from workbench_builtins.formats.edges import paths_from_edges
from workbench_builtins.formats.pandas_store import KEY, StoredTable, write_table

LABELS = "CollectedData_"  # how the name of a person's table begins

_HDF5_START = 4096  # bytes, within which a store names its first table


class DeepLabCut(Format):
    """DeepLabCut's table of labels or predictions, for one animal or several."""

    name = "dlc"
    display_name = "DeepLabCut labels"
    suffixes: ClassVar[tuple[str, ...]] = TABLES
    holds = Holds.NAMES | Holds.MISSING | Holds.OBJECTS | Holds.OBJECT_NAMES
    folder_form = "dlc-project"
    frame_folder = "labeled-data"

    def proposal_form(self, path: Path) -> str:
        """The table of predictions, unless the name is that of a person's labels."""
        return "" if is_named_as_labels(path) else "dlc-predictions"

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the table has the header rows bodyparts and coords."""
        return bool(heading(file, "bodyparts") and heading(file, "coords"))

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
        rows = [(names[each.image], each) for each in records]
        self.save(path, to_frame(scheme, rows, scorer, animals_of(records)))
        if all(folder.parent.name == "labeled-data" for folder in folders.values()):
            return []
        return [
            f"DeepLabCut will look for the images as {'/'.join(names[records[0].image])} and so on."
            " To have them copied into a whole project, name a folder as the output."
        ]

    def save(self, path: Path, table: StoredTable) -> None:
        """Write a table of labels in this format's kind of file."""
        write_csv(path, table)


class DeepLabCutStore(DeepLabCut):
    """DeepLabCut's .h5 table of labels or predictions. Reading it runs no code."""

    name = "dlc-h5"
    display_name = "DeepLabCut labels as HDF5"
    suffixes = (".h5",)
    folder_form = ""

    def proposal_form(self, path: Path) -> str:
        """The table of predictions, unless the name is that of a person's labels."""
        return "" if is_named_as_labels(path) else "dlc-predictions-h5"

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file, or the table in it, has the name that DeepLabCut gives."""
        with file.path.open("rb") as store:
            start = store.read(_HDF5_START)
        return (
            KEY.encode() in start or file.path.name.startswith(LABELS) or bool(NETWORK.search(file.path.name))
        )

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for each animal on each row."""
        return _with_skeleton(file, read_store(file))

    def save(self, path: Path, table: StoredTable) -> None:
        """Write a table of labels as pandas would."""
        write_table(path, table.rows, table.columns, level_names(table.columns), table.values)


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


def level_names(columns: Sequence[tuple[str, ...]]) -> list[str]:
    """What DeepLabCut calls each level of a table's columns."""
    return ["scorer", *(["individuals"] if len(columns[0]) == 4 else []), "bodyparts", "coords"]


def write_csv(path: Path, frame: StoredTable) -> None:
    """Write a table with each image's path in one column, which every version of DeepLabCut reads."""
    levels = zip(level_names(frame.columns), zip(*frame.columns, strict=True), strict=True)
    body = zip(frame.rows, frame.values.tolist(), strict=True)
    write_rows(
        path, [*([name, *cells] for name, cells in levels), *(["/".join(row), *cells] for row, cells in body)]
    )


def _with_skeleton(file: AnnotationFile, records: list[Record]) -> list[Record]:
    """Give the file's scheme the skeleton of the project that the file is in, if it is in one."""
    if file.scheme:
        with suppress(WorkbenchError):
            paths = skeleton_paths(project_settings(file), file.scheme.names)
            file.scheme = Scheme(names=file.scheme.names, paths=paths)
    return records

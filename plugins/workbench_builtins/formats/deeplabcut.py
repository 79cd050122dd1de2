"""The labels that DeepLabCut keeps as CollectedData_*.csv."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.api import AnnotationFile, BadRecord, Format, Holds, Record, Row, Scheme, State, write_rows
from workbench_builtins.formats.columns import TABLES


def _heading(file: AnnotationFile, name: str) -> Row | None:
    return file.header(lambda cells: name in cells and not any(cells[: cells.index(name)]))


class DeepLabCut(Format):
    """DeepLabCut's table of labels, for one animal or several."""

    name = "dlc"
    suffixes = TABLES
    holds = Holds.NAMES | Holds.MISSING | Holds.OBJECTS | Holds.OBJECT_NAMES

    def sniff(self, file: AnnotationFile) -> bool:
        return bool(_heading(file, "bodyparts") and _heading(file, "coords"))

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        parts, coords, individuals = (_heading(file, name) for name in ("bodyparts", "coords", "individuals"))
        if parts is None or coords is None:
            raise file.refusal("lacks DeepLabCut's header rows, bodyparts and coords")
        axes = [cell.casefold() for cell in coords.cells]
        if "z" in axes:
            raise file.three_dimensional()
        animals: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
        for index, axis in enumerate(axes):
            if axis in ("x", "y"):
                columns = animals[individuals.cell(index) if individuals else ""][parts.cell(index)]
                if columns.setdefault(axis, index) != index:
                    raise file.refusal(f"has the body part '{parts.cell(index)}' twice")
        if not animals or any(len(each) != 2 for animal in animals.values() for each in animal.values()):
            raise file.refusal("does not have an x and a y column for each body part")
        if len(animals) > 1 and "single" in animals:
            unique = ", ".join(animals.pop("single"))
            file.notes.append(
                f"The points of {file.path.name} that belong to no animal were left out: {unique}."
            )
        names = tuple(dict.fromkeys(name for animal in animals.values() for name in animal))
        file.scheme = Scheme(names=names)
        first = min(axes.index("x"), axes.index("y"))
        # Only a network's predictions have a likelihood.
        states = [State.PROPOSED] * len(names) if "likelihood" in axes else None
        for row in file.rows(coords):
            with file.record(where := f"line {row.line}"):
                if not len(row.cells) <= len(axes) <= row.width:
                    raise BadRecord(f"the row has {row.width} cells under {len(axes)} headings")
                image = "/".join(filter(None, row.cells[:first]))
                frame = file.count(image, "the frame") if states and image.isdigit() else None
                records = []
                for animal, body in animals.items():
                    cells = [[row.cell(body.get(name, {}).get(axis)) for axis in "xy"] for name in names]
                    points = [file.point(*pair) for pair in cells]
                    if not all(math.isnan(x) for x, _ in points):
                        written = image if frame is None else ""
                        records.append(
                            Record(written, points, where, states=states, frame=frame or 0, object=animal)
                        )
                yield from records or [Record(image, where=where)] * (frame is None)

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        images: dict[str, dict[str, Record]] = defaultdict(dict)
        several = any(record.object for record in records)
        for record in records:
            images[record.image][record.object or "unnamed" * several] = record
        animals = list(dict.fromkeys(animal for objects in images.values() for animal in objects))
        columns = [(animal, name, axis) for animal in animals for name in scheme.names for axis in "xy"]
        # DeepLabCut expects the scorer of CollectedData_NAME.csv to be NAME.
        rows: list[list[object]] = [["scorer", *[path.stem.removeprefix("CollectedData_")] * len(columns)]]
        for level, heading in enumerate(("individuals", "bodyparts", "coords")):
            if level or several:
                rows.append([heading, *(column[level] for column in columns)])
        gaps: list[Sequence[float]] = [(math.nan, math.nan)] * len(scheme)
        for image, objects in images.items():
            points = (objects[animal].points if animal in objects else gaps for animal in animals)
            rows.append([image, *(value for body in points for point in body for value in point)])
        write_rows(path, rows)

"""A napari Points layer saved as CSV."""

import re
from collections import defaultdict
from collections.abc import Iterator

from workbench.api import AnnotationFile, BadRecord, Format, Record, Row
from workbench_builtins.formats.columns import SCORES, TABLES, numbered_rows, score_in
from workbench_builtins.formats.marks import NAME_COLUMNS, OBJECT_COLUMNS, Mark, name_after_file, with_marks


def _is_header(cells: list[str]) -> bool:
    return {"axis-0", "axis-1"} <= {*cells} and "shape-type" not in cells


class NapariPoints(Format):
    """A napari Points layer saved as CSV, whose `label` may name the points."""

    name = "napari"
    suffixes = TABLES
    partial = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the table has napari's axes, and is not of shapes."""
        return file.header(_is_header) is not None

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for each object on each slice."""
        header = file.header(_is_header)
        if header is None:
            raise file.refusal("lacks the axis-0 and axis-1 columns of a napari Points layer")
        return name_after_file(file, list(_records(file, header)))


def _records(file: AnnotationFile, header: Row) -> Iterator[Record]:
    at = {cell.casefold(): index for index, cell in enumerate(header.cells)}
    *stack, y, x = (at[name] for name in sorted(at) if re.fullmatch(r"axis-[0-9]", name))
    if len(stack) > 1:
        raise file.three_dimensional()
    rows = numbered_rows(file, file.rows(header), at.get("index"))
    label = next((at[name] for name in NAME_COLUMNS if name in at), None)
    owner = next((at[name] for name in OBJECT_COLUMNS if name in at), None)
    if len({row.cell(owner) for row in rows}) in (1, len(rows)):  # it tells no objects apart
        owner = None
    scores = next((at[name] for name in SCORES if name in at), None)
    marks = defaultdict(list)
    lines: dict[tuple[int, str], str] = {}
    spoilt = set()
    for row in rows:
        place = None
        try:
            if stack and file.number(row.cell(stack[0])) % 1 > 0:
                raise file.three_dimensional()
            frame = file.count(row.cell(stack[0]), "the slice") if stack else 0
            place = (frame, row.cell(owner))
            if len(row.cells) > header.width:
                raise BadRecord(f"the row has {len(row.cells)} cells under {len(header.cells)} headings")
            score = score_in(file, row.cell(scores))
            is_proposed = score < 1  # napari-deeplabcut gives a person's points a likelihood of 1
            marks[place].append(
                Mark(row.cell(label), file.point(row.cell(x), row.cell(y)), is_proposed, score)
            )
            lines.setdefault(place, f"line {row.line}")
        except BadRecord as error:
            file.report(f"line {row.line}", error)
            spoilt.add(place)
    for (frame, name), where in lines.items():
        if (frame, name) not in spoilt:
            yield with_marks(Record("", where=where, frame=frame, object=name), marks[frame, name])

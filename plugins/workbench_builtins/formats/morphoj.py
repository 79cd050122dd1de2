"""MorphoJ's text file: a row a specimen, with its name and then its coordinates."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from workbench.api import AnnotationFile, BadRecord, Format, Record, Row, Scheme, write_rows
from workbench_builtins.formats.columns import check_not_summary, is_number
from workbench_builtins.formats.specimens import specimen_names
from workbench_builtins.formats.tps_origin import follow_tps_beside

MISSING = 9999  # MorphoJ's mark of a missing point, as both x and y and with either sign

_COORDINATE = re.compile(r"(raw|proc)coord[0-9]+", re.IGNORECASE)


def _header(file: AnnotationFile) -> Row | None:
    return file.header(lambda cells: any(map(_COORDINATE.fullmatch, cells)))


def _is_specimen(row: Row) -> bool:
    return len(row.cells) > 3 and all(map(is_number, row.cells[1:]))


class MorphoJ(Format):
    """MorphoJ's rows of a name and coordinates, with or without its headings."""

    name = "morphoj"
    display_name = "MorphoJ"
    suffixes = (".txt", ".csv", ".tsv", ".xlsx")

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the table has MorphoJ's headings, or rows of a name and pairs of numbers."""
        if _header(file):
            return True
        # With no headings, only the names show that these are coordinates.
        names = [row.cells[0] for row in file.head if _is_specimen(row) and len(row.cells) % 2]
        all_fit = len(names) == len(file.head) and not all(map(is_number, names))
        return all_fit or (len(names) >= len(file.head) / 2 and any(map(file.has_image, names)))

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for each row."""
        header = _header(file)
        if header is None and file.head and not any(map(is_number, file.head[0].cells[1:])):
            header = file.head[0]  # MorphoJ passes over a first line that is not numbers
        rows = list(file.rows(header))
        headings = [cell.casefold() for cell in header.cells] if header else []
        raw = [index for index, cell in enumerate(headings) if cell.startswith("rawcoord")]
        aligned = [index for index, cell in enumerate(headings) if cell.startswith("proccoord")]
        if aligned and not raw and file.on_images:
            raise file.unrelated("has Procrustes coordinates, which are not pixels")
        columns = raw or aligned
        before = header.cells[: columns[0]] if header and columns else []
        labels = {index: name for index, name in enumerate(before) if index and index not in aligned}
        records = []
        for row in rows:
            with file.record(where := f"line {row.line}"):
                cells = [row.cell(index) for index in columns] or row.cells[1:]
                check_not_summary(file, row.cells[0])
                if len(cells) % 2 or not cells:
                    raise BadRecord(f"its {len(cells)} coordinates are not pairs of x and y")
                points = [file.point(x, y) for x, y in zip(cells[::2], cells[1::2], strict=True)]
                points = [(math.nan, math.nan) if abs(x) == abs(y) == MISSING else (x, y) for x, y in points]
                own = {name: row.cell(index) for index, name in labels.items()}
                records.append(Record(row.cells[0], points, where, labels=own))
        follow_tps_beside(file, records)
        names = [record.image for record in records] + [row.cells[0] for row in rows]
        if rows and file.on_images and not any(map(file.has_image, names)):
            raise file.nameless()
        return records

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        """Write a row a record, under the headings that MorphoJ gives raw coordinates."""
        rows: list[list[object]] = [["Id", *(f"RawCoord{number + 1}" for number in range(2 * len(scheme)))]]
        for name, record in zip(specimen_names(records), records, strict=True):
            values = (value for point in record.points for value in point)
            rows.append([re.sub(r'[,;\t\r\n"]', "_", name), *values])  # MorphoJ splits at each of these
        write_rows(path, rows)

"""NTSYS matrices, as the tps programs, geomorph and MorphoJ exchange them."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.api import AnnotationFile, BadRecord, Format, Holds, Point, Record, Scheme
from workbench_builtins.formats.columns import is_number
from workbench_builtins.formats.specimens import common_folder, specimen_names

MISSING = -9999  # what we write for a gap; a file's header names its own

_FOLDER = '" images in '  # our own comment: the way from the file to its images
# A rectangular matrix: its rows and columns, each with a letter if they are labelled, then the marker of gaps.
_HEADER = re.compile(
    r"1\s+(?P<rows>[0-9]{1,9})(?P<row_labels>[LBE]?)\s+(?P<columns>[0-9]{1,9})(?P<column_labels>L?)"
    r"\s+(?:0|1)(?:\s+(?P<missing>(?!dim)\S+))?(?:\s+dim\s*=\s*(?P<dimensions>[0-9]))?(?:\s+(?P<late>\S+))?",
    re.IGNORECASE,
)


class Ntsys(Format):
    """An NTSYS matrix: a row a specimen, or one specimen with a row a landmark. y counts up, as in TPS."""

    name = "nts"
    display_name = "NTSYS"
    suffixes = (".nts",)
    holds = Holds.MISSING
    y_up = True

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """A record for each row, or one for the whole of a matrix with two columns."""
        first, *lines = [text for _, text in file.lines() if text[0] not in "\"'"] or [""]
        header = _HEADER.fullmatch(re.sub(r"[,;]", " ", first).strip())
        if header is None:
            raise file.refusal("lacks the line that begins an NTSYS matrix, such as 1 20L 24 0 dim=2")
        columns = int(header["columns"])
        if header["dimensions"] == "3" or (not header["dimensions"] and columns == 3):
            raise file.three_dimensional()
        if columns % 2 or not columns:
            raise file.refusal(f"has {columns} columns, which are not pairs of x and y")
        labels, rows = _matrix(header, lines)
        has_gaps = first.replace(",", " ").replace(";", " ").split()[3] == "1"
        missing = file.number(header["missing"] or header["late"] or "") if has_gaps else math.nan
        folder = next(
            (text.removeprefix(_FOLDER) for _, text in file.lines() if text.startswith(_FOLDER)), ""
        )
        if columns == 2 and not (labels and file.has_image(folder + labels[0])):
            points = _points(file, [word for row in rows for word in row], missing)
            yield Record(file.namesake() or file.path.stem, points, names=labels or None)
            return
        if not labels and len(rows) > 1 and file.on_images:
            raise file.nameless()
        for number, row in enumerate(rows, 1):
            with file.record(where := f"row {number}"):
                name = labels[number - 1] if labels else str(number) if len(rows) > 1 else file.path.stem
                # A label cannot hold a space.
                spellings = (folder + name, name, folder + name.replace("_", " "), name.replace("_", " "))
                yield Record(
                    next(filter(file.has_image, spellings), name), _points(file, row, missing), where
                )

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        """Write a labelled row a record."""
        rows = [[value for point in record.points for value in point] for record in records]
        gaps = f"1 {MISSING}" if any(math.isnan(value) for row in rows for value in row) else "0"
        folder = common_folder(records)
        # geomorph takes a quotation mark of either kind, anywhere, for the start of a comment.
        lines = [_FOLDER + folder] if folder and folder.isprintable() and "'" not in folder else []
        lines.append(f"1 {len(rows)}L {2 * len(scheme)} {gaps} dim=2")
        lines += (re.sub(r"[\s\"']", "_", name) for name in specimen_names(records))
        lines += (
            " ".join(str(MISSING) if math.isnan(value) else f"{value:.5f}" for value in row) for row in rows
        )
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _matrix(header: re.Match[str], lines: list[str]) -> tuple[list[str], list[list[str]]]:
    """The rows' labels, if they have any, and their cells. Line breaks mean nothing."""
    rows = int(header["rows"])
    columns = int(header["columns"])
    style = header["row_labels"].upper()
    # Some programs put each label on a line above its own row, rather than all of them first.
    if style == "L" and rows > 1 and not header["column_labels"] and len(lines) > 1:
        first, second = (line.split() for line in lines[:2])
        style = "B" if len(first) == 1 < len(second) and all(map(is_number, second)) else style
    leading = (rows if style == "L" else 0) + (columns if header["column_labels"] else 0)
    width = columns + 1 if style in ("B", "E") else columns  # a label begins or ends each row
    text = " ".join(lines).replace(";", " ")
    words = text.split()
    if len(words) != leading + rows * width or any(word.endswith(",") for word in words):
        words = text.replace(",", " ").split()
    if len(words) != leading + rows * width:
        raise BadRecord(f"{leading + rows * width} labels and numbers are announced, but {len(words)} follow")
    cells = [words[start : start + width] for start in range(leading, len(words), width)]
    if style in ("B", "E"):
        return [row.pop(0 if style == "B" else -1) for row in cells], cells
    return words[:rows] if style == "L" else [], cells


def _points(file: AnnotationFile, words: list[str], missing: float) -> list[Point]:
    points = (file.point(x, y) for x, y in zip(words[::2], words[1::2], strict=True))
    return [(math.nan, math.nan) if missing in point else point for point in points]

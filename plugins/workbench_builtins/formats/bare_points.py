"""An x and a y on each line, in a file named after the image."""

import re
from collections.abc import Iterator

from workbench.api import AnnotationFile, Format, Record
from workbench_builtins.formats.columns import is_number

Line = tuple[int, list[str]]


def _cells(text: str) -> list[str]:
    """A line's cells. A comma sets them apart only where nothing else does, as it may be a decimal mark."""
    text = text.replace('"', "").strip(" ,;|\t")
    separator = r"\s*[;|\t]\s*" if re.search(r"[;|\t]", text) else r",?\s+" if " " in text else ","
    return re.split(separator, text)


def _lines(file: AnnotationFile) -> list[Line]:
    """The lines of points, less comments and a first line of headings or with their count."""
    lines = [
        (number, cells) for number, text in file.lines() if text[0] != "#" and any(cells := _cells(text))
    ]
    first = [cell.casefold() for cell in lines[0][1]] if lines else []
    return lines[1:] if first[-2:] == ["x", "y"] or first == [str(len(lines) - 1)] else lines


def _is_point(cells: list[str], place: int) -> bool:
    """Whether a line is an x and a y, perhaps after a name or its own number."""
    is_tagged = len(cells) == 3 and (not is_number(cells[0]) or cells[0] in (str(place), str(place + 1)))
    return (len(cells) == 2 or is_tagged) and all(map(is_number, cells[-2:]))


class BarePoints(Format):
    """An x and a y on each line, as ImageJ saves XY coordinates, in a file named after the image."""

    name = "xy"
    suffixes = (".txt", ".csv", ".tsv", ".xy")
    per_image = True
    calibrated = "perhaps"

    def sniff(self, file: AnnotationFile) -> bool:
        lines = _lines(file)
        if not lines or not all(_is_point(cells, place) for place, (_, cells) in enumerate(lines)):
            return False
        # A name and two numbers could be any table, unless the file is an image's own.
        return len(lines[0][1]) == 2 or bool(file.namesake())

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        lines = _lines(file)
        record = Record(file.namesake())
        if not record.image and file.on_images and not file.options.images:
            raise file.nameless()
        for place, (number, cells) in enumerate(lines):
            with file.record(f"line {number}"):
                record.points.append(file.point(*(cells[-2:] if _is_point(cells, place) else cells)))
        if lines and not file.problems:
            if all(len(cells) == 3 and not is_number(cells[0]) for _, cells in lines):
                record.names = [cells[0] for _, cells in lines]
            yield record

"""An x and a y on each line, in a file named after the image."""

import re
from collections.abc import Iterator

from workbench.api import AnnotationFile, Format, Record
from workbench_builtins.formats.columns import is_number

Line = tuple[int, list[str]]

_TITLE_LINES = 5  # among which headings are looked for
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's error, such as #DIV/0!


def _cells(text: str) -> list[str]:
    """A line's cells. A comma sets them apart only where nothing else does, as it may be a decimal mark."""
    text = text.strip(" ,;|\t")
    if re.search(r"[;|\t]", text):
        cells = re.split(r"[;|\t]+", text)
    elif " " in text:
        cells = [cell.rstrip(",") for cell in text.split()]
    else:
        cells = re.findall(r'"[^"]*"|[^,]+', text)
    return [cell.strip(' "') for cell in cells]


def _lines(file: AnnotationFile) -> list[Line]:
    """The lines of points, x first, less comments, headings and a first line with their count."""
    lines = [(number, _cells(text)) for number, text in file.lines() if not _COMMENT.match(text)]
    lines = [(number, cells) for number, cells in lines if any(cells)]
    for place, (_, cells) in enumerate(lines[:_TITLE_LINES]):
        headings = [cell.casefold() for cell in cells]
        if headings == ["y", "x"]:
            return [(number, cells[::-1]) for number, cells in lines[place + 1 :]]
        if headings[-2:] == ["x", "y"]:
            return lines[place + 1 :]
    return lines[1:] if lines and lines[0][1] == [str(len(lines) - 1)] else lines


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
        """Whether the lines are pairs of numbers."""
        lines = _lines(file)
        widths = [len(cells) for place, (_, cells) in enumerate(lines) if _is_point(cells, place)]
        # Lines with a name or a number before x and y could be any table, unless the file is named after an image.
        is_plain = widths == [2] * len(lines)
        return len(widths) > len(lines) / 2 and (is_plain or bool(file.namesake()))

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """The one record, of the image that the file is named after."""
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

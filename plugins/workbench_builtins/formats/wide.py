"""Tables with a row an object and two columns a landmark."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.api import (
    AnnotationFile,
    BadRecord,
    Format,
    Holds,
    Record,
    Scheme,
    UnrelatedFile,
    natural_order,
    write_rows,
)
from workbench_builtins.formats.columns import TABLES, Columns, detail_columns

_SUMMARIES = ("total", "sum", "mean", "average", "sd", "min", "max")

# x1, nose_x, x_nose, LM1x, noseX
_SPELLINGS = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        r"(?P<axis>[xyz])[ _.]?(?P<name>[0-9]+)",
        r"(?P<name>.+)[ _.-](?P<axis>[xyz])",
        r"(?P<axis>[xyz])[ _.](?P<name>.+)",
        r"(?P<name>.+)(?P<axis>[xyz])",
    )
]


def _axes(cells: list[str]) -> dict[str, dict[str, int]]:
    """The columns of each landmark, in the one spelling that pairs the most of them."""
    readings = []
    for spelling in _SPELLINGS:
        found: dict[str, dict[str, int]] = defaultdict(dict)
        for index, cell in enumerate(cells):
            if match := spelling.fullmatch(cell):
                found[match["name"]].setdefault(match["axis"].lower(), index)
        readings.append(dict(found))
    return max(readings, key=lambda found: len(_paired(found)))


def _paired(axes: dict[str, dict[str, int]]) -> list[str]:
    return [name for name, columns in axes.items() if {"x", "y"} <= columns.keys()]


def _is_header(cells: list[str]) -> bool:
    return len(_paired(_axes(cells))) >= 2


class WideTable(Format):
    """A table with a row an object: x1, y1, x2 and so on, in any order."""

    name = "wide"
    suffixes = TABLES
    holds = ~(Holds.PATHS | Holds.MIRROR_PAIRS | Holds.CURVES | Holds.STATES)

    def sniff(self, file: AnnotationFile) -> bool:
        return file.header(_is_header) is not None

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        header = file.header(_is_header) or file.header(lambda cells: _paired(_axes(cells)))
        if header is None:
            raise file.refusal("has no header with pairs of columns such as x1 and y1")
        axes = _axes(header.cells)
        names = _paired(axes)
        if any("z" in axes[name] for name in names):
            raise file.three_dimensional()
        if lone := [name for name in axes if name.isdigit() and name not in names]:
            raise file.refusal(f"lacks the x or the y column of landmark {lone[0]}")
        # Numbers outrank the order of the columns, except in the spelling that we write for names.
        spelt_out = header.cells[axes[names[0]]["x"]].endswith("_x")
        if not spelt_out and len({re.sub(r"[0-9]{1,9}$", "0", name) for name in names}) == 1:
            names.sort(key=natural_order)
        rows = list(file.rows(header))
        pairs = [(axes[name]["x"], axes[name]["y"]) for name in names]
        taken = {index for pair in pairs for index in pair}
        for name in {header.cells[index] for index in taken}:
            if header.cells.count(name) > 1:
                raise file.refusal(f"has two columns called {name}")
        values = [row.cell(index) for row in rows[:20] for index in taken if row.cell(index)]
        if values and all(re.match(r"-?0[.,]|.*[eE]-", value) for value in values):
            raise UnrelatedFile(
                f"{file.path.name} has coordinates that are not pixels: all lie between -1 and 1."
            )
        columns = Columns(file, header, rows, taken)
        file.scheme = Scheme(names=tuple(names))
        if header.cells[:3] in (["id", "X0", "Y0"], ["id", "X1", "Y1"]) and not file.options.flip_y:
            file.notes.append(
                f"If {file.path.name} is from ml-morph, y counts from the bottom: say --flip-y."
            )
        for row in rows:
            with file.record(f"line {row.line}"):
                columns.check_width(row)
                if row.width <= max(taken):
                    raise BadRecord(f"the row stops after {row.width} of {len(header.cells)} cells")
                record = columns.record(row)
                if record.image.casefold() in _SUMMARIES and not file.has_image(record.image):
                    raise BadRecord(f"'{record.image}' sums up the table, and is not an image")
                record.points = [file.point(row.cell(x), row.cell(y)) for x, y in pairs]
                yield record

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        numbered = scheme.names == Scheme.numbered(len(scheme)).names
        headings = [axis + name if numbered else f"{name}_{axis}" for name in scheme.names for axis in "xy"]
        details = detail_columns(records, headings)
        rows = (
            [
                record.image,
                *(each for point in record.points for each in point),
                *(row[n] for row in details.values()),
            ]
            for n, record in enumerate(records)
        )
        write_rows(path, [["image", *headings, *details], *rows])

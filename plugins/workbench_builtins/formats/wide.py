"""Tables with a row an object and two columns a landmark."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from workbench.api import (
    AnnotationFile,
    BadRecord,
    Format,
    Holds,
    Record,
    Row,
    Scheme,
    State,
    natural_order,
    write_rows,
)
from workbench_builtins.formats.columns import (
    HIDDEN,
    NO_SCORE,
    SCORES,
    TABLES,
    VISIBILITIES,
    Columns,
    check_not_summary,
    detail_columns,
    score_in,
)
from workbench_builtins.formats.tps_origin import follow_tps_beside

_SAMPLE_ROWS = 20  # enough to tell aligned coordinates from pixels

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


def _third_columns(header: Row, names: list[str], words: Sequence[str]) -> list[int]:
    """The column of each landmark that is headed by one of `words`, as in nose_score or v1; none unless all have one."""
    at = {re.sub(r"[ _.-]", "", cell.casefold()): index for index, cell in enumerate(header.cells)}
    plain = [re.sub(r"[ _.-]", "", name.casefold()) for name in names]
    for word in words:
        for headings in ([name + word for name in plain], [word + name for name in plain]):
            if all(heading in at for heading in headings):
                return [at[heading] for heading in headings]
    return []


def _check_frames(file: AnnotationFile, identities: list[tuple[str, str, str]]) -> None:
    """Refuse rows that follow one another through a video with nothing to say which frame each is."""
    for (image, _, _), count in Counter(identities).items():
        if count > 1 and file.frame_count(image) > 1:
            raise file.refusal(f"has {count} rows for {image}, and no frame column to tell them apart")


class WideTable(Format):
    """A table with a row an object: x1, y1, x2 and so on, in any order."""

    name = "wide"
    display_name = "Table with a row a specimen"
    suffixes = TABLES
    holds = ~(Holds.PATHS | Holds.MIRROR_PAIRS | Holds.CURVES | Holds.STATES)

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the headings pair the x and y of at least two landmarks."""
        return file.header(_is_header) is not None

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for each row."""
        header = file.header(_is_header) or file.header(lambda cells: _paired(_axes(cells)))
        if header is None:
            raise file.refusal("has no header with pairs of columns such as x1 and y1")
        axes = _axes(header.cells)
        names = _paired(axes)
        if any("z" in axes[name] for name in names):
            raise file.three_dimensional()
        stems = {"", *(name.rstrip("0123456789") for name in names if name[-1].isdigit())}
        if lone := [
            name for name in axes if name not in names and name.rstrip("0123456789") in stems - {name}
        ]:
            raise file.refusal(f"lacks the x or the y column of landmark {lone[0]}")
        # Numbered landmarks go in counting order. Headings such as p2_x, which we write, keep the columns' order.
        spelt_out = header.cells[axes[names[0]]["x"]].endswith("_x")
        if not spelt_out and len({re.sub(r"[0-9]{1,9}$", "0", name) for name in names}) == 1:
            names.sort(key=natural_order)
        rows = list(file.rows(header))
        pairs = [(axes[name]["x"], axes[name]["y"]) for name in names]
        taken = {index for pair in pairs for index in pair}
        for name in {header.cells[index] for index in taken}:
            if header.cells.count(name) > 1:
                raise file.refusal(f"has two columns called {name}")
        values = [row.cell(index) for row in rows[:_SAMPLE_ROWS] for index in taken if row.cell(index)]
        if file.on_images and values and all(re.match(r"-?0[.,]|.*[eE]-", value) for value in values):
            raise file.unrelated("has coordinates that are not pixels: all lie between -1 and 1")
        scores = _third_columns(header, names, SCORES)
        visibilities = _third_columns(header, names, VISIBILITIES)
        columns = Columns(file, header, rows, {*taken, *scores, *visibilities})
        if not columns.has_frames:
            _check_frames(file, [columns.identity(row) for row in rows])
        file.scheme = Scheme(names=tuple(names))
        records = []
        for row in rows:
            with file.record(f"line {row.line}"):
                columns.check_width(row)
                if row.width <= max(taken):
                    raise BadRecord(f"the row stops after {row.width} of {len(header.cells)} cells")
                record = columns.record(row)
                check_not_summary(file, record.image)
                record.points = [file.point(row.cell(x), row.cell(y)) for x, y in pairs]
                for index, column in enumerate(visibilities):
                    if row.cell(column).casefold() in HIDDEN:
                        record.points[index] = (math.nan, math.nan)
                if scores:
                    scored = (row.cell(column).casefold() not in NO_SCORE for column in scores)
                    record.states = [State.PROPOSED if each else State.PLACED for each in scored]
                    record.columns = {"likelihood": [score_in(file, row.cell(column)) for column in scores]}
                records.append(record)
        follow_tps_beside(file, records)
        like_ml_morph = header.cells[:3] in (["id", "X0", "Y0"], ["id", "X1", "Y1"])
        if like_ml_morph and file.on_images and not file.options.flip_y:
            file.notes.append(
                f"If {file.path.name} is from ml-morph, y counts from the bottom: say --flip-y."
            )
        return records

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        """Write a row a record, with only those optional columns that some record needs."""
        numbered = scheme.names == Scheme.numbered(len(scheme)).names
        headings = [axis + name if numbered else f"{name}_{axis}" for name in scheme.names for axis in "xy"]
        details = detail_columns(records, headings)
        rows: list[list[object]] = [["image", *headings, *details]]
        for number, record in enumerate(records):
            coordinates = [value for point in record.points for value in point]
            rows.append([record.image, *coordinates, *(values[number] for values in details.values())])
        write_rows(path, rows)

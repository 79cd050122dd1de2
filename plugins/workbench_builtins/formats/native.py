"""The native table: one row a point."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.api import AnnotationFile, BadRecord, Format, Holds, Record, Row, Scheme, State, write_rows
from workbench_builtins.formats.columns import NO_SCORE, TABLES, Columns, detail_columns
from workbench_builtins.formats.sleap_table import is_sleap_header

LANDMARK_COLUMNS = ("landmark", "landmark_id", "coord_id", "point", "keypoint", "bodypart", "lm", "node")
OWN_COLUMNS = (*LANDMARK_COLUMNS, "x", "y", "z", "state", "radius90", "likelihood")
STATES = {state.name.lower(): state for state in State}


def _heading(cell: str) -> str:
    return re.sub(r"\s*[(\[](px|pixels?)[)\]]$", "", cell.casefold())


def _is_header(cells: list[str]) -> bool:
    headings = set(map(_heading, cells))
    return {"x", "y"} <= headings and not headings.isdisjoint(LANDMARK_COLUMNS)


def _looks_like_a_gap(point: Sequence[float]) -> bool:
    """Whether a real point could be taken for a marker such as 0, 0, unless its state is written."""
    x, y = point
    return x == y and (x <= 0 or set(f"{x:g}") == {"9"})


class NativeTable(Format):
    """The native table, with the columns image, landmark, x and y."""

    name = "csv"
    suffixes = TABLES
    native = True
    streams = True
    holds = ~(Holds.PATHS | Holds.MIRROR_PAIRS | Holds.CURVES)

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the table has x, y and a column of landmarks, and is not SLEAP's."""
        return file.header(_is_header) is not None and file.header(is_sleap_header) is None

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """A record for the rows of each image, frame and object."""
        header = file.header(_is_header)
        if header is None:
            raise file.refusal("has no header with image, landmark, x and y, nor that of another known table")
        rows = list(file.rows(header))
        headings = list(map(_heading, header.cells))
        if twice := [name for name in ("image", "landmark", "x", "y") if headings.count(name) > 1]:
            raise file.refusal(f"has two columns called {twice[0]}")
        at = {name: index for index, name in enumerate(headings)}
        if "z" in at and len({row.cell(at["z"]) for row in rows}) > 1:
            raise file.three_dimensional()
        own: dict[str, int] = {name: at[name] for name in ("x", "y", "radius90", "likelihood") if name in at}
        own["landmark"] = next(at[name] for name in LANDMARK_COLUMNS if name in at)
        if "state" in at and any(row.cell(at["state"]).casefold() in STATES for row in rows):
            own["state"] = at["state"]
        file.states_stated = "state" in own
        if "status" in at and ("radius90" in at or ("state" in own and "doubt" in at)):
            own |= {name: at[name] for name in ("status", "second_object", "flag") if name in at}
        if not rows:
            return
        columns = Columns(file, header, rows, {*own.values()})
        groups: dict[tuple[str, ...], list[Row]] = {}
        for row in rows:
            groups.setdefault(columns.identity(row), []).append(row)
        spellings = _spellings([[row.cell(own["landmark"]) for row in group] for group in groups.values()])
        varying: set[str] = set()
        for group in groups.values():
            if record := _record(file, columns, own, group):
                record.names = [spellings[name] for name in record.names or ()]
                for index, label in columns.labels.items():
                    values = [*dict.fromkeys(filter(None, (row.cell(index) for row in group)))]
                    record.labels[label] = values[0] if values else ""
                    if len(values) > 1:
                        varying.add(label)
                yield record
        for label in sorted(varying):
            file.notes.append(
                f"In {file.path.name}, '{label}' varies within an image; its first value is kept."
            )

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        """Write a row a point, with only those optional columns that some record needs."""
        extras = list(dict.fromkeys(name for record in records for name in record.columns))
        details = detail_columns(records, [*OWN_COLUMNS, "status", *extras])
        details = {name: values for name, values in details.items() if name not in extras}
        plain = {State.PLACED, State.MISSING}
        stated = bool(extras) or any({*(record.states or ())} - plain for record in records)
        stated = stated or any(_looks_like_a_gap(point) for record in records for point in record.points)

        def rows() -> Iterator[list[object]]:
            yield ["image", "landmark", "x", "y", *details, *(["state"] if stated else []), *extras]
            for number, record in enumerate(records):
                shared = [values[number] for values in details.values()]
                for index, name in enumerate(scheme.names):
                    state = [record.states[index].name.lower()] if stated and record.states else []
                    more = [record.columns[each][index] if each in record.columns else "" for each in extras]
                    yield [record.image, name, *record.points[index], *shared, *state, *more]

        write_rows(path, rows())


def _spellings(objects: list[list[str]]) -> dict[str, str]:
    """Each name as first spelt, whatever its case or accents' encoding, unless one object has both."""
    names = dict.fromkeys(name for names in objects for name in names)
    folded = {name: unicodedata.normalize("NFKC", name).casefold() for name in names}
    if any(len({*map(folded.get, names)}) < len({*names}) for names in objects):
        return {name: name for name in names}
    first = {fold: name for name, fold in reversed(folded.items())}
    return {name: first[fold] for name, fold in folded.items()}


def _record(file: AnnotationFile, columns: Columns, own: dict[str, int], rows: list[Row]) -> Record | None:
    """One object from its rows, or None once the first bad row is reported."""
    row = max(rows, key=lambda each: len(each.cells))  # details may be on one row alone, wherever it sorts
    states: dict[str, State] = {}
    try:
        record = columns.record(row)
        for row in rows:
            columns.check_width(row)
            name = row.cell(own["landmark"])
            if not name:
                raise BadRecord("the row names no landmark")
            if name in states:
                raise BadRecord(f"{record.image} has '{name}' twice (an object column tells objects apart)")
            is_scored = "likelihood" in own and row.cell(own["likelihood"]).casefold() not in NO_SCORE
            state = STATES.get(
                row.cell(own.get("state")).casefold() or ("proposed" if is_scored else "placed")
            )
            if state is None:
                raise BadRecord(f"the state '{row.cell(own['state'])}' is not one of {', '.join(STATES)}")
            point = file.point(row.cell(own["x"]), row.cell(own["y"]))
            record.points.append((math.nan, math.nan) if state in (State.MISSING, State.UNPLACED) else point)
            states[name] = state
    except BadRecord as error:
        file.report(f"line {row.line}", error)
        return None
    record.where = f"line {rows[0].line}"
    record.names = list(states)
    record.states = list(states.values())
    return record

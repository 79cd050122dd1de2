"""The native table: one row a point."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from workbench.api import (
    AnnotationFile,
    BadRecord,
    Format,
    Holds,
    Record,
    RecordRun,
    Row,
    Scheme,
    State,
    write_rows,
)
from workbench_builtins.formats.columns import (
    HIDDEN,
    NO_SCORE,
    SCORES,
    SHOWN,
    TABLES,
    VISIBILITIES,
    Columns,
    detail_columns,
    is_number,
    score_in,
)
from workbench_builtins.formats.long_tables import AlikeObjects, condensed
from workbench_builtins.formats.sleap_table import is_sleap_header

LANDMARK_COLUMNS = ("landmark", "landmark_id", "coord_id", "point", "keypoint", "bodypart", "lm", "node")
OWN_COLUMNS = (*LANDMARK_COLUMNS, "x", "y", "z", "state", "radius90", *SCORES, *VISIBILITIES)
FIT_COLUMNS = ("status", "flag", "second_object")  # in a table of fits, these are not labels
KEPT_COLUMNS = ("radius90", "likelihood")  # a number for each proposed point
STATES = {state.name.lower(): state for state in State}


def _heading(cell: str) -> str:
    return re.sub(r"\s*[(\[](px|pixels?)[)\]]$", "", cell.casefold())


def _is_header(cells: list[str]) -> bool:
    headings = set(map(_heading, cells))
    return {"x", "y"} <= headings and not headings.isdisjoint(LANDMARK_COLUMNS)


def _looks_like_a_gap(point: Sequence[float]) -> bool:
    """Whether a real point could be taken for a marker such as 0, 0, unless its state is written."""
    x, y = point
    return x == y and (x <= 0 or set(f"{x:g}") <= {"9", "."})


class NativeTable(Format):
    """The native table, with the columns image, landmark, x and y."""

    name = "csv"
    display_name = "Table with a row a point"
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
        headings = list(map(_heading, header.cells))
        if twice := [name for name in ("image", "landmark", "x", "y") if headings.count(name) > 1]:
            raise file.refusal(f"has two columns called {twice[0]}")
        at = {name: index for index, name in enumerate(headings)}
        own = {name: at[name] for name in ("x", "y", *KEPT_COLUMNS) if name in at}
        own["landmark"] = next(at[name] for name in LANDMARK_COLUMNS if name in at)
        is_a_fit = "status" in at and ("radius90" in at or {"state", "doubt"} <= at.keys())
        own |= {name: at[name] for name in FIT_COLUMNS if name in at and is_a_fit}
        rows, repeats = _rows(file, header, at, own)
        if "z" in at and len({row.cell(at["z"]) for row in rows}) > 1:
            raise file.three_dimensional()
        if "state" in at and any(row.cell(at["state"]).casefold() in STATES for row in rows):
            own["state"] = at["state"]
        file.states_stated = "state" in own
        if not rows:
            return
        columns = Columns(file, header, rows, {*own.values()})
        groups: dict[tuple[str, ...], list[Row]] = {}
        for row in rows:
            groups.setdefault(columns.identity(row), []).append(row)
        own = _other_point_columns(at, list(groups.values())) | own
        columns.labels = {
            index: label for index, label in columns.labels.items() if index not in own.values()
        }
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
                alike = repeats.pop(group[0].line, None)
                yield record.with_run(_run(alike, at)) if alike and len(alike.frames) > 1 else record
        for label in sorted(varying):
            file.notes.append(
                f"In {file.path.name}, '{label}' varies within an image; its first value is kept."
            )

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        """Write a row a point, with only those optional columns that some record needs."""
        extras = list(dict.fromkeys(name for record in records for name in record.columns))
        details = detail_columns(records, [*OWN_COLUMNS, *FIT_COLUMNS, *extras])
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


def _rows(
    file: AnnotationFile, header: Row, at: dict[str, int], own: dict[str, int]
) -> tuple[list[Row], dict[int, AlikeObjects]]:
    """The table's rows. Of a video's proposals only a few may come, with the rest as their repeats."""
    if "frame" not in at or not ("state" in at or "likelihood" in at):
        return list(file.rows(header)), {}

    def is_proposal(objects: np.ndarray, words: list[str]) -> np.ndarray:
        has_point = np.isfinite(objects[..., at["x"]])
        is_sound = has_point == np.isfinite(objects[..., at["y"]])
        if "state" not in at:
            return (is_sound & np.isfinite(objects[..., at["likelihood"]])).all(axis=1)
        states = np.array(words)[objects[..., at["state"]].astype(int)]
        return (is_sound & ((states == "proposed") | ((states == "unplaced") & ~has_point))).all(axis=1)

    numbers = [at[name] for name in ("x", "y", "doubt", *KEPT_COLUMNS) if name in at]
    ignored = [at[name] for name in at if name == "state" or (name == "second_object" and name in own)]
    return condensed(file, header, at["frame"], numbers, is_proposal, own["landmark"], ignored)


def _run(alike: AlikeObjects, at: dict[str, int]) -> RecordRun:
    points = np.stack([alike.numbers[at[axis]] for axis in "xy"], axis=-1)
    columns = {name: alike.numbers[at[name]] for name in KEPT_COLUMNS if name in at}
    return RecordRun(
        alike.frames, points, columns, alike.numbers[at["doubt"]][:, 0].copy() if "doubt" in at else None
    )


def _other_point_columns(at: dict[str, int], objects: list[list[Row]]) -> dict[str, int]:
    """Where other tools keep each point's score and visibility. A column that is a specimen's own is a label."""
    found = {}
    for name in (name for name in (*SCORES, *VISIBILITIES) if name in at):
        cells = [{row.cell(at[name]).casefold() for row in rows} for rows in objects]
        values = set().union(*cells)
        varies = any(len(own - {""}) > 1 for own in cells)
        if name in VISIBILITIES and values <= {*HIDDEN, *SHOWN} and (varies or name.startswith("visib")):
            found["visible"] = at[name]
        elif name in SCORES and varies and _are_scores(values):
            found["likelihood"] = at[name]
    return found


def _are_scores(cells: set[str]) -> bool:
    """Whether cells have a network's fractions, and not a person's marks such as 1 to 3."""
    numbers = cells - set(NO_SCORE)
    return all(map(is_number, numbers)) and any(cell.startswith(("0.", "0,")) for cell in numbers)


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
    row = max(rows, key=lambda each: len(each.cells))  # a person may have typed the details on one row only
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
            is_hidden = row.cell(own.get("visible")).casefold() in HIDDEN
            is_gap = is_hidden or state in (State.MISSING, State.UNPLACED)
            record.points.append((math.nan, math.nan) if is_gap else point)
            states[name] = state
    except BadRecord as error:
        file.report(f"line {row.line}", error)
        return None
    record.where = f"line {rows[0].line}"
    record.names = list(states)
    record.states = list(states.values())
    if State.PROPOSED in record.states:
        given = (name for name in KEPT_COLUMNS if name in own)
        record.columns = {name: [score_in(file, row.cell(own[name])) for row in rows] for name in given}
        record.columns |= {
            name: [row.cell(own[name]) for row in rows] for name in ("status", "flag") if name in own
        }
    return record

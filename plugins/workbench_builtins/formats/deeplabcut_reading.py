"""Records from DeepLabCut's tables, and from those of the tools that copy its layout."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.api import AnnotationFile, BadRecord, Record, RecordRun, Row, Scheme, State
from workbench_builtins.formats.columns import HIDDEN, SHOWN
from workbench_builtins.formats.deeplabcut_crops import crop_corner
from workbench_builtins.formats.pandas_store import read_frame

Column = tuple[str, ...]  # scorer, individual (if there are several), body part, and one of AXES

AXES = ("x", "y", "likelihood", "visible")  # the last is Lightning Pose's
UNIQUE = "single"  # the individual that has the points of no animal
OUR_SCORER = "DLC_workbench"  # a name that begins so is a network's, to DeepLabCut's readers and to ours
# How a network's name as a scorer begins.
NETWORK = re.compile(r"DLC_|DeepCut_|DLC(?=[a-z]+net)|_?superanimal_")

_SAMPLE = 20  # rows whose numbers are looked for among the images' names, before all are taken for frames


class _Sheet(NamedTuple):
    """A table's numbers, however it was stored."""

    columns: Sequence[Column]
    rows: Sequence[str]  # the image or the frame of each
    values: np.ndarray  # (rows, columns)
    places: Sequence[int]  # the number of each row in its file
    unit: str = "line"

    def where(self, row: int) -> str:
        """A row's place, for a message."""
        return f"{self.unit} {self.places[row]}"


def is_named_as_labels(path: Path) -> bool:
    """Whether a file has the name that DeepLabCut gives to a person's table."""
    return path.name.casefold().startswith("collecteddata")


def heading(file: AnnotationFile, name: str) -> Row | None:
    """The row of headings that begins with `name`."""
    return file.header(lambda cells: name in cells and not any(cells[: cells.index(name)]))


def read_csv(file: AnnotationFile) -> list[Record]:
    """The records of a table under DeepLabCut's three or four rows of headings."""
    scorers, individuals, parts, coords = (
        heading(file, name) for name in ("scorer", "individuals", "bodyparts", "coords")
    )
    if parts is None or coords is None:
        raise file.refusal("lacks DeepLabCut's header rows, bodyparts and coords")
    axes = [cell.casefold() for cell in coords.cells]
    first = next((index for index, axis in enumerate(axes) if axis not in ("", "coords")), len(axes))
    levels = [scorers or Row(0, []), *filter(None, [individuals]), parts]
    columns = [(*(level.cell(index) for level in levels), axes[index]) for index in range(first, len(axes))]
    animals = _animals(file, columns)
    try:
        sheet = _as_arrays(file, coords, columns)
    except ValueError:  # it is short, or not plain
        sheet = _row_by_row(file, coords, columns)
    return list(_records(file, sheet, animals))


def _as_arrays(file: AnnotationFile, coords: Row, columns: Sequence[Column]) -> _Sheet:
    first = len(coords.cells) - len(columns)
    names = []
    blocks = []
    for _, values, words in file.chunks(coords, range(first, len(coords.cells))):
        paths = values[:, :first].astype(int).tolist()
        names += ["/".join(filter(None, (words[part] for part in path))) for path in paths]
        blocks.append(values[:, first:])
    return _Sheet(columns, names, np.vstack(blocks), range(coords.line + 1, coords.line + 1 + len(names)))


def _row_by_row(file: AnnotationFile, coords: Row, columns: Sequence[Column]) -> _Sheet:
    width = len(coords.cells)
    first = width - len(columns)

    def number(cell: str, axis: str) -> float:
        if axis == "visible" and cell.casefold() in (*HIDDEN, *SHOWN):
            return float(cell.casefold() not in HIDDEN)
        return file.number(cell) if axis in AXES else np.nan

    names = []
    values = []
    lines = []
    for row in file.rows(coords):
        with file.record(f"line {row.line}"):
            if not len(row.cells) <= width <= row.width:
                raise BadRecord(f"the row has {row.width} cells under {width} headings")
            values.append(
                np.array([number(row.cell(first + n), column[-1]) for n, column in enumerate(columns)])
            )
            names.append("/".join(filter(None, row.cells[:first])))
            lines.append(row.line)
    return _Sheet(columns, names, np.array(values).reshape(len(names), len(columns)), lines)


def read_store(file: AnnotationFile) -> list[Record]:
    """The records of a table in HDF5."""
    frame = read_frame(file)
    if any(len(column) not in (3, 4) for column in frame.columns):
        raise file.unrelated("lacks DeepLabCut's headings of scorer, bodyparts and coords")
    names = ["/".join(name) for name in frame.rows]
    sheet = _Sheet(frame.columns, names, frame.values, range(1, len(names) + 1), "row")
    return list(_records(file, sheet, _animals(file, frame.columns)))


Animals = dict[str, dict[str, dict[str, int]]]  # the column of each animal's body parts' AXES


def _animals(file: AnnotationFile, columns: Sequence[Column]) -> Animals:
    animals: Animals = defaultdict(lambda: defaultdict(dict))
    for index, (_, *animal, part, axis) in enumerate(columns):
        if axis == "z":
            raise file.three_dimensional()
        if axis in AXES:
            axes = animals["".join(animal)][part]
            if axes.setdefault(axis, index) != index:
                raise file.refusal(f"has the body part '{part}' twice")
    parts = [axes for body in animals.values() for axes in body.values()]
    if not parts or not all("x" in axes and "y" in axes for axes in parts):
        raise file.refusal("does not have an x and a y column for each body part")
    if len(animals) > 1 and UNIQUE in animals:
        unique = animals.pop(UNIQUE)
        if file.options.point_set == UNIQUE:
            return {"": unique}
        file.notes.append(
            f"The points of {file.path.name} that belong to no animal were left out: {', '.join(unique)}"
            f" (--point-set {UNIQUE} reads them instead)."
        )
    return animals


def _video(file: AnnotationFile, scorer: str) -> str:
    """The video of a table of predictions, which is named after it and then after the network."""
    stem = file.path.stem
    if named := NETWORK.search(stem):
        return stem[: named.start()]
    before = stem.rpartition(scorer)[0] if scorer else ""
    return next(filter(file.has_image, (before, before.rstrip("_-. "))), "")


def _records(file: AnnotationFile, sheet: _Sheet, animals: Animals) -> Iterator[Record]:
    """A run for each animal's proposals in a video, and a record for each animal on any other row."""
    names = list(dict.fromkeys(name for body in animals.values() for name in body))
    file.scheme = Scheme(names=tuple(names))
    scorer = sheet.columns[0][0]
    # Refining a network's labels can leave its likelihoods in a person's table.
    is_labels = is_named_as_labels(file.path)
    by_network = not is_labels and bool(NETWORK.match(scorer))
    frames = np.array([int(row) if row.isdecimal() and len(row) < 10 else -1 for row in sheet.rows], int)
    numerals = islice((row for row in sheet.rows if row.isdecimal()), _SAMPLE)
    if is_labels or (not by_network and any(map(file.has_image, numerals))):
        frames[:] = -1
    video = _video(file, scorer)
    may_be_cropped = by_network and scorer != OUR_SCORER
    corner = (
        crop_corner(file, video + scorer, is_of_a_video=bool((frames >= 0).any()))
        if may_be_cropped
        else (0, 0)
    )
    singles: dict[int, list[Record]] = {row: [] for row in np.flatnonzero(frames < 0).tolist()}
    for animal, body in animals.items():
        points, scores = _points(file, sheet, [body.get(name, {}) for name in names])
        points += corner
        shown = np.isfinite(points[..., 0])
        proposed = by_network | (np.isfinite(scores) & (not is_labels))
        in_run = (frames >= 0) & shown.any(axis=1) & (proposed | ~shown).all(axis=1)
        if in_run.any():
            run = RecordRun(frames, points, {"likelihood": scores}).take(in_run)
            yield Record(video, where=sheet.where(int(in_run.argmax())), names=names, object=animal).with_run(
                run
            )
        for row in np.flatnonzero(shown.any(axis=1) & ~in_run).tolist():
            image = sheet.rows[row] if frames[row] < 0 else video
            record = Record(image, points[row].tolist(), sheet.where(row), names, object=animal)
            record.frame = max(int(frames[row]), 0)
            if proposed[row].any():
                record.states = [State.PROPOSED if each else State.PLACED for each in proposed[row]]
                record.columns = {"likelihood": scores[row].tolist()}
            singles.setdefault(row, []).append(record)
    for row, records in sorted(singles.items()):
        yield from records or [Record(sheet.rows[row], where=sheet.where(row))]


def _points(
    file: AnnotationFile, sheet: _Sheet, parts: list[dict[str, int]]
) -> tuple[np.ndarray, np.ndarray]:
    """One animal's points (rows, n, 2) and likelihoods (rows, n), with NaN where there is none."""
    x, y, scores, visible = (
        np.where(
            [axis in part for part in parts], sheet.values[:, [part.get(axis, 0) for part in parts]], np.nan
        )
        for axis in AXES
    )
    points = np.stack([x, y], axis=-1)
    points[(scores < 0) | (visible == 0)] = np.nan  # a network gives what it did not find a likelihood of -1
    for row in np.flatnonzero((np.isnan(points[..., 0]) != np.isnan(points[..., 1])).any(axis=1)).tolist():
        file.report(sheet.where(row), "a point has only one of x and y")
        points[row] = np.nan
    return points, scores

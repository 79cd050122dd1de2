"""The columns that the long and the wide table share: which example a row is of, and its details."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from workbench.api import AnnotationFile, BadRecord, Record, Row, is_image

TABLES = (".csv", ".tsv", ".txt", ".xlsx")
IMAGE_COLUMNS = ("image", "file", "filename", "file name", "file_name", "image name", "image_name", "path")
VIDEO_COLUMNS = ("video", "video_path", "video_name", "movie", "stack")
FRAME_COLUMNS = ("frame_idx", "frame_index", "frame_id", "frame_no", "frame_number", "frame number")
ID_COLUMNS = ("id", "specimen", "specimen_id", "name", "label")
DETAILS = ("frame", "object", "scale", "unit", "aspect", "mirrored", "doubt")
SUMMARIES = ("total", "sum", "mean", "average", "sd", "min", "max")
NO_SCORE = ("", "na", "nan")  # in a column of scores: a person placed the point
SCORES = ("likelihood", "score", "confidence", "conf")  # what networks call their belief in a point
VISIBILITIES = ("visible", "visibility", "vis", "v")
HIDDEN = ("0", "0.0", "0,0", "false", "no")  # in a column of visibilities: the numbers beside it mean nothing
SHOWN = ("", "1", "1.0", "1,0", "2", "2.0", "2,0", "true", "yes")
LABEL_PREFIX = "label:"  # sets a label apart from a column of the same name

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}
_NUMBER = re.compile(r"[-+−]?([0-9][0-9.,]*|[.,][0-9]+)([eE][-+]?[0-9]+)?|NA|NaN|nan")


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number, or the mark of a missing one. It is for recognising a file."""
    return _NUMBER.fullmatch(cell) is not None


def score_in(file: AnnotationFile, cell: str) -> float:
    """The number in a cell of scores or radii; NaN if it has none."""
    with suppress(BadRecord):  # a fit that has diverged has radii without bound
        return file.number(cell)
    return math.nan


def check_not_summary(file: AnnotationFile, name: str) -> None:
    """Raise BadRecord if the name at the start of a row is that of a total or a mean."""
    if name.casefold() in SUMMARIES and not file.has_image(name):
        raise BadRecord(f"'{name}' sums up the table, and is not a specimen")


def numbered_rows(file: AnnotationFile, rows: Iterable[Row], column: int | None) -> list[Row]:
    """Rows in the order of a column that numbers them, which sorting in a spreadsheet does not change.

    Where most rows have a number, one that has none is reported.
    """
    rows = list(rows)
    numbers = [re.fullmatch(r"([0-9]{1,9})([.,]0*)?", row.cell(column)) for row in rows]
    numbered = [(int(number[1]), row) for number, row in zip(numbers, rows, strict=True) if number]
    if len(numbered) <= len(rows) / 2:
        return rows
    for number, row in zip(numbers, rows, strict=True):
        if not number:
            file.report(f"line {row.line}", "the row has no number, as those of the points have")
    # Numbers repeat where tables were pasted together, and those rows stay as they are.
    if len(dict(numbered)) == len(numbered):
        numbered.sort()
    return [row for _, row in numbered]


class Columns:
    """Where a table keeps each detail. `taken` are the columns that the format reads itself."""

    def __init__(self, file: AnnotationFile, header: Row, rows: Sequence[Row], taken: set[int]) -> None:
        self._file = file
        self._width = header.width
        free = {index: name for index, name in enumerate(header.cells) if index not in taken}
        self._details = {name.casefold(): index for index, name in free.items() if name.casefold() in DETAILS}
        self.image = self._image_column(free, rows)
        # If a column such as `scale` holds words, the user means something else by it, and it is a label.
        for name in self._details.keys() & {"scale", "aspect", "doubt", "mirrored"}:
            values = {self._detail(row, name) for row in rows} - {""}
            if values and not any(each.casefold() in _TRUTH or each[-1].isdigit() for each in values):
                del self._details[name]
        if "aspect" in self._details and "scale" not in self._details and self._aspect_is_a_trait(rows):
            del self._details["aspect"]
            file.notes.append(
                f"In {file.path.name}, 'aspect' differs from image to image, so it was read as a label and not as"
                " the shape of the pixels. A column called scale, which may be empty, says that it is the latter."
            )
        if "frame" not in self._details and rows:
            self._find_frames(free, rows[0].cell(self.image))
        used = {self.image, *self._details.values()}
        self.labels = {
            i: name.removeprefix(LABEL_PREFIX) for i, name in free.items() if name and i not in used
        }

    @property
    def has_frames(self) -> bool:
        """Whether a column gives each row's frame."""
        return "frame" in self._details

    def _aspect_is_a_trait(self, rows: Sequence[Row]) -> bool:
        """Whether most images have an aspect of their own, as wings do. A few cameras have only a few."""
        values = {self._detail(row, "aspect") for row in rows} - {"", "1", "1.0"}
        return len(values) > max(2, len({row.cell(self.image) for row in rows}) / 2)

    def _find_frames(self, free: dict[int, str], image: str) -> None:
        """Take another tool's name for the frame column, unless the images are still pictures."""
        others = [index for index, name in free.items() if name.casefold() in FRAME_COLUMNS]
        is_video = free[self.image].casefold() in VIDEO_COLUMNS
        if others and (is_video or self._file.frame_count(image) > 1):
            self._details["frame"] = others[0]

    def _image_column(self, free: dict[int, str], rows: Sequence[Row]) -> int:
        by_name = {name.casefold(): index for index, name in reversed(free.items())}
        for name in IMAGE_COLUMNS:
            if name in by_name:
                return by_name[name]
        sample = rows[:: len(rows) // 20 + 1]
        order = [by_name[name] for name in ID_COLUMNS if name in by_name]
        order += [index for index, name in free.items() if name and index not in self._details.values()]
        for test in (is_image, self._file.has_image):
            for index in order:
                if any(test(row.cell(index)) for row in sample):
                    return index
        for name in VIDEO_COLUMNS if self._file.on_images else (*VIDEO_COLUMNS, *ID_COLUMNS):
            if name in by_name:
                return by_name[name]
        if order and not self._file.on_images:
            return order[0]
        raise self._file.nameless()

    def identity(self, row: Row) -> tuple[str, str, str]:
        """The row's image, frame and object, as written."""
        return row.cell(self.image), self._detail(row, "frame"), self._detail(row, "object")

    def _detail(self, row: Row, name: str) -> str:
        return row.cell(self._details.get(name))

    def check_width(self, row: Row) -> None:
        """Raise BadRecord if the row runs past the headings, as when a name holds the delimiter."""
        if len(row.cells) > self._width:
            raise BadRecord(f"the row has {len(row.cells)} cells under {self._width} headings")

    def record(self, row: Row) -> Record:
        """A record with the row's details, and no points yet."""
        image, frame, name = self.identity(row)
        if not image:
            raise BadRecord("the row names no image")
        if (mirrored := self._detail(row, "mirrored").casefold()) not in _TRUTH:
            raise BadRecord(f"mirrored is '{mirrored}', not true or false")
        scale = self._file.number(self._detail(row, "scale"))
        aspect = self._file.number(self._detail(row, "aspect"))
        doubt = score_in(self._file, self._detail(row, "doubt"))
        return Record(
            image,
            where=f"line {row.line}",
            frame=self._file.count(frame or "0", "the frame"),
            object=name,
            labels={label: row.cell(index) for index, label in self.labels.items()},
            scale=scale if scale > 0 else None,
            unit=self._detail(row, "unit"),
            aspect=aspect if aspect > 0 else 1.0,
            mirrored=_TRUTH[mirrored],
            doubt=None if math.isnan(doubt) else doubt,
        )


def detail_columns(records: Sequence[Record], reserved: Sequence[str]) -> dict[str, list[object]]:
    """The columns that some record needs, each with a value for every record."""
    columns: dict[str, list[object]] = {}
    plain = Record("")
    # The records may be on disk, so they are read as few times as can be.
    details: dict[str, list[object]] = {name: [] for name in DETAILS}
    labels: dict[str, None] = {}
    for record in records:
        labels |= dict.fromkeys(record.labels)
        for name, values in details.items():
            values.append(getattr(record, name))
    for name, values in details.items():
        # An aspect with no scale beside it could be taken for a trait.
        is_paired = name == "scale" and any(aspect != 1 for aspect in details["aspect"])
        if is_paired or any(value != getattr(plain, name) for value in values):
            columns[name] = values
    ours = {*IMAGE_COLUMNS, *FRAME_COLUMNS, *DETAILS, *(name.casefold() for name in reserved)}
    for label in labels:
        clash = label.casefold() in ours or label.startswith(LABEL_PREFIX)
        columns[LABEL_PREFIX + label if clash else label] = [
            record.labels.get(label, "") for record in records
        ]
    return columns

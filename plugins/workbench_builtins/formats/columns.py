"""The columns that the long and the wide table share: which example a row is of, and its details."""

import math
from collections.abc import Sequence
from contextlib import suppress

from workbench.api import AnnotationFile, BadRecord, Record, Row, is_image

TABLES = (".csv", ".tsv", ".txt", ".xlsx")
IMAGE_COLUMNS = ("image", "file", "filename", "file name", "file_name", "image name", "image_name", "path")
ID_COLUMNS = ("id", "specimen", "specimen_id", "name", "label")
DETAILS = ("frame", "object", "scale", "unit", "mirrored", "doubt")
LABEL_PREFIX = "label:"  # sets a label apart from a column of the same name

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


class Columns:
    """Where a table keeps each detail. `taken` are the columns that the format reads itself."""

    def __init__(self, file: AnnotationFile, header: Row, rows: Sequence[Row], taken: set[int]) -> None:
        self._file, self._width = file, header.width
        free = {index: name for index, name in enumerate(header.cells) if index not in taken}
        self._details = {name.casefold(): index for index, name in free.items() if name.casefold() in DETAILS}
        self.image = self._image_column(free, rows)
        # A column of words under one of our headings is the user's own, and so a label.
        for name in ("scale", "doubt", "mirrored"):
            values = (
                {row.cell(self._details[name]) for row in rows} - {""} if name in self._details else set()
            )
            if values and not any(each.casefold() in _TRUTH or each[-1].isdigit() for each in values):
                del self._details[name]
        used = {self.image, *self._details.values()}
        self.labels = {
            i: name.removeprefix(LABEL_PREFIX) for i, name in free.items() if name and i not in used
        }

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
        raise self._file.nameless()

    def identity(self, row: Row) -> tuple[str, str, str]:
        return row.cell(self.image), self._detail(row, "frame"), self._detail(row, "object")

    def _detail(self, row: Row, name: str) -> str:
        return row.cell(self._details.get(name))

    def check_width(self, row: Row) -> None:
        if len(row.cells) > self._width:
            raise BadRecord(f"the row has {len(row.cells)} cells under {self._width} headings")

    def record(self, row: Row) -> Record:
        """A record with the row's details, and no points yet."""
        image, frame, name = self.identity(row)
        if not image:
            raise BadRecord("the row names no image")
        if (mirrored := self._detail(row, "mirrored").casefold()) not in _TRUTH:
            raise BadRecord(f"mirrored is '{mirrored}', not true or false")
        scale, doubt = self._file.number(self._detail(row, "scale")), math.nan
        with suppress(BadRecord):  # a diverged fit's doubt has no bound
            doubt = self._file.number(self._detail(row, "doubt"))
        return Record(
            image,
            where=f"line {row.line}",
            frame=self._file.count(frame or "0", "the frame"),
            object=name,
            labels={label: row.cell(index) for index, label in self.labels.items()},
            scale=scale if scale > 0 else None,
            unit=self._detail(row, "unit"),
            mirrored=_TRUTH[mirrored],
            doubt=None if math.isnan(doubt) else doubt,
        )


def detail_columns(records: Sequence[Record], reserved: Sequence[str]) -> dict[str, list[object]]:
    """The columns that some record needs, each with a value for every record."""
    columns: dict[str, list[object]] = {}
    for name in DETAILS:
        values = [getattr(record, name) for record in records]
        if any(values) or (name == "doubt" and 0 in values):
            columns[name] = values
    ours = {*IMAGE_COLUMNS, *DETAILS, *(name.casefold() for name in reserved)}
    for label in dict.fromkeys(name for record in records for name in record.labels):
        clash = label.casefold() in ours or label.startswith(LABEL_PREFIX)
        columns[LABEL_PREFIX * clash + label] = [record.labels.get(label, "") for record in records]
    return columns

"""Tables as spreadsheets save them, and tables that are safe to open in one."""

import csv
import io
import math
import os
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.data.files import MAX_FILE_BYTES, read_bytes, replacing
from workbench.errors import WorkbenchError

HEAD = 30  # rows among which a header is looked for
SHEET_ROWS = 1 << 20  # all that a spreadsheet can hold
LONG_TABLE_BYTES = 2 << 20  # past this, reading row by row takes longer than importing pandas
_SAMPLE = 100_000  # characters by which the delimiter is judged
_CHUNK_CELLS = 2_000_000  # of a long table, parsed at once; more would only take memory

_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FORMULA = re.compile(r"[\s']*[-=+@]")


class Row(NamedTuple):
    """One row of a table, as stripped text."""

    line: int  # from 1
    cells: list[str]  # up to the last that holds anything
    width: float = math.inf  # cells in the line, empty ones too; a sheet's rows have no end

    def cell(self, column: int | None) -> str:
        """The text in a column; empty if there is no such column, or the row stops short of it."""
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def decode(data: bytes, encoding: str = "") -> str:
    """Text in `encoding`, or else as UTF-8, UTF-16 or a spreadsheet's own legacy encoding."""
    from ftfy import guess_bytes

    text = data.decode(encoding) if encoding else guess_bytes(data)[0]
    return text.removeprefix("\ufeff")


def text_rows(text: str) -> Iterator[Row]:
    """The rows that hold anything."""
    return _split(text, _delimiter(text))


def _split(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(
        (line[0] for line in _LINE.finditer(text)), delimiter=delimiter, skipinitialspace=True
    )
    return _filled((reader.line_num, cells) for cells in reader)


def _delimiter(text: str) -> str:
    """Whichever delimiter sets the most numbers apart."""

    def merit(delimiter: str) -> tuple[int, int]:
        rows = islice(_split(text[:_SAMPLE], delimiter), HEAD)
        cells = [cell for row in rows if len(row.cells) > 1 for cell in row.cells]
        return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells), len(cells)

    return max(",;\t|", key=merit)


def long_table_start(path: Path) -> str:
    """The first lines of a long file in UTF-8, as programs write their tracks; nothing for any other file."""
    try:
        if path.stat().st_size <= LONG_TABLE_BYTES:
            return ""
        with path.open("rb") as file:
            start = file.read(LONG_TABLE_BYTES).rpartition(b"\n")[0].decode("utf-8-sig")
    except (OSError, UnicodeError):  # reading all of it will explain
        return ""
    return "" if "\0" in start else start


class Chunk(NamedTuple):
    """Consecutive rows of a long table."""

    line: int  # of the first row, from 1
    # (rows, columns): a number, or NaN for none; in a column of text, the text's place among `words`.
    values: np.ndarray
    words: list[str]  # the table's texts so far; every chunk shares the list


def table_chunks(path: Path, start: str, header: Row, numbers: Collection[int]) -> Iterator[Chunk]:
    """A long table's rows under `header`. Raises ValueError unless the columns `numbers` have plain numbers."""
    import pandas as pd

    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        if file.read() != b"\n":
            raise ValueError("its last row may have been cut short")
    columns = range(len(header.cells))
    places: dict[str, int] = {}
    words: list[str] = []
    with pd.read_csv(
        path,
        sep=_delimiter(start),
        header=None,
        skiprows=header.line,
        dtype={column: float if column in numbers else object for column in columns},
        keep_default_na=False,
        na_values={column: ["", "NA", "NaN", "nan"] for column in numbers},
        chunksize=_CHUNK_CELLS // len(columns) + 1,
        low_memory=False,
    ) as tables:
        for table in tables:
            if table.shape[1] != len(columns):
                raise ValueError("its rows do not match its headings")
            for column in set(columns) - set(numbers):
                codes, texts = pd.factorize(table[column].to_numpy())
                texts = [*texts, ""]  # a cell that the row lacks has the code -1
                table[column] = np.array([places.setdefault(text, len(places)) for text in texts], float)[
                    codes
                ]
            words += map(_plain, islice(places, len(words), None))
            yield Chunk(header.line + 1 + int(table.index[0]), table.to_numpy(float), words)


def workbook_sheets(path: Path) -> dict[str, list[Row]]:
    """The filled rows of each sheet that holds a table, by the sheet's name."""
    import openpyxl

    data = io.BytesIO(read_bytes(path))
    sheets = {}
    try:
        if sum(member.file_size for member in zipfile.ZipFile(data).infolist()) > MAX_FILE_BYTES:
            raise ValueError(f"it unpacks past the limit of {MAX_FILE_BYTES >> 20} MB")
        for sheet in openpyxl.load_workbook(data, read_only=True, data_only=True):
            sheet.reset_dimensions()  # many programs record them wrongly
            values = (["" if each is None else str(each) for each in row] for row in sheet.values)
            rows = [Row(line, cells) for line, cells, _ in _filled(enumerate(islice(values, SHEET_ROWS), 1))]
            if any(len(row.cells) > 1 for row in rows):
                sheets[sheet.title] = rows
    except Exception as error:  # the archive, its XML and openpyxl each have their own
        raise WorkbenchError(f"{path.name} cannot be read as a workbook: {error}.") from error
    return sheets


def _plain(cell: str) -> str:
    """A cell's text, less the apostrophe that kept a spreadsheet from running it."""
    return (cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell).strip()


def _filled(rows: Iterable[tuple[int, list[str]]]) -> Iterator[Row]:
    for line, raw in rows:
        cells = list(map(_plain, raw))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(line, cells, len(raw))


def _cell(value: object) -> object:
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value)
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value


def write_rows(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Write CSV, with tabs if the name ends in .tsv or .txt.

    NaN is left empty, and text that a spreadsheet would run gains an apostrophe.
    """
    delimiter = "\t" if path.suffix.lower() in (".tsv", ".txt") else ","
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(map(_cell, row) for row in rows)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """`write_rows` under a header, whole or not at all."""
    with replacing(Path(path)) as draft:
        write_rows(draft, (row for part in ([header], rows) for row in part))

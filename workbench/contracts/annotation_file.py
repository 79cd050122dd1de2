"""What a format is handed to read: a file's text or rows, and the means to report what is wrong with it."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from workbench.contracts.read_options import OptionNeeded, ReadOptions
from workbench.data.files import read_bytes
from workbench.data.numbers import BadRecord, Numbers
from workbench.data.scheme import Scheme
from workbench.data.tables import (
    HEAD,
    Chunk,
    Row,
    decode,
    long_table_start,
    table_chunks,
    text_rows,
    workbook_sheets,
)
from workbench.errors import WorkbenchError

Point = Sequence[float]
"""A point as a file has it: (x, y), with NaN where there is none."""


class UnrelatedFile(WorkbenchError):
    """The file holds coordinates, but not of points on images. In a folder it is passed over."""


class Unplaceable(UnrelatedFile, OptionNeeded):
    """The file's points belong to no image, unless an option says which."""


class Images(Protocol):
    """The images that an annotation file at `source` may refer to."""

    def has(self, written: str, source: Path) -> bool:
        """Whether a name, as the file spells it, leads to an image."""

    def path_of(self, written: str, source: Path) -> Path | None:
        """The file of that image; None if it is absent, or the name could mean several."""

    def frames_of(self, written: str, source: Path) -> int:
        """How many frames that image has; 0 if it is absent or cannot be read."""

    def namesake(self, source: Path) -> str:
        """The part of the file's own name that is an image's, or nothing."""


class AnnotationFile:
    """A file being read: its text or rows, its numbers, and what has been found wrong with it.

    `on_images` is false when only the shapes are wanted. It is then no fault if the points fit no image.
    """

    def __init__(
        self, path: Path, options: ReadOptions, images: Images | None = None, on_images: bool = False
    ) -> None:
        self.path = path
        self.options = options
        self.on_images = on_images
        self.number = Numbers({"point": ".", "comma": ","}.get(options.decimal, ""), options.missing)
        self.scheme: Scheme | None = None  # set by a format whose file declares its landmarks
        self.states_stated = False  # set if the file gives each point's state; then -1, -1 is a real point
        self.problems: list[WorkbenchError] = []
        self.notes: list[str] = []
        self.sources = [path]  # with every file that was opened through this one
        self.covers: list[Path] = []  # folders that this file speaks for, whose files are not read again
        self._images = images

    def open(self, path: Path) -> "AnnotationFile":
        """Another file that this one refers to. Its problems and notes are this file's."""
        part = AnnotationFile(path, self.options, self._images, self.on_images)
        part.number = self.number
        part.problems = self.problems
        part.notes = self.notes
        self.sources.append(path)
        return part

    def has_image(self, name: str) -> bool:
        """Whether a name, as this file spells it, leads to an image."""
        return self._images is not None and self._images.has(name, self.path)

    def image_path(self, name: str) -> Path | None:
        """The file of the image of that name; None if it is absent."""
        return self._images.path_of(name, self.path) if self._images else None

    def settle(self, **options: Any) -> None:
        """Set read options from what the file turns out to say, except those that the user has set."""
        usual = ReadOptions()
        unset = {
            name: value
            for name, value in options.items()
            if getattr(self.options, name) == getattr(usual, name)
        }
        self.options = self.options.model_copy(update=unset)

    def frame_count(self, name: str) -> int:
        """How many frames the image of that name has; 0 if it is absent or cannot be read."""
        return self._images.frames_of(name, self.path) if self._images else 0

    def namesake(self) -> str:
        """The image that this file is named after, as w01_landmarks.txt is after w01; or nothing."""
        return self._images.namesake(self.path) if self._images else ""

    @cached_property
    def data(self) -> bytes:
        """The file's bytes."""
        return read_bytes(self.path)

    @cached_property
    def text(self) -> str:
        """The file's text, without a byte-order mark."""
        try:
            return decode(self.data, self.options.encoding)
        except UnicodeError as error:
            raise self.refusal(
                "is not in the text encoding that it seems (see --encoding)", "encoding"
            ) from error

    @cached_property
    def _long_start(self) -> str:
        return (
            ""
            if self.options.encoding or self.path.suffix.lower() == ".xlsx"
            else long_table_start(self.path)
        )

    @property
    def start(self) -> str:
        """The file's text or, if it is long, enough of its first lines to recognise it by."""
        return self._long_start or self.text

    def chunks(self, header: Row, numbers: Collection[int]) -> Iterator[Chunk]:
        """The rows of a long CSV file under its header, as arrays. The columns `numbers` hold numbers, and the others text.

        Raises ValueError, perhaps part of the way through, if the file is short or needs the care of `rows`.
        """
        if not self._long_start or self.options.missing or self.options.decimal == "comma":
            raise ValueError("it is to be read row by row")
        return table_chunks(self.path, self._long_start, header, numbers)

    def lines(self) -> list[tuple[int, str]]:
        """The lines that hold anything, stripped, and numbered from 1."""
        lines = (line.strip(" \t\xa0\x1a") for line in self.text.splitlines())
        return [(number, line) for number, line in enumerate(lines, 1) if line]

    def rows(self, below: Row | None = None) -> Iterator[Row]:
        """The filled rows of a CSV file or workbook; or those under a header, less its repeats."""
        rows = iter(self._sheet) if self.path.suffix.lower() == ".xlsx" else text_rows(self.text)
        return (row for row in rows if not below or (row.line > below.line and row.cells != below.cells))

    @cached_property
    def _sheet(self) -> list[Row]:
        sheets = workbook_sheets(self.path)
        return sheets[self.choose_point_set(list(sheets))] if sheets else []

    @cached_property
    def head(self) -> list[Row]:
        """The first few filled rows."""
        return list(islice(text_rows(self._long_start) if self._long_start else self.rows(), HEAD))

    def header(self, test: Callable[[list[str]], object]) -> Row | None:
        """The first row near the top whose cells, in lower case, pass `test`."""
        return next((row for row in self.head if test([cell.casefold() for cell in row.cells])), None)

    def point(self, *cells: str) -> Point:
        """(x, y) from two cells, or NaN twice where they stand for a missing point."""
        values = [self.number(cell) for cell in cells]
        if len(values) != 2:
            raise BadRecord(f"'{' '.join(cells)[:40]}' is not an x and a y")
        if math.isnan(values[0]) != math.isnan(values[1]):
            raise BadRecord("a point has only one of x and y")
        return values

    def count(self, text: str, what: str) -> int:
        """A whole number, from 0 up. `what` names it in a message."""
        value = self.number(text)
        if not (value >= 0 and value.is_integer()):
            raise BadRecord(f"{what} '{text[:40]}' is not a whole number")
        return int(value)

    def choose_point_set(self, names: Sequence[str]) -> str:
        """The one that the user asked for among the file's sets of points, or else the first."""
        chosen = self.options.point_set or next(iter(names), "")
        if chosen not in names:
            known = ", ".join(names) or "none"
            raise self.refusal(f"has no set of points '{chosen}'; it has {known}", "point_set")
        if len(names) > 1 and not self.options.point_set:
            others = ", ".join(names[1:])
            self.notes.append(f"'{chosen}' was read from {self.path.name}; --point-set chooses {others}.")
        return chosen

    def report(self, where: str, cause: object) -> None:
        """Note a fault that spoils one record, at a place such as "line 12"."""
        place = f"{self.path.name}, {where}" if where else self.path.name
        option = cause.option if isinstance(cause, BadRecord) else ""
        self.problems.append(_error(f"{place}: {cause}.", option))

    @contextmanager
    def record(self, where: str) -> Iterator[None]:
        """Report a BadRecord raised in the block, and go on after it."""
        try:
            yield
        except BadRecord as error:
            self.report(where, error)

    def refusal(self, cause: str, option: str = "") -> WorkbenchError:
        """An error to raise when the whole file is unusable.

        `cause` follows the file's name. `option` is the field of ReadOptions that would settle it, if any.
        """
        return _error(f"{self.path.name} {cause}.", option)

    def unrelated(self, cause: str) -> WorkbenchError:
        """As `refusal`, for a sound file that holds something other than points on images."""
        return UnrelatedFile(f"{self.path.name} {cause}.")

    def three_dimensional(self) -> WorkbenchError:
        """The refusal of a file of 3-D points."""
        return self.refusal("holds 3-D points; only 2-D points on images can be read")

    def nameless(self) -> WorkbenchError:
        """The refusal of a file that does not say which image each record is of."""
        return Unplaceable(
            f"{self.path.name} names no images that are here, so its points cannot be placed on any"
            " (--images names their folder).",
            "images",
        )


def _error(message: str, option: str) -> WorkbenchError:
    return OptionNeeded(message, option) if option else WorkbenchError(message)

"""The contract of an annotation format.

A format parses and prints records in its file's own coordinates, and declares what those mean.
The core finds the images, converts the coordinates, and reports what is wrong or was not kept.
"""

import codecs
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator

from workbench.contracts.component import Component, Options
from workbench.data.example import State
from workbench.data.files import decode, read_bytes
from workbench.data.images import is_image, natural_order
from workbench.data.numbers import BadRecord, Numbers
from workbench.data.scheme import Contour, Scheme
from workbench.data.tables import HEAD, Row, text_rows, workbook_rows, write_rows
from workbench.errors import WorkbenchError

__all__ = [
    "AnnotationFile",
    "BadRecord",
    "Format",
    "Holds",
    "ReadOptions",
    "Record",
    "Row",
    "UnrelatedFile",
    "is_image",
    "natural_order",
    "write_rows",
]

Point = Sequence[float]


class ReadOptions(Options):
    """Switches for what an annotation file does not say about itself."""

    format: str = Field("auto", description="The format's name, or auto to recognise it.")
    flip_y: bool = Field(False, description="Count y from the other edge than the format usually does.")
    one_based: bool = Field(False, description="The first pixel is 1, in a format that counts from 0.")
    zero_based: bool = Field(False, description="The first pixel is 0, in a format that counts from 1.")
    missing: str = Field("", description="What stands for a missing point, such as -999.")
    exif: Literal["ask", "upright", "stored"] = Field(
        "ask", description="On rotated photographs, whether points refer to the upright or stored pixels."
    )
    decimal: Literal["auto", "point", "comma"] = Field("auto", description="The decimal mark.")
    encoding: str = Field("", description="The text encoding, if not UTF-8, UTF-16 or Windows-1252.")
    point_set: str = Field("", description="Which group or category to read, if the file has several.")
    images: str = Field("", description="The folder or stack of images, if not beside the annotations.")
    skip_bad: bool = Field(False, description="Leave out bad records and take the rest.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise WorkbenchError(f"There is no text encoding called '{name}'.") from None


class Holds(Flag):
    """What a format can keep, besides the positions of complete sets of points."""

    NOTHING = 0
    NAMES = auto()
    PATHS = auto()
    MIRROR_PAIRS = auto()
    MISSING = auto()
    STATES = auto()
    FRAMES = auto()
    OBJECTS = auto()
    OBJECT_NAMES = auto()
    LABELS = auto()
    SCALE = auto()
    UNIT = auto()
    CURVES = auto()
    MIRRORED = auto()


class UnrelatedFile(WorkbenchError):
    """The file holds coordinates, but not of points on images. In a folder it is passed over."""


@dataclass
class Record:
    """One object as a file has it. Points are (x, y) in the file's convention, NaN where missing."""

    image: str  # as the file names it; if empty, `frame` counts through the images beside the file
    points: list[Point] = field(default_factory=list)  # none for an image that is not yet annotated
    where: str = ""  # for messages, such as "line 12"
    names: list[str] | None = None  # of the points, if the record rather than the file gives them
    states: list[State] | None = None  # by default, placed or missing
    frame: int = 0
    object: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    scale: float | None = None
    unit: str = ""
    mirrored: bool = False
    curves: list[list[Point]] = field(default_factory=list)
    doubt: float | None = None
    size: tuple[int, int] | None = None  # (width, height), given to a writer when the image is there
    columns: dict[str, Sequence[Any]] = field(default_factory=dict)  # a fit's values for each point

    def box(self) -> tuple[float, float, float, float]:
        """The left, top, width and height that the points span."""
        xs, ys = zip(*([point for point in self.points if not math.isnan(point[0])] or [(0, 0)]), strict=True)
        return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


class AnnotationFile:
    """A file being read: its text or rows, its numbers, and what has been found wrong with it."""

    def __init__(
        self, path: Path, options: ReadOptions, has_image: Callable[[str], bool] = lambda name: False
    ) -> None:
        self.path, self.options, self.has_image = path, options, has_image
        self.number = Numbers({"point": ".", "comma": ","}.get(options.decimal, ""), options.missing)
        self.scheme: Scheme | None = None  # set by a format whose file declares its landmarks
        self.problems: list[str] = []
        self.notes: list[str] = []

    @cached_property
    def data(self) -> bytes:
        return read_bytes(self.path)

    @cached_property
    def text(self) -> str:
        return decode(self.data, self.options.encoding)

    def lines(self) -> list[tuple[int, str]]:
        """The lines that hold anything, stripped and numbered."""
        lines = (line.strip(" \t\xa0\x1a") for line in self.text.splitlines())
        return [(number, line) for number, line in enumerate(lines, 1) if line]

    def rows(self, below: Row | None = None) -> Iterator[Row]:
        """The filled rows of a CSV file or workbook; or those under a header, less its repeats."""
        rows = iter(self._sheet) if self.path.suffix.lower() == ".xlsx" else text_rows(self.text)
        return (row for row in rows if not below or (row.line > below.line and row.cells != below.cells))

    @cached_property
    def _sheet(self) -> list[Row]:
        return workbook_rows(self.path)

    @cached_property
    def _head(self) -> list[Row]:
        return list(islice(self.rows(), HEAD))

    def header(self, test: Callable[[list[str]], object]) -> Row | None:
        """The first row near the top whose cells, in lower case, pass `test`."""
        return next((row for row in self._head if test([cell.casefold() for cell in row.cells])), None)

    def point(self, *cells: str) -> Point:
        """(x, y) from two cells, or NaN twice where they stand for a missing point."""
        values = [self.number(cell) for cell in cells]
        if len(values) != 2:
            raise BadRecord(f"'{' '.join(cells)[:40]}' is not an x and a y")
        if math.isnan(values[0]) != math.isnan(values[1]):
            raise BadRecord("a point has only one of x and y")
        return values

    def count(self, text: str, what: str) -> int:
        """A whole number, from 0 up."""
        value = self.number(text)
        if not (value >= 0 and value.is_integer()):
            raise BadRecord(f"{what} '{text[:40]}' is not a whole number")
        return int(value)

    def choose_point_set(self, names: Sequence[str]) -> str:
        """The one that the user asked for among the file's sets of points, or else the first."""
        chosen = self.options.point_set or next(iter(names), "")
        if chosen not in names:
            raise self.refusal(f"has no set of points '{chosen}'; it has {', '.join(names) or 'none'}")
        if len(names) > 1 and not self.options.point_set:
            others = ", ".join(names[1:])
            self.notes.append(f"'{chosen}' was read from {self.path.name}; --point-set chooses {others}.")
        return chosen

    def report(self, where: str, cause: object) -> None:
        self.problems.append(f"{self.path.name}{', ' * bool(where)}{where}: {cause}.")

    @contextmanager
    def record(self, where: str) -> Iterator[None]:
        """Report a BadRecord raised in the block, and go on after it."""
        try:
            yield
        except BadRecord as error:
            self.report(where, error)

    def refusal(self, cause: str) -> WorkbenchError:
        """An error to raise when the whole file is unusable. `cause` follows the file's name."""
        return WorkbenchError(f"{self.path.name} {cause}.")

    def three_dimensional(self) -> WorkbenchError:
        return self.refusal("holds 3-D points; only 2-D points on images can be read")

    def nameless(self) -> WorkbenchError:
        return UnrelatedFile(f"{self.path.name} names no images, so its points cannot be placed on any.")


class Format(Component):
    """A kind of annotation file."""

    kind = "format"
    suffixes: ClassVar[tuple[str, ...]]  # in lower case; the first is the one written
    holds: ClassVar[Holds] = Holds.NOTHING
    own_labels: ClassVar[tuple[str, ...]] = ()  # labels that it keeps even without Holds.LABELS
    native: ClassVar[bool] = False  # ours: always upright, and the first choice for its suffix
    per_image: ClassVar[bool] = False  # one file an image, under the image's name
    y_up: ClassVar[bool] = False  # y is the height less the row
    first_pixel: ClassVar[int] = 0
    relative: ClassVar[bool] = False  # x and y are shares of the width and height
    precision: ClassVar[float] = 0.01  # pixels that writing may move a point by

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether a file with one of the suffixes is in this format."""
        return True

    @abstractmethod
    def read(self, file: AnnotationFile) -> Iterable[Record]:
        """The file's records. Parse each inside `file.record`, so that a bad one spares the rest."""

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        """Write records that hold only what `holds` allows. A format that only reads leaves this out."""
        raise WorkbenchError(f"The format '{self.name}' can be read but not written.")

    @classmethod
    def keeps_path(cls, scheme: Scheme, path: Contour) -> bool:
        return Holds.PATHS in cls.holds

    @classmethod
    def can_write(cls) -> bool:
        return cls.write is not Format.write

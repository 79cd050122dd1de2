"""Tables and figures as files, and recognising those that an earlier run wrote."""

import csv
import io
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from workbench.contracts.analysis import Chart, Table
from workbench.data.files import read_bytes, replacing
from workbench.data.tables import write_table
from workbench.errors import WorkbenchError

CREATOR = "aam-workbench analyse"
# With no dates, the same findings give the same bytes.
_METADATA: dict[str, dict[str, Any]] = {
    "svg": {"Creator": CREATOR, "Date": None},
    "pdf": {"Creator": CREATOR, "CreationDate": None},
    "png": {"Software": CREATOR},
}
# Text stays text, which journals ask for and a drawing program can edit.
_VECTOR_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": CREATOR, "pdf.fonttype": 42}
_ALIGNED_SIZES = (0.9, 1.5)  # a shape in the tangent space is a little over size 1

DPI = 300
MM_AN_INCH = 25.4
_SMALLEST_TEXT = 6  # points: text shrinks with a narrow figure, but journals accept no less
_SIDES = (20, 1500)  # millimetres: from a thumbnail to a poster
_RESOLUTIONS = (50, 2400)  # dots an inch
_MOST_PIXELS = 200_000_000  # which take 800 MB while they are drawn

Item = TypeVar("Item")


@dataclass(frozen=True)
class PrintSize:
    """A figure's size on paper in millimetres, and the dots an inch of whatever in it is not lines or text."""

    width: float | None = None
    height: float | None = None
    dpi: int = DPI

    def inches(self, chart: Chart) -> tuple[float, float]:
        """The width and height for a chart. A side that is not given keeps the chart's own proportions."""
        for side in (self.width, self.height):
            if side is not None and not _SIDES[0] <= side <= _SIDES[1]:
                raise WorkbenchError(f"A figure's sides go from {_SIDES[0]} to {_SIDES[1]} mm, not {side:g}.")
        if not _RESOLUTIONS[0] <= self.dpi <= _RESOLUTIONS[1]:
            raise WorkbenchError(
                f"The resolution goes from {_RESOLUTIONS[0]} to {_RESOLUTIONS[1]} dots an inch."
            )
        own_width, own_height = (MM_AN_INCH * side for side in chart.inches)
        width = self.width or own_width * (self.height or own_height) / own_height
        height = self.height or own_height * width / own_width
        if width * height * (self.dpi / MM_AN_INCH) ** 2 > _MOST_PIXELS:
            raise WorkbenchError(f"This size and resolution are past the limit of {_MOST_PIXELS:,} pixels.")
        return width / MM_AN_INCH, height / MM_AN_INCH


def chosen(items: Mapping[str, Item], kind: str, name: str = "") -> Item:
    """The table or figure of that name, or with no name the main one. `kind` says which they are."""
    if not items:
        raise WorkbenchError(f"This analysis gives no {kind}.")
    if name and name not in items:
        raise WorkbenchError(f"There is no {kind} '{name}' here; choose from: {', '.join(items)}.")
    return items[name or next(iter(items))]


def readable(cells: Iterable[object]) -> list[str]:
    """A table's row for people to read: five significant figures, and nothing for NaN."""
    return [
        ("" if math.isnan(cell) else f"{cell:.5g}") if isinstance(cell, float | np.floating) else str(cell)
        for cell in cells
    ]


def save_table(table: Table, path: Path) -> None:
    """Write CSV, at full precision."""
    write_table(path, table.header, table.rows)


def rendered(chart: Chart, file_type: str, size: PrintSize | None = None) -> bytes:
    """A figure on white, as svg, pdf or png."""
    import matplotlib
    from matplotlib.figure import Figure

    from workbench.evaluation.figures.style import Theme, styled

    size = size or PrintSize()
    file = io.BytesIO()
    inches = size.inches(chart)
    with styled(Theme()), matplotlib.rc_context(_VECTOR_STYLE):
        shrunk = min(inches[0] / chart.inches[0], 1)
        for text in ("font.size", "axes.titlesize"):
            matplotlib.rcParams[text] = max(shrunk * matplotlib.rcParams[text], _SMALLEST_TEXT)
        figure = Figure(figsize=inches, layout="constrained")
        chart.draw(figure)
        figure.savefig(file, format=file_type, dpi=size.dpi, metadata=_METADATA[file_type])
    return file.getvalue()


def save_chart(chart: Chart, path: Path, size: PrintSize | None = None) -> None:
    """Write a figure as the suffix says."""
    file_type = path.suffix.lower().removeprefix(".")
    if file_type not in _METADATA:
        raise WorkbenchError(f"{path.name} must end in .svg, .pdf or .png.")
    with replacing(path) as draft:
        draft.write_bytes(rendered(chart, file_type, size))


def is_chart(path: Path) -> bool:
    """Whether a file is a figure that an analysis wrote."""
    return CREATOR.encode() in read_bytes(path)


def _rows(path: Path) -> list[list[str]]:
    """The rows of a CSV file as we write them; none if it is something else."""
    try:
        return list(csv.reader(io.StringIO(read_bytes(path).decode(), newline="")))
    except (UnicodeError, csv.Error):
        return []


def has_header_of(table: Table, path: Path) -> bool:
    """Whether a file has just this table's columns, and so is an earlier run of it."""
    return _rows(path)[:1] == [list(table.header)]


def is_aligned_table(path: Path) -> bool:
    """Whether a file is a native table of shapes that are centred and of size 1, which no one's own points are."""
    rows = [row[:4] for row in _rows(path)]
    if len(rows) < 2 or rows[0] != ["image", "landmark", "x", "y"]:
        return False
    landmarks = len({row[1] for row in rows[1:] if len(row) > 1})
    try:
        shapes = np.array([row[2:] for row in rows[1:]], dtype=float).reshape(-1, landmarks, 2)
    except ValueError:
        return False
    sizes = np.linalg.norm(shapes, axis=(1, 2))
    return bool(((_ALIGNED_SIZES[0] < sizes) & (sizes < _ALIGNED_SIZES[1])).all())

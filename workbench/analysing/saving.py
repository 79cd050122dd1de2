"""Tables and figures as files, and recognising those that an earlier run wrote."""

import csv
import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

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


def readable(cells: Iterable[object]) -> list[str]:
    """A table's row for people to read: five significant figures, and nothing for NaN."""
    return [
        ("" if math.isnan(cell) else f"{cell:.5g}") if isinstance(cell, float | np.floating) else str(cell)
        for cell in cells
    ]


def save_table(table: Table, path: Path) -> None:
    """Write CSV, at full precision."""
    write_table(path, table.header, table.rows)


def rendered(chart: Chart, file_type: str) -> bytes:
    """A figure on white, as svg, pdf or png."""
    import matplotlib
    from matplotlib.figure import Figure

    from workbench.evaluation.figures.style import Theme, styled

    file = io.BytesIO()
    with styled(Theme()), matplotlib.rc_context(_VECTOR_STYLE):
        figure = Figure(figsize=chart.inches, layout="constrained")
        chart.draw(figure)
        figure.savefig(file, format=file_type, dpi=200, metadata=_METADATA[file_type])
    return file.getvalue()


def save_chart(chart: Chart, path: Path) -> None:
    """Write a figure as the suffix says."""
    file_type = path.suffix.lower().removeprefix(".")
    if file_type not in _METADATA:
        raise WorkbenchError(f"{path.name} must end in .svg, .pdf or .png.")
    with replacing(path) as draft:
        draft.write_bytes(rendered(chart, file_type))


def is_chart(path: Path) -> bool:
    """Whether a file is a figure from here that no one has worked on. Inkscape keeps our mark, and adds its own."""
    content = read_bytes(path)
    return CREATOR.encode() in content and b"inkscape" not in content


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
    """Whether a file is a native table of shapes that are centred and of size 1, as no one places them."""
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

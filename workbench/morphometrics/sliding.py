"""Sliding semilandmarks along their curves (Bookstein, 1997), and the table that says which points slide."""

import csv
from pathlib import Path
from typing import Literal

import numpy as np

from workbench.data.files import read_bytes
from workbench.data.scheme import Scheme
from workbench.data.tables import decode, text_rows
from workbench.errors import WorkbenchError
from workbench.morphometrics.splines import bending_energy_matrix
from workbench.morphometrics.superimposition import preshapes, superimpose, turned_to

# Sliding by bending energy does not settle: the mean's own semilandmarks creep along the curve for as long
# as it goes on. So it stops where geomorph's does.
ROUNDS = 10
# A small cost on every slide, as a share of the usual bending stiffness. Without it, a slide that bends nothing,
# such as turning a circle along itself, could be of any length. Much more would hold real slides back.
DRAG = 1e-9


def find_sliders(scheme: Scheme, table: str = "") -> np.ndarray:
    """Indices (sliders, 3) of the point before, the point that slides, and the point after.

    They come from the file `table`, or else from the scheme's curves. The ends of an open curve stay still.
    """
    if table:
        return read_sliders(Path(table), len(scheme))
    sliders = [np.zeros((0, 3), dtype=np.intp)]
    for curve in scheme.curves:
        path = scheme.indices(curve.landmarks)
        triples = np.column_stack([np.roll(path, 1), path, np.roll(path, -1)])
        sliders.append(triples[curve.own] if curve.closed else triples[1:-1])
    return np.vstack(sliders)


def read_sliders(path: Path, landmarks: int) -> np.ndarray:
    """geomorph's table, which counts from 1, as `write.csv`, `write.table` or a spreadsheet saves it as text."""
    try:
        rows = [(row.line, " ".join(row.cells).split()) for row in text_rows(decode(read_bytes(path)))]
    except (UnicodeError, csv.Error) as error:
        raise WorkbenchError(f"{path.name} cannot be read as a table: {error}.") from error
    if rows and not any(cell.isdecimal() for cell in rows[0][1]):
        del rows[0]  # the header
    if not rows:
        raise WorkbenchError(f"{path.name} lists no sliders; each row is before, slide, after.")
    sliders: dict[int, list[int]] = {}
    for line, cells in rows:
        where = f"{path.name}, line {line}"
        # R writes row names in front.
        if len(cells) not in (3, 4) or not all(cell.isdecimal() and len(cell) < 9 for cell in cells[-3:]):
            raise WorkbenchError(f"{where}: a row is three whole numbers: before, slide, after.")
        triple = [int(cell) for cell in cells[-3:]]
        if not all(1 <= number <= landmarks for number in triple):
            raise WorkbenchError(f"{where}: the landmarks count from 1 to {landmarks}.")
        if len(set(triple)) < 3:
            raise WorkbenchError(f"{where}: a point must slide between two other points.")
        if sliders.setdefault(triple[1], triple) != triple:
            raise WorkbenchError(f"{where}: point {triple[1]} already slides between other points.")
    return np.array(list(sliders.values()), dtype=np.intp) - 1


def slide(
    aligned: np.ndarray,
    mean: np.ndarray,
    sliders: np.ndarray,
    criterion: Literal["bending", "procrustes"],
    recentre: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Superimposed shapes (specimens, landmarks, 2) after sliding toward their mean, and the new mean.

    With `recentre`, each slid shape gets a whole new Procrustes fit. Without it, as in geomorph, it is only
    turned afresh, and keeps the centre and scale of its points as they were placed.
    """
    before, moving, after = sliders.T
    for _ in range(ROUNDS):
        chords = aligned[:, after] - aligned[:, before]
        lengths = np.linalg.norm(chords, axis=2, keepdims=True)
        tangents = chords / np.where(lengths > 0, lengths, 1)
        if criterion == "bending":
            steps = _steps_of_least_bending(aligned, mean, moving, tangents)
        else:
            steps = ((mean - aligned)[:, moving] * tangents).sum(axis=2)
        slid = aligned.copy()
        slid[:, moving] += steps[..., None] * tangents
        aligned = turned_to(preshapes(slid) if recentre else slid, mean)
        mean = preshapes(aligned.mean(axis=0))
    return superimpose(aligned) if recentre else (aligned, mean)


def _steps_of_least_bending(
    aligned: np.ndarray, mean: np.ndarray, moving: np.ndarray, tangents: np.ndarray
) -> np.ndarray:
    """How far (specimens, sliders) each point goes along its tangent."""
    energy = bending_energy_matrix(mean)
    coupling = energy[np.ix_(moving, moving)]
    drag = DRAG * max(np.median(np.diag(coupling)), 1.0) * np.eye(len(moving))
    pulls = ((energy[moving] @ (mean - aligned)) * tangents).sum(axis=2)
    return np.array(
        [
            np.linalg.solve(coupling * (directions @ directions.T) + drag, pull)
            for directions, pull in zip(tangents, pulls, strict=True)
        ]
    )

"""An hour of tracks in a table has millions of rows. They are read as arrays, and only a few of them as text."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from workbench.api import AnnotationFile, Row

ProposalTest = Callable[[np.ndarray, list[str]], np.ndarray]
"""Given objects (m, rows, columns) and the table's words, as in a chunk: which (m,) hold nothing but proposals."""


class AlikeObjects(NamedTuple):
    """The objects that are like one that is kept as text, but for their frames and numbers. It is among them."""

    frames: np.ndarray  # (m,)
    numbers: dict[int, np.ndarray]  # by column, (m, rows of one object)


def condensed(
    file: AnnotationFile,
    header: Row,
    frame: int,
    numbers: Sequence[int],
    is_proposal: ProposalTest,
    landmark: int | None = None,
    ignored: Sequence[int] = (),
) -> tuple[list[Row], dict[int, AlikeObjects]]:
    """A table's rows, less the proposals that repeat an earlier one's text; and those, by that one's first line.

    `frame`, `numbers`, `landmark` and `ignored` are columns. An object has a row for each landmark, or one row if
    there is no such column. A table that is short or irregular comes whole.
    """
    texts = sorted(set(range(len(header.cells))) - {frame, *numbers})
    shared = [column for column in texts if column != landmark and column not in ignored]
    rows: list[Row] = []
    repeats = {}
    try:
        for line, objects, words in _objects(file, header, [frame, *numbers], landmark):
            size = objects.shape[1]
            frames = objects[:, 0, frame]
            is_uniform = (objects[:, :, [frame, *shared]] == objects[:, :1, [frame, *shared]]).all(
                axis=(1, 2)
            )
            is_plain = is_uniform & (frames == frames.clip(0, 1 << 30).round()) & is_proposal(objects, words)
            kept = np.flatnonzero(~is_plain).tolist()
            plain = np.flatnonzero(is_plain)
            kinds = np.unique(objects[plain, 0][:, shared], axis=0, return_inverse=True)[1].ravel()
            by_kind = np.split(plain[kinds.argsort(kind="stable")], np.cumsum(np.bincount(kinds))[:-1])
            for own in filter(len, by_kind):
                kept.append(int(own[0]))
                values = {column: objects[own, :, column] for column in numbers}
                repeats[line + size * int(own[0])] = AlikeObjects(frames[own].astype(int), values)
            for index in sorted(kept):
                rows += (
                    _row(line + size * index + n, row, texts, words) for n, row in enumerate(objects[index])
                )
    except ValueError:
        return list(file.rows(header)), {}
    return [row for row in rows if row.cells], repeats


def _objects(
    file: AnnotationFile, header: Row, numbers: Sequence[int], landmark: int | None
) -> Iterator[tuple[int, np.ndarray, list[str]]]:
    """The table's chunks, as whole objects (m, rows, columns). Raises ValueError if those differ in their landmarks."""
    order = None
    left = np.zeros((0, len(header.cells)))  # the rows of an object that the next chunk completes
    for line, values, words in file.chunks(header, numbers):
        line -= len(left)
        values = np.vstack([left, values])
        names = np.zeros(len(values)) if landmark is None else values[:, landmark]
        if order is None:
            order = names[: 1 + int(np.argmax(names[1:] == names[0]))].copy()
        whole = len(values) - len(values) % len(order)
        if (names[:whole].reshape(-1, len(order)) != order).any():
            raise ValueError("its objects do not list the same landmarks in the same order")
        left = values[whole:]
        yield line, values[:whole].reshape(-1, len(order), values.shape[1]), words
    if len(left):
        raise ValueError("its last object lacks some landmarks")


def _row(line: int, values: np.ndarray, texts: list[int], words: list[str]) -> Row:
    cells = ["" if math.isnan(value) else repr(value).removesuffix(".0") for value in values.tolist()]
    for column in texts:
        cells[column] = words[int(values[column])]
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, cells, len(values))

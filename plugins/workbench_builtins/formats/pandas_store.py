"""A table of numbers as pandas keeps it in HDF5, read and written with h5py.

pandas itself reads these through PyTables, which unpickles attributes and so would run a stranger's code.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.api import AnnotationFile, checked_array, checked_member
from workbench_builtins.formats.documents import import_extra
from workbench_builtins.formats.pickles import plain_values

KEY = "df_with_missing"
_ROWS_AT_ONCE = 1000  # written in one call; one at a time would take a minute for an hour of video


class StoredTable(NamedTuple):
    """A table whose rows and columns are each named by several levels of text."""

    rows: Sequence[tuple[str, ...]]
    columns: Sequence[tuple[str, ...]]
    values: np.ndarray  # (rows, columns)


def read_frame(file: AnnotationFile) -> StoredTable:
    """The first table in a file, in pandas' fixed layout or its appendable one."""
    h5py = import_extra("h5py", "deeplabcut", file.path)
    try:
        with h5py.File(file.path, "r") as store:
            groups = (checked_member(store, name) for name in store)
            group = next((each for each in groups if "pandas_type" in each.attrs), None)
            if group is None:
                raise ValueError("it holds no table")
            frame = _appendable(group) if "table" in group else _fixed(group)
            if frame.values.shape != (len(frame.rows), len(frame.columns)):
                raise ValueError("its numbers do not match its headings")
            return frame
    except Exception as error:  # HDF5, h5py and numpy each have their own
        raise file.refusal(f"cannot be read as DeepLabCut's table ({error}); its CSV copy may be") from error


def write_table(
    path: Path,
    names: range | Sequence[tuple[str, ...]],
    columns: Sequence[tuple[str, ...]],
    levels: Sequence[str],
    rows: Iterable[np.ndarray],
) -> None:
    """Write a table in pandas' fixed layout. `names` are those of its rows, and `levels` of its columns' parts."""
    h5py = import_extra("h5py", "deeplabcut", path)

    def describe(node: Any, **attributes: str | int) -> None:
        for name, value in attributes.items():
            if isinstance(value, str):  # PyTables takes only this kind of string for text
                node.attrs[name] = np.array(value.encode(), h5py.string_dtype("utf-8", len(value.encode())))
            else:
                node.attrs[name] = value

    def add_index(axis: str, entries: range | Sequence[tuple[str, ...]], titles: Sequence[str]) -> None:
        if isinstance(entries, range):
            describe(group, **{f"{axis}_variety": "regular"})
            describe(group.create_dataset(axis, data=np.array(entries, np.int64)), kind="integer")
            return
        describe(group, **{f"{axis}_variety": "multi"})
        describe(group, **{f"{axis}_nlevels": len(entries[0])})
        for level, texts in enumerate(zip(*entries, strict=True)):
            codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
            group[f"{axis}_label{level}"] = np.array([codes[text] for text in texts])
            stored = group.create_dataset(
                f"{axis}_level{level}", data=np.array([text.encode() for text in codes])
            )
            describe(stored, kind="string", **({"name": titles[level]} if titles else {}))

    with h5py.File(path, "w") as store:
        group = store.create_group(KEY)
        describe(group, pandas_type="frame", pandas_version="0.15.2", encoding="UTF-8", ndim=2, nblocks=1)
        add_index("axis0", columns, levels)
        add_index("axis1", names, ())
        add_index("block0_items", columns, levels)
        values = group.create_dataset("block0_values", (len(names), len(columns)), float)
        describe(values, transposed=1)
        waiting = iter(rows)
        for start in range(0, len(names), _ROWS_AT_ONCE):
            values[start : start + _ROWS_AT_ONCE] = list(islice(waiting, _ROWS_AT_ONCE))


def _fixed(group: Any) -> StoredTable:
    columns = _index(group, "axis0")
    blocks: dict[tuple[str, ...], np.ndarray] = {}
    for block in range(min(int(group.attrs["nblocks"]), len(columns))):
        values = checked_array(group, f"block{block}_values")
        if values.dtype.kind not in "fiu":
            raise ValueError("its numbers are stored as Python objects")
        blocks.update(zip(_index(group, f"block{block}_items"), values.T, strict=True))
    return StoredTable(
        _index(group, "axis1"),
        columns,
        np.column_stack([blocks[each] for each in columns]).astype(float, copy=False),
    )


def _index(group: Any, axis: str) -> list[tuple[str, ...]]:
    if f"{axis}_nlevels" not in group.attrs:
        return [(_text(each),) for each in checked_array(group, axis)]
    levels = range(int(group.attrs[f"{axis}_nlevels"]))
    texts = [
        checked_array(group, f"{axis}_level{level}")[checked_array(group, f"{axis}_label{level}")]
        for level in levels
    ]
    return [tuple(map(_text, entry)) for entry in zip(*texts, strict=True)]


def _appendable(group: Any) -> StoredTable:
    table = checked_array(group, "table")
    blocks = [name for name in table.dtype.names or () if name.startswith("values_block")]
    columns = [each for name in blocks for each in _headings(group["table"].attrs[f"{name}_kind"])]
    values = np.column_stack([table[name] for name in blocks]).astype(float, copy=False)
    return StoredTable([(_text(each),) for each in table["index"]], columns, values)


def _headings(pickled: bytes) -> list[tuple[str, ...]]:
    """The columns of a block, which PyTables pickles."""
    columns = plain_values(bytes(pickled))
    if not isinstance(columns, list):
        raise ValueError("its headings are stored as Python objects")
    return [tuple(map(_text, column)) for column in columns]


def _text(value: object) -> str:
    if not isinstance(value, bytes | str | int | np.integer):
        raise ValueError("a heading is not text")
    return value.decode() if isinstance(value, bytes) else str(value)

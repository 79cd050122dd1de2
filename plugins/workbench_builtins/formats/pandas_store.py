"""A table of numbers as pandas keeps it in HDF5, read and written with h5py.

pandas itself reads these through PyTables, which unpickles attributes and so would run a stranger's code.
"""

import pickle
import pickletools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.api import AnnotationFile
from workbench_builtins.formats.documents import import_extra

MAX_BYTES = 512 << 20  # of one array, as of any annotation file
KEY = "df_with_missing"

# All that it takes to pickle lists and tuples of text. None of these can name or call anything.
_PLAIN = {"MARK", "LIST", "TUPLE", "APPEND", "UNICODE", "STRING", "INT", "LONG", "PUT", "GET", "STOP"}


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
            groups = (_member(store, name) for name in store)
            group = next((each for each in groups if "pandas_type" in each.attrs), None)
            if group is None:
                raise ValueError("it holds no table")
            frame = _appendable(group) if "table" in group else _fixed(group)
            if frame.values.shape != (len(frame.rows), len(frame.columns)):
                raise ValueError("its numbers do not match its headings")
            return frame
    except Exception as error:  # HDF5, h5py and numpy each have their own
        raise file.refusal(f"cannot be read as DeepLabCut's table ({error}); its CSV copy may be") from error


def write_frame(path: Path, frame: StoredTable, levels: Sequence[str]) -> None:
    """Write a table in pandas' fixed layout. `levels` names those of the columns."""
    h5py = import_extra("h5py", "deeplabcut", path)

    def describe(node: Any, **attributes: str | int) -> None:
        for name, value in attributes.items():
            if isinstance(value, str):  # PyTables takes only this kind of string for text
                node.attrs[name] = np.array(value.encode(), h5py.string_dtype("utf-8", len(value.encode())))
            else:
                node.attrs[name] = value

    with h5py.File(path, "w") as store:
        group = store.create_group(KEY)
        describe(group, pandas_type="frame", pandas_version="0.15.2", encoding="UTF-8", ndim=2, nblocks=1)
        for axis, entries in (
            ("axis0", frame.columns),
            ("axis1", frame.rows),
            ("block0_items", frame.columns),
        ):
            describe(group, **{f"{axis}_variety": "multi"})
            describe(group, **{f"{axis}_nlevels": len(entries[0])})
            for level, texts in enumerate(zip(*entries, strict=True)):
                codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
                group[f"{axis}_label{level}"] = np.array([codes[text] for text in texts])
                names = group.create_dataset(
                    f"{axis}_level{level}", data=np.array([text.encode() for text in codes])
                )
                describe(names, kind="string", **({} if axis == "axis1" else {"name": levels[level]}))
        describe(group.create_dataset("block0_values", data=frame.values), transposed=1)


def _fixed(group: Any) -> StoredTable:
    columns = _index(group, "axis0")
    blocks: dict[tuple[str, ...], np.ndarray] = {}
    for block in range(min(int(group.attrs["nblocks"]), len(columns))):
        values = _array(group, f"block{block}_values")
        if values.dtype.kind not in "fiu":
            raise ValueError("its numbers are stored as Python objects")
        blocks.update(zip(_index(group, f"block{block}_items"), values.T, strict=True))
    return StoredTable(
        _index(group, "axis1"), columns, np.column_stack([blocks[each] for each in columns]).astype(float)
    )


def _index(group: Any, axis: str) -> list[tuple[str, ...]]:
    if f"{axis}_nlevels" not in group.attrs:
        return [(_text(each),) for each in _array(group, axis)]
    levels = range(int(group.attrs[f"{axis}_nlevels"]))
    texts = [_array(group, f"{axis}_level{level}")[_array(group, f"{axis}_label{level}")] for level in levels]
    return [tuple(map(_text, entry)) for entry in zip(*texts, strict=True)]


def _appendable(group: Any) -> StoredTable:
    table = _array(group, "table")
    blocks = [name for name in table.dtype.names or () if name.startswith("values_block")]
    columns = [each for name in blocks for each in _headings(group["table"].attrs[f"{name}_kind"])]
    values = np.column_stack([table[name] for name in blocks]).astype(float)
    return StoredTable([(_text(each),) for each in table["index"]], columns, values)


def _headings(pickled: bytes) -> list[tuple[str, ...]]:
    """The columns of a block, which PyTables pickles. Anything but plain text in lists is refused unread."""
    pickled = bytes(pickled)
    for operation, argument, _ in pickletools.genops(pickled):
        if operation.name not in _PLAIN or (operation.name == "PUT" and int(argument or 0) > len(pickled)):
            raise ValueError("its headings are stored as Python objects")
    return [tuple(map(_text, column)) for column in pickle.loads(pickled, encoding="utf-8")]


def _member(group: Any, name: str) -> Any:
    if type(group.get(name, getlink=True)).__name__ != "HardLink":
        raise ValueError(f"it lacks {name}, or links to it elsewhere")
    return group[name]


def _array(group: Any, name: str) -> np.ndarray:
    dataset = _member(group, name)
    if dataset.external or dataset.is_virtual:
        raise ValueError(f"it keeps {name} in another file")
    if dataset.nbytes > MAX_BYTES:
        raise ValueError(f"it unpacks past the limit of {MAX_BYTES >> 20} MB")
    return dataset[()]


def _text(value: object) -> str:
    if not isinstance(value, bytes | str | int | np.integer):
        raise ValueError("a heading is not text")
    return value.decode() if isinstance(value, bytes) else str(value)

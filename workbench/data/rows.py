"""Examples and blocks as rows of a project's tables. Reading a damaged row raises ValueError."""

import json
import math
import sqlite3
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter

from workbench.data.blocks import VALUES, Block, BlockKey, belongs_in_block, unknown_values
from workbench.data.example import Example, Key, Pass, State
from workbench.data.store import Edits, ExampleStore

_SAVE_SINGLE = "REPLACE INTO examples VALUES (?, ?, ?, ?, ?, ?)"
_ONE_SINGLE = "FROM examples WHERE image = ? AND frame = ? AND object = ?"
_SAVE_BLOCK = "REPLACE INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_ONE_BLOCK = "FROM blocks WHERE image = ? AND number = ?"
_STATES = bytes(State)


class _Details(BaseModel):
    """What an example has besides its key, points and states. It is stored as JSON, less the defaults."""

    model_config = ConfigDict(from_attributes=True)

    labels: dict[str, str] = {}
    scale: float | None = None
    unit: str = ""
    mirrored: bool = False
    curves: tuple[tuple[tuple[float, float], ...], ...] = ()
    doubt: float | None = None
    aspect: float = 1.0
    foreign: dict[str, str] = {}
    passes: dict[str, Pass] = {}
    radius90: tuple[float, ...] = ()
    likelihood: tuple[float, ...] = ()
    dismissed: tuple[tuple[tuple[float, float], ...], ...] = ()
    status: str = ""
    flag: str = ""


_TEMPLATES = TypeAdapter(list[tuple[str, _Details]])  # each one's object and details


def read_examples(sql: sqlite3.Connection, count: int) -> ExampleStore:
    """All the examples of a file of any format, whose scheme has `count` landmarks."""
    store = ExampleStore.of(_single_from(row, count) for row in sql.execute("SELECT * FROM examples"))
    if sql.execute("SELECT 1 FROM sqlite_master WHERE name = 'blocks'").fetchone():
        if store.blocks:
            raise ValueError("a video's proposals are in the wrong table")
        store.blocks = {
            BlockKey(*row[:2]): _block_from(row, count) for row in sql.execute("SELECT * FROM blocks")
        }
    return store


def holds(sql: sqlite3.Connection, examples: ExampleStore, count: int) -> bool:
    """Whether a file of the present format has just these examples. It reads one row at a time, to save memory."""
    singles = (_single_from(row, count) for row in sql.execute("SELECT * FROM examples"))
    blocks = ((BlockKey(*row[:2]), _block_from(row, count)) for row in sql.execute("SELECT * FROM blocks"))
    counts = sql.execute("SELECT (SELECT count(*) FROM examples), (SELECT count(*) FROM blocks)").fetchone()
    return (
        counts == (len(examples.singles), len(examples.blocks))
        and all(examples.singles.get(each.key) == each for each in singles)
        and all(examples.blocks.get(key) == block for key, block in blocks)
    )


def read_single(sql: sqlite3.Connection, key: Key, count: int) -> Example | None:
    """The example that has a row of its own under this key, if one has."""
    row = sql.execute(f"SELECT * {_ONE_SINGLE}", (key.image, int(key.frame), key.object)).fetchone()
    return _single_from(row, count) if row else None


def read_block(sql: sqlite3.Connection, key: BlockKey, count: int) -> Block | None:
    """The block with this key, if there is one."""
    row = sql.execute(f"SELECT * {_ONE_BLOCK}", key).fetchone()
    return _block_from(row, count) if row else None


def write_examples(sql: sqlite3.Connection, examples: ExampleStore) -> None:
    """Write all of a store's examples."""
    sql.executemany(_SAVE_SINGLE, map(_single_row, examples.singles.values()))
    sql.executemany(_SAVE_BLOCK, (_block_row(key, block) for key, block in examples.blocks.items()))


def write_edits(sql: sqlite3.Connection, examples: Edits, blocks: Mapping[BlockKey, Block | None]) -> None:
    """Write edits to examples, and the blocks as the edits leave them."""
    for key, (_, after) in examples.items():
        if after and not belongs_in_block(after):
            sql.execute(_SAVE_SINGLE, _single_row(after))
        else:
            sql.execute(f"DELETE {_ONE_SINGLE}", (key.image, int(key.frame), key.object))
    for block_key, block in blocks.items():
        if block:
            sql.execute(_SAVE_BLOCK, _block_row(block_key, block))
        else:
            sql.execute(f"DELETE {_ONE_BLOCK}", block_key)


def _details_of(example: Example) -> dict[str, Any]:
    return _Details.model_validate(example).model_dump(exclude_defaults=True)


def _single_row(example: Example) -> tuple[Any, ...]:
    points = None if np.isnan(example.points).all() else example.points.astype("<f8").tobytes()
    details = _details_of(example)
    image, frame, name = example.key
    return image, int(frame), name, points, example.states.tobytes(), json.dumps(details) if details else None


def _single_from(row: tuple[Any, ...], count: int) -> Example:
    image, frame, name, points, states, details = row
    if (type(image), type(frame), type(name), type(states)) != (str, int, str, bytes):
        raise ValueError("an example has no proper name")
    if len(states) != count or states.strip(_STATES):
        raise ValueError(f"the landmarks of {image} do not follow the scheme")
    example = Example(
        Key(image, frame, name),
        np.full((count, 2), np.nan) if points is None else np.frombuffer(points, "<f8").reshape(count, 2),
        np.frombuffer(states, np.uint8),
        **(vars(_Details.model_validate_json(details)) if details else {}),
    )
    if any(not len(each.points) == len(each.states) == count for each in example.passes.values()):
        raise ValueError(f"a pass of {image} does not follow the scheme")
    return example


def _block_row(key: BlockKey, block: Block) -> tuple[Any, ...]:
    def as_bytes(array: np.ndarray) -> bytes | None:
        return None if np.isnan(array).all() else array.astype(array.dtype.newbyteorder("<")).tobytes()

    templates = json.dumps([(each.key.object, _details_of(each)) for each in block.templates])
    return *key, templates, *(as_bytes(getattr(block, name)) for name in ("template", "frames", *VALUES))


def _block_from(row: tuple[Any, ...], count: int) -> Block:
    image, number, text, template_bytes, frame_bytes, *value_bytes = row
    if (type(image), type(number)) != (str, int):
        raise ValueError("a block has no proper name")
    templates = tuple(
        Example(Key(image, 0, name), np.zeros(0), np.zeros(0), **vars(details))
        for name, details in _TEMPLATES.validate_json(text)
    )
    template = np.frombuffer(template_bytes, "<i4")
    frames = np.frombuffer(frame_bytes, "<i4")
    span = BlockKey(image, number).frames
    if not (
        0 < len(frames) == len(template)
        and 0 <= template.min() <= template.max() < len(templates)
        and max(span.start, 1) <= frames[0] <= frames[-1] < span.stop
        and (np.diff(frames) >= 0).all()
    ):
        raise ValueError(f"the tracks of {image} are out of order")
    shapes = [(len(frames), count, 2), (len(frames), count), (len(frames), count), (len(frames),)]
    return Block(templates, template, frames, *map(_values_from, value_bytes, shapes))


def _values_from(data: bytes | None, shape: tuple[int, ...]) -> np.ndarray:
    """An array of single or double precision, as its number of bytes says."""
    if data is None:
        return unknown_values(shape)
    return np.frombuffer(data, "<f4" if len(data) == 4 * math.prod(shape) else "<f8").reshape(shape)

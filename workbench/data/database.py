"""The SQLite file of a project: its layout, its rows, and its errors as sentences."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from workbench.data.example import Example, Key, State
from workbench.errors import WorkbenchError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"AAMW")
LAYOUT = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE examples (image TEXT NOT NULL, frame INTEGER NOT NULL, object TEXT NOT NULL,"
    " points BLOB, states BLOB NOT NULL, details TEXT, PRIMARY KEY (image, frame, object))",
    "CREATE TABLE sources (path TEXT PRIMARY KEY, digest TEXT NOT NULL)",
    "CREATE TABLE blobs (name TEXT PRIMARY KEY, data BLOB NOT NULL)",
)
_UNWRITABLE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)
_STATES = bytes(State)


class ReadOnlyError(WorkbenchError):
    """The project's place cannot be written: it is read-only, full or gone."""


class Database:
    """A connection that threads take turns on.

    It keeps SQLite's rollback journal: unlike a write-ahead log, that works on network drives and
    leaves a single file to copy.
    """

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        self._lock = threading.RLock()
        uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        with self._explaining(create):
            self._sql = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        try:
            with self.transaction(write=create) as sql:
                if create:
                    sql.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                    sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                    for table in LAYOUT:
                        sql.execute(table)
                self._check_layout(sql)
        except BaseException:
            self.close()
            raise

    def _check_layout(self, sql: sqlite3.Connection) -> None:
        if sql.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise WorkbenchError(f"{self.path} is not a project.")
        if (version := sql.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise WorkbenchError(f"{self.path} has the newer format {version}; update aam-workbench.")
        # A view or trigger is code, which a file from elsewhere must not get to run.
        if {text for (text,) in sql.execute("SELECT sql FROM sqlite_master") if text} != set(LAYOUT):
            raise ValueError("its tables have been altered")

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explaining(write):
            self._sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._sql:  # commits, or rolls back
                yield self._sql

    @contextmanager
    def _explaining(self, write: bool) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise WorkbenchError(f"{self.path} is locked by another program; try again.") from error
            if write and code in _UNWRITABLE:
                raise ReadOnlyError(f"{self.path} cannot be written ({error}); keep it elsewhere.") from error
            raise WorkbenchError(f"{self.path} cannot be used as a project: {error}.") from error
        except UnicodeEncodeError as error:
            raise WorkbenchError(f"{error.object!r} has letters that cannot be saved; rename it.") from error
        except (ValueError, TypeError, KeyError) as error:
            raise WorkbenchError(f"{self.path} is damaged: {str(error).splitlines()[0]}.") from error

    def close(self) -> None:
        with self._lock:
            self._sql.close()


class _Details(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    labels: dict[str, str] = {}
    scale: float | None = None
    unit: str = ""
    mirrored: bool = False
    curves: tuple[tuple[tuple[float, float], ...], ...] = ()
    doubt: float | None = None
    aspect: float = 1.0
    foreign: dict[str, str] = {}


def to_row(example: Example) -> tuple[Any, ...]:
    points = None if np.isnan(example.points).all() else example.points.astype("<f8").tobytes()
    details = _Details.model_validate(example).model_dump(exclude_defaults=True)
    image, frame, name = example.key
    return image, int(frame), name, points, example.states.tobytes(), json.dumps(details) if details else None


def from_row(row: tuple[Any, ...], count: int) -> Example:
    image, frame, name, points, states, details = row
    if (type(image), type(frame), type(name), type(states)) != (str, int, str, bytes):
        raise ValueError("an example has no proper name")
    if len(states) != count or states.strip(_STATES):
        raise ValueError(f"the landmarks of {image} do not follow the scheme")
    return Example(
        Key(image, frame, name),
        np.full((count, 2), np.nan) if points is None else np.frombuffer(points, "<f8").reshape(count, 2),
        np.frombuffer(states, np.uint8),
        **(vars(_Details.model_validate_json(details)) if details else {}),
    )

"""The SQLite file of a project: its layout, its rows, and its errors as sentences."""

import json
import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from workbench.data.example import Example, Key, Pass, State
from workbench.errors import WorkbenchError

FORMAT_VERSION = 2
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


def file_uri(path: PurePath) -> str:
    """An absolute path as SQLite takes it. The server of a Windows share goes in the path, not before it."""
    return re.sub(r"^file://(?!/)", "file:////", path.as_uri())


class Database:
    """A connection that threads take turns on.

    It keeps SQLite's rollback journal: unlike a write-ahead log, that works on network drives and
    leaves a single file to copy.
    """

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        self._lock = threading.RLock()
        uri = f"{file_uri(path.absolute())}?mode={'rwc' if create else 'rw'}"
        with self._explaining(create):
            self._sql = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        try:
            with self.transaction(write=create) as sql:
                if create:
                    sql.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                    for table in LAYOUT:
                        sql.execute(table)
                self._check_layout(sql)
        except BaseException:
            self.close()
            raise

    def _check_layout(self, sql: sqlite3.Connection) -> None:
        if sql.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise WorkbenchError(f"{self.path} is not a project.")
        self._version(sql)
        # A view or trigger is code, which a file from elsewhere must not get to run.
        if {text for (text,) in sql.execute("SELECT sql FROM sqlite_master") if text} != set(LAYOUT):
            raise ValueError("its tables have been altered")

    def _version(self, sql: sqlite3.Connection) -> int:
        [version] = sql.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise WorkbenchError(f"{self.path} has the newer format {version}; update aam-workbench.")
        return int(version)

    def _migrate(self, sql: sqlite3.Connection) -> None:
        """Bring the file to the present format, within the transaction that is about to change it.

        Format 2 only adds to an example's details and to the scheme, so rows of format 1 stand as they
        are. The number keeps out a version that would drop the additions when it saves.
        """
        if self._version(sql) < FORMAT_VERSION:
            sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def transaction(self, write: bool = False, migrate: bool = True) -> Iterator[sqlite3.Connection]:
        """A block that happens whole or not at all.

        Writing migrates an older file, unless `migrate` is off because every format reads what is written.
        """
        with self._lock, self._explaining(write):
            self._sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._sql:  # commits, or rolls back
                if write and migrate:
                    self._migrate(self._sql)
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
        """Release the file, once any transaction under way has ended."""
        with self._lock:
            self._sql.close()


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


def to_row(example: Example) -> tuple[Any, ...]:
    """An example as a row of the table `examples`."""
    points = None if np.isnan(example.points).all() else example.points.astype("<f8").tobytes()
    details = _Details.model_validate(example).model_dump(exclude_defaults=True)
    image, frame, name = example.key
    return image, int(frame), name, points, example.states.tobytes(), json.dumps(details) if details else None


def from_row(row: tuple[Any, ...], count: int) -> Example:
    """The example in a row, which must have `count` landmarks. A damaged row raises ValueError."""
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

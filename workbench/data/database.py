"""The SQLite file of a project: its layout, its migration, and its errors as sentences."""

import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from workbench.data import rows
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"AAMW")
_FIRST_TABLES = (  # of formats 1 and 2
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE examples (image TEXT NOT NULL, frame INTEGER NOT NULL, object TEXT NOT NULL,"
    " points BLOB, states BLOB NOT NULL, details TEXT, PRIMARY KEY (image, frame, object))",
    "CREATE TABLE sources (path TEXT PRIMARY KEY, digest TEXT NOT NULL)",
    "CREATE TABLE blobs (name TEXT PRIMARY KEY, data BLOB NOT NULL)",
)
_BLOCKS_TABLE = (
    "CREATE TABLE blocks (image TEXT NOT NULL, number INTEGER NOT NULL, templates TEXT NOT NULL,"
    " template BLOB NOT NULL, frames BLOB NOT NULL, points BLOB, radius90 BLOB, likelihood BLOB, doubt BLOB,"
    " PRIMARY KEY (image, number))"
)
_UNWRITABLE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)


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
            with self.transaction(write=create, migrate=False) as sql:
                if create:
                    sql.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                    sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                    for table in (*_FIRST_TABLES, _BLOCKS_TABLE):
                        sql.execute(table)
                self._check_layout(sql)
        except BaseException:
            self.close()
            raise

    def _check_layout(self, sql: sqlite3.Connection) -> None:
        if sql.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise WorkbenchError(f"{self.path} is not a project.")
        tables = {*_FIRST_TABLES, _BLOCKS_TABLE} if self._version(sql) >= 3 else set(_FIRST_TABLES)
        # A view or trigger is code, which a file from elsewhere must not get to run.
        if {text for (text,) in sql.execute("SELECT sql FROM sqlite_master") if text} != tables:
            raise ValueError("its tables have been altered")

    def _version(self, sql: sqlite3.Connection) -> int:
        [version] = sql.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise WorkbenchError(f"{self.path} has the newer format {version}; update aam-workbench.")
        return int(version)

    def _migrate(self, sql: sqlite3.Connection) -> None:
        """Bring the file to the present format, within the transaction that is about to change it.

        Formats 2 and 3 add to an example's details and to the settings, so older rows can be read as they are.
        Format 3 also moves each video's proposals and blanks from rows into blocks.
        """
        if self._version(sql) < FORMAT_VERSION:
            [text] = sql.execute("SELECT value FROM settings WHERE name = 'scheme'").fetchone()
            examples = rows.read_examples(sql, len(Scheme.model_validate_json(text)))
            sql.execute(_BLOCKS_TABLE)
            sql.execute("DELETE FROM examples")
            rows.write_examples(sql, examples)
            sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def transaction(self, write: bool = False, migrate: bool = True) -> Iterator[sqlite3.Connection]:
        """A block that happens whole or not at all.

        Writing first migrates an older file. Turn `migrate` off for what older releases can read too.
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

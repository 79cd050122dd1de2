"""A record of the files that the workbench wrote, which tells whether a person has changed one since.

It holds a checksum for each path, in the user's own folder for programs' state. If it cannot be read or written, every
file counts as a person's, which is the safe side.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from platformdirs import user_state_path


def record_written(paths: Iterable[Path]) -> None:
    """Note the contents of files that have just been written."""
    with suppress(OSError, sqlite3.Error):
        rows = [(_place(path), _checksum(path)) for path in paths]
        with _database() as database:
            database.executemany("REPLACE INTO written VALUES (?, ?)", rows)


def is_as_written(path: Path) -> bool:
    """Whether the workbench wrote a file at this path, and its bytes are still the same."""
    with suppress(OSError, sqlite3.Error), _database() as database:
        row = database.execute("SELECT checksum FROM written WHERE place = ?", (_place(path),)).fetchone()
        return row is not None and row[0] == _checksum(path)
    return False


def _place(path: Path) -> bytes:
    """A digest of the path, so that the record gives no file's name away."""
    return hashlib.sha256(os.fsencode(os.path.normcase(path.resolve()))).digest()


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    folder = user_state_path("aam-workbench", appauthor=False, ensure_exists=True)
    with closing(sqlite3.connect(folder / "written.sqlite")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS written (place BLOB PRIMARY KEY, checksum BLOB)")
        yield database

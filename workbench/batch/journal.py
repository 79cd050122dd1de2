"""The finished jobs of a batch, kept on disk so that an interrupted one resumes where it stopped."""

import hashlib
import io
import os
import pickle
import sqlite3
import sys
import threading
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path
from pydantic import BaseModel

_KEPT_SECONDS = 30 * 24 * 3600  # after which the journal of a run that no one resumed is cleared away

# With an exclusive lock, the write-ahead log needs no shared memory, and so works on network drives too.
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, run BLOB, lasting INTEGER, value BLOB);
"""


class _KeyPickler(pickle.Pickler):
    """Gives equal values the same bytes, in any process."""

    def reducer_override(self, value: Any) -> Any:
        # A pydantic model's own pickle has its caches, and a set whose order changes from run to run.
        if isinstance(value, BaseModel):
            return tuple, ((type(value), {name: getattr(value, name) for name in type(value).model_fields}),)
        if isinstance(value, np.ndarray):  # whatever its order in memory
            return tuple, ((value.dtype.str, value.shape, value.tobytes()),)
        return NotImplemented


def digest(*parts: object) -> bytes:
    """A key for values that can be pickled."""
    file = io.BytesIO()
    pickler = _KeyPickler(file, protocol=4)
    pickler.fast = True  # otherwise the bytes depend on which equal values are one object
    pickler.dump(parts)
    return hashlib.sha256(file.getbuffer()).digest()


def versions_of(paths: Iterable[Path]) -> list[tuple[object, ...]]:
    """For each file, what changes whenever it is written or replaced, even if its date is put back."""
    versions: list[tuple[object, ...]] = []
    for path in dict.fromkeys(paths):
        try:
            status = path.stat()
            versions.append((str(path), status.st_size, status.st_mtime_ns, _last_change(path)))
        except OSError:
            versions.append((str(path), None))
    return versions


def _last_change(path: Path) -> int:
    """When anything about a file last changed, in the system's own unit. Copying or dating it does not set this back."""
    if sys.platform == "win32":  # where `st_ctime` is the time of creation
        import ctypes
        import msvcrt

        facts = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO: created, read, written, changed, and attributes
        with path.open("rb") as file:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
            ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, 0, facts, ctypes.sizeof(facts))
        return facts[3]  # or 0, on a disk that cannot tell
    return path.stat().st_ctime_ns


class Journal:
    """Results by key. Any thread may use it. If its disk fails it forgets, which costs only time."""

    def __init__(self, database: sqlite3.Connection, run: bytes) -> None:
        self.resumed = False  # whether it has given a result of an earlier run
        self._database = database
        self._run = run
        self._lock = threading.Lock()
        database.executescript(_SETUP)
        database.execute("DELETE FROM results WHERE run != ? OR NOT lasting", (run,))
        [self._last_earlier] = database.execute("SELECT coalesce(max(rowid), 0) FROM results").fetchone()

    def get(self, key: bytes) -> Any:
        """The result under a key, or None."""
        with self._lock, suppress(sqlite3.Error, zlib.error):
            query = "SELECT rowid, value FROM results WHERE key = ?"
            for number, value in self._database.execute(query, (key,)).fetchall():
                result = pickle.loads(zlib.decompress(value))
                self.resumed |= number <= self._last_earlier
                return result
        return None

    def put(self, key: bytes, result: object, lasting: bool) -> None:
        """Keep a result for this run, and if it is `lasting`, for one that resumes it."""
        value = zlib.compress(pickle.dumps(result), level=1)
        with self._lock, suppress(sqlite3.Error):
            self._database.execute(
                "REPLACE INTO results VALUES (?, ?, ?, ?)", (key, self._run, lasting, value)
            )

    def close(self) -> None:
        """Let go of its file."""
        with self._lock:
            self._database.close()


@contextmanager
def journal_for(output: Path | None, run: bytes) -> Iterator[Journal]:
    """The journal of the work for an output, which is deleted if the block succeeds. With none, it is temporary.

    `run` is a `digest` of all that every result depends on; what was kept under another is dropped. Results are
    pickles, so they lie in the user's own cache, and not beside the output, where others might write.
    """
    if output is None:
        with closing(_temporary(run)) as opened:
            yield opened
        return
    folder = user_cache_path("aam-workbench", appauthor=False) / "unfinished"
    path = folder / f"{hashlib.sha256(os.fsencode(output.resolve())).hexdigest()[:32]}.sqlite"
    journal = None
    # The cache may be read-only, or another run may be writing the same output.
    with suppress(OSError, sqlite3.Error):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for old in folder.glob("*.sqlite"):
            if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                _delete(old)
        journal = _open(path, run)
    with closing(journal or _temporary(run)) as opened:
        yield opened
    if journal:
        _delete(path)


def _temporary(run: bytes) -> Journal:
    return Journal(_connect(""), run)  # SQLite takes "" for a temporary file


def _open(path: Path, run: bytes) -> Journal:
    database = _connect(path)
    try:
        return Journal(database, run)
    except sqlite3.DatabaseError as error:
        database.close()
        if isinstance(error, sqlite3.OperationalError):
            raise
    _delete(path)  # it is damaged
    return Journal(_connect(path), run)


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)


def _delete(path: Path) -> None:
    for each in path.parent.glob(f"{path.name}*"):  # and its log
        with suppress(OSError):
            each.unlink()

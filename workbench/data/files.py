"""Reading a file within limits, and writing one whole or not at all."""

import os
import re
import secrets
import shutil
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workbench.data.written import record_written
from workbench.errors import WorkbenchError

MAX_FILE_BYTES = 512 << 20

_SCRATCH_NAME = re.compile(r"\.writing-(?P<computer>[0-9a-f]{8})-(?P<process>[0-9]{1,9})-\w+")
_ABANDONED_SECONDS = 24 * 3600  # no write takes as long, whichever computer on a share began it


def read_bytes(path: Path) -> bytes:
    """A file's contents, or a sentence on why they cannot be had."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise WorkbenchError(f"{path.name} is past the limit of {MAX_FILE_BYTES >> 20} MB.")
        if not path.is_file():
            raise WorkbenchError(f"{path} is not a file.")
        return path.read_bytes()
    except OSError as error:
        raise WorkbenchError(f"{path} cannot be read: {error.strerror or error}.") from error


def relative_path(path: Path, folder: Path) -> str:
    """The way from `folder` to `path`, with forward slashes. A link to a file keeps its own name."""
    target = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    try:
        return Path(os.path.relpath(target, folder.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return target.as_posix()


@contextmanager
def explaining_write(path: Path) -> Iterator[None]:
    """Turn the system's error in writing `path` into a sentence."""
    try:
        yield
    except OSError as error:
        raise WorkbenchError(f"{path} cannot be written: {error.strerror or error}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write, which takes the place of `path` only if the block succeeds."""
    with explaining_write(path), scratch_folder(path.parent) as scratch:
        draft = scratch / path.name
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        _move(draft, path)
    record_written([path])


@contextmanager
def replacing_in(folder: Path) -> Iterator[Path]:
    """Give a scratch folder, whose files join `folder` only if the block succeeds."""
    with explaining_write(folder), scratch_folder(folder if folder.is_dir() else folder.parent) as scratch:
        draft = scratch / "files"
        draft.mkdir()
        yield draft
        names = [path.relative_to(draft) for path in draft.rglob("*") if path.is_file()]
        if folder.exists():
            for name in names:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                _move(draft / name, folder / name)
        else:
            draft.replace(folder)
    record_written(folder / name for name in names)


def _move(draft: Path, path: Path) -> None:
    """Put a draft in a file's place, with the permissions that the file had."""
    with suppress(OSError):  # there is no such file yet, or its disk has no permissions
        shutil.copymode(path, draft)
    draft.replace(path)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder on the output's own disk. Its name tells a later write whether it is still in use."""
    computer = f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"
    for earlier in parent.glob(".writing-*"):
        with suppress(OSError):  # another process may be clearing it too
            if _is_abandoned(earlier, computer):
                shutil.rmtree(earlier)
    # Not tempfile's folders: on Windows a file that is moved out of one can be read by its owner alone.
    scratch = parent / f".writing-{computer}-{os.getpid()}-{secrets.token_hex(4)}"
    scratch.mkdir()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _is_abandoned(scratch: Path, computer: str) -> bool:
    """Whether a scratch folder was left by a process that was killed."""
    import psutil

    owner = _SCRATCH_NAME.fullmatch(scratch.name)
    if owner is None:
        return False
    if owner["computer"] == computer and not psutil.pid_exists(int(owner["process"])):
        return True
    return time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS

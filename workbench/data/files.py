"""Reading a file within limits, and writing one whole or not at all."""

import os
import re
import shutil
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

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
    with explaining_write(path), _scratch_folder(path.parent) as scratch:
        draft = scratch / path.name
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)


@contextmanager
def replacing_in(folder: Path) -> Iterator[Path]:
    """Give a scratch folder, whose files join `folder` only if the block succeeds."""
    with explaining_write(folder), _scratch_folder(folder if folder.is_dir() else folder.parent) as scratch:
        draft = scratch / "files"
        draft.mkdir()
        yield draft
        if not folder.exists():
            draft.replace(folder)
            return
        for file in [path for path in draft.rglob("*") if path.is_file()]:
            target = folder / file.relative_to(draft)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder on the output's own disk. Its name tells a later write whether it is still in use."""
    computer = f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"
    for earlier in parent.glob(".writing-*"):
        with suppress(OSError):  # another process may be clearing it too
            if _is_abandoned(earlier, computer):
                shutil.rmtree(earlier)
    with TemporaryDirectory(dir=parent, prefix=f".writing-{computer}-{os.getpid()}-") as scratch:
        yield Path(scratch)


def _is_abandoned(scratch: Path, computer: str) -> bool:
    """Whether a scratch folder was left by a process that was killed."""
    import psutil

    owner = _SCRATCH_NAME.fullmatch(scratch.name)
    if owner is None:
        return False
    if owner["computer"] == computer and not psutil.pid_exists(int(owner["process"])):
        return True
    return time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS

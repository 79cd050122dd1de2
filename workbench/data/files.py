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

from workbench.data.names import file_names
from workbench.data.written import record_written
from workbench.errors import WorkbenchError

MAX_FILE_BYTES = 512 << 20

_SCRATCH_NAME = re.compile(r"\.writing-(?P<computer>[0-9a-f]{8})-(?P<process>[0-9]{1,9})-\w+")
_ABANDONED_SECONDS = 24 * 3600  # no write takes as long, whichever computer on a share began it
_ON_WINDOWS = os.name == "nt"
_LONG_PATH = 248  # characters, from which Windows makes no folder, unless long paths have been switched on
# On Windows a file cannot be moved while any program has it open, and virus scanners open every new one for a
# moment. These are the seconds to wait before each further try. With more, a true refusal would be slow to come.
_PAUSES = (0.05, 0.1, 0.25, 0.5, 1.0)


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
        raise WorkbenchError(f"{path} cannot be written: {_cause(error)}.") from error


def _cause(error: OSError) -> str:
    """Why a write failed. Windows says "denied" of a file that is open, and "no such file" of a long path."""
    if _ON_WINDOWS and error.filename:
        target = Path(os.fsdecode(error.filename2 or error.filename)).absolute()
        if isinstance(error, PermissionError) and os.path.isfile(target):  # noqa: PTH113 (which never raises)
            return f"{target.name} is open in another program, or is not yours to change"
        if isinstance(error, FileNotFoundError) and len(str(target)) >= _LONG_PATH:
            return "its path is too long for Windows; choose a shorter one"
    return str(error.strerror or error)


def check_replaceable(path: Path) -> None:
    """Refuse a name that this system forbids, or a file that cannot be changed, such as a table open in Excel."""
    if _ON_WINDOWS and path.name and [path.name] != (allowed := file_names([path.name])):
        raise WorkbenchError(f"Windows does not allow the name {path.name}; {allowed[0]} would do.")
    with explaining_write(path):
        if not path.exists():
            return
        if not path.is_file():
            raise WorkbenchError(f"{path} cannot be written: it is a folder or a device, not a file.")
        if not os.access(path, os.W_OK):  # renaming a draft over it would still succeed
            raise WorkbenchError(f"{path} cannot be written: it is marked read-only.")
        path.open("rb+").close()


def check_creatable(path: Path) -> None:
    """Refuse a place where no draft of `path` can be made. On Windows, only trying tells."""
    folder = path.absolute().parent
    if not folder.is_dir():
        raise WorkbenchError(f"{path} cannot be written: it must be a file in a folder that exists.")
    if not os.access(folder, os.W_OK):
        raise WorkbenchError(f"{path} cannot be written: its folder is read-only.")
    with explaining_write(path), scratch_folder(folder) as scratch:
        (scratch / path.name).touch()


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
            _rename(draft, folder)
    record_written(folder / name for name in names)


def _move(draft: Path, path: Path) -> None:
    """Put a draft in a file's place, with the permissions that the file had."""
    with suppress(OSError):  # there is no such file yet, or its disk has no permissions
        shutil.copymode(path, draft)
    _rename(draft, path)


def _rename(draft: Path, path: Path) -> None:
    for pause in _PAUSES if _ON_WINDOWS else ():
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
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

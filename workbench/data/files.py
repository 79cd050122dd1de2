"""Reading a file within limits, and writing one whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from workbench.errors import WorkbenchError

MAX_FILE_BYTES = 512 << 20


def read_bytes(path: Path) -> bytes:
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
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write, which takes the place of `path` only if the block succeeds."""
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(path)
    except OSError as error:
        raise WorkbenchError(f"{path} cannot be written: {error.strerror or error}.") from error


@contextmanager
def replacing_in(folder: Path) -> Iterator[Path]:
    """Give a scratch folder, whose files join `folder` only if the block succeeds."""
    try:
        with TemporaryDirectory(
            dir=folder if folder.is_dir() else folder.parent, prefix=".writing-"
        ) as scratch:
            draft = Path(scratch, "files")
            draft.mkdir()
            yield draft
            if not folder.exists():
                draft.replace(folder)
                return
            for file in [path for path in draft.rglob("*") if path.is_file()]:
                target = folder / file.relative_to(draft)
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)
    except OSError as error:
        raise WorkbenchError(f"{folder} cannot be written: {error.strerror or error}.") from error

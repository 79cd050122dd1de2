"""Reading and writing models. `archive` has the file's schema, and `format_1` and `format_2` read older formats."""

import zipfile
import zlib
from pathlib import Path
from typing import IO

from workbench.errors import WorkbenchError
from workbench.model.file.archive import read_archive, write_archive
from workbench.model.model import Model

_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    RuntimeError,
)


def load_model(path: Path | str) -> Model:
    """Read a model that `Model.save`, the command `train` or the window wrote.

    Parameters
    ----------
    path : str or Path
        A `.aam` file. It holds only data, so reading one runs no code.

    Returns
    -------
    Model

    Examples
    --------
    >>> model.save("leaves.aam")
    >>> workbench.load_model("leaves.aam").scheme == model.scheme
    True
    """
    path = Path(path)
    try:
        with path.open("rb") as file:
            return read_model(file, path.name)
    except OSError as error:
        raise WorkbenchError(f"{path} cannot be read: {error.strerror}.") from error


def read_model(file: IO[bytes], name: str) -> Model:
    """Read a model from an open file, which messages call `name`."""
    try:
        return Model.from_contents(read_archive(file, name))
    except _SIGNS_OF_DAMAGE as error:
        raise WorkbenchError(f"{name} is not a model, or is damaged ({type(error).__name__}).") from error


def write_model(model: Model, file: IO[bytes]) -> None:
    """Write a model to an open file."""
    write_archive(model.contents(), file)

"""The scheme that goes beside an exported native table, which cannot hold curves or measurements itself."""

from pathlib import Path

from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.io.outputs import check_output
from workbench.io.parsing import SCHEME_SUFFIX, load_scheme, save_scheme


def scheme_file_for(table: Path, scheme: Scheme, overwrite: bool) -> Path | None:
    """Where the scheme must be saved for the table to read back whole; None if it need not be.

    Raises OverwriteError rather than replace a person's scheme, or one that defines something which this one does not.
    """
    if not (scheme.curves or scheme.measurements):
        return None
    path = table.with_suffix(SCHEME_SUFFIX)
    old = _scheme_in(path)
    if old != scheme:
        check_output(path, (), overwrite, lambda _: old is not None and _defined(old) <= _defined(scheme))
    return path


def write_scheme_file(scheme: Scheme, path: Path) -> None:
    """Save the scheme, unless the file has it already. So a file that a person wrote stays theirs."""
    if _scheme_in(path) != scheme:
        save_scheme(scheme, path)


def _scheme_in(path: Path) -> Scheme | None:
    try:
        return load_scheme(path)
    except WorkbenchError:
        return None


def _defined(scheme: Scheme) -> set[object]:
    return {
        *(("path", path.name or path.landmarks) for path in scheme.paths),
        *(("measurement", each.name) for each in scheme.measurements),
        *scheme.mirror_pairs,
    }

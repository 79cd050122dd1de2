"""The scheme that goes beside an exported native table, which cannot hold curves or measurements itself."""

from pathlib import Path

from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.io.outputs import check_output
from workbench.io.parsing import SCHEME_SUFFIX, load_scheme


def scheme_file_for(table: Path, scheme: Scheme, overwrite: bool) -> Path | None:
    """Where the scheme must be saved for the table to read back whole; None if it need not be.

    Raises OverwriteError rather than replace a scheme that defines something which this one does not.
    """
    if not (scheme.curves or scheme.measurements):
        return None

    def is_earlier(path: Path) -> bool:
        try:
            return _defined(load_scheme(path)) <= _defined(scheme)
        except WorkbenchError:
            return False

    path = table.with_suffix(SCHEME_SUFFIX)
    check_output(path, (), overwrite, is_earlier)
    return path


def _defined(scheme: Scheme) -> set[object]:
    return {
        *(("path", path.name or path.landmarks) for path in scheme.paths),
        *(("measurement", each.name) for each in scheme.measurements),
        *scheme.mirror_pairs,
    }

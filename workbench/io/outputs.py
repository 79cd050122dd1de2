"""What an output's name means, and when a file that is there already may be replaced.

The rule is that a file is a person's unless the workbench wrote it and it has not changed since.
"""

import json
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

from workbench.contracts.formats import Format
from workbench.data.files import check_creatable, check_replaceable, read_bytes
from workbench.data.images import is_image_file
from workbench.data.project import SUFFIX
from workbench.data.written import is_as_written
from workbench.errors import WorkbenchError
from workbench.io.parsing import formats, named_format

# The comment on a shape that was exported for R, which may have been reflected and moved.
NOT_ON_IMAGES = "For shape statistics: not where they were on the photograph"
_ANY_TEXT = ".txt"  # the one suffix that any text format may be written under
_REPORT_MARKS = (b'<meta name="generator" content="aam-workbench">', b"<h2>Versions</h2><p>aam-workbench")


class OverwriteError(WorkbenchError):
    """An output would replace someone's work. `reason` says so without naming a flag, for a dialog."""

    flag = "--overwrite"

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}; choose another name, or {self.flag}.")
        self.reason = f"{reason}."


class SourceError(OverwriteError):
    """An export would replace a file that the annotations came from."""

    flag = "--replace-source"


def output_format(path: Path, name: str | None = None, preferred: str | None = None) -> Format:
    """The format in which to write `path`, so that the file is what its name says.

    `name` is a format that the user asked for; a suffix that says otherwise is refused. `preferred` is
    one that gives way to the suffix, such as a dialog's filter or a command's default.
    """
    suffix = path.suffix.lower()
    claimants = (
        [] if path.is_dir() else [each for each in formats() if suffix in each.suffixes and not each.bundle]
    )
    writers = [each for each in claimants if each.can_write()]
    choices = ", ".join(each.name for each in formats() if each.can_write())
    names_no_format = path.is_dir() or not suffix or (not claimants and suffix == _ANY_TEXT)
    if name:
        chosen = named_format(name)
        usual = [each.name for each in writers if each.suffixes[0] == suffix]
        if usual and suffix != _ANY_TEXT and chosen.can_write() and suffix not in chosen.suffixes:
            raise WorkbenchError(
                f"{path.name} is a name for the format '{usual[0]}', not '{name}';"
                f" end it in {chosen.suffixes[0]}."
            )
    elif preferred and (names_no_format or preferred in (each.name for each in claimants)):
        chosen = named_format(preferred)
    elif claimants:
        # A format whose usual suffix this is comes before one that merely accepts it.
        chosen = min(writers or claimants, key=lambda each: each.suffixes[0] != suffix)
    else:
        raise WorkbenchError(f"{path.name} does not tell the format; choose --format from {choices}.")
    if not chosen.can_write():
        raise WorkbenchError(f"The format '{chosen.name}' can only be read; choose --format from {choices}.")
    if chosen.folder_form and (path.is_dir() or suffix not in chosen.suffixes):
        return named_format(chosen.folder_form)
    return chosen


def for_proposals(format: Format, path: Path) -> Format:
    """The format in which to write a model's points at `path`, when `format` is asked for."""
    name = format.proposal_form(path)
    return named_format(name) if name else format


def check_name(path: Path, figure: bool = False) -> None:
    """Refuse what no flag allows: an image, a project, a workbook, or anything but a plain file. A `figure` may be a PNG."""
    check_replaceable(path)
    if figure and path.suffix.lower() == ".png" and (not path.exists() or is_as_written(path)):
        return
    if is_image_file(path) or path.suffix.lower() in (SUFFIX, ".xlsx"):
        raise WorkbenchError(f"{path.name} is the name of an image, project or workbook; choose another.")


def check_output(
    path: Path,
    inputs: Iterable[Path],
    overwrite: bool,
    is_earlier: Callable[[Path], bool],
    figure: bool = False,
) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace what matters.

    An input is never replaced. Another file is, with `overwrite`, or if it is an unchanged output of ours and
    `is_earlier` says that it is of the same kind. `is_earlier` may raise an OverwriteError of its own.
    A `figure` may be a PNG, but never takes the place of a picture from elsewhere.
    """
    check_name(path, figure)
    check_creatable(path)
    if not path.exists():
        return
    if any(each.exists() and path.samefile(each) for each in inputs):
        raise WorkbenchError(f"{path} is an input of this command; choose another name for the output.")
    if overwrite or not path.stat().st_size:
        return
    check_unchanged(path)
    if not is_earlier(path):
        raise OverwriteError(f"{path} exists, and is not an earlier output of this kind")


def check_unchanged(path: Path) -> None:
    """Raise OverwriteError if a file is a person's: the workbench did not write it there, or it has changed since."""
    if path.stat().st_size and not is_as_written(path):
        raise OverwriteError(
            f"{path} may hold a person's work: it was changed after the workbench wrote it, or came from elsewhere"
        )


def is_model(path: Path) -> bool:
    """Whether a file is a model of any version, whether or not its plugins are installed."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("manifest.json") as manifest:
            return {"format_version", "recipe"} <= set(json.load(manifest))
    except (OSError, zipfile.BadZipFile, KeyError, TypeError, ValueError):
        return False


def is_report(path: Path) -> bool:
    """Whether a file is an HTML report that the workbench wrote."""
    page = read_bytes(path)
    return any(mark in page for mark in _REPORT_MARKS)

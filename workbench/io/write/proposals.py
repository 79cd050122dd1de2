"""Writing a model's points, in a file that says that they are a model's."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.contracts.formats import Holds, Record
from workbench.data.example import Example
from workbench.data.files import explaining_write, replacing, scratch_folder
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.data.spool import Spool
from workbench.errors import WorkbenchError
from workbench.io.outputs import OverwriteError, check_output, for_proposals, output_format
from workbench.io.parsing import formats
from workbench.io.scheme_file import scheme_file_for, write_scheme_file
from workbench.io.write.earlier_work import PREDICTED, check_nothing_lost
from workbench.io.write.export import export_set, to_record, write_records

SECOND_OBJECT = "second_object"
FLAG = "flag"
_FIT_COLUMNS = {
    *("image", "landmark", "x", "y", "frame", "object", "scale", "aspect", "unit", "mirrored"),
    *("state", "status", "doubt", "radius90", SECOND_OBJECT, FLAG, PREDICTED),
}


class WrittenFit(NamedTuple):
    """A fit as it is written. The example's image is named from the output's folder."""

    example: Example
    columns: Mapping[str, Any]  # for the native table: a name to one value, or to one for each landmark


class ProposalFile:
    """A file for proposals. Making one refuses a wrong format or a person's work, before any is fitted."""

    def __init__(
        self, path: Path, format: str | None = None, inputs: Iterable[Path] = (), overwrite: bool = False
    ) -> None:
        self._path = path
        self._inputs = list(inputs)
        self._overwrite = overwrite
        self._format = for_proposals(output_format(path, format, preferred=formats()[0].name), path)
        if Holds.STATES not in self._format.holds:
            able = ", ".join(
                each.name for each in formats() if each.can_write() and Holds.STATES in each.holds
            )
            raise WorkbenchError(
                f"The format '{self._format.name}' cannot mark the points of {path.name} as proposals, so they"
                f" would pass for a person's. Write a format that can ({able}), accept the points in the window"
                f" or set their state to accepted, and then convert that file to '{self._format.name}'."
            )
        self._check()

    def check_images(self, frame_counts: Sequence[int]) -> None:
        """Refuse images, with these numbers of frames, that the format cannot hold together."""
        self._format.check_target(self._path, sum(count > 1 for count in frame_counts), len(frame_counts))

    def _check(self) -> None:
        check_output(self._path, self._inputs, self._overwrite, self._holds_only_proposals)

    def _holds_only_proposals(self, path: Path) -> bool:
        if not (self._format.native and _is_untouched_table(path)):
            check_nothing_lost(path, self._format)
        return True

    def write(self, scheme: Scheme, proposals: Iterable[WrittenFit]) -> list[str]:
        """Write the file, unless there are no proposals. Returns what the format could not hold."""
        folder = self._path.absolute().parent
        if not self._format.native:
            proposals = (_emptied(each, scheme) if _is_unseen(each) else each for each in proposals)
        if not self._format.streams:
            images = ImageSet(folder, scheme, tuple(each.example for each in proposals))
            return (
                export_set(images, self._path, self._format.name, overwrite=self._overwrite) if images else []
            )
        # The table's columns depend on all of its rows, which wait on disk meanwhile.
        with (
            explaining_write(self._path),
            scratch_folder(folder) as scratch,
            (scratch / "fits").open("w+b") as file,
        ):
            records = Spool[Record](file)
            for example, extra in proposals:
                columns = {name: _for_each_point(value, len(scheme)) for name, value in extra.items()}
                record = to_record(example, example.key.image, self._format)
                records.append(replace(record, columns=columns))
            if records:
                self._check()  # a person may have worked in the file during a long run
                with replacing(self._path) as draft:
                    write_records(self._format, draft, scheme, records)
                return self._save_scheme(scheme) if self._format.native else []
        return []

    def _save_scheme(self, scheme: Scheme) -> list[str]:
        """Put the scheme beside the table if that needs it. One that is in the way must not cost the fits."""
        try:
            if path := scheme_file_for(self._path, scheme, self._overwrite):
                write_scheme_file(scheme, path)
        except OverwriteError as error:
            return [f"The model's curves and measurements were not written: {error.reason}"]
        return []


def _is_unseen(proposal: WrittenFit) -> bool:
    """Whether its points are only where a tracked individual is expected, which no format but ours can say."""
    return FLAG in proposal.columns and proposal.columns["status"] == "not found"


def _emptied(proposal: WrittenFit, scheme: Scheme) -> WrittenFit:
    return WrittenFit(Example.blank(proposal.example.key, len(scheme)), {})


def _is_untouched_table(path: Path) -> bool:
    """Whether a table is as `write` leaves it. Unlike a full reading, this holds one row at a time."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            rows = csv.DictReader(file, delimiter="\t" if "\t" in file.readline() else ",")
            file.seek(0)
            return {"state", "radius90"} <= set(rows.fieldnames or ()) <= _FIT_COLUMNS and all(
                row["state"] in ("proposed", "unplaced") and None not in row for row in rows
            )
    except (OSError, UnicodeDecodeError, csv.Error):
        return False


def _for_each_point(value: Any, count: int) -> Any:
    return value if isinstance(value, np.ndarray) else [value] * count

"""Writing a model's points, in a file that says that they are a model's."""

import csv
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from workbench.contracts.formats import Format, Holds, Record
from workbench.data.example import Example
from workbench.data.files import explaining_write, relative_path, replacing, scratch_folder
from workbench.data.image_set import ImageSet
from workbench.data.images import read_header
from workbench.data.scheme import Scheme
from workbench.data.spool import Spool
from workbench.data.tracks import Tracks
from workbench.errors import WorkbenchError
from workbench.io.outputs import OverwriteError, check_output, for_proposals, output_format
from workbench.io.parsing import formats
from workbench.io.read.reading import may_state_spacing, with_spacing
from workbench.io.scheme_file import scheme_file_for, write_scheme_file
from workbench.io.write.dataframe import as_dataframe, native_format
from workbench.io.write.earlier_work import PREDICTED, check_nothing_lost
from workbench.io.write.export import export_set, to_record, write_records

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("workbench")

SECOND_OBJECT = "second_object"
FLAG = "flag"
_FIT_COLUMNS = {
    *("image", "landmark", "x", "y", "frame", "object", "scale", "aspect", "unit", "mirrored"),
    *("state", "status", "doubt", "radius90", "likelihood", SECOND_OBJECT, FLAG, PREDICTED),
}


class WrittenFit(NamedTuple):
    """A fit as it is written: an example of proposed points, and what a table says of it besides."""

    example: Example
    status: str
    flag: str | None = None  # None unless it was tracked
    second_object: bool | None = None  # None unless one object was asked for
    predicted: str = ""  # its class, if the model knows any


class ProposalFile:
    """A file for proposals. Making one refuses a wrong format or a person's work, before any is fitted."""

    def __init__(
        self, path: Path, format: str | None = None, inputs: Iterable[Path] = (), overwrite: bool = False
    ) -> None:
        self._path = path
        self._inputs = list(inputs)
        self._overwrite = overwrite
        self._format = for_proposals(output_format(path, format, preferred=native_format().name), path)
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

    def check_images(self, videos: Mapping[Path, int], files: int) -> None:
        """Refuse so many files if the format cannot hold them. `videos` are those with frames, and how many."""
        self._format.check_target(self._path, len(videos), files)
        for video, frames in videos.items():
            self._format.check_video(video, frames)

    def _check(self) -> None:
        check_output(self._path, self._inputs, self._overwrite, self._holds_only_proposals)

    def _holds_only_proposals(self, path: Path) -> bool:
        if not (self._format.native and _is_table_of_fits(path)):
            check_nothing_lost(path, self._format)
        return True

    def write(self, scheme: Scheme, proposals: Iterable[WrittenFit]) -> list[str]:
        """Write the file, unless there are no proposals. Returns what the format could not hold.

        Their images are named from the file's folder.
        """
        folder = self._path.absolute().parent
        proposals = _with_scales(folder, proposals)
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
            for each in proposals:
                records.append(_record(each, self._format))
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
    return proposal.flag is not None and proposal.status == "not found"


def _emptied(proposal: WrittenFit, scheme: Scheme) -> WrittenFit:
    return WrittenFit(Example.blank(proposal.example.key, len(scheme)), "")


def _is_table_of_fits(path: Path) -> bool:
    """Whether a table has only what `write` puts in one. Unlike a full reading, this holds one row at a time."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            rows = csv.DictReader(file, delimiter="\t" if "\t" in file.readline() else ",")
            file.seek(0)
            return {"state", "radius90"} <= set(rows.fieldnames or ()) <= _FIT_COLUMNS and all(
                row["state"] in ("proposed", "unplaced") and None not in row for row in rows
            )
    except (OSError, UnicodeDecodeError, csv.Error):
        return False


def _record(fit: WrittenFit, format: Format) -> Record:
    example = fit.example
    count = len(example.points)
    columns: dict[str, Any] = {}
    if fit.status:
        columns["status"] = [fit.status] * count
        columns["doubt"] = [example.doubt] * count
        columns["radius90"] = example.radii
        columns["likelihood"] = example.likelihoods
    if fit.flag is not None:
        columns[FLAG] = [fit.flag] * count
    if fit.second_object is not None:
        columns[SECOND_OBJECT] = ["yes" if fit.second_object else ""] * count
    if fit.predicted:
        columns[PREDICTED] = [fit.predicted] * count
    return replace(to_record(example, example.key.image, format), columns=columns)


def _with_scales(root: Path, fits: Iterable[WrittenFit]) -> Iterator[WrittenFit]:
    """The fits, with the size of a pixel where their images state it."""
    for image, own in groupby(fits, lambda fit: fit.example.key.image):
        header = None
        with suppress(WorkbenchError):  # an image that was given as an array has no file
            header = read_header(root / image) if may_state_spacing(image) else None
        for fit in own:
            yield fit._replace(example=with_spacing(fit.example, header))


def fits_of(tracks: Tracks) -> Iterator[WrittenFit]:
    """The fit of each individual in each frame where it has one."""
    for at in tracks.fitted():
        yield WrittenFit(tracks.example(*at), tracks.status[at], tracks.flag[at], None, tracks.predicted[at])


def fits_as_dataframe(root: Path, scheme: Scheme, fits: Iterable[WrittenFit]) -> "pd.DataFrame":
    """The native table of fits whose images are named from `root`."""
    format = native_format()
    return as_dataframe(scheme, [_record(each, format) for each in _with_scales(root, fits)])


def save_fits(
    root: Path, scheme: Scheme, fits: Iterable[WrittenFit], path: Path, format: str | None, overwrite: bool
) -> None:
    """Write fits whose images are named from `root`, and log what the format could not hold."""
    target = ProposalFile(path, format, overwrite=overwrite)
    fits = list(fits)
    images = {each.example.key.image for each in fits}
    frames = {each.example.key[:2] for each in fits}
    target.check_images(Counter(root / image for image, frame in frames if frame), len(images))
    names = {image: relative_path(root / image, path.absolute().parent) for image in images}

    def renamed(fit: WrittenFit) -> WrittenFit:
        key = fit.example.key
        return fit._replace(example=replace(fit.example, key=key._replace(image=names[key.image])))

    for loss in target.write(scheme, map(renamed, fits)):
        log.warning("%s", loss)

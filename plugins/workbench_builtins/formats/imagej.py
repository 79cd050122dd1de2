"""ImageJ's Results table and its saved selections, which count slices rather than name images."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from workbench.api import AnnotationFile, BadRecord, Format, Point, Record, Row, is_image, natural_order
from workbench_builtins.formats.columns import IMAGE_COLUMNS, TABLES, numbered_rows
from workbench_builtins.formats.marks import Mark, name_after_file, with_marks

MAX_UNPACKED = 512 << 20  # bytes of a RoiSet.zip, as of any annotation file

_AXES = {"ch": "channel", "slice": "slice", "frame": "time"}
_SUMMARIES = {"Mean", "SD", "Min", "Max"}
_EXTENTS = ("area", "perim.", "length", "feret", "major")  # a point has none of these
_AUTOMATIC_NAME = re.compile(r"[0-9]+(-[0-9]+)+")  # the ROI Manager names a selection by its place


class _Place(NamedTuple):
    image: str
    plane: tuple[tuple[str, int], ...]  # each axis of the stack that is given, and the place on it from 0
    in_series: bool = False  # `image` is one picture of a series that was opened as a stack

    def record(self, where: str) -> Record:
        """A record with no points yet."""
        plane = dict(self.plane)
        return Record(self.image, where=where, frame=plane.get("time") or plane.get("slice", 0), plane=plane)


class _Click(NamedTuple):
    point: Point
    selection: str
    counter: int
    where: str


def _records(clicks: dict[_Place, list[_Click]]) -> Iterator[Record]:
    """An object for each selection of several points, or one from all the selections of a single point."""
    crowds = [own for own in clicks.values() if len(own) > 1]
    # Names or counters identify the points only if they differ among the points of every slice.
    by_name = bool(crowds) and all(
        len({_given_name(each.selection) for each in own} - {""}) == len(own) for own in crowds
    )
    by_counter = bool(crowds) and all(len({each.counter for each in own}) == len(own) for own in crowds)

    def mark(click: _Click) -> Mark:
        number = str(click.counter + 1) if by_counter else ""
        return Mark(_given_name(click.selection) if by_name else number, click.point)

    for place, own in clicks.items():
        objects = defaultdict(list)
        for click in own:
            objects[click.selection].append(click)
        if len(objects) in (1, len(own)):
            objects = defaultdict(list, {"": own})
        for selection, members in objects.items():
            record = replace(place.record(members[0].where), object=_given_name(selection))
            yield with_marks(record, list(map(mark, members)))


def _on_their_pictures(
    file: AnnotationFile, clicks: dict[_Place, list[_Click]]
) -> dict[_Place, list[_Click]]:
    """The clicks, with each slice of a series of pictures turned into its picture.

    ImageJ labels all the points of a selection with the picture that was showing. So if one picture's name comes
    with several slices, it is the slices that tell where the points are.
    """
    planes = defaultdict(set)
    for place in clicks:
        if place.image and (place.in_series or file.frame_count(place.image) == 1):
            planes[place.image].add(place.plane)
    misleading = next((image for image, own in planes.items() if len(own - {()}) > 1), None)
    series = _series_with(file, misleading) if misleading else []
    moved: dict[_Place, list[_Click]] = defaultdict(list)
    for place, own in clicks.items():
        if place.image in planes:
            number = max((number for _, number in place.plane), default=None)
            if misleading and number is not None and number >= len(series):
                raise file.refusal(
                    f"has points on slice {number + 1}, and {misleading} is one of {len(series)} pictures"
                )
            place = _Place(series[number] if misleading and number is not None else place.image, ())
        moved[place] += own
    if misleading:
        file.notes.append(
            f"The slices of {file.path.name} are taken as the pictures from {Path(series[0]).name} onwards."
        )
    return moved


def _series_with(file: AnnotationFile, image: str) -> list[str]:
    """The pictures in an image's folder, in the order in which ImageJ opens them as a sequence."""
    path = file.image_path(image)
    folder = path.absolute().parent.iterdir() if path else ()
    pictures = (str(each) for each in folder if is_image(each) and not each.name.startswith("."))
    return sorted(pictures, key=natural_order)


def _given_name(selection: str) -> str:
    name = selection.partition(":")[0]
    return "" if _AUTOMATIC_NAME.fullmatch(name) else name


class ImageJ(Format):
    """ImageJ's Results table of measured points."""

    name = "imagej"
    suffixes = (*TABLES, ".xls")  # older versions give that name to tab-separated text
    partial = True
    calibrated = "usually"

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the table has ImageJ's headings, and no column of images."""

        def is_results(cells: list[str]) -> bool:
            marked = not cells[0] or not {"slice", "frame", "label", "area"}.isdisjoint(cells)
            placed = {"x", "y"} <= {*cells} or {"area", "bx", "by"} <= {*cells}
            return marked and placed and {*IMAGE_COLUMNS}.isdisjoint(cells)

        return not file.data.startswith(b"\xd0\xcf") and file.header(is_results) is not None

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for the points of each slice, or of each selection there."""
        header = file.header(lambda cells: {"x", "y"} <= {*cells})
        if header is None:
            raise file.unrelated("lacks the X and Y columns of an ImageJ table of points")
        at = {cell.casefold(): index for index, cell in enumerate(header.cells)}
        if "z" in at:
            raise file.three_dimensional()
        # The Summarize command adds rows for the mean and its like.
        measured = (
            row for row in file.rows(header) if not _SUMMARIES & {row.cell(0), row.cell(at.get("label"))}
        )
        rows = numbered_rows(file, measured, at.get(""))
        if file.options.format != self.name and _measures_regions(file, at, rows):
            raise file.unrelated(
                "measures regions, so its X and Y are the centroids of particles and not landmarks"
                " (--from imagej reads them all the same)"
            )
        clicks = defaultdict(list)
        spoilt = set()
        for row in rows:
            place = None
            try:
                place, selection = _place(file, at, row)
                if len(row.cells) > header.width:
                    raise BadRecord(f"the row has {len(row.cells)} cells under {len(header.cells)} headings")
                point = file.point(row.cell(at["x"]), row.cell(at["y"]))
                counter = file.count(row.cell(at.get("counter")) or "0", "the counter")
                clicks[place].append(_Click(point, selection, counter, f"line {row.line}"))
            except BadRecord as error:
                file.report(f"line {row.line}", error)
                spoilt.add(place)
        sound = {place: own for place, own in clicks.items() if place not in spoilt}
        return name_after_file(file, list(_records(_on_their_pictures(file, sound))))


def _measures_regions(file: AnnotationFile, at: dict[str, int], rows: list[Row]) -> bool:
    """Whether the rows have extents. Some versions give every point the area of one pixel."""
    for name in at.keys() & _EXTENTS:
        cells = {row.cell(at[name]) for row in rows}
        extents = {file.number(cell) for cell in cells if re.fullmatch(r"[0-9]{1,9}([.,][0-9]+)?", cell)}
        if len(extents - {0}) > 1 or max(extents, default=0) > 1:
            return True
    return False


def _place(file: AnnotationFile, at: dict[str, int], row: Row) -> tuple[_Place, str]:
    """Where a row's point is, and what its label says of its selection."""
    columns = {axis: row.cell(at.get(name)) for name, axis in _AXES.items()}
    plane = tuple((axis, file.count(cell, f"the {axis}") - 1) for axis, cell in columns.items() if cell)
    if any(number < 0 for _, number in plane):
        raise BadRecord("slices count from 1")
    # A label is the window's title, then perhaps a selection's name and the slice's own.
    title, *rest = re.split(r":(?![\\/])", row.cell(at.get("label")))
    if rest and (is_image(rest[-1]) or file.has_image(rest[-1])) and file.frame_count(title) < 2:
        return _Place(rest[-1], plane, in_series=True), ":".join(rest[:-1])
    if is_image(title) or file.has_image(title):
        return _Place(title, plane), ":".join(rest)
    return _Place("", plane), ":".join(rest) or title


class Roi(Format):
    """ImageJ's point selections, alone or in a RoiSet.zip. Its lines and outlines come as curves."""

    name = "roi"
    suffixes = (".roi", ".zip")
    partial = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file is a selection, or an archive of them."""
        if file.path.suffix.lower() == ".roi":
            return True
        try:
            with zipfile.ZipFile(file.path) as archive:
                return any(name.lower().endswith(".roi") for name in archive.namelist())
        except (zipfile.BadZipFile, ValueError, NotImplementedError):
            return False

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for the points of each slice, or of each selection there."""
        from roifile import ROI_TYPE

        lines = (ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE, ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND)
        clicks = defaultdict(list)
        curves = defaultdict(list)
        for name, roi in _selections(file).items():
            image = name if file.has_image(name) else ""
            points = roi.coordinates().tolist() if roi.roitype in (ROI_TYPE.POINT, *lines) else []
            if roi.roitype != ROI_TYPE.POINT:
                curves[_Place(image, () if file.frame_count(image) == 1 else _plane(roi))].append(points)
                continue
            for index, point in enumerate(points):
                page = 0 if roi.counter_positions is None else int(roi.counter_positions[index])
                counter = 0 if roi.counters is None else int(roi.counters[index])
                place = _Place(image, (("page", page - 1),) if page else _plane(roi))
                clicks[place].append(_Click(point, "" if image else name, counter, name))
        records = list(_records(_on_their_pictures(file, clicks)))
        for record in records:
            traced = curves.pop(_Place(record.image, tuple(record.plane.items())), ())
            record.curves = [curve for curve in traced if curve]
            if "page" in record.plane:  # it already counts through channels, slices and times
                record.frame = record.plane.pop("page")
        return name_after_file(file, records)


def _selections(file: AnnotationFile) -> dict[str, Any]:
    """The file's selections, by name."""
    from roifile import ImagejRoi

    data = file.data
    try:
        if file.path.suffix.lower() != ".zip":
            return {"": ImagejRoi.frombytes(data)}
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [
                each
                for each in archive.infolist()
                if re.fullmatch(r"(?i)[^/.][^/]*\.roi", each.filename.rpartition("/")[2])
            ]
            if sum(member.file_size for member in members) > MAX_UNPACKED:
                raise ValueError(f"it unpacks past the limit of {MAX_UNPACKED >> 20} MB")
            return {
                each.filename[: -len(".roi")].rpartition("/")[2]: ImagejRoi.frombytes(archive.read(each))
                for each in members
            }
    except Exception as error:  # the archive and roifile each have their own
        raise file.refusal(f"cannot be read as ImageJ's selections: {error}") from error


def _plane(roi: Any) -> tuple[tuple[str, int], ...]:
    """Where in a stack a selection is. ImageJ counts from 1, and leaves 0 for anywhere."""
    if roi.position > 0:
        return (("page", roi.position - 1),)
    places = {"channel": roi.c_position, "slice": roi.z_position, "time": roi.t_position}
    return tuple((axis, number - 1) for axis, number in places.items() if number > 1)

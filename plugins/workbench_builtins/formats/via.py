"""The VGG Image Annotator's regions, as its versions 1 and 2 save them in CSV or JSON."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from pydantic import BaseModel, Json, TypeAdapter, ValidationError

from workbench.api import AnnotationFile, BadRecord, Format, Record
from workbench_builtins.formats.columns import TABLES, check_not_summary
from workbench_builtins.formats.marks import NAME_COLUMNS, OBJECT_COLUMNS, Mark, with_marks

_JSON: TypeAdapter[Any] = TypeAdapter(Json[dict[str, Any]])


class _ViaShape(BaseModel):
    name: Literal["", "point", "polyline", "polygon", "rect", "circle", "ellipse"] = ""
    cx: float | None = None
    cy: float | None = None
    all_points_x: list[float] = []
    all_points_y: list[float] = []


class _Region(BaseModel):
    shape_attributes: _ViaShape
    region_attributes: dict[str, Any] = {}


class _ViaImage(BaseModel):
    filename: str
    regions: list[_Region] | dict[int, _Region] = []  # version 1 numbers them
    file_attributes: dict[str, Any] = {}

    def in_order(self) -> list[_Region]:
        """The regions in the order in which they were drawn."""
        return (
            self.regions
            if isinstance(self.regions, list)
            else [self.regions[n] for n in sorted(self.regions)]
        )


def _heading(cell: str) -> str:
    return cell.casefold().removeprefix("#").replace(" ", "_")


def _is_header(cells: list[str]) -> bool:
    return {"filename", "region_shape_attributes"} <= set(map(_heading, cells))


class Via(Format):
    """The VGG Image Annotator's points. An attribute may name them, and its lines and outlines come as curves."""

    name = "via"
    suffixes = (*TABLES, ".json")
    partial = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file has VIA's word for a shape."""
        if file.path.suffix.lower() == ".json":
            return '"shape_attributes"' in file.text and '"filename"' in file.text
        return file.header(_is_header) is not None

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """A record for the points of each image, or of each object there."""
        images = dict(_from_json(file) if file.path.suffix.lower() == ".json" else _from_table(file))
        clicks = [
            [each for each in image.in_order() if each.shape_attributes.name == "point"]
            for image in images.values()
        ]
        owner = _attribute(clicks, OBJECT_COLUMNS)
        if all(len(_values(own, owner)) == len(own) for own in clicks):
            owner = ""  # it numbers the points, and not the objects
        others = dict.fromkeys(name for own in clicks for each in own for name in each.region_attributes)
        # Of the attributes, the one that best tells an image's points apart names them.
        label = max(
            (name for name in others if name != owner),
            key=lambda name: (
                sum(len(_values(own, name)) for own in clicks),
                name.casefold() in NAME_COLUMNS,
            ),
            default="",
        )
        for (where, image), own in zip(images.items(), clicks, strict=True):
            with file.record(where):
                yield from _records(where, image, own, label, owner)


@contextmanager
def _checking() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadRecord(f"{'/'.join(map(str, fault['loc'])) or 'a cell'}: {fault['msg']}") from error


def _from_json(file: AnnotationFile) -> Iterator[tuple[str, _ViaImage]]:
    """Each image of an export or a whole project, with its place in the file."""
    whole = _JSON.validate_python(file.text)
    entries = TypeAdapter(dict[str, Any]).validate_python(whole.get("_via_img_metadata", whole))
    for number, entry in enumerate(entries.values(), 1):
        with file.record(where := f"image {number}"), _checking():
            yield where, _ViaImage.model_validate(entry)


def _from_table(file: AnnotationFile) -> Iterator[tuple[str, _ViaImage]]:
    """Each image of a table, which has a row a region, with its first line."""
    header = file.header(_is_header)
    if header is None:
        raise file.refusal("lacks the filename and region_shape_attributes columns of a VIA table")
    at = {_heading(cell): index for index, cell in enumerate(header.cells)}
    by_image = defaultdict(list)
    for row in file.rows(header):
        by_image[row.cell(at["filename"])].append(row)
    for name, rows in by_image.items():
        regions: dict[int, Any] = {}
        problems = len(file.problems)
        for row in rows:
            with file.record(f"line {row.line}"), _checking():
                check_not_summary(file, row.cell(0))
                if not row.cell(at["region_shape_attributes"]) or len(row.cells) > header.width:
                    raise BadRecord("the row's cells do not match the headings")
                labels, shape, attributes = (
                    _JSON.validate_python(row.cell(at.get(column)) or "{}")
                    for column in ("file_attributes", "region_shape_attributes", "region_attributes")
                )
                number = file.count(row.cell(at.get("region_id")) or str(len(regions)), "the region")
                if number in regions:
                    raise BadRecord(f"{name} has the region {number} twice")
                regions[number] = _Region(shape_attributes=shape, region_attributes=attributes)
        if len(file.problems) == problems:
            yield f"line {rows[0].line}", _ViaImage(filename=name, regions=regions, file_attributes=labels)


def _text(value: object) -> str:
    """An attribute's value. That of a set of check boxes is a dictionary of those that are ticked."""
    if isinstance(value, dict):
        return ", ".join(name for name, is_ticked in value.items() if is_ticked)
    return "" if value is None else str(value).strip()


def _values(regions: list[_Region], attribute: str) -> set[str]:
    return {_text(each.region_attributes.get(attribute)) for each in regions}


def _attribute(clicks: list[list[_Region]], names: tuple[str, ...]) -> str:
    """The first attribute of any point that has one of `names`, in any case; or nothing."""
    given = (name for own in clicks for each in own for name in each.region_attributes)
    return next((name for name in given if name.casefold() in names), "")


def _records(where: str, image: _ViaImage, clicks: list[_Region], label: str, owner: str) -> list[Record]:
    marks = defaultdict(list)
    for region in clicks:
        shape = region.shape_attributes
        if shape.cx is None or shape.cy is None:
            raise BadRecord("a point lacks its cx or its cy")
        name, individual = (_text(region.region_attributes.get(attribute)) for attribute in (label, owner))
        marks[individual].append(Mark(name, (shape.cx, shape.cy)))
    labels = {name: _text(value) for name, value in image.file_attributes.items()}
    records = []
    for individual, own in marks.items():
        record = Record(
            image.filename, where=where, object=individual if len(marks) > 1 else "", labels=labels
        )
        for region in image.in_order():
            shape = region.shape_attributes
            is_own = len(marks) == 1 or _text(region.region_attributes.get(owner)) == individual
            if is_own and shape.all_points_x and len(shape.all_points_x) == len(shape.all_points_y):
                record.curves.append(list(zip(shape.all_points_x, shape.all_points_y, strict=True)))
        records.append(with_marks(record, own))
    return records

"""The point tables of ImageJ and napari, which count slices rather than name images."""

import re
from collections.abc import Callable, Iterator

from workbench.api import AnnotationFile, BadRecord, Format, Record, Row, is_image
from workbench_builtins.formats.columns import IMAGE_COLUMNS, TABLES


def _by_slice(
    file: AnnotationFile, header: Row, x: int, y: int, place: Callable[[Row], tuple[str, int]]
) -> Iterator[Record]:
    """A record for each (image, frame), whose points are known only by their order."""
    records: dict[tuple[str, int], Record] = {}
    spoilt = set()
    for row in file.rows(header):
        key = None
        try:
            key = place(row)
            if len(row.cells) > header.width:
                raise BadRecord(f"the row has {len(row.cells)} cells under {len(header.cells)} headings")
            record = records.setdefault(key, Record(key[0], where=f"line {row.line}", frame=key[1]))
            record.points.append(file.point(row.cell(x), row.cell(y)))
        except BadRecord as error:
            file.report(f"line {row.line}", error)
            spoilt.add(key)
    return (record for key, record in records.items() if key not in spoilt)


class ImageJ(Format):
    """ImageJ's Results table, of points measured in pixels."""

    name = "imagej"
    suffixes = (*TABLES, ".xls")  # older versions give that name to tab-separated text

    def sniff(self, file: AnnotationFile) -> bool:
        def is_results(cells: list[str]) -> bool:
            marked = not cells[0] or {"slice", "frame", "label"} & {*cells}
            return bool({"x", "y"} <= {*cells} and marked and {*IMAGE_COLUMNS}.isdisjoint(cells))

        return not file.data.startswith(b"\xd0\xcf") and file.header(is_results) is not None

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        header = file.header(lambda cells: {"x", "y"} <= {*cells})
        if header is None:
            raise file.refusal("lacks the X and Y columns of an ImageJ table")
        at = {cell.casefold(): index for index, cell in enumerate(header.cells)}
        if "z" in at:
            raise file.three_dimensional()

        def place(row: Row) -> tuple[str, int]:
            number = file.count(row.cell(at.get("frame", at.get("slice"))) or "1", "the slice")
            if number < 1:
                raise BadRecord("slices count from 1")
            # A label is the window's title, then perhaps a selection's name and the slice's own.
            title, *rest = re.split(r":(?![\\/])", row.cell(at.get("label")))
            if rest and not is_image(title) and (is_image(rest[-1]) or file.has_image(rest[-1])):
                return rest[-1], 0
            return title if is_image(title) or file.has_image(title) else "", number - 1

        return _by_slice(file, header, at["x"], at["y"], place)


class NapariPoints(Format):
    """A napari Points layer saved as CSV."""

    name = "napari"
    suffixes = TABLES

    def sniff(self, file: AnnotationFile) -> bool:
        return (
            file.header(lambda cells: {"axis-0", "axis-1"} <= {*cells} and "shape-type" not in cells)
            is not None
        )

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        header = file.header(lambda cells: {"axis-0", "axis-1"} <= {*cells})
        if header is None:
            raise file.refusal("lacks the axis-0 and axis-1 columns of a napari Points layer")
        at = {cell.casefold(): index for index, cell in enumerate(header.cells)}
        *stack, y, x = (at[name] for name in sorted(at) if re.fullmatch(r"axis-[0-9]", name))
        if len(stack) > 1:
            raise file.three_dimensional()

        def place(row: Row) -> tuple[str, int]:
            if stack and file.number(row.cell(stack[0])) % 1 > 0:
                raise file.three_dimensional()
            return "", file.count(row.cell(stack[0]), "the slice") if stack else 0

        return _by_slice(file, header, x, y, place)

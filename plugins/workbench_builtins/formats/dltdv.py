"""The xypts table of DLTdv and Argus: a row a frame, and two columns for each point in each camera."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from workbench.api import AnnotationFile, BadRecord, Format, Record, Row, Scheme, State, natural_order
from workbench_builtins.formats.columns import FRAME_COLUMNS, IMAGE_COLUMNS, TABLES, VIDEO_COLUMNS

_COLUMN = re.compile(r"(?P<point>.+)[_ ]cam[_ ]?(?P<camera>[0-9]{1,4})[_ ](?P<axis>[xy])", re.IGNORECASE)


def _is_header(cells: list[str]) -> bool:
    """Whether there are columns of points in cameras. With one of images or frames too, it is a wide table."""
    is_wide = not {*IMAGE_COLUMNS, *VIDEO_COLUMNS, *FRAME_COLUMNS, "frame"}.isdisjoint(cells)
    return sum(bool(_COLUMN.fullmatch(cell)) for cell in cells) > 1 and not is_wide


class Dltdv(Format):
    """The xypts table of DLTdv or Argus. Each camera is a set of points."""

    name = "dltdv"
    suffixes = TABLES
    seeks_by_time = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the headings are such as pt1_cam1_X."""
        return file.header(_is_header) is not None

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """A record for each frame in which the camera has a point."""
        header = file.header(_is_header)
        if header is None:
            raise file.refusal("has no header with columns such as pt1_cam1_X")
        cameras: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
        for index, cell in enumerate(header.cells):
            if match := _COLUMN.fullmatch(cell):
                axes = cameras[f"cam{int(match['camera'])}"][match["point"]]
                if axes.setdefault(match["axis"].lower(), index) != index:
                    raise file.refusal(f"has two columns called {cell}")
        rows = list(file.rows(header))
        camera = _camera(file, cameras, rows)
        if lone := [name for name, axes in cameras[camera].items() if len(axes) < 2]:
            raise file.refusal(f"lacks the x or the y column of {lone[0]}")
        _check_offsets(file, camera)
        names = list(cameras[camera])
        # pt1, pt2 and so on go in counting order, however the columns lie.
        if len({name.rstrip("0123456789") for name in names}) == 1:
            names.sort(key=natural_order)
        file.scheme = Scheme(names=tuple(names))
        columns = [cameras[camera][name] for name in names]
        if file.on_images and not file.options.flip_y:
            file.notes.append(
                f"{file.path.name} was read as DLTdv 8 writes it. If it is from DLTdv 7 or Argus, y counts from the"
                " bottom: say --flip-y."
            )
        for frame, row in zip(_frames(file, header, rows), rows, strict=True):
            with file.record(where := f"line {row.line}"):
                if not len(row.cells) <= len(header.cells) <= row.width:
                    raise BadRecord(f"the row has {row.width} cells under {len(header.cells)} headings")
                points = [file.point(row.cell(axes["x"]), row.cell(axes["y"])) for axes in columns]
                if np.isfinite(points).any():
                    # A point that nobody marked is not known to be hidden.
                    states = [State.UNPLACED if np.isnan(x) else State.PLACED for x, _ in points]
                    yield Record("", points, where, states=states, frame=frame)


def _camera(file: AnnotationFile, cameras: dict[str, dict[str, dict[str, int]]], rows: list[Row]) -> str:
    """The camera to read. The file does not say which video is whose, so the user must choose among several."""
    if file.options.point_set:
        return file.choose_point_set(list(cameras))

    def is_used(points: dict[str, dict[str, int]]) -> bool:
        columns = [column for axes in points.values() for column in axes.values()]
        return any(row.cell(column)[-1:].isdigit() for row in rows for column in columns)

    used = [name for name, points in cameras.items() if is_used(points)] or list(cameras)[:1]
    if len(used) > 1:
        cause = f"has the cameras {', '.join(used)}; choose one with --point-set, and its video with --images"
        raise file.refusal(cause, "point_set")
    return used[0]


def _check_offsets(file: AnnotationFile, camera: str) -> None:
    """Refuse a camera whose frames were shifted against the rows, to bring it in step with the first."""
    path = file.path.with_name(file.path.name.replace("xypts", "offsets"))
    if camera == "cam1" or path == file.path or not path.is_file():
        return
    column = int(camera.removeprefix("cam")) - 1
    rows = list(AnnotationFile(path, file.options).rows())[1:]
    if any(re.search("[1-9]", row.cell(column)) for row in rows):
        raise file.refusal(f"has rows that are not the frames of {camera}, which {path.name} shifts")


def _frames(file: AnnotationFile, header: Row, rows: list[Row]) -> list[int]:
    """The frame of each filled row. An empty row is a frame too, unless the file writes NaN for an unmarked point."""
    if any(cell.casefold() == "nan" for row in rows for cell in row.cells):
        return list(range(len(rows)))
    lines = [] if file.path.suffix.lower() == ".xlsx" else re.split(r"\r\n?|\n", file.text)
    blank = np.array(
        [number for number, text in enumerate(lines, 1) if number > header.line and not text.strip(" ")]
    )
    return [row.line - header.line - 1 - int(blank.searchsorted(row.line)) for row in rows]

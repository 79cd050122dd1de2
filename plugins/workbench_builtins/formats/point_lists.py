"""Plain lists of points that belong to one image each: .pts, .asf and .tem."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path, PureWindowsPath
from typing import ClassVar

from workbench.api import AnnotationFile, BadRecord, Contour, Format, Holds, Record, Scheme

Line = tuple[int, str]


def _content(file: AnnotationFile) -> list[Line]:
    """The numbered lines that are not comments."""
    lines = [(number, text) for number, text in file.lines() if not text.startswith(("#", "//"))]
    if not lines:
        raise file.refusal("is empty")
    return lines


def _points(
    file: AnnotationFile, lines: list[Line], count: int, columns: slice = slice(None)
) -> Record | None:
    """A record of the image that the file is named after, from `count` lines of coordinates."""
    record = Record(file.path.stem)
    for number, text in lines:
        with file.record(f"line {number}"):
            record.points.append(file.point(*text.split()[columns]))
        if file.problems:
            return None
    if len(lines) != count:
        file.report("", f"{count} points are announced, but {len(lines)} follow")
        return None
    return record


class Pts(Format):
    """iBUG and 300-W .pts files, which count pixels from 1."""

    name = "pts"
    display_name = "iBUG .pts files"
    suffixes = (".pts",)
    per_image = True
    first_pixel = 1

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """The one record, between the braces."""
        lines = _content(file)
        count = re.search(r"(?i)n_points\s*:\s*(\S+)", file.text)
        start = next((index for index, (_, text) in enumerate(lines) if text.endswith("{")), None)
        if count is None or start is None:
            raise file.refusal("lacks the n_points line and the braces of a .pts file")
        stop = next((index for index, (_, text) in enumerate(lines) if text.startswith("}")), len(lines))
        body = lines[start + 1 : stop]
        if body and all(len(text.split()) == 3 for _, text in body):
            raise file.three_dimensional()
        if record := _points(file, body, file.count(count[1], "n_points")):
            yield record

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        """Write the one record."""
        body = "".join(f"{x:.6f} {y:.6f}\n" for x, y in records[0].points)
        path.write_text(f"version: 1\nn_points: {len(scheme)}\n{{\n{body}}}\n", encoding="utf-8")


class Asf(Format):
    """Shape files of the IMM faces and the AAM-API, with their paths."""

    name = "asf"
    display_name = "IMM .asf files"
    suffixes = (".asf",)
    per_image = True
    relative = True
    holds = Holds.PATHS

    OPEN: ClassVar = 4  # the bit of a point's type that leaves its path open
    MAX_SHARE: ClassVar = 10  # of the image's size; a coordinate past it must be in pixels

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """The one record, with the paths that its points belong to."""
        first, *lines = _content(file)
        count = file.count(first[1], "the number of points")
        body = [line for line in lines if re.match(r"[0-9]+\s+[0-9]+(\s+\S+){5}", line[1])]
        if not (record := _points(file, body, count, slice(2, 4))):
            return
        if any(abs(value) > self.MAX_SHARE for point in record.points for value in point):
            raise file.refusal("has coordinates that are not shares of the image's width and height")
        # Files are copied and renamed along with their images, and the last line then goes stale.
        if lines and lines[-1] not in body and not file.has_image(record.image):
            host = lines[-1][1]
            record.image = host if file.has_image(host) else PureWindowsPath(host).name
        names = Scheme.numbered(count).names
        paths = []
        for _, group in groupby(zip(names, body, strict=True), lambda each: each[1][1].split()[0]):
            members = list(group)
            closed = not file.count(members[0][1][1].split()[1], "the type") & self.OPEN
            if len(members) > 1:
                paths.append(Contour(landmarks=tuple(name for name, _ in members), closed=closed))
        file.scheme = Scheme(names=names, paths=tuple(paths))
        yield record

    @classmethod
    def keeps_path(cls, scheme: Scheme, path: Contour) -> bool:
        """A path is a run of consecutive points, which no other path shares."""
        first = scheme.index[path.landmarks[0]] if path.landmarks else 0
        others = {name for each in scheme.paths if each is not path for name in each.landmarks}
        consecutive = path.landmarks == scheme.names[first : first + len(path.landmarks)]
        return consecutive and others.isdisjoint(path.landmarks)

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        """Write the one record. A point on no path is a path of its own."""
        owners = {
            name: each for each in scheme.paths if self.keeps_path(scheme, each) for name in each.landmarks
        }
        lines = ["# number of model points", str(len(scheme)), "", "# path, type, x, y, point, from, to"]
        for number, (_, names) in enumerate(groupby(scheme.names, lambda name: owners.get(name, name))):
            run = [scheme.index[name] for name in names]
            owner = owners.get(scheme.names[run[0]])
            closed = owner is not None and owner.closed
            chain = [run[-1 if closed else 0], *run, run[0 if closed else -1]]
            for before, index, after in zip(chain, run, chain[2:], strict=False):
                x, y = records[0].points[index]
                lines.append(
                    f"{number}\t{0 if closed else self.OPEN}\t{x:.8f}\t{y:.8f}\t{index}\t{before}\t{after}"
                )
        path.write_text("\n".join([*lines, "", "# host image", records[0].image, ""]), encoding="utf-8")


class Tem(Format):
    """WebMorph and Psychomorph templates, with their lines."""

    name = "tem"
    suffixes = (".tem",)
    per_image = True
    holds = Holds.PATHS

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """The one record, with its lines as paths."""
        first, *lines = _content(file)
        count = file.count(first[1], "the number of points")
        if lines and all(len(text.split()) == 3 for _, text in lines[:count]):
            raise file.three_dimensional()
        if not (record := _points(file, lines[:count], count)):
            return
        names = Scheme.numbered(count).names
        words = iter(word for _, text in lines[count:] for word in text.split())
        paths = []
        # A count of lines; then for each, whether it is closed, its length and its points.
        for _ in range(file.count(next(words, "0"), "the number of lines")):
            closed, length = (file.count(next(words, ""), "a line's header") for _ in range(2))
            members = [file.count(next(words, ""), "a line's point") for _ in range(length)]
            if max(members, default=0) >= count:
                raise BadRecord(f"a line goes through point {max(members)}, which is not there")
            loop = len(members) > 2 and members[0] == members[-1]
            if len(members) > 1:
                landmarks = tuple(names[index] for index in members[: -1 if loop else None])
                paths.append(Contour(landmarks=landmarks, closed=bool(closed) or loop))
        file.scheme = Scheme(names=names, paths=tuple(paths))
        yield record

"""StereoMorph's shape files, one an image."""

import math
import re
from collections.abc import Iterator

from workbench.api import AnnotationFile, BadRecord, Format, Point, Record


def _block(text: str, tag: str) -> str:
    """What lies between a tag and its end. The files look like XML, but do not quote their attributes."""
    start = re.search(rf"<{re.escape(tag)}(\s[^<>]*)?>", text)
    if start is None:
        return ""
    body, end, _ = text[start.end() :].partition(f"</{tag}>")
    if not end:
        raise BadRecord(f"<{tag}> does not end")
    return body.strip()


class StereoMorph(Format):
    """StereoMorph's shape files, with names, curves and scale."""

    name = "stereomorph"
    suffixes = (".txt",)
    per_image = True
    partial = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file begins as a shape file does."""
        return file.start.lstrip().startswith("<shapes")

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """The one record, from the landmarks in pixels."""
        landmarks = _block(file.text, "landmarks.pixel")
        if not landmarks and _block(file.text, "landmarks"):
            raise file.three_dimensional()
        names = []
        points = []
        for line in filter(str.strip, landmarks.splitlines()):
            words = line.split()
            names.append(" ".join(words[:-2]))
            points.append(file.point(*words[-2:]))
        scale = file.number(_block(file.text, "scaling"))
        unit = _block(file.text, "scaling.units")
        if points:
            yield Record(
                file.path.stem,
                points,
                names=names if all(names) else None,
                scale=scale if scale > 0 else None,
                unit=unit if scale > 0 and unit != "NA" else "",
                curves=_curves(file),
            )


def _curves(file: AnnotationFile) -> list[list[Point]]:
    """Each curve is a block of points under its own name."""
    curves = []
    for body in re.split(r"<[^<>]*>", _block(file.text, "curves.pixel")):
        points = [file.point(*line.split()) for line in body.splitlines() if line.strip()]
        if present := [point for point in points if not math.isnan(point[0])]:
            curves.append(present)
    return curves

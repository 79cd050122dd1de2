"""Morphologika's text file, whose sections have headings in square brackets."""

import math
import re
from collections import defaultdict

from workbench.api import AnnotationFile, BadRecord, Format, Record
from workbench_builtins.formats.tps_origin import follow_tps_beside

MISSING = 9999  # as both coordinates, it marks a gap

_HEADING = re.compile(r"\[\s*([A-Za-z]+)\s*\]\s*(.*)")


class Morphologika(Format):
    """Morphologika's specimens in two dimensions, with their names and labels."""

    name = "morphologika"
    suffixes = (".txt", ".mlk")

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file has Morphologika's headings."""
        return all(re.search(rf"(?i)\[\s*{name}\s*\]", file.start) for name in ("individuals", "landmarks"))

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for each specimen."""
        sections = _sections(file)
        count, landmarks, dimensions = (
            file.count(" ".join(text for _, text in sections[name]), f"[{name}]")
            for name in ("individuals", "landmarks", "dimensions")
        )
        if dimensions != 2:
            raise file.three_dimensional()
        lines = sections["rawpoints"]
        if len(lines) != count * landmarks or not lines:
            raise BadRecord(
                f"{count} specimens of {landmarks} points are announced, but {len(lines)} points follow"
            )
        names = [text for _, text in sections["names"]] or [str(number + 1) for number in range(count)]
        if len(names) != count:
            raise BadRecord(f"{count} specimens are announced, but {len(names)} are named")
        titles = [title for _, text in sections["labels"] for title in text.split()]
        values = [value for _, text in sections["labelvalues"] for value in text.split()]
        records = []
        for index, name in enumerate(names):
            own = lines[index * landmarks : (index + 1) * landmarks]
            with file.record(where := f"line {own[0][0]}"):
                points = [
                    file.point(*(text.split() if len(text.split()) > 1 else text.split(",")))
                    for _, text in own
                ]
                record = Record(
                    name, [(math.nan, math.nan) if x == y == MISSING else (x, y) for x, y in points], where
                )
                if len(values) == count * len(titles):
                    record.labels = dict(zip(titles, values[index * len(titles) :], strict=False))
                records.append(record)
        follow_tps_beside(file, records)
        if file.on_images and not any(
            file.has_image(name) for name in (*names, *(each.image for each in records))
        ):
            raise file.nameless()
        return records


def _sections(file: AnnotationFile) -> dict[str, list[tuple[int, str]]]:
    """The numbered lines under each heading, less the comments, which begin with an apostrophe."""
    sections = defaultdict(list)
    name = ""
    for number, line in file.lines():
        text = line.strip(",;")  # a spreadsheet pads its rows
        if heading := _HEADING.fullmatch(text):
            name = heading[1].casefold()
            text = heading[2]
        if text and not text.startswith("'"):
            sections[name].append((number, text))
    return sections

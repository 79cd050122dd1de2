"""TPS, as tpsDig, geomorph and StereoMorph write it."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.api import AnnotationFile, BadRecord, Format, Holds, Point, Record, Scheme
from workbench_builtins.formats.columns import is_number
from workbench_builtins.formats.specimens import specimen_names

LABELS = {"ID": "ID", "COMMENT": "comment", "VARIABLES": "variables"}
_KEY = re.compile(r"([A-Za-z][A-Za-z0-9]*)\s*=\s*(.*)")


class Tps(Format):
    """TPS files of geometric morphometrics, with curves and scales."""

    name = "tps"
    display_name = "TPS"
    suffixes = (".tps",)
    holds = Holds.MISSING | Holds.OBJECTS | Holds.SCALE | Holds.CURVES
    own_labels = tuple(LABELS.values())
    ordered_curves = True
    y_up = True
    frame_folder = "frames"

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for each LM= line."""
        blocks: list[list[tuple[int, str, str]]] = []
        for number, line in file.lines():
            key, value = (match[1].upper(), match[2]) if (match := _KEY.match(line)) else ("", line)
            if key == "LM3":
                raise file.three_dimensional()
            if key == "LM":
                blocks.append([])
            if blocks and not line.startswith("#"):
                blocks[-1].append((number, key, value))
        if not blocks:
            raise file.refusal("has no LM= line, with which a TPS record starts")
        widths = [len(value.split()) for block in blocks for _, key, value in block if not key]
        if widths.count(3) > len(widths) / 2:
            raise file.three_dimensional()
        records = [record for block in blocks if (record := _record(file, block))]
        if file.on_images and _from_stereomorph(records):
            raise file.refusal(
                "counts y from each specimen's lowest point, as StereoMorph writes TPS, so the points' places"
                " on the images are lost; open StereoMorph's folder of shape files instead"
            )
        for number, record in enumerate(records, 1):
            name = record.labels.get("ID", "")
            if not record.image and (file.has_image(name) or not file.on_images):
                record.image = name or str(number)
        if len(records) == 1 and not records[0].image:
            records[0].image = file.namesake()
        if records and not any(record.image for record in records):
            raise file.nameless()
        return records

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        """Write a specimen a record, named by its ID or else after its image."""
        named = zip(specimen_names(records, with_folders=False), records, strict=True)
        lines = (line for name, record in named for line in _lines(name, record))
        path.write_text("".join(" ".join(line.splitlines()) + "\n" for line in lines), encoding="utf-8")


def _from_stereomorph(records: list[Record]) -> bool:
    """Whether no record names its image, and each has been shifted to rest on y = 0."""
    heights = [[y for _, y in record.points if not math.isnan(y)] for record in records]
    digitised = [ys for ys in heights if any(ys)]
    return not any(record.image for record in records) and {min(ys) for ys in digitised} == {0}


def _is_stray(line: str) -> bool:
    """Whether a line with no key cannot be a point, as when an ID has lost its key or a remark was typed in."""
    return sum(map(is_number, line.split() if len(line.split()) > 1 else line.split(","))) < 2


def _mentions_scale(*texts: str) -> bool:
    return any("SCALE" in text for text in texts)


def _record(file: AnnotationFile, block: list[tuple[int, str, str]]) -> Record | None:
    """One specimen from its (line, key, value) triples, or None once its first fault is reported."""
    record = Record("", where=f"line {block[0][0]}")
    runs: list[tuple[int, int, list[Point]]] = []  # the line of each count, the count, and its points
    try:
        for number, key, value in block:
            if key in ("LM", "POINTS"):
                count, *name = value.split(maxsplit=1) or [""]
                runs.append((number, file.count(count, f"{key}="), record.points if key == "LM" else []))
                if name and key == "LM":
                    record.labels["ID"] = name[0]
            elif not key and len(runs[-1][2]) == runs[-1][1] and _is_stray(value):
                remark = f"'{value[:40]}' follows a whole specimen, and was ignored"
                file.notes.append(f"{file.path.name}, line {number}: {remark}.")
            elif not key:
                point = file.point(*(value.split() if len(value.split()) > 1 else value.split(",")))
                runs[-1][2].append((math.nan, math.nan) if list(point) == [-1, -1] else point)
            elif key == "IMAGE":
                record.image = re.sub(r"(?i)^(IMAGE\s*=\s*)+", "", value).strip('"')
            elif key == "SCALE":
                record.scale = scale if (scale := file.number(value)) > 0 else None
            elif key not in ("CURVES", "OUTLINES"):
                record.labels[LABELS.get(key, key.lower())] = value
        for number, count_given, points in runs:  # noqa: B007
            if len(points) != count_given:
                raise BadRecord(f"{count_given} points are announced, but {len(points)} follow")
    except BadRecord as error:
        file.report(f"line {number}", error)
        return None
    if record.scale == 1 and _mentions_scale(record.image, *record.labels.values()):
        record.scale = None  # see `_lines`
    record.curves = [[point for point in points if not math.isnan(point[0])] for *_, points in runs[1:]]
    return record


def _lines(name: str, record: Record) -> Iterator[str]:
    # Unless it is told otherwise, geomorph takes -1 -1 for a real point, and only NA for a missing one.
    def coordinates(points: list[Point]) -> Iterator[str]:
        return ("NA NA" if math.isnan(x) else f"{x:.5f} {y:.5f}" for x, y in points)

    yield f"LM={len(record.points)}"
    yield from coordinates(record.points)
    if record.curves:
        yield f"CURVES={len(record.curves)}"
    for curve in record.curves:
        yield f"POINTS={len(curve)}"
        yield from coordinates(curve)
    fields = {"IMAGE": record.image, "ID": record.labels.get("ID", name)}
    # geomorph reads each key from the first line that has its letters. So ID= must come before IMAGE=SQUID.jpg,
    # and SCALE= before ID=SCALE_2, even if there is no scale: it would otherwise multiply the points by NA.
    scale = [f"SCALE={record.scale or 1}"]
    is_mentioned = _mentions_scale(*fields.values(), record.labels.get(LABELS["VARIABLES"], ""))
    yield from scale if is_mentioned else []
    for key in ("ID", "IMAGE") if "ID" in record.image else ("IMAGE", "ID"):
        yield f"{key}={fields[key]}"
    yield from scale if record.scale and not is_mentioned else []
    for key in ("COMMENT", "VARIABLES"):
        if LABELS[key] in record.labels:
            yield f"{key}={record.labels[LABELS[key]]}"

"""The XML of dlib's imglab."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from workbench.api import AnnotationFile, BadRecord, Format, Holds, Record, Scheme, natural_order
from workbench_builtins.formats.documents import line_of, read_xml, stated_size, write_xml

_PLACE = re.compile(r"[0-9]+:(?=.)")


class Dlib(Format):
    """dlib's imglab XML, as used to train shape predictors."""

    name = "dlib"
    display_name = "dlib XML"
    suffixes = (".xml",)
    holds = Holds.NAMES | Holds.MISSING | Holds.OBJECTS
    own_labels = ("label",)
    precision = 0.5  # dlib reads whole numbers only

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file has imglab's elements."""
        return all(tag in file.text for tag in ("<dataset", "<images"))

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """A record for each box that has parts."""
        images = list(read_xml(file).iter("image"))
        sizes = {image.get("file", ""): stated_size(image) for image in images}
        every = [(image.get("file", ""), box) for image in images for box in image.findall("box")]
        boxes = [
            (image, box) for image, box in every if box.findall("part") and box.get("ignore", "0") == "0"
        ]
        if skipped := len(every) - len(boxes):
            file.notes.append(
                f"{file.path.name} has {skipped} box(es) without parts or marked to be ignored."
            )
        names = {part.get("name", "") for _, box in boxes for part in box.findall("part")}
        written = sorted(names - {""}, key=natural_order)
        file.scheme = Scheme(names=_landmark_names(written))
        for image, box in boxes:
            with file.record(where := line_of(box)):
                parts = {part.get("name", ""): part.attrib for part in box.findall("part")}
                if len(parts) < len(box.findall("part")) or "" in parts:
                    raise BadRecord("each part of a box needs a name of its own")
                if any("z" in part for part in parts.values()):
                    raise file.three_dimensional()
                cells = ([parts.get(name, {}).get(axis, "").strip() for axis in "xy"] for name in written)
                points = [file.point(*pair) for pair in cells]
                yield Record(
                    image,
                    points,
                    where,
                    labels={"label": box.findtext("label", "").strip()},
                    size=sizes[image],
                )

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        """Write a box around each record's points, in whole pixels."""
        dataset = Element("dataset")
        SubElement(dataset, "name").text = path.stem
        listing = SubElement(dataset, "images")
        images: dict[str, Element] = {}
        names = _part_names(scheme.names)
        for record in records:
            if record.image not in images:
                images[record.image] = SubElement(listing, "image", file=record.image)
            left, top, width, height = map(round, record.box())
            sides = {"top": top, "left": left, "width": width + 1, "height": height + 1}
            box = SubElement(images[record.image], "box", {side: str(value) for side, value in sides.items()})
            if label := record.labels.get("label"):
                SubElement(box, "label").text = label
            for name, (x, y) in zip(names, record.points, strict=True):
                if not math.isnan(x):
                    SubElement(box, "part", name=name, x=str(round(x)), y=str(round(y)))
        write_xml(path, dataset)


def _part_names(names: Sequence[str]) -> list[str]:
    """Names whose order as text is the scheme's, for dlib sorts them so: `07`, or else `07:nose`."""
    width = len(str(len(names)))
    padded = [name.zfill(width) if name.isdigit() else name for name in names]
    in_order = padded == sorted({*padded}) == sorted(padded, key=natural_order)
    if in_order and _landmark_names(padded) == tuple(names):
        return padded
    return [f"{index:0{width}}:{name}" for index, name in enumerate(names)]


def _landmark_names(parts: Sequence[str]) -> tuple[str, ...]:
    """The names without what `_part_names` put before them."""
    names = list(parts)
    if all(part.isdigit() for part in parts):
        names = [part.lstrip("0") or "0" for part in parts]
    elif all(map(_PLACE.match, parts)):
        names = [part.partition(":")[2] for part in parts]
    return tuple(names if len({*names}) == len(parts) else parts)

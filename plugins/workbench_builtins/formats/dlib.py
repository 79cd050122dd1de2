"""The XML of dlib's imglab."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from xml.sax import ContentHandler, SAXParseException
from xml.sax.xmlreader import AttributesImpl

from workbench.api import AnnotationFile, BadRecord, Format, Holds, Record, Scheme, natural_order

MAX_DEPTH = 200

_PLACE = re.compile(r"[0-9]+:(?=.)")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass
class _Box:
    image: str
    line: int
    ignored: bool
    label: str = ""
    parts: list[dict[str, str]] = field(default_factory=list)


class _Boxes(ContentHandler):
    """Collects the boxes as the parser goes, since a tree would forget their lines."""

    def __init__(self) -> None:
        super().__init__()
        self.boxes: list[_Box] = []
        self._image = ""
        self._open: list[str] = []

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        self._open.append(name)
        if len(self._open) > MAX_DEPTH:
            raise BadRecord(f"it nests past the limit of {MAX_DEPTH} levels")
        if name == "image":
            self._image = attrs.get("file", "")
        elif name == "box":
            line = vars(self)["_locator"].getLineNumber()
            self.boxes.append(_Box(self._image, line, attrs.get("ignore", "0") != "0"))
        elif self._open[-2:] == ["box", "part"]:
            self.boxes[-1].parts.append(dict(attrs.items()))

    def endElement(self, name: str) -> None:
        self._open.pop()

    def characters(self, content: str) -> None:
        if self._open[-2:] == ["box", "label"]:
            self.boxes[-1].label += content


class Dlib(Format):
    """dlib's imglab XML, as used to train shape predictors."""

    name = "dlib"
    suffixes = (".xml",)
    holds = Holds.NAMES | Holds.MISSING | Holds.OBJECTS
    own_labels = ("label",)
    precision = 0.5  # dlib reads whole numbers only

    def sniff(self, file: AnnotationFile) -> bool:
        return all(tag in file.text for tag in ("<dataset", "<images"))

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        from defusedxml import DefusedXmlException, sax

        handler = _Boxes()
        try:
            sax.parseString(re.sub(r"^\s*<\?xml\s[^>]*>", "", file.text).encode(), handler)
        except SAXParseException as error:
            raise file.refusal(
                f"is not sound XML at line {error.getLineNumber()}: {error.getMessage()}"
            ) from error
        except DefusedXmlException as error:
            raise file.refusal("declares XML entities or outside references, which are not read") from error
        boxes = [box for box in handler.boxes if box.parts and not box.ignored]
        if skipped := len(handler.boxes) - len(boxes):
            file.notes.append(
                f"{file.path.name} has {skipped} box(es) without parts or marked to be ignored."
            )
        written = sorted(
            {part.get("name", "") for box in boxes for part in box.parts} - {""}, key=natural_order
        )
        file.scheme = Scheme(names=_landmark_names(written))
        for box in boxes:
            with file.record(where := f"line {box.line}"):
                parts = {part.get("name", ""): part for part in box.parts}
                if len(parts) < len(box.parts) or "" in parts:
                    raise BadRecord("each part of a box needs a name of its own")
                if any("z" in part for part in box.parts):
                    raise file.three_dimensional()
                cells = ([parts.get(name, {}).get(axis, "").strip() for axis in "xy"] for name in written)
                points = [file.point(*pair) for pair in cells]
                yield Record(box.image, points, where, labels={"label": box.label.strip()})

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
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
        indent(dataset)
        text = _NOT_XML.sub("", tostring(dataset, encoding="unicode"))
        path.write_text(f"<?xml version='1.0' encoding='UTF-8'?>\n{text}\n", encoding="utf-8")


def _part_names(names: Sequence[str]) -> list[str]:
    """Names whose order as text is the scheme's, for dlib sorts them so: `07`, or else `07:nose`."""
    width = len(str(len(names)))
    padded = [name.zfill(width) if name.isdigit() else name for name in names]
    if padded == sorted({*padded}) == sorted(padded, key=natural_order) and _landmark_names(padded) == (
        *names,
    ):
        return padded
    return [f"{index:0{width}}:{name}" for index, name in enumerate(names)]


def _landmark_names(parts: Sequence[str]) -> tuple[str, ...]:
    names = list(parts)
    if all(part.isdigit() for part in parts):
        names = [part.lstrip("0") or "0" for part in parts]
    elif all(map(_PLACE.match, parts)):
        names = [part.partition(":")[2] for part in parts]
    return tuple(names if len({*names}) == len(parts) else parts)

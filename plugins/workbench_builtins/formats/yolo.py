"""YOLO pose: a text file of labels for each image, and a YAML file that describes them."""

import math
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from workbench.api import (
    AnnotationFile,
    BadRecord,
    Format,
    Holds,
    Record,
    Scheme,
    State,
    file_names,
    natural_order,
)
from workbench_builtins.formats.boxes import Box, StoredBox
from workbench_builtins.formats.documents import read_yaml, write_yaml
from workbench_builtins.formats.edges import paths_from_edges
from workbench_builtins.formats.specimens import copy_picture

BOX_MARGIN = 0.1  # of the points' span on each side, since an object reaches past its landmarks
MAX_CLASS = 100_000  # classes are written as a list, so a damaged number must not make it huge
VALIDATE_EVERY = 5  # about one image in this many is held out, as is usual

_SPLITS = {"train": "train", "val": "val", "valid": "val", "test": "test"}
_HEAD = 5  # numbers before the keypoints: the class, and the box's centre and size


class _Description(BaseModel):
    kpt_shape: tuple[int, int]
    names: dict[int, str] | list[str] = []
    kpt_names: dict[str, list[str]] = {}
    node_names: list[str] = []  # sleap-io's word for them
    flip_idx: list[int] = []
    skeleton: list[tuple[int, int]] = []
    path: str = ""

    def scheme(self) -> Scheme:
        """The landmarks, and those that trade places in a flipped image."""
        given = next(iter(self.kpt_names.values()), self.node_names)
        if not 0 < self.kpt_shape[0] < 1 << 16 or self.kpt_shape[1] not in (2, 3):
            raise BadRecord("kpt_shape is not a count of keypoints, and 2 or 3")
        names = tuple(given) if len(given) == self.kpt_shape[0] else Scheme.numbered(self.kpt_shape[0]).names
        twins = dict(enumerate(self.flip_idx[: len(names)]))
        pairs = [
            (names[one], names[other])
            for one, other in twins.items()
            if one < other and twins.get(other) == one
        ]
        base = 1 if any(len(names) in edge for edge in self.skeleton) else 0  # some count as COCO does
        paths = paths_from_edges(names, [(start - base, end - base) for start, end in self.skeleton])
        return Scheme(names=names, paths=paths, mirror_pairs=tuple(pairs))

    def classes(self) -> dict[int, str]:
        """The name of each class."""
        return self.names if isinstance(self.names, dict) else dict(enumerate(self.names))


class Yolo(Format):
    """YOLO pose. It is written as a folder that has copies of the images, split for training."""

    name = "yolo"
    display_name = "YOLO pose folder"
    suffixes = (".yaml", ".yml", ".txt")
    holds = Holds.NAMES | Holds.PATHS | Holds.MIRROR_PAIRS | Holds.MISSING | Holds.FRAMES | Holds.OBJECTS
    own_labels = ("category",)
    own_details = "YOLO's visibilities, boxes and classes"
    bundle = True
    relative = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file describes keypoints, or has lines of them."""
        if file.path.suffix.lower() != ".txt":
            return "kpt_shape" in file.text
        lines = [text for _, text in _lines(file)]
        if not lines or not all(map(_is_label, lines)):
            return False
        # An outline for segmentation looks the same as keypoints that have no visibilities.
        flags = [flag for text in lines for flag in text.split()[_HEAD + 2 :: 3]]
        return all(re.fullmatch(r"[012](\.0*)?", flag) for flag in flags) or _described_by(file) is not None

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """A record for each line of one file of labels, or of all those that a description covers."""
        if file.path.suffix.lower() == ".txt":
            description = _described_by(file)
            parts = [file]
        else:
            description = _Description.model_validate(read_yaml(file))
            parts = [file.open(path) for path in _label_files(file, description)]
        file.scheme = description.scheme() if description else None
        for part in parts:
            image = _image(file, part.path)
            for number, text in _lines(part):
                with part.record(where := f"line {number}"):
                    record = _record(file, description, text.split())
                    record.image = image
                    record.where = where if part is file else f"{part.path.name}, {where}"
                    if not all(math.isnan(x) for x, _ in record.points):
                        yield record

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> list[str]:
        """Write data.yaml, and the images and labels of each split."""
        pictures = defaultdict(list)
        for record in records:
            pictures[record.image, record.frame].append(record)
        stems = file_names(Path(image).stem + (f"_{frame:06}" if frame else "") for image, frame in pictures)
        classes = _classes(records)
        splits = []
        for stem, own in zip(stems, pictures.values(), strict=True):
            split = _split(own[0], stem)
            splits.append(split)
            copy_picture(own[0], path / "images" / split, stem)
            (path / "labels" / split).mkdir(parents=True, exist_ok=True)
            lines = (_line(record, scheme, classes.index(_class(record))) for record in own)
            (path / "labels" / split / f"{stem}.txt").write_text("".join(lines), encoding="utf-8")
        description: dict[str, object] = {
            "train": f"images/{'train' if 'train' in splits else splits[0]}",
            "val": f"images/{'val' if 'val' in splits else splits[0]}",
            **({"test": "images/test"} if "test" in splits else {}),
            "kpt_shape": [len(scheme), 3],
            "names": dict(enumerate(classes)),
            "kpt_names": {number: list(scheme.names) for number in range(len(classes))},
        }
        if (twins := scheme.mirror_order()) is not None:
            description["flip_idx"] = twins.tolist()
        if scheme.paths:
            description["skeleton"] = scheme.edges().tolist()
        write_yaml(path / "data.yaml", description)
        said = []
        if not {"train", "val"} <= set(splits):
            said.append("Too few images to hold any out: YOLO will validate on those that it trains on.")
        points = (point for record in records for point in record.points if not math.isnan(point[0]))
        if outside := sum(not _inside(x, y) for x, y in points):
            said.append(f"YOLO refuses points outside their image: {outside} were written as missing.")
        return said


def _is_label(text: str) -> bool:
    """Whether a line is a class, and then a box and at least one keypoint in small numbers."""
    number, *shares = text.split() or [""]
    is_small = (re.fullmatch(r"-?[0-2](\.[0-9]*)?|[-0-9.]+[eE]-[0-9]+", share) for share in shares)
    return bool(re.fullmatch(r"[0-9]+(\.0*)?", number)) and len(shares) > _HEAD and all(is_small)


def _lines(file: AnnotationFile) -> list[tuple[int, str]]:
    return [(number, text) for number, text in file.lines() if not text.startswith("#")]


def _described_by(file: AnnotationFile) -> _Description | None:
    """The description of the data set that a file of labels is in, as labels/train/a.txt is three folders down."""
    for folder in file.path.parents[:3]:
        for path in sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")]):
            if "kpt_shape" in (other := AnnotationFile(path, file.options)).text:
                return _Description.model_validate(read_yaml(other))
    return None


def _label_files(file: AnnotationFile, description: _Description) -> list[Path]:
    """The text files in every folder called labels, under the description or else under its `path`."""
    root = file.path.parent
    folders = [*root.glob("labels"), *root.glob("*/labels")]
    # Looking at a path such as //host/share would open a connection.
    if not folders and re.match(r"(?![/\\]{2})[^\0]+$", description.path):
        folders = [*(root / description.path).glob("labels"), *(root / description.path).glob("*/labels")]
    file.covers += folders
    paths = {path for folder in folders for path in folder.rglob("*.txt")}
    wanted = (path for path in paths if path.name != "classes.txt" and not path.name.startswith("."))
    return sorted(wanted, key=lambda path: natural_order(str(path)))


def _image(file: AnnotationFile, labels: Path) -> str:
    """An image's path without its suffix: that of its labels, with images for the last folder called labels."""
    before, found, after = labels.with_suffix("").as_posix().rpartition("/labels/")
    beside = Path(os.path.relpath(labels.with_suffix(""), file.path.parent)).as_posix()
    if not found:
        return beside
    usual = Path(os.path.relpath(f"{before}/images/{after}", file.path.parent)).as_posix()
    return usual if file.has_image(usual) or not file.has_image(beside) else beside


def _record(file: AnnotationFile, description: _Description | None, words: list[str]) -> Record:
    values = [file.number(word) for word in words]
    count, width = description.kpt_shape if description else ((len(values) - _HEAD) // 3, 3)
    extra = len(values) - _HEAD - count * width  # a prediction may end with its confidence
    if count < 1 or extra not in (0, 1) or not all(map(math.isfinite, values)):
        raise BadRecord(f"{len(values)} numbers are not a class, a box and {count} keypoints")
    keypoints = [values[start : start + width] for start in range(_HEAD, _HEAD + count * width, width)]
    if any(abs(value) > 2 for x, y, *_ in keypoints for value in (x, y)):
        raise BadRecord("its coordinates are not shares of the image's width and height")
    flags = [flag[0] if flag else 2 for _, _, *flag in keypoints]
    record = Record("")
    for (x, y, *_), flag in zip(keypoints, flags, strict=True):
        is_gap = not flag or x == y == 0 or (width == 2 and min(x, y) < 0)
        record.points.append((math.nan, math.nan) if is_gap else (x, y))
    has_scores = not set(flags) <= {0, 1, 2}
    if extra or has_scores:
        record.states = [State.PROPOSED] * count
        record.columns["likelihood"] = flags if has_scores else values[-1:] * count
    number = file.count(words[0], "the class")
    if number > MAX_CLASS:
        raise BadRecord(f"the class {number} is past the limit of {MAX_CLASS}")
    classes = description.classes() if description else {}
    if len(classes) > 1 or number:
        record.labels["category"] = classes.get(number, str(number))
    names = file.scheme.names if file.scheme else [str(index + 1) for index in range(count)]
    occluded = [name for name, flag in zip(names, flags, strict=True) if flag == 1]
    x, y, width_of_box, height = values[1:_HEAD]
    detection = StoredBox(occluded=occluded, rest={"class": classes.get(number, "object"), "number": number})
    return detection.keep(file, record, (x - width_of_box / 2, y - height / 2, width_of_box, height))


def _split(record: Record, stem: str) -> str:
    """The side of the split that an image came from, or else one that stays when more images are added."""
    given = [part for part in record.image.split("/")[-3:-1] if part in _SPLITS]
    if given and record.foreign:
        return _SPLITS[given[-1]]
    lot = zlib.crc32(stem.encode(errors="replace")) % VALIDATE_EVERY
    return "val" if lot == VALIDATE_EVERY - 1 else "train"


def _class(record: Record) -> str:
    return record.labels.get("category") or StoredBox.of(record).rest.get("class", "object")


def _classes(records: Sequence[Record]) -> list[str]:
    """The names of the classes, each under the number that it was read with, where that is free."""
    numbered: dict[int, str] = {}
    for record in records:
        number = StoredBox.of(record).rest.get("number", 0)
        if _class(record) not in numbered.values():
            numbered[max(numbered) + 1 if number in numbered else number] = _class(record)
    return [numbered.get(number, f"class {number}") for number in range(max(numbered) + 1)]


def _inside(x: float, y: float) -> bool:
    return 0 <= x <= 1 and 0 <= y <= 1


def _box(record: Record, detection: StoredBox) -> Box:
    """The centre and size of the object's box, within the image."""
    left, top, width, height = record.box()
    columns, rows = record.size or (1, 1)
    margin = BOX_MARGIN * max(width * columns, height * rows, 1)  # in pixels, so that a line has a box too
    padded = (
        left - margin / columns,
        top - margin / rows,
        width + 2 * margin / columns,
        height + 2 * margin / rows,
    )
    left, top, width, height = detection.box_around(record) or padded
    left, top, right, bottom = (min(max(side, 0), 1) for side in (left, top, left + width, top + height))
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top


def _line(record: Record, scheme: Scheme, number: int) -> str:
    detection = StoredBox.of(record)
    words = [str(number), *(f"{value:.8f}" for value in _box(record, detection))]
    for name, (x, y) in zip(scheme.names, record.points, strict=True):
        words.append(
            f"{x:.8f} {y:.8f} {1 if name in detection.occluded else 2}" if _inside(x, y) else "0 0 0"
        )
    return " ".join(words) + "\n"

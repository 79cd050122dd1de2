"""COCO keypoints."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from workbench.api import AnnotationFile, BadRecord, Format, Holds, Record, Scheme, State
from workbench_builtins.formats.boxes import StoredBox
from workbench_builtins.formats.edges import paths_from_edges

ABSENT = 0  # the visibilities of a keypoint
OCCLUDED = 1
VISIBLE = 2


class _Image(BaseModel, extra="allow"):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(BaseModel, extra="allow"):
    id: int | str
    name: str = ""
    keypoints: list[str] = []
    skeleton: list[tuple[int, int]] = []


class _Annotation(BaseModel, extra="allow"):
    image_id: int | str
    category_id: int | str = 1
    keypoints: list[float] = []
    bbox: list[float] | None = None
    score: float | None = None
    keypoint_scores: list[float] = []  # as MMPose gives them
    attributes: dict[str, Any] = {}
    object: str = ""


class _Dataset(BaseModel, extra="allow"):
    images: list[_Image]
    categories: list[_Category] = []
    annotations: list[Any]  # checked one at a time, so that a bad one spares the rest


class Coco(Format):
    """COCO keypoints, with names and skeleton."""

    name = "coco"
    display_name = "COCO keypoints"
    suffixes = (".json",)
    holds = Holds.NAMES | Holds.PATHS | Holds.MISSING | Holds.OBJECTS | Holds.OBJECT_NAMES | Holds.LABELS
    frame_folder = "frames"
    own_details = "COCO's visibilities, boxes, categories and ids"

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file has COCO's keys, and keypoints."""
        return all(f'"{key}"' in file.text for key in ("images", "annotations", "keypoints"))

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """A record for each annotation that has keypoints."""
        dataset = _Dataset.model_validate_json(file.text)
        images = {str(image.id): image for image in dataset.images}
        if len(images) < len(dataset.images):
            raise file.refusal("gives two images the same id")
        annotations = _annotations(file, dataset)
        categories = _categories(file, dataset, list(annotations.values()))
        wanted = {where: each for where, each in annotations.items() if str(each.category_id) in categories}
        # Details of the whole file are stored with its first record, to be written back.
        whole = {
            "dataset": dataset.model_extra,
            "unused": [
                each.model_dump(exclude_unset=True)
                for each in dataset.categories
                if str(each.id) not in categories
            ],
            "left_out": [
                len(dataset.annotations) - len(wanted),
                len(images.keys() - {str(each.image_id) for each in wanted.values()}),
            ],
        }
        for where, annotation in wanted.items():
            with file.record(where):
                if str(annotation.image_id) not in images:
                    raise BadRecord(f"there is no image with the id {annotation.image_id}")
                category = categories[str(annotation.category_id)]
                record = _record(file, annotation, images[str(annotation.image_id)], category, whole)
                record.where = where
                if len(categories) > 1:
                    record.labels.setdefault("category", category.name)
                whole = {}
                yield record

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> list[str]:
        """Write one annotation a record, with all that was kept of it from an earlier COCO file."""
        kept = [StoredBox.of(record) for record in records]
        whole = next((each.rest for each in kept if "dataset" in each.rest), {})
        images: dict[str, dict[str, Any]] = {}
        categories: dict[str, dict[str, Any]] = {}
        annotations = []
        links = []
        crowds: Counter[str] = Counter()
        totals = Counter(record.image for record in records)
        for record, detection in zip(records, kept, strict=True):
            image = {**detection.rest.get("image", {}), "file_name": record.image}
            image.update(zip(("width", "height"), record.size or (), strict=False))
            category = detection.rest.get("category", {"name": "object"})
            name = record.labels.get("category") or category.get("name", "")
            category = category if name == category.get("name", "") else {"name": name}
            links.append(
                (images.setdefault(record.image, image), categories.setdefault(name, dict(category)))
            )
            annotations.append(_annotation(record, detection, scheme))
            crowds[record.image] += 1
            # Reading numbers the objects of an image, so a name that is only that number need not be written.
            is_number = totals[record.image] > 1 and record.object == str(crowds[record.image])
            if record.object and not is_number:
                annotations[-1]["object"] = record.object
        for category in categories.values():
            category.update(keypoints=scheme.names, skeleton=(scheme.edges() + 1).tolist())
        every_category = [*categories.values(), *whole.get("unused", ())]
        for entries in (list(images.values()), every_category, annotations):
            _give_ids(entries)
        for annotation, (image, category) in zip(annotations, links, strict=True):
            annotation.update(image_id=image["id"], category_id=category["id"])
        dataset = {
            "info": {"description": path.stem},
            "licenses": [],
            **whole.get("dataset", {}),
            "images": list(images.values()),
            "categories": sorted(every_category, key=lambda each: str(each["id"]).zfill(20)),
            "annotations": annotations,
        }
        path.write_text(json.dumps(dataset), encoding="utf-8")
        if not any(left_out := whole.get("left_out", ())):
            return []
        return [
            f"The COCO file that was read has {left_out[0]} annotation(s) and {left_out[1]} image(s) without"
            " these keypoints, which were not kept."
        ]


def _annotations(file: AnnotationFile, dataset: _Dataset) -> dict[str, _Annotation]:
    """The sound annotations that have any keypoint, by where they are."""
    annotations = {}
    for number, raw in enumerate(dataset.annotations, 1):
        try:
            annotations[f"annotation {number}"] = _Annotation.model_validate(raw)
        except ValidationError as error:
            fault = error.errors()[0]
            file.report(f"annotation {number}", f"{'/'.join(map(str, fault['loc']))}: {fault['msg']}")
    return {where: each for where, each in annotations.items() if any(each.keypoints[2::3])}


def _categories(
    file: AnnotationFile, dataset: _Dataset, annotations: list[_Annotation]
) -> dict[str, _Category]:
    """The categories to read, by id: the one chosen, or all that share the commonest one's keypoints."""
    declared = {str(category.id): category for category in dataset.categories}
    counts = Counter(annotation.category_id for annotation in annotations)
    used = {str(id): declared.get(str(id), _Category(id=id)) for id, _ in counts.most_common()}
    if not used:
        return {}
    first = next(iter(used.values()))
    if file.options.point_set or any(each.keypoints != first.keypoints for each in used.values()):
        chosen = file.choose_point_set([category.name or id for id, category in used.items()])
        used = {id: category for id, category in used.items() if (category.name or id) == chosen}
        first = next(iter(used.values()))
    lengths = Counter(len(each.keypoints) // 3 for each in annotations if str(each.category_id) in used)
    names = tuple(first.keypoints) or Scheme.numbered(lengths.most_common(1)[0][0]).names
    base = 0 if any(0 in edge for edge in first.skeleton) else 1  # some tools count from 0 after all
    edges = [(start - base, end - base) for start, end in first.skeleton]
    file.scheme = Scheme(names=names, paths=paths_from_edges(names, edges))
    return used


def _record(
    file: AnnotationFile, annotation: _Annotation, image: _Image, category: _Category, whole: dict[str, Any]
) -> Record:
    values = annotation.keypoints
    if len(values) % 3:
        raise BadRecord("the keypoints do not come in threes")
    visibilities = values[2::3]
    triples = zip(values[::3], values[1::3], visibilities, strict=True)
    record = Record(
        image.file_name,
        [(x, y) if visibility else (math.nan, math.nan) for x, y, visibility in triples],
        object=annotation.object,
        labels={name: str(value) for name, value in annotation.attributes.items()},
    )
    if image.width and image.height and math.isfinite(image.width + image.height):
        record.size = (round(image.width), round(image.height))
    # A network scores the object, or puts its confidence in the place of a visibility.
    is_scored = annotation.score is not None and annotation.score != 1
    if len(annotation.keypoint_scores) == len(visibilities):
        record.columns["likelihood"] = annotation.keypoint_scores
    elif not set(visibilities) <= {ABSENT, OCCLUDED, VISIBLE}:
        record.columns["likelihood"] = visibilities
    elif is_scored:
        record.columns["likelihood"] = [annotation.score] * len(visibilities)
    if record.columns:
        record.states = [State.PROPOSED] * len(visibilities)
    names = file.scheme.names if file.scheme else ()
    detection = StoredBox(
        occluded=[
            name for name, visibility in zip(names, visibilities, strict=False) if visibility == OCCLUDED
        ],
        rest={
            "annotation": annotation.model_extra,
            "attributes": annotation.attributes,
            "image": {"id": image.id, **(image.model_extra or {})},
            "category": category.model_dump(exclude={"keypoints", "skeleton"}),
            **whole,
        },
    )
    return detection.keep(file, record, annotation.bbox)


def _annotation(record: Record, detection: StoredBox, scheme: Scheme) -> dict[str, Any]:
    """A record's annotation, as yet without the ids of its image and category."""
    keypoints: list[float] = []
    for name, (x, y) in zip(scheme.names, record.points, strict=True):
        visibility = OCCLUDED if name in detection.occluded else VISIBLE
        keypoints += (0, 0, ABSENT) if math.isnan(x) else (x, y, visibility)
    box = detection.box_around(record) or record.box()
    annotation = {"area": box[2] * box[3], "iscrowd": 0, **detection.rest.get("annotation", {})}
    annotation.update(keypoints=keypoints, num_keypoints=sum(map(bool, keypoints[2::3])), bbox=box)
    # A label is text; one that has not been edited goes back as the number or truth value that it was.
    before = detection.rest.get("attributes", {})
    labels = {name: value for name, value in record.labels.items() if name != "category" or name in before}
    if detection.rest.get("category", {}).get("name") != record.labels.get("category"):
        labels = record.labels
    attributes = {
        name: before[name] if str(before.get(name, "")) == value else value
        for name, value in labels.items()
        if value
    }
    return {**annotation, "attributes": attributes} if attributes else annotation


def _give_ids(entries: list[dict[str, Any]]) -> None:
    """Number the entries that have no id, or the id of an earlier one."""
    wanted = {str(entry.get("id")) for entry in entries}
    free = (number for number in count(1) if str(number) not in wanted)
    taken = {"None"}
    for entry in entries:
        if str(entry.get("id")) in taken:
            entry["id"] = next(free)
        taken.add(str(entry["id"]))

"""COCO keypoints."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from workbench.api import AnnotationFile, BadRecord, Format, Holds, Record, Scheme
from workbench_builtins.formats.edges import paths_from_edges


class _Image(BaseModel):
    id: int | str
    file_name: str


class _Category(BaseModel):
    id: int | str
    name: str = ""
    keypoints: list[str] = []
    skeleton: list[tuple[int, int]] = []


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str = 1
    keypoints: list[float] = []
    attributes: dict[str, Any] = {}
    object: str = ""


class _Dataset(BaseModel):
    images: list[_Image]
    categories: list[_Category] = []
    annotations: list[Any]  # checked one at a time, so that a bad one spares the rest


class Coco(Format):
    """COCO keypoints, with names and skeleton."""

    name = "coco"
    suffixes = (".json",)
    holds = Holds.NAMES | Holds.PATHS | Holds.MISSING | Holds.OBJECTS | Holds.OBJECT_NAMES | Holds.LABELS

    def sniff(self, file: AnnotationFile) -> bool:
        return all(f'"{key}"' in file.text for key in ("images", "annotations", "keypoints"))

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        dataset = _Dataset.model_validate_json(file.text)
        images = {str(image.id): image.file_name for image in dataset.images}
        if len(images) < len(dataset.images):
            raise file.refusal("gives two images the same id")
        annotations = {}
        for number, raw in enumerate(dataset.annotations, 1):
            try:
                annotations[f"annotation {number}"] = _Annotation.model_validate(raw)
            except ValidationError as error:
                fault = error.errors()[0]
                file.report(f"annotation {number}", f"{'/'.join(map(str, fault['loc']))}: {fault['msg']}")
        annotations = {where: each for where, each in annotations.items() if any(each.keypoints[2::3])}
        categories = _categories(file, dataset, list(annotations.values()))
        for where, annotation in annotations.items():
            if (category := categories.get(str(annotation.category_id))) is None:
                continue
            with file.record(where):
                if str(annotation.image_id) not in images:
                    raise BadRecord(f"there is no image with the id {annotation.image_id}")
                if len(values := annotation.keypoints) % 3:
                    raise BadRecord("the keypoints do not come in threes")
                triples = zip(values[::3], values[1::3], values[2::3], strict=True)
                labels = {"category": category.name} if len(categories) > 1 else {}
                yield Record(
                    images[str(annotation.image_id)],
                    [(x, y) if visible else (math.nan, math.nan) for x, y, visible in triples],
                    where,
                    object=annotation.object,
                    labels=labels | {name: str(value) for name, value in annotation.attributes.items()},
                )

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        images: dict[str, dict[str, object]] = {}
        annotations = []
        for number, record in enumerate(records, 1):
            size = dict(zip(("width", "height"), record.size or (), strict=False))
            image = images.setdefault(
                record.image, {"id": len(images) + 1, "file_name": record.image, **size}
            )
            left, top, width, height = record.box()
            triples = [(0, 0, 0) if math.isnan(x) else (x, y, 2) for x, y in record.points]
            ours = {"object": record.object, "attributes": record.labels}
            annotations.append(
                {
                    "id": number,
                    "image_id": image["id"],
                    "category_id": 1,
                    "keypoints": [value for triple in triples for value in triple],
                    "num_keypoints": sum(visible > 0 for *_, visible in triples),
                    "bbox": [left, top, width, height],
                    "area": width * height,
                    "iscrowd": 0,
                    **{key: value for key, value in ours.items() if value},
                }
            )
        category = {
            "id": 1,
            "name": "object",
            "keypoints": scheme.names,
            "skeleton": (scheme.edges() + 1).tolist(),
        }
        dataset = {"images": list(images.values()), "categories": [category], "annotations": annotations}
        path.write_text(json.dumps(dataset), encoding="utf-8")


def _categories(
    file: AnnotationFile, dataset: _Dataset, annotations: list[_Annotation]
) -> dict[str, _Category]:
    """The categories to read, by id: the one chosen, or all that share the commonest one's keypoints."""
    declared = {str(category.id): category for category in dataset.categories}
    counts = Counter(str(annotation.category_id) for annotation in annotations)
    used = {id: declared.get(id, _Category(id=id)) for id, _ in counts.most_common()}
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
    file.scheme = Scheme(
        names=names, paths=paths_from_edges(names, [(a - base, b - base) for a, b in first.skeleton])
    )
    return used

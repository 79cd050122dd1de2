"""Label Studio's JSON and JSON-MIN exports of key points."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, TypeAdapter, ValidationError

from workbench.api import AnnotationFile, BadRecord, Format, Record, is_image
from workbench_builtins.formats.marks import Mark, with_marks

_UPLOADED = re.compile(r"[0-9a-f]{8}-(.+)")  # the server puts this before the name of an uploaded file


class _Value(BaseModel):
    """A region, with x and y in percent of the image."""

    x: float | None = None
    y: float | None = None
    height: float | None = None  # a box has one, and a key point does not
    keypointlabels: list[str] = []
    labels: list[str] = []
    rectanglelabels: list[str] = []
    choices: list[Any] = []
    points: list[tuple[float, float]] = []


class _Result(BaseModel):
    id: str | int | None = None
    parentID: str | None = None
    from_id: str | None = None  # a relation has these two
    to_id: str | None = None
    from_name: str = ""
    original_width: int | None = None
    original_height: int | None = None
    score: float | None = None
    value: _Value = _Value()


class _Pass(BaseModel):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    completed_by: Any = None
    score: float | None = None  # of a prediction as a whole

    @property
    def annotator(self) -> str:
        """The number of the person who made it."""
        person = self.completed_by
        return str(person.get("id") if isinstance(person, dict) else person)


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: list[_Pass] = []
    predictions: list[_Pass | int] = []  # some exports give only their ids


class LabelStudio(Format):
    """Label Studio's key points. A task with only a prediction gives proposals."""

    name = "label-studio"
    suffixes = (".json",)
    relative = True
    first_pixel = 0.5  # 0% is the picture's edge, and not the middle of its first pixel
    partial = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file has key points."""
        return '"keypointlabels"' in file.text or ('"keypoint"' in file.text and '"from_name"' in file.text)

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """A record for each object in one annotation of each task."""
        tasks = TypeAdapter(list[dict[str, Any]] | dict[str, Any]).validate_json(file.text)
        seen = set()
        repeated = set()
        for number, raw in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
            with file.record(where := f"task {number}"):
                task = _task(raw)
                image = _image(file, task)
                passes = [each for each in task.annotations if each.result and not each.was_cancelled]
                if file.options.point_set:
                    passes = [each for each in passes if each.annotator == file.options.point_set]
                if len(passes) > 1 or (passes and image in seen):
                    repeated.add(image)
                guesses = [each for each in task.predictions if isinstance(each, _Pass)]
                if (passes or guesses) and image not in seen:
                    seen.add(image)
                    chosen = max(passes, key=lambda each: each.ground_truth) if passes else guesses[-1]
                    yield from _records(Record(image, where=where), chosen, proposed=not passes)
        if repeated:
            file.notes.append(
                f"{len(repeated)} task(s) of {file.path.name} were annotated more than once; the ground truth"
                " or else the first was read, and --point-set chooses an annotator by number."
            )


def _task(raw: dict[str, Any]) -> _Task:
    """A task in the full form, from either form."""
    if "data" not in raw:  # JSON-MIN has the data and each control's regions side by side
        regions = [each for value in raw.values() if isinstance(value, list) for each in value]
        results = [{**region, "value": region} for region in regions if isinstance(region, dict)]
        raw = {"data": raw, "annotations": [{"result": results, "completed_by": raw.get("annotator")}]}
    try:
        return _Task.model_validate(raw)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadRecord(f"{'/'.join(map(str, fault['loc']))}: {fault['msg']}") from error


def _image(file: AnnotationFile, task: _Task) -> str:
    """The path in the task's address of an image. Nothing is fetched."""
    for address in task.data.values():
        if not isinstance(address, str):
            continue
        path = address.partition("?d=")[2] or address.partition("?")[0]
        path = re.sub(r"^[a-z0-9]+://[^/]*", "", unquote(path)).replace("\\", "/")
        if is_image(path):
            uploaded = _UPLOADED.fullmatch(path.rpartition("/")[2])
            return uploaded[1] if uploaded and not file.has_image(path) else path
    raise BadRecord("its data names no image")


def _records(place: Record, chosen: _Pass, proposed: bool) -> Iterator[Record]:
    """An object for the key points that are under each box, or are related to it."""
    results = chosen.result
    boxes = {each.id: each.value.rectanglelabels for each in results if each.value.height is not None}
    links = [pair for each in results for pair in ((each.from_id, each.to_id), (each.to_id, each.from_id))]
    owners: dict[object, str] = {point: box for point, box in links if point and box and box in boxes}
    groups: dict[str, dict[object, Mark]] = defaultdict(dict)
    for number, result in enumerate(results):
        value = result.value
        if value.choices:
            place.labels[result.from_name] = ", ".join(map(str, value.choices))
        if value.points:
            place.curves.append([(x / 100, y / 100) for x, y in value.points])
        if value.keypointlabels and None in (value.x, value.y):
            raise BadRecord(f"'{value.keypointlabels[0]}' lacks its x or its y")
        if value.x is None or value.y is None or value.height is not None:
            continue
        if result.original_width and result.original_height:
            place.size = (result.original_width, result.original_height)
        # A point and its label may be two results with one id.
        marks = groups[result.parentID or owners.get(result.id, "")]
        region = result.id or number
        name = next(iter(value.keypointlabels + value.labels), marks[region].name if region in marks else "")
        score = chosen.score if result.score is None else result.score
        marks[region] = Mark(name, (value.x / 100, value.y / 100), proposed, score)
    titles = [", ".join(boxes.get(box, ())) for box in groups]
    are_names = len(set(titles)) == len(titles) > 1  # and not a class that the boxes share
    for title, marks in zip(titles, groups.values(), strict=True):
        yield with_marks(replace(place, object=title if are_names else ""), list(marks.values()))
        place.curves = []

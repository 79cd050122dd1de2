"""CVAT's own XML, for images and for video."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import escape, unescape
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from workbench.api import AnnotationFile, BadRecord, Format, Holds, Point, Record, Scheme, State
from workbench_builtins.formats.boxes import StoredBox
from workbench_builtins.formats.documents import line_of, read_xml, stated_size, write_xml
from workbench_builtins.formats.edges import paths_from_edges
from workbench_builtins.formats.marks import Mark, with_marks
from workbench_builtins.formats.specimens import common_folder

LOOSE = "points"  # the set of those points that are each a shape of their own
FOLDER = "images_folder"  # our own element of the meta: the way from the file to its images


class _CvatShape(NamedTuple):
    element: Element
    place: Record  # its image, frame and size
    label: str
    group: str
    track: str = ""
    by_model: bool = False


class _CvatTask(NamedTuple):
    """One video, or one set of images, of a CVAT project."""

    video: str
    size: tuple[int, int] | None
    first: int = 0  # the number that the file gives to the video's frame 0


class Cvat(Format):
    """CVAT's XML 1.1: skeletons and points, on images or in tracks. Lines and outlines come as curves."""

    name = "cvat"
    display_name = "CVAT XML"
    suffixes = (".xml",)
    holds = Holds.NAMES | Holds.PATHS | Holds.MISSING | Holds.OBJECTS | Holds.LABELS | Holds.CURVES
    own_details = "CVAT's labels and marks of occlusion"
    partial = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file has CVAT's root, and images or tracks."""
        return "<annotations" in file.text and ("<image " in file.text or "<track " in file.text)

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for each skeleton, shape of several points, or group of single points."""
        root = read_xml(file)
        tasks = _tasks(file, root)
        sets = _point_sets(file, [*_image_shapes(file, root, tasks), *_track_shapes(file, root, tasks)])
        labels = sorted(sets, key=lambda label: -len(sets[label]))
        if not labels:
            return []
        kinds = {tuple(sets[label][0].names or ()) or len(sets[label][0].points) for label in labels}
        if file.options.point_set or len(kinds) > 1:
            labels = [file.choose_point_set(labels)]
        records = [record for label in labels for record in sets[label]]
        for label in labels if len(labels) > 1 else ():
            for record in sets[label]:
                record.labels.setdefault("category", label)
        crowds = Counter(image for image, _ in {(record.image, record.object) for record in records})
        on_video = {task.video for task in tasks.values()}
        is_alone = len({record.object for record in records}) == 1
        for record in records:
            if is_alone or (record.image in on_video and crowds[record.image] == 1):
                record.object = ""  # a lone track needs no name
        file.scheme = _declared_scheme(root, labels[0])
        return records

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> list[str]:
        """Write CVAT for images, with a skeleton a record."""
        # CVAT matches an image by its name in the task, which never leads out of the task's folder.
        folder = (
            common_folder(records) if any(each.image.startswith(("../", "/")) for each in records) else ""
        )
        label = StoredBox.of(records[0]).rest.get("label", "object")
        root = Element("annotations")
        SubElement(root, "version").text = "1.1"
        root.append(_meta(scheme, records, label, folder))
        by_image = defaultdict(list)
        for record in sorted(records, key=lambda record: record.image):
            by_image[record.image].append(record)
        for number, (name, own) in enumerate(by_image.items()):
            size = dict(zip(("width", "height"), map(str, own[0].size or ()), strict=False))
            image = SubElement(root, "image", {"id": str(number), "name": name.removeprefix(folder), **size})
            for group, record in enumerate(own, 1):
                _add_object(image, scheme, record, label, str(group))
        write_xml(path, root)
        return [f"To import this, the CVAT task needs a skeleton called '{label}' with these landmarks."]


def _tasks(file: AnnotationFile, root: Element) -> dict[str | None, _CvatTask]:
    """The tasks of a project by their ids; or the file's one task, under None."""

    def described(element: Element) -> _CvatTask:
        sides = {
            side: element.findtext(f".//original_size/{side}", "").strip() for side in ("width", "height")
        }
        names = [element.findtext(place, "").strip() for place in (".//source", "name", "task/name")]
        return _CvatTask(next(filter(file.has_image, names), names[0]), stated_size(Element("size", sides)))

    elements = root.findall("meta/project/tasks/task")
    if len(elements) < 2:
        return {None: described(next(iter(elements + root.findall("meta")), Element("meta")))}
    numbers: dict[str | None, list[int]] = defaultdict(list)
    for owner in root:
        for text in (
            [owner.get("id", "")] if owner.tag == "image" else [shape.get("frame", "") for shape in owner]
        ):
            numbers[owner.get("task_id")] += [int(text)] if re.fullmatch("[0-9]{1,9}", text) else []
    tasks: dict[str | None, _CvatTask] = {}
    ends: Counter[str] = Counter()
    for element in elements:
        # A project's export counts frames on from one task to the next, within each subset.
        subset = element.findtext("subset", "")
        own = element.findtext("id", "").strip()
        counts_on = min(numbers[own], default=0) >= ends[subset]
        tasks[own] = described(element)._replace(first=ends[subset] if counts_on else 0)
        step = re.search("step *= *([0-9]{1,9})", element.findtext("frame_filter", ""))
        start, size = (
            file.count(element.findtext(tag, "").strip() or "0", tag) for tag in ("start_frame", "size")
        )
        ends[subset] += start + size * (int(step[1]) if step else 1)
    return tasks


def _image_shapes(
    file: AnnotationFile, root: Element, tasks: dict[str | None, _CvatTask]
) -> Iterator[_CvatShape]:
    folder = root.findtext(f"meta/{FOLDER}", "")
    for image in root.findall("image"):
        name = image.get("name", "")
        # An export keeps its images in images/, or in images/SUBSET.
        spellings = [folder + name, f"images/{image.get('subset')}/{name}"]
        name = next(filter(file.has_image, spellings[::-1] if image.get("subset") else ()), spellings[0])
        place = Record(name, size=stated_size(image))
        # A video that is exported as images has frames with names like this, and often no pictures of them.
        frame = re.fullmatch(r"frame_([0-9]{6})(_[0-9]+)?(\.\w+)?", name)
        task = tasks.get(None) or tasks.get(image.get("task_id"))
        if frame and task and not file.has_image(name) and file.has_image(task.video):
            place = Record(task.video, frame=int(frame[1]), size=place.size)
        for shape in image:
            label = shape.get("label", "")
            yield _CvatShape(
                shape, place, label, shape.get("group_id", ""), by_model=shape.get("source") == "auto"
            )


def _track_shapes(
    file: AnnotationFile, root: Element, tasks: dict[str | None, _CvatTask]
) -> Iterator[_CvatShape]:
    for track in root.findall("track"):
        task = tasks.get(None) or tasks.get(track.get("task_id"))
        if task is None or (len(tasks) > 1 and not task.video):
            file.report(
                line_of(track), "the project has several tasks, and does not say which video this track is of"
            )
            continue
        has_video = file.has_image(task.video)
        for shape in track:
            with file.record(line_of(shape)):
                frame = file.count(shape.get("frame", ""), "the frame") - task.first
                still = f"frame_{frame:06}"
                on_still = len(tasks) == 1 and not has_video and file.has_image(still)
                place = (
                    Record(still, size=task.size)
                    if on_still
                    else Record(task.video, frame=frame, size=task.size)
                )
                proposed = track.get("source") == "auto"
                yield _CvatShape(
                    shape,
                    place,
                    track.get("label", ""),
                    track.get("group_id", ""),
                    track.get("id", ""),
                    proposed,
                )


def _point_sets(file: AnnotationFile, shapes: list[_CvatShape]) -> dict[str, list[Record]]:
    """The objects of each label, with the curves that share their group."""
    sets: dict[str, list[Record]] = defaultdict(list)
    owners: dict[tuple[str, int, str], Record] = {}
    loose: dict[tuple[str, int, str], list[tuple[_CvatShape, Point]]] = defaultdict(list)
    curves = []
    for shape in shapes:
        element = shape.element
        if element.get("outside") == "1" or element.tag not in ("skeleton", "points", "polyline", "polygon"):
            continue
        group = (shape.place.image, shape.place.frame, shape.group)
        with file.record(line_of(element)):
            points = [] if element.tag == "skeleton" else _points(file, element)
            if element.tag.startswith("poly"):
                curves.append((group, points))
            elif len(points) == 1:
                loose[group].append((shape, points[0]))
            elif record := _object(file, shape, points):
                owners.setdefault(group, record)
                sets[shape.label].append(record)
    for group, members in loose.items():
        place = replace(members[0][0].place, where=line_of(members[0][0].element), object=group[2], labels={})
        marks = [
            Mark(shape.label, point, _state(shape, shape.element) == State.PROPOSED)
            for shape, point in members
        ]
        sets[LOOSE].append(with_marks(place, marks))
        owners.setdefault(group, sets[LOOSE][-1])
    for group, points in curves:
        if group in owners:
            owners[group].curves = [*owners[group].curves, points]
    return sets


def _object(file: AnnotationFile, shape: _CvatShape, points: list[Point]) -> Record | None:
    """The record of a skeleton, or of a shape with several points; None if none of them shows."""
    element = shape.element
    labels = {each.get("name", ""): (each.text or "").strip() for each in element.findall("attribute")}
    record = replace(shape.place, where=line_of(element), object=shape.track, labels=labels, points=points)
    record.states = [_state(shape, element)] * len(points)
    parts = element.findall("points")
    if element.tag == "skeleton":
        record.names = [part.get("label", "") for part in parts]
        for part in parts:
            hidden = part.get("outside") == "1"
            record.points.append((math.nan, math.nan) if hidden else _points(file, part)[0])
            record.states.append(_state(shape, part))
    if all(math.isnan(x) for x, _ in record.points):
        return None
    if not parts:
        return record
    occluded = [part.get("label", "") for part in parts if part.get("occluded") == "1"]
    return StoredBox(occluded=occluded, rest={"label": shape.label}).keep(file, record)


def _state(shape: _CvatShape, part: Element) -> State:
    """A point is a proposal if a model placed it, or CVAT interpolated it between keyframes."""
    keyframe = part.get("keyframe", shape.element.get("keyframe"))
    return State.PROPOSED if shape.by_model or keyframe == "0" else State.PLACED


def _points(file: AnnotationFile, element: Element) -> list[Point]:
    pairs = element.get("points", "").split(";")
    if not all(pairs):
        raise BadRecord("a shape has no points")
    return [file.point(*map(str.strip, pair.split(","))) for pair in pairs]


def _declared_scheme(root: Element, label: str) -> Scheme | None:
    """A skeleton's landmarks, and the edges of its drawing, if the file's meta describes it."""
    declared = root.findall("meta//labels/label")
    names = tuple(
        dict.fromkeys(each.findtext("name", "") for each in declared if each.findtext("parent") == label)
    )
    drawings = (each.findtext("svg") for each in declared if each.findtext("name") == label)
    drawing = next(filter(None, drawings), "")
    tags = [dict(re.findall(r'data-([a-z-]{1,20})="([^"]*)"', tag)) for tag in drawing.split("<")]
    # A node is known by its landmark's name or, in some versions, only by its place among them.
    nodes = [tag for tag in tags if "node-id" in tag]
    index = {}
    for place, node in enumerate(nodes[: len(names)]):
        name = unescape(node.get("label-name", ""))
        index[node["node-id"]] = names.index(name) if name in names else place
    ends = [(tag.get("node-from"), tag.get("node-to")) for tag in tags]
    edges = [(index[start], index[end]) for start, end in ends if start in index and end in index]
    return Scheme(names=names, paths=paths_from_edges(names, edges)) if names else None


def _meta(scheme: Scheme, records: Sequence[Record], label: str, folder: str) -> Element:
    """The description of the task's labels."""
    meta = Element("meta")
    task = SubElement(meta, "task")
    _add_texts(task, size=str(len({record.image for record in records})), mode="annotation")
    labels = SubElement(task, "labels")
    skeleton = _add_texts(
        SubElement(labels, "label"), name=label, type="skeleton", svg=_drawing(scheme, records)
    )
    attributes = SubElement(skeleton, "attributes")
    for name in dict.fromkeys(name for record in records for name in record.labels):
        _add_texts(
            SubElement(attributes, "attribute"),
            name=name,
            mutable="False",
            input_type="text",
            default_value="",
            values="",
        )
    for name in scheme.names:
        _add_texts(SubElement(labels, "label"), name=name, type="points", attributes="", parent=label)
    if any(record.curves for record in records):
        _add_texts(SubElement(labels, "label"), name="curve", type="polyline", attributes="")
    return _add_texts(meta, **{FOLDER: folder}) if folder else meta


def _drawing(scheme: Scheme, records: Sequence[Record]) -> str:
    """The skeleton as CVAT draws it, in a square of 100: the fullest record, with a margin of 10."""
    fullest = np.array(min(records, key=lambda record: np.isnan(record.points).sum()).points)
    points = np.nan_to_num(fullest - np.nanmin(np.vstack([fullest, [np.inf, np.inf]]), axis=0))
    points = (10 + 80 * points / max(points.max(), 1)).round(2)
    lines = (
        f'<line x1="{points[a, 0]}" y1="{points[a, 1]}" x2="{points[b, 0]}" y2="{points[b, 1]}" stroke="black"'
        f' data-type="edge" data-node-from="{a + 1}" data-node-to="{b + 1}"></line>'
        for a, b in scheme.edges()
    )
    circles = (
        f'<circle r="1.5" cx="{x}" cy="{y}" data-type="element node" data-element-id="{number}"'
        f' data-node-id="{number}" data-label-name="{escape(name)}"></circle>'
        for number, (name, (x, y)) in enumerate(zip(scheme.names, points, strict=True), 1)
    )
    return "".join([*lines, *circles])


def _add_object(image: Element, scheme: Scheme, record: Record, label: str, group: str) -> None:
    shared = {"source": "manual", "z_order": "0", "group_id": group}
    skeleton = SubElement(image, "skeleton", {"label": label, **shared})
    occluded = StoredBox.of(record).occluded
    left, top, *_ = record.box()
    for name, (x, y) in zip(scheme.names, record.points, strict=True):
        flags = {"outside": str(int(math.isnan(x))), "occluded": str(int(name in occluded))}
        # Even a hidden point needs a place.
        place = f"{left:.2f},{top:.2f}" if math.isnan(x) else f"{x:.2f},{y:.2f}"
        SubElement(skeleton, "points", {"label": name, "source": "manual", **flags, "points": place})
    for name, value in record.labels.items():
        SubElement(skeleton, "attribute", name=name).text = value
    for curve in record.curves:
        points = ";".join(f"{x:.2f},{y:.2f}" for x, y in curve)
        SubElement(image, "polyline", {"label": "curve", "occluded": "0", "points": points, **shared})


def _add_texts(parent: Element, /, **texts: str) -> Element:
    for tag, text in texts.items():
        SubElement(parent, tag).text = text
    return parent

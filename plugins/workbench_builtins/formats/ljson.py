"""menpo's landmark files, versions 1 to 3."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from workbench.api import AnnotationFile, Format, Holds, Record, Scheme
from workbench_builtins.formats.edges import paths_from_edges

_Stored = list[float | None] | None  # (y, x)


class _Label(BaseModel):
    label: str
    mask: list[int]


class _Landmarks(BaseModel):
    points: list[_Stored]
    connectivity: list[tuple[int, int]] | None = None


class _Group(BaseModel):
    landmarks: _Landmarks
    labels: list[_Label] = []


class _Part(BaseModel):
    """A labelled run of points in version 1, whose connections count from its own first."""

    label: str
    landmarks: list[dict[str, Any]]
    connectivity: list[tuple[int, int]] | None = None


class _Version1(BaseModel):
    groups: list[_Part]

    def joined(self) -> _Group:
        """All the parts as one group, as later versions have it."""
        points: list[_Stored] = []
        edges = []
        labels = []
        for part in self.groups:
            first = len(points)
            points += [landmark.get("point") for landmark in part.landmarks]
            edges += [(first + a, first + b) for a, b in part.connectivity or ()]
            labels.append(_Label(label=part.label, mask=list(range(first, len(points)))))
        return _Group(landmarks=_Landmarks(points=points, connectivity=edges), labels=labels)


class _Version3(BaseModel):
    groups: dict[str, _Group]


class _Versioned(BaseModel):
    version: float


class Ljson(Format):
    """menpo's .ljson, with its connections and labels."""

    name = "ljson"
    display_name = "menpo .ljson files"
    suffixes = (".ljson",)
    per_image = True
    holds = Holds.NAMES | Holds.PATHS | Holds.MISSING

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """The one record, of the largest group unless another is chosen."""
        group = _group(file)
        points: list[Sequence[float]] = []
        for point in group.landmarks.points:
            if point is not None and len(point) == 3:
                raise file.three_dimensional()
            if point is not None and len(point) != 2:
                raise file.refusal("has a point that is not y, x")
            y, x = point or (None, None)
            points.append((math.nan, math.nan) if x is None or y is None else (x, y))
        # A label on a single point is its name; one on just the points of a path is that path's.
        own = {
            each.mask[0]: each.label for each in group.labels if len(each.mask) == 1 and each.label.strip()
        }
        names = [own.get(index, str(index + 1)) for index in range(len(points))]
        if len({*names}) < len(names):
            names = [str(index + 1) for index in range(len(points))]
        titles = {frozenset(each.mask): each.label for each in group.labels}
        index = Scheme(names=tuple(names)).index
        paths = (
            path.model_copy(
                update={"name": titles.get(frozenset(index[name] for name in path.landmarks), "")}
            )
            for path in paths_from_edges(names, group.landmarks.connectivity or ())
        )
        file.scheme = Scheme(names=tuple(names), paths=tuple(paths))
        yield Record(file.path.stem, points)

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
        """Write version 2, with each landmark's name as a label of its own."""
        points = [[None, None] if math.isnan(x) else [y, x] for x, y in records[0].points]
        labels = [{"label": name, "mask": [index]} for name, index in scheme.index.items()]
        for each in scheme.paths:
            if each.name and each.name not in scheme.index:
                labels.append({"label": each.name, "mask": [scheme.index[name] for name in each.landmarks]})
        landmarks = {"points": points, "connectivity": scheme.edges().tolist()}
        path.write_text(
            json.dumps({"version": 2, "labels": labels, "landmarks": landmarks}), encoding="utf-8"
        )


def _group(file: AnnotationFile) -> _Group:
    version = _Versioned.model_validate_json(file.text).version
    if version == 1:
        return _Version1.model_validate_json(file.text).joined()
    if version == 2:
        return _Group.model_validate_json(file.text)
    if version != 3:
        raise file.refusal(f"has version {version:g}; versions 1 to 3 can be read")
    groups = _Version3.model_validate_json(file.text).groups
    largest = sorted(groups, key=lambda name: -len(groups[name].landmarks.points))
    return groups[file.choose_point_set(largest)]

"""labelme's JSON, one file an image."""

from collections import defaultdict
from collections.abc import Iterator

from pydantic import BaseModel

from workbench.api import AnnotationFile, Format, Record
from workbench_builtins.formats.marks import Mark, with_marks


class _LabelmeShape(BaseModel):
    label: str | None = None
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    score: float | None = None  # tools that label with a network add it


class _Labelling(BaseModel):
    shapes: list[_LabelmeShape]
    imagePath: str = ""
    imageWidth: int | None = None
    imageHeight: int | None = None
    flags: dict[str, bool] | None = None


class Labelme(Format):
    """labelme's point shapes, an object to a group. Its lines and outlines come as curves."""

    name = "labelme"
    suffixes = (".json",)
    per_image = True
    partial = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file has labelme's keys."""
        return '"shapes"' in file.text and '"imagePath"' in file.text

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """A record for each group of points."""
        labelling = _Labelling.model_validate_json(file.text)
        marks: dict[str, list[Mark]] = defaultdict(list)
        curves = defaultdict(list)
        for shape in labelling.shapes:
            group = "" if shape.group_id is None else str(shape.group_id)
            kind = (shape.shape_type or "").strip().casefold()
            if kind == "points" or len(shape.points) == 1:
                marks[group] += (
                    Mark(shape.label or "", point, shape.score is not None, shape.score)
                    for point in shape.points
                )
            elif kind in ("linestrip", "line", "polygon", ""):
                curves[group].append(shape.points)
        # Files are renamed and copied along with their images, and the path inside then goes stale.
        stem = file.path.stem
        written = labelling.imagePath.replace("\\", "/")
        is_own = written.rpartition("/")[2].rpartition(".")[0] == stem and file.has_image(written)
        image = stem if not written or (not is_own and file.has_image(stem)) else written
        width = labelling.imageWidth
        height = labelling.imageHeight
        for group, own in marks.items():
            record = Record(
                image,
                object=group if len(marks) > 1 else "",
                labels={name: "true" for name, raised in (labelling.flags or {}).items() if raised},
                curves=[
                    list(curve) for each in ([group] if len(marks) > 1 else curves) for curve in curves[each]
                ],
                size=(width, height) if width and height else None,
            )
            yield with_marks(record, own)

"""What detection formats know of an object besides its points, kept for when it is written back."""

import math
from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from workbench.api import AnnotationFile, Record

Box = tuple[float, float, float, float]  # left, top, width and height, in the file's own coordinates

SAME = 1e-4  # in the file's coordinates: a point that differs by less has not been moved


class StoredBox(BaseModel):
    """An object's box and other details as they were read. It is stored as a record's `foreign` text."""

    box: Box | None = None
    span: Box | None = None  # of the points as they were read
    occluded: list[str] = []  # landmarks that are placed, though something hides them
    rest: dict[str, Any] = {}  # whatever else the format keeps

    @classmethod
    def of(cls, record: Record) -> Self:
        """What was kept with a record; nothing, if it came from another format."""
        try:
            return cls.model_validate_json(record.foreign)
        except ValidationError:
            return cls()

    def keep(self, file: AnnotationFile, record: Record, box: Sequence[float] | None = None) -> Record:
        """Store this with a record that has been read, along with its box."""
        options = file.options
        moved = options.flip_y or options.rescale or options.one_based or options.exif == "stored"
        if box and len(box) == 4 and not moved and all(map(math.isfinite, (*box, *record.box()))):
            self.box = (box[0], box[1], box[2], box[3])
            self.span = record.box()
        record.foreign = self.model_dump_json(exclude_defaults=True)
        return record

    def box_around(self, record: Record) -> Box | None:
        """The box that was read, grown if a point has since been moved out of it."""
        if self.box is None or self.span is None:
            return None
        span = record.box()
        if all(math.isclose(now, then, abs_tol=SAME) for now, then in zip(span, self.span, strict=True)):
            return self.box
        left, top = (min(self.box[axis], span[axis]) for axis in (0, 1))
        right, bottom = (
            max(self.box[axis] + self.box[axis + 2], span[axis] + span[axis + 2]) for axis in (0, 1)
        )
        return left, top, right - left, bottom - top

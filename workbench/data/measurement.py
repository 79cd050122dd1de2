"""The definition of a measurement, which a scheme keeps."""

from collections.abc import Collection, Iterable
from typing import Literal, Self

from pydantic import BaseModel, model_validator

from workbench.errors import WorkbenchError

_NEEDS = {
    "distance": "two landmarks",
    "angle": "three landmarks with the vertex in the middle, or the four ends of two lines",
    "ratio": "two other measurements",
    "length": "one path, or two landmarks or more",
    "area": "one closed path, two of them, or three landmarks or more",
}


class Measurement(BaseModel, frozen=True):
    """A named quantity, taken through landmarks, along paths, or from other measurements."""

    name: str
    kind: Literal["distance", "angle", "ratio", "length", "area"]
    landmarks: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # by name; an area with two is the area between them
    parts: tuple[str, ...] = ()  # of a ratio: the measurements above and below the line

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.name.strip():
            raise WorkbenchError("A measurement needs a name.")
        if not self.is_whole:
            raise WorkbenchError(f"The {self.kind} '{self.name}' needs {_NEEDS[self.kind]}.")
        return self

    @property
    def is_whole(self) -> bool:
        """Whether it names what its kind needs, and nothing else."""
        if sum(map(bool, (self.landmarks, self.paths, self.parts))) != 1:
            return False
        count = len(self.landmarks)
        return {
            "distance": count == 2,
            "angle": count in (3, 4),
            "ratio": len(self.parts) == 2,
            "length": count >= 2 or len(self.paths) == 1,
            "area": count >= 3 or len(self.paths) in (1, 2),
        }[self.kind]


def still_defined(
    measurements: Iterable[Measurement], landmarks: Collection[str], paths: Collection[str]
) -> tuple[Measurement, ...]:
    """Those that need only these landmarks, these paths, and earlier measurements that are kept."""
    kept: dict[str, Measurement] = {}
    for each in measurements:
        needs = ((each.landmarks, landmarks), (each.paths, paths), (each.parts, kept))
        if all(name in known for names, known in needs for name in names):
            kept[each.name] = each
    return tuple(kept.values())

"""The definition of a measurement, which a scheme keeps."""

from collections.abc import Collection, Iterable
from typing import Literal, Self

from pydantic import BaseModel, model_validator

from workbench.errors import WorkbenchError

_NEEDS = {
    "distance": "two landmarks",
    "angle": "three landmarks with the vertex in the middle, or the four ends of two lines",
    "offset": "three landmarks: two on the line, and then the point",
    "ratio": "two other measurements",
    "difference": "two other measurements",
    "length": "one path, or two landmarks or more",
    "area": "one closed path, two of them, or three landmarks or more",
}
_DIMENSIONS = {"distance": (1, 0), "offset": (1, 0), "length": (1, 0), "area": (2, 0), "angle": (0, 1)}


class Measurement(BaseModel, frozen=True):
    """A named quantity, taken through `landmarks`, along `paths`, or from two earlier measurements, its `parts`.

    A `signed` angle A, B, C is positive if the turn from A to C about B is clockwise on the image. A `signed`
    offset A, B, C is positive if C lies to the right of someone who walks from A to B. An object that is marked
    as mirrored is turned back first.
    """

    name: str
    kind: Literal["distance", "angle", "offset", "ratio", "difference", "length", "area"]
    landmarks: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # by name; an area with two is the area between them
    parts: tuple[str, ...] = ()  # by name: the first is divided by the second, or has it taken away
    signed: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.name.strip():
            raise WorkbenchError("A measurement needs a name.")
        if not self.is_whole:
            raise WorkbenchError(f"The {self.kind} '{self.name}' needs {_NEEDS[self.kind]}.")
        # A difference or a ratio has a sign in any case.
        if self.signed and self.kind in ("distance", "length", "area"):
            raise WorkbenchError(
                f"The {self.kind} '{self.name}' cannot have a sign, as an angle or an offset can."
            )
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
            "offset": count == 3,
            "ratio": len(self.parts) == 2,
            "difference": len(self.parts) == 2,
            "length": count >= 2 or len(self.paths) == 1,
            "area": count >= 3 or len(self.paths) in (1, 2),
        }[self.kind]

    @property
    def definition(self) -> str:
        """What it is, in words that follow its name and "is"."""
        names = self.landmarks + self.paths + self.parts
        sign = "signed " if self.signed else ""
        if self.kind == "angle" and len(names) == 4:
            return f"the {sign}angle from the line {names[0]}–{names[1]} to the line {names[2]}–{names[3]}"
        if self.kind == "area" and len(self.paths) == 2:
            return f"the area between {names[0]} and {names[1]}"
        wording = {
            "distance": "the distance from {0} to {1}",
            "angle": "the {sign}angle at {1} from {0} to {2}",
            "offset": "the {sign}offset of {2} from the line {0}–{1}",
            "ratio": "{0} divided by {1}",
            "difference": "{0} less {1}",
            "length": "the length along {all}",
            "area": "the area inside {all}",
        }
        return wording[self.kind].format(*names, sign=sign, all=", ".join(names))


def dimensions_of(measurements: Iterable[Measurement]) -> dict[str, tuple[int, int]]:
    """The powers of length and of angle in each measurement. A difference of unlike things is refused."""
    powers: dict[str, tuple[int, int]] = {}
    for each in measurements:
        if not each.parts:
            powers[each.name] = _DIMENSIONS[each.kind]
            continue
        first, second = (powers[name] for name in each.parts)
        if each.kind == "ratio":
            powers[each.name] = (first[0] - second[0], first[1] - second[1])
        elif first == second:
            powers[each.name] = first
        else:
            raise WorkbenchError(
                f"The difference '{each.name}' needs two measurements in one unit, which"
                f" '{each.parts[0]}' and '{each.parts[1]}' are not."
            )
    return powers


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

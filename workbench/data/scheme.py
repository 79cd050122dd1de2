"""A scheme says which landmarks an object has, and how they relate."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from workbench.errors import WorkbenchError

MAX_LANDMARKS = 2000


class Contour(BaseModel, frozen=True):
    """A path through landmarks, given by name."""

    landmarks: tuple[str, ...]
    closed: bool = False
    name: str = ""


class Reference(BaseModel):
    """A small picture of the object, with the (row, column) of each landmark on it."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    png: bytes
    points: dict[str, tuple[float, float]]


class Scheme(BaseModel, frozen=True):
    """Landmark names in order, the paths through them and their mirror pairs."""

    names: tuple[str, ...] = ()
    paths: tuple[Contour, ...] = ()
    mirror_pairs: tuple[tuple[str, str], ...] = ()
    reference: Reference | None = None

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if len(self.names) > MAX_LANDMARKS:
            raise WorkbenchError(f"{len(self.names)} landmarks are past the limit of {MAX_LANDMARKS}.")
        if not all(name.strip() for name in self.names):
            raise WorkbenchError("A landmark needs a name.")
        paired = [name for pair in self.mirror_pairs for name in pair]
        for names, fault in ((self.names, "names two landmarks"), (paired, "is paired twice")):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise WorkbenchError(f"'{repeated[0]}' {fault}.")
        if unknown := {*paired, *(name for path in self.paths for name in path.landmarks)} - {*self.names}:
            raise WorkbenchError(f"A path or mirror pair uses '{min(unknown)}', which is not a landmark.")
        return self

    @classmethod
    def numbered(cls, count: int) -> Self:
        """A scheme whose landmarks are called 1, 2, 3 and so on."""
        return cls(names=tuple(str(number) for number in range(1, count + 1)))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def index(self) -> dict[str, int]:
        """Each landmark's place in the order, by name."""
        return {name: index for index, name in enumerate(self.names)}

    def edges(self) -> np.ndarray:
        """Index pairs (edges, 2) of the landmarks that a path joins."""
        pairs = [
            (self.index[a], self.index[b])
            for path in self.paths
            for a, b in pairwise(path.landmarks + path.landmarks[:1] if path.closed else path.landmarks)
        ]
        return np.array(pairs, dtype=np.intp).reshape(-1, 2)

    def mirror_order(self) -> np.ndarray | None:
        """Each landmark's twin in a flipped image (itself, if unpaired), or None without pairs."""
        if not self.mirror_pairs:
            return None
        order = np.arange(len(self))
        for a, b in self.mirror_pairs:
            order[self.index[a]] = self.index[b]
            order[self.index[b]] = self.index[a]
        return order

    def with_landmarks(self, names: Sequence[str], renamed: dict[str, str] | None = None) -> "Scheme":
        """This scheme over other landmarks. `renamed` maps old names to new; absent ones are dropped."""
        moves = {old: (renamed or {}).get(old, old) for old in self.names}
        kept = {old: new for old, new in moves.items() if new in names}
        paths = [
            path.model_copy(update={"landmarks": tuple(kept[old] for old in path.landmarks if old in kept)})
            for path in self.paths
        ]
        reference = self.reference and Reference(
            png=self.reference.png,
            points={kept[old]: point for old, point in self.reference.points.items() if old in kept},
        )
        return Scheme(
            names=tuple(names),
            paths=tuple(path for path in paths if len(path.landmarks) > 1),
            mirror_pairs=tuple((kept[a], kept[b]) for a, b in self.mirror_pairs if a in kept and b in kept),
            reference=reference,
        )

    def take(self, other: "Scheme", values: np.ndarray) -> np.ndarray:
        """Values for `other`'s landmarks, put in this scheme's order by name; NaN where it lacks one."""
        return np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])[self.positions_in(other)]

    def positions_in(self, other: "Scheme") -> np.ndarray:
        """Where each of these landmarks stands in `other`, by name; -1 where it is absent."""
        return np.array([other.index.get(name, -1) for name in self.names], dtype=np.intp)

"""A scheme says which landmarks an object has, and how they relate."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from workbench.data.measurement import Measurement, dimensions_of, still_defined
from workbench.errors import WorkbenchError

MAX_LANDMARKS = 2000


class Contour(BaseModel, frozen=True):
    """A path through landmarks, given by name. With semilandmarks, it is a curve."""

    landmarks: tuple[str, ...]
    closed: bool = False
    name: str = ""
    # A curve's own points, which mark no place of their own: all but any landmark that it starts or ends at.
    semilandmarks: tuple[str, ...] = ()

    @property
    def anchors(self) -> tuple[str, str]:
        """The landmarks that a curve starts and ends at; empty where it has none."""
        start = self.landmarks[0]
        end = self.landmarks[-1]
        return ("" if start in self.semilandmarks else start), ("" if end in self.semilandmarks else end)

    @property
    def own(self) -> np.ndarray:
        """Which of `landmarks` are semilandmarks, as a mask."""
        return np.isin(self.landmarks, self.semilandmarks)


class Reference(BaseModel):
    """A small picture of the object, with the (row, column) of each landmark on it."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    png: bytes
    points: dict[str, tuple[float, float]]


class Scheme(BaseModel, frozen=True):
    """The landmarks of a project or a model, and how they belong together.

    Attributes
    ----------
    names : tuple of str
        The landmarks, in the order of every array of points.
    paths : tuple of Contour
        The paths and curves through them.
    mirror_pairs : tuple of (str, str)
        The landmarks that are each other's mirror image.
    measurements : tuple of Measurement
        What is measured on every example.
    """

    names: tuple[str, ...] = ()
    paths: tuple[Contour, ...] = ()
    mirror_pairs: tuple[tuple[str, str], ...] = ()
    reference: Reference | None = None
    measurements: tuple[Measurement, ...] = ()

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

    @model_validator(mode="after")
    def _check_curves(self) -> Self:
        owners = Counter(name for curve in self.curves for name in curve.semilandmarks)
        for curve in self.curves:
            if not curve.name.strip() or sum(path.name == curve.name for path in self.paths) > 1:
                raise WorkbenchError("A curve needs a name of its own.")
            if len(curve.landmarks) < (3 if curve.closed else 2):
                raise WorkbenchError(f"The curve '{curve.name}' has too few points.")
            start, end = curve.anchors
            inner = curve.landmarks[1 if start else 0 : -1 if end and not curve.closed else None]
            if inner != curve.semilandmarks:
                raise WorkbenchError(f"All points of '{curve.name}' but its ends must be its semilandmarks.")
            if shared := [name for name in inner if owners[name] > 1]:
                raise WorkbenchError(f"'{shared[0]}' cannot be a semilandmark twice.")
        return self

    @model_validator(mode="after")
    def _check_measurements(self) -> Self:
        for name, count in Counter(each.name for each in self.measurements).items():
            if count > 1:
                raise WorkbenchError(f"'{name}' names two measurements.")
        defined = still_defined(self.measurements, self.names, [path.name for path in self.paths])
        for each in self.measurements:
            if each not in defined:
                used = ", ".join(each.landmarks + each.paths + each.parts)
                raise WorkbenchError(f"'{each.name}' uses {used}, of which not all are defined before it.")
            for path in map(self.path_named, each.paths):
                if each.kind == "area" and not path.closed:
                    raise WorkbenchError(f"The area '{each.name}' needs '{path.name}' to be closed.")
        dimensions_of(self.measurements)  # which refuses a difference of unlike things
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

    @property
    def curves(self) -> tuple[Contour, ...]:
        """The paths that have semilandmarks."""
        return tuple(path for path in self.paths if path.semilandmarks)

    @property
    def outlines(self) -> tuple[Contour, ...]:
        """The paths and curves that enclose an area."""
        return tuple(path for path in self.paths if path.closed and len(path.landmarks) > 2)

    @property
    def is_semilandmark(self) -> np.ndarray:
        """Which landmarks belong to a curve, as a mask."""
        own = {name for curve in self.curves for name in curve.semilandmarks}
        return np.array([name in own for name in self.names], dtype=bool)

    def indices(self, names: Iterable[str]) -> np.ndarray:
        """The places of some landmarks in the order."""
        return np.array([self.index[name] for name in names], dtype=np.intp)

    def path_named(self, name: str) -> Contour:
        """The one path or curve of that name."""
        found = [path for path in self.paths if name and path.name == name]
        if len(found) != 1:
            raise WorkbenchError(f"{len(found) or 'No'} paths are called '{name}'.")
        return found[0]

    def edges(self) -> np.ndarray:
        """Index pairs (edges, 2) of the landmarks that a path joins."""
        pairs = [
            (self.index[a], self.index[b])
            for path in self.paths
            for a, b in pairwise(path.landmarks + path.landmarks[:1] if path.closed else path.landmarks)
        ]
        return np.array(pairs, dtype=np.intp).reshape(-1, 2)

    def mirror_order(self) -> np.ndarray | None:
        """Each landmark's twin in a flipped image (itself, if unpaired), or None without pairs.

        A curve's twin is the curve between the twins of its ends. If one has none, the answer is None too.
        """
        if not self.mirror_pairs:
            return None
        twins = dict(self.mirror_pairs) | {b: a for a, b in self.mirror_pairs}
        for curve in self.curves:
            if twins.keys().isdisjoint(curve.semilandmarks):
                twin = self._mirror_image(curve, twins)
                if twin is None:
                    return None
                twins.update(zip(curve.semilandmarks, twin, strict=True))
        order = self.indices(twins.get(name, name) for name in self.names)
        return order if np.array_equal(order[order], np.arange(len(self))) else None

    def _mirror_image(self, curve: Contour, twins: dict[str, str]) -> tuple[str, ...] | None:
        """The semilandmarks that a curve's become in a flipped image, if its ends say which."""
        ends = tuple(twins.get(name, name) for name in curve.anchors)
        if not all(ends):
            return None
        runs = [each.semilandmarks for each in self.curves if each.anchors == ends]
        runs += [each.semilandmarks[::-1] for each in self.curves if each.anchors[::-1] == ends]
        if len(runs) == 2:  # the two sides of one shape, such as a leaf's margins
            runs = [run for run in runs if set(run) != set(curve.semilandmarks)]
        return runs[0] if len(runs) == 1 and len(runs[0]) == len(curve.semilandmarks) else None

    def changed(self, **parts: object) -> "Scheme":
        """This scheme with some of its fields replaced, and checked again."""
        return Scheme(**{name: getattr(self, name) for name in Scheme.model_fields} | parts)

    def with_paths(self, paths: Sequence[Contour]) -> "Scheme":
        """This scheme with other paths, less the measurements that need one which has gone."""
        names = [path.name for path in paths]
        return self.changed(paths=paths, measurements=still_defined(self.measurements, self.index, names))

    def with_definitions_of(self, other: "Scheme") -> "Scheme":
        """This scheme with those curves and measurements of another that have new names, and that fit it."""
        scheme = self
        for curve in other.curves:
            with suppress(WorkbenchError):
                scheme = scheme.changed(paths=(*scheme.paths, curve))
        for measurement in other.measurements:
            with suppress(WorkbenchError):
                scheme = scheme.with_measurement(measurement)
        return scheme

    def with_measurement(self, measurement: Measurement) -> "Scheme":
        """This scheme with one more measurement."""
        return self.changed(measurements=(*self.measurements, measurement))

    def without_measurement(self, name: str) -> "Scheme":
        """This scheme without a measurement, or the ratios and differences that need it."""
        rest = [each for each in self.measurements if each.name != name]
        paths = [path.name for path in self.paths]
        return self.changed(measurements=still_defined(rest, self.index, paths))

    def with_landmarks(self, names: Sequence[str], renamed: dict[str, str] | None = None) -> "Scheme":
        """This scheme over other landmarks. `renamed` maps old names to new; absent ones are dropped.

        A measurement goes with any landmark that it names, and with a path that loses a landmark, since it
        would then measure something else under the same name.
        """
        moves = {old: (renamed or {}).get(old, old) for old in self.names}
        kept = {old: new for old, new in moves.items() if new in names}

        def moved(run: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(kept[old] for old in run if old in kept)

        paths = []
        measurable = []
        for path in self.paths:
            update = {"landmarks": moved(path.landmarks), "semilandmarks": moved(path.semilandmarks)}
            if len(update["landmarks"]) > (2 if path.closed and path.semilandmarks else 1):
                paths.append(path.model_copy(update=update))
                if {*path.landmarks} - {*path.semilandmarks} <= kept.keys():
                    measurable.append(path.name)
        measurements = [
            each.model_copy(update={"landmarks": moved(each.landmarks)})
            for each in still_defined(self.measurements, kept, measurable)
        ]
        reference = self.reference and Reference(
            png=self.reference.png,
            points={kept[old]: point for old, point in self.reference.points.items() if old in kept},
        )
        return Scheme(
            names=tuple(names),
            paths=tuple(paths),
            mirror_pairs=tuple((kept[a], kept[b]) for a, b in self.mirror_pairs if a in kept and b in kept),
            reference=reference,
            measurements=tuple(measurements),
        )

    def take(self, other: "Scheme", values: np.ndarray) -> np.ndarray:
        """Values for `other`'s landmarks, put in this scheme's order by name; NaN where it lacks one."""
        return np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])[self.positions_in(other)]

    def positions_in(self, other: "Scheme") -> np.ndarray:
        """Where each of these landmarks stands in `other`, by name; -1 where it is absent."""
        return np.array([other.index.get(name, -1) for name in self.names], dtype=np.intp)

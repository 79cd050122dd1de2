"""Curves: adding them to a set, changing their number of semilandmarks, and placing them on an example.

Nothing here changes what it is given. `Change.between` makes an edit of two sets.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from workbench.data.example import Example, Points, State
from workbench.data.image_set import ImageSet
from workbench.data.scheme import MAX_LANDMARKS, Contour, Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.polylines import resample, signed_area, started_near


def new_curve(name: str, count: int, start: str = "", end: str = "", closed: bool = False) -> Contour:
    """A curve of `count` semilandmarks, called "name.1" and so on, from and to the landmarks named, if any."""
    if not name.strip():
        raise WorkbenchError("A curve needs a name.")
    if closed and end:
        raise WorkbenchError("A closed outline may start at a landmark, but has no end.")
    if start and start == end:
        raise WorkbenchError("A curve that ends where it starts is a closed outline.")
    anchors = len([each for each in (start, end) if each])
    fewest = max(1, (3 if closed else 2) - anchors)
    if not fewest <= count <= MAX_LANDMARKS:
        raise WorkbenchError(f"'{name}' needs from {fewest} to {MAX_LANDMARKS} semilandmarks, not {count}.")
    own = tuple(f"{name}.{number}" for number in range(1, count + 1))
    landmarks = tuple(each for each in (start, *own, end) if each)
    return Contour(landmarks=landmarks, closed=closed, name=name, semilandmarks=own)


def add_curve(
    images: ImageSet, name: str, count: int, start: str = "", end: str = "", closed: bool = False
) -> ImageSet:
    """The set with a new curve, whose semilandmarks come last and are unplaced."""
    curve = new_curve(name.strip(), count, start, end, closed)
    old = images.scheme
    return images.under(old.changed(names=old.names + curve.semilandmarks, paths=(*old.paths, curve)))


def remove_curve(images: ImageSet, name: str) -> ImageSet:
    """The set without a curve, its semilandmarks and its measurements. The landmarks at its ends stay."""
    old = images.scheme
    curve = old.path_named(name)
    names = [each for each in old.names if each not in curve.semilandmarks]
    return images.under(old.with_paths([path for path in old.paths if path != curve]).with_landmarks(names))


def rename_path(images: ImageSet, index: int, name: str) -> ImageSet:
    """The set with its path or curve number `index` renamed, in semilandmarks and measurements too."""
    name = name.strip()
    path = images.scheme.paths[index]
    if not name or any(each.name == name and each is not path for each in images.scheme.paths):
        raise WorkbenchError("A path needs a name of its own.")
    renamed = {old: f"{name}.{number}" for number, old in enumerate(path.semilandmarks, 1)}
    scheme = images.scheme.with_landmarks([renamed.get(each, each) for each in images.scheme.names], renamed)
    paths = list(scheme.paths)
    paths[index] = paths[index].model_copy(update={"name": name})
    measurements = [
        each.model_copy(update={"paths": tuple(name if old == path.name else old for old in each.paths)})
        for each in scheme.measurements
    ]
    return replace(images, scheme=scheme.changed(paths=paths, measurements=measurements))


def path_as_curve(scheme: Scheme, index: int) -> Scheme:
    """The scheme with a named path made a curve. No point moves, and the ends of an open one stay landmarks."""
    paths = list(scheme.paths)
    path = paths[index]
    own = path.landmarks if path.closed else path.landmarks[1:-1]
    if not own:
        raise WorkbenchError("A curve needs a point between its ends.")
    paths[index] = path.model_copy(update={"semilandmarks": own})
    return scheme.changed(paths=paths)


def set_count(images: ImageSet, name: str, count: int) -> ImageSet:
    """The set with `count` semilandmarks on a curve, spaced evenly along it on every example and pass."""
    old = images.scheme
    before = old.path_named(name)
    if not before.semilandmarks:
        raise WorkbenchError(f"'{name}' is a path through landmarks, and not a curve.")
    if count == len(before.semilandmarks):
        return images
    _check_unused(old, before)
    after = new_curve(name, count, *before.anchors, before.closed)
    first = min(old.indices(before.semilandmarks))
    names = [each for each in old.names if each not in before.semilandmarks]
    rest = old.with_paths([path for path in old.paths if path != before]).with_landmarks(names)
    scheme = rest.changed(
        names=(*names[:first], *after.semilandmarks, *names[first:]),
        paths=[after if path == before else path for path in old.paths],
        measurements=old.measurements,
    )
    sources = scheme.positions_in(old)
    own = scheme.indices(after.semilandmarks)

    def recounted(example: Example, points: np.ndarray, states: np.ndarray) -> Points:
        path = old.indices(before.landmarks)
        was = states[old.indices(before.semilandmarks)]
        new_points = points[sources]
        new_states = states[sources]
        if not np.isnan(points[old.indices(before.semilandmarks)]).any():
            spaced = _spaced(points[path], after, example.aspect, smooth=True)
            new_points[own] = spaced[after.own]
            new_states[own] = next(state for state in _LEAST_SURE_FIRST if state in was)
        elif np.isin(was, (State.PLACED, State.ACCEPTED)).any():
            raise WorkbenchError(
                f"'{name}' is only partly placed on {example.key}; finish or clear it first."
            )
        else:
            new_points[own] = np.nan
            new_states[own] = State.MISSING if (was == State.MISSING).all() else State.UNPLACED
        return new_points, new_states

    examples = tuple(example.in_every_pass(partial(recounted, example)) for example in images)
    return replace(images, scheme=scheme, examples=examples)


# A point that is interpolated from proposed points is only proposed too.
_LEAST_SURE_FIRST = (State.PROPOSED, State.ACCEPTED, State.PLACED)


def _check_unused(scheme: Scheme, curve: Contour) -> None:
    """Refuse to replace semilandmarks that something else goes through."""
    users = [(f"The measurement '{each.name}'", each.landmarks) for each in scheme.measurements]
    users += [("Another path", path.landmarks) for path in scheme.paths if path != curve]
    for user, names in users:
        if shared := [name for name in names if name in curve.semilandmarks]:
            raise WorkbenchError(f"{user} uses '{shared[0]}', which would be replaced; remove it first.")


def _spaced(trace: np.ndarray, curve: Contour, aspect: float, smooth: bool) -> np.ndarray:
    """All of a curve's points along a trace, evenly on the object even if the pixels are oblong."""
    square = np.array([aspect, 1.0])
    return resample(trace * square, len(curve.landmarks), curve.closed, smooth) / square


def with_trace(
    example: Example,
    scheme: Scheme,
    name: str,
    trace: ArrayLike,
    smooth: bool = False,
    like: Example | None = None,
) -> Example:
    """The example with a curve placed along a trace (m, 2), whichever way round that was drawn.

    The curve runs from and to the landmarks at its ends; those that no person has placed are put at the
    trace's ends. An outline runs the same way round as on `like`, another example that has it, or else
    clockwise; and the other way on a mirror image. It starts at its landmark, or else where the trace does.
    """
    curve = scheme.path_named(name)
    path = scheme.indices(curve.landmarks)
    line = np.array(trace, dtype=np.float64).reshape(-1, 2)
    resample(line, 2, curve.closed)  # refuses a trace that is too short
    held = example.confirmed[path] & ~curve.own
    if curve.closed:
        clockwise = True
        if like is not None and not np.isnan(like.points[path]).any():
            clockwise = (signed_area(like.points[path]) < 0) != like.mirrored
        if (signed_area(line) < 0) != (clockwise != example.mirrored):
            line = np.roll(line[::-1], 1, axis=0)
        if held[0]:
            line = np.vstack([example.points[path[0]], started_near(line, example.points[path[0]])[1:]])
    else:
        ends = example.points[path[[0, -1]]]
        forward = np.nansum(np.linalg.norm(line[[0, -1]] - ends, axis=1))
        if np.nansum(np.linalg.norm(line[[-1, 0]] - ends, axis=1)) < forward:
            line = line[::-1]
        line = _between(line, ends, held[[0, -1]])
    spaced = _spaced(line, curve, example.aspect, smooth)
    return example.with_points(path[~held], spaced[~held], State.PLACED)


def _between(line: np.ndarray, ends: np.ndarray, held: np.ndarray) -> np.ndarray:
    """An open line that is cut, or extended, to begin and finish at those of two ends that are held."""
    for end, is_held in zip(ends, held, strict=True):
        if is_held:
            distances = np.linalg.norm(line - end, axis=1)
            nearest = int(distances[: (len(line) + 1) // 2].argmin())
            # A point just beside the landmark would put a kink in the curve, so the landmark replaces it.
            step = np.linalg.norm(line[min(nearest + 1, len(line) - 1)] - line[nearest])
            beside = nearest > 0 or distances[0] < step / 4
            line = np.vstack([end, line[nearest + 1 if beside else nearest :]])
        line = line[::-1]
    return line


def respaced(example: Example, scheme: Scheme, moved: Sequence[int]) -> Example:
    """The example with even spacing again on the curves through the landmarks `moved`, as after a drag.

    Points go along the spline through where they are, and keep their states. A curve with a gap is left alone.
    """
    points = example.points.copy()
    for curve in scheme.curves:
        path = scheme.indices(curve.landmarks)
        if np.isin(path, moved).any() and not np.isnan(points[path]).any():
            spaced = _spaced(points[path], curve, example.aspect, smooth=True)
            points[path[curve.own]] = spaced[curve.own]
    return replace(example, points=points)

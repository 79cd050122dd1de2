"""Converting between a scheme's curves and bare traces, which is how tpsDig keeps curves.

An example's first trace is its first curve, and so on. A trace has the landmarks at its ends too, and a closed
one ends where it starts.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from workbench.data.example import Example, State
from workbench.data.image_set import ImageSet
from workbench.data.scheme import MAX_LANDMARKS, Contour, Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.polylines import joined, resample
from workbench.morphometrics.curves import new_curve, with_trace
from workbench.morphometrics.specimens import some_of

MOST_RESAMPLED = 100  # points on a curve; a pencil stroke has one for each pixel, and more add no shape
FEWEST_ROUND = 8  # points; with fewer, an open trace would often be taken for a closed outline
SAME_POINT = 1e-6  # pixels; two points this near are one point that a file gives twice


def traces_as_curves(images: ImageSet) -> tuple[ImageSet, list[str]]:
    """The set with its examples' traces made curves of the scheme, and what the user should know.

    Traces with one number of points throughout keep those points. Others are spaced evenly.
    """
    counts = Counter(len(example.curves) for example in images if any(example.curves))
    if not counts:
        return images, []
    [(usual, _)] = counts.most_common(1)
    traced = [example for example in images if len(example.curves) == usual]
    old = images.scheme
    numbers = (number for number in range(1, MAX_LANDMARKS) if _is_free(old, f"curve {number}"))
    curves = [_curve_for(old, traced, index, f"curve {next(numbers)}") for index in range(usual)]
    names = [name for curve in curves if curve for name in curve.semilandmarks]
    if not all(curves) or len(old) + len(names) > MAX_LANDMARKS:
        return images, [f"The curves of {images.name} have too few points or too many, so they stay traces."]
    found = [curve for curve in curves if curve]
    scheme = old.changed(names=(*old.names, *names), paths=(*old.paths, *found))
    result = _placed(images.under(scheme), found)
    notes = [
        f"The traces of '{curve.name}' were spaced evenly, with {len(curve.semilandmarks)} semilandmarks each."
        for index, curve in enumerate(found)
        if any(len(_open(each.curves[index], curve)) not in (0, len(curve.landmarks)) for each in traced)
    ]
    if odd := [example.key for example in result if example.curves]:
        notes.append(f"Traces that do not match the usual {usual} curve(s) stay traces, on {some_of(odd)}.")
    return result, notes


def _is_free(scheme: Scheme, name: str) -> bool:
    return f"{name}.1" not in scheme.index and all(path.name != name for path in scheme.paths)


def _curve_for(scheme: Scheme, examples: list[Example], index: int, name: str) -> Contour | None:
    """The curve that the examples' trace number `index` stands for, if they have enough points for one."""
    examples = [each for each in examples if len(set(each.curves[index])) > 1]
    if not examples:
        return None
    traces = [np.array(each.curves[index]) for each in examples]
    points = np.array([each.points for each in examples])

    def landmark_at(end: int) -> str:
        places = np.array([trace[end] for trace in traces])
        always = np.flatnonzero((np.abs(points - places[:, None]) < SAME_POINT).all(axis=(0, 2)))
        return scheme.names[always[0]] if len(always) else ""

    repeated = all(np.abs(trace[0] - trace[-1]).max() < SAME_POINT for trace in traces)
    lengths = [len(trace) - 1 if repeated else len(trace) for trace in traces]
    even = len(set(lengths)) == 1
    closed = repeated or (not even and all(map(_comes_round, traces)))
    start = landmark_at(0)
    end = "" if closed else landmark_at(-1)
    count = lengths[0] if even else min(int(np.ceil(np.median(lengths))), MOST_RESAMPLED)
    try:
        return new_curve(name, count - len([each for each in (start, end) if each]), start, end, closed)
    except WorkbenchError:
        return None


def _comes_round(trace: np.ndarray) -> bool:
    """Whether a trace ends no farther from its start than its longest step."""
    steps = np.linalg.norm(np.diff(joined(trace, closed=True), axis=0), axis=1)
    return len(trace) >= FEWEST_ROUND and bool(steps[-1] <= steps[:-1].max())


def _open(trace: tuple[tuple[float, float], ...], curve: Contour) -> np.ndarray:
    """A trace (m, 2), without the point that closes it."""
    points = np.array(trace).reshape(-1, 2)
    repeats = curve.closed and len(points) > 1 and np.abs(points[0] - points[-1]).max() < SAME_POINT
    return points[:-1] if repeats else points


def _placed(images: ImageSet, curves: list[Contour]) -> ImageSet:
    """The set with its traces on these curves of its scheme. An example whose traces do not fit keeps them."""

    def place(example: Example) -> Example:
        if len(example.curves) != len(curves):
            return example
        placed = replace(example, curves=())
        for curve, trace in zip(curves, example.curves, strict=True):
            points = _open(trace, curve)
            own = images.scheme.indices(curve.semilandmarks)
            try:
                if len(points) == len(curve.landmarks):
                    placed = placed.with_points(own, points[curve.own], State.PLACED)
                elif len(points) and curve.closed:
                    spaced = resample(points, len(curve.landmarks), closed=True)
                    placed = placed.with_points(own, spaced[curve.own], State.PLACED)
                elif len(points):
                    placed = with_trace(placed, images.scheme, curve.name, points)
            except WorkbenchError:  # too short to be a curve
                return example
        return placed

    return images.subset(map(place, images))


def without_curves(scheme: Scheme) -> Scheme:
    """The scheme of the landmarks alone."""
    names = [name for name, own in zip(scheme.names, scheme.is_semilandmark, strict=True) if not own]
    return scheme.with_paths([path for path in scheme.paths if not path.semilandmarks]).with_landmarks(names)


def curves_as_traces(images: ImageSet) -> tuple[ImageSet, list[str]]:
    """The set with its curves as traces, and what that loses. A curve that a person has not finished is empty."""
    scheme = images.scheme
    if not scheme.curves:
        return images, []
    examples = []
    unfinished = []
    for example, bare in zip(images, images.under(without_curves(scheme)), strict=True):
        traces = []
        for curve in scheme.curves:
            path = scheme.indices(curve.landmarks)
            whole = example.confirmed[path].all()
            line = joined(example.points[path], curve.closed)
            traces.append(tuple(map(tuple, line.tolist())) if whole else ())
            if not whole and not np.isnan(example.points[path[curve.own]]).all():
                unfinished.append(f"'{curve.name}' of {example.key}")
        examples.append(replace(bare, curves=(*traces, *example.curves)) if example.states.any() else bare)
    losses = [f"Curves with a gap or a proposal were left out: {some_of(unfinished)}."] if unfinished else []
    return replace(images, scheme=without_curves(scheme), examples=tuple(examples)), losses


def onto_curves(images: ImageSet, scheme: Scheme) -> ImageSet:
    """A set with numbered landmarks and as many curves or traces as `scheme` has curves, under that scheme.

    Any other set is returned as it is.
    """
    landmarks = without_curves(scheme)
    numbered = Scheme.numbered(len(landmarks)).names
    if not scheme.curves or images.scheme == scheme or without_curves(images.scheme).names != numbered:
        return images
    traced = curves_as_traces(images)[0]
    if not any(len(example.curves) == len(scheme.curves) for example in traced):
        return images
    return _placed(replace(traced, scheme=landmarks).under(scheme), list(scheme.curves))

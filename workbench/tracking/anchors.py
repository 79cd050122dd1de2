"""Tracking both ways from the frames that a person has annotated."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from workbench.data.example import Example
from workbench.data.scheme import Scheme
from workbench.data.spool import Spool
from workbench.geometry.pins import Pins
from workbench.geometry.pose import object_size
from workbench.model.fit import Fit
from workbench.model.model import Model
from workbench.parallel import Progress, silent
from workbench.tracking.flags import Flag, Flagger
from workbench.tracking.legs import RunLeg, Runner, run_leg
from workbench.tracking.state import Anchor, PassState, Read, Seen
from workbench.tracking.tracker import agree, gap

Anchors = Mapping[int, Mapping[str, Anchor]]
"""By frame, and then by individual."""

_SETTLED = 3  # frames in a row in which the two passes agree; before those they would too
_WIDEST_GAP = 4.0  # radii: what it costs to join the passes where only one has an individual
_NUMBERED_WORTH = 0.5  # of a named individual's, so that a person's name is carried back over a number
_GAP_WEIGHT = 2.0  # frames' worth of being lost, for each radius between the passes where they are joined


class Tracked(NamedTuple):
    """One frame's result. Both mappings are by individual."""

    frame: int
    fits: Mapping[str, Fit]  # with a set number of objects, an unseen one is here too, and is `lost`
    flags: Mapping[str, Flag]
    fault: str = ""  # why the frame has no fits


def track(
    model: Model,
    read: Read,
    frames: range,
    anchors: Anchors | None = None,
    objects: int | None = 1,
    progress: Progress = silent,
) -> Iterator[Tracked]:
    """Yield the result of each of `frames`, in rising order. Memory does not grow with their number.

    `read` gives a frame's pixels. `objects` is how many individuals there are, or None if they may come and go;
    it is never fewer than the anchors name. Individuals that no anchor names are called 1, 2 and so on, or "" if
    `objects` is 1.
    """
    visited = np.zeros(len(frames), bool)
    count = 0

    def watched(frame: int) -> np.ndarray:
        nonlocal count
        count += not visited[frames.index(frame)]
        visited[frames.index(frame)] = True
        progress(count / len(frames), f"Tracking frame {frame}")
        return read(frame)

    return track_in_legs(partial(run_leg, model, watched), frames, anchors or {}, objects)


def track_in_legs(run: RunLeg, frames: range, anchors: Anchors, objects: int | None) -> Iterator[Tracked]:
    """As `track`, with each leg done by `run`. Given the same results, it asks for the same legs in the same order."""
    anchors = {frame: each for frame, each in anchors.items() if frame in frames and each}
    names = sorted({name for each in anchors.values() for name in each})
    flagger = Flagger()
    for seen in _both_ways(
        Runner(run, PassState(objects and max(objects, len(names)), names)), frames, anchors
    ):
        shapes = {name: fit.points for name, fit in seen.fits.items() if not fit.lost}
        flags = {} if seen.fault else flagger.flags(seen.frame, shapes)
        yield Tracked(seen.frame, seen.fits, flags, seen.fault)


def anchors_of(examples: Iterable[Example], scheme: Scheme, model: Model) -> dict[int, dict[str, Anchor]]:
    """The anchors among one video's examples, whose landmarks are those of `scheme`.

    A frame is one if a person has placed or accepted a point in it. Its other objects start from their proposals.
    """
    by_frame = defaultdict(list)
    for example in examples:
        by_frame[example.key.frame].append(example)
    anchors: dict[int, dict[str, Anchor]] = defaultdict(dict)
    for frame, own in by_frame.items():
        for example in own if any(each.confirmed.any() for each in own) else ():
            points = model.scheme.take(scheme, example.points)
            pins = Pins.where_known(model.scheme.take(scheme, example.truth))
            if object_size(points) >= 1:
                anchors[frame][example.key.object] = Anchor(
                    points, pins, model.hand_of(points, example.mirrored)
                )
            elif len(pins):
                anchors[frame][example.key.object] = Anchor(None, pins)
    return dict(anchors)


def _both_ways(ahead: Runner, frames: range, anchors: Anchors) -> Iterator[Seen]:
    """Back from the first anchor, both ways between each two, and on from the last."""
    done = frames.start - 1
    for number, frame in enumerate(sorted(anchors)):
        between = range(done + 1, frame)
        with _spool() as forward, _spool() as backward:
            for seen in ahead.through(between if number else range(0)):
                forward.append(seen)
            anchored = list(ahead.through(range(frame, frame + 1), anchors[frame]))
            back = ahead.turned_back()
            agreed = 0
            for seen in back.through(between[::-1]):
                backward.append(seen)
                agreed = agreed + 1 if number and _agree(forward[-len(backward)], seen) else 0
                if agreed == _SETTLED:
                    break
            ahead.state.last_number = back.state.last_number
            taken = _frames_to_take(forward, backward, ahead.state.given_names) if number else len(backward)
            yield from (forward[index] for index in range(len(forward) - taken))
            yield from (backward[index] for index in reversed(range(taken)))
        yield from anchored
        done = frame
    yield from ahead.through(range(done + 1, frames.stop))


@contextmanager
def _spool() -> Iterator[Spool[Seen]]:
    with TemporaryFile() as file:
        yield Spool[Seen](file)


def _agree(one: Seen, other: Seen) -> bool:
    return one.fits.keys() == other.fits.keys() and all(
        agree(fit, other.fits[name]) and not fit.lost for name, fit in one.fits.items()
    )


def _frames_to_take(forward: Sequence[Seen], backward: Sequence[Seen], given_names: Collection[str]) -> int:
    """How many frames of the backward pass to keep, so that the fits are best and the passes meet where they are nearest.

    So a swap or a flip is left where it happened, and not beside an anchor.
    """
    best = (np.inf, 0)
    saving = 0.0
    for index in range(len(backward)):
        ahead = forward[-1 - index].fits
        behind = backward[index].fits
        join = 0.0
        for name in ahead.keys() | behind.keys():
            worth = 1.0 if name in given_names else _NUMBERED_WORTH
            saving += worth * (_mismatch(ahead.get(name)) - _mismatch(behind.get(name)))
            both = name in ahead and name in behind
            join += min(gap(ahead[name], behind[name]), _WIDEST_GAP) if both else _WIDEST_GAP
        best = min(best, (_GAP_WEIGHT * join - saving, index + 1))
    return best[1]


def _mismatch(fit: Fit | None) -> float:
    return 1.0 if fit is None or fit.lost else fit.mismatch

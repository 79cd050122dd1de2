"""Tracking a range of frames: two passes outwards from the first anchor, each in stretches that run side by side."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from workbench.data.spool import Spool
from workbench.model.finding import coincides
from workbench.model.fit import Fit, Status
from workbench.model.model import Model
from workbench.parallel import Progress, silent
from workbench.tracking.anchors import Anchor, Anchors
from workbench.tracking.flags import Flag, Flagger
from workbench.tracking.frames import Read
from workbench.tracking.naming import Exchange, Namer, Numbered, Roster
from workbench.tracking.stretch import Stretch, StretchResult, track_stretch

# Each stretch begins with a search, which costs more for several small animals than for one large one. A longer
# stretch saves searches, but holds more flow in memory, and its results come later.
_LONE_STRETCH = 200  # frames
_SHARED_STRETCH = 1500  # frames, divided by the number of individuals
_SHORTEST_STRETCH = 60
_ONE_EVENT = 10  # frames within which an individual is not given the same flag again


class Tracked(NamedTuple):
    """One frame's result. Both mappings are by individual."""

    frame: int
    fits: Mapping[str, Fit]  # with a set number of objects, an unseen one is here too, and is `lost`
    flags: Mapping[str, Flag]
    fault: str = ""  # why the frame has no fits


Submit = Callable[[Stretch], Callable[[], StretchResult]]
"""Starts `track_stretch` somewhere, and returns what waits for its result."""

Preview = Callable[[list[Tracked]], None]
"""Is shown each stretch as soon as it is done, without flags, and under names that may yet change."""


def track(
    model: Model,
    read: Read,
    frames: range,
    anchors: Anchors | None = None,
    objects: int | None = 1,
    progress: Progress = silent,
    preview: Preview | None = None,
) -> Iterator[Tracked]:
    """Yield the result of each of `frames`, in rising order, on this thread. Memory does not grow with their number.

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

    def submit(stretch: Stretch) -> Callable[[], StretchResult]:
        return partial(track_stretch, model, watched, stretch)

    return track_in_stretches(submit, model, frames, anchors or {}, objects, preview=preview)


def track_in_stretches(
    submit: Submit,
    model: Model,
    frames: range,
    anchors: Anchors,
    objects: int | None,
    ahead: int = 1,
    preview: Preview | None = None,
) -> Iterator[Tracked]:
    """As `track`, with up to `ahead` stretches under way at once. The results do not depend on that number."""
    anchors = {frame: each for frame, each in anchors.items() if frame in frames and each}
    given = sorted({name for each in anchors.values() for name in each})
    objects = objects and max(objects, len(given))
    roster = Roster(given, objects, objects or max(model.most_objects, len(given)))
    flagger = Flagger()
    doubtful: set[str] = set()
    flagged: dict[tuple[str, Flag], int] = {}  # the frame of each individual's recent flags
    for each in _BothWays(submit, ahead, roster, anchors, preview).in_order(frames) if frames else ():
        fits = {roster.name_of(number): fit for number, fit in sorted(each.fits.items())}
        flags = {}
        if not each.fault:
            before, doubtful = doubtful, {name for name, fit in fits.items() if fit.status is Status.DOUBTFUL}
            flags = dict.fromkeys(doubtful - before, Flag.UNSURE)
            flags |= flagger.flags({name: fit.points for name, fit in fits.items() if not fit.lost})
            flags |= {roster.name_of(number): Flag.SWAP for number in each.doubted}
        flagged = {key: frame for key, frame in flagged.items() if each.frame - frame < _ONE_EVENT}
        flags = {name: flag for name, flag in flags.items() if (name, flag) not in flagged}
        flagged |= dict.fromkeys(flags.items(), each.frame)
        yield Tracked(each.frame, fits, flags, each.fault)


class _BothWays:
    """Backwards from the first anchor and then forwards from it, so that a person's names reach every frame."""

    def __init__(
        self, submit: Submit, ahead: int, roster: Roster, anchors: Anchors, preview: Preview | None
    ) -> None:
        self._submit = submit
        self._ahead = ahead
        self._roster = roster
        self._anchors = anchors
        self._preview = preview

    def in_order(self, frames: range) -> Iterator[Numbered]:
        """Each frame once, in rising order. Those whose names a later anchor could change wait on disk."""
        roster = self._roster
        first = frames.index(min(self._anchors, default=frames[0]))
        last_anchor = max(self._anchors, default=frames[0])
        with ExitStack() as closing:
            earlier, held = (Spool[Numbered](closing.enter_context(TemporaryFile())) for _ in range(2))
            namer = Namer(roster, frames[first:], {})
            carried: tuple[Anchor, ...] = ()
            if first:
                # The frame that both passes start from is tracked first, so that they agree on who is in it.
                result = self._submit(self._stretch(frames[first : first + 1]))()
                deque(namer.numbered(result), 0)
                carried = _carried(result)
                back = Namer(roster, frames[first::-1], namer.individuals)
                for stretch in self._pass(frames[first::-1], back, carried):
                    for each in stretch[1:]:
                        earlier.append(each)
                namer.remember(back.individuals)
            waiting: Iterable[Numbered] = reversed(earlier)
            given = 0  # of those that were held
            for stretch in self._pass(frames[first:], namer, carried):
                for each in stretch[bool(len(held)) :]:
                    held.append(each)
                is_open = namer.has_doubts or len(roster.names) < len(roster.given)
                if not is_open or stretch[-1].frame >= last_anchor:
                    yield from waiting
                    waiting = ()
                    yield from (_exchanged(held[index], namer.exchanges) for index in range(given, len(held)))
                    given = len(held)

    def _pass(self, frames: range, namer: Namer, carried: tuple[Anchor, ...]) -> Iterator[list[Numbered]]:
        """The frames of each stretch. Neighbouring stretches share a frame."""
        expected = self._roster.expected
        length = _LONE_STRETCH if expected == 1 else max(_SHARED_STRETCH // expected, _SHORTEST_STRETCH)
        ends = np.linspace(0, len(frames) - 1, 1 + -(-len(frames) // length)).round().astype(int).tolist()
        stretches = (
            self._stretch(frames[start : end + 1], () if start else carried) for start, end in pairwise(ends)
        )
        under_way: deque[tuple[Stretch, Callable[[], StretchResult]]] = deque()
        while True:
            under_way.extend(
                (each, self._submit(each)) for each in islice(stretches, self._ahead - len(under_way))
            )
            if not under_way:
                return
            stretch, wait = under_way.popleft()
            result = wait()
            # A stretch finds its own individuals. If it missed one that the last had, it is told of them all.
            seen = [each.fit.points for each in result.sightings[0] if not each.fit.lost]
            if not stretch.carried and not all(
                coincides(each.start, seen) for each in carried if each.start is not None
            ):
                result = self._submit(replace(stretch, carried=carried))()
            carried = _carried(result)
            numbered = list(namer.numbered(result))
            if self._preview:
                draft = replace(self._roster, names=dict(self._roster.names))
                self._preview(
                    [_drafted(each, draft) for each in sorted(numbered, key=lambda each: each.frame)]
                )
            yield numbered

    def _stretch(self, frames: range, carried: tuple[Anchor, ...] = ()) -> Stretch:
        anchors = {frame: self._anchors[frame] for frame in frames if frame in self._anchors}
        return Stretch(frames, self._roster.objects, anchors, carried)


def _carried(result: StretchResult) -> tuple[Anchor, ...]:
    """Those that are seen in a stretch's last frame."""
    fits = [each.fit for each in result.sightings[-1] if not each.fit.lost]
    return tuple(Anchor(fit.points, mirrored=fit.mirrored) for fit in fits)


def _exchanged(numbered: Numbered, exchanges: Sequence[Exchange]) -> Numbered:
    for frames, one, other in exchanges:
        if numbered.frame in frames:
            swap = {one: other, other: one}
            fits = {swap.get(number, number): fit for number, fit in numbered.fits.items()}
            numbered = numbered._replace(
                fits=fits, doubted={swap.get(each, each) for each in numbered.doubted}
            )
    return numbered


def _drafted(numbered: Numbered, roster: Roster) -> Tracked:
    fits = {roster.name_of(number): fit for number, fit in sorted(numbered.fits.items())}
    return Tracked(numbered.frame, fits, {}, numbered.fault)

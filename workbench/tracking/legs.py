"""A pass in stretches of frames, each of which is a job that changes nothing."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import NamedTuple

from workbench.errors import PluginError, WorkbenchError
from workbench.model.model import Model
from workbench.model.networks import NoWeightsError
from workbench.tracking.state import HINDSIGHT, Anchor, PassState, Read, Seen
from workbench.tracking.tracker import Tracker

_FIRST_LEG = 40  # frames; a backward pass seldom needs more
_LEG = 120  # frames: enough to outweigh handing a leg over, and little to lose


class Leg(NamedTuple):
    """Some frames of a pass: the unit of work that can be done elsewhere, or kept for a run that resumes."""

    before: PassState
    frames: range
    anchors: Mapping[str, Anchor]  # in the first of them
    is_last: bool  # of its pass, so that no frame is left waiting


class LegResult(NamedTuple):
    """What a leg gives."""

    after: PassState
    seen: list[Seen]  # the frames that are settled, in the order of the pass


RunLeg = Callable[[Leg], LegResult]


def run_leg(model: Model, read: Read, leg: Leg) -> LegResult:
    """Track a leg, which is left as it is. It may read again the `HINDSIGHT` frames before its own."""
    state = deepcopy(leg.before)
    tracker = Tracker(model, read, state)
    settled = []
    for frame in leg.frames:
        anchors = leg.anchors if frame == leg.frames[0] else {}
        is_end = leg.is_last and frame == leg.frames[-1] and not anchors
        try:
            seen = Seen(frame, tracker.step(frame, anchors, is_end))
        except (PluginError, NoWeightsError):
            raise  # it is no fault of this frame
        except WorkbenchError as error:
            seen = Seen(frame, fault=str(error))
        state.waiting.append(seen)
        if len(state.waiting) > HINDSIGHT:
            settled.append(state.waiting.popleft())
    if leg.is_last:
        settled += state.waiting
        state.waiting.clear()
    return LegResult(state, settled)


class Runner:
    """Takes a pass through frames, a leg at a time."""

    def __init__(self, run: RunLeg, state: PassState) -> None:
        self.state = state
        self._run = run

    def through(self, frames: range, anchors: Mapping[str, Anchor] | None = None) -> Iterator[Seen]:
        """Yield the fits of each of `frames`, of which the first may have `anchors`."""
        length = _FIRST_LEG
        while frames:
            leg = Leg(self.state, frames[:length], anchors or {}, is_last=len(frames) <= length)
            self.state, settled = self._run(leg)
            yield from settled
            frames = frames[length:]
            anchors = None
            length = _LEG

    def turned_back(self) -> "Runner":
        """One that goes the other way from here."""
        return Runner(self._run, self.state.turned_back())

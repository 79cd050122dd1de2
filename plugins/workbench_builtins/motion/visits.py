"""When an individual was in a zone."""

from dataclasses import dataclass

import numpy as np

from workbench.api import Zone
from workbench_builtins.motion.journey import Journey


@dataclass(frozen=True)
class Visits:
    """An individual's stays in one zone."""

    is_inside: np.ndarray  # (m,) for the journey's frames; False where its place is unknown
    seconds: float
    entries: int  # being there at the start counts as one
    latency: float  # seconds from its first known place to its first entry; NaN if it never enters
    distance: float  # that it went inside, in pixel widths

    @classmethod
    def of(cls, journey: Journey, zone: Zone, aspect: float) -> "Visits":
        """`aspect` is a pixel's height over its width."""
        known = np.flatnonzero(journey.is_known)
        places = journey.places[known]
        inside = _settled(zone.depth(np.column_stack([places.imag / aspect, places.real])), journey.wavering)
        is_inside = np.zeros(len(journey.frames), bool)
        is_inside[known] = inside
        entries = known[inside & np.diff(inside, prepend=False)]
        return cls(
            is_inside,
            float(journey.durations[is_inside].sum()),
            len(entries),
            float(journey.times[entries[0]] - journey.times[known[0]]) if len(entries) else np.nan,
            float(journey.steps[is_inside].sum()),
        )


def _settled(depths: np.ndarray, margin: float) -> np.ndarray:
    """Which of successive depths (m,) count as inside.

    A stay on the other side of the edge counts only if it gets past `margin`, and then it counts from the edge.
    So an animal that sits on the edge does not enter again with each waver.
    """
    is_inside = depths >= 0
    starts = np.flatnonzero(np.diff(is_inside, prepend=not is_inside[0]))
    is_real = np.maximum.reduceat(np.abs(depths), starts) >= margin
    latest_real = np.maximum.accumulate(np.where(is_real, np.arange(len(starts)), 0))
    return np.repeat(is_inside[starts[latest_real]], np.diff(starts, append=len(depths)))

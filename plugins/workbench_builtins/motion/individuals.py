"""One individual of one video, with all that the tables and figures say of it."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, overload

import numpy as np

from workbench.api import Example, Table, Zone
from workbench_builtins.motion.journey import Journey
from workbench_builtins.motion.visits import Visits

_FRAME_COLUMNS = ("image", "frame", "object", "time", "x", "y", "speed", "heading", "distance", "filled")
_ROWS_AT_ONCE = 10_000  # turned from arrays into lists while a long table is written


@dataclass(frozen=True)
class Individual:
    """Its journey in pixel widths, and the factor that turns those into the unit of the results."""

    first: Example  # its first example with points
    labels: Mapping[str, str]
    journey: Journey
    zones: Sequence[Zone]
    visits: Mapping[str, Visits]  # by zone
    # Each measurement in each of the journey's frames, in the results' units.
    series: Mapping[str, np.ndarray]
    pixel_width: float  # NaN if the video has no scale and others have
    aspect: float  # a pixel's height over its width
    examples: int  # how many it has with points
    points: int  # how many of their points were looked at
    unlikely: int  # how many of those were dropped for their likelihood
    wild: int  # and how many for leaping

    @property
    def video(self) -> str:
        """Its video's name."""
        return self.first.key.image

    @property
    def name(self) -> str:
        """Its own name; empty for a lone one."""
        return self.first.key.object

    def totals(self) -> dict[str, Any]:
        """What it did over the whole video, and how much of that rests on cleaning."""
        journey = self.journey
        distance = float(journey.steps.sum()) * self.pixel_width
        return {
            "image": self.video,
            "object": self.name,
            "seconds": journey.seconds,
            "distance": distance,
            "mean_speed": distance / journey.seconds,
            "seconds_moving": float(journey.durations[np.isfinite(journey.headings)].sum()),
            "seconds_filled": float(journey.durations[journey.is_filled].sum()),
            "seconds_unknown": float(journey.durations[~journey.is_known].sum()),
            "unlikely_points": self.unlikely,
            "wild_points": self.wild,
            "jitter": journey.jitter * self.pixel_width,
        }

    def zone_totals(self) -> dict[str, dict[str, float]]:
        """The same for each zone."""
        return {
            name: {
                "seconds": visits.seconds,
                "percent": 100 * visits.seconds / self.journey.seconds,
                "entries": visits.entries,
                "latency": visits.latency,
                "distance": visits.distance * self.pixel_width,
            }
            for name, visits in self.visits.items()
        }

    def rows(self, which: slice, zones: Sequence[str], unit: str) -> list[tuple[Any, ...]]:
        """Some of its rows in the table of frames, which has a column for each of these zones."""
        journey = self.journey
        is_known = journey.is_known[which]
        places = journey.places[which] * self.pixel_width
        columns = [
            journey.times[which],
            places.real,
            np.where(is_known, places.imag, np.nan),
            journey.speeds[which] * self.pixel_width,
            journey.headings[which],
            journey.distances[which] * self.pixel_width,
            journey.is_filled[which].astype(int),
        ]
        for zone in zones:
            cells = np.full(len(is_known), np.nan, object)
            if zone in self.visits:
                cells[is_known] = self.visits[zone].is_inside[which][is_known].astype(int)
            columns.append(cells)
        columns += [values[which] for values in self.series.values()]
        rows = zip(journey.frames[which].tolist(), *(each.tolist() for each in columns), strict=True)
        video, name = self.video, self.name
        return [(video, frame, name, *rest, unit) for frame, *rest in rows]


def frames_table(individuals: Sequence[Individual], unit: str) -> Table:
    """A row for each frame of each individual."""
    zones = list(dict.fromkeys(name for each in individuals for name in each.visits))
    own = [*_FRAME_COLUMNS, *(f"in_{name}" for name in zones)]
    measurements = [
        f"measurement_{name}" if name in (*own, "unit") else name for name in individuals[0].series
    ]
    return Table("Frames", [*own, *measurements, "unit"], _FrameRows(individuals, zones, unit), detail=True)


def summary_table(individuals: Sequence[Individual], unit: str) -> Table:
    """A row for each individual, with a column for each total, each zone's totals and each label. It is for statistics."""
    rows = []
    for each in individuals:
        row = {**each.totals(), "unit": unit}
        for zone, totals in each.zone_totals().items():
            row |= {f"{zone}_{name}": value for name, value in totals.items()}
        rows.append(row)
    header = list(dict.fromkeys(title for row in rows for title in row))
    labels = list(dict.fromkeys(name for each in individuals for name in each.labels))
    return Table(
        "Summary",
        [*header, *(f"label_{name}" if name in header else name for name in labels)],
        [
            [*(row.get(title, np.nan) for title in header), *(each.labels.get(name, "") for name in labels)]
            for row, each in zip(rows, individuals, strict=True)
        ],
        detail=True,
    )


def overview_table(individuals: Sequence[Individual], unit: str) -> Table:
    """The few totals that are read first."""
    names = ["image", "object", "seconds", "distance", "mean_speed", "seconds_moving"]
    rows = [[each.totals()[name] for name in names] for each in individuals]
    return Table(f"Individuals, in {unit} and seconds", names, rows)


def zones_table(individuals: Sequence[Individual], unit: str) -> Table:
    """A row for each individual and zone."""
    rows = [
        [each.video, each.name, zone, *totals.values()]
        for each in individuals
        for zone, totals in each.zone_totals().items()
    ]
    header = ["image", "object", "zone", "seconds", "percent", "entries", "latency", "distance"]
    return Table(f"Zones, in {unit} and seconds", header, rows)


class _FrameRows(Sequence[Sequence[Any]]):
    """The rows of the table of frames, made when they are asked for, since many hours of them would fill the memory."""

    def __init__(self, individuals: Sequence[Individual], zones: Sequence[str], unit: str) -> None:
        self._individuals = individuals
        self._zones = zones
        self._unit = unit
        self._starts = list(accumulate((len(each.journey.frames) for each in individuals), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: int) -> Sequence[Any]: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Sequence[Any]]: ...

    def __getitem__(self, index: int | slice) -> Sequence[Any]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        place = range(len(self))[index]
        number = bisect_right(self._starts, place) - 1
        row = place - self._starts[number]
        return self._individuals[number].rows(slice(row, row + 1), self._zones, self._unit)[0]

    def __iter__(self) -> Iterator[Sequence[Any]]:
        for each in self._individuals:
            for start in range(0, len(each.journey.frames), _ROWS_AT_ONCE):
                yield from each.rows(slice(start, start + _ROWS_AT_ONCE), self._zones, self._unit)

    def __repr__(self) -> str:
        return f"<{len(self)} rows>"

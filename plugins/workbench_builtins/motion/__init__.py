"""The analysis of motion in tracked videos.

`cleaning` turns an individual's landmarks into one place a frame, and `smoothing` takes out its jitter. `journey` joins
the two, and `visits` counts time in zones. `individuals` and `figures` present the results.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from workbench.api import (
    LIKELY,
    Analysis,
    Block,
    Census,
    Example,
    Findings,
    ImageSet,
    LandmarkName,
    Lengths,
    SourceName,
    Specimens,
    Study,
    WorkbenchError,
    Zone,
    frame_times,
    some_of,
    units_of,
    values_of,
)
from workbench_builtins.motion import individuals as tables
from workbench_builtins.motion.cleaning import wild_points
from workbench_builtins.motion.figures import MOST_PANELS, Figures
from workbench_builtins.motion.individuals import Individual
from workbench_builtins.motion.journey import Journey
from workbench_builtins.motion.visits import Visits

# Frames with points; fewer, with no two in a row, are a person's training frames and no track.
_FEWEST_APART = 10
# A first or last frame that is farther than this many usual steps from the rest is no part of a track.
_STRAY_GAPS = 30
_MUCH_UNKNOWN = 0.1  # of an individual's time; past this its distance is too short to compare with others'
_WHITTAKER = "Eilers, P. H. C. (2003). A perfect smoother. Analytical Chemistry 75, 3631–3636."


class Motion(Analysis):
    """Position, speed, heading and distance of each individual in a tracked video, and its time in each zone."""

    name = "motion"
    needs_tracks: ClassVar[bool] = True

    landmark: LandmarkName = Field("", description="The landmark to follow; the centroid of all if none.")
    fps: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        title="Frames a second",
        description="The frame rate; the video's own times if none.",
    )
    least_likelihood: float = Field(
        LIKELY, ge=0, le=1, description="Points with a lower likelihood are dropped."
    )
    longest_gap: float = Field(
        1.0,
        ge=0,
        title="Longest gap (s)",
        description="Gaps of up to so many seconds are filled, and longer ones left out.",
    )
    zones: SourceName = Field(
        "", title="Zones from", description="A project whose zones to use, as for tracks that are in a table."
    )
    video: str = Field(
        "", title="Video name has", description="Use only the videos whose names contain this."
    )
    proposals: bool = Field(
        True,
        title="Include proposals",
        description="Use a model's points that no one has reviewed, as tracks are.",
    )

    @classmethod
    def options_for_checks(cls, images: ImageSet, folder: Path) -> dict[str, Any]:
        """The checks' video has no file, and so no frame rate."""
        return {"fps": 25}

    def run(self, study: Study) -> Findings:
        """A row for each frame and individual, each individual's totals, and three figures."""
        images = study.images
        census = None
        if not self.proposals:
            specimens = self.specimens(images)
            census = specimens.census
            images = images.subset(specimens.examples)
        zones = study.open(self.zones).zones if self.zones else images.zones
        tracks = [each for each in images.tracks() if self.video in each.templates[0].key.image]
        scales = _scales(tracks)
        lengths = Lengths.of(list(scales.values()))
        widths = dict(zip(scales, lengths.factors.tolist(), strict=True))
        individuals = []
        untracked = []
        for number, track in enumerate(tracks):
            video, _, name = track.example(0).key
            study.progress(number / len(tracks), video)
            own_zones = self._zones_of(video, zones)
            if individual := self._individual(images, track, own_zones, widths[video], scales[video].aspect):
                individuals.append(individual)
            else:
                untracked.append(f"{video} ({name})" if name else video)
        if not individuals:
            raise WorkbenchError(self._why_nothing(bool(untracked)))
        unit = lengths.unit
        own_tables = {
            "frames": tables.frames_table(individuals, unit),
            "individuals": tables.overview_table(individuals, unit),
            **(
                {"zones": tables.zones_table(individuals, unit)}
                if any(each.visits for each in individuals)
                else {}
            ),
            "summary": tables.summary_table(individuals, unit),
        }
        listed = [
            {**each.totals(), "zones": each.zone_totals(), "labels": each.labels} for each in individuals
        ]
        return Findings(
            census or _census(images, individuals),
            _headline(individuals, unit),
            values={"individuals": listed, "unit": unit},
            tables=own_tables,
            figures=Figures(images, individuals, unit).charts(units_of(images.scheme, unit)),
            notes=self._notes(individuals, untracked, unit),
            methods=self._methods(individuals),
            references=[_WHITTAKER],
        )

    def _why_nothing(self, has_points: bool) -> str:
        if has_points:
            return (
                "No individual has a track to measure. Track the video first; if it is tracked, its points are less"
                " likely than the option 'least_likelihood' allows."
            )
        if self.video:
            return f"No video with points has '{self.video}' in its name."
        return "Motion needs a tracked video or stack, and there is none here."

    def _zones_of(self, video: str, zones: Sequence[Zone]) -> list[Zone]:
        """A video's own zones. Another project's go by the file's name, or serve every video if they are all of one."""
        own = [zone for zone in zones if zone.image == video]
        if own or not self.zones:
            return own
        name = PurePosixPath(video).name
        namesakes = [zone for zone in zones if PurePosixPath(zone.image).name == name] or list(zones)
        return namesakes if len({zone.image for zone in namesakes}) == 1 else []

    def _times(self, images: ImageSet, video: str, frames: np.ndarray) -> np.ndarray:
        """The seconds (m,) from the start of a video to each of its `frames`."""
        if self.fps:
            return frames / self.fps
        try:
            times = frame_times(images.root / video)
        except WorkbenchError as error:
            raise WorkbenchError(f"{error} With the option 'fps', the video is not needed.") from error
        if times is None:
            raise WorkbenchError(f"{video} does not state its frame rate; give that as the option 'fps'.")
        if frames[-1] >= len(times):
            raise WorkbenchError(
                f"{video} has {len(times)} frames, and its tracks go on to frame {frames[-1]}."
            )
        return times[frames]

    def _individual(
        self, images: ImageSet, track: Block, zones: Sequence[Zone], pixel_width: float, aspect: float
    ) -> Individual | None:
        """All that is said of one track; None if too little of it is left."""
        scheme = images.scheme
        if self.landmark and self.landmark not in scheme.index:
            raise WorkbenchError(
                f"There is no landmark '{self.landmark}'; choose from: {', '.join(scheme.names)}."
            )
        followed = scheme.index[self.landmark] if self.landmark else None
        looked_at = slice(None) if followed is None else slice(followed, followed + 1)
        track = _without_stray_ends(track.take(~track.where(lambda template: template.excluded)))
        is_placed = np.isfinite(track.points[..., 0])
        is_unlikely = is_placed & (track.likelihood < self.least_likelihood)
        usable = track.frames[(is_placed & ~is_unlikely)[:, looked_at].any(axis=1)]
        if len(usable) < _FEWEST_APART and 1 not in np.diff(usable):
            return None
        frames = np.arange(track.frames[0], track.frames[-1] + 1)
        rows = track.frames - frames[0]
        landmarks = np.full((len(frames), len(scheme)), np.nan, complex)
        landmarks[rows] = np.where(is_unlikely, np.nan, track.points @ (1j * aspect, 1))
        is_wild = wild_points(landmarks)
        landmarks[is_wild] = np.nan
        first = track.example(0)
        journey = Journey.of(
            landmarks, frames, self._times(images, first.key.image, frames), followed, self.longest_gap
        )
        if not journey.is_known.any():
            return None
        series = {}
        if scheme.measurements:
            mirrored = np.zeros(len(frames), bool)
            mirrored[rows] = track.where(lambda template: template.mirrored)
            points = np.stack([landmarks.imag, landmarks.real], axis=-1)
            points[np.isnan(landmarks)] = np.nan
            series = values_of(scheme, points, pixel_width, mirrored)
        return Individual(
            first,
            _steady_labels(track),
            journey,
            zones,
            {zone.name: Visits.of(journey, zone, aspect) for zone in zones},
            series,
            pixel_width,
            aspect,
            len(track),
            int(is_placed[:, looked_at].sum()),
            int(is_unlikely[:, looked_at].sum()),
            int(is_wild[:, looked_at].sum()),
        )

    def _notes(self, individuals: Sequence[Individual], untracked: Sequence[str], unit: str) -> list[str]:
        totals = [each.totals() for each in individuals]
        notes = [self._cleaning(individuals)]
        if scaled := [each["jitter"] for each in totals if np.isfinite(each["jitter"])]:
            notes[0] += f" Smoothing took out jitter of {np.median(scaled):.2g} {unit}."
        unknown = [
            f"{each['image']} ({each['object']})" if each["object"] else each["image"]
            for each in totals
            if each["seconds_unknown"] > _MUCH_UNKNOWN * (each["seconds"] + each["seconds_unknown"])
        ]
        if unknown:
            notes.append(
                f"Over a tenth of the time is unknown, and adds no distance, for {some_of(unknown)}."
            )
        if untracked:
            notes.append(f"Left out, with no track to measure: {some_of(untracked)}.")
        if unscaled := dict.fromkeys(each.video for each in individuals if np.isnan(each.pixel_width)):
            notes.append(f"Lengths are empty where there is no scale in {unit}: {some_of(unscaled)}.")
        bare = dict.fromkeys(each.video for each in individuals if not each.zones)
        if bare and (self.zones or any(each.zones for each in individuals)):
            notes.append(f"There are no zones for {some_of(bare)}.")
        if len(individuals) > MOST_PANELS:
            notes.append(f"A figure has at most {MOST_PANELS} panels; the option 'video' chooses others.")
        return notes

    def _cleaning(self, individuals: Sequence[Individual]) -> str:
        """How much was dropped and filled, as a sentence."""
        points = sum(each.points for each in individuals)
        frames = sum(len(each.journey.frames) for each in individuals)
        unlikely = sum(each.unlikely for each in individuals)
        wild = sum(each.wild for each in individuals)
        filled = sum(each.journey.is_filled.sum() for each in individuals)
        unknown = sum((~each.journey.is_known).sum() for each in individuals)
        return (
            f"Of {points:,} points, {unlikely / points:.1%} were dropped as unlikely and {wild / points:.1%} as wild."
            f" Of {frames:,} positions, {filled / frames:.1%} were filled in and {unknown / frames:.1%} left unknown."
        )

    def _methods(self, individuals: Sequence[Individual]) -> str:
        followed = f"the landmark '{self.landmark}'" if self.landmark else "the centroid of its landmarks"
        timing = f"a rate of {self.fps:g} frames a second" if self.fps else "each video's own time stamps"
        zones = (
            " An entry into a zone, or an exit, was counted when the position passed the edge by more than that radius."
            if any(each.zones for each in individuals)
            else ""
        )
        return (
            f"Each individual's position was {followed}, and times came from {timing}. Points with a likelihood below"
            f" {self.least_likelihood:g} were dropped, as were those that leapt from their running median. Paths were"
            " smoothed with Whittaker smoothers (Eilers 2003) of several widths, keeping at each moment the detail that"
            f" exceeded the estimated jitter. Gaps of up to {self.longest_gap:g} s were interpolated, and longer ones"
            " added neither time nor distance. Movement within the radius of the animal's jitter at rest counted only"
            f" by its net displacement.{zones} {self._cleaning(individuals)}"
        )


def _scales(tracks: Sequence[Block]) -> dict[str, Example]:
    """For each video, an example with its scale, if any has one. An import may have given it to only some frames."""
    scales: dict[str, Example] = {}
    for track in tracks:
        for template in track.templates:
            if template.key.image not in scales or (template.scale and not scales[template.key.image].scale):
                scales[template.key.image] = template
    return scales


def _without_stray_ends(track: Block) -> Block:
    """A track less the lone frames before and after it, as a person's are when only a range has been tracked."""
    if len(track) < 2:
        return track
    gaps = np.diff(track.frames)
    near = np.flatnonzero(gaps <= _STRAY_GAPS * np.median(gaps))
    return track.take(slice(near[0], near[-1] + 2))


def _steady_labels(track: Block) -> dict[str, str]:
    """The labels that have one value throughout a track."""
    pairs = {
        pair: None for place in np.unique(track.template) for pair in track.templates[place].labels.items()
    }
    names = [name for name, _ in pairs]
    return {name: value for name, value in pairs if names.count(name) == 1}


def _census(images: ImageSet, individuals: Sequence[Individual]) -> Census:
    """Of the examples that were used, those that no person has finished count as proposed."""
    used = {(each.video, each.name) for each in individuals}
    finished = [
        each for each in images.annotated() if each.finished and (each.key.image, each.key.object) in used
    ]
    census = Specimens.of(images.subset(finished)).census
    return replace(census, proposed=sum(each.examples for each in individuals) - census.used)


def _headline(individuals: Sequence[Individual], unit: str) -> str:
    totals = [each.totals() for each in individuals]
    scaled = [each for each in totals if np.isfinite(each["distance"])] or totals
    distance, seconds, speed = (
        _rounded(np.mean([each[name] for each in scaled])) for name in ("distance", "seconds", "mean_speed")
    )
    who = "It went" if len(totals) == 1 else f"On average, {len(scaled)} individuals went"
    sentence = f"{who} {distance} {unit} in {seconds} s, at {speed} {unit}/s."
    shares: dict[str, list[float]] = {}
    for each in individuals:
        for zone, own in each.zone_totals().items():
            shares.setdefault(zone, []).append(own["percent"])
    times = some_of(f"{np.mean(own):.1f}% in {zone}" for zone, own in shares.items())
    return f"{sentence} Time in zones: {times}." if shares else sentence


def _rounded(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")

"""Tracking one stretch of frames. It is a job that changes nothing, so it can run on any core or computer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np

from workbench.geometry.footprint import Footprints
from workbench.model.fit import Fit
from workbench.model.model import Model
from workbench.tracking.anchors import Anchor
from workbench.tracking.following import Tracklet
from workbench.tracking.frames import Frames, Read
from workbench.tracking.joining import Joined, join, pinned
from workbench.tracking.markings import Markings
from workbench.tracking.sweep import Sweep

# Overlaps of two individuals' footprints. A contact begins over the first and ends under the second. With lower ones,
# animals that only touch are flagged; with higher ones, the flow can change animals unnoticed.
_TOUCHING = 0.6
_PARTED = 0.4


@dataclass(frozen=True)
class Stretch:
    """Some frames in the order of a pass, which may run backwards, and what is known of them."""

    frames: range
    objects: int | None  # how many individuals there are, or None if they may come and go
    anchors: Mapping[int, Mapping[str, Anchor]] = field(default_factory=dict)  # by frame, then by name
    carried: tuple[Anchor, ...] = ()  # individuals in its first frame, as the stretch before left them


class Sighting(NamedTuple):
    """An individual in one frame, before it is known which."""

    leg: int  # sightings with the same number in a stretch are surely of one individual
    fit: Fit
    name: str | None  # that a person has given it in this frame


class StretchResult(NamedTuple):
    """What was seen in each frame of a stretch."""

    frames: range
    sightings: list[list[Sighting]]
    markings: dict[int, Markings]  # of each leg that was seen clear of the others
    parted: set[int]  # the legs that begin where an individual leaves a contact with another
    faults: dict[int, str]  # by frame: why it could not be used
    guess: Fit | None  # the model's best guess in the first frame, if nothing was found there


def track_stretch(model: Model, read: Read, stretch: Stretch) -> StretchResult:
    """Follow everyone through a stretch, and join each one's looks."""
    frames = Frames(read, stretch.frames)
    sweep = Sweep(model, frames, stretch.objects)
    for index, frame in enumerate(stretch.frames):
        sweep.step(index, stretch.anchors.get(frame, {}), () if index else stretch.carried)
    tracklets = sweep.finished()
    fits = _fits(model, frames, tracklets)
    result = StretchResult(stretch.frames, [], {}, set(), frames.faults, sweep.guess)
    _cut_into_legs(fits, result)
    return result


def _fits(model: Model, frames: Frames, tracklets: list[Tracklet]) -> list[dict[Tracklet, Fit]]:
    """Each frame's fits. The frames whose points are refined are read again, in order."""
    beginning: list[list[tuple[Tracklet, Joined]]] = [[] for _ in range(len(frames))]
    for tracklet in tracklets:
        for joined in join(model, tracklet):
            beginning[joined.indices[0]].append((tracklet, joined))
    fits: list[dict[Tracklet, Fit]] = [{} for _ in range(len(frames))]
    refinements: dict[Tracklet, np.ndarray | float] = dict.fromkeys(tracklets, 0.0)
    for first, pauses in enumerate(beginning):
        for tracklet, joined in pauses:
            image = frames[first] if joined.gains.any() and not joined.nearest.lost else None
            refinements[tracklet] = joined.refinement(model, image, refinements[tracklet]) if image else 0.0
            fit = joined.fit(refinements[tracklet])
            for index in joined.indices:
                fits[index][tracklet] = pinned(fit, tracklet.moments[index].pins)
    return fits


def _cut_into_legs(fits: list[dict[Tracklet, Fit]], result: StretchResult) -> None:
    """Fill in the result. A tracklet begins a new leg after each contact, where it may have changed animals."""
    numbers = count()
    legs: dict[Tracklet, int] = {}
    samples: dict[int, list[np.ndarray]] = {}
    contacts: set[tuple[Tracklet, Tracklet]] = set()
    for index, own in enumerate(fits):
        before = contacts
        contacts = _contacts({tracklet: fit for tracklet, fit in own.items() if not fit.lost}, before)
        touching = {one for one, _ in contacts}
        parting = {one for one, _ in before - contacts}
        sightings = []
        for tracklet, fit in own.items():
            moment = tracklet.moments[index]
            if tracklet in parting or tracklet not in legs:
                legs[tracklet] = next(numbers)
            if tracklet in parting:
                result.parted.add(legs[tracklet])
            if moment.look and not moment.look.fit.lost and tracklet not in touching:
                samples.setdefault(legs[tracklet], []).append(moment.look.markings)
            sightings.append(Sighting(legs[tracklet], fit, moment.name))
        result.sightings.append(sightings)
    result.markings.update({leg: Markings.of(own) for leg, own in samples.items()})


def _contacts(
    fits: Mapping[Tracklet, Fit], before: set[tuple[Tracklet, Tracklet]]
) -> set[tuple[Tracklet, Tracklet]]:
    """The pairs, in both orders, that lie on one another, given those that did in the frame before."""
    if len(fits) < 2:
        return set()
    tracklets = list(fits)
    footprints = Footprints.of([each.points for each in fits.values()])
    overlaps = footprints.overlaps(footprints) - np.eye(len(fits))
    near = {
        (tracklets[one], tracklets[other]): overlaps[one, other]
        for one, other in np.argwhere(overlaps > _PARTED)
    }
    return {pair for pair, overlap in near.items() if overlap > _TOUCHING or pair in before}

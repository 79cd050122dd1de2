"""Carrying a person's correction to the frames around it, and no farther than the mistake goes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from workbench.geometry.likelihood import chance_of_being_near
from workbench.geometry.pins import Pins
from workbench.geometry.pose import object_size
from workbench.model.fit import Fit, Status
from workbench.model.model import Model
from workbench.tracking.anchors import Anchor
from workbench.tracking.fits import stored_fit
from workbench.tracking.following import Follower, Moment, Tracklet, same_pose
from workbench.tracking.frames import Frames, Read
from workbench.tracking.joining import join
from workbench.tracking.looks import PLACED, RADIUS90, ModelLook
from workbench.tracking.motion import Snapshot

Stored = Callable[[int], Fit | None]
"""Gives an individual's fit in a frame, as it was before the correction; None where it has none."""

_SAME_MISTAKE = (
    0.5  # of a correction's length: a stored point that strays so far from the old one is half mended
)
_CAUTION = (
    3.0  # times the flow's own variance. With less, a point that has slipped spoils frames that were right.
)
_LEAST_GAIN = 0.15  # a point that would move less of the way than this is left alone from there on
_BATCH = 25  # frames that are followed afresh before their fits are given


def correct(
    model: Model, read: Read, frame: int, anchor: Anchor, stored: Stored, frames: range
) -> Iterator[tuple[int, Fit]]:
    """Yield the frames of one individual that a correction in `frame` improves, each with its new fit.

    They come outwards from `frame`, on both sides in turn, and only from among `frames`. If the stored track had the
    right pose, the corrected landmarks are carried by optical flow, and the model is not asked. If it had not, the
    individual is followed afresh until that meets the stored track.
    """
    old = stored(frame)
    pins = (anchor.pins or Pins.at({})).exact()
    placed = np.full((len(model.scheme), 2), np.nan) if anchor.start is None else anchor.start.copy()
    placed[pins.indices] = pins.positions
    sides = []
    for numbers in (range(frame, frames.stop), range(frame, frames.start - 1, -1)):
        if len(numbers) < 2:
            continue
        if old and not old.lost and _is_same_pose(old, placed, anchor.mirrored):
            sides.append(_carried(Frames(read, numbers), numbers, old, pins, stored))
        else:
            sides.append(_followed(model, Frames(read, numbers), numbers, anchor, stored))
    while sides:
        side = sides.pop(0)
        if result := next(side, None):
            yield result
            sides.append(side)


def _is_same_pose(old: Fit, placed: np.ndarray, mirrored: bool | None) -> bool:
    return mirrored in (None, old.mirrored) and same_pose(
        old.points, np.where(np.isnan(placed), old.points, placed)
    )


def _carried(
    images: Frames, numbers: range, old: Fit, pins: Pins, stored: Stored
) -> Iterator[tuple[int, Fit]]:
    """Carry both the corrected points and the wrong ones along. A stored point that keeps to the wrong one is mended."""
    size = object_size(old.points)
    moved = pins.indices
    right = pins.positions
    wrong = old.points[moved]
    mistakes = np.square(right - wrong).sum(axis=1) + 1e-12
    variances = np.full(len(moved), (PLACED * size) ** 2)
    gains = np.ones(len(moved))
    if (image := images[0]) is None or not len(moved):
        return
    snapshot = Snapshot(image.pixels, np.vstack([old.points, right]))
    before = old
    for index in range(1, len(numbers)):
        fit = stored(numbers[index])
        if fit is None or fit.lost or (image := images[index]) is None:
            return
        if not snapshot.is_still_in(image.pixels):
            flow = snapshot.motion_to(image.pixels, np.median(fit.points - before.points, axis=0)).there
            right, added = flow.at(right)
            wrong, _ = flow.at(wrong)
            variances = variances + added + flow.creep
            snapshot = Snapshot(image.pixels, np.vstack([fit.points, right[gains > 0]]))
        before = fit
        strays = np.square(fit.points[moved] - wrong).sum(axis=1)
        persisting = 0.5 ** (strays / (_SAME_MISTAKE**2 * mistakes))
        gains = np.minimum(gains, persisting * mistakes / (mistakes + 2 * _CAUTION * variances))
        gains[(gains < _LEAST_GAIN) | (fit.radius90[moved] == 0)] = 0
        if not gains.any():
            return
        points, radii, likelihood = fit.points.copy(), fit.radius90.copy(), fit.likelihood.copy()
        points[moved] += gains[:, None] * (right - points[moved])
        carried = np.minimum(RADIUS90 * np.sqrt(_CAUTION * variances), radii[moved])
        radii[moved] += gains * (carried - radii[moved])
        likelihood[moved] += gains * np.maximum(chance_of_being_near(carried, size) - likelihood[moved], 0)
        yield numbers[index], stored_fit(points, radii, likelihood, fit.status, fit.mirrored)


def _followed(
    model: Model, images: Frames, numbers: range, anchor: Anchor, stored: Stored
) -> Iterator[tuple[int, Fit]]:
    """Follow the individual from an anchor, until it is lost, or the stored track ends or has the same pose."""
    if (image := images[0]) is None:
        return
    fit = model.fit(image, anchor.start, anchor.pins, anchor.mirrored)
    look = ModelLook.of(model, image, replace(fit, status=Status.OK), anchor.pins)
    tracklet = Tracklet(fit.mirrored, True, {0: Moment(fit.points, look=look)})
    follower = Follower(model, tracklet, image)
    for index in range(1, len(numbers)):
        follower.move(image := images[index])
        old = stored(numbers[index])
        has_met = (
            old
            and not old.lost
            and old.mirrored == fit.mirrored
            and same_pose(old.points, follower.moment.points)
        )
        is_due = index - min(tracklet.moments) >= _BATCH or index == len(numbers) - 1
        if image and not has_met and (follower.needs_look or (is_due and follower.has_moved)):
            follower.look(image)
        if has_met or follower.unseen:
            follower.end(index - 1 if has_met else follower.seen_at)
        if has_met or follower.unseen or is_due:
            first = min(tracklet.moments)
            for joined in reversed(list(join(model, tracklet))):
                new = joined.fit(model, None, fit.mirrored)
                yield from ((numbers[each], new) for each in joined.indices if each > first)
            if has_met or follower.unseen:
                return
            tracklet.moments = {index: Moment(follower.moment.points, look=follower.last_look)}

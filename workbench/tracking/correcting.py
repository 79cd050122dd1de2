"""Carrying a person's correction to the frames around it, and no farther than the mistake goes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from workbench.geometry.likelihood import chance_of_being_near
from workbench.geometry.pins import Pins
from workbench.geometry.pose import make_pose, object_size
from workbench.geometry.sampling import crop
from workbench.model.fit import Fit, Status
from workbench.model.model import Model
from workbench.tracking.anchors import Anchor
from workbench.tracking.fits import TAIL, stored_fit
from workbench.tracking.following import Follower, Moment, Tracklet, same_pose
from workbench.tracking.frames import Frames, Read
from workbench.tracking.joining import join
from workbench.tracking.looks import PLACED, RADIUS90, ModelLook
from workbench.tracking.motion import Snapshot

Stored = Callable[[int], Fit | None]
"""Gives an individual's fit in a frame, as it was before the correction; None where it has none."""

# A stored point moves a share of the way to the carried correction. These make that share fall from frame to frame.
# With a slower fall, a foot that has stepped is held where it stood, which spoils frames that were right.
_DECAY = 0.85  # in each frame in which something moves
# Correlations with the corrected frame's patch, over which the share may rise from 0 to 1.
_ALIKE = (0.5, 0.9)
# A stored point that is this many of the correction's lengths from the wrong one has half the share.
_SAME_MISTAKE = 0.5
_CAUTION = 3.0  # times the flow's own variance, which is held against the correction's squared length
_LEAST_SHARE = 0.15  # under this, the point is left alone from there on

_PATCH_PIXEL = 0.01  # object sizes; a patch is 11 of these across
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
    shares = np.ones(len(moved))
    if (image := images[0]) is None or not len(moved):
        return
    snapshot = Snapshot(image.pixels, np.vstack([old.points, right]))
    before = old
    patches = _patches(image.pixels, right, size)
    for index in range(1, len(numbers)):
        fit = stored(numbers[index])
        if fit is None or fit.lost or (image := images[index]) is None:
            return
        if not snapshot.is_still_in(image.pixels):
            flow = snapshot.motion_to(image.pixels, np.median(fit.points - before.points, axis=0)).there
            right, added = flow.at(right)
            wrong, _ = flow.at(wrong)
            variances = variances + added + flow.creep
            likeness = (patches * _patches(image.pixels, right, size)).sum(axis=1)
            shares = np.minimum(shares * _DECAY, np.interp(likeness, _ALIKE, (0, 1)))
            snapshot = Snapshot(image.pixels, np.vstack([fit.points, right[shares > 0]]))
        before = fit
        strays = np.square(fit.points[moved] - wrong).sum(axis=1)
        persisting = 0.5 ** (strays / (_SAME_MISTAKE**2 * mistakes))
        shares = np.minimum(shares, persisting * mistakes / (mistakes + 2 * _CAUTION * variances))
        shares[(shares < _LEAST_SHARE) | (fit.radius90[moved] == 0)] = 0
        if not shares.any():
            return
        points, radii, likelihood = fit.points.copy(), fit.radius90.copy(), fit.likelihood.copy()
        points[moved] += shares[:, None] * (right - points[moved])
        carried = np.minimum(RADIUS90 * np.sqrt(_CAUTION * variances), radii[moved])
        radii[moved] += shares * (carried - radii[moved])
        likelihood[moved] += shares * np.maximum(
            chance_of_being_near(carried, size, TAIL) - likelihood[moved], 0
        )
        yield numbers[index], stored_fit(points, radii, likelihood, fit.status, fit.mirrored)


def _patches(image: np.ndarray, points: np.ndarray, size: float) -> np.ndarray:
    """The picture around each of `points` (k, 2), as rows whose products are correlations."""
    scale = max(_PATCH_PIXEL * size, 1)
    rows = np.array(
        [crop(image, make_pose(scale, shift=each - 5 * scale), (11, 11)).ravel() for each in points]
    )
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def _followed(
    model: Model, images: Frames, numbers: range, anchor: Anchor, stored: Stored
) -> Iterator[tuple[int, Fit]]:
    """Follow the individual from an anchor, until it is lost, or the stored track ends or has the same pose."""
    if (image := images[0]) is None:
        return
    fit = model.fit(image, anchor.start, anchor.pins, anchor.mirrored)
    look = ModelLook.of(image, replace(fit, status=Status.OK), anchor.pins)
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
                new = joined.fit()
                yield from ((numbers[each], new) for each in joined.indices if each > first)
            if has_met or follower.unseen:
                return
            tracklet.moments = {index: Moment(follower.moment.points, look=follower.last_look)}

"""Finding the mistakes in stored tracks, and carrying a correction to the frames around it."""

import numpy as np

from tests import beetles
from tests.beetles import TRUTH
from workbench.api import Pins
from workbench.tracking import Anchor, Flag, concerns, correct, stored_fit

FRAMES = 24


def stored(points, radius=1.0):
    return lambda frame: stored_fit(points[frame], np.full(7, radius), np.full(7, 0.9), "ok", False)


def test_a_correction_mends_its_landmark_as_far_as_the_mistake_goes_and_touches_nothing_else():
    points = TRUTH[:FRAMES, 0].copy()
    points[8:15, 0] = points[8:15].mean(axis=1)  # the head has slipped on to the back
    anchor = Anchor(pins=Pins.at({0: TRUTH[11, 0, 0]}))
    changed = dict(correct(beetles.model(), beetles.pixels, 11, anchor, stored(points), range(FRAMES)))
    assert list(changed) == [12, 10, 13, 9, 14, 8]
    for frame, fit in changed.items():
        error, before = (np.linalg.norm(each[0] - TRUTH[frame, 0, 0]) for each in (fit.points, points[frame]))
        assert error < before / 2
        assert np.array_equal(fit.points[1:], points[frame, 1:])


def test_an_individual_that_was_tail_first_is_followed_afresh_until_it_was_right():
    points = TRUTH[:FRAMES, 0].copy()
    points[8:15] = 2 * points[8:15].mean(axis=1, keepdims=True) - points[8:15]
    anchor = Anchor(TRUTH[11, 0], Pins.where_known(TRUTH[11, 0]))
    changed = dict(correct(beetles.model(), beetles.pixels, 11, anchor, stored(points), range(10, FRAMES)))
    assert sorted(changed) == [10, 12, 13, 14]
    assert max(np.abs(fit.points - TRUTH[frame, 0]).max() for frame, fit in changed.items()) < 2


def test_concerns_are_stretches_with_the_worst_first():
    points = TRUTH[:100, :2].copy()
    radii = np.full((100, 2, 7), 0.5)
    codes = np.zeros((100, 2), np.uint8)
    radii[10:20, 0, 3] = 3
    radii[50:60, 1, 2] = 6
    radii[53, 1, 2] = 0  # a person's point
    radii[70:80, 0] = 30
    codes[70, 0] = 1 + list(Flag).index(Flag.LOST)
    points[90:, 1] = 2 * points[90:, 1].mean(axis=1, keepdims=True) - points[90:, 1]
    found = concerns(points, radii, codes)
    assert [(each.flag, each.individual, each.landmark, each.frames) for each in found] == [
        (Flag.FLIP, 1, None, range(90, 91)),
        (Flag.LOST, 0, None, range(70, 80)),
        (Flag.UNSURE, 1, 2, range(50, 60)),
        (Flag.UNSURE, 0, 3, range(10, 20)),
    ]
    likelihood = np.where(radii == 6, 0.05, 1)  # far less than its radius says, so it is hidden
    assert [each.landmark for each in concerns(points, radii, codes, likelihood)] == [None, None, 3]
    assert all(each.worst in each.frames and radii[each.worst, each.individual].all() for each in found)
    assert [each.flag for each in concerns(points, radii * np.nan, 0 * codes)] == [Flag.FLIP]

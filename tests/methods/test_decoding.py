"""Choosing the landmarks' peaks together, by how they move in training."""

import numpy as np
import pytest

from workbench_builtins.heatmaps.decoding import Decoding, Peaks, beliefs, settle
from workbench_builtins.heatmaps.links import Links

MEAN = np.array([[4.0, 4], [4, 14], [14, 4], [14, 14]])
CELLS = np.indices((20, 32)).reshape(2, -1).T.astype(float)


def bump(centre, height):
    return height * np.exp(-np.square(CELLS - centre).sum(axis=1))


def decoded(logits, shapes):
    peaks = Peaks.of(np.array(logits), np.broadcast_to(CELLS, (4, *CELLS.shape)), 24)
    return settle(peaks, beliefs(peaks, Links.learn(shapes, MEAN), Decoding()), Decoding())[0]


def shapes_where(moving, deviation):
    """Five shapes in which these landmarks move sideways together."""
    shapes = MEAN + np.random.default_rng(0).normal(0, 0.1, (5, 4, 2))
    shapes[:, moving, 1] += deviation * np.linspace(-1.4, 1.4, 5)[:, None]
    return shapes


@pytest.mark.parametrize(("deviation", "follows_peak"), [(0, False), (6, True)])
def test_a_far_peak_moves_a_limb_and_not_a_rigid_point(deviation, follows_peak):
    far = np.array([14.0, 28])
    logits = [*(bump(each, 12) for each in MEAN[:3]), bump(MEAN[3], 7) + bump(far, 11)]
    points = decoded(logits, shapes_where([3], deviation))
    assert points[:3] == pytest.approx(MEAN[:3], abs=0.2)
    assert points[3] == pytest.approx(far if follows_peak else MEAN[3], abs=0.6)


def test_a_landmark_takes_the_peak_that_agrees_with_the_one_that_it_moves_with():
    moved = MEAN + np.outer([0, 1, 0, 1], (0, 8))
    logits = [*(bump(each, 12) for each in moved[:3]), bump(MEAN[3], 11) + bump(moved[3], 9)]
    assert decoded(logits, shapes_where([1, 3], 6)) == pytest.approx(moved, abs=0.6)
    assert decoded(logits, shapes_where([1], 6))[3] == pytest.approx(MEAN[3], abs=0.6)


def test_landmarks_that_no_image_shows_together_do_not_hold_each_other():
    shapes = shapes_where([], 0)
    shapes[:3, 2] = np.nan
    shapes[3:, 3] = np.nan
    weights = Links.learn(shapes, MEAN).weights
    assert weights[2, 3] < 0.01
    assert weights.sum() / 2 == pytest.approx(3, abs=0.01)  # as many as a spanning tree has

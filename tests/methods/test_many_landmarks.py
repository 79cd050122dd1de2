"""Schemes of hundreds of landmarks, of which the cascade moves some and the rest follow."""

import numpy as np
import pytest

import workbench
from tests.outlines import draw, outline_set
from workbench.api import Pins, Scheme, ShapePrior, align
from workbench.geometry.polylines import joined, nearest_on
from workbench.geometry.pose import flip_columns
from workbench.model.leaders import choose_leaders

LANDMARKS = 400
PIXELS, TRUTH = draw(100, LANDMARKS)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Saved and read again, so that the file is tested too."""
    folder = tmp_path_factory.mktemp("outlines")
    recipe = workbench.Recipe.preset("light").set({"fitter.effort": 0.25})
    workbench.train(outline_set(folder, LANDMARKS, 6), recipe).save(folder / "model.aam")
    return workbench.load_model(folder / "model.aam")


def off_outline(points, truth):
    return np.linalg.norm(nearest_on(joined(truth, closed=True), points)[0] - points, axis=1)


@pytest.mark.parametrize("mirrored", [False, True])
def test_followers_lie_on_the_outline_as_well_as_leaders(model, mirrored):
    pixels = PIXELS[:, ::-1] if mirrored else PIXELS
    truth = flip_columns(TRUTH, PIXELS.shape[1]) if mirrored else TRUTH
    fit = model.fit(pixels, align(model.prior.mean, truth, mirrored) + 4, mirrored=mirrored)
    leads = np.isin(np.arange(LANDMARKS), model.pipeline.leaders.indices)
    gaps = off_outline(fit.points, truth)
    assert leads.sum() == 128
    assert gaps[~leads].mean() < 1.1 * gaps[leads].mean() < 0.6
    assert fit.radius90[~leads].mean() == pytest.approx(fit.radius90[leads].mean(), rel=0.15)


def test_a_pinned_follower_slides_its_neighbours_along_the_outline(model):
    start = model.fit(PIXELS).points
    follower = np.setdiff1d(np.arange(50, 60), model.pipeline.leaders.indices)[0]
    fit = model.fit(PIXELS, start, {follower: start[follower + 3]})
    near = follower + np.array([-2, -1, 1, 2])
    np.testing.assert_array_equal(fit.points[follower], start[follower + 3])
    assert np.linalg.norm(fit.points[near] - start[near + 3], axis=1).max() < 1
    assert off_outline(fit.points, TRUTH).mean() < 0.6


def test_leaders_come_with_their_mirror_twins():
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    names = Scheme.numbered(300).names
    scheme = Scheme(names=names, mirror_pairs=tuple((names[each], names[-each]) for each in range(1, 150)))
    leaders = choose_leaders(np.column_stack([np.cos(angles), np.sin(angles)]) / 2, scheme)
    assert 100 < len(leaders) <= 130
    assert set(scheme.mirror_order()[leaders]) == set(leaders)


def test_landmarks_that_lie_apart_all_lead():
    grid = np.indices((14, 14)).reshape(2, -1).T / 13
    assert len(choose_leaders(grid, Scheme.numbered(len(grid)))) == len(grid)


def test_a_gap_is_filled_from_some_of_many_points_as_from_all(model):
    prior: ShapePrior = model.prior
    points = TRUTH.copy()
    points[30:50] = np.nan
    posed = align(prior.mean, points)
    from_all = Pins.where_known(points).pull(posed, prior.covariance)
    np.testing.assert_allclose(prior.complete(points), from_all, atol=0.3)

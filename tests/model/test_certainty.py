"""What calibration makes of held-out trials, and what a rival pose does to a fit."""

from dataclasses import replace

import numpy as np
import pytest

import workbench
from workbench.api import CORRELATION, PRESENCE, Certainty, Pins, Start, State, Step
from workbench.data.example import LIKELY
from workbench.model.calibration import Calibration, HeldOut
from workbench.model.fit import Fit, Status
from workbench.model.search import Search

SQUARE = np.array([[50.0, 50], [50, 150], [150, 150], [150, 50]])


def judged(certainty, points=SQUARE):
    search = Search([Step(points)], points, certainty)
    return Fit.judge(search, Start(points, np.eye(3)), Pins.at({}), (200, 200), Status.NOT_FOUND)


def trials(seed, count):
    """Errors that grow with a sign and have heavy tails. The last landmark is hidden in half of the images."""
    rng = np.random.default_rng(seed)
    spread = rng.lognormal(0, 0.6, (count, 4))
    hidden = (rng.random((count, 4)) < 0.5) & (np.arange(4) == 3)
    errors = np.where(hidden, np.nan, 0.05 * spread * rng.lognormal(0, 0.8, spread.shape))
    presence = rng.normal(np.where(hidden, 0.35, 1), 0.2)
    return HeldOut({PRESENCE: presence, "spread": spread}, errors, hidden, np.zeros_like(hidden))


def test_likelihoods_come_true_as_often_as_they_say():
    seen = trials(0, 200)
    hidden = seen.hidden.sum(axis=0)
    calibration = Calibration.learn(seen, 200 - hidden, hidden, honest=True, flattery=0)
    new = trials(1, 600)
    signs = [{name: sign[index] for name, sign in new.signs.items()} for index in range(600)]
    fits = [judged(calibration.certainty(each, 100)) for each in signs]
    likelihoods = np.array([fit.likelihood for fit in fits])
    for low, high in ((0, 0.3), (0.3, 0.6), (0.6, 0.8), (0.8, 1)):
        these = (low <= likelihoods) & (likelihoods < high)
        assert (new.errors[these] < 0.1).mean() == pytest.approx(likelihoods[these].mean(), abs=0.07)
    within = 100 * new.errors <= [fit.radius90 for fit in fits]
    assert within[~new.hidden].mean() == pytest.approx(0.9, abs=0.03)
    assert (likelihoods[new.hidden] > 0.6).mean() < 0.1
    assert calibration.held_out_error == pytest.approx(np.nanmean(new.errors), rel=0.15)


def test_a_rival_pose_halves_the_likelihood_only_where_the_two_differ():
    fit = judged(Certainty(np.full(4, 2.0), 0.0, shows=np.array([1, 1, 1, 0.0])))
    rival = judged(Certainty(np.full(4, 2.0), 0.0), SQUARE[[0, 3, 2, 1]])
    torn = fit.rivalled_by(rival, 0.5)
    assert (fit.status, torn.status) == ("ok", "doubtful")
    assert torn.likelihood == pytest.approx([1, 0.5, 1, 0.5])
    # The landmark that shows only in the rival takes its place from there.
    np.testing.assert_array_equal(torn.points, SQUARE[[0, 1, 2, 1]])
    assert torn.radius90[1] > 141
    assert fit.rivalled_by(rival, 0.02).status == "ok"


def test_an_unlikely_rival_does_not_move_a_point_that_may_be_hidden():
    fit = judged(Certainty(np.full(4, 2.0), 0.0, shows=np.array([1, 1, 1, 0.3])))
    rival = judged(Certainty(np.full(4, 2.0), 0.0), SQUARE[[0, 3, 2, 1]])
    np.testing.assert_array_equal(fit.rivalled_by(rival, 0.02).points, SQUARE)


def test_points_on_a_new_background_are_not_taken_for_hidden(leaves, leaf_model):
    """This leaf is much lighter than the wood that it lies on, and the patches of its tips match poorly."""
    leaf = next(each for each in leaves if each.key.image == "leaf-37.jpg")
    fit = leaf_model.fit(leaves.pixels(leaf))
    assert fit.steps[-1].signs[CORRELATION].min() < 0.3
    assert fit.likelihood.min() > LIKELY


def test_after_one_image_a_landmark_that_looks_different_is_not_taken_for_hidden():
    """Accepting a proposal marks its hidden points as missing, and a second specimen differs much from the first."""
    nowhere = np.zeros((1, 4), bool)
    own = HeldOut({PRESENCE: np.ones((1, 4))}, np.zeros((1, 4)), nowhere, nowhere)
    calibration = Calibration.learn(own, np.ones(4), np.zeros(4), honest=False, flattery=1)
    usual, different, quite_different, covered = calibration.shows({PRESENCE: np.array([1, 0.6, 0.45, 0.1])})
    assert min(usual, different, quite_different) > 0.9
    assert covered < 0.1


def test_accepting_proposals_untouched_does_not_shrink_the_radii(leaves):
    light = workbench.Recipe.preset("light")
    rng = np.random.default_rng(0)
    clicked = leaves.subset(
        replace(each, points=each.points + rng.normal(0, 2, each.points.shape)) for each in leaves[:36]
    )
    placed, accepted, unseen = clicked[:4], clicked[4:24], clicked[24:]
    first = workbench.train(placed, light)
    everything = np.arange(len(leaves.scheme))
    echoes = [
        each.with_points(everything, first.fit(leaves.pixels(each), each.points).points, State.ACCEPTED)
        for each in accepted
    ]
    model = workbench.train(leaves.subset([*placed, *echoes]), light)
    within = []
    for each in unseen:
        fit = model.fit(leaves.pixels(each), each.points)
        within.append(np.linalg.norm(fit.points - each.points, axis=1) < fit.radius90)
    assert np.mean(within) > 0.85

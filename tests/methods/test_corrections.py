"""How the default fitter learns from corrections, and how far other points follow a pin."""

import numpy as np
import pytest

import workbench
import workbench_samples
from workbench.api import Contour, Pins, Scheme, State, align, find_outlines, make_pose
from workbench.testing import harness
from workbench_builtins.fitters.cascade.corrections import Labels
from workbench_builtins.fitters.cascade.following import SLIP, Following
from workbench_builtins.fitters.cascade.outlines import assumed_covariance
from workbench_builtins.fitters.cascade.statistics import both_sides

ANGLES = np.linspace(0, np.pi, 10)
ARC = 0.5 * np.column_stack([np.sin(ANGLES), np.cos(ANGLES)])
SHAPE = np.vstack([ARC, [(-0.5, 0.3), (0.1, 0), (-0.5, -0.3)]])  # an arc, and three points apart from it
SCHEME = Scheme(names=tuple("abcdefghijklm"))
ASSUMED = assumed_covariance(SHAPE, find_outlines(SCHEME, SHAPE))


def test_outlines_are_the_paths_or_else_runs_of_close_landmarks():
    assert [(each.indices.tolist(), each.closed) for each in find_outlines(SCHEME, SHAPE)] == [
        (list(range(10)), False)
    ]
    drawn = Scheme(names=SCHEME.names, paths=(Contour(landmarks=tuple("mlk"), closed=True),))
    assert [(each.indices.tolist(), each.closed) for each in find_outlines(drawn, SHAPE)] == [
        ([12, 11, 10], True)
    ]


def test_neighbours_slide_round_an_outline_after_a_pin():
    along = np.column_stack([np.cos(ANGLES), -np.sin(ANGLES)])
    moves = Pins.at({4: SHAPE[4] + along[4]}).pull(SHAPE, ASSUMED) - SHAPE
    assert ((moves[:10] * along).sum(axis=1)[[3, 5]] > 0.5).all()
    assert np.abs(moves[10:]).max() < 0.05


def test_a_neighbour_follows_a_small_correction_but_not_a_slip_and_not_if_it_is_sure():
    following = Following(ASSUMED, np.array(SLIP))

    def move(gap, neighbours_radius=0.05):
        radii = np.where(np.arange(13) == 4, 0.05, neighbours_radius)
        points, _ = following.after(Pins.at({4: SHAPE[4] + (0, gap)}), SHAPE, radii, np.eye(3))
        return np.linalg.norm(points[5] - SHAPE[5])

    assert move(0.04) > 0.02
    assert move(1.0) < 0.002
    assert move(0.04, neighbours_radius=0.005) < 0.004


@pytest.mark.parametrize("closed", [False, True])
def test_an_outline_may_have_landmarks_in_one_place(closed):
    shape = SHAPE[[0, 0, 0, *range(3, 13)]]
    paths = (Contour(landmarks=tuple("abc"), closed=closed), Contour(landmarks=tuple("bcdef"), closed=closed))
    covariance = assumed_covariance(shape, find_outlines(Scheme(names=SCHEME.names, paths=paths), shape))
    assert np.linalg.eigvalsh(covariance).min() > 0.01


def labelled(errors, tolerance):
    """Labels by a person who accepts what is within the tolerance, so that those errors read as none."""
    accepted = np.linalg.norm(errors, axis=2) < tolerance
    return Labels(np.where(accepted[..., None], 0, errors), accepted)


def test_the_few_corrections_show_a_bias_that_accepted_points_hide():
    errors = np.random.default_rng(0).normal(0, 0.01, (200, 13, 2))
    errors[:, 11, 0] += 0.015
    labels = labelled(errors, 0.025)
    bias = labels.learn(ASSUMED, SHAPE, 200).bias.reshape(-1, 2)
    assert 0.01 < bias[11, 0] < 0.02
    assert np.abs(np.delete(bias, 11, axis=0)).max() < 0.005


def test_exact_labels_give_the_sample_covariance_and_missing_ones_are_ignored():
    rng = np.random.default_rng(0)
    errors = rng.normal(0, 0.01, (4000, 13, 2))
    errors[:, 5] = 0.8 * errors[:, 4] + 0.6 * errors[:, 5]
    errors[::2, 5] = np.nan
    covariance = Labels(errors, np.zeros((4000, 13), bool)).learn(ASSUMED, SHAPE, 4000).covariance
    assert np.allclose(covariance.diagonal(), 1e-4, rtol=0.15)
    assert covariance[8, 10] == pytest.approx(0.8e-4, rel=0.15)


def test_radius90_stays_honest_when_the_model_learns_from_its_own_points(faces):
    known, truths = faces.annotated().examples, workbench_samples.truth("faces")
    first, reviewed = workbench.train(faces.subset(known[:18:6])), []
    for each in known[18:]:
        points = first.fit(faces.pixels(each), align(first.prior.mean, each.points)).points
        close = np.linalg.norm(points - each.points, axis=1) < 3
        reviewed.append(each.with_points(close, points[close], State.ACCEPTED))
    model, within = workbench.train(faces.subset(reviewed)), []
    for each in faces:
        if not each.trainable:
            fit = model.fit(faces.pixels(each))
            within.append(np.linalg.norm(fit.points - truths[each.key.image], axis=1) <= fit.radius90)
    assert 0.8 < np.mean(within) < 0.99


def test_a_landmark_is_learned_from_its_corrections_more_than_from_accepted_points(spots):
    def lean(state):
        """How far a fit follows a landmark's labels that are 3 px off, when three in ten are corrected."""
        examples, offset = [], np.outer(np.arange(8) == 2, (3, 0))
        for index, each in enumerate(spots):
            left = each.with_points(np.arange(8), each.points + offset, state)
            examples.append(left.with_points(2, each.points[2], State.PLACED) if index % 3 == 1 else left)
        model = workbench.train(spots.subset(examples))
        tests = map(harness.draw, range(100, 106))
        return np.mean([(model.fit(pixels, truth).points - truth)[2, 0] for pixels, truth in tests])

    assert lean(State.ACCEPTED) < 1.5 < lean(State.PLACED)


def test_a_symmetric_shape_shares_its_errors_between_sides_at_any_turn():
    covariance = np.eye(26)
    covariance[20:22, 20:22] = [[3, 1], [1, 3]]
    turn = make_pose(angle=0.7)[:2, :2]
    turns, centred = np.kron(np.eye(13), turn), SHAPE - SHAPE.mean(axis=0)
    shared = turns.T @ both_sides(turns @ covariance @ turns.T, centred @ turn.T) @ turns
    assert np.allclose(shared[20:22, 20:22], [[2, 0.5], [0.5, 2]])
    assert np.allclose(shared[24:, 24:], [[2, -0.5], [-0.5, 2]])
    centred[[10, 11], 1] += 0.2, -0.2
    assert np.array_equal(both_sides(covariance, centred), covariance)

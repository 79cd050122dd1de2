"""Landmarks that are not one stiff shape: parts that move apart, a body that curls, and a side that is hidden."""

import io
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import workbench
from tests import scenes
from tests.benchmarks.aims import Measured, hold
from tests.conftest import real_weights
from workbench.api import Scheme, make_pose, object_size, transform
from workbench.model.file.loading import read_model, write_model
from workbench.model.sides import find_sides
from workbench.model.training.layout import find_parts, find_scene

# A quarter of the default's views, with fewer cells, to keep the tests quick.
QUICK = workbench.Recipe.preset().set(
    {"fitter.effort": 0.25, "estimator.cells": 250, "estimator.scene_cells": 400}
)
LIGHT = workbench.Recipe.preset("light").set({"fitter.effort": 0.3})


def trained(images, recipe=QUICK):
    """A model that has been saved and read again, so that the file is tested too."""
    with real_weights():
        model = workbench.train(images, recipe)
        write_model(model, file := io.BytesIO())
        return read_model(file, "the model")


def error(fit, truth):
    """As a share of the object's size."""
    return np.nanmean(np.linalg.norm(fit.points - truth, axis=1)) / object_size(truth)


def shapes_of(draw):
    pictures, shapes = zip(*map(draw, range(5)), strict=True)
    return np.array(shapes), [each.shape[:2] for each in pictures]


@pytest.mark.parametrize(
    ("draw", "parts"),
    [
        (scenes.pair, [[0, 1, 2, 3], [4, 5, 6]]),
        (scenes.pupil, [[0, 1, 2, 3], list(range(4, 12))]),
        (scenes.strip, None),
    ],
)
def test_the_points_tell_a_scene_from_an_object_and_show_its_parts(draw, parts):
    shapes, frames = shapes_of(draw)
    assert find_sides(Scheme.numbered(shapes.shape[1]), shapes, np.zeros(5, bool)) is None
    assert (find_scene(shapes, frames) and [each.tolist() for each in find_parts(shapes)]) == parts


def paw_and_lever(rng, paw_range):
    """Five shapes of a paw that opens and roams around a lever, which slides but does not turn."""
    lever = np.array([(0, 0), (170, 0)]) + rng.normal(0, 12, (5, 2, 2))
    paw = rng.uniform(-paw_range, paw_range, (5, 1, 2)) + rng.normal(0, 20, (5, 2, 2))
    return np.hstack([paw, lever]) + rng.uniform((200, 200), (400, 400), (5, 1, 2))


@pytest.mark.parametrize(
    ("paw_range", "side"), [(60, 600), (250, 600), (250, 2400)], ids=["near", "far", "in a wide frame"]
)
def test_a_paw_at_a_lever_is_a_scene_from_most_fives_of_images(paw_range, side):
    rng = np.random.default_rng(0)
    found = [find_scene(paw_and_lever(rng, paw_range), [(side, side)] * 5) for _ in range(50)]
    assert sum(map(bool, found)) >= 45


def test_a_loose_object_that_lies_at_any_turn_is_no_scene():
    rng = np.random.default_rng(0)
    found = []
    for _ in range(50):
        poses = [make_pose(angle=angle, shift=(300, 300)) for angle in rng.uniform(0, 2 * np.pi, 5)]
        shapes = np.array(list(map(transform, poses, paw_and_lever(rng, 80) - 300)))
        found.append(find_scene(shapes, [(600, 600)] * 5))
    assert sum(map(bool, found)) <= 5


def test_judging_many_landmarks_holds_no_table_of_all_pairs_in_all_images():
    shapes = np.random.default_rng(0).uniform(0, 600, (20, 500, 2))
    tracemalloc.start()
    find_scene(shapes, [(600, 600)] * 20)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 * 500**2 * 8 / 2


# About one strip in six has an end in the wrong place, and rounding decides which. See docs/benchmarks.md.
@pytest.mark.parametrize(
    ("draw", "count", "most_missed"), [(scenes.pupil, 4, 0), (scenes.strip, 30, 7)], ids=["pupil", "strip"]
)
def test_a_limber_object_is_fitted_and_not_doubted(weights, tmp_path, draw, count, most_missed):
    model = trained(scenes.image_set(tmp_path, draw, range(5)))
    missed = []
    for seed in range(100, 100 + count):
        pixels, truth = draw(seed)
        fit = model.fit(pixels)
        if not (error(fit, truth) < 0.02 and fit.status == "ok" and fit.likelihood.min() > 0.6):
            missed.append(seed)
    name = f"Missed of {count} (seeds {missed})"
    hold(Measured(name, len(missed), aim=0, recorded=most_missed, slack=1))


def test_two_objects_in_one_scheme_are_found_apart_and_one_may_be_absent(weights, tmp_path):
    images = scenes.image_set(tmp_path, scenes.pair, range(5))
    pixels, truth = scenes.pair(5, with_toy=False)
    without = scenes.image_set(tmp_path, lambda seed: (pixels, truth), [5])
    model = trained(images.subset([*images, *without]))
    assert model.is_scene
    assert not any("mirror" in note for note in model.notes)

    for pixels, truth in map(scenes.pair, range(100, 103)):
        fit = model.fit(pixels)
        assert error(fit, truth) < 0.02
        assert (fit.status, fit.mirrored) == ("ok", False)
        assert fit.likelihood.min() > 0.6
    dragged = model.fit(pixels, fit.points, {0: fit.points[0] + 3})
    np.testing.assert_array_equal(dragged.points[4:], fit.points[4:])

    pixels, truth = scenes.pair(100, with_toy=False)
    fit = model.fit(pixels)
    assert error(fit, truth) < 0.05
    assert fit.likelihood[4:].max() < 0.2 < 0.6 < fit.likelihood[:4].min()
    assert model.fit(scenes.strip(0)[0]).status != "ok"


@pytest.mark.parametrize("order", [range(10), (7, 2, 0, 9, 4, 6, 3, 1, 8, 5)], ids=["in order", "shuffled"])
def test_twins_are_found_whatever_their_order_and_with_a_far_foot_in_view(order):
    order = np.array(order)
    shapes, _ = shapes_of(scenes.walker)
    shapes[0, 8] = shapes[0, 4] + (-3, 12)
    sides, mirrored = find_sides(Scheme.numbered(10), shapes[:, order], np.zeros(5, bool))
    assert mirrored.tolist() == [False, True, False, True, False]
    assert order[sides.twins].tolist() == np.array([0, 1, 6, 7, 8, 9, 2, 3, 4, 5])[order].tolist()
    assert sorted(order[sides.seen]) == [0, 1, 2, 3, 4, 5, 8]


def test_points_that_are_missing_by_chance_are_no_sides(spots):
    shapes = np.array([each.points for each in spots.examples[:5]])
    shapes[:3, 2] = np.nan
    shapes[3:, 6] = np.nan
    assert find_sides(spots.scheme, shapes, np.zeros(5, bool)) is None


@pytest.mark.parametrize("marked", [False, True])
def test_an_animal_seen_from_either_side_has_the_near_names_and_the_far_ones_are_unlikely(tmp_path, marked):
    images = scenes.image_set(tmp_path, scenes.walker, range(5))
    # Accepting a model's proposals marks which are mirrored.
    examples = [replace(each, mirrored=marked and index % 2 == 0) for index, each in enumerate(images)]
    model = workbench.train(images.subset(examples), LIGHT)
    write_model(model, file := io.BytesIO())
    model = read_model(file, "the model")
    assert "3 and 7, 4 and 8, 5 and 9, 6 and 10" in model.notes[-1]
    for pixels, truth in map(scenes.walker, range(100, 104)):
        fit = model.fit(pixels)
        shown = np.isfinite(truth[:, 0])
        assert error(fit, truth) < 0.05
        assert fit.likelihood[~shown].max() < 0.1
        assert np.median(fit.likelihood[shown]) > 0.6

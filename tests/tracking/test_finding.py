"""Every object of an image."""

import numpy as np
import pytest
from PIL import Image

import workbench
from tests import beetles
from tests.beetles import TRUTH
from workbench.api import Example, ImageSet, Key
from workbench.evaluation.comparison import comparison_table
from workbench.evaluation.results import Evaluation
from workbench.geometry.footprint import Footprints
from workbench.model.finding import coincides

LIGHT = workbench.Recipe.preset("light").set({"fitter.effort": 0.3})


def numbers(fits, shapes):
    """The shape that each fit lies on, or None."""
    errors = [np.linalg.norm(shapes - fit.points, axis=2).mean(axis=1) for fit in fits]
    return [int(each.argmin()) if each.min() < 2 else None for each in errors]


def test_each_object_is_found_once_though_two_are_close():
    fits = beetles.model().find(beetles.pixels(36))
    assert sorted(numbers(fits, TRUTH[36])) == [0, 1, 2]


def test_known_objects_are_passed_over_and_the_count_is_kept():
    pixels = beetles.pixels(8)
    partly_known = np.where(np.arange(7)[:, None] < 3, TRUTH[8, 0], np.nan)
    assert numbers(beetles.model().find(pixels, most=1, others=[partly_known, TRUTH[8, 2]]), TRUTH[8]) == [1]


def test_bare_ground_holds_nothing():
    assert beetles.model().find(beetles.pixels(0)[90:150, 100:200]) == []


def test_unannotated_neighbours_are_not_learned_as_background(tmp_path):
    def tray(frame):
        """Nine copies of one beetle, close together."""
        corner = TRUTH[frame, 0].mean(axis=0).astype(int) - 36
        tile = beetles.pixels(frame)[corner[0] : corner[0] + 72, corner[1] : corner[1] + 72]
        shifts = 72 * np.indices((3, 3)).reshape(2, 1, -1).T
        return np.tile(tile, (3, 3, 1)), TRUTH[frame, 0] - corner + shifts

    examples = []
    for frame in (2, 8, 14):
        pixels, shapes = tray(frame)
        Image.fromarray(pixels).save(tmp_path / f"{frame}.png")
        examples.append(Example.placed(Key(f"{frame}.png"), shapes[4]))
    model = workbench.train(ImageSet(tmp_path, beetles.sample().scheme, tuple(examples)), LIGHT)
    pixels, shapes = tray(20)
    assert sorted(numbers(model.find(pixels), shapes)) == list(range(9))


def test_the_two_halves_of_a_leaf_are_one_object_and_two_leaves_are_two():
    half = np.array([[0, 0], [100, 0], [80, 50], [40, 70], [0, 60], [-20, 30]], float)
    assert coincides(half * (1, -1), [half])
    assert not coincides(half * (1, -1) - (0, 20), [half])
    assert not coincides(-half, [half])  # they only spring from one stalk


def test_cover_is_the_share_of_a_body_that_others_lie_on():
    rod = np.array([[-50, 0], [0, 3], [50, 0]], float)
    same, crossed, apart = Footprints.of([rod, rod[:, ::-1], np.add(rod, (0, 60))]).covered_by(
        Footprints.of([rod])
    )
    assert (same, apart) == (1, 0)
    assert 0.2 < crossed < 0.5


def test_evaluation_counts_found_and_extra_objects():
    def spoiled(example):
        """One beetle is annotated where there is none, so that it is missed, and the true one is extra."""
        is_spoiled = example.key[1:] == (15, "3")
        return Example.placed(example.key, np.add(example.points, (0, 130))) if is_spoiled else example

    images = beetles.sample().subset(spoiled(each) for each in beetles.sample() if each.key.frame <= 15)
    result = workbench.evaluate(images, LIGHT, folds=2, start="auto")
    assert result.census == (6, 5, 1)
    figures = result.summary()
    assert (figures["found_share"], figures["extra_share"]) == pytest.approx((5 / 6, 1 / 6))
    assert figures["point_error_mean"] < 2
    header, [row] = comparison_table([Evaluation.from_bytes(result.to_bytes())])
    assert dict(zip(header, row, strict=True))["Found"] == "83.3%"

"""Points that miss their images are refused, and a few past the edge are not."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import workbench
from workbench.api import Example
from workbench.model.training.placement import MisplacedPointsError, check_placement

QUICK = workbench.Recipe.preset().set({"fitter.effort": 0.2})


def redrawn(images, folder, change, move=lambda points: points):
    """The first five examples, with their pixels changed and their points moved."""
    examples = images.annotated().examples[:5]
    for each in examples:
        (folder / each.key.image).parent.mkdir(exist_ok=True)
        Image.fromarray(change(images.pixels(each))).save(folder / each.key.image)
    return replace(
        images.subset(Example.placed(each.key, move(each.points)) for each in examples), root=folder
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda pixels: pixels[::2, ::2], "outside their images.*resized"),
        (
            lambda pixels: np.pad(pixels[::2, ::2], ((0, 400), (0, 400), (0, 0)), "edge"),
            "half their coordinates",
        ),
        (lambda pixels: pixels[::-1], "--flip-y"),
    ],
)
def test_a_set_that_misses_its_images_is_refused_by_its_cause(faces, tmp_path, change, cause):
    images = redrawn(faces, tmp_path, change)
    with pytest.raises(MisplacedPointsError, match=cause):
        check_placement(images)
    with pytest.raises(MisplacedPointsError, match=cause):
        workbench.train(images, QUICK, skip_bad=True)


def test_a_set_too_large_for_thumbnails_keeps_none_and_is_still_judged(faces, tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.model.training.crops._MOST_BYTES", 5e6)
    cache = {}
    with pytest.raises(MisplacedPointsError, match="--flip-y"):
        workbench.train(redrawn(faces, tmp_path, lambda pixels: pixels[::-1]), QUICK, cache=cache)
    assert [each.placement.thumbnails for each in cache.values()] == [()] * 5


def test_a_few_points_past_the_edge_still_train(spots, tmp_path):
    images = redrawn(spots, tmp_path, lambda pixels: pixels[:, :93])
    assert sum((each.points[:, 1] > 94).sum() for each in images) >= 5
    assert workbench.train(images, QUICK).example_count == 5


def test_a_set_with_nothing_in_common_is_hard_but_not_misplaced(spots, tmp_path):
    rng = np.random.default_rng(0)
    images = redrawn(spots, tmp_path, lambda pixels: rng.integers(256, size=pixels.shape, dtype=np.uint8))
    assert workbench.train(images, QUICK).example_count == 5


def test_the_count_leaves_out_what_was_skipped(spots):
    outside = Example.placed(spots[0].key, spots[0].points + np.array([0, 90]))
    model = workbench.train(spots.subset([outside, *spots.examples[1:4]]), QUICK, skip_bad=True)
    assert model.example_count == 3
    assert "spots-0.png lie outside" in model.notes[0]

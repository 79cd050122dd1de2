"""Updating a model as its set grows."""

from dataclasses import replace

import numpy as np
import pytest

import workbench
from workbench.contracts.lessons import Lessons
from workbench.model.training import train as training
from workbench.testing import harness
from workbench_builtins.heatmaps import learning
from workbench_builtins.heatmaps.heads import Head

RECIPE = replace(workbench.Recipe.preset(), encoder=harness.CellColours()).set(
    {"fitter.effort": 0.3, "estimator.cells": 300}
)


@pytest.fixture
def heads(monkeypatch):
    """How many heads each training learns: one in an update, and otherwise one more for each fold."""
    counts = []
    learn_heads = learning.learn_heads

    def counted(*arguments):
        learned = learn_heads(*arguments)
        counts.append(len(learned))
        return learned

    monkeypatch.setattr(learning, "learn_heads", counted)
    return counts


@pytest.fixture
def grow(spots):
    """Trains on some examples, with what the earlier calls left."""
    cache = {}
    lessons = Lessons()
    return lambda examples, recipe=RECIPE: workbench.train(
        spots.subset(examples), recipe, cache=cache, lessons=lessons
    )


def error(model):
    drawn = [harness.draw(seed) for seed in range(100, 104)]
    return np.mean([np.linalg.norm(model.fit(pixels).points - truth, axis=1) for pixels, truth in drawn])


def test_an_update_is_as_good_as_a_full_training(spots, grow, heads):
    grow(spots.examples[2:7])
    updated = grow(spots.examples[:7])  # the new images come first, so the others' indices change
    full = workbench.train(spots[:7], RECIPE)
    assert heads == [5, 1, 5]
    assert updated.example_count == 7
    assert error(updated) < 1.15 * error(full)


def test_a_new_image_is_tried_by_a_head_that_has_not_seen_it(spots, grow, monkeypatch):
    before = grow(spots.examples[:4])
    readers = []
    read = Head.read
    monkeypatch.setattr(Head, "read", lambda head, *cells: readers.append(head) or read(head, *cells))
    grow(spots.examples[:5])
    assert readers
    assert all(np.array_equal(each.heat, before.pipeline.estimator.arrays["head/heat"]) for each in readers)


def test_a_corrected_image_or_another_recipe_is_learned_afresh(spots, grow, heads):
    grow(spots.examples[:4])
    corrected = [replace(spots[0], points=spots[0].points + 1), *spots.examples[1:4]]
    grow(corrected)
    grow(corrected, RECIPE.set({"estimator.cells": 250}))
    assert heads == [5, 5, 5]


def test_an_update_keeps_the_symmetry_that_was_found(spots, grow, monkeypatch):
    found = []
    monkeypatch.setattr(training, "with_mirror_pairs", lambda scheme, *_: found.append(scheme) or scheme)
    grow(spots.examples[:4])
    grow(spots.examples[:5])
    assert len(found) == 1  # other pairs would outdate half of the views


def test_a_lesson_serves_until_the_set_has_grown_by_half():
    images = [object() for _ in range(6)]
    lessons = Lessons()
    lessons.keep("key", images[:4], "value")
    lesson = lessons.recall("key", [images[4], *images[:4]])
    assert (lesson.value, lesson.indices.tolist()) == ("value", [-1, 0, 1, 2, 3])
    assert lessons.recall("key", images) is None
    assert lessons.recall("key", images[1:5]) is None
    assert lessons.recall("other", images[:4]) is None


def test_a_cancelled_training_leaves_nothing_for_another_method():
    images = [object()]
    lessons = Lessons()
    cancelled = lessons.under("first")
    current = lessons.under("second")
    cancelled.keep("key", images, "value")
    assert current.recall("key", images) is None
    current.keep("key", images, "value")
    assert lessons.under("second").recall("key", images).value == "value"

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from PIL import Image

import workbench
from workbench import Recipe, WorkbenchError
from workbench.api import Example, Key, Scheme, State
from workbench.appearance.identity import Identity
from workbench.errors import Cancelled
from workbench.geometry.pose import flip_columns
from workbench.testing import harness

PAPER = Recipe.preset("paper")
PIXELS, TRUTH = harness.draw(100)


@pytest.fixture(scope="module")
def model(spots):
    return workbench.train(spots, PAPER)


def test_replacing_a_component_keeps_the_options_that_both_have():
    recipe = PAPER.using(texture="mppca").set({"texture.components": "3", "shape.modes": 7})
    assert (recipe.texture.modes, recipe.texture.components, recipe.using(shape="mppca").shape.modes) == (
        30,
        3,
        7,
    )
    assert recipe.title() == "paper, texture=mppca, shape.modes=7, texture.components=3"
    assert Recipe.from_dict(json.loads(json.dumps(recipe.to_dict()))).to_dict() == recipe.to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"texture.modes": 0}, "texture.modes cannot be 0"),
        ({"texture.components": 2}, "no option texture.components"),
        ({"fitter.prior": "nan"}, "finite"),
        ({"sheep.modes": 1}, "no 'sheep'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(WorkbenchError, match=message):
        PAPER.set(options)


def test_one_component_is_pca(spots, model):
    single = workbench.train(spots, PAPER.using(texture="mppca").set({"texture.components": 1}))
    assert np.array_equal(single.fit(PIXELS, TRUTH + 2).points, model.fit(PIXELS, TRUTH + 2).points)


def test_sizes_beyond_the_data_are_reduced_in_plain_words(spots):
    notes = " ".join(
        workbench.train(spots, PAPER.using(texture="mppca").set({"texture.components": 40})).notes
    )
    assert "texture.components is reduced from 40 to 5" in notes
    assert "texture.modes is reduced from 30 to 9" in notes


def test_a_choice_that_the_fitter_ignores_is_pointed_out(spots):
    assert (
        "texture choice will not change the landmarks"
        in workbench.train(spots, Recipe.preset("light").using(texture="mppca")).notes[0]
    )


@pytest.mark.parametrize("mixture", ["all", "coarse-first"])
def test_the_likeliest_component_wins(spots, tmp_path, mixture):
    def drawn(seed):
        """Seven in ten have a ring, which is too fine for the coarse levels to mind."""
        pixels, points = harness.draw(seed)
        radii = np.linalg.norm(np.indices((128, 144)).transpose(1, 2, 0) - points[6:].mean(axis=0), axis=2)
        pixels[(abs(radii - 17) < 1) & (seed % 10 < 7)] = 255
        return pixels, points

    examples = []
    for seed in range(20):
        Image.fromarray(drawn(seed)[0]).save(tmp_path / f"{seed}.png")
        examples.append(Example.placed(Key(f"{seed}.png"), drawn(seed)[1]))
    options = {"texture.modes": 2, "search.mixture": mixture, "search.size": 56, "search.pooling": 1}
    model = workbench.train(
        replace(spots.subset(examples), root=tmp_path), PAPER.using(texture="mppca").set(options)
    )
    assert [level.texture.weight for level in model.appearance.components] == pytest.approx([0.7, 0.3])
    fits = [model.fit(pixels, points + 1.5) for pixels, points in map(drawn, range(104, 110))]
    assert [fit.log_likelihoods.argmax() for fit in fits] == [0, 0, 0, 1, 1, 1]
    assert max(len(fit.steps) for fit in fits) <= 30


def test_proposals_are_never_trained_on(spots):
    proposed = [replace(each, states=np.full(8, State.PROPOSED)) for each in spots]
    with pytest.raises(WorkbenchError, match="too few annotations"):
        workbench.train(spots.subset(proposed))


def test_bad_examples_are_named_or_skipped(spots):
    line = Example.placed(spots[0].key, np.column_stack([np.arange(8), 2 * np.arange(8)]) * 5)
    outside = Example.placed(spots[0].key, spots[0].points + 500)
    absent = replace(spots[0], key=spots[0].key._replace(image="gone.png"))
    nowhere = spots[0].with_points(2, (np.nan, np.nan), State.PLACED)
    for bad, message in (
        (nowhere, "spots-0.png.*no position"),
        (line, "spots-0.png.*collinear"),
        (outside, "spots-0.png lie outside"),
        (absent, "gone.png"),
    ):
        images = spots.subset([bad, *spots.examples[1:3]])
        with pytest.raises(WorkbenchError, match=message):
            workbench.train(images, PAPER)
        assert workbench.train(images, PAPER, skip_bad=True).notes[0].startswith("Left out")


def test_a_landmark_that_no_image_has_is_left_out(spots):
    model = workbench.train(
        spots.subset(each.with_points(7, (np.nan, np.nan), State.UNPLACED) for each in spots), PAPER
    )
    assert model.scheme.names == tuple("abcdefg")


def test_training_can_be_cancelled(spots):
    def progress(share, text):
        if share > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        workbench.train(spots, progress=progress)


def test_starts(model):
    assert model.fit(PIXELS, TRUTH + np.array([0, 70])).status == "diverged"  # partly outside is no error
    partial = np.where(np.arange(8)[:, None] % 3, np.nan, TRUTH)
    assert np.abs(model.fit(PIXELS, partial).points - TRUTH).max() < 2
    for start, message in (
        (TRUTH + 300, "wholly outside"),
        (TRUTH[:5], "8 points"),
        (np.ones((8, 2)), "two points"),
    ):
        with pytest.raises(WorkbenchError, match=message):
            model.fit(PIXELS, start)
    with pytest.raises(WorkbenchError, match="indices from 0 to 7"):
        model.fit(PIXELS, TRUTH, {8: (1, 1)})


def test_a_mirrored_image_gives_the_mirrored_fit(model):
    flipped = model.fit(PIXELS[:, ::-1], flip_columns(TRUTH + 2, 144), mirrored=True)
    assert np.allclose(flip_columns(flipped.points, 144), model.fit(PIXELS, TRUTH + 2).points, atol=1e-3)
    assert np.allclose(flipped.steps[-1].points, flipped.points)


def test_tracking_searches_afresh_when_it_loses_the_object(model):
    wide = np.pad(PIXELS, ((0, 0), (150, 0), (0, 0)), "edge")
    assert np.abs(model.track(wide, TRUTH).points - TRUTH - (0, 150)).max() < 2


def test_a_training_image_is_rebuilt_and_known_but_not_named(spots, model, tmp_path):
    assert (
        model.appearance.interpret(spots.pixels(spots[3]), spots[3].points).error
        < 1e-6
        < model.appearance.interpret(PIXELS, TRUTH).error
    )
    assert model.trained_on(spots.pixels(spots[3]))
    assert not model.trained_on(PIXELS)
    model.save(tmp_path / "m.aam")
    assert b"spots-" not in (tmp_path / "m.aam").read_bytes()


def test_samples_have_the_models_variance(model):
    rng, space = np.random.default_rng(0), model.appearance.whole.shape
    drawn = [model.appearance.sample(rng) for _ in range(150)]
    assert np.var([space.project(points)[0] for _, points in drawn]) == pytest.approx(
        space.variances[0], rel=0.3
    )
    assert 0.2 < np.nanmean(drawn[0][0]) < 0.7


def test_identity_is_split_from_the_rest():
    rng, people = np.random.default_rng(0), np.repeat(np.arange(3), 30)
    parameters = np.column_stack(
        [
            np.eye(3)[people] @ [[0, 0], [3, 0], [0, 3]] + rng.normal(0, 0.2, (90, 2)),
            rng.normal(0, 6, (90, 2)),
        ]
    )
    identity = Identity.learn(parameters, list(map(str, people)))
    between, within = identity.split(np.array([3, 0, 9, -9.0]))
    assert np.allclose(within[2:], (9, -9), atol=2.5)
    assert np.allclose(between[:2], (3, 0), atol=0.3)
    assert identity.classify(np.array([3, 0, 9, -9.0])) == "1"
    assert np.allclose(identity.within @ identity.discriminants.T, 0, atol=1e-6)


def test_fitted_leaves_are_classified(leaves):
    examples = leaves.annotated().examples
    model = workbench.train(
        leaves.subset(examples[:24]), Recipe.preset().set({"identity.label": "species", "fitter.effort": 0.5})
    )
    named = [
        model.classify(pixels := leaves.pixels(each), model.fit(pixels).points) for each in examples[24:]
    ]
    assert named == [each.labels["species"] for each in examples[24:]]


@pytest.mark.parametrize(
    ("kind", "fitter"),
    [("thin", "cascade"), *product(["three", "coincident", "many"], ["cascade", "project-out"])],
)
def test_unusual_schemes(spots, kind, fitter):
    rng = np.random.default_rng(0)
    along = np.linspace(0, 1, 6)[:, None]
    weights = {
        "three": np.eye(8)[[0, 2, 4]],
        "thin": (1 - along) * np.eye(8)[0]
        + along * np.eye(8)[3]
        + 0.02 * (np.arange(6) % 2)[:, None] * (np.eye(8)[1] - np.eye(8)[4]),
        "coincident": np.eye(8)[[0, 0, 1, 2, 3, 4, 5]],
        "many": rng.dirichlet(np.full(8, 0.3), 120),
    }[kind]
    images = replace(
        spots.subset(Example.placed(each.key, weights @ each.points) for each in spots),
        scheme=Scheme.numbered(len(weights)),
    )
    model = workbench.train(images, Recipe.preset().set({"fitter.effort": 0.4}).using(fitter=fitter))
    truth = weights @ TRUTH
    assert np.abs(model.fit(PIXELS, truth + 2, {0: truth[0]}).points - truth).mean() < 1.2

"""Accuracy limits on the synthetic samples. The images that a sample leaves unannotated are the test."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from skimage import data

import workbench
import workbench_samples
from workbench.api import Pins, State, align, object_size, perturb_pose
from workbench.registry import installed
from workbench.testing import harness

LOST = 15  # px: a fit this far off, a tenth of a sample face, has missed it


def unseen(images):
    truth = workbench_samples.truth(images.root.name)
    return [(images.pixels(each), truth[each.key.image]) for each in images if not each.trainable]


def starts(model, images):
    """For each unseen image, the mean shape aligned to the truth and then disturbed."""
    rng = np.random.default_rng(0)
    return [
        perturb_pose(align(model.prior.mean, truth), object_size(truth), rng) for _, truth in unseen(images)
    ]


def distances(model, images, locate=False):
    """The error (images, landmarks) in pixels on the unseen images, from `starts` or from none."""
    found = []
    for (pixels, truth), start in zip(unseen(images), starts(model, images), strict=True):
        fit = model.fit(pixels, None if locate else start)
        found.append(np.linalg.norm(fit.points - truth, axis=1))
    return np.array(found)


@pytest.mark.parametrize(
    ("name", "count", "limit"),
    [("leaves", 36, 0.8), ("leaves", 5, 3.0), ("faces", 54, 1.0), ("heart", 22, 0.8)],
)
def test_the_default_finds_and_fits(name, count, limit):
    images = workbench.open_set(workbench_samples.folder(name))
    model = workbench.train(images.subset(images.annotated().examples[:count]))
    assert distances(model, images, locate=True).mean() < limit


@pytest.fixture(scope="module")
def errors_from_one_face(faces):
    """The mean error on each picture of the other people, whose faces are about 147 px in size."""
    model = workbench.train(faces.subset(faces.examples[:1]))
    return distances(model, faces, locate=True).mean(axis=1)


def test_one_face_is_enough_to_propose_on_other_people(errors_from_one_face):
    assert errors_from_one_face.mean() < 5.0


@pytest.mark.parametrize(
    ("fitter", "share_left"),
    [
        ("project-out", 0.5),
        ("simultaneous", 0.5),
        ("regression", 0.5),
        ("constrained", 0.5),
        ("asm", 0.5),
        ("inverse-compositional", 0.6),  # it knows only the mean texture, and stalls on some faces
    ],
)
def test_the_classic_fitters_cut_the_error_of_the_start(faces, fitter, share_left):
    model = workbench.train(faces, workbench.Recipe.preset().using(fitter=fitter).set({"search.size": 70}))
    truths = np.array([truth for _, truth in unseen(faces)])
    start_error = np.linalg.norm(starts(model, faces) - truths, axis=2).mean()
    errors = distances(model, faces).mean(axis=1)
    assert errors.mean() < share_left * start_error
    assert np.median(errors) < 3.5


def test_the_eigen_template_finds_faces(faces):
    model = workbench.train(faces, workbench.Recipe.preset("paper").using(locator="eigen-template"))
    errors = distances(model, faces, locate=True).mean(axis=1)
    assert np.median(errors) < 3.5
    assert np.count_nonzero(errors > LOST) <= 2  # of 18; a median alone would allow eight


def test_radius90_holds_about_nine_in_ten(leaves, leaf_model):
    fits = [(leaf_model.fit(pixels), truth) for pixels, truth in unseen(leaves)]
    within = [np.linalg.norm(fit.points - truth, axis=1) <= fit.radius90 for fit, truth in fits]
    assert 0.8 < np.mean(within) < 0.99
    assert all(fit.status == "ok" for fit, _ in fits)


def test_it_says_when_nothing_fits(leaves, leaf_model):
    usual = leaf_model.fit(unseen(leaves)[0][0]).doubt
    for pixels in (data.astronaut(), np.full((300, 400), 90, np.uint8), np.zeros((1, 1), np.uint8)):
        fit = leaf_model.fit(pixels)
        assert fit.status == "not found"
        assert fit.doubt > 10 * usual


def test_any_rotation_on_request(leaves):
    model = workbench.train(
        leaves, workbench.Recipe.preset().set({"locator.rotations": "any", "fitter.effort": 0.5})
    )
    pixels, truth = unseen(leaves)[0]
    assert np.abs(model.fit(pixels[::-1, ::-1]).points - (np.array(pixels.shape[:2]) - 1 - truth)).mean() < 1


def test_a_pin_corrects_its_neighbours_where_the_image_cannot(faces):
    model = workbench.train(faces.subset(faces.examples[:30:6]))
    chin = faces.scheme.index["chin"]
    before = []
    after = []
    for pixels, truth in unseen(faces):
        covered = pixels.copy()
        covered[int(truth[chin - 3, 0]) :] = 128
        fit = model.fit(covered, align(model.prior.mean, truth))
        pinned = model.fit(covered, fit.points, {chin: truth[chin]})
        assert pinned.radius90[chin] == 0
        for errors, each in ((before, fit), (after, pinned)):
            errors.append(np.linalg.norm(each.points - truth, axis=1)[[chin - 1, chin + 1]])
    assert np.mean(after) < 0.7 * np.mean(before)


def test_a_soft_pin_pulls_as_far_as_it_is_sure(spots):
    model = workbench.train(spots, workbench.Recipe.preset("cootes").using(fitter="constrained"))
    pixels, truth = harness.draw(100)
    pin = truth[0] + 5
    gaps = [
        np.linalg.norm(model.fit(pixels, truth, Pins.at({0: pin}, spread)).points[0] - pin)
        for spread in (0, 0.2, 50)
    ]
    assert gaps[0] == 0 < gaps[1] < 0.9 * gaps[2]


def test_it_trains_when_every_image_lacks_points(leaves):
    rng = np.random.default_rng(0)
    gapped = [
        each.with_points(rng.choice(15, 4, replace=False), (np.nan, np.nan), State.MISSING)
        for each in leaves.annotated()
    ]
    assert distances(workbench.train(leaves.subset(gapped)), leaves).mean() < 1.2


def test_mirror_pairs_help_a_small_set_whether_named_or_found(faces, monkeypatch):
    few = faces.subset(faces.examples[:18:6])
    unnamed = replace(few, scheme=few.scheme.model_copy(update={"mirror_pairs": ()}))
    found = distances(workbench.train(unnamed), faces).mean()
    monkeypatch.setattr("workbench.model.training.train.with_mirror_pairs", lambda scheme, *_: scheme)
    named = distances(workbench.train(few), faces).mean()
    assert found == pytest.approx(named)
    assert named < distances(workbench.train(unnamed), faces).mean()


def covering_all_pairs(choices):
    """A few combinations of one from each list of `choices`, in which any two choices meet."""
    everything = list(product(*choices))
    pairs = {each: set(combinations(enumerate(each), 2)) for each in everything}
    unmet = set().union(*pairs.values())
    while unmet:
        best = max(everything, key=lambda each: len(pairs[each] & unmet))
        unmet -= pairs[best]
        yield best


def test_any_built_in_works_with_any_other(spots):
    kinds = ("shape", "texture", "feature", "warp", "fitter")
    names = [
        [each.component.name for each in installed().entries(kind) if each.package == "aam-workbench"]
        for kind in kinds
    ]
    base = (
        workbench.Recipe.preset()
        .using(locator="eigen-template")
        .set({"search.size": 24, "search.levels": 1, "search.iterations": 4})
    )
    assert all(names), "a kind with no built-in would leave nothing to combine"
    images = spots.subset(spots.examples[:4])
    cache = {}
    pixels, truth = harness.draw(100)
    start = truth + 1.5
    for chosen in covering_all_pairs(names):
        recipe = base.using(**dict(zip(kinds, chosen, strict=True)))
        recipe = recipe.set(
            {
                f"fitter.{name}": value
                for name, value in {"samples": 100, "effort": 0.1}.items()
                if hasattr(recipe.fitter, name)
            }
        )
        points = workbench.train(images, recipe, cache=cache).fit(pixels, start).points
        assert np.linalg.norm(points - truth, axis=1).mean() < 4, chosen
        assert not np.allclose(points, start), chosen  # the start is itself within that limit

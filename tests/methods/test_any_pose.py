"""Any turn and either hand, and honesty about what is not there."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage import data

import workbench
import workbench_samples
from tests.conftest import real_weights
from workbench.api import Example, Key, Scheme, crop, invert, make_pose, object_size, transform
from workbench.contracts.image import PreparedImage
from workbench.geometry.pose import flip_columns
from workbench.geometry.sampling import COLOUR, as_image
from workbench.model.hands import with_mirror_pairs
from workbench.model.networks import network_of
from workbench.testing import harness

LIGHT = workbench.Recipe.preset("light")


def unseen(images, count):
    truth = workbench_samples.truth(images.root.name)
    others = [each for each in images if not each.trainable][:count]
    return [(images.pixels(each), truth[each.key.image]) for each in others]


def turned(pixels, points, degrees, mirrored):
    if mirrored:
        points = flip_columns(points, pixels.shape[1])
        pixels = pixels[:, ::-1]
    side = max(pixels.shape[:2])
    centre = np.array(pixels.shape[:2]) / 2
    pose = make_pose(1, np.deg2rad(degrees), about=centre) @ make_pose(shift=centre - side / 2)
    return crop(as_image(pixels), pose, (side, side), COLOUR), transform(invert(pose), points)


def error(fit, truth):
    return np.linalg.norm(fit.points - truth, axis=1).mean()


@pytest.fixture(scope="module")
def five_leaves(leaves):
    with real_weights():
        model = workbench.train(leaves.subset(leaves.annotated().examples[:5]))
    assert model.recipe.encoder.name == "dinov2-small"
    return model


@pytest.fixture(scope="module")
def light_spots(spots):
    return workbench.train(spots, LIGHT)


def test_the_default_finds_any_turn_from_five_images_and_knows_when_there_is_nothing(leaves, five_leaves):
    for (pixels, truth), degrees in zip(unseen(leaves, 4), (50, 130, 200, 290), strict=True):
        image, points = turned(pixels, truth, degrees, mirrored=False)
        fit = five_leaves.fit(image)
        assert (fit.status, fit.mirrored, fit.second_object) == ("ok", False, False)
        assert error(fit, points) < 3
    assert five_leaves.fit(data.astronaut()).lost

    pixels, truth = unseen(leaves, 1)[0]
    assert five_leaves.fit(np.hstack([pixels, pixels])).second_object
    # Twelve-bit and float images are the same picture.
    for other in (pixels.astype(np.uint16) * 16, pixels.astype(np.float32) * 8 - 1000):
        assert error(five_leaves.fit(other), truth) < 3

    # A drag shares the view that the proposal made.
    image = PreparedImage(pixels)
    start = five_leaves.fit(image).points
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network_of(five_leaves.recipe.encoder), "encode", None)
        dragged = five_leaves.fit(image, start, {0: start[0] + 6})
    assert dragged.points[0] == pytest.approx(start[0] + 6)


# The spots are symmetric about a diagonal, so once turned, their mirror image is the object itself.
@pytest.mark.parametrize(("degrees", "mirrored"), [(0, True), (100, False), (215, False)])
def test_light_finds_any_turn_and_either_hand(light_spots, degrees, mirrored):
    image, truth = turned(*harness.draw(100), degrees, mirrored)
    fit = light_spots.fit(image)
    assert (fit.status, fit.mirrored) == ("ok", mirrored)
    assert error(fit, truth) < 1


def test_a_start_says_its_own_hand(light_spots):
    image, truth = turned(*harness.draw(100), 0, mirrored=True)
    fit = light_spots.fit(image, truth + 2)
    assert fit.mirrored
    assert error(fit, truth) < 1


@pytest.mark.parametrize("kept", [range(8), (0, 3)], ids=["by shape", "by appearance"])
def test_training_works_out_which_images_are_mirrored(spots, tmp_path, kept):
    kept = list(kept)
    examples = []
    for seed in range(7):
        pixels, points = harness.draw(seed)
        if seed in (1, 4):
            points = flip_columns(points, pixels.shape[1])
            pixels = pixels[:, ::-1]
        Image.fromarray(pixels).save(tmp_path / f"{seed}.png")
        examples.append(Example.placed(Key(f"{seed}.png"), points[kept]))
    images = replace(spots, root=tmp_path, scheme=Scheme.numbered(len(kept)), examples=tuple(examples))
    model = workbench.train(images, LIGHT)
    assert model.notes == ["These were learned as mirror images of the others: 1.png, 4.png."]
    for mirrored in (False, True):
        image, truth = turned(*harness.draw(100), 0, mirrored)
        assert error(model.fit(image), truth[kept]) < 1.5


def test_a_face_is_not_flipped_and_its_pairs_are_found(faces):
    unpaired = faces.scheme.model_copy(update={"mirror_pairs": ()})
    found = []

    def watching(*arguments):
        found.append(with_mirror_pairs(*arguments))
        return found[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("workbench.model.training.train.with_mirror_pairs", watching)
        model = workbench.train(replace(faces, scheme=unpaired, examples=faces.examples[:30:6]), LIGHT)
    assert set(map(frozenset, found[0].mirror_pairs)) == set(map(frozenset, faces.scheme.mirror_pairs))
    assert not any(model.fit(pixels[:, ::-1]).mirrored for pixels, _ in unseen(faces, 8))


def test_a_covered_landmark_and_one_beyond_the_frame_get_wide_radii(light_spots):
    pixels, truth = harness.draw(100)
    usual = light_spots.fit(pixels).radius90
    top, left = truth[2].astype(int)
    covered = pixels.copy()
    covered[top - 14 : top + 14, left - 12 :] = pixels[0, 0]
    fit = light_spots.fit(covered, truth)
    assert fit.radius90[2] > 5 * usual[2]
    assert fit.likelihood[2] < 0.5 < np.delete(fit.likelihood, 2).min()
    assert light_spots.fit(pixels[:, : left - 5], truth).radius90[2] > 0.1 * object_size(truth)


def test_a_model_that_expects_to_be_far_off_is_not_ok(spots):
    rng = np.random.default_rng(0)
    careless = spots.subset(replace(each, points=each.points + rng.normal(0, 6, (8, 2))) for each in spots)
    assert workbench.train(careless, LIGHT).fit(harness.draw(100)[0]).status != "ok"


@pytest.mark.parametrize("preset", ["cootes", "paper"])
def test_a_classic_model_does_not_call_a_face_a_leaf(leaves, faces, preset):
    model = workbench.train(leaves.subset(leaves.annotated().examples[:8]), workbench.Recipe.preset(preset))
    assert [model.fit(faces.pixels(each)).status != "ok" for each in faces.examples[:30:10]] == [True] * 3

"""What the core does for any fitter, with or without an appearance model."""

import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from threadpoolctl import threadpool_info

import workbench
from workbench import Recipe, parallel
from workbench.api import (
    Certainty,
    Detection,
    Example,
    GeneralFitter,
    GeneralLocator,
    Key,
    Locator,
    PreparedImage,
    Scheme,
    Step,
    align,
    object_size,
    perturb_pose,
    similarity,
)
from workbench.appearance.learning import LevelLearner
from workbench.appearance.model import NoAppearanceError
from workbench.geometry.pose import flip_columns
from workbench.parallel import set_blas_threads
from workbench.testing import harness

QUICK = Recipe.preset().set({"fitter.effort": 0.3})
PIXELS, TRUTH = harness.draw(100)
WIDTH = PIXELS.shape[1]


class Still(GeneralFitter):
    """Stays at its start, and says nothing of its certainty."""

    name = "still"

    def train(self, examples):
        return {}

    def search(self, arrays, image, start, pins):
        yield Step(start.points)


class Brightest(Locator):
    """Puts the test's shape where its brightest pixel is."""

    name = "brightest"

    def train(self, examples):
        return {}

    def locate(self, arrays, image):
        return [TRUTH + np.subtract(peak(image), peak(PIXELS))]


def peak(image):
    return np.unravel_index(image[..., 0].argmax(), image.shape[:2])


STILL = replace(QUICK, fitter=Still(), locator=Brightest())


@pytest.fixture(scope="module")
def model(spots):
    return workbench.train(spots, QUICK)


def test_a_fitter_without_certainty_is_calibrated_without_an_appearance_model(spots, monkeypatch):
    monkeypatch.delattr(LevelLearner, "level")
    model = workbench.train(spots, STILL)
    rng = np.random.default_rng(0)
    within = []
    for pixels, truth in map(harness.draw, range(100, 130)):
        fit = model.fit(pixels, perturb_pose(align(model.prior.mean, truth), object_size(truth), rng))
        within.append(np.linalg.norm(fit.points - truth, axis=1) <= fit.radius90)
    assert 0.8 < np.mean(within) < 0.99
    assert model.fit(PIXELS, TRUTH + 1).status == "ok"
    assert model.fit(PIXELS, TRUTH + 14).status == "diverged"


def test_a_fitter_with_certainty_is_trained_once_and_believed(spots):
    trainings = []

    class Sure(Still):
        def train(self, examples):
            trainings.append(len(examples.images))
            return {}

        def search(self, arrays, image, start, pins):
            yield Step(start.points, certainty=Certainty(np.full(8, 1.25), 0.5))

    fit = workbench.train(spots, replace(STILL, fitter=Sure())).fit(PIXELS, TRUTH, {1: (40, 90)})
    assert trainings == [10]
    assert fit.status == "doubtful"
    assert fit.radius90.tolist() == [1.25, 0, *[1.25] * 6]
    assert fit.points[1].tolist() == [40, 90]


def test_the_appearance_model_is_learned_once_and_only_when_looked_at(spots, monkeypatch):
    learned = []
    learn = LevelLearner.appearance
    monkeypatch.setattr(LevelLearner, "appearance", lambda self: learned.append(1) or learn(self))
    reports = []
    model = workbench.train(spots, QUICK, lambda share, text: reports.append(share))
    model.fit(PIXELS)
    assert model.has_appearance
    assert not learned
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: id(model.appearance), range(3)))) == 1
    assert len(learned) == 1
    assert reports[-1] == 1


@pytest.mark.parametrize("along", [[0, 1], [0, 0.4, 1]])
def test_landmarks_in_a_line_train_save_and_fit(spots, tmp_path, along):
    weights = np.outer(np.subtract(1, along), np.eye(8)[0]) + np.outer(along, np.eye(8)[3])
    lines = spots.subset(Example.placed(each.key, weights @ each.points) for each in spots)
    lines = replace(lines, scheme=Scheme.numbered(len(along)))
    workbench.train(lines, QUICK).save(tmp_path / "m.aam")
    model = workbench.load_model(tmp_path / "m.aam")
    truth = weights @ TRUTH
    for start in (truth + 2, None):
        assert np.abs(model.fit(PIXELS, start).points - truth).max() < 1
    assert not model.has_appearance
    with pytest.raises(NoAppearanceError, match="enclose no texture"):
        _ = model.appearance
    with pytest.raises(NoAppearanceError):
        workbench.train(lines, Recipe.preset("paper"))


def test_a_prepared_image_computes_each_thing_once():
    image = PreparedImage(PIXELS)
    computed = []

    def slowly(key):
        time.sleep(0.01)
        computed.append(key)
        return key * 2

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda key: image.cached(key, lambda: slowly(key)), [1, 2] * 3)) == [2, 4] * 3
    assert sorted(computed) == [1, 2]


def test_the_locator_and_every_search_share_the_image_and_a_detection_says_its_hand(spots):
    seen = []

    class Watching(Still):
        def search(self, arrays, image, start, pins):
            seen.append(image)
            return super().search(arrays, image, start, pins)

    class Mirroring(GeneralLocator):
        name = "mirroring"

        def train(self, examples):
            return {}

        def detect(self, arrays, image, mean_shape, hands):
            seen.append(image)
            points = flip_columns(TRUTH, WIDTH)
            yield [Detection(points, similarity(mean_shape, points, mirrored=True), 1.0)]

    model = workbench.train(spots, replace(QUICK, fitter=Watching(), locator=Mirroring()))
    seen.clear()
    image = PreparedImage(PIXELS[:, ::-1])
    fit = model.fit(image)
    assert (fit.mirrored, fit.status) == (True, "ok")
    assert [each.cached("mark", object) for each in seen] == [image.cached("mark", object)] * 3


def test_a_locator_that_returns_starts_finds_a_mirrored_object(spots):
    fit = workbench.train(spots, STILL).fit(PIXELS[:, ::-1], mirrored=True)
    assert np.abs(flip_columns(fit.points, WIDTH) - TRUTH).max() < 4


def test_a_mirrored_object_is_found_pinned_and_interpreted_as_its_mirror_image(model):
    pin = TRUTH[0] + 3
    plain = model.fit(PIXELS, None, {0: pin})
    flipped = model.fit(PIXELS[:, ::-1], None, {0: flip_columns(pin, WIDTH)}, mirrored=True)
    assert (plain.mirrored, flipped.mirrored) == (False, True)
    assert np.allclose(flip_columns(flipped.points, WIDTH), plain.points, atol=0.05)
    assert np.allclose(flipped.radius90, plain.radius90, rtol=0.05)
    seen = model.appearance.interpret(PIXELS[:, ::-1], flip_columns(TRUTH, WIDTH), mirrored=True)
    assert np.allclose(seen.combined, model.appearance.interpret(PIXELS, TRUTH).combined, atol=0.01)


def test_a_mirrored_image_is_not_copied(model):
    large = np.pad(PIXELS[:, ::-1], ((0, 2000), (0, 2000), (0, 0)))
    points = flip_columns(TRUTH, WIDTH)
    for _ in range(2):  # the first round loads the kernels
        tracemalloc.start()
        model.fit(large, points, {0: points[0]}, mirrored=True)
        model.appearance.interpret(large, points, mirrored=True)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert most < large.nbytes / 4


def test_mirrored_examples_teach_the_same_model(spots, tmp_path):
    examples = []
    for index, each in enumerate(spots):
        tifffile.imwrite(tmp_path / f"{index}.tif", spots.pixels(each)[:, ::-1])
        examples.append(Example.placed(Key(f"{index}.tif"), flip_columns(each.points, WIDTH), mirrored=True))
    model = workbench.train(replace(spots.subset(examples), root=tmp_path), QUICK)
    assert np.abs(model.fit(PIXELS).points - TRUTH).max() < 1


def test_float_images_in_their_own_units_are_rebuilt_and_synthesised(spots, model, tmp_path):
    def hounsfield(pixels):
        return (pixels[..., 0] * 8.0 - 1000).astype(np.float32)

    examples = []
    for index, each in enumerate(spots):
        tifffile.imwrite(tmp_path / f"{index}.tif", hounsfield(spots.pixels(each)))
        examples.append(Example.placed(Key(f"{index}.tif"), each.points))
    workbench.train(replace(spots.subset(examples), root=tmp_path), QUICK).save(tmp_path / "m.aam")
    scanner = workbench.load_model(tmp_path / "m.aam")
    assert np.abs(scanner.fit(hounsfield(PIXELS)).points - TRUTH).max() < 1

    def mean_picture(appearance):
        whole = appearance.whole
        picture, _ = appearance.synthesise(
            np.zeros(len(whole.shape.modes)), np.zeros(len(whole.texture.basis))
        )
        return picture[np.isfinite(picture)]

    assert np.corrcoef(mean_picture(scanner.appearance), mean_picture(model.appearance))[0, 1] > 0.99
    found = scanner.appearance.interpret(hounsfield(PIXELS), TRUTH)
    assert -0.1 < found.rebuilt.min() < 0.2 < 0.8 < found.rebuilt.max() < 1.1
    assert found.error < 1e-3


def test_overlapping_trainings_restore_the_blas_threads(spots, request, monkeypatch):
    """The first to begin is the first to end, which is the order that a plain nested limit gets wrong."""
    inside = [threading.Event(), threading.Event()]
    first_ended = threading.Event()
    during = []

    def run(index):
        def progress(share, text):
            if 0.2 <= share < 1:
                inside[index].set()
                assert (inside[1], first_ended)[index].wait(60)
                during.extend(each["num_threads"] for each in threadpool_info())

        workbench.train(spots.subset(spots.examples[:2]), STILL, progress)
        first_ended.set()

    # Start with no holder: the window that the tests of the window share is one.
    monkeypatch.setattr(parallel.one_blas_thread.__self__, "_holders", 0)
    monkeypatch.setattr(parallel.one_blas_thread.__self__, "_restore", None)
    request.addfinalizer(set_blas_threads(2))
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(run, 0)
        assert inside[0].wait(60)
        pool.submit(run, 1).result()
        first.result()
        # The BLAS that some of OpenCV's wheels carry was built without threads.
        threaded = [each for each in threadpool_info() if each.get("threading_layer") != "disabled"]
        assert {each["num_threads"] for each in threaded} == {2}
    assert set(during) == {1}


def test_options_that_change_nothing_are_known():
    stopping = {"search.levels", "search.iterations", "search.tolerance"}
    choosing = {"search.mixture", "search.candidates"}
    assert QUICK.idle_options() == stopping | choosing | {"search.pooling"}
    assert QUICK.using(texture="mppca").idle_options() == stopping | choosing
    estimating = {"estimator.cells", "estimator.scene_cells"}
    assert QUICK.using(fitter="asm", texture="mppca").idle_options() == choosing | estimating
    assert Recipe.preset("paper").using(texture="mppca").idle_options() == estimating

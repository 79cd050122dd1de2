"""Where an encoder's weights come from, and what happens without them. None of this needs a network."""

import hashlib
import io
import os
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.ndimage import gaussian_filter

import workbench
from workbench.api import Encoder, Weights, WorkbenchError
from workbench.model.file.loading import read_model, write_model
from workbench.model.networks import FOLDER_SETTING, NoWeightsError, fetch, network_of
from workbench.registry import installed
from workbench.testing import checks_for, harness

FILTERS = np.random.default_rng(0).normal(size=(6 * 6 * 3, 48)).astype(np.float32)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    save_file({"filters": FILTERS}, tmp_path / "model.safetensors")
    monkeypatch.setenv(FOLDER_SETTING, str(tmp_path))
    return tmp_path


@pytest.fixture
def encoder(folder):
    digest = hashlib.sha256((folder / "model.safetensors").read_bytes()).hexdigest()

    class RandomFilters(Encoder):
        """Random filters over each cell, at two scales."""

        name = "random-filters"
        stride = 6
        weights = Weights("example/filters", "0" * 40, digest)

        def build(self, tensors):
            def cells(picture):
                blocks = picture.reshape(len(picture) // 6, 6, -1, 6, 3).swapaxes(1, 2)
                return np.tanh((blocks.reshape(*blocks.shape[:2], -1) - 0.5) @ tensors["filters"] / 3)

            return lambda picture: np.dstack([cells(picture), cells(gaussian_filter(picture, (5, 5, 0)))])

    with installed().trying(RandomFilters):
        yield RandomFilters


def test_a_plugins_encoder_conforms(encoder):
    for check in checks_for(encoder):
        check(encoder)


def test_the_checks_catch_swapped_axes_and_a_moving_revision(encoder):
    class Reversed(encoder):
        """Its columns run backward."""

        weights = replace(encoder.weights, revision="main")

        def build(self, tensors):
            forward = super().build(tensors)
            return lambda picture: forward(picture)[:, ::-1]

    failures = []
    for check in checks_for(Reversed):
        try:
            check(Reversed)
        except AssertionError:
            failures.append(check.__name__)
    assert failures == ["check_weights_are_pinned", "check_features_lie_on_the_grid"]


def test_a_model_names_its_weights_and_says_how_to_get_them(spots, encoder, folder):
    recipe = workbench.Recipe.preset().using(encoder=encoder.name).set({"fitter.effort": 0.4})
    model = workbench.train(spots, recipe)
    pixels, truth = harness.draw(100)
    write_model(model, file := io.BytesIO())
    loaded = read_model(file, "the model")
    assert np.abs(loaded.fit(pixels, truth + 3).points - truth).mean() < 1
    assert np.array_equal(loaded.fit(pixels).points, model.fit(pixels).points)
    assert FILTERS.tobytes()[:64] not in file.getvalue()
    assert b"example/filters" in zipfile.ZipFile(file).read("manifest.json")

    (folder / "model.safetensors").unlink()
    network_of.cache_clear()
    with pytest.raises(NoWeightsError, match=r"example/filters/resolve/0{40}/model\.safetensors"):
        read_model(file, "the model").fit(pixels)


def test_one_more_image_encodes_only_that_image(spots, encoder, monkeypatch):
    recipe = workbench.Recipe.preset().using(encoder=encoder.name).set({"fitter.effort": 0.4})
    network = network_of(recipe.encoder)
    calls = []
    encode = network.encode
    monkeypatch.setattr(network, "encode", lambda picture: calls.append(1) or encode(picture))
    cache = {}
    workbench.train(spots.subset(spots.examples[:9]), recipe, cache=cache)
    first = len(calls)
    workbench.train(spots, recipe, cache=cache)
    assert len(calls) - first < first / 3


def test_another_file_under_the_weights_name_is_refused(encoder, folder):
    save_file({"filters": FILTERS + 1}, folder / "model.safetensors")
    with pytest.raises(NoWeightsError, match="does not hold the weights"):
        fetch(encoder.weights)


def test_only_safetensors_are_loaded(encoder):
    with pytest.raises(WorkbenchError, match="can run code"):
        fetch(replace(encoder.weights, file="pytorch_model.bin"))


def test_with_no_way_to_the_hub_training_goes_on_and_says_so(spots, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.delenv(FOLDER_SETTING)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", refuse)
    model = workbench.train(spots)
    assert model.recipe.encoder.name == "none"
    assert "without its encoder" in model.notes[0]
    assert FOLDER_SETTING in model.notes[0]
    pixels, truth = harness.draw(100)
    assert np.abs(model.fit(pixels).points - truth).mean() < 1


@pytest.fixture
def hub(folder, encoder, tmp_path, monkeypatch):
    """The file in the hub's cache. A download writes `hub.served` there, or fails if that is None."""
    weights = encoder.weights
    cache = tmp_path / "hub"
    repository = huggingface_hub.file_download.repo_folder_name(repo_id=weights.repository, repo_type="model")
    file = cache / repository / "snapshots" / weights.revision / weights.file
    state = SimpleNamespace(file=file, served=(folder / weights.file).read_bytes(), downloads=0)
    file.parent.mkdir(parents=True)
    file.write_bytes(state.served)
    assert huggingface_hub.try_to_load_from_cache(weights.repository, file.name, cache, weights.revision)

    def download(*_, force_download, **__):
        if state.served is None:
            raise ConnectionError
        if force_download:
            state.file.write_bytes(state.served)
            state.downloads += 1
        return str(state.file)

    monkeypatch.delenv(FOLDER_SETTING)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return state


@pytest.mark.parametrize("padding", [b"", b"\0"], ids=["truncated", "half zeroed"])
def test_damaged_weights_in_the_cache_are_downloaded_again(encoder, hub, padding):
    half = len(hub.served) // 2
    hub.file.write_bytes(hub.served[:half] + padding * (len(hub.served) - half))
    os.utime(hub.file, (0, 0))  # the damage is older than the download, however coarse the clock
    assert fetch(encoder.weights).read_bytes() == hub.served
    fetch(encoder.weights)
    assert hub.downloads == 1


@pytest.mark.parametrize(
    ("served", "cause"), [(None, "cannot be downloaded"), (b"<html>", "not the expected")]
)
def test_damaged_weights_that_cannot_be_replaced_are_named(encoder, hub, served, cause):
    hub.file.write_bytes(b"")
    hub.served = served
    with pytest.raises(NoWeightsError, match=rf"model\.safetensors is damaged.*{cause}"):
        fetch(encoder.weights)

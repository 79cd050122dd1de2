import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import workbench
from workbench import Recipe, WorkbenchError
from workbench.model.file import archive
from workbench.model.file import loading as model_file
from workbench.registry import installed
from workbench.testing import harness

PIXELS, TRUTH = harness.draw(100)
STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="module")
def model(spots):
    return workbench.train(spots, Recipe.preset("paper"))


@pytest.mark.parametrize("name", ["default", "mixture"])
def test_models_of_format_1_always_open(name):
    """These files are never written again: a later format must migrate them."""
    fit = workbench.load_model(STORED / f"version-1-{name}.aam").fit(PIXELS)
    assert np.allclose(fit.points, json.loads((STORED / "fits.json").read_text())[name], atol=0.25)


@pytest.mark.parametrize(("name", "tolerance"), [("2-paper", 0.01), ("2-default", 0.25), ("3-default", 0.05)])
def test_stored_models_fit_as_they_did(request, name, tolerance):
    """A number that changes these fits belongs in the file. The tolerance allows for other processors."""
    if "default" in name:
        request.getfixturevalue("weights")
    model = workbench.load_model(STORED / f"version-{name}.aam")
    fit = model.fit(PIXELS)
    assert np.allclose(fit.points, json.loads((STORED / "fits.json").read_text())[name], atol=tolerance)
    assert fit.status == "ok"
    assert fit.likelihood.min() > 0.9
    assert model.fit(np.full_like(PIXELS, 128), TRUTH).likelihood.max() < 0.5
    model_file.write_model(model, file := io.BytesIO())
    assert np.array_equal(model_file.read_model(file, "it").fit(PIXELS).likelihood, fit.likelihood)


def rewritten(model, path, manifest=lambda saved: None, array=lambda data: data):
    model_file.write_model(model, source := io.BytesIO())
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist()[1:]:
            new.writestr(name, array(old.read(name)))
        manifest(saved := json.loads(old.read("manifest.json")))
        new.writestr("manifest.json", json.dumps(saved))
    return path


def pickled(_):
    np.save(file := io.BytesIO(), np.array([{}], object))
    return file.getvalue()


def boastful(_):
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    return file.getvalue()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"manifest": lambda saved: saved.update(format_version=4)}, "upgrade"),
        ({"manifest": lambda saved: saved.pop("arrays")}, "damaged"),
        ({"manifest": lambda saved: saved["scheme"].update(names=["a", "b", "c", "d", "e", "f"])}, "damaged"),
        (
            {
                "manifest": lambda saved: (
                    saved["recipe"]["fitter"].update(name="new"),
                    saved["plugins"]["fitter"].update(package="acme"),
                )
            },
            "fitter 'new': install acme",
        ),
        ({"array": pickled}, "damaged"),
        ({"array": boastful}, "damaged"),
    ],
)
def test_bad_model_files_are_refused(model, tmp_path, changes, message):
    with pytest.raises(WorkbenchError, match=f"m.aam.*{message}"):
        workbench.load_model(rewritten(model, tmp_path / "m.aam", **changes))


def test_a_model_past_the_limit_is_refused(model, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(WorkbenchError, match="limit"):
        workbench.load_model(rewritten(model, tmp_path / "m.aam"))


def altered_format_1(name, path, alter):
    """A stored model of format 1, after `alter(manifest, members)`."""
    with zipfile.ZipFile(STORED / f"version-1-{name}.aam") as old:
        members = {each: old.read(each) for each in old.namelist()}
    manifest = json.loads(members["manifest.json"])
    alter(manifest, members)
    members["manifest.json"] = json.dumps(manifest)
    with zipfile.ZipFile(path, "w") as new:
        for each, data in members.items():
            new.writestr(each, data)
    return workbench.load_model(path)


def test_a_format_1_stage_without_an_offset_fits_as_one_with_zero(tmp_path):
    def with_offset_rows(rows):
        def alter(manifest, members):
            arrays = manifest["state"]["pyramid"]["branches"][0][0]["arrays"]
            for name, array in (("sites", np.zeros((0, 8), complex)), ("whole", np.zeros((rows, 16), "f4"))):
                np.save(file := io.BytesIO(), array)
                members[f"{name}.npy"] = file.getvalue()
                arrays[f"3.{name}"] = {"npy": f"{name}.npy"}

        return altered_format_1("default", tmp_path / f"{rows}.aam", alter).fit(PIXELS, TRUTH + 2).points

    assert np.array_equal(with_offset_rows(0), with_offset_rows(1))


def test_a_format_1_model_of_another_authors_fitter_opens(tmp_path):
    stored = workbench.load_model(STORED / "version-1-mixture.aam")

    class Theirs(type(stored.recipe.fitter)):
        name = "theirs"

    with installed().trying(Theirs):
        theirs = altered_format_1(
            "mixture",
            tmp_path / "m.aam",
            lambda manifest, _: manifest["recipe"]["fitter"].update(name="theirs"),
        )
    assert isinstance(theirs.recipe.fitter, Theirs)
    assert np.array_equal(theirs.fit(PIXELS).points, stored.fit(PIXELS).points)


@pytest.mark.parametrize("name", ["default", "mixture"])
def test_a_migrated_model_is_saved_whole_in_the_current_format(name, tmp_path):
    old = workbench.load_model(STORED / f"version-1-{name}.aam")
    old.save(tmp_path / "m.aam")
    new = workbench.load_model(tmp_path / "m.aam")
    assert json.loads(zipfile.ZipFile(tmp_path / "m.aam").read("manifest.json"))["format_version"] == 3
    assert np.array_equal(new.fit(PIXELS).radius90, old.fit(PIXELS).radius90)
    assert new.appearance.interpret(PIXELS, TRUTH).error == old.appearance.interpret(PIXELS, TRUTH).error
    assert new.example_count == old.example_count > 0


def test_a_model_can_be_sent_to_another_process(spots):
    model = workbench.train(spots, Recipe.preset().set({"fitter.effort": 0.2}))
    sent = pickle.loads(pickle.dumps(model))
    assert np.array_equal(sent.fit(PIXELS).points, model.fit(PIXELS).points)
    assert sent.appearance.gain == model.appearance.gain

"""What a Python user calls: sets from arrays, tables, tracks, and the examples in docstrings."""

import doctest
import re
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import workbench
import workbench_samples
from tests import beetles
from tests.conftest import real_weights
from workbench import ImageSet, WorkbenchError
from workbench.registry import installed
from workbench.testing import harness


@pytest.fixture(scope="module")
def arrays():
    pictures, points = zip(*map(harness.draw, range(7)), strict=True)
    return ImageSet.from_arrays(pictures, points, names=["1", "NA", "-x", *"defgh"])


@pytest.fixture(scope="module")
def model(arrays):
    return workbench.train(arrays[:5], workbench.Recipe.preset("light").set({"fitter.effort": 0.3}))


def test_a_model_learns_from_arrays_and_fits_them(arrays, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for given in (arrays[5:], [arrays.pixels(each) for each in arrays[5:]]):
        fits = model.fit_all(given)
        assert np.abs(fits.points - arrays.points[5:]).mean() < 1
    table = fits.to_dataframe()
    assert list(table["landmark"][:8]) == list(arrays.scheme.names)
    assert np.array_equal(table[["y", "x"]].to_numpy().reshape(2, 8, 2), fits.points)
    assert np.array_equal(table["likelihood"], fits.likelihood.ravel())
    assert not list(tmp_path.iterdir())


def test_a_slice_a_list_and_a_mask_pick_sets(arrays):
    for index in (slice(1, 5, 2), [1, 3], np.isin(np.arange(7), [1, 3])):
        assert arrays[index].examples == (arrays[1], arrays[np.int64(3)])


def test_nan_is_a_missing_point_and_all_nan_is_not_annotated():
    points = np.ones((2, 4, 2))
    points[0, 0] = points[1] = np.nan
    first, second = ImageSet.from_arrays(np.zeros((2, 9, 9)), points)
    assert (first.finished, first.trainable, second.finished) == (True, True, False)


@pytest.mark.parametrize(
    ("pictures", "points", "names", "cause"),
    [
        (np.zeros((9, 9, 3)), None, None, "one picture"),
        ([np.zeros((3, 9, 9))], None, None, "Picture 0"),
        ([np.full((9, 9), np.nan)], None, None, "NaN"),
        ([], None, None, "no pictures"),
        (np.zeros((2, 9, 9)), np.ones((1, 4, 2)), None, r"not \(1, 4, 2\)"),
        (np.zeros((2, 9, 9)), [[(1, 1)], [(1, 1), (2, 2)]], None, "give NaN"),
        (np.zeros((1, 9, 9)), np.ones((1, 4, 2)), "abc", "3 names for 4"),
    ],
)
def test_wrong_arrays_are_refused(pictures, points, names, cause):
    with pytest.raises(WorkbenchError, match=cause):
        ImageSet.from_arrays(pictures, points, names)


def test_tracks_are_arrays_by_frame_and_individual(tmp_path):
    beetles.video(tmp_path)
    tracks = workbench.track(beetles.model(), tmp_path / beetles.VIDEO, objects=3, frames=range(12, 100))
    assert (tracks.points.shape, tracks.likelihood.shape) == ((4, 3, 7, 2), (4, 3, 7))
    assert (list(tracks.frames), tracks.names) == ([12, 13, 14, 15], ("1", "2", "3"))
    found = [{beetles.which(tracks.example(index, each)) for index in range(4)} for each in range(3)]
    assert sorted(map(tuple, found)) == [(1,), (2,), (3,)]
    (tmp_path / "out").mkdir()
    tracks.save(tmp_path / "out/tracks.csv")
    saved = workbench.open_set(tmp_path / "out/tracks.csv")
    assert np.allclose(
        saved.subset(each for each in saved if each.states.any()).points, tracks.points.reshape(-1, 7, 2)
    )


@pytest.mark.parametrize(
    "wrong", [{"objects": 0}, {"objects": "two"}, {"frames": 5}, {"frames": range(5, 0, -1)}]
)
def test_wrong_options_are_named(arrays, model, wrong):
    with pytest.raises(WorkbenchError, match=next(iter(wrong))):
        workbench.track(model, arrays, **wrong)


def test_an_unreadable_image_is_a_fault_and_the_rest_are_fitted(model, spot_folder):
    (spot_folder / "s2.png").write_text("not an image")
    fits = model.fit_all([spot_folder / "s1.png", spot_folder / "s2.png"])
    assert (len(fits), "s2.png" in fits.faults[0]) == (1, True)
    with pytest.raises(WorkbenchError, match=r"s2\.png"):
        model.fit_all(spot_folder / "s2.png")


def test_results_have_short_summaries(arrays, model):
    fits = model.fit_all(arrays[:1])
    for each in (arrays, model, fits, fits[0], workbench.track(model, arrays[:1])):
        assert repr(each).startswith(f"<{type(each).__name__}")
        assert len(repr(each)) < 100


def test_a_notebook_shows_a_set_and_tracks_with_pictures(arrays, model, spot_folder):
    page = replace(arrays, name="<b>")._repr_html_()
    assert (page.count("<img"), "&lt;b&gt;" in page, len(page) < 100_000) == (5, True, True)
    assert workbench.track(model, spot_folder, frames=range(2))._repr_html_().count("<img") == 1


@pytest.mark.parametrize("name", workbench.__all__)
def test_the_examples_in_docstrings_run(name, leaves, leaf_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(installed(), "_entries", dict(installed()._entries))  # one example registers a preset
    known = {"np": np, "workbench": workbench, "workbench_samples": workbench_samples}
    known |= {"images": leaves, "model": leaf_model}
    runner = doctest.DocTestRunner()
    for examples in doctest.DocTestFinder().find(getattr(workbench, name), name, globs=known):
        assert not runner.run(examples).failed


def test_the_manuals_page_runs(leaf_model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")  # so that it opens no window
    # For speed, the page is given models that other tests have trained.
    beetle_model = beetles.model()
    monkeypatch.setattr(workbench, "train", lambda images: leaf_model if images.arrays else beetle_model)
    page = (Path(__file__).parents[1] / "docs/python.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), defined := {})
    defined["plt"].close("all")
    assert "point_error_mean" in capsys.readouterr().out
    assert {"fit.png", "fits.csv", "tracks.png", "tracks.csv"} <= {path.name for path in tmp_path.iterdir()}


def test_the_default_with_its_network_finds_and_tracks_several_objects(tmp_path):
    with real_weights():
        model = workbench.train(
            beetles.sample().annotated()[:3], workbench.Recipe.preset().set({"fitter.effort": 0.3})
        )
        assert model.recipe.encoder.weights
        frames = [beetles.pixels(frame) for frame in range(8, 11)]
        fits = model.fit_all(frames[:1])
        tracks = workbench.track(model, frames, objects=3)
    errors = np.linalg.norm(fits.points[:, None] - beetles.TRUTH[8], axis=3).mean(axis=2)
    assert (sorted(errors.argmin(axis=1)), errors.min(axis=1).max() < 3) == ([0, 1, 2], True)
    found = [
        {beetles.which(tracks.example(index, each), 8 + index) for index in range(3)} for each in range(3)
    ]
    assert sorted(map(tuple, found)) == [(1,), (2,), (3,)]

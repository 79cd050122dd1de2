"""A file that has changed since the workbench wrote it is a person's, whichever command wrote it."""

import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

import workbench
from workbench.data.example import Example, Key
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Contour
from workbench.errors import WorkbenchError
from workbench.io.masks import read_masks
from workbench.io.write.export import export_set
from workbench.testing import harness


@pytest.fixture(scope="module")
def model(tmp_path_factory, spots):
    path = tmp_path_factory.mktemp("model") / "m.aam"
    workbench.train(spots, workbench.Recipe.preset("paper")).save(path)
    return path


@pytest.fixture
def here(spot_folder, model, monkeypatch):
    """A working folder with the spots, their model, a table with an outline, and a stack with points."""
    folder = spot_folder.parent
    monkeypatch.chdir(folder)
    shutil.copy(model, folder)
    images = workbench.open_set(spot_folder).annotated()
    ring = Contour(name="rim", landmarks=images.scheme.names, semilandmarks=images.scheme.names, closed=True)
    export_set(images.under(images.scheme.model_copy(update={"paths": (ring,)})), folder / "rims.csv")
    pixels, points = harness.draw(1)
    tifffile.imwrite(folder / "film.tif", np.array([pixels, pixels]))
    export_set(ImageSet(folder, images.scheme, (Example.placed(Key("film.tif", 1), points),)), "film.csv")
    return folder


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("convert spots o.csv", "o.csv"),
        ("convert spots o --format pts", "o/s1.pts"),
        ("fit m.aam spots/s6.png -o o.csv", "o.csv"),
        ("export-masks rims.csv masks", "masks/labels.csv"),
        ("export-masks rims.csv masks", "masks/s1.png"),
        ("export-shapes spots o.tps", "o_covariates.csv"),
        ("analyse spots pca -o o.csv", "o.csv"),
        ("train spots --preset paper -o o.aam", "o.aam"),
        ("render film.csv -o o.mp4", "o.mp4"),
    ],
)
def test_a_changed_output_is_replaced_only_with_overwrite(run, here, command, output):
    if "render" in command:
        pytest.importorskip("av")
    words = command.split()
    assert [run(*words)[0], run(*words)[0]] == [0, 0]
    (here / output).write_bytes(changed := (here / output).read_bytes() + b"\n")
    code, _, said = run(*words)
    assert (code, (here / output).read_bytes()) == (1, changed)
    assert (here / output).name in said and "--overwrite" in said
    assert run(*words, "--overwrite")[0] == 0
    assert (here / output).read_bytes() != changed


def test_fit_spares_an_unchanged_export_of_a_persons_points(run, here):
    before = (here / "rims.csv").read_bytes()
    assert run("fit", "m.aam", "spots/s6.png", "-o", "rims.csv")[0] == 1
    assert (here / "rims.csv").read_bytes() == before


def test_with_no_record_every_file_is_a_persons(run, here, monkeypatch):
    monkeypatch.setattr("workbench.data.written.user_state_path", lambda *_, **__: here / "absent")
    assert [run("fit", "m.aam", "spots/s6.png", "-o", "o.csv")[0] for _ in range(2)] == [0, 1]


def test_a_suffix_that_no_format_has_is_refused(run, here):
    for words in (("fit", "m.aam", "spots", "-o", "t.nwb"), ("convert", "spots", "t.nwb")):
        code, _, said = run(*words)
        assert (code, (here / "t.nwb").exists()) == (1, False)
        assert "t.nwb" in said


def outlined(folder, mask, name="a.png", legend=""):
    """The top row of each outline that is read from one mask, by the outline's name."""
    for each in ("images", "masks"):
        (folder / each).mkdir(exist_ok=True)
    Image.new("L", (50, 40)).save(folder / "images/a.png")
    mask.save(folder / "masks" / name)
    (folder / "masks/labels.csv").write_text(f"value,name\n{legend}")
    images, _ = read_masks(workbench.open_set(folder / "images"), folder / "masks")
    scheme = images.scheme
    return {
        path.name: round(images[0].points[scheme.indices(path.landmarks), 0].min() + 0.5)
        for path in scheme.paths
    }


def boxes(background, outer, inner):
    mask = np.full((40, 50), background, np.uint8)
    mask[5:35, 5:45] = outer
    mask[15:25, 15:35] = inner
    return Image.fromarray(mask)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp", "a.gif"])
def test_a_palettes_indices_are_the_labels(tmp_path, name):
    mask = boxes(0, 1, 2)
    mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    assert outlined(tmp_path, mask, name, "1,wall\n2,cavity") == {"wall": 5, "cavity": 15}
    assert outlined(tmp_path, mask, name) == {"outline 1": 5, "outline 2": 15}


@pytest.mark.parametrize(
    ("values", "legend", "tops"),
    [
        ((255, 0, 0), "", {"outline 1": 5}),
        ((255, 0, 0), "0,seed", {"seed": 5}),
        ((1, 2, 3), "1,Background\n2,wall\n3,cavity", {"wall": 5, "cavity": 15}),
    ],
)
def test_the_background_need_not_be_black(tmp_path, values, legend, tops):
    assert outlined(tmp_path, boxes(*values), legend=legend) == tops


def test_a_mask_whose_background_is_unclear_is_refused(tmp_path):
    mask = np.full((40, 50), 255, np.uint8)
    mask[:10] = 0
    with pytest.raises(WorkbenchError, match="background"):
        outlined(tmp_path, Image.fromarray(mask))
    assert outlined(tmp_path, Image.fromarray(mask), legend="0,background") == {"outline 1": 10}

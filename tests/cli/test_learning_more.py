"""`train --with` and `--keep-examples`."""

import io
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import workbench
from workbench import ImageSet, WorkbenchError
from workbench.data.kept_examples import EncodedPicture, append_examples, read_examples
from workbench.data.scheme import Contour, Scheme
from workbench.io.write.export import export_set
from workbench.testing import harness

PAPER = ("--preset", "paper")


def spots(seeds, names=harness.SCHEME.names):
    return ImageSet.from_arrays(*zip(*map(harness.draw, seeds), strict=True), names=names)


def test_a_model_that_kept_its_examples_teaches_as_their_folder_would(
    run, spot_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert run("train", "spots", "-o", "all.aam", *PAPER)[0] == 0
    for name, part in (("new", slice(2)), ("old", slice(2, 5))):
        shutil.copytree(spot_folder, name, ignore=shutil.ignore_patterns("*.csv"))
        images = replace(workbench.open_set("spots").annotated()[part], root=tmp_path / name)
        scheme = images.scheme.with_landmarks(images.scheme.names[:: 1 if name == "new" else -1])
        export_set(images.under(scheme), f"{name}/points.csv")
    run("train", "new", "--with", "old", "-o", "folders.aam", *PAPER)
    run("train", "old", "-o", "old.aam", "--keep-examples", *PAPER)
    shutil.rmtree("old")
    assert (
        "Trained on 5 examples"
        in run("train", "new", "--with", "old.aam", "-o", "kept.aam", "--keep-examples", *PAPER)[2]
    )
    fits = [
        workbench.load_model(f"{name}.aam").fit(harness.draw(7)[0]) for name in ("all", "folders", "kept")
    ]
    assert np.allclose([fit.points for fit in fits], fits[0].points, atol=1e-3)
    assert len(workbench.open_set("kept.aam")) == 5

    assert not [name for name in zipfile.ZipFile("all.aam").namelist() if name.startswith("examples")]
    code, _, said = run("train", "new", "--with", "all.aam", "-o", "no.aam")
    assert (code, "--keep-examples" in said) == (1, True)
    assert "is an input" in run("train", "new", "--with", "old.aam", "-o", "old.aam")[2]


def kept(images):
    file = io.BytesIO()
    append_examples(file, images)
    return read_examples(file, "old.aam")


def test_a_picture_that_two_sets_have_is_learned_once_with_the_firsts_points():
    new = spots([0, 1])
    corrected = new.subset(replace(each, points=each.points + 1) for each in new)
    both = corrected.joined_with(kept(spots([1, 2])))
    assert np.array_equal(both.points, [*corrected.points, harness.draw(2)[1]])
    assert np.array_equal(both.pixels(both[2]), harness.draw(2)[0])


@pytest.mark.parametrize(
    ("dtype", "side"), [(np.uint8, 40), (np.uint8, 1500), (np.uint16, 40), (np.float32, 40)]
)
@pytest.mark.parametrize("channels", [(), (3,)])
def test_pictures_keep_their_depth(dtype, side, channels):
    ramp = np.linspace(0, 255 if dtype == np.uint8 else 4000, side).reshape(-1, 1, *[1] * len(channels))
    pixels = np.broadcast_to(ramp, (side, side, *channels)).astype(dtype)
    back = EncodedPicture.of(pixels).pixels()
    assert (back.dtype, back.shape) == (dtype, pixels.shape)
    assert np.abs(back.astype(np.float32) - pixels).max() <= (2 if side > 40 else 0)


def test_landmarks_that_cannot_be_matched_are_refused():
    with pytest.raises(WorkbenchError, match="only 0 of the 8"):
        spots([0]).joined_with(spots([1], "stuvwxyz"))
    with pytest.raises(WorkbenchError, match="only number them"):
        spots([0], None).joined_with(spots([1], None).under(Scheme.numbered(7)))


def test_the_semilandmarks_of_a_longer_curve_are_not_taken_for_ours():
    def with_curve(images, run):
        curve = Contour(name="edge", landmarks=tuple(run), semilandmarks=tuple(run[1:-1]))
        return images.under(Scheme(names=images.scheme.names, paths=(curve,)))

    both = with_curve(spots([0]), "abch").joined_with(with_curve(spots([1]), "abcdh"))
    assert both[1].confirmed.tolist() == [True, False, False, *[True] * 5]

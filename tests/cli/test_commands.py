import csv
import gc
import json
import os
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import tifffile

import workbench
import workbench_samples
from workbench.data.example import Example, Key
from workbench.io.write.proposals import ProposalFile, WrittenFit
from workbench.testing import harness


@pytest.fixture
def model(run, spot_folder, tmp_path):
    assert run("train", spot_folder, "-o", tmp_path / "m.aam", "--preset", "paper", "--set", "shape.modes=3")[
        :2
    ] == (0, "")
    return tmp_path / "m.aam"


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def points(rows, image):
    return np.array([(float(row["y"]), float(row["x"])) for row in rows if row["image"].endswith(image)])


def test_fit_writes_proposals_and_nothing_else(run, model, spot_folder, tmp_path):
    before = set(spot_folder.iterdir())
    assert run("fit", model, spot_folder, "-o", tmp_path / "fits.csv")[0] == 0
    rows = table(tmp_path / "fits.csv")
    assert np.abs(points(rows, "s7.png") - harness.draw(7)[1]).mean() < 1
    assert {row["state"] for row in rows} == {"proposed"}
    assert all(float(row["radius90"]) > 0 and float(row["doubt"]) > 0 and row["status"] for row in rows)
    assert set(spot_folder.iterdir()) == before
    code, _, said = run("train", tmp_path / "fits.csv", "-o", tmp_path / "no.aam")
    assert code == 1
    assert "too few annotations" in said


def test_starts_and_pins_match_by_name(run, model, spot_folder, tmp_path):
    truth = harness.draw(6)[1]
    lines = [f"s6.png,{name},{x + 2},{y - 2}" for name, (y, x) in zip("abcdefgh", truth, strict=True)]
    (tmp_path / "start.csv").write_text("\n".join(["image,landmark,x,y", *reversed(lines)]))
    (tmp_path / "pins.csv").write_text(f"image,landmark,x,y\ns6.png,c,{truth[2, 1] + 1},{truth[2, 0]}")
    run(
        "fit",
        model,
        spot_folder / "s6.png",
        "-o",
        tmp_path / "o.csv",
        "--start",
        tmp_path / "start.csv",
        "--pins",
        tmp_path / "pins.csv",
    )
    found = points(table(tmp_path / "o.csv"), "s6.png")
    assert np.allclose(found[2], truth[2] + (0, 1), atol=0.01)
    assert np.abs(found - truth).mean() < 1


def test_bad_images_and_starts_are_reported_and_the_rest_written(run, model, spot_folder, tmp_path):
    (spot_folder / "s2.png").write_text("not an image")
    (tmp_path / "start.csv").write_text("image,landmark,x,y\ns3.png,a,900,900\ns3.png,d,950,960")
    code, _, said = run(
        "fit", model, spot_folder, "-o", tmp_path / "o.csv", "--start", tmp_path / "start.csv"
    )
    assert code == 1
    assert "s2.png" in said
    assert "s3.png: The start lies wholly outside" in said
    assert len({row["image"] for row in table(tmp_path / "o.csv")}) == 6


def test_an_output_never_replaces_an_input(run, model, spot_folder):
    for words in (("train", spot_folder), ("fit", model, spot_folder), ("evaluate", spot_folder)):
        for name in ("landmarks.csv", "s0.png"):
            before = (spot_folder / name).read_bytes()
            assert run(*words, "--report" if words[0] == "evaluate" else "-o", spot_folder / name)[0] == 1
            assert (spot_folder / name).read_bytes() == before
    for _ in range(2):  # but it does replace an earlier output
        assert run("fit", model, spot_folder, "-o", spot_folder / "fits.csv")[0] == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [("other.csv", "image,landmark,x,y\nfar.png,a,1,2\n"), ("masses.csv", "specimen,mass\nA,3\n")],
)
def test_other_work_is_replaced_only_with_overwrite(run, model, spot_folder, tmp_path, name, text):
    out = tmp_path / name
    for words in (
        ("train", spot_folder, "--preset", "paper", "-o", out),
        ("fit", model, spot_folder / "s6.png", "-o", out),
        ("evaluate", spot_folder, "--preset", "paper", "--folds", 2, "--report", out),
        ("convert", spot_folder, out),
    ):
        out.write_text(text)
        code, printed, said = run(*words)
        assert (code, printed, out.read_text()) == (1, "", text)
        assert name in said and "--overwrite" in said
        if name == "other.csv":
            assert run(*words, "--overwrite")[0] == 0
            assert out.read_bytes() != text.encode()
            assert run(*words)[0] == 0  # now it is an earlier output


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("proposed", "accepted", 1),
        lambda text: (
            text.replace("second_object", "second_object,note")
            .replace("\n", ",seen\n")
            .replace("note,seen", "note")
        ),
    ],
)
def test_fit_spares_its_own_table_once_a_person_has_worked_in_it(run, model, spot_folder, tmp_path, edit):
    out = tmp_path / "o.csv"
    words = ("fit", model, spot_folder / "s6.png", "-o", out)
    run(*words)
    out.write_text(edited := edit(out.read_text()))
    code, _, said = run(*words)
    assert (code, out.read_text()) == (1, edited)
    assert "a person's work" in said


def test_fit_refuses_a_format_without_proposals_before_it_starts(run, tmp_path):
    for words in (("-o", tmp_path / "f.tps"), ("-o", tmp_path / "f.csv", "--format", "wide")):
        code, _, said = run("fit", "no such model.aam", tmp_path, *words)
        assert code == 1
        assert "proposals" in said and "convert" in said
    assert not list(tmp_path.iterdir())


def test_only_a_persons_points_are_pinned(run, model, spot_folder, tmp_path):
    truth = harness.draw(6)[1]
    rows = [f"s6.png,a,{truth[0, 1] + 1},{truth[0, 0]},placed", "s6.png,c,5,5,proposed"]
    (tmp_path / "pins.csv").write_text("\n".join(["image,landmark,x,y,state", *rows]))
    _, _, said = run(
        "fit", model, spot_folder / "s6.png", "-o", tmp_path / "o.csv", "--pins", tmp_path / "pins.csv"
    )
    found = table(tmp_path / "o.csv")
    assert [float(row["radius90"]) == 0 for row in found] == [True] + [False] * 7
    assert np.abs(points(found, "s6.png")[2] - truth[2]).max() < 2
    assert "not pinned" in said


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_utf8_costs_one_image(run, model, spot_folder, tmp_path):
    (spot_folder / "s7.png").rename(spot_folder / os.fsdecode(b"caf\xe9.png"))
    code, _, said = run("fit", model, spot_folder, "-o", tmp_path / "o.csv")
    assert code == 1
    assert "caf\\xe9.png" in said
    assert len({row["image"] for row in table(tmp_path / "o.csv")}) == 7


def test_fit_gives_a_calibrated_image_its_scale(run, model, tmp_path):
    pixels = harness.draw(6)[0]
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, resolution=(4, 4), metadata={"unit": "mm"})
    tifffile.imwrite(tmp_path / "b.tif", pixels, resolution=(300, 300), resolutionunit="inch")
    run("fit", model, tmp_path / "a.tif", tmp_path / "b.tif", "-o", tmp_path / "o.csv")
    scales = {(row["image"], row["scale"], row["unit"]) for row in table(tmp_path / "o.csv")}
    assert scales == {("a.tif", "0.25", "mm"), ("b.tif", "", "")}


def test_the_fits_of_a_long_video_are_not_held_in_memory(tmp_path):
    def fits(frames):
        for frame in range(frames):
            if frame % 100 == 99:
                gc.collect()  # Python keeps up to 2,000 freed tuples for reuse, which would count as held
            yield WrittenFit(Example.blank(Key("a.mp4", frame), 8).with_proposal(np.ones((8, 2))), "ok")

    def peak(frames):
        tracemalloc.start()
        ProposalFile(tmp_path / f"{frames}.csv").write(harness.SCHEME, fits(frames))
        ProposalFile(tmp_path / f"{frames}.csv")  # as a second run checks it
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)  # loads the formats
    assert peak(600) - peak(100) < 500 * 200  # a record takes over 2,000 bytes
    assert len(table(tmp_path / "600.csv")) == 600 * 8


def test_skip_bad_leaves_out_an_unreadable_image(run, spot_folder, tmp_path):
    (spot_folder / "s1.png").write_text("not an image")
    evaluate = ("evaluate", spot_folder, "--preset", "paper", "--folds", 4, "--json")
    assert run(*evaluate)[0] == 1
    assert json.loads(run(*evaluate, "--skip-bad")[1])["placed_points"] == 4 * 8
    code, _, said = run("check", spot_folder, "--skip-bad")
    assert code == 0
    assert "s1.png" in said
    _, _, said = run("train", spot_folder, "--preset", "paper", "-o", tmp_path / "m.aam", "--skip-bad")
    assert "Trained on 4 examples" in said


def test_tracking_follows_a_sequence(run, tmp_path):
    folder = workbench_samples.folder("heart")
    images = workbench.open_set(folder)
    workbench.train(images.subset(images.examples[:12])).save(tmp_path / "m.aam")
    assert run("fit", tmp_path / "m.aam", folder, "-o", tmp_path / "o.csv", "--track")[0] == 0
    assert (
        np.abs(
            points(table(tmp_path / "o.csv"), "frame-29.jpg")
            - workbench_samples.truth("heart")["frame-29.jpg"]
        ).mean()
        < 1
    )


def test_evaluate_and_check_print_json(run, spot_folder, tmp_path):
    (tmp_path / "r.toml").write_text('[fitter]\nname = "asm"\nreach = 2')
    _, out, _ = run(
        "evaluate",
        spot_folder,
        "--recipe",
        tmp_path / "r.toml",
        "--folds",
        2,
        "--json",
        "--report",
        tmp_path / "r.html",
    )
    figures = json.loads(out)
    assert figures["point_error_mean"] < 2
    assert {"appearance_error_mean", "diverged_share"} <= figures.keys()
    assert figures["recipe"]["fitter"]["reach"] == 2
    assert "s4.png" in (tmp_path / "r.html").read_text(encoding="utf-8")
    text = (spot_folder / "landmarks.csv").read_text()
    (spot_folder / "landmarks.csv").write_text(
        text.replace("s1.png,a", "s1.png,?").replace("s1.png,b", "s1.png,a").replace("?", "b")
    )
    first = json.loads(run("check", spot_folder, "--json")[1])[0]
    assert (first["image"], first["reason"][:7]) == ("s1.png", "swapped")


def test_plugins_lists_options(run):
    assert "texture.components=2" in run("plugins")[1]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: [each.unlink() for each in folder.iterdir()], "holds no images"),
        (lambda folder: (folder / "landmarks.csv").unlink(), "too few annotations"),
        (lambda folder: (folder / "s1.png").write_bytes(b"\x89PNG"), "s1.png"),
        (lambda folder: shutil.rmtree(folder), "does not exist"),
    ],
)
def test_bad_input_gets_one_sentence(run, spot_folder, tmp_path, spoil, cause):
    spoil(spot_folder)
    code, out, said = run("train", spot_folder, "-o", tmp_path / "m.aam")
    assert (code, out, said.count("\n")) == (1, "", 1)
    assert cause in said
    assert not (tmp_path / "m.aam").exists()


def test_help_loads_nothing_heavy():
    code = (
        "import sys, workbench.cli; sys.exit(bool({'numpy', 'PIL', 'napari', 'pydantic'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("words", "sample"), [((), "leaves"), (("--sample", "heart"), "heart")])
def test_no_command_opens_a_sample(run, tmp_path, monkeypatch, words, sample):
    shown = []
    monkeypatch.setattr(
        "workbench.gui.app.application.run", lambda source, options, opened: shown.append(opened)
    )
    monkeypatch.setattr("workbench.io.projects.user_data_path", lambda *_, **__: tmp_path)
    assert run(*words)[0] == 0
    [(project, _)] = shown
    project.close()
    assert (tmp_path / "samples" / sample / "landmarks.aamproj").exists()

import csv
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
import typer

from tests.files import draw, leaves, table, write, xy
from workbench import WorkbenchError, open_set
from workbench.api import Holds, Key, ReadOptions, State
from workbench.cli.convert import convert
from workbench.cli.reading import with_read_flags
from workbench.data.tables import write_table
from workbench.io.outputs import OverwriteError, SourceError, output_format
from workbench.io.parsing import named_format
from workbench.io.write.export import export_set
from workbench.io.write.proposals import ProposalFile, WrittenFit

WRITERS = ["csv", "wide", "tps", "pts", "asf", "ljson", "dlib", "coco", "dlc"]


def round_trip(images, name):
    format = named_format(name)
    out = images.root.parent / ("out" if format.per_image else "out" + format.suffixes[0])
    losses = export_set(images, out, name)
    return open_set(out, images=str(images.root) * format.per_image).annotated(), " ".join(losses)


@pytest.mark.parametrize("name", WRITERS)
def test_a_round_trip_keeps_points_in_order_and_says_what_it_loses(tmp_path, name):
    images, format = leaves(tmp_path / "images"), named_format(name)
    back, losses = round_trip(images, name)
    for before, after in zip(images, back, strict=True):
        assert back.path(after.key).samefile(images.path(before.key))
        np.testing.assert_allclose(after.points, before.points, atol=format.precision)
    assert (back.scheme.names == images.scheme.names) != ("landmark names" in losses)
    assert np.array_equal(back.scheme.edges(), images.scheme.edges()) != ("paths" in losses)


@pytest.mark.parametrize("name", WRITERS)
def test_details_are_kept_or_their_loss_is_said(tmp_path, name):
    images = leaves(tmp_path / "images")
    labels = {"species": "@oak, red", "frame": "wooden", "state": "placed"}
    details = {"labels": labels, "scale": 0.02, "unit": "mm", "mirrored": True, "curves": (((1, 2), (3, 4)),)}
    back, losses = round_trip(images.subset([replace(images[0], **details), images[1]]), name)
    assert (labels.items() <= back[0].labels.items()) != ("labels" in losses)
    for field in ("scale", "unit", "mirrored", "curves"):
        assert (getattr(back[0], field) == details[field]) != (field in losses)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("state", [State.PROPOSED, State.MISSING])
def test_neither_a_proposal_nor_a_gap_comes_back_as_a_persons_point(tmp_path, name, state):
    images = leaves(tmp_path / "images")
    changed = images[0].with_points(3, (5, 5) if state == State.PROPOSED else np.nan, state)
    back, losses = round_trip(images.subset([changed, images[1]]), name)
    if Holds.MISSING in named_format(name).holds:
        assert back[0].confirmed.tolist() == changed.confirmed.tolist()
    else:
        assert len(back) == 1 and "1 example(s) were left out" in losses


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("key", [Key("a.png", 0, "second"), Key("stack.tif", 2)])
def test_objects_and_frames_are_kept_or_left_out(tmp_path, name, key):
    images = leaves(tmp_path / "images")
    tifffile.imwrite(images.root / "stack.tif", [images.pixels(images[1])] * 5, photometric="minisblack")
    back, losses = round_trip(images.subset([*images, replace(images[1], key=key)]), name)
    assert (len(back) == 3) != ("left out" in losses)


def test_dlib_sorts_the_written_names_into_the_right_order(tmp_path):
    draw(tmp_path, "a.png")
    rows = "".join(f"a.png,{number},{number},5\n" for number in range(1, 13))
    export_set(open_set(write(tmp_path / "t.csv", "image,landmark,x,y\n" + rows)), tmp_path / "t.xml")
    parts = sorted(
        (each.get("name"), int(each.get("x"))) for each in ElementTree.parse(tmp_path / "t.xml").iter("part")
    )
    assert [x for _, x in parts] == list(range(1, 13))
    assert open_set(tmp_path / "t.xml").scheme.names[:2] == ("1", "2")


def test_fits_read_back_as_proposals_without_labels(tmp_path):
    images = leaves(tmp_path)
    details = {"doubt": 0.5, "status": "ok", "radius90": (np.nan, *range(11)), "likelihood": (0.75,) * 12}
    fits = [replace(each.blank(each.key, 12).with_proposal(each.points), **details) for each in images]
    ProposalFile(tmp_path / "fits.csv").write(images.scheme, (WrittenFit(each, "ok") for each in fits))
    rows = list(csv.DictReader((tmp_path / "fits.csv").read_text("utf-8").splitlines()))
    assert [row["radius90"] for row in rows[:3]] == ["", "0.0", "1.0"]
    assert list(open_set(tmp_path / "fits.csv")) == fits


def test_text_cannot_become_a_formula(tmp_path):
    write_table(tmp_path / "t.csv", ["=a", "b"], [["+1+cmd", -2.5], [" @x", "-3"], ["'=y", np.nan]])
    assert (tmp_path / "t.csv").read_text().splitlines() == ["'=a,b", "'+1+cmd,-2.5", "' @x,-3", "''=y,"]


def test_a_source_is_not_replaced_unasked(tmp_path):
    draw(tmp_path, "a.png")
    source = write(tmp_path / "t.csv", table("a.png"))
    for opened in (source, tmp_path):
        with pytest.raises(WorkbenchError, match="--replace-source"):
            export_set(open_set(opened), source, "wide")
    with pytest.raises(WorkbenchError, match="name of an image"):
        export_set(open_set(source), tmp_path / "a.png", "csv")
    assert source.read_text() == table("a.png")
    export_set(open_set(source), source, "wide", replace_source=True)
    assert source.read_text().startswith("image,tip_x")


@pytest.mark.parametrize(("out", "name"), [("out.tps", "tps"), ("out", "pts")])
def test_a_failed_export_leaves_what_was_there(tmp_path, monkeypatch, out, name):
    def fill_the_disk(self, path, scheme, records):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    images = leaves(tmp_path)
    export_set(images, tmp_path / out, name)
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    monkeypatch.setattr(type(named_format(name)), "write", fill_the_disk)
    with pytest.raises(WorkbenchError, match=f"{out} cannot be written: No space"):
        export_set(images, tmp_path / out, name)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", WRITERS)
def test_an_export_replaces_an_earlier_one_unless_a_point_would_go(tmp_path, name):
    images = leaves(tmp_path / "images")
    format = named_format(name)
    out = tmp_path / ("out" if format.per_image else "out" + format.suffixes[0])
    export_set(images.subset(images[:1]), out, name)
    export_set(images, out, name)
    export_set(images.subset(replace(each, points=each.points + 3) for each in images), out, name)
    before = contents(tmp_path)
    if format.per_image:
        scheme = images.scheme.with_landmarks(images.scheme.names[:5])
        less = replace(images, scheme=scheme).subset(each.rearranged(np.arange(5)) for each in images)
    else:
        less = images.subset(images[:1])
    with pytest.raises(OverwriteError, match=r"would be lost.*--overwrite"):
        export_set(less, out, name)
    assert contents(tmp_path) == before
    export_set(less, out, name, overwrite=True)
    assert contents(tmp_path) != before


@pytest.mark.parametrize(
    "spoil",
    [
        lambda each: each.with_points(2, each.points[2], State.PROPOSED),
        lambda each: each.with_points(2, np.nan, State.MISSING),
        lambda each: each.with_points(0, np.nan, State.UNPLACED),
        lambda each: replace(each, labels={}),
        lambda each: replace(each, key=each.key._replace(frame=1)),
    ],
)
def test_points_decisions_and_labels_are_all_a_persons_work(tmp_path, spoil):
    images = leaves(tmp_path / "images")
    first = replace(images[0].with_points(0, np.nan, State.MISSING), labels={"species": "oak"})
    export_set(images.subset([first]), tmp_path / "out.csv")
    with pytest.raises(OverwriteError):
        export_set(images.subset([spoil(first)]), tmp_path / "out.csv")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("out.csv", "specimen,mass\nA,3.5\n"),
        ("out.csv", "image,x1,y1,x2,y2\na.png,1,2,3,4\n"),
        ("out.csv", "image,landmark,x,y\na.png,tip,twelve,3\n"),
        ("out.tps", "LM=2\n1 2\n3 4\nIMAGE=elsewhere.jpg\n"),
        ("out.json", '{"settings": 1}'),
    ],
)
def test_any_other_file_is_kept(tmp_path, name, text):
    with pytest.raises(OverwriteError, match=name):
        export_set(leaves(tmp_path / "images"), write(tmp_path / name, text))
    assert (tmp_path / name).read_text() == text


def test_a_bundle_is_guarded_as_a_whole(tmp_path):
    images = leaves(tmp_path / "images")
    out = tmp_path / "out"
    export_set(images, out, "yolo")
    export_set(images.subset(replace(each, points=each.points + 2) for each in images), out, "yolo")
    with pytest.raises(OverwriteError, match="would be lost"):
        export_set(images.subset(images[:1]), out, "yolo")
    [settings] = out.glob("*.yaml")
    settings.write_text(settings.read_text() + "# tuned\n")
    with pytest.raises(OverwriteError, match=settings.name):
        export_set(images, out, "yolo")
    assert settings.read_text().endswith("# tuned\n")


def test_an_export_into_the_folder_that_it_reads_can_be_repeated(tmp_path):
    draw(tmp_path, "a.png")
    source = write(tmp_path / "t.csv", table("a.png"))
    for _ in range(2):
        export_set(open_set(tmp_path), tmp_path / "u.csv")
    with pytest.raises(SourceError):
        export_set(open_set(source), source, "wide", overwrite=True)


@pytest.mark.parametrize(
    ("name", "asked", "preferred", "chosen"),
    [
        ("a.TPS", None, "csv", "tps"),
        ("a.csv", None, "wide", "wide"),
        ("a.csv", None, "tps", "csv"),
        ("a", None, "tps", "tps"),
        ("a.dat", "tps", None, "tps"),
        ("a.json", None, None, "coco"),
    ],
)
def test_the_name_chooses_the_format(tmp_path, name, asked, preferred, chosen):
    assert output_format(tmp_path / name, asked, preferred).name == chosen


@pytest.mark.parametrize(
    ("name", "asked", "cause"),
    [("a.tps", "csv", "end it in .csv"), ("a.tem", None, "only be read"), ("a.dat", None, "does not tell")],
)
def test_a_name_that_would_mislead_is_refused(tmp_path, name, asked, cause):
    with pytest.raises(WorkbenchError, match=cause):
        output_format(tmp_path / name, asked)


def test_convert_takes_the_read_flags(run, tmp_path):
    draw(tmp_path, "a.png")
    source, out = write(tmp_path / "t.csv", table("a.png")), tmp_path / "out.csv"
    assert run("convert", source, out, "--format", "wide", "--from", "csv", "--flip-y")[0] == 0
    assert xy(open_set(out, format="wide")[0])[0] == (10, 80)


def test_every_read_option_has_a_flag():
    (app := typer.Typer()).command()(with_read_flags(convert))
    helps = {getattr(each, "help", None) for each in typer.main.get_command(app).params}
    assert {field.description for field in ReadOptions.model_fields.values()} <= helps


def test_oblong_pixels_keep_their_scale_only_where_it_can_be_right(tmp_path):
    images = leaves(tmp_path / "images")
    images = images.subset([replace(images[0], scale=0.5, aspect=2, unit="mm")])
    assert round_trip(images, "csv")[0][0].pixel_size.tolist() == [1, 0.5]
    back, losses = round_trip(images, "tps")
    assert back[0].scale is None
    assert "not square" in losses


def test_a_formats_own_details_go_back_to_it_alone(tmp_path, monkeypatch):
    images = leaves(tmp_path / "images")
    images = images.subset([replace(images[0], foreign={"tps": "mine", "gone": "another's"})])

    def write_foreign(self, path, scheme, records):
        path.write_text(records[0].foreign)
        return ["A remark."]

    monkeypatch.setattr(type(named_format("tps")), "write", write_foreign)
    losses = " ".join(export_set(images, tmp_path / "out.tps"))
    assert (tmp_path / "out.tps").read_text() == "mine"
    assert "details from 'gone'" in losses and "A remark." in losses
    assert "from 'tps'" not in losses

"""Folders as people really keep them: which image a name means, and how files merge."""

import json
import shutil

import pytest
from pydicom import examples

from tests.files import HEADER, draw, leaves, table, write, xy
from tests.formats.test_reading import CLEAN, COCO, POINTS, TPS
from workbench import WorkbenchError, open_set
from workbench.api import Example, ImageSet, Key, Scheme, State
from workbench.io.read.sources import open_points
from workbench.io.write.export import export_set


def annotated(source, **options):
    return [each.key.image for each in open_set(source, **options) if each.confirmed.any()]


@pytest.mark.parametrize(
    ("images", "file", "written", "meant"),
    [
        # An image that is gone stays gone, whatever has its name elsewhere.
        ("m/1.png f/2.png", "m/t.csv", "1.png 2.png", "m/1.png m/2.png"),
        ("m/9.png f/2.png", "m/t.csv", "2.png", "m/2.png"),
        ("1.png f/2.png", "t.csv", "1.png 2.png", "1.png 2.png"),
        ("m/img/1.png f/img/2.png", "m/t.csv", "img/2.png", "m/img/2.png"),
        ("m/img/1.png f/img/2.png", "m/notes/t.csv", "2.png", "m/notes/2.png"),
        ("m/1.png f/2.png", "t.csv", "C:/study/m/2.png", "C/study/m/2.png"),
        ("f/1.png f/2.png", "t.csv", "f/2.png m/1.png", "f/2.png m/1.png"),
        ("m/1.png f/1.png f/2.png", "m.csv", "1.png 2.png", "2.png m/1.png"),
        # A folder that has moved is found.
        ("oak/1.png ash/2.png", "t.csv", "1.png 2.png", "ash/2.png oak/1.png"),
        ("photos/1.png", "t.csv", "old/1.png", "photos/1.png"),
        ("m/photos/1.png f/img/1.png", "m/t.csv", "img/1.png", "m/photos/1.png"),
        ("data/day1/1.png data/v2/1.png", "data/day1/t.csv", "data/v1/1.png", "data/day1/1.png"),
        ("data/v1/1.png data/v2/1.png", "merged/all/t.csv", "data/v2/1.png", "data/v2/1.png"),
        (
            "images/1.png images/2.png",
            "t.csv",
            "../upload/2/1.png /upload/3/2.png",
            "images/1.png images/2.png",
        ),
        ("images/train/1.png images/val/1.png", "notes/points_val.csv", "1.png", "images/val/1.png"),
    ],
)
def test_which_image_a_name_means(tmp_path, images, file, written, meant):
    draw(tmp_path / "study", *images.split())
    write(tmp_path / "study" / file, table(*written.split()))
    assert annotated(tmp_path / "study") == meant.split()


def test_a_file_of_one_image_does_not_move_to_a_namesake(tmp_path):
    draw(tmp_path, "m/b.png", "f/a.png")
    for folder in ("m", "points/m"):
        write(tmp_path / folder / "a.pts", CLEAN["a.pts"])
    assert annotated(tmp_path) == ["m/a", "points/m/a"]


def test_a_file_opened_by_name_finds_images_in_the_folder_next_to_its_own(tmp_path):
    draw(tmp_path, "images/default/a.png", "private/a.png")
    path = write(tmp_path / "annotations/person_keypoints_default.json", json.dumps(COCO))
    assert annotated(path) == ["../images/default/a.png"]


def test_images_may_be_given_as_a_path(tmp_path):
    draw(tmp_path, "elsewhere/a.png")
    assert xy(open_set(write(tmp_path / "notes/t.tps", TPS), images=tmp_path / "elsewhere")[0]) == POINTS


@pytest.mark.parametrize("format", ["pts", "asf", "ljson"])
def test_our_own_files_of_namesakes_read_back(tmp_path, format):
    names = ("1.jpg", "f/1.jpg", "m/1.jpg")
    draw(tmp_path / "study", *names)
    own = tuple(Example.placed(Key(name), [(5, 6 + n), (20, 30), (40, 9)]) for n, name in enumerate(names))
    export_set(ImageSet(tmp_path / "study", Scheme.numbered(3), own), tmp_path / "points", format)
    for back in (open_set(tmp_path), open_set(tmp_path / "points", images=tmp_path / "study")):
        assert [(each.key.image.removeprefix("study/"), xy(each)) for each in back] == [
            (each.key.image, xy(each)) for each in own
        ]


def test_a_landmark_that_was_added_or_dropped_later(tmp_path, caplog):
    draw(tmp_path, "a.png", "b.png", "c.png")
    write(tmp_path / "1.csv", table("a.png"))
    write(tmp_path / "2.csv", table("b.png").replace("b.png,base", "b.png,stalk,7,8\nb.png,Base"))
    write(tmp_path / "3.csv", HEADER + "c.png,side,1,2\nc.png,tip,3,4\n")
    images = open_set(tmp_path)
    assert images.scheme.names == ("tip", "stalk", "base", "side")
    assert [xy(each)[:2] for each in images] == [[(10, 20), None], [(10, 20), (7, 8)], [(3, 4), None]]
    assert images[0].states[1] == State.UNPLACED
    assert "'stalk' from 2.csv" in caplog.text


def test_landmarks_of_another_object_are_not_merged_in(tmp_path):
    draw(tmp_path, "a.png", "b.png")
    write(tmp_path / "1.csv", table("a.png"))
    write(tmp_path / "2.csv", table("b.png").replace("base", "knee").replace("side", "hip"))
    with pytest.raises(WorkbenchError, match="other landmark names"):
        open_set(tmp_path)


def test_one_table_for_each_body_part(tmp_path):
    draw(tmp_path, "1.png", "2.png")
    write(tmp_path / "snout.csv", " ,X,Y,Slice\n1,5,6,1\n2,7,8,2\n")
    write(tmp_path / "eye.csv", " ,X,Y,Slice\n1,15,16,2\n")
    images = open_set(tmp_path)
    assert [dict(zip(images.scheme.names, xy(each), strict=True)) for each in images] == [
        {"eye": None, "snout": (5, 6)},
        {"eye": (15, 16), "snout": (7, 8)},
    ]


def test_a_file_is_named_after_its_image_by_whole_words(tmp_path, caplog):
    draw(tmp_path, "w1.png", "w10.png")
    for name in ("w10_landmarks.txt", "w1_2_landmarks.txt", "w11.txt"):
        write(tmp_path / name, "5 6\n7 8\n")
    assert annotated(tmp_path) == ["w10.png"]
    assert "w1_2_landmarks.txt names no images" in caplog.text


def test_a_folder_says_what_it_passed_over(tmp_path, caplog):
    draw(tmp_path, "a.png")
    for name in ("marks.mat", "notes.csv", "README.txt"):
        write(tmp_path / name, "a,b\n")
    write(tmp_path / "Results.csv", " ,Area,X,Y\n1,310,5,6\n2,95,7,8\n")
    open_set(tmp_path)
    assert "not in any annotation format that can be read: marks.mat, notes.csv." in caplog.text
    assert "Results.csv measures regions" in caplog.text


def test_a_scan_gives_its_pixel_size_and_the_table_keeps_it(tmp_path):
    scan = examples.ct
    scan.PixelSpacing = [0.5, 0.25]
    (tmp_path / "scans").mkdir()
    scan.save_as(tmp_path / "scans/IM0001")
    shutil.copyfile(tmp_path / "scans/IM0001", tmp_path / "scans/b.dcm")
    write(tmp_path / "scans/t.csv", table("IM0001"))
    images = open_set(tmp_path / "scans")
    assert [(each.scale, each.unit, each.aspect, each.finished) for each in images] == [
        (0.25, "mm", 2, False),
        (0.25, "mm", 2, True),
    ]
    for format in ("csv", "wide"):
        export_set(images.annotated(), tmp_path / f"{format}.csv", format)
    shutil.rmtree(tmp_path / "scans")
    assert [open_set(tmp_path / name)[0].aspect for name in ("csv.csv", "wide.csv")] == [2, 2]


def test_shapes_alone_need_no_images(tmp_path, caplog):
    [example] = open_points(write(tmp_path / "t.tps", "LM=3\n0.1 0.2\n-0.3 0.4\n0 0\nID=wing 7\n"))
    assert (example.key.image, xy(example)) == ("wing 7", [(0.1, -0.2), (-0.3, -0.4), (0, 0)])
    for name in ("wide.csv", "morphoj.txt", "all.nts"):
        assert open_points(write(tmp_path / name, CLEAN[name]))[0].finished
    assert not caplog.text


def test_an_export_in_every_format_merges_with_its_source(tmp_path):
    images = leaves(tmp_path)
    for name, format in (
        ("z.csv", "csv"),
        ("c.xml", "cvat"),
        ("a.nts", "nts"),
        ("a.txt", "morphoj"),
        ("a.slp", "slp"),
    ):
        export_set(images, tmp_path / name, format)
    assert [(each.key, xy(each)) for each in open_set(tmp_path)] == [(each.key, xy(each)) for each in images]

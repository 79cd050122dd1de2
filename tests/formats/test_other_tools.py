"""What other tools' files bring along, and what they need of ours."""

import json
import pickle
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest
import roifile
import sleap_io
import yaml

from tests.files import draw, leaves, stack, write, xy
from tests.formats.test_reading import CLEAN, POINTS, read
from workbench import WorkbenchError, open_set
from workbench.api import Example, Holds, ImageSet, Key, Scheme, State
from workbench.io.parsing import named_format
from workbench.io.write.export import export_set

OUTPUTS = {
    "slp": "o.slp",
    "cvat": "o.xml",
    "nts": "o.nts",
    "morphoj": "o.txt",
    "yolo": "o",
    "dlc-project": "o",
}
SCHEME = Scheme(names=("left", "right", "no"), mirror_pairs=(("left", "right"),))


def animals(folder):
    """Two named animals on two frames of a stack."""
    stack(folder / "clip.tif")
    keys = [Key("clip.tif", frame, name) for frame in (0, 2) for name in ("ann", "bob")]
    own = (Example.placed(key, np.array([(10, 20), (30, 45), (50, 25)]) + n) for n, key in enumerate(keys))
    return ImageSet(folder, SCHEME, tuple(own))


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_round_trip_keeps_what_the_format_holds(tmp_path, name):
    images = leaves(tmp_path / "leaves")
    holds = named_format(name).holds
    if Holds.MISSING in holds:
        images = images.subset([images[0].with_points(3, np.nan, State.MISSING), images[1]])
    for _ in range(2):  # the same command twice
        export_set(images, tmp_path / OUTPUTS[name], name)
    back = open_set(tmp_path / OUTPUTS[name])
    for before, after in zip(images, back, strict=True):
        assert back.path(after.key).read_bytes() == images.path(before.key).read_bytes()
        np.testing.assert_allclose(after.points, before.points, atol=0.01)
        assert after.states.tolist() == before.states.tolist()
    assert (back.scheme.names == images.scheme.names) == (Holds.NAMES in holds)
    assert np.array_equal(back.scheme.edges(), images.scheme.edges()) == (Holds.PATHS in holds)


@pytest.mark.parametrize("name", ["slp", "yolo", "dlc-project"])
def test_frames_and_objects(tmp_path, name):
    images = animals(tmp_path / "videos")
    export_set(images, tmp_path / OUTPUTS[name], name)
    back = open_set(tmp_path / OUTPUTS[name])
    assert [xy(each) for each in back] == [xy(each) for each in images]
    assert len({each.key[:2] for each in back}) == 2
    assert back.scheme.names == SCHEME.names
    assert back.scheme.mirror_pairs == (() if name == "dlc-project" else SCHEME.mirror_pairs)


def test_sleap_tells_a_persons_points_from_proposals(tmp_path):
    first, second, *_ = images = animals(tmp_path)
    own = [
        first.with_points([0, 1, 2], first.points, State.PROPOSED),
        second.with_points(1, (7, 8), State.PROPOSED),
    ]
    own = [replace(own[0], likelihood=(0.25, 0.5, 1)), replace(own[1], likelihood=(np.nan, 0.75, np.nan))]
    export_set(images.subset(own), tmp_path / "o.slp")
    assert list(open_set(tmp_path / "o.slp")) == own
    [frame] = sleap_io.load_slp(tmp_path / "o.slp", open_videos=False)
    assert (len(frame.predicted_instances), len(frame.user_instances)) == (2, 1)


def test_a_persons_row_outranks_the_prediction_of_its_track(tmp_path):
    header = "track,frame_idx,instance.score,p.x,p.y\n"
    [example] = read(tmp_path, "t.csv", header + "ann,0,0.9,1,2\nann,0,,5,6\n")
    assert (example.key.object, xy(example), example.finished) == ("ann", [(5, 6)], True)


@pytest.mark.parametrize(
    ("module", "name", "extra"),
    [("sleap_io", "t.slp", "sleap"), ("h5py", "CollectedData_a.h5", "deeplabcut")],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(WorkbenchError, match=rf"pip install 'aam-workbench\[{extra}\]'"):
        read(tmp_path, name, "x")


def test_deeplabcuts_rows_count_from_the_top_of_its_project(tmp_path):
    images = leaves(tmp_path / "labeled-data/day1")
    out = images.root / "CollectedData_me.csv"
    export_set(images.subset(images[:1]), out, "dlc")
    lines = out.read_text("utf-8").splitlines()
    assert (lines[0][:12], lines[3].split(",")[0]) == ("scorer,me,me", "labeled-data/day1/a.png")
    assert "whole project" in " ".join(export_set(images, tmp_path / "all.csv", "dlc"))


def test_a_deeplabcut_project(tmp_path, monkeypatch, caplog):
    images = animals(tmp_path / "videos")
    export_set(images, project := tmp_path / "project", "dlc")
    settings = yaml.safe_load((project / "config.yaml").read_text())
    assert (settings["individuals"], settings["multianimalbodyparts"]) == (["ann", "bob"], list(SCHEME.names))
    assert list(settings["video_sets"]) == ["videos/clip.mp4"]
    table = project / "labeled-data/clip/CollectedData_workbench.csv"
    write(
        project / "training-datasets/iteration-0/CollectedData_workbench.csv",
        table.read_text().replace("20.0", "99"),
    )
    table.parent.rename(project / "labeled-data/renamed")
    for source in (
        project,
        project / "config.yaml",
        project / "labeled-data/renamed/CollectedData_workbench.h5",
    ):
        assert [xy(each) for each in open_set(source)] == [xy(each) for each in images]
    monkeypatch.setitem(sys.modules, "h5py", None)  # the CSV copies will do
    assert len(open_set(project).annotated()) == 4
    assert "disagree" not in caplog.text


def appendable_store(path, headings):
    """A network's predictions for frame 1, as DeepLabCut stores them."""
    with h5py.File(path, "w") as store:
        group = store.create_group("df_with_missing")
        group.attrs["pandas_type"] = "frame_table"
        group["table"] = np.array([(1, (5, 6, 0.9))], [("index", int), ("values_block_0", float, 3)])
        group["table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(headings, protocol=0))
    return path


def test_a_store_of_predictions_is_read_without_running_its_code(tmp_path):
    stack(tmp_path / "m1.tif")
    path = tmp_path / "m1DLC_resnet50.h5"
    [example] = open_set(
        appendable_store(path, [("DLC_resnet50", "nöse", axis) for axis in ("x", "y", "likelihood")])
    )
    assert (example.key, xy(example), example.states[0]) == (Key("m1.tif", 1), [(5, 6)], State.PROPOSED)

    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    with pytest.raises(WorkbenchError, match="Python objects"):
        open_set(appendable_store(path, Toucher()))
    assert not (tmp_path / "touched").exists()


def test_tps_is_written_as_geomorph_reads_it(tmp_path):
    names = ("f/1.png", "m/1.png", "m/SQUID.png")
    draw(tmp_path, *names)
    own = tuple(Example.placed(Key(name), [(5, 6), (np.nan, np.nan), (7, 8)]) for name in names)
    export_set(ImageSet(tmp_path, SCHEME, own), tmp_path / "o.tps")
    lines = (tmp_path / "o.tps").read_text().splitlines()
    assert lines[:6] == ["LM=3", "6.00000 95.00000", "NA NA", "8.00000 93.00000", "IMAGE=f/1.png", "ID=f/1"]
    assert lines[-2:] == ["ID=SQUID", "IMAGE=m/SQUID.png"]


def test_a_coco_round_trip_changes_nothing(tmp_path):
    parts = {"keypoints": ["p", "q", "r"], "skeleton": [[1, 2]]}
    shared = {"image_id": 40, "area": 77.5, "iscrowd": 0, "num_keypoints": 2, "bbox": [2, 3, 90, 80]}
    dataset = {
        "info": {"year": 2020},
        "licenses": [{"id": 3}],
        "images": [{"id": 40, "file_name": "a.png", "width": 200, "height": 100, "license": 3}],
        "categories": [
            {"id": 1, "name": "pot"},
            {"id": 7, "name": "oak", "supercategory": "tree", **parts},
            {"id": 9, "name": "ash", **parts},
        ],
        "annotations": [
            {
                "id": 901,
                "category_id": 7,
                "keypoints": [10, 20, 1, 0, 0, 0, 50, 60, 2],
                "segmentation": [[1, 2]],
                **shared,
            },
            {
                "id": 0,
                "category_id": 9,
                "keypoints": [0, 0, 0, 5, 6, 2, 95, 8, 1],
                "attributes": {"wet": True},
                **shared,
            },
        ],
    }
    images = read(tmp_path, "t.json", json.dumps(dataset))
    assert export_set(images, tmp_path / "o.json") == []
    assert json.loads((tmp_path / "o.json").read_text()) == dataset
    assert "visibilities" in " ".join(export_set(images, tmp_path / "o.csv"))
    moved = images[0].with_points(0, (20, 150), State.PLACED)
    export_set(images.subset([moved, replace(moved, key=Key("a.png", 0, "twin"))]), tmp_path / "moved.json")
    first, second = json.loads((tmp_path / "moved.json").read_text())["annotations"]
    assert (first["bbox"], first["id"], second["id"]) == ([2, 3, 148, 80], 901, 1)


def test_a_yolo_data_set_keeps_its_classes_boxes_and_split(tmp_path):
    draw(tmp_path / "set", "valid/images/a.rf.1.png")
    write(tmp_path / "set/valid/labels/a.rf.1.txt", "1 0.5 0.5 0.2 0.4 0.05 0.2 0 0\n")
    write(tmp_path / "set/data.yaml", "val: ../valid/images\ntest:\nkpt_shape: [2, 2]\nnames: [oak, ash]\n")
    for source in ("", "data.yaml", "valid/labels/a.rf.1.txt"):
        [example] = images = open_set(tmp_path / "set" / source)
        assert (xy(example), example.labels) == ([(10, 20), None], {"category": "ash"})
    export_set(open_set(tmp_path / "set"), tmp_path / "o", "yolo")
    number, *values = map(float, (tmp_path / "o/labels/val/a.rf.1.txt").read_text().split())
    assert yaml.safe_load((tmp_path / "o/data.yaml").read_text())["names"][number] == "ash"
    assert (number, values) == (1, [0.5, 0.5, 0.2, 0.4, 0.05, 0.2, 2, 0, 0, 0])
    assert images.path(example.key).exists()


def test_skeletons_and_curves_come_along(tmp_path):
    assert read(tmp_path, "t.xml", CLEAN["skeleton.xml"]).scheme.edges().tolist() == [[1, 2]]
    shapes = CLEAN["shapes/a.txt"].replace(">NA</scaling>", ">0.5</scaling><scaling.units>cm</scaling.units>")
    images = read(tmp_path, "a.txt", shapes)
    assert (images[0].curves, images[0].scale, images[0].unit) == ((((2, 1), (4, 3)),), 0.5, "cm")
    export_set(images, tmp_path / "o.xml", "cvat")
    assert open_set(tmp_path / "o.xml")[0].curves == images[0].curves


def test_labelme_groups_are_objects_and_its_files_merge_by_name(tmp_path):
    def labelling(image, *shapes):
        draw(tmp_path, f"{image}.png")
        own = [
            {"label": name, "points": [point], "group_id": group, "shape_type": "point"}
            for name, point, group in shapes
        ]
        write(tmp_path / f"{image}.json", json.dumps({"imagePath": f"{image}.png", "shapes": own}))

    labelling("a", ("4", (7, 8), 1), ("1", (1, 2), 1), ("2", (3, 4), 2))
    labelling("b", ("3", (5, 6), None), ("2", (3, 4), None), ("1", (1, 2), None))
    assert [xy(each) for each in open_set(tmp_path)] == [
        [(1, 2), None, None, (7, 8)],
        [None, (3, 4), None, None],
        [(1, 2), (3, 4), (5, 6), None],
    ]


def selection(points, name, kind=roifile.ROI_TYPE.POINT, **place):
    roi = roifile.ImagejRoi.frompoints(np.array(points, float), name=name, **place)
    roi.roitype = kind
    return roi


def test_imagejs_selections(tmp_path):
    stack(tmp_path / "a.tif", (2, 2), metadata={"axes": "TCYX"})
    selection(POINTS, "a").tofile(tmp_path / "a.roi")
    assert xy(open_set(tmp_path / "a.roi")[0]) == POINTS
    selections = [
        selection([(3, 4)], "tail", c=0, t=1),
        selection([(1, 2)], "nose", c=0, t=1),
        selection([(5, 6), (7, 8)], "back", roifile.ROI_TYPE.POLYLINE, c=0, t=1),
    ]
    roifile.roiwrite(tmp_path / "RoiSet.zip", selections)
    [example] = images = open_set(tmp_path / "RoiSet.zip")
    assert (images.scheme.names, example.key, example.curves) == (
        ("tail", "nose"),
        Key("a.tif", 2),
        (((6, 5), (8, 7)),),
    )


def test_label_studio_points_belong_to_the_box_that_they_are_under_or_related_to(tmp_path):
    boxes = [
        {"id": name, "value": {"x": 1, "y": 1, "height": 9, "rectanglelabels": [name]}}
        for name in ("ann", "bob")
    ]
    points = [
        {"id": "1", "parentID": "ann", "value": {"x": 10, "y": 10, "keypointlabels": ["nose"]}},
        {"id": "2", "value": {"x": 20, "y": 20, "keypointlabels": ["nose"]}},
        {"from_id": "2", "to_id": "bob"},
    ]
    task = {"data": {"image": "a.png"}, "annotations": [{"result": boxes + points}]}
    images = read(tmp_path, "t.json", json.dumps([task]))
    assert [(each.key.object, xy(each)) for each in images] == [
        ("ann", [(19.5, 9.5)]),
        ("bob", [(39.5, 19.5)]),
    ]


@pytest.mark.parametrize(
    "matrix",
    [
        "2L 4 1 -9\na b\n1 2 3 4\n-9 -9 7 8",
        "2L 4 1 -9\na\n1 2 3 4\nb\n-9 -9 7 8",
        "2e 4 0\n1,2,3,4,a\nNA,NA,7,8,b",
    ],
)
def test_the_ways_of_labelling_an_ntsys_matrix(tmp_path, matrix):
    draw(tmp_path, "b.png")
    images = read(tmp_path, "t.nts", f"1 {matrix}")
    assert [(each.key.image, xy(each)) for each in images] == [
        ("a.png", [(1, 98), (3, 96)]),
        ("b.png", [None, (7, 92)]),
    ]

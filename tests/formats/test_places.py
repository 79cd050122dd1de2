"""Files whose points belong somewhere else than their numbers and names say at first sight."""

import json
import pickle
from collections import UserList
from dataclasses import replace

import numpy as np
import pytest
import tifffile

from tests.files import HEADER, draw, stack, table, write, xy
from tests.formats.test_misplacing import DLC, NETWORK
from tests.formats.test_reading import CLEAN, POINTS, TPS, read
from workbench import WorkbenchError, open_set
from workbench.api import Key, OptionNeeded, State
from workbench.io.read.sources import open_points
from workbench.io.write.export import export_set


@pytest.mark.parametrize("marker", ["99", "999", "-999", "9999", "999.99"])
@pytest.mark.parametrize(
    "text", [table("a.png"), CLEAN["wide.csv"], CLEAN["dlc.csv"]], ids=["long", "wide", "dlc"]
)
def test_nines_far_from_all_other_points_are_a_gap(tmp_path, caplog, text, marker):
    text = text.replace("10,20", f"{marker},{marker}")
    [example] = read(tmp_path, "t.csv", text)
    assert (xy(example), example.states[0]) == ([None, *POINTS[1:]], State.MISSING)
    assert f"at {marker}, {marker}" in caplog.text
    assert xy(read(tmp_path, "t.csv", text, missing="none")[0])[0] == (float(marker), float(marker))


def test_nines_among_the_other_points_are_a_point_or_a_question(tmp_path):
    text = table("a.png").replace("50,60.25", "1200,900")
    assert xy(read(tmp_path, "t.csv", text.replace("10,20", "99,99"))[0])[0] == (99, 99)
    with pytest.raises(OptionNeeded, match="--missing 999"):
        read(tmp_path, "t.csv", text.replace("10,20", "999,999"))


def test_points_in_a_corner_are_taken_when_the_user_says_that_they_are_pixels(tmp_path):
    text = HEADER + "a.png,p,0.8,3.9\na.png,q,4.9,3.7\na.png,r,2.8,1.1\n"
    assert xy(read(tmp_path, "t.csv", text, units="pixels")[0])[0] == (0.8, 3.9)
    assert xy(open_points(tmp_path / "t.csv")[0])[0] == (0.8, 3.9)


@pytest.mark.parametrize(
    "text",
    [
        "scorer,s,s,s,s,s,s\nbodyparts,p,p,p,q,q,q\ncoords,x,y,visible,x,y,visible\na.png,5,6,2,7,8,0\n",
        "image,landmark,x,y,visible\na.png,p,5,6,TRUE\na.png,q,7,8,FALSE\n",
        "image,landmark,x,y,v\na.png,p,5,6,1\na.png,q,7,8,0\n",
        "image,p_x,p_y,p_visibility,q_x,q_y,q_visibility\na.png,5,6,2,7,8,0\n",
        "image,x1,y1,v1,x2,y2,v2\na.png,5,6,2,7,8,0\n",
    ],
)
def test_a_visibility_of_zero_outranks_the_numbers_beside_it(tmp_path, text):
    [example] = read(tmp_path, "t.csv", text)
    assert (xy(example), example.labels, example.finished) == ([(5, 6), None], {}, True)


def test_an_aspect_needs_no_scale_unless_each_specimen_has_its_own(tmp_path):
    def with_aspects(*aspects):
        rows = "".join(f"{number}.png,p,5,6,{aspect}\n" for number, aspect in enumerate(aspects))
        return open_points(write(tmp_path / "t.csv", "image,landmark,x,y,aspect\n" + rows))

    assert [each.aspect for each in with_aspects(2, 2, 0.75)] == [2, 2, 0.75]
    wing, *_ = with_aspects(2.1, 2.3, 2.4)
    assert (wing.aspect, wing.labels) == (1, {"aspect": "2.1"})


@pytest.mark.parametrize(
    "text",
    [
        "Id\t" + "\t".join(f"RawCoord{n}" for n in range(1, 7)) + "\na\t10\t80\t30.5\t60\t50\t39.75\n",
        "seven\t5\t40\t15.25\t30\t25\t19.875\n",  # under its ID, and multiplied by its scale
        "id,x1,y1,x2,y2,x3,y3\na.png,10,80,30.5,60,50,39.75\n",
    ],
)
def test_a_table_with_the_numbers_of_a_tps_file_counts_y_as_that_does(tmp_path, text):
    write(tmp_path / "wings.TPS", TPS + "ID=seven\nSCALE=0.5\n")
    for [example] in (read(tmp_path, "export.txt", text), open_set(tmp_path)):
        assert (example.key, xy(example), example.scale) == (Key("a.png"), POINTS, 0.5)
    assert xy(read(tmp_path, "export.txt", CLEAN["exported.txt"])[0]) == POINTS


@pytest.mark.parametrize("stray", ["0", "wing 7", "checked"])
def test_a_stray_line_after_a_whole_specimen_is_passed_over(tmp_path, caplog, stray):
    assert xy(read(tmp_path, "t.tps", TPS + stray)[0]) == POINTS
    assert f"line 6: '{stray}'" in caplog.text
    with pytest.raises(WorkbenchError, match="line 3"):
        read(tmp_path, "t.tps", TPS.replace("30.5 60", stray))


@pytest.mark.parametrize("scale", [None, 0.5])
def test_geomorph_finds_a_scale_before_any_name_that_has_the_word(tmp_path, scale):
    draw(tmp_path, "SQUID_SCALE.png")
    images = open_set(write(tmp_path / "t.csv", table("SQUID_SCALE.png")))
    export_set(images.subset([replace(images[0], scale=scale)]), tmp_path / "o.tps")
    lines = (tmp_path / "o.tps").read_text().splitlines()
    assert lines[4:] == [f"SCALE={scale or 1}", "ID=SQUID_SCALE", "IMAGE=SQUID_SCALE.png"]
    assert open_set(tmp_path / "o.tps")[0].scale == scale


class Sides(UserList):
    """A list of another class, as ruamel.yaml gives."""

    def __reduce__(self):
        return Sides, (), None, iter(self)


@pytest.mark.parametrize(
    "sides", [[15, 150, 10, 90], Sides([15, 150, 10, 90]), list(np.array([15, 150, 10, 90]))]
)
@pytest.mark.parametrize("ending", ["", "_el_filtered"])
def test_deeplabcuts_crop_is_undone_without_running_its_pickle(tmp_path, sides, ending):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    stack(tmp_path / "m1.tif")
    analysis = {"model": Toucher(), "weights": np.eye(2), "cropping": True, "cropping_parameters": sides}
    write(tmp_path / f"m1{NETWORK}_meta.pickle", pickle.dumps({"data": analysis}, pickle.HIGHEST_PROTOCOL))
    assert xy(open_set(write(tmp_path / f"m1{NETWORK}{ending}.csv", DLC.format(NETWORK, 1)))[0]) == [(20, 16)]
    assert not (tmp_path / "touched").exists()


def test_deeplabcut_crops_a_folder_of_pictures_too_but_not_the_frames_that_it_extracted(tmp_path):
    write(tmp_path / "config.yaml", "cropping: true\nx1: 15\ny1: 10\n")
    assert xy(read(tmp_path, "machinelabels.csv", DLC.format(NETWORK, "a.png"))[0]) == [(5, 6)]
    analysis = {"cropping": True, "cropping_parameters": [15, 150, 10, 90]}
    write(tmp_path / f"day{NETWORK}_meta.pickle", pickle.dumps({"data": analysis}))
    assert xy(read(tmp_path, f"day{NETWORK}.csv", DLC.format(NETWORK, "a.png"))[0]) == [(20, 16)]


def test_without_its_pickle_deeplabcuts_crop_is_that_of_the_project(tmp_path):
    stack(tmp_path / "videos/m1.tif")
    write(tmp_path / "config.yaml", "cropping: true\nx1: 15\ny1: 10\n")
    path = write(tmp_path / f"videos/m1{NETWORK}.csv", DLC.format(NETWORK, 1))
    assert xy(open_set(path)[0]) == [(20, 16)]
    record = write(tmp_path / f"videos/m1{NETWORK}_meta.pickle", pickle.dumps({"data": {"cropping": False}}))
    assert xy(open_set(path)[0]) == [(5, 6)]
    write(record, record.read_bytes()[:20])
    with pytest.raises(WorkbenchError, match="corner of a crop"):
        open_set(path)


@pytest.mark.parametrize("scorer", ["superanimal_quadruped_hrnet_w32", "heatmap_tracker"])
def test_predictions_of_other_networks_find_their_video(tmp_path, scorer):
    stack(tmp_path / "m1.tif")
    stack(tmp_path / "m2.tif")
    [example] = open_set(write(tmp_path / f"m2_{scorer}.csv", DLC.format(scorer, 1)))
    assert (example.key, example.states[0]) == (Key("m2.tif", 1), State.PROPOSED)


@pytest.mark.parametrize("label", ["seq:w10", "seq:0001-0002:w10.png", "w10.png"])
def test_over_a_sequence_the_slice_outranks_imagejs_label(tmp_path, label):
    draw(tmp_path, "seq/w1.png", "seq/w2.png", "seq/w10.png")
    text = f" ,Label,X,Y,Slice\n1,{label},11,20,1\n2,{label},12,20,2\n3,{label},13,20,3\n"
    images = open_set(write(tmp_path / "Results.csv", text))
    assert [(each.key, xy(each)[0][0]) for each in images] == [
        (Key(f"seq/w{number}.png"), x) for number, x in ((1, 11), (2, 12), (10, 13))
    ]
    with pytest.raises(WorkbenchError, match="slice 4"):
        open_set(write(tmp_path / "Results.csv", text.replace("20,3", "20,4")))


def test_imagejs_labels_hold_where_each_has_one_slice(tmp_path):
    draw(tmp_path, "w1.png", "w2.png", "w3.png")
    images = open_set(write(tmp_path / "t.csv", " ,Label,X,Y,Slice\n1,seq:w2,11,20,1\n2,seq:w3,12,20,2\n"))
    assert [each.key for each in images] == [Key("w2.png"), Key("w3.png")]


def test_fiji_measures_an_ome_tiff_in_microns(tmp_path):
    sizes = {"axes": "YX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    resolution = {"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros((100, 200), np.uint8), metadata=sizes, **resolution)
    [example] = open_set(write(tmp_path / "t.csv", " ,Label,X,Y\n1,a.ome.tif,10.1,12.7\n"))
    assert (xy(example), example.scale, example.unit) == ([(20.2, 25.4)], 0.5, "µm")


@pytest.mark.parametrize(("subset", "frame"), [("Test", 2), ("Train", 5), ("Train", 2)])
def test_each_track_of_a_cvat_project_is_on_the_video_of_its_task(tmp_path, subset, frame):
    tasks = tracks = ""
    for number, (name, own, at) in enumerate([("a.tif", "Train", 1), ("b.tif", subset, frame)]):
        stack(tmp_path / name)
        tasks += f"<task><id>{number}</id><size>3</size><subset>{own}</subset><source>{name}</source></task>"
        tracks += f'<track id="{number}" task_id="{number}"><points frame="{at}" points="5,6;7,8"/></track>'
    text = f"<annotations><meta><project><tasks>{tasks}</tasks></project></meta>{tracks}</annotations>"
    assert [each.key for each in open_set(write(tmp_path / "t.xml", text))] == [
        Key("a.tif", 1),
        Key("b.tif", 2),
    ]


def test_a_video_that_cvat_exported_as_images_gets_its_frames(tmp_path):
    stack(tmp_path / "a.tif")
    meta = "<meta><task><source>a.tif</source></task></meta>"
    text = f'<annotations>{meta}<image name="frame_000002"><points points="5,6;7,8"/></image></annotations>'
    assert open_set(write(tmp_path / "t.xml", text))[0].key == Key("a.tif", 2)


@pytest.mark.parametrize(
    ("gap", "end"), [("NaN,NaN", "\n"), ("NaN,NaN", "\n,\n"), (",", "\n"), (",", "\n\n")]
)
def test_each_row_of_a_dltdv_table_is_a_frame(tmp_path, gap, end):
    stack(tmp_path / "trial.tif")
    text = end.join(["Track 1_cam_1_x,Track 1_cam_1_y", "5,6", gap, "7,8", ""])
    images = open_set(write(tmp_path / "trial-xypts.csv", text), flip_y=True)
    assert [(each.key.frame, xy(each)) for each in images] == [(0, [(5, 94)]), (2, [(7, 92)])]


def test_dltdvs_points_keep_their_order_when_the_columns_are_moved(tmp_path):
    reversed_text = "".join(
        ",".join(line.split(",")[::-1]) + "\n" for line in CLEAN["a_xypts.csv"].splitlines()
    )
    assert xy(read(tmp_path, "a_xypts.csv", reversed_text)[0]) == POINTS


def test_dltdv_asks_which_camera(tmp_path):
    text = CLEAN["a_xypts.csv"].replace("NaN,NaN", "7,8")
    with pytest.raises(OptionNeeded, match="cam1, cam2"):
        read(tmp_path, "a_xypts.csv", text)
    assert xy(read(tmp_path, "a_xypts.csv", text, point_set="cam2")[0]) == [(7, 8)]
    write(tmp_path / "a_offsets.csv", "cam1_offset,cam2_offset\n0,3\n")
    with pytest.raises(WorkbenchError, match="shifts"):
        read(tmp_path, "a_xypts.csv", text, point_set="cam2")


def test_vias_attributes_name_points_and_objects(tmp_path):
    def region(x, part, animal):
        shape = {"name": "point", "cx": x, "cy": 50}
        return {"shape_attributes": shape, "region_attributes": {"which": part, "Individual": animal}}

    regions = [
        region(1, "nose", "ann"),
        region(2, "tail", "ann"),
        region(4, "tail", "bob"),
        region(3, "nose", "bob"),
    ]
    image = {"filename": "a.png", "regions": regions, "file_attributes": {"cage": {"north": True}}}
    images = read(tmp_path, "t.json", json.dumps({"a.png1": image}))
    assert (images.scheme.names, images[0].labels) == (("nose", "tail"), {"cage": "north"})
    assert [(each.key.object, each.points[:, 1].tolist()) for each in images] == [
        ("ann", [1, 2]),
        ("bob", [3, 4]),
    ]


@pytest.mark.parametrize("name", ["b.CR2", "b.unheard", "b.jpg"])
def test_an_image_that_cannot_be_decoded_is_not_called_absent(tmp_path, caplog, name):
    write(tmp_path / name, "no picture")
    with pytest.raises(WorkbenchError, match=f"size of {name}, but .*cannot be read"):
        read(tmp_path, "t.tps", TPS.replace("a.png", name))
    read(tmp_path, "t.csv", CLEAN["wide.csv"].replace("id,", "image,").replace("a.png", name))
    assert "1 image(s) that cannot be read" in caplog.text
    assert "absent" not in caplog.text


def test_a_label_called_na_is_kept(tmp_path):
    assert read(tmp_path, "t.csv", "image,landmark,x,y,region\na.png,p,5,6,NA\n")[0].labels == {
        "region": "NA"
    }

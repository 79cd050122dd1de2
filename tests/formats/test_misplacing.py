"""Files that could put a point in the wrong place, or pass a model's point off as a person's."""

import json

import pytest

from tests.files import HEADER, draw, stack, table, write, xy
from tests.formats.test_reading import CLEAN, COCO, POINTS, TPS, read
from workbench import WorkbenchError, open_set
from workbench.api import Key, OptionNeeded, State
from workbench.io.write.export import export_set

DLC = "scorer,{0},{0},{0}\nbodyparts,p,p,p\ncoords,x,y,likelihood\n{1},5,6,0.9\n"
NETWORK = "DLC_resnet50_xJan1shuffle1_1000"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.tps", TPS + "LM=3\n0 0\n0 0\n0 0\nIMAGE=b.png\n"),
        ("t.csv", CLEAN["wide.csv"] + "b.png,0,0,0,0,0,0\n"),
        ("t.csv", table("a.png") + "b.png,tip,0,0\nb.png,base,0,0\nb.png,side,0,0\n"),
        ("t.nts", "1 2L 6 0 dim=2\na b\n10 80 30.5 60 50 39.75\n0 0 0 0 0 0\n"),
    ],
)
def test_a_specimen_of_zeros_has_no_points(tmp_path, name, text):
    draw(tmp_path, "b.png")
    done, waiting = read(tmp_path, name, text)
    assert (xy(done), waiting.states.any()) == (POINTS, False)


@pytest.mark.parametrize("marker", ["0", "-1", "-9"])
def test_a_point_that_may_be_a_marker_is_asked_about_unless_we_wrote_it(tmp_path, marker):
    text = table("b.png") + table("a.png").replace("10,20", f"{marker},{marker}")
    with pytest.raises(OptionNeeded, match=f"--missing {marker}"):
        read(tmp_path, "t.csv", text)
    assert read(tmp_path, "t.csv", text, missing=marker)[1].states[0] == State.MISSING
    export_set(read(tmp_path, "t.csv", text, missing="none"), tmp_path / "out.csv")
    assert xy(open_set(tmp_path / "out.csv")[1])[0] == (float(marker), float(marker))


@pytest.mark.parametrize("name", ["coco.json", "cvat.xml", "a.json", "dlib.xml"])
def test_points_for_another_size_of_image(tmp_path, name):
    text = CLEAN[name].replace('"file_name"', '"width": 200, "height": 100, "file_name"')
    path = write(tmp_path / name, text.replace("file=", "width='200' height='100' file="))
    draw(tmp_path, "a.png", size=(400, 200))
    with pytest.raises(OptionNeeded, match="said to be 200 × 100 pixels, but is 400 × 200") as refusal:
        open_set(path)
    assert refusal.value.option == "rescale"
    assert xy(open_set(path, rescale=True)[0])[0] == (20, 40)


@pytest.mark.parametrize(
    ("written", "right"),
    [("1 10 2", "1 2 10"), ("2 10 1", "1 2 10"), ("LM1 LM10 LM2", "LM1 LM2 LM10"), ("p3 p1 p2", "p3 p1 p2")],
)
def test_numbered_landmarks_keep_their_order_in_a_sorted_table(tmp_path, written, right):
    rows = "".join(f"a.png,{name},{name.strip('LMp')},50\n" for name in written.split())
    images = read(tmp_path, "t.csv", HEADER + rows)
    assert list(images.scheme.names) == right.split()
    assert [x for x, _ in xy(images[0])] == [int(name.strip("LMp")) for name in right.split()]


def test_columns_sorted_as_text_keep_their_order(tmp_path):
    text = "scorer,s,s,s,s,s,s\nbodyparts,1,1,10,10,2,2\ncoords,x,y,x,y,x,y\na.png,10,20,50,60.25,30.5,40\n"
    assert xy(read(tmp_path, "t.csv", text)[0]) == POINTS


@pytest.mark.parametrize("name", ["Results.csv", "Points.csv"])
def test_a_viewers_rows_keep_their_order_when_sorted(tmp_path, name):
    header, *rows = CLEAN[name].splitlines()
    assert xy(read(tmp_path, name, "\n".join([header, *rows[::-1]]))[0]) == POINTS


@pytest.mark.parametrize(
    "text",
    [
        "index,axis-0,axis-1,axis-2,label\n0,0,2,1,nose\n1,0,4,3,tail\n2,1,8,7,tail\n3,1,6,5,nose\n4,2,9,9,tail",
        " ,Label,X,Y,Slice\n1,a.tif:nose,1,2,1\n2,a.tif:tail,3,4,1\n3,a.tif:tail,7,8,2\n4,a.tif:nose,5,6,2\n"
        "5,a.tif:tail,9,9,3",
        " ,X,Y,Slice,Counter\n1,1,2,1,0\n2,3,4,1,1\n3,7,8,2,1\n4,5,6,2,0\n5,9,9,3,1",
    ],
)
def test_names_outrank_the_order_of_clicking(tmp_path, text):
    stack(tmp_path / "a.tif")
    images = open_set(write(tmp_path / "t.csv", text))
    assert [xy(each) for each in images] == [[(1, 2), (3, 4)], [(5, 6), (7, 8)], [None, (9, 9)]]


@pytest.mark.parametrize(
    ("name", "text", "state"),
    [
        ("CollectedData_me.csv", DLC.format("me", "a.png"), State.PLACED),
        ("machinelabels.csv", DLC.format(NETWORK, "a.png"), State.PROPOSED),
        ("t.csv", "image,bodypart,x,y,likelihood\na.png,p,5,6,0.9\n", State.PROPOSED),
        ("t.csv", "image,p_x,p_y,p_score,q_x,q_y,q_score\na.png,5,6,0.9,7,8,0.8\n", State.PROPOSED),
        ("t.csv", CLEAN["sleap.csv"].replace("nan", "0.9"), State.PROPOSED),
        ("t.json", json.dumps(COCO).replace('"category_id"', '"score": 0.9, "category_id"'), State.PROPOSED),
        ("t.json", CLEAN["studio.json"].replace("annotations", "predictions"), State.PROPOSED),
        ("t.xml", CLEAN["cvat.xml"].replace("<points ", '<points source="auto" '), State.PROPOSED),
        ("t.xml", CLEAN["skeleton.xml"].replace('keyframe="1"', 'keyframe="0"'), State.PROPOSED),
    ],
)
def test_who_placed_a_point(tmp_path, name, text, state):
    assert set(read(tmp_path, name, text)[0].states) == {state}


def test_predictions_go_to_the_video_that_they_are_named_after(tmp_path):
    stack(tmp_path / "m2.tif")
    first = write(tmp_path / f"m1{NETWORK}.csv", DLC.format(NETWORK, 1))
    assert open_set(first)[0].key == Key("m1", 1)  # absent, and not the only video that is there
    assert open_set(first, images=tmp_path / "m2.tif")[0].key == Key("m2.tif", 1)
    stack(tmp_path / "m1.tif")
    assert open_set(first)[0].key == Key("m1.tif", 1)
    with pytest.raises(WorkbenchError, match="names no images"):
        open_set(write(tmp_path / "renamed.csv", DLC.format(NETWORK, 1)))


@pytest.mark.parametrize(
    "text",
    [
        "video,frame_idx,track,p.x,p.y,q.x,q.y\na.tif,0,,1,2,3,4\na.tif,2,,5,6,7,8\n",
        "video,frame_number,p_x,p_y,q_x,q_y\na.tif,0,1,2,3,4\na.tif,2,5,6,7,8\n",
        "video,frame_idx,bodypart,x,y\na.tif,0,p,1,2\na.tif,0,q,3,4\na.tif,2,p,5,6\na.tif,2,q,7,8\n",
        "frame_idx,inst0.track,inst0.p.x,inst0.p.y,inst0.q.x,inst0.q.y\n0,,1,2,3,4\n2,,5,6,7,8\n",
    ],
)
def test_a_table_of_a_video_keeps_its_frames(tmp_path, text):
    stack(tmp_path / "a.tif")
    images = open_set(write(tmp_path / "t.csv", text))
    assert [(each.key, xy(each)[0]) for each in images] == [(Key("a.tif"), (1, 2)), (Key("a.tif", 2), (5, 6))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("video,t,x1,y1,x2,y2\na.tif,0,1,2,3,4\na.tif,1,5,6,7,8\n", "no frame column"),
        ("image,frame,x1,y1,x2,y2\na.tif,3,1,2,3,4\n", "has 3 frame"),
        (" ,Label,X,Y,Ch,Frame\n1,a.tif,5,6,2,1\n", "does not say how its channels"),
        (" ,Area,X,Y\n1,310,5,6\n2,95,7,8\n", "centroids of particles"),
        (" ,Area,BX,BY,FeretX,FeretY\n1,310,5,6,7,8\n", "lacks the X and Y"),
    ],
)
def test_what_cannot_be_placed_is_refused(tmp_path, text, cause):
    stack(tmp_path / "a.tif")
    with pytest.raises(WorkbenchError, match=cause):
        open_set(write(tmp_path / "t.csv", text))


def test_a_row_that_sums_up_a_viewers_table_is_not_a_point(tmp_path):
    summarised = " ,Label,X,Y\n1,,10,20\n2,,30.5,40\n3,,50,60.25\n4,Mean,30,40\n5,SD,20,20\n"
    assert [xy(each) for each in read(tmp_path, "t.csv", summarised)] == [POINTS]
    with pytest.raises(WorkbenchError, match="line 5: the row has no number"):
        read(tmp_path, "t.csv", CLEAN["Points.csv"] + "Total,120,90\n")


def test_stereomorphs_tps_is_refused(tmp_path):
    with pytest.raises(WorkbenchError, match="StereoMorph"):
        read(tmp_path, "t.tps", "LM=3\n40 80\n120 60\n80 0\nID=a\n")
    assert xy(read(tmp_path, "t.tps", "LM=2\n40 80\n80 0\nIMAGE=a.png\n")[0]) == [(40, 20), (80, 100)]


@pytest.mark.parametrize(
    ("row", "options", "point"),
    [
        ("26.000,19.500", {}, (40, 30)),
        ("26.130,19.630", {}, (40.2, 30.2)),
        ("190.3,80.1", {}, (190.3, 80.1)),  # as micrometres it would be past the edge
        ("40,30", {}, (40, 30)),  # whole pixels
        ("26,19.5", {"units": "pixels"}, (26, 19.5)),
    ],
)
def test_imagej_measures_in_the_images_units(tmp_path, row, options, point):
    stack(tmp_path / "a.tif", 1, resolution=(1 / 0.65, 1 / 0.65), metadata={"unit": "um"})
    [example] = open_set(write(tmp_path / "t.csv", f" ,X,Y\n1,{row}\n"), **options)
    assert (xy(example), example.scale) == ([point], pytest.approx(0.65))


def test_bare_points_on_a_calibrated_image_ask_for_their_units(tmp_path):
    stack(tmp_path / "a.tif", 1, resolution=(1 / 0.65, 1 / 0.65), metadata={"unit": "um"})
    path = write(tmp_path / "a.txt", "26.13 19.63\n")
    with pytest.raises(OptionNeeded, match="--units"):
        open_set(path)
    assert xy(open_set(path, units="image")[0]) == [(40.2, 30.2)]


@pytest.mark.parametrize(
    ("axes", "shape", "columns", "cells", "frame"),
    [
        ("TCYX", (4, 2), "Ch,Frame", "1,3", 4),
        ("TZCYX", (2, 3, 2), "Ch,Slice,Frame", "2,3,2", 11),
        ("TYX", 4, "Slice", "3", 2),
    ],
)
def test_a_place_in_a_hyperstack(tmp_path, axes, shape, columns, cells, frame):
    stack(tmp_path / "a.tif", shape, metadata={"axes": axes})
    assert open_set(write(tmp_path / "t.csv", f" ,X,Y,{columns}\n1,5,6,{cells}\n"))[0].key == Key(
        "a.tif", frame
    )

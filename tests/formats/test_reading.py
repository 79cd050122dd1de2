"""Each format from a small file, as it is specified and as people save it."""

import json

import openpyxl
import pytest
import tifffile

from tests.files import HEADER, draw, table, write, xy
from workbench import WorkbenchError, open_set
from workbench.api import Key, OptionNeeded, State
from workbench.data.tables import decode

POINTS = [(10, 20), (30.5, 40), (50, 60.25)]
TPS = "LM=3\n10 80\n30.5 60\n50 39.75\nIMAGE=a.png\n"
YX = [[y, x] for x, y in POINTS]
GROUP = {"landmarks": {"points": YX, "connectivity": [[0, 1], [1, 2], [2, 0]]}, "labels": []}
COCO = {
    "images": [{"id": 4, "file_name": "a.png"}],
    "categories": [{"id": 1, "name": "leaf", "keypoints": [], "skeleton": [[1, 2]]}],
    "annotations": [{"image_id": 4, "category_id": 1, "keypoints": [10, 20, 1, 30.5, 40, 2.0, 50, 60.25, 1]}],
}
KEY_POINTS = [{"x": (x + 0.5) / 2, "y": y + 0.5, "width": 1, "keypointlabels": [f"p{y}"]} for x, y in POINTS]
VIA_POINTS = [
    {
        "shape_attributes": {"name": "point", "cx": x, "cy": y},
        "region_attributes": {"side": "left", "part": f"p{y}"},
    }
    for x, y in POINTS
]
CLEAN = {
    "native.csv": table("a.png"),
    "wide.csv": "id,x1,y1,x2,y2,x3,y3\na.png,10,20,30.5,40,50,60.25\n",
    "from r.csv": '"","code","LM1x","LM2x","LM3x","LM1y","LM2y","LM3y"\n"1","a",10,30.5,50,20,40,60.25\n',
    "dlc.csv": "scorer,,,s,s,s,s,s,s\nbodyparts,,,p,p,q,q,r,r\ncoords,,,x,y,x,y,x,y\n"
    "labeled-data,clip,a.png,10,20,30.5,40,50,60.25\n",
    "Results.csv": " \tX\tY\tSlice\n1\t10\t20\t1\n2\t30.5\t40\t1\n3\t50\t60.25\t1\n",
    "Points.csv": "index,axis-0,axis-1\n0,20,10\n1,40,30.5\n2,60.25,50\n",
    "a.tps": TPS,
    "b.TPS": "lm=3\n10. 8.0E+001\n30,5\t60\n50 39,75\nimage=IMAGE=C:\\My wings\\A.PNG\nscale=\nID=1 \n",
    "c.tps": TPS.replace("IMAGE=a.png", "ID=a"),
    "a.pts": "version: 1.0\nn_points:  3\n{\n11  21\n31.5 41\n51 61.25\n}",
    "a.asf": "# points\n3\n0 4 .05 .2 0 0 1\n0 4 .1525 .4 1 0 2 0 0 0\n0 4 .25 .6025 2 1 2\n\na.bmp\n",
    "a.tem": "3\n10\t20\n30.5\t40\n50\t60.25\n1\n0\n3\n0 1 2\n",
    "1/a.ljson": json.dumps(
        {"version": 1, "groups": [{"label": "all", "landmarks": [{"point": p} for p in YX]}]}
    ),
    "2/a.ljson": json.dumps({"version": 2, **GROUP}),
    "3/a.ljson": json.dumps({"version": 3, "groups": {"none": {"landmarks": {"points": []}}, "all": GROUP}}),
    "coco.json": json.dumps(COCO),
    "dlib.xml": "<?xml version='1.0' encoding='ISO-8859-1'?>\n<dataset><images>"
    "<image file='a.png'><box/><box>"
    "<part name='10' x='50' y='60.25'/><part name='1' x='10' y='20'/><part name='2' x='30.5' y='40'/>"
    "</box></image></images></dataset>",
    "a_landmarks.txt": "10\t20\n30.5\t40\n50\t60.25\n",
    "a.csv": "X;Y\n10;20\n30,5;40\n50;60,25\n",
    "a points.csv": 'Wing a\nY,X\n20,10\n40,"30,5"\n"60,25",50\n',
    "a.nts": '"a\n1 3 2 0 dim=2\n10 80\n30.5 60\n50 39.75\n',
    "all.nts": "' wings\n1 1L 6L 1 -999 DIM=2\na\nx1 y1 x2 y2 x3 y3\n10 80 30.5\n60 50 39.75\n",
    "morphoj.txt": "a\t10\t20\t30.5\t40\t50\t60.25\n",
    "exported.txt": "Id\t"
    + "\t".join(f"RawCoord{n}" for n in range(1, 7))
    + "\na\t10\t20\t30.5\t40\t50\t60.25\n",
    "shapes/a.txt": "<shapes type=list>\n\t<scaling type=logical >NA</scaling>\n\t<landmarks.pixel type=matrix nrow=3 >\n"
    "\t\tleaf tip\t10\t20\n\t\tbase\t30.5\t40\n\t\tside\t50\t60.25\n\t</landmarks.pixel>\n"
    "\t<curves.pixel type=list>\n\t\t<edge type=matrix >\n\t\t\t1\t2\n\t\t\t3\t4\n\t\t</edge>\n"
    "\t</curves.pixel>\n</shapes>\n",
    "yolo/a.txt": "0 0.15 0.4 0.3 0.5 0.05 0.2 2 0.1525 0.4 1 0.25 0.6025 2\n",
    "sleap.csv": "track,frame_idx,instance.score,p.x,p.y,p.score,q.x,q.y,q.score,r.x,r.y,r.score\n"
    ",0,nan,10,20,,30.5,40,,50,60.25,\n",
    "nodes.csv": "frame_idx,node,x,y,track,score\n0,p,10,20,,\n0,q,30.5,40,,\n0,r,50,60.25,,\n",
    "cvat.xml": '<?xml version="1.0" encoding="utf-8"?>\n<annotations><image name="a.png" width="200" height="100">\n'
    '<points label="leaf" points="10,20;30.5,40;50,60.25"/><box label="pot"/></image></annotations>',
    "skeleton.xml": "<annotations><meta><task><labels><label><name>leaf</name><svg>"
    '&lt;line data-node-from="1" data-node-to="2"&gt;&lt;circle data-node-id="1" data-label-name="q"&gt;'
    '&lt;circle data-node-id="2" data-label-name="r"&gt;</svg></label>'
    + "".join(f"<label><name>{name}</name><parent>leaf</parent></label>" for name in "pqr")
    + '</labels></task></meta><track id="0" label="leaf"><skeleton frame="0" keyframe="1">'
    + "".join(
        f'<points label="{name}" outside="0" points="{x},{y}"/>'
        for name, (x, y) in zip("pqr", POINTS, strict=True)
    )
    + "</skeleton></track></annotations>",
    "a.json": json.dumps(
        {
            "imagePath": "..\\\\old name.png",
            "imageWidth": 200,
            "imageHeight": 100,
            "shapes": [{"label": f"p{x}", "points": [[x, y]], "shape_type": "point"} for x, y in POINTS],
        }
    ),
    "studio.json": json.dumps(
        [
            {
                "data": {"img": "/data/upload/3/0a1b2c3d-a.png"},
                "annotations": [{"result": [{"value": each} for each in KEY_POINTS]}],
            }
        ]
    ),
    "studio-min.json": json.dumps([{"img": "/data/local-files/?d=set%5Ca.png", "kp": KEY_POINTS}]),
    "via.csv": "filename,file_size,file_attributes,region_count,region_id,region_shape_attributes,region_attributes\n"
    + "".join(
        f'a.png,278,{{}},3,{n},"{{""name"":""point"",""cx"":{x},""cy"":{y}}}",{{}}\n'
        for n, (x, y) in enumerate(POINTS)
    ),
    "via.json": json.dumps({"_via_img_metadata": {"a.png278": {"filename": "a.png", "regions": VIA_POINTS}}}),
    "via 1.json": json.dumps({"a.png278": {"filename": "a.png", "regions": dict(enumerate(VIA_POINTS))}}),
    "a_xypts.csv": "pt1_cam1_X,pt1_cam1_Y,pt1_cam2_X,pt1_cam2_Y,pt2_cam1_X,pt2_cam1_Y,pt3_cam1_X,pt3_cam1_Y\n"
    "10,20,NaN,NaN,30.5,40,50,60.25\n",
    "morphologika.txt": "[individuals]\n1\n[landmarks]\n3\n[dimensions]\n2\n[names]\na\n[rawpoints]\n'#1\n"
    "10 20\n30.5 40\n50 60.25\n",
}
NATIVE = table("Flügel 1.png")
SAVED = {
    "semicolons": NATIVE.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
    "tabs": NATIVE.replace(",", "\t"),
    "title and gaps": "Wings, 2020\n\n" + NATIVE.replace("\n", "\n,,,\n"),
    "case and spaces": NATIVE.replace(HEADER, "Image,LANDMARK,X (px),Y\n").replace(",", " , "),
    "column order": "".join(",".join(line.split(",")[::-1]) + "\n" for line in NATIVE.splitlines()),
    "windows path": table("D:\\wings\\FLÜGEL 1.PNG"),
    "no extension": table("Flügel 1"),
    "decomposed accent": table("Flu\u0308gel 1.png"),
    "windows-1252": NATIVE.encode("cp1252"),
    "utf-16": NATIVE.encode("utf-16"),
}


def read(folder, name, text, **options):
    path = write(folder / name, text)
    draw(path.parent, "a.png")
    return open_set(path, **options)


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_each_format(tmp_path, name, encoding, end):
    text = CLEAN[name].replace("\n", end).encode(encoding)
    [example] = read(tmp_path, name, text)
    assert (example.key, xy(example), example.finished) == (Key("a.png"), POINTS, True)


@pytest.mark.parametrize("way", SAVED)
def test_as_people_save_it(tmp_path, way):
    draw(tmp_path, "Flügel 1.png")
    images = read(tmp_path, "t.csv", SAVED[way])
    assert images.scheme.names == ("tip", "base", "side")
    assert [(each.key, xy(each), each.labels) for each in images] == [(Key("Flügel 1.png"), POINTS, {})]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["", "é", "°", "€", "µm", "Flügel,Ærø\r\n", "“œil” – ½"])
def test_short_text_reads_exactly(encoding, text):
    assert decode(text.encode(encoding)) == text


def test_another_encoding_is_named(tmp_path):
    text = table("a.png").replace("tip", "кончик")
    assert read(tmp_path, "t.csv", text.encode("cp1251"), encoding="cp1251").scheme.names[0] == "кончик"
    with pytest.raises(WorkbenchError, match="no text encoding"):
        read(tmp_path, "t.csv", text, encoding="runes")


def test_a_workbook(tmp_path):
    draw(tmp_path, "17.png")
    book = openpyxl.Workbook()
    for row in (
        ["Wings"],
        [],
        ["id", "x2", "y2", "x1", "y1", "x3", "y3", "sex"],
        [17, 30.5, 40, 10, 20, "NA", "NA", "f"],
    ):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    [example] = open_set(tmp_path / "t.xlsx")
    assert (example.key.image, xy(example), example.labels) == ("17.png", [*POINTS[:2], None], {"sex": "f"})


def test_tps_gaps_scales_curves_and_blanks(tmp_path):
    draw(tmp_path, "b.png", "c.png")
    first, second, blank = read(
        tmp_path,
        "t.tps",
        "LM=3\n-1 -1\n-1 50\n-1.0 -1.0\nCURVES=1\nPOINTS=2\n1 2\n3 4\nIMAGE=a.png\nID=7\nSCALE=0,5\n"
        "LM=3\n1 2\nNA NA\n5 6\nIMAGE=b.png\nID=7\nSCALE=\nLM=0\nIMAGE=c.png\n",
    )
    assert (xy(first), first.scale, first.curves) == ([None, (-1, 50), None], 0.5, (((98, 1), (96, 3)),))
    assert (xy(second), second.scale, second.labels) == ([(1, 98), None, (5, 94)], None, {"ID": "7"})
    assert not blank.states.any()


def test_several_objects_are_examples_of_their_own(tmp_path):
    assert [each.key.object for each in read(tmp_path, "t.tps", TPS * 2)] == ["1", "2"]


def test_slices_are_the_frames_of_a_stack_or_a_run_of_images(tmp_path):
    results = write(tmp_path / "Results.csv", " ,X,Y,Slice\n1,10,20,1\n2,30,40,2\n")
    with pytest.raises(WorkbenchError, match=r"names no images.*--images"):
        open_set(results)
    draw(tmp_path, "2.png", "10.png")
    assert [each.key for each in open_set(results)] == [Key("2.png"), Key("10.png")]
    tifffile.imwrite(tmp_path / "stack.tif", shape=(2, 50, 50), dtype="uint8")
    stack = open_set(results, images=str(tmp_path / "stack.tif"))
    assert [each.key for each in stack] == [Key("stack.tif", 0), Key("stack.tif", 1)]


def test_deeplabcut_predictions_are_proposals(tmp_path):
    [example] = read(
        tmp_path, "t.csv", "scorer,n,n,n\nbodyparts,p,p,p\ncoords,x,y,likelihood\na.png,5,6,0.9\n"
    )
    assert example.states.tolist() == [State.PROPOSED]


def test_a_users_own_state_and_scale_columns_are_labels(tmp_path):
    [example] = read(
        tmp_path, "t.csv", "image,landmark,x,y,state,scale,status\na.png,p,5,6,Texas,large,wild\n"
    )
    assert example.labels == {"state": "Texas", "scale": "large", "status": "wild"}


def test_landmark_names_keep_their_first_spelling(tmp_path):
    images = read(tmp_path, "t.csv", table("a.png") + table("b.png").replace("tip", "Tip"))
    assert (images.scheme.names, len(images)) == (("tip", "base", "side"), 2)
    assert read(tmp_path, "t.csv", HEADER + "a.png,a,5,6\na.png,A,7,8\n").scheme.names == ("a", "A")


@pytest.mark.parametrize(
    ("name", "options", "first"),
    [
        ("wide.csv", {"flip_y": True}, (10, 80)),
        ("a.tps", {"flip_y": True}, (10, 80)),
        ("native.csv", {"one_based": True}, (9, 19)),
        ("a.pts", {"zero_based": True}, (11, 21)),
    ],
)
def test_switches(tmp_path, name, options, first):
    assert xy(read(tmp_path, name, CLEAN[name], **options)[0])[0] == first


@pytest.mark.parametrize(
    ("text", "switch", "options", "first"),
    [
        (CLEAN["wide.csv"].replace("10,20", "-9,-9"), "--missing -9", {"missing": "-9"}, None),
        (CLEAN["wide.csv"].replace("10,20", "lost,lost"), "--missing", {"missing": "lost"}, None),
        (table("a.png", x='"1,234"'), "--decimal", {"decimal": "point"}, (1234, 20)),
        ("image;landmark;x;y\na.png;p;1.234;20,5\n", "--decimal", {"decimal": "comma"}, (1234, 20.5)),
    ],
)
def test_ambiguity_names_the_switch_that_settles_it(tmp_path, text, switch, options, first):
    with pytest.raises(OptionNeeded, match=switch) as refusal:
        read(tmp_path, "t.csv", text)
    assert refusal.value.option in options
    assert xy(read(tmp_path, "t.csv", text, **options)[0])[0] == first


def test_a_foreign_format_on_a_rotated_photograph_asks_which_frame(tmp_path):
    draw(tmp_path, "a.jpg", orientation=6)
    tps = write(tmp_path / "t.tps", TPS.replace(".png", ".jpg"))
    with pytest.raises(WorkbenchError, match=r"a\.jpg.*EXIF.*--exif"):
        open_set(tps)
    assert xy(open_set(tps, exif="upright")[0])[0] == (10, 120)
    assert xy(open_set(tps, exif="stored")[0])[0] == (79, 10)
    assert xy(open_set(write(tmp_path / "t.csv", table("a.jpg")))[0]) == POINTS


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.tps", "LM3=1\n1 2 3\n", "3-D"),
        ("t.tps", "lm=2\n1 2 3\n4 5 6\n", "3-D"),
        ("t.csv", "image,landmark,x,y,z\na.png,p,1,2,3\na.png,q,1,2,4\n", "3-D"),
        ("t.csv", "id,x1,y1,z1,x2,y2,z2\na.png,1,2,3,4,5,6\n", "3-D"),
        ("t.csv", HEADER + "a.png,p,0.1,-0.2\na.png,q,0.3,0.4\n", "not pixels"),
        ("t.tps", "LM=1\n5 6\nID=3\n", "names no images"),
        ("t.tps", TPS.replace("a.png", "gone.png"), r"size of gone\.png, which is absent"),
        ("t.csv", "a,b\n1,2\n", "no header with image, landmark, x and y"),
        ("t.csv", "", "is empty"),
        (
            "t.csv",
            "id,LM1x,LM1y,LM2x,LM2y,LM3x\na,1,2,3,4,5\n",
            "lacks the x or the y column of landmark LM3",
        ),
        ("a.txt", "#DIV/0!\t2\n3\t4\n5\t6\n", "line 1.*not a number"),
        ("t.nts", "1 2 3 0 dim=3\n1 2 3\n4 5 6", "3-D"),
        ("t.nts", "1 2 4 0 dim=2\n1 2 3 4\n4 5 6 7", "names no images"),
        ("t.txt", "<shapes>\n<landmarks type=matrix>\np 1 2 3\n</landmarks>\n</shapes>", "3-D"),
        ("t.txt", "Id\tProcCoord1\tProcCoord2\na\t0.1\t0.2\n", "Procrustes"),
        ("t.txt", CLEAN["morphologika.txt"].replace("]\n2", "]\n3"), "3-D"),
        ("t.fcsv", "# Markups fiducial file version = 4.11\n1,5,6,7,0,0,0,1,1,1,0,F-1,,\n", "3-D"),
        ("t.mrk.json", '{"markups": [{"controlPoints": [{"position": [1, 2, 3]}]}]}', "3-D"),
        ("t_xyzpts.csv", "pt1_X,pt1_Y,pt1_Z,pt2_X,pt2_Y,pt2_Z\n1,2,3,4,5,6\n", "3-D"),
        (
            "t.tps",
            "LM=3\n0.82 3.91\n4.94 3.7\n2.88 1.03\nIMAGE=a.png",
            "not pixels: all lie within 4.94 of a corner",
        ),
        ("t.csv", "id,x1,y1,x2,y2,x3,y3\na.png,0.82,3.91,4.94,3.7,2.88,1.03", "not pixels"),
        ("t.tps", "LM=3\n820 3910\n4940 3700\n2880 1030\nIMAGE=a.png", "not pixels: most lie outside"),
        ("t.tps", "LM=3\n-40 -10\n45 -20\n-5 30\nIMAGE=a.png", "not pixels: most lie outside"),
        ("t.analysis.h5", "text", "cannot be read as SLEAP's analysis file"),
        ("t.slp", "text", "cannot be read as a SLEAP project"),
        ("t.roi", "text", "cannot be read as ImageJ's selections"),
        ("t.xlsx", "text", "cannot be read as a workbook"),
        ("t.tps", "LM=2001\n" + "5 6\n" * 2001 + "IMAGE=a.png", "limit of 2000"),
        ("a.ljson", '{"version": 2, "x": ' + "[" * 100_000, "recursion limit"),
        ("t.xml", "<dataset><images>" + "<a>" * 100_000, "nests past the limit"),
        ("t.xml", "<!DOCTYPE d [<!ENTITY a 'a'>]><dataset><images>&a;</images></dataset>", "entities"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, name, text, cause):
    with pytest.raises(WorkbenchError, match=f"{name}.*{cause}"):
        read(tmp_path, name, text)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(513 << 20)
    with pytest.raises(WorkbenchError, match="limit of 512 MB"):
        open_set(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("t.csv", table("a.png") + "b.png,tip,1,2\n", 5),
        ("t.csv", table("a.png", "b.png").replace("b.png,base,30.5", "b.png,base,oops"), 6),
        ("t.csv", table("a.png", "b.png", "b.png"), 8),
        ("t.csv", CLEAN["wide.csv"] + "b.png,1,2\n", 3),
        ("t.csv", CLEAN["wide.csv"] + "Total,10,20,30.5,40,50,60.25\n", 3),
        ("t.tps", "LM=2\n1 2\n3 4\nIMAGE=b.png\n" + TPS, 1),
        ("t.tps", TPS + "LM=3\n1 2\nIMAGE=b.png\n", 6),
    ],
)
def test_one_bad_record_is_reported_and_the_rest_can_be_taken(tmp_path, caplog, name, text, line):
    draw(tmp_path, "b.png")
    with pytest.raises(WorkbenchError, match=f"{name}, line {line}: .*--skip-bad"):
        read(tmp_path, name, text)
    assert [xy(each) for each in read(tmp_path, name, text, skip_bad=True)] == [POINTS]
    assert f"line {line}" in caplog.text


def test_a_row_of_totals_is_not_a_sleap_track(tmp_path):
    draw(tmp_path, "a.png")
    path = write(tmp_path / "sleap.csv", CLEAN["sleap.csv"] + "Total,0,,10,20,,30.5,40,,50,60.25,\n")
    with pytest.raises(WorkbenchError, match="line 3: 'Total' sums up the table"):
        open_set(path)
    assert len(open_set(path, skip_bad=True)) == 1

"""A point's likelihood is read from every file that has one, and is the number that every export writes."""

import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import sleap_io

from tests.files import stack, write
from tests.formats.test_reading import read
from workbench import open_set
from workbench.api import Example, ImageSet, Key, Scheme, State
from workbench.data import tables
from workbench.data.project import Project
from workbench.io.read.merging import plan_import
from workbench.io.write.export import export_set

SCHEME = Scheme(names=("p", "q"))
COCO = {"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 1, "keypoints": ["p", "q"]}]}
STUDIO = [
    {"value": {"x": x, "y": 50, "keypointlabels": [name]}, "score": x / 100}
    for name, x in (("p", 90), ("q", 20))
]
SCORED = {
    "native.csv": "image,landmark,x,y,likelihood\na.png,p,5,6,0.9\na.png,q,7,8,0.2\n",
    "long.csv": "image;keypoint;x;y;confidence\na.png;p;5;6;0,9\na.png;q;7;8;0,2\n",
    "wide.csv": "image,p_x,p_y,p_likelihood,q_x,q_y,q_likelihood\na.png,5,6,0.9,7,8,0.2\n",
    "numbered.csv": "image,x1,y1,score1,x2,y2,score2\na.png,5,6,0.9,7,8,0.2\n",
    "dlc.csv": "scorer,n,n,n,n,n,n\nbodyparts,p,p,p,q,q,q\ncoords,x,y,likelihood,x,y,likelihood\na.png,5,6,0.9,7,8,0.2\n",
    "sleap.csv": "frame_idx,p.x,p.y,p.score,q.x,q.y,q.score\n0,5,6,0.9,7,8,0.2\n",
    "nodes.csv": "frame_idx,node,x,y,score\n0,p,5,6,0.9\n0,q,7,8,0.2\n",
    "napari.csv": "index,axis-0,axis-1,label,likelihood\n0,6,5,p,0.9\n1,8,7,q,0.2\n",
    "coco.json": json.dumps({**COCO, "annotations": [{"image_id": 1, "keypoints": [5, 6, 0.9, 7, 8, 0.2]}]}),
    "studio.json": json.dumps([{"data": {"image": "a.png"}, "predictions": [{"result": STUDIO}]}]),
}


@pytest.mark.parametrize("name", SCORED)
def test_it_is_read_and_survives_merging(tmp_path, name):
    [example] = read(tmp_path, name, SCORED[name])
    assert (example.likelihoods.tolist(), example.labels) == ([0.9, 0.2], {})
    first, second = open_set(tmp_path / name).scheme.names
    write(
        tmp_path / "mine.csv",
        f"image,landmark,x,y,state\na.png,{second},,,unplaced\na.png,{first},50,60,placed\n",
    )
    [merged] = images = open_set(tmp_path)
    assert dict(zip(images.scheme.names, merged.likelihoods, strict=True)) == {first: 1, second: 0.2}


def test_a_specimens_own_score_is_a_label(tmp_path):
    [example] = read(tmp_path, "t.csv", "image,landmark,x,y,score\na.png,p,5,6,0.5\na.png,q,7,8,0.5\n")
    assert (example.finished, example.labels) == (True, {"score": "0.5"})


def tracks(folder, frames=3, **details):
    """Two individuals' proposals. The second lacks a point in one frame."""
    stack(folder / "a.tif", frames)
    examples = []
    for frame in range(frames):
        for shift, name in enumerate(("ann", "bob")):
            points = np.array([[10.5, 20], [50, 60]]) + frame + 9 * shift
            example = Example(Key("a.tif", frame, name), points, [State.PROPOSED] * 2, **details)
            examples.append(
                example.with_points(1, np.nan, State.UNPLACED) if frame == shift == 1 else example
            )
    return ImageSet(folder, SCHEME, tuple(examples))


@pytest.mark.parametrize(
    ("name", "format"), [("o.csv", "csv"), ("o.csv", "dlc"), ("o.h5", None), ("o.slp", None)]
)
@pytest.mark.parametrize(
    ("details", "likelihoods"),
    [
        ({"likelihood": (0.875, 0.25), "radius90": (1, 1)}, [0.875, 0.25]),
        ({"radius90": (3.975, 1e9)}, [0.9, 0]),
    ],
)
def test_every_export_writes_it(tmp_path, name, format, details, likelihoods):
    images = tracks(tmp_path, **details)
    export_set(images, tmp_path / name, format)
    back = open_set(tmp_path / name)
    assert [each.key for each in back] == [each.key for each in images]
    np.testing.assert_allclose([each.points for each in back], [each.points for each in images])
    np.testing.assert_allclose(back[4].likelihoods, likelihoods, atol=1e-4)
    if name == "o.slp":
        instance = sleap_io.load_slp(tmp_path / name, open_videos=False)[2].predicted_instances[0]
        np.testing.assert_allclose(instance.points["score"], likelihoods, atol=1e-4)


@pytest.mark.parametrize("layout", ["csv", "dlc", "instances", "points"])
def test_a_long_table_read_as_arrays_is_as_if_read_row_by_row(tmp_path, monkeypatch, layout):
    images = tracks(
        tmp_path, 40, likelihood=(0.875, 0.25), radius90=(2, 3), doubt=1.5, status="ok", labels={"cage": "=1"}
    )
    examples = list(images)
    examples[21] = replace(examples[21], mirrored=True, flag="swap", status="doubtful")
    examples[30] = Example.placed(examples[30].key, [[1, 2], [3, 4]])
    path = tmp_path / "o.csv"
    if layout in ("csv", "dlc"):
        export_set(images.subset(examples), path, layout)
    else:
        export_set(images.subset(examples), tmp_path / "o.slp")
        sleap_io.save_csv(sleap_io.load_slp(tmp_path / "o.slp"), path, format=layout)
    by_rows = list(open_set(path))
    if layout == "csv":
        assert by_rows[20:31] == examples[20:31]
    monkeypatch.setattr(tables, "LONG_TABLE_BYTES", 2000)
    monkeypatch.setattr(tables, "_CHUNK_CELLS", 500)
    monkeypatch.setattr("workbench.api.AnnotationFile.rows", None)  # so it cannot fall back on them
    assert list(open_set(path)) == by_rows


def test_a_long_table_that_is_irregular_is_read_row_by_row(tmp_path, monkeypatch):
    export_set(tracks(tmp_path, 40, likelihood=(0.875, 0.25)), path := tmp_path / "o.csv")
    expected = {each.key: each for each in open_set(path)}
    header, *rows = path.read_text().splitlines(keepends=True)
    monkeypatch.setattr(tables, "LONG_TABLE_BYTES", 2000)
    for text in ("".join(sorted(rows)), "".join(rows).replace("49.5", '"49,5"')):
        assert {each.key: each for each in open_set(write(path, header + text))} == expected


def test_tracks_are_imported_under_a_persons_points_and_keep_the_projects_scale(tmp_path):
    export_set(tracks(tmp_path, 4, likelihood=(0.875, 0.25)), tmp_path / "o.h5")
    blanks = [replace(Example.blank(Key("a.tif", frame), 3), scale=0.5) for frame in range(3)]
    mine = Example.blank(Key("a.tif", 3, "ann"), 3).with_points(0, (7, 8), State.PLACED)
    before = ImageSet(tmp_path, Scheme(names=("q", "r", "s")), (*blanks, mine))
    with closing(Project.create(tmp_path / "landmarks.aamproj", before)) as project:
        change = plan_import(project, open_set(tmp_path / "o.h5")).replacing
        project.apply(change)
        assert project.scheme.names == ("q", "r", "s", "p")
        assert list(project.examples) == [
            Key("a.tif", frame, name) for frame in range(4) for name in ("ann", "bob")
        ]
        assert [each.scale for each in project.examples.values()] == [0.5] * 6 + [None] * 2
        np.testing.assert_array_equal(project.examples[mine.key].likelihoods, [1, np.nan, np.nan, 0.875])
        np.testing.assert_array_equal(
            project.examples[Key("a.tif", 2, "bob")].likelihoods, [0.25, np.nan, np.nan, 0.875]
        )
        assert plan_import(project, open_set(tmp_path / "o.h5")).replacing.empty
        project.apply(change.inverse())
        assert list(project.examples.values()) == list(before)


def test_a_folder_merges_two_copies_of_its_tracks_with_a_persons_points(tmp_path):
    images = tracks(tmp_path, 4, likelihood=(0.875, 0.25))
    for name, format in (("o.h5", None), ("o.csv", "dlc")):
        export_set(images, tmp_path / name, format)
    mine = Example.blank(images[4].key, 2).with_points(0, (7, 8), State.PLACED)
    export_set(images.subset([mine]), tmp_path / "mine.csv")
    merged = open_set(tmp_path)
    assert [each.key for each in merged] == [each.key for each in images]
    assert (merged[4].points[0].tolist(), merged[4].likelihoods.tolist()) == ([7, 8], [1, 0.25])
    assert merged[5] == images[5]

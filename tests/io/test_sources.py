import numpy as np
import pytest

from tests.files import HEADER, draw, leaves, table, write, xy
from tests.systems import needs_links
from workbench import WorkbenchError, open_set
from workbench.api import Contour, Key, Scheme
from workbench.io.parsing import load_scheme, save_scheme
from workbench.io.read.side_tables import read_labels, read_points
from workbench.io.read.sources import list_images
from workbench.io.write.export import export_set

SCHEME = Scheme(names=("tip", "base", "side"))
FITS = "image,landmark,x,y,state\n" + "".join(
    f"{image},{name},7,7,proposed\n" for image in ("a.png", "b.png") for name in SCHEME.names
)


def test_a_folder_gives_every_image_and_writes_nothing(tmp_path):
    draw(tmp_path, "10.png", "2.png", "sub/2.png")
    write(tmp_path / "sub/points.csv", table("2.png"))
    for name, text in {
        "notes.csv": "a,b\n1,2\n",
        "x.json": "{",
        "x.xml": "<a/>",
        "README.txt": "Hello",
    }.items():
        write(tmp_path / name, text)
    write(tmp_path / "aligned.csv", HEADER + "2.png,p,0.1,0.2\n2.png,q,0.3,0.4\n")
    before = sorted(tmp_path.rglob("*"))
    assert [(each.key.image, each.finished) for each in open_set(tmp_path)] == [
        ("2.png", False),
        ("10.png", False),
        ("sub/2.png", True),
    ]
    assert len(open_set(tmp_path / "sub/points.csv")) == 1
    assert sorted(tmp_path.rglob("*")) == before


def test_nothing_to_open(tmp_path):
    with pytest.raises(WorkbenchError, match="holds no images"):
        open_set(tmp_path)
    with pytest.raises(WorkbenchError, match="does not exist"):
        open_set(tmp_path / "gone")
    with pytest.raises(WorkbenchError, match="option exif"):
        open_set(tmp_path, exif="sideways")


@pytest.mark.parametrize("name", ["fits.csv", "z.csv"])
def test_proposals_never_win_over_a_persons_points(tmp_path, name):
    draw(tmp_path, "a.png", "b.png")
    write(tmp_path / "landmarks.csv", table("a.png"))
    write(tmp_path / name, FITS)
    a, b = open_set(tmp_path)
    assert (xy(a)[0], a.finished, xy(b)[0], b.trainable) == ((10, 20), True, (7, 7), False)


def test_exports_beside_their_source_merge(tmp_path):
    images = leaves(tmp_path)
    for name in ("z.csv", "a.tps", "a.xml", "a.json"):
        export_set(images, tmp_path / name)
    export_set(images, tmp_path, "pts")
    merged = open_set(tmp_path)
    assert merged.scheme == images.scheme
    assert [(each.key, xy(each)) for each in merged] == [(each.key, xy(each)) for each in images]


def test_a_true_conflict_names_both_files(tmp_path):
    draw(tmp_path, "a.png")
    write(tmp_path / "ann.csv", table("a.png"))
    write(tmp_path / "bob.csv", table("a.png", x=11))
    with pytest.raises(WorkbenchError, match=r"ann\.csv and bob\.csv disagree on landmark 'tip' of a\.png"):
        open_set(tmp_path)


def test_the_odd_one_among_files_of_one_image_is_reported(tmp_path):
    for name, count in (("a", 4), ("b", 3), ("c", 3)):
        draw(tmp_path, f"images/{name}.png")
        write(tmp_path / f"points/{name}.pts", f"n_points: {count}\n{{\n" + "5 6\n" * count + "}")
    with pytest.raises(WorkbenchError, match=r"a\.pts has 4 points, not the 3 .*--skip-bad"):
        open_set(tmp_path)
    assert [each.finished for each in open_set(tmp_path, skip_bad=True)] == [False, True, True]


def test_points_never_move_to_a_namesake_in_another_folder(tmp_path, caplog):
    draw(tmp_path, "left/1.png", "right/1.png")
    assert open_set(write(tmp_path / "t.csv", table("gone/1.png")))[0].key.image == "gone/1.png"
    assert "absent" in caplog.text
    assert open_set(write(tmp_path / "t.csv", table("C:\\old\\right\\1.png")))[0].key.image == "right/1.png"
    with pytest.raises(WorkbenchError, match=r"could be left/1\.png or right/1\.png"):
        open_set(write(tmp_path / "t.csv", table("1.png")))
    draw(tmp_path, "2.png")
    with pytest.raises(WorkbenchError, match="several names that lead to"):
        open_set(write(tmp_path / "t.csv", table("C:/one/2.png", "C:/other/2.png")))


def test_a_scheme_beside_the_table_is_read(tmp_path):
    scheme = Scheme(
        names=SCHEME.names, paths=(Contour(landmarks=("tip", "base")),), mirror_pairs=(("tip", "side"),)
    )
    save_scheme(scheme, tmp_path / "t.scheme.json")
    assert open_set(write(tmp_path / "t.csv", table("a.png"))).scheme == scheme
    with pytest.raises(WorkbenchError, match=r"bad\.json"):
        load_scheme(write(tmp_path / "bad.json", "[1"))


@pytest.mark.parametrize("is_linked", [False, pytest.param(True, marks=needs_links)])
def test_starts_and_pins(tmp_path, is_linked):
    draw(tmp_path, "store/x.png" if is_linked else "images/a.png", "images/b.png", "images/c.png")
    if is_linked:
        (tmp_path / "images/a.png").symlink_to(tmp_path / "store/x.png")
    write(tmp_path / "images/start.csv", table("a.png"))
    a, b, _ = paths = list_images([tmp_path / "images"])
    rows = "a.png,side,1,2,\nimages/b.png,base,3,4,p\nimages/b.png,tip,5,6,q\nother.png,tip,7,8,\n"
    found = read_points(write(tmp_path / "pins.csv", "image,landmark,x,y,object\n" + rows), SCHEME, paths)
    assert {place: [xy(each) for each in examples] for place, examples in found.items()} == {
        (a, 0): [[None, None, (1, 2)]],
        (b, 0): [[None, (3, 4), None], [(5, 6), None, None]],
    }
    assert np.count_nonzero(found[a, 0][0].states) == 1
    with pytest.raises(WorkbenchError, match=r"line 2.*'nose', which is not in the model"):
        read_points(write(tmp_path / "pins.csv", HEADER + "a.png,nose,1,2\n"), SCHEME, paths)
    with pytest.raises(WorkbenchError, match="none of the images"):
        read_points(write(tmp_path / "pins.csv", table("other.png")), SCHEME, paths)
    assert read_points(write(tmp_path / "pins.csv", HEADER), SCHEME, paths) == {}


def test_labels(tmp_path, caplog):
    images = leaves(tmp_path / "images")
    labels = read_labels(write(tmp_path / "t.csv", "Species;Image\noak;a\nash;é b.jpg\nelm;c.png\n"), images)
    assert labels == {Key("a.png"): {"Species": "oak"}, Key("sub/é b.jpg"): {"Species": "ash"}}
    assert "'c.png'" in caplog.text

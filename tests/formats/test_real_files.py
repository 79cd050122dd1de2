"""Files from other tools' repositories, on blank images."""

import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.files import draw, xy
from workbench import WorkbenchError, open_set
from workbench.api import ReadOptions, State
from workbench.io.read.sources import read_annotations
from workbench.io.write.export import export_set

HEIGHT = 4000
# The examples, their landmarks and the first point.
OPENED = {
    "coco/test_300w.json": (2, 68, (268, 398.882)),
    "coco/test_animalpose.json": (2, 20, (117, 95)),
    "dlc_csv/CollectedData_Mackenzie.csv": (55, 5, (185.2517, 610.3623)),
    "dlc_csv/CollectedData_Daniel.csv": (30, 4, (921.5828, 340.6427)),
    "dlib_xml/training_with_face_landmarks.xml": (18, 68, (201, 107)),
    "imagej_csv/Results.csv": (116, 4, (21.521, 265.428)),
    "ljson/lenna_v2.ljson": (1, 68, (200.5345, 268.6207)),
    "ljson/lenna_v3.ljson": (1, 68, (200.5345, 268.6207)),
    "pts/300vw_000731.pts": (1, 68, (353.3268, 276.1702)),
    "pts/tongue.pts": (1, 19, (323.77, 672.85)),
    "tps/bee_wings.TPS": (443, 9, (5184, HEIGHT - 363)),
    "tps/ktch_variables.tps": (1, 1, (150, HEIGHT - 250)),
    "wide_csv/mlmorph_wings.csv": (58, 12, (290, 108)),
}
REFUSED = {
    "ljson/bunny_no_nose_v1.ljson": "3-D",
    "tps/phacops_3d.tps": "3-D",
    "long_csv/mosquito_wings.csv": "not pixels|names no images",
    "tps/trilobite_curves_first5.tps": "names no images",
    "wide_csv/bee_subset_LM.csv": "not pixels",
}


def with_images(source, folder):
    path = folder / source.name
    shutil.copyfile(source, path)
    names = set(re.findall(r"(?i)\w[\w ()-]*\.(?:png|jpe?g)", path.read_text("latin-1")))
    if source.name == "Results.csv":
        names = {f"img{number}.png" for number in range(116)}
    if source.suffix == ".json":
        for image in json.loads(path.read_text())["images"]:
            draw(folder, image["file_name"], size=(image["width"], image["height"]))
        return path
    if source.suffix == ".xml":
        for image in ElementTree.parse(path).iter("image"):
            draw(folder, image.get("file"), size=(int(image.get("width")), int(image.get("height"))))
        return path
    first, *others = names or [f"{path.stem}.png"]
    draw(folder, first, size=(1000, HEIGHT))
    for name in others:
        shutil.copyfile(folder / first, folder / name)
    return path


@pytest.mark.parametrize("name", OPENED)
def test_opens_and_survives_the_native_table(shared, tmp_path, name):
    reading = read_annotations(with_images(shared / "formats" / name, tmp_path), ReadOptions())
    images = reading.images
    count = len({example.key.image for example in images}) if "Daniel" in name else len(images)
    assert (count, len(images.scheme), xy(images[0])[0]) == OPENED[name]
    assert all(images.path(example.key).exists() for example in images)
    assert list(map(str, reading.problems)) == (
        ["bee_wings.TPS, line 3178: UCSB_IZC00055354_L.JPG has 8 points, not 9."] if "bee" in name else []
    )
    export_set(images, tmp_path / "out.csv")
    back = open_set(tmp_path / "out.csv")
    for before, after in zip(images.subset(each for each in images if each.states.any()), back, strict=True):
        assert (before.key, before.labels, before.scale, xy(before)) == (
            after.key,
            after.labels,
            after.scale,
            xy(after),
        )


@pytest.mark.parametrize("name", REFUSED)
def test_is_refused_by_cause(shared, tmp_path, name):
    with pytest.raises(WorkbenchError, match=REFUSED[name]):
        open_set(with_images(shared / "formats" / name, tmp_path), skip_bad=True)


def test_the_wings_agree_as_tps_and_as_a_flipped_wide_table(shared):
    tps = open_set(shared / "data/wings/wings.tps")
    wide = open_set(shared / "formats/wide_csv/mlmorph_wings.csv", flip_y=True, images=str(tps.root))
    assert xy(tps[0])[0] == (290, 372)
    assert [(each.key, xy(each)) for each in tps] == [(each.key, xy(each)) for each in wide]


def test_the_imm_faces_have_their_paths(shared):
    faces = open_set(shared / "data/imm")
    assert (len(faces.annotated()), len(faces.scheme)) == (240, 58)
    assert [path.closed for path in faces.scheme.paths] == [False, True, True, False, False, True, False]
    np.testing.assert_allclose(faces[0].points[0], (307.574, 228.887), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "counts", "state"),
    [
        ("data/flies/clip.slp", (3000, 13, 12), State.PLACED),
        ("formats/slp/clip.predictions.slp", (2948, 2, 1), State.PROPOSED),
    ],
)
def test_the_flies_open_with_their_video_and_both_tracks(shared, name, counts, state):
    flies = open_set(shared / name, images="" if "flies" in name else shared / "data/flies")
    assert {each.key[::2] for each in flies} == {("clip.mp4", "female"), ("clip.mp4", "male")}
    assert (len(flies), len(flies.scheme), len(flies.scheme.edges())) == counts
    assert flies[0].states[0] == state
    assert flies.pixels(flies[-1]).shape[:2] == (1024, 1024)


@pytest.mark.parametrize(("name", "frames"), [("minimal_instance.slp", 1), ("dance.mp4.labels.slp", 450)])
def test_sleap_projects_whose_videos_are_absent(shared, name, frames):
    assert len({each.key.frame for each in open_set(shared / "formats/slp" / name)}) == frames


def test_deeplabcuts_store_agrees_with_its_table_and_has_the_skeleton(shared):
    store = open_set(shared / "formats/dlc_h5/CollectedData_Mackenzie.h5")
    table = open_set(shared / "formats/dlc_csv/CollectedData_Mackenzie.csv")
    assert [(each.key, xy(each)) for each in store] == [(each.key, xy(each)) for each in table]
    assert store.scheme.edges().tolist() == [[0, 1], [3, 4]]

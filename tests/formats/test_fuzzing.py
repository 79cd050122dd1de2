"""Whatever a file holds, reading it gives a result or a sentence."""

import os
import pickle
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.files import draw, stack, write
from tests.formats.test_likelihood import SCORED
from tests.formats.test_misplacing import DLC, NETWORK
from tests.formats.test_other_tools import appendable_store, selection
from tests.formats.test_reading import CLEAN, POINTS
from workbench import WorkbenchError, open_set
from workbench.errors import PluginError

RUNS = int(os.environ.get("AAM_WORKBENCH_FUZZ", "25"))
AWKWARD = [
    *'\n,;\t"{}[]<>/\\=#-.\x00²é ',
    *(
        "",
        "0",
        "1",
        "-1",
        "1e999",
        "nan",
        "null",
        "true",
        "9" * 30,
        "9" * 5000,
        "1,234",
        "..",
        "../x",
        "[]",
        "{}",
    ),
    *("x", "y", "z", "frame", "state", "image", "LM=", "POINTS=2", "a.png", "C:\\", "\\ud800"),
]
EDITS = st.lists(
    st.tuples(st.integers(0, 999), st.sampled_from(AWKWARD) | st.text(max_size=3)), min_size=1, max_size=4
)


# Files that speak for others, and what they need beside them.
PROJECTS = {
    "config.yaml": "scorer: s\nvideo_sets:\n  v.mp4: {crop: 0}\nbodyparts:\n- p\n- q\nskeleton: [[p, q]]\n",
    "data.yaml": "path: .\nkpt_shape: [3, 3]\nnames: {0: leaf}\nflip_idx: [1, 0, 2]\nskeleton: [[0, 1]]\n"
    "kpt_names:\n  0: [p, q, r]\n",
}
BESIDE = {"labeled-data/clip/CollectedData_s.csv": CLEAN["dlc.csv"], "labels/a.txt": CLEAN["yolo/a.txt"]}
TASKS = (
    "<annotations><meta><project><tasks><task><id>1</id><size>1</size><source>a.png</source></task>"
    "<task><id>2</id><size>1</size><frame_filter>step=2</frame_filter><source>b.mp4</source></task></tasks></project>"
    '</meta><track id="0" task_id="1"><points frame="0" points="10,20;30,40"/></track></annotations>'
)
SEQUENCE = " ,Label,X,Y,Slice\n1,seq:a,10,20,1\n2,seq:a,30,40,1\n"
TEXTS = CLEAN | PROJECTS | {"tasks.xml": TASKS, "sequence.csv": SEQUENCE}


def prepare(path):
    """Put beside a file what it refers to."""
    draw(path.parent, "a.png")
    for name, text in BESIDE.items() if path.name in PROJECTS else ():
        write(path.parent / name, text)
    return path


def edited(text, edits):
    """The text with some of its words and marks replaced."""
    tokens = re.findall(r"[\w.]+|\W", text)
    for place, replacement in edits:
        tokens[place % len(tokens)] = replacement
    return "".join(tokens)


def check_reading(path, skip_bad=False):
    """A file gives sound examples, or a sentence that names it."""
    try:
        images = open_set(path, skip_bad=skip_bad)
    except WorkbenchError as error:
        assert not isinstance(error, PluginError)  # which is how a parser's own crash is reported
        assert any(Path(name).name in str(error) for name in (path, *BESIDE))
    else:
        for example in images:
            assert len(example.points) == len(images.scheme)
            assert np.isfinite(example.points[example.confirmed]).all()


@pytest.mark.parametrize("name", TEXTS)
def test_a_damaged_file(tmp_path, name):
    path = prepare(tmp_path / name)
    assert open_set(write(path, TEXTS[name]))[0].confirmed.any()

    @settings(max_examples=RUNS)
    @given(EDITS, st.booleans())
    def check(edits, skip_bad):
        check_reading(write(path, edited(TEXTS[name], edits)), skip_bad)

    check()


def test_a_damaged_selection(tmp_path):
    path = prepare(tmp_path / "a.roi")
    sound = selection(POINTS, "a").tobytes()

    @settings(max_examples=4 * RUNS)
    @given(st.dictionaries(st.integers(0, len(sound) - 1), st.integers(0, 255), min_size=1, max_size=4))
    def check(edits):
        check_reading(write(path, bytes(edits.get(place, byte) for place, byte in enumerate(sound))))

    check()


def test_damaged_headings_in_a_store(tmp_path):
    path = prepare(tmp_path / "aDLC_n.h5")
    word = st.sampled_from(["x", "y", "z", "likelihood", "p", "", 1, None])

    @settings(max_examples=RUNS)
    @given(st.lists(st.lists(word, min_size=2, max_size=4).map(tuple), min_size=2, max_size=4))
    def check(headings):
        check_reading(appendable_store(path, headings))

    check()


def test_a_damaged_record_of_a_crop(tmp_path):
    stack(tmp_path / "a.tif")
    path = write(tmp_path / f"a{NETWORK}.csv", DLC.format(NETWORK, 1))
    sound = pickle.dumps({"data": {"cropping": True, "cropping_parameters": [np.int64(1), 9, 2.5, 9]}})

    @settings(max_examples=2 * RUNS)
    @given(st.dictionaries(st.integers(0, len(sound) - 1), st.integers(0, 255), min_size=1, max_size=3))
    def check(edits):
        damaged = bytes(edits.get(place, byte) for place, byte in enumerate(sound))
        write(tmp_path / f"a{NETWORK}_meta.pickle", damaged)
        check_reading(path)

    check()


def test_odd_arrays_in_sleaps_analysis_file(tmp_path):
    path = prepare(tmp_path / "a.analysis.h5")
    sound = {
        "tracks": np.full((1, 2, 2, 1), 50.0),
        "point_scores": np.ones((1, 2, 1)),
        "node_names": [b"p", b"q"],
        "track_names": [b"ann"],
        "edge_inds": [[0, 1]],
        "video_path": b"a.png",
    }
    odd = st.sampled_from(
        [*sound.values(), [], 7, [b"p", b"p"], [[0, 9]], np.full((1, 2, 2, 1), np.inf), [b"\xff"]]
    )

    @settings(max_examples=2 * RUNS)
    @given(st.dictionaries(st.sampled_from(list(sound)), odd, max_size=2))
    def check(edits):
        with h5py.File(path, "w") as store:
            store.update(sound | edits)
        check_reading(path)

    check()


@pytest.mark.parametrize("text", [SCORED["native.csv"], SCORED["nodes.csv"], DLC.format(NETWORK, 0)])
def test_a_damaged_long_table(tmp_path, monkeypatch, text):
    path = prepare(tmp_path / "a.csv")
    text = text.replace("image,", "image,frame,").replace("a.png,", "a.png,0,")
    monkeypatch.setattr("workbench.data.tables.LONG_TABLE_BYTES", len(text) - 9)

    @settings(max_examples=RUNS)
    @given(EDITS)
    def check(edits):
        check_reading(write(path, edited(text, edits)))

    check()

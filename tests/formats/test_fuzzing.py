"""Whatever a file holds, reading it gives a result or a sentence."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.files import draw, write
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
TEXTS = CLEAN | PROJECTS


def prepare(path):
    """Put beside a file what it refers to."""
    draw(path.parent, "a.png")
    for name, text in BESIDE.items() if path.name in PROJECTS else ():
        write(path.parent / name, text)
    return path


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
        tokens = re.findall(r"[\w.]+|\W", TEXTS[name])
        for place, text in edits:
            tokens[place % len(tokens)] = text
        check_reading(write(path, "".join(tokens)), skip_bad)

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

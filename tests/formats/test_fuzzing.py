"""Whatever a file holds, reading it gives a result or a sentence."""

import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.files import draw, write
from tests.formats.test_reading import CLEAN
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


@pytest.mark.parametrize("name", CLEAN)
def test_a_damaged_file(tmp_path, name):
    draw((tmp_path / name).parent, "a.png")

    @settings(max_examples=RUNS)
    @given(EDITS, st.booleans())
    def check(edits, skip_bad):
        tokens = re.findall(r"[\w.]+|\W", CLEAN[name])
        for place, text in edits:
            tokens[place % len(tokens)] = text
        try:
            images = open_set(write(tmp_path / name, "".join(tokens)), skip_bad=skip_bad)
        except WorkbenchError as error:
            assert not isinstance(error, PluginError)  # which is how a parser's own crash is reported
            assert (tmp_path / name).name in str(error)
        else:
            assert all(len(each.points) == len(images.scheme) for each in images)

    check()

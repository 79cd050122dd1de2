"""Files that writers name after users' images can be made, and told apart, on Windows."""

from pathlib import PureWindowsPath

import pytest

from tests.files import stack
from workbench import open_set
from workbench.api import Example, ImageSet, Key, Scheme, file_names
from workbench.io.write.export import export_set


def test_awkward_names():
    texts = ["aux", "Nul.1", "day 1.", 'a<b>:"c"|?*', "Day", "day", "é", "e\u0301", "auxin"]
    assert file_names(texts) == [
        "aux_",
        "Nul_.1",
        "day 1_",
        "a_b___c____",
        "Day",
        "day_2",
        "é",
        "e\u0301_2",
        "auxin",
    ]


@pytest.mark.parametrize(("name", "format"), [("o", "yolo"), ("o", "dlc-project"), ("o/t.tps", "tps")])
def test_the_frames_of_videos_whose_names_differ_only_in_case_or_end_in_a_dot(tmp_path, name, format):
    videos = ["1/Day.tif", "2/day.tif", "3/day..tif"]
    for video in videos:
        stack(tmp_path / video, 2)
    examples = tuple(Example.placed(Key(video, 1), [(5, 6), (70, 80)]) for video in videos)
    (tmp_path / "o").mkdir()
    export_set(ImageSet(tmp_path, Scheme.numbered(2), examples), tmp_path / name, format)
    written = list((tmp_path / "o").rglob("*"))
    assert len(set(map(PureWindowsPath, written))) == len(written)
    assert not any(path.name.endswith(".") for path in written)
    assert len(open_set(tmp_path / name).annotated()) == 3

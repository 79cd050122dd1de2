import os
import subprocess
import sys

import pytest

from workbench.data.files import replacing

KILLED = """
import os, pathlib, sys
from workbench.data.files import replacing
with replacing(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half")
    os._exit(1)
"""


def test_the_next_write_clears_what_a_kill_left(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a.csv"], check=False)
    assert len(list(tmp_path.glob(".writing-*"))) == 1
    with replacing(tmp_path / "b.csv") as first, replacing(tmp_path / "c.csv") as second:
        first.write_text("a write under way is left alone")
        second.write_text("c")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.csv", "c.csv"]


def test_another_computers_draft_goes_only_when_it_is_old(tmp_path):
    for name in (".writing-00000000-7-old", ".writing-00000000-999999999-new", ".writing-projects"):
        (tmp_path / name).mkdir()
        if not name.endswith("new"):
            os.utime(tmp_path / name, (0, 0))
    with replacing(tmp_path / "a.csv") as draft:
        draft.write_text("a")
    assert {path.name for path in tmp_path.glob(".*")} == {
        ".writing-00000000-999999999-new",
        ".writing-projects",
    }


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions")
def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (tmp_path / "a.csv").touch()
    (tmp_path / "a.csv").chmod(0o660)
    with replacing(tmp_path / "a.csv") as draft:
        draft.write_text("new")
    assert (tmp_path / "a.csv").stat().st_mode & 0o777 == 0o660

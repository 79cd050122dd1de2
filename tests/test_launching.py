"""Starting the product: from a clone, and with its output redirected."""

import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from scripts import launch


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A clone whose environment is made by a stand-in. Gives the stand-ins for pip and for the last program."""
    (tmp_path / "pyproject.toml").write_text("first")
    environment = tmp_path / ".venv"
    environment.mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(launch, "ROOT", tmp_path)
    monkeypatch.setattr(launch, "ENVIRONMENT", environment)
    monkeypatch.setattr(launch, "PYTHON", environment / "python")
    monkeypatch.setattr(launch.venv, "create", lambda *_, **__: launch.PYTHON.touch())
    monkeypatch.setattr(launch.subprocess, "call", Mock(return_value=0))
    monkeypatch.setattr(launch, "hand_over", Mock())
    return launch.subprocess.call, launch.hand_over


def test_packages_are_installed_only_when_their_list_has_changed(clone):
    pip, program = clone
    launch.main(["open", "my wings"])
    launch.main([])
    assert pip.call_count == 1
    assert program.call_args_list[0].args[0][-3:] == ["workbench", "open", "my wings"]
    (launch.ROOT / "pyproject.toml").write_text("second")
    launch.main([])
    assert pip.call_count == 2


def test_a_failed_installation_is_tried_again(clone):
    pip, program = clone
    pip.return_value = 1
    with pytest.raises(SystemExit, match="could not be installed"):
        launch.main(["test"])
    pip.return_value = 0
    launch.main(["test", "-k", "wing"])
    assert pip.call_count == 2
    assert pip.call_args.args[0][-1].endswith("[dev]")
    program.assert_called_once_with(["-m", "pytest", "-k", "wing"])


def test_redirected_output_holds_any_label(spot_folder):
    table = spot_folder / "landmarks.csv"
    table.write_text(table.read_text().replace("odd", "♀").replace("even", "♂"), encoding="utf-8")
    command = [sys.executable, "-m", "workbench", "analyse", table, "groups", "--set", "label=kind"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "♀" in done.stdout.decode()

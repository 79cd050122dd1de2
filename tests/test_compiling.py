"""The rehearsal that compiles the kernels ahead. A benchmark shows that it leaves none out."""

import subprocess
from unittest.mock import Mock

import pytest

from workbench import compiling


@pytest.fixture
def started(monkeypatch, tmp_path):
    """Stands in for `Popen`, on a machine that has not rehearsed."""
    monkeypatch.delenv(compiling.SETTING)
    monkeypatch.setattr(compiling, "stamp", lambda: tmp_path / "stamp")
    monkeypatch.setattr(subprocess, "Popen", Mock())
    return subprocess.Popen


def test_it_is_started_until_it_has_succeeded(started, monkeypatch):
    assert compiling.compile_ahead.__wrapped__()
    assert started.call_args.args[0][1:] == ["-P", "-m", "workbench.compiling"]
    monkeypatch.setattr("psutil.Process.nice", lower_priority := Mock())
    compiling.main()
    lower_priority.assert_called_once()
    assert compiling.compile_ahead.__wrapped__() is None


def test_the_window_opens_where_no_process_can_be_started(started):
    started.side_effect = PermissionError
    assert compiling.compile_ahead.__wrapped__() is None


def test_a_setting_switches_it_off(started, monkeypatch):
    monkeypatch.setenv(compiling.SETTING, "0")
    compiling.compile_ahead.__wrapped__()
    started.assert_not_called()

"""What Windows alone refuses: files that are open, certain names, and long paths."""

import errno
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.systems import needs_windows
from workbench import WorkbenchError, open_set
from workbench.data import files
from workbench.io.outputs import check_output
from workbench.io.write.export import export_set


@pytest.fixture
def as_on_windows(monkeypatch):
    monkeypatch.setattr(files, "_ON_WINDOWS", True)


def check(path):
    check_output(path, (), overwrite=True, is_earlier=bool)


@contextmanager
def held_as_excel_holds(path):
    """Others may read the file, and may neither write nor move it."""
    import _winapi

    share_reading = 1
    handle = _winapi.CreateFile(
        str(path), _winapi.GENERIC_READ, share_reading, 0, _winapi.OPEN_EXISTING, 0, 0
    )
    try:
        yield
    finally:
        _winapi.CloseHandle(handle)


@needs_windows
def test_an_output_that_is_open_in_excel_is_refused_before_the_work(tmp_path):
    (path := tmp_path / "fits.csv").write_text("earlier")
    with (
        held_as_excel_holds(path),
        pytest.raises(WorkbenchError, match=r"fits\.csv is open in another program"),
    ):
        check(path)
    check(path)


@needs_windows
def test_one_open_file_keeps_a_whole_folder_as_it_was(spot_folder, tmp_path):
    images = open_set(spot_folder / "landmarks.csv")
    export_set(images, tmp_path / "points", "pts")
    paths = sorted((tmp_path / "points").iterdir())
    for path in paths:
        path.write_text("earlier")
    with held_as_excel_holds(paths[-1]), pytest.raises(WorkbenchError, match="is open in another program"):
        export_set(images, tmp_path / "points", "pts", overwrite=True)
    assert [path.read_text() for path in paths] == ["earlier"] * 5


@needs_windows
def test_a_file_that_is_opened_during_the_work_is_named_and_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_PAUSES", (0.01,))
    (path := tmp_path / "fits.csv").write_text("earlier")
    refused = pytest.raises(WorkbenchError, match=r"fits\.csv is open in another program")
    with held_as_excel_holds(path), refused, files.replacing(path) as draft:
        draft.write_text("new")
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


@needs_windows
def test_a_draft_that_a_virus_scanner_holds_for_a_moment_is_moved_after_it(tmp_path, monkeypatch):
    with files.replacing(tmp_path / "fits.csv") as draft:
        draft.write_text("new")
        scanned = draft.open()
        monkeypatch.setattr(files.time, "sleep", lambda _: scanned.close())
    assert scanned.closed
    assert (tmp_path / "fits.csv").read_text() == "new"


@pytest.mark.parametrize(
    ("name", "allowed"),
    [("aux.csv", "aux_.csv"), ("fits 12:30.csv", "fits 12_30.csv"), ("why?.csv", "why_.csv")],
)
def test_a_name_that_windows_forbids_is_refused_with_one_that_it_allows(
    tmp_path, as_on_windows, name, allowed
):
    with pytest.raises(WorkbenchError, match=f"does not allow the name .*; {allowed} would do"):
        check(tmp_path / name)
    check(tmp_path / allowed)
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_only_seems_writable_is_refused_before_the_work(tmp_path, monkeypatch):
    def deny(path, *_):
        raise PermissionError(errno.EACCES, "Access is denied", path)

    monkeypatch.setattr(os, "mkdir", deny)
    with pytest.raises(WorkbenchError, match="cannot be written: Access is denied"):
        check(tmp_path / "fits.csv")


def test_a_path_that_is_too_long_is_called_that(tmp_path, as_on_windows, monkeypatch):
    def refuse(path):
        raise FileNotFoundError(errno.ENOENT, "No such file or directory", str(path))

    monkeypatch.setattr(Path, "touch", refuse)
    with pytest.raises(WorkbenchError, match="too long for Windows"):
        check(tmp_path / f"{'a' * (250 - len(str(tmp_path)))}.csv")

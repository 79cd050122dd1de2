import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

from tests.data.killing import kill_while_editing
from tests.files import draw, write
from workbench import WorkbenchError
from workbench.api import Contour, Example, ImageSet, Key, Scheme, State
from workbench.data.database import ReadOnlyError, file_uri
from workbench.data.history import Change
from workbench.data.project import FILE_NAME, Project

SCHEME = Scheme(
    names=("tip", "left", "right", "base", "notch"),
    paths=(Contour(landmarks=("tip", "left", "right"), closed=True, name="blade"),),
    mirror_pairs=(("left", "right"),),
)
A, B = Key("2.png"), Key("10.png")
FULL = Example(
    Key("é/stack.tif", 3, "left wing"),
    [[1.25, 2], [3, 4], [5, 6], [np.nan] * 2, [np.nan] * 2],
    [State.PLACED, State.PROPOSED, State.ACCEPTED, State.MISSING, State.UNPLACED],
    labels={"species": "chêne"},
    scale=0.02,
    unit="mm",
    mirrored=True,
    curves=(((1.0, 2.0), (3.5, 4.0)),),
    doubt=0.5,
)
EXAMPLES = (Example.blank(A, 5), Example.blank(B, 5), FULL)


@pytest.fixture
def project(tmp_path):
    draw(tmp_path / "leaves", A.image, B.image)
    images = ImageSet(tmp_path / "leaves", SCHEME, EXAMPLES[::-1])
    with closing(Project.create(images.root / FILE_NAME, images)) as project:
        yield project


def place(project, key, point=(7, 8), state=State.PLACED):
    before = project.examples[key]
    return Change("Place", {key: (before, before.with_points(0, point, state))})


def rename(project, names):
    scheme = project.scheme.with_landmarks(names)
    order = scheme.positions_in(project.scheme)
    examples = {key: (each, each.rearranged(order)) for key, each in project.examples.items()}
    return Change("Edit the scheme", examples, (project.scheme, scheme))


def saved(path):
    with closing(Project(path)) as project:
        return project.scheme, tuple(project.examples.values())


def shown(project):
    return project.scheme, tuple(project.image_set())


def test_every_field_is_kept_in_natural_order(project):
    assert saved(project.path) == (SCHEME, EXAMPLES)


def test_a_version_1_project_always_opens(tmp_path):
    path = shutil.copy(Path(__file__).with_name("version-1.aamproj"), tmp_path)
    assert saved(path) == (SCHEME, EXAMPLES)
    with closing(Project(path)) as project:
        assert (project.root, project.fetch("note")) == (tmp_path, b"kept")


def version(path):
    with closing(sqlite3.connect(path)) as sql:
        return sql.execute("PRAGMA user_version").fetchone()[0]


def test_a_version_1_project_is_migrated_by_its_first_edit(tmp_path):
    original = Path(__file__).with_name("version-1.aamproj")
    path = Path(shutil.copy(original, tmp_path))
    saved(path)
    assert path.read_bytes() == original.read_bytes()
    richer = replace(FULL, aspect=1.5, foreign={"coco": '{"id": 7}'})
    with closing(Project(path)) as project:
        project.check_writable()
        with pytest.raises(WorkbenchError, match="follow the scheme"):
            project.apply(Change("Spoil", {FULL.key: (FULL, Example.blank(FULL.key, 2))}))
        assert version(path) == 1
        project.apply(Change("Edit", {FULL.key: (FULL, richer)}))
        assert project.fetch("note") == b"kept"
    assert version(path) == 3
    assert saved(path) == (SCHEME, (*EXAMPLES[:2], richer))


def test_a_project_on_a_windows_share_has_a_uri_that_sqlite_takes(project):
    assert file_uri(PureWindowsPath(r"\\server\lab\a b.aamproj")) == "file:////server/lab/a%20b.aamproj"
    assert file_uri(PureWindowsPath(r"C:\lab\a.aamproj")) == "file:///C:/lab/a.aamproj"
    if sys.platform == "linux":  # where //tmp/x is /tmp/x
        share = PureWindowsPath(f"/{project.path}")
        with closing(sqlite3.connect(f"{file_uri(share)}?mode=rw", uri=True)) as sql:
            assert sql.execute("SELECT count(*) FROM examples").fetchone() == (3,)


def test_a_copy_of_a_study_reads_its_own_images(tmp_path):
    draw(tmp_path / "study/img", A.image)
    Project.create(tmp_path / "study" / FILE_NAME, ImageSet(tmp_path / "study/img", SCHEME, EXAMPLES)).close()
    copy = shutil.copytree(tmp_path / "study", tmp_path / "copy")
    with closing(Project(copy / FILE_NAME)) as project:
        assert project.root == copy / "img"
        project.check_writable()
    # Moved alone, even beside another img folder, it keeps to the copy's images.
    draw(tmp_path / "other/img", "unrelated.png")
    with closing(Project((copy / FILE_NAME).rename(tmp_path / "other" / FILE_NAME))) as project:
        assert project.root.samefile(copy / "img")


@pytest.mark.parametrize("doubt", [np.float32(0.5), float("inf"), float("nan")])
def test_any_doubt_can_be_saved_and_edited_again(project, doubt):
    before = project.examples[A]
    project.apply(Change("Propose", {A: (before, before.with_proposal(np.ones((5, 2)), doubt))}))
    project.apply(place(project, A))
    assert saved(project.path) == shown(project)


def test_a_deleted_point_stays_deleted(project):
    project.apply(place(project, FULL.key, (np.nan, np.nan), State.UNPLACED))
    assert np.isnan(saved(project.path)[1][2].points[0]).all()


def test_the_scheme_can_change_after_work_has_begun_and_back(project):
    snapshot = project.image_set()
    project.apply(change := rename(project, ["right", "new", "tip"]))
    assert saved(project.path) == shown(project)
    np.testing.assert_array_equal(project.examples[FULL.key].points, [[5, 6], [np.nan] * 2, [1.25, 2]])
    project.apply(change.inverse())
    assert saved(project.path) == shown(project) == (SCHEME, snapshot.examples)


def test_a_scheme_change_must_bring_its_examples(project):
    with pytest.raises(WorkbenchError, match="would not follow the scheme"):
        project.apply(replace(rename(project, ["tip"]), examples={}))
    assert saved(project.path) == shown(project) == (SCHEME, EXAMPLES)


def test_a_second_window_cannot_overwrite_the_first(project):
    with closing(Project(project.path)) as second:
        project.apply(place(project, A))
        second.apply(place(second, B))
        with pytest.raises(WorkbenchError, match="Another window"):
            second.apply(place(second, A, (9, 9)))
        assert [each.points[0].tolist() for each in second.image_set()[:2]] == [[7, 8], [7, 8]]


def test_a_scheme_change_and_another_windows_edit_exclude_each_other(project):
    with closing(Project(project.path)) as second:
        added = replace(FULL, key=Key("3.png"))
        second.apply(Change("Add", {added.key: (None, added)}))
        with pytest.raises(WorkbenchError, match="Another window"):
            project.apply(rename(project, SCHEME.names[::-1]))
        project.apply(rename(project, SCHEME.names[::-1]))
        with pytest.raises(WorkbenchError, match="Another window"):
            second.apply(place(second, A))
        assert shown(second) == shown(project)


@pytest.mark.parametrize("obstacle", ["query_only = 1", "max_page_count = 1"])
def test_a_read_only_or_full_disk_is_said_and_the_project_can_move(project, tmp_path, obstacle):
    project.store("model", b"weights")
    project._database._sql.execute(f"PRAGMA {obstacle}")
    change = Change("Label", {FULL.key: (FULL, replace(FULL, labels={"note": "x" * 100_000}))})
    with pytest.raises(ReadOnlyError, match="cannot be written"):
        project.apply(change)
    assert saved(project.path) == shown(project) == (SCHEME, EXAMPLES)
    with closing(project.copy_to(tmp_path / "elsewhere.aamproj")) as copy:
        copy.apply(change)
        assert (copy.root, copy.fetch("model")) == (project.root, b"weights")


def test_a_project_is_never_replaced(project):
    with pytest.raises(WorkbenchError, match="exists already"):
        project.copy_to(project.path)


def test_a_moved_folder_still_opens(project, tmp_path):
    project.copy_to(tmp_path / "outside.aamproj").close()
    project.close()
    moved = tmp_path / "moved"
    moved.mkdir()
    for name in ("leaves", "outside.aamproj"):
        (tmp_path / name).rename(moved / name)
    for path in (moved / "leaves" / FILE_NAME, moved / "outside.aamproj"):
        with closing(Project(path)) as reopened:
            assert (reopened.root, reopened.absent_images()) == (moved / "leaves", {FULL.key.image})


def test_an_absent_image_keeps_its_points_and_can_be_relinked(project):
    project.apply(place(project, A))
    (project.root / A.image).unlink()
    assert A.image in project.absent_images()
    project.apply(change := project.relink(A.image, B.image))
    assert A not in project.examples and project.examples[B].points[0].tolist() == [7, 8]
    with pytest.raises(WorkbenchError, match="landmarks of its own"):
        project.relink(FULL.key.image, B.image)
    project.apply(change.inverse())
    assert list(project.examples) == [A, B, FULL.key]


def test_blobs(project):
    for name in ("run/1", "run/2", "run_3"):
        project.store(name, name.encode())
    project.discard("run/1")
    assert (project.stored("run/"), project.stored()) == (["run/2"], ["run/2", "run_3"])
    assert (project.fetch("run/1"), project.fetch("run/2")) == (None, b"run/2")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("PRAGMA user_version = 4", "newer format 4"),
        ("PRAGMA application_id = 0", "is not a project"),
        ("CREATE TRIGGER t AFTER INSERT ON examples BEGIN DELETE FROM examples; END", "damaged"),
        ("UPDATE examples SET states = x'0101090101'", "damaged"),
        ("UPDATE examples SET points = x'00'", "damaged"),
        ("UPDATE examples SET details = '{\"labels\": 1}'", "damaged"),
        ("DELETE FROM settings", "damaged"),
    ],
)
def test_a_newer_or_damaged_project_is_refused(project, damage, message):
    with closing(sqlite3.connect(project.path, isolation_level=None)) as sql:
        sql.execute(damage)
    with pytest.raises(WorkbenchError, match=f"{FILE_NAME}.*{message}"):
        Project(project.path)


def test_another_kind_of_file_is_refused(tmp_path):
    with pytest.raises(WorkbenchError, match="not a database"):
        Project(write(tmp_path / FILE_NAME, "image,landmark,x,y\n" * 20))


def test_a_kill_loses_no_edit_that_was_shown(tmp_path):
    edits, _ = kill_while_editing(tmp_path, 6)
    assert edits >= 6

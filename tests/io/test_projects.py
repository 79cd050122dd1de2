from contextlib import closing, contextmanager
from itertools import permutations

import pytest

from tests.files import HEADER, draw, table, write, xy
from tests.io.test_sources import FITS
from workbench import WorkbenchError, open_set
from workbench.api import Key, ReadOptions, State
from workbench.data.history import Change
from workbench.data.project import FILE_NAME
from workbench.io.projects import ReadOnlyError, mark_imported, open_project, plan_import
from workbench.io.read.sources import read_annotations
from workbench.io.write.export import export_set
from workbench_builtins.formats.native import NativeTable

A, B = Key("a.png"), Key("b.png")


@pytest.fixture
def folder(tmp_path):
    draw(tmp_path / "leaves", "a.png", "b.png")
    write(tmp_path / "leaves/t.csv", table("a.png"))
    return tmp_path / "leaves"


@contextmanager
def opened(*arguments):
    with closing(open_project(*arguments)[0]) as project:
        yield project


def offered(source):
    project, offer = open_project(source)
    project.close()
    return offer


def move(project, key):
    before = project.examples[key]
    project.apply(Change("Move", {key: (before, before.with_points(0, (2, 1), State.PLACED))}))


def importing(project, path, text):
    reading = read_annotations(write(path, text), ReadOptions(), project.image_set())
    return plan_import(project, reading.images).replacing


@pytest.mark.parametrize("order", list(permutations(["", "t.csv", "b.png"])))
def test_no_order_of_opening_loses_a_point(folder, caplog, order):
    with opened(folder / order[0]) as project:
        move(project, A)
    for name in (*order[1:], FILE_NAME):
        assert offered(folder / name) is None
    assert xy(open_set(folder)[0]) == xy(open_set(folder.parent)[0]) == [(1, 2), (30.5, 40), (50, 60.25)]
    assert (folder / "t.csv").read_text() == table("a.png")
    assert not caplog.text


def test_work_saved_in_an_outer_folder_is_mentioned(folder, caplog):
    offered(folder.parent)
    offered(folder)
    assert "lies inside the project" in caplog.text


def test_one_file_of_a_set_brings_the_others(tmp_path):
    for name in "ab":
        draw(tmp_path, f"{name}.png")
        write(tmp_path / f"{name}.pts", "n_points: 1\n{\n5 6\n}")
    with opened(tmp_path / "a.pts") as project:
        assert [each.finished for each in project.image_set()] == [True, True]


def test_points_follow_their_image_and_a_bad_image_spares_the_rest(folder):
    offered(folder)
    (folder / "a.png").unlink()
    draw(folder, "0.png")
    write(folder / "broken.tif", "x")
    with opened(folder) as project:
        assert [(key.image, each.finished) for key, each in project.examples.items()] == [
            ("0.png", False),
            ("a.png", True),
            ("b.png", False),
            ("broken.tif", False),
        ]
        assert project.absent_images() == {"a.png"}


def test_a_failure_leaves_nothing_behind(folder):
    write(folder / "t.csv", table("a.png") + "b.png,tip,1,2\n")
    with pytest.raises(WorkbenchError, match="--skip-bad"):
        open_project(folder)
    assert {path.name for path in folder.iterdir()} == {"a.png", "b.png", "t.csv"}


def test_the_project_can_be_kept_elsewhere(folder, tmp_path):
    with pytest.raises(ReadOnlyError, match="elsewhere"):
        open_project(folder, tmp_path / "gone/p.aamproj")
    with opened(folder, tmp_path / "p.aamproj") as project:
        move(project, B)
    images = open_set(tmp_path / "p.aamproj")
    assert (images.root, xy(images[1])[0], (folder / FILE_NAME).exists()) == (folder, (1, 2), False)
    with pytest.raises(WorkbenchError, match="project of other images"):
        open_project(tmp_path, tmp_path / "p.aamproj")


def test_a_new_file_is_offered_until_it_is_imported(folder, caplog):
    offered(folder)
    later = write(folder / "later.csv", table("b.png"))
    assert offered(later) == later
    with opened(folder) as project:
        assert "later.csv has points that the project" in caplog.text
        project.apply(plan_import(project, open_set(later)).replacing)
        mark_imported(project, open_set(later))
        move(project, B)
        with pytest.raises(WorkbenchError, match="--replace-source"):
            export_set(project.image_set(), later)
    assert offered(later) is None


def test_an_import_matches_by_name_and_can_be_undone(folder, tmp_path):
    with opened(folder) as project:
        before = project.image_set()
        change = importing(
            project, tmp_path / "more.csv", HEADER + "a.png,stalk,3,4\na.png,tip,5,6\na.png,base,,\n"
        )
        project.apply(change)
        assert project.scheme.names == ("tip", "base", "side", "stalk")
        assert xy(project.examples[A]) == [(5, 6), (30.5, 40), (50, 60.25), (3, 4)]
        project.apply(change.inverse())
        assert project.image_set() == before


def test_imported_proposals_never_replace_a_persons_points(folder):
    with opened(folder) as project:
        assert list(importing(project, folder / "fits.csv", FITS).examples) == [B]


def test_unnamed_points_are_matched_by_order_or_refused(folder):
    record = "LM=3\n1 2\n3 4\n5 6\nIMAGE=b.png\n"
    with opened(folder) as project:
        project.apply(importing(project, folder / "t.tps", record * 2))
        assert project.scheme.names == ("tip", "base", "side")
        assert list(project.examples) == [A, Key("b.png", 0, "1"), Key("b.png", 0, "2")]
        with pytest.raises(WorkbenchError, match="cannot be matched"):
            importing(project, folder / "t.tps", "LM=1\n5 6\nIMAGE=b.png\n")


def test_a_second_pass_is_counted_and_can_leave_the_first_alone(folder, tmp_path):
    second = write(tmp_path / "second.csv", table("a.png", "b.png", x=11))
    with opened(folder) as project:
        plan = plan_import(project, read_annotations(second, ReadOptions(), project.image_set()).images)
        assert (plan.replaced, plan.replaced_in) == (1, (A,))
        assert xy(plan.replacing.examples[A][1])[0] == (11, 20)
        assert list(plan.adding.examples) == [B]
        assert plan_import(project, open_set(folder / "t.csv")).replaced == 0


@pytest.mark.parametrize("edited", [A, B])
def test_a_file_says_when_its_project_has_newer_work(folder, caplog, edited):
    with opened(folder) as project:
        open_set(folder / "t.csv")
        assert not caplog.text
        move(project, edited)
        export_set(project.image_set(), folder / "fresh.csv")
    open_set(folder / "fresh.csv")
    assert not caplog.text
    assert xy(open_set(folder / "t.csv")[0])[0] == (10, 20)
    assert f"newer work on 1 example(s), such as {edited}" in caplog.text


def test_a_file_is_parsed_once_on_its_way_into_a_project(folder, monkeypatch):
    parsed = []
    read = NativeTable.read
    monkeypatch.setattr(
        NativeTable, "read", lambda self, file: parsed.append(file.path.name) or read(self, file)
    )
    offered(folder / "t.csv")
    offered(write(folder / "later.csv", table("b.png")))
    assert parsed == ["t.csv"]

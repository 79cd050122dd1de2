import csv
import pickle
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.data.test_project import version
from workbench import WorkbenchError
from workbench.annotating import details, schemes
from workbench.annotating.session import Session
from workbench.annotating.summaries import Summaries
from workbench.annotating.tools import objects
from workbench.api import Example, ImageSet, Key, Scheme, State
from workbench.data.blocks import Block, BlockKey
from workbench.data.example import in_order
from workbench.data.history import Change
from workbench.data.project import FILE_NAME, Project
from workbench.data.store import ExampleStore
from workbench.data.zones import Zone

SCHEME = Scheme(names=("snout", "neck", "tail"))
SHAPE = np.array([[0.0, 0], [2.5, 4], [1, 10]])
VIDEO = "walk.mp4"
FRAMES = (0, 1, 2, 255, 256, 257, 600)


def any_example(key, random):
    """A blank, a proposal or a person's work, with details that a block must keep exactly."""
    example = replace(
        Example.blank(key, 3),
        labels=[{}, {"sex": "f"}][random.integers(2)],
        mirrored=bool(random.integers(2)),
    )
    kind = int(random.integers(4))
    if kind:
        points = random.normal(50, 20, (3, 2)).astype(random.choice(["f4", "f8"]))
        points[: random.integers(2)] = np.nan
        example = example.with_proposal(points, random.choice([None, 1.1]))
        example = replace(
            example, radius90=(0.1, np.nan, 2.0), likelihood=(0.9, 0.25, 0.3), flag="swap" * (kind == 1)
        )
    return example.with_points(1, (3.3, 4.4), State.PLACED) if kind == 3 else example


def any_examples(random):
    keys = [Key(video, frame, name) for video in (VIDEO, "2.mp4") for frame in FRAMES for name in ("10", "2")]
    return {key: any_example(key, random) for key in [Key("a.png"), *keys]}


@pytest.fixture
def project(tmp_path):
    images = ImageSet(tmp_path, SCHEME, tuple(any_examples(np.random.default_rng(0)).values()))
    with closing(Project.create(tmp_path / FILE_NAME, images)) as project:
        yield project


def assert_holds(project, examples):
    wanted = in_order(examples)
    with closing(Project(project.path)) as reopened:
        for store in (project.examples, reopened.examples):
            assert list(store.values()) == wanted
            assert list(store) == [each.key for each in wanted]
        assert reopened.examples.blocks == project.examples.blocks


def test_any_edits_and_their_undoing_give_what_a_dictionary_would(project):
    random = np.random.default_rng(0)
    expected = any_examples(random)
    keys = list(expected)
    history = []
    for _ in range(25):
        assert_holds(project, expected.values())
        chosen = [keys[index] for index in random.choice(len(keys), 4, replace=False)]
        edits = {
            key: (expected.get(key), any_example(key, random) if random.random() < 0.7 else None)
            for key in chosen
        }
        history.append(Change("Edit", edits))
        project.apply(history[-1])
        expected = {
            key: each for key, each in (expected | {k: pair[1] for k, pair in edits.items()}).items() if each
        }
    for change in reversed(history):
        project.apply(change.inverse())
    assert_holds(project, any_examples(np.random.default_rng(0)).values())


def test_a_set_from_blocks_is_a_sequence_that_later_edits_do_not_reach(project):
    before = list(project.examples.values())
    images = project.image_set()
    project.apply(Change("Clear", {each.key: (each, None) for each in before[1:]}))
    assert [images[index] for index in range(len(images))] == before
    assert (images[-1], list(images.examples[3:20:4])) == (before[-1], before[3:20:4])
    assert list(pickle.loads(pickle.dumps(images))) == before


def test_an_example_is_the_same_object_until_it_changes(project):
    one, other = next(iter(project.examples.blocks.values())).keys()[:2]
    held = project.examples[one]
    project.apply(Change("Delete", {other: (project.examples[other], None)}))
    assert project.examples[one] is held
    assert other not in project.examples


def test_long_tracks_take_no_more_memory_than_their_numbers():
    frames = np.arange(3000)
    points = np.ones((3000, 3, 2))
    like = Example.blank(Key(VIDEO, 0, "1"), 3)
    store = ExampleStore.of([], [Block.of_track(like, frames, points), Block.of_track(like, frames + 3000)])
    assert (len(store), list(store.singles)) == (6000, [like.key])
    assert {each.points.dtype for each in store.blocks.values()} == {np.dtype("f4")}
    assert not any(each.likelihood.strides[0] for each in store.blocks.values())
    assert store.track(VIDEO, "1").frames.tolist() == frames.tolist()
    assert store.nearest_with_points(Key(VIDEO, 5000, "1")).key.frame == 2999


def swapped_from_frame_2(example):
    if example.key.frame < 2:
        return example
    key = example.key._replace(object={"2": "10", "10": "2"}[example.key.object])
    return replace(example, key=key, flag=example.flag if key.frame > 2 else "")


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (
            lambda session: objects.swap(session, "10"),
            swapped_from_frame_2,
        ),
        (
            lambda session: objects.rename(session, "male"),
            lambda each: replace(each, key=each.key._replace(object=each.key.object.replace("2", "male"))),
        ),
        (
            lambda session: details.set_pixel_width(session, 0.5, "mm", details.Reach.THIS),
            lambda each: replace(each, scale=0.5, unit="mm"),
        ),
        (
            lambda session: details.label_rows(session, [session.key], {"sex": "", "day": "1"}),
            lambda each: replace(each, labels={"day": "1"}),
        ),
        (
            lambda session: details.set_labels(
                session,
                {
                    key: {"id": key.object}
                    for key in session.project.examples
                    if key.image == VIDEO and key.frame < 257
                },
            ),
            lambda each: (
                replace(each, labels={**each.labels, "id": each.key.object}) if each.key.frame < 257 else each
            ),
        ),
        (
            lambda session: session.apply(session.project.relink(VIDEO, "moved.mp4")),
            lambda each: replace(each, key=each.key._replace(image="moved.mp4")),
        ),
    ],
)
def test_edits_to_a_whole_video_reach_singles_and_blocks_alike(project, edit, expected):
    session = Session(project)
    summaries = Summaries(session)
    session.go_to(Key(VIDEO, 2, "2"))
    before = list(project.examples.values())
    after = [expected(each) if each.key.image == VIDEO else each for each in before]
    edit(session)
    assert_holds(project, after)
    assert set(summaries.label_values()) == {pair for each in after for pair in each.labels.items()}
    session.undo()
    assert_holds(project, before)
    session.redo()
    assert_holds(project, after)


def test_a_swap_copies_no_points(project):
    session = Session(project)
    session.go_to(Key(VIDEO, 2, "2"))
    objects.swap(session, "10")
    before, after = session.latest_step.blocks[BlockKey(VIDEO, 1)]
    assert after.points is before.points


def test_landmarks_are_rearranged_in_blocks_with_their_likelihoods(project):
    session = Session(project)
    session.go_to(Key(VIDEO, 256, "2"))
    before = list(project.examples.values())
    schemes.add_landmark(session)
    schemes.move_landmark(session, 0, 1)
    assert_holds(project, [each.rearranged(np.array([1, 0, 2, -1])) for each in before])
    assert {each.likelihood[:3] for each in project.examples.values()} == {
        (),
        (0.25, 0.9, 0.3),
        (1, 0.9, 0.3),
    }
    session.undo()
    session.undo()
    assert_holds(project, before)


def test_a_long_false_track_is_deleted_from_every_frame(tmp_path):
    frames = np.arange(1200)
    blocks = [
        Block.of_track(Example.blank(Key(VIDEO, 0, "1"), 3), frames[:700], SHAPE),
        Block.of_track(Example.blank(Key(VIDEO, 0, "2"), 3), frames, SHAPE + 50),
    ]
    images = ImageSet(tmp_path, SCHEME, ExampleStore.of([], blocks).as_sequence())
    with closing(Project.create(tmp_path / FILE_NAME, images)) as project:
        session = Session(project)
        session.go_to(Key(VIDEO, 4, "2"))
        session.pixels = np.zeros((2, 2))
        objects.delete_object(session)
        assert list(project.examples) == [Key(VIDEO, frame, "1" * (frame < 700)) for frame in range(1200)]
        assert 300 < sum(bool(each.dismissed) for each in project.examples.values()) < 600
        session.undo()
        assert_holds(project, images)


def test_two_windows_cannot_rewrite_one_block(project):
    def cleared(project, frame):
        key = Key(VIDEO, frame, "2")
        return Change("Clear", {key: (project.examples[key], replace(Example.blank(key, 3), unit="x"))})

    with closing(Project(project.path)) as second:
        project.apply(cleared(project, 1))
        second.apply(cleared(second, 600))
        with pytest.raises(WorkbenchError, match="Another window"):
            second.apply(cleared(second, 2))
        assert second.examples[Key(VIDEO, 1, "2")].unit == "x"


def test_zones_are_kept_and_undone(project):
    zone = Zone(image=VIDEO, name="centre", corners=((0, 0), (0, 10), (10, 10), (10, 0)))
    session = Session(project)
    session.apply(Change("Draw", zones=((), (zone,))))
    with closing(project.copy_to(project.path.with_name("copy.aamproj"))) as copy:
        assert copy.image_set().zones == (zone,)
    session.undo()
    project.reload()
    assert project.zones == ()


@pytest.mark.parametrize(
    "damage",
    ["points = x'00'", "frames = template", "templates = '[]'", "number = number + 9", "template = 7"],
)
def test_a_damaged_block_is_refused(project, damage):
    with closing(sqlite3.connect(project.path, isolation_level=None)) as sql:
        sql.execute(f"UPDATE blocks SET {damage}")
    with pytest.raises(WorkbenchError, match="damaged"):
        Project(project.path)


def test_a_version_2_project_opens_whole_and_is_migrated_by_its_first_edit(tmp_path):
    original = Path(__file__).with_name("version-2.aamproj")
    path = Path(shutil.copy(original, tmp_path))
    proposals = [
        replace(
            Example.blank(Key(VIDEO, frame, name), 3).with_proposal(
                SHAPE + frame / 10 + 20 * index, 1.5 + index
            ),
            radius90=(0.1, 0.2, 0.3),
            labels={"sex": "fm"[index]},
            scale=0.5,
            unit="mm",
            mirrored=frame == 2,
        )
        for frame in (1, 2, 255, 256)
        for index, name in enumerate("ab")
    ]
    with closing(Project(path)) as project:
        first, *tracked, dismissed, blank = project.examples.values()
        assert tracked == proposals
        assert (first.aspect, list(first.passes), len(dismissed.dismissed)) == (1.5, ["second"], 1)
        assert path.read_bytes() == original.read_bytes()
        project.apply(Change("Delete", {blank.key: (blank, None)}))
        assert_holds(project, [first, *proposals, dismissed])
        assert (version(path), project.fetch("note"), project.scheme.measurements[0].name) == (
            3,
            b"kept",
            "body",
        )
    with closing(sqlite3.connect(path)) as sql:
        assert sql.execute("SELECT frame FROM examples ORDER BY frame").fetchall() == [(0,), (257,)]


@pytest.mark.parametrize("release", ["5bb2b61", "a775acd"])
def test_projects_of_earlier_releases_are_migrated_whole(shared, tmp_path, release):
    folder = shared / "stored" / release
    with (folder / "project.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["x"]]
    with closing(Project(shutil.copy(folder / FILE_NAME, tmp_path))) as project:
        before = project.image_set()
        stored = {name: project.fetch(name) for name in project.stored()}
        project.store("note", b"")
        project.reload()
        assert (version(project.path), project.image_set()) == (3, before)
        assert {name: project.fetch(name) for name in stored} == stored
    points = np.concatenate([each.points for each in before])
    wanted = [(float(row["y"]), float(row["x"])) for row in rows]
    np.testing.assert_allclose(points[np.isfinite(points[:, 0])], wanted, atol=1e-3)

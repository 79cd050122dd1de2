"""Two people's work: who did what, and merging one's project into the other's."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import workbench
from workbench.annotating.session import Session
from workbench.contracts.read_options import ReadOptions
from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.data.observers import observer_of, with_observer
from workbench.data.passes import PassProject, pass_names, pass_of
from workbench.data.project import FILE_NAME, Project
from workbench.errors import WorkbenchError
from workbench.io.passes import keeping_both
from workbench.io.projects import plan_import
from workbench.io.read.sources import read_annotations
from workbench.io.write.for_statistics import export_for_statistics
from workbench.testing import harness


def work(name, seeds, shift=0.0):
    """Examples of spots as one person placed them. Their first landmark is `shift` pixels off."""
    bias = np.zeros((8, 2))
    bias[0] = shift
    noise = np.random.default_rng(len(name) + int(shift)).normal(0, 0.1, (8, 2))
    placed = (Example.placed(Key(f"s{seed}.png"), harness.draw(seed)[1] + bias + noise) for seed in seeds)
    return [with_observer(each, name) for each in placed]


@pytest.fixture
def project(tmp_path):
    """Makes a project of some examples, in a folder that has the images of some seeds."""
    opened = []

    def make(folder, examples, seeds=range(8)):
        root = tmp_path / folder
        root.mkdir()
        for seed in seeds:
            Image.fromarray(harness.draw(seed)[0]).save(root / f"s{seed}.png", compress_level=1)
        done = {each.key.image for each in examples}
        blanks = [Example.blank(Key(name), 8) for seed in seeds if (name := f"s{seed}.png") not in done]
        opened.append(Project.create(root / FILE_NAME, ImageSet(root, harness.SCHEME, (*examples, *blanks))))
        return opened[-1]

    yield make
    for each in opened:
        each.close()


def planned(ours, path):
    return plan_import(ours, read_annotations(path, ReadOptions(), ours.image_set()).images)


def merged(ours, path):
    merge = keeping_both(ours, planned(ours, path), "theirs")
    ours.apply(merge.change)
    return merge


def test_a_name_is_recorded_only_once_it_is_set(project):
    session = Session(project("a", []))
    session.edit("Place", session.saved.with_points(0, (5, 5), State.PLACED))
    assert not session.saved.labels
    session.observer = "Ann"
    session.go_to(Key("s1.png"))
    session.edit("Propose", session.saved.with_proposal(harness.draw(1)[1]))
    assert not session.saved.labels
    session.edit("Accept", session.saved.with_points(np.arange(8), session.saved.points, State.ACCEPTED))
    assert observer_of(session.saved) == "Ann"
    session.observer = "Bob"
    session.edit("Scale", replace(session.saved, scale=2.0))
    assert observer_of(session.saved) == "Ann"
    session.edit("Drag", session.saved.with_points(0, (5, 5), State.PLACED))
    assert observer_of(session.saved) == "Ann + Bob"
    session.edit("Clear", session.saved.with_points(np.arange(8), np.nan, State.UNPLACED))
    assert not session.saved.labels


@pytest.mark.parametrize("comes", ["alone", "with a copy of the folder"])
def test_one_merge_adds_new_specimens_and_keeps_the_shared_ones_as_a_pass(project, comes):
    ours = project("ann", work("Ann", range(5)))
    theirs = project("bob", work("Bob", range(3, 8), shift=3), () if comes == "alone" else range(8))
    before = theirs.path.read_bytes()
    merge = merged(ours, theirs.path)
    assert (merge.pass_name, merge.added, merge.repeated, merge.copied) == ("Bob", 3, 2, 0)
    ours.reload()
    images = ours.image_set()
    assert [replace(each, passes={}) for each in images] == work("Ann", range(5)) + work(
        "Bob", range(5, 8), 3
    )
    assert list(pass_of(images, "Bob")) == work("Bob", (3, 4), 3)
    assert theirs.path.read_bytes() == before
    assert merged(ours, theirs.path).change.empty


def test_the_observer_is_a_term_in_a_formula_and_goes_to_r(project, tmp_path):
    ours = project("ann", work("Ann", range(4)))
    bobs = work("Bob", range(4, 8), shift=25)
    bobs[-1] = bobs[-1].with_points(np.arange(8), bobs[-1].points, State.ACCEPTED)
    bobs[-2] = bobs[-2].with_points(1, bobs[-2].points[1], State.ACCEPTED)
    merged(ours, project("bob", bobs).path)
    term = workbench.analyse(ours.image_set(), "anova", formula="observer")["terms"][0]
    assert (term["term"], term["p"] < 0.05) == ("observer", True)
    export_for_statistics(ours.image_set(), tmp_path / "o.tps")
    table = pd.read_csv(tmp_path / "o_covariates.csv")
    assert list(table["observer"]) == ["Ann"] * 4 + ["Bob"] * 4
    assert list(table["points"]) == ["placed"] * 6 + ["both", "accepted"]


def test_the_credit_follows_the_points_that_are_kept(project):
    ours = project("ann", work("Ann", [0]))
    plan = planned(ours, project("bob", work("Bob", [0], 3)).path)
    assert observer_of(plan.replacing.examples[Key("s0.png")][1]) == "Bob"
    assert plan.adding.empty


def test_work_in_a_pass_is_credited_there_alone(project):
    ours = project("ann", work("Ann", [0]))
    merged(ours, project("bob", work("Bob", [0], 3)).path)
    session = Session(PassProject(ours, "Bob"))
    session.observer = "Cy"
    session.edit("Drag", session.saved.with_points(0, (5, 5), State.PLACED))
    assert (observer_of(session.saved), observer_of(ours.examples[session.key])) == ("Bob + Cy", "Ann")


def test_a_corrected_copy_of_our_own_points_is_said_to_be_one(project):
    ours = project("ann", work("Ann", [0]))
    theirs = project("bob", [work("Ann", [0])[0].with_points(0, (5, 5), State.PLACED)])
    assert merged(ours, theirs.path).copied == 1


def test_another_photograph_of_the_same_name_is_another_specimen(project):
    ours = project("ann", work("Ann", [0]), [0])
    theirs = project("bob", work("Bob", [0, 2], 3), [0, 1])
    shutil.copy(theirs.root / "s1.png", theirs.root / "s0.png")
    assert "s2.png" in str(read_annotations(theirs.path, ReadOptions(), ours.image_set()).problems[0])
    merged(ours, theirs.path)
    assert {str(each.key): observer_of(each) for each in ours.image_set()} == {
        "s0.png": "Ann",
        "../bob/s0.png": "Bob",
    }


def test_objects_are_matched_by_where_they_lie(project):
    def spot(name, place):
        return Example.placed(Key("s0.png", 0, name), harness.draw(0)[1] + (0, place))

    ours = project("ann", [spot("1", 0), spot("2", 200)])
    merged(ours, project("bob", [spot("1", 201), spot("2", 400)]).path)
    images = ours.image_set()
    assert [replace(each, passes={}) for each in images.annotated()] == [
        spot("1", 0),
        spot("2", 200),
        spot("3", 400),
    ]
    assert (pass_names(images), list(pass_of(images, "theirs"))) == (["theirs"], [spot("2", 201)])


def test_a_project_is_not_merged_into_itself(project):
    ours = project("ann", work("Ann", [0]))
    with pytest.raises(WorkbenchError, match="is open"):
        planned(ours, ours.path)

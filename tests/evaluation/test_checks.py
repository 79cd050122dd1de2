"""`check` on large sets, and with dismissals."""

import json
from contextlib import closing
from dataclasses import replace

import numpy as np

import workbench
from workbench.api import ImageSet
from workbench.evaluation import checks
from workbench.evaluation.diagnosis import Suspect
from workbench.evaluation.dismissals import dismissal_of, store_dismissals
from workbench.evaluation.repairs import Repair
from workbench.io.projects import open_project


def test_examples_beyond_the_sample_are_checked_with_one_reading_each(spots, monkeypatch):
    learned = set()
    readings = []
    pixels = ImageSet.pixels

    def train(images, *others):
        learned.update(each.key for each in images)
        return workbench.train(images, *others)

    monkeypatch.setattr(checks, "_MOST_LEARNED", 6)
    monkeypatch.setattr(checks, "_GOOD_MISMATCH", np.inf)
    monkeypatch.setattr(checks, "train", train)
    monkeypatch.setattr(checks, "check_placement", lambda images: None)
    monkeypatch.setattr(
        ImageSet, "pixels", lambda images, each: readings.append(each.key) or pixels(images, each)
    )
    swapped = replace(spots[4], points=spots[4].points[[0, 1, 2, 3, 4, 5, 7, 6]])
    images = spots.subset([*spots.examples[:4], swapped, *spots.examples[5:]])
    worst = checks.check(images, workbench.Recipe.preset("paper"))[0]
    assert (worst.key, worst.repair.title) == (swapped.key, "Swap")
    assert len(learned) == 6
    assert swapped.key not in learned
    assert {readings.count(each.key) for each in images if each.key not in learned} == {1}


def test_the_command_leaves_out_what_was_dismissed_until_the_point_moves(run, spot_folder, monkeypatch):
    project, _ = open_project(spot_folder)
    with closing(project):
        examples = project.image_set().examples[:3]
        suspects = [Suspect(each.key, "a stray point", "c", 9, Repair("Move")) for each in examples]
        elsewhere = replace(examples[1], points=examples[1].points + 1)
        dismissed = zip(suspects, (examples[0], elsewhere), strict=False)
        store_dismissals(project, {dismissal_of(*pair, project.scheme) for pair in dismissed})
    monkeypatch.setattr(checks, "check", lambda *_, **__: suspects)

    def listed(*words):
        return [each["image"] for each in json.loads(run("check", spot_folder, "--json", *words)[1])]

    assert listed() == ["s1.png", "s2.png"]
    assert listed("--dismissed") == ["s0.png", "s1.png", "s2.png"]

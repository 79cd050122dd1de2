"""Run with `pytest -s tests/benchmarks/test_project_speed.py`."""

import time
from contextlib import closing

import numpy as np

from tests.benchmarks.aims import TIMED, Measured, hold
from tests.data.killing import kill_while_editing
from workbench.api import Example, ImageSet, Key, Scheme, State
from workbench.data.history import Change
from workbench.data.project import FILE_NAME, Project
from workbench.io.parsing import formats
from workbench.io.projects import open_project

IMAGES = 50_000


def test_opening_and_editing_a_large_project(tmp_path):
    points = np.random.default_rng(0).uniform(0, 500, (68, 2))
    keys = [Key(f"box{number // 1000}/specimen{number}.jpg") for number in range(IMAGES)]
    for key in keys:
        (tmp_path / key.image).parent.mkdir(exist_ok=True)
        (tmp_path / key.image).touch()
    examples = tuple(Example.placed(key, points, labels={"species": "oak"}) for key in keys)
    Project.create(tmp_path / FILE_NAME, ImageSet(tmp_path, Scheme.numbered(68), examples)).close()
    del examples
    formats()  # the plugins load with the window

    began = time.process_time()
    project, _ = open_project(tmp_path)
    opening = time.process_time() - began
    edited = keys[:: IMAGES // 200]
    with closing(project):
        seconds = []
        for key in edited:
            before = project.examples[key]
            change = Change("Move", {key: (before, before.with_points(0, (1, 2), State.PLACED))})
            began = time.perf_counter()
            project.apply(change)
            seconds.append(time.perf_counter() - began)
        median, slow = np.percentile(seconds, [50, 95]) * 1000
    reopened, _ = open_project(tmp_path)
    with closing(reopened):
        assert len(reopened.examples) == IMAGES
        assert all(tuple(reopened.examples[key].points[0]) == (1, 2) for key in edited)
    hold(
        Measured(f"seconds to open {IMAGES:,} annotated images", opening, 3, 1.7, TIMED),
        Measured("ms to save an edit, median", median, 10, 1.3, TIMED),
        Measured("ms to save an edit, 95th percentile", slow, 10, 4.9, TIMED),
    )


def test_two_hundred_kills(tmp_path):
    edits, mid_write = kill_while_editing(tmp_path, 200)
    print(f"\n200 kills over {edits:,} edits, {mid_write} of them in the middle of a write: nothing lost")
    assert edits >= 200

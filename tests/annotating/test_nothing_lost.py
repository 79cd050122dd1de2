"""Whatever the order of edits, undo, proposals, scheme changes and reopening, a person's points stand."""

import tempfile
from contextlib import suppress
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import workbench
from workbench.annotating import schemes
from workbench.annotating.assistant.bulk import PROPOSING_ALL
from workbench.annotating.workspace import Workspace
from workbench.api import Example, State, WorkbenchError
from workbench.data.project import Project
from workbench.testing import harness

INDEX = st.integers(0, 20)
PLACE = st.tuples(st.integers(0, 127), st.integers(0, 143))


@cache
def model():
    return workbench.train(harness.images(), workbench.Recipe.preset("paper").set({"search.size": 40}))


@pytest.fixture(autouse=True)
def scanned_once(monkeypatch):
    """The locator scans each image only once, or scanning would take most of the time."""
    detect, rounds = workbench.Model._detect, {}

    def remembered(model, image, *arguments, **keywords):
        key = image.pixels.tobytes(), repr((arguments, keywords))
        if key not in rounds:
            rounds[key] = list(detect(model, image, *arguments, **keywords))
        return iter(rounds[key])

    monkeypatch.setattr(workbench.Model, "_detect", remembered)


class Annotating(RuleBasedStateMachine):
    """`self.people` is an independent record: {image: {landmark name: position, or None if missing}}."""

    def __init__(self):
        super().__init__()
        self.folder, images = tempfile.TemporaryDirectory(), harness.images()
        self.path = Path(self.folder.name, "p.aamproj")
        Project.create(
            self.path, images.subset(Example.blank(each.key, 8) for each in images.examples[:3])
        ).close()
        self.people, self.fresh = {each.key: {} for each in images.examples[:3]}, 0
        self.open()

    def open(self):
        self.workspace = Workspace(Project(self.path))
        self.session, self.tools = self.workspace.session, self.workspace.tools
        self.workspace.jobs.close()
        self.workspace.learner.use(model())
        self.past, self.future = [], []
        self.session.edited.connect(self.on_edited)

    def on_edited(self, change):
        if change.title == "Propose for all" and not self.replaying:
            self.remember()

    replaying = False

    def teardown(self):
        self.workspace.close()
        self.folder.cleanup()

    def remember(self):
        self.past.append(deepcopy(self.people))
        self.future.clear()

    def name(self, index):
        return self.session.scheme.names[index % len(self.session.scheme)]

    @rule(index=INDEX, place=PLACE)
    def place_or_drag(self, index, place):
        name, before = self.name(index), self.session.saved
        index = self.session.scheme.index[name]
        self.session.select(index)
        if np.isnan(point := before.points[index]).any():
            self.tools.click(np.array(place, float))
        else:
            self.tools.begin_drag(index, point)
            self.tools.drag(point + 1)
            self.workspace.jobs.deliver()  # results arrive in mid-drag too
            self.tools.drag(np.array(place, float))
            self.tools.end_drag()
        if self.session.saved != before:
            self.remember()
        self.people[self.session.key][name] = place

    @rule(index=INDEX, action=st.sampled_from(["mark_missing", "delete", "release"]))
    def unsettle(self, index, action):
        name, before, points = self.name(index), self.session.saved, self.people[self.session.key]
        self.session.select(self.session.scheme.index[name])
        getattr(self.tools, action)()
        if self.session.saved != before:
            self.remember()
        if action == "mark_missing":
            points[name] = None
        elif action == "delete" or points.get(name) is not None:
            points.pop(name, None)

    @rule()
    def accept(self):
        shown = self.session.example
        with suppress(WorkbenchError):
            self.tools.accept()
            if not shown.finished:
                self.remember()
            for index in np.flatnonzero(shown.states == State.PROPOSED):
                is_hidden = bool(shown.likelihood) and shown.likelihood[index] < 0.5
                self.people[shown.key][self.name(index)] = None if is_hidden else tuple(shown.points[index])

    @rule(step=st.sampled_from([-1, 1]))
    def step(self, step):
        self.session.step(step)

    @rule()
    def results_arrive(self):
        self.workspace.jobs.finish()

    @precondition(lambda self: PROPOSING_ALL not in self.workspace.jobs.running)
    @rule()
    def propose_for_all(self):
        self.workspace.bulk.propose_all()

    @rule(backward=st.booleans())
    def undo_or_redo(self, backward):
        source, target = (self.past, self.future) if backward else (self.future, self.past)
        if backward and self.session._offer:  # a proposal that has just arrived is the first to be undone
            self.past.append(deepcopy(self.people))
        self.replaying = True
        assert bool(self.session.undo() if backward else self.session.redo()) == bool(source)
        self.replaying = False
        if source:
            target.append(self.people)
            self.people = source.pop()

    @rule(index=INDEX, action=st.sampled_from(["add", "remove", "rename", "move"]))
    def change_scheme(self, index, action):
        name, count = self.name(index), len(self.session.scheme)
        self.remember()
        if action == "move":
            schemes.move_landmark(self.session, index % (count - 1), 1)
        elif action == "add" or count < 5:
            schemes.add_landmark(self.session)
        elif action == "remove":
            schemes.remove_landmarks(self.session, [index % count])
            for points in self.people.values():
                points.pop(name, None)
        else:
            self.fresh += 1
            schemes.rename_landmark(self.session, index % count, new := f"n{self.fresh}")
            for points in self.people.values():
                if name in points:
                    points[new] = points.pop(name)

    @rule()
    def reopen(self):
        self.workspace.close()
        self.open()

    @invariant()
    def peoples_points_stand(self):
        for key, example in self.session.project.examples.items():
            settled = np.flatnonzero(example.confirmed | (example.states == State.MISSING))
            found = {self.session.scheme.names[index]: example.points[index] for index in settled}
            assert found.keys() == self.people[key].keys()
            for name, place in self.people[key].items():
                assert np.allclose(found[name], place or np.nan, equal_nan=True)


TestAnnotating = Annotating.TestCase
TestAnnotating.settings = settings(max_examples=40, stateful_step_count=30, phases=[Phase.generate])

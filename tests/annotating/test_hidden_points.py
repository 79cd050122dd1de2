"""A proposed point that probably does not show."""

from dataclasses import replace

import numpy as np
import pytest

from workbench.annotating.review import reviewing
from workbench.annotating.review.gallery import accept_landmark
from workbench.api import Key, State
from workbench.testing import harness

KEY = Key("s6.png")
TRUTH = harness.draw(6)[1]


@pytest.fixture
def workspace(opened):
    """On an image whose landmarks 2 and 5 are proposed as hidden."""
    workspace = opened()
    workspace.assistant.proposes = workspace.assistant.refits = False
    workspace.session.go_to(KEY)
    likelihood = tuple(0.1 if index in (2, 5) else 0.9 for index in range(8))
    workspace.session.edit(
        "Propose", replace(workspace.session.saved.with_proposal(TRUTH), likelihood=likelihood)
    )
    workspace.session.select(None)
    return workspace


def missing(workspace):
    example = workspace.project.examples[KEY]
    assert np.isnan(example.points[example.states == State.MISSING]).all()
    return np.flatnonzero(example.states == State.MISSING).tolist()


def test_every_way_of_accepting_marks_it_as_missing(workspace):
    session, tools = workspace.session, workspace.tools
    assert "probably hidden" in tools.instruction()
    for accept in (tools.accept, tools.accept_frame, lambda: reviewing.accept(session, [KEY])):
        accept()
        assert (missing(workspace), workspace.project.examples[KEY].count(State.ACCEPTED)) == ([2, 5], 6)
        session.undo()
    accept_landmark(session, [KEY], 0)
    accept_landmark(session, [KEY], 5)
    assert (missing(workspace), np.flatnonzero(session.saved.unlikely).tolist()) == ([5], [2])


def test_one_click_places_the_nearest_or_the_one_under_it(workspace):
    session, tools = workspace.session, workspace.tools
    tools.click(TRUTH[5] + 4)
    assert (session.saved.states[5], session.saved.points[5].tolist()) == (
        State.PLACED,
        (TRUTH[5] + 4).tolist(),
    )
    tools.click_point(0, TRUTH[0])
    assert session.saved.states[0] == State.PROPOSED
    tools.click_point(2, TRUTH[2])
    tools.accept()
    assert missing(workspace) == []


def test_moving_or_copying_the_shape_does_not_make_it_show(workspace):
    session, tools = workspace.session, workspace.tools
    tools.begin_transform(np.zeros(2), turn=False)
    tools.drag(np.ones(2))
    tools.end_drag()
    assert np.flatnonzero(session.saved.unlikely).tolist() == [2, 5]
    session.step(1)
    tools.copy_previous()
    assert np.flatnonzero(session.saved.states == State.UNPLACED).tolist() == [2, 5]

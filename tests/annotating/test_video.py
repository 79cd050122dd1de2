import numpy as np
import pytest

from tests import beetles
from tests.beetles import FRAMES, TRUTH, VIDEO, which
from workbench.annotating.summaries import Summaries
from workbench.annotating.tools import objects
from workbench.api import Example, Key, State
from workbench.data.history import Change
from workbench.tracking import Flag


def track_of(session, name):
    return [which(session.project.examples[Key(VIDEO, frame, name)]) for frame in range(FRAMES)]


def plant(session, shapes):
    """Put proposals in place of the blanks: {name: (frames, n, 2)}."""
    edits = {}
    for key in [key for key in session.project.examples if not key.object]:
        edits[key] = (session.project.examples[key], None)
        for name, points in shapes.items():
            new = Example.blank(key._replace(object=name), 7).with_proposal(points[key.frame], 1.0)
            edits[new.key] = (None, new)
    session.apply(Change("Plant", edits))


@pytest.fixture
def unassisted(tmp_path, with_beetle_model):
    def open_video(*annotated):
        workspace = with_beetle_model(beetles.video(tmp_path, *annotated))
        workspace.assistant.proposes = False
        workspace.session.undo()  # the proposal for the first frame
        return workspace

    return open_video


def test_a_video_is_one_row_and_is_tracked_both_ways_as_one_step(unassisted):
    workspace = unassisted(8)
    session = workspace.session
    summaries = Summaries(session)
    before = dict(session.project.examples)
    workspace.tracking.track()
    workspace.jobs.finish()
    assert [track_of(session, name) for name in "123"] == [[beetle] * FRAMES for beetle in (1, 2, 3)]
    assert len(session.project.examples) == 3 * FRAMES
    assert [summaries.status(row) for row in session.order] == ["proposed"]
    assert np.flatnonzero(workspace.timeline.anchors).tolist() == [8]
    assert np.flatnonzero(np.isnan(workspace.timeline.doubt)).tolist() == [8]
    assert session.undo() == "Track"
    workspace.jobs.finish()
    assert session.project.examples == before


def test_a_correction_tracks_its_neighbours_again_up_to_the_next_anchor(unassisted):
    workspace = unassisted(0, 10)
    session = workspace.session
    reversed_ = TRUTH[:, 0].copy()
    reversed_[3:] = 2 * reversed_[3:].mean(axis=1, keepdims=True) - reversed_[3:]
    plant(session, {"1": reversed_, "2": TRUTH[:, 1], "3": TRUTH[:, 2]})
    workspace.jobs.finish()
    workspace.timeline.go_to_flag(1)
    assert workspace.timeline.flags[session.key] is Flag.FLIP
    assert session.key == Key(VIDEO, 3, "1")
    planted = dict(session.project.examples)
    session.edit("Correct", session.saved.with_points(np.arange(7), TRUTH[3, 0], State.PLACED))
    workspace.jobs.finish()
    assert track_of(session, "1") == [1] * 11 + [None] * 5
    assert {key.frame for key in workspace.timeline.flags} == {11}
    assert session.undo() == "Correct"
    workspace.jobs.finish()
    assert session.project.examples == planted


def test_two_identities_are_swapped_from_a_frame_on_as_one_step(unassisted):
    workspace = unassisted(0)
    session = workspace.session
    crossed = TRUTH.copy()
    crossed[6:] = crossed[6:, [2, 1, 0]]
    plant(session, {name: crossed[:, index] for index, name in enumerate("123")})
    workspace.jobs.finish()
    planted = dict(session.project.examples)
    workspace.timeline.go_to_flag(-1)
    assert session.key.frame == 6
    session.go_to(Key(VIDEO, 6, "1"))
    objects.swap(session, "3")
    workspace.jobs.finish()
    assert [track_of(session, name) for name in "13"] == [[1] * FRAMES, [3] * FRAMES]
    assert not workspace.timeline.flags
    session.undo()
    assert session.project.examples == planted


def test_a_false_track_goes_whole_and_a_true_one_only_from_its_frame(unassisted):
    workspace = unassisted(0)
    session = workspace.session
    session.apply(Change("Forget", {Key(VIDEO, 0, "3"): (session.objects()[2], None)}))
    plant(session, {"1": TRUTH[:, 0], "2": TRUTH[:, 1], "9": TRUTH[:, 2]})
    for name in "92":
        session.go_to(Key(VIDEO, 5, name))
        objects.delete_object(session)
    workspace.tracking.count = None
    workspace.tracking.track()
    workspace.jobs.finish()
    assert track_of(session, "2") == [2] * 5 + [None] + [2] * 10
    assert not [key for key, each in session.project.examples.items() if key.frame and which(each) == 3]


def test_suggested_frames_come_first_and_individuals_keep_their_names(tmp_path, with_beetle_model):
    workspace = with_beetle_model(beetles.video(tmp_path, 0))
    session = workspace.session
    workspace.tools.suggest()
    workspace.jobs.finish()
    suggested = workspace.tracking.suggestions()
    assert len(suggested) == 5
    for frame in suggested[:2]:
        assert session.key.frame == frame
        assert {each.key.object: which(each) for each in session.objects()} == {"1": 1, "2": 2, "3": 3}
        workspace.tools.accept_frame()
        workspace.jobs.finish()


def test_points_placed_by_hand_belong_to_named_individuals(unassisted):
    workspace = unassisted()
    session = workspace.session
    for frame in (4, 9):
        session.go_to_frame(frame)
        for beetle in range(2):
            objects.add_object(session)
            for point in TRUTH[frame, beetle]:
                workspace.tools.click(point)
    placed = {key[1:]: which(each) for key, each in session.project.examples.items() if each.finished}
    assert placed == {(4, "1"): 1, (4, "2"): 2, (9, "1"): 1, (9, "2"): 2}
    assert len(session.project.examples) == FRAMES + 2

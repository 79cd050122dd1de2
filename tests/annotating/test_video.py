from dataclasses import replace

import numpy as np
import pytest

from tests import beetles
from tests.beetles import FRAMES, TRUTH, VIDEO, which
from workbench import WorkbenchError
from workbench.annotating import details, schemes
from workbench.annotating.summaries import Summaries
from workbench.annotating.tools import objects
from workbench.annotating.video import tracking, zones
from workbench.api import Example, Key, Measurement, State
from workbench.data.history import Change
from workbench.tracking import Flag


def track_of(session, name):
    return [which(session.project.examples[Key(VIDEO, frame, name)]) for frame in range(FRAMES)]


def plant(session, shapes, **unusual):
    """Put proposals in place of the blanks: {name: (frames, n, 2)}. `unusual` has details by (frame, name)."""
    edits = {}
    for key in [key for key in session.project.examples if not key.object]:
        edits[key] = (session.project.examples[key], None)
        for name, points in shapes.items():
            new = Example.blank(key._replace(object=name), 7).with_proposal(points[key.frame], 1.0)
            own = {detail: values[new.key[1:]] for detail, values in unusual.items() if new.key[1:] in values}
            edits[new.key] = (
                None,
                replace(new, **{"radius90": (1.0,) * 7, "likelihood": (0.99,) * 7, **own}),
            )
    session.apply(Change("Plant", edits))


@pytest.fixture
def unassisted(tmp_path, with_beetle_model):
    def open_video(*annotated):
        workspace = with_beetle_model(beetles.video(tmp_path, *annotated))
        workspace.assistant.proposes = False
        workspace.session.undo()  # the proposal for the first frame
        return workspace

    return open_video


def test_tracking_that_changes_nothing_leaves_a_drag_alone(unassisted):
    workspace = unassisted(8)
    workspace.session.go_to(Key(VIDEO, 8, "1"))
    workspace.tracking.choose_span(range(8, 9))  # which is finished
    workspace.tracking.track()
    origin = workspace.session.saved.points[0]
    workspace.tools.begin_drag(0, origin)
    workspace.tools.drag(origin + 2)
    workspace.jobs.finish()
    workspace.tools.drag(origin + 5)
    workspace.tools.end_drag()
    assert np.allclose(workspace.session.saved.points[0], origin + 5)


def test_a_video_is_one_row_and_is_tracked_both_ways_as_one_step(unassisted):
    workspace = unassisted(8)
    session = workspace.session
    summaries = Summaries(session)
    before = dict(session.project.examples)
    assert "then press Track" in workspace.timeline.next_step()
    workspace.tracking.track()
    workspace.jobs.finish()
    assert "flag" in workspace.timeline.next_step()
    assert [track_of(session, name) for name in "123"] == [[beetle] * FRAMES for beetle in (1, 2, 3)]
    assert len(session.project.examples) == 3 * FRAMES
    assert [summaries.status(row) for row in session.order] == ["proposed"]
    assert np.flatnonzero(workspace.timeline.anchors).tolist() == [8]
    assert np.flatnonzero(np.isnan(workspace.timeline.doubt)).tolist() == [8]
    assert session.undo() == "Track"
    workspace.jobs.finish()
    assert session.project.examples == before


def test_tracks_are_saved_as_they_come_and_an_undo_stops_them(unassisted, monkeypatch):
    monkeypatch.setattr(tracking, "_FRAMES_AT_ONCE", 4)
    workspace = unassisted(0)
    session = workspace.session
    before = dict(session.project.examples)
    workspace.tracking.track()
    while np.isnan(workspace.timeline.doubt).all():
        workspace.jobs.running[tracking.TRACKING].thread.join(0.02)
        workspace.jobs.deliver()
    assert np.isfinite(workspace.timeline.doubt[1]) and np.isnan(workspace.timeline.doubt[-1])
    assert session.undo() == "Track"
    workspace.jobs.finish()
    assert session.project.examples == before


def test_a_range_is_tracked_under_the_names_that_lead_into_it(unassisted):
    workspace = unassisted(0)
    session = workspace.session
    plant(session, {"1": TRUTH[:, 2] + 1, "2": TRUTH[:, 0] + 1, "3": TRUTH[:, 1] + 1})
    planted = dict(session.project.examples)
    with pytest.raises(WorkbenchError, match="from 0 to 15"):
        workspace.tracking.choose_span(range(9, 17))
    workspace.tracking.choose_span(range(9, 13))
    workspace.tracking.track()
    workspace.jobs.finish()
    changed = [key for key, each in session.project.examples.items() if each != planted[key]]
    assert changed == [Key(VIDEO, frame, name) for frame in range(9, 13) for name in "123"]
    assert [which(session.project.examples[key]) for key in changed] == [3, 1, 2] * 4


def test_a_correction_mends_its_neighbours_up_to_the_next_anchor(unassisted):
    workspace = unassisted(0, 10)
    session = workspace.session
    reversed_ = TRUTH[:, 0].copy()
    reversed_[3:] = 2 * reversed_[3:].mean(axis=1, keepdims=True) - reversed_[3:]
    flags = {(3, "1"): "flip", (11, "1"): "flip"}
    plant(session, {"1": reversed_, "2": TRUTH[:, 1], "3": TRUTH[:, 2]}, flag=flags)
    workspace.jobs.finish()
    session.go_to(Key(VIDEO, 3, "1"))
    assert "individual 1 has turned head to tail here" in workspace.timeline.flags.warning()
    planted = dict(session.project.examples)
    session.edit("Correct", session.saved.with_points(np.arange(7), TRUTH[3, 0], State.PLACED))
    workspace.jobs.finish()
    assert track_of(session, "1") == [1] * 11 + [None] * 5
    changed = [key for key, each in session.project.examples.items() if each != planted[key]]
    assert changed == [Key(VIDEO, frame, "1") for frame in range(3, 10)]
    assert [each.worst for each in workspace.timeline.flags.all if each.flag is Flag.FLIP] == [11]
    assert session.undo() == "Correct"
    workspace.jobs.finish()
    assert session.project.examples == planted


def test_unsure_landmarks_are_flagged_as_stretches_and_visited_worst_first(unassisted):
    workspace = unassisted(0)
    session = workspace.session
    flags = workspace.timeline.flags
    radii = {(frame, "1"): (8.0, *[1.0] * 6) for frame in (2, 3, 4)}
    radii |= {(frame, "2"): (1.0, 1.0, 20.0, *[1.0] * 4) for frame in range(9, 14)}
    plant(session, {name: TRUTH[:, index] for index, name in enumerate("123")}, radius90=radii)
    workspace.jobs.finish()
    workspace.timeline.go_to_flag(1)
    worst = session.key.frame
    assert (worst in range(9, 14), session.key.object, session.active) == (True, "2", 2)
    assert flags.warning() == "Flag 1 of 2: 'tail' of individual 2 is unsure in frames 9 to 13."
    workspace.timeline.go_to_flag(1)
    assert (session.key.object, session.active, workspace.timeline.landmark) == ("1", 0, 0)
    workspace.timeline.go_to_flag(-1)
    assert session.key.frame == worst
    session.edit("Accept", session.saved.with_points(np.arange(7), session.saved.points, State.ACCEPTED))
    workspace.jobs.finish()
    assert [each.frames for each in flags.all] == [range(2, 5)]
    session.undo()
    workspace.jobs.finish()
    assert len(flags.all) == 2


def test_the_timeline_plots_a_measurement_and_follows_each_edit(unassisted):
    workspace = unassisted(0)
    session = workspace.session
    timeline = workspace.timeline
    plant(session, {"1": TRUTH[:, 0]}, likelihood={(4, "1"): (0.1, *[0.9] * 6)})
    schemes.add_measurement(session, Measurement(name="body", kind="distance", landmarks=("head", "tail")))
    timeline.plot(0, "body")
    lengths = np.linalg.norm(TRUTH[:FRAMES, 0, 0] - TRUTH[:FRAMES, 0, 2], axis=1)
    lengths[4] = np.nan
    np.testing.assert_allclose(timeline.series("1")[:, 0], lengths, rtol=1e-6)
    details.set_pixel_width(session, 0.5, "mm", details.Reach.THIS)
    np.testing.assert_allclose(timeline.series("1")[:, 0], lengths / 2, rtol=1e-6)
    assert timeline.titles() == ["mm"]


def test_the_middle_of_a_zone_has_its_shape_and_a_share_of_its_area(unassisted):
    session = unassisted(0).session
    zones.add_zone(session, "floor", zones.rectangle(np.array([10.0, 20]), np.array([110.0, 220])))
    zones.add_inner_zone(session, "centre", "floor", 0.25)
    assert session.project.zones[1].corners == ((35, 70), (35, 170), (85, 170), (85, 70))
    with pytest.raises(WorkbenchError, match="on one line"):
        zones.add_zone(session, "edge", zones.rectangle(np.array([10.0, 20]), np.array([10.0, 90])))
    zones.delete_zone(session, "floor")
    assert [zone.name for zone in session.project.zones] == ["centre"]


def test_two_identities_are_swapped_from_a_frame_on_as_one_step(unassisted):
    workspace = unassisted(0)
    session = workspace.session
    crossed = TRUTH.copy()
    crossed[6:] = crossed[6:, [2, 1, 0]]
    plant(session, {name: crossed[:, index] for index, name in enumerate("123")}, flag={(6, "1"): "swap"})
    workspace.jobs.finish()
    planted = dict(session.project.examples)
    workspace.timeline.go_to_flag(-1)
    assert session.key.frame == 6
    session.go_to(Key(VIDEO, 6, "1"))
    objects.swap(session, "3")
    workspace.jobs.finish()
    assert [track_of(session, name) for name in "13"] == [[1] * FRAMES, [3] * FRAMES]
    assert not workspace.timeline.flags.all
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

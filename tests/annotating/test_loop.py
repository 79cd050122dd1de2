import threading
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from workbench.annotating import details, schemes
from workbench.annotating.jobs import Jobs
from workbench.annotating.tools import objects
from workbench.api import Key, Scheme, State, WorkbenchError
from workbench.contracts.image import PreparedImage
from workbench.data.project import ConflictError
from workbench.geometry.pose import flip_columns
from workbench.model.model import Model
from workbench.testing import harness


def visit(workspace, seed):
    workspace.session.go_to(Key(f"s{seed}.png"))
    workspace.jobs.finish()
    return harness.draw(seed)[1]


def drag(tools, index, *positions):
    tools.begin_drag(index, tools.session.example.points[index])
    for position in positions:
        tools.drag(np.array(position, float))
    tools.end_drag()


def test_from_an_empty_folder_to_proposals(spot_folder, opened):
    (spot_folder / "landmarks.csv").unlink()
    workspace = opened()
    session, tools = workspace.session, workspace.tools
    for point in harness.draw(0)[1]:
        tools.click(point)
    assert session.scheme.names == tuple("12345678")
    tools.accept()
    workspace.jobs.finish()
    assert (session.key.image, set(session.example.states)) == ("s1.png", {State.PROPOSED})
    assert np.abs(session.example.points - harness.draw(1)[1]).mean() < 1
    drag(tools, 2, harness.draw(1)[1][2])
    tools.accept()
    assert (
        session.project.examples[Key("s1.png")].states.tolist()
        == [State.ACCEPTED] * 2 + [State.PLACED] + [State.ACCEPTED] * 5
    )
    assert session.corrections() == [8, 1]


def test_a_drag_pins_refits_and_is_one_step_of_undo(opened):
    workspace = opened()
    session, tools, truth = workspace.session, workspace.tools, visit(workspace, 6)
    before = session.saved
    drag(tools, 0, truth[0] + 2, truth[0] + 6)
    assert np.allclose(session.saved.points[0], truth[0] + 6)
    assert np.allclose(workspace.assistant.proposal.points[0], truth[0] + 6)  # it was a pin of the refit
    assert np.abs(session.saved.points - truth)[1:].max() < 1  # and the points that were right stay so
    tools.release()
    assert np.abs(session.saved.points[0] - truth[0]).max() < 1
    visit(workspace, 7)
    assert session.undo() == "Propose"
    assert not session.saved.states.any()
    assert [session.undo(), session.undo(), session.undo()] == ["Release", "Drag", ""]
    assert session.saved == before  # and back on that image
    workspace.assistant.refits = False
    drag(tools, 0, truth[0] + 6)
    assert np.array_equal(session.saved.points[1:], before.points[1:])
    assert session.redo() == ""


def test_two_clicks_restart_a_proposal(spot_folder, opened):
    pixels, truth = harness.draw(6)
    Image.fromarray(np.hstack([pixels, pixels])).save(spot_folder / "s6.png")
    workspace = opened()
    visit(workspace, 6)
    if np.abs(workspace.session.saved.points - truth).mean() < 5:
        truth[:, 1] += pixels.shape[1]  # the user wants the other of the two
    workspace.tools.restart()
    for _ in range(2):
        workspace.tools.click(truth[workspace.session.active])
    workspace.jobs.finish()
    assert np.abs(workspace.session.saved.points - truth).mean() < 1


def test_a_mirrored_image_shares_the_model(spot_folder, opened):
    Image.fromarray(harness.draw(6)[0][:, ::-1]).save(spot_folder / "s6.png")
    workspace = opened()
    truth = flip_columns(visit(workspace, 6), 144)
    assert workspace.session.saved.mirrored
    assert np.abs(workspace.session.saved.points - truth).mean() < 1
    drag(workspace.tools, 0, truth[0])
    assert np.abs(workspace.session.saved.points - truth).mean() < 1


def test_the_hand_that_the_user_chooses_is_kept(spot_folder, opened):
    workspace = opened()
    truth = visit(workspace, 6)
    for mirrored in (True, False):
        details.toggle_mirrored(workspace.session)
        workspace.jobs.finish()
        assert workspace.session.saved.mirrored == mirrored
        assert (np.abs(workspace.session.saved.points - truth).mean() > 5) == mirrored


def test_a_restart_from_two_clicks_tries_both_hands(spot_folder, opened):
    Image.fromarray(harness.draw(6)[0][:, ::-1]).save(spot_folder / "s6.png")
    workspace = opened()
    truth = flip_columns(visit(workspace, 6), 144)
    saved = workspace.session.saved
    workspace.session.edit("Spoil", replace(saved.with_proposal(saved.points[::-1]), mirrored=False))
    workspace.tools.restart()
    for _ in range(2):
        workspace.tools.click(truth[workspace.session.active])
    workspace.jobs.finish()
    assert workspace.session.saved.mirrored
    assert np.abs(workspace.session.saved.points - truth).mean() < 1


def test_the_next_image_is_proposed_before_it_is_opened(opened, monkeypatch):
    workspace = opened()
    visit(workspace, 5)
    searched = []
    find = Model._find
    monkeypatch.setattr(
        Model, "_find", lambda self, image, *rest: searched.append(image) or find(self, image, *rest)
    )
    truth = visit(workspace, 6)
    assert np.abs(workspace.session.saved.points - truth).mean() < 1
    assert [np.array_equal(each.pixels, harness.draw(7)[0]) for each in searched] == [True]


def test_a_late_proposal_lands_neither_elsewhere_nor_over_an_edit(opened):
    workspace = opened()
    session = workspace.session
    session.go_to(Key("s6.png"))
    workspace.tools.click(np.array([5.0, 5.0]))  # before the proposal is delivered
    workspace.jobs.finish()
    assert session.saved.states.tolist() == [State.PLACED] + [State.PROPOSED] * 7
    assert session.saved.points[0].tolist() == [5, 5]
    session.go_to(Key("s7.png"))
    session.go_to(Key("s0.png"))
    workspace.jobs.finish()
    assert not session.project.examples[Key("s7.png")].states.any()
    assert np.array_equal(session.saved.points, harness.draw(0)[1])


def test_a_proposal_survives_an_early_click_a_drag_and_their_undo(opened):
    workspace = opened()
    session, tools, truth = workspace.session, workspace.tools, harness.draw(6)[1]
    session.go_to(Key("s6.png"))
    tools.click(truth[0] + 1)
    tools.begin_drag(0, truth[0] + 1)
    workspace.jobs.finish()  # it arrives in mid-drag
    tools.drag(truth[0])
    tools.end_drag()
    for placed in (1, 1, 0):
        workspace.jobs.finish()
        assert session.saved.count(State.PROPOSED) == 8 - placed
        assert np.abs(session.saved.points - truth).mean() < 1
        session.undo()


def test_labels_set_meanwhile_do_not_discard_proposals_for_all(opened):
    workspace = opened()
    workspace.bulk.propose_all()
    labels = {key: {"kind": "odd"} for key in workspace.project.examples}
    assert details.labels_replaced(workspace.session, labels) == 3
    details.set_labels(workspace.session, labels)
    workspace.jobs.finish()
    example = workspace.project.examples[Key("s7.png")]
    assert (example.count(State.PROPOSED), example.labels) == (8, {"kind": "odd"})


def test_a_scale_allows_for_pixels_that_are_not_square(opened):
    session = opened().session
    session.edit("Spacing", replace(session.saved, scale=1.0, aspect=2.0))
    details.set_scale(session, np.array([[0, 0], [15, 40]]), 5, "mm", reach=details.Reach.THIS)
    objects.add_object(session)
    assert session.saved.pixel_size.tolist() == [0.2, 0.1]


@pytest.mark.parametrize("landmarks", [[0, 4], [0, 2, 4]])
def test_the_loop_works_with_two_landmarks_or_a_line_of_them(spot_folder, opened, landmarks):
    def truth(seed):
        return np.linspace(*harness.draw(seed)[1][[0, 4]], len(landmarks))

    (spot_folder / "landmarks.csv").unlink()
    workspace = opened()
    workspace.assistant.proposes = False
    for seed in range(3):
        for point in truth(seed):
            workspace.tools.click(point)
        workspace.tools.accept()
    workspace.jobs.finish()
    workspace.assistant.propose(afresh=True)
    workspace.jobs.finish()
    drag(workspace.tools, 0, truth(3)[0])
    assert np.abs(workspace.session.saved.points - truth(3)).max() < 3


def test_a_proposal_and_a_drag_share_one_prepared_image(opened, monkeypatch):
    workspace = opened()
    workspace.assistant.sequence = True  # so that no other image is prepared ahead
    prepared = []
    prepare = PreparedImage.__init__
    monkeypatch.setattr(
        PreparedImage, "__init__", lambda self, pixels: prepared.append(prepare(self, pixels))
    )
    truth = visit(workspace, 6)
    drag(workspace.tools, 0, truth[0] + 1, truth[0] + 2)
    assert len(prepared) == 1


def test_propose_for_all_sorts_by_doubt_and_is_one_step(spot_folder, opened):
    Image.new("L", (144, 128)).save(spot_folder / "s6.png")
    (spot_folder / "s7.png").write_text("broken")
    workspace = opened()
    session = workspace.session
    workspace.bulk.suggest()
    workspace.jobs.finish()
    assert session.key.image == "s6.png"
    session.go_to(Key("s0.png"))
    before = dict(workspace.project.examples)
    workspace.bulk.propose_all()
    workspace.jobs.finish()
    assert [key.image for key in session.order[:2]] == ["s6.png", "s5.png"]
    session.undo()
    assert workspace.project.examples == before
    session.go_to(Key("s7.png"))
    assert details.status(session, session.saved) == "unreadable"


def test_the_scheme_changes_after_work_has_begun(opened):
    workspace = opened()
    session, truth = workspace.session, harness.draw(0)[1]
    schemes.add_path(session, [0, 1, 2], closed=False)
    schemes.pair(session, [0, 1])
    schemes.add_landmark(session)
    schemes.rename_landmark(session, 1, "tip")
    schemes.move_landmark(session, 1, -1)
    schemes.remove_landmarks(session, [2])
    assert session.scheme.names == ("tip", "a", *"defgh", "9")
    assert (session.scheme.paths[0].landmarks, session.scheme.mirror_pairs) == (("a", "tip"), (("a", "tip"),))
    assert np.array_equal(session.saved.points[:7], truth[[1, 0, 3, 4, 5, 6, 7]])
    assert all(each.states[7] == State.UNPLACED for each in workspace.project.examples.values())
    with pytest.raises(WorkbenchError, match="names two"):
        schemes.rename_landmark(session, 0, "a")
    schemes.adopt(session, Scheme(names=("h", "new")))
    assert session.scheme.names == ("h", "new", "tip", "a", *"defg")  # placed points are never dropped
    while session.undo():
        pass
    assert np.array_equal(session.saved.points, truth)


def test_a_new_path_or_a_point_made_exact_retrains(opened):
    workspace = opened()
    session, assistant = workspace.session, workspace.assistant
    visit(workspace, 5)
    workspace.tools.accept()
    visit(workspace, 5)
    for change in (
        lambda: schemes.add_path(session, [0, 1, 2], closed=False),
        lambda: session.edit("Pin", session.saved.with_points(0, session.saved.points[0], State.PLACED)),
    ):
        before = assistant.model
        change()
        workspace.jobs.finish()
        assert assistant.model is not before


def test_hand_tools(opened):
    workspace = opened()
    session, tools = workspace.session, workspace.tools
    workspace.assistant.proposes = workspace.assistant.refits = False
    visit(workspace, 5)
    with pytest.raises(WorkbenchError, match="Landmark a is not placed"):
        tools.accept()
    tools.mark_missing()
    tools.click(np.array([10.0, 10]))
    tools.copy_previous()
    assert session.saved.states.tolist() == [State.MISSING, State.PLACED] + [State.PROPOSED] * 6
    session.select(3)
    tools.click(np.array([10.0, 50]))
    tools.nudge(0, 20)
    session.select(2)
    tools.delete()
    schemes.add_path(session, [1, 2, 3], closed=False)
    tools.space_evenly()
    assert np.allclose(session.saved.points[2], (10, 40))
    tools.select_box(np.array([0, 0]), np.array([12, 99]))
    tools.begin_transform(np.array([10.0, 70]), turn=True)
    tools.drag(np.array([25.0, 40]))
    tools.end_drag()
    assert np.allclose(session.saved.points[1:4], [(-5, 40), (10, 40), (25, 40)])
    details.set_scale(session, np.array([[0, 0], [30, 40]]), 5, "mm", reach=details.Reach.UNSCALED)
    details.set_labels(session, {session.key: {"sex": "f"}})
    objects.add_object(session)
    assert (session.key.object, session.saved.scale) == ("2", 0.1)
    objects.delete_object(session)
    assert session.saved.labels == {"sex": "f"}


def test_a_second_window_cannot_overwrite_the_first(opened):
    first, second = opened(), opened()
    drag(first.tools, 0, (1, 1))
    with pytest.raises(ConflictError):
        drag(second.tools, 1, (2, 2))
    assert second.session.example == first.session.example


def test_a_replaced_job_is_stopped_and_never_delivered():
    jobs, delivered, began = Jobs(), [], threading.Event()

    def endless(progress):
        began.set()
        while True:
            progress(0, "")

    jobs.start("work", endless, delivered.append, delivered.append)
    began.wait()
    jobs.start("work", lambda progress: "second", delivered.append)
    jobs.finish()
    jobs.close()
    assert delivered == ["second"]


def test_the_next_large_picture_is_decoded_before_it_is_opened(opened, monkeypatch):
    monkeypatch.setattr("workbench.annotating.read_ahead._LARGE", 0)
    workspace = opened()
    monkeypatch.setattr("workbench.annotating.session.load_image", None)
    for seed in (1, 0, 5):  # as N, B and Enter lead
        visit(workspace, seed)
        assert np.array_equal(workspace.session.pixels, harness.draw(seed)[0])
    assert len(workspace.session.read_ahead) <= 3


def test_work_that_is_undone_is_found_again_after_all_was_done(opened):
    workspace = opened()
    session = workspace.session
    for seed in (5, 6, 7):
        visit(workspace, seed)
        workspace.tools.accept()
    assert session.next_unfinished() is None
    session.undo()
    visit(workspace, 0)
    assert session.next_unfinished() == Key("s7.png")

import numpy as np

from tests import beetles
from tests.beetles import TRUTH, which
from workbench.annotating import schemes
from workbench.annotating.tools import objects
from workbench.api import Example, Key, State


def found(session, frame):
    return sorted(which(each, frame) or 0 for each in session.objects())


def choose(workspace, frame, beetle):
    workspace.tools.click(TRUTH[frame, beetle - 1].mean(axis=0))
    workspace.jobs.finish()


def test_a_deleted_object_stays_deleted_until_it_is_clicked(tmp_path, with_beetle_model):
    workspace = with_beetle_model(beetles.pictures(tmp_path, 8))
    assert found(workspace.session, 8) == [1, 2, 3]
    choose(workspace, 8, 2)
    assert which(workspace.session.saved, 8) == 2
    objects.delete_object(workspace.session)
    workspace.close()

    again = with_beetle_model(tmp_path)
    again.bulk.propose_all()
    again.jobs.finish()
    assert found(again.session, 8) == [1, 3]
    objects.add_object(again.session)
    again.jobs.finish()
    assert not again.session.saved.states.any()  # neither the deleted one, nor one of the others again
    again.session.undo()
    choose(again, 8, 2)
    assert (which(again.session.saved, 8), found(again.session, 8)) == (2, [1, 2, 3])
    assert not objects.dismissed_in(again.session.objects())
    assert again.session.undo() == "Propose an object"
    assert found(again.session, 8) == [1, 3]


def test_each_added_object_is_another_one(tmp_path, with_beetle_model):
    workspace = with_beetle_model(beetles.pictures(tmp_path, 8))
    session = workspace.session
    assert session.undo() == "Propose"
    session.edit("Place", session.saved.with_points(np.arange(7), TRUTH[8, 0], State.PLACED))
    for _ in range(2):
        objects.add_object(session)
        workspace.jobs.finish()
    assert found(session, 8) == [1, 2, 3]


def test_an_image_whose_objects_are_all_deleted_is_done(tmp_path, with_beetle_model):
    workspace = with_beetle_model(beetles.pictures(tmp_path, 8, 12))
    session = workspace.session
    for _ in range(3):
        objects.delete_object(session)
    assert (session.key.image, session.saved.finished, len(session.saved.dismissed)) == ("8.png", True, 3)
    workspace.bulk.propose_all()
    workspace.jobs.finish()
    assert (session.key.image, found(session, 12)) == ("12.png", [1, 2, 3])
    assert [each.count(State.MISSING) for each in session.objects(Key("8.png"))] == [7]


def test_accepting_goes_through_an_images_objects_first(tmp_path, with_beetle_model):
    workspace = with_beetle_model(beetles.pictures(tmp_path, 8, 12))
    choose(workspace, 8, 3)
    images = []
    for _ in range(3):
        workspace.tools.accept()
        workspace.jobs.finish()
        images.append(workspace.session.key.image)
    assert images == ["8.png", "8.png", "12.png"]
    assert found(workspace.session, 12) == [1, 2, 3]


def test_objects_found_since_a_change_of_scheme_follow_its_undo(tmp_path, with_beetle_model):
    workspace = with_beetle_model(beetles.pictures(tmp_path, 8, 12))
    session = workspace.session
    schemes.add_landmark(session)
    session.go_to(Key("12.png"))
    workspace.jobs.finish()
    session.go_to(Key("8.png", 0, "1"))
    session.undo()
    assert {len(each.points) for each in session.project.examples.values()} == {7}
    session.redo()
    assert {len(each.points) for each in session.project.examples.values()} == {8}


def test_a_click_just_beyond_an_objects_points_is_not_on_it():
    example = Example.placed(Key("a.png"), [(0, 0), (0, 100), (30, 50), (-30, 50)])
    places = np.array([(0, 50), (10, 80), (0, 104), (0, 115), (28, 85)])
    assert [objects.object_at([example], place) for place in places] == [example.key] * 3 + [None] * 2

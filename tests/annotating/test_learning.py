"""The project's one model: what it has learned when it is used, and how it is kept and loaded."""

import re
import shutil
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import workbench
from tests.annotating.test_loop import drag, visit
from workbench.annotating import details, schemes
from workbench.annotating.assistant import status, trainer
from workbench.annotating.assistant.quality import does_better
from workbench.annotating.assistant.storage import model_bytes
from workbench.annotating.workspace import Workspace
from workbench.api import Key, Scheme, State, WorkbenchError, object_size
from workbench.io.projects import open_project
from workbench.testing import harness

QUICK = workbench.Recipe.preset("paper").set({"search.size": 40})


@pytest.fixture(scope="module")
def saved(spots):
    """A model of ten images, as from another project."""
    return workbench.train(spots, QUICK)


def load(workspace, model, name, examples=None):
    model.save(path := workspace.project.root.parent / name, examples)
    workspace.load_model(path)
    path.unlink()  # the project has its own copy


def finish(workspace, seed):
    """Place an image's points, and do not wait for the model."""
    example = workspace.project.examples[Key(f"s{seed}.png")]
    workspace.session.edit("Place", example.with_points(np.arange(8), harness.draw(seed)[1], State.PLACED))


def test_what_outlasts_the_moment_waits_for_the_latest_work(opened):
    workspace = opened()
    finish(workspace, 5)
    finish(workspace, 6)  # while the sixth is being learned
    assert "from 5 images. It is learning 2 more" in status.which_model(workspace.learner)
    counts = []
    workspace.session.edited.connect(
        lambda change: counts.append((change.title, workspace.model.example_count))
    )
    workspace.bulk.propose_all()
    workspace.jobs.finish()
    assert counts[0] == ("Propose for all", 7)
    assert status.which_model(workspace.learner).endswith("from 7 images. It is up to date.")


def test_a_stand_in_proposes_first_and_is_never_what_is_saved(weights, spot_folder):
    with closing(Workspace(open_project(spot_folder)[0])) as workspace:
        learner, proposing, ready = workspace.learner, [], []
        learner.recipe = workbench.Recipe.preset().set({"fitter.effort": 0.2})
        learner.model_changed.connect(lambda: proposing.append(learner.model.recipe.encoder.name))
        learner.once_ready("Saving", lambda model: ready.append(model.recipe.encoder.name), thoroughly=True)
        workspace.jobs.finish()
    assert (proposing, ready) == (["none", "dinov2-small"], ["dinov2-small"])


def test_a_large_set_is_sampled_for_proposals_and_whole_in_a_saved_model(opened, monkeypatch):
    monkeypatch.setattr(trainer, "_MOST_EXAMPLES", 3)
    workspace = opened()
    counts = [workspace.model.example_count]
    workspace.learner.once_ready("Saving", lambda model: counts.append(model.example_count), thoroughly=True)
    workspace.jobs.finish()
    assert counts == [3, 5]


def test_a_failed_training_is_not_passed_over(opened, monkeypatch):
    def refuse(*_, **__):
        raise WorkbenchError("The points miss their images.")

    workspace = opened()
    monkeypatch.setattr(trainer, "train", refuse)
    finish(workspace, 5)
    workspace.bulk.propose_all()
    with pytest.raises(WorkbenchError, match="miss their images"):
        workspace.jobs.finish()
    assert "could not learn" in status.which_model(workspace.learner)


def test_a_project_reopens_with_its_model_and_recipe(opened):
    workspace = opened()
    workspace.learner.train_with("Training", QUICK, 0, lambda _: None)
    workspace.jobs.finish()
    details.set_labels(workspace.session, {workspace.session.key: {"sex": "f"}})
    workspace.close()
    again = opened()
    truth = visit(again, 6)
    assert (again.learner.trainer.begun, again.model.recipe.fitter.name) == (0, "project-out")
    assert np.abs(again.session.saved.points - truth).mean() < 1
    visit(again, 0)
    drag(again.tools, 0, harness.draw(0)[1][0] + 1)
    assert again.model_is_outdated()
    again.jobs.finish()
    assert (again.model_is_outdated(), again.model.recipe.fitter.name) == (False, "project-out")


def test_a_damaged_kept_model_is_learned_again(opened):
    workspace = opened()
    workspace.project.store("learned model", workspace.project.fetch("learned model")[:-500])
    workspace.close()
    assert opened().model.example_count == 5


def test_a_loaded_model_brings_its_scheme_and_proposes_at_once(spot_folder, opened, saved):
    (spot_folder / "landmarks.csv").unlink()
    workspace = opened()
    load(workspace, saved, "spots.aam")
    workspace.jobs.finish()
    assert (workspace.session.scheme.names, workspace.tools.defining) == (saved.scheme.names, False)
    assert np.abs(workspace.session.saved.points - harness.draw(0)[1]).mean() < 1
    workspace.close()
    assert "spots.aam, from 10 images" in status.which_model(opened().learner)


def test_a_loaded_model_matches_by_name_and_one_of_something_else_is_refused(opened, spots):
    order = np.array([7, 5, 3, 1, 0])
    scheme = spots.scheme.with_landmarks([spots.scheme.names[index] for index in order])
    fewer = replace(spots.subset(each.rearranged(order) for each in spots), scheme=scheme)
    model = workbench.train(fewer, QUICK)
    workspace = opened()
    with pytest.raises(WorkbenchError, match="too few landmark names"):
        load(workspace, replace(model, scheme=Scheme.numbered(5)), "other.aam")
    load(workspace, model, "five.aam")
    truth = visit(workspace, 6)
    assert np.abs(workspace.session.saved.points - truth)[order].mean() < 1
    assert workspace.session.active == 2  # which that model lacks


def test_a_model_that_an_older_project_chose_still_proposes(spot_folder, opened, saved):
    with closing(open_project(spot_folder)[0]) as project:
        project.store("model", model_bytes(saved))
        project.store("model proposes", b"1")
    workspace = opened()
    assert (workspace.model.example_count, workspace.learner.own) == (10, None)
    workspace.learner.set_learning(True)
    workspace.jobs.finish()
    assert workspace.learner.own.example_count == 5


def test_a_model_with_its_pictures_goes_on_learning(spot_folder, opened, spots):
    (spot_folder / "landmarks.csv").unlink()
    earlier = spots.subset(spots.examples[8:])
    workspace = opened()
    load(workspace, workbench.train(earlier, QUICK), "may.aam", earlier)
    workspace.close()
    workspace = opened()
    assert workspace.learner.trainer.begun == 0
    finish(workspace, 3)
    workspace.jobs.finish()
    assert "from 3 images of this project and may.aam." in status.which_model(workspace.learner)
    workspace.learner.forget_other_work()
    workspace.jobs.finish()
    assert workspace.model.example_count == 1


def test_a_new_project_learns_from_another_for_as_long_as_it_is_there(spot_folder, opened, tmp_path, caplog):
    opened().close()
    (folder := tmp_path / "june").mkdir()
    Image.fromarray(harness.draw(20)[0]).save(folder / "new.png")
    with closing(Workspace(open_project(folder)[0])) as workspace:
        workspace.learn_also_from(spot_folder / "landmarks.aamproj")
        workspace.jobs.finish()
        assert np.abs(workspace.session.saved.points - harness.draw(20)[1]).mean() < 1
    shutil.rmtree(spot_folder)
    with closing(Workspace(open_project(folder)[0])) as workspace:
        assert workspace.model.example_count == 5
        workspace.tools.accept()
        workspace.jobs.finish()
        assert workspace.model.example_count == 1
        assert "learns without spots" in caplog.text


def test_a_loaded_model_gives_way_only_to_a_better_one(spot_folder, opened):
    def model_of(shift):
        pictures, points = zip(*map(harness.draw, range(20, 30)), strict=True)
        images = workbench.ImageSet.from_arrays(
            pictures, np.array(points) + shift, names=harness.SCHEME.names
        )
        return workbench.train(images, QUICK)

    rows = (spot_folder / "landmarks.csv").read_text().splitlines()
    (spot_folder / "landmarks.csv").write_text("\n".join(rows[:9]))
    workspace = opened()
    learner = workspace.learner
    load(workspace, model_of(0), "good.aam")
    workspace.jobs.finish()
    assert learner.model is learner.loaded
    assert re.fullmatch(
        r"On 1 image of yours, its points are 0\.\d+ px off on average.", status.how_good(learner)
    )
    workspace.session.edit("Scale", replace(workspace.session.saved, scale=100.0, unit="µm"))
    assert re.search(r"are \d\d?(\.\d)? µm off", status.how_good(learner))
    load(workspace, model_of(np.array([9, 0])), "askew.aam")  # whose landmarks mean other places
    workspace.jobs.finish()
    assert learner.model is learner.own


@pytest.mark.parametrize(
    ("count", "error", "wins"), [(2, 1.9, False), (2, 1.2, True), (4, 2.2, False), (5, 2.2, True)]
)
def test_a_model_of_fewer_images_must_be_clearly_better(count, error, wins):
    own = SimpleNamespace(example_count=count, held_out_error=error / 400)
    assert does_better(own, SimpleNamespace(example_count=5), 2.6 / 400) == wins


def test_untouched_proposals_are_offered_for_renewal_by_a_better_model(spot_folder, opened):
    rows = (spot_folder / "landmarks.csv").read_text().splitlines()
    (spot_folder / "landmarks.csv").write_text("\n".join(rows[:9]))
    workspace = opened()
    workspace.bulk.propose_all()
    workspace.jobs.finish()
    assert workspace.renewal.offered() == []
    finish(workspace, 1)
    drag(workspace.tools, 0, visit(workspace, 7)[0])
    workspace.jobs.finish()
    workspace.close()
    workspace = opened()
    before = dict(workspace.project.examples)
    assert [key.image for key in workspace.renewal.offered()] == [f"s{seed}.png" for seed in range(2, 7)]
    workspace.renewal.renew()
    workspace.jobs.finish()
    changed = [key.image for key, each in workspace.project.examples.items() if each != before[key]]
    assert (changed, workspace.renewal.offered()) == ([f"s{seed}.png" for seed in range(2, 7)], [])


@pytest.mark.parametrize(
    ("earlier", "said"),
    [({3: 9.0}, "with 3. More images still help."), ({3: 1e-6}, "too soon to tell"), ({4: 9.0}, "too soon")],
)
def test_the_error_is_said_in_pixels_with_its_trend(opened, earlier, said):
    learner = opened().learner
    error = learner.model.held_out_error
    learner.choices.errors |= earlier
    size = np.median([object_size(harness.draw(seed)[1]) for seed in (0, 0, 1, 2, 3, 4)])
    assert f"about {error * size:.2g} px off" in status.how_good(learner)
    assert said in status.how_good(learner)


def test_a_curve_that_is_hidden_for_tracing_is_not_accepted(opened, saved):
    workspace = opened()
    session, tools = workspace.session, workspace.tools
    workspace.learner.use(saved)
    schemes.join_as_curve(session, "rim", "a", "e", closed=False)
    visit(workspace, 6)
    proposed = session.saved
    tools.trace_again()
    tools.nudge(1, 0)
    for accept in (tools.accept, tools.accept_frame):
        with pytest.raises(WorkbenchError, match="rim is not traced; trace it, or press Esc"):
            accept()
    assert session.saved is proposed
    tools.tracer.cancel()
    tools.begin_drag(7, proposed.points[7])
    tools.drag(proposed.points[7] + 3)
    tools.accept()  # with the button still down, it is the dragged point that shows
    accepted = session.project.examples[proposed.key]
    assert accepted.finished
    assert np.allclose(accepted.points[7], proposed.points[7] + 3)


def test_proposals_that_change_nothing_leave_a_drag_alone(opened, saved):
    workspace = opened()
    workspace.learner.use(saved)
    workspace.bulk.propose_again([Key("s0.png")])  # which is finished
    origin = workspace.session.saved.points[0]
    workspace.tools.begin_drag(0, origin)
    workspace.jobs.finish()
    workspace.tools.drag(origin + 5)
    workspace.tools.end_drag()
    assert np.allclose(workspace.session.saved.points[0], origin + 5)

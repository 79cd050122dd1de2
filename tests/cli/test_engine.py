"""One engine under the window, the commands and the library."""

import logging
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import workbench
from tests import beetles
from workbench.annotating import schemes
from workbench.annotating.assistant.batch import ProposalBatch
from workbench.annotating.workspace import Workspace
from workbench.batch import engine, workers
from workbench.batch.journal import digest
from workbench.data.example import Key
from workbench.data.history import Change
from workbench.data.scheme import Contour, Scheme
from workbench.errors import Cancelled
from workbench.io.projects import open_project
from workbench.model.networks import NoWeightsError
from workbench.testing import harness

COLUMNS = ["image", "landmark", "x", "y", "state"]


@pytest.fixture(scope="module")
def model(spots):
    """Of the spots, with a curve whose semilandmarks a proposal must space evenly."""
    curve = Contour(name="edge", landmarks=tuple("abcd"), semilandmarks=tuple("bc"))
    scheme = Scheme(names=spots.scheme.names, paths=(curve,))
    return workbench.train(spots.under(scheme), workbench.Recipe.preset("light").set({"fitter.effort": 0.3}))


@pytest.fixture
def here(tmp_path, monkeypatch, model):
    """A working folder with the model, and four pictures in which the spots move to the right."""
    monkeypatch.chdir(tmp_path)
    model.save("m.aam")
    pictures = [np.roll(harness.draw(11)[0], shift, axis=1) for shift in range(4)]
    for number, pixels in enumerate(pictures):
        Image.fromarray(pixels).save(f"{number}.png")
    return tmp_path


@pytest.fixture
def window():
    """Opens the window's workspace on a folder, with a model that proposes only when it is asked."""
    opened = []

    def window(folder, model):
        project = open_project(folder)[0]
        opened.append(workspace := Workspace(project))
        workspace.assistant.proposes = False
        schemes.adopt(workspace.session, model.scheme)
        workspace.assistant.learner.use(model)
        workspace.jobs.finish()
        return workspace

    yield window
    for workspace in opened:
        workspace.close()


def as_written(path):
    exact = dict.fromkeys(("x", "y", "doubt", "radius90", "likelihood"), float)
    return pd.read_csv(path, dtype={"object": str}, keep_default_na=False, converters=exact)


@pytest.mark.parametrize("kind", ["stills", "several objects", "a run of stills"])
def test_the_window_the_command_and_the_library_give_one_table(run, here, model, window, kind):
    if kind == "several objects":
        model = beetles.model()
        model.save("m.aam")
        for number in range(4):
            (here / f"{number}.png").unlink()
        Image.fromarray(beetles.pixels(8)).save("0.png")
    is_run = kind == "a run of stills"
    workspace = window(here, model)
    workspace.assistant.sequence = is_run
    workspace.bulk.propose_all()
    workspace.jobs.finish()
    images = workspace.session.project.image_set()
    result = workbench.track(model, ".") if is_run else model.fit_all(".")
    assert run("fit", "m.aam", ".", "-o", "command.csv", *["--track"] * is_run)[0] == 0

    result.save("library.csv")
    assert (here / "library.csv").read_bytes() == (here / "command.csv").read_bytes()
    table = as_written("command.csv")
    pd.testing.assert_frame_equal(result.to_dataframe(), table, check_dtype=False, check_exact=True)
    columns = [*COLUMNS, "doubt", *["object"] * (kind == "several objects")]
    pd.testing.assert_frame_equal(
        images.to_dataframe()[columns], table[columns], check_dtype=False, check_exact=True
    )
    assert [value for each in images for value in each.likelihood] == list(table["likelihood"])
    assert [value for each in images for value in each.radius90] == list(table["radius90"])


def test_the_command_spaces_semilandmarks_evenly_but_keeps_a_pinned_one(run, here, model):
    def unevenness(points):
        return np.ptp(np.linalg.norm(np.diff(points[:4], axis=0), axis=1))

    fits = model.fit_all("0.png")
    assert unevenness(fits.points[0]) < unevenness(fits[0].points) / 2
    row, column = harness.draw(11)[1][1].round()
    (here / "pins.csv").write_text(f"image,landmark,x,y\n0.png,b,{column},{row}")
    assert model.fit_all("0.png", pins="pins.csv").points[0, 1] == pytest.approx([row, column])


def test_a_label_given_before_the_objects_were_found_can_be_undone(tmp_path, window):
    workspace = window(beetles.pictures(tmp_path, 8, 12), beetles.model())
    workspace.assistant.proposes = True
    session = workspace.session
    blank = session.project.examples[Key("12.png")]
    session.apply(Change("Label", {blank.key: (blank, replace(blank, labels={"site": "A"}))}))
    session.go_to(blank.key)
    workspace.jobs.finish()
    assert [(each.key.object, each.labels) for each in session.objects()] == [
        (name, {"site": "A"}) for name in "123"
    ]
    assert [session.undo(), session.undo()] == ["Propose", "Label"]
    assert not any(each.labels for each in session.objects(blank.key))


def counted(monkeypatch):
    """The threads of the jobs that are run from now on."""
    work = engine._work_on_frames
    threads = []
    monkeypatch.setattr(
        engine, "_work_on_frames", lambda *job: threads.append(threading.current_thread().name) or work(*job)
    )
    return threads


def test_propose_for_all_resumes_in_a_reopened_project(here, model, window, monkeypatch):
    def cancel_at_three(share, text):
        if text.startswith("3 of"):
            raise Cancelled

    session = window(here, model).session
    with pytest.raises(Cancelled):
        ProposalBatch(session, model, session.project.examples).run(cancel_at_three)
    jobs = counted(monkeypatch)
    session.project.reload()
    found = ProposalBatch(session, workbench.load_model("m.aam"), session.project.examples).run(
        lambda *_: None
    )
    assert (len(found), len(jobs)) == (4, 1)
    assert jobs[0].startswith("workbench-core")


def test_equal_values_have_one_key():
    name = "".join(["wing", ".png"])
    assert digest([name, name]) == digest([name, "wing" + ".png"[:4]])
    used = Scheme(names=("a", "b"))
    assert used.index
    assert digest(used) == digest(Scheme(names=("a", "b"))) != digest(Scheme(names=("a", "c")))


@pytest.fixture
def film(here):
    pixels = [np.roll(harness.draw(11)[0], shift, axis=1) for shift in range(8)]
    tifffile.imwrite("film.tif", np.array(pixels), photometric="rgb")
    return "film.tif"


@pytest.mark.parametrize("track", [(), ("--track",)])
@pytest.mark.parametrize(
    ("part", "frames"), [("2:5", [2, 3, 4]), (":2", [0, 1]), ("-2:", [6, 7]), ("6:99", [6, 7])]
)
def test_frames_takes_a_range_as_python_counts(run, film, track, part, frames):
    assert run("fit", "m.aam", film, "-o", "o.csv", "--frames", part, *track)[0] == 0
    table = as_written("o.csv").query("landmark == 'h'")
    assert list(table["frame"]) == frames
    assert list(table["x"]) == pytest.approx(harness.draw(11)[1][7, 1] + frames, abs=1)


@pytest.mark.parametrize(("part", "cause"), [("5", "START:STOP"), ("9:20", "has 8 frames")])
def test_a_range_of_no_frames_is_refused(run, film, part, cause):
    code, _, said = run("fit", "m.aam", film, "-o", "o.csv", "--frames", part, "--track")
    assert code == 1
    assert cause in said


def test_tracking_that_finds_nothing_says_that_the_output_is_an_earlier_one(run, film, monkeypatch):
    run("fit", "m.aam", "0.png", "-o", "o.csv")
    monkeypatch.setattr("workbench.batch.fit_run.track_films", lambda *_: iter([[]] * 8))
    code, _, said = run("fit", "m.aam", film, "-o", "o.csv", "--track", "--objects", 2)
    assert code == 1
    assert "found nothing in film.tif" in said and "is an earlier one" in said


def test_an_animal_that_is_pinned_after_an_interruption_is_tracked(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    beetles.model().save("m.aam")
    tifffile.imwrite("a.tif", np.array([beetles.pixels(frame) for frame in range(6)]), photometric="rgb")

    def pin(*animals):
        rows = [
            f"a.tif,{name},{x},{y},{frame},{'ab'[beetle]}"
            for frame, beetle in animals
            for name, (y, x) in zip(beetles.model().scheme.names, beetles.TRUTH[frame, beetle], strict=True)
        ]
        (tmp_path / "pins.csv").write_text("\n".join(["image,landmark,x,y,frame,object", *rows]))

    def interrupted(*_):
        raise KeyboardInterrupt

    words = ("fit", "m.aam", "a.tif", "--track", "--pins", "pins.csv", "-o")
    pin((0, 0))
    with monkeypatch.context() as patch:
        patch.setattr("workbench.io.write.proposals.write_records", interrupted)
        assert run(*words, "o.csv")[0] != 0
    pin((0, 0), (5, 1))
    run(*words, "o.csv")
    run(*words, "whole.csv")
    assert set(as_written("o.csv")["object"]) == {"a", "b"}
    assert (tmp_path / "o.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_absent_weights_stop_the_run_with_one_message(run, here, monkeypatch):
    def fail(*_):
        raise NoWeightsError("The weights are absent.")

    monkeypatch.setattr(workbench.Model, "fit", fail)
    assert run("fit", "m.aam", ".", "-o", "o.csv")[::2] == (1, "The weights are absent.\n")


@pytest.mark.parametrize(
    ("victim", "cause"), [("worker", "no workers left"), ("scheduler", "no longer answers")]
)
def test_a_cluster_that_dies_ends_the_run_with_a_sentence(run, here, monkeypatch, victim, cause):
    distributed = pytest.importorskip("distributed")
    for name, seconds in (("_WATCH_SECONDS", 0.05), ("_RESTART_SECONDS", 0.1), ("_CONNECT_SECONDS", 2)):
        monkeypatch.setattr(workers, name, seconds)
    local = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_port": 0, "dashboard_address": None}
    with (
        pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "1s"}),
        distributed.LocalCluster(
            n_workers=1, processes=False, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **local
        ) as cluster,
    ):
        submit = workers._Cluster.submit
        dying = [cluster.workers[0] if victim == "worker" else cluster.scheduler]

        def die_first(*job):
            assert not logging.getLogger("distributed.client").isEnabledFor(logging.ERROR)  # its tracebacks
            while dying:
                cluster.sync(dying.pop().close)
            return submit(*job)

        monkeypatch.setattr(workers._Cluster, "submit", die_first)
        code, _, said = run("fit", "m.aam", ".", "-o", "o.csv", "--scheduler", cluster.scheduler_address)
    assert (code, "Traceback" in said) == (1, False)
    assert cause in said

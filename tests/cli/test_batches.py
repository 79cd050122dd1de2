"""`fit` of several objects and of videos: its outputs, resuming it, and running it elsewhere."""

import json
import os
import signal
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import workbench
from tests import beetles
from tests.beetles import TRUTH
from workbench.batch import engine, films, journal, workers
from workbench.data.images import frame_count, load_image
from workbench.testing import harness
from workbench.tracking import passes
from workbench_samples.drawing.beetles import SCHEME

LENGTH = 12


@pytest.fixture(autouse=True)
def journals(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    monkeypatch.setattr(passes, "_SHARED_STRETCH", 0)
    monkeypatch.setattr(passes, "_SHORTEST_STRETCH", 3)
    return tmp_path / "cache" / "unfinished"


@pytest.fixture(scope="module")
def models(tmp_path_factory, spots):
    folder = tmp_path_factory.mktemp("models")
    beetles.model().save(folder / "beetles.aam")
    for modes in (2, 3):
        recipe = workbench.Recipe.preset("paper").set({"shape.modes": modes})
        workbench.train(spots, recipe).save(folder / f"spots{modes}.aam")
    return folder


def write_points(path, shapes, names=SCHEME.names):
    """A native table of shapes by (image, frame, object)."""
    rows = [
        f"{image},{name},{x},{y},{frame},{individual}"
        for (image, frame, individual), shape in shapes.items()
        for name, (y, x) in zip(names, shape, strict=True)
    ]
    path.write_text("\n".join(["image,landmark,x,y,frame,object", *rows]))
    return path


@pytest.fixture
def tracking(models, tmp_path):
    """The words of a command that tracks two beetles through each of two videos, from starts in their middles."""
    starts = {}
    for name, first in (("one.tif", 0), ("two.tif", 14)):
        frames = np.array([beetles.pixels(first + frame) for frame in range(LENGTH)])
        tifffile.imwrite(tmp_path / name, frames, photometric="rgb")
        starts |= {(name, 4, "ab"[beetle]): TRUTH[first + 4, beetle] + 1 for beetle in (0, 1)}
    start = write_points(tmp_path / "start.csv", starts)
    return (
        "fit",
        models / "beetles.aam",
        "--track",
        "--start",
        start,
        tmp_path / "one.tif",
        tmp_path / "two.tif",
    )


def interrupt(monkeypatch, name, after=None):
    """Count the jobs of a kind that are run, and press Ctrl-C in the one that follows `after` of them."""
    module = films if name == "_track_stretch" else engine
    work = getattr(module, name)
    jobs = []

    def counted(*arguments):
        jobs.append(arguments)
        if len(jobs) - 1 == after:
            raise KeyboardInterrupt
        return work(*arguments)

    monkeypatch.setattr(module, name, counted)
    return jobs


def test_two_starts_are_two_individuals_in_every_frame(run, tracking, tmp_path):
    assert run(*tracking, "-o", tmp_path / "o.csv")[0] == 0
    tracks = workbench.open_set(tmp_path / "o.csv")
    for example in tracks:
        frame = example.key.frame + (14 if example.key.image == "two.tif" else 0)
        assert beetles.which(example, frame) == {"a": 1, "b": 2}[example.key.object]
    assert len([each for each in tracks if each.states.any()]) == 2 * 2 * LENGTH


def test_a_mirrored_object_is_tracked_as_mirrored(run, models, tmp_path):
    pixels, points = harness.draw(11)
    frames = np.array([np.roll(pixels[:, ::-1], shift, axis=1) for shift in range(5)])
    tifffile.imwrite(
        tmp_path / "flipped.tif", frames, photometric="minisblack" if frames.ndim == 3 else "rgb"
    )
    flipped = points * (1, -1) + (0, pixels.shape[1] - 1)
    start = write_points(tmp_path / "start.csv", {("flipped.tif", 0, ""): flipped}, harness.SCHEME.names)
    run(
        "fit",
        models / "spots3.aam",
        tmp_path / "flipped.tif",
        "-o",
        tmp_path / "o.csv",
        "--track",
        "--start",
        start,
    )
    tracks = workbench.open_set(tmp_path / "o.csv")
    assert [each.mirrored for each in tracks] == [True] * 5
    assert np.abs(tracks[4].points - flipped - (0, 4)).mean() < 1


@pytest.mark.parametrize(("words", "names"), [((), {"1", "2", "3"}), (("--objects", 2), {"1", "2"})])
def test_a_model_of_several_objects_finds_several(run, models, tmp_path, words, names):
    Image.fromarray(beetles.pixels(8)).save(tmp_path / "a.png")
    run("fit", models / "beetles.aam", tmp_path / "a.png", "-o", tmp_path / "o.csv", *words)
    found = workbench.open_set(tmp_path / "o.csv")
    assert {each.key.object for each in found} == names
    assert len({beetles.which(each, 8) for each in found} - {None}) == len(names)


def test_sleap_io_reads_the_predictions(run, tracking, tmp_path):
    sleap_io = pytest.importorskip("sleap_io")
    run(*tracking[:-1], "-o", tmp_path / "o.slp")
    labels = sleap_io.load_slp(str(tmp_path / "o.slp"), open_videos=False)
    assert sorted(track.name for track in labels.tracks) == ["a", "b"]
    assert len(labels) == LENGTH
    for frame in labels:
        assert not frame.user_instances
        for each in frame.predicted_instances:
            truth = TRUTH[frame.frame_idx, "ab".index(each.track.name)]
            assert np.abs(each.numpy() - truth[:, ::-1]).mean() < 1


def test_pandas_reads_the_predictions_as_deeplabcut_does(run, tracking, tmp_path):
    # The format holds only one video.
    assert run(*tracking, "-o", tmp_path / "o.csv", "--format", "dlc-predictions")[0] == 1
    run(*tracking[:-1], "-o", tmp_path / "o.csv", "--format", "dlc-predictions")
    table = pd.read_csv(tmp_path / "o.csv", header=[0, 1, 2, 3], index_col=0)
    assert table.columns.names == ["scorer", "individuals", "bodyparts", "coords"]
    assert list(table.index) == list(range(LENGTH))
    head = table.droplevel("scorer", axis=1)["b"]["head"]
    assert np.abs(head[["y", "x"]].to_numpy() - TRUTH[:LENGTH, 1, 0]).max() < 2
    assert head["likelihood"].between(0.9, 1).all()


@pytest.mark.parametrize(("name", "format"), [("o.slp", "slp"), ("o.csv", "dlc-predictions")])
def test_a_hidden_individual_has_no_points_where_no_status_can_say_so(run, models, tmp_path, name, format):
    pixels = harness.draw(11)[0]
    tifffile.imwrite(tmp_path / "a.tif", np.array([pixels, pixels, 0 * pixels, 0 * pixels, 0 * pixels]))
    words = ("-o", tmp_path / name, "--format", format, "--track")
    assert run("fit", models / "spots3.aam", tmp_path / "a.tif", *words)[0] == 0
    if format == "slp":
        frames = pytest.importorskip("sleap_io").load_slp(str(tmp_path / name), open_videos=False)
        assert [each.frame_idx for each in frames if any(one.n_visible for one in each)] == [0, 1]
    else:
        table = pd.read_csv(tmp_path / name, header=[0, 1, 2], index_col=0)
        assert list(table.notna().any(axis=1)) == [True, True, False, False, False]


def test_render_draws_each_frames_points(run, tracking, tmp_path):
    pytest.importorskip("av")
    run(*tracking, "-o", tmp_path / "o.csv")
    assert "--video" in run("render", tmp_path / "o.csv", "-o", tmp_path / "o.mp4")[2]
    assert run("render", tmp_path / "o.csv", "-o", tmp_path / "o.mp4", "--video", "one.tif")[0] == 0
    assert frame_count(tmp_path / "o.mp4") == LENGTH
    change = np.abs(load_image(tmp_path / "o.mp4", 9).astype(int) - beetles.pixels(9)).max(axis=2)
    drawn, _, bare = (change[*TRUTH[9, beetle].round().astype(int).T].mean() for beetle in range(3))
    assert drawn > 3 * bare


@pytest.mark.parametrize("name", ["out.tps", "coco.json", "CollectedData_me.csv"])
def test_annotated_frames_export_as_pictures(run, tmp_path, name):
    source = beetles.sample().root / "landmarks.csv"
    format = {"out.tps": "tps", "coco.json": "coco"}.get(name, "dlc")
    assert run("convert", source, tmp_path / name, "--format", format)[0] == 0
    exported = workbench.open_set(tmp_path / name).annotated()
    assert len(exported) == len(beetles.sample().annotated())
    for example in exported:
        frame = int(example.key.image[-10:-4])
        assert beetles.which(example, frame)
        assert np.array_equal(exported.pixels(example), beetles.pixels(frame))


@pytest.mark.parametrize("videos", [1, 2])
def test_interrupted_tracking_resumes(run, tracking, tmp_path, monkeypatch, journals, videos):
    words = (*tracking[: 5 + videos], "-o")
    with monkeypatch.context() as patch:
        every_job = interrupt(patch, "_track_stretch")
        run(*words, tmp_path / "whole.csv")
    assert len(every_job) >= 6 * videos
    with monkeypatch.context() as patch:
        # On one core, the four jobs have ended when the fifth is interrupted. On more, some are still running.
        patch.setattr("workbench.parallel.CORES", 1)
        interrupt(patch, "_track_stretch", after=4)
        code, _, said = run(*words, tmp_path / "o.csv")
    assert code != 0
    assert "resume" in said
    assert not (tmp_path / "o.csv").exists()
    jobs = interrupt(monkeypatch, "_track_stretch")
    assert "Resumed" in run(*words, tmp_path / "o.csv")[2]
    assert len(jobs) <= len(every_job) - 3
    assert (tmp_path / "o.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert not list(journals.iterdir())


def replace_keeping_the_date(path):
    before = path.stat()
    Image.fromarray(harness.draw(20)[0]).save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "refitted"), [("nothing", 1), ("image", 2), ("model", 4), ("options", 4), ("journal", 4)]
)
def test_only_what_is_unchanged_is_resumed(run, models, tmp_path, monkeypatch, journals, change, refitted):
    images = [tmp_path / f"{seed}.bmp" for seed in range(4)]
    for seed, path in enumerate(images):
        Image.fromarray(harness.draw(seed)[0]).save(path)
    model = tmp_path / "m.aam"
    model.write_bytes((models / "spots3.aam").read_bytes())
    words = ["fit", model, *images]
    with monkeypatch.context() as patch:
        patch.setattr("workbench.parallel.CORES", 1)
        interrupt(patch, "_work_on_frames", after=3)
        run(*words, "-o", tmp_path / "o.csv")
    if change == "image":
        replace_keeping_the_date(images[1])
    elif change == "model":
        model.write_bytes((models / "spots2.aam").read_bytes())
    elif change == "options":
        words += ["--objects", 1]
    elif change == "journal":
        next(journals.iterdir()).write_bytes(b"damaged" * 1000)
    jobs = interrupt(monkeypatch, "_work_on_frames")
    assert run(*words, "-o", tmp_path / "o.csv")[0] == 0
    assert len(jobs) == refitted
    run(*words, "-o", tmp_path / "whole.csv")
    assert (tmp_path / "o.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_a_fit_needs_no_cache(run, tracking, tmp_path):
    (tmp_path / "cache").write_text("in the way")
    assert run(*tracking, "-o", tmp_path / "o.csv")[0] == 0


def assert_same_table(one, other):
    """A kernel that was just compiled may round otherwise than one that another process loads from the cache."""
    pd.testing.assert_frame_equal(pd.read_csv(one), pd.read_csv(other), rtol=0, atol=0.002)


def test_processes_give_what_threads_do(run, tracking, tmp_path, monkeypatch):
    run(*tracking, "-o", tmp_path / "threads.csv")
    monkeypatch.setattr(workers, "CORES", 2)
    monkeypatch.setattr(workers, "_BYTES_A_PROCESS", 1)
    monkeypatch.setattr(workers._Cores, "_are_threads_too_slow", lambda _: True)
    monkeypatch.setattr(films, "track_stretch", None)  # in this process alone
    assert run(*tracking, "-o", tmp_path / "processes.csv")[0] == 0
    assert_same_table(tmp_path / "processes.csv", tmp_path / "threads.csv")


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_gives_the_same_fits_though_its_worker_is_killed(
    run, tracking, tmp_path, monkeypatch, cluster
):
    run(*tracking, "-o", tmp_path / "here.csv")
    [victim] = cluster.run(os.getpid).values()
    put = journal.Journal.put
    finished = []

    def put_then_kill(self, key, *arguments, **more):
        put(self, key, *arguments, **more)
        finished.append(key)
        if finished[3:4] == [key]:
            os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))

    monkeypatch.setattr(journal.Journal, "put", put_then_kill)
    monkeypatch.setattr(films, "track_stretch", None)  # in this process alone
    assert run(*tracking, "-o", tmp_path / "there.csv", "--scheduler", cluster.scheduler.address)[0] == 0
    assert victim not in cluster.run(os.getpid).values()
    assert_same_table(tmp_path / "there.csv", tmp_path / "here.csv")


def test_a_cluster_fits_and_evaluates_a_folder_alike(run, models, spot_folder, monkeypatch, cluster):
    monkeypatch.chdir(spot_folder.parent)  # which is not the workers' folder
    (spot_folder / "s7.png").write_text("not an image")
    there = ("--scheduler", cluster.scheduler.address)
    for name, where in (("here.csv", ()), ("there.csv", there)):
        code, _, said = run("fit", models / "spots3.aam", "spots", "-o", name, *where)
        assert code == 1
        assert "s7.png" in said
    assert_same_table("there.csv", "here.csv")
    evaluate = ("evaluate", "spots", "--preset", "paper", "--folds", 2, "--json")
    ours, theirs = (
        json.loads(run(*evaluate, *where)[1]) | {"fit_seconds_median": 0} for where in ((), there)
    )
    assert ours.keys() == theirs.keys()
    for name, value in ours.items():
        assert theirs[name] == (pytest.approx(value, rel=1e-3) if isinstance(value, float) else value)


def test_a_scheduler_that_cannot_be_used_gets_one_sentence(run, tracking, tmp_path, monkeypatch):
    words = (*tracking, "-o", tmp_path / "o.csv", "--scheduler")
    pytest.importorskip("distributed")
    for address in ("", "nonsense://"):
        code, _, said = run(*words, address)
        assert (code, said.count("\n")) == (1, 1)
        assert "scheduler" in said
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[cluster]" in run(*words, "")[2]

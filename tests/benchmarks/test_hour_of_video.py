"""An hour of three animals: 108,000 frames of the synthetic beetles, over and over, with 13 landmarks each.

The window and the command run in processes of their own, so that their peak memory is theirs alone. The project has
a light model and learns no other, since what the network and its training take does not depend on the video's length.
"""

import json
import time
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from tests import beetles
from tests.benchmarks.aims import NOISY, TIMED, Measured, hold
from tests.benchmarks.protocol import run_python
from workbench.annotating.assistant.storage import ModelStore, model_bytes
from workbench.api import Block, Example, ImageSet, Key, Zone
from workbench.data.project import FILE_NAME, Project
from workbench.data.store import ExampleStore

FRAMES = 108_000
VIDEO = "hour.mp4"
ANNOTATED = (0, 20_030, 50_040, 80_030, 100_050)


def write_video(path):
    """The sample is encoded once, and its packets are repeated."""
    av = pytest.importorskip("av")
    count = len(beetles.TRUTH)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 30, {"crf": "26", "bf": "0", "g": "60"}, width=320, height=240)
        pictures = [av.VideoFrame.from_ndarray(beetles.pixels(frame)) for frame in range(count)]
        packets = [
            (bytes(each), each.is_keyframe)
            for picture in (*pictures, None)
            for each in stream.encode(picture)
        ]
        for frame in range(FRAMES):
            data, is_key = packets[frame % count]
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 30), is_key
            packet.pts = packet.dts = frame
            file.mux(packet)


@pytest.fixture(scope="module")
def hour(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hour")
    write_video(folder / VIDEO)
    scheme = beetles.sample().scheme
    scheme = scheme.with_landmarks([*scheme.names, *(f"towards {name}" for name in scheme.names[1:])])
    truth = np.concatenate([beetles.TRUTH, (beetles.TRUTH[:, :, :1] + beetles.TRUTH[:, :, 1:]) / 2], axis=2)
    random = np.random.default_rng(0)
    frames = np.setdiff1d(np.arange(FRAMES), ANNOTATED)
    placed = []
    tracks = []
    for index, name in enumerate("123"):
        placed += [
            Example.placed(Key(VIDEO, frame, name), truth[frame % len(truth), index]) for frame in ANNOTATED
        ]
        points = truth[frames % len(truth), index] + random.normal(0, 0.5, (len(frames), len(scheme), 2))
        radii = random.uniform(0.8, 1.6, points.shape[:2])
        radii[frames % 400 < 20, index] = 12  # 810 flags in all
        like = replace(placed[-1], status="ok")
        tracks.append(
            Block.of_track(like, frames, points, radii, np.exp(-radii / 10), radii.mean(axis=1) * 3)
        )
    zone = Zone(image=VIDEO, name="centre", corners=((60, 80), (60, 240), (180, 240), (180, 80)))
    images = ImageSet(folder, scheme, ExampleStore.of(placed, tracks).as_sequence(), zones=(zone,))
    with closing(Project.create(folder / FILE_NAME, images)) as project:
        models = ModelStore(project)
        models.keep_loaded(model_bytes(beetles.model()))
        models.keep_learns(False)
    return folder


def measured(what, folder):
    """The figures of one of the functions below, from a process of its own."""
    code = f"import sys; from {__name__} import {what.__name__} as run; run(sys.argv[1])"
    cost = run_python("-c", code, folder)
    return {**json.loads(cost.output.splitlines()[-1]), "gigabytes": cost.megabytes * 1024 / 1e6}


def report(**figures):
    print(json.dumps(figures))


def in_the_window(folder):
    """Times are those of the window's own thread, and include painting the timeline.

    About half of the opening is spent on any first project: on loading the plugins, and on making napari's layers.
    """
    import napari

    from tests.gui.conftest import keep_settings_in
    from workbench.annotating.tools import objects
    from workbench.gui.app.application import add_workbench

    def seconds(action, *arguments):
        began = time.thread_time()
        action(*arguments)
        window.video.view.repaint()
        return time.thread_time() - began

    keep_settings_in(Path(folder).parent)
    viewer = napari.Viewer()
    window = add_workbench(viewer)
    opening = seconds(window.files.open, Path(folder))
    workspace = window.workspace
    session = workspace.session
    workspace.jobs.finish()
    assert len(workspace.timeline.flags.all) >= 810
    nudges = []
    for frame in range(3_000, FRAMES, 12_120):
        session.go_to(Key(VIDEO, frame, "2"))
        workspace.jobs.finish()
        session.select(0)
        before = session.saved.points[0]
        nudges.append(seconds(workspace.tools.nudge, 0, 1))
        assert np.allclose(session.saved.points[0], before + np.array((0, 1)))
        workspace.jobs.finish()
    session.go_to(Key(VIDEO, 1_000, "2"))
    swap = seconds(objects.swap, session, "1")
    workspace.jobs.finish()
    session.undo()
    workspace.jobs.finish()
    viewer.close()
    report(opening=opening, nudge=1000 * np.median(nudges), swap=swap)


def analysing(source):
    import workbench

    began = time.process_time()
    individuals = workbench.analyse(source, "motion")["individuals"]
    assert [round(each["seconds"] + each["seconds_unknown"]) for each in individuals] == [3600] * 3
    report(seconds=time.process_time() - began)


def test_the_window(hour, qapp):
    figures = measured(in_the_window, hour)
    hold(
        Measured("seconds to open", figures["opening"], 3, 3.0, slack=1.5),
        Measured("ms to save and show a nudge", figures["nudge"], 50, 18, TIMED),
        Measured("seconds to swap two animals to the end", figures["swap"], 3, 1.6, TIMED),
        Measured("GB at most", figures["gigabytes"], 1.2, 0.86, NOISY),
    )


def test_motion(hour):
    hold(Measured("seconds for motion", measured(analysing, hour)["seconds"], 10, 3.0, TIMED))

"""Our own work in the window, without painting, in the CPU time of its thread."""

import shutil
import time
from dataclasses import replace

import numpy as np
from PIL import Image

from tests.benchmarks.aims import TIMED, Measured, hold
from tests.gui.conftest import new_viewer, user  # noqa: F401
from workbench.api import Example, ImageSet, Key, Scheme
from workbench.data.project import FILE_NAME, Project
from workbench.gui.app.application import add_workbench
from workbench.testing import harness

# In milliseconds: a frame at 60 and at 30 a second, and the longest wait that feels immediate.
FRAME = 17
SLOW_FRAME = 33
IMMEDIATE = 100
DRAG_STEP = 20
ONE_MORE_IMAGE = 5  # seconds of training in the background


def milliseconds(work, items):
    times = []
    for item in items:
        began = time.thread_time()
        work(item)
        times.append(time.thread_time() - began)
    return 1000 * np.median(times)


def test_the_window(shared, tmp_path, user):  # noqa: F811
    for path in sorted((shared / "data/imm").iterdir())[:120]:
        if path.suffix == ".jpg" or path.name < "01-6":
            shutil.copyfile(path, tmp_path / path.name)
    me = user(tmp_path)
    me.key("Return")
    me.wait()
    assert me.workbench.workspace.model.recipe.encoder.name == "dinov2-small"
    tools, origin = me.workbench.workspace.tools, me.session.example.points[6]
    tools.begin_drag(6, origin)
    drag = milliseconds(tools.drag, origin + np.linspace(0, 10, 60)[:, None])
    tools.end_drag()
    me.wait()
    before = time.process_time() - time.thread_time()
    me.key("Return")
    me.wait(600)
    learning = time.process_time() - time.thread_time() - before
    assert me.workbench.workspace.model.example_count == 6
    step = milliseconds(me.session.step, [1] * 20)
    me.wait()
    assert me.session.example.states.all()  # its proposal has followed
    panel = me.tab("Explore")
    slide = milliseconds(
        lambda value: (setattr(panel.sliders[0], "value", value / 10), panel.view.repaint()), range(-30, 30)
    )
    hold(
        Measured("ms a drag step", drag, DRAG_STEP, 12, slack=DRAG_STEP / 12),
        Measured("ms to the next image", step, IMMEDIATE, 17, TIMED),
        Measured("ms a slider step, painted", slide, FRAME, 0.8, TIMED),
        Measured("CPU seconds in the background for a sixth image", learning, ONE_MORE_IMAGE, 5.5, TIMED),
    )


def test_a_project_of_50000_images(tmp_path, new_viewer):  # noqa: F811
    spots, keys = harness.images(), [Key(f"{number}.png") for number in range(50_000)]
    for key in keys:
        (tmp_path / key.image).symlink_to(spots.path(spots[0].key))
    Project.create(
        tmp_path / FILE_NAME,
        ImageSet(tmp_path, spots.scheme, tuple(replace(spots[0], key=key) for key in keys)),
    ).close()
    window = add_workbench(new_viewer())
    opening = milliseconds(window.files.open, [tmp_path])
    workspace = window.workspace
    workspace.jobs.finish()
    workspace.session.select(0)
    edit = milliseconds(lambda _: workspace.tools.nudge(0, 1), range(20))
    assert np.allclose(workspace.project.examples[keys[0]].points[0], spots[0].points[0] + (0, 20))
    step = milliseconds(workspace.session.step, [1] * 9)
    assert workspace.session.key == keys[9]
    hold(
        Measured("seconds to open", opening / 1000, 5, 2.6, slack=5 / 2.6),
        Measured("ms to save and show an edit", edit, SLOW_FRAME, 14, TIMED),
        Measured("ms to the next image", step, IMMEDIATE, 17, TIMED),
    )


def open_proposals(user, folder, size, landmarks):  # noqa: F811
    """A window on eight pictures of this (rows, columns), each with a proposal, and with no model."""
    random = np.random.default_rng(0)
    picture = Image.fromarray(random.integers(0, 255, (60, 90, 3), np.uint8)).resize(size[::-1])
    picture.save(folder / "0.jpg")
    for number in range(1, 8):
        shutil.copyfile(folder / "0.jpg", folder / f"{number}.jpg")
    points = random.uniform(0.1, 0.9, (landmarks, 2)) * size
    examples = [Example.blank(Key(f"{number}.jpg"), landmarks).with_proposal(points) for number in range(8)]
    Project.create(folder / FILE_NAME, ImageSet(folder, Scheme.numbered(landmarks), tuple(examples))).close()
    return user(folder)


def test_a_picture_of_20_megapixels(tmp_path, user):  # noqa: F811
    me = open_proposals(user, tmp_path, (3648, 5472), 15)
    steps = []
    for _ in range(5):
        me.wait()
        steps.append(milliseconds(me.session.step, [1]))
    tools, origin = me.workbench.tools, me.session.saved.points[0]
    me.viewer.scene.camera.center, me.viewer.scene.camera.zoom = (0, *origin), 10
    tools.begin_drag(0, origin)
    drag = milliseconds(tools.drag, origin + np.linspace(0, 10, 20)[:, None])
    hold(
        Measured("ms to the next image", np.median(steps), IMMEDIATE, 16, TIMED),
        Measured("ms a drag step, zoomed in", drag, FRAME, 2.7, TIMED),
    )


def test_500_landmarks(tmp_path, user):  # noqa: F811
    me = open_proposals(user, tmp_path, (900, 1200), 500)
    tools, origin = me.workbench.tools, me.session.saved.points[0]
    tools.begin_drag(0, origin)
    drag = milliseconds(tools.drag, origin + np.linspace(0, 10, 20)[:, None])
    tools.end_drag()
    me.key("T")
    lettering = me.workbench.canvas.layers.lettering
    whole = milliseconds(lambda _: lettering.laid_out(), range(5))
    me.viewer.scene.camera.center, me.viewer.scene.camera.zoom = (0, *origin), 10
    close_up = milliseconds(lambda _: lettering.laid_out(), range(5))
    hold(
        Measured("ms a drag step", drag, FRAME, 8.4, TIMED),
        Measured("ms to lay out every name", whole, SLOW_FRAME, 7.3, TIMED),
        Measured("ms to lay out every name, zoomed in", close_up, FRAME, 2.0, TIMED),
    )

"""Our own work in the window, without painting, in the CPU time of its thread."""

import shutil
import time
from dataclasses import replace

import numpy as np

from tests.benchmarks.aims import TIMED, Measured, hold
from tests.gui.conftest import new_viewer, user  # noqa: F401
from workbench.api import ImageSet, Key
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
    assert me.workbench.assistant.model.recipe.encoder.name == "dinov2-small"
    tools, origin = me.workbench.workspace.tools, me.session.example.points[6]
    tools.begin_drag(6, origin)
    drag = milliseconds(tools.drag, origin + np.linspace(0, 10, 60)[:, None])
    tools.end_drag()
    me.wait()
    before = time.process_time() - time.thread_time()
    me.key("Return")
    me.wait(600)
    learning = time.process_time() - time.thread_time() - before
    assert me.workbench.assistant.model.example_count == 6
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
        Measured("CPU seconds in the background for a sixth image", learning, ONE_MORE_IMAGE, 20, TIMED),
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

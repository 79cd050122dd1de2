"""Our own work in the window, without painting."""

import shutil
import time

import numpy as np

from tests.gui.conftest import new_viewer, user  # noqa: F401


def milliseconds(work, items):
    times = []
    for item in items:
        began = time.perf_counter()
        work(item)
        times.append(time.perf_counter() - began)
    return 1000 * np.median(times)


def test_the_window(shared, tmp_path, user):  # noqa: F811
    for path in sorted((shared / "data/imm").iterdir())[:120]:
        if path.suffix == ".jpg" or path.name < "06":
            shutil.copyfile(path, tmp_path / path.name)
    me = user(tmp_path)
    me.key("Return")
    me.wait()
    tools, origin = me.workbench.workspace.tools, me.session.example.points[6]
    tools.begin_drag(6, origin)
    drag = milliseconds(tools.drag, origin + np.linspace(0, 10, 60)[:, None])
    tools.end_drag()
    step = milliseconds(me.session.step, [1] * 20)
    me.wait()
    assert me.session.example.states.all()  # its proposal has followed
    panel = me.tab("Explore")
    slide = milliseconds(
        lambda value: (panel.sliders[0].setValue(value), panel.view.repaint()), range(-30, 30)
    )
    print(f"\ndrag step {drag:.1f} ms; next image {step:.0f} ms; slider step, painted, {slide:.1f} ms")

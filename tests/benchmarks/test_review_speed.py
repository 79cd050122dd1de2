"""Reviewing in the gallery, and the times to the window's first image and first proposal."""

import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import psutil
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication

import workbench
from tests.benchmarks.aims import NOISY, TIMED, Measured, hold
from tests.gui.conftest import new_viewer, user  # noqa: F401
from workbench.annotating.assistant.learner import Learner
from workbench.annotating.workspace import Workspace
from workbench.api import Example, ImageSet, Key, object_size
from workbench.data.project import FILE_NAME, Project
from workbench.geometry.pose import make_pose, transform
from workbench.gui.widgets import gallery

FRAME = 17  # milliseconds, at 60 a second
WRONG = 0.1  # of the object's size: a mean error that anyone sees in a small picture


def test_200_proposals_with_five_failures(imm, tmp_path, user):  # noqa: F811
    """The simulated user accepts a page with no wrong picture. Otherwise they open that one, and restart it."""
    taught, rest = imm.examples[:36], imm.examples[36:236]  # other people's faces
    for each in (*taught, *rest):
        (tmp_path / each.key.image).symlink_to(imm.path(each.key))
    blanks = [Example.blank(each.key, len(imm.scheme)) for each in rest]
    Project.create(tmp_path / FILE_NAME, ImageSet(tmp_path, imm.scheme, (*taught, *blanks))).close()
    model = workbench.train(imm.subset(taught), workbench.Recipe.preset("light"))
    me = user(tmp_path, model)
    truths = {each.key: each.points for each in rest}
    examples = me.session.project.examples

    def error(example):
        truth = truths[example.key]
        return np.linalg.norm(example.points - truth, axis=1).mean() / object_size(truth)

    view = me.tab("Review").gallery
    me.press("Propose for all")
    me.wait(600)
    # They keep their doubts, so that they are spread over the pages and the order does not give them away.
    planted = []
    for example, angle in zip(view.items[20::40], (0.5, -0.6, 3.1, 0, 0), strict=True):
        shift = 0 if angle else 0.3 * object_size(example.points)
        pose = make_pose(1, angle, (shift, shift), example.points.mean(axis=0))
        planted.append(replace(example, points=transform(pose, example.points)))
    me.session.edit("Plant", *planted)
    wrong = sum(error(examples[key]) > WRONG for key in truths)

    actions = 2  # the tab, and Propose for all
    while view.items:
        me.wait()
        assert actions < 100
        bad = [each for each in view.page() if error(each) > WRONG]
        if not bad:
            me.pause(QApplication.doubleClickInterval() / 1000)
            me.press("Accept this page")
            actions += 1
            continue
        me.click_row(view, view.items.index(bad[0]))
        me.wait()
        me.key("R")
        for _ in range(2):
            me.click(truths[me.session.key][me.session.active])
            me.wait()
        me.key("Return")
        actions += 5
    errors = [error(examples[key]) for key in truths]
    print(
        f"\n{wrong} wrong of 200; {actions} actions at 1366×768; the worst error left is {max(errors):.1%} of size"
    )
    assert all(each.finished for each in examples.values())
    assert wrong >= 5
    assert max(errors) < WRONG
    hold(Measured("actions", actions, 40, 36, slack=1.1))


def test_scrolling_over_5000_images(imm, tmp_path, user, monkeypatch):  # noqa: F811
    monkeypatch.setattr(Learner, "learn", lambda *_: None)
    examples = []
    for number in range(5000):
        source = imm[number % len(imm)]
        (tmp_path / f"{number}.jpg").symlink_to(imm.path(source.key))
        examples.append(
            Example.blank(Key(f"{number}.jpg"), len(imm.scheme)).with_proposal(source.points, number)
        )
    Project.create(tmp_path / FILE_NAME, ImageSet(tmp_path, imm.scheme, tuple(examples))).close()
    me = user(tmp_path)
    me.window.resize(1920, 1080)
    panel = me.tab("Review")
    began = time.thread_time()
    panel.refresh()
    ordering = time.thread_time() - began
    view, bar = panel.gallery, panel.gallery.verticalScrollBar()
    memory = [psutil.Process().memory_info().rss]
    steps = []
    while bar.value() < bar.maximum():
        place = QPointF(50, 50)
        notch = QWheelEvent(
            place, place, QPoint(), QPoint(0, -120), Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier,
            Qt.ScrollPhase.NoScrollPhase, False,
        )  # fmt: skip
        began = time.thread_time()
        QApplication.sendEvent(view.viewport(), notch)
        view.viewport().repaint()
        steps.append(1000 * (time.thread_time() - began))
        while view.busy:  # so that every image passes through memory
            me.pause(0.02)
        memory.append(psutil.Process().memory_info().rss)
    growth = (max(memory) - memory[0]) / 2**20
    print(
        f"\nordered in {ordering:.2f} s; a notch of the wheel, painted, takes {np.median(steps):.1f} ms, and "
        f"{np.quantile(steps, 0.99):.1f} at the 99th percentile of {len(steps)}; memory grows by {growth:.0f} MiB"
    )
    assert growth < 2 * gallery.KEPT_BYTES / 2**20
    hold(
        Measured("ms a notch, median", np.median(steps), FRAME, 12.5, slack=FRAME / 12.5),
        Measured("ms a notch, 99th percentile", np.quantile(steps, 0.99), FRAME, 22, TIMED),
    )


# `painted` prints the main thread's CPU time, once the canvas shows an image.
PRELUDE = """
import os, sys, time, napari
from qtpy.QtWidgets import QApplication
def painted():
    QApplication.processEvents()
    assert napari.current_viewer().screenshot(flash=False).std() > 10
    print(time.thread_time(), flush=True)
napari.run = lambda: (painted(), os._exit(0))
"""
BARE = """
viewer = napari.Viewer()
viewer.open(sys.argv[1], plugin="napari")
painted()
viewer.add_points([[5, 5]])
napari.run()
"""
OURS = """
from workbench.cli import main
from workbench.gui.app import application
add = application.add_workbench
application.add_workbench = lambda viewer: (painted(), add(viewer))[1]
sys.argv[1:] = "open", os.path.dirname(sys.argv[1])
main()
"""


def test_the_first_image_beside_a_bare_napari(shared, tmp_path, qapp, monkeypatch):
    folder = shutil.copytree(shared / "data/wings", tmp_path / "wings")
    folder.chmod(0o755)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("NAPARI_CONFIG", "")
    image = workbench.open_set(folder).path(workbench.open_set(folder)[0].key)

    def seconds(program):
        done = subprocess.run(
            [sys.executable, "-c", PRELUDE + program, image], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return [float(each) for each in done.stdout.split()]

    bare, ours = np.min([[seconds(BARE), seconds(OURS)] for _ in range(3)], axis=0)
    for index, title in enumerate(("the first image", "an image with points, ready to use")):
        print(
            f"\nto {title}: {ours[index]:.2f} s, napari {bare[index]:.2f} s: {ours[index] / bare[index]:.2f} times"
        )
    hold(
        Measured("time to the first image, over napari's", ours[0] / bare[0], 1.3, 1.05, NOISY),
        Measured("time until it is ready, over napari's", ours[1] / bare[1], 1.5, 1.34, NOISY),
    )


# Prints the wall seconds from the first painted image to its proposal.
REOPENING = """
import os, sys, time, napari
from qtpy.QtWidgets import QApplication
from workbench.cli import main
from workbench.gui.app import application
add = application.add_workbench
def add_and_wait(viewer):
    began = time.monotonic()
    workbench = add(viewer)
    def wait():
        assert not workbench.workspace.session.saved.states.any()
        while not workbench.workspace.session.saved.states.all():
            QApplication.processEvents()
            time.sleep(0.005)
        print(time.monotonic() - began, flush=True)
        os._exit(0)
    napari.run = wait
    return workbench
application.add_workbench = add_and_wait
sys.argv[1:] = "open", sys.argv[1]
main()
"""


def test_a_reopened_project_proposes_at_once(imm, tmp_path, qapp, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("NAPARI_CONFIG", "")
    (folder := tmp_path / "faces").mkdir()
    faces = imm[:36:6]
    for each in faces:
        shutil.copyfile(imm.path(each.key), folder / each.key.image)
    examples = (*faces[:5], Example.blank(faces[5].key, len(faces.scheme)))
    workspace = Workspace(Project.create(folder / FILE_NAME, ImageSet(folder, faces.scheme, examples)))
    workspace.jobs.finish()
    assert workspace.model.recipe.encoder.name == "dinov2-small"
    workspace.session.go_to(faces[5].key)
    workspace.session.edit("Clear", examples[5])
    workspace.close()

    def seconds(number):
        copy = shutil.copytree(folder, tmp_path / str(number))
        return float(subprocess.check_output([sys.executable, "-c", REOPENING, copy], timeout=60))

    hold(
        Measured(
            "seconds from the image to its proposal", np.median([*map(seconds, range(3))]), 2, 1.2, TIMED
        )
    )

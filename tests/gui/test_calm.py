"""What a new user meets: the menus, the tabs, brightness, hidden points and labels from names."""

import ast
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QLabel

import workbench
from workbench.annotating.naming import setting_in_words
from workbench.api import Key, State
from workbench.gui.app.keys_dialog import KeysDialog
from workbench.gui.app.label_dialog import LabelsFromNames
from workbench.gui.canvas.contrast import Adjustment
from workbench.gui.messages import in_window_words
from workbench.registry import installed
from workbench.testing import harness


def test_a_new_users_window(user, spot_folder, monkeypatch):
    me = user(spot_folder)
    layers, pages = me.workbench.canvas.layers, []
    monkeypatch.setattr("workbench.gui.app.commands.open_manual", lambda: pages.append("index"))
    me.pick("Help", "AAM Workbench manual")
    assert pages == ["index"]
    me.press("Keys…")
    keys = me.workbench.findChild(KeysDialog)
    assert [each.text() for each in keys.findChildren(QLabel)][:3] == [
        "Accepting",
        "Enter",
        "Accept and go on",
    ]
    keys.close()
    me.viewer.window.file_menu.aboutToShow.emit()
    entries = [each.text() for each in me.viewer.window.file_menu.actions()]
    assert [each for each in entries if "folder" in each.lower()] == ["Open a folder of images…"]

    me.viewer.window.help_menu.aboutToShow.emit()
    entries = [each.text() for each in me.viewer.window.help_menu.actions() if each.text()]
    assert not {"Take a tour", "Getting started ↗"} & set(entries)

    state = me.workbench.panels["Annotate"].landmarks.item(0, 1)
    lightness = []
    for theme in ("light", "dark"):
        me.viewer.theme = theme
        me.pause(0.1)
        lightness.append(state.foreground().color().lightness())
    assert lightness[0] < 0.7 * lightness[1]

    me.press("Auto")
    me.key("N")
    assert layers.colour.contrast_limits == pytest.approx(np.percentile(harness.draw(1)[0], (0.5, 99.5)))
    me.press("Reset")
    assert layers.colour.contrast_limits == [0, 255]

    me.pick("Model", "Propose points")
    me.pick("Model", "Refit as I drag")
    me.session.go_to(Key("s6.png"))
    truth = harness.draw(6)[1]
    me.session.edit(
        "Propose", replace(me.session.saved.with_proposal(truth), likelihood=(0.1, 0.2) + (0.9,) * 6)
    )
    assert [str(each) for each in layers.points.symbol[:3]] == ["ring", "ring", "diamond"]
    me.click(truth[1])
    me.key("Return")
    states = me.session.project.examples[Key("s6.png")].states
    assert states[:3].tolist() == [State.MISSING, State.PLACED, State.ACCEPTED]

    me.pick("Edit", "Make labels from file names…")
    dialog = me.window.findChild(LabelsFromNames)
    me.activate(dialog)
    me.press("Also between letters and digits", dialog)
    QTest.keyClicks(dialog.names[1].native, "seed")
    assert dialog.preview.item(3, 1).text() == "3"
    me.press("Make the labels", dialog)
    assert me.session.project.examples[Key("s7.png")].labels == {"seed": "7"}


def test_brightness_and_contrast():
    pixels = np.tile(np.arange(10, 61, dtype=np.uint8), (50, 1))
    assert Adjustment().limits(pixels) == (0, 255)
    assert Adjustment(brightness=1 / 3).limits(pixels) == pytest.approx((0, 127.5))
    assert Adjustment(contrast=1 / 3, is_automatic=True).limits(pixels) == pytest.approx((22.5, 47.5))
    assert Adjustment(is_automatic=True).limits(pixels * 0) == (0, 255)


def test_options_are_named_as_the_forms_label_them():
    said = in_window_words("a--b.csv, --x: choose one with --from; say --flip-y, or say --exif stored.")
    assert (
        said
        == "a--b.csv, --x: choose one with “Format”; tick “Flip y”, or set “Rotated photographs” to stored."
    )
    motion = installed().entry("analysis", "motion").component
    said = in_window_words("fps cannot be 0. The option 'fps', not the option 'x'.", motion)
    assert said == "“Frames a second” cannot be 0. “Frames a second”, not the option 'x'."
    assert (
        setting_in_words("light, shape.modes=5, training_images=0.5")
        == "light, shape modes 5, training images 0.5"
    )


def test_no_flag_of_the_command_line_is_left_in_a_message_of_reading():
    root = Path(workbench.__file__).parent
    sources = [*(root / "io" / "read").glob("*.py"), root / "contracts" / "annotation_file.py"]
    texts = [
        node.value
        for path in sources
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and re.search(" --[a-z]", node.value)
    ]
    assert len(texts) > 5
    assert not [said for text in texts if " --" in (said := in_window_words(text))]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux takes its cache folder from this variable")
def test_a_cache_folder_that_cannot_be_written_is_named(spot_folder):
    cache = spot_folder / "s0.png" / "cache"
    command = [sys.executable, "-c", "from workbench.cli import main; main()", "open", spot_folder]
    ended = subprocess.run(
        command, env=os.environ | {"XDG_CACHE_HOME": str(cache)}, capture_output=True, text=True, timeout=100
    )
    assert (ended.returncode, "Traceback" in ended.stderr) == (1, False)
    assert str(cache) in ended.stderr

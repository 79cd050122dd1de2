from collections import Counter

import napari
import numpy as np
from napari._qt.widgets.qt_command_palette import QCommandPalette
from napari._qt.widgets.qt_keyboard_settings import ShortcutEditor
from napari.settings import get_settings
from qtpy.QtTest import QTest

from tests.gui.test_window import another_folder
from workbench.contracts.read_options import ReadOptions
from workbench.gui.app import application, preferences
from workbench.gui.app.commands import COMMANDS, GROUPS
from workbench.gui.app.menus import key_list
from workbench.io.projects import open_project
from workbench.testing import harness


def test_no_two_commands_share_a_name_or_a_key():
    assert len(COMMANDS) == sum(map(len, GROUPS))
    assert max(Counter(key for each in COMMANDS.values() for key in each.keys.split()).values()) == 1


def test_commands_are_in_naparis_menus_palette_and_preferences(user, spot_folder, tmp_path):
    me = user(spot_folder)
    assert list(me.workbench.panels) == ["Annotate"]  # the others wait until they are shown
    me.pick("Annotate", "Next image")
    me.press("Undo")
    me.type("B")  # a button has left the keyboard with the image
    assert me.session.key.image == "s0.png"
    me.type("PgDown")
    me.key("Ctrl+Shift+P")
    QTest.keyClicks(me.window.findChild(QCommandPalette)._line, "workbench next image")
    me.type("Return")
    assert me.session.key.image == "s2.png"

    editor = ShortcutEditor(me.window)
    editor.valueChanged.connect(lambda: get_settings().shortcuts.update({"shortcuts": editor.value()}))
    table = editor._table
    [row] = [row for row in range(table.rowCount()) if table.item(row, 0).text() == "Workbench: Next image"]
    table.item(row, 2).setText("Ctrl+J")
    me.key("N")
    me.key("Ctrl+J")
    assert me.session.key.image == "s3.png"
    assert key_list()["Going about"]["Ctrl+J"] == "Next image"
    assert preferences.recall("keys", dict) == {"next-image": ["Ctrl+J"]}
    assert not [name for name in get_settings().shortcuts.shortcuts if "workbench" in name]
    me.pick("Annotate", "Restore the usual keys")
    me.key("N")
    assert (me.session.key.image, preferences.recall("keys", dict)) == ("s4.png", {})

    other = another_folder(tmp_path).rename(tmp_path / "R&D")
    me.workbench.files.open(other)
    me.pick("Recent projects", str(spot_folder))
    assert me.session.project.root == spot_folder
    me.pick("Recent projects", str(other).replace("&", "&&"))
    assert me.session.key.image == "a.png"


def test_the_application_shows_its_image_before_the_tabs_are_built(new_viewer, spot_folder, monkeypatch):
    seen, add = [], application.add_workbench

    def spy(viewer):
        seen.append(viewer.layers[0].data)
        return add(viewer)

    monkeypatch.setattr(application, "add_workbench", spy)
    monkeypatch.setattr(napari, "run", lambda: None)
    application.run(spot_folder, ReadOptions(), open_project(spot_folder))
    layers = napari.current_viewer().layers
    assert np.array_equal(seen[0], harness.draw(0)[0])
    assert "Opening" not in layers
    assert layers.selection.active.name == "Landmarks"

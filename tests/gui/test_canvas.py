from dataclasses import replace

import numpy as np
from PIL import Image
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QContextMenuEvent, QImage
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

import workbench
from tests import beetles
from tests.beetles import TRUTH, VIDEO, which
from tests.gui.user import LEFT, PLAIN
from workbench.api import Key, State
from workbench.data.images import frame_count
from workbench.gui.canvas.lettering import arranged


def with_beetle_model(user, folder):
    me = user(folder, model=beetles.model())
    return me, me.workbench.workspace


def from_list_menu(me, title):
    viewport = me.workbench.images.view.viewport()
    QApplication.sendEvent(
        viewport, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, QPoint(9, 9), QPoint(99, 99))
    )
    menu = QApplication.activePopupWidget()
    [action] = [each for each in menu.actions() if each.text() == title]
    QTest.mouseClick(menu, LEFT, PLAIN, menu.actionGeometry(action).center())


def test_a_video_from_tracking_to_export(user, tmp_path, monkeypatch):
    (folder := tmp_path / "study").mkdir()
    me, workspace = with_beetle_model(user, beetles.video(folder, 0))
    session, panel = me.session, me.workbench.video
    assert (me.workbench.images.view.model().rowCount(), me.viewer.dims.nsteps[0]) == (1, beetles.FRAMES)
    me.press("Track")
    me.wait()
    QTest.mouseClick(panel.view, LEFT, PLAIN, QPoint(round(float(panel.view.across(9))), 40))
    assert (session.key.frame, me.viewer.dims.current_step[0]) == (9, 9)
    me.viewer.dims.set_current_step(0, 6)
    assert np.array_equal(me.viewer.layers["Colour image"].data, beetles.pixels(6))
    assert len(me.viewer.layers["Landmarks"].data) == 21

    me.key("W")
    me.answer(other="3")
    me.wait()
    me.key("P")
    while session.key.frame == 6:
        me.pause(0.05)
    me.key("P")
    me.key("K")
    assert (session.key.frame, me.viewer.dims.current_step[0]) == (6, 6)
    assert "has jumped" in panel.status.value
    me.key("Ctrl+Z")
    me.wait()
    assert not workspace.timeline.flags.all

    last = session.project.examples[Key(VIDEO, beetles.FRAMES - 1, "1")]
    session.edit("Doubt a point", replace(last, likelihood=(0.1, *last.likelihood[1:])))
    me.pick("Annotate", "Add the tracks as a layer")
    assert len(me.viewer.layers["Tracks"].data) == 21 * beetles.FRAMES - 1
    me.viewer.layers.remove("Tracks")
    for name, item in (("tracks", "DeepLabCut predictions…"), ("drawn", "A video with the points drawn…")):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, name=name: (str(tmp_path / name), ""))
        me.pick("Export", item)
        me.wait()
    exported = workbench.open_set(tmp_path / "tracks.csv", images=folder / VIDEO)
    assert [which(each) for each in exported] == [1, 2, 3] * beetles.FRAMES
    likelihoods = (tmp_path / "tracks.csv").read_text().splitlines()[-1].split(",")[3::3]
    assert [float(each) < 0.5 for each in likelihoods] == [True] + [False] * 20
    assert frame_count(tmp_path / "drawn.mp4") == beetles.FRAMES


def test_several_objects_and_the_list(user, tmp_path):
    me, workspace = with_beetle_model(user, beetles.pictures(tmp_path, 8, 12))
    session, images = me.session, me.workbench.images
    me.click(TRUTH[8, 2, [2, 5, 6]].mean(axis=0))
    assert which(session.saved, 8) == 3
    me.key("X")
    features = me.viewer.layers["Landmarks"].features
    assert (len(features), set(features["state"]), features["radius90"].count()) == (14, {"proposed"}, 14)
    me.click(TRUTH[8, 2].mean(axis=0))
    me.wait()
    assert which(session.saved, 8) == 3
    features = me.viewer.layers["Landmarks"].features
    assert np.array_equal(features["radius90"][features["current"]], workspace.assistant.proposal.radius90)
    me.drag(TRUTH[8, 1, 2], TRUTH[8, 1, 2] + (0, 4))  # a point of another object
    assert (which(session.saved, 8), session.saved.states[2]) == (2, State.PLACED)

    me.press("Propose for all")
    me.wait()
    assert session.saved.doubt == max(each.doubt for each in session.project.examples.values())
    me.click_row(images.view, 0)
    me.click_row(images.view, 2, Qt.KeyboardModifier.ShiftModifier)
    chosen, before = session.order[:3], dict(session.project.examples)

    def having(test):
        return {key for key, each in session.project.examples.items() if test(each)}

    from_list_menu(me, "Set a label…")
    me.answer(label="sex", value="<b>f")
    from_list_menu(me, "Accept")
    from_list_menu(me, "Exclude from training and analysis")
    assert having(lambda each: each.finished and each.excluded and each.labels["sex"] == "<b>f") == set(
        chosen
    )
    me.choose(images.label, "sex: <b>f")
    assert session.order == chosen
    me.choose(images.label, "Any label")
    me.choose(images.status, "Unfinished")
    assert set(session.order) == before.keys() - set(chosen)
    for _ in range(4):
        me.key("N")
        assert session.key not in chosen
    for _ in range(3):
        me.key("Ctrl+Z")
    assert session.project.examples == before


def test_true_shapes_legible_names_and_the_magnifier(user, tmp_path):
    pixels = np.zeros((240, 320), np.uint8)
    pixels[:, 160:] = 255
    beetles.pictures(tmp_path, 8)
    Image.fromarray(pixels).save(tmp_path / "8.png")
    me = user(tmp_path)
    session, layers = me.session, me.workbench.canvas.layers
    session.edit("Spacing", replace(session.saved, scale=1.0, aspect=2.0))
    assert np.allclose(np.ptp(layers.grey.extent.world, axis=0), (2 * 239, 319))
    places = [(30 + 25 * index, 80 + 160 * (index % 2)) for index in range(6)]
    for place in places:
        me.click(place)
    assert np.allclose(session.saved.points[:6], places, atol=1)

    me.pause(0.1)
    shot = me.canvas.grab().toImage().convertToFormat(QImage.Format.Format_Grayscale8)
    grey = np.array(shot.constBits()).reshape(shot.height(), -1)
    boxes = [box.round().astype(int) for _, _, box in layers.lettering.laid_out()]
    assert len(boxes) == 6
    for (top, left), (bottom, right) in boxes:  # on black and on white alike
        assert np.ptp(grey[top:bottom, left:right].astype(int)) > 200

    seen = []
    session.changed.connect(lambda: seen.append(layers.magnifier.isVisible()))
    me.drag(places[0], (30, 159.5))
    lens = layers.magnifier.grab().toImage()
    assert any(seen)
    assert not layers.magnifier.isVisible()
    assert [lens.pixelColor(across, 45).lightness() for across in (60, 80)] == [0, 255]


def test_names_overlap_neither_each_other_nor_a_point():
    places = np.random.default_rng(0).uniform(200, 300, (20, 2))
    sizes = np.tile([14.0, 50], (20, 1))
    centres = arranged(places, places - 250, sizes, places, np.array([500, 500]))
    shown = centres[np.isfinite(centres[:, 0])]
    assert len(shown) >= 12
    assert (np.abs(shown[:, None] - shown) < sizes[0] - 1e-6).all(axis=2).sum() == len(shown)
    assert not (np.abs(shown[:, None] - places) < sizes[0] / 2).all(axis=2).any()


def test_the_slider_has_the_length_of_each_video_in_turn(user, spot_folder):
    me = user(spot_folder)
    for count in (120, 16, 200):
        me.workbench.canvas.layers.show_frames(count)
        assert me.viewer.dims.nsteps[0] == count
    me.workbench.canvas.layers.show_frames(0)

import csv
import threading

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

import workbench
from tests.gui.user import LEFT
from workbench.api import Key, State
from workbench.appearance.model import Appearance
from workbench.contracts.options import parse_options
from workbench.gui.app.dialogs import ImportDialog, PluginsDialog
from workbench.gui.widgets.forms import OptionsForm, RecipeEditor
from workbench.gui.widgets.questions import ask_to_save
from workbench.io.write.export import export_set
from workbench.registry import installed
from workbench.testing import harness

SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


@pytest.mark.usefixtures("no_learning")
def test_place_train_fit_close_and_reopen(user, spot_folder):
    (spot_folder / "landmarks.csv").unlink()
    me = user(spot_folder)
    me.pick("Model", "Propose points")
    for seed in range(3):
        for point in harness.draw(seed)[1]:
            me.click(point)
        me.key("Return")
    assert me.session.key.image == "s3.png"

    me.choose(me.tab("Train").editor.choices["fitter"], "project-out")
    me.press("Train")
    me.wait()
    assert "Trained on 3 images" in me.message

    panel, truth = me.tab("Fit"), harness.draw(3)[1]
    me.press("Place a start")
    centre = panel.start.mean(axis=0)
    shrink = np.ptp(truth, axis=0).mean() / np.ptp(panel.start, axis=0).mean()
    me.drag(centre + np.array([0, 40]), centre + np.array([0, 40 * shrink]), SHIFT)
    me.drag(centre, truth.mean(axis=0) + 2)
    assert 1 < np.abs(panel.start - truth).mean() < 4
    me.press("Fit", panel)
    me.wait()
    assert np.abs(panel.inspection.fit.points - truth).mean() < 1
    me.viewer.close()
    assert me.workbench.workspace is None

    again = user(spot_folder)
    assert np.allclose(again.session.project.examples[Key("s0.png")].truth, harness.draw(0)[1], atol=0.3)
    assert again.session.key.image == "s3.png"
    assert np.allclose(again.session.project.examples[Key("s2.png")].truth, harness.draw(2)[1], atol=0.3)
    assert again.workbench.workspace.model.recipe.fitter.name == "project-out"


def test_correcting_with_mouse_and_keys(user, spot_folder):
    me = user(spot_folder)
    me.key("Return")
    me.wait()
    proposal, centre = me.session.saved, me.viewer.scene.camera.center
    assert (proposal.key.image, set(proposal.states)) == ("s5.png", {State.PROPOSED})
    jitter = 2 / me.viewer.scene.camera.zoom
    me.drag(proposal.points[3], proposal.points[3] + jitter)
    assert (me.session.active, me.session.saved) == (3, proposal)
    me.key("R")
    assert not len(me.viewer.layers["Landmarks"].data)  # and none is piled in a corner
    me.key("Ctrl+Z")
    me.drag(proposal.points[0], proposal.points[0] + 6)
    assert np.allclose(me.session.saved.points[0], proposal.points[0] + 6, atol=0.3)
    assert me.viewer.scene.camera.center == centre  # a grabbed point does not pan
    me.key("Right")
    me.key("Shift+Up")
    assert np.allclose(me.session.saved.points[0], proposal.points[0] + (1, 7), atol=0.3)
    me.key(".")
    me.key("M")
    assert me.session.saved.states[:3].tolist() == [State.PLACED, State.MISSING, State.PROPOSED]
    for _ in range(4):
        me.key("Ctrl+Z")
    assert me.session.saved == proposal
    me.key("Esc")
    me.key("D")
    assert me.session.active == me.workbench.workspace.assistant.proposal.radius90.argmax()
    me.key("H")
    me.key("B")
    before = me.session.saved.points
    me.drag((3, 3), (6, 8), CONTROL)
    assert np.allclose(me.session.saved.points - before, (3, 5), atol=0.4)
    me.drag((0, 0), (before[:2, 0].max() + 8, 143), SHIFT)
    assert me.session.selection == {0, 1}

    me.tab("Measure")
    me.press("Click a known length")
    me.click((5, 10))
    me.click((5, 60))
    me.answer(length=1)
    assert me.session.saved.scale == pytest.approx(0.02, rel=0.02)

    panel = me.tab("Scheme")
    me.press("Draw a path")
    for index in (0, 1, 2, 0):
        me.click(me.session.saved.points[index])
    assert me.session.scheme.edges().tolist() == [[0, 1], [1, 2], [2, 0]]
    for path, key in (((3, 4), "Return"), ((5, 6), "Esc")):
        me.press("Draw a path")
        for index in path:
            me.click(me.session.saved.points[index])
        me.key(key)
    assert (me.session.key.image, me.session.scheme.edges().tolist()[3:]) == ("s4.png", [[3, 4]])
    panel.landmarks.item(0, 0).setText("{tip} <b>")
    assert "{tip} <b>" in me.written


def test_naparis_own_menus_lose_nothing(user, spot_folder, tmp_path):
    me = user(spot_folder)
    layer, before = me.workbench.canvas.layers.points, dict(me.session.project.examples)
    layer.selected_data = {0, 1}
    layer.remove_selected()
    layer.mode = "add"
    me.click((2, 2))
    with pytest.warns(UserWarning, match="No data written"):  # napari has no writer for lines
        me.viewer.layers.save(str(tmp_path / "all"))
    layer.save(str(tmp_path / "points.csv"), plugin="napari")
    me.viewer.layers.clear()
    me.wait()
    me.key("N")
    assert np.array_equal(me.viewer.layers["Landmarks"].data, harness.draw(1)[1])
    assert me.session.project.examples == before
    assert len((tmp_path / "points.csv").read_text().splitlines()) == 9


@pytest.mark.usefixtures("no_learning")
def test_a_dropped_file_is_previewed_then_imported_and_can_be_undone(user, spot_folder):
    me = user(spot_folder)
    images, before = me.session.project.image_set().annotated(), me.session.saved
    export_set(
        images.subset([before.with_points(np.arange(8), before.points * (-1, 1) + (128, 0), State.PLACED)]),
        spot_folder / "x.tps",
    )
    me.drop(spot_folder / "x.tps")
    dialog = me.workbench.findChild(ImportDialog)
    if not dialog.form.visible:
        me.press("Change how the file is read", dialog)
    me.press("Flip y", dialog)
    me.press("The first pixel is 1", dialog)
    shown = dialog.plot.figure.axes[0].collections[1].get_offsets()[:, ::-1]
    assert np.allclose(shown, before.points - 1, atol=0.01)
    assert me.session.saved == before
    asked = me.will_answer("Replace them")
    me.press("Import", dialog)
    assert "8 of the points" in asked[0]
    assert np.allclose(me.session.saved.points, shown)
    me.press("Undo")
    assert me.session.saved == before

    for answer in ("Cancel", "Keep mine, and fill the gaps"):
        me.drop(spot_folder / "x.tps")
        asked = me.will_answer(answer)
        me.press("Import", me.workbench.findChildren(ImportDialog)[-1])
        assert asked
        assert np.array_equal(me.session.saved.points, before.points)


@pytest.mark.usefixtures("no_learning")
def test_a_drop_changes_project_only_when_that_is_agreed(user, spot_folder, tmp_path):
    me, other = user(spot_folder), another_folder(tmp_path)
    me.drop(spot_folder / "s3.png")
    assert me.session.key.image == "s3.png"
    assert me.workbench.files.action_for_drop(other / "a.png") is None  # napari's to open, as a layer
    asked = me.will_answer("Cancel")
    me.drop(other)
    assert "writes landmarks.aamproj" in asked[0]
    assert (me.session.key.image, [each.name for each in other.iterdir()]) == ("s3.png", ["a.png"])
    me.will_answer("Open")
    me.drop(other)
    assert me.session.key.image == "a.png"


@pytest.mark.usefixtures("no_learning")
def test_what_is_saved_is_what_its_name_says_and_replaces_no_work(user, spot_folder, monkeypatch):
    me, source = user(spot_folder), (spot_folder / "landmarks.csv").read_bytes()

    def choose(name, kind=""):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(spot_folder / name), kind))

    choose("out.tps")
    me.press("Export…")
    first = (spot_folder / "out.tps").read_text()
    assert first.startswith("LM=8")
    choose("many", "iBUG .pts files (*)")
    me.press("Export…")
    assert len(list((spot_folder / "many").glob("*.pts"))) == 5

    me.session.select(0)
    me.key("Del")
    for name in ("out.tps", "landmarks.csv"):
        choose(name)
        asked = me.will_answer("Cancel")
        me.press("Export…")
        assert name in asked[0]
    with pytest.raises(workbench.WorkbenchError, match="annotation files"):
        ask_to_save(me.workbench, "Save", me.session.project, "table", {"Table": ".csv"})
    choose("out.tps")
    me.workbench.panels["Scheme"]._save()
    assert (spot_folder / "out.tps.json").exists()
    choose("s1.png")
    with pytest.raises(workbench.WorkbenchError, match="images"):
        me.workbench.panels["Explore"].plot.save(me.session.project)
    assert ((spot_folder / "out.tps").read_text(), (spot_folder / "landmarks.csv").read_bytes()) == (
        first,
        source,
    )


@pytest.mark.usefixtures("no_learning")
def test_sweep_compare_and_open_the_worst_fit(user, spot_folder, tmp_path, monkeypatch):
    me = user(spot_folder)
    panel = me.tab("Compare")
    me.choose(panel.editor.preset, "paper")
    me.choose(panel.swept, "search levels")
    panel.values.value = "1, 2, 2"
    panel.protocol.fields["folds"].value = 2
    me.press("Queue the sweep")
    me.press("Run")
    me.wait()
    first, second = me.workbench.workspace.evaluations.values()
    expected = workbench.evaluate(
        me.session.project.image_set(), workbench.Recipe.preset("paper").set({"search.levels": 2}), folds=2
    )
    assert np.allclose(second.values("error"), expected.values("error"))
    assert panel.table.item(1, 1).text() == f"{expected.values('error').mean():.2f}"
    assert [panel.table.item(row, 0).text() for row in (0, 1)] == ["1", "2"]
    assert panel.table.horizontalScrollBar().maximum() == 0
    medians = [np.median(each.values("error")) for each in (first, second)]
    assert np.allclose(panel.plot.figure.axes[0].lines[1].get_xydata().T, [[1, 2], medians])
    me.choose(panel.figure, "Cumulative point error")
    assert np.allclose(panel.plot.figure.axes[0].lines[0].get_xdata(), np.sort(first.values("error")))
    me.press("Queue the sweep")
    assert (panel.queue, me.message[:6]) == ([], "3 of 3")

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "results"), ""))
    panel._export()
    assert len(list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))) == 10

    me.click_row(panel.table, 1)
    me.choose(panel.figure, "Gallery, worst to best")
    me.wait()
    me.click_row(panel.gallery, 0)
    me.wait()
    fit, worst = me.workbench.panels["Fit"], second.worst_first()[0]
    assert me.workbench.pages.currentWidget() is fit
    assert me.session.key == worst.key
    assert np.allclose(fit.inspection.fit.points, worst.points)
    assert "held out" in fit.verdict.value
    me.pause(0.3)
    assert QApplication.focusWidget() is me.canvas
    shown = me.viewer.scene.camera.zoom * np.array(me.session.pixels.shape[:2])
    assert 0.9 < max(shown / (me.canvas.height(), me.canvas.width())) <= 1  # the image fills its new room
    for name in ("Errors", "Mesh", "Residual"):
        me.press(name)
    assert me.workbench.canvas.layers.overlay.visible
    me.choose(fit.figure, "Search")
    assert fit.plot.figure.axes[1].lines[0].get_ydata()[-1] == pytest.approx(worst.error)

    me.tab("Compare")
    assert not me.workbench.canvas.layers.overlay.visible
    me.press("Train the model this way")
    me.wait()
    me.choose(me.tab("Fit").figure, "Held-out errors")
    me.wait()
    assert "trained on every annotated image" in fit.plot.figure.texts[0].get_text()
    me.open(spot_folder)
    assert [each.title for each in me.workbench.workspace.evaluations.values()] == [
        first.title,
        second.title,
    ]


def test_exploring_a_model(user, spot_folder, monkeypatch):
    built_on, build = [], Appearance.__init__

    def spy(*arguments, **keywords):
        built_on.append(threading.current_thread())
        build(*arguments, **keywords)

    monkeypatch.setattr(Appearance, "__init__", spy)
    monkeypatch.setattr("tests.annotating.trained_once._MODELS", {})
    me = user(spot_folder)
    dock = me.workbench.images.parentWidget()
    panel = me.tab("Explore")
    assert not dock.isVisible()
    assert built_on and threading.main_thread() not in built_on
    space = panel.model.appearance.whole.shape
    panel.sliders[0].value = 2
    assert space.project(panel.view.points)[0] == pytest.approx(2 * np.sqrt(space.variances[0]))
    for amount in (-3, 3):  # with every slider at its end, the shape is still whole
        for slider in panel.sliders:
            slider.value = amount
        assert (panel.view.points > 0).all() and (panel.view.points < panel.view.picture.shape[:2]).all()
    assert list(panel.modes) == ["shape", "texture", "combined", "identity", "the rest"]
    for title in panel.figure.choices:
        me.choose(panel.figure, title)
        assert panel.plot.figure.axes
    example, found = panel.interpreted[3]
    deviations = np.sqrt(panel.model.appearance.whole.combined.variances)
    me.click_plot(panel.plot, *(found.combined / deviations)[:2])
    assert me.session.key == example.key
    me.tab("Annotate")
    assert dock.isVisible()


@pytest.mark.usefixtures("no_learning")
def test_explore_shows_the_points_as_they_are_now(user, spot_folder):
    me = user(spot_folder)
    me.session.edit("Plant", me.session.saved.with_points(6, me.session.saved.points[6] + 25, State.PLACED))
    me.choose(me.tab("Train").editor.preset, "paper")
    me.press("Train")
    me.wait()
    assert "Trained on 5 images" in me.message
    panel = me.tab("Explore")
    spoiled = panel.model.appearance.whole.shape.variances[0]
    me.key("Ctrl+Z")
    me.wait()
    right = workbench.train(me.session.project.image_set(), workbench.Recipe.preset("paper"))
    shown = panel.model.appearance.whole.shape.variances
    assert np.allclose(shown, right.appearance.whole.shape.variances)
    assert shown[0] < spoiled / 2


@pytest.mark.usefixtures("no_learning")
def test_every_tab_works_with_two_landmarks(user, spot_folder):
    rows = (spot_folder / "landmarks.csv").read_text().splitlines()
    (spot_folder / "landmarks.csv").write_text("\n".join([rows[0], *rows[1::4]]))
    me = user(spot_folder)
    me.tab("Compare").protocol.fields["folds"].value = 2
    for tab, title in (("Train", "Train"), ("Check", "Check"), ("Compare", "Run"), ("Fit", "Fit")):
        me.press(title, me.tab(tab))
        me.wait()
    fit, compare = me.workbench.panels["Fit"], me.workbench.panels["Compare"]
    assert np.abs(fit.inspection.fit.points - me.session.saved.points).max() < 2
    for name in ("Errors", "Mesh", "Residual"):
        me.press(name)
    for panel in (fit, compare):
        me.tab(panel.title)
        for title in panel.figure.choices:
            me.choose(panel.figure, title)
            me.wait()
    assert len(compare.gallery.items) == 5
    assert me.workbench.panels["Check"].about.value == "Nothing looks wrong."
    assert "no texture" in me.tab("Explore").plot.figure.texts[0].get_text()


@pytest.mark.usefixtures("no_learning")
def test_a_suspect_is_opened_repaired_or_dismissed(user, spot_folder):
    me = user(spot_folder)
    me.session.edit("Plant", me.session.saved.with_points(6, (110, 20), State.PLACED))
    me.key("N")
    panel = me.tab("Check")
    me.press("Check", panel)
    me.wait()
    me.click_row(panel.table, 0)
    assert (me.session.key.image, me.session.active) == ("s0.png", 6)
    assert np.allclose(me.viewer.scene.camera.center[-2:], (110, 20))
    me.type("Right")
    assert me.session.saved.points[6].tolist() == [110, 21]
    assert panel.table.rowCount() == 0  # it is no longer the point that was checked
    me.type("Ctrl+Z")
    me.click_row(panel.table, 0, column=2)
    assert me.session.saved.states[6] == State.PROPOSED
    assert np.allclose(me.session.saved.points, harness.draw(0)[1], atol=2)
    me.type("Ctrl+Z")
    me.click_row(panel.table, 0, column=3)
    assert (panel.table.rowCount(), me.session.saved.points[6].tolist()) == (0, [110, 20])
    me.workbench.files.open(spot_folder)
    me.press("Check", panel := me.tab("Check"))
    me.wait()
    assert panel.table.rowCount() == 0
    me.press("Show the 1 dismissed")
    assert panel.table.item(0, 0).text().startswith("s0.png")


@pytest.mark.usefixtures("no_learning")
def test_cancelling_and_closing_in_mid_run_leave_nothing_behind(user, spot_folder):
    me = user(spot_folder)
    panel = me.tab("Compare")
    me.press("Run")
    me.pause(0.25)
    me.press("Cancel")
    me.wait()
    assert not me.workbench.workspace.evaluations
    me.press("Run")
    me.pause(0.1)
    me.viewer.close()
    assert not [each for each in threading.enumerate() if each.name.startswith(("Comparing", "workbench"))]
    assert len(panel.queue) == 1


def test_what_cannot_be_done_yet_is_said(user, spot_folder, tmp_path):
    (spot_folder / "landmarks.csv").unlink()
    (spot_folder / "s0.png").write_text("broken")
    me = user(spot_folder)
    assert "s0.png" in me.workbench.panels["Annotate"].prompt.value
    me.key("N")
    for tab, title, said in (
        ("Train", "Train", "too few"),
        ("Fit", "Fit", "no model"),
        ("Check", "Check", "too few"),
        ("Compare", "Run", "too few"),
    ):
        me.press(title, me.tab(tab))
        me.wait()
        assert said in me.message
    assert "no model" in me.tab("Explore").plot.figure.texts[0].get_text()
    me.workbench.files.open(another_folder(tmp_path))
    assert me.session.key.image == "a.png"
    assert PluginsDialog(me.workbench).table.rowCount() == len(installed().entries())


def another_folder(folder):
    (other := folder / "other").mkdir()
    (other / "a.png").write_bytes(harness.images().path(harness.images()[0].key).read_bytes())
    return other


def test_an_untouched_panel_gives_the_defaults(qtbot):
    for entry in installed().entries():
        form = OptionsForm(entry.component())
        assert parse_options(entry.component, form.values()) == entry.component()
    editor = RecipeEditor()
    qtbot.addWidget(editor.native)
    editor.show()
    QTest.mouseClick(editor.toggles["search"].native, LEFT)
    assert editor.recipe() == workbench.Recipe.preset()
    assert not editor.forms["search"].fields["tolerance"].visible  # the default fitter ignores it
    editor.show_recipe(workbench.Recipe.preset("paper"))
    qtbot.wait(10)
    assert editor.forms["search"].fields["tolerance"].visible
    editor.forms["search"].fields["tolerance"].value = "1e-5"
    assert editor.recipe().search.tolerance == 1e-5

import numpy as np
import pytest
from PIL import Image
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog

from tests.gui.user import LEFT, PLAIN
from workbench.annotating.passes import MODEL_PASS
from workbench.api import Key, State
from workbench.data.passes import pass_names, pass_of
from workbench.gui.app.dialogs import ImportDialog
from workbench.io.write.export import export_set
from workbench.morphometrics.measurements import measure

CENTRE = np.array([100.0, 110.0])
RADII = (50, 35, 60)


@pytest.fixture
def discs(tmp_path, no_learning):
    (folder := tmp_path / "discs").mkdir()
    distances = np.linalg.norm(np.moveaxis(np.indices((200, 220)), 0, -1) - CENTRE, axis=-1)
    for number, radius in enumerate(RADII):
        disc = 60 + 140 * np.clip(radius + 0.5 - distances, 0, 1)
        Image.fromarray(disc.astype(np.uint8)).save(folder / f"d{number}.png")
    return folder


def around(radius, degrees):
    angles = np.radians(degrees)
    return CENTRE + radius * np.column_stack([np.sin(angles), np.cos(angles)])


def radii(points):
    return np.linalg.norm(points - CENTRE, axis=1)


def steps(points):
    return np.linalg.norm(np.diff(points, axis=0), axis=1)


def test_outlines_are_traced_measured_sorted_and_exchanged(user, discs, tmp_path, monkeypatch):
    me = user(discs)
    panel = me.tab("Measure")
    me.press("New curve…")
    assert "needs a name" in me.answer(closed=True, semilandmarks=40)
    me.answer(name="rim")
    me.stroke(around(51.2, np.arange(0, 400, 15)))  # a little wide, and past its start
    assert radii(me.session.saved.points) == pytest.approx(50, abs=0.5)
    assert me.written == ["rim"]
    me.key("Return")
    for place in (*around(36, [0, -60, -120, -180, -240, -300]), (5, 5)):  # the other way round
        me.click(place)
    me.key("Backspace")
    me.key("Return")
    assert me.session.saved.points[[0, 10]] == pytest.approx(around(35, [0, 90]), abs=0.7)

    me.choose(panel.measurements.kind.native, "area")
    me.press("Add…")
    me.answer(name="disc")
    me.choose(panel.scale.reach.native, "all images")
    me.press("Type it…")
    me.answer(pixels=10, length=2)
    me.choose(panel.scale.reach.native, "all that have this image's scale")
    me.press("Type it…")
    assert "not a number" in me.answer(length="0,1")
    me.answer(length=0.1)
    assert {each.scale for each in me.session.project.examples.values()} == {0.1}
    area = measure(me.session.scheme, me.session.saved)["disc"]
    assert area.value == pytest.approx(np.pi * 3.5**2, rel=0.02)
    assert f"disc {area}" in me.written
    header = me.workbench.images.view.horizontalHeader()
    place = header.viewport().rect().center()
    place.setX(header.sectionViewportPosition(3) + 10)
    QTest.mouseClick(header.viewport(), LEFT, PLAIN, place)
    assert [key.image for key in me.session.order] == ["d1.png", "d0.png", "d2.png"]

    before = dict(me.session.project.examples)
    me.press("Change…")
    me.answer(name="edge", semilandmarks=24)
    assert radii(me.session.project.examples[Key("d0.png")].points) == pytest.approx([50] * 24, abs=0.5)
    me.key("Ctrl+Z")
    assert (me.session.project.examples, me.session.scheme.names[0]) == (before, "rim.1")

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "out"), ""))
    for item in ("Export outlines as masks…", "Export for R or MorphoJ…"):
        me.pick("File", item)
        me.wait()
    assert {each.name for each in tmp_path.glob("out*.*")} == {
        "out.tps",
        "out_sliders.csv",
        "out_covariates.csv",
    }
    me.will_answer("Remove")
    me.press("Remove", panel.curves.widget.native)
    assert not me.session.scheme.names
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))
    me.pick("File", "Import masks as outlines…")
    me.answer(semilandmarks=20)
    me.wait()
    assert radii(me.session.project.examples[Key("d0.png")].points) == pytest.approx([50] * 20, abs=0.7)


def test_a_curve_runs_between_its_landmarks_and_bends_when_dragged(user, discs):
    me = user(discs)
    ends = around(50, [200, 340])
    for place in ends:
        me.click(place)
    me.tab("Measure")
    me.press("New curve…")
    me.answer(name="arc", start="1", end="2", semilandmarks=15)
    for place in (*around(51, [300, 250]), ends[0]):  # backward, and ending on a landmark
        me.click(place)
    order = me.session.scheme.indices(me.session.scheme.curves[0].landmarks)
    traced = me.session.saved.points[order]
    assert traced == pytest.approx(around(50, np.linspace(200, 340, 17)), abs=0.8)

    me.drag(traced[8], traced[8] - (8, 0))
    bent = me.session.saved.points[order]
    assert radii(bent)[8] == pytest.approx(58, abs=0.8)
    assert 54 < radii(bent)[7] < 58
    assert steps(bent) == pytest.approx(steps(bent).mean(), rel=0.02)
    assert np.array_equal(bent[[0, -1]], traced[[0, -1]])

    me.key("S")
    me.click(CENTRE)
    me.key("Esc")
    assert np.array_equal(me.session.saved.points[order], bent)
    assert me.tab("Annotate").landmarks.rowCount() == 3


@pytest.mark.usefixtures("no_learning")
def test_a_second_pass_is_blind_and_is_compared_with_the_first(user, spot_folder):
    me = user(spot_folder)
    first = {key: each.points for key, each in me.session.project.examples.items()}
    me.tab("Check")
    me.click_row(me.workbench.images.view, 1)
    me.click_row(me.workbench.images.view, 3, Qt.KeyboardModifier.ShiftModifier)
    me.press("New pass…")
    me.answer(name="Ann", images="those selected in the list")
    assert [key.image for key in me.session.order] == ["s1.png", "s2.png", "s3.png"]
    for _ in range(3):
        me.wait()
        me.key("C")
        assert not me.session.saved.states.any()
        assert not len(me.viewer.layers["Landmarks"].data)
        for point in first[me.session.key]:
            me.click(point + np.array([0, 1]))
        me.key("Return")
    me.press("Leave the pass")
    me.wait()
    assert np.array_equal(me.session.project.examples[Key("s2.png")].points, first[Key("s2.png")])
    me.press("Compare", me.tab("Check"))
    me.wait()
    findings = me.workbench.panels["Analyse"].result[1]
    assert [each["error"] for each in findings["landmarks"]] == pytest.approx([1] * 8, abs=0.2)

    me.press("Compare me with the model", me.tab("Check"))
    me.wait()
    analysis, findings = me.workbench.panels["Analyse"].result
    assert (analysis.against, findings["against"]["proposed"]) == (MODEL_PASS, 5)

    moved = me.session.saved.with_points(0, (9, 9), State.PLACED)
    export_set(me.session.project.image_set().subset([moved]), spot_folder / "Bob.csv")
    me.drop(spot_folder / "Bob.csv")
    me.will_answer("Keep both, as two passes")
    me.press("Import", me.workbench.findChild(ImportDialog))
    images = me.session.project.image_set()
    assert pass_names(images) == ["Ann", "Bob", MODEL_PASS]
    assert pass_of(images, "Bob")[0].points[0].tolist() == [9, 9]
    assert np.array_equal(me.session.saved.points, first[me.session.key])

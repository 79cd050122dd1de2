import csv

import numpy as np
import pytest
from qtpy.QtWidgets import QApplication, QFileDialog

import workbench
from workbench.api import State
from workbench.gui.widgets.analysis_form import AnalysisForm
from workbench.registry import installed

pytestmark = pytest.mark.usefixtures("no_learning")  # proposals would change the counts


def test_a_plot_opens_specimens_shows_shapes_and_follows_the_points(user, spot_folder, tmp_path, monkeypatch):
    me = user(spot_folder)
    tabs = me.workbench.tabs.geometry()
    panel = me.tab("Analyse")
    assert me.workbench.tabs.geometry() == tabs  # though the dock has grown
    assert "5 placed, 0 accepted, 3 left out" in panel.census.value
    assert any(axes.images for axes in panel.plot.figure.axes)
    me.choose(panel.form.fields["shapes"], "grid")  # pictures are slow to draw and save
    me.wait()
    scores = panel.result[1].tables["scores"].rows
    me.click_plot(panel.plot, *scores[3][4:6])
    assert (me.session.key.image, panel.deformation) == ("s3.png", None)
    me.click_plot(panel.plot, 0, 0)
    assert panel.grid.isVisible()
    assert np.allclose(panel.deformation.points, panel.deformation.reference, atol=0.003)

    for title, name in (("Save…", "a.svg"), ("Save the shape…", "b.pdf"), ("Report…", "c.html")):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, name=name: (str(tmp_path / name), ""))
        me.press(title)
        if name != "c.html":
            assert "from 20 to 1500 mm" in me.answer(width=5)
            assert not me.answer(width=127)
    me.press("Copy the methods")
    assert "generalised Procrustes analysis" in QApplication.clipboard().text()
    assert 'width="360pt"' in (tmp_path / "a.svg").read_text()
    assert "PC1" in (tmp_path / "a.svg").read_text()
    assert (tmp_path / "b.pdf").read_bytes().startswith(b"%PDF")
    assert "5 placed" in (tmp_path / "c.html").read_text()

    before = panel.result[1]["variances"]
    me.session.edit("Plant", me.session.saved.with_points(6, me.session.saved.points[6] + 25, State.PLACED))
    me.press("Report…")
    assert "no result" in me.message
    me.wait()
    now = workbench.analyse(me.session.project.image_set(), "pca")["variances"]
    assert panel.result[1]["variances"] == pytest.approx(now)
    assert now[0] > 2 * before[0]

    me.choose(panel.analysis.native, "ANOVA and regression")
    panel.form.fields["formula"].value = "knid"
    me.wait()
    assert "knid" in panel.plot.figure.texts[0].get_text()
    panel.form.fields["formula"].value = "kind"
    me.wait()
    assert "varies with kind (" in panel.headline.value
    me.choose(panel.view.native, "Table: terms")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "terms"), ""))
    me.press("Save…")
    assert next(csv.DictReader((tmp_path / "terms.csv").read_text().splitlines()))["term"] == "kind"
    me.choose(panel.view.native, "Left out")
    me.click_row(panel.table, 1)
    assert me.session.key.image == "s6.png"

    me.tab("Measure")
    section = me.workbench.panels["Measure"].measurements
    names = me.session.scheme.names
    for kind, fields in (
        ("angle between two lines", {"name": "tilt", "second_from": names[0], "signed": True}),
        ("angle", {"name": "corner"}),
        ("difference", {"name": "excess"}),
        ("offset from a line", {"name": "depth", "signed": True}),
    ):
        me.choose(section.kind, kind)
        me.press("Add…")
        assert not me.answer(**fields)
    assert [(each.kind, each.signed, len(each.landmarks)) for each in me.session.scheme.measurements] == [
        ("angle", True, 4), ("angle", False, 3), ("difference", False, 0), ("offset", True, 3),
    ]  # fmt: skip

    for entry in installed().entries("analysis"):
        assert AnalysisForm(entry.component, me.session).analysis() == entry.component()

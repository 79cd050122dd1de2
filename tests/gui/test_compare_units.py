"""Compare in the unit of the images' scale."""

from dataclasses import replace

import pytest

import workbench


@pytest.mark.usefixtures("no_learning")
def test_a_result_follows_the_scale_and_counts_points_within_a_distance(user, spot_folder):
    me = user(spot_folder)
    images = me.session.project.image_set().annotated()
    result = workbench.evaluate(images, workbench.Recipe.preset("paper"), folds=2)
    me.workbench.workspace.keep(result)
    panel = me.tab("Compare")

    def cells():
        columns = range(panel.table.columnCount())
        return {
            panel.table.horizontalHeaderItem(each).text().replace("\n", " "): panel.table.item(0, each).text()
            for each in columns
        }

    assert "Mean (px)" in cells()
    me.session.edit("Scale", *(replace(each, scale=0.1, unit="mm") for each in images))
    assert cells()["Mean (mm)"] == f"{result.errors().mean() / 10:#.3g}"
    panel.within.value = "2 mm"
    panel.within.native.editingFinished.emit()
    assert cells()["Within 2 mm (%)"] == "100.0"
    assert panel.table.horizontalScrollBar().maximum() == 0
    assert "(mm)" in panel.plot.figure.axes[0].get_xlabel()

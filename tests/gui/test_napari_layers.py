"""The workbench among napari's own layers."""

from contextlib import closing

import numpy as np
import pytest
from napari.components import ViewerModel
from qtpy.QtWidgets import QFileDialog

import workbench
from workbench.api import Example, ImageSet, Key, Scheme, WorkbenchError
from workbench.data.project import Project
from workbench.gui import napari_hooks
from workbench.gui.app import napari_layers
from workbench.gui.app.window import Workbench
from workbench.testing import harness


@pytest.mark.usefixtures("no_learning")
def test_the_plugin_opens_layers_annotates_one_and_writes(
    new_viewer, spot_folder, tmp_path, monkeypatch, qtbot
):
    viewer = new_viewer()
    viewer.window.resize(1366, 768)
    for _ in range(2):
        image, _, points = viewer.open(spot_folder, plugin="aam-workbench")
    assert list(viewer.layers)[::2] == [image, points]
    assert np.array_equal(image.data, harness.draw(0)[0])
    assert points.features["label"].tolist() == list(harness.SCHEME.names)
    [window] = [each for each in viewer.window.dock_widgets.values() if isinstance(each, Workbench)]
    qtbot.waitUntil(lambda: window.images.view.visibleRegion().boundingRect().height() > 200)
    window.show_tab("Review")  # which takes the room of napari's docks, and gives it back
    docks = napari_hooks.layer_docks(viewer)
    assert all(each.isHidden() for each in docks)
    window.show_tab("Annotate")
    assert not any(each.isHidden() for each in docks)
    qtbot.waitUntil(lambda: window.images.view.visibleRegion().boundingRect().height() > 200)
    points.save(str(spot_folder / "out.tps"), plugin="aam-workbench")
    assert np.allclose(workbench.open_set(spot_folder / "out.tps")[4].points, harness.draw(4)[1], atol=0.01)

    viewer.open(spot_folder / "s3.png", plugin="napari")
    window.files.annotate_layer()
    assert (window.session.project.root, window.session.key) == (spot_folder, Key("s3.png"))

    (folder := tmp_path / "kept").mkdir()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(folder))
    filtered = viewer.add_image(harness.draw(2)[0] / 255.0, name="spots [denoised]")
    window.files.annotate_layer()
    assert window.session.project.root == folder
    assert np.allclose(window.session.pixels, filtered.data)
    assert viewer.layers.selection.active is points
    viewer.window.remove_dock_widget(window)
    assert window.workspace is None


def test_a_viewer_with_no_window_gets_plain_layers(spot_folder, monkeypatch):
    monkeypatch.setattr("napari.current_viewer", lambda: None)
    image, points = ViewerModel().open(spot_folder / "landmarks.csv", plugin="aam-workbench")
    assert np.array_equal(image.data, harness.draw(0)[0])
    assert np.allclose(points.data, harness.draw(0)[1])
    assert points.features["label"].tolist() == list(harness.SCHEME.names)


def test_a_stack_is_saved_as_frames_and_replaces_no_file(tmp_path):
    viewer = ViewerModel()
    layer = viewer.add_image(np.arange(3 * 20 * 30, dtype=np.uint16).reshape(3, 20, 30), name="a/b")
    paths = [napari_layers.save_as_image(layer, tmp_path) for _ in range(2)]
    assert [each.name for each in paths] == ["a_b.tif", "a_b 2.tif"]
    images = workbench.open_set(tmp_path)
    assert np.array_equal(images.pixels(images[2]), layer.data[2])
    with pytest.raises(WorkbenchError, match="4 axes"):
        napari_layers.file_of(viewer.add_image(np.zeros((2, 2, 9, 9))))


def test_tracks_are_by_individual_and_landmark_without_hidden_points(tmp_path):
    examples = [
        Example.placed(Key("v.mp4", frame, name), [(frame, column), (frame, column + 1)])
        for frame in range(3)
        for name, column in (("a", 10), ("b", 20))
    ]
    examples[-1] = Example(examples[-1].key, examples[-1].points, [2, 2], likelihood=(0.9, 0.1))
    images = ImageSet(tmp_path, Scheme(names=("head", "tail")), tuple(examples))
    with closing(Project.create(tmp_path / "p.aamproj", images)) as project:
        layer = napari_layers.tracks_layer(project, "v.mp4", ["a", "b"])
    is_tail_of_b = (layer.features["individual"] == "b") & (layer.features["label"] == "tail")
    assert layer.data[is_tail_of_b].tolist() == [[3, 0, 0, 21], [3, 1, 1, 21]]
    assert len(layer.data) == 11

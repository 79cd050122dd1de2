"""What a figure of scores shows: shapes at the ends of its axes, pictures, and lines around groups."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path
from PIL import Image

from tests.morphometrics.shapes import sample, two_groups, varied
from workbench import analyse
from workbench.api import draw_scores


def drawn(findings, name="scores"):
    chart = findings.figures[name]
    figure = Figure(figsize=chart.inches)
    return figure, chart.draw(figure)


def test_the_shapes_are_those_at_the_ends_of_the_axes():
    findings = analyse(two_groups(), "pca", colour="kind", shapes="lollipop", magnify=2, names=True)
    figure, marks = drawn(findings)
    plot, legend, *ends = figure.axes
    scores = findings.to_dataframe()
    places = [(scores.PC1.min(), 0), (scores.PC1.max(), 0), (0, scores.PC2.min()), (0, scores.PC2.max())]
    for axes, place in zip(ends, places, strict=True):
        shape = marks.shapes[plot](*place)
        tips = axes.lines[1].get_xydata()[1::3, ::-1]
        assert tips == pytest.approx(shape.reference + 2 * (shape.points - shape.reference))
        assert axes.get_title().endswith("(×2)")
        assert axes.get_xlim() == ends[0].get_xlim()
    assert [text.get_text() for text in legend.get_legend().get_texts()] == ["a", "b"]
    assert [text.get_text() for text in plot.texts] == [f"s{index}" for index in range(24)]
    assert len(drawn(analyse(two_groups(), "pca", shapes="none"))[0].axes) == 1


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_picture_is_warped_to_the_shape(tmp_path, mirrored):
    shapes = 2 * varied(5, spread=2) + 60
    if mirrored:
        shapes[..., 1] = 300 - shapes[..., 1]
    for index, shape in enumerate(shapes):
        spot = np.linalg.norm(np.moveaxis(np.indices((180, 320)), 0, -1) - shape[7], axis=2) < 4
        Image.fromarray(np.uint8(255 * spot)).save(tmp_path / f"s{index}.png")
    images = sample(shapes, tmp_path)
    images = images.subset(replace(each, mirrored=mirrored) for each in images)
    figure, marks = drawn(analyse(images, "pca"))
    shape = marks.shapes[figure.axes[0]](0.1, -0.05)
    shape.draw(single := Figure())
    [picture] = single.axes[0].images
    left, right, bottom, top = picture.get_extent()
    bright = np.asarray(picture.get_array())[..., 0] > 0.5
    share = np.argwhere(bright).mean(axis=0) / np.subtract(bright.shape, 1)
    assert (top, left) + share * (bottom - top, right - left) == pytest.approx(shape.points[7], abs=0.005)
    assert np.linalg.norm(shape.points[7] - shape.reference[7]) > 0.015


def test_a_picture_that_is_asked_for_and_absent_gets_a_note():
    assert "no picture" in analyse(two_groups(), "pca", shapes="picture").notes[0]


@pytest.mark.parametrize(("enclose", "share"), [("hull", 1), ("ellipse", 0.95)])
def test_what_a_group_s_line_holds(enclose, share):
    xy = np.random.default_rng(0).normal(size=(2000, 2)) @ [[1, 2], [0, 1]]
    axes = Figure().add_subplot()
    draw_scores(axes, xy, np.array(["a"] * 1998 + ["pair"] * 2, dtype=object), enclose=enclose)
    [ring] = axes.patches
    assert Path(ring.get_xy()).contains_points(0.999 * xy[:1998]).mean() == pytest.approx(share, abs=0.01)

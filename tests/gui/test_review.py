import shutil

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from tests.gui.user import LEFT, PLAIN
from workbench.annotating.assistant.learner import Learner
from workbench.annotating.review.gallery import Framing, Order, in_review_order
from workbench.api import Example, Key, State
from workbench.evaluation.figures.pictures import picture_under
from workbench.geometry.pose import invert, transform
from workbench.gui.widgets import gallery
from workbench.testing import harness

CONTROL = Qt.KeyboardModifier.ControlModifier


def test_an_object_looks_the_same_however_it_lies():
    pixels, points = harness.draw(0)
    framing = Framing.of([Example.placed(Key(str(seed)), harness.draw(seed)[1]) for seed in range(6)])
    upright = Example.placed(Key("a"), points)
    # Transposing an image both turns and mirrors its object.
    turned = Example.placed(Key("b"), points[:, ::-1], mirrored=True)
    for frame in (framing, framing.around(3)):
        one, other = (frame.pose(each, (60, 70)) for each in (upright, turned))
        pictures = (
            picture_under(pixels, one, (60, 70)),
            picture_under(pixels.swapaxes(0, 1).copy(), other, (60, 70)),
        )
        assert np.abs(pictures[0].astype(int) - pictures[1]).mean() < 1
        assert pictures[0].std() > 10
    assert transform(invert(one), points[3]) == pytest.approx((29.5, 34.5))
    inside = transform(invert(framing.pose(upright, (60, 70))), points)
    assert ((inside > 0) & (inside < (59, 69))).all()


def test_doubt_comes_first_and_then_a_stray_point():
    examples = [Example.placed(Key(str(seed)), harness.draw(seed)[1]) for seed in range(8)]
    examples[2] = examples[2].with_points(4, examples[2].points[4] + 20, State.PLACED)
    examples[3] = examples[3].with_points([0, 1], np.nan, State.MISSING)
    examples[5] = Example.blank(Key("5"), 8).with_proposal(examples[5].points, doubt=1.0)
    examples[6] = Example.blank(Key("6"), 8).with_proposal(examples[6].points, doubt=3.0)
    framing = Framing.of(examples)
    assert [each.key.image for each in in_review_order(examples, framing, Order.DOUBT)[:3]] == ["6", "5", "2"]
    assert in_review_order(examples, framing.around(4), Order.SHAPE)[0] is examples[2]


def test_proposals_are_accepted_by_page_selection_and_landmark(user, spot_folder, monkeypatch):
    monkeypatch.setattr(Learner, "learn", lambda *_: None)
    monkeypatch.setattr(gallery, "KEPT_BYTES", 2**21)
    for number in range(100):
        shutil.copyfile(spot_folder / "s7.png", spot_folder / f"t{number}.png")
    me, truth = user(spot_folder), harness.draw(7)[1]
    examples = me.session.project.examples
    proposals = [
        examples[Key(f"t{number}.png")].with_proposal(truth, doubt=1 + number) for number in range(100)
    ]
    proposals[40] = proposals[40].with_points(2, truth[2] + 15, State.PROPOSED)
    me.session.edit("Propose", *proposals)
    (spot_folder / "t98.png").write_text("broken")

    def done():
        return {
            int(key.image[1:-4]) for key, each in examples.items() if each.finished and key.image[0] == "t"
        }

    panel = me.tab("Review")
    view = panel.gallery
    assert [each.key.image for each in view.items[:2]] == ["t99.png", "t98.png"]
    me.click_row(view, 3)
    assert me.session.key.image == "t96.png"
    me.drag(truth[0], truth[0] + 5)
    me.wait()
    assert view.items[3] is me.session.saved  # it shows the correction, and keeps its place

    seen = len(view.page())
    assert 12 <= seen < 60
    me.press("Accept this page")
    me.press("Accept this page")  # as the second half of a double click
    assert done() == set(range(99 - seen, 100)) - {98}  # an image that was not seen is not accepted
    me.type("Ctrl+Z")
    me.wait()
    assert (done(), len(view.items)) == (set(), 100)
    for index in (0, 2):
        me.click_row(view, index, CONTROL)
    me.press("Accept the selected")
    assert done() == {99, 97}

    me.click_row(view, 0, CONTROL)
    view.customContextMenuRequested.emit(view.rect().center())
    menu = QApplication.activePopupWidget()
    QTest.mouseClick(menu, LEFT, PLAIN, menu.actionGeometry(menu.actions()[2]).center())
    assert examples[Key("t98.png")].excluded
    assert view.items[0].key.image == "t96.png"

    for _ in range(4):
        view.verticalScrollBar().setValue(view.verticalScrollBar().value() + view.height())
        me.wait()
    assert 0 < view.kept_bytes() <= 1.5 * gallery.KEPT_BYTES

    me.choose(panel.landmark, f"Landmark {me.session.scheme.names[2]}")
    me.wait()
    assert view.items[0].key.image == "t40.png"
    second = view.items[1].key
    me.click_row(view, 1, CONTROL)
    me.press("Accept the selected")
    assert np.flatnonzero(examples[second].states == State.ACCEPTED).tolist() == [2]
    me.click_row(view, 0)
    assert (me.session.key.image, me.session.active) == ("t40.png", 2)

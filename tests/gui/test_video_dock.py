import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from tests import beetles
from tests.gui.user import LEFT

SHIFT = Qt.KeyboardModifier.ShiftModifier


def shift_drag(view, first, last):
    start, end = (QPoint(round(float(across)), 40) for across in view.across([first, last]))
    QTest.mousePress(view, LEFT, SHIFT, start)
    move = QMouseEvent(
        QEvent.Type.MouseMove,
        QPointF(end),
        QPointF(view.mapToGlobal(end)),
        Qt.MouseButton.NoButton,
        LEFT,
        SHIFT,
    )
    QApplication.sendEvent(view, move)
    QTest.mouseRelease(view, LEFT, SHIFT, end)


def test_from_a_range_of_frames_and_zones_to_the_time_in_each(user, tmp_path):
    me = user(beetles.video(tmp_path, 0), model=beetles.model())
    workspace = me.workbench.workspace
    shift_drag(me.workbench.video.view, 11, 0)
    me.press("Track range")
    me.wait()
    assert np.flatnonzero(np.isfinite(workspace.timeline.doubt)).tolist() == list(range(1, 12))
    me.press("Options…")
    assert "from 0 to 15" in me.answer(first_frame=3, last_frame=99)
    assert not me.answer(individuals="Any number", first_frame=0, last_frame=15)
    assert (workspace.tracking.span, workspace.tracking.count) == (None, None)

    me.pick("Zones", "Draw a rectangle")
    me.drag((20, 10), (120, 150))
    me.answer(name="west")
    me.pick("Zones", "Draw a polygon")
    for corner in ((150, 10), (150, 150), (230, 10)):
        me.click(corner)
    me.key("Return")
    me.answer(name="corner")
    west, corner = workspace.project.zones
    np.testing.assert_allclose(west.corners, [(20, 10), (20, 150), (120, 150), (120, 10)], atol=1)
    assert {"west", "corner"} <= set(me.written)
    assert len(corner.corners) == 3 and me.workbench.canvas.picking is None

    panel = me.tab("Analyse")
    assert panel.analysis.value == "motion"
    assert panel.form.fields["landmark"].choices == ("", *me.session.scheme.names)
    assert "give that as “Frames a second”" in panel.plot.figure.texts[0].get_text()
    panel.form.fields["fps"].native.selectAll()
    QTest.keyClicks(panel.form.fields["fps"].native, "4")
    me.wait()
    seconds = [[own["seconds"] for own in each["zones"].values()] for each in panel.result[1]["individuals"]]
    assert seconds == [[pytest.approx(3), 0], [0, 0], [0, pytest.approx(3)]]

"""Takes the manual's screenshots of the synthetic beetles:

xvfb-run -s "-screen 0 1920x1080x24" .venv/bin/python -m tests.gui.video_screenshot
"""

import tempfile
from pathlib import Path

import napari
from qtpy.QtTest import QTest

import workbench_samples
from tests.gui.conftest import keep_settings_in
from tests.gui.screenshots import capture
from tests.gui.user import User


def main():
    with tempfile.TemporaryDirectory() as scratch:
        keep_settings_in(scratch)
        me = User(napari.Viewer(), workbench_samples.copy("beetles", Path(scratch, "beetles")))
        me.press("Track")
        me.wait(600)
        me.key("K")
        me.key("T")
        me.wait()
        capture(me, "video")
        me.pick("Zones", "Draw an ellipse")
        me.drag((50, 100), (140, 220))
        me.answer(name="centre")
        panel = me.tab("Analyse")
        panel.form.fields["fps"].native.selectAll()
        QTest.keyClicks(panel.form.fields["fps"].native, "25")
        me.wait()
        capture(me, "motion")
        me.viewer.close()


if __name__ == "__main__":
    main()

"""Takes the manual's screenshots, of the synthetic samples:

    xvfb-run -s "-screen 0 1920x1080x24" .venv/bin/python -m tests.gui.screenshots [FOLDER]

With a folder, every tab also goes there at two sizes and in both themes, to be looked over.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import napari
import numpy as np
from PIL import Image

import workbench_samples
from tests.gui.conftest import keep_settings_in
from tests.gui.user import User

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def capture(me, name):
    me.screenshot(path := IMAGES / f"{name}.png")
    Image.open(path).convert("RGB").save(path.with_suffix(".jpg"), quality=88, subsampling=0)
    path.unlink()


def main(review):
    with tempfile.TemporaryDirectory() as scratch:
        keep_settings_in(scratch)
        folder = workbench_samples.copy("leaves", Path(scratch, "leaves"))
        (folder / "landmarks.csv").write_text(
            "\n".join((folder / "landmarks.csv").read_text().splitlines()[: 1 + 5 * 15])
        )
        me, truths = User(napari.Viewer(), folder), workbench_samples.truth("leaves")
        me.key("Return")
        for last in (False, False, False, True):
            me.wait()
            points, truth = me.session.example.points, truths[me.session.key.image]
            worst = np.linalg.norm(points - truth, axis=1).argmax()
            me.drag(points[worst], truth[worst])
            if not last:
                me.key("Return")
        capture(me, "annotate")

        me.workbench.files.open(workbench_samples.copy("leaves", Path(scratch, "study", "leaves")))
        analyse = me.tab("Analyse")
        me.choose(analyse.form.fields["colour"].native, "species")
        me.wait()
        me.click_plot(analyse.plot, 0.1, 0.05)
        capture(me, "analyse")

        me.workbench.files.open(workbench_samples.copy("faces", Path(scratch, "faces")))
        me.wait()
        compare = me.tab("Compare")
        me.choose(compare.editor.preset, "paper")
        me.choose(compare.editor.choices["texture"], "mppca")
        me.choose(compare.swept, "texture.components")
        compare.values.setText("1, 2, 3")
        compare.protocol.fields["group_by"].value = "person"
        me.press("Queue the sweep")
        me.press("Run")
        me.wait()
        capture(me, "compare")
        me.press("Make it the working model")
        me.wait()
        me.tab("Explore").sliders[0].setValue(20)
        capture(me, "explore")
        me.press("Check", me.tab("Check"))
        me.wait()
        me.tab("Compare")
        me.press("Open the worst fit")
        me.wait()
        me.press("Errors")
        me.pause(2)
        capture(me, "fit")

        for size, theme in product([(1366, 768), (1920, 1080)], ["dark", "light"]) if review else ():
            me.viewer.theme = theme
            me.window.resize(*size)
            for title in me.titles:
                me.tab(title)
                me.screenshot(Path(review, f"{size[0]}-{theme}-{title}.png"))
        me.viewer.close()


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)

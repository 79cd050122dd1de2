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
from workbench.annotating.assistant.learner import Learner

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def capture(me, name):
    me.screenshot(path := IMAGES / f"{name}.png")
    Image.open(path).convert("RGB").save(path.with_suffix(".jpg"), quality=88, subsampling=0)
    path.unlink()


def correct_worst(me, truths):
    """Drag the worst point of the proposal to its place."""
    me.wait(600)
    points, truth = me.session.example.points, truths[me.session.key.image]
    worst = np.linalg.norm(points - truth, axis=1).argmax()
    me.drag(points[worst], truth[worst])


def main(review):
    def look_over(*titles):
        for size, theme in product([(1366, 768), (1920, 1080)], ["light", "dark"]) if review else ():
            me.viewer.theme = theme
            me.window.resize(*size)
            me.pause(0.3)
            for title in titles:
                me.tab(title)
                me.screenshot(Path(review, f"{title}-{size[0]}-{theme}.png"))
        me.window.resize(1366, 768)

    with tempfile.TemporaryDirectory() as scratch:
        keep_settings_in(scratch)
        folder = workbench_samples.copy("leaves", Path(scratch, "leaves"))
        (folder / "landmarks.csv").write_text(
            "\n".join((folder / "landmarks.csv").read_text().splitlines()[: 1 + 5 * 15])
        )
        me, truths = User(napari.Viewer(), folder), workbench_samples.truth("leaves")
        me.key("Return")
        correct_worst(me, truths)
        capture(me, "annotate")
        me.key("Ctrl+Z")
        me.press("Propose for all", me.tab("Review"))
        me.wait(600)
        capture(me, "review")
        look_over("Annotate", "Review", "Scheme", "Check")

        Learner.learn = lambda *_: None  # the other pictures need no proposals, and they take a while
        me.workbench.files.open(workbench_samples.copy("leaves", Path(scratch, "study", "leaves")))
        analyse = me.tab("Analyse")
        me.choose(analyse.form.fields["colour"], "species")
        me.wait()
        me.click_plot(analyse.plot, 0.1, 0.05)
        capture(me, "analyse")
        look_over("Analyse")

        me.workbench.files.open(workbench_samples.copy("heart", Path(scratch, "heart")))
        me.tab("Measure")
        me.wait()
        capture(me, "outlines")
        look_over("Measure")

        me.workbench.files.open(workbench_samples.copy("faces", Path(scratch, "faces")))
        me.wait()
        compare = me.tab("Compare")
        me.choose(compare.editor.preset, "light")
        compare.values.value = "1, 2, 5, 10, 20"
        compare.protocol.fields["group_by"].value = "person"
        compare.protocol.fields["folds"].value = 3
        me.press("Queue the sweep")
        me.press("Run")
        me.wait(600)
        capture(me, "compare")
        me.press("Train the model this way")
        me.wait()
        me.tab("Explore").sliders[0].value = 2
        capture(me, "explore")
        me.click_row(me.tab("Compare").table, 0)
        me.press("Open the worst fit")
        me.wait()
        me.press("Errors")
        me.pause(2)
        capture(me, "fit")
        look_over("Fit", "Explore", "Compare")

        look_over("Train")
        me.viewer.close()


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)

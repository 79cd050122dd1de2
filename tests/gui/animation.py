"""Records the README's animation, on the synthetic leaves:

xvfb-run -s "-screen 0 1920x1080x24" .venv/bin/python -m tests.gui.animation
"""

import tempfile
from pathlib import Path

import napari
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from qtpy.QtWidgets import QPushButton

import workbench_samples
from tests.gui.conftest import keep_settings_in
from tests.gui.screenshots import IMAGES
from tests.gui.user import User

WIDTH = 880
BAND = 34  # the height of the caption
POINTER = np.array([(0, 0), (0, 17), (4, 13), (7, 20), (10, 19), (7, 12), (12, 12)])


class Film:
    def __init__(self, me, scratch):
        self.me = me
        self.file = Path(scratch, "frame.png")
        self.frames = []
        self.durations = []
        self.caption = ""
        self.palette = None

    def begin(self, caption):
        """A scene's frames share a palette, so that only what changes in them is stored."""
        self.caption = caption
        self.palette = None

    def take(self, seconds, widget=None, place=None):
        self.me.screenshot(self.file)
        window = Image.open(self.file).convert("RGB")
        scale = WIDTH / window.width
        frame = Image.new("RGB", (WIDTH, round(scale * window.height) + BAND), "#111318")
        frame.paste(window.resize((WIDTH, frame.height - BAND), Image.Resampling.LANCZOS))
        pen = ImageDraw.Draw(frame)
        middle = WIDTH / 2, frame.height - BAND / 2
        pen.text(middle, self.caption, "white", ImageFont.load_default(19), anchor="mm")
        if widget:
            tip = scale * np.array(widget.mapTo(self.me.window, place or widget.rect().center()).toTuple())
            pen.polygon((tip + POINTER).ravel().tolist(), "white", "black")
        self.palette = self.palette or palette_of(frame)
        self.frames.append(frame.quantize(palette=self.palette, dither=Image.Dither.NONE))
        self.durations.append(round(1000 * seconds))

    def take_at(self, seconds, point):
        self.take(seconds, self.me.canvas, self.me.on_screen(point))


def palette_of(frame):
    """The frame's commonest colours, and those of the points, which are too small to be among them."""
    marks = [18, 201, 120, 255, 157, 0, 255, 95, 162, 25, 181, 217, 61, 155, 233, 255, 255, 255]
    palette = frame.quantize(122, Image.Quantize.FASTOCTREE)
    palette.putpalette(palette.getpalette()[: 3 * 122] + marks)
    return palette


def record(me, film):
    truths = workbench_samples.truth("leaves")
    film.begin("Click the landmarks of one image (these leaves are synthetic)")
    film.take(0.8)
    for point in truths[me.session.key.image]:
        me.click(point)
        film.take_at(0.16, point)
    for number in range(4):
        me.key("Return")
        me.wait(600)
        filmed = number in (0, 3)
        if filmed:
            film.begin("The model proposes. Drag the worst point, and the others follow")
            film.take(1.2)
        truth = truths[me.session.key.image]
        for drag in range(8):
            gaps = np.linalg.norm(me.session.example.points - truth, axis=1)
            if gaps.max() < 6:
                break
            way = np.linspace(me.session.example.points[gaps.argmax()], truth[gaps.argmax()], 5)
            me.stroke(way, each=lambda point, shown=filmed and drag < 3: shown and film.take_at(0.14, point))
        if filmed:
            film.take(0.7)
    me.key("Return")
    me.wait(600)
    me.press("Propose for all", review := me.tab("Review"))
    me.wait(600)
    [button] = [each for each in review.findChildren(QPushButton) if each.text() == "Accept this page"]
    film.begin("After five, it proposes the rest. Accept a page at a time")
    film.take(2.5, button)
    me.press("Accept this page")
    me.pause(1)
    film.take(2, button)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        keep_settings_in(scratch)
        folder = workbench_samples.copy("leaves", Path(scratch, "leaves"))
        for path in folder.iterdir():
            if path.suffix != ".jpg":
                path.unlink()
        me = User(napari.Viewer(), folder)
        record(me, film := Film(me, scratch))
        first, *rest = film.frames
        first.save(IMAGES / "loop.gif", save_all=True, append_images=rest, duration=film.durations, loop=0)
        me.viewer.close()


if __name__ == "__main__":
    main()

"""Takes the manual's screenshots, of the synthetic samples:

    xvfb-run -s "-screen 0 1920x1080x24" .venv/bin/python -m tests.gui.screenshots [SCENE ...] [--review FOLDER]

With --review, each scene's tabs also go to a folder at two sizes and in both themes, to be looked over.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from unittest.mock import Mock, patch

import napari
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from qtpy.QtTest import QTest

import workbench_samples
from tests.gui.conftest import keep_settings_in
from tests.gui.user import User
from workbench.annotating import schemes
from workbench.annotating.assistant.learner import Learner
from workbench.api import State

IMAGES = Path(__file__).parents[2] / "docs" / "images"
SIZE = 1366, 768
FILM_SIZE = 880, 495  # of the window in the animation, which has a caption under it
# Screenshots have no pointer.
ARROW = np.array([(0, 0), (0, 17), (4, 13), (7, 20), (10, 19), (7, 12), (12, 12)])


class Studio:
    """One window, in which each scene opens its own copy of a sample."""

    def __init__(self, scratch, review):
        self.scratch = Path(scratch)
        self.review = review
        self.me = None
        self.scene = ""

    def open(self, sample, annotated=None):
        """With `annotated`, only so many of the sample's images keep their points."""
        folder = workbench_samples.copy(sample, Path(tempfile.mkdtemp(dir=self.scratch), sample))
        if annotated == 0:
            for path in folder.glob("landmarks.*"):
                path.unlink()
        elif annotated:
            count = annotated * len(next(iter(workbench_samples.truth(sample).values())))
            rows = (folder / "landmarks.csv").read_text().splitlines()
            (folder / "landmarks.csv").write_text("\n".join(rows[: 1 + count]))
        if self.me:
            self.me.open(folder)
        else:
            self.me = User(napari.Viewer(), folder, SIZE)
        return self.me

    def picture(self):
        self.me.wait()
        self.me.pause(1)  # for figures to be drawn, and the image to be fitted to its room
        return self.screen()

    def screen(self):
        self.me.screenshot(path := self.scratch / "screen.png")
        return Image.open(path).convert("RGB")

    def capture(self, name):
        self.picture().save(IMAGES / f"{name}.jpg", quality=82, subsampling=0, optimize=True)

    def look_over(self, *titles):
        me = self.me
        for size, theme in product([(1920, 1080), SIZE], ["light", "dark"]) if self.review else ():
            me.viewer.theme = theme
            me.window.resize(*size)
            for title in titles:
                me.tab(title)
                self.picture().save(Path(self.review, f"{self.scene}-{title}-{size[0]}-{theme}.png"))


class Film:
    """An animation of the window, with a pointer and a caption."""

    def __init__(self, studio):
        self.studio = studio
        self.caption = ""
        self.frames = []
        self.milliseconds = []

    def shoot(self, seconds, pointer=None):
        """Add a frame. `pointer` is a point of the image, or a button."""
        me = self.studio.me
        width, height = FILM_SIZE
        frame = Image.new("RGB", (width, height + 34), "#111318")
        frame.paste(self.studio.screen().resize(FILM_SIZE, Image.Resampling.LANCZOS))
        draw = ImageDraw.Draw(frame)
        draw.text((width / 2, height + 17), self.caption, font=ImageFont.load_default(18), anchor="mm")
        if pointer is not None:
            if isinstance(pointer, np.ndarray):
                place = me.canvas.mapTo(me.window, me.on_screen(pointer))
            else:
                place = pointer.mapTo(me.window, pointer.rect().center())
            tip = np.array([place.x(), place.y()]) * width / SIZE[0]
            draw.polygon((tip + ARROW).ravel().tolist(), "white", "black")
        self.frames.append(frame)
        self.milliseconds.append(round(1000 * seconds))

    def save(self, name):
        """With one palette for all the frames, so that the file holds only what changes between them."""
        strip = Image.fromarray(np.vstack(self.frames))
        palette = strip.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=3)
        first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in self.frames)
        first.save(IMAGES / name, save_all=True, append_images=rest, duration=self.milliseconds, loop=0)


def without_learning(scene):
    """For a scene that needs no proposals, which take a while."""
    return patch.object(Learner, "learn", lambda *_: None)(scene)


def loop(studio):
    """From an empty folder to a page of accepted proposals."""
    me = studio.open("leaves", annotated=0)
    truth = workbench_samples.truth("leaves")
    film = Film(studio)
    film.caption = "Click the landmarks of one image (these leaves are synthetic)"
    film.shoot(1.2)
    for point in truth[me.session.key.image]:
        me.click(point)
        film.shoot(0.2, point)
    film.caption = "The model proposes. Drag the worst points, and press Enter"
    for number in range(4):
        me.key("Return")
        me.wait()
        film.shoot(0.7 if number else 1.6)
        points, right = me.session.example.points, truth[me.session.key.image]
        errors = np.linalg.norm(points - right, axis=1)
        for rank, index in enumerate(np.argsort(-errors)[: np.count_nonzero(errors > 3)]):
            path = np.linspace(me.session.example.points[index], right[index], 4)
            me.stroke(path, each=partial(film.shoot, 0.2) if number == 0 and rank < 3 else lambda _: None)
        film.shoot(0.7)
    me.key("Return")
    me.wait()
    film.caption = "After five, it proposes the rest. Accept a page at a time"
    panel = me.tab("Review")
    film.shoot(1, me.button("Propose for all", panel))
    me.press("Propose for all", panel)
    me.wait()
    film.shoot(2.5, me.button("Accept this page"))
    me.press("Accept this page")
    me.wait()
    film.shoot(2.5, me.button("Accept this page"))
    film.save("loop.gif")
    me.tab("Annotate")


def annotating(studio):
    me = studio.open("leaves", annotated=5)
    me.key("Return")
    me.wait()
    points, truth = me.session.example.points, workbench_samples.truth("leaves")[me.session.key.image]
    worst = np.linalg.norm(points - truth, axis=1).argmax()
    me.drag(points[worst], truth[worst])
    studio.capture("annotate")
    me.press("Propose for all", me.tab("Review"))
    studio.capture("review")
    studio.look_over("Annotate", "Review", "Scheme", "Check", "Train")


@without_learning
def states(studio):
    """A leaf whose five tips are each in another state, and are named for it."""
    me = studio.open("leaves", annotated=6)
    session = me.session
    session.go_to(session.order[5])
    tips = [index for index, name in enumerate(session.scheme.names) if name.endswith("tip")]
    schemes.remove_landmarks(session, [index for index in range(len(session.scheme)) if index not in tips])
    while session.scheme.paths:
        schemes.remove_path(session, 0)
    for index, name in enumerate(["placed", "accepted", "proposed", "probably hidden", "missing"]):
        schemes.rename_landmark(session, index, name)
    points = session.saved.points
    shown = replace(
        session.saved,
        points=np.vstack([points[:4], [np.nan, np.nan]]),
        states=np.array([State.PLACED, State.ACCEPTED, State.PROPOSED, State.PROPOSED, State.MISSING]),
        radius90=(np.nan, np.nan, 20.0, 20.0, np.nan),
        likelihood=(1.0, 1.0, 0.9, 0.1, 0.0),
    )
    session.edit("Show each state", shown)
    # A missing point is drawn where the model expects it.
    proposal = Mock(points=points, radius90=shown.radii)
    with patch.object(me.workbench.workspace.assistant, "proposal", proposal):
        session.select(None)
        me.workbench.canvas.redraw()
        low, high = (
            me.canvas.mapTo(me.window, me.on_screen(each)) for each in (points.min(0), points.max(0))
        )
        box = low.x() - 75, low.y() - 40, high.x() + 58, high.y() + 30
        studio.picture().crop(box).save(IMAGES / "states.jpg", quality=90, subsampling=0, optimize=True)


@without_learning
def measuring(studio):
    me = studio.open("leaves", annotated=6)
    me.session.go_to(me.session.order[1])
    section = me.tab("Measure").measurements
    while me.session.scheme.paths:
        schemes.remove_path(me.session, 0)
    at = dict(zip(me.session.scheme.names, me.session.saved.points, strict=True))
    me.press("New curve…")
    me.answer(name="margin", start="tip", end="right upper tip", semilandmarks=12)
    me.click(at["tip"])
    for start, end in pairwise(at[name] for name in ("tip", "right upper sinus", "right upper tip")):
        down, across = end - start
        me.click((start + end) / 2 + 0.13 * np.array([-across, down]))  # the margin bulges
        me.click(end)
    for kind, fields in (
        ("distance", {"name": "length", "start": "base", "end": "tip"}),
        ("angle", {"name": "spread", "start": "left lower tip", "vertex": "base", "end": "left upper tip"}),
    ):
        me.choose(section.kind, kind)
        me.press("Add…")
        assert not me.answer(**fields)
    me.key("Esc")
    me.pause(0.5)
    camera = me.viewer.scene.camera
    camera.center = (0, *at["midrib fork"])
    camera.zoom *= 1.6
    studio.capture("measure")

    me = studio.open("heart")
    me.tab("Measure")
    studio.capture("outlines")
    studio.look_over("Measure")


@without_learning
def statistics(studio):
    me = studio.open("leaves")
    panel = me.tab("Analyse")
    me.choose(panel.form.fields["colour"], "species")
    me.wait()
    me.click_plot(panel.plot, 0.1, 0.05)
    studio.capture("analyse")
    studio.look_over("Analyse")


@without_learning
def methods(studio):
    me = studio.open("faces")
    compare = me.tab("Compare")
    me.choose(compare.editor.preset, "light")
    compare.values.value = "1, 2, 5, 10, 20"
    compare.protocol.fields["group_by"].value = "person"
    compare.protocol.fields["folds"].value = 2
    me.press("Queue the sweep")
    me.press("Run")
    studio.capture("compare")
    me.press("Train the model this way")
    me.wait()
    me.tab("Explore").sliders[0].value = 2
    studio.capture("explore")
    me.click_row(me.tab("Compare").table, 0)
    me.press("Open the worst fit")
    me.wait()
    me.press("Errors")
    me.press("Start")
    studio.capture("fit")
    studio.look_over("Fit", "Explore", "Compare")


def video(studio):
    me = studio.open("beetles")
    me.press("Track")
    me.wait()
    me.session.go_to_frame(84)
    studio.capture("video")
    studio.look_over("Annotate")
    me.pick("Zones", "Draw an ellipse")
    me.drag((50, 100), (140, 220))
    me.answer(name="centre")
    QTest.keyClicks(me.tab("Analyse").form.fields["fps"].native, "25")
    studio.capture("motion")


SCENES = {
    scene.__name__: scene for scene in (loop, annotating, states, measuring, statistics, methods, video)
}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("scenes", nargs="*", help=f"Of {', '.join(SCENES)}; all if none is named.")
    parser.add_argument("--review", metavar="FOLDER")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        keep_settings_in(scratch)
        studio = Studio(scratch, options.review)
        for name in options.scenes or SCENES:
            studio.scene = name
            SCENES[name](studio)
        studio.me.viewer.close()


if __name__ == "__main__":
    main()

"""Setting the scale of one image or many."""

import numpy as np

from workbench.annotating import details
from workbench.annotating.details import Reach
from workbench.annotating.session import Session
from workbench.gui.canvas.canvas import Canvas, Picking
from workbench.gui.canvas.drawing import circles
from workbench.gui.messages import log
from workbench.gui.widgets.controls import Question, beside, drop_down, push, sentence, stack, typed_number


class ScaleSection:
    """The current image's scale, and two ways to set it for a choice of images."""

    def __init__(self, session: Session, canvas: Canvas) -> None:
        self.session = session
        self._canvas = canvas
        self._ends: list[np.ndarray] | None = None  # the clicks so far, while a known length is being clicked
        self.about = sentence()
        self.reach = drop_down(lambda: [(each.value, each) for each in Reach], label="Set it for")
        self.widget = stack(
            self.about,
            stack(self.reach, labels=True),
            beside(push("Click a known length", self._begin), push("Type it…", self._type)),
        )
        session.opened.connect(self.end_clicking)

    def refresh(self) -> None:
        """Say what the scale is, or what to click."""
        example = self.session.saved
        if self._ends is not None:
            self.about.value = "Click two points whose distance you know."
        elif example.pixel_size is None:
            self.about.value = "This image has no scale, so lengths are in pixels."
        else:
            height, width = example.pixel_size
            sides = f"{width:.4g}" if height == width else f"{width:.4g} wide and {height:.4g} high, in"
            self.about.value = f"A pixel is {sides} {example.unit or 'units'}."

    def _begin(self) -> None:
        self._ends = []
        self._canvas.picking = Picking(self._on_click, finish=self.refresh, cancel=self.end_clicking)
        self.refresh()

    def end_clicking(self) -> None:
        """Stop waiting for the ends of a known length."""
        if self._ends is not None:
            self._ends = None
            self._canvas.stop_picking()
            self.refresh()

    def _on_click(self, place: np.ndarray) -> None:
        self._ends = [*(self._ends or ()), place]
        ends = np.array(self._ends)
        self._canvas.mark(np.vstack([circles(ends, 4 / self._canvas.zoom), [ends[[0, -1]]]]))

        def set_scale(length: str = "1", unit: str = self.session.saved.unit or "mm") -> None:
            """The real distance between the two clicks."""
            _report(details.set_scale(self.session, ends, typed_number(length), unit, self.reach.value))

        if len(ends) == 2:
            question = Question(self.widget.native, "Set the scale", set_scale)
            question.finished.connect(self.end_clicking)
            question.open()

    def _type(self) -> None:
        example = self.session.saved

        def set_scale(
            pixels: str = "1",
            length: str = f"{example.scale:.6g}" if example.scale else "",
            unit: str = example.unit or "mm",
        ) -> None:
            """So many pixels across the image are this length: 1 pixel may be 0.004 mm, or 250 pixels 1 mm."""
            width = typed_number(length) / typed_number(pixels)
            _report(details.set_pixel_width(self.session, width, unit, self.reach.value))

        Question(self.widget.native, "Type the scale", set_scale).open()


def _report(count: int) -> None:
    log.info("The scale is set for %d %s. Undo takes it back.", count, "image" if count == 1 else "images")

"""A fit on the canvas: outlines, error arrows, the mesh and the reconstruction."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from workbench.data.scheme import Scheme
from workbench.evaluation.figures.style import RESULT, START, TRUTH
from workbench.evaluation.inspection import Inspection
from workbench.gui.canvas.layers import Layers, Lines

OVERLAYS = {
    "Start": START,
    "Result": RESULT,
    "Truth": TRUTH,
    "Errors": "#ff5a5f",
    "Mesh": "",
    "Reconstruction": "",
    "Residual": "",
}
OTHER = "Another model"
_COLOURS = OVERLAYS | {OTHER: "#d783ff"}


class ShownShape(NamedTuple):
    """A shape to draw. `role` is the name of the overlay that shows it."""

    points: np.ndarray
    scheme: Scheme
    role: str


def show_fit(
    layers: Layers,
    outlines: Sequence[ShownShape],
    found: Inspection | None,
    step: int,
    shown: Collection[str],
) -> None:
    """Draw the overlays named in `shown`, with the search as it stood at `step`."""
    lines: list[Lines] = []
    if found:
        points = found.shapes[step]
        outlines = [*outlines, ShownShape(points, found.model.scheme, "Result")]
        if "Mesh" in shown and found.interpretations:
            lines.append((points[found.model.appearance.whole.frame.edges()], RESULT + "80"))
        if "Errors" in shown and found.truth is not None:
            lines.append((_arrows(points, found.truth), _COLOURS["Errors"]))
    outlines = [each for each in outlines if each.role in shown]
    layers.show_lines(
        [*lines, *((each.points[each.scheme.edges()], _COLOURS[each.role]) for each in outlines)]
    )
    colours = [_COLOURS[each.role] for each in outlines for _ in each.points]
    everything = np.vstack([np.zeros((0, 2)), *(each.points for each in outlines)])
    layers.show_points(everything, colours, ["disc"] * len(colours), features={})
    if found and found.interpretations and ("Reconstruction" in shown or "Residual" in shown):
        layers.show_overlay(*found.overlay(step, residual="Residual" in shown))
    else:
        layers.show_overlay(None)


def _arrows(tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
    back = 0.25 * (tails - heads)
    side = 0.5 * back[:, ::-1] * (1, -1)
    return np.concatenate(
        [np.stack([each, heads], axis=1) for each in (tails, heads + back + side, heads + back - side)]
    )

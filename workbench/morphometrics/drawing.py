"""Shapes and scores on matplotlib axes. Colours come from the style in force, so that they suit any theme."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.data.images import natural_order
from workbench.morphometrics.splines import spline_weights

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection
    from matplotlib.figure import Figure

GRID_CELLS = 20  # along the longer side
GRID_MARGIN = 0.08  # of the longer side
POINTS_A_LINE = 60
NEUTRAL = "#8c8c8c"  # legible on white and on a dark theme
COLOURS = 7  # of the style's cycle; the next is the grey of specimens with no label
MARKERS = "os^Dv<>P"
MOST_IN_LEGEND = 24
MOST_NAMED = 40  # landmarks; more names would hide the shape


def _segments(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of lines (lines, points, 2), with NaN between one line and the next."""
    broken = np.concatenate([points, np.full((len(points), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    return broken[:, 1], broken[:, 0]


def _grid_lines(cells: np.ndarray, across: int) -> np.ndarray:
    """The lines (lines, points, 2) that divide one axis of a grid of unit cells (rows, columns)."""
    lines = np.empty((cells[across] + 1, POINTS_A_LINE, 2))
    lines[..., across] = np.arange(cells[across] + 1)[:, None]
    lines[..., 1 - across] = np.linspace(0, cells[1 - across], POINTS_A_LINE)
    return lines


def draw_shape(
    axes: "Axes", points: np.ndarray, edges: np.ndarray, colour: str = "C0", names: tuple[str, ...] = ()
) -> "Artist":
    """Draw a shape (landmarks, 2) the way up that it is on an image, and return its points' artist."""
    axes.plot(*_segments(points[edges]), color=colour, linewidth=1.1, zorder=3)
    if 0 < len(names) <= MOST_NAMED:
        for name, (row, column) in zip(names, points, strict=True):
            axes.annotate(name, (column, row), (4, 4), textcoords="offset points", fontsize=7, zorder=5)
    axes.set_aspect("equal")
    axes.yaxis.set_inverted(True)
    axes.set_axis_off()
    return axes.scatter(points[:, 1], points[:, 0], s=14, color=colour, linewidths=0, zorder=4)


@dataclass(frozen=True)
class Deformation:
    """A shape, to be shown as the thin-plate spline that takes a reference shape to it."""

    reference: np.ndarray  # (landmarks, 2), of a size near 1
    points: np.ndarray  # (landmarks, 2)
    edges: np.ndarray  # (edges, 2)
    title: str = ""

    def draw(self, figure: "Figure") -> None:
        """Fill a figure with the deformation grid."""
        self.draw_on(figure.add_subplot())

    def draw_on(self, axes: "Axes", colour: str = "C0") -> None:
        """Draw the bent grid, the reference in grey and the shape in colour."""
        side = np.ptp(self.reference, axis=0).max()
        cell = side / GRID_CELLS
        cells = np.ceil((np.ptp(self.reference, axis=0) + 2 * GRID_MARGIN * side) / cell).astype(int)
        corner = (self.reference.min(axis=0) + self.reference.max(axis=0) - cells * cell) / 2
        grid = np.concatenate([_grid_lines(cells, across) for across in (0, 1)])
        bent = spline_weights(self.reference, corner + cell * grid.reshape(-1, 2)) @ self.points
        axes.plot(*_segments(bent.reshape(grid.shape)), color=NEUTRAL, linewidth=0.4, alpha=0.7)
        axes.scatter(self.reference[:, 1], self.reference[:, 0], s=6, color=NEUTRAL, linewidths=0)
        draw_shape(axes, self.points, self.edges, colour)
        axes.set_title(self.title)


def in_natural_order(values: np.ndarray) -> list[str]:
    """The distinct categories, with site2 before site10, and without the empty one."""
    return sorted(set(values) - {""}, key=lambda value: (natural_order(value), value))


def group_colour(index: int) -> str:
    """The colour that `draw_scores` gives to the category at this place in natural order."""
    return f"C{index % COLOURS}"


def draw_scores(
    axes: "Axes", xy: np.ndarray, colours: np.ndarray | None = None, title: str = ""
) -> dict["PathCollection", np.ndarray]:
    """Scatter specimens (specimens, 2), and return each artist with the indices of the specimens in it.

    `colours` holds a number or a category for each, as `Variable.values` gives them, and `title` names it.
    """
    size = 22 if len(xy) < 300 else 8
    drawn: dict[PathCollection, np.ndarray] = {}

    def scatter(which: np.ndarray, **style: Any) -> "PathCollection":
        artist = axes.scatter(xy[which, 0], xy[which, 1], s=size, linewidths=0, alpha=0.9, **style)
        drawn[artist] = np.flatnonzero(which)
        return artist

    if colours is None:
        scatter(np.ones(len(xy), dtype=bool), color="C0")
        return drawn
    legend = {}
    if colours.dtype.kind == "f":
        gaps = np.isnan(colours)
        marks = scatter(~gaps, c=colours[~gaps], cmap="viridis")
        axes.figure.colorbar(marks, ax=axes, label=title, shrink=0.8)
    else:
        gaps = colours == ""
        for index, name in enumerate(in_natural_order(colours)):
            marker = MARKERS[index % len(MARKERS)]
            legend[name] = scatter(colours == name, color=group_colour(index), marker=marker)
    if gaps.any():
        legend[f"(no {title})"] = scatter(gaps, color=NEUTRAL, marker=".")
    if 0 < len(legend) <= MOST_IN_LEGEND:
        add_legend(axes, legend, "" if colours.dtype.kind == "f" else title)
    return drawn


def add_legend(axes: "Axes", entries: Mapping[str, "Artist"], title: str) -> None:
    """A legend where it hides no specimen: beside the axes, or above them in a figure that is tall."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    if axes.figure.bbox.height > axes.figure.bbox.width and not axes.get_title():
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3, "handletextpad": 0}
        axes.locator_params(axis="x", nbins=4)  # more would run into each other
    legend = axes.legend(entries.values(), [" "] * len(entries), title=title, **place)
    for text, name in zip(legend.get_texts(), entries, strict=True):
        text.set_text(name)  # afterwards, since matplotlib may drop a name that starts with an underscore

"""Drawing a shape, and how it differs from another."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from workbench.morphometrics.splines import spline_weights
from workbench.plotting.colours import NEUTRAL, group_colour
from workbench.plotting.picture import SpecimenPicture

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GRID_CELLS = 20  # along the longer side
_GRID_MARGIN = 0.08  # of the longer side
_PICTURE_MARGIN = 0.12  # of the longer side; an object usually reaches a little past its landmarks
_POINTS_A_LINE = 60  # along each line of a grid, enough for it to look smooth
_MOST_NAMED = 40  # landmarks; more names would hide the shape
_FEW_POINTS = 25  # landmarks; more get smaller dots, which would otherwise run together
_ARROW_WIDTH = 0.014  # inches
_COLOUR = group_colour(0)
# The last of the groups' colours, so that a change is not taken for a group's.
_CHANGE_COLOUR = group_colour(5)


def _segments(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of lines (lines, points, 2), with NaN between one line and the next."""
    broken = np.concatenate([points, np.full((len(points), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    return broken[:, 1], broken[:, 0]


def _grid_lines(cells: np.ndarray, across: int) -> np.ndarray:
    """The lines (lines, points, 2) that divide one axis of a grid of unit cells (rows, columns)."""
    lines = np.empty((cells[across] + 1, _POINTS_A_LINE, 2))
    lines[..., across] = np.arange(cells[across] + 1)[:, None]
    lines[..., 1 - across] = np.linspace(0, cells[1 - across], _POINTS_A_LINE)
    return lines


def _dot_area(points: np.ndarray) -> float:
    return 10 if len(points) <= _FEW_POINTS else 4


def draw_shape(
    axes: "Axes", points: np.ndarray, edges: np.ndarray, colour: str = _COLOUR, names: tuple[str, ...] = ()
) -> "Artist":
    """Draw a shape (landmarks, 2) of (row, column) the way up that it is on an image, with no axis lines.

    `edges` (edges, 2) are the indices of the points to join, and `names` are written beside the points unless
    they are too many. Returns the artist of the points, for a legend.
    """
    axes.plot(*_segments(points[edges]), color=colour, linewidth=1.0, solid_capstyle="round", zorder=3)
    if 0 < len(names) <= _MOST_NAMED:
        for name, (row, column) in zip(names, points, strict=True):
            axes.annotate(name, (column, row), (4, 4), textcoords="offset points", fontsize=7, zorder=5)
    axes.set_aspect("equal")
    axes.yaxis.set_inverted(True)
    axes.set_axis_off()
    return axes.scatter(points[:, 1], points[:, 0], s=_dot_area(points), color=colour, linewidths=0, zorder=4)


@dataclass(frozen=True)
class Deformation:
    """A shape, to be shown by how it differs from a reference shape, such as the mean.

    `style` is one of these.

    - `grid`: a square grid on the reference, bent by the thin-plate spline that takes it to the shape.
    - `outline`: the shape's lines in colour, over the reference's in grey.
    - `lollipop`: a dot at each point of the reference, with a stick to where the shape has it.
    - `picture`: the `picture` warped to the shape, with an arrow to each point from where the reference has it.
    - `auto`: the picture if there is one, or else the outline if there are `edges`, or else the grid.
    """

    reference: np.ndarray  # (landmarks, 2), of a size near 1
    points: np.ndarray  # (landmarks, 2)
    edges: np.ndarray  # (edges, 2) indices of the points to join
    title: str = ""
    style: Literal["auto", "picture", "outline", "lollipop", "grid"] = "grid"
    picture: SpecimenPicture | None = None

    def draw(self, figure: "Figure") -> None:
        """Fill a figure with it."""
        self.draw_on(figure.add_subplot())

    def draw_on(self, axes: "Axes", colour: str = _CHANGE_COLOUR) -> None:
        """Draw it on axes, with the shape in `colour` unless it is a picture."""
        style = self.style
        if style in ("auto", "picture") and self.picture and self.picture.exists:
            self._draw_picture(axes, self.picture)
        elif style == "lollipop":
            axes.plot(*_segments(self.reference[self.edges]), color=NEUTRAL, linewidth=0.6)
            sticks = np.stack([self.reference, self.points], axis=1)
            axes.plot(*_segments(sticks), color=colour, linewidth=1.0, solid_capstyle="butt", zorder=3)
            draw_shape(axes, self.reference, self.edges[:0], colour)
        else:
            if style == "grid" or (style != "outline" and not len(self.edges)):
                self._draw_grid(axes)
            else:
                axes.plot(*_segments(self.reference[self.edges]), color=NEUTRAL, linewidth=0.7)
            rows, columns = self.reference.T
            axes.scatter(columns, rows, s=_dot_area(self.points) / 2, color=NEUTRAL, linewidths=0)
            draw_shape(axes, self.points, self.edges, colour)
        axes.set_title(self.title, fontsize="medium", pad=3)

    def _draw_grid(self, axes: "Axes") -> None:
        side = np.ptp(self.reference, axis=0).max()
        cell = side / _GRID_CELLS
        cells = np.ceil((np.ptp(self.reference, axis=0) + 2 * _GRID_MARGIN * side) / cell).astype(int)
        corner = (self.reference.min(axis=0) + self.reference.max(axis=0) - cells * cell) / 2
        grid = np.concatenate([_grid_lines(cells, across) for across in (0, 1)])
        bent = spline_weights(self.reference, corner + cell * grid.reshape(-1, 2)) @ self.points
        axes.plot(*_segments(bent.reshape(grid.shape)), color=NEUTRAL, linewidth=0.4, alpha=0.7)

    def _draw_picture(self, axes: "Axes", picture: SpecimenPicture) -> None:
        side = np.ptp(self.reference, axis=0).max()
        # The frame is the reference's, so that the pictures of one figure are of about one size.
        around = np.vstack(
            [self.reference - _PICTURE_MARGIN * side, self.reference + _PICTURE_MARGIN * side, self.points]
        )
        corners = np.array([around.min(axis=0), around.max(axis=0)])
        (top, left), (bottom, right) = corners
        axes.imshow(picture.warped(self.points, corners).clip(0, 1), extent=(left, right, bottom, top))
        axes.set_axis_off()
        rows, columns = self.reference.T
        down, across = (self.points - self.reference).T
        in_place: Any = {
            "angles": "xy",
            "scale_units": "xy",
            "scale": 1,
            "units": "inches",
            "width": _ARROW_WIDTH,
        }
        head: Any = {
            "headwidth": 3.2,
            "headlength": 3.2,
            "headaxislength": 2.8,
            "minshaft": 0.9,
            "minlength": 1.5,
        }
        # Black with a white rim shows on a picture of any colour.
        axes.quiver(
            columns, rows, across, down, color="black", edgecolor="white", linewidth=0.2, **in_place, **head
        )

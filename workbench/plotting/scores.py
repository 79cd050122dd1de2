"""Specimens as a scatter, with their groups, their names and a legend."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from workbench.morphometrics.labels import in_natural_order
from workbench.plotting.colours import NEUTRAL, group_colour, group_marker

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection

_MOST_IN_LEGEND = 24  # groups; a longer legend would take the room of the plot
_LEGEND_ROWS = 8  # in a legend that has axes of its own
_CROWD = 300  # specimens; more get smaller marks
_MOST_NAMED = 300  # specimens; more names could not be read
_COVERAGE = 0.95  # the share of a normal group's specimens that its ellipse holds
_NAME_POINTS = 6  # the height of a name's letters, which is about the least that journals accept
_LETTER_WIDTH = 0.6  # of its height
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])  # best first


def draw_scores(
    axes: "Axes",
    xy: np.ndarray,
    colours: np.ndarray | None = None,
    title: str = "",
    enclose: Literal["hull", "ellipse", "none"] = "none",
    names: Sequence[str] = (),
    legend_axes: "Axes | None" = None,
) -> dict["PathCollection", np.ndarray]:
    """Scatter specimens, with a colour and a marker for each group, or a colour scale for a number.

    Parameters
    ----------
    axes
        Where to draw.
    xy
        The specimens' places (specimens, 2).
    colours
        A number or a category for each specimen, as `Variable.values` gives them.
    title
        What `colours` are, for the legend.
    enclose
        What to draw around each group: its convex hull, or the ellipse that holds 95% of a normal group.
    names
        A name to write beside each specimen.
    legend_axes
        Empty axes for the legend. Without them it goes beside the plot.

    Returns
    -------
    dict
        Each scatter's artist, with the indices of the specimens in it. `Marks.of_scores` takes this.
    """
    letters = axes.xaxis.label.get_fontproperties().get_size_in_points()
    # Marks shrink with the text of a small figure.
    size = (letters * (0.53 if len(xy) < _CROWD else 0.33)) ** 2
    drawn: dict[PathCollection, np.ndarray] = {}

    def scatter(which: np.ndarray, **style: Any) -> "PathCollection":
        artist = axes.scatter(xy[which, 0], xy[which, 1], s=size, linewidths=0, alpha=0.9, zorder=3, **style)
        drawn[artist] = np.flatnonzero(which)
        return artist

    legend = {}
    if colours is None:
        gaps = np.zeros(len(xy), dtype=bool)
        scatter(~gaps, color=group_colour(0))
    elif colours.dtype == object:
        gaps = colours == ""
        for index, name in enumerate(in_natural_order(colours)):
            legend[name] = scatter(colours == name, color=group_colour(index), marker=group_marker(index))
            if len(ring := _ring(xy[colours == name], enclose)):
                axes.fill(
                    *ring.T, facecolor=(group_colour(index), 0.12), edgecolor=group_colour(index), lw=0.7
                )
    else:
        gaps = np.isnan(colours)
        marks = scatter(~gaps, c=colours[~gaps], cmap="viridis")
        if legend_axes:
            bar = legend_axes.inset_axes((0.05, 0.6, 0.9, 0.1))
            axes.figure.colorbar(marks, cax=bar, label=title, orientation="horizontal")
        else:
            axes.figure.colorbar(marks, ax=axes, label=title, shrink=0.8)
    heading = title if legend else ""
    if gaps.any():
        legend[f"(no {title})"] = scatter(gaps, color=NEUTRAL, marker=".")
    if 0 < len(legend) <= _MOST_IN_LEGEND:
        add_legend(legend_axes if legend_axes and heading else axes, legend, heading)
    if 0 < len(names) <= _MOST_NAMED:
        _write_names(axes, xy, names)
    return drawn


def _ring(xy: np.ndarray, enclose: str) -> np.ndarray:
    """The corners (count, 2) of the line around a group; none if the group encloses no area."""
    from scipy.spatial import ConvexHull
    from scipy.special import fdtri

    if enclose == "none" or len(xy) < 3 or np.linalg.matrix_rank(xy - xy.mean(axis=0), rtol=1e-6) < 2:
        return xy[:0]
    if enclose == "hull":
        return xy[ConvexHull(xy).vertices]
    turn = np.linspace(0, 2 * np.pi, 100)
    radius = np.sqrt(2 * fdtri(2, len(xy) - 1, _COVERAGE))
    return xy.mean(axis=0) + radius * (np.linalg.cholesky(np.cov(xy.T)) @ [np.cos(turn), np.sin(turn)]).T


def _write_names(axes: "Axes", xy: np.ndarray, names: Sequence[str]) -> None:
    """Write each name on the side of its mark where it covers least of the marks, lines and names so far."""
    axes.margins(0.1)
    axes.apply_aspect()
    # In printer's points. The layout is still to settle, so these are only near the final places.
    marks = axes.transData.transform(xy) * 72 / axes.figure.dpi
    frame = axes.bbox.get_points() * 72 / axes.figure.dpi
    clearance = np.full(2, _NAME_POINTS / 2)
    boxes = [(mark - clearance, mark + clearance) for mark in marks]
    for line in axes.lines:
        ends = axes.transData.transform(line.get_xydata()) * 72 / axes.figure.dpi
        along = np.linspace(ends[:-1], ends[1:], 15).reshape(-1, 2)
        boxes += [(point - 1, point + 1) for point in along[np.isfinite(along[:, 0])]]
    lows, highs = np.array(boxes).swapaxes(0, 1)
    for name, place, mark in zip(names, xy, marks, strict=True):
        half = _NAME_POINTS * np.array([_LETTER_WIDTH * len(name), 1]) / 2
        centres = mark + _SIDES * (half + clearance)
        shared = np.minimum(centres[:, None] + half, highs) - np.maximum(centres[:, None] - half, lows)
        outside = ((centres - half < frame[0]) | (centres + half > frame[1])).any(axis=1)
        best = (shared.clip(0).prod(axis=2).sum(axis=1) + outside * half.prod()).round(3).argmin()
        lows = np.vstack([lows, centres[best] - half])
        highs = np.vstack([highs, centres[best] + half])
        across, up = _SIDES[best]
        axes.annotate(
            name,
            place,
            _SIDES[best] * clearance,
            textcoords="offset points",
            fontsize=_NAME_POINTS,
            ha=("center", "left", "right")[across],
            va=("center", "bottom", "top")[up],
            in_layout=False,
        )


def add_legend(axes: "Axes", entries: Mapping[str, "Artist"], title: str) -> None:
    """Add a legend of artists by name, where it hides nothing. The names are shown just as they are written.

    It goes beside the axes, or above them in a tall figure, or inside them if they are empty.
    """
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    if not axes.has_data():
        place = {"loc": "center", "ncols": -(-len(entries) // _LEGEND_ROWS), "labelspacing": 0.3}
    elif axes.figure.bbox.height > axes.figure.bbox.width and not axes.get_title():
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3}
        axes.locator_params(axis="x", nbins=4)  # more would run into each other
    place |= {"handletextpad": 0.3, "columnspacing": 0.8, "borderaxespad": 0.2, "alignment": "left"}
    legend = axes.legend(entries.values(), [" "] * len(entries), title=title, **place)
    for text, name in zip(legend.get_texts(), entries, strict=True):
        text.set_text(name)  # afterwards, since matplotlib may drop a name that starts with an underscore

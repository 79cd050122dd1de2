"""The look that all figures share, and saving them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from workbench.data.files import replacing
from workbench.errors import WorkbenchError

Targets = Mapping[Artist, Sequence[Any]]
"""For each artist that can be clicked, what each of its marks opens."""
Drawing = Callable[[Figure], Targets | None]

SERIES = ("#3d9be9", "#e69f00", "#1fae85", "#e0603a", "#cc79a7", "#9a8cf2", "#a3a81e", "#8c8c8c")
TRUTH = "#2fd98c"
RESULT = "#ffb020"
START = "#6ab8ff"
FILE_TYPES = ("png", "svg", "pdf")
NO_TEXTURE = "These landmarks lie in a line and enclose no texture, so there is no appearance model to show."


@dataclass(frozen=True)
class Theme:
    """The colours of a figure's paper and ink."""

    background: str = "#ffffff"
    text: str = "#222222"


def styled(theme: Theme) -> AbstractContextManager[None]:
    """A block in which figures take the shared look. It is the whole process's, so use the main thread."""
    colours = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color", "grid.color")
    settings: Any = dict.fromkeys(colours, theme.text) | {
        "text.parse_math": False,  # a dollar sign in a user's name is not mathematics
        "figure.facecolor": theme.background,
        "axes.facecolor": theme.background,
        "axes.prop_cycle": cycler(color=SERIES),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 9,
        "font.size": 8,
        "grid.alpha": 0.15,
        "legend.frameon": False,
    }
    return matplotlib.rc_context(settings)


def write_figure(
    drawing: Drawing, file: Path | IO[bytes], file_type: str, inches: tuple[float, float]
) -> None:
    """Draw on white, at a size of (width, height) `inches`, into a file."""
    with styled(Theme()):
        figure = Figure(figsize=inches, layout="constrained")
        drawing(figure)
        figure.savefig(file, format=file_type, dpi=200)


def save_figure(drawing: Drawing, path: Path, inches: tuple[float, float] = (7, 4.5)) -> None:
    """Save on white, as the suffix says."""
    if (file_type := path.suffix.lower().removeprefix(".")) not in FILE_TYPES:
        raise WorkbenchError(f"{path.name} must end in .png, .svg or .pdf.")
    with replacing(path) as draft:
        write_figure(drawing, draft, file_type, inches)


def say(figure: Figure, text: str) -> None:
    """What a figure with nothing to show says instead."""
    figure.text(0.5, 0.5, text, ha="center", va="center", wrap=True, fontsize=9)


def show_picture(axes: Axes, picture: np.ndarray, title: str = "") -> Artist:
    """Show intensities (rows, columns, 1 or 3), clear where they are NaN."""
    rgb = np.broadcast_to(np.nan_to_num(picture).clip(0, 1), (*picture.shape[:2], 3))
    axes.set_axis_off()
    axes.set_title(title)
    return axes.imshow(np.dstack([rgb, np.isfinite(picture[..., 0])]), interpolation="bilinear")


def show_shape(axes: Axes, points: np.ndarray, edges: np.ndarray, colour: str, size: float = 6) -> None:
    """Show points (n, 2) as (row, column), joined by `edges` (count, 2) of indices."""
    axes.add_collection(LineCollection(list(points[edges][..., ::-1]), colors=colour, linewidths=0.9))
    axes.scatter(points[:, 1], points[:, 0], s=size, color=colour, linewidths=0, zorder=3)


def as_image_axes(axes: Axes) -> None:
    """Rows run downward, at the same scale as columns."""
    axes.set_aspect("equal")
    axes.yaxis.set_inverted(True)
    axes.set_axis_off()

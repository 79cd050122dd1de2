"""The look that all figures share, and saving them."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import hsv_to_rgb, to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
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

# Fonts that come with Windows, macOS or Linux, for the scripts that matplotlib's own font lacks.
_OTHER_SCRIPTS = re.compile(
    r"Noto Sans (CJK \w+|JP|KR|SC|TC|Devanagari|Bengali|Tamil|Telugu|Thai|Ethiopic)|Source Han Sans.*"
    r"|IPA\w*Gothic|Takao\w*Gothic|VL Gothic|WenQuanYi \w+ Hei|NanumGothic|Droid Sans Fallback"
    r"|Yu Gothic|Meiryo|MS Gothic|Microsoft (YaHei|JhengHei)|Malgun Gothic|Nirmala UI|Leelawadee UI"
    r"|Hiragino Sans( GB)?|PingFang \w+|Apple SD Gothic Neo|Arial Unicode MS"
)
_TITLE_INCHES = 0.25  # above a picture


@dataclass(frozen=True)
class Theme:
    """The colours of a figure's paper and ink."""

    background: str = "#ffffff"
    text: str = "#222222"


@cache
def _fonts() -> list[str]:
    """The usual font, then those installed that have other scripts. Each letter takes the first that has it."""
    return ["DejaVu Sans", *sorted(filter(_OTHER_SCRIPTS.fullmatch, fontManager.get_font_names()))]


def series_colours(count: int) -> list[str]:
    """`count` different colours. A series keeps its colour when more are added."""
    turn = (5**0.5 - 1) / 2  # of the colour wheel: each new hue then falls in the widest gap
    more = (
        hsv_to_rgb((index * turn % 1, 0.8, 0.65 + 0.25 * (index % 2))) for index in range(count - len(SERIES))
    )
    return [*SERIES[:count], *(to_hex(tuple(each)) for each in more)]


def styled(theme: Theme) -> AbstractContextManager[None]:
    """A block in which figures take the shared look. matplotlib's style is global, so use the main thread."""
    colours = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color", "grid.color")
    settings: Any = dict.fromkeys(colours, theme.text) | {
        "text.parse_math": False,  # a dollar sign in a user's name is not mathematics
        "figure.facecolor": theme.background,
        "axes.facecolor": theme.background,
        "axes.prop_cycle": cycler(color=SERIES),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 9,
        "font.family": _fonts(),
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
    """Put a message in the middle of a figure that has nothing to show."""
    figure.text(0.5, 0.5, text, ha="center", va="center", wrap=True, fontsize=9)


def picture_grid(figure: Figure, rows: int, columns: int, shape: tuple[int, ...]) -> np.ndarray:
    """Axes (rows, columns) for titled pictures of (height, width), transposed if that makes them larger."""
    width, height = figure.get_size_inches()

    def scale(down: int, across: int) -> float:
        return float(min((height / down - _TITLE_INCHES) / shape[0], width / across / shape[1]))

    if scale(columns, rows) > scale(rows, columns):
        return np.asarray(figure.subplots(columns, rows, squeeze=False)).T
    return np.asarray(figure.subplots(rows, columns, squeeze=False))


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

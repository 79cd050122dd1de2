"""The figures of motion: paths over the video, maps of where time was spent, and series in time."""

import math
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import gaussian_filter

from workbench.api import NEUTRAL, Chart, ImageSet, WorkbenchError, group_colour
from workbench_builtins.motion.individuals import Individual

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 12  # in one figure; more would be too small to read
_WIDTH = 7.0  # inches: two columns of a journal
_NARROW = 3.5  # and one
_PICTURE_SIDE = 900  # pixels; a larger frame is thinned, since a figure cannot show more
_MAP_CELLS = 80  # along the longer side of a map of time
_MAP_BLUR = 1.2  # cells
_MOST_MARKS = 900  # along a series; a longer one is shown as the means of equal stretches
_MOST_IN_LEGEND = 12


class Figures:
    """Draws some individuals. A video's frame is read only when a figure needs it."""

    def __init__(self, images: ImageSet, individuals: Sequence[Individual], unit: str) -> None:
        self._images = images
        self._unit = unit
        self._individuals = individuals
        videos = list(dict.fromkeys(each.video for each in individuals))
        self._videos = {
            video: [each for each in individuals if each.video == video] for video in videos[:MOST_PANELS]
        }
        self._names = list(dict.fromkeys(each.name for each in individuals))

    def charts(self, units: dict[str, str]) -> dict[str, Chart]:
        """All the figures, by name. `units` are those of the measurements."""
        videos = len(self._videos)
        mapped = min(len(self._individuals), MOST_PANELS)
        charts = {
            "path": Chart("Paths, from the ring to the dot", self._draw_paths, _inches(videos)),
            "occupancy": Chart("Where time was spent", self._draw_occupancy, _inches(mapped)),
            "speed": Chart("Speed over time", self._draw_speed, (_WIDTH, 1.2 + 1.1 * videos)),
        }
        if units:
            charts["measurements"] = Chart(
                "Measurements over time" + (f", in {next(iter(self._videos))}" if videos > 1 else ""),
                lambda figure: self._draw_measurements(figure, units),
                (_WIDTH, 1.2 + 1.1 * min(len(units), MOST_PANELS)),
            )
        return charts

    def _colour(self, individual: Individual) -> str:
        return group_colour(self._names.index(individual.name))

    def _draw_paths(self, figure: "Figure") -> None:
        for axes, (video, own) in zip(_panels(figure, len(self._videos)), self._videos.items(), strict=True):
            self._draw_ground(axes, own)
            for each in own:
                places = each.journey.places
                colour = self._colour(each)
                # A long path is drawn thinner, so that it does not cover the picture.
                width = float(np.interp(math.log10(len(places)), (3, 5), (1.2, 0.3)))
                axes.plot(places.real, places.imag, color=colour, linewidth=width, label=each.name)
                first, last = places[each.journey.is_known][[0, -1]]
                axes.plot(first.real, first.imag, "o", color=colour, markerfacecolor="white", markersize=4.5)
                axes.plot(last.real, last.imag, "o", color=colour, markeredgecolor="white", markersize=5)
            self._draw_zones(axes, own[0])
            self._draw_scale_bar(axes, own[0])
            axes.set_title(_short(video) if len(self._videos) > 1 else "")
        self._add_legend(figure)

    def _draw_occupancy(self, figure: "Figure") -> None:
        from matplotlib.colors import PowerNorm

        shown = self._individuals[:MOST_PANELS]
        panels = _panels(figure, len(shown))
        maps = []
        for axes, each in zip(panels, shown, strict=True):
            box = self._draw_ground(
                axes, [other for other in self._individuals if other.video == each.video], False
            )
            maps.append((*_time_map(each, box), box))
        # By the square root, so that a resting place does not make all else look empty.
        norm = PowerNorm(0.5, 0, max(seconds.max() for seconds, _, _ in maps))
        for axes, each, (seconds, _, (left, right, top, bottom)) in zip(panels, shown, maps, strict=True):
            image = axes.imshow(
                seconds, "viridis", norm, extent=(left, right, bottom, top), interpolation="bilinear"
            )
            self._draw_zones(axes, each)
            self._draw_scale_bar(axes, each)
            video = _short(each.video) if len(self._videos) > 1 else ""
            axes.set_title(": ".join(filter(None, (video, each.name))))
        cell = maps[0][1] * shown[0].pixel_width
        is_same = math.isfinite(cell) and np.allclose(
            [side * each.pixel_width for each, (_, side, _) in zip(shown, maps, strict=True)], cell
        )
        label = f"Seconds in each {cell:.2g} {self._unit} square" if is_same else "Seconds in each cell"
        figure.colorbar(image, ax=panels, label=label, shrink=0.6, aspect=25).outline.set_linewidth(0)

    def _draw_ground(
        self, axes: "Axes", own: Sequence[Individual], with_picture: bool = True
    ) -> tuple[float, ...]:
        """Set axes to a video's frame, or to the paths if it is absent. Returns (left, right, top, bottom)."""
        try:
            pixels = self._images.pixels(own[0].first)
        except WorkbenchError:
            corners = [complex(x, y * own[0].aspect) for zone in own[0].zones for y, x in zone.corners]
            places = np.concatenate([corners, *(each.journey.places[each.journey.is_known] for each in own)])
            margin = 0.05 * max(np.ptp(places.real), np.ptp(places.imag), 20)
            box = (
                places.real.min() - margin,
                places.real.max() + margin,
                places.imag.min() - margin,
                places.imag.max() + margin,
            )
        else:
            box = (-0.5, pixels.shape[1] - 0.5, -0.5 * own[0].aspect, (pixels.shape[0] - 0.5) * own[0].aspect)
            if with_picture:
                stride = math.ceil(max(pixels.shape[:2]) / _PICTURE_SIDE)
                grey = np.atleast_3d(pixels[::stride, ::stride]).mean(axis=2)
                # In grey and paler than it is, so that the paths stand out on any floor.
                low, high = np.percentile(grey, (0.5, 99.5))
                axes.imshow(
                    grey,
                    "gray",
                    vmin=low - 0.6 * (high - low),
                    vmax=high + 0.1 * (high - low) + 1e-9,
                    extent=(box[0], box[1], box[3], box[2]),
                )
        axes.set(xlim=box[:2], ylim=(box[3], box[2]), aspect="equal")
        axes.set_axis_off()
        return box

    def _draw_zones(self, axes: "Axes", individual: Individual) -> None:
        from matplotlib.patheffects import withStroke

        for zone in individual.zones:
            rows, columns = np.transpose([*zone.corners, zone.corners[0]]) * [[individual.aspect], [1]]
            axes.plot(columns, rows, color="white", linewidth=1.6, zorder=1.5)
            axes.plot(columns, rows, color="black", linewidth=0.7, linestyle=(0, (4, 2)), zorder=1.5)
            topmost = columns[rows <= rows.min() + 0.02 * np.ptp(rows)]
            top = ((topmost.min() + topmost.max()) / 2, rows.min())
            halo = [withStroke(linewidth=2, foreground="white")]
            axes.annotate(
                zone.name,
                top,
                (0, 2),
                textcoords="offset points",
                ha="center",
                va="bottom",
                color="black",
                path_effects=halo,
            )

    def _draw_scale_bar(self, axes: "Axes", individual: Individual) -> None:
        left, right = axes.get_xlim()
        most = (right - left) * individual.pixel_width / 4
        if not math.isfinite(most):
            return
        power = 10 ** math.floor(math.log10(most))
        length = max(each * power for each in (1, 2, 5) if each * power <= most)
        share = length / most / 4
        axes.plot(
            (1 - share, 1),
            (-0.025, -0.025),
            transform=axes.transAxes,
            color=NEUTRAL,
            linewidth=2,
            solid_capstyle="butt",
            clip_on=False,
        )
        axes.annotate(
            f"{length:g} {self._unit}",
            (1 - share, -0.025),
            (-3, 0),
            "axes fraction",
            "offset points",
            ha="right",
            va="center",
        )

    def _draw_speed(self, figure: "Figure") -> None:
        rows = figure.subplots(len(self._videos), sharex=True, sharey=True, squeeze=False)[:, 0]
        for axes, (video, own) in zip(rows, self._videos.items(), strict=True):
            self._draw_series(axes, own, lambda each: each.journey.speeds * each.pixel_width)
            axes.set_title(_short(video) if len(rows) > 1 else "", loc="left")
            axes.set_ylabel(f"Speed ({self._unit}/s)")
        rows[0].set_ylim(bottom=0)
        self._finish_series(figure, rows)

    def _draw_measurements(self, figure: "Figure", units: dict[str, str]) -> None:
        own = next(iter(self._videos.values()))
        names = list(units)[:MOST_PANELS]
        rows = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        for axes, name in zip(rows, names, strict=True):
            self._draw_series(axes, own, lambda each, name=name: each.series[name])  # type: ignore[misc]
            axes.set_ylabel(f"{name} ({units[name]})" if units[name] else name)
        self._finish_series(figure, rows)

    def _draw_series(
        self, axes: "Axes", own: Sequence[Individual], values_of: Callable[[Individual], np.ndarray]
    ) -> None:
        for each in own:
            count = math.ceil(len(each.journey.times) / _MOST_MARKS)
            times, values = (_means(series, count) for series in (each.journey.times, values_of(each)))
            axes.plot(times, values, color=self._colour(each), linewidth=0.9, label=each.name)
        axes.margins(x=0)

    def _finish_series(self, figure: "Figure", rows: np.ndarray) -> None:
        longest = max((each.journey for each in self._individuals), key=lambda journey: len(journey.times))
        count = math.ceil(len(longest.times) / _MOST_MARKS)
        means = f", as means over up to {count * np.median(longest.durations):.2g} s" if count > 1 else ""
        rows[-1].set_xlabel(f"Time (s){means}")
        self._add_legend(figure)

    def _add_legend(self, figure: "Figure") -> None:
        from matplotlib.lines import Line2D

        if 1 < len(self._names) <= _MOST_IN_LEGEND:
            lines = [
                Line2D([], [], color=group_colour(index), linewidth=2) for index in range(len(self._names))
            ]
            figure.legend(lines, self._names, loc="outside upper center", ncols=min(len(lines), 6))


def _short(video: str) -> str:
    """A video's name without its suffix, for a title."""
    return str(PurePosixPath(video).with_suffix(""))


def _grid(count: int) -> tuple[int, int]:
    """The rows and columns for so many pictures."""
    columns = count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4
    return math.ceil(count / columns), columns


def _inches(count: int) -> tuple[float, float]:
    rows, columns = _grid(count)
    width = _NARROW if count == 1 else _WIDTH
    return width, 0.3 + 0.82 * rows * width / columns


def _panels(figure: "Figure", count: int) -> list["Axes"]:
    grid = figure.add_gridspec(*_grid(count))
    return [figure.add_subplot(grid[index]) for index in range(count)]


def _time_map(individual: Individual, box: tuple[float, ...]) -> tuple[np.ndarray, float]:
    """The seconds spent in each cell of a grid over (left, right, top, bottom), and a cell's side in pixel widths."""
    left, right, top, bottom = box
    side = max(right - left, bottom - top) / _MAP_CELLS
    journey = individual.journey
    places = journey.places[journey.is_known]
    cells = [max(round(length / side), 1) for length in (bottom - top, right - left)]
    weights = journey.durations[journey.is_known]
    seconds = np.histogram2d(
        places.imag, places.real, cells, [(top, bottom), (left, right)], weights=weights
    )[0]
    return gaussian_filter(seconds, _MAP_BLUR), side


def _means(values: np.ndarray, count: int) -> np.ndarray:
    """The mean of each `count` values in a row, of those that are not NaN."""
    starts = np.arange(0, len(values), count)
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(np.nan_to_num(values), starts) / np.add.reduceat(np.isfinite(values), starts)

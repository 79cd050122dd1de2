"""Figures of errors on held-out images. A click opens an (evaluation, outcome) pair."""

from collections.abc import Sequence
from textwrap import shorten
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from workbench.evaluation.comparison import common_unit
from workbench.evaluation.figures.style import (
    NO_TEXTURE,
    Targets,
    as_image_axes,
    say,
    series_colours,
    show_shape,
)
from workbench.evaluation.outcome import Outcome
from workbench.evaluation.results import Evaluation
from workbench.evaluation.sweeps import short_names, swept_curves
from workbench.geometry.pose import reflected
from workbench.geometry.procrustes import procrustes_mean
from workbench.morphometrics.units import PIXELS

_POINT_ERROR = "Point-to-point error ({})"
_APPEARANCE_ERROR = "Squared appearance error per pixel"
_SWEPT = {"training_images": "Training images", "displacement": "Displacement of the start (% of size)"}
_MEDIANS_ON_AXIS = 4  # an error of more times the median than this is a lost fit, and is left off the axis
_LEGEND_ROWS = 10
_NAMED_LANDMARKS = 5  # the worst; more names would overlap


class Series(NamedTuple):
    """How one evaluation is named and coloured in a figure."""

    name: str
    colour: str


def series_of(evaluations: Sequence[Evaluation]) -> list[Series]:
    """A short name and a colour of its own for each."""
    return list(map(Series, short_names(evaluations), series_colours(len(evaluations))))


def _axis_limit(errors: Sequence[np.ndarray]) -> float:
    """The largest error, unless lost fits, or a recipe that loses most, would squeeze the rest against the axis."""
    known = [each[np.isfinite(each)] for each in errors]
    usual = np.quantile([np.median(each) for each in known if len(each)], 0.5, method="lower")
    return float(min(np.concatenate(known).max(), _MEDIANS_ON_AXIS * usual)) + 1e-9


def _legend(figure: Figure, handles: Sequence[Artist], series: Sequence[Series]) -> None:
    if len(series) > 1:
        names = [shorten(each.name, 70, placeholder="…") for each in series]
        figure.axes[0].legend(handles, names, fontsize=7, ncols=1 + len(names) // _LEGEND_ROWS)


def cumulative(
    figure: Figure, evaluations: Sequence[Evaluation], measure: str = "error", series: Sequence[Series] = ()
) -> Targets:
    """The share of images at or under each error. The `measure` is "error" or "appearance_error"."""
    unit = common_unit(evaluations)
    of_points = measure == "error"
    errors = [each.errors(unit) if of_points else each.values(measure) for each in evaluations]
    if np.isnan(everything := np.concatenate(errors)).all():
        say(figure, NO_TEXTURE)
        return {}
    series = series or series_of(evaluations)
    axes = figure.add_subplot()
    targets: dict[Artist, list[tuple[Evaluation, Outcome]]] = {}
    for evaluation, values, look in zip(evaluations, errors, series, strict=True):
        order = np.argsort(values)
        shares = 100 * np.arange(1, len(order) + 1) / len(order)
        [line] = axes.step(values[order], shares, where="post", color=look.colour)
        targets[line] = [(evaluation, evaluation.outcomes[i]) for i in order]
    limit = 1.03 * _axis_limit(errors)
    beyond = int((everything > limit).sum())
    label = _POINT_ERROR.format(unit) if of_points else _APPEARANCE_ERROR
    label += f"; {beyond} of {len(everything)} fits lie beyond the axis" if beyond else ""
    axes.set(xlabel=label, ylabel="Held-out images (%)", xlim=(0, limit), ylim=(0, 101))
    axes.grid()
    _legend(figure, list(targets), series)
    return targets


def histogram(figure: Figure, evaluations: Sequence[Evaluation], series: Sequence[Series] = ()) -> Targets:
    """How many images have each error. A bar opens the worst fit in it."""
    series = series or series_of(evaluations)
    axes = figure.add_subplot()
    unit = common_unit(evaluations)
    errors = [each.errors(unit) for each in evaluations]
    top = _axis_limit(errors)
    edges = np.linspace(0, top, int(np.clip(2 * np.sqrt(len(errors[0])), 8, 24)) + 1)
    width = edges[1] / len(evaluations)
    handles = []
    targets: dict[Artist, list[tuple[Evaluation, Outcome]]] = {}
    for number, (evaluation, values) in enumerate(zip(evaluations, errors, strict=True)):
        bins = np.minimum(np.digitize(values, edges[1:]), len(edges) - 2)
        counts = np.bincount(bins, minlength=len(edges) - 1)
        bars = axes.bar(
            edges[:-1] + number * width, counts, 0.92 * width, align="edge", color=series[number].colour
        )
        handles.append(bars[0])
        for index in np.argsort(values):
            targets[bars[bins[index]]] = [(evaluation, evaluation.outcomes[index])]
    beyond = "; the last bar holds all beyond" if np.concatenate(errors).max() > top else ""
    axes.set(xlabel=_POINT_ERROR.format(unit) + beyond, ylabel="Held-out images")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    _legend(figure, handles, series)
    return targets


def against_swept(figure: Figure, evaluations: Sequence[Evaluation]) -> Targets:
    """The median error, its middle half and the mean, against the number that was swept. A dot opens its worst fit."""
    path, curves = swept_curves(evaluations)
    if not curves:
        say(figure, "Sweep a number, such as training_images, to see how the error depends on it.")
        return {}
    axes = figure.add_subplot()
    targets: dict[Artist, list[tuple[Evaluation, Outcome]]] = {}
    series = list(map(Series, curves, series_colours(len(curves))))
    unit = common_unit(evaluations)
    top = 0.0
    for curve, look in zip(curves.values(), series, strict=True):
        places = [place for place, _ in curve]
        errors = [each.errors(unit) for _, each in curve]
        low, median, high = np.transpose([np.quantile(each, (0.25, 0.5, 0.75)) for each in errors])
        means = np.array([each.mean() for each in errors])
        axes.fill_between(places, low, high, color=look.colour, alpha=0.15, linewidth=0)
        axes.plot(places, means, ":", color=look.colour)
        axes.plot(places, median, color=look.colour)
        dots = axes.scatter(places, median, color=look.colour)
        targets[dots] = [(each, each.worst_first()[0]) for _, each in curve]
        top = max(top, min(max(high.max(), means.max()), _MEDIANS_ON_AXIS * median.max()))
    axes.set(xlabel=_SWEPT.get(path, path), ylabel=_POINT_ERROR.format(unit), ylim=(0, 1.05 * top + 1e-9))
    axes.set_title("Median, with the middle half of the images shaded; the mean is dotted", loc="left")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid()
    _legend(figure, list(targets), series)
    return targets


def by_landmark(figure: Figure, evaluation: Evaluation) -> Targets:
    """Each landmark's mean error, on the mean shape. A landmark opens its worst fit."""
    axes = figure.add_subplot()
    unit = common_unit([evaluation])
    distances = np.ma.masked_invalid(
        evaluation.values("distances" if unit == PIXELS else "distances_in_unit")
    )
    shapes = [
        reflected(np.where(np.isnan(each.truth), each.points, each.truth), each.mirrored)
        for each in evaluation.outcomes
    ]
    mean = procrustes_mean(np.array(shapes))
    errors = distances.mean(axis=0)  # masked, and so not drawn, where no point was placed
    show_shape(axes, mean, evaluation.scheme.edges(), "#888888", size=0)
    sizes = 15 + 110 * errors.filled(0) / (errors.max() or 1)
    dots = axes.scatter(mean[:, 1], mean[:, 0], s=sizes, c=errors, cmap="plasma", zorder=4)
    for index in np.argsort(-errors.filled(0))[: min(_NAMED_LANDMARKS, errors.count())]:
        axes.annotate(
            evaluation.scheme.names[index],
            tuple(mean[index, ::-1]),
            (7, 5),
            textcoords="offset points",
            fontsize=7,
        )
    figure.colorbar(dots, label=f"Mean error ({unit})", shrink=0.8)
    axes.margins(0.1)
    as_image_axes(axes)
    return {dots: [(evaluation, evaluation.outcomes[index]) for index in distances.argmax(axis=0)]}


def corrections(figure: Figure, counts: Sequence[int]) -> None:
    """The points that a person placed on each image, in the order that the images were finished."""
    axes = figure.add_subplot()
    axes.bar(np.arange(1, len(counts) + 1), counts, 0.8)
    axes.set(xlabel="Images finished", ylabel="Points\nby hand")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))

"""Figures of errors on held-out images. A click opens an (evaluation, outcome) pair."""

from collections.abc import Sequence
from textwrap import shorten

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from workbench.evaluation.figures.style import NO_TEXTURE, Targets, as_image_axes, say, show_shape
from workbench.evaluation.results import Evaluation, Outcome
from workbench.geometry.pose import reflected
from workbench.geometry.procrustes import procrustes_mean

_UNITS = {"error": "Point-to-point error (px)", "appearance_error": "Squared appearance error per pixel"}
_NAMED_LANDMARKS = 5  # the worst; more names would overlap


def _axis_limit(values: np.ndarray) -> float:
    """The largest value, unless a few lost fits would squeeze the rest against the axis."""
    return float(min(values.max(), 2 * np.quantile(values, 0.95)))


def _legend(figure: Figure, handles: Sequence[Artist], evaluations: Sequence[Evaluation]) -> None:
    if len(evaluations) > 1:
        figure.axes[0].legend(
            handles, [shorten(each.title, 70, placeholder="…") for each in evaluations], fontsize=7
        )


def cumulative(figure: Figure, evaluations: Sequence[Evaluation], measure: str = "error") -> Targets:
    """The share of images at or under each error."""
    everything = np.concatenate([each.values(measure) for each in evaluations])
    if np.isnan(everything).all():
        say(figure, NO_TEXTURE)
        return {}
    axes = figure.add_subplot()
    targets: dict[Artist, list[tuple[Evaluation, Outcome]]] = {}
    for evaluation in evaluations:
        values = evaluation.values(measure)
        order = np.argsort(values)
        [line] = axes.step(values[order], 100 * np.arange(1, len(order) + 1) / len(order), where="post")
        targets[line] = [(evaluation, evaluation.outcomes[i]) for i in order]
    limit = 1.03 * _axis_limit(everything[np.isfinite(everything)])
    axes.set(xlabel=_UNITS[measure], ylabel="Held-out images (%)", xlim=(0, limit), ylim=(0, 101))
    axes.grid()
    _legend(figure, list(targets), evaluations)
    return targets


def histogram(figure: Figure, evaluations: Sequence[Evaluation]) -> Targets:
    """How many images have each error. A bar opens the worst fit in it."""
    axes = figure.add_subplot()
    errors = [each.values("error") for each in evaluations]
    everything = np.concatenate(errors)
    top = _axis_limit(everything) + 1e-9
    edges = np.linspace(0, top, int(np.clip(2 * np.sqrt(len(errors[0])), 8, 24)) + 1)
    width = edges[1] / len(evaluations)
    handles = []
    targets: dict[Artist, list[tuple[Evaluation, Outcome]]] = {}
    for number, (evaluation, values) in enumerate(zip(evaluations, errors, strict=True)):
        bins = np.minimum(np.digitize(values, edges[1:]), len(edges) - 2)
        bars = axes.bar(
            edges[:-1] + number * width,
            np.bincount(bins, minlength=len(edges) - 1),
            0.92 * width,
            align="edge",
        )
        handles.append(bars[0])
        for index in np.argsort(values):
            targets[bars[bins[index]]] = [(evaluation, evaluation.outcomes[index])]
    beyond = "; the last bar holds all beyond" if everything.max() > top else ""
    axes.set(xlabel=_UNITS["error"] + beyond, ylabel="Held-out images")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    _legend(figure, handles, evaluations)
    return targets


def by_landmark(figure: Figure, evaluation: Evaluation) -> Targets:
    """Each landmark's mean error, on the mean shape. A landmark opens its worst fit."""
    axes = figure.add_subplot()
    distances = np.ma.masked_invalid(evaluation.values("distances"))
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
    figure.colorbar(dots, label="Mean error (px)", shrink=0.8)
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

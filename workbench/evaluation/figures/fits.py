"""Figures of one fit."""

import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from PIL import ImageDraw

from workbench.data.example import Example
from workbench.data.scheme import Scheme
from workbench.evaluation.display import display_limits, stretched
from workbench.evaluation.figures.pictures import object_picture
from workbench.evaluation.figures.style import (
    NO_TEXTURE,
    RESULT,
    SERIES,
    TRUTH,
    picture_grid,
    say,
    show_picture,
    show_shape,
)
from workbench.evaluation.inspection import Inspection
from workbench.geometry.pose import transform

_PREVIEW_SIDE = 1000  # pixels; a larger image is thinned, since matplotlib draws it slowly
_MOST_LETTERS = 120  # in all the names of a preview. With more they would overlap, and points are numbered.
_MOST_NAMES = 25  # on one picture; more would hide it


def search_curves(figure: Figure, inspection: Inspection) -> None:
    """The residual, the error if the truth is known, and the fitter's own figures, against iteration."""
    if not inspection.curves:
        say(figure, "This search has nothing to plot until some of the image's points are placed.")
        return
    panels = figure.subplots(len(inspection.curves), 1, sharex=True, squeeze=False)[:, 0]
    for number, (axes, (name, values)) in enumerate(zip(panels, inspection.curves.items(), strict=True)):
        axes.plot(values, ".-", markersize=4, color=SERIES[number % len(SERIES)])
        axes.set_title(name, loc="left", pad=2, fontsize=8)
        axes.yaxis.set_major_locator(MaxNLocator(3))
    panels[-1].set_xlabel("Iteration")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))


def reconstructions(figure: Figure, inspection: Inspection) -> None:
    """The model's reconstruction at the fitted points, and at the true ones.

    A poor one at the true points means a weak model. A poor one at the fitted points alone means a lost search.
    """
    if not inspection.interpretations:
        say(figure, NO_TEXTURE)
        return
    frame = inspection.model.appearance.whole.frame
    cases = {"fit": inspection.interpretations[-1]}
    if inspection.at_truth:
        cases["truth"] = inspection.at_truth
    inside = np.ix_(*(np.flatnonzero(frame.mask.any(axis=axis)) for axis in (1, 0)))
    panels = picture_grid(figure, len(cases), 3, frame.mask[inside].shape)
    for (name, found), row in zip(cases.items(), panels, strict=True):
        low, high = display_limits(found.observed)
        observed, rebuilt = ((each - low) / (high - low) for each in (found.observed, found.rebuilt))
        titles = f"Image at {name}", f"Rebuilt at {name}", f"Residual {1000 * found.error:.2f}×10⁻³"
        for axes, texture, title in zip(
            row, (observed, rebuilt, 0.5 + observed - rebuilt), titles, strict=True
        ):
            show_picture(axes, np.where(frame.mask[..., None], frame.picture(texture), np.nan)[inside], title)


def component_margins(figure: Figure, inspection: Inspection) -> None:
    """How far each texture component fell short of the winner."""
    if not inspection.interpretations:
        return say(figure, NO_TEXTURE)
    scores = inspection.log_likelihoods
    if len(scores) < 2:
        return say(figure, "This model has one texture component. Train with the texture mppca for more.")
    axes = figure.add_subplot()
    finite = np.isfinite(scores)
    gaps = np.where(finite, scores - scores.max(), 0)
    bars = axes.bar(np.arange(1, len(scores) + 1), gaps)
    axes.bar_label(
        bars,
        [
            "diverged" if not ok else f"{gap:.0f}" if gap else "won"
            for gap, ok in zip(gaps, finite, strict=True)
        ],
    )
    axes.set(xlabel="Texture component", ylabel="Log-likelihood less\nthe best (nats)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.margins(y=0.2)
    return None


def annotation(figure: Figure, pixels: np.ndarray, example: Example, scheme: Scheme) -> None:
    """An example's named or numbered points on its image, wherever they fall."""
    axes = figure.add_subplot()
    step = max(1, max(pixels.shape) // _PREVIEW_SIDE)
    small = stretched(pixels[::step, ::step], display_limits(pixels))
    extent = -0.5, pixels.shape[1] - 0.5, pixels.shape[0] - 0.5, -0.5
    axes.imshow(small, cmap="gray", vmin=0, vmax=1, extent=extent)
    show_shape(axes, example.points, scheme.edges(), RESULT, size=18)
    is_crowded = sum(map(len, scheme.names)) > _MOST_LETTERS
    names = [str(number + 1) for number in range(len(scheme))] if is_crowded else scheme.names
    outline = [withStroke(linewidth=2, foreground="#101010")]
    for index in range(0, len(scheme), 1 + len(scheme) // _MOST_NAMES):
        place = tuple(example.points[index, ::-1])
        axes.annotate(
            names[index], place, (4, 4), textcoords="offset points", color="white", path_effects=outline
        )
    axes.set(title=str(example.key), xlabel="x (px)", ylabel="y (px)")


def thumbnail(
    pixels: np.ndarray, truth: np.ndarray, points: np.ndarray, edges: np.ndarray, side: int = 200
) -> bytes:
    """A JPEG of a fit (amber) and the truth (green), for a gallery."""
    picture, pose = object_picture(pixels, np.vstack([truth, points]), 2 * side)
    pen = ImageDraw.Draw(picture)
    for shape, colour in ((truth, TRUTH), (points, RESULT)):
        places = transform(pose, shape)[:, ::-1]
        for line in places[edges]:
            if np.isfinite(line).all():
                pen.line(line.ravel().tolist(), colour, 2)
        for place in places[np.isfinite(places[:, 0])]:
            pen.circle(place.tolist(), 3.5, colour)
    file = io.BytesIO()
    picture.reduce(2).save(file, "JPEG", quality=88)
    return file.getvalue()

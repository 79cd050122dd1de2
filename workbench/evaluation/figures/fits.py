"""Figures of one fit."""

import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageDraw

from workbench.data.example import Example
from workbench.data.scheme import Scheme
from workbench.evaluation.display import display_limits, stretched
from workbench.evaluation.figures.style import (
    NO_TEXTURE,
    RESULT,
    SERIES,
    TRUTH,
    say,
    show_picture,
    show_shape,
)
from workbench.evaluation.inspection import Inspection
from workbench.geometry.pose import make_pose, transform
from workbench.geometry.sampling import COLOUR, as_image, crop

_PREVIEW_SIDE = 1000  # pixels; a larger image is thinned, since matplotlib draws it slowly
_MOST_NAMES = 25  # on one picture; more would hide it
_FRAMING = 1.25  # a picture's side over its object's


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
    """What the model makes of the fitted points, and of the true ones: a poor second row is a weak model,
    and a poor first row alone is a lost search."""
    if not inspection.interpretations:
        say(figure, NO_TEXTURE)
        return
    frame = inspection.model.appearance.whole.frame
    rows = {"fit": inspection.interpretations[-1]} | (
        {"truth": inspection.at_truth} if inspection.at_truth else {}
    )
    for (name, found), panels in zip(rows.items(), figure.subplots(len(rows), 3, squeeze=False), strict=True):
        low, high = display_limits(found.observed)
        observed, rebuilt = ((each - low) / (high - low) for each in (found.observed, found.rebuilt))
        titles = f"Image at {name}", "Rebuilt", f"Residual {1000 * found.error:.2f}×10⁻³"
        for axes, texture, title in zip(
            panels, (observed, rebuilt, 0.5 + observed - rebuilt), titles, strict=True
        ):
            rows_in, columns_in = (np.flatnonzero(frame.mask.any(axis=axis)) for axis in (1, 0))
            picture = np.where(frame.mask[..., None], frame.picture(texture), np.nan)
            show_picture(axes, picture[np.ix_(rows_in, columns_in)], title)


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
    """An example's numbered points on its image, wherever they fall."""
    axes = figure.add_subplot()
    step = max(1, max(pixels.shape) // _PREVIEW_SIDE)
    small = stretched(pixels[::step, ::step], display_limits(pixels))
    extent = -0.5, pixels.shape[1] - 0.5, pixels.shape[0] - 0.5, -0.5
    axes.imshow(small, cmap="gray", vmin=0, vmax=1, extent=extent)
    show_shape(axes, example.points, scheme.edges(), RESULT, size=18)
    for name, point in list(zip(scheme.names, example.points, strict=True))[
        :: 1 + len(scheme) // _MOST_NAMES
    ]:
        axes.annotate(name, point[::-1], (4, 4), textcoords="offset points", color="#ff5fa2")
    axes.set(title=str(example.key), xlabel="x (px)", ylabel="y (px)")


def object_picture(pixels: np.ndarray, points: np.ndarray, side: int) -> tuple[Image.Image, np.ndarray]:
    """A square picture around the points, and the pose from the image to it."""
    low = np.fmin.reduce(points)
    high = np.fmax.reduce(points)
    scale = _FRAMING * max((high - low).max(), 1) / side
    pose = make_pose(scale, shift=(low + high) / 2 - scale * (side - 1) / 2)
    picture = crop(as_image(pixels), pose, (side, side), COLOUR)
    if pixels.dtype != np.uint8:
        picture = np.nan_to_num(stretched(picture, display_limits(picture)))
    # A crop repeats the image's edge, which would show as streaks.
    rows, columns = (
        np.abs(pose[axis, 2] + scale * np.arange(side) - (length - 1) / 2) > length / 2
        for axis, length in enumerate(pixels.shape[:2])
    )
    picture[rows] = picture[:, columns] = 0
    return Image.fromarray(np.rint(255 * picture).astype(np.uint8)), np.linalg.inv(pose)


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

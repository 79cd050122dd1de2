"""The figures that shape analyses share: scores with the shapes at the ends of their axes, and panels of shapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from workbench.api import (
    Alignment,
    Chart,
    Deformation,
    ImageSet,
    Key,
    Marks,
    PrincipalComponents,
    ShapeAnalysis,
    SpecimenPicture,
    Variable,
    WorkbenchError,
    draw_scores,
    group_colour,
    in_natural_order,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH = 174 / 25.4  # inches: the width of a journal's page
_MOST_PANELS = 24  # in one figure; more would be too small to read
_LEGIBLE = 0.12  # the Procrustes distance up to which changes are magnified; much more distorts the object
_MAGNIFICATIONS = (1, 2, 3, 5, 10, 20)
_SCORES_HEIGHT = 3.2  # inches, at least
_FLAT = 0.7  # a figure with less than this share of the height that it needs has no room for shapes
_PLOT_HEIGHT = 2.3  # inches, of one plot among several
_LABELS_HEIGHT = 0.8  # inches that the titles and tick labels of a figure take

Enclosure = Literal["hull", "ellipse", "none"]


class Illustrated(ShapeAnalysis):
    """An analysis with the options of its figures. They change no number."""

    shapes: Literal["auto", "picture", "outline", "lollipop", "grid", "none"] = Field(
        "auto",
        title="Draw shapes as",
        description="How a shape is drawn. Auto is a specimen's warped picture, or else the outline, or else a grid."
        " None leaves the scores alone in their figure.",
    )
    magnify: Annotated[float, Field(gt=0, le=100)] | Literal["auto"] = Field(
        "auto", description="How many times to magnify changes of shape. Auto makes them plain to see."
    )
    names: bool = Field(False, title="Show names", description="Write each specimen's name beside its mark.")


class IllustratedGroups(Illustrated):
    """An analysis whose plot is of shape space, where a line around a group has meaning."""

    enclose: Enclosure = Field(
        "hull",
        title="Enclose groups",
        description="What to draw around each group: its convex hull, or the ellipse that holds 95% of it.",
    )

    @property
    def enclosing(self) -> str:
        """The sentence of a methods paragraph that says what the lines around groups are."""
        lines = {"hull": "their convex hulls", "ellipse": "ellipses that hold 95% of a normal distribution"}
        return f"In the plot, groups are enclosed by {lines[self.enclose]}." if self.enclose in lines else ""


@dataclass(frozen=True)
class ScoreAxis:
    """One axis of a plot of scores."""

    name: str  # such as PC1
    title: str  # such as PC1 (41.2%)
    values: np.ndarray  # (marks,)
    change: np.ndarray | None = None  # (variables,): the change in shape for a unit along it, if there is one
    centre: float = 0.0  # the value at which the shape is the mean

    def at(self, value: float) -> str:
        """The title of the shape at a value, which is given to about a hundredth of the axis."""
        decimals = max(0, 1 - int(np.floor(np.log10(np.ptp(self.values) or 1))))
        return f"{self.name} = " + f"{value:.{decimals}f}".replace("-", "−")


@dataclass(frozen=True)
class Scores:
    """What a plot of scores shows."""

    x: ScoreAxis
    y: ScoreAxis
    keys: Sequence[Key]  # the specimen that each mark opens
    colours: np.ndarray | None = None  # a number or a category for each mark
    colour_title: str = ""
    enclose: Enclosure = "none"
    names: Sequence[str] = ()  # of the marks, if not those of their images
    same_scale: bool = True  # whether a unit is as long on both axes, so that distances on the plot are true
    # Draws whatever else belongs on it.
    decorate: Callable[["Axes"], object] = field(default=lambda axes: None)


def component_axes(components: PrincipalComponents, x: int = 1, y: int = 2) -> tuple[ScoreAxis, ScoreAxis]:
    """The axes of two principal components, counted from 1. One that the shapes do not vary along is all zeros."""

    def axis(number: int) -> ScoreAxis:
        name = f"PC{number}"
        if number > len(components.axes):
            return ScoreAxis(name, f"{name} (0.0%)", np.zeros(len(components.scores)))
        title = f"{name} ({components.shares[number - 1]:.1%})"
        return ScoreAxis(name, title, components.scores[:, number - 1], components.axes[number - 1])

    return axis(x), axis(y)


def colours_of(name: str, alignment: Alignment) -> tuple[np.ndarray | None, str, list[str]]:
    """Each specimen's value of what an option `colour` names, a title for the legend, and notes."""
    if not name:
        return None, "", []
    specimens = alignment.specimens
    variable = Variable(name)
    if name in specimens.label_names:
        try:
            variable.values(specimens)
        except WorkbenchError:  # numbers mixed with text cannot be tested, but each can have a colour
            variable = Variable(name, "C")
    return variable.values(specimens, alignment), variable.title(specimens), variable.notes(specimens, False)


def draw_trends(x: np.ndarray, y: np.ndarray, groups: np.ndarray | None, axes: "Axes") -> None:
    """Draw the least-squares line of each group, or of all the specimens."""
    members = (
        [np.ones(len(x), bool)] if groups is None else [groups == name for name in in_natural_order(groups)]
    )
    for index, which in enumerate(members):
        if np.ptp(x[which]) > 0:
            line = np.polynomial.Polynomial.fit(x[which], y[which], 1)
            axes.plot(*line.linspace(2), color=group_colour(index), linewidth=1)


@dataclass(frozen=True)
class Illustrator:
    """Makes an analysis's figures as its options say."""

    options: Illustrated
    images: ImageSet
    alignment: Alignment

    @cached_property
    def _picture(self) -> SpecimenPicture:
        return SpecimenPicture(self.images, self.alignment)

    def notes(self) -> list[str]:
        """A sentence if the shapes cannot be drawn as was asked."""
        if self.options.shapes == "picture" and not self._picture.exists:
            return [
                "Shapes have no picture, since the images cannot be read, or the points do not lie on them."
            ]
        if self.options.shapes == "outline" and not len(self.alignment.edges):
            return ["The scheme has no path or curve, so outlines have points but no lines."]
        return []

    def shape(self, change: np.ndarray, title: str) -> Deformation:
        """The mean shape, moved by a row of shape variables."""
        mean = self.alignment.mean
        style = "auto" if self.options.shapes == "none" else self.options.shapes
        return Deformation(
            mean, mean + change.reshape(mean.shape), self.alignment.edges, title, style, self._picture
        )

    def magnified(self, changes: Sequence[np.ndarray], titles: Sequence[str]) -> list[Deformation]:
        """The shapes of some changes, all magnified alike. Their titles say by how much."""
        largest = max(np.linalg.norm(change) for change in changes)
        legible = max(each for each in _MAGNIFICATIONS if each == 1 or each * largest <= _LEGIBLE)
        factor = legible if self.options.magnify == "auto" else self.options.magnify
        suffix = "" if factor == 1 else f" (×{factor:g})"
        return [
            self.shape(factor * change, title + suffix) for change, title in zip(changes, titles, strict=True)
        ]

    def ends(self, *axes: ScoreAxis) -> list[Deformation]:
        """The shapes at the least and the greatest score of each axis that stands for a change of shape."""
        ends = [
            ((value - axis.centre) * axis.change, axis.at(value))
            for axis in axes
            if axis.change is not None
            for value in (axis.values.min(), axis.values.max())
        ]
        return self.magnified(*zip(*ends, strict=True))

    def panels(self, title: str, shapes: Sequence[Deformation], coloured: bool = False) -> Chart:
        """A figure of shapes at one scale. If `coloured`, each has the colour of the group at its place."""
        shown = shapes[:_MOST_PANELS]
        if len(shown) < len(shapes):
            title += f" (the first {len(shown)} of {len(shapes)})"
        columns = 2 if len(shown) in (1, 2, 4) else 3
        rows = -(-len(shown) // columns)

        def draw(figure: "Figure") -> None:
            places = [figure.add_subplot(rows, columns, index + 1) for index in range(len(shown))]
            _draw_shapes(shown, places, coloured)

        return Chart(title, draw, (WIDTH, rows * height_of(self.alignment.mean, WIDTH / columns)))

    def scores(self, title: str, scores: Scores) -> Chart:
        """A figure of scores, with the shapes at the ends of its axes."""
        if self.options.shapes == "none":
            return Chart(title, partial(self._draw_alone, scores), (WIDTH, _SCORES_HEIGHT + _LABELS_HEIGHT))
        widths, heights = _cell_sizes(self.alignment.mean, scores.y.change is not None)
        return Chart(
            title,
            partial(self._draw_with_ends, scores, widths, heights),
            (WIDTH, sum(heights) + _LABELS_HEIGHT),
        )

    def _draw_alone(self, scores: Scores, figure: "Figure") -> Marks:
        return self._scatter(scores, figure.add_subplot(), None)

    def _draw_with_ends(
        self, scores: Scores, widths: list[float], heights: list[float], figure: "Figure"
    ) -> Marks:
        if figure.bbox.height / figure.bbox.width < _FLAT * sum(heights) / WIDTH:
            return self._draw_alone(scores, figure)
        cells = figure.add_gridspec(len(heights), len(widths), width_ratios=widths, height_ratios=heights)
        if scores.y.change is None:  # the shapes go under the plot, with the legend between them
            plot, legend, *ends = cells[0, :], cells[1, 1], cells[1, 0], cells[1, 2]
        else:  # they also go to its left, and the legend has the corner
            plot, legend, *ends = (
                cells[:3, 1:],
                cells[3, 0],
                cells[3, 1],
                cells[3, 3],
                cells[2, 0],
                cells[0, 0],
            )
        axes = figure.add_subplot(plot)
        legend_axes = figure.add_subplot(legend)
        legend_axes.set_axis_off()
        _draw_shapes(self.ends(scores.x, scores.y), [figure.add_subplot(cell) for cell in ends])
        return self._scatter(scores, axes, legend_axes)

    def _scatter(self, scores: Scores, axes: "Axes", legend_axes: "Axes | None") -> Marks:
        x, y = scores.x, scores.y
        axes.set(xlabel=x.title, ylabel=y.title)
        axes.locator_params(nbins=6)
        if scores.same_scale:
            axes.set_aspect("equal", adjustable="datalim")
        scores.decorate(axes)
        names = scores.names or ([short_name(key) for key in scores.keys] if self.options.names else ())
        xy = np.column_stack([x.values, y.values])
        drawn = draw_scores(axes, xy, scores.colours, scores.colour_title, scores.enclose, names, legend_axes)

        def shape_at(*place: float) -> Deformation:
            shaping = [
                (axis, axis.change, at)
                for axis, at in zip((x, y), place, strict=True)
                if axis.change is not None
            ]
            change = np.sum([(at - axis.centre) * unit for axis, unit, at in shaping], axis=0)
            return self.shape(change, ", ".join(axis.at(at) for axis, _, at in shaping))

        keys = {artist: [scores.keys[index] for index in which] for artist, which in drawn.items()}
        return Marks(keys, {axes: shape_at})


def _cell_sizes(shape: np.ndarray, both_axes: bool) -> tuple[list[float], list[float]]:
    """The inches of the columns and rows of a plot with shapes at the ends of one axis or both."""
    proportion = _proportion(shape)
    # A tall shape gets a narrower cell, or the figure would fill a page.
    width = WIDTH / max(3.15, 2.1 + 2 * proportion)
    height = width * proportion
    if not both_axes:
        return [width, WIDTH - 2 * width, width], [_SCORES_HEIGHT * 0.8, height]
    return [width, width, WIDTH - 3 * width, width], [
        height,
        max(_SCORES_HEIGHT - 2 * height, 0.01),
        height,
        height,
    ]


def _draw_shapes(shapes: Sequence[Deformation], places: Sequence["Axes"], coloured: bool = False) -> None:
    """Draw each shape in its place, and give them all one scale."""
    for index, (shape, axes) in enumerate(zip(shapes, places, strict=True)):
        if coloured:
            shape.draw_on(axes, group_colour(index))
        else:
            shape.draw_on(axes)
    across = [limit for axes in places for limit in axes.get_xlim()]
    down = [limit for axes in places for limit in axes.get_ylim()]
    for axes in places:
        axes.set(xlim=(min(across), max(across)), ylim=(max(down), min(down)))


def _proportion(shape: np.ndarray) -> float:
    """The height over the width of a drawing of a shape with its margins, and at most 1."""
    tall, wide = np.ptp(shape, axis=0) + 0.24 * np.ptp(shape, axis=0).max()
    return min(float(tall / wide), 1.0)


def height_of(shape: np.ndarray, width: float) -> float:
    """The inches that a drawing of a shape needs, with its title, at a width in inches."""
    return 0.3 + width * _proportion(shape)


def short_name(key: Key) -> str:
    """What a specimen is called on a plot: as its key, but with no folder or suffix."""
    return str(key._replace(image=PurePosixPath(key.image).stem))


def measurement_panels(title: str, names: Sequence[str], draw_one: Callable[[str, "Axes"], Marks]) -> Chart:
    """A figure with a plot for each measurement, which `draw_one` draws."""
    shown = names[:_MOST_PANELS]
    if len(shown) < len(names):
        title += f" (the first {len(shown)} of {len(names)})"
    columns = 2 if len(shown) == 4 else min(len(shown), 3)
    rows = -(-len(shown) // columns)

    def draw(figure: "Figure") -> Marks:
        marks = [
            draw_one(name, figure.add_subplot(rows, columns, place)) for place, name in enumerate(shown, 1)
        ]
        return Marks({artist: keys for each in marks for artist, keys in each.specimens.items()})

    return Chart(title, draw, (WIDTH if columns > 1 else WIDTH / 2, rows * _PLOT_HEIGHT))

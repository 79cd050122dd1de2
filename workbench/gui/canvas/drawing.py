"""What the canvas shows of a frame's objects: points, paths, doubt, names and trails."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QWidget

from workbench.annotating.tools.objects import has_shape, known
from workbench.annotating.workspace import Workspace
from workbench.data.example import Example, State
from workbench.data.scheme import Scheme
from workbench.geometry.pose import object_size
from workbench.gui.canvas import measuring
from workbench.gui.canvas.layers import Layers, Lines
from workbench.gui.canvas.lettering import Label
from workbench.gui.canvas.measuring import segments_of
from workbench.io.write.movie import individual_colour

_ON_LIGHT = 175  # per cent by which a colour is darkened, to be read on a light background


class Look(NamedTuple):
    """How a point in some state is drawn, and named in lists."""

    colour: str
    symbol: str
    caption: str

    def text_colour(self, widget: QWidget) -> QColor:
        """Its colour for text in a widget, which is darker in a light theme."""
        colour = QColor(self.colour)
        return colour.darker(_ON_LIGHT) if widget.palette().text().color().lightnessF() < 0.5 else colour


LOOKS = {
    State.UNPLACED: Look("#9a9a9a", "disc", "○ to place"),
    State.PLACED: Look("#12c978", "disc", "● placed"),
    State.ACCEPTED: Look("#3d9be9", "square", "■ accepted"),
    State.PROPOSED: Look("#ff9d00", "diamond", "◆ proposed"),
    State.MISSING: Look("#e5484d", "x", "✕ missing"),
}
UNLIKELY = Look("#f3dfb8", "ring", "◌ hidden?")  # a proposed point that probably does not show
CHOSEN = "#ff5fa2"
_ZONE = "#b9a2ff"
_PATH = "#19b5d9b0"
_OTHER_PATH = "#19b5d970"
_DOUBT = "#ff9d00b0"
_CHOSEN_NAME = "#ffb3d4"
_CAPTION = "#ffe14d"
_SMALL = 0.7  # of a point's usual size, for a semilandmark and for another object's point
_LARGE = 1.8  # likewise for a ring, whose hole would otherwise not show
_ROOMY = 24  # screen pixels between points, about, below which they are drawn smaller,
_SMALLEST = 0.6  # down to this share of their size
_RING = 9  # screen pixels, around a chosen point
_DOUBTFUL_RATIO = 1.3  # a point is circled if its radius is this many times the median,
_DOUBTFUL_SHARE = 0.06  # or this share of the object's size
# Doubtful points that are circled, or hidden ones that are named; more would hide the object.
_MOST_CIRCLES = 6
_NAMED_UP_TO = 120  # letters in all the names. With more, only the chosen landmarks are named.
# All are named only if the object's size on the screen, in pixels, is this times the root of that number.
_LEAST_NAMED = 20
_DOWN = np.array([1.0, 0.0])
_STATE_NAMES = np.array([state.name.lower() for state in State])
_CIRCLE = np.exp(2j * np.pi * np.add.outer(np.arange(28), [0, 1]) / 28)
_CIRCLE = np.stack([_CIRCLE.real, _CIRCLE.imag], axis=-1)


def circles(centres: np.ndarray, radii: np.ndarray | float) -> np.ndarray:
    """Segments (count, 2 ends, 2) that draw a circle about each of `centres` (n, 2)."""
    return (centres[:, None, None] + np.reshape(radii, (-1, 1, 1, 1)) * _CIRCLE).reshape(-1, 2, 2)


def looks_of(example: Example) -> list[Look]:
    """How each of an example's points is drawn."""
    pairs = zip(example.states.tolist(), example.unlikely.tolist(), strict=True)
    return [UNLIKELY if is_unlikely else LOOKS[state] for state, is_unlikely in pairs]


def likely_points(example: Example) -> np.ndarray:
    """The points (n, 2), with NaN for those that probably do not show. Lines are drawn between these."""
    return np.where(example.unlikely[:, None], np.nan, example.points)


def point_features(scheme: Scheme, examples: Sequence[Example]) -> dict[str, np.ndarray]:
    """The columns of a points layer's table, with a row for each landmark of each example."""
    return {
        "label": np.tile(np.array(scheme.names, str), len(examples)),  # napari's word for a point's name
        "landmark": np.tile(np.arange(len(scheme)) + 1, len(examples)),
        "object": np.repeat([each.key.object for each in examples], len(scheme)),
        "state": _STATE_NAMES[np.concatenate([each.states for each in examples])],
        "likelihood": np.concatenate([each.likelihoods for each in examples]),
        "radius90": np.concatenate([each.radii for each in examples]),
    }


class Drawing:
    """One redrawing of the frame on show. The current object comes first in the points layer."""

    def __init__(self, workspace: Workspace, layers: Layers) -> None:
        self._layers = layers
        self._session = session = workspace.session
        self._tools = workspace.tools
        self._timeline = workspace.timeline
        self._zoom = float(layers.viewer.scene.camera.zoom)
        self._example = example = session.example
        self._others = [each for each in session.objects() if each.key != session.key]
        self._chosen = [] if session.passing else workspace.tools.chosen()
        self._points = example.points.copy()
        self._paths = likely_points(example)[session.scheme.edges()]
        self._radii = example.radii
        proposal = workspace.assistant.proposal
        if proposal and len(proposal.points) == len(example.points):
            missing = example.states == State.MISSING
            self._points[missing] = proposal.points[missing]
            self._radii = np.where(example.states == State.PROPOSED, proposal.radius90, np.nan)
        if curve := self._tools.tracing:  # the old curve would hide the edge, and bias the new trace
            own = session.scheme.indices(curve.semilandmarks)
            self._points[own] = np.nan
            self._paths[np.isin(session.scheme.edges(), own).any(axis=1)] = np.nan

    def show(self, marks: Lines, all_names: bool | None, measured: bool, trails: bool) -> None:
        """Update the layers. With `all_names` None, landmarks are named if the object is large enough on the screen."""
        session = self._session
        example = self._example
        # While points are being reviewed or traced, lines and captions would be in the way.
        busy = example.count(State.PROPOSED) or self._tools.tracing
        measures = (
            measuring.drawn_measurements(session.scheme, example) if measured and not busy else measuring.NONE
        )
        zones = [each for each in session.project.zones if each.image == session.key.image]
        self._layers.show_lines(
            [
                *((segments_of(np.array([*each.corners, each.corners[0]])), _ZONE) for each in zones),
                *(self._trails() if trails else ()),
                *self._lines(),
                (measures.segments, self._layers.measure_colour),
                marks,
            ]
        )
        captions = [
            Label(place, _DOWN, text, _CAPTION)
            for place, text in zip(measures.places, measures.captions, strict=True)
        ]
        captions += [Label(np.array(min(each.corners)), _DOWN, each.name, _ZONE) for each in zones]
        everyone = [example, *self._others]
        count = len(example.states)
        looks = [look for each in everyone for look in looks_of(each)]
        is_small = np.append(session.scheme.is_semilandmark, np.ones(len(looks) - count, bool))
        sizes = np.where(is_small, _SMALL, 1) * np.where([each is UNLIKELY for each in looks], _LARGE, 1)
        features = None
        if not (session.draft or session.passing):  # it would slow a drag, or a video that plays
            features = point_features(session.scheme, everyone) | {"current": np.arange(len(looks)) < count}
            features["radius90"][:count] = self._radii
        self._layers.show_points(
            np.vstack([self._points, *(each.points for each in self._others)]),
            [each.colour for each in looks],
            [each.symbol for each in looks],
            self._point_scale() * sizes,
            [*self._object_names(), *self._landmark_names(all_names), *captions],
            features,
        )

    def _point_scale(self) -> float:
        """Less than 1 for an object that is so small on the screen that its points would hide it."""
        saved = self._session.saved  # and not the draft, so that a drag changes no sizes
        if saved.count(State.UNPLACED) or not has_shape(saved):
            return 1.0
        spacing = self._zoom * object_size(saved.points) / np.sqrt(len(saved.points))
        return round(float(np.clip(spacing / _ROOMY, _SMALLEST, 1)), 1)

    def _rings(self, centres: np.ndarray, radius: float) -> np.ndarray:
        """Circles that are round on the screen, with a radius in its pixels."""
        pixel = self._layers.pixel
        return circles(centres * pixel, radius / self._zoom) / pixel

    def _doubtful_radii(self) -> np.ndarray:
        """The radii (n,) that are worth drawing, with NaN for the rest."""
        radii = np.where(self._example.unlikely, np.nan, self._radii)
        if np.isnan(radii).all() or self._session.passing:
            return np.full_like(radii, np.nan)
        usual = min(_DOUBTFUL_RATIO * np.nanmedian(radii), _DOUBTFUL_SHARE * object_size(self._points))
        radii = np.where(radii > usual, radii, np.nan)
        radii[np.argsort(-radii)[_MOST_CIRCLES:]] = np.nan
        return radii

    def _lines(self) -> list[Lines]:
        tracer = self._tools.tracer
        edges = self._session.scheme.edges()
        curves = [segments_of(np.array(each)) for each in self._example.curves if len(each) > 1]
        is_ringed = self._chosen and not self._tools.tracing
        # A point at NaN keeps the layer's size.
        ringed = self._points[self._chosen] if is_ringed else np.full((1, 2), np.nan)
        return [
            (
                np.concatenate([self._paths[:0], *(likely_points(each)[edges] for each in self._others)]),
                _OTHER_PATH,
            ),
            (np.concatenate([self._paths, *curves]), _PATH),
            (circles(self._points, self._doubtful_radii()), _DOUBT),
            (self._rings(ringed, _RING), CHOSEN),
            (np.vstack([segments_of(tracer.line), self._rings(tracer.given, 2)]), CHOSEN),
        ]

    def _colour(self, example: Example) -> str:
        return individual_colour(example.key.object, self._session.catalogue.individuals(example.key.image))

    def _trails(self) -> list[Lines]:
        if not (self._timeline.video and len(self._points)):
            return []
        return [
            (segments_of(self._timeline.trail(each.key.object)), self._colour(each))
            for each in self._session.objects()
        ]

    def _object_names(self) -> list[Label]:
        """Each object's name at its topmost point, if there are several. The current one's is in brackets."""
        labels = []
        for each in [self._example, *self._others] if self._others or self._example.key.object else []:
            if len(points := known(each.points)):
                name = each.key.object or "1"
                text = f"#{name}" if name.isdigit() else name  # landmarks are often numbered too
                text = f"[{text}]" if each is self._example else text
                text = f"{text} lost" if each.lost else text
                colour = self._colour(each) if self._timeline.video else _CAPTION
                labels.append(Label(points[points[:, 0].argmin()], -_DOWN, text, colour, bold=True))
        return labels

    def _landmark_names(self, all_names: bool | None) -> list[Label]:
        """The chosen ones first. A curve is named once: an outline, at its start."""
        scheme = self._session.scheme
        names = dict(compress(enumerate(scheme.names), ~scheme.is_semilandmark))
        chosen = set(self._chosen)
        for curve in scheme.curves:
            own = scheme.indices(curve.semilandmarks).tolist()
            names[named := own[0 if curve.closed else len(own) // 3]] = curve.name
            if chosen.intersection(own):
                chosen.add(named)
        if all_names is None:
            all_names = self.has_room_for_names()
        is_unlikely = self._example.unlikely
        doubted = np.flatnonzero(is_unlikely).tolist() if is_unlikely.sum() <= _MOST_CIRCLES else []
        placed = known(self._points)
        outward = self._points - (placed.mean(axis=0) if len(placed) else 0)
        wanted = sorted(
            (index for index in names if all_names or index in chosen or index in doubted),
            key=lambda index: index not in chosen,
        )
        return [
            Label(
                self._points[index],
                outward[index],
                f"{names[index]}?" if is_unlikely[index] else names[index],
                _CHOSEN_NAME if index in chosen else UNLIKELY.colour if is_unlikely[index] else "white",
            )
            for index in wanted
        ]

    def has_room_for_names(self) -> bool:
        """Whether every landmark can be named without hiding the object."""
        scheme = self._session.scheme
        letters = sum(len(name) for name in compress(scheme.names, ~scheme.is_semilandmark))
        if self._session.passing or letters > _NAMED_UP_TO:
            return False
        is_begun = self._example.count(State.UNPLACED) or not letters
        return bool(is_begun or self._zoom * object_size(self._points) > _LEAST_NAMED * np.sqrt(letters))

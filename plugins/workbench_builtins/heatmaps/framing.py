"""The views that heat maps learn from: upright ones of an object, or pieces of a scene."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from workbench.api import (
    Annotated,
    TrainingSet,
    is_mirrored,
    make_pose,
    pose_scale,
    spread_out,
    steadiness,
    to_tangent,
    weighted_similarity,
)
from workbench_builtins.heatmaps.guide import Window
from workbench_builtins.heatmaps.views import STRETCH, EncodedView, training_views, whole_frame

_MARGINS = (0.15, 0.5)  # around the shapes, in object sizes; a small object is given more context
_REACH = 3.0  # deviations of its own movement, up to which each landmark stays in view
_MOST_ENLARGEMENT = 3  # of the image's own pixels; the network knows little of blurred pictures
_VIEWS = 45  # in all, and `_VIEWS_AN_IMAGE` more, up to `_MOST_VIEWS`; they are most of training's time
_VIEWS_AN_IMAGE = 3
_MOST_VIEWS = 200
_MOST_HEAT_MAPS = 64  # of an object; any more landmarks share cells, and follow through the shape
_PIECE = 20  # cells a side of a piece of a scene
_WHOLE_VIEWS = (15, 60)  # of a scene, one an image within these bounds: they are its held-out trials

# Deviations of each view's pose, which stand in for poor starts and for objects that were never seen.
_TURN = 0.12  # radians
_SCENE_TURN = 0.35  # radians at least, since nothing sets a scene's parts upright
_DISTORTION = 0.06  # of its log scale, and of each entry of its matrix
_SHIFT = 0.6  # cells
_REUSABLE = 0.17  # of the object's size: the misplacement up to which an earlier training's view still serves
_MIRRORED_IMAGES = 10  # images' worth of views are mirrored, and never more than half


class TrainingView(NamedTuple):
    """A view of a training image."""

    image: int  # its index
    example: Annotated  # with left and right swapped, if the view is mirrored
    view: EncodedView
    is_trial: bool  # whether a new image would be seen like this


class TrainingViews(NamedTuple):
    """What heat maps and links learn from."""

    window: Window
    shapes: np.ndarray  # (count, n, 2): each image's known points, as they lie in a view
    views: list[TrainingView]


def frame_object(examples: TrainingSet, cells: int, effort: float) -> TrainingViews:
    """Views of about so many `cells`, each posed by the landmarks that move least."""
    network = examples.network
    assert network
    window, shapes = _object_window(examples, cells, network.stride)
    order = examples.scheme.mirror_order()
    every = max(2, len(examples.images) // _MIRRORED_IMAGES)

    def in_mirror(number: int) -> bool:
        return order is not None and number % every == 1

    def example_in(index: int, number: int) -> Annotated:
        example = examples.images[index]
        return example.of_landmarks(order) if order is not None and in_mirror(number) else example

    def draw(index: int, number: int, rng: np.random.Generator) -> EncodedView:
        example = example_in(index, number)
        slip = _slip(window.landmarks.mean(axis=0), _TURN, rng)
        pose = weighted_similarity(window.landmarks, example.points, window.steadiness, in_mirror(number))
        return EncodedView.of(network, example.image, pose @ slip, window.grid, rng if number else None)

    def still_fits(index: int, number: int, view: EncodedView) -> bool:
        # A view from an earlier training has that training's grid, so only the centres are compared.
        centred = view.pose @ make_pose(shift=(np.array(view.features.shape[:2]) - window.grid) / 2)
        slip = window.misplacement(centred, example_in(index, number).points)
        return is_mirrored(view.pose) == in_mirror(number) and slip < _REUSABLE

    drawn = training_views(examples, "upright", _total(examples, effort), draw, still_fits)
    views = [
        TrainingView(index, example_in(index, number), view, not in_mirror(number))
        for index, number, view in zip(*drawn, strict=True)
    ]
    return TrainingViews(window, shapes, views)


def frame_scene(examples: TrainingSet, cells: int, effort: float) -> TrainingViews:
    """Whole frames of about so many `cells`, and turned pieces of them around the landmarks."""
    network = examples.network
    scene = examples.scene
    assert network
    assert scene
    size = scene.size * np.sqrt(cells / np.prod(scene.frame))
    steps = np.array([scene.size_of(each) / size for each in examples.images])  # pixels between cells
    shapes = np.array([each.truth for each in examples.images]) / steps[:, None, None]
    turn = max(_SCENE_TURN, _turning(shapes))

    def draw_piece(index: int, number: int, rng: np.random.Generator) -> EncodedView:
        example = examples.images[index]
        known = example.points[example.known]
        side = _PIECE * steps[index]
        extent = np.array(example.image.shape[:2])
        # The landmarks take turns to lie in the middle half of a piece, which keeps mostly within the frame.
        centre = known[(number + 7 * index) % len(known)] + rng.uniform(-0.3, 0.3, 2) * side
        inset = np.minimum(0.4 * side, extent / 2)
        middle = np.full(2, (_PIECE - 1) / 2)
        pose = make_pose(steps[index], shift=np.clip(centre, inset, extent - inset) - steps[index] * middle)
        return EncodedView.of(
            network, example.image, pose @ _slip(middle, turn, rng), np.full(2, _PIECE), rng
        )

    def draw_whole(index: int, number: int, rng: np.random.Generator) -> EncodedView:
        image = examples.images[index].image
        pose, grid = whole_frame(image.shape, steps[index])
        shift = make_pose(shift=rng.uniform(-0.5, 0.5, 2))
        return EncodedView.of(network, image, pose @ shift, grid, rng if number else None)

    def still_fits(index: int, number: int, view: EncodedView) -> bool:
        return abs(np.log(pose_scale(view.pose) / steps[index])) < 4 * _DISTORTION

    wholes = max(round(effort * np.clip(len(examples.images), *_WHOLE_VIEWS)), min(len(examples.images), 8))
    views = [
        TrainingView(index, examples.images[index], view, draw is draw_whole)
        for draw, total in ((draw_piece, _total(examples, effort)), (draw_whole, wholes))
        for index, _, view in zip(
            *training_views(examples, draw.__name__, total, draw, still_fits), strict=True
        )
    ]
    each = np.arange(shapes.shape[1])
    window = Window(np.zeros(2, int), examples.prior.mean * size, np.ones(len(each)), each, each, STRETCH)
    return TrainingViews(window, shapes, views)


def _total(examples: TrainingSet, effort: float) -> int:
    """How many views to learn from. However low the effort, there are enough for every fold."""
    count = len(examples.images)
    return max(round(effort * min(_VIEWS + _VIEWS_AN_IMAGE * count, _MOST_VIEWS)), min(count, 8), 4)


def _slip(centre: np.ndarray, turn: float, rng: np.random.Generator) -> np.ndarray:
    """A random affine map (3, 3) of a view, about its `centre`."""
    slip = make_pose(np.exp(rng.normal(0, _DISTORTION)), rng.normal(0, turn))
    slip[:2, :2] += rng.normal(0, _DISTORTION, (2, 2))
    slip[:2, 2] = centre - slip[:2, :2] @ centre + rng.normal(0, _SHIFT, 2)
    return slip


def _turning(shapes: np.ndarray) -> float:
    """The deviation, in radians, by which the way from a landmark to its nearest neighbour turns between shapes."""
    places = np.ma.masked_invalid(shapes @ [1, 1j])
    ways = places[:, :, None] - places[:, None]
    lengths = abs(ways).mean(axis=0).filled(np.inf)
    lengths[lengths == 0] = np.inf
    ways = ways[:, np.arange(len(lengths)), lengths.argmin(axis=1)]
    agreement = np.ma.median(abs(ways.sum(axis=0)) / abs(ways).sum(axis=0))
    # The circular standard deviation. Past half a turn, it makes no difference.
    return float(min(np.sqrt(-2 * np.log(np.clip(np.ma.filled(agreement, 1), 1e-9, 1))), np.pi))


def _object_window(examples: TrainingSet, cells: int, stride: int) -> tuple[Window, np.ndarray]:
    """A window that holds the training shapes, and their known points (count, n, 2) in it."""
    mean = examples.prior.mean
    steady = steadiness(np.array([each.points for each in examples.images]), mean)
    shapes = np.array([to_tangent(each.points, mean, steady) for each in examples.images])
    low = np.quantile(shapes.min(axis=1), 0.05, axis=0, method="lower")
    high = np.quantile(shapes.max(axis=1), 0.95, axis=0, method="higher")
    # A part that moves much will go farther than a few images show.
    reach = _REACH * shapes.std(axis=0) - _MARGINS[0]
    low = np.minimum(low, (mean - reach).min(axis=0))
    high = np.maximum(high, (mean + reach).max(axis=0))
    largest = _MOST_ENLARGEMENT * np.median([each.size for each in examples.images]) / stride
    for margin in np.linspace(*_MARGINS, 8):
        extent = high - low + 2 * margin
        size = np.sqrt(cells / extent.prod())
        if size <= largest:
            break
    grid = np.round(extent * size).astype(int)
    landmarks, *placed = (np.array([mean, *shapes]) - (low + high) / 2) * size + (grid - 1) / 2
    seen = spread_out(landmarks, _MOST_HEAT_MAPS)
    window = Window(grid, landmarks, steady, seen, cdist(landmarks, landmarks[seen]).argmin(axis=1), STRETCH)
    known = np.array([each.known for each in examples.images])
    return window, np.where(known[..., None], placed, np.nan)

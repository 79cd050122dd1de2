"""Many examples side by side: how each is turned upright and framed, and the order to look at them in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Self

import numpy as np

from workbench.annotating.review.reviewing import accepted
from workbench.annotating.session import Session
from workbench.data.example import Example, Key, State
from workbench.geometry.pose import as_complex, make_pose, object_size, reflected, similarity, transform
from workbench.geometry.procrustes import procrustes_mean

_MOST_IN_MEAN = 100  # shapes that are averaged; more would take time, and hardly change the mean
_FRAMED_SHARE = 0.95  # of each landmark's places fit in the frame; the rest may be mistakes
_MARGIN = 0.14  # of the object's size, on each side
_CLOSE_UP = 0.4  # of the object's size: the side of a picture of one landmark
_MOST_OBLONG = 1.8  # a picture's longer side over its shorter, at most


class Shown(Enum):
    """Which examples are in the gallery."""

    PROPOSED = "Proposals"
    FINISHED = "Finished"
    ALL = "All with points"


class Order(Enum):
    """What comes first in the gallery."""

    DOUBT = "Most doubtful first"
    SHAPE = "Oddest first"
    NAME = "By name"


def _point_count(example: Example) -> int:
    return example.count(State.PLACED, State.ACCEPTED, State.PROPOSED)


def can_be_framed(example: Example) -> bool:
    """Whether it has two points apart, which is what a pose needs."""
    return _point_count(example) > 1 and object_size(example.points) > 0


def is_shown(example: Example, shown: Shown, landmark: int | None) -> bool:
    """Whether an example belongs in a gallery of whole objects, or of one landmark."""
    if landmark is None:
        proposed = example.count(State.PROPOSED) > 0
        finished = example.finished
    else:
        proposed = example.states[landmark] == State.PROPOSED
        finished = example.confirmed[landmark]
    wanted = {
        Shown.PROPOSED: proposed,
        Shown.FINISHED: finished,
        Shown.ALL: landmark is None or proposed or finished,
    }
    return bool(wanted[shown]) and (shown is Shown.ALL or not example.excluded) and _point_count(example) > 1


def _unposed(examples: Sequence[Example], mean: np.ndarray) -> np.ndarray:
    """Each shape (count, n, 2) turned, scaled and moved onto the mean, all at once. NaN stays."""
    shapes = as_complex(np.array([reflected(each.points, each.mirrored) for each in examples]))
    targets = np.where(np.isnan(shapes), np.nan, as_complex(mean))
    shapes = np.where(np.isnan(targets), np.nan, shapes)
    shapes = shapes - _centres(shapes)
    centres = _centres(targets)
    products = np.nansum(shapes.conj() * (targets - centres), axis=1, keepdims=True)
    sizes = np.nansum(np.abs(shapes) ** 2, axis=1, keepdims=True)
    aligned = shapes * products / np.where(sizes, sizes, np.nan) + centres
    return np.stack([aligned.real, aligned.imag], axis=-1)


def _centres(shapes: np.ndarray) -> np.ndarray:
    counts = np.isfinite(shapes).sum(axis=1, keepdims=True)
    return np.nansum(shapes, axis=1, keepdims=True) / np.maximum(counts, 1)


@dataclass(frozen=True)
class Framing:
    """The frame that every picture shares. An object's points are brought onto the mean shape, unmirrored."""

    mean: np.ndarray  # (n, 2), of size 1, as the objects usually lie
    centre: np.ndarray  # (2,) of the frame, in the mean's units
    sides: np.ndarray  # (height, width) of the frame, in the same
    landmark: int | None = None  # on which each picture is centred, if not on the whole object

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Self:
        """From examples that `can_be_framed`, of which the fullest are taken."""
        some = examples[:: max(len(examples) // _MOST_IN_MEAN, 1)]
        known = max((np.isfinite(each.points[:, 0]) for each in some), key=np.count_nonzero)
        some = [each for each in some if np.isfinite(each.points[known]).all()]
        mean = procrustes_mean(np.array([reflected(each.points, each.mirrored) for each in some]))
        places = _unposed(some, mean)[:, known]
        low = np.quantile(places, 1 - _FRAMED_SHARE, axis=0).min(axis=0)
        high = np.quantile(places, _FRAMED_SHARE, axis=0).max(axis=0)
        sides = high - low + 2 * _MARGIN
        return cls(mean, (low + high) / 2, np.maximum(sides, sides.max() / _MOST_OBLONG))

    def around(self, landmark: int | None) -> Self:
        """The frame for one landmark, close up; with None, this one."""
        return self if landmark is None else replace(self, sides=np.full(2, _CLOSE_UP), landmark=landmark)

    def oddness(self, examples: Sequence[Example]) -> np.ndarray:
        """How far (count,) each one's farthest point, or the frame's landmark, is from its usual place."""
        gaps = np.linalg.norm(_unposed(examples, self.mean) - self.mean, axis=2)
        return np.nan_to_num(
            np.fmax.reduce(gaps, axis=1) if self.landmark is None else gaps[:, self.landmark]
        )

    def pose(self, example: Example, shape: tuple[int, int]) -> np.ndarray:
        """From a picture of (rows, columns) to the example's image."""
        shared = np.isfinite(self.mean + example.points).all(axis=1)
        if shared.sum() > 1 and object_size(example.points[shared]) > 0:
            to_image = similarity(self.mean[shared], example.points[shared], example.mirrored)
        else:  # it has other landmarks than the mean, and is shown as it lies
            to_image = make_pose(
                max(object_size(example.points), 1), shift=np.nanmean(example.points, axis=0)
            )
        scale = float((self.sides / shape).max())
        middle = (np.array(shape) - 1) / 2
        pose = to_image @ make_pose(scale, shift=self.centre - scale * middle)
        if self.landmark is not None:
            pose[:2, 2] += example.points[self.landmark] - transform(pose, middle)
        return pose


def in_review_order(examples: Sequence[Example], framing: Framing, order: Order) -> list[Example]:
    """Examples that have no doubt, such as finished ones, go by oddness after those that have."""
    if order is Order.NAME or not examples:
        return list(examples)
    doubts = [(each.doubt or 0) if order is Order.DOUBT and not each.finished else 0 for each in examples]
    return [examples[index] for index in np.lexsort((-framing.oddness(examples), np.negative(doubts)))]


def accept_landmark(session: Session, keys: Sequence[Key], landmark: int) -> None:
    """Accept one landmark's proposed point on each of these examples, as one step of undo."""
    examples = (session.project.examples[key] for key in keys)
    is_chosen = np.arange(len(session.scheme)) == landmark
    session.edit(
        f"Accept landmark {session.scheme.names[landmark]}",
        *(accepted(each, is_chosen) for each in examples if each.states[landmark] == State.PROPOSED),
    )

"""What fitters and locators learn from."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from workbench.contracts.encoder import Network
from workbench.contracts.image import Cache
from workbench.contracts.lessons import Lesson, Lessons
from workbench.data.scheme import Scheme
from workbench.geometry.shape_prior import ShapePrior
from workbench.parallel import map_on_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_FOLDS = 4  # so a held-out run learns from three quarters of the images, and errs about as the final one does


@dataclass(frozen=True)
class Detail:
    """What a fitter or locator needs its training crops to keep."""

    size: float = 100  # pixels across the object; a larger object is reduced to about this
    colour: bool = False


@dataclass(frozen=True)
class Annotated:
    """The part of a training image around its object, reduced to the detail that is needed.

    The crop of a mirrored example is turned over, so all crops show the model's own hand.
    """

    image: np.ndarray  # (rows, columns, channels), for `crop` and `Level.view`
    points: np.ndarray  # (n, 2); those not `known` are estimates
    known: np.ndarray  # (n,) of bool
    size: float  # of the object in the original image, in pixels
    share: float  # that size over the root of the original image's area
    accepted: np.ndarray  # (n,) of bool: known points that a model proposed, which are only close enough
    missing: np.ndarray  # (n,) of bool: the points that a person says are hidden or absent
    reduction: int = 1  # the original image's pixels to one of the crop's
    # Costly things computed from this crop. It outlasts a training, for as long as the example is unchanged.
    memo: dict[Hashable, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def truth(self) -> np.ndarray:
        """The known points (n, 2), with NaN for the rest."""
        return np.where(self.known[:, None], self.points, np.nan)

    def of_landmarks(self, chosen: np.ndarray) -> Self:
        """With only the landmarks that a mask or indices choose, in that order."""
        return replace(
            self,
            points=self.points[chosen],
            known=self.known[chosen],
            accepted=self.accepted[chosen],
            missing=self.missing[chosen],
        )


@dataclass(frozen=True)
class Scene:
    """Landmarks that have no pose in common, and so are sought in the whole frame, as the camera gives it."""

    frame: tuple[int, int]  # the rows and columns of a usual training image
    size: float  # of the box around the landmarks in such an image, in pixels

    def size_in(self, shape: tuple[int, ...], reduction: int = 1) -> float:
        """The landmarks' usual size in an image of this shape, which was shrunk by `reduction`.

        A frame of the same proportions has been resized, and so has one far larger. Any other has been cropped.
        """
        down, across = np.multiply(shape[:2], reduction) / self.frame
        resized = np.isclose(down, across, rtol=0.02) or down * across > 2
        return self.size * (float(np.sqrt(down * across)) if resized else 1) / reduction

    def size_of(self, example: Annotated) -> float:
        """That size in the pixels of a training crop."""
        return self.size_in(example.image.shape, example.reduction)


@dataclass(frozen=True)
class TrainingSet:
    """Annotated images in the order of their names, so that like ones tend to be neighbours."""

    scheme: Scheme
    prior: ShapePrior
    images: Sequence[Annotated]
    weights: np.ndarray  # (count,): how much each image counts for the component being trained
    seed: int
    checkpoint: Callable[[], None]  # call it now and then: it raises if the user has cancelled
    network: Network | None = None  # the recipe's encoder, if it has one
    scene: Scene | None = None  # if the landmarks are one; the crops are then whole frames
    lessons: Lessons = field(default_factory=Lessons, repr=False, compare=False)  # see `recall`
    _cache: Cache = field(default_factory=Cache, init=False, repr=False, compare=False)

    @property
    def folds(self) -> np.ndarray:
        """The fold (count,) of each image. Neighbours by name share one, since they are often one specimen."""
        count = len(self.images)
        return np.arange(count) * min(_FOLDS, count) // count

    def of_landmarks(self, chosen: np.ndarray, scheme: Scheme | None = None) -> Self:
        """With only the landmarks of these indices, and a shape prior of their own."""
        images = [each.of_landmarks(chosen) for each in self.images]
        scheme = scheme or self.scheme.with_landmarks([self.scheme.names[index] for index in chosen])
        prior = ShapePrior.learn(np.array([each.points for each in images]))
        return replace(self, scheme=scheme, prior=prior, images=images)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Run `work` on every item, on all cores, stopping early if the user cancels."""

        def checked(item: Item) -> Result:
            self.checkpoint()
            return work(item)

        return map_on_cores(checked, items)

    def cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """The result of `compute`, which runs once for this set and `key`. A changed copy starts afresh."""
        return self._cache.get(key, compute)

    def keep(self, key: Hashable, value: object) -> None:
        """Leave something costly for a later training, once a few images have been added to these."""
        self.lessons.keep((key, self.scheme.names), [each.memo for each in self.images], value)

    def recall(self, key: Hashable) -> Lesson | None:
        """What an earlier training by the same recipe kept, if it had most of these images and no others."""
        return self.lessons.recall((key, self.scheme.names), [each.memo for each in self.images])

    def remembered(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """The result of `compute`, or that of an earlier training if `recall` has it."""
        if lesson := self.recall(key):
            return lesson.value
        value = compute()
        self.keep(key, value)
        return value

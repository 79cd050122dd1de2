"""What fitters and locators learn from."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from workbench.contracts.encoder import Network
from workbench.contracts.image import Cache
from workbench.data.scheme import Scheme
from workbench.geometry.shape_prior import ShapePrior
from workbench.parallel import map_on_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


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
    # Costly things computed from this crop. It outlasts a training, for as long as the example is unchanged.
    memo: dict[Hashable, Any] = field(default_factory=dict, repr=False, compare=False)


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
    _cache: Cache = field(default_factory=Cache, init=False, repr=False, compare=False)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Run `work` on every item, on all cores, stopping early if the user cancels."""

        def checked(item: Item) -> Result:
            self.checkpoint()
            return work(item)

        return map_on_cores(checked, items)

    def cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """The result of `compute`, which runs once for this set and `key`. A changed copy starts afresh."""
        return self._cache.get(key, compute)

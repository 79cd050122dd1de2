"""Fitters and locators, and what they learn from."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

import numpy as np

from workbench.contracts.component import Arrays, Component
from workbench.contracts.level import Level, View
from workbench.data.scheme import Scheme
from workbench.geometry.pins import Pins
from workbench.geometry.shape_prior import ShapePrior
from workbench.parallel import map_on_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Annotated:
    """The part of a training image around its object, reduced to the detail that is needed."""

    image: np.ndarray  # for `crop` and `Level.view`
    points: np.ndarray  # (n, 2); those not `known` are estimates
    known: np.ndarray  # (n,) of bool
    size: float  # of the object in the original image, in pixels
    share: float  # that size over the root of the original image's area
    accepted: np.ndarray  # (n,) of bool: known points that a model proposed, which are only close enough


@dataclass(frozen=True)
class TrainingSet:
    """Annotated images in the order of their names, so that like ones tend to be neighbours."""

    scheme: Scheme
    prior: ShapePrior
    images: Sequence[Annotated]
    weights: np.ndarray  # (count,): how much each image counts for the component being trained
    seed: int
    checkpoint: Callable[[], None]  # call it now and then: it raises if the user has cancelled

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Run `work` on every item, on all cores, stopping early if the user cancels."""

        def checked(item: Item) -> Result:
            self.checkpoint()
            return work(item)

        return map_on_cores(checked, items)


@dataclass(frozen=True)
class Certainty:
    """How far a fit can be trusted."""

    radius90: np.ndarray  # (n,): should hold each true point nine times in ten
    mismatch: float  # 0 for a usual held-out image, 1 where the object is not there


@dataclass(frozen=True)
class Step:
    """One iteration of a search, in the view's coordinates."""

    points: np.ndarray
    figures: Mapping[str, float] = field(default_factory=dict)  # plotted against iteration, by name
    certainty: Certainty | None = None  # on the last step of a `calibrated` fitter


class Fitter(Component):
    """Moves landmarks from a start to where the image shows them."""

    kind = "fitter"
    uses: ClassVar[frozenset[str]] = frozenset({"shape", "texture", "feature", "warp"})
    """The kinds of component that can change its landmarks."""
    solves_pins: ClassVar[bool] = False
    """Whether `search` weighs pins itself. Either way the core leaves exact pins in place."""
    calibrated: ClassVar[bool] = False
    """Whether it reports `Certainty` itself. Otherwise the core measures it on held-out images."""
    colour: ClassVar[bool] = False
    """Whether it reads colour from `view.image`, so that training must keep it."""
    own_pyramid: ClassVar[float | None] = None
    """For a fitter that reads `view.image` at its own scales: the largest object size, in pixels, that
    it needs. It is then given one level, and its search runs until it ends."""

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        """What `search` needs at this level, beyond the level itself."""
        return {}

    @abstractmethod
    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        """Yield each step from `view.points`, keeping no state on `self`.

        It need not end: the core stops it when it settles or its iterations are spent.
        """


class Locator(Component):
    """Finds an object in a whole image."""

    kind = "locator"

    @abstractmethod
    def train(self, examples: TrainingSet) -> Arrays:
        """Learn from small images that show each object with its surroundings."""

    @abstractmethod
    def locate(self, arrays: Arrays, image: np.ndarray) -> list[np.ndarray]:
        """A few starts (n, 2), best first. The core fits from each and keeps the best."""

"""The base for fitters that work on an appearance model."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from workbench.appearance.level import Level, View
from workbench.contracts.component import Arrays, Component
from workbench.contracts.search import Step
from workbench.contracts.training import TrainingSet
from workbench.geometry.pins import Pins

APPEARANCE_KINDS = ("shape", "texture", "feature", "warp")


class Fitter(Component):
    """Moves landmarks from a start to where the image shows them, at one level of an appearance model.

    The core supplies the rest: the pyramid, the mixture's components and the decision to stop.
    """

    kind = "fitter"
    uses: ClassVar[frozenset[str]] = frozenset(APPEARANCE_KINDS)
    """The kinds of component that can change its landmarks."""
    solves_pins: ClassVar[bool] = False
    """Whether `search` weighs pins itself. Either way the core leaves exact pins in place."""
    rim: ClassVar[float] = 0
    """How many pixels around the mesh its coarse levels also model, so that a search sees the object's edge.

    A search that then diverges, or explains the texture poorly, is tried again on levels without the rim.
    """

    def train(self, level: Level, examples: TrainingSet) -> Arrays:
        """What `search` needs at this level, beyond the level itself."""
        return {}

    @abstractmethod
    def search(self, level: Level, arrays: Arrays, view: View, pins: Pins) -> Iterator[Step]:
        """Yield each step from `view.points`, keeping no state on `self`.

        It need not end: the core stops it when it settles or its iterations are spent.
        """

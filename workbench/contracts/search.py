"""Locators, which find an object, and fitters, which place its landmarks."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from workbench.contracts.component import Arrays, Component
from workbench.contracts.estimate import Signs
from workbench.contracts.image import PreparedImage
from workbench.contracts.training import Detail, TrainingSet
from workbench.geometry.pins import Pins
from workbench.geometry.pose import flip_columns, is_mirrored, similarity
from workbench.geometry.sampling import as_image


@dataclass(frozen=True)
class Start:
    """Where a search begins."""

    points: np.ndarray  # (n, 2), in the image; they need not be the posed mean shape
    pose: np.ndarray  # (3, 3): takes the prior's mean shape onto the object, and reflects if that is mirrored

    @classmethod
    def at(cls, points: np.ndarray, mean_shape: np.ndarray, mirrored: bool = False) -> Self:
        """A start on `points`, with the pose that takes the mean shape nearest to them."""
        return cls(points, similarity(mean_shape, points, mirrored))

    @property
    def mirrored(self) -> bool:
        """Whether the image shows the mirror image of the object that the model describes."""
        return is_mirrored(self.pose)


@dataclass(frozen=True)
class Detection(Start):
    """A start that a locator offers."""

    score: float = 0.0  # higher is likelier, on the locator's own scale


@dataclass(frozen=True)
class Hands:
    """Whether the object may be its mirror image."""

    allowed: tuple[bool, ...] = (False, True)  # False is the model's own hand; the likelier comes first
    margin: float = 0.0  # of mismatch: how much better than the first hand the second must fit

    def handicap(self, mirrored: bool) -> float:
        """What is added to the mismatch of a fit in this hand, when fits are compared."""
        return 0.0 if mirrored == self.allowed[0] else self.margin


@dataclass(frozen=True)
class Certainty:
    """How far a fit can be trusted."""

    radius90: np.ndarray  # (n,), in the units of the points: should hold each true point nine times in ten
    mismatch: float  # 0 for a usual held-out image, 1 where the object is not there
    convincing: float = 0.25  # the mismatch that nearly all right fits stay under
    shows: np.ndarray | None = None  # (n,): the chance that each landmark shows; None if all are taken to
    # A usual radius90 over the median error. None stands for Gaussian errors, which have 1.8.
    tail: float | None = None


@dataclass(frozen=True)
class Step:
    """One iteration of a search. The fields after `figures` are optional, and count on the last step only."""

    points: np.ndarray  # (n, 2): in the image for a `GeneralFitter`, in the view for a `Fitter`
    figures: Mapping[str, float] = field(default_factory=dict)  # plotted against iteration, by name
    certainty: Certainty | None = None  # without one, the core calibrates the fitter on held-out images
    residual: float | None = None  # for that calibration: what the fit leaves unexplained, from 0 upward
    diverged: bool = False  # the search is known to have left the object
    log_likelihoods: np.ndarray | None = None  # of each mixture component that was tried
    signs: Signs = field(default_factory=dict)  # for that calibration: how well each landmark was found


class GeneralFitter(Component):
    """Moves landmarks from a start to where the image shows them, in the image's own coordinates.

    It owns its scales, its prior and its stopping. For a method that wants an appearance model and a
    pyramid, `Fitter` supplies them.
    """

    kind = "fitter"
    uses: ClassVar[frozenset[str]] = frozenset()
    """It is handed none of the recipe's shape, texture, feature and warp."""

    def detail(self) -> Detail:
        """What its training crops must keep."""
        return Detail()

    @abstractmethod
    def train(self, examples: TrainingSet) -> Arrays:
        """All that `search` needs, as numeric arrays by name."""

    def unpack(self, arrays: Arrays) -> Any:
        """The arrays in the form that `search` is given. It runs once for a model, not for each search."""
        return arrays

    @abstractmethod
    def search(self, arrays: Any, image: PreparedImage, start: Start, pins: Pins) -> Iterator[Step]:
        """Yield each step from `start`, and end. Keep no state on `self`.

        Sample through a pose that reflects if `start.pose` does. The start is already conditioned on the
        pins, and the core puts exact pins in place afterwards, so weighing them is optional.
        """

    def follow(self, arrays: Any, image: PreparedImage, start: Start, pins: Pins) -> Iterator[Step]:
        """As `search`, from a start that is nearly right, as a video's last frame gives. It may skip costly steps."""
        return self.search(arrays, image, start, pins)


class GeneralLocator(Component):
    """Finds objects in a whole image, as detections."""

    kind = "locator"

    def detail(self) -> Detail:
        """What its training crops must keep."""
        return Detail(64)

    @abstractmethod
    def train(self, examples: TrainingSet) -> Arrays:
        """Learn from small images that show each object with its surroundings."""

    @abstractmethod
    def detect(
        self, arrays: Arrays, image: PreparedImage, mean_shape: np.ndarray, hands: Hands
    ) -> Iterator[list[Detection]]:
        """Rounds of a few detections each, best first. The core fits from each, in the hand that its pose has.

        It asks for another round only while no fit is convincing, so the costly or unlikely ones go last.
        """

    def detect_all(
        self,
        arrays: Arrays,
        image: PreparedImage,
        mean_shape: np.ndarray,
        hands: Hands,
        near: np.ndarray | None = None,
    ) -> Iterator[list[Detection]]:
        """Rounds that each hold a few poses of every object, best first. By default, those of `detect` as one.

        The core asks for another round only if it has found nothing. With `near`, a (row, column), it wants only
        the objects at that place, so the rest of the image may be skipped.
        """
        yield [each for detections in self.detect(arrays, image, mean_shape, hands) for each in detections]


class Locator(GeneralLocator):
    """Finds an object in a whole image, knowing nothing of poses or mirroring."""

    @abstractmethod
    def locate(self, arrays: Arrays, image: np.ndarray) -> list[np.ndarray]:
        """A few starts (n, 2), best first. The core fits from each and keeps the best."""

    def detect(
        self, arrays: Arrays, image: PreparedImage, mean_shape: np.ndarray, hands: Hands
    ) -> Iterator[list[Detection]]:
        """A round for each hand: the starts of `locate`, scored by their order."""
        for mirrored in hands.allowed:
            yield self._detections(arrays, image, mean_shape, mirrored)

    def _detections(
        self, arrays: Arrays, image: PreparedImage, mean_shape: np.ndarray, mirrored: bool
    ) -> list[Detection]:
        pixels = image.pixels
        if mirrored:
            # `locate` is given no pose to reflect, so it alone needs the pixels turned over.
            pixels = image.cached("flipped left to right", lambda: as_image(image.pixels[:, ::-1]))
        detections = []
        for rank, start in enumerate(self.locate(arrays, pixels)):
            points = np.array(start, np.float64)
            if points.shape != mean_shape.shape:
                raise ValueError(f"`locate` must return starts of {mean_shape.shape}, not {points.shape}")
            if mirrored:
                points = flip_columns(points, image.shape[1])
            detections.append(Detection(points, similarity(mean_shape, points, mirrored), -rank))
        return detections

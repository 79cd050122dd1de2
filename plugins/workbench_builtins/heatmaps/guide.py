"""The network's estimate of the landmarks of an object whose pose is roughly known."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from workbench.api import (
    Arrays,
    Network,
    Pins,
    PreparedImage,
    Start,
    invert,
    is_mirrored,
    object_size,
    pose_scale,
    transform,
    weighted_similarity,
)
from workbench.api import Estimate as Candidates
from workbench_builtins.heatmaps.decoding import Peaks, decode
from workbench_builtins.heatmaps.heads import Head
from workbench_builtins.heatmaps.views import EncodedView

# How far an object may lie from its place in a view, in object sizes, before another view is worth its cost.
_WELL_PLACED = 0.1
_WELL_PLACED_WITH_PINS = 0.25  # a drag must not wait for the network
_NEAR_START = 0.2  # a start is only a rough pose, so an earlier view this near says as much as its own
_WILD = 1.0  # an estimate this far from its view is no pose to look from
_WORTH_A_SECOND_LOOK = 0.4  # of presence
_KEPT_VIEWS = 64  # of one image
_ABSENT_LEVEL = 0.2  # of the way from the background's logit to a usual peak's


class Estimate(NamedTuple):
    """What the network makes of one object."""

    points: np.ndarray  # (n, 2), in the image
    deviations: np.ndarray  # (n,), in object sizes
    presence: (
        np.ndarray
    )  # (n,): 1 where a landmark looks as it usually does, 0 where it looks like background


@dataclass(frozen=True)
class Guide:
    """Heat maps for an upright view of the object. A model file stores its arrays under these names."""

    grid: np.ndarray  # (2,): the rows and columns of a view
    landmarks: np.ndarray  # (n, 2): the mean shape in a view
    steadiness: np.ndarray  # (n,): each landmark's weight in a view's pose
    covariance: np.ndarray  # (2n, 2n): of the shape in a view
    seen: np.ndarray  # (m,): the landmarks that have a heat map; the others follow through the shape
    nearest: np.ndarray  # (n,): for each landmark, the heat map that speaks for it
    heat: np.ndarray
    offsets: np.ndarray
    usual: np.ndarray  # (m,): the logit of a held-out peak
    background: np.ndarray  # (m,): the logit that a few cells of any view reach
    share: np.ndarray = field(default_factory=lambda: np.array(0.0))  # (): of its estimate in the final fit

    def to_arrays(self) -> Arrays:
        """Its arrays by name."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of `to_arrays`."""
        return cls(**arrays)

    def estimate(self, network: Network, image: PreparedImage, start: Start, pins: Pins) -> Estimate:
        """Decode a view at the start's pose, and a second one if the object turns out to lie elsewhere."""
        tolerance = _WELL_PLACED_WITH_PINS if len(pins) else _WELL_PLACED
        pose, peaks = self._look(network, image, start.points, start.mirrored, max(tolerance, _NEAR_START))
        found = self.decode(peaks, pose, pins)
        moved = misplacement(self.landmarks, self.steadiness, pose, found.points)
        if tolerance < moved < _WILD and found.presence.mean() > _WORTH_A_SECOND_LOOK:
            pose, peaks = self._look(network, image, found.points, start.mirrored, tolerance)
            found = self.decode(peaks, pose, pins)
        return found

    def candidates(self, network: Network, image: PreparedImage, start: Start) -> Candidates:
        """The hottest cells' votes, from one view at the start's pose."""
        pose, peaks = self._look(network, image, start.points, start.mirrored, _NEAR_START)
        found = self.decode(peaks, pose, Pins.at({}))
        # A landmark with no heat map keeps its offset from the nearest one that has.
        offsets = found.points - found.points[self.seen][self.nearest]
        votes = transform(pose, peaks.votes)[self.nearest] + offsets[:, None]
        heights = (peaks.logits[:, 0] - self.background) / (self.usual - self.background)
        shows = np.clip(heights / _WORTH_A_SECOND_LOOK - 0.5, 0, 1)[self.nearest]
        weights = softmax(peaks.logits, axis=1)[self.nearest]
        return Candidates(found.points, votes, weights, shows, pose_scale(pose))

    def peaks(self, view: EncodedView) -> Peaks:
        """The hottest cells of a view."""
        cells = view.cells()
        return Peaks.of(*Head(self.heat, self.offsets).read(view.vectors(), cells), cells)

    def decode(self, peaks: Peaks, pose: np.ndarray, pins: Pins) -> Estimate:
        """The estimate from the peaks of a view that `pose` takes to the image."""
        contrast = self.usual - self.background
        absent = self.background + _ABSENT_LEVEL * contrast
        found = decode(peaks, self.seen, absent, self.landmarks, self.covariance, pins.moved(invert(pose)))
        presence = (peaks.logits_at(found.points[self.seen]) - self.background) / contrast
        deviations = found.deviations / object_size(self.landmarks)
        return Estimate(transform(pose, found.points), deviations, presence[self.nearest])

    def _look(
        self, network: Network, image: PreparedImage, points: np.ndarray, mirrored: bool, tolerance: float
    ) -> tuple[np.ndarray, Peaks]:
        """The pose and peaks of a view in which `points` lie well: an earlier one of this image, or a new one."""
        # The list holds the guide too, so that its identity is not given to another while the image lives.
        none_yet: list[tuple[np.ndarray, Peaks]] = []
        _, earlier = image.cached(("views of a guide", id(self)), lambda: (self, none_yet))
        for pose, peaks in tuple(earlier):
            if (
                is_mirrored(pose) == mirrored
                and misplacement(self.landmarks, self.steadiness, pose, points) <= tolerance
            ):
                return pose, peaks
        pose = weighted_similarity(self.landmarks, points, self.steadiness, mirrored)
        peaks = self.peaks(EncodedView.of(network, image.pixels, pose, self.grid))
        earlier[:] = [(pose, peaks), *earlier[: _KEPT_VIEWS - 1]]
        return pose, peaks


def misplacement(
    landmarks: np.ndarray, steadiness: np.ndarray, pose: np.ndarray, points: np.ndarray
) -> float:
    """How far the pose of `points` is from `pose`: the mean move of the `landmarks`, in object sizes."""
    placed = transform(weighted_similarity(landmarks, transform(invert(pose), points), steadiness), landmarks)
    return float(np.linalg.norm(placed - landmarks, axis=1).mean()) / object_size(landmarks)

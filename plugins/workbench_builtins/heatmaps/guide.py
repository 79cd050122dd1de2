"""The network's estimate of the landmarks of a scene, or of an object whose pose is roughly known."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from workbench.api import (
    PRESENCE,
    Arrays,
    Estimate,
    Pins,
    PreparedImage,
    Start,
    arrays_in,
    invert,
    is_mirrored,
    join_arrays,
    object_size,
    pose_scale,
    transform,
    weighted_similarity,
)
from workbench_builtins.heatmaps.decoding import Decoding, Peaks, beliefs, settle
from workbench_builtins.heatmaps.heads import Head
from workbench_builtins.heatmaps.links import Links
from workbench_builtins.heatmaps.views import EncodedView, whole_frame

_NEAR_START = 0.2  # object sizes: a start is only a rough pose, so an earlier view this near serves for it
_WORTH_A_SECOND_LOOK = 0.4  # the mean presence under which there is no object to look at again
_KEPT_VIEWS = 64  # of one image


class Window(NamedTuple):
    """How the n landmarks lie in a view. A model file uses these names."""

    grid: np.ndarray  # (2,): the rows and columns of a view; zeros for a scene, whose view is the whole image
    landmarks: np.ndarray  # (n, 2): the mean shape
    steadiness: np.ndarray  # (n,): each landmark's weight in a view's pose
    seen: np.ndarray  # (m,): the landmarks that have a heat map; the others follow through the shape
    nearest: np.ndarray  # (n,): for each landmark, the heat map that speaks for it
    stretch: np.ndarray  # (2,): the quantiles of a picture that are shown as black and white

    @property
    def is_scene(self) -> bool:
        """Whether a view is the whole image."""
        return not self.grid.any()

    def misplacement(self, pose: np.ndarray, points: np.ndarray) -> float:
        """How far the pose of `points` (n, 2) is from `pose`: the mean move of the landmarks, in object sizes."""
        slip = weighted_similarity(self.landmarks, transform(invert(pose), points), self.steadiness)
        moves = transform(slip, self.landmarks) - self.landmarks
        return float(np.linalg.norm(moves, axis=1).mean()) / object_size(self.landmarks)


class _Look(NamedTuple):
    """A view of an image, and what it shows when nothing is pinned."""

    pose: np.ndarray
    peaks: Peaks
    estimate: Estimate


@dataclass(frozen=True)
class Guide:
    """Heat maps, and what is known of the shapes that their peaks should make."""

    window: Window
    head: Head
    links: Links
    decoding: Decoding
    covariance: np.ndarray  # (2n, 2n): of the shape in a view; empty for a scene
    usual: np.ndarray  # (m,): the logit of a peak in a new image
    background: np.ndarray  # (m,): the logit that a few cells of any view reach

    def to_arrays(self) -> Arrays:
        """Its arrays, under the names that a model file gives them."""
        groups = {
            "window": self.window._asdict(),
            "head": self.head._asdict(),
            "links": {"offsets": self.links.offsets, "covariances": self.links.covariances},
            "decoding": {name: np.array(value) for name, value in self.decoding._asdict().items()},
        }
        return join_arrays(groups) | {
            "covariance": self.covariance,
            "usual": self.usual,
            "background": self.background,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of `to_arrays`."""
        return cls(
            Window(**arrays_in(arrays, "window")),
            Head(**arrays_in(arrays, "head")),
            Links(**arrays_in(arrays, "links")),
            Decoding(*(arrays[f"decoding/{name}"].item() for name in Decoding._fields)),
            arrays["covariance"],
            arrays["usual"],
            arrays["background"],
        )

    def estimate(self, image: PreparedImage, start: Start, pins: Pins, slack: float) -> Estimate:
        """Decode a view at the start's pose, and another if the object turns out to lie over `slack` from there."""

        def decoded(look: _Look) -> Estimate:
            return self.decode(look.peaks, look.pose, pins) if len(pins) else look.estimate

        look = self._look(image, start, _NEAR_START)
        found = decoded(look)
        if not self.window.is_scene and np.mean(found.signs[PRESENCE]) > _WORTH_A_SECOND_LOOK:
            cells = transform(invert(look.pose), found.points)
            if (np.minimum(cells, self.window.grid - 1 - cells) < 1).any():
                slack /= 2  # a landmark at the edge of the view may really lie beyond it
            # An estimate that is a whole object away is no pose to look from.
            if slack < self.window.misplacement(look.pose, found.points) < 1:
                found = decoded(self._look(image, Start(found.points, start.pose), slack))
        return found

    def decode(self, peaks: Peaks, pose: np.ndarray, pins: Pins) -> Estimate:
        """The estimate from the peaks of a view that `pose` takes to the image."""
        window = self.window
        pins = pins.moved(invert(pose))
        held = peaks.votes.copy()
        has_map = np.isin(pins.indices, window.seen)
        held[window.nearest[pins.indices[has_map]]] = pins.positions[has_map, None]
        chances = beliefs(peaks._replace(votes=held), self.links, self.decoding)
        points, covariances = settle(peaks._replace(votes=held), chances, self.decoding)
        if not window.is_scene:
            points = self._smoothed(peaks, points, covariances, pins)

        own = points[window.seen]
        presence = (peaks.logits_at(own, self.background) - self.background) / (self.usual - self.background)
        expected_miss = (chances * np.linalg.norm(held - own[:, None], axis=2)).sum(axis=1)
        spread = (expected_miss + self.decoding.vote_error) / object_size(window.landmarks)
        # A landmark with no heat map keeps its offset from the nearest one that has.
        votes = peaks.votes[window.nearest] + (points - own[window.nearest])[:, None]
        return Estimate(
            points=transform(pose, points),
            candidates=transform(pose, votes),
            weights=softmax(peaks.logits, axis=1)[window.nearest],
            shows=np.ones(len(points)),
            cell=pose_scale(pose),
            signs={PRESENCE: presence[window.nearest], "spread": spread[window.nearest]},
        )

    def _smoothed(self, peaks: Peaks, places: np.ndarray, covariances: np.ndarray, pins: Pins) -> np.ndarray:
        """The likeliest shape (n, 2), given the heat maps' `places` (m, 2) with their `covariances`, and the pins.

        This is what places a landmark that has no heat map, or that does not show.
        """
        absent = self.background + self.decoding.unseen * (self.usual - self.background)
        deviations = self.decoding.anywhere * expit(absent - peaks.logits_at(places, self.background))
        measured = Pins(
            np.concatenate([self.window.seen, pins.indices]),
            np.concatenate([places, pins.positions]),
            np.concatenate([covariances + deviations[:, None, None] ** 2 * np.eye(2), pins.covariances]),
        )
        return measured.pull(self.window.landmarks, self.covariance)

    def _look(self, image: PreparedImage, start: Start, tolerance: float) -> _Look:
        """A view in which the start lies well: an earlier one of this image, or a new one."""
        window = self.window
        # The guide is kept with its views, so that its `id` is not given to another while the image lives.
        none_yet: list[_Look] = []
        _, earlier = image.cached(("views of a guide", id(self)), lambda: (self, none_yet))
        for look in tuple(earlier):
            if window.is_scene or (
                is_mirrored(look.pose) == start.mirrored
                and window.misplacement(look.pose, start.points) <= tolerance
            ):
                return look
        if window.is_scene:
            pose, grid = whole_frame(image.shape, pose_scale(start.pose) / object_size(window.landmarks))
        else:
            pose = weighted_similarity(window.landmarks, start.points, window.steadiness, start.mirrored)
            grid = window.grid
        assert image.network
        view = EncodedView.of(image.network, image.pixels, pose, grid, stretch=window.stretch)
        peaks = Peaks.of(*self.head.read(view.vectors(), view.cells()), self.decoding.candidates)
        found = self.decode(peaks, pose, Pins.at({}))
        if not window.is_scene and np.mean(found.signs[PRESENCE]) > _WORTH_A_SECOND_LOOK:
            # The links and the shape are for an upright object, so the same votes are decoded in its own pose.
            slip = weighted_similarity(
                window.landmarks, transform(invert(pose), found.points), window.steadiness
            )
            upright = peaks._replace(votes=transform(invert(slip), peaks.votes).astype(np.float32))
            found = self.decode(upright, pose @ slip, Pins.at({}))
        look = _Look(pose, peaks, found)
        earlier[:] = [look, *earlier[: _KEPT_VIEWS - 1]]
        return look

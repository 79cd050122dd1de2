"""The default locator: parts of the object, recognised at any turn, vote for its pose (Ballard, 1981)."""

from collections.abc import Iterator, Sequence
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter, zoom
from scipy.spatial.distance import cdist

from workbench.api import (
    Arrays,
    Detail,
    Detection,
    Hands,
    Network,
    PreparedImage,
    TrainingSet,
    arrays_in,
    invert,
    join_arrays,
    kernel,
    make_pose,
    mirror_pose,
    transform,
)
from workbench_builtins.heatmaps.parts import COSTLY_CELLS, PartDetector
from workbench_builtins.locators.histogram_template import HistogramTemplate
from workbench_builtins.locators.scanning import HANDICAP, distinct_poses, part_around

_TURNS = np.deg2rad(np.arange(0, 360, 15))  # half a step is about as far as the heat maps can reach
_SCALES = 1.15 ** np.arange(-3, 4)  # around the size that an image is encoded for
_LARGEST = 128  # pixels across the object in a view of the part detector
_FINER = 2  # votes are counted on a grid this many times as fine as the cells
_PEAKS = 3  # that are kept at each pose

# A pose's score is the mean response of the parts: 1 for a part that shows, and 0 for background.
# The response of a part beyond the image; with 0, an object at the edge would lose to clutter.
_OUTSIDE = 0.25
_UNUSUAL_SCALE_COST = 0.3  # the share of a score that is lost for each squared log factor of scale
# The share that a turn unseen in training loses. It settles how a round object lies; more would hide a turned one.
_UNSEEN_TURN_COST = 0.06
_HOPELESS = 0.48  # right poses score over about 0.52, and an image with no object under about 0.46

# Shares of the best score. Lower ones find more objects, and cost a fit for each pose that they let through.
_RIVAL = 0.88  # another pose this good is fitted in the first round
_SECOND_OBJECT = 0.8  # so is one this good at another place
_WORTH_TRYING = 0.6  # a pose this good is fitted if the first round fails
_ANOTHER_OBJECT = 0.5  # when every object is wanted, a place this good is offered
_POSES_A_PLACE = 60  # the best at each such place, among which a few are distinct

_APART = 0.2  # object sizes between two starts, under which they lead the network to the same fit
_ELSEWHERE = 0.7  # object sizes between two centres, past which they are different places
_SAME_SIZE = 1.4  # sizes within this factor of each other share one encoding of the image
_OTHER_SIZES = (0.5, 2.0)  # multiples of the usual size, which are tried last


class Voting(HistogramTemplate):
    """Finds the object at any turn and in either hand from the encoder's features. Without one, it scans a template."""

    name = "voting"

    def detail(self) -> Detail:
        """Colour, at the largest size that the network is shown."""
        return Detail(_LARGEST, colour=True)

    def train(self, examples: TrainingSet) -> Arrays:
        """The template, and a detector for each part if there is a network."""
        arrays = dict(super().train(examples))
        if examples.network:
            arrays |= join_arrays({"parts": PartDetector.learn(examples, examples.network)._asdict()})
        return arrays

    def detect(
        self, arrays: Arrays, image: PreparedImage, mean_shape: np.ndarray, hands: Hands
    ) -> Iterator[list[Detection]]:
        """The votes at the usual size, then the template's peaks, then the votes at other sizes."""
        scans = super().detect(arrays, image, mean_shape, hands)
        if not image.network:
            yield from scans
            return
        parts = PartDetector(**arrays_in(arrays, "parts"))
        usual, unusual = _sizes(arrays, parts, image.shape)
        for size in usual:
            votes = _vote(parts, image.network, image, size, hands, arrays["angles"])
            yield from _in_rounds(_peaks(votes, mean_shape), self.candidates)
        # For an object that is tiny in its image, the template would take far longer than all the rest.
        if not usual or parts.can_see(usual[0], image.shape, COSTLY_CELLS / 2):
            yield next(scans)
        for size in unusual:
            votes = _vote(parts, image.network, image, size, hands, arrays["angles"])
            yield from _in_rounds(_peaks(votes, mean_shape), self.candidates)

    def detect_all(
        self,
        arrays: Arrays,
        image: PreparedImage,
        mean_shape: np.ndarray,
        hands: Hands,
        near: np.ndarray | None = None,
    ) -> Iterator[list[Detection]]:
        """A round for each size, with the best poses at every place that has many votes."""
        if not image.network:
            yield from super().detect_all(arrays, image, mean_shape, hands, near)
            return
        parts = PartDetector(**arrays_in(arrays, "parts"))
        for size in chain(*_sizes(arrays, parts, image.shape)):
            part, corner = part_around(image, near, size)
            votes = _vote(parts, image.network, part, size, hands, _TURNS)
            votes = votes._replace(to_image=make_pose(shift=corner) @ votes.to_image)
            yield distinct_poses(_places(votes, mean_shape), _APART)


class _Votes(NamedTuple):
    """The votes for each pose at each place of a grid."""

    scores: np.ndarray  # (poses, rows, columns)
    poses: list[np.ndarray]  # each takes the mean shape to the grid, about its origin
    to_image: np.ndarray  # (3, 3): from the grid

    def detection(self, index: int, place: np.ndarray, mean_shape: np.ndarray) -> Detection:
        """The pose of this index at a place (2,) of the grid."""
        pose = self.to_image @ make_pose(shift=place) @ self.poses[index]
        return Detection(transform(pose, mean_shape), pose, float(self.scores[index, *place]))


def _sizes(arrays: Arrays, parts: PartDetector, shape: tuple[int, ...]) -> tuple[list[float], list[float]]:
    """The usual sizes in pixels for which to encode an image of this shape, and the unusual ones."""
    # Another camera keeps the object's share of the image; another cropping keeps its size.
    by_share = np.sqrt(arrays["shares"].prod() * shape[0] * shape[1])
    by_size = np.sqrt(arrays["sizes"].prod())
    usual: list[float] = []
    unusual: list[float] = []
    for kept, sizes in ((usual, (by_size, by_share)), (unusual, by_size * np.array(_OTHER_SIZES))):
        for size in sizes:
            is_new = all(max(size / each, each / size) > _SAME_SIZE for each in usual + unusual)
            is_costly = kept is unusual and not parts.can_see(size, shape, COSTLY_CELLS)
            if is_new and parts.can_see(size, shape) and not is_costly:
                kept.append(size)
    return usual, unusual


def _vote(
    parts: PartDetector,
    network: Network,
    image: PreparedImage,
    size: float,
    hands: Hands,
    seen_turns: np.ndarray,
) -> _Votes:
    """The votes for all poses near `size` pixels. The `seen_turns`, in radians, are slightly preferred."""
    maps, to_image = parts.maps(network, image, size)
    fine = zoom(maps, (1, _FINER, _FINER), order=1, mode="nearest", grid_mode=True)
    to_image = to_image @ make_pose(1 / _FINER, shift=np.full(2, 0.5 / _FINER - 0.5))
    usual = size * invert(to_image)[0, 0]
    choices = list(product(hands.allowed, _SCALES, _TURNS))
    poses = [
        make_pose(usual * scale, turn) @ (mirror_pose(1) if hand else np.eye(3))
        for hand, scale, turn in choices
    ]
    offsets = np.rint(np.array([transform(pose, parts.sites) for pose in poses])).astype(np.int64)
    votes = _count_votes(fine, offsets, parts.weights)
    factors = []
    for hand, scale, turn in choices:
        factor = (1 - _UNUSUAL_SCALE_COST * np.log(scale) ** 2) * (1 - HANDICAP * hands.handicap(hand))
        is_seen = np.cos(seen_turns - (-turn if hand else turn)).max() > np.cos(_TURNS[1] / 2)
        factors.append(factor if is_seen else factor * (1 - _UNSEEN_TURN_COST))
    votes *= np.array(factors, np.float32)[:, None, None]
    return _Votes(votes, poses, to_image)


def _places(votes: _Votes, mean_shape: np.ndarray) -> list[Detection]:
    """The best poses at each place whose votes stand above those around it."""
    best = votes.scores.max(axis=0)
    found = []
    for row, column in np.argwhere((best == maximum_filter(best, 3)) & (best > _ANOTHER_OBJECT * best.max())):
        # The same object at another turn has its centre a little elsewhere.
        corner = np.maximum([row - _FINER, column - _FINER], 0)
        around = votes.scores[:, corner[0] : row + _FINER + 1, corner[1] : column + _FINER + 1]
        highest = around.max(axis=(1, 2))
        for index in np.argsort(-highest)[:_POSES_A_PLACE]:
            place = corner + np.unravel_index(around[index].argmax(), around.shape[1:])
            found.append(votes.detection(index, place, mean_shape))
    return found


def _peaks(votes: _Votes, mean_shape: np.ndarray) -> list[Detection]:
    """The few highest peaks of each pose, best first."""
    best = votes.scores.max()
    found = []
    for index in np.flatnonzero(votes.scores.max(axis=(1, 2)) >= _WORTH_TRYING * best):
        scores = votes.scores[index]
        maxima = np.argwhere((scores == maximum_filter(scores, 3)) & (scores >= _WORTH_TRYING * best))
        for peak in maxima[np.argsort(-scores[tuple(maxima.T)])[:_PEAKS]]:
            found.append(votes.detection(int(index), peak, mean_shape))
    return sorted(found, key=lambda each: -each.score)


def _in_rounds(detections: Sequence[Detection], most: int) -> Iterator[list[Detection]]:
    """The best with its near rivals, and then the next `most` distinct ones. A hopeless best comes alone."""
    if detections[0].score < _HOPELESS:
        yield [detections[0]]
        return
    kept = distinct_poses(detections, _APART, 10 * most)
    best = kept[0]
    first = [each for each in kept[: most - 1] if each.score >= _RIVAL * best.score] or [best]
    reach = _ELSEWHERE * np.ptp(best.points, axis=0).mean()
    for each in kept:
        centres = [other.pose[:2, 2] for other in first]
        if each.score >= _SECOND_OBJECT * best.score and cdist([each.pose[:2, 2]], centres).min() > reach:
            first.append(each)
            break
    yield first
    if rest := [each for each in kept if not any(each is other for other in first)][:most]:
        yield rest


@kernel
def _count_votes(maps: np.ndarray, offsets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each pose's `offsets` (poses, parts, 2) and each place, the weighted sum of the parts' maps there."""
    _, rows, columns = maps.shape
    votes = np.full((len(offsets), rows, columns), _OUTSIDE, np.float32)
    for pose in range(len(offsets)):
        for part in range(len(weights)):
            down = offsets[pose, part, 0]
            across = offsets[pose, part, 1]
            first = max(0, -across)
            last = min(columns, columns - across)
            for row in range(max(0, -down), min(rows, rows - down) if first < last else 0):
                target = votes[pose, row, first:last]
                source = maps[part, row + down, first + across : last + across]
                for column in range(len(target)):
                    target[column] += weights[part] * (source[column] - np.float32(_OUTSIDE))
    return votes

"""The default locator: parts of the object, recognised at any turn, vote for its pose (Ballard, 1981)."""

from collections.abc import Iterator, Sequence
from itertools import product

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
from workbench_builtins.heatmaps.parts import PartDetector
from workbench_builtins.locators.histogram_template import HistogramTemplate
from workbench_builtins.locators.scanning import distinct

_TURNS = np.deg2rad(np.arange(0, 360, 15))
_SCALES = 1.15 ** np.arange(-3, 4)  # about the size that an image is encoded for
_UNUSUAL_SCALE_COST = 0.3  # of score, for each squared log factor
_LARGEST = 128  # pixels across the object in a view of the part detector
_FINER = 2  # votes are counted on a grid this much finer than the cells
_OUTSIDE = 0.25  # what a part beyond the image counts, between background's 0 and a part's 1
_HANDICAP = 0.6  # of score, for each unit of a hand's handicap in mismatch
_PEAKS = 3  # that are kept at each pose
_RIVAL = 0.88  # of the best score: a pose this good is fitted at once,
_SECOND_OBJECT = 0.8  # and so is this good a place elsewhere
_WORTH_TRYING = 0.6  # and one this good if those fail
_APART = 0.2  # of the object's size: nearer starts lead the network to the same fit
_ELSEWHERE = 0.7  # of the object's size, between centres
_SAME_SIZE = 1.4  # the factor within which one encoding serves
_OTHER_SIZES = (0.5, 2.0)  # of the usual, which are tried last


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
        # Another camera keeps the object's share of the image; another cropping keeps its size.
        by_share = np.sqrt(arrays["shares"].prod() * image.shape[0] * image.shape[1])
        by_size = np.sqrt(arrays["sizes"].prod())
        tried: list[float] = []
        for size in (by_size, by_share, *(by_size * factor for factor in _OTHER_SIZES)):
            if parts.can_see(size, image.shape) and all(
                max(size / each, each / size) > _SAME_SIZE for each in tried
            ):
                detections = _vote(parts, image.network, image, size, mean_shape, hands)
                yield from _in_rounds(detections, self.candidates)
                tried.append(size)
            if size == by_share:
                yield next(scans)


def _vote(
    parts: PartDetector,
    network: Network,
    image: PreparedImage,
    size: float,
    mean_shape: np.ndarray,
    hands: Hands,
) -> list[Detection]:
    """The peaks of the votes over all poses near `size` pixels, best first."""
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
    factors = [
        (1 - _UNUSUAL_SCALE_COST * np.log(scale) ** 2) * (1 - _HANDICAP * hands.handicap(hand))
        for hand, scale, _ in choices
    ]
    votes *= np.array(factors, np.float32)[:, None, None]
    best = votes.max()
    found = []
    for index in np.flatnonzero(votes.max(axis=(1, 2)) >= _WORTH_TRYING * best):
        scores = votes[index]
        maxima = np.argwhere((scores == maximum_filter(scores, 3)) & (scores >= _WORTH_TRYING * best))
        for peak in maxima[np.argsort(-scores[tuple(maxima.T)])[:_PEAKS]]:
            pose = to_image @ make_pose(shift=peak) @ poses[index]
            found.append(Detection(transform(pose, mean_shape), pose, float(scores[tuple(peak)])))
    return sorted(found, key=lambda each: -each.score)


def _in_rounds(detections: Sequence[Detection], most: int) -> Iterator[list[Detection]]:
    """The best with its near rivals, and then the next `most` distinct ones."""
    kept: list[Detection] = []
    for each in detections:
        if all(
            each.mirrored != other.mirrored or distinct(each.points, other.points, _APART) for other in kept
        ):
            kept.append(each)
        if len(kept) == 10 * most:
            break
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

"""Telling from landmarks alone which shapes are mirror images, such as left wings among right ones.

There is one rule: two shapes are of opposite hands if reflecting one brings it clearly nearer to the other.
Shapes are arrays (count, n, 2), with NaN for the points that they lack.
"""

from collections.abc import Iterator

import numpy as np

from workbench.geometry.pose import as_complex, object_size, reflected
from workbench.geometry.procrustes import thinness

COMPARED = 24
"""How many shapes of a sample each one is compared with. More cost time and change no verdict."""

# Added to every distance, as a share of the object's size. Without it, two nearly symmetric shapes would be
# told apart by the noise in their points.
_SHAPE_NOISE = 0.02
# The log of the ratio of squared distances that counts as clear. With less, limbs that cross look mirrored.
_CLEARLY = 1.0
# Under this `thinness`, a shape that bends the other way is as near to the mirror image as a real one is.
_THIN = 0.12
_WIDENED = 0.3  # the `thinness` that thin shapes are stretched to, so that their width outweighs the noise
_ROUNDING = 1e-3  # a `thinness` that is not stretched further, as it may be nothing but rounding
_BEND_DEGREE = 3  # of the polynomial that straightens a thin shape: enough for a C or an S
# How many standard deviations each hand must lie from the midpoint between the two, in a large sample. One
# normal cloud that is cut at its middle, such as worms that bend either way, reaches 1.3.
_GAP = 2.5
_SMALL_SAMPLE = 5  # shapes: so few need twice that gap, since they often fall into two clumps by chance


def find_mirrored_shapes(shapes: np.ndarray) -> np.ndarray:
    """Which shapes (count,) are plainly mirror images of the majority.

    Thin shapes count only if they fall into two distinct hands, since they may just bend the other way.
    """
    if not are_thin(shapes):
        return _outvoted(shapes)
    for view in _widened_views(shapes):
        found = _outvoted(view)
        if found.any() and _has_gap(view, found):
            return found
    return np.zeros(len(shapes), bool)


def hands_are_distinct(shapes: np.ndarray, mirrored: np.ndarray) -> bool:
    """Whether a gap parts the `mirrored` shapes (count,) from the rest, rather than a range of bends joining them."""
    views = _widened_views(shapes) if are_thin(shapes) else [shapes]
    return any(_has_gap(view, mirrored) for view in views)


def is_mirror_image(points: np.ndarray, mean_shape: np.ndarray) -> bool | None:
    """Whether points (n, 2) are clearly the mean shape's mirror image; None if it is unclear."""
    if np.isfinite(points[:, 0]).sum() < 3 or thinness(mean_shape) < _THIN:
        return None
    agreement = hand_agreement(points[None], mean_shape[None]).item()
    return agreement < 0 if abs(agreement) > 1 else None


def hand_agreement(shapes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each pair (shapes, others): over 1 if they are clearly of one hand, and under −1 if clearly not."""
    as_given, turned_over = _distances(shapes, others)
    return np.log(turned_over / as_given) / _CLEARLY


def are_thin(shapes: np.ndarray) -> bool:
    """Whether most of the shapes lie so near a line that one alone does not show its hand."""
    return bool(np.median([thinness(shape[np.isfinite(shape[:, 0])]) for shape in shapes]) < _THIN)


def compared_among(count: int) -> np.ndarray:
    """The indices, spread evenly through a sample, of the shapes that each one is compared with."""
    return np.unique(np.linspace(0, count - 1, COMPARED).astype(int))


def minority_hand(agreement: np.ndarray) -> np.ndarray:
    """Which shapes (count,) clearly disagree with most of a sample.

    `agreement` (count, compared) is on the scale of `hand_agreement`, against the shapes of `compared_among`.
    """
    others = compared_among(len(agreement))
    agreement = agreement.copy()
    agreement[others, np.arange(len(others))] = 0  # no shape votes for itself
    # The leading eigenvector splits the compared shapes into the two groups that agree best.
    among = agreement[others]
    sides = np.where(np.linalg.eigh(among + among.T)[1][:, -1] < 0, -1, 1)
    votes = agreement @ sides / max(len(others) - 1, 1)
    if (np.sign(votes).sum() or votes[0]) < 0:
        votes = -votes
    return votes < -1


def _outvoted(shapes: np.ndarray) -> np.ndarray:
    return minority_hand(hand_agreement(shapes, shapes[compared_among(len(shapes))]))


def _has_gap(shapes: np.ndarray, mirrored: np.ndarray) -> bool:
    """Whether, once the `mirrored` are turned back, reflecting harms every shape by about as much."""
    turned = np.where(mirrored[:, None, None], reflected(shapes, True), shapes)
    compared = compared_among(len(shapes))
    as_given, turned_over = _distances(turned, turned[compared])
    harm = turned_over - as_given
    margins = harm.mean(axis=1, where=np.arange(len(shapes))[:, None] != compared)
    return bool(margins.mean() > _GAP * (1 + _SMALL_SAMPLE / len(shapes)) * margins.std())


def _widened_views(shapes: np.ndarray) -> Iterator[np.ndarray]:
    """Thin shapes stretched across their length: first with their bends taken out, and then with them kept.

    An outline shows its hand by which edge lies on which side, however it bends. A single row of points shows
    it only by its bend.
    """
    for degree in (_BEND_DEGREE, 1):
        straight = np.array([_straightened(shape, degree) for shape in shapes])
        width = np.sqrt(np.nanmean(np.square(straight[..., 1])))
        yield straight * (1, _WIDENED / max(width, _ROUNDING))


def _straightened(shape: np.ndarray, degree: int) -> np.ndarray:
    """A shape (n, 2) as distances along and across a polynomial through it, in standard deviations of its length."""
    known = np.isfinite(shape[:, 0])
    points = as_complex(shape[known] - shape[known].mean(axis=0))
    points = points * np.exp(-0.5j * np.angle(points @ points))
    points /= points.real.std() or 1
    powers = np.vander(points.real, degree + 1)
    straight = np.full(shape.shape, np.nan)
    straight[known, 0] = points.real
    straight[known, 1] = points.imag - powers @ np.linalg.lstsq(powers, points.imag)[0]
    return straight


def _distances(shapes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Mean squared distances (2, shapes, others) after alignment: of the shapes as given, and of their mirror images.

    They are in object sizes, on the points that both have. Every fit from a start asks for one, so all the sums
    over shared points are matrix products.
    """
    first, second = as_complex(shapes), as_complex(others).T
    has_first, has_second = np.isfinite(first), np.isfinite(second)
    first, second = np.where(has_first, first, 0), np.where(has_second, second, 0)
    counts = np.maximum(has_first @ has_second.astype(float), 1)
    first_sums, second_sums = first @ has_second, has_first @ second
    first_lengths = np.abs(first) ** 2 @ has_second - np.abs(first_sums) ** 2 / counts
    second_lengths = has_first @ np.abs(second) ** 2 - np.abs(second_sums) ** 2 / counts
    # A shape's mirror image is its complex conjugate.
    products = np.array([first.conj(), first]) @ second
    products -= np.array([first_sums.conj(), first_sums]) * (second_sums / counts)
    overlap = np.abs(products) ** 2 / (np.abs(first_lengths) + 1e-12)
    sizes = np.array([object_size(each) for each in others])
    return np.maximum(second_lengths - overlap, 0) / (counts * sizes**2) + _SHAPE_NOISE**2

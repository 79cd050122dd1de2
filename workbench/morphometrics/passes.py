"""Two passes over the same specimens: pairing them, and measuring how well they agree."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from os.path import abspath
from pathlib import PurePosixPath

import numpy as np

from workbench.data.example import Example, Key
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.mirror_images import hand_agreement
from workbench.morphometrics.alignment import Alignment
from workbench.morphometrics.anova import BATCH_VALUES, TIE, Term
from workbench.morphometrics.splines import with_gaps_estimated
from workbench.morphometrics.superimposition import centroid_sizes, mirror_images
from workbench.morphometrics.traces import onto_curves
from workbench.morphometrics.units import PIXELS, Lengths, square_points

# On one photograph, alignment takes away only a small part of the distance between two passes.
OTHER_PHOTOGRAPHS = 5.0
ROUNDING = 1e-6  # of centroid size


def as_pass_of(first: ImageSet, second: ImageSet) -> ImageSet:
    """Those of `second`'s examples that are also in `first`, under `first`'s keys, landmarks and scales."""
    if not {*first.scheme.names} <= {*second.scheme.names}:
        second = onto_curves(second, first.scheme)
    order = _landmark_order(first, second)
    identities: list[Callable[[ImageSet, Key], Hashable]] = [
        lambda images, key: key._replace(image=abspath(images.path(key))),  # noqa: PTH100 (it may not exist)
        lambda images, key: key,  # a copy of the folder
        lambda images, key: key._replace(image=PurePosixPath(key.image).name),
    ]
    for identity in identities:
        own = _by_unique(first, identity)
        other = _by_unique(second, identity)
        twins = [_like(own[each], other[each].rearranged(order)) for each in own if each in other]
        if twins:  # a looser match could only add different images that share a name
            return replace(first, examples=tuple(twins), name=second.name)
    raise WorkbenchError(f"{first.name} and {second.name} have no image in common.")


def _by_unique(images: ImageSet, identity: Callable[[ImageSet, Key], Hashable]) -> dict[Hashable, Example]:
    names = [identity(images, example.key) for example in images]
    counts = Counter(names)
    return {name: example for name, example in zip(names, images, strict=True) if counts[name] == 1}


def _landmark_order(first: ImageSet, second: ImageSet) -> np.ndarray:
    """Where the first's landmarks stand in the second: by name, or by position if either only has numbers."""
    order = first.scheme.positions_in(second.scheme)
    if (order >= 0).all():
        return order
    numbered = Scheme.numbered(len(order)).names
    if len(second.scheme) == len(order) and numbered in (first.scheme.names, second.scheme.names):
        return np.arange(len(order))
    lacking = first.scheme.names[int(order.argmin())]
    raise WorkbenchError(f"{second.name} lacks the landmark '{lacking}' of {first.name}.")


def _like(first: Example, second: Example) -> Example:
    """The second pass of a specimen. What it does not say of the image, the first pass does."""
    if second.pixel_size is None:
        second = replace(second, scale=first.scale, unit=first.unit, aspect=first.aspect)
    flipped = (
        second.mirrored != first.mirrored
        and hand_agreement(second.points[None], first.points[None]).item() < -1
    )
    return replace(second, key=first.key, labels=first.labels, mirrored=first.mirrored != flipped)


@dataclass(frozen=True)
class Agreement:
    """A Procrustes ANOVA of two passes (Fruciano, 2016)."""

    terms: list[Term]  # specimen, pass (the bias) and residual
    repeatability: float  # the share of variance that is between specimens; bias counts against it
    bias: float  # the distance between the two passes' means
    variance_kept: float  # the second pass's variance over the first's

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray, permutations: int = 999, seed: int = 0) -> "Agreement":
        """From each pass's rows (specimens, variables), aligned together and in the same order."""
        count = len(first)
        differences = second - first
        between = 2 * count * float(((first + second) / 2).var(axis=0).sum())
        bias = float(np.linalg.norm(differences.mean(axis=0)))
        systematic = count * bias**2 / 2
        random = count * float(differences.var(axis=0).sum()) / 2
        total = (between + systematic + random) or np.nan
        between_ms = between / (count - 1)
        within_ms = (systematic + random) / count
        random_ms = random / (count - 1)
        error_ms = random_ms or np.nan
        p = _p_of_bias(differences, permutations, seed)
        return cls(
            terms=[
                Term("specimen", count - 1, between, between_ms, between / total, between_ms / error_ms),
                Term("pass", 1, systematic, systematic, systematic / total, systematic / error_ms, p),
                Term("residual", count - 1, random, random_ms, random / total),
            ],
            repeatability=float(
                np.maximum(0, (between_ms - within_ms) / ((between_ms + within_ms) or np.nan))
            ),
            bias=bias,
            variance_kept=float(second.var(axis=0).sum() / (first.var(axis=0).sum() or np.nan)),
        )


def _p_of_bias(differences: np.ndarray, permutations: int, seed: int) -> float:
    """How often the mean difference is as long when each specimen's two passes are exchanged at random."""
    rng = np.random.default_rng(seed)
    observed = np.linalg.norm(differences.sum(axis=0))
    batch = max(1, BATCH_VALUES // max(differences.shape))
    as_large = 0
    for done in range(0, permutations, batch):
        signs = rng.choice([-1.0, 1.0], (min(batch, permutations - done), len(differences)))
        as_large += int((np.linalg.norm(signs @ differences, axis=1) >= observed * (1 - TIE)).sum())
    return (as_large + 1) / (permutations + 1)


@dataclass(frozen=True)
class LandmarkErrors:
    """For each landmark, over the specimens that have it in both passes. Lengths are in `unit`."""

    counts: np.ndarray
    on_image: np.ndarray  # the mean distance between the two passes' points
    aligned: np.ndarray  # the same after superimposition, which spreads one point's error over the rest
    bias: np.ndarray  # the length of the mean difference after superimposition
    variance_kept: np.ndarray
    unit: str
    notes: list[str]


def landmark_errors(both: Alignment) -> LandmarkErrors:
    """From the alignment of the first pass's specimens followed by the second's, in the same order."""
    examples = both.specimens.examples
    points = square_points(examples)[:, both.scheme.positions_in(both.specimens.scheme)]
    lengths = Lengths.of(examples)
    factors = lengths.factors[: len(examples) // 2, None]
    sizes = both.sizes[: len(factors), None]
    notes = []
    if np.isnan(factors).any():
        # Every specimen has an error in pixels, and the point is to use them all.
        notes.append("Not every specimen has a scale in one unit, so errors are in pixels.")
        lengths = Lengths(np.ones(len(examples)), PIXELS)
        factors = np.ones_like(factors)
        sizes = centroid_sizes(with_gaps_estimated(mirror_images(points, both.reflected)))[
            : len(factors), None
        ]
    unseen = np.logical_or(*np.split(both.estimated, 2))
    first, second = (np.ma.array(each, mask=np.dstack([unseen, unseen])) for each in np.split(both.shapes, 2))
    differences = (second - first) * sizes[..., None]
    on_image = np.ma.array(np.linalg.norm(np.subtract(*np.split(points, 2)), axis=2) * factors, mask=unseen)
    aligned = _lengths(differences)
    if np.ma.median(on_image) > OTHER_PHOTOGRAPHS * np.ma.median(aligned) + ROUNDING * sizes.mean():
        notes.append(
            "The passes differ far more in position than in shape. If they are of different photographs, read error_aligned."
        )
    return LandmarkErrors(
        counts=(~unseen).sum(axis=0),
        on_image=on_image.mean(axis=0).filled(np.nan),
        aligned=aligned.mean(axis=0).filled(np.nan),
        bias=_lengths(differences.mean(axis=0)).filled(np.nan),
        variance_kept=(second.var(axis=0).sum(axis=1) / first.var(axis=0).sum(axis=1)).filled(np.nan),
        unit=lengths.unit,
        notes=notes,
    )


def _lengths(offsets: np.ma.MaskedArray) -> np.ma.MaskedArray:
    return np.ma.sqrt((offsets**2).sum(axis=-1))

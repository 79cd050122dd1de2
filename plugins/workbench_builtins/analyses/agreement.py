"""How well two passes over the same specimens agree: in shape, in each landmark and in each measurement."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.api import Alignment, Term, permutation_test

# Passes whose points lie this many times further apart on the image than after alignment are probably of
# different photographs. On one photograph, alignment takes away only a small part of the distance.
OTHER_PHOTOGRAPHS = 5.0
ROUNDING = 1e-6  # a share of centroid size
LIMITS = 1.96  # standard deviations, within which 95% of normal differences lie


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
        test = paired_test(differences, permutations, seed)
        return cls(
            terms=[
                Term("specimen", count - 1, between, between_ms, between / total, between_ms / error_ms),
                Term("pass", 1, systematic, systematic, systematic / total, systematic / error_ms, *test),
                Term("residual", count - 1, random, random_ms, random / total),
            ],
            repeatability=float(
                np.maximum(0, (between_ms - within_ms) / ((between_ms + within_ms) or np.nan))
            ),
            bias=bias,
            variance_kept=float(second.var(axis=0).sum() / (first.var(axis=0).sum() or np.nan)),
        )


def paired_test(differences: np.ndarray, permutations: int, seed: int) -> tuple[float, float]:
    """The p and Z of paired differences (pairs, variables) having a mean, by exchanging each pair at random."""
    count = len(differences)

    def squared_sum(orders: np.ndarray) -> np.ndarray:
        # Of two places in a random order, each is as likely to come first. In the natural order, the first does.
        signs = np.sign(orders[:, count:] - orders[:, :count])
        return np.square(signs @ differences).sum(axis=1)

    test = permutation_test(squared_sum, 2 * count, permutations, seed, differences.shape[1])
    return test.p, test.z


class MeasurementAgreement(NamedTuple):
    """How one measurement agrees between two passes. Differences are the second less the first."""

    specimens: int
    icc: float = np.nan  # for absolute agreement of single measurements: ICC(A,1) of McGraw and Wong (1996)
    icc_low: float = np.nan  # its 95% confidence interval
    icc_high: float = np.nan
    bias: float = np.nan  # the mean difference
    limit_low: float = np.nan  # the limits of agreement, between which 95% of differences lie
    limit_high: float = np.nan

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray) -> "MeasurementAgreement":
        """From each pass's values (specimens,), over the specimens that have both."""
        known = np.isfinite(first + second)
        count = int(known.sum())
        if count < 2:
            return cls(count)
        differences = (second - first)[known]
        bias = differences.mean()
        reach = LIMITS * differences.std(ddof=1)
        between = (first + second)[known].var(ddof=1) / 2
        icc = _icc(count, between, count * bias**2 / 2, differences.var(ddof=1) / 2)
        return cls(count, *icc, bias, bias - reach, bias + reach)


def _icc(count: int, specimens: float, passes: float, error: float) -> tuple[float, float, float]:
    """ICC(A,1) of two passes and the ends of its 95% interval, from the three mean squares."""
    from scipy.special import fdtri

    disagreement = 2 * passes + (count - 2) * error

    def icc_at(between: float) -> float:
        return float(count * (between - error) / (count * between + disagreement))

    with np.errstate(all="ignore"):  # passes that agree exactly have no interval
        icc = np.float64(icc_at(specimens))
        weight = 2 * icc / (count * (1 - icc))
        parts = np.array([weight * passes, (1 + (count - 1) * weight) * error])
        df = parts.sum() ** 2 / (parts**2 / (1, count - 1)).sum()  # by Satterthwaite's approximation
        low = icc_at(specimens / fdtri(count - 1, df, 0.975))
        return float(icc), low, icc_at(specimens * fdtri(df, count - 1, 0.975))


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

    @classmethod
    def of(cls, both: Alignment) -> "LandmarkErrors":
        """From the alignment of the first pass's specimens followed by the second's, in the same order."""
        specimens = both.specimens
        points = specimens.points[:, both.scheme.positions_in(specimens.scheme)]
        factors = np.split(specimens.lengths.factors, 2)[0][:, None]
        unit = specimens.lengths.unit
        notes = []
        if np.isnan(factors).any():
            notes.append("Not every specimen has a scale in one unit, so errors are in pixels.")
            factors = np.ones_like(factors)
            unit = "px"
        sizes = both.pixel_sizes[: len(factors), None] * factors
        unseen = np.logical_or(*np.split(both.estimated, 2))
        mask = np.dstack([unseen, unseen])
        first, second = (np.ma.array(each, mask=mask) for each in np.split(both.shapes, 2))
        differences = (second - first) * sizes[..., None]
        on_image = np.ma.array(
            np.linalg.norm(np.subtract(*np.split(points, 2)), axis=2) * factors, mask=unseen
        )
        aligned = _lengths(differences)
        if np.ma.median(on_image) > OTHER_PHOTOGRAPHS * np.ma.median(aligned) + ROUNDING * sizes.mean():
            notes.append(
                "The passes differ far more in position than in shape. If they are of different photographs, only"
                " the column error_aligned has meaning."
            )
        return cls(
            counts=(~unseen).sum(axis=0),
            on_image=on_image.mean(axis=0).filled(np.nan),
            aligned=aligned.mean(axis=0).filled(np.nan),
            bias=_lengths(differences.mean(axis=0)).filled(np.nan),
            variance_kept=(second.var(axis=0).sum(axis=1) / first.var(axis=0).sum(axis=1)).filled(np.nan),
            unit=unit,
            notes=notes,
        )


def _lengths(offsets: np.ma.MaskedArray) -> np.ma.MaskedArray:
    return np.ma.sqrt((offsets**2).sum(axis=-1))

"""Permutation tests, with their effect sizes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from workbench.parallel import Progress, map_on_cores, silent

_TIE = 1e-9  # statistics this near are equal, as when a permutation only reorders the members of groups
_BATCH_VALUES = 1 << 19  # numbers that a thread holds at once: 4 MB
_POWERS = np.linspace(-2, 2, 40)[:, None]  # tried for the Box–Cox transformation; 0 is not among them
_ENOUGH = 5000  # permutations by which to choose among those


class Significance(NamedTuple):
    """The outcome of `permutation_test`."""

    observed: float
    p: float  # the share of arrangements, the observed one among them, whose statistic is at least as large
    z: float  # the effect size: how many standard deviations the observed statistic lies above the permuted ones
    permuted: np.ndarray  # (permutations,) the statistic of each random arrangement


def permutation_test(
    statistic: Callable[[np.ndarray], np.ndarray],
    count: int,
    permutations: int = 999,
    seed: int = 0,
    values_each: int = 1,
    progress: Progress = silent,
) -> Significance:
    """Test whether a positive statistic is larger than it is when `count` things are put in a random order.

    `statistic` takes orders (batch, count), each a permutation of 0 to count − 1, and gives a value for each.
    The observed value is that of the natural order. `values_each` is about how many numbers it holds for one
    order, which sets the size of a batch. Batches share the cores, and `seed` fixes the result.

    Returns the named tuple (observed, p, z, permuted).
    """
    batch = max(1, _BATCH_VALUES // max(values_each, count))

    def permuted(done: int) -> np.ndarray:
        progress(done / permutations, "permuting")
        rng = np.random.default_rng([seed, done])  # its own, so that the order of threads does not matter
        return statistic(
            rng.permuted(np.tile(np.arange(count), (min(batch, permutations - done), 1)), axis=1)
        )

    starts = range(0, permutations, batch)
    batches = map_on_cores(permuted, starts) if len(starts) > 1 else [permuted(0)]
    values = np.concatenate([statistic(np.arange(count)[None]), *batches])
    if np.isnan(values[0]):
        return Significance(np.nan, np.nan, np.nan, values[1:])
    p = float(np.mean(values >= values[0] * (1 - _TIE)))
    return Significance(float(values[0]), p, _effect_size(values), values[1:])


def _effect_size(values: np.ndarray) -> float:
    """The standard score of the first value, after the Box–Cox transformation that makes the rest most normal."""
    if not (np.isfinite(values).all() and np.ptp(values) > _TIE * values.max()):
        return np.nan
    logs = np.log(values.clip(min=_TIE * values.max()))
    sample = logs[1 : _ENOUGH + 1]
    logs = logs - sample.mean()
    # With the geometric mean at 1, the likeliest power is the one that leaves the least variance.
    power = _POWERS[(np.expm1(_POWERS * (sample - sample.mean())) / _POWERS).var(axis=1).argmin()]
    normal = np.expm1(power * logs) / power
    return float((normal[0] - normal.mean()) / normal.std())

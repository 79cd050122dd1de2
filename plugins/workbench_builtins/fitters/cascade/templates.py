"""How well descriptors correlate with their mean in training, which tells a found object from a lost one."""

from itertools import pairwise

import numpy as np

from workbench.api import kernel


def learn_templates(descriptors: np.ndarray, bounds: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Orthonormal rows (folds + 1, 3, length), without each fold and then from all.

    Two span what any image has: a constant and the `background`. The third is what is particular to
    these descriptors. Only their first `len(background)` entries are used; the last says if a row counts.
    """
    sums = np.array([descriptors[a:b, -1] @ descriptors[a:b, : len(background)] for a, b in pairwise(bounds)])
    total = sums.sum(axis=0)
    sums = np.vstack([total - sums if len(sums) > 1 else total, total])
    bases, factors = np.linalg.qr(np.stack(np.broadcast_arrays(np.float32(1), background, sums), axis=-1))
    return np.ascontiguousarray((bases * np.sign(factors[:, 2:, 2:])).transpose(0, 2, 1))


def correlate(descriptors: np.ndarray, templates: np.ndarray) -> np.ndarray:
    """The cosine (count,) between each descriptor (count, length) and its template, apart from what any image has."""
    if templates.shape[:2] != (len(descriptors), 3):
        raise ValueError("each descriptor needs its template")
    return _correlate(descriptors, templates)


@kernel
def _correlate(descriptors: np.ndarray, templates: np.ndarray) -> np.ndarray:
    out = np.empty(len(descriptors), np.float32)
    for n in range(len(out)):
        constant = background = own = total = np.float32(0)
        for i in range(min(templates.shape[2], descriptors.shape[1])):
            value = descriptors[n, i]
            constant += value * templates[n, 0, i]
            background += value * templates[n, 1, i]
            own += value * templates[n, 2, i]
            total += value * value
        out[n] = own / np.sqrt(abs(total - constant * constant - background * background) + 1e-3)
    return out

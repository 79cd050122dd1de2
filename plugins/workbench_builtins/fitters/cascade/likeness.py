"""Whether descriptors look as they did in training, which tells a found object from a lost one."""

import numpy as np


def learn_looks(descriptors: np.ndarray, bounds: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Orthonormal columns (folds + 1, length, 3), without each fold and then from all.

    Two span what any image has: a constant and the `background`. The third is what is particular to
    these descriptors. Only their first `len(background)` entries are used; the last says if a row counts.
    """
    sums = np.array(
        [
            descriptors[a:b, -1] @ descriptors[a:b, : len(background)]
            for a, b in zip(bounds, bounds[1:], strict=False)
        ]
    )
    sums = np.vstack([sums.sum(axis=0) - sums * (len(sums) > 1), sums.sum(axis=0)])
    looks, factors = np.linalg.qr(np.stack(np.broadcast_arrays(np.float32(1), background, sums), axis=-1))
    return looks * np.sign(factors[:, 2:, 2:])


def likeness(descriptors: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """The cosine between each descriptor (count, length) and its look, apart from what any image has."""
    descriptors = descriptors[:, : looks.shape[1]]
    parts = (descriptors[:, None] @ looks)[:, 0]
    rest = np.einsum("ij,ij->i", descriptors, descriptors) - parts[:, 0] ** 2 - parts[:, 1] ** 2
    return parts[:, 2] / np.sqrt(np.abs(rest) + 1e-3)

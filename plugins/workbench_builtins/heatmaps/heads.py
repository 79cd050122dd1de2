"""Linear maps from a cell's features to each landmark's heat and to the offset of the landmark from the cell."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from workbench.api import TrainingSet

_DIMENSIONS = 512  # that whitening keeps; more cost time and add only noise
_WHITENING_CELLS = 12_000  # are enough for a covariance
_TARGET_WIDTH = 0.35  # cells: the deviation of a heat map's true peak
_IN_VIEW = 0.2  # the share of a peak's mass under which the landmark is outside the view
_DECAY = 0.5  # of the weights, over the number of images; with less, a head learns its images by heart
_PEAK = 8.0  # the logit that the first guess gives a landmark's mean features
_NOWHERE = 6.0  # the logit that all cells together should stay under, where a landmark does not show
_ITERATIONS = 12  # of L-BFGS; on whitened features, later ones change no peak
_VOTING_WIDTH = 0.6  # cells: the deviation of the weights of those that learn a landmark's offset
_VOTING_REACH = 1.15  # cells: beyond it, an offset is no longer linear in the features


class Head(NamedTuple):
    """For m landmarks. The last row of each map is its constant. A model file uses these names."""

    heat: np.ndarray  # (d + 1, m)
    offsets: np.ndarray  # (d + 1, 2m)
    reach: np.ndarray  # (): the longest offset along an axis that it has learned

    def read(self, vectors: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's logit (m, cells) and its vote (m, cells, 2) for where each landmark is."""
        logits = vectors @ self.heat[:-1] + self.heat[-1]
        offsets = (vectors @ self.offsets[:-1] + self.offsets[-1]).reshape(len(cells), -1, 2)
        return logits.T, cells + np.clip(offsets, -self.reach, self.reach).swapaxes(0, 1)


class Whitening(NamedTuple):
    """Takes features to uncorrelated ones, on which a head learns quickly and leans on no one direction."""

    mean: np.ndarray  # (d,)
    basis: np.ndarray  # (d, kept)

    @classmethod
    def learn(cls, vectors: np.ndarray, floor: float = 0.3) -> "Whitening":
        """From features (..., d), with `floor` times the mean variance added to each, lest noise be magnified."""
        flat = vectors.reshape(-1, vectors.shape[-1])
        chosen = np.random.default_rng(0).permutation(len(flat))[:_WHITENING_CELLS]
        sample = flat[chosen].astype(np.float32)
        mean = sample.mean(axis=0)
        sample -= mean
        variances, directions = np.linalg.eigh(sample.T @ sample / len(sample))
        gains = (variances + floor * variances.mean() + 1e-9) ** -0.5
        gains = gains[-_DIMENSIONS:]
        gains /= np.sqrt((gains**2 * variances[-_DIMENSIONS:]).mean() + 1e-12)
        return cls(mean, (directions[:, -_DIMENSIONS:] * gains).astype(np.float32))

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        """The whitened features (..., kept)."""
        return (vectors.astype(np.float32) - self.mean) @ self.basis

    def absorbed(self, weights: np.ndarray) -> np.ndarray:
        """A map (kept + 1, outputs) of whitened features as one (d + 1, outputs) of plain features."""
        plain = self.basis @ weights[:-1]
        return np.vstack([plain, weights[-1] - self.mean @ plain]).astype(np.float32)


def learn_heads(
    examples: TrainingSet,
    vectors: np.ndarray,
    cells: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
) -> list[Head]:
    """A head for each row of `weights` (heads, views, m), which says how much each view's landmarks count.

    `vectors` (views, count, d) are the features of `cells` (views, count, 2), and `points` (views, m, 2) the
    landmarks, with NaN for those that do not show. Heads that leave some views out are learned along with the one
    that does not.
    """
    whitening = examples.remembered("whitening for heat maps", lambda: Whitening.learn(vectors))
    whitened = np.array(examples.map(whitening.apply, vectors))
    offsets = points[:, None].astype(np.float32) - cells[:, :, None]
    squares = np.nan_to_num(np.square(offsets).sum(axis=-1), nan=np.inf)

    def learn_offsets(landmark: int) -> np.ndarray:
        return _offset_maps(
            whitened, offsets[:, :, landmark], squares[:, :, landmark], weights[..., landmark]
        )

    heat = _heat_maps(examples, whitened, squares, weights.astype(np.float32))
    votes = np.concatenate(examples.map(learn_offsets, range(points.shape[1])), axis=-1)
    return [
        Head(whitening.absorbed(own_heat), whitening.absorbed(own_votes), np.array(_VOTING_REACH, np.float32))
        for own_heat, own_votes in zip(heat, votes, strict=True)
    ]


def _heat_maps(
    examples: TrainingSet, whitened: np.ndarray, squares: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Maps (heads, d + 1, m) whose softmax over each view's cells is nearest to a peak on the landmark.

    In a view that does not show the landmark, the softmax has one more choice, "nowhere", which is the right one.
    """
    from scipy.optimize import minimize  # slow to import, and only training needs it

    heads, views, landmarks = weights.shape
    length = whitened.shape[2]
    peaks = np.exp(-squares / np.float32(2 * _TARGET_WIDTH**2))
    masses = peaks.sum(axis=1)
    shown = masses > _IN_VIEW
    shares = np.where(shown, weights, 0)
    with_landmark = shares.sum(axis=1, keepdims=True) + np.float32(1e-9)
    shares /= with_landmark
    # However many the views without it are, together they count no more than those with it.
    absences = np.where(shown, 0, weights)
    absences /= np.maximum(with_landmark, absences.sum(axis=1, keepdims=True))
    nowhere = np.tile(np.where(shown, -np.inf, _NOWHERE), heads).astype(np.float32)
    decay = _DECAY / len(examples.images)
    at_peaks = (peaks / (masses[:, None] + np.float32(1e-9))).swapaxes(1, 2) @ whitened
    # Every head's landmarks are columns of one problem, so that a pass over the features serves them all.
    wanted = np.einsum("hvm,vmd->dhm", shares, at_peaks).reshape(length, -1)
    shares = (shares + absences).swapaxes(0, 1).reshape(views, -1)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        maps = flat.reshape(wanted.shape).astype(np.float32)

        def of_views(part: np.ndarray) -> tuple[float, np.ndarray]:
            features = whitened[part[0] : part[-1] + 1].reshape(-1, length)
            logits = (features @ maps).reshape(len(part), -1, maps.shape[1])
            highest = np.maximum(logits.max(axis=1), nowhere[part])
            logits -= highest[:, None]
            chances = np.exp(np.maximum(logits, -30, out=logits), out=logits)  # denormal numbers are slow
            totals = chances.sum(axis=1) + np.exp(nowhere[part] - highest)
            chances *= (shares[part] / totals)[:, None]
            entropy = ((np.log(totals) + highest) * shares[part]).sum()
            return float(entropy), features.T @ chances.reshape(len(features), -1)

        # A few views at a time stay in the processor's cache.
        entropies, slopes = zip(
            *examples.map(of_views, np.array_split(np.arange(views), -(-views // 4))), strict=True
        )
        value = sum(entropies) - np.vdot(wanted, maps) + decay / 2 * np.vdot(maps, maps)
        return float(value), (sum(slopes) - wanted + decay * maps).ravel().astype(np.float64)

    first = wanted * _PEAK / (np.square(wanted).sum(axis=0) + 1e-6)
    options = {"maxiter": _ITERATIONS, "maxfun": _ITERATIONS + 2}
    found = minimize(loss, first.ravel(), jac=True, method="L-BFGS-B", options=options).x
    maps = found.reshape(length, heads, landmarks).swapaxes(0, 1)
    return np.concatenate([maps, np.zeros((heads, 1, landmarks))], axis=1).astype(np.float32)


def _offset_maps(
    whitened: np.ndarray, offsets: np.ndarray, squares: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """One landmark's ridge maps (heads, d + 1, 2) from the features of the cells around it to its offset."""
    maps = np.zeros((len(weights), whitened.shape[2] + 1, 2), np.float32)
    for head, counts in enumerate(weights):
        near = np.nonzero((squares < _VOTING_REACH**2) & (counts[:, None] > 0))
        if not len(near[0]):
            continue
        shares = (np.exp(-squares[near] / (2 * _VOTING_WIDTH**2)) * counts[near[0]]).astype(np.float32)
        roots = np.sqrt(shares)[:, None]
        mean = shares @ whitened[near] / shares.sum()
        inputs = (whitened[near] - mean) * roots
        # There are usually fewer samples than features, so the dual form is the smaller.
        gram = inputs @ inputs.T
        gram[np.diag_indices_from(gram)] += gram.diagonal().mean() + 1e-6
        maps[head, :-1] = inputs.T @ cho_solve(cho_factor(gram), offsets[near] * roots)
        maps[head, -1] = -mean @ maps[head, :-1]
    return maps

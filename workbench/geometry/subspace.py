"""Linear-Gaussian subspaces, which model shapes and textures alike (Tipping and Bishop, 1999)."""

from dataclasses import dataclass

import numpy as np

_EXACT_UP_TO = 800  # samples; beyond it the cubic cost of an exact spectrum would dominate training
_SKETCH_MODES = 320  # what a larger set is sketched with: a little over the 300 that a mixture clusters in
# Measurements that a texture is taken to hold; with more, priors and pins count less.
_INDEPENDENT_SAMPLES = 40
# A variance under this share of the mean's squared length is rounding, as among identical samples.
_ROUNDING_SHARE = 1e-10
# The noise is never zero, as likelihoods divide by it: at least this share of a dimension's mean variance.
_LEAST_NOISE_SHARE = 1e-9
_TINY = 1e-12


@dataclass(frozen=True)
class Subspace:
    """A Gaussian with `variances` along the orthonormal rows of `basis`, and `noise` along all else."""

    mean: np.ndarray  # (dimensions,)
    basis: np.ndarray  # (modes, dimensions)
    variances: np.ndarray  # (modes,)
    noise: float  # the variance of each direction outside the basis
    weight: float = 1.0  # its share of a mixture

    @property
    def effective_noise(self) -> float:
        """The noise to weigh a texture's residual by, against priors and pins.

        Residuals come in patches, so a texture holds far fewer independent measurements than pixels.
        """
        return self.noise * max(1.0, len(self.mean) / _INDEPENDENT_SAMPLES)

    def project(self, samples: np.ndarray) -> np.ndarray:
        """The parameters (..., modes) that best rebuild samples (..., dimensions)."""
        return (samples - self.mean) @ self.basis.T

    def rebuild(self, parameters: np.ndarray) -> np.ndarray:
        """The samples (..., dimensions) that parameters (..., modes) stand for."""
        return self.mean + parameters.astype(self.basis.dtype) @ self.basis

    def residual(self, samples: np.ndarray) -> np.ndarray:
        """The part (..., dimensions) of each sample that the modes cannot rebuild."""
        return samples - self.rebuild(self.project(samples))

    def log_likelihood(self, samples: np.ndarray) -> np.ndarray:
        """The log of weight × density (...,) at samples (..., dimensions).

        Every normalising term is kept, so that the components of a mixture can be compared.
        """
        modes, dimensions = self.basis.shape
        centred = samples - self.mean
        # Squared distances from the mean: along each mode, and in all other directions together.
        inside = np.square(centred @ self.basis.T, dtype=np.float64)
        whole = np.square(centred, dtype=np.float64).sum(axis=-1)
        outside = np.maximum(whole - inside.sum(axis=-1), 0)
        squared_mahalanobis = (inside / self.variances).sum(axis=-1) + outside / self.noise
        log_determinant = np.log(self.variances).sum() + (dimensions - modes) * np.log(self.noise)
        log_density = -(squared_mahalanobis + log_determinant + dimensions * np.log(2 * np.pi)) / 2
        return np.log(self.weight) + log_density

    def explained(self) -> np.ndarray:
        """Each mode's share (modes,) of all variance, the noise included."""
        modes, dimensions = self.basis.shape
        return self.variances / (self.variances.sum() + self.noise * (dimensions - modes))


def principal_subspace(
    samples: np.ndarray,
    weights: np.ndarray | None = None,
    modes: int | None = None,
    variance: float = 1.0,
    minor: int = 0,
) -> Subspace:
    """Probabilistic PCA of samples (count, dimensions), with `weights` (count,) or all alike.

    Keeps at most `modes` modes, no more than explain the share `variance`, and no more than the data
    has. `minor` adds that many of the weakest modes.
    """
    count, dimensions = samples.shape
    shares = np.full(count, 1 / count) if weights is None else weights / weights.sum()
    mean = shares.astype(samples.dtype) @ samples
    # Scaled so that `centred.T @ centred` is the weighted covariance.
    centred = (samples - mean) * np.sqrt(shares, dtype=samples.dtype)[:, None]
    total_variance = float(np.einsum("ij,ij->i", centred, centred).sum(dtype=np.float64))
    variances, left_vectors = _spectrum(centred, floor=_ROUNDING_SHARE * float(mean @ mean))
    rank = len(variances)

    enough = int(np.searchsorted(np.cumsum(variances), variance * total_variance)) + 1
    major = min(rank, enough, modes or rank)
    first_minor = max(major, rank - minor)
    kept = np.r_[:major, first_minor:rank]
    # Each mode is a weighted sum of the samples, as in eigenfaces (Turk and Pentland, 1991).
    basis = (left_vectors[:, kept] / np.sqrt(variances[kept])).T.astype(samples.dtype) @ centred

    unexplained = total_variance - variances[kept].sum()
    if count > 1 and rank == count - 1:
        # Few samples explain themselves perfectly. How far each lies from the span of the others
        # says what a new one would leave unexplained.
        inverse_gram_diagonal = (left_vectors**2 / variances).sum(axis=1)
        left_out_distances = 1 / np.maximum(inverse_gram_diagonal, _TINY)
        unexplained = max(unexplained, left_out_distances.sum())
    other_dimensions = max(dimensions - len(kept), 1)
    noise = max(unexplained / other_dimensions, _LEAST_NOISE_SHARE * total_variance / dimensions, _TINY)
    return Subspace(mean, basis, np.maximum(variances[kept], noise), float(noise))


def _spectrum(centred: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Squared singular values (rank,) above `floor`, largest first, and left singular vectors (count, rank).

    They come from the Gram matrix of the samples, since there are far fewer samples than pixels.
    """
    count, dimensions = centred.shape
    if count <= _EXACT_UP_TO:
        values, vectors = np.linalg.eigh((centred @ centred.T).astype(np.float64))
    else:
        # A randomised range finder with one power iteration (Halko, Martinsson and Tropp, 2011)
        # keeps the cost linear in the count.
        probes = np.random.default_rng(0).standard_normal((dimensions, _SKETCH_MODES))
        span = np.linalg.qr(centred @ probes[:, :dimensions].astype(centred.dtype)).Q
        span = np.linalg.qr(centred @ (centred.T @ span)).Q
        sketch = span.T @ centred
        values, vectors = np.linalg.eigh((sketch @ sketch.T).astype(np.float64))
        vectors = span @ vectors
    # Rounding in the Gram matrix leaves false eigenvalues of some tens of epsilons of the largest.
    rounding = values[-1] * 10 * np.finfo(centred.dtype).eps ** 0.9
    real = values > max(rounding, floor)
    return values[real][::-1], vectors[:, real][:, ::-1]

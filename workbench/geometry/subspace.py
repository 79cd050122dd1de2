"""Linear-Gaussian subspaces, which model shapes and textures alike (Tipping and Bishop, 1999)."""

from dataclasses import dataclass

import numpy as np

_EXACT_UP_TO = 800  # samples; beyond it the cubic cost of an exact spectrum would dominate training
_SKETCH_MODES = 320
_INDEPENDENT_SAMPLES = 40


@dataclass(frozen=True)
class Subspace:
    """A Gaussian with `variances` along the orthonormal rows of `basis`, and `noise` along all else."""

    mean: np.ndarray  # (dimensions,)
    basis: np.ndarray  # (modes, dimensions)
    variances: np.ndarray  # (modes,)
    noise: float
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
        return self.mean + parameters.astype(self.basis.dtype) @ self.basis

    def residual(self, samples: np.ndarray) -> np.ndarray:
        return samples - self.rebuild(self.project(samples))

    def log_likelihood(self, samples: np.ndarray) -> np.ndarray:
        """The log of weight × density, with every normalising term, so that components compare."""
        centred = samples - self.mean
        inside = np.square(centred @ self.basis.T, dtype=np.float64)
        outside = np.maximum(np.square(centred, dtype=np.float64).sum(axis=-1) - inside.sum(axis=-1), 0)
        modes, dimensions = self.basis.shape
        log_volume = np.log(self.variances).sum() + (dimensions - modes) * np.log(self.noise)
        distance = (inside / self.variances).sum(axis=-1) + outside / self.noise
        return np.log(self.weight) - (distance + log_volume + dimensions * np.log(2 * np.pi)) / 2

    def explained(self) -> np.ndarray:
        """Each mode's share of all variance."""
        modes, dimensions = self.basis.shape
        return self.variances / (self.variances.sum() + self.noise * (dimensions - modes))


def principal_subspace(
    samples: np.ndarray,
    weights: np.ndarray | None = None,
    modes: int | None = None,
    variance: float = 1.0,
    minor: int = 0,
) -> Subspace:
    """Probabilistic PCA of weighted samples (count, dimensions).

    Keeps at most `modes` modes, no more than explain the share `variance`, and no more than the data
    has. `minor` adds that many of the weakest modes.
    """
    shares = np.full(len(samples), 1 / len(samples)) if weights is None else weights / weights.sum()
    mean = shares.astype(samples.dtype) @ samples
    centred = (samples - mean) * np.sqrt(shares, dtype=samples.dtype)[:, None]
    total = float(np.einsum("ij,ij->i", centred, centred).sum(dtype=np.float64))
    variances, loadings = _spectrum(centred, floor=1e-10 * float(mean @ mean))
    rank, dimensions = len(variances), samples.shape[1]

    major = min(rank, int(np.searchsorted(np.cumsum(variances), variance * total)) + 1, modes or rank)
    kept = np.r_[:major, max(major, rank - minor) : rank]
    basis = (loadings[:, kept] / np.sqrt(variances[kept])).T.astype(samples.dtype) @ centred

    left_over = total - variances[kept].sum()
    if rank == len(samples) - 1 > 0:
        # Few samples explain themselves perfectly. How far each lies from the span of the others
        # says what a new one would leave unexplained.
        left_over = max(left_over, (1 / np.maximum((loadings**2 / variances).sum(axis=1), 1e-12)).sum())
    noise = max(left_over / max(dimensions - len(kept), 1), 1e-9 * total / dimensions, 1e-12)
    return Subspace(mean, basis, np.maximum(variances[kept], noise), float(noise))


def _spectrum(centred: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Squared singular values, largest first and without the null ones, and the left singular vectors."""
    if len(centred) <= _EXACT_UP_TO:
        values, vectors = np.linalg.eigh((centred @ centred.T).astype(np.float64))
    else:
        # A randomised range finder (Halko, Martinsson and Tropp, 2011) keeps the cost linear.
        probes = np.random.default_rng(0).standard_normal((centred.shape[1], _SKETCH_MODES))
        span = np.linalg.qr(centred @ probes[:, : centred.shape[1]].astype(centred.dtype))[0]
        span = np.linalg.qr(centred @ (centred.T @ span))[0]
        small = span.T @ centred
        values, vectors = np.linalg.eigh((small @ small.T).astype(np.float64))
        vectors = span @ vectors
    real = values > max(values[-1] * 10 * np.finfo(centred.dtype).eps ** 0.9, floor)
    return values[real][::-1], vectors[:, real][:, ::-1]

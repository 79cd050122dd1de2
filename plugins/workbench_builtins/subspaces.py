"""PCA and mixtures of probabilistic PCA, as shape models and as texture models."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field
from scipy.cluster.vq import kmeans, vq
from scipy.special import logsumexp

from workbench.api import ShapeModel, Subspace, SubspaceModel, TextureModel, principal_subspace


class _Pca(SubspaceModel):
    name = "pca"
    modes: int = Field(30, ge=1, le=1000, description="The most modes that a component has.")
    variance: float = Field(
        1.0, gt=0, le=1, description="Keep no more modes than explain this share of variance."
    )
    minor: int = Field(0, ge=0, le=1000, description="Add this many of the weakest modes.")

    def learn(self, samples: np.ndarray, weights: np.ndarray) -> Subspace:
        return principal_subspace(samples, weights, self.modes, self.variance, self.minor)


class _Mixture(_Pca):
    """EM only clusters. Each component is then learned from whole samples, which restates its noise
    per dimension with the discarded variance included."""

    name = "mppca"
    components: int = Field(2, ge=1, le=50, description="The number of components, K.")
    reduction: int = Field(300, ge=2, le=2000, description="The dimensions that EM works in.")
    iterations: int = Field(100, ge=1, le=1000, description="The most iterations of EM.")

    def cluster(self, samples: np.ndarray, seed: int) -> np.ndarray:
        components = min(self.components, len(samples) // 2)
        if components <= 1:
            return super().cluster(samples, seed)
        reduced = principal_subspace(samples, modes=self.reduction).project(samples).astype(np.float64)
        if not reduced.size:
            return super().cluster(samples, seed)
        centres = kmeans(reduced, components, iter=10, rng=np.random.default_rng(seed))[0]
        memberships = np.eye(len(centres))[vq(reduced, centres)[0]]
        # With as many modes as images a component explains its first members perfectly, and none ever moves.
        modes = min(self.modes, len(samples) // (4 * components), reduced.shape[1] - 1)
        rounds, previous = expectation_maximisation(reduced, memberships, modes), -np.inf
        for _ in range(self.iterations):
            memberships, likelihood = next(rounds)
            if likelihood - previous < 1e-6 * len(samples):
                break
            previous = likelihood
        return memberships


def expectation_maximisation(
    samples: np.ndarray, memberships: np.ndarray, modes: int
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield memberships (count, K) and the log-likelihood, forever (Tipping and Bishop, 1999)."""
    least_noise = 0.01 * samples.var(axis=0).mean()  # keeps a component from collapsing on a few samples
    while True:
        components = [_maximise(samples, each + 1e-12, modes, least_noise) for each in memberships.T]
        joint = np.column_stack([each.log_likelihood(samples) for each in components])
        marginal = logsumexp(joint, axis=1, keepdims=True)
        memberships = np.exp(joint - marginal)
        yield memberships, float(marginal.sum())


def _maximise(samples: np.ndarray, weights: np.ndarray, modes: int, least_noise: float) -> Subspace:
    mean = weights @ samples / weights.sum()
    values, vectors = np.linalg.eigh((samples - mean).T * weights @ (samples - mean) / weights.sum())
    values, vectors = values[::-1], vectors.T[::-1]
    noise = max(float(values[modes:].mean()), least_noise)
    return Subspace(mean, vectors[:modes], np.maximum(values[:modes], noise), noise, float(weights.mean()))


class PcaShape(_Pca, ShapeModel):
    """Principal components of the aligned shapes: a point distribution model."""


class PcaTexture(_Pca, TextureModel):
    """Probabilistic PCA of the shape-free textures."""


class MixtureShape(_Mixture, PcaShape):
    """A mixture of probabilistic PCA over shapes; the likeliest component is the search's prior."""


class MixtureTexture(_Mixture, PcaTexture):
    """A mixture of probabilistic PCA over textures (van der Maaten and Hendriks)."""

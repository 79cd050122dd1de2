"""PCA and mixtures of probabilistic PCA, as shape models and as texture models."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field
from scipy.special import logsumexp

from workbench.api import ShapeModel, Subspace, SubspaceModel, TextureModel, principal_subspace

_KMEANS_RESTARTS = 10  # EM only refines its start, so it gets the best of several
_LEAST_MEMBERS = 2  # samples for each component, since one alone has no variance
# With as many modes as members a component explains its first members perfectly, and none ever moves.
_MEMBERS_PER_MODE = 4
_CONVERGED = 1e-6  # EM stops when a sample's log-likelihood gains less than this, on average
# The least noise, as a share of a dimension's mean variance. It keeps a component from collapsing.
_LEAST_NOISE_SHARE = 0.01
_LEAST_MEMBERSHIP = 1e-12  # so that a component that has lost every sample still has a mean


class _Pca(SubspaceModel):
    """The options and the learning that shapes and textures share."""

    name = "pca"
    modes: int = Field(30, ge=1, le=1000, description="The most modes that a component has.")
    variance: float = Field(
        1.0, gt=0, le=1, description="Keep no more modes than explain this share of variance."
    )
    minor: int = Field(0, ge=0, le=1000, description="Add this many of the weakest modes.")

    def learn(self, samples: np.ndarray, weights: np.ndarray) -> Subspace:
        """Probabilistic PCA of samples (count, dimensions) with weights (count,)."""
        return principal_subspace(samples, weights, self.modes, self.variance, self.minor)


class _Mixture(_Pca):
    """A mixture of probabilistic PCA.

    EM only clusters, in a reduced space. Each component is then learned from whole samples, so that its
    noise includes the variance that the reduction discarded.
    """

    name = "mppca"
    components: int = Field(2, ge=1, le=50, description="The number of components, K.")
    reduction: int = Field(300, ge=2, le=2000, description="The dimensions that EM works in.")
    iterations: int = Field(100, ge=1, le=1000, description="The most iterations of EM.")

    def cluster(self, samples: np.ndarray, seed: int) -> np.ndarray:
        """Memberships (count, K) of samples (count, dimensions), by EM from a k-means start."""
        from scipy.cluster.vq import kmeans, vq  # slow to import

        components = min(self.components, len(samples) // _LEAST_MEMBERS)
        if components <= 1:
            return super().cluster(samples, seed)
        reduced = principal_subspace(samples, modes=self.reduction).project(samples).astype(np.float64)
        if not reduced.size:  # the samples are all the same
            return super().cluster(samples, seed)

        centres, _ = kmeans(reduced, components, iter=_KMEANS_RESTARTS, rng=np.random.default_rng(seed))
        nearest, _ = vq(reduced, centres)
        memberships = np.eye(len(centres))[nearest]

        supported_modes = len(samples) // (_MEMBERS_PER_MODE * components)
        modes = min(self.modes, supported_modes, reduced.shape[1] - 1)  # one dimension is left for noise
        rounds = expectation_maximisation(reduced, memberships, modes)
        previous = -np.inf
        for _ in range(self.iterations):
            memberships, log_likelihood = next(rounds)
            if log_likelihood - previous < _CONVERGED * len(samples):
                break
            previous = log_likelihood
        return memberships


def expectation_maximisation(
    samples: np.ndarray, memberships: np.ndarray, modes: int
) -> Iterator[tuple[np.ndarray, float]]:
    """Fit a mixture of probabilistic PCA to samples (count, dimensions) (Tipping and Bishop, 1999).

    Memberships (count, K) are the paper's responsibilities. Starting from those given, each round yields
    new ones and the log-likelihood of all the samples. The caller decides when to stop.
    """
    least_noise = _LEAST_NOISE_SHARE * samples.var(axis=0).mean()
    while True:
        # The M step: each component from its members.
        components = [
            _maximise(samples, weights + _LEAST_MEMBERSHIP, modes, least_noise) for weights in memberships.T
        ]
        # The E step: each sample's memberships, by Bayes' rule.
        log_joint = np.column_stack([component.log_likelihood(samples) for component in components])
        log_marginal = logsumexp(log_joint, axis=1, keepdims=True)
        memberships = np.exp(log_joint - log_marginal)
        yield memberships, float(log_marginal.sum())


def _maximise(samples: np.ndarray, weights: np.ndarray, modes: int, least_noise: float) -> Subspace:
    """The likeliest component for weighted samples. Its noise is the mean of the discarded eigenvalues."""
    mean = weights @ samples / weights.sum()
    centred = samples - mean
    covariance = (centred.T * weights) @ centred / weights.sum()
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    variances = eigenvalues[::-1]  # largest first
    basis = eigenvectors.T[::-1]
    noise = max(float(variances[modes:].mean()), least_noise)
    return Subspace(mean, basis[:modes], np.maximum(variances[:modes], noise), noise, float(weights.mean()))


class PcaShape(_Pca, ShapeModel):
    """Principal components of the aligned shapes: a point distribution model."""


class PcaTexture(_Pca, TextureModel):
    """Probabilistic PCA of the shape-free textures."""


class MixtureShape(_Mixture, PcaShape):
    """A mixture of probabilistic PCA over shapes; the likeliest component is the search's prior."""


class MixtureTexture(_Mixture, PcaTexture):
    """A mixture of probabilistic PCA over textures (van der Maaten and Hendriks)."""

"""Principal components of shape variables."""

from dataclasses import dataclass

import numpy as np

NEGLIGIBLE = 1e-7  # a component whose spread is under this share of the first's is rounding


@dataclass(frozen=True)
class PrincipalComponents:
    """The directions of most variance, in order, and each specimen's place along them. Make them with `of`.

    Each axis has its largest entry positive, so that a plot is the same on every machine.
    """

    axes: np.ndarray  # (components, variables), orthonormal
    scores: np.ndarray  # (specimens, components)

    @classmethod
    def of(cls, variables: np.ndarray) -> "PrincipalComponents":
        """Every component that rows (specimens, variables) vary along, about their mean."""
        centred = variables - variables.mean(axis=0)
        _, spreads, axes = np.linalg.svd(centred, full_matrices=False)
        axes = axes[spreads > NEGLIGIBLE * spreads[0]]
        axes = axes * np.sign(axes[np.arange(len(axes)), abs(axes).argmax(axis=1)])[:, None]
        return cls(axes, centred @ axes.T)

    @property
    def variances(self) -> np.ndarray:
        """The sample variance along each component."""
        return self.scores.var(axis=0, ddof=1)

    @property
    def shares(self) -> np.ndarray:
        """Each component's share of the variance, in 0 to 1."""
        return self.variances / self.variances.sum()

"""Identity apart from the rest: combined parameters split into between-class and within-class parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from workbench.contracts.component import Arrays
from workbench.errors import WorkbenchError
from workbench.geometry.subspace import principal_subspace

_SHRINKAGE = 0.2  # of the within-class scatter towards its diagonal; there are few images a class
_LEAST_SCATTER = 0.002  # of the mean, along any mode, so that one without scatter cannot decide alone


@dataclass(frozen=True)
class Identity:
    """Linear discriminant analysis of combined parameters (Edwards, Taylor and Cootes, 1998)."""

    classes: Sequence[str]
    centres: np.ndarray  # (classes, modes)
    discriminants: np.ndarray  # (d, modes): rows along which classes differ, in within-class deviations
    between: np.ndarray  # (d, modes): one standard deviation of identity along each
    within: np.ndarray  # (modes − d, modes): one of all else, leaving identity unchanged

    @classmethod
    def learn(cls, parameters: np.ndarray, labels: Sequence[str]) -> Self:
        """From each image's combined parameters and class. Images of the class "" are left out."""
        parameters = parameters[[bool(label) for label in labels]]
        classes, members = np.unique([label for label in labels if label], return_inverse=True)
        if len(classes) < 2 or not parameters.shape[1]:
            raise WorkbenchError(
                f"Identity needs images of two classes or more, and these have {len(classes)}."
            )
        centres = np.array([parameters[members == index].mean(axis=0) for index in range(len(classes))])
        scatter = parameters - centres[members]
        spread = centres[members] - parameters.mean(axis=0)
        modes = parameters.shape[1]
        own = scatter.T @ scatter
        least = (_LEAST_SCATTER * own.trace() + 1e-6 * np.square(spread).sum() + 1e-12) / modes
        covariance = (own + np.diag(_SHRINKAGE * own.diagonal() + least)) / len(parameters)
        vectors = linalg.eigh(spread.T @ spread, covariance)[1][:, ::-1]
        count = min(len(classes) - 1, modes)
        discriminants = vectors.T[:count]
        directions = np.linalg.inv(vectors)[:count]
        scores = parameters @ discriminants.T
        rest = principal_subspace(parameters - scores @ directions, modes=max(modes - count, 1))
        within = (rest.basis * np.sqrt(rest.variances)[:, None])[: modes - count]
        return cls(classes.tolist(), centres, discriminants, directions * scores.std(axis=0)[:, None], within)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Its arrays, under the names that a model file gives them."""
        return {
            "centres": self.centres,
            "discriminants": self.discriminants,
            "between": self.between,
            "within": self.within,
        }

    @classmethod
    def from_arrays(cls, classes: Sequence[str], arrays: Arrays) -> Self:
        """The inverse of `to_arrays`."""
        return cls(classes, arrays["centres"], arrays["discriminants"], arrays["between"], arrays["within"])

    def split(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The between-class and within-class parts, which sum to `parameters`."""
        scores = np.linalg.solve(self.discriminants @ self.between.T, self.discriminants @ parameters)
        return scores @ self.between, parameters - scores @ self.between

    def classify(self, parameters: np.ndarray) -> str:
        """The class whose centre is nearest to combined parameters (modes,)."""
        distances = np.linalg.norm((self.centres - parameters) @ self.discriminants.T, axis=1)
        return self.classes[int(distances.argmin())]

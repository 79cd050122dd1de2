"""The parts that an appearance model is made of."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.spatial import Delaunay

from workbench.contracts.component import Component
from workbench.geometry.subspace import Subspace


class SubspaceModel(Component):
    """Learns weighted linear-Gaussian subspaces from samples (count, dimensions)."""

    def cluster(self, samples: np.ndarray, seed: int) -> np.ndarray:
        """How far each sample belongs to each of K components (count, K); rows sum to 1.

        It is called once, so that a component means the same at every level of the pyramid.
        """
        return np.ones((len(samples), 1))

    def is_mixture(self) -> bool:
        """Whether it can have more than one component."""
        return type(self).cluster is not SubspaceModel.cluster

    @abstractmethod
    def learn(self, samples: np.ndarray, weights: np.ndarray) -> Subspace:
        """One component, from samples with positive weights (count,)."""


class ShapeModel(SubspaceModel):
    """Its samples are flattened shapes of size 1, with pose removed."""

    kind = "shape"


class TextureModel(SubspaceModel):
    """Its samples are flattened shape-free textures, with gain and offset removed."""

    kind = "texture"


class Feature(Component):
    """Turns an image into channels on the same grid."""

    kind = "feature"
    colour: ClassVar[bool] = False
    """Whether `compute` is given three channels or one."""
    intensities: ClassVar[bool] = False
    """Whether the channels are the image's own, so that a texture can be shown as a picture."""

    @abstractmethod
    def compute(self, image: np.ndarray) -> np.ndarray:
        """Channels (rows, columns, any number) from float32 intensities (rows, columns, 1 or 3)."""


class Warp(Component):
    """Says how the pixels of the reference frame follow the landmarks."""

    kind = "warp"

    @abstractmethod
    def weights(self, mesh: Delaunay, pixels: np.ndarray) -> sparse.sparray | np.ndarray:
        """(pixels, landmarks), such that `weights @ points` is where pixels (count, 2) land."""

"""Encoders: pretrained networks that describe each part of a picture with a vector of features."""

import threading
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from workbench.contracts.component import Arrays, Component, errors_attributed_to

Forward = Callable[[np.ndarray], np.ndarray]
"""From a float32 RGB picture (rows × stride, columns × stride, 3) of 0 to 1, to features (rows, columns, d)."""


@dataclass(frozen=True)
class Weights:
    """A safetensors file on the Hugging Face hub."""

    repository: str  # as in "facebook/dinov2-small"
    revision: str  # a commit's whole hash, so that the file never changes under a trained model
    sha256: str  # of the file, to recognise a copy in a user's own folder
    file: str = "model.safetensors"


class Encoder(Component):
    """Turns a picture into a grid of feature vectors, for fitters and locators to learn from."""

    kind = "encoder"
    stride: ClassVar[int]
    """Pixels from one cell of the grid to the next. Cell i is centred on pixel (i + 0.5) × stride − 0.5."""
    weights: ClassVar[Weights | None] = None
    """What the core fetches for `build`. A model file names them, and does not hold them."""

    @abstractmethod
    def build(self, tensors: Arrays) -> Forward:
        """The forward pass, from the tensors of `weights`. It should use one thread, and be safe from several."""


class NoEncoder(Encoder):
    """No pretrained network, and so no download."""

    name = "none"
    stride = 0

    def build(self, tensors: Arrays) -> Forward:
        """It is never run: fitters and locators are handed None for a network."""
        raise NotImplementedError


class Network:
    """The form in which fitters and locators get an encoder. Its network is built when it is first run."""

    def __init__(self, encoder: Encoder, tensors: Callable[[], Arrays]) -> None:
        self.encoder = encoder
        self.stride = encoder.stride
        self._tensors = tensors
        self._forward: Forward | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        # A built network cannot be pickled, so another process builds its own.
        return Network, (self.encoder, self._tensors)

    def encode(self, picture: np.ndarray) -> np.ndarray:
        """Float32 features (rows, columns, d) of an RGB picture whose sides are multiples of the stride."""
        grid = (picture.shape[0] // self.stride, picture.shape[1] // self.stride)
        with errors_attributed_to(self.encoder):
            with self._lock:
                if self._forward is None:
                    self._forward = self.encoder.build(self._tensors())
            features = np.asarray(self._forward(picture), np.float32)
            if features.ndim != 3 or features.shape[:2] != grid or not np.isfinite(features.sum()):
                raise ValueError(f"it must return finite ({grid[0]}, {grid[1]}, d), not {features.shape}")
        return features

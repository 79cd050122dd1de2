"""An image, with what has been computed from it."""

import copy
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from workbench.contracts.encoder import Network
from workbench.geometry.sampling import as_image

Value = TypeVar("Value")


class Cache:
    """Values by key, each computed once however many threads ask for it."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The value under `key`, from `compute` if it is not there yet. Other keys are not held up."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]


class PreparedImage:
    """Pixels, and the costly things computed from them.

    The locator, each start and each step of a drag share one, so that nothing is computed twice.
    The array that it is made from must not change while it is in use.
    """

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = as_image(pixels)  # (rows, columns, channels), read-only, as `crop` takes it
        self.network: Network | None = None  # of the model that is fitting this image, if it has one
        self._cache = Cache()

    def seen_by(self, network: Network | None) -> "PreparedImage":
        """This image, with the same pixels and cache, whose `network` is that of the model at work."""
        if network is self.network:
            return self
        image = copy.copy(self)
        image.network = network
        return image

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, columns, channels)."""
        return self.pixels.shape

    def cached(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The result of `compute`, which runs once for this image and `key`.

        Several models may see one image, so the key must name all that the result depends on but the pixels.
        """
        return self._cache.get(key, compute)


ImageLike = np.ndarray | PreparedImage


def prepare(image: ImageLike) -> PreparedImage:
    """A 2-D or RGB array as a prepared image. One that is prepared already keeps its cache."""
    return image if isinstance(image, PreparedImage) else PreparedImage(image)

"""A tiny training and some fits, which call the compiled kernels in the order in which a user needs them."""

from dataclasses import replace

import numpy as np

from workbench.contracts.component import Arrays
from workbench.contracts.encoder import Encoder, Forward
from workbench.geometry.sampling import as_image, crop
from workbench.model.recipe import Recipe
from workbench.model.training.train import train
from workbench.registry import installed
from workbench.testing import harness
from workbench.tracking.registration import Snapshot

_IMAGES = 2
_LEAST_EFFORT = {"fitter.effort": 0.1}


class _CellColours(Encoder):
    """The pixels of each cell. It stands in for the network, so that nothing is downloaded."""

    name = "cell-colours"
    stride = 4

    def build(self, tensors: Arrays) -> Forward:
        def forward(picture: np.ndarray) -> np.ndarray:
            rows = len(picture) // self.stride
            cells = picture.reshape(rows, self.stride, -1, self.stride, 3).swapaxes(1, 2)
            return cells.reshape(rows, cells.shape[1], -1)

        return forward


def rehearse() -> None:
    """Do once what the window does with the default recipe, and then with the papers' own."""
    images = harness.images()
    images = images.subset(images.examples[:_IMAGES])
    pixels, points = harness.draw(100)
    train(images, Recipe.preset("light").set(_LEAST_EFFORT)).fit(pixels, pins={0: points[0]})
    crop(as_image(pixels.astype(np.uint16)), np.eye(3), (2, 2))
    with installed().trying(_CellColours):
        train(images, replace(Recipe.preset().set(_LEAST_EFFORT), encoder=_CellColours())).fit(pixels)
    Snapshot(as_image(pixels), points).carried_to(as_image(pixels), np.zeros(2))

    model = train(images, Recipe.preset("paper"))
    model.fit(pixels, points)
    model.appearance.sample(np.random.default_rng(0))

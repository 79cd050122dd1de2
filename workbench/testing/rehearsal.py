"""A tiny training and some fits, which call the compiled kernels in the order in which a user needs them."""

from dataclasses import replace

import numpy as np

from workbench.geometry.sampling import as_image, crop
from workbench.model.recipe import Recipe
from workbench.model.training.train import train
from workbench.registry import installed
from workbench.testing import harness
from workbench.tracking.beliefs import Belief

_IMAGES = 2
_LEAST_EFFORT = {"fitter.effort": 0.1}


def rehearse() -> None:
    """Do once what the window does with the default recipe, and then with the papers' own."""
    images = harness.images()
    images = images.subset(images.examples[:_IMAGES])
    pixels, points = harness.draw(100)
    train(images, Recipe.preset("light").set(_LEAST_EFFORT)).fit(pixels, pins={0: points[0]})
    crop(as_image(pixels.astype(np.uint16)), np.eye(3), (2, 2))
    with installed().trying(harness.CellColours):
        train(images, replace(Recipe.preset().set(_LEAST_EFFORT), encoder=harness.CellColours())).fit(pixels)
    Belief.at(points, 1.0).times(Belief.at(points, 1.0), 1.0)

    model = train(images, Recipe.preset("paper"))
    model.fit(pixels, points)
    model.appearance.sample(np.random.default_rng(0))

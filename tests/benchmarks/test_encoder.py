"""The encoder in int8 beside float32: its time, its features, and the errors of the models that use it."""

import time

import numpy as np
import pytest

from tests.benchmarks.aims import Measured, hold
from tests.benchmarks.protocol import distances, pixels, split, train
from workbench import Recipe
from workbench.api import COLOUR, crop, make_pose
from workbench.geometry.sampling import as_image
from workbench.model.networks import network_of

RECIPES = [Recipe.preset().set({"encoder.precision": each}) for each in ("int8", "float32")]


@pytest.mark.parametrize("cells", [16, 24, 32])
def test_time_and_features(wings, imm, cells):
    networks = [network_of(recipe.encoder) for recipe in RECIPES]
    side = cells * networks[0].stride
    seconds = []
    cosines = []
    for images in (wings, imm):
        for example in images.examples[:30:10]:
            image = as_image(pixels(images, example))
            picture = crop(image, make_pose(len(image) / side), (side, side), COLOUR)
            features = []
            for network in networks:
                began = time.process_time()
                features.append(network.encode(picture))
                seconds.append(time.process_time() - began)
            quantised, exact = (each / np.linalg.norm(each, axis=2, keepdims=True) for each in features)
            cosines.append((quantised * exact).sum(axis=2))
    # The first picture also builds the network.
    quantised, exact = np.median(np.reshape(seconds, (-1, 2))[1:], axis=0)
    print(
        f"\n{cells**2} cells: int8 {1000 * quantised:.0f} ms, float32 {1000 * exact:.0f} ms, {exact / quantised:.2f}×; "
        f"cosine {np.mean(cosines):.3f}, first percentile {np.quantile(cosines, 0.01):.3f}",
        end="",
    )
    assert np.mean(cosines) > 0.98
    hold(Measured("int8's speed over float32's", exact / quantised, 2, 1.4, slack=1.3, higher=True))


def test_errors(wings):
    """From five wings, with no start."""
    training, tests = split(wings, 0, 5)
    errors = []
    for recipe in RECIPES:
        model = train(training, recipe)
        errors.append(np.mean([distances(model.fit(pixels(wings, each)), each) for each in tests]))
    print("\nint8 {:.2f} px, float32 {:.2f} px".format(*errors))
    hold(Measured("int8's error over float32's", errors[0] / errors[1], 1.01, 1, slack=1.02))

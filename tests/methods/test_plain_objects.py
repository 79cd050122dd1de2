"""Project-out holds objects whose texture gives it little, or the reverse of what it learned."""

import numpy as np
from scipy.ndimage import gaussian_filter

import workbench
from workbench.api import align, object_size, perturb_pose
from workbench.testing import harness

PAPER = workbench.Recipe.preset("paper")


def errors(model, cases):
    """As shares of the object's size, from three starts on each."""
    rng = np.random.default_rng(0)
    found = []
    for pixels, truth in cases * 3:
        start = perturb_pose(align(model.prior.mean, truth), object_size(truth), rng)
        fit = model.fit(pixels, start, mirrored=False)
        found.append(np.linalg.norm(fit.points - truth, axis=1).mean() / object_size(truth))
    return np.array(found)


def pebble(seed):
    """A pale, cloudy oval on a dark ground, and twelve landmarks on its edge."""
    rng = np.random.default_rng(seed)
    radii = rng.uniform(0.9, 1.1, 2) * (40, 60)
    distances = np.linalg.norm((np.indices((140, 180)).T - (70, 90)) / radii, axis=2).T
    clouds = gaussian_filter(rng.normal(size=distances.shape), 8)
    grey = np.where(distances < 1, 0.55 + 0.08 * clouds / clouds.std(), 0.1)
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    points = radii * np.column_stack([np.sin(angles), np.cos(angles)]) + (70, 90)
    return np.rint(255 * gaussian_filter(grey, 1)).astype(np.uint8), points


def test_a_fit_does_not_shrink_into_a_plain_object():
    images = workbench.ImageSet.from_arrays(*zip(*map(pebble, range(15)), strict=True))
    found = errors(workbench.train(images, PAPER), [pebble(seed) for seed in range(100, 110)])
    assert found.max() < 0.1


def test_an_object_of_the_opposite_contrast_is_fitted_as_well(spots):
    model = workbench.train(spots, PAPER)
    cases = [harness.draw(seed) for seed in range(100, 103)]
    negatives = [(255 - pixels, truth) for pixels, truth in cases]
    assert errors(model, negatives).mean() < 1.5 * errors(model, cases).mean()

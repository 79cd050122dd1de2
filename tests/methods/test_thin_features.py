"""The fitters that align to the mean texture hold an object that is nothing but a thin outline."""

from dataclasses import replace

import numpy as np
import pytest

import workbench
from tests.outlines import draw, outline_set
from workbench.api import Frame, align, object_size, perturb_pose, transform
from workbench.geometry.procrustes import procrustes_mean
from workbench.model.search import TrainedFitter
from workbench.testing import harness
from workbench_builtins.warps import PiecewiseAffine, ThinPlateSpline

LANDMARKS = 16


@pytest.mark.parametrize("fitter", ["project-out", "inverse-compositional"])
def test_a_thin_outline_is_not_lost(tmp_path, fitter):
    recipe = workbench.Recipe.preset("paper").using(fitter=fitter)
    model = workbench.train(outline_set(tmp_path, LANDMARKS, 12, thin=True), recipe)
    rng = np.random.default_rng(0)
    errors = []
    for seed in range(100, 110):
        pixels, truth = draw(seed, LANDMARKS, thin=True)
        size = object_size(truth)
        for _ in range(4):
            fit = model.fit(
                pixels, perturb_pose(align(model.prior.mean, truth), size, rng, 0.08), mirrored=False
            )
            errors.append(np.linalg.norm(fit.points - truth, axis=1).mean() / size)
    assert max(errors) < 0.05


def test_a_search_that_the_rim_misleads_is_tried_again_without(spots):
    model = workbench.train(spots, workbench.Recipe.preset("paper"))
    pixels, truth = harness.draw(100)
    [part] = model.pipeline.parts

    def error(arrays):
        parts = [part._replace(fitter=TrainedFitter(model.recipe, model.prior, arrays))]
        return np.abs(
            replace(model, pipeline=replace(model.pipeline, parts=parts)).fit(pixels, truth + 2).points
            - truth
        ).mean()

    # The coarsest level with a rim now steps the wrong way.
    misled = dict(part.fitter.arrays)
    for name in ("branches/0/0/arrays/descent", "branches/0/0/arrays/at_mean"):
        misled[name] = -misled[name]
    assert error(misled) < 0.5
    assert error({name: each for name, each in misled.items() if not name.startswith("rimless/")}) > 5


@pytest.mark.parametrize("warp", [PiecewiseAffine, ThinPlateSpline])
def test_a_rim_surrounds_the_mesh_and_moves_with_it(warp):
    mean = procrustes_mean(draw(0, LANDMARKS)[1][None])
    plain = Frame.build(mean, 40, warp().weights)
    frame = Frame.build(mean, 40, warp().weights, rim=2)
    np.testing.assert_array_equal(~frame.in_rim, plain.mask[frame.mask])
    assert frame.in_rim.sum() == pytest.approx(2 * np.pi * 40, rel=0.2)
    skew = np.array([[0.9, 0.5, 3], [-0.4, 1.2, -7], [0, 0, 1]])
    moved = frame.jacobian @ transform(skew, frame.landmarks)
    np.testing.assert_allclose(moved, transform(skew, np.argwhere(frame.mask)), atol=1e-3)

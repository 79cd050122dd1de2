"""The built-in methods against independent answers."""

from itertools import islice

import numpy as np
import pytest
from scipy.ndimage import convolve, gaussian_filter, map_coordinates
from skimage.transform import PiecewiseAffineTransform, ThinPlateSplineTransform, warp

import workbench
from workbench.api import Frame, Pins, make_pose, transform
from workbench.geometry.procrustes import procrustes_mean
from workbench.testing import harness
from workbench_builtins.histograms import (
    describe,
    describe_sites,
    orientation_histograms,
    pooled_histograms,
    smooth,
)
from workbench_builtins.subspaces import MixtureTexture, expectation_maximisation
from workbench_builtins.warps import PiecewiseAffine, ThinPlateSpline

MEAN = procrustes_mean(harness.draw(0)[1][None])
SMOOTH = (
    gaussian_filter(np.random.default_rng(0).normal(size=(120, 120)), 6).astype(np.float32)[..., None] * 20
)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(PiecewiseAffine, PiecewiseAffineTransform), (ThinPlateSpline, ThinPlateSplineTransform)],
)
def test_warps_agree_with_scikit_image(ours, theirs):
    frame = Frame.build(MEAN, 60, ours().weights)
    points = frame.landmarks + 10 + np.random.default_rng(1).normal(0, 2, MEAN.shape)
    mapping = theirs.from_estimate(frame.landmarks[:, ::-1], points[:, ::-1])
    expected = warp(SMOOTH[..., 0], mapping, output_shape=frame.mask.shape, order=1, clip=False)
    assert np.allclose(frame.sample(SMOOTH, points), expected[frame.mask], atol=2e-3)


@pytest.mark.parametrize("kind", [PiecewiseAffine, ThinPlateSpline])
def test_steepest_descent_images_are_finite_differences(kind):
    frame = Frame.build(MEAN, 60, kind().weights)
    basis = np.random.default_rng(0).normal(size=(3, MEAN.size))
    found = frame.steepest_descent(frame.sample(SMOOTH, frame.landmarks), frame.motions(basis))
    for mode, image in zip(basis.reshape(3, -1, 2), found, strict=True):
        expected = (
            frame.sample(SMOOTH, frame.landmarks + 0.2 * mode)
            - frame.sample(SMOOTH, frame.landmarks - 0.2 * mode)
        ) / 0.4
        assert np.quantile(np.abs(image - expected), 0.9) < 0.03 * expected.std()  # the rim is one-sided


def test_a_step_is_composed_with_the_warp_not_subtracted(spots):
    level = workbench.train(spots, workbench.Recipe.preset("paper")).appearance.whole
    pose = make_pose(2, np.pi / 2, (5, 9))
    size = len(level.shape.basis)
    step = np.zeros(size)
    step[2] = 3  # a shift down the rows of the reference frame
    moved = level.compose(transform(pose, level.frame.landmarks), np.eye(size), step, 0, Pins.at({}))
    assert np.allclose(
        moved, transform(pose, level.frame.landmarks - (step @ level.shape.basis).reshape(-1, 2)), atol=1e-4
    )


def test_the_prior_pulls_shape_and_leaves_pose(spots):
    level = workbench.train(spots, workbench.Recipe.preset("paper")).appearance.whole
    space = level.shape
    size = len(level.shape.basis)
    amounts = np.zeros(size - 4)
    amounts[0] = np.sqrt(space.variances[0])
    hessian = np.diag(np.r_[np.ones(4), 1 / space.variances])  # the image insists as much as the prior
    moved = level.compose(space.rebuild(amounts), hessian, np.zeros(size), 1, Pins.at({}))
    assert space.project(moved)[0] == pytest.approx(amounts[0] / 2, rel=0.1)
    assert np.allclose(moved.mean(axis=0), space.mean.mean(axis=0), atol=0.05)


def planted_mixture():
    """120 samples of 50 dimensions from three noisy planes, and which plane each is from."""
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [60, 40, 20])
    centres = rng.normal(0, 1, (3, 50))
    bases = rng.normal(0, 0.4, (3, 2, 50))
    in_plane = np.einsum("ni,nid->nd", rng.normal(size=(120, 2)), bases[labels])
    return centres[labels] + in_plane + rng.normal(0, 0.1, (120, 50)), labels


def test_the_likelihood_never_falls_in_em():
    memberships = np.random.default_rng(1).dirichlet(np.ones(3), 120)
    likelihoods = [
        value for _, value in islice(expectation_maximisation(planted_mixture()[0], memberships, 1), 25)
    ]
    assert np.diff(likelihoods).min() > -1e-6
    assert likelihoods[-1] > likelihoods[0] + 100


def test_a_planted_mixture_is_recovered():
    samples, labels = planted_mixture()
    found = MixtureTexture(components=3, modes=2).cluster(samples, 0).argmax(axis=1)
    assert len({*zip(labels, found, strict=True)}) == len({*found}) == 3


def test_histograms_hold_the_gradient():
    down, across = (2 * each[1:-1, 1:-1] for each in np.gradient(SMOOTH[..., 0]))
    angles = np.arange(8) * np.pi / 4
    histograms = orientation_histograms(SMOOTH)
    assert np.allclose(histograms[1:-1, 1:-1] @ np.cos(angles), down, atol=1e-5)
    assert np.allclose(histograms[1:-1, 1:-1] @ np.sin(angles), across, atol=1e-5)
    assert (np.count_nonzero(histograms, axis=2) <= 2).all()
    tent = np.outer([1, 3, 3, 1], [1, 3, 3, 1])
    assert np.allclose(
        pooled_histograms(SMOOTH)[10, 20], np.einsum("ij,ijk", tent, histograms[19:23, 39:43]), atol=1e-4
    )


CELLS = np.random.default_rng(0).random((20, 24, 8), np.float32)


def histograms_at(pixels):
    """The histograms (count, 8) of `CELLS` at positions (count, 2) in pixels, by scipy's interpolation."""
    cells = (pixels.T - 0.5) / 2
    return np.column_stack([map_coordinates(CELLS[..., k], cells, order=1) for k in range(8)])


def test_smoothing_is_a_binomial_filter():
    binomial = np.outer([1, 2, 1], [1, 2, 1])[..., None] / 16
    assert np.allclose(smooth(CELLS), convolve(CELLS, binomial, mode="nearest"), atol=1e-6)


def test_a_descriptor_is_a_normalised_grid_of_histograms():
    centre = np.array([17.3, 25.8])
    grid = histograms_at(centre + 4 * (np.argwhere(np.ones((3, 3))) - 1)).ravel()
    out = np.zeros((1, 1 + len(grid)), np.float32)
    describe(CELLS, centre[None], 3, 0.2, 0.5, out, 1)
    assert out[0, 0] == 0
    assert np.allclose(out[0, 1:], 0.5 * np.sqrt(grid / (grid + 0.2).sum()), atol=1e-6)


def test_sites_are_normalised_one_by_one():
    places = np.random.default_rng(1).uniform(1, 38, (5, 2))
    histograms = histograms_at(places)
    strengths = histograms.sum(axis=1, keepdims=True)
    expected = np.sqrt(histograms / (strengths + strengths.mean()))
    assert np.allclose(describe_sites(CELLS, places[None])[0], [*expected.ravel(), 1], atol=1e-5)

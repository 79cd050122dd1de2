import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.stats import multivariate_normal
from skimage.transform import AffineTransform, SimilarityTransform, warp

from workbench.api import (
    COLOUR,
    Combined,
    Pins,
    ShapePrior,
    WorkbenchError,
    align,
    crop,
    invert,
    make_pose,
    principal_subspace,
    similarity,
    similarity_modes,
    stand_upright,
    to_tangent,
    transform,
    weighted_similarity,
)
from workbench.geometry.procrustes import procrustes_mean
from workbench.geometry.sampling import as_image, shrink

BASE = np.random.default_rng(0).normal(size=(9, 2))


def posed(shape, rng):
    return transform(make_pose(rng.uniform(20, 80), rng.uniform(-1, 1), rng.normal(0, 50, 2)), shape)


def test_similarity_agrees_with_scikit_image():
    target = posed(BASE, np.random.default_rng(1)) + np.random.default_rng(2).normal(size=BASE.shape)
    pose = similarity(BASE, target)
    assert np.allclose(pose, SimilarityTransform.from_estimate(BASE, target).params)
    assert np.allclose(invert(pose), np.linalg.inv(pose))


@pytest.mark.parametrize("mirrored", [False, True])
def test_standing_upright_undoes_the_similarity(mirrored):
    target = posed(BASE, np.random.default_rng(1)) + np.random.default_rng(2).normal(size=BASE.shape)
    pose, upright = stand_upright(BASE, target, mirrored)
    assert np.allclose(pose, similarity(BASE, target, mirrored))
    assert np.allclose(transform(pose, upright), target)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_weight_counts_as_so_many_copies_of_a_point(mirrored):
    target = posed(BASE, np.random.default_rng(1)) + np.random.default_rng(2).normal(size=BASE.shape)
    weights = np.arange(len(BASE), dtype=np.float32) % 4
    copies = np.repeat(np.arange(len(BASE)), weights.astype(int))
    expected = similarity(BASE[copies], target[copies], mirrored)
    assert np.allclose(weighted_similarity(BASE, target, weights, mirrored), expected, rtol=1e-10)


def test_procrustes_recovers_a_planted_mean_despite_missing_points():
    rng = np.random.default_rng(1)
    shapes = np.array([posed(BASE + rng.normal(0, 0.03, BASE.shape), rng) for _ in range(60)])
    shapes[np.arange(60), rng.integers(9, size=60)] = np.nan
    assert procrustes(procrustes_mean(shapes), BASE)[2] < 1e-4


def test_tangent_shapes_have_no_pose_left():
    rng, mean = np.random.default_rng(1), BASE - BASE.mean(axis=0)
    offset = to_tangent(posed(BASE + rng.normal(0, 0.2, BASE.shape), rng), mean) - mean
    assert np.allclose(similarity_modes(mean) @ offset.ravel(), 0)


@pytest.mark.parametrize("count", [500, 1200])  # the exact spectrum, and the sketched one
def test_pca_recovers_planted_parameters(count):
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.normal(size=(40, 3)))[0].T
    found = principal_subspace(
        5 + rng.normal(size=(count, 3)) * (6, 4, 2) @ basis + rng.normal(0, 0.3, (count, 40)), modes=3
    )
    assert np.allclose(np.abs(found.basis @ basis.T), np.eye(3), atol=0.15)
    assert np.allclose(found.variances, (36, 16, 4), rtol=0.2)
    assert found.noise == pytest.approx(0.09, rel=0.05)


def test_log_likelihood_is_the_gaussians():
    samples = np.random.default_rng(0).normal(size=(50, 6)) * np.arange(1, 7)
    found = principal_subspace(samples, modes=2)
    covariance = found.basis.T * (found.variances - found.noise) @ found.basis + found.noise * np.eye(6)
    assert np.allclose(
        found.log_likelihood(samples), multivariate_normal(found.mean, covariance).logpdf(samples)
    )


def test_few_samples_do_not_pass_for_noiseless():
    rng = np.random.default_rng(0)
    assert principal_subspace(rng.normal(0, 2, (8, 3000))).noise == pytest.approx(4, rel=0.25)


def test_minor_modes_are_the_weakest():
    samples = np.random.default_rng(0).normal(size=(400, 4)) * (9, 5, 3, 0.5)
    assert np.abs(principal_subspace(samples, modes=1, minor=1).basis).argmax(axis=1).tolist() == [0, 3]


def test_the_combined_model_needs_fewer_modes_when_shape_and_texture_vary_together():
    causes = np.random.default_rng(0).normal(size=(50, 2))
    shapes, textures = causes * (0.01, 0.02), causes @ [[30, 1, 5], [2, 20, 9]]
    combined = Combined.learn(shapes, textures, np.ones(50), None, 0.999)
    assert len(combined.basis) == 2
    assert all(map(np.allclose, combined.split(combined.join(shapes, textures)), (shapes, textures)))


def test_crop_agrees_with_scikit_image():
    image = np.random.default_rng(0).random((40, 50, 3), np.float32)
    pose = make_pose(0.8, 0.4, (-3, 12))  # partly outside, where edges repeat
    swap = np.eye(3)[[1, 0, 2]]
    expected = warp(image, AffineTransform(swap @ pose @ swap), output_shape=(30, 35), order=1, mode="edge")
    assert np.allclose(crop(as_image(image), pose, (30, 35), COLOUR), expected, atol=1e-4)


@pytest.mark.parametrize("scale", [2, 3.3, 9])
def test_a_reducing_crop_keeps_positions_and_averages_noise(scale):
    rows, columns = np.indices((400, 400))
    pose = make_pose(scale, 0.1, (40, 60))
    places = transform(pose, np.indices((20, 20)).transpose(1, 2, 0))
    ramp = crop(as_image((rows + 2 * columns).astype(np.float32)), pose, (20, 20))[..., 0]
    assert np.allclose(ramp, places @ (1, 2), atol=0.8)
    noise = np.random.default_rng(0).normal(size=(400, 400))
    assert crop(as_image(noise), pose, (20, 20)).std() < 0.8 / min(round(scale), 4)


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
@pytest.mark.parametrize("factor", [1, 2, 3, 4])
def test_shrinking_averages_blocks_repeats_edges_and_takes_nan_as_black(factor, depth):
    image = np.random.default_rng(0).random((11, 13, depth), np.float32)
    image[3, 4] = np.nan
    colours = np.nan_to_num(image[1:, 2:, [0, 1, 2] if depth > 2 else [0, 0, 0]])
    side = 12 // factor
    blocks = np.pad(colours, ((0, 2), (0, 1), (0, 0)), "edge").reshape(side, factor, side, factor, 3)
    for mix in (COLOUR, COLOUR[1:2]):
        shrunk = shrink(as_image(image), np.array([1, 2]), np.array([side, side]), factor, mix)
        assert np.allclose(shrunk, blocks.mean(axis=(1, 3)) @ mix.T, atol=1e-6)


def test_every_kind_of_array_gives_the_same_crop():
    grey = np.random.default_rng(0).integers(256, size=(20, 20), dtype=np.uint8)
    kinds = [
        grey.astype(np.uint16) * 257,
        grey / 255,
        np.dstack([grey] * 3),
        np.dstack([grey] * 3 + [0 * grey]),
        np.asfortranarray(grey),
    ]
    for kind in kinds:
        assert np.allclose(crop(as_image(kind), np.eye(3), (20, 20))[..., 0], grey / 255, atol=1e-5)
    with pytest.raises(WorkbenchError, match="rows, columns"):
        as_image(np.zeros((3, 20, 20)))


def test_neighbours_follow_a_pin_even_after_one_example():
    line = np.column_stack([np.arange(8) % 2, np.arange(8)]) * 10.0
    moves = ShapePrior.learn(line[None]).pull(line, Pins.at({1: line[1] + (4, 0)})) - line
    assert np.allclose(moves[1], (4, 0))
    assert moves[2, 0] > 1.5 > moves[7, 0]


def test_two_known_points_give_the_pose():
    prior = ShapePrior.learn(BASE[None])
    truth = posed(BASE, np.random.default_rng(3))
    assert np.allclose(prior.through(Pins.at({0: truth[0], 4: truth[4]})), truth)
    assert np.allclose(align(prior.mean, truth), truth)

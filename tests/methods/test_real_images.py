"""Quick limits on accuracy with real images. They skip unless AAM_WORKBENCH_DATA names the data.

Each limit is on a mean, in pixels, so that one lost fit fails it. It is about a tenth above the error when it was set.
"""

import shutil

import numpy as np
import pytest

import workbench
from tests.benchmarks.aims import Measured, hold
from workbench.api import align, object_size, perturb_pose


def open_copy(shared, folder, name):
    """A copy of a real set, since opening one may write beside its images."""
    copy = shutil.copytree(shared / "data" / name, folder / name)
    copy.chmod(0o755)
    return workbench.open_set(copy)


@pytest.fixture(scope="module")
def wings(shared, tmp_path_factory):
    """Five fly wings to train on, and twenty others."""
    images = open_copy(shared, tmp_path_factory.mktemp("real"), "wings")
    return images.subset(images.examples[:5]), images.subset(images.examples[-20:])


@pytest.fixture(scope="module")
def imm(shared, tmp_path_factory):
    """Ten people to train on, and twenty others. Each has six photographs, so every seventh varies the pose."""
    images = open_copy(shared, tmp_path_factory.mktemp("real"), "imm")
    return images.subset(images.examples[:70:7]), images.subset(images.examples[-140::7])


def mean_error(sets, preset):
    """With no start. The radii must hold about nine in ten of the true points."""
    training, unseen = sets
    model = workbench.train(training, workbench.Recipe.preset(preset))
    fits = [model.fit(unseen.pixels(each)) for each in unseen]
    errors = np.array(
        [np.linalg.norm(fit.points - each.points, axis=1) for fit, each in zip(fits, unseen, strict=True)]
    )
    assert 0.8 < np.mean(errors <= [fit.radius90 for fit in fits]) < 0.97
    return errors.mean()


def test_it_finds_and_fits_wings_from_five(wings):
    assert mean_error(wings, "light") < 2.35


@pytest.fixture(scope="module")
def light_on_faces(imm):
    return mean_error(imm, "light")


def test_it_finds_and_fits_faces_from_ten(light_on_faces):
    assert light_on_faces < 5.6


def test_the_network_helps_on_faces(imm, light_on_faces, weights):
    error = mean_error(imm, "default")
    assert error < light_on_faces
    hold(Measured("px on the faces, from ten", error, aim=5.0, recorded=5.0))


def test_the_papers_model_fits_faces_from_a_start(imm):
    training, unseen = imm
    model = workbench.train(training, workbench.Recipe.preset("paper"))
    rng = np.random.default_rng(0)
    errors = []
    for each in unseen:
        start = perturb_pose(align(model.prior.mean, each.points), object_size(each.points), rng)
        errors.append(np.linalg.norm(model.fit(unseen.pixels(each), start).points - each.points, axis=1))
    assert np.mean(errors) < 8.0  # the starts are 13 px off

from dataclasses import replace

import numpy as np
import pytest

import workbench
from workbench.testing import checks_for, harness
from workbench_example import Disparity, RobustFitter, RobustPca


@pytest.mark.parametrize(
    ("component", "check"),
    [(each, check) for each in (RobustPca, RobustFitter, Disparity) for check in checks_for(each)],
)
def test_conformance(component, check):
    check(component)


def test_a_blot_in_one_training_image_does_not_become_a_mode():
    rng = np.random.default_rng(0)
    wave = np.sin(np.arange(200) / 9)
    samples = rng.normal(size=(40, 1)) * wave + rng.normal(0, 0.05, (40, 200))
    samples[0, :20] += 40
    basis = RobustPca(modes=1).learn(samples, np.ones(40)).basis
    assert abs(basis[0] @ wave) / np.linalg.norm(wave) > 0.99


def test_it_fits_a_covered_object_better_than_project_out():
    def error(recipe):
        model = workbench.train(harness.images(), recipe)
        errors = []
        for seed in range(100, 110):
            pixels, truth = harness.draw(seed)
            top, left = truth[6].astype(int)
            pixels[top + 4 : top + 12, left - 18 : left + 4] = 255
            errors.append(np.linalg.norm(model.fit(pixels, truth + 2).points - truth, axis=1).mean())
        return np.mean(errors)

    plain = workbench.Recipe.preset().using(fitter="project-out")
    assert error(replace(plain, fitter=RobustFitter())) < 0.8 * error(plain)

"""Errors on real images: the default, every fitter, and the checks."""

from dataclasses import replace

import numpy as np
import pytest

from tests.benchmarks.protocol import distances, pixels, split, start, train
from workbench import Recipe
from workbench.api import make_pose, object_size, transform
from workbench.evaluation.checks import check

# The limits are the figures that docs/benchmarks.md reports. A run may be this much worse before it is wrong.
SLACK = 1.05


@pytest.mark.parametrize(
    ("name", "count", "reported"),  # errors from a start, with no start, and with five pins
    [
        ("imm", None, (4.18, 4.20, 2.49)),
        ("imm", 10, (5.22, 5.71, 3.20)),
        ("wings", None, (1.81, 1.81, 0.62)),
        ("wings", 5, (2.13, 2.13, 0.73)),
    ],
)
def test_light(request, name, count, reported):
    images = request.getfixturevalue(name)
    found = []
    for fold in range(5):
        training, tests = split(images, fold, count)
        model = train(training, Recipe.preset("light"))
        for example in tests:
            image = pixels(images, example)
            pins = {}
            fit = pinned = model.fit(image, start(model, example))
            for _ in range(5):
                worst = int(distances(pinned, example).argmax())
                pins[worst] = example.points[worst]
                pinned = model.fit(image, pinned.points, pins)
            errors = [distances(each, example).mean() for each in (fit, model.fit(image), pinned)]
            found.append([*errors, 100 * np.mean(distances(fit, example) <= fit.radius90)])
    figures = np.mean(found, axis=0)
    print(
        "\n{}, trained on {}: {:.2f} px, located {:.2f}, five pins {:.2f}; {:.0f}% within radius90".format(
            name, count or "all", *figures
        )
    )
    np.testing.assert_array_less(figures[:3], SLACK * np.array(reported))
    assert 85 < figures[3] < 95


@pytest.mark.parametrize(
    ("choice", "reported"),  # errors on the faces and on the wings
    [
        ({"fitter": "cascade"}, (4.25, 1.94)),
        ({"fitter": "simultaneous"}, (5.09, 2.77)),
        ({"fitter": "project-out"}, (5.28, 2.73)),
        ({"fitter": "project-out", "shape": "mppca"}, (5.35, 2.72)),
        ({"fitter": "constrained"}, (5.67, 3.68)),
        ({"fitter": "regression", "texture": "mppca"}, (5.89, 3.41)),
        ({"fitter": "asm"}, (6.03, 2.80)),
        ({"fitter": "regression"}, (6.10, 3.42)),
        ({"fitter": "inverse-compositional"}, (6.08, 2.95)),
    ],
    ids=str,
)
def test_fitters(imm, wings, choice, reported):
    errors = []
    for images in (imm, wings):
        training, tests = split(images, 0)
        model = train(training, Recipe.preset("light").using(**choice))
        found = [distances(model.fit(pixels(images, each), start(model, each)), each) for each in tests]
        errors.append(np.mean(found))
    print(f"\n{choice}: faces {errors[0]:.2f} px, wings {errors[1]:.2f} px", end="")
    np.testing.assert_array_less(errors, SLACK * np.array(reported))


def test_planted_mistakes(imm):
    rng = np.random.default_rng(0)
    examples = list(imm)
    mirror = np.r_[12:-1:-1, 21:29, 13:21, 34:39, 29:34, 43:38:-1, 46:43:-1, 57:46:-1]

    def swap(points):
        first = rng.integers(56)
        points[[first, first + 2]] = points[[first + 2, first]]
        return points

    def stray(points):
        points[rng.integers(58)] += transform(
            make_pose(0.15 * object_size(points), rng.uniform(0, 7)), np.array([1, 0])
        )
        return points

    def shift(points):
        return points + transform(make_pose(0.2 * object_size(points), rng.uniform(0, 7)), np.array([1, 0]))

    mistakes = (
        [swap] * 3 + [stray] * 3 + [shift] * 2 + [lambda points: points[mirror], lambda points: points[::-1]]
    )
    planted = rng.choice(len(examples), 10, replace=False)
    for index, mistake in zip(planted, mistakes, strict=True):
        examples[index] = replace(examples[index], points=mistake(examples[index].points.copy()))
    suspects = check(imm.subset(examples))
    ranks = {
        each.key: f"{rank} ({each.reason}, {each.score:.0f} SD)" for rank, each in enumerate(suspects, 1)
    }
    print(
        f"\nOf {len(suspects)} suspects, the planted ones rank",
        *(ranks.get(examples[index].key) for index in planted),
        sep="\n  ",
    )
    assert len({each.key for each in suspects[:15]} & {examples[index].key for index in planted}) >= 9

"""Errors on real images: the default, every fitter, and the checks."""

from dataclasses import replace

import numpy as np
import pytest

from tests.benchmarks.protocol import distances, pixels, split, start, train
from workbench import Recipe
from workbench.api import make_pose, object_size, transform
from workbench.evaluation.checks import check


@pytest.mark.parametrize(("name", "count"), [("imm", None), ("imm", 10), ("wings", None), ("wings", 5)])
def test_default(request, name, count):
    images, found = request.getfixturevalue(name), []
    for fold in range(5):
        training, tests = split(images, fold, count)
        model = train(training)
        for example in tests:
            image, pins = pixels(images, example), {}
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
    assert figures[2] < figures[0]


def test_fitters(imm, wings):
    choices = [
        {"fitter": name}
        for name in (
            "cascade",
            "project-out",
            "simultaneous",
            "inverse-compositional",
            "regression",
            "constrained",
            "asm",
        )
    ]
    choices += [{"fitter": "project-out", "shape": "mppca"}, {"fitter": "regression", "texture": "mppca"}]
    for choice in choices:
        errors = []
        for images in (imm, wings):
            training, tests = split(images, 0)
            model = train(training, Recipe.preset().using(**choice))
            errors.append(
                np.mean(
                    [distances(model.fit(pixels(images, each), start(model, each)), each) for each in tests]
                )
            )
        print(f"\n{choice}: faces {errors[0]:.2f} px, wings {errors[1]:.2f} px", end="")
        assert errors[0] < 12  # the start's


def test_planted_mistakes(imm):
    rng, examples = np.random.default_rng(0), list(imm)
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

"""Errors on real images: the default, every fitter, and the checks."""

from dataclasses import replace

import numpy as np
import pytest

from tests.benchmarks.aims import Measured, hold
from tests.benchmarks.protocol import distances, pixels, split, start, train
from workbench import Recipe
from workbench.api import make_pose, object_size, transform
from workbench.evaluation.checks import check


@pytest.mark.parametrize(
    ("name", "count", "aim", "recorded"),  # recorded errors from a start, with no start, and with five pins
    [
        ("imm", None, 4.89, (4.17, 4.20, 2.50)),
        ("imm", 10, 6.66, (5.22, 5.87, 3.20)),
        ("wings", None, 2.24, (1.80, 1.80, 0.62)),
        ("wings", 5, 4.36, (2.13, 2.13, 0.73)),
    ],
)
def test_light(request, name, count, aim, recorded):
    """The aim is the error of the best peer, from a start."""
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
    *errors, covered = np.mean(found, axis=0)
    title = f"{name}, trained on {count or 'all'}"
    ways = ("from a start", "with no start", "with five pins")
    hold(
        *(
            Measured(f"{title}, px {way}", e, aim, r)
            for way, e, r in zip(ways, errors, recorded, strict=True)
        ),
        Measured(f"{title}, % by which radius90 misses 90%", abs(covered - 90), 3, 5, slack=1),
    )


@pytest.mark.parametrize(
    ("choice", "recorded"),  # errors on the faces and on the wings
    [
        ({"fitter": "cascade"}, (4.26, 1.92)),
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
def test_fitters(imm, wings, choice, recorded):
    """The aim for each is menpofit's error, over all five folds."""
    errors = []
    for images in (imm, wings):
        training, tests = split(images, 0)
        model = train(training, Recipe.preset("light").using(**choice))
        found = [distances(model.fit(pixels(images, each), start(model, each)), each) for each in tests]
        errors.append(np.mean(found))
    hold(
        Measured(f"{choice}, px on the faces", errors[0], 4.89, recorded[0]),
        Measured(f"{choice}, px on the wings", errors[1], 3.54, recorded[1]),
    )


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
    found = len({each.key for each in suspects[:15]} & {examples[index].key for index in planted})
    hold(Measured("planted mistakes in the first 15 rows", found, 10, 10, slack=1.12, higher=True))
